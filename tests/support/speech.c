#include "support/speech.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

utter_model *open_model(const char *name, uint32_t threads, utter_precision precision)
{
    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.threads = threads;
    options.precision = precision;
    utter_model *model;
    assert_ok(utter_model_open(name, &options, &model));
    return model;
}

utter_status read_stream(utter_stream *stream, size_t read_size, clip *appended)
{
    const size_t size = appended->count * sizeof(float);
    buffer all = { (char *)appended->samples, size, size };
    utter_status status;
    size_t count;
    do {
        assert_ok(buffer_reserve(&all, read_size * sizeof(float)));
        status = utter_stream_read(stream, (float *)(all.data + all.size), read_size, &count);
        require(count <= read_size);
        all.size += count * sizeof(float);
    } while (count);
    *appended = (clip){ (float *)all.data, all.size / sizeof(float) };
    return status;
}

clip speak(const utter_model *model, const char *text, const utter_speak_options *options)
{
    utter_stream *stream;
    clip speech = { 0 };
    assert_ok(utter_speak(model, text, options, &stream));
    assert_ok(read_stream(stream, 4096, &speech));
    utter_stream_free(stream);
    return speech;
}

early_marks speak_with_early_marks(const utter_model *model, const char *text,
                                   utter_speak_options options)
{
    options.flags |= UTTER_SPEAK_EARLY_MARKS;
    utter_stream *stream;
    early_marks m = { .count = 0 };
    buffer sound = { 0 };
    assert_ok(utter_speak(model, text, &options, &stream));
    for (size_t count = 1; count; m.sound.count += count) {
        float block[256];
        assert_ok(utter_stream_read(stream, block, COUNT_OF(block), &count));
        assert_ok(buffer_append(&sound, block, count * sizeof *block));
        for (const utter_mark *mark; (mark = utter_stream_mark(stream));) {
            require(m.count < COUNT_OF(m.at) && mark->start >= m.sound.count);
            m.at[m.count] = *mark;
            m.at[m.count++].text = NULL;
        }
    }
    utter_stream_free(stream);
    m.sound.samples = keep_until_exit(sound.data);
    return m;
}

bool clips_equal(clip a, clip b)
{
    return a.count == b.count && memcmp(a.samples, b.samples, a.count * sizeof(float)) == 0;
}

enum { WINDOW = 1024, HOP = 256 };

static void fourier(const double *x, size_t step, size_t n, double complex *out)
{
    if (n == 1) {
        *out = *x;
        return;
    }
    fourier(x, 2 * step, n / 2, out);
    fourier(x + step, 2 * step, n / 2, out + n / 2);
    const double complex turn = cexp(-2 * M_PI * I / (double)n);
    double complex twiddle = 1;
    for (size_t k = 0; k < n / 2; k++, twiddle *= turn) {
        const double complex even = out[k], odd = out[k + n / 2] * twiddle;
        out[k] = even + odd;
        out[k + n / 2] = even - odd;
    }
}

double spectral_snr_db(const float *want, const float *got, size_t count)
{
    double signal = 0, error = 0;
    for (size_t start = 0; start + WINDOW <= count; start += HOP) {
        double complex spectra[2][WINDOW];
        for (int side = 0; side < 2; side++) {
            double frame[WINDOW];
            for (int i = 0; i < WINDOW; i++)
                frame[i] = (side ? got : want)[start + i] * pow(sin(M_PI * i / WINDOW), 2);
            fourier(frame, 1, WINDOW, spectra[side]);
        }
        for (int k = 0; k <= WINDOW / 2; k++) {
            signal += pow(cabs(spectra[0][k]), 2);
            error += pow(cabs(spectra[1][k]) - cabs(spectra[0][k]), 2);
        }
    }
    return 10 * log10(signal / error);
}
