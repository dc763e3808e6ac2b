#include "dac/tensor_set.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/blocks.h"
#include "support/tiny_checkpoint.h"

static buffer kept_memory; /* Pointers, so that leak checkers see it as in use. */

static void *keep(void *memory)
{
    require(memory);
    assert_ok(buffer_append(&kept_memory, &memory, sizeof memory));
    return memory;
}

static tensor_set with_room(size_t count)
{
    return (tensor_set){ keep(calloc(count + 1, sizeof(checkpoint_tensor))), 0 };
}

static size_t count_of(const checkpoint_tensor *t)
{
    size_t count = 1;
    for (int i = 0; i < t->rank; i++)
        count *= t->shape[i];
    return count;
}

tensor_set tensors_read_from(tensor_set names, const char *path)
{
    weight_file *file;
    assert_ok(weights_open(path, &file));
    const tensor_set all = tensors_joined(names, with_room(0));
    for (checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        const weight *w = weights_find(file, t->name);
        require(w);
        float *values = keep(malloc(w->count * sizeof *values));
        assert_ok(weights_read(file, w, values));
        t->values = values;
        if (t->rank) continue;
        t->rank = w->rank;
        memcpy(t->shape, w->shape, sizeof w->shape);
    }
    weights_close(file);
    return all;
}

tensor_set tiny_tensors(const char *folder, const char *name)
{
    const buffer manifest =
        read_file(keep(string_printf("%s/data/%s/%s.manifest", TESTS_DIR, folder, name)));
    tensor_set names = with_room(manifest.size / strlen("tensor x 0 1 1"));
    for (char *rest = keep(manifest.data), *line; (line = strsep(&rest, "\n"));)
        if (strcmp(strsep(&line, " "), "tensor") == 0)
            names.items[names.count++] =
                (checkpoint_tensor){ strsep(&line, " "), .type = WEIGHT_F32 };
    return tensors_read_from(
        names, keep(string_printf("%s/model.safetensors", tiny_checkpoint(folder, name))));
}

tensor_set tensors_joined(tensor_set a, tensor_set b)
{
    tensor_set both = with_room(a.count + b.count);
    for (; both.count < a.count + b.count; both.count++)
        both.items[both.count] =
            both.count < a.count ? a.items[both.count] : b.items[both.count - a.count];
    return both;
}

tensor_set one_tensor(checkpoint_tensor t)
{
    return tensors_joined((tensor_set){ &t, 1 }, with_room(0));
}

static tensor_set filtered(tensor_set all, const char *words, bool present)
{
    tensor_set some = with_room(all.count);
    for (size_t i = 0; i < all.count; i++)
        if ((strstr(all.items[i].name, words) != NULL) == present)
            some.items[some.count++] = all.items[i];
    return some;
}

tensor_set tensors_with(tensor_set all, const char *words)
{
    return filtered(all, words, true);
}

tensor_set tensors_without(tensor_set all, const char *words)
{
    return filtered(all, words, false);
}

tensor_set tensors_renamed(tensor_set all, const char *from, const char *to)
{
    all = tensors_joined(all, with_room(0));
    for (checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        const char *at = strstr(t->name, from);
        if (!at) continue;
        t->name =
            keep(string_printf("%.*s%s%s", (int)(at - t->name), t->name, to, at + strlen(from)));
    }
    return all;
}

tensor_set tensors_but(tensor_set all, size_t index)
{
    return tensors_joined((tensor_set){ all.items, index },
                          (tensor_set){ all.items + index + 1, all.count - index - 1 });
}

tensor_set tensors_cut(tensor_set all, const char *name, int axis, int less)
{
    all = tensors_joined(all, with_room(0));
    for (checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        if (strcmp(t->name, name) != 0) continue;
        require(axis < t->rank && less < t->shape[axis]);
        t->shape[axis] -= less;
        return all;
    }
    fail_test("there is no tensor %s", name);
}

static tensor_set split_kernel(checkpoint_tensor kernel, const char *lengths, const char *direction)
{
    const size_t slices = kernel.shape[0], count = count_of(&kernel) / slices;
    float *g = keep(calloc(slices, sizeof *g)), *v = keep(calloc(slices * count, sizeof *v));
    for (size_t slice = 0; slice < slices; slice++) {
        double squares = 0;
        for (size_t i = slice * count; i < (slice + 1) * count; i++) {
            squares += (double)kernel.values[i] * kernel.values[i];
            v[i] = kernel.values[i] * (float)(2 + slice % 5);
        }
        g[slice] = (float)sqrt(squares);
    }
    kernel.values = v;
    const checkpoint_tensor norms = { kernel.name, WEIGHT_F32, 3, { kernel.shape[0], 1, 1 }, g };
    return tensors_joined(tensors_renamed(one_tensor(norms), "weight", lengths),
                          tensors_renamed(one_tensor(kernel), "weight", direction));
}

tensor_set tensors_weight_normed(tensor_set all, const char *lengths, const char *direction)
{
    tensor_set normed = with_room(2 * all.count);
    for (const checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        const bool is_kernel = t->rank == 3 && string_ends_with(t->name, "weight");
        const tensor_set parts = is_kernel ? split_kernel(*t, lengths, direction) : one_tensor(*t);
        for (size_t i = 0; i < parts.count; i++)
            normed.items[normed.count++] = parts.items[i];
    }
    return normed;
}

const char *save_tensors(tensor_set all, const char *file)
{
    const char *path = scratch_path("%s", file);
    (string_ends_with(file, ".pth") ? checkpoint_save_torch
                                    : checkpoint_save_safetensors)(path, all.items, all.count);
    return path;
}

/* ---- GGUF, which the library's own writer keeps to names of 63 bytes ------------------------- */

enum { GGUF_ALIGNMENT = 32, GGUF_STRING = 8, GGML_F32 = 0, GGML_Q8_0 = 8 };

static void put_number(buffer *b, uint64_t value, size_t bytes)
{
    assert_ok(buffer_append(b, &value, bytes));
}

static void put_text(buffer *b, const char *text)
{
    put_number(b, strlen(text), 8);
    assert_ok(buffer_printf(b, "%s", text));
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

    for (size_t i = 0; blocked && i < count_of(t); i += BLOCK_VALUES)
        put_block(data, t->values + i);
    if (!blocked) assert_ok(buffer_append(data, t->values, count_of(t) * sizeof(float)));
    align(data);
}

const char *save_as_ggml(tensor_set all, const char *file, const char *config, bool squeezed)
{
    buffer header = { 0 }, data = { 0 };
    assert_ok(buffer_printf(&header, "GGUF"));
    put_number(&header, 3, 4);
    put_number(&header, all.count, 8);
    put_number(&header, config != NULL, 8);
    if (config) {
        put_text(&header, "acestep.config_json");
        put_number(&header, GGUF_STRING, 4);
        put_text(&header, config);
    }
    for (size_t i = 0; i < all.count; i++)
        put_tensor(&header, &data, &all.items[i], squeezed);
    align(&header);
    assert_ok(buffer_append(&header, data.data, data.size));

    const char *path = scratch_path("%s", file);
    write_file(path, header.data, header.size);
    buffer_free(&header);
    buffer_free(&data);
    return path;
}
