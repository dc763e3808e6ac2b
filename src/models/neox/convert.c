#include "models/neox/convert.h"

#include <stdlib.h>

#include "graph/blocks.h"
#include "models/neox/checkpoint.h"
#include "text/bpe_gguf.h"

/* As when running, attention's inputs and the two ends keep more bits than the rest. */
typedef struct {
    weight_type body, qkv, ends;
    uint32_t file_type; /* llama.cpp's label for the mix */
} stored_types;

static const stored_types TYPES[] = {
    [UTTER_PRECISION_AUTO] = { WEIGHT_Q8_0, WEIGHT_F16, WEIGHT_Q8_0, 7 },
    [UTTER_PRECISION_F32] = { WEIGHT_F32, WEIGHT_F32, WEIGHT_F32, 0 },
    [UTTER_PRECISION_BF16] = { WEIGHT_BF16, WEIGHT_BF16, WEIGHT_BF16, 32 },
    [UTTER_PRECISION_Q16] = { WEIGHT_F16, WEIGHT_F16, WEIGHT_F16, 1 },
    [UTTER_PRECISION_Q8] = { WEIGHT_Q8_0, WEIGHT_F16, WEIGHT_Q8_0, 7 },
    [UTTER_PRECISION_Q4] = { WEIGHT_Q4_0, WEIGHT_Q8_0, WEIGHT_Q8_0, 2 },
};

typedef struct {
    net net;
    gguf_writer *out;
    bool keep_blocks;
    uint32_t file_type;
    matrix *next; /* The writer reads the matrices last, so each needs a place until then. */
} converter;

enum { TENSORS_PER_LAYER = 12, OTHER_TENSORS = 4 };

static utter_status read_row(const void *m, int64_t row, float *values)
{
    return matrix_read_row(m, (int)row, values);
}

static utter_status read_bias(const void *m, int64_t row, float *values)
{
    (void)row;
    return matrix_read_bias(m, values);
}

static void put_bias(converter *c, name to, matrix m)
{
    *c->next = m;
    const weight form = { to.text, WEIGHT_F32, 1, { m.outputs }, .count = m.outputs };
    gguf_put_tensor(c->out, &form, read_bias, c->next++);
}

static void put_matrix(converter *c, name layer, matrix m, weight_type type)
{
    if (c->keep_blocks && matrix_is_quantised(&m))
        type = m.parts[0].weight->type == WEIGHT_Q4_0 ? WEIGHT_Q4_0 : WEIGHT_Q8_0;
    if (type == WEIGHT_Q4_0) c->file_type = TYPES[UTTER_PRECISION_Q4].file_type;
    if (type > WEIGHT_BF16 && m.inputs % BLOCK_VALUES) type = WEIGHT_F16;
    const name to = child(layer, "weight");
    *c->next = m;
    const weight form = {
        to.text, type, 2, { m.outputs, m.inputs }, .count = (size_t)m.outputs * m.inputs
    };
    gguf_put_tensor(c->out, &form, read_row, c->next++);
}

/* llama.cpp needs every bias, so one that the model lacks is written as zeros. */
static void put_linear(converter *c, name layer, matrix m, weight_type type)
{
    put_matrix(c, layer, m, type);
    put_bias(c, child(layer, "bias"), m);
}

static void put_norm(converter *c, name to, name from, int width)
{
    for (int i = 0; i < 2; i++) {
        const char *part = i ? "bias" : "weight";
        const weight *w = net_find(&c->net, child(from, "%s", part), 1, &width);
        const matrix vector = {
            c->net.file, 0, width, { { NULL, w, width, 0, width, 0 } }, 1, NULL
        };
        put_bias(c, child(to, "%s", part), vector);
    }
}

static void put_layer(converter *c, const neox_checkpoint *model, stored_types types, int layer)
{
    const transformer_shape *s = &model->config.shape;
    const transformer_names *from = &model->names, *to = &NEOX_GGUF_NAMES;
    net *n = &c->net;
#define AT(names, part) named("%s.%d.%s", (names)->layers, layer, (names)->part)
    const projections p = transformer_projections(n, s, from, layer);
    put_norm(c, AT(to, attention_norm), AT(from, attention_norm), s->width);
    put_linear(c, AT(to, qkv), matrix_stack(matrix_stack(p.q, p.k), p.v), types.qkv);
    put_linear(c, AT(to, attention_out),
               net_matrix(n, AT(from, attention_out), s->width, s->width, s->attention_bias),
               types.body);
    put_norm(c, AT(to, mlp_norm), AT(from, mlp_norm), s->width);
    put_linear(c, AT(to, up), net_matrix(n, AT(from, up), s->hidden, s->width, true), types.body);
    put_linear(c, AT(to, down), net_matrix(n, AT(from, down), s->width, s->hidden, true),
               types.body);
#undef AT
}

static utter_status put_model(converter *c, neox_checkpoint *model, stored_types types)
{
    const transformer_shape *s = &model->config.shape;
    if (types.ends > WEIGHT_BF16) TRY(neox_checkpoint_centre(model));
    if (model->centre) gguf_put_floats(c->out, NEOX_KEY_CENTRE, model->centre, s->width);
    gguf_put_u32(c->out, "general.quantization_version", 2);
    neox_config_to_gguf(&model->config, c->out);
    TRY(bpe_to_gguf(model->tokenizer, model->embeddings.outputs, c->out));

    put_matrix(c, named("token_embd"), model->embeddings, types.ends);
    for (int layer = 0; layer < s->layers; layer++)
        put_layer(c, model, types, layer);
    put_norm(c, named("%s", NEOX_GGUF_NAMES.final_norm), named("%s", model->names.final_norm),
             s->width);
    put_matrix(c, named("output"), model->output, types.ends);
    gguf_put_u32(c->out, "general.file_type", c->file_type);
    TRY(graph_status(c->net.graph));
    return gguf_writer_finish(c->out);
}

static utter_status convert(neox_checkpoint *model, utter_precision precision, gguf_writer *out)
{
    converter c = { { .file = model->file },
                    out,
                    precision == UTTER_PRECISION_AUTO,
                    TYPES[precision].file_type,
                    NULL };
    graph *failures;
    TRY(net_begin(&c.net, &failures));
    const size_t count = (size_t)model->config.shape.layers * TENSORS_PER_LAYER + OTHER_TENSORS;
    matrix *matrices = c.next = calloc(count, sizeof *matrices);
    const utter_status status = matrices ? put_model(&c, model, TYPES[precision]) : fail_memory();
    free(matrices);
    graph_free(failures);
    return status;
}

utter_status neox_convert(const model_source *from, gguf_writer *out)
{
    neox_checkpoint model = { 0 };
    utter_status status = neox_checkpoint_open(&model, from);
    if (status == UTTER_OK) status = convert(&model, from->precision, out);
    neox_checkpoint_close(&model);
    return status;
}
