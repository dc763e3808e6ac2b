#include "codecs/vocos/spectrum.h"

#include <math.h>

#include "audio/fft.h"

#define MAX_MAGNITUDE 100.0f

typedef struct {
    flow flow;
    float polar[]; /* one row of the input */
} spectrum;

static void from_polar(const float *polar, int count, fft_bin *bins)
{
    for (int k = 0; k < count; k++) {
        const float unlimited = expf(polar[k]), phase = polar[count + k];
        const float magnitude = unlimited > MAX_MAGNITUDE ? MAX_MAGNITUDE : unlimited;
        bins[k] = (fft_bin){ magnitude * cosf(phase), magnitude * sinf(phase) };
    }
}

static utter_status read_spectra(flow *f, void *rows, size_t wanted, size_t *count)
{
    spectrum *s = (spectrum *)f;
    const int bins = f->width / 2;
    for (*count = 0; *count < wanted; ++*count) {
        size_t got;
        TRY(f->input->read(f->input, s->polar, 1, &got));
        if (!got) break;
        from_polar(s->polar, bins, (fft_bin *)rows + *count * bins);
    }
    return UTTER_OK;
}

utter_status vocos_flow_spectrum(flow **chain)
{
    const int width = (*chain)->width;
    const size_t size = sizeof(spectrum) + width * sizeof(float);
    return flow_append(chain, size, (flow){ width, .read = read_spectra }) ? UTTER_OK
                                                                           : fail_memory();
}
