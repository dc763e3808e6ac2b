/* From what Vocos' head predicts to complex spectra. */
#ifndef UTTER_VOCOS_SPECTRUM_H
#define UTTER_VOCOS_SPECTRUM_H

#include "base/flow.h"

/* A row of n logarithms of magnitudes and then n phases becomes n fft_bin. */
utter_status vocos_flow_spectrum(flow **chain);

#endif
