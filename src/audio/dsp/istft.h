/* The inverse short-time Fourier transform, as a flow. */
#ifndef UTTER_AUDIO_ISTFT_H
#define UTTER_AUDIO_ISTFT_H

#include "audio/dsp/fft.h"
#include "base/flow.h"

typedef struct {
    int size, hop;
    int trim; /* samples dropped at each end, at most size - hop; PyTorch's is size / 2 */
    const float *window; /* [size], which must outlive the chain */
} istft_shape;

/* From rows of size / 2 + 1 fft_bin to rows of one sample. Frames are windowed and overlapped, and
 * divided by the overlapped squares of the window. T frames give (T - 1) * hop + size - 2 * trim
 * samples, and none give none. */
utter_status flow_istft(flow **chain, istft_shape shape);

#endif
