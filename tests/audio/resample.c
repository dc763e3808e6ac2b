/* Channels, rates and lengths. */
#include "audio/dsp/resample.h"

#include <math.h>
#include <soxr.h>

#include "audio/inputs.h"

enum { LONGEST = 5000 };

static buffer resampled(const float *samples, size_t count, int width, uint32_t from, uint32_t to,
                        int channels, size_t step)
{
    flow *chain = NULL;
    buffer rows = { 0 };
    assert_ok(flow_from_array(&chain, samples, count, width));
    assert_ok(flow_resample(&chain, from, to, channels));
    assert_int_equal(chain->width, channels);
    assert_ok(drain_flow(chain, step, &rows));
    flow_free(chain);
    return rows;
}

static const float *noise(void)
{
    static float samples[LONGEST * 6];
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        samples[i] = test_random_float(&seed);
    return samples;
}

static void mono_is_the_mean_and_stereo_the_first_two(void **state)
{
    (void)state;
    const float *in = noise();
    for (int width = 1; width <= 6; width++) {
        buffer mono = resampled(in, LONGEST, width, 8000, 8000, 1, 2048);
        buffer stereo = resampled(in, LONGEST, width, 8000, 8000, 2, 1025);
        assert_int_equal(mono.size, LONGEST * sizeof(float));
        assert_int_equal(stereo.size, 2 * mono.size);
        for (int i = 0; i < LONGEST; i++) {
            const float *row = in + i * width, *pair = (float *)stereo.data + 2 * i;
            double sum = 0;
            for (int c = 0; c < width; c++)
                sum += row[c];
            require(((float *)mono.data)[i] == (float)(sum / width));
            require(pair[0] == row[0] && pair[1] == row[width == 1 ? 0 : 1]);
        }
        buffer_free(&mono), buffer_free(&stereo);
    }
}

/* All channels have one sound. Those among `pattern`'s bits are inverted in a range of rows. */
static void channels_in_opposite_phase_do_not_cancel(void **state)
{
    (void)state;
    enum { BLOCK = 1024, FADE = 128 };
    static const struct {
        int width, pattern;
        size_t from, to;
        float level; /* of the inverted channels */
    } cases[] = {
        { 2, 2, 0, LONGEST, 1 },          { 2, 2, 0, LONGEST, 0.7f }, { 4, 10, 0, LONGEST, 1 },
        { 2, 2, BLOCK, 3 * BLOCK, 0.9f }, { 6, 38, 0, LONGEST, 1 },
    };
    static float in[LONGEST * 6];
    const float *sound = noise();
    for (size_t k = 0; k < COUNT_OF(cases); k++) {
        const int width = cases[k].width;
        float gain = 0;
        for (int c = 0; c < width; c++) {
            const bool is_opposite = cases[k].pattern >> c & 1;
            const float level = is_opposite ? cases[k].level : 1;
            gain += level / (float)width;
            for (size_t i = 0; i < LONGEST; i++)
                in[i * width + c] = is_opposite && i >= cases[k].from && i < cases[k].to
                                        ? -level * sound[i]
                                        : level * sound[i];
        }
        buffer mono = resampled(in, LONGEST, width, 8000, 8000, 1, 777);
        assert_int_equal(mono.size, LONGEST * sizeof(float));
        for (size_t i = 0; i < LONGEST; i++) {
            const bool fades =
                cases[k].from && (i - cases[k].from < FADE || i - cases[k].to < FADE);
            if (!fades) assert_float_equal(((float *)mono.data)[i], gain * sound[i], 1e-6);
        }
        buffer_free(&mono);
    }
}

static void resampling_has_the_ratios_length_and_soxrs_samples(void **state)
{
    (void)state;
    static const uint32_t rates[][2] = { { 48000, 24000 }, { 44100, 48000 },  { 8000, 44100 },
                                         { 47999, 24000 }, { 768000, 16000 }, { 1000, 48000 } };
    static const size_t counts[] = { 1, 2, 3, 1023, 1024, 1025, LONGEST }, steps[] = { 1, 777 };
    static float want[2 * (48 * LONGEST + 1)];
    const float *in = noise();
    for (size_t r = 0; r < COUNT_OF(rates); r++)
        for (size_t c = 0; c < COUNT_OF(counts); c++) {
            const uint32_t from = rates[r][0], to = rates[r][1], width = 1 + (r + c) % 2;
            const size_t length = (size_t)fmax(1, round((double)counts[c] * to / from));
            const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
            size_t made;
            require(!soxr_oneshot(from, to, width, in, counts[c], NULL, want, length, &made, NULL,
                                  &quality, NULL));
            assert_in_range(made, length - 1, length);
            assert_int_equal(resampled_rows(counts[c], from, to), length);
            for (size_t s = 0; s < COUNT_OF(steps); s++) {
                buffer got = resampled(in, counts[c], width, from, to, width, steps[s]);
                assert_int_equal(got.size, length * width * sizeof(float));
                assert_memory_equal(got.data, want, made * width * sizeof(float));
                buffer_free(&got);
            }
        }
}

static void no_rows_stay_none(void **state)
{
    (void)state;
    buffer got = resampled(noise(), 0, 2, 8000, 48000, 1, 100);
    assert_int_equal(got.size, 0);
    buffer_free(&got);
}

static void absurd_requests_are_refused(void **state)
{
    (void)state;
    flow *chain = NULL;
    assert_ok(flow_from_array(&chain, noise(), 1, 1));
    assert_fails(flow_resample(&chain, 0, 24000, 1), UTTER_EINVAL, "0 Hz");
    assert_fails(flow_resample(&chain, 24000, 768001, 1), UTTER_EINVAL, "768001 Hz");
    assert_fails(flow_resample(&chain, 24000, 24000, 3), UTTER_EINVAL, "use 1 or 2");
    flow_free(chain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mono_is_the_mean_and_stereo_the_first_two),
        cmocka_unit_test(channels_in_opposite_phase_do_not_cancel),
        cmocka_unit_test(resampling_has_the_ratios_length_and_soxrs_samples),
        cmocka_unit_test(no_rows_stay_none),
        cmocka_unit_test(absurd_requests_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
