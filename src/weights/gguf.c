/* The file is a magic number, a version, two counts, the metadata, a description of each tensor and
 * then, aligned, their data in the same order. */
#include "weights/gguf.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "weights/values.h"

/* ---- Metadata -------------------------------------------------------------------------------- */

/* The bytes in a value of each type; for a string or an array, the fewest. */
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

/* Copies `count` entries, whose keys `table` keeps. A header that is too short leaves a fault in
 * the cursor. */
static utter_status metadata_read(metadata *m, cursor *header, uint64_t count, weight_table *table)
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

/* A missing key gives an empty list of lists, which every caller refuses. */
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

/* ---- Tensors --------------------------------------------------------------------------------- */

enum { MAX_ALIGNMENT = 1 << 30 };

/* Indexed by ggml's codes. The gaps are types that ggml has withdrawn. */
static const struct {
    const char *name;
    weight_type type;
} types[] = {
    [0] = { "F32", WEIGHT_F32 },        [1] = { "F16", WEIGHT_F16 },
    [2] = { "Q4_0", WEIGHT_Q4_0 },      [3] = { "Q4_1", WEIGHT_Q4_1 },
    [6] = { "Q5_0", WEIGHT_Q5_0 },      [7] = { "Q5_1", WEIGHT_Q5_1 },
    [8] = { "Q8_0", WEIGHT_Q8_0 },      [9] = { "Q8_1", WEIGHT_OTHER },
    [10] = { "Q2_K", WEIGHT_Q2_K },     [11] = { "Q3_K", WEIGHT_Q3_K },
    [12] = { "Q4_K", WEIGHT_Q4_K },     [13] = { "Q5_K", WEIGHT_Q5_K },
    [14] = { "Q6_K", WEIGHT_Q6_K },     [15] = { "Q8_K", WEIGHT_OTHER },
    [16] = { "IQ2_XXS", WEIGHT_OTHER }, [17] = { "IQ2_XS", WEIGHT_OTHER },
    [18] = { "IQ3_XXS", WEIGHT_OTHER }, [19] = { "IQ1_S", WEIGHT_OTHER },
    [20] = { "IQ4_NL", WEIGHT_OTHER },  [21] = { "IQ3_S", WEIGHT_OTHER },
    [22] = { "IQ2_S", WEIGHT_OTHER },   [23] = { "IQ4_XS", WEIGHT_OTHER },
    [24] = { "I8", WEIGHT_OTHER },      [25] = { "I16", WEIGHT_OTHER },
    [26] = { "I32", WEIGHT_OTHER },     [27] = { "I64", WEIGHT_OTHER },
    [28] = { "F64", WEIGHT_OTHER },     [29] = { "IQ1_M", WEIGHT_OTHER },
    [30] = { "BF16", WEIGHT_BF16 },     [34] = { "TQ1_0", WEIGHT_OTHER },
    [35] = { "TQ2_0", WEIGHT_OTHER },   [39] = { "MXFP4", WEIGHT_OTHER },
    [40] = { "NVFP4", WEIGHT_OTHER },   [41] = { "Q1_0", WEIGHT_OTHER },
};

uint32_t gguf_type_code(weight_type type)
{
    uint32_t code = 0;
    while (types[code].type != type)
        code++;
    return code;
}

typedef struct {
    cursor name, lengths; /* of the axes, last first, in 8 bytes each */
    uint64_t type, offset;
} description;

static description next_description(cursor *header)
{
    description d = { .name = gguf_string(header) };
    d.lengths = cursor_take(header, 8 * cursor_number(header, 4));
    d.type = cursor_number(header, 4);
    d.offset = cursor_number(header, 8);
    return d;
}

static utter_status read_type(weight_table *table, uint64_t code, weight *w)
{
    if (code < COUNT_OF(types) && types[code].name) {
        w->type = types[code].type;
        w->stored_as = types[code].name;
        return UTTER_OK;
    }
    char name[32];
    snprintf(name, sizeof name, "type %" PRIu64, code);
    return table_name(table, cursor_of(name), &w->stored_as);
}

static utter_status read_shape(cursor lengths, weight *w)
{
    for (; lengths.left; lengths.left -= 8) {
        cursor last = cursor_slice(lengths, lengths.left - 8, 8);
        TRY(weight_add_axis(w, cursor_number(&last, 8)));
    }
    return UTTER_OK;
}

/* *end is where the tensor before this one ends in `data`. */
static utter_status read_tensor(weight_table *table, description d, cursor data, size_t alignment,
                                size_t *end)
{
    weight w = { 0 };
    size_t size;
    TRY(table_name(table, d.name, &w.name));
    TRY(read_type(table, d.type, &w));
    TRY(read_shape(d.lengths, &w));
    TRY(weight_measure(&w, &size));
    if (d.offset % alignment != 0) return fail_damaged("tensor \"%s\" is not aligned", w.name);
    if (d.offset < *end) return fail_damaged("tensor \"%s\" overlaps another", w.name);

    w.data = cursor_slice(data, d.offset, size);
    if (w.data.fault) return fail_cut_off();
    *end = d.offset + size;
    return table_add(table, w);
}

static utter_status check_version(uint64_t version)
{
    if (version == 2 || version == 3) return UTTER_OK;
    if (version == 1)
        return fail(UTTER_EUNSUPPORTED, "this is GGUF version 1; convert the model again");
    if (version == 2 << 24 || version == 3 << 24)
        return fail(UTTER_EUNSUPPORTED, "this GGUF is big-endian; use a little-endian one");
    return fail(UTTER_EUNSUPPORTED, "this is GGUF version %" PRIu64 "; use version 2 or 3",
                version);
}

static utter_status read_alignment(const metadata *keys, size_t *alignment)
{
    double stated = GGUF_ALIGNMENT;
    metadata_number(keys, GGUF_ALIGNMENT_KEY, &stated);
    for (*alignment = 1; *alignment <= MAX_ALIGNMENT; *alignment *= 2)
        if ((double)*alignment == stated) return UTTER_OK;
    return fail_damaged("its alignment is %g", stated);
}

bool gguf_recognise(cursor file)
{
    return cursor_has_magic(file, "GGUF");
}

utter_status gguf_read(cursor file, weight_table *table, metadata *keys)
{
    cursor header = cursor_slice(file, 0, MIN(file.left, WEIGHT_MAX_HEADER));
    cursor_take(&header, 4);
    const uint64_t version = cursor_number(&header, 4), tensors = cursor_number(&header, 8);
    const uint64_t key_count = cursor_number(&header, 8);
    if (header.fault) return fail_cut_off();
    TRY(check_version(version));
    if (tensors > WEIGHT_MAX_TENSORS)
        return fail_limit("the file has over %d tensors", WEIGHT_MAX_TENSORS);
    TRY(metadata_read(keys, &header, key_count, table));

    cursor descriptions = header;
    for (size_t i = 0; i < tensors; i++)
        next_description(&header);
    if (header.fault && file.left > WEIGHT_MAX_HEADER)
        return fail_limit("the header has over %d bytes", WEIGHT_MAX_HEADER);
    if (header.fault) return fail_cut_off();

    size_t alignment, end = 0;
    TRY(read_alignment(keys, &alignment));
    cursor_take(&file, ROUND_UP(header.offset - file.offset, alignment));
    for (size_t i = 0; i < tensors; i++)
        TRY(read_tensor(table, next_description(&descriptions), file, alignment, &end));
    return UTTER_OK;
}
