#include "models/valle/config.h"

#include <stdlib.h>
#include <string.h>

#include "models/valle/checkpoint.h"
#include "weights/json.h"

#define KEY "config"
#define REMEDY "use ar+nar-len-llama-8, whose short name is vall-e"

enum { USUAL_DEPTH = 64 };

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static int count_heads(double heads)
{
    return heads >= 1 && heads <= INT32_MAX ? (int)heads : 0;
}

/* A size is a name, a share of the full size, or a dictionary. */
static int heads_of(const json_t *size)
{
    const json_t *stated = json_object_get(size, "heads");
    if (stated) return count_heads(json_number_value(stated));
    if (json_is_real(size)) return count_heads(16 * json_real_value(size));
    return is_text(size, "quarter") ? 4 : is_text(size, "half") ? 8 : 16;
}

static bool lists(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (is_text(json_array_get(list, i), text)) return true;
    return false;
}

static utter_status check_design(const char *path, const json_t *config)
{
    const json_t *version = json_object_get(config, "version");
    const json_t *architecture = json_object_get(config, "arch_type");
    const json_t *capabilities = json_object_get(config, "capabilities");
    if (version && json_number_value(version) != 5 && json_number_value(version) != 6)
        return fail(UTTER_EUNSUPPORTED,
                    "%s is of VALL-E's version %g%s, which utter cannot run; " REMEDY, path,
                    json_number_value(version),
                    json_number_value(version) > 6 ? " (the 44.1 kHz nemo design)" : "");
    if (architecture && !is_text(architecture, "llama"))
        return fail(UTTER_EUNSUPPORTED, "%s is a %.32s, and utter runs VALL-E's llama; " REMEDY,
                    path,
                    json_is_string(architecture) ? json_string_value(architecture)
                                                 : "network of no known kind");
    if (capabilities && !(lists(capabilities, "ar") && lists(capabilities, "nar")))
        return fail(UTTER_EUNSUPPORTED, "%s lacks the ar or the nar half of VALL-E; " REMEDY, path);
    if (!json_is_true(
            json_object_get(json_object_get(config, "experimental"), "split_classifiers")))
        return fail(UTTER_EUNSUPPORTED, "%s has no split_classifiers, which utter needs; " REMEDY,
                    path);
    return UTTER_OK;
}

/* The maker takes the end of the range of trained levels as their number, and so never makes the
 * last of them. */
static int levels_of(const json_t *range)
{
    const json_t *end = json_array_get(range, json_array_size(range) - 1);
    return json_is_number(end) ? (int)MAX(1, MIN(json_number_value(end), VALLE_LEVELS))
                               : VALLE_LEVELS;
}

/* An absent key has the maker's default. */
static valle_config from_json(const json_t *config)
{
    const json_t *more = json_object_get(config, "experimental");
    const json_t *sums = json_object_get(more, "audio_embedding_sums");
    return (valle_config){
        .heads = heads_of(json_object_get(config, "size")),
        .has_length = lists(json_object_get(config, "capabilities"), "len"),
        .sums_prompt = json_is_true(sums) || is_text(sums, "prom"),
        .sums_output = json_is_true(sums) || is_text(sums, "resp"),
        .restarts_positions = json_is_false(json_object_get(more, "unified_position_ids")),
        .unmasks = json_is_true(json_object_get(more, "noncausal_masks")),
        .levels = levels_of(json_object_get(more, "rvq_level_range")),
    };
}

utter_status valle_config_read(valle_config *c, const weight_file *file)
{
    const char *path = weights_path(file), *format = weights_string(file, "format");
    if (format && strncmp(format, "vall-e-v", strlen("vall-e-v")) == 0)
        return fail(UTTER_EUNSUPPORTED,
                    "%s is of %.32s, a later design that utter cannot run; " REMEDY, path, format);
    if (weights_find(file, "model.layers.0.self_attn.q_proj.lora_A"))
        return fail(UTTER_EUNSUPPORTED,
                    "%s is a LoRA and not a whole model; merge it with the maker's exporter", path);
    if (!weights_string(file, KEY))
        return fail(
            UTTER_EFORMAT,
            "%s holds none of VALL-E's settings; give a .sft file from the maker's exporter", path);
    json_t *config;
    TRY(json_key_read(file, KEY, &config));
    const utter_status status = check_design(path, config);
    *c = from_json(config);
    json_decref(config);
    return status;
}

valle_config valle_config_of_export(const weight_file *file, int width)
{
    double heads = (double)width / USUAL_DEPTH;
    weights_number(file, "llama.attention.head_count", &heads);
    return (valle_config){ count_heads(heads), true, true, true, true, true, VALLE_LEVELS };
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

utter_status valle_config_write(const valle_config *c, gguf_writer *out)
{
    const char *sums = c->sums_prompt == c->sums_output ? truth(c->sums_prompt)
                       : c->sums_prompt                 ? "\"prom\""
                                                        : "\"resp\"";
    char *text = string_printf(
        "{\"version\":5,\"arch_type\":\"llama\",\"size\":{\"heads\":%d},"
        "\"capabilities\":[\"ar\",\"nar\"%s],\"experimental\":{\"split_classifiers\":true,"
        "\"audio_embedding_sums\":%s,\"unified_position_ids\":%s,\"noncausal_masks\":%s,"
        "\"rvq_level_range\":[0,%d]}}",
        c->heads, c->has_length ? ",\"len\"" : "", sums, truth(!c->restarts_positions),
        truth(c->unmasks), c->levels);
    if (!text) return fail_memory();
    gguf_put_string(out, KEY, text);
    free(text);
    return UTTER_OK;
}
