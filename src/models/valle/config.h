/* What a VALL-E checkpoint says about itself, beyond the shapes of its tensors. */
#ifndef UTTER_VALLE_CONFIG_H
#define UTTER_VALLE_CONFIG_H

#include "weights/gguf_writer.h"

typedef struct {
    int heads;
    bool has_length;               /* It can predict a length and demask, as well as run AR. */
    bool sums_prompt, sums_output; /* Otherwise only the highest known level is embedded. */
    bool restarts_positions;       /* in each segment */
    bool unmasks;                  /* Otherwise every pass is causal. */
    int levels;                    /* of codes that it makes */
} valle_config;

/* From the key "config". Refuses the later designs, and what is not a whole model. */
utter_status valle_config_read(valle_config *c, const weight_file *file);

/* An export keeps no such key, and was only ever made of the reference model's kind. */
valle_config valle_config_of_export(const weight_file *file, int width);

/* In the maker's form, so that valle_config_read() takes it. */
utter_status valle_config_write(const valle_config *c, gguf_writer *out);

#endif
