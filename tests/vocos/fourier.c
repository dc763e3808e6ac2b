/* The FFT and the inverse STFT, against their formulas in double precision. */
#include <complex.h>

#include "support/codec_run.h"

#include "audio/dsp/istft.h"

/* f32 holds 150 dB, and each of about ten passes loses a little. */
#define LEAST_DB 125

static double complex turn(int a, int b, int size)
{
    return cexp(2 * M_PI * I * (a * b % size) / size);
}

static double plain_inverse(const fft_bin *bins, int size, int t)
{
    double sum = bins[0].re + (t % 2 ? -1.0 : 1.0) * bins[size / 2].re;
    for (int k = 1; k < size / 2; k++)
        sum += 2 * creal((bins[k].re + I * (double)bins[k].im) * turn(k, t, size));
    return sum / size;
}

static void check_size(fft *f, int size)
{
    const rows x = random_rows(size, size + 2, 1, 1);
    float *want = kept_rows(size + 2, 1), *got = kept_rows(size + 2, 1);
    for (int k = 0; k <= size / 2; k++) {
        double complex sum = 0;
        for (int t = 0; t < size; t++)
            sum += x.values[t] / turn(k, t, size);
        ((fft_bin *)want)[k] = (fft_bin){ (float)creal(sum), (float)cimag(sum) };
    }
    fft_forward(f, x.values, (fft_bin *)got);
    if (!(snr_db(want, got, size + 2) >= LEAST_DB)) fail_test("forward, size %d", size);

    for (int t = 0; t < size; t++)
        want[t] = (float)plain_inverse((const fft_bin *)x.values, size, t);
    fft_inverse(f, (const fft_bin *)x.values, got);
    if (!(snr_db(want, got, size) >= LEAST_DB)) fail_test("inverse, size %d", size);
}

static bool has_small_factors(int size)
{
    for (int factor = 2; factor <= 5; factor++)
        while (size % factor == 0)
            size /= factor;
    return size == 1;
}

static void every_size_is_right_or_refused(void **state)
{
    (void)state;
    fft *f;
    for (int size = -2; size <= 1280; size += size < 256 ? 1 : 256) {
        if (size < 2 || size % 2 || !has_small_factors(size)) {
            assert_fails(fft_new(size, &f), UTTER_EUNSUPPORTED, "no Fourier transform of size");
            continue;
        }
        assert_ok(fft_new(size, &f));
        check_size(f, size);
        fft_free(f);
    }
    assert_fails(fft_new(2 * FFT_MAX_SIZE, &f), UTTER_EUNSUPPORTED, "up to 65536");
}

static rows plain_istft(istft_shape s, rows spectra)
{
    const int frames = (int)spectra.count;
    const int count = frames ? MAX(0, (frames - 1) * s.hop + s.size - 2 * s.trim) : 0;
    float *samples = kept_rows(count, 1);
    for (int t = 0; t < count; t++) {
        double sum = 0, envelope = 0;
        for (int frame = 0, i = t + s.trim; frame < frames; frame++, i -= s.hop) {
            if (i < 0 || i >= s.size) continue;
            const fft_bin *bins = (const fft_bin *)(spectra.values + (size_t)frame * spectra.width);
            sum += s.window[i] * plain_inverse(bins, s.size, i);
            envelope += (double)s.window[i] * s.window[i];
        }
        samples[t] = envelope > 0 ? (float)(sum / envelope) : 0;
    }
    return (rows){ { samples }, count, 1 };
}

static rows run_istft(istft_shape s, rows spectra, size_t read_size)
{
    flow *chain = NULL;
    rows samples;
    assert_ok(flow_from_array(&chain, spectra.values, spectra.count, spectra.width));
    assert_ok(flow_istft(&chain, s));
    assert_ok(read_flow(chain, read_size, &samples));
    flow_free(chain);
    return samples;
}

static void any_hop_trim_and_length_follows_the_formula(void **state)
{
    (void)state;
    uint64_t seed = 1;
    float window[20];
    for (int round = 0; round < 400; round++) {
        for (int i = 0; i < 20; i++) /* It starts at zero, as Hann's does. */
            window[i] = i ? 1 + test_random_float(&seed) / 2 : 0;
        istft_shape s = { 20, test_random_between(&seed, 1, 20), .window = window };
        s.trim = test_random_between(&seed, 0, s.size - s.hop);
        const rows spectra = random_rows(round, test_random_between(&seed, 0, 9), 22, 1);
        const rows want = plain_istft(s, spectra), got = run_istft(s, spectra, 1000);
        assert_int_equal(got.count, want.count);
        for (size_t t = 0; t < want.count; t++)
            require(fabsf(want.values[t] - got.values[t]) < 1e-6f);
        require(rows_equal(got, run_istft(s, spectra, test_random_between(&seed, 1, 7))));
    }
}

static void shapes_that_do_not_fit_are_refused(void **state)
{
    (void)state;
    static const float window[20];
    const istft_shape shapes[] = {
        { 16, 4, 0, window },  { 20, 0, 0, window },  { 20, 21, 0, window },
        { 20, 5, 16, window }, { 20, 5, -1, window },
    };
    flow *chain = NULL;
    assert_ok(flow_from_array(&chain, window, 0, 22));
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        assert_fails(flow_istft(&chain, shapes[i]), UTTER_EFORMAT, "do not fit");
    flow_free(chain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_is_right_or_refused),
        cmocka_unit_test(any_hop_trim_and_length_follows_the_formula),
        cmocka_unit_test(shapes_that_do_not_fit_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
