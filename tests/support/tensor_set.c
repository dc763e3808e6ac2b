#include "support/tensor_set.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/ggml_writer.h"
#include "support/tiny_checkpoint.h"

static tensor_set with_room(size_t count)
{
    return (tensor_set){ keep_until_exit(calloc(count + 1, sizeof(checkpoint_tensor))), 0 };
}

tensor_set tensors_read_from(tensor_set names, const char *path)
{
    weight_file *file;
    assert_ok(weights_open(path, &file));
    const tensor_set all = tensors_joined(names, with_room(0));
    for (checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        const weight *w = weights_find(file, t->name);
        require(w);
        float *values = keep_until_exit(malloc(w->count * sizeof *values));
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
    const buffer manifest = read_file(
        keep_until_exit(string_printf("%s/data/%s/%s.manifest", TESTS_DIR, folder, name)));
    tensor_set names = with_room(manifest.size / strlen("tensor x 0 1 1"));
    for (char *rest = keep_until_exit(manifest.data), *line; (line = strsep(&rest, "\r\n"));)
        if (strcmp(strsep(&line, " "), "tensor") == 0)
            names.items[names.count++] =
                (checkpoint_tensor){ strsep(&line, " "), .type = WEIGHT_F32 };
    return tensors_read_from(names, tiny_file(folder, name, "model.safetensors"));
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
        t->name = keep_until_exit(
            string_printf("%.*s%s%s", (int)(at - t->name), t->name, to, at + strlen(from)));
    }
    return all;
}

tensor_set tensors_but(tensor_set all, size_t index)
{
    return tensors_joined((tensor_set){ all.items, index },
                          (tensor_set){ all.items + index + 1, all.count - index - 1 });
}

checkpoint_tensor *tensor_named(tensor_set all, const char *name)
{
    for (checkpoint_tensor *t = all.items; t < all.items + all.count; t++)
        if (strcmp(t->name, name) == 0) return t;
    fail_test("there is no tensor %s", name);
}

tensor_set tensors_cut(tensor_set all, const char *name, int axis, int less)
{
    all = tensors_joined(all, with_room(0));
    checkpoint_tensor *t = tensor_named(all, name);
    require(axis < t->rank && less < t->shape[axis]);
    t->shape[axis] -= less;
    return all;
}

tensor_set tensors_resized(tensor_set all, const char *name, int axis, int64_t length)
{
    all = tensors_joined(all, with_room(0));
    checkpoint_tensor *t = tensor_named(all, name);
    require(axis < t->rank);
    t->shape[axis] = length;
    const size_t count = checkpoint_values(t);
    float *values = keep_until_exit(calloc(count + 1, sizeof *values));
    uint64_t seed = 1;
    for (size_t i = 0; i < count; i++)
        values[i] = 0.1f * test_random_float(&seed);
    t->values = values;
    return all;
}

static tensor_set split_kernel(checkpoint_tensor kernel, const char *lengths, const char *direction)
{
    const size_t slices = kernel.shape[0], count = checkpoint_values(&kernel) / slices;
    float *g = keep_until_exit(calloc(slices, sizeof *g)),
          *v = keep_until_exit(calloc(slices * count, sizeof *v));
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

tensor_set tensors_with_outliers(tensor_set all, const char *norms, const char *matrices)
{
    const tensor_set changed = tensors_joined(all, with_room(0));
    for (checkpoint_tensor *t = changed.items; t < changed.items + changed.count; t++) {
        const float factor = strstr(t->name, norms) ? 128 : strstr(t->name, matrices) ? 0x1p-7f : 1;
        if (factor == 1) continue;
        const size_t count = checkpoint_values(t);
        float *values = keep_until_exit(malloc(count * sizeof *values));
        for (size_t i = 0; i < count; i++)
            values[i] = t->values[i] * (i % t->shape[t->rank - 1] % 13 ? 1 : factor);
        t->values = values;
    }
    return changed;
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
    checkpoint_saver *save = string_ends_with(file, ".safetensors") ? checkpoint_save_safetensors
                                                                    : checkpoint_save_torch;
    save(path, all.items, all.count);
    return path;
}

const char *save_as_ggml(tensor_set all, const char *file, const char *config, bool squeezed)
{
    const char *path = scratch_path("%s", file);
    const ggml_key key = { "acestep.config_json", .text = config };
    ggml_save(path, &key, config != NULL, all.items, all.count, squeezed);
    return path;
}

tensor_set tensors_periodic(tensor_set all)
{
    enum { PERIOD = 97 };
    all = tensors_renamed(all, "", "");
    for (checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        float *values = keep_until_exit(calloc(checkpoint_values(t), sizeof *values));
        for (size_t i = 0; i < checkpoint_values(t); i++)
            values[i] = t->values[strstr(t->name, "window") ? i : i % PERIOD];
        t->values = values;
    }
    return all;
}
