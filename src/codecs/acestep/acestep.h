#ifndef UTTER_ACESTEP_ACESTEP_H
#define UTTER_ACESTEP_ACESTEP_H

#include "family/family.h"

#define ACESTEP_REPO "ACE-Step/Ace-Step1.5"
#define ACESTEP_MAIN_FILE "acestep-v15-turbo/model.safetensors"
#define ACESTEP_DIFFUSERS_FILE "diffusion_pytorch_model.safetensors"
#define ACESTEP_PIPELINE_TOKENIZER "audio_tokenizer/" ACESTEP_DIFFUSERS_FILE
#define ACESTEP_PIPELINE_DETOKENIZER "audio_token_detokenizer/" ACESTEP_DIFFUSERS_FILE

/* The family's settings, which are all for models/acestep. */
enum { SONG_BPM, SONG_METRE, SONG_STEPS, SONG_SHIFT, SONG_GUIDANCE, SONG_DCW_LOW, SONG_DCW_HIGH };
enum { SONG_COVER_STRENGTH = SONG_DCW_HIGH + 1, SONG_COVER_NOISE, SONG_COVER_FROM };

extern const family ACESTEP_FAMILY;

#endif
