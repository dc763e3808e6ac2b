/* ACE-Step's files in any layout: those that the wanted steps need, open, and what each holds. */
#ifndef UTTER_ACESTEP_CHECKPOINT_H
#define UTTER_ACESTEP_CHECKPOINT_H

#include "codecs/acestep/acestep.h"
#include "codecs/acestep/tokenizer.h"
#include "nn/autoencoder.h"
#include "nn/converter.h"

/* diffusers keeps the detokenizer in a file of its own, which is not among the family's parts. */
enum { ACESTEP_MODEL, ACESTEP_CONFIG, ACESTEP_SILENCE, ACESTEP_VAE };
enum { ACESTEP_TEXT_ENCODER = ACESTEP_VAE + 1, ACESTEP_TOKENIZER, ACESTEP_DETOKENIZER };

#define VAE_STEPS (STEP_BIT(STEP_ENCODE) | STEP_BIT(STEP_DECODE))
#define CODE_STEPS (STEP_BIT(STEP_QUANTISE) | STEP_BIT(STEP_DEQUANTISE))

#define SILENCE_TENSOR "silence_latent"

typedef struct {
    weight_file *files[ACESTEP_DETOKENIZER + 1]; /* by part; NULL where the main file serves */
    acestep_config config;
    step_set steps; /* those wanted that the files have */

    const weight_file *vae, *silence;
    autoencoder_half halves[HALF_COUNT];
    acestep_place tokenizer, detokenizer;
} acestep_checkpoint;

char *acestep_part_file(const char *main_file, int part);
bool acestep_recognises(const weight_file *file);

/* The published models' config, and the values that a config.json states in place of those. */
acestep_config acestep_usual_config(void);
utter_status acestep_config_from_json(acestep_config *c, const char *path);
utter_status acestep_config_to_gguf(const acestep_config *c, gguf_writer *out);

/* *c starts zeroed. Call acestep_checkpoint_close() in any case. */
utter_status acestep_checkpoint_open(acestep_checkpoint *c, const model_source *from);
void acestep_checkpoint_close(acestep_checkpoint *c, converter *reader); /* `reader` may be NULL */

/* The latents with which silence starts: [frames][width], for the caller to free. */
utter_status acestep_read_silence(const acestep_checkpoint *c, int latent_width, size_t frames,
                                  float **out);

#endif
