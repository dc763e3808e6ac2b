#include "support/ggml_writer.h"

#include <string.h>

#include "graph/blocks.h"
#include "support/support.h"

enum { GGUF_ALIGNMENT = 32, GGUF_U32 = 4, GGUF_STRING = 8, GGUF_ARRAY = 9 };
enum { GGML_F32 = 0, GGML_Q8_0 = 8 };

static void put_number(buffer *b, uint64_t value, size_t bytes)
{
    assert_ok(buffer_append(b, &value, bytes));
}

static void put_text(buffer *b, const char *text)
{
    put_number(b, strlen(text), 8);
    assert_ok(buffer_printf(b, "%s", text));
}

static void put_list(buffer *b, const char *const *list)
{
    size_t count = 0;
    while (list[count])
        count++;
    put_number(b, GGUF_STRING, 4);
    put_number(b, count, 8);
    while (*list)
        put_text(b, *list++);
}

static void align(buffer *b)
{
    while (b->size % GGUF_ALIGNMENT)
        put_number(b, 0, 1);
}

static void put_block(buffer *data, const float *values)
{
    q8_block block;
    require(q8_from_f32(&block, values, 1));
    assert_ok(buffer_append(data, &block, sizeof block));
}

static void put_tensor(buffer *header, buffer *data, const checkpoint_tensor *t, bool squeezed)
{
    int first = 0;
    while (squeezed && first < t->rank - 1 && t->shape[first] == 1)
        first++;
    const bool blocked = t->rank - first == 2 && t->shape[t->rank - 1] % BLOCK_VALUES == 0;
    put_text(header, t->name);
    put_number(header, t->rank - first, 4);
    for (int axis = t->rank - 1; axis >= first; axis--)
        put_number(header, t->shape[axis], 8);
    put_number(header, blocked ? GGML_Q8_0 : GGML_F32, 4);
    put_number(header, data->size, 8);

    for (size_t i = 0; blocked && i < checkpoint_values(t); i += BLOCK_VALUES)
        put_block(data, t->values + i);
    if (!blocked) assert_ok(buffer_append(data, t->values, checkpoint_values(t) * sizeof(float)));
    align(data);
}

void ggml_save(const char *path, const ggml_key *keys, size_t key_count,
               const checkpoint_tensor *tensors, size_t count, bool squeezed)
{
    buffer header = { 0 }, data = { 0 };
    assert_ok(buffer_printf(&header, "GGUF"));
    put_number(&header, 3, 4);
    put_number(&header, count, 8);
    put_number(&header, key_count, 8);
    for (const ggml_key *key = keys; key < keys + key_count; key++) {
        put_text(&header, key->name);
        put_number(&header, key->text ? GGUF_STRING : key->list ? GGUF_ARRAY : GGUF_U32, 4);
        if (key->text) put_text(&header, key->text);
        if (key->list) put_list(&header, key->list);
        if (!key->text && !key->list) put_number(&header, key->number, 4);
    }
    for (size_t i = 0; i < count; i++)
        put_tensor(&header, &data, &tensors[i], squeezed);
    align(&header);
    assert_ok(buffer_append(&header, data.data, data.size));

    write_file(path, header.data, header.size);
    buffer_free(&header);
    buffer_free(&data);
}
