#include "support/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/speech.h"

void *kept_rows(size_t count, int width)
{
    return keep_until_exit(calloc(count * width + 1, sizeof(float)));
}

rows rows_of(reference stored)
{
    return (rows){ { stored.values }, stored.rows, (int)stored.columns };
}

rows codes_of(reference stored)
{
    int32_t *codes = kept_rows(stored.count, 1);
    for (size_t i = 0; i < stored.count; i++)
        codes[i] = (int32_t)stored.values[i];
    return (rows){ { .codes = codes }, stored.rows, (int)stored.columns };
}

rows random_rows(uint64_t seed, size_t count, int width, float scale)
{
    float *values = kept_rows(count, width);
    for (size_t i = 0; i < count * width; i++)
        values[i] = scale * test_random_float(&seed);
    return (rows){ { values }, count, width };
}

rows random_codes(uint64_t seed, size_t count, int width, int entries)
{
    int32_t *codes = kept_rows(count, width);
    for (size_t i = 0; i < count * width; i++)
        codes[i] = test_random_between(&seed, 0, entries - 1);
    return (rows){ { .codes = codes }, count, width };
}

rows first_rows(rows all, size_t count)
{
    require(count <= all.count);
    all.count = count;
    return all;
}

rows first_columns(rows all, int width)
{
    require(width <= all.width);
    float *values = kept_rows(all.count, width);
    for (size_t t = 0; t < all.count; t++)
        memcpy(values + t * width, all.values + t * all.width, width * sizeof(float));
    return (rows){ { values }, all.count, width };
}

bool rows_equal(rows a, rows b)
{
    return a.count == b.count && a.width == b.width &&
           memcmp(a.codes, b.codes, a.count * a.width * sizeof *a.codes) == 0;
}

static void assert_same_shape(const char *what, rows want, rows got)
{
    if (want.count != got.count || want.width != got.width)
        fail_test("%s: [%zu][%d], where [%zu][%d] is right", what, got.count, got.width, want.count,
                  want.width);
}

double assert_close(const char *what, rows want, rows got, double least_db)
{
    assert_same_shape(what, want, got);
    const double db = snr_db(want.values, got.values, want.count * want.width);
    if (!(db >= least_db)) fail_test("%s: %.1f dB, where %.0f are needed", what, db, least_db);
    return db;
}

static const float *channel_of(rows audio, int channel)
{
    float *samples = kept_rows(audio.count, 1);
    for (size_t t = 0; t < audio.count; t++)
        samples[t] = audio.values[t * audio.width + channel];
    return samples;
}

double assert_sounds_alike(const char *what, rows want, rows got, double least_db)
{
    assert_same_shape(what, want, got);
    double lowest = INFINITY;
    for (int c = 0; c < want.width; c++) {
        const double db = spectral_snr_db(channel_of(want, c), channel_of(got, c), want.count);
        if (!(db >= least_db))
            fail_test("%s: %.1f dB on magnitudes, where %.0f are needed", what, db, least_db);
        lowest = fmin(lowest, db);
    }
    return lowest;
}

size_t assert_codes_equal(const char *what, rows want, rows got, rows margins, double tie)
{
    assert_same_shape(what, want, got);
    require(margins.count == want.count && margins.width >= want.width);
    size_t ties = 0;
    for (size_t t = 0; t < want.count; t++) {
        const int32_t *right = want.codes + t * want.width, *made = got.codes + t * want.width;
        int k = 0;
        while (k < want.width && right[k] == made[k])
            k++;
        if (k == want.width) continue;
        const float margin = margins.values[t * margins.width + k];
        if (!(margin < tie))
            fail_test("%s: code %d of frame %zu is %d, where %d wins by %g", what, k, t, made[k],
                      right[k], margin);
        ties++;
    }
    return ties;
}
