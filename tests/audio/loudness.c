/* Loudness and true peak, as libebur128 measures them in the decoded file. */
#include <ebur128.h>
#include <math.h>
#include <stdlib.h>

#include "audio/decoded.h"

enum { RATE = 22050, FRAMES = 3 * RATE };

/* A quiet buzz with syllables, and loud bursts whose peaks fall between their samples. */
static const float *spiky_sound(uint32_t channels)
{
    static float samples[2 * FRAMES];
    for (int i = 0; i < FRAMES; i++) {
        double x = 0;
        for (int harmonic = 1; harmonic <= 12; harmonic++)
            x += 0.02 / harmonic * cos(2 * M_PI * 140 * harmonic * i / RATE);
        x *= 0.6 + 0.4 * sin(2 * M_PI * 4 * i / RATE);
        const int in_burst = i % 7351; /* also at the very start */
        if (in_burst < 24) x += 0.4 * sin(M_PI * in_burst / 24) * sin(M_PI / 2 * i + M_PI / 4);
        for (uint32_t channel = 0; channel < channels; channel++)
            samples[i * channels + channel] = (float)(channel + 1 == channels ? x : x / 4);
    }
    return samples;
}

static void check(const char *name, uint32_t rate, uint32_t channels, float lufs)
{
    const utter_writer_options options = { sizeof options, .output_rate = rate,
                                           .channels = channels, .loudness = lufs };
    utter_writer *w;
    assert_ok(utter_writer_open_file(scratch_path("%s", name), RATE, &options, &w));
    assert_ok(utter_writer_write(w, spiky_sound(channels), FRAMES));
    assert_ok(utter_writer_finish(w));
    utter_writer_free(w);

    const decoded d = decode_file(scratch_path("%s", name));
    ebur128_state *meter = ebur128_init(channels, d.rate, EBUR128_MODE_I | EBUR128_MODE_TRUE_PEAK);
    double loudness = 0, peak = 1;
    require(meter && ebur128_add_frames_float(meter, d.samples, d.count) == 0);
    ebur128_loudness_global(meter, &loudness);
    ebur128_true_peak(meter, channels - 1, &peak);
    ebur128_destroy(&meter);
    free(d.samples);
    if (20 * log10(peak) > -1 || fabs(loudness - lufs) > 1) /* EBU R 128 allows these. */
        fail_test("%s at %u Hz has %.2f LUFS for %g, and a true peak of %.2f dB", name, rate,
                  loudness, lufs, 20 * log10(peak));
}

static void peaks_stay_under_minus_one_decibel_at_the_loudness_asked_for(void **state)
{
    (void)state;
    static const char *const names[] = { "a.wav", "a.mp3", "a.opus" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        check(names[i], 0, 1, -19);
        check(names[i], 16000, 1, -16);
        check(names[i], 48000, 2, -17);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peaks_stay_under_minus_one_decibel_at_the_loudness_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
