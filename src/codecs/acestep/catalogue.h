/* Where ACE-Step's files lie, in the maker's repositories and in diffusers'. */
#ifndef UTTER_ACESTEP_CATALOGUE_H
#define UTTER_ACESTEP_CATALOGUE_H

#include "family/family.h"

#define ACESTEP_MAIN_FILE "acestep-v15-turbo/model.safetensors"
#define ACESTEP_DIFFUSERS_FILE "diffusion_pytorch_model.safetensors"
#define ACESTEP_PIPELINE_TOKENIZER "audio_tokenizer/" ACESTEP_DIFFUSERS_FILE
#define ACESTEP_PIPELINE_DETOKENIZER "audio_token_detokenizer/" ACESTEP_DIFFUSERS_FILE

/* diffusers keeps the detokenizer in a file of its own, which is not among the family's parts. */
enum { ACESTEP_MODEL, ACESTEP_CONFIG, ACESTEP_SILENCE, ACESTEP_VAE, ACESTEP_DETOKENIZER };

char *acestep_part_file(const char *main_file, int part);

extern const catalogue ACESTEP_CATALOGUE;

#endif
