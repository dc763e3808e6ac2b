#include "models/kokoro/source.h"

#include <math.h>
#include <string.h>

#include "audio/dsp/istft.h"

#define LOWEST_PITCH 10.0f
#define SINE_SIZE 0.1f
#define VOICED_NOISE 0.003f
#define UNVOICED_NOISE (SINE_SIZE / 3)

/* sin^2(pi i / 20) */
static const float HANN[SPECTRUM_SIZE] = {
    0,           0.02447174f, 0.0954915f,  0.20610737f, 0.3454915f,  0.5f,        0.6545085f,
    0.79389263f, 0.9045085f,  0.97552826f, 1,           0.97552826f, 0.9045085f,  0.79389263f,
    0.6545085f,  0.5f,        0.3454915f,  0.20610737f, 0.0954915f,  0.02447174f,
};

/* ---- The source ------------------------------------------------------------------------------ */

enum { RUN = PITCH_STEP / 2 };

/* A harmonic's phase and its step for each sample, in cycles. */
typedef struct {
    double phase, step;
} oscillator;

/* The maker has each step's phase at its middle, and joins those by lines. */
static void add_harmonic(float *buzz, float size, oscillator o)
{
    const double start = 2 * M_PI * (o.phase + o.step / 2), angle = 2 * M_PI * o.step;
    const double twice_cosine = 2 * cos(angle);
    double before = size * sin(start - angle), now = size * sin(start);
    for (int i = 0; i < RUN; i++) {
        buzz[i] += (float)now;
        const double next = twice_cosine * now - before;
        before = now, now = next;
    }
}

static double cycles_per_sample(float pitch, int harmonic)
{
    const double cycles = (double)pitch * (harmonic + 1) / KOKORO_RATE;
    return cycles - floor(cycles);
}

void kokoro_excite(const harmonic_mix *mix, const float *curves, size_t steps, float *signal)
{
    oscillator oscillators[HARMONICS];
    float squares = 0; /* The harmonics' own noises add up to one. */
    for (int h = 0; h < HARMONICS; h++) {
        oscillators[h].phase = PITCH_STEP * cycles_per_sample(curves[0], h);
        squares += mix->weights[h] * mix->weights[h];
    }

    for (size_t run = 0; run < 2 * steps; run++, signal += RUN) {
        const bool is_voiced = curves[run / 2 * 2] > LOWEST_PITCH;
        const bool is_held = run == 0 || run == 2 * steps - 1;
        float buzz[RUN] = { 0 };
        for (int h = 0; h < HARMONICS; h++) {
            oscillator *o = &oscillators[h];
            o->step = is_held ? 0 : cycles_per_sample(curves[(run + 1) / 2 * 2], h);
            if (is_voiced) add_harmonic(buzz, SINE_SIZE * mix->weights[h], *o);
            o->phase = fmod(o->phase + RUN * o->step, 1);
        }
        const float hiss = sqrtf(squares) * (is_voiced ? VOICED_NOISE : UNVOICED_NOISE);
        for (int i = 0; i < RUN; i++)
            signal[i] = tanhf(buzz[i] + hiss * signal[i] + mix->bias);
    }
}

/* ---- Spectra --------------------------------------------------------------------------------- */

utter_status kokoro_analyse(const float *signal, size_t count, float *spectra)
{
    fft *f;
    TRY(fft_new(SPECTRUM_SIZE, &f));
    for (size_t centre = 0; centre <= count; centre += SPECTRUM_HOP, spectra += SPECTRUM_VALUES) {
        float frame[SPECTRUM_SIZE];
        centred_frame(HANN, SPECTRUM_SIZE, signal, (ptrdiff_t)count, (ptrdiff_t)centre, frame);
        fft_bin bins[SPECTRUM_BINS];
        fft_forward(f, frame, bins);
        bins[0].im = bins[SPECTRUM_BINS - 1].im = 0; /* Never -0, whose angle is -pi. */
        for (int b = 0; b < SPECTRUM_BINS; b++) {
            spectra[b] = sqrtf(bins[b].re * bins[b].re + bins[b].im * bins[b].im);
            spectra[SPECTRUM_BINS + b] = atan2f(bins[b].im, bins[b].re);
        }
    }
    fft_free(f);
    return UTTER_OK;
}

/* The generator gives the logarithm of each size, and the arcsine of each angle. */
static void to_bins(float *row)
{
    fft_bin bins[SPECTRUM_BINS];
    for (int b = 0; b < SPECTRUM_BINS; b++) {
        const float size = expf(row[b]), angle = sinf(row[SPECTRUM_BINS + b]);
        bins[b] = (fft_bin){ size * cosf(angle), size * sinf(angle) };
    }
    memcpy(row, bins, sizeof bins);
}

utter_status kokoro_synthesise(float *spectra, size_t count, float *samples)
{
    const size_t rows = count / SPECTRUM_HOP + 1;
    for (size_t row = 0; row < rows; row++)
        to_bins(spectra + row * SPECTRUM_VALUES);
    const istft_shape shape = { SPECTRUM_SIZE, SPECTRUM_HOP, SPECTRUM_SIZE / 2, HANN };
    flow *chain = NULL;
    utter_status status = flow_from_array(&chain, spectra, rows, SPECTRUM_VALUES);
    if (status == UTTER_OK) status = flow_istft(&chain, shape);
    if (status == UTTER_OK) status = chain->read(chain, samples, count, &count);
    flow_free(chain);
    return status;
}
