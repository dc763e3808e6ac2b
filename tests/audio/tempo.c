#include "audio/dsp/tempo.h"

#include <math.h>

#include "support/codec_run.h"

enum { RATE = 44100, PITCH = 220 };

static rows stretched(int length, float level, float speed, size_t read_size)
{
    float *tone = kept_rows(length, 1);
    for (int i = 0; i < length; i++)
        tone[i] = level * (float)sin(2 * M_PI * PITCH * i / RATE);
    flow *chain = NULL;
    rows result;
    assert_ok(flow_from_array(&chain, tone, length, 1));
    assert_ok(flow_tempo(&chain, RATE, speed));
    assert_ok(read_flow(chain, read_size, &result));
    flow_free(chain);
    return result;
}

/* A tone that is too loud would gain crossings if its peaks wrapped. */
static void the_length_changes_and_the_pitch_stays(void **state)
{
    (void)state;
    static const float speeds[] = { 0.25f, 0.8f, 1.05f, 1.5f, 4 }, levels[] = { 0.5f, 3 };
    for (size_t i = 0; i < COUNT_OF(speeds) * COUNT_OF(levels); i++) {
        const float speed = speeds[i / 2];
        const rows got = stretched(RATE, levels[i % 2], speed, 5000);
        assert_true(fabs((double)got.count * speed / RATE - 1) < 0.02);
        const size_t counted = got.count * 9 / 10; /* The last period may be silence. */
        int rises = 0;
        for (size_t t = 1; t < counted; t++)
            rises += got.values[t - 1] < 0 && got.values[t] >= 0;
        assert_true(fabs(rises * (double)RATE / (double)counted / PITCH - 1) < 0.03);
        assert_true(rows_equal(got, stretched(RATE, levels[i % 2], speed, 37)));
    }
}

static void a_short_sound_has_its_exact_length_and_its_peaks(void **state)
{
    (void)state;
    for (int step = -8; step <= 8; step++) {
        const float speed = exp2f((float)step / 4);
        for (int length = 1024; length < RATE / 5; length += 1536) {
            const rows got = stretched(length, 1.5f, speed, 5000);
            assert_int_equal(got.count, lrint((double)length / speed));
            float peak = 0;
            for (size_t t = 0; t < got.count; t++)
                peak = MAX(peak, fabsf(got.values[t]));
            require(fabsf(peak - 1.5f) < 0.02f);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_length_changes_and_the_pitch_stays),
        cmocka_unit_test(a_short_sound_has_its_exact_length_and_its_peaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
