/* Even and odd samples are the two parts of a complex signal of half the size. That is transformed
 * in Stockham's way, from one array to another in passes of radix 2 to 5, so it needs no sorting.
 */
#include "audio/dsp/fft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/common.h"

enum { MAX_RADIX = 5 };

struct fft {
    int half;
    fft_bin *work, *spare; /* [half] each, after the turns */
    fft_bin turns[];       /* e^(-2 pi i k / size), for each k below the size */
};

static fft_bin plus(fft_bin a, fft_bin b)
{
    return (fft_bin){ a.re + b.re, a.im + b.im };
}

static fft_bin minus(fft_bin a, fft_bin b)
{
    return (fft_bin){ a.re - b.re, a.im - b.im };
}

static fft_bin times(fft_bin a, fft_bin b)
{
    return (fft_bin){ a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re };
}

static fft_bin scaled(fft_bin a, float factor)
{
    return (fft_bin){ a.re * factor, a.im * factor };
}

static fft_bin over_i(fft_bin a)
{
    return (fft_bin){ a.im, -a.re };
}

static fft_bin conjugate(fft_bin a)
{
    return (fft_bin){ a.re, -a.im };
}

/* ---- Transforms of 2 to 5 values, in place --------------------------------------------------- */

static inline void butterfly(fft_bin a, fft_bin b, fft_bin *sum, fft_bin *difference)
{
    *sum = plus(a, b);
    *difference = minus(a, b);
}

static inline void transform_3(fft_bin *x)
{
    const float sin_120 = 0.8660254038f;
    fft_bin even, odd;
    butterfly(x[1], x[2], &even, &odd);
    butterfly(minus(x[0], scaled(even, 0.5f)), over_i(scaled(odd, sin_120)), &x[1], &x[2]);
    x[0] = plus(x[0], even);
}

static inline void transform_4(fft_bin *x)
{
    fft_bin even[2], odd[2];
    butterfly(x[0], x[2], &even[0], &even[1]);
    butterfly(x[1], x[3], &odd[0], &odd[1]);
    butterfly(even[0], odd[0], &x[0], &x[2]);
    butterfly(even[1], over_i(odd[1]), &x[1], &x[3]);
}

static inline void transform_5(fft_bin *x)
{
    const float cos_72 = 0.3090169944f, cos_144 = -0.8090169944f;
    const float sin_72 = 0.9510565163f, sin_144 = 0.5877852523f;
    fft_bin even[2], odd[2];
    butterfly(x[1], x[4], &even[0], &odd[0]);
    butterfly(x[2], x[3], &even[1], &odd[1]);
    butterfly(plus(x[0], plus(scaled(even[0], cos_72), scaled(even[1], cos_144))),
              over_i(plus(scaled(odd[0], sin_72), scaled(odd[1], sin_144))), &x[1], &x[4]);
    butterfly(plus(x[0], plus(scaled(even[0], cos_144), scaled(even[1], cos_72))),
              over_i(minus(scaled(odd[0], sin_144), scaled(odd[1], sin_72))), &x[2], &x[3]);
    x[0] = plus(x[0], plus(even[0], even[1]));
}

/* ---- The complex transform ------------------------------------------------------------------- */

/* The radix of the next pass over a signal of this length; 0 if none divides it. */
static int radix_for(int length)
{
    static const int radices[] = { 4, 2, 3, 5 };
    for (size_t i = 0; i < COUNT_OF(radices); i++)
        if (length % radices[i] == 0) return radices[i];
    return 0;
}

/* Splits each of `signals` interleaved signals into `radix` shorter ones. */
static inline void split(const fft *f, int signals, int radix)
{
    const int apart = f->half / radix;
    fft_bin *out = f->spare;
    for (int first = 0; first < apart; first += signals, out += (size_t)radix * signals) {
        for (int s = 0; s < signals; s++) {
            fft_bin x[MAX_RADIX];
            for (int k = 0; k < radix; k++)
                x[k] = f->work[first + s + k * apart];
            if (radix == 2) butterfly(x[0], x[1], &x[0], &x[1]);
            if (radix == 3) transform_3(x);
            if (radix == 4) transform_4(x);
            if (radix == 5) transform_5(x);
            out[s] = x[0];
            for (int k = 1; k < radix; k++)
                out[s + k * signals] = times(x[k], f->turns[(size_t)2 * first * k]);
        }
    }
}

/* Of f->work. Each radix has a call of its own, so that its loops unroll. */
static void transform(fft *f)
{
    for (int signals = 1; signals < f->half;) {
        const int radix = radix_for(f->half / signals);
        switch (radix) {
        case 2: split(f, signals, 2); break;
        case 3: split(f, signals, 3); break;
        case 4: split(f, signals, 4); break;
        default: split(f, signals, 5); break;
        }
        fft_bin *const done = f->spare;
        f->spare = f->work;
        f->work = done;
        signals *= radix;
    }
}

/* ---- The real transform ---------------------------------------------------------------------- */

utter_status fft_new(int size, fft **out)
{
    *out = NULL;
    int rest = size > 0 && size <= FFT_MAX_SIZE && size % 2 == 0 ? size / 2 : 0;
    for (int radix; rest > 1 && (radix = radix_for(rest));)
        rest /= radix;
    if (rest != 1)
        return fail(UTTER_EUNSUPPORTED,
                    "there is no Fourier transform of size %d; use an even size up to %d with no "
                    "factors but 2, 3 and 5",
                    size, FFT_MAX_SIZE);

    fft *f = *out = malloc(sizeof *f + 2 * sizeof(fft_bin) * size);
    if (!f) return fail_memory();
    f->half = size / 2;
    f->work = f->turns + size;
    f->spare = f->work + f->half;
    for (int k = 0; k < size; k++) {
        const double angle = -2 * M_PI * k / size;
        f->turns[k] = (fft_bin){ (float)cos(angle), (float)sin(angle) };
    }
    return UTTER_OK;
}

void fft_free(fft *f)
{
    free(f);
}

/* Twice bin k of the real signal, from bins k and half - k of the complex one. The same sum, on
 * conjugates, goes the other way. */
static fft_bin untangle(const fft *f, int k, fft_bin near, fft_bin far)
{
    fft_bin even, odd;
    butterfly(near, conjugate(far), &even, &odd);
    return plus(even, times(over_i(odd), f->turns[k]));
}

void fft_forward(fft *f, const float *samples, fft_bin *bins)
{
    memcpy(f->work, samples, f->half * sizeof(fft_bin));
    transform(f);
    const fft_bin *z = f->work;
    bins[0] = (fft_bin){ z[0].re + z[0].im, 0 };
    bins[f->half] = (fft_bin){ z[0].re - z[0].im, 0 };
    for (int k = 1; k < f->half; k++)
        bins[k] = scaled(untangle(f, k, z[k], z[f->half - k]), 0.5f);
}

/* An inverse transform is the conjugate of the transform of the conjugates. */
void fft_inverse(fft *f, const fft_bin *bins, float *samples)
{
    const float first = bins[0].re, last = bins[f->half].re, scale = 0.5f / (float)f->half;
    f->work[0] = (fft_bin){ first + last, last - first };
    for (int k = 1; k < f->half; k++)
        f->work[k] = untangle(f, k, conjugate(bins[k]), conjugate(bins[f->half - k]));
    transform(f);
    for (int k = 0; k < f->half; k++) {
        *samples++ = scale * f->work[k].re;
        *samples++ = -scale * f->work[k].im;
    }
}

void centred_frame(const float *window, int size, const float *samples, ptrdiff_t count,
                   ptrdiff_t centre, float *frame)
{
    for (int i = 0; i < size; i++) {
        const ptrdiff_t at = labs(centre - size / 2 + i);
        frame[i] = window[i] * samples[MIN(at, 2 * (count - 1) - at)];
    }
}
