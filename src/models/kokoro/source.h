/* The two ends of the generator, which works on short spectra: the buzz and hiss that excite it
 * (Wang et al. 2019), and the sound that it describes (Kaneko et al. 2022). */
#ifndef UTTER_KOKORO_SOURCE_H
#define UTTER_KOKORO_SOURCE_H

#include "base/common.h"
#include "base/error.h"

enum {
    KOKORO_RATE = 24000,
    KOKORO_FRAME = 600, /* samples */
    PITCH_STEP = KOKORO_FRAME / 2,
    HARMONICS = 9,
    SPECTRUM_SIZE = 20,
    SPECTRUM_HOP = 5,
    SPECTRUM_BINS = SPECTRUM_SIZE / 2 + 1,
    SPECTRUM_VALUES = 2 * SPECTRUM_BINS, /* sizes, then angles */
};

typedef struct {
    float weights[HARMONICS], bias;
} harmonic_mix;

/* `curves` is [steps][2], with the pitch in Hz first. `signal` has PITCH_STEP samples for each
 * step, and comes in as noise of deviation 1, or less for less noise. */
void kokoro_excite(const harmonic_mix *mix, const float *curves, size_t steps, float *signal);

/* Gives count / SPECTRUM_HOP + 1 centred spectra. */
utter_status kokoro_analyse(const float *signal, size_t count, float *spectra);

/* The way back, from as many of the generator's rows, which it overwrites. */
utter_status kokoro_synthesise(float *spectra, size_t count, float *samples);

#endif
