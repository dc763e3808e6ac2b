/* The HiFi-GAN generator (Kong et al. 2020), under the tensor names of its authors' code. */
#ifndef UTTER_NN_HIFIGAN_H
#define UTTER_NN_HIFIGAN_H

#include "nn/net.h"

/* Turns frames x into samples [rows][1]. `condition` is NULL, or a row to add after the first
 * convolution. The stages and the kind of residual block are those of the file. If the file states
 * no strides and dilations, those of the paper's V1 apply. For precision, the residual blocks of
 * each rate are a stage of their own. */
const tensor *nn_hifigan(net *n, name prefix, const tensor *x, const tensor *condition);

#endif
