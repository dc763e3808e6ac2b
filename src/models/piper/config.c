#include "models/piper/config.h"

#include <float.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "family/config.h"

#define KEY_CONFIG "piper.config"

enum { MAX_SPEAKERS = 1 << 16, MAX_IDS_PER_SYMBOL = 4, MAX_CLUSTER = 32 };

static utter_status refuse(const char *path, const char *key)
{
    return fail(UTTER_EFORMAT,
                "%s has no valid \"%s\"; use the .onnx.json published with the voice", path, key);
}

#define AT(member) CONFIG_MEMBER(piper_config, member)

static const config_key KEYS[] = {
    { AT(sample_rate), CONFIG_REQUIRED, 8000, 192000, .json = { "audio.sample_rate" } },
    { AT(noise_scale), PIPER_NOISE_SCALE, 0, 100, .json = { "inference.noise_scale" } },
    { AT(noise_w), PIPER_NOISE_W, 0, 100, .json = { "inference.noise_w" } },
    { AT(length_scale), PIPER_LENGTH_SCALE, FLT_MIN, 100, .json = { "inference.length_scale" } },
    { AT(speakers), CONFIG_REQUIRED, 0, MAX_SPEAKERS, .json = { "num_speakers" } },
};
static const config_table TABLE = { KEYS, COUNT_OF(KEYS), .refuse = refuse };

static bool is_integer_in(const json_t *value, int low, int high)
{
    return json_is_integer(value) && json_integer_value(value) >= low &&
           json_integer_value(value) <= high;
}

static utter_status read_front_end(piper_config *c, const char *path)
{
    const char *type = json_string_value(config_get(c->root, "phoneme_type"));
    if (type && strrchr(type, '.')) type = strrchr(type, '.') + 1; /* as in "PhonemeType.TEXT" */
    if (!type || strcasecmp(type, "espeak") == 0) {
        c->espeak_voice = json_string_value(config_get(c->root, "espeak.voice"));
        if (!c->espeak_voice) return refuse(path, "espeak.voice");
    } else if (strcasecmp(type, "text") != 0) {
        return fail(UTTER_EUNSUPPORTED,
                    "%s needs the \"%s\" front end, which utter lacks; choose a voice that uses "
                    "espeak",
                    path, type);
    }
    c->locale = json_string_value(config_get(c->root, "language.code"));
    if (!c->locale) c->locale = c->espeak_voice ? c->espeak_voice : "";
    return UTTER_OK;
}

static utter_status read_symbols(piper_config *c, const char *path)
{
    c->symbol_ids = config_get(c->root, "phoneme_id_map");
    for (const char *mark = "^_$"; *mark; mark++)
        if (!json_object_getn(c->symbol_ids, mark, 1)) return refuse(path, "phoneme_id_map");

    const char *symbol;
    const json_t *ids, *id;
    size_t i;
    json_object_foreach(c->symbol_ids, symbol, ids) {
        if (json_array_size(ids) < 1 || json_array_size(ids) > MAX_IDS_PER_SYMBOL)
            return refuse(path, "phoneme_id_map");
        json_array_foreach(ids, i, id) {
            if (!is_integer_in(id, 0, INT32_MAX)) return refuse(path, "phoneme_id_map");
            c->largest_id = MAX(c->largest_id, (int)json_integer_value(id));
        }
    }
    return UTTER_OK;
}

/* Piper's first phonemiser applied these, in training too. It had one of its own for Brazil. */
static utter_status read_replacements(piper_config *c, const char *path)
{
    json_t *given = config_get(c->root, "phoneme_map");
    const char *symbol;
    const json_t *list, *member;
    size_t i;
    json_object_foreach(given, symbol, list) {
        if (!json_is_array(list) || json_array_size(list) > MAX_IDS_PER_SYMBOL)
            return refuse(path, "phoneme_map");
        json_array_foreach(list, i, member)
            if (!json_is_string(member) || json_string_length(member) > MAX_CLUSTER)
                return refuse(path, "phoneme_map");
    }
    if (json_object_size(given) || !c->espeak_voice || strcmp(c->espeak_voice, "pt-br") != 0) {
        c->replacements = json_incref(given);
        return UTTER_OK;
    }
    c->replacements = json_pack("{s[s]}", "c", "k");
    return c->replacements ? UTTER_OK : fail_memory();
}

static utter_status read_clusters(piper_config *c, const char *path)
{
    c->clusters = json_object();
    if (!c->clusters) return fail_memory();
    const json_t *cluster, *member;
    size_t i, k;
    json_array_foreach(config_get(c->root, "vowel_clusters"), i, cluster) {
        char joined[MAX_CLUSTER];
        size_t size = 0;
        json_array_foreach(cluster, k, member) {
            const size_t more = json_string_length(member);
            if (more == 0 || size + more > sizeof joined) return refuse(path, "vowel_clusters");
            memcpy(joined + size, json_string_value(member), more);
            size += more;
        }
        if (json_object_setn_new(c->clusters, joined, size, json_true())) return fail_memory();
        c->longest_cluster = MAX(c->longest_cluster, size);
    }
    return UTTER_OK;
}

static utter_status read_speakers(piper_config *c, const char *path)
{
    c->speakers = MAX(1, c->speakers);
    if (c->speakers == 1) return UTTER_OK;

    const json_t *index = config_get(c->root, "default_speaker_id");
    if (index && !is_integer_in(index, 0, c->speakers - 1))
        return refuse(path, "default_speaker_id");
    c->default_speaker = (int)json_integer_value(index);

    c->speaker_ids = config_get(c->root, "speaker_id_map");
    const char *speaker;
    json_object_foreach(c->speaker_ids, speaker, index)
        if (!is_integer_in(index, 0, c->speakers - 1)) return refuse(path, "speaker_id_map");
    return UTTER_OK;
}

static utter_status read_json(void *config, json_t *root, const char *path)
{
    piper_config *c = config;
    c->root = json_incref(root);
    config_set_defaults(&TABLE, c);
    TRY(config_read_json(&TABLE, c, root, path));
    TRY(read_front_end(c, path));
    TRY(read_symbols(c, path));
    TRY(read_replacements(c, path));
    TRY(read_clusters(c, path));
    return read_speakers(c, path);
}

utter_status piper_config_read(piper_config *c, const char *path)
{
    *c = (piper_config){ 0 };
    if (access(path, F_OK) != 0)
        return fail(UTTER_ENOTFOUND,
                    "the voice's settings, %s, are missing; put the file there, or name it as the "
                    "part config=PATH",
                    path);
    return config_parse_file(path, read_json, c);
}

utter_status piper_config_load(piper_config *c, const char *path, const weight_file *file,
                               const vits *model)
{
    TRY(path ? piper_config_read(c, path) : config_parse_key(file, KEY_CONFIG, read_json, c));
    if (c->largest_id < model->symbols && c->speakers <= model->speakers) return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "%s has symbols or speakers that %s lacks; use the .onnx.json published with the "
                "voice",
                path ? path : "the key " KEY_CONFIG, weights_path(file));
}

utter_status piper_config_to_gguf(const piper_config *c, const vits *model, gguf_writer *out)
{
    TRY(config_put_json(out, KEY_CONFIG, c->root, JSON_COMPACT));
    gguf_put_f32(out, VITS_KEY_DURATION_SCALE, model->log_frames_scale);
    return UTTER_OK;
}

void piper_config_free(piper_config *c)
{
    json_decref(c->replacements);
    json_decref(c->clusters);
    json_decref(c->root);
}
