/* The tiny models that support/tiny_checkpoint.h describes, laid out as ACE-Step's repository. */
#ifndef UTTER_TESTS_ACESTEP_TINY_FILES_H
#define UTTER_TESTS_ACESTEP_TINY_FILES_H

#include "support/codec_run.h"

enum { TINY_LATENT_WIDTH = 8, TINY_SILENCE_FRAMES = 20 };

/* Links a tokenizer ("tiny" or "small") and a VAE ("vae" or "small-vae") into a scratch folder,
 * unless they are there already, and returns it. It holds:
 *
 *   acestep-v15-turbo/{model.safetensors, config.json, silence_latent.pt}
 *   vae/{diffusion_pytorch_model.safetensors, config.json} */
const char *tiny_acestep(const char *tokenizer, const char *vae);

/* The parts of that. */
codec_files tiny_acestep_files(const char *tokenizer, const char *vae);

rows tiny_silence(void);

/* As the maker does: one tensor by itself, with a row for each channel. */
void save_silence(const char *path, rows silence);

#endif
