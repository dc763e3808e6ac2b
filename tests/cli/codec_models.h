/* The tiny codecs, and files to give them. */
#ifndef UTTER_TESTS_CLI_CODEC_MODELS_H
#define UTTER_TESTS_CLI_CODEC_MODELS_H

#include "cli/shell.h"
#include "support/codec_run.h"

#define ACE_MAIN "acestep-v15-turbo/model.safetensors"
#define ACE_CONFIG "acestep-v15-turbo/config.json"
#define ACE_SILENCE "acestep-v15-turbo/silence_latent.pt"
#define ACE_VAE "vae/diffusion_pytorch_model.safetensors"

/* Writes the models, and puts their folders in the environment:
 *
 *   $DAC        44.1 kHz, a hop of 512, latents of 64, 9 codebooks of 1024
 *   $SMALL_DAC  8 kHz, a hop of 12, 2 codebooks of 32
 *   $ENCODEC    24 kHz, a hop of 320
 *   $VOCOS      weights alone, as pytorch_model.bin, with codebooks of 1024 for EnCodec's codes
 *   $SMALL_VAE  an ACE-Step VAE alone, at 8 kHz
 *   $ACE        the maker's repository: 48 kHz stereo, a hop of 480, latents of 8 */
void export_codecs(void);

/* The inputs of the longest stored stages. */
rows dac_audio(void);     /* "latents4", "codes4", "restored4" and "audio4" of dac/tiny */
rows encodec_audio(void); /* "codes6" and so on of encodec/tiny */
rows ace_audio(void);     /* "latents4" of acestep/vae */
rows ace_latents(void);   /* "codes4" and "hints4" of acestep/tiny */

/* Audio is float WAV. */
void save_audio(const char *path, rows audio, int rate);
rows load_audio(const char *path, int rate);

/* As NumPy has them: codes are [codebooks, frames], and floats [frames, width]. */
void save_codes(const char *path, rows codes);
void save_floats(const char *path, rows floats);
rows load_codes(const char *path);
rows load_floats(const char *path);

/* A copy with one value changed. */
rows with_code(rows codes, size_t row, int column, int32_t code);
rows with_float(rows floats, size_t row, int column, float value);

#endif
