#include "audio/dsp/mel.h"

#include <math.h>
#include <stdlib.h>

#include "audio/dsp/fft.h"

#define SLANEY_STEP (log(6.4) / 27) /* of the logarithm of the frequency, above 15 mels */

static double mel_of(const mel_shape *s, double hz)
{
    if (s->htk) return 2595 * log10(1 + hz / 700);
    return hz < 1000 ? hz * 15 / 1000 : 15 + log(hz / 1000) / SLANEY_STEP;
}

/* Band b rises from corner b to the next, and falls to the one after. In Hz. */
static double corner(const mel_shape *s, int index)
{
    const double mel = mel_of(s, s->highest) * index / (s->bands + 1);
    if (s->htk) return 700 * (pow(10, mel / 2595) - 1);
    return mel < 15 ? mel * 1000 / 15 : 1000 * exp((mel - 15) * SLANEY_STEP);
}

typedef struct {
    const mel_shape *shape;
    fft *fft;
    double *corners; /* [bands + 2] */
    float *hann, *frame;
    fft_bin *bins;
} analyser;

static float band_of(const analyser *a, int band)
{
    const double low = a->corners[band], peak = a->corners[band + 1], high = a->corners[band + 2];
    const double spacing = (double)a->shape->rate / a->shape->window;
    double sum = 0;
    for (int i = (int)ceil(low / spacing); i <= a->shape->window / 2 && i * spacing < high; i++) {
        const double hz = i * spacing, re = a->bins[i].re, im = a->bins[i].im;
        const double height = MIN((hz - low) / (peak - low), (high - hz) / (high - peak));
        sum += height * (a->shape->power ? re * re + im * im : sqrt(re * re + im * im));
    }
    const double floor = a->shape->floor ? a->shape->floor : 1e-5;
    return (float)log(MAX(floor, sum * 2 / (high - low)));
}

static void analyse(const analyser *a, const float *samples, ptrdiff_t count, float *mel)
{
    const mel_shape *s = a->shape;
    for (int i = 0; i < s->bands + 2; i++)
        a->corners[i] = corner(s, i);
    for (int i = 0; i < s->window; i++)
        a->hann[i] = (float)(0.5 - 0.5 * cos(2 * M_PI * i / s->window));

    for (ptrdiff_t centre = 0; centre <= count; centre += s->hop) {
        centred_frame(a->hann, s->window, samples, count, centre, a->frame);
        fft_forward(a->fft, a->frame, a->bins);
        for (int band = 0; band < s->bands; band++)
            *mel++ = band_of(a, band);
    }
}

utter_status log_mel(const mel_shape *s, const float *samples, size_t count, float *mel)
{
    analyser a = { s, .corners = calloc(s->bands + 2, sizeof(double)),
                   .hann = calloc(s->window, sizeof(float)),
                   .frame = calloc(s->window, sizeof(float)),
                   .bins = calloc(s->window / 2 + 1, sizeof(fft_bin)) };
    const utter_status status =
        a.corners && a.hann && a.frame && a.bins ? fft_new(s->window, &a.fft) : fail_memory();
    if (status == UTTER_OK) analyse(&a, samples, (ptrdiff_t)count, mel);
    fft_free(a.fft);
    free(a.corners);
    free(a.hann);
    free(a.frame);
    free(a.bins);
    return status;
}
