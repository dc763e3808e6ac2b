#ifndef UTTER_ACESTEP_ACESTEP_H
#define UTTER_ACESTEP_ACESTEP_H

#include "family/family.h"

#define ACESTEP_MAIN_FILE "acestep-v15-turbo/model.safetensors"
#define ACESTEP_DIFFUSERS_FILE "diffusion_pytorch_model.safetensors"
#define ACESTEP_PIPELINE_TOKENIZER "audio_tokenizer/" ACESTEP_DIFFUSERS_FILE
#define ACESTEP_PIPELINE_DETOKENIZER "audio_token_detokenizer/" ACESTEP_DIFFUSERS_FILE

extern const family ACESTEP_FAMILY;

#endif
