/* What ACE-Step's tensors cannot tell. Each value defaults to that of the published models. */
#ifndef UTTER_ACESTEP_CONFIG_H
#define UTTER_ACESTEP_CONFIG_H

#include "codecs/acestep/fsq.h"
#include "weights/gguf_writer.h"

enum { ACESTEP_MAX_GROUP = 32 };

typedef struct {
    uint32_t sample_rate;
    int frames_per_code;
    int window; /* of attention in the even layers */
    float epsilon, rope_theta;
    fsq quantiser;
} acestep_config;

acestep_config acestep_usual_config(void);

/* These replace the values that a config.json states. acestep.cpp's GGUF files, and ours, hold
 * that file in a key; any other weights state nothing. */
utter_status acestep_config_from_json(acestep_config *c, const char *path);
utter_status acestep_config_from_weights(acestep_config *c, const weight_file *file);

utter_status acestep_config_to_gguf(const acestep_config *c, gguf_writer *out);

#endif
