#include "nn/net_gguf.h"

#include <string.h>

static utter_status read_row(const void *user, int64_t row, float *values)
{
    const found_tensor *t = user;
    if (t->weight->rank == 1) return weights_read(t->file, t->weight, values);
    TRY(weights_read_rows(t->file, t->weight, row, 1, values));
    if (!t->lengths) return UTTER_OK;
    float length;
    TRY(weights_read_rows(t->file, t->lengths, row, 1, &length));
    fold_length(values, t->weight->count / t->weight->shape[0], length);
    return UTTER_OK;
}

static bool is_repeat(const found_tensor *found, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(found[i].name.text, found[index].name.text) == 0) return true;
    return false;
}

void net_put_tensors(gguf_writer *out, const found_tensor *found, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (is_repeat(found, i)) continue;
        const found_tensor *t = &found[i];
        weight form = *t->weight;
        form.name = t->name.text;
        form.type = t->type;
        gguf_put_tensor(out, &form, read_row, t);
        if (t->stride) gguf_put_u32(out, child(t->name, NET_KEY_STRIDE).text, t->stride);
        if (t->dilation) gguf_put_u32(out, child(t->name, NET_KEY_DILATION).text, t->dilation);
    }
}

utter_status net_write_tensors(gguf_writer *out, buffer *found, stored_type_fn *choose,
                               utter_precision precision)
{
    found_tensor *tensors = (found_tensor *)found->data;
    const size_t count = found->size / sizeof *tensors;
    for (size_t i = 0; i < count; i++)
        tensors[i].type = choose(&tensors[i], precision);
    net_put_tensors(out, tensors, count);
    return gguf_writer_finish(out);
}
