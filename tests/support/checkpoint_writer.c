#include "support/checkpoint_writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "base/fp16.h"
#include "support/support.h"

static const struct {
    const char *dtype, *storage;
    size_t size;
} types[] = {
    [WEIGHT_OTHER] = { "BOOL", "BoolStorage", 1 },
    [WEIGHT_F32] = { "F32", "FloatStorage", 4 },
    [WEIGHT_F16] = { "F16", "HalfStorage", 2 },
    [WEIGHT_BF16] = { "BF16", "BFloat16Storage", 2 },
};

static uint32_t stored_bits(weight_type type, float value)
{
    switch (type) {
    case WEIGHT_F16: return fp16_from_f32(value);
    case WEIGHT_BF16: return (float_bits){ value }.bits >> 16;
    default: return value != 0;
    }
}

size_t checkpoint_values(const checkpoint_tensor *t)
{
    size_t count = 1;
    for (int i = 0; i < t->rank; i++)
        count *= t->shape[i];
    return count;
}

static void put_values(buffer *data, const checkpoint_tensor *t)
{
    require(t->type < COUNT_OF(types));
    const size_t count = checkpoint_values(t);
    if (t->type == WEIGHT_F32 && count)
        assert_ok(buffer_append(data, t->values, count * sizeof(float)));
    for (size_t i = 0; t->type != WEIGHT_F32 && i < count; i++) {
        const uint32_t bits = stored_bits(t->type, t->values[i]);
        assert_ok(buffer_append(data, &bits, types[t->type].size));
    }
}

void checkpoint_save_safetensors(const char *path, const checkpoint_tensor *tensors, size_t count)
{
    buffer file = { 0 }, data = { 0 };
    assert_ok(buffer_printf(&file, "%8s{\"__metadata__\":{\"format\":\"pt\"}", ""));
    for (const checkpoint_tensor *t = tensors; t < tensors + count; t++) {
        const size_t begin = data.size;
        put_values(&data, t);
        assert_ok(buffer_printf(&file, ",\"%s\":{\"dtype\":\"%s\",\"shape\":[", t->name,
                                types[t->type].dtype));
        for (int i = 0; i < t->rank; i++)
            assert_ok(buffer_printf(&file, "%s%" PRId64, i ? "," : "", t->shape[i]));
        assert_ok(buffer_printf(&file, "],\"data_offsets\":[%zu,%zu]}", begin, data.size));
    }
    assert_ok(buffer_printf(&file, "}"));
    const uint64_t length = file.size - sizeof length;
    memcpy(file.data, &length, sizeof length);
    assert_ok(buffer_append(&file, data.data, data.size));
    write_file(path, file.data, file.size);
    buffer_free(&file);
    buffer_free(&data);
}

void pickle_put_text(buffer *code, const char *text)
{
    const uint32_t length = (uint32_t)strlen(text);
    assert_ok(buffer_printf(code, "X"));
    assert_ok(buffer_append(code, &length, sizeof length));
    assert_ok(buffer_append(code, text, length));
}

static void put_integer(buffer *code, int64_t value)
{
    assert_ok(buffer_printf(code, "\x8A\x08"));
    assert_ok(buffer_append(code, &value, sizeof value));
}

static void put_tuple(buffer *code, const int64_t *values, int count)
{
    assert_ok(buffer_printf(code, "("));
    for (int i = 0; i < count; i++)
        put_integer(code, values[i]);
    assert_ok(buffer_printf(code, "t"));
}

void pickle_put_tensor(buffer *code, const torch_tensor *tensor)
{
    char key[16];
    snprintf(key, sizeof key, "%d", tensor->key);
    assert_ok(buffer_printf(code, "ctorch._utils\n_rebuild_tensor_v2\n(("));
    pickle_put_text(code, "storage");
    assert_ok(buffer_printf(code, "ctorch\n%s\n", tensor->storage));
    pickle_put_text(code, key);
    pickle_put_text(code, "cpu");
    put_integer(code, tensor->length);
    assert_ok(buffer_printf(code, "tQ"));
    put_integer(code, tensor->offset);
    put_tuple(code, tensor->shape, tensor->rank);
    put_tuple(code, tensor->strides, tensor->rank);
    assert_ok(buffer_printf(code, "\x89%s", "ccollections\nOrderedDict\n)RtR"));
}

static void add_member(zip_t *zip, const char *name, const buffer *bytes, bool compress)
{
    zip_source_t *source = zip_source_buffer(zip, bytes->data, bytes->size, 0);
    const zip_int64_t index = zip_file_add(zip, name, source, 0);
    require(index >= 0);
    const zip_int32_t method = compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
    require(zip_set_file_compression(zip, (zip_uint64_t)index, method, 1) == 0);
}

void torch_save_zip(const char *path, const buffer *code, const buffer *storages, size_t count,
                    bool compress)
{
    remove(path);
    zip_t *zip = zip_open(path, ZIP_CREATE, NULL);
    require(zip);
    add_member(zip, "archive/data.pkl", code, compress);
    for (size_t i = 0; i < count; i++) {
        char name[48];
        snprintf(name, sizeof name, "archive/data/%zu", i);
        add_member(zip, name, &storages[i], compress);
    }
    add_member(zip, "archive/version", &(buffer){ "3\n", 2, 0 }, compress);
    require(zip_close(zip) == 0);
}

void checkpoint_save_torch(const char *path, const checkpoint_tensor *tensors, size_t count)
{
    checkpoint_save_torch_with(path, tensors, count, &(buffer){ 0 });
}

void checkpoint_save_torch_with(const char *path, const checkpoint_tensor *tensors, size_t count,
                                const buffer *entries)
{
    buffer code = { 0 }, *storages = calloc(count + 1, sizeof *storages);
    require(storages);
    assert_ok(buffer_printf(&code, "\x80\x02}"));
    for (size_t key = 0; key < count; key++) {
        const checkpoint_tensor *t = &tensors[key];
        put_values(&storages[key], t);
        torch_tensor whole = { types[t->type].storage, (int)key, .length = 1, .rank = t->rank };
        for (int i = t->rank - 1; i >= 0; i--) {
            whole.shape[i] = t->shape[i];
            whole.strides[i] = whole.length;
            whole.length *= t->shape[i];
        }
        pickle_put_text(&code, t->name);
        pickle_put_tensor(&code, &whole);
        assert_ok(buffer_printf(&code, "s"));
    }
    assert_ok(buffer_append(&code, entries->data, entries->size));
    assert_ok(buffer_printf(&code, "."));
    torch_save_zip(path, &code, storages, count, false);
    for (size_t key = 0; key < count; key++)
        buffer_free(&storages[key]);
    free(storages);
    buffer_free(&code);
}

void checkpoint_save_shards(const char *index_path, checkpoint_saver *save, size_t shards,
                            const checkpoint_tensor *tensors, size_t count)
{
    require(string_ends_with(index_path, ".index.json") && strchr(index_path, '/'));
    const int stem = (int)(strlen(index_path) - strlen("index.json"));
    buffer index = { 0 };
    assert_ok(buffer_printf(&index, "{\"metadata\": {}, \"weight_map\": {"));
    for (size_t shard = 0; shard < shards; shard++) {
        const size_t first = count * shard / shards, end = count * (shard + 1) / shards;
        char *path = string_printf("%.*s%zu", stem, index_path, shard);
        require(path);
        save(path, tensors + first, end - first);
        for (size_t i = first; i < end; i++)
            assert_ok(buffer_printf(&index, "%s\"%s\": \"%s\"", i ? ", " : "", tensors[i].name,
                                    strrchr(path, '/') + 1));
        free(path);
    }
    assert_ok(buffer_printf(&index, "}}"));
    write_file(index_path, index.data, index.size);
    buffer_free(&index);
}
