#include "codecs/acestep/config.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "weights/json.h"

#define KEY_CONFIG "acestep.config_json"
#define KEY_LEVELS "fsq_input_levels"

typedef enum { RATE, GROUP, WINDOW, EPSILON, BASE, QUANTISERS, FIELDS } field;

static const struct {
    const char *key;
    double min, max;
    bool real;
} KEYS[FIELDS] = {
    [RATE] = { "sampling_rate", 1000, 384000, false },
    [GROUP] = { "pool_window_size", 1, ACESTEP_MAX_GROUP, false },
    [WINDOW] = { "sliding_window", 1, 1 << 30, false },
    [EPSILON] = { "rms_norm_eps", FLT_MIN, 1, true },
    [BASE] = { "rope_theta", 1, 1e12, true },
    [QUANTISERS] = { "fsq_input_num_quantizers", 1, 1, false },
};

#define fail_key(path, key)                                                                        \
    fail(UTTER_EFORMAT,                                                                            \
         "%s has a \"%s\" that utter cannot use; use the file published with the model", path,     \
         key)

acestep_config acestep_usual_config(void)
{
    return (acestep_config){ 48000, 5, 128, 1e-6f, 1e6f, { 6, 64000, { 8, 8, 8, 5, 5, 5 } } };
}

/* NULL if it is absent or null. */
static const json_t *stated(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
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

static utter_status read_json(acestep_config *c, const json_t *root, const char *path)
{
    const json_t *rope = json_object_get(root, "rope_parameters"); /* from transformers 5 on */
    double v[FIELDS] = {
        c->sample_rate, c->frames_per_code, c->window, c->epsilon, c->rope_theta, 1
    };
    for (field f = 0; f < FIELDS; f++) {
        const json_t *value = stated(stated(rope, KEYS[f].key) ? rope : root, KEYS[f].key);
        if (value) v[f] = json_number_value(value);
        if (v[f] < KEYS[f].min || v[f] > KEYS[f].max || (!KEYS[f].real && v[f] != floor(v[f])))
            return fail_key(path, KEYS[f].key);
    }
    *c = (acestep_config){ (uint32_t)v[RATE], (int)v[GROUP],  (int)v[WINDOW],
                           (float)v[EPSILON], (float)v[BASE], c->quantiser };

    const char *activation = json_string_value(stated(root, "hidden_act"));
    if (activation && strcmp(activation, "silu") != 0) return fail_key(path, "hidden_act");
    const json_t *levels = stated(root, KEY_LEVELS);
    return !levels || read_levels(&c->quantiser, levels) ? UTTER_OK : fail_key(path, KEY_LEVELS);
}

utter_status acestep_config_from_json(acestep_config *c, const char *path)
{
    json_t *root;
    TRY(json_file_read(path, &root));
    const utter_status status = read_json(c, root, path);
    json_decref(root);
    return status;
}

utter_status acestep_config_from_weights(acestep_config *c, const weight_file *file)
{
    if (!weights_string(file, KEY_CONFIG)) return UTTER_OK;
    json_t *root;
    TRY(json_key_read(file, KEY_CONFIG, &root));
    const utter_status status = read_json(c, root, weights_path(file));
    json_decref(root);
    return status;
}

utter_status acestep_config_to_gguf(const acestep_config *c, gguf_writer *out)
{
    json_t *levels = json_array();
    for (int d = 0; d < c->quantiser.digits; d++)
        json_array_append_new(levels, json_integer(c->quantiser.levels[d]));
    const bool complete = json_array_size(levels) == (size_t)c->quantiser.digits;
    json_t *root =
        json_pack("{si si si sf sf so}", KEYS[RATE].key, (int)c->sample_rate, KEYS[GROUP].key,
                  c->frames_per_code, KEYS[WINDOW].key, c->window, KEYS[EPSILON].key,
                  (double)c->epsilon, KEYS[BASE].key, (double)c->rope_theta, KEY_LEVELS, levels);
    char *text = complete ? json_dumps(root, 0) : NULL;
    json_decref(root);
    if (!text) return fail_memory();
    gguf_put_string(out, KEY_CONFIG, text);
    free(text);
    return UTTER_OK;
}
