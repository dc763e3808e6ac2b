#include "family/config.h"

#include <stdlib.h>
#include <string.h>

/* ---- Members --------------------------------------------------------------------------------- */

/* False, leaving the member alone, if the value is not valid. NaN never is. */
static bool set_member(void *config, const config_key *key, double value)
{
    if (!(value >= key->min && value <= key->max)) return false;
    if (key->type != CONFIG_FLOAT && value != floor(value)) return false;
    void *member = (char *)config + key->offset;
    switch (key->type) {
    case CONFIG_INT: *(int32_t *)member = (int32_t)value; break;
    case CONFIG_FLOAT: *(float *)member = (float)value; break;
    case CONFIG_BOOL: *(bool *)member = value != 0; break;
    }
    return true;
}

void config_set_defaults(const config_table *table, void *config)
{
    for (const config_key *key = table->keys; key < table->keys + table->count; key++)
        set_member(config, key, key->fallback);
}

/* ---- JSON ------------------------------------------------------------------------------------ */

json_t *config_get(const json_t *root, const char *key)
{
    size_t length = strcspn(key, ".");
    json_t *value = json_object_getn(root, key, length);
    while (key[length]) {
        key += length + 1;
        length = strcspn(key, ".");
        value = json_object_getn(value, key, length);
    }
    return json_is_null(value) ? NULL : value;
}

double config_number(const json_t *root, const char *key, double fallback)
{
    const json_t *value = config_get(root, key);
    if (!value) return fallback;
    if (json_is_boolean(value)) return json_is_true(value);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *config_string(const json_t *root, const char *key, const char *fallback)
{
    const json_t *value = config_get(root, key);
    if (!value) return fallback;
    return json_is_string(value) ? json_string_value(value) : "?";
}

utter_status config_append_ids(const json_t *root, const char *key, const char *path, int most,
                               int32_t *ids, int *count)
{
    const json_t *value = config_get(root, key);
    const size_t length = json_is_array(value) ? json_array_size(value) : value != NULL;
    if (length > (size_t)most) return config_invalid(path, key);
    for (size_t i = 0; i < length; i++) {
        const json_t *id = json_is_array(value) ? json_array_get(value, i) : value;
        if (!json_is_integer(id) || json_integer_value(id) != (int32_t)json_integer_value(id))
            return config_invalid(path, key);
        ids[(*count)++] = (int32_t)json_integer_value(id);
    }
    return UTTER_OK;
}

/* The spelling that the file uses, or NULL. */
static const char *find_spelling(const config_key *key, const json_t *root)
{
    for (size_t i = 0; i < COUNT_OF(key->json) && key->json[i]; i++)
        if (config_get(root, key->json[i])) return key->json[i];
    return NULL;
}

static utter_status check_fixed(const config_table *table, const json_t *root, const char *path)
{
    for (const config_fixed *f = table->fixed; f && f->key; f++) {
        if (!config_get(root, f->key)) continue;
        const char *word = f->word ? config_string(root, f->key, NULL) : NULL;
        if (word ? strcmp(word, f->word) == 0 : config_number(root, f->key, NAN) == f->number)
            continue;
        return f->feature ? config_unsupported(path, f->feature, word ? word : f->key)
                          : table->refuse(path, f->key);
    }
    return UTTER_OK;
}

utter_status config_read_json(const config_table *table, void *config, const json_t *root,
                              const char *path)
{
    TRY(check_fixed(table, root, path));
    for (size_t i = 0; i < table->count; i++) {
        const config_key *key = &table->keys[i];
        const char *spelling = find_spelling(key, root);
        if (!spelling && isnan(key->fallback)) return table->refuse(path, key->json[0]);
        if (!spelling) continue;
        const bool fits = key->type == CONFIG_BOOL || json_is_number(config_get(root, spelling));
        if (!fits || !set_member(config, key, config_number(root, spelling, NAN)))
            return table->refuse(path, spelling);
    }
    return UTTER_OK;
}

utter_status config_read_file(const config_table *table, void *config, const char *path)
{
    json_t *root;
    TRY(json_file_read(path, &root));
    const utter_status status = config_read_json(table, config, root, path);
    json_decref(root);
    return status;
}

json_t *config_to_json(const config_table *table, const void *config)
{
    json_t *root = json_object();
    for (const config_key *key = table->keys; key < table->keys + table->count; key++) {
        const void *member = (const char *)config + key->offset;
        json_t *value = key->type == CONFIG_INT     ? json_integer(*(const int32_t *)member)
                        : key->type == CONFIG_FLOAT ? json_real(*(const float *)member)
                                                    : json_boolean(*(const bool *)member);
        if (json_object_set_new(root, key->json[0], value) == 0) continue;
        json_decref(root);
        return NULL;
    }
    return root;
}

utter_status config_parse_file(const char *path, config_parser *parse, void *config)
{
    json_t *root;
    TRY(json_file_read(path, &root));
    const utter_status status = parse(config, root, path);
    json_decref(root);
    return status;
}

utter_status config_parse_key(const weight_file *file, const char *key, config_parser *parse,
                              void *config)
{
    json_t *root;
    TRY(json_key_read(file, key, &root));
    const utter_status status = parse(config, root, weights_path(file));
    json_decref(root);
    return status;
}

/* ---- GGUF ------------------------------------------------------------------------------------ */

utter_status config_read_gguf(const config_table *table, void *config, const weight_file *file)
{
    for (const config_key *key = table->keys; key < table->keys + table->count; key++) {
        double value = NAN;
        if (!weights_number(file, key->gguf, &value) && !isnan(key->fallback)) continue;
        if (!set_member(config, key, value)) return table->refuse(weights_path(file), key->gguf);
    }
    return UTTER_OK;
}

void config_write_gguf(const config_table *table, const void *config, gguf_writer *out)
{
    for (const config_key *key = table->keys; key < table->keys + table->count; key++) {
        const void *member = (const char *)config + key->offset;
        switch (key->type) {
        case CONFIG_INT: gguf_put_u32(out, key->gguf, *(const uint32_t *)member); break;
        case CONFIG_FLOAT: gguf_put_f32(out, key->gguf, *(const float *)member); break;
        case CONFIG_BOOL: gguf_put_bool(out, key->gguf, *(const bool *)member); break;
        }
    }
}

utter_status config_put_json(gguf_writer *out, const char *key, const json_t *root, size_t flags)
{
    char *text = json_dumps(root, flags);
    if (!text) return fail_memory();
    gguf_put_string(out, key, text);
    free(text);
    return UTTER_OK;
}
