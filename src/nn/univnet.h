/* The UnivNet generator (Jang et al. 2021), under the tensor names of mindslab-ai's code. */
#ifndef UTTER_NN_UNIVNET_H
#define UTTER_NN_UNIVNET_H

#include "nn/net.h"

enum { UNIVNET_NOISE = 64, UNIVNET_HOP = 256 };

/* Turns a mel, and noise [frames][UNIVNET_NOISE], into samples [UNIVNET_HOP frames][1]. */
const tensor *nn_univnet(net *n, name prefix, const tensor *mel, const tensor *noise);

#endif
