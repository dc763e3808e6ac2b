/* Log-mel spectrograms, as torchaudio and librosa make them: centred frames of a mirrored signal
 * under a periodic Hann window, and triangular filters of equal area from 0 Hz up. */
#ifndef UTTER_AUDIO_MEL_H
#define UTTER_AUDIO_MEL_H

#include "base/common.h"
#include "base/error.h"

typedef struct {
    int rate, window, hop; /* The window is a size that fft.h takes. */
    int bands;
    double highest; /* Hz */
    bool htk;       /* Its scale, and not Slaney's, which is linear up to 1 kHz. */
    bool power;     /* The magnitudes are squared. */
    double floor;   /* 0 means 1e-5. */
} mel_shape;

static inline size_t mel_frames(const mel_shape *s, size_t samples)
{
    return samples / s->hop + 1;
}

/* Writes ln(max(x, floor)) as [frames][bands], for more than half a window of samples. */
utter_status log_mel(const mel_shape *s, const float *samples, size_t count, float *mel);

#endif
