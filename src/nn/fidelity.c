#include "nn/fidelity.h"

#include <math.h>

#include "audio/dsp/fft.h"

enum { WINDOW = 1024, HOP = WINDOW / 4, BINS = WINDOW / 2 + 1 };

/* A log-probability below this adds nothing to a sum in f32. Most of a vocabulary's are. */
#define NEGLIGIBLE (-20.0f)

static size_t count_of(const probe_output *o)
{
    return o->values.size / sizeof(float);
}

static void log_softmax(float *logits, int count)
{
    float top = -INFINITY;
    for (int i = 0; i < count; i++)
        top = MAX(top, logits[i]);
    double sum = 0;
    for (int i = 0; i < count; i++) {
        logits[i] -= top;
        if (!(logits[i] < NEGLIGIBLE)) sum += expf(logits[i]);
    }
    const float total = (float)log(sum);
    for (int i = 0; i < count; i++)
        logits[i] -= total;
}

/* Centred frames under a Hann window, with zeros beyond the ends of the sound. */
static utter_status append_magnitudes(const probe_output *sound, fft *f, buffer *out)
{
    const float *samples = (const float *)sound->values.data;
    const ptrdiff_t length = (ptrdiff_t)count_of(sound) / sound->width;
    float hann[WINDOW], frame[WINDOW], magnitudes[BINS];
    fft_bin bins[BINS];
    for (int i = 0; i < WINDOW; i++)
        hann[i] = 0.5f - 0.5f * cosf((float)(2 * M_PI * i / WINDOW));

    for (ptrdiff_t start = -WINDOW / 2; start + WINDOW / 2 < length; start += HOP) {
        for (int channel = 0; channel < sound->width; channel++) {
            for (ptrdiff_t i = 0, at = start; i < WINDOW; i++, at++)
                frame[i] =
                    at < 0 || at >= length ? 0 : hann[i] * samples[at * sound->width + channel];
            fft_forward(f, frame, bins);
            for (int i = 0; i < BINS; i++)
                magnitudes[i] = sqrtf(bins[i].re * bins[i].re + bins[i].im * bins[i].im);
            TRY(buffer_append(out, magnitudes, sizeof magnitudes));
        }
    }
    return UTTER_OK;
}

utter_status fidelity_analyse(output_kind kind, probe_output *output)
{
    for (size_t at = 0; kind == OUTPUT_LOGITS && at < count_of(output); at += output->width)
        log_softmax((float *)output->values.data + at, output->width);
    if (kind != OUTPUT_SOUND) return UTTER_OK;

    fft *f;
    TRY(fft_new(WINDOW, &f));
    buffer magnitudes = { 0 };
    const utter_status status = append_magnitudes(output, f, &magnitudes);
    fft_free(f);
    buffer_free(&output->values);
    output->values = magnitudes;
    return status;
}

static double total_divergence(const float *exact, const float *rounded, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        if (!(exact[i] < NEGLIGIBLE)) sum += expf(exact[i]) * (double)(exact[i] - rounded[i]);
    return sum < 0 ? 0 : sum;
}

static double relative_power(const float *exact, const float *rounded, size_t count)
{
    double signal = 0, noise = 0;
    for (size_t i = 0; i < count; i++) {
        const double difference = (double)exact[i] - rounded[i];
        signal += (double)exact[i] * exact[i];
        noise += difference * difference;
    }
    return noise == 0 ? 0 : noise / signal;
}

double fidelity_error(output_kind kind, const probe_output *exact, const probe_output *rounded)
{
    const size_t count = count_of(exact);
    if (count == 0 || count != count_of(rounded)) return INFINITY;
    const float *a = (const float *)exact->values.data, *b = (const float *)rounded->values.data;
    const double error = kind == OUTPUT_LOGITS
                             ? total_divergence(a, b, count) * exact->width / (double)count
                             : relative_power(a, b, count);
    return isnan(error) ? INFINITY : error;
}
