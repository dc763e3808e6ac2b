/* The Fourier transform of real samples, with PyTorch's signs and scales (rfft and irfft). */
#ifndef UTTER_AUDIO_FFT_H
#define UTTER_AUDIO_FFT_H

#include "base/error.h"

enum { FFT_MAX_SIZE = 1 << 16 };

typedef struct {
    float re, im;
} fft_bin;

typedef struct fft fft; /* One thread at a time. */

/* The size is even, and has no prime factors but 2, 3 and 5. On failure *out is NULL. */
utter_status fft_new(int size, fft **out);
void fft_free(fft *f); /* Accepts NULL. */

/* Between `size` samples and size / 2 + 1 bins. The inverse divides by the size, and ignores the
 * imaginary parts of the first bin and the last. */
void fft_forward(fft *f, const float *samples, fft_bin *bins);
void fft_inverse(fft *f, const fft_bin *bins, float *samples);

/* The `size` samples around `centre`, times the window. Past its ends the signal is mirrored, so it
 * must be longer than half of that. */
void centred_frame(const float *window, int size, const float *samples, ptrdiff_t count,
                   ptrdiff_t centre, float *frame);

#endif
