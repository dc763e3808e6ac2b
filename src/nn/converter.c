#include "nn/converter.h"

#include <string.h>

#include "graph/blocks.h"

/* One tensor of the new file. Its values are `values`, or else come from `source`: a vector is the
 * matrix's bias, and a tensor of more axes has one of its rows for each step along the first. */
typedef struct {
    converter *owner;
    name name;
    weight form; /* the type and shape to store */
    matrix source;
    const float *values;
    const weight *lengths; /* of a weight norm, which are folded into the rows */
    int stride, dilation;  /* as in found_tensor */
} output_tensor;

utter_status converter_init(converter *c, gguf_writer *out, utter_precision precision)
{
    *c = (converter){ out, precision, .failures = graph_new() };
    return c->failures ? UTTER_OK : fail_memory();
}

void converter_free(converter *c)
{
    for (int i = 0; i < c->file_count; i++)
        weights_close(c->files[i]);
    graph_free(c->failures);
    buffer_free(&c->found);
    buffer_free(&c->tensors);
    buffer_free(&c->transposes);
    buffer_free(&c->rows);
}

void converter_close_file(converter *c, weight_file *file)
{
    if (c && file && c->file_count == CONVERTER_MAX_FILES)
        graph_fail(c->failures, fail(UTTER_ELIMIT,
                                     "a model of over %d files cannot be converted; "
                                     "use the model as it is",
                                     CONVERTER_MAX_FILES));
    else if (c && file)
        c->files[c->file_count++] = file, file = NULL;
    weights_close(file);
}

static void put(converter *c, output_tensor t)
{
    t.owner = c;
    if (!graph_failed(c->failures))
        graph_fail(c->failures, buffer_append(&c->tensors, &t, sizeof t));
}

/* A whole tensor as a matrix. */
static matrix as_stored(const weight_file *file, const weight *w)
{
    const int rows = (int)MAX(1, w->shape[0]);
    const matrix_slice all = { w, w->rank == 1 ? w : NULL, .rows = rows, .run = rows };
    return (matrix){ file, (int)MIN(w->count / rows, INT32_MAX), rows, { all }, .slice_count = 1 };
}

/* ---- Tensors that a forward pass found ------------------------------------------------------- */

void converter_rename(converter *c, const weight_file *file, const char *from, const char *to)
{
    found_tensor *found = (found_tensor *)c->found.data;
    for (size_t i = 0; i < c->found.size / sizeof *found; i++) {
        found_tensor *t = &found[i];
        if (t->file != file || t->renamed || strncmp(t->name.text, from, strlen(from)) != 0)
            continue;
        t->name = named("%s%s", to, t->name.text + strlen(from));
        t->renamed = true;
    }
}

/* GGUF has no room for PyTorch's newer names for a weight norm, so they become the older ones. */
static name shortened(name full)
{
    const char *newer = strstr(full.text, "parametrizations.weight.original");
    if (!newer) return full;
    return named("%.*sweight_%c", (int)(newer - full.text), full.text,
                 string_ends_with(newer, "0") ? 'g' : 'v');
}

static bool has_tensor(const converter *c, name wanted)
{
    const output_tensor *tensors = (const output_tensor *)c->tensors.data;
    for (size_t i = 0; i < c->tensors.size / sizeof *tensors; i++)
        if (strcmp(tensors[i].name.text, wanted.text) == 0) return true;
    return false;
}

void converter_put_found(converter *c, stored_type_fn *type_of, utter_precision precision)
{
    found_tensor *found = (found_tensor *)c->found.data;
    for (size_t i = 0; i < c->found.size / sizeof *found; i++) {
        found_tensor *t = &found[i];
        t->name = shortened(t->name);
        if (has_tensor(c, t->name)) continue;
        weight form = *t->weight;
        form.type = type_of(t, precision);
        put(c, (output_tensor){ .name = t->name,
                                form,
                                as_stored(t->file, t->weight),
                                .lengths = t->lengths,
                                t->stride,
                                t->dilation });
    }
    buffer_set_size(&c->found, 0);
}

/* ---- Tensors under new names ----------------------------------------------------------------- */

net converter_net(const converter *c, net layout)
{
    return (net){ layout.file, .graph = c->failures, .bare_names = layout.bare_names,
                  .inputs_first = layout.inputs_first };
}

static weight form_of(weight_type type, int rows, int width)
{
    if (!rows) return (weight){ .type = type, 1, { width }, .count = width };
    return (weight){ .type = type, 2, { rows, width }, .count = (size_t)rows * width };
}

void converter_put_values(converter *c, name to, const float *values, int rows, int width)
{
    put(c, (output_tensor){ .name = to, form_of(WEIGHT_F32, rows, width), .values = values });
}

static void put_linear(converter *c, name layer, matrix m, stage_types stage, bool needs_bias)
{
    if (!m.outputs) return;
    weight_type type = stage_stored(stage, c->precision);
    if (c->precision == UTTER_PRECISION_AUTO && matrix_is_quantised(&m))
        type = m.slices[0].weight->type == WEIGHT_Q4_0 ? WEIGHT_Q4_0 : WEIGHT_Q8_0;
    c->wrote_q4 |= type == WEIGHT_Q4_0;
    if (type > WEIGHT_BF16 && m.inputs % BLOCK_VALUES) type = WEIGHT_F16;

    const weight rows = form_of(type, m.outputs, m.inputs),
                 bias = form_of(WEIGHT_F32, 0, m.outputs);
    put(c, (output_tensor){ .name = child(layer, "weight"), rows, .source = m });
    if (needs_bias || m.slices[0].bias)
        put(c, (output_tensor){ .name = child(layer, "bias"), bias, .source = m });
}

void converter_put_linear(converter *c, name layer, matrix m, stage_types stage)
{
    put_linear(c, layer, m, stage, false);
}

static void put_vector(converter *c, net *n, name from, name to, int width)
{
    const weight *w = net_find(n, from, 1, &width);
    if (!w) return;
    const weight form = form_of(WEIGHT_F32, 0, width);
    put(c, (output_tensor){ .name = to, form, .source = as_stored(n->file, w) });
}

void converter_put_norm(converter *c, net *n, name from, name to, int width, bool rms)
{
    put_vector(c, n, net_weight_name(n, from), child(to, "weight"), width);
    if (!rms) put_vector(c, n, child(from, "bias"), child(to, "bias"), width);
}

/* One layer of a transformer, on its way from one layout to another. */
typedef struct {
    converter *converter;
    net *net;
    const transformer_shape *shape;
    const transformer_names *from, *to;
    stage_types usual, keys;
    int index;
} layer_copy;

#define FROM(module) transformer_module(l->from, l->index, l->from->module)
#define TO(module) transformer_module(l->to, l->index, l->to->module)
#define ATTENTION(module, outputs, inputs)                                                         \
    net_matrix(l->net, FROM(module), outputs, inputs, s->attention_bias)
#define MLP(module, outputs, inputs) net_matrix(l->net, FROM(module), outputs, inputs, s->mlp_bias)

static void copy_linear(const layer_copy *l, name to, matrix m, stage_types stage)
{
    put_linear(l->converter, to, m, stage, l->to->needs_biases);
}

static void copy_norm(const layer_copy *l, name from, name to)
{
    converter_put_norm(l->converter, l->net, from, to, l->shape->width, l->shape->rms);
}

/* Matrices that share a product get one type, so that its blocks run as they are. */
static void copy_self_attention(const layer_copy *l)
{
    const transformer_shape *s = l->shape;
    const projections p = transformer_projections(l->net, s, l->from, l->index);
    const bool is_q4 = stage_stored(l->usual, l->converter->precision) == WEIGHT_Q4_0;
    copy_norm(l, FROM(attention_norm), TO(attention_norm));
    if (l->to->qkv) {
        copy_linear(l, TO(qkv), matrix_stack(matrix_stack(p.q, p.k), p.v), l->keys);
    } else {
        copy_linear(l, TO(q), p.q, l->keys);
        copy_linear(l, TO(k), p.k, l->keys);
        copy_linear(l, TO(v), p.v, is_q4 ? l->keys : l->usual);
    }
    copy_linear(l, TO(attention_out), ATTENTION(attention_out, s->width, s->heads * s->head_dim),
                l->usual);
}

static void copy_cross_attention(const layer_copy *l)
{
    const transformer_shape *s = l->shape;
    const int inner = s->context_heads * s->head_dim;
    copy_norm(l, FROM(cross_norm), TO(cross_norm));
    copy_linear(l, TO(cross_q), ATTENTION(cross_q, inner, s->width), l->keys);
    copy_linear(l, TO(cross_k), ATTENTION(cross_k, inner, s->context_width), l->keys);
    copy_linear(l, TO(cross_v), ATTENTION(cross_v, inner, s->context_width), l->keys);
    copy_linear(l, TO(cross_out), ATTENTION(cross_out, s->width, inner), l->usual);
}

/* A gate that is apart in the source stays so, or goes before `up`. */
static void copy_mlp(const layer_copy *l)
{
    const transformer_shape *s = l->shape;
    copy_norm(l, FROM(mlp_norm), TO(mlp_norm));
    const int stacked = l->from->gate ? 1 : activation_arity(s->activation);
    matrix up = MLP(up, stacked * s->hidden, s->width);
    if (l->to->gate)
        copy_linear(l, TO(gate), MLP(gate, s->hidden, s->width), l->usual);
    else if (l->from->gate)
        up = matrix_stack(MLP(gate, s->hidden, s->width), up);
    copy_linear(l, TO(up), up, l->usual);
    copy_linear(l, TO(down), MLP(down, s->width, s->hidden), l->usual);
}

void converter_put_transformer(converter *c, net *n, const transformer_shape *shape,
                               const transformer_names *from, const transformer_names *to,
                               stage_types usual, stage_types keys)
{
    layer_copy l = { c, n, shape, from, to, usual, keys, .index = 0 };
    for (; l.index < shape->layers; l.index++) {
        copy_self_attention(&l);
        if (shape->context_width) copy_cross_attention(&l);
        copy_mlp(&l);
    }
    copy_norm(&l, named("%s", from->final_norm), named("%s", to->final_norm));
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* A read costs system calls, so rows are fetched in batches. */
static utter_status read_matrix_row(const output_tensor *t, int row, size_t width, float *values)
{
    enum { BATCH = 32 };
    converter *c = t->owner;
    const int batch = MIN(BATCH, t->source.outputs - row);
    if (row == 0) {
        c->current = t->source;
        TRY(matrix_prepare(&c->current, &c->transposes));
        TRY(buffer_reserve(&c->rows, batch * width * sizeof *values));
    }
    float *rows = (float *)c->rows.data;
    if (row % BATCH == 0) TRY(matrix_read_rows(&c->current, row, batch, rows));
    memcpy(values, rows + row % BATCH * width, width * sizeof *values);
    if (!t->lengths) return UTTER_OK;

    float length;
    TRY(weights_read_rows(t->source.file, t->lengths, row, 1, &length));
    fold_length(values, width, length);
    return UTTER_OK;
}

/* The file's writer asks for each row in turn. */
static utter_status read_row(const void *user, int64_t row, float *values)
{
    const output_tensor *t = user;
    const size_t width = t->form.count / (t->form.rank == 1 ? 1 : t->form.shape[0]);
    if (t->values) {
        memcpy(values, t->values + row * width, width * sizeof *values);
        return UTTER_OK;
    }
    return t->form.rank == 1 ? matrix_read_bias(&t->source, values)
                             : read_matrix_row(t, (int)row, width, values);
}

utter_status converter_finish(converter *c)
{
    TRY(graph_status(c->failures));
    output_tensor *tensors = (output_tensor *)c->tensors.data;
    for (size_t i = 0; i < c->tensors.size / sizeof *tensors; i++) {
        output_tensor *t = &tensors[i];
        t->form.name = t->name.text;
        gguf_put_tensor(c->out, &t->form, read_row, t);
        if (t->stride) gguf_put_u32(c->out, child(t->name, NET_KEY_STRIDE).text, t->stride);
        if (t->dilation) gguf_put_u32(c->out, child(t->name, NET_KEY_DILATION).text, t->dilation);
    }
    return gguf_writer_finish(c->out);
}
