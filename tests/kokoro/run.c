#include "kokoro/run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "backends/devices.h"
#include "models/kokoro/symbols.h"
#include "text/unicode.h"

kokoro_run *open_run(const char *path, utter_precision precision)
{
    kokoro_run *r = keep_until_exit(calloc(1, sizeof *r));
    backend *b;
    weight_file *file;
    assert_ok(backend_open(NULL, 2, &b));
    assert_ok(kokoro_open_file(path, &file));
    net n = { .file = file, .backend = b, .precision = precision };
    assert_ok(kokoro_load_prosody(&r->network, &n));
    assert_ok(kokoro_load_sound(&r->network, &n));
    net_finish(&n);
    weights_close(file);
    assert_ok(kokoro_utterance_init(&r->utterance, &r->network, NULL));
    return r;
}

void close_run(kokoro_run *r)
{
    kokoro_utterance_free(&r->utterance);
    kokoro_network_free(&r->network);
    r->network.backend->close(r->network.backend);
}

rows drawn_voice(uint64_t seed, float size)
{
    return random_rows(seed, KOKORO_MOST_SYMBOLS, KOKORO_STYLE, size);
}

void plan(kokoro_run *r, const char *phonemes, rows voice, float pace)
{
    int32_t ids[KOKORO_MOST_IDS] = { 0 };
    int count = 0;
    while (*phonemes)
        ids[++count] = kokoro_id(unicode_next(&phonemes));
    const float *style = voice.values + (count - 1) * KOKORO_STYLE;
    assert_ok(kokoro_plan(&r->utterance, ids, count + 2, style, pace, false));
}

static rows generated(kokoro_utterance *u)
{
    assert_ok(kokoro_generate(u));
    const size_t count = u->frames * KOKORO_FRAME;
    return (
        rows){ { memcpy(kept_rows(count, 1), u->samples.data, count * sizeof(float)) }, count, 1 };
}

rows own_sound(kokoro_run *r, uint64_t key)
{
    assert_ok(kokoro_make_source(&r->utterance, key, 1));
    return generated(&r->utterance);
}

rows injected_sound(kokoro_run *r)
{
    kokoro_utterance *u = &r->utterance;
    const size_t count = u->frames * KOKORO_FRAME / SPECTRUM_HOP + 1;
    const rows spectra = random_rows(SOURCE_SEED, count, SPECTRUM_VALUES, 1);
    assert_ok(kokoro_make_source(u, 1, 1));
    memcpy(u->source.data, spectra.values, count * SPECTRUM_VALUES * sizeof(float));
    return generated(u);
}

rows source_signal(const kokoro_run *r, float noise)
{
    const kokoro_utterance *u = &r->utterance;
    const rows signal = random_rows(NOISE_SEED, u->frames * KOKORO_FRAME, 1, noise);
    kokoro_excite(&r->network.mix, (const float *)u->curves.data, 2 * u->frames,
                  (float *)signal.values);
    return signal;
}

rows every(rows all, size_t first, size_t step)
{
    const size_t count = DIV_UP(all.count - first, step), size = all.width * sizeof(float);
    float *some = kept_rows(count, all.width);
    for (size_t i = 0; i < count; i++)
        memcpy(some + i * all.width, all.values + (first + i * step) * all.width, size);
    return (rows){ { some }, count, all.width };
}

double assert_matches(kokoro_run *r, const char *stages, int number, double least_db)
{
    const kokoro_utterance *u = &r->utterance;
    const rows durations = { .codes = u->durations, u->ids, 1 };
    require(rows_equal(codes_of(case_stage("kokoro", stages, "durations", number)), durations));

    const reference curves = case_stage("kokoro", stages, "curves", number);
    const rows want = { { curves.values }, curves.count, 1 };
    const rows got = { { (const float *)u->curves.data }, 4 * u->frames, 1 };
    assert_close("pitch", every(want, 0, 2), every(got, 0, 2), F32_LEAST_DB);
    assert_close("energy", every(want, 1, 2), every(got, 1, 2), F32_LEAST_DB);
    return assert_close("sound", rows_of(case_stage("kokoro", stages, "audio", number)),
                        every(injected_sound(r), 0, STEP), least_db);
}

const char *save_voice(const char *file, rows voice)
{
    const char *path = scratch_path("%s", file);
    write_file(path, voice.values, voice.count * voice.width * sizeof(float));
    return path;
}

const char *tiny_kokoro(void)
{
    static const char *const voices[] = { "af_heart", "af_bella", "bf_emma" }, *path;
    if (path) return path;
    require(mkdir(scratch_path("tiny"), 0777) == 0 &&
            mkdir(scratch_path("tiny/voices"), 0777) == 0);
    for (size_t i = 0; i < COUNT_OF(voices); i++)
        save_voice(KEPT("tiny/voices/%s.bin", voices[i]), drawn_voice(VOICE_SEED + i, 0.5f));
    return path = save_tensors(tiny_tensors("kokoro", "tiny"), "tiny/kokoro.pth");
}
