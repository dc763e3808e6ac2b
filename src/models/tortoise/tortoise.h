#ifndef UTTER_TORTOISE_TORTOISE_H
#define UTTER_TORTOISE_TORTOISE_H

#include "family/family.h"

#define TORTOISE_MAIN_FILE "autoregressive.pth"
#define TORTOISE_CPP_MAIN_FILE "ggml-model.bin"
#define TORTOISE_CPP_DIFFUSION_FILE "ggml-diffusion-model.bin"

extern const family TORTOISE_FAMILY;

#endif
