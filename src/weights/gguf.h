/* Weights and metadata from a GGUF file. */
#ifndef UTTER_WEIGHTS_GGUF_H
#define UTTER_WEIGHTS_GGUF_H

#include "weights/table.h"

#define GGUF_ALIGNMENT_KEY "general.alignment"
enum { GGUF_ALIGNMENT = 32 }; /* unless that key says otherwise */

/* In the order of GGUF's codes. */
typedef enum {
    META_U8,
    META_I8,
    META_U16,
    META_I16,
    META_U32,
    META_I32,
    META_F32,
    META_BOOL,
    META_STRING,
    META_ARRAY,
    META_U64,
    META_I64,
    META_F64,
    META_TYPES,
} metadata_type;

/* Starts zeroed. */
typedef struct {
    buffer entries; /* sorted by key */
} metadata;

void metadata_free(metadata *m);

/* weights_number() and its like. Each gives false, NULL or 0 if the key is absent or holds another
 * type. */
bool metadata_number(const metadata *m, const char *key, double *value);
const char *metadata_string(const metadata *m, const char *key);
size_t metadata_length(const metadata *m, const char *key);
bool metadata_strings(const metadata *m, const char *key, byte_string *items);
bool metadata_integers(const metadata *m, const char *key, int32_t *items);
bool metadata_floats(const metadata *m, const char *key, float *items);

static inline cursor gguf_string(cursor *c)
{
    return cursor_take(c, cursor_number(c, 8));
}

bool gguf_recognise(cursor file);
utter_status gguf_read(cursor file, weight_table *table, metadata *keys);

/* ggml's code for any type but WEIGHT_OTHER. */
uint32_t gguf_type_code(weight_type type);

#endif
