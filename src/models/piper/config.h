/* A voice's .onnx.json file. */
#ifndef UTTER_PIPER_CONFIG_H
#define UTTER_PIPER_CONFIG_H

#include "models/piper/vits.h"
#include "weights/gguf_writer.h"
#include "weights/json.h"

/* The defaults of a voice whose config gives none. */
#define PIPER_NOISE_SCALE 0.667
#define PIPER_NOISE_W 0.8
#define PIPER_LENGTH_SCALE 1

typedef struct {
    json_t *root; /* owns the strings and tables below */
    int sample_rate;
    const char *espeak_voice; /* NULL if the symbols are the text's own letters */
    const char *locale;
    float noise_scale, noise_w, length_scale;

    json_t *symbol_ids;     /* symbol -> array of ids */
    json_t *replacements;   /* code point -> array of symbols; may be NULL */
    json_t *clusters;       /* the set of runs of code points that are one symbol */
    size_t longest_cluster; /* in bytes */
    int largest_id;

    int speakers, default_speaker;
    json_t *speaker_ids; /* name -> index; may be NULL */
} piper_config;

/* Call piper_config_free() whether or not it succeeds. */
utter_status piper_config_read(piper_config *c, const char *path);
void piper_config_free(piper_config *c);

/* Reads into a zeroed config, and checks it against the model that `file` holds. A NULL path means
 * the file's own copy. */
utter_status piper_config_load(piper_config *c, const char *path, const weight_file *file,
                               const vits *model);

utter_status piper_config_to_gguf(const piper_config *c, const vits *model, gguf_writer *out);

#endif
