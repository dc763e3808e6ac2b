#include "codecs/acestep/config.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "family/config.h"

#define KEY_CONFIG "acestep.config_json"
#define KEY_LEVELS "fsq_input_levels"
#define KEY_QUANTISERS "fsq_input_num_quantizers"

#define AT(member) CONFIG_MEMBER(acestep_config, member)

static const config_key KEYS[] = {
    { AT(sample_rate), 48000, 1000, 384000, .json = { "sampling_rate" } },
    { AT(frames_per_code), 5, 1, ACESTEP_MAX_GROUP, .json = { "pool_window_size" } },
    { AT(window), 128, 1, 1 << 30, .json = { "sliding_window" } },
    { AT(epsilon), 1e-6, FLT_MIN, 1, .json = { "rms_norm_eps" } },
    { AT(rope_theta), 1e6, 1, 1e12, .json = { "rope_theta" } },
};
static const config_table TABLE = { KEYS, COUNT_OF(KEYS), config_unusable };

acestep_config acestep_usual_config(void)
{
    acestep_config c = { .quantiser = { 6, 64000, { 8, 8, 8, 5, 5, 5 } } };
    config_set_defaults(&TABLE, &c);
    return c;
}

static bool read_levels(fsq *q, const json_t *levels)
{
    const size_t digits = json_array_size(levels);
    if (digits < 1 || digits > FSQ_MAX_DIGITS) return false;
    *q = (fsq){ (int)digits, .entries = 1 };
    for (size_t d = 0; d < digits; d++) {
        const json_int_t count = json_integer_value(json_array_get(levels, d));
        if (count < 2 || count > FSQ_MAX_ENTRIES / q->entries) return false;
        q->entries *= q->levels[d] = (int)count;
    }
    return true;
}

static utter_status read_json(void *config, json_t *root, const char *path)
{
    acestep_config *c = config;
    json_t *theta = config_get(root, "rope_parameters.rope_theta"); /* from transformers 5 on */
    if (theta && json_object_set(root, "rope_theta", theta) != 0) return fail_memory();
    TRY(config_read_json(&TABLE, c, root, path));

    const json_t *quantisers = config_get(root, KEY_QUANTISERS);
    if (quantisers && json_number_value(quantisers) != 1)
        return config_unusable(path, KEY_QUANTISERS);
    const char *activation = json_string_value(config_get(root, "hidden_act"));
    if (activation && strcmp(activation, "silu") != 0) return config_unusable(path, "hidden_act");
    const json_t *levels = config_get(root, KEY_LEVELS);
    return !levels || read_levels(&c->quantiser, levels) ? UTTER_OK
                                                         : config_unusable(path, KEY_LEVELS);
}

utter_status acestep_config_from_json(acestep_config *c, const char *path)
{
    return config_parse_file(path, read_json, c);
}

utter_status acestep_config_from_weights(acestep_config *c, const weight_file *file)
{
    if (!weights_string(file, KEY_CONFIG)) return UTTER_OK;
    return config_parse_key(file, KEY_CONFIG, read_json, c);
}

utter_status acestep_config_to_gguf(const acestep_config *c, gguf_writer *out)
{
    json_t *levels = json_array();
    for (int d = 0; d < c->quantiser.digits; d++)
        json_array_append_new(levels, json_integer(c->quantiser.levels[d]));
    const bool complete = json_array_size(levels) == (size_t)c->quantiser.digits;
    json_t *root = config_to_json(&TABLE, c);
    const bool added = json_object_set_new(root, KEY_LEVELS, levels) == 0;
    char *text = complete && added ? json_dumps(root, 0) : NULL;
    json_decref(root);
    if (!text) return fail_memory();
    gguf_put_string(out, KEY_CONFIG, text);
    free(text);
    return UTTER_OK;
}
