#include "models/neox/convert.h"

#include "models/neox/checkpoint.h"
#include "nn/linear_gguf.h"
#include "tokenizer/bpe_gguf.h"

/* llama.cpp's label for a file, by the type of most of its matrices. */
static const uint32_t FILE_TYPES[] = {
    [WEIGHT_F32] = 0, [WEIGHT_F16] = 1, [WEIGHT_Q4_0] = 2, [WEIGHT_Q8_0] = 7, [WEIGHT_BF16] = 32,
};

typedef struct {
    net net;
    matrix_writer writer;
    weight_type body, qkv, ends; /* The ends are the embeddings and the output matrix. */
} converter;

/* llama.cpp needs every bias, so one that the model lacks is written as zeros. */
static void put_linear(converter *c, name layer, matrix m, weight_type type)
{
    matrix_put(&c->writer, child(layer, "weight"), m, type);
    matrix_put_bias(&c->writer, child(layer, "bias"), m);
}

static void put_norm(converter *c, name to, name from, int width)
{
    for (int i = 0; i < 2; i++) {
        const char *part = i ? "bias" : "weight";
        vector_put(&c->writer, child(to, "%s", part), &c->net, child(from, "%s", part), width);
    }
}

static void put_layer(converter *c, const neox_checkpoint *model, int layer)
{
    const transformer_shape *s = &model->config.shape;
    const transformer_names *from = &model->names, *to = &NEOX_GGUF_NAMES;
    net *n = &c->net;
#define AT(names, part) named("%s.%d.%s", (names)->layers, layer, (names)->part)
    const projections p = transformer_projections(n, s, from, layer);
    put_norm(c, AT(to, attention_norm), AT(from, attention_norm), s->width);
    put_linear(c, AT(to, qkv), matrix_stack(matrix_stack(p.q, p.k), p.v), c->qkv);
    put_linear(c, AT(to, attention_out),
               net_matrix(n, AT(from, attention_out), s->width, s->width, s->attention_bias),
               c->body);
    put_norm(c, AT(to, mlp_norm), AT(from, mlp_norm), s->width);
    put_linear(c, AT(to, up), net_matrix(n, AT(from, up), s->hidden, s->width, true), c->body);
    put_linear(c, AT(to, down), net_matrix(n, AT(from, down), s->width, s->hidden, true), c->body);
#undef AT
}

static utter_status put_model(converter *c, neox_checkpoint *model)
{
    const transformer_shape *s = &model->config.shape;
    gguf_writer *out = c->writer.out;
    if (c->ends > WEIGHT_BF16) TRY(neox_checkpoint_centre(model));
    if (model->weights.centre)
        gguf_put_floats(out, NEOX_KEY_CENTRE, model->weights.centre, s->width);
    gguf_put_u32(out, "general.quantization_version", 2);
    neox_config_to_gguf(&model->config, out);
    TRY(bpe_to_gguf(model->tokenizer, model->weights.embeddings.outputs, out));

    matrix_put(&c->writer, named("token_embd.weight"), model->weights.embeddings, c->ends);
    for (int layer = 0; layer < s->layers; layer++)
        put_layer(c, model, layer);
    put_norm(c, named("%s", NEOX_GGUF_NAMES.final_norm), named("%s", model->names.final_norm),
             s->width);
    matrix_put(&c->writer, named("output.weight"), model->weights.output, c->ends);
    gguf_put_u32(out, "general.file_type", FILE_TYPES[c->writer.wrote_q4 ? WEIGHT_Q4_0 : c->body]);
    TRY(graph_status(c->net.graph));
    TRY(c->writer.status);
    return gguf_writer_finish(out);
}

static utter_status convert(neox_checkpoint *model, utter_precision precision, gguf_writer *out)
{
    converter c = { { .file = model->file },
                    { out, .keep_blocks = precision == UTTER_PRECISION_AUTO },
                    .body = stage_stored(NEOX_STAGES.body, precision),
                    .qkv = stage_stored(NEOX_STAGES.keys, precision),
                    .ends = stage_stored(NEOX_STAGES.head, precision) };
    graph *failures;
    TRY(net_begin(&c.net, &failures));
    const utter_status status = put_model(&c, model);
    matrix_writer_free(&c.writer);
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
