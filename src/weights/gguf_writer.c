#include "weights/gguf_writer.h"

#include <stdio.h>
#include <stdlib.h>

#include "graph/blocks.h"
#include "weights/gguf.h"
#include "weights/values.h"

/* ggml opens no tensor with a longer name or a higher rank. */
enum { VERSION = 3, MAX_TENSOR_NAME = 63, MAX_RANK = 4, SINK_BYTES = 1 << 18 };

typedef struct {
    char name[MAX_TENSOR_NAME + 1];
    weight_type type;
    int64_t rows;
    size_t length; /* of a row */
    gguf_row_reader read;
    const void *user;
} source;

struct gguf_writer {
    gguf_sink sink;
    void *user;
    buffer keys, descriptions; /* encoded */
    buffer key_places;         /* of size_t: where each starts in `keys` */
    buffer sources;
    uint64_t data_size;
    buffer pending; /* for the sink */
    first_failure failure;
};

gguf_writer *gguf_writer_new(gguf_sink sink, void *user)
{
    gguf_writer *w = calloc(1, sizeof *w);
    if (w) w->sink = sink, w->user = user;
    return w;
}

void gguf_writer_free(gguf_writer *w)
{
    if (!w) return;
    buffer_free(&w->keys);
    buffer_free(&w->descriptions);
    buffer_free(&w->key_places);
    buffer_free(&w->sources);
    buffer_free(&w->pending);
    free(w);
}

static void put(gguf_writer *w, buffer *to, const void *bytes, size_t size)
{
    if (w->failure.status == UTTER_OK) keep_failure(&w->failure, buffer_append(to, bytes, size));
}

static void put_number(gguf_writer *w, buffer *to, uint64_t value, size_t size)
{
    put(w, to, &value, size); /* The CPU is little-endian. */
}

static void put_text(gguf_writer *w, buffer *to, const char *text, size_t size)
{
    put_number(w, to, size, 8);
    put(w, to, text, size);
}

static utter_status check_key(const gguf_writer *w, const char *key)
{
    if (!*key || strlen(key) > WEIGHT_MAX_NAME || strcmp(key, GGUF_ALIGNMENT_KEY) == 0)
        return fail(UTTER_EINVAL, "\"%s\" cannot be written as a key; choose another name", key);
    const size_t *places = (const size_t *)w->key_places.data;
    for (size_t i = 0; i < w->key_places.size / sizeof *places; i++) {
        cursor entry = { .at = (const uint8_t *)w->keys.data + places[i],
                         .left = w->keys.size - places[i] };
        if (cursor_holds(gguf_string(&entry), key))
            return fail(UTTER_EINVAL, "two keys are named \"%s\"; leave one out", key);
    }
    return UTTER_OK;
}

static void put_key(gguf_writer *w, const char *key, metadata_type type)
{
    if (w->failure.status == UTTER_OK) keep_failure(&w->failure, check_key(w, key));
    put(w, &w->key_places, &w->keys.size, sizeof w->keys.size);
    put_text(w, &w->keys, key, strlen(key));
    put_number(w, &w->keys, type, 4);
}

static void put_list_key(gguf_writer *w, const char *key, metadata_type type, size_t count)
{
    put_key(w, key, META_ARRAY);
    put_number(w, &w->keys, type, 4);
    put_number(w, &w->keys, count, 8);
}

void gguf_put_u32(gguf_writer *w, const char *key, uint32_t value)
{
    put_key(w, key, META_U32);
    put_number(w, &w->keys, value, 4);
}

void gguf_put_f32(gguf_writer *w, const char *key, float value)
{
    put_key(w, key, META_F32);
    put(w, &w->keys, &value, sizeof value);
}

void gguf_put_bool(gguf_writer *w, const char *key, bool value)
{
    put_key(w, key, META_BOOL);
    put_number(w, &w->keys, value, 1);
}

void gguf_put_string(gguf_writer *w, const char *key, const char *value)
{
    put_key(w, key, META_STRING);
    put_text(w, &w->keys, value, strlen(value));
}

void gguf_put_strings(gguf_writer *w, const char *key, const byte_string *items, size_t count)
{
    put_list_key(w, key, META_STRING, count);
    for (size_t i = 0; i < count; i++)
        put_text(w, &w->keys, items[i].data, items[i].size);
}

void gguf_put_integers(gguf_writer *w, const char *key, const int32_t *items, size_t count)
{
    put_list_key(w, key, META_I32, count);
    put(w, &w->keys, items, count * sizeof *items);
}

void gguf_put_floats(gguf_writer *w, const char *key, const float *items, size_t count)
{
    put_list_key(w, key, META_F32, count);
    put(w, &w->keys, items, count * sizeof *items);
}

/* Works out form->count and the size of the data. */
static utter_status check_tensor(const gguf_writer *w, weight *form, size_t *size)
{
    const char *name = form->name;
    if (!*name || strlen(name) > MAX_TENSOR_NAME)
        return fail(UTTER_EINVAL, "GGUF cannot name a tensor \"%s\"; use 1 to %d bytes", name,
                    MAX_TENSOR_NAME);
    const source *sources = (const source *)w->sources.data;
    for (size_t i = 0; i < w->sources.size / sizeof *sources; i++)
        if (strcmp(sources[i].name, name) == 0)
            return fail(UTTER_EINVAL, "two tensors are named \"%s\"; leave one out", name);

    bool fits = form->type >= WEIGHT_F32 && form->type <= WEIGHT_Q4_0 && form->rank >= 1 &&
                form->rank <= MAX_RANK;
    for (int i = 0; fits && i < form->rank; i++)
        fits = form->shape[i] >= 1 && form->shape[i] <= INT32_MAX;
    if (fits && weight_measure(form, size) == UTTER_OK) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "tensor \"%s\" cannot be written in this type and shape; choose another precision",
                name);
}

void gguf_put_tensor(gguf_writer *w, const weight *form, gguf_row_reader read, const void *user)
{
    weight t = *form;
    size_t size = 0;
    keep_failure(&w->failure, check_tensor(w, &t, &size));
    if (w->failure.status != UTTER_OK) return;

    source s = { .type = t.type, .rows = t.rank > 1 ? t.shape[0] : 1, .read = read, .user = user };
    s.length = t.count / (size_t)s.rows;
    snprintf(s.name, sizeof s.name, "%s", t.name);
    put(w, &w->sources, &s, sizeof s);

    put_text(w, &w->descriptions, t.name, strlen(t.name));
    put_number(w, &w->descriptions, (uint64_t)t.rank, 4);
    for (int i = t.rank - 1; i >= 0; i--)
        put_number(w, &w->descriptions, (uint64_t)t.shape[i], 8);
    put_number(w, &w->descriptions, gguf_type_code(t.type), 4);
    put_number(w, &w->descriptions, w->data_size, 8);
    w->data_size += ROUND_UP(size, GGUF_ALIGNMENT);
}

/* Rounds to nearest, ties to even. False if a value becomes infinite. */
static bool bf16_from_f32(uint16_t *restrict to, const float *restrict values, size_t count)
{
    uint32_t infinite = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t bits = (float_bits){ values[i] }.bits;
        to[i] = (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
        infinite |= (to[i] & 0x7F80) == 0x7F80;
    }
    return !infinite;
}

static bool f16_from_f32(uint16_t *restrict to, const float *restrict values, size_t count)
{
    uint32_t infinite = 0;
    for (size_t i = 0; i < count; i++) {
        to[i] = fp16_from_f32(values[i]);
        infinite |= !fp16_is_finite(to[i]);
    }
    return !infinite;
}

static bool encode(weight_type type, const float *values, size_t count, void *stored)
{
    /* The copy is all that F32 needs, and it finds NaN for the other types too. */
    if (!values_to_f32(WEIGHT_F32, (const uint8_t *)values, count, stored)) return false;
    switch (type) {
    case WEIGHT_F16: return f16_from_f32(stored, values, count);
    case WEIGHT_BF16: return bf16_from_f32(stored, values, count);
    case WEIGHT_Q8_0: return q8_from_f32(stored, values, count / BLOCK_VALUES);
    case WEIGHT_Q4_0: return q4_from_f32(stored, values, count / BLOCK_VALUES);
    default: return true;
    }
}

static void flush(gguf_writer *w)
{
    if (w->failure.status != UTTER_OK || w->pending.size == 0) return;
    keep_failure(&w->failure, w->sink(w->user, w->pending.data, w->pending.size));
    buffer_set_size(&w->pending, 0);
}

/* ggml expects the last tensor to be padded too. */
static void pad(gguf_writer *w, uint64_t size)
{
    static const char zeros[GGUF_ALIGNMENT];
    put(w, &w->pending, zeros, -size % GGUF_ALIGNMENT);
}

static void write_header(gguf_writer *w)
{
    put(w, &w->pending, "GGUF", 4);
    put_number(w, &w->pending, VERSION, 4);
    put_number(w, &w->pending, w->sources.size / sizeof(source), 8);
    put_number(w, &w->pending, w->key_places.size / sizeof(size_t), 8);
    put(w, &w->pending, w->keys.data, w->keys.size);
    put(w, &w->pending, w->descriptions.data, w->descriptions.size);
    pad(w, w->pending.size);
}

/* `values` has room for two rows. */
static utter_status write_row(gguf_writer *w, const source *s, int64_t row, float *values)
{
    void *stored = values + s->length;
    TRY(s->read(s->user, row, values));
    if (!encode(s->type, values, s->length, stored))
        return fail(UTTER_EINVAL,
                    "tensor \"%s\" holds NaN or a value too large for its type; choose a higher "
                    "precision",
                    s->name);
    return buffer_append(&w->pending, stored, values_bytes(s->type, s->length));
}

static void write_tensor(gguf_writer *w, const source *s)
{
    float *values = calloc(s->length, 2 * sizeof *values);
    if (!values) keep_failure(&w->failure, fail_memory());
    for (int64_t row = 0; values && row < s->rows && w->failure.status == UTTER_OK; row++) {
        keep_failure(&w->failure, write_row(w, s, row, values));
        if (w->pending.size >= SINK_BYTES) flush(w);
    }
    free(values);
    pad(w, (uint64_t)s->rows * values_bytes(s->type, s->length));
}

utter_status gguf_writer_finish(gguf_writer *w)
{
    write_header(w);
    const source *sources = (const source *)w->sources.data;
    for (size_t i = 0; i < w->sources.size / sizeof *sources && w->failure.status == UTTER_OK; i++)
        write_tensor(w, &sources[i]);
    flush(w);
    return kept_failure(&w->failure);
}
