#include "models/dia/convert.h"

#include "codecs/dac/dac.h"
#include "models/dia/checkpoint.h"
#include "nn/linear_gguf.h"

/* As when running. Embeddings take no memory, so they need not be small. */
typedef struct {
    weight_type encoder, decoder, keys, head, embeddings;
} stored_types;

static const stored_types TYPES[] = {
    [UTTER_PRECISION_AUTO] = { WEIGHT_F16, WEIGHT_Q8_0, WEIGHT_F16, WEIGHT_Q8_0, WEIGHT_F16 },
    [UTTER_PRECISION_F32] = { WEIGHT_F32, WEIGHT_F32, WEIGHT_F32, WEIGHT_F32, WEIGHT_F32 },
    [UTTER_PRECISION_BF16] = { WEIGHT_BF16, WEIGHT_BF16, WEIGHT_BF16, WEIGHT_BF16, WEIGHT_BF16 },
    [UTTER_PRECISION_Q16] = { WEIGHT_F16, WEIGHT_F16, WEIGHT_F16, WEIGHT_F16, WEIGHT_F16 },
    [UTTER_PRECISION_Q8] = { WEIGHT_Q8_0, WEIGHT_Q8_0, WEIGHT_Q8_0, WEIGHT_Q8_0, WEIGHT_F16 },
    [UTTER_PRECISION_Q4] = { WEIGHT_Q8_0, WEIGHT_Q4_0, WEIGHT_Q8_0, WEIGHT_Q8_0, WEIGHT_F16 },
};

typedef struct {
    net net;
    matrix_writer writer;
    const transformer_shape *shape;
    const transformer_names *from, *to;
    int layer;
} converter;

#define FROM(part) named("%s.%d.%s", c->from->layers, c->layer, c->from->part)
#define TO(part) named("%s.%d.%s.weight", c->to->layers, c->layer, c->to->part)
#define FIND(part, outputs, inputs) net_matrix(&c->net, FROM(part), outputs, inputs, false)
#define PUT(part, outputs, inputs, type)                                                           \
    matrix_put(&c->writer, TO(part), FIND(part, outputs, inputs), type)

static void put_norm(converter *c, name to, name from)
{
    vector_put(&c->writer, to, &c->net, net_weight_name(&c->net, from), c->shape->width);
}

/* Matrices that share a product get one type, so that its blocks run as they are. */
static void put_layer(converter *c, weight_type usual, weight_type keys)
{
    const transformer_shape *s = c->shape;
    put_norm(c, TO(attention_norm), FROM(attention_norm));
    PUT(q, s->heads * s->depth, s->width, keys);
    PUT(k, s->key_heads * s->depth, s->width, keys);
    PUT(v, s->key_heads * s->depth, s->width, usual == WEIGHT_Q4_0 ? keys : usual);
    PUT(attention_out, s->width, s->heads * s->depth, usual);

    if (s->context_width) {
        const int inner = s->context_heads * s->depth;
        put_norm(c, TO(cross_norm), FROM(cross_norm));
        PUT(cross_q, inner, s->width, keys);
        PUT(cross_k, inner, s->context_width, keys);
        PUT(cross_v, inner, s->context_width, keys);
        PUT(cross_out, s->width, inner, usual);
    }

    put_norm(c, TO(mlp_norm), FROM(mlp_norm));
    matrix up = FIND(up, (c->from->gate ? 1 : 2) * s->hidden, s->width);
    if (c->from->gate) up = matrix_stack(FIND(gate, s->hidden, s->width), up);
    matrix_put(&c->writer, TO(up), up, usual);
    PUT(down, s->width, s->hidden, usual);
}

static void put_stack(converter *c, const transformer_shape *shape, const transformer_names *from,
                      const transformer_names *to, weight_type usual, weight_type keys)
{
    c->shape = shape, c->from = from, c->to = to;
    for (c->layer = 0; c->layer < shape->layers; c->layer++)
        put_layer(c, usual, keys);
    put_norm(c, named("%s.weight", to->final_norm), named("%s", from->final_norm));
}

static utter_status put_model(converter *c, const dia_checkpoint *m, const model_source *from)
{
    const stored_types t = TYPES[from->precision];
    const dia_layout *to = &DIA_HUB_LAYOUT;
    matrix_writer *w = &c->writer;
    dia_config_to_gguf(&m->config, w->out);
    matrix_put(w, named("%s.weight", to->text_embeddings), m->text_embeddings, t.embeddings);
    put_stack(c, &m->config.encoder, &m->layout.encoder, &to->encoder, t.encoder, t.keys);
    matrix_put(w, named("%s.weight", to->embeddings), m->embeddings, t.embeddings);
    put_stack(c, &m->config.decoder, &m->layout.decoder, &to->decoder, t.decoder, t.keys);
    matrix_put(w, named("%s.weight", to->heads), m->heads, t.head);
    TRY(graph_status(c->net.graph));
    TRY(w->status);

    char *paths[MAX_PARTS];
    model_source dac;
    TRY(dia_codec_source(m, from, paths, &dac));
    return DAC_FAMILY.convert(&dac, w->out);
}

static utter_status convert(const dia_checkpoint *m, const model_source *from, gguf_writer *out)
{
    const bool keep_blocks = from->precision == UTTER_PRECISION_AUTO;
    converter c = { dia_checkpoint_net(m, NULL), .writer = { out, .keep_blocks = keep_blocks } };
    graph *failures;
    TRY(net_begin(&c.net, &failures));
    const utter_status status = put_model(&c, m, from);
    matrix_writer_free(&c.writer);
    graph_free(failures);
    return status;
}

utter_status dia_convert(const model_source *from, gguf_writer *out)
{
    dia_checkpoint m = { 0 };
    utter_status status = dia_checkpoint_open(&m, from);
    if (status == UTTER_OK) status = convert(&m, from, out);
    weights_close(m.file);
    return status;
}
