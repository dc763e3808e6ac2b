/* A model's config as a table of keys. One table reads a config.json, reads a GGUF file's metadata,
 * and writes either when converting. */
#ifndef UTTER_FAMILY_CONFIG_H
#define UTTER_FAMILY_CONFIG_H

#include <math.h>
#include <stddef.h>

#include "weights/gguf_writer.h"
#include "weights/json.h"

typedef enum { CONFIG_INT, CONFIG_FLOAT, CONFIG_BOOL } config_type;

typedef struct {
    size_t offset; /* of the member in the family's struct */
    config_type type;
    double fallback; /* the default, or CONFIG_REQUIRED */
    double min, max;
    const char *gguf;
    const char *json[4]; /* The first spelling in the file counts. Dots join nested keys. */
} config_key;

#define CONFIG_REQUIRED NAN

/* The first two fields of a config_key, for a float, a bool or a 32-bit integer. */
/* clang-format off */
#define CONFIG_MEMBER(type, member) offsetof(type, member), \
    _Generic(((type *)NULL)->member, float: CONFIG_FLOAT, bool: CONFIG_BOOL, int32_t: CONFIG_INT, \
             uint32_t: CONFIG_INT)
/* clang-format on */

/* The refusal for a table with required keys, which may be absent as well as wrong. */
static inline utter_status config_invalid(const char *path, const char *key)
{
    return fail(UTTER_EFORMAT, "%s has no valid \"%s\"; use the file published with the model",
                path, key);
}

/* The refusal for a table whose keys all have defaults. */
static inline utter_status config_unusable(const char *path, const char *key)
{
    return fail(UTTER_EFORMAT,
                "%s has a \"%s\" that utter cannot use; use the file published with the model",
                path, key);
}

/* The refusal for a valid value that asks for what utter does not implement. */
static inline utter_status config_unsupported(const char *path, const char *what, const char *value)
{
    return fail(UTTER_EUNSUPPORTED,
                "%s uses the %s \"%.64s\", which utter lacks; choose another model", path, what,
                value);
}

/* A JSON key that would change the maths, and of which utter implements one value. It may be
 * absent. */
typedef struct {
    const char *key;
    const char *word;    /* the value, if it is a string, ... */
    double number;       /* ... or else a number or a bool; NaN for a key that must be absent */
    const char *feature; /* for config_unsupported(); if NULL, the table's own refusal is used */
} config_fixed;

typedef struct {
    const config_key *keys;
    size_t count;
    utter_status (*refuse)(const char *path, const char *key);
    const config_fixed *fixed; /* ends with a NULL key; may be NULL */
} config_table;

/* Sets every member that has a default. */
void config_set_defaults(const config_table *table, void *config);

/* The readers set the members whose keys the file has, and leave the others. They refuse a value
 * out of range, a fraction for an integer, the absence of a required key, and in JSON another value
 * for a fixed key. */
utter_status config_read_json(const config_table *table, void *config, const json_t *root,
                              const char *path);
utter_status config_read_file(const config_table *table, void *config, const char *path);
utter_status config_read_gguf(const config_table *table, void *config, const weight_file *file);

/* The writers keep the table's order. config_to_json() returns NULL when out of memory. */
void config_write_gguf(const config_table *table, const void *config, gguf_writer *out);
json_t *config_to_json(const config_table *table, const void *config);

/* ---- For what a table cannot hold: lists, names, and keys that depend on each other ---------- */

/* A family's reader of a whole JSON file. It may change `root`. */
typedef utter_status config_parser(void *config, json_t *root, const char *path);

/* Parses a JSON file, or one that a weight file holds as the string `key`. */
utter_status config_parse_file(const char *path, config_parser *parse, void *config);
utter_status config_parse_key(const weight_file *file, const char *key, config_parser *parse,
                              void *config);

/* Stores a JSON file as the string `key`. `flags` are those of json_dumps(). */
utter_status config_put_json(gguf_writer *out, const char *key, const json_t *root, size_t flags);

/* The value of a key, with dots between nested keys; NULL if it is absent or null. */
json_t *config_get(const json_t *root, const char *key);

/* `fallback` if the key is absent or null, and NaN or "?" for a value of another type. A bool is a
 * number. */
double config_number(const json_t *root, const char *key, double fallback);
const char *config_string(const json_t *root, const char *key, const char *fallback);

/* Appends the one integer, or the list of up to `most`, that a key holds. An absent key adds none.
 */
utter_status config_append_ids(const json_t *root, const char *key, const char *path, int most,
                               int32_t *ids, int *count);

#endif
