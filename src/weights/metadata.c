#include "weights/metadata.h"

#include <inttypes.h>
#include <stdlib.h>

#include "weights/values.h"

/* Of a string or an array, the least. */
static const uint8_t sizes[META_TYPES] = { 1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8 };

typedef struct {
    const char *key;
    uint64_t type;
    cursor value; /* of a string, its text */
    buffer copy;  /* of the value, which a zero follows */
} entry;

/* Arrays may hold arrays, so this keeps what is left to skip at each depth. */
static utter_status skip_value(cursor *c, uint64_t type)
{
    struct run {
        uint64_t type, count;
    } runs[WEIGHT_MAX_NESTING + 1] = { { type, 1 } };
    for (int depth = 0; depth >= 0 && !c->fault;) {
        struct run *run = &runs[depth];
        if (run->type >= META_TYPES) return fail_damaged("a value has type %" PRIu64, run->type);
        if (run->count > c->left / sizes[run->type]) {
            cursor_fail(c, CURSOR_SHORT);
        } else if (run->count == 0 || (run->type != META_STRING && run->type != META_ARRAY)) {
            cursor_take(c, run->count * sizes[run->type]);
            depth--;
        } else if (run->type == META_STRING) {
            gguf_string(c);
            run->count--;
        } else {
            if (depth++ == WEIGHT_MAX_NESTING)
                return fail_limit("lists are nested over %d deep", WEIGHT_MAX_NESTING);
            run->count--;
            runs[depth].type = cursor_number(c, 4);
            runs[depth].count = cursor_number(c, 8);
        }
    }
    return UTTER_OK;
}

static utter_status read_entry(metadata *m, cursor *header, weight_table *table)
{
    entry e = { 0 };
    TRY(table_name(table, gguf_string(header), &e.key));
    e.type = cursor_number(header, 4);
    e.value = *header;
    TRY(skip_value(header, e.type));
    if (header->fault) return UTTER_OK;
    e.value.left -= header->left;
    if (e.type == META_STRING) e.value = gguf_string(&e.value);

    utter_status status = cursor_append(e.value, &e.copy);
    e.value = (cursor){ .at = (const uint8_t *)e.copy.data, .left = e.copy.size };
    if (status == UTTER_OK) status = buffer_append(&m->entries, &e, sizeof e);
    if (status != UTTER_OK) buffer_free(&e.copy);
    return status;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->key, ((const entry *)b)->key);
}

utter_status metadata_read(metadata *m, cursor *header, uint64_t count, weight_table *table)
{
    if (count > WEIGHT_MAX_KEYS) return fail_limit("the file has over %d keys", WEIGHT_MAX_KEYS);
    for (size_t i = 0; i < count && !header->fault; i++)
        TRY(read_entry(m, header, table));
    if (count == 0 || header->fault) return UTTER_OK;

    entry *entries = (entry *)m->entries.data;
    qsort(entries, count, sizeof *entries, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (compare_keys(&entries[i - 1], &entries[i]) == 0)
            return fail_damaged("two keys are named \"%s\"", entries[i].key);
    return UTTER_OK;
}

void metadata_free(metadata *m)
{
    entry *entries = (entry *)m->entries.data;
    for (size_t i = 0; i < m->entries.size / sizeof *entries; i++)
        buffer_free(&entries[i].copy);
    buffer_free(&m->entries);
}

static const entry *find(const metadata *m, const char *key)
{
    if (m->entries.size == 0) return NULL;
    const entry wanted = { .key = key };
    return bsearch(&wanted, m->entries.data, m->entries.size / sizeof wanted, sizeof wanted,
                   compare_keys);
}

static bool is_number(uint64_t type)
{
    return type != META_STRING && type != META_ARRAY;
}

static double read_number(cursor *c, uint64_t type)
{
    const union {
        uint64_t bits;
        float f32;
        double f64;
    } number = { cursor_number(c, sizes[type]) };
    switch (type) {
    case META_I8: return (int8_t)number.bits;
    case META_I16: return (int16_t)number.bits;
    case META_I32: return (int32_t)number.bits;
    case META_I64: return (double)(int64_t)number.bits;
    case META_F32: return number.f32;
    case META_F64: return number.f64;
    case META_BOOL: return number.bits != 0;
    default: return (double)number.bits;
    }
}

bool metadata_number(const metadata *m, const char *key, double *value)
{
    const entry *e = find(m, key);
    if (!e || !is_number(e->type)) return false;
    cursor bytes = e->value;
    *value = read_number(&bytes, e->type);
    return true;
}

const char *metadata_string(const metadata *m, const char *key)
{
    const entry *e = find(m, key);
    return e && e->type == META_STRING ? e->copy.data : NULL;
}

typedef struct {
    uint64_t type;
    size_t length;
    cursor items;
} list;

/* An absent one is an empty list of lists, which no caller wants. */
static list find_list(const metadata *m, const char *key)
{
    const entry *e = find(m, key);
    if (!e || e->type != META_ARRAY) return (list){ .type = META_ARRAY };
    list found = { .items = e->value };
    found.type = cursor_number(&found.items, 4);
    found.length = cursor_number(&found.items, 8);
    return found;
}

size_t metadata_length(const metadata *m, const char *key)
{
    return find_list(m, key).length;
}

bool metadata_strings(const metadata *m, const char *key, byte_string *items)
{
    list found = find_list(m, key);
    if (found.type != META_STRING) return false;
    for (size_t i = 0; i < found.length; i++) {
        const cursor text = gguf_string(&found.items);
        items[i] = (byte_string){ (const char *)text.at, text.left };
    }
    return true;
}

bool metadata_integers(const metadata *m, const char *key, int32_t *items)
{
    list found = find_list(m, key);
    if (!is_number(found.type) || found.type == META_F32 || found.type == META_F64) return false;
    for (size_t i = 0; i < found.length; i++) {
        const double value = read_number(&found.items, found.type);
        if (value < INT32_MIN || value > INT32_MAX) return false;
        items[i] = (int32_t)value;
    }
    return true;
}

bool metadata_floats(const metadata *m, const char *key, float *items)
{
    const list found = find_list(m, key);
    return found.type == META_F32 && values_to_f32(WEIGHT_F32, found.items.at, found.length, items);
}
