#include "nn/transformer_gguf.h"

typedef struct {
    matrix_writer *writer;
    net *net;
    const transformer_shape *shape;
    const transformer_names *from, *to;
    int layer;
} converter;

#define FROM(module) named("%s.%d.%s", c->from->layers, c->layer, c->from->module)
#define TO(module) named("%s.%d.%s", c->to->layers, c->layer, c->to->module)
#define ATTENTION(module, outputs, inputs)                                                         \
    net_matrix(c->net, FROM(module), outputs, inputs, s->attention_bias)
#define MLP(module, outputs, inputs) net_matrix(c->net, FROM(module), outputs, inputs, s->mlp_bias)

static void put(const converter *c, name to, matrix m, weight_type type)
{
    matrix_put(c->writer, child(to, "weight"), m, type);
    if (m.slices[0].bias) matrix_put_bias(c->writer, child(to, "bias"), m);
}

static void put_norm(const converter *c, name to, name from)
{
    const int width = c->shape->width;
    vector_put(c->writer, child(to, "weight"), c->net, net_weight_name(c->net, from), width);
    if (!c->shape->rms)
        vector_put(c->writer, child(to, "bias"), c->net, child(from, "bias"), width);
}

/* Matrices that share a matmul get one type, so that their blocks run unconverted. */
static void put_attention(const converter *c, weight_type usual, weight_type keys)
{
    const transformer_shape *s = c->shape;
    const projections p = transformer_projections(c->net, s, c->from, c->layer);
    put_norm(c, TO(attention_norm), FROM(attention_norm));
    put(c, TO(q), p.q, keys);
    put(c, TO(k), p.k, keys);
    put(c, TO(v), p.v, usual == WEIGHT_Q4_0 ? keys : usual);
    put(c, TO(attention_out), ATTENTION(attention_out, s->width, s->heads * s->head_dim), usual);
    if (!s->context_width) return;

    const int inner = s->context_heads * s->head_dim;
    put_norm(c, TO(cross_norm), FROM(cross_norm));
    put(c, TO(cross_q), ATTENTION(cross_q, inner, s->width), keys);
    put(c, TO(cross_k), ATTENTION(cross_k, inner, s->context_width), keys);
    put(c, TO(cross_v), ATTENTION(cross_v, inner, s->context_width), keys);
    put(c, TO(cross_out), ATTENTION(cross_out, s->width, inner), usual);
}

/* A gate that is apart in the source stays so, or goes before `up`. */
static void put_mlp(const converter *c, weight_type type)
{
    const transformer_shape *s = c->shape;
    put_norm(c, TO(mlp_norm), FROM(mlp_norm));
    matrix up =
        MLP(up, (c->from->gate ? 1 : activation_arity(s->activation)) * s->hidden, s->width);
    if (c->to->gate)
        put(c, TO(gate), MLP(gate, s->hidden, s->width), type);
    else if (c->from->gate)
        up = matrix_stack(MLP(gate, s->hidden, s->width), up);
    put(c, TO(up), up, type);
    put(c, TO(down), MLP(down, s->width, s->hidden), type);
}

void transformer_put(matrix_writer *w, net *n, const transformer_shape *shape,
                     const transformer_names *from, const transformer_names *to, weight_type usual,
                     weight_type keys)
{
    converter c = { w, n, shape, from, to, 0 };
    for (; c.layer < shape->layers; c.layer++) {
        put_attention(&c, usual, keys);
        put_mlp(&c, usual);
    }
    put_norm(&c, named("%s", to->final_norm), named("%s", from->final_norm));
}
