/* Recording a transformer. transformer_pass.c runs it. */
#include "nn/transformer.h"

typedef struct {
    net *net;
    const transformer_shape *shape;
    const transformer_names *names;
    type_set key_types;
    const tensor *turns; /* [T][rotary] */
    int layer;
} builder;

static name in_layer(const builder *b, const char *part)
{
    return named("%s.%d.%s", b->names->layers, b->layer, part);
}

static const tensor *norm(const builder *b, name layer, const tensor *x, int width)
{
    norm_layer l = { .epsilon = b->shape->epsilon, .width = width, .rms = b->shape->rms };
    l.gain = net_load_vector(b->net, net_weight_name(b->net, layer), width);
    if (!l.rms) l.bias = net_load_vector(b->net, child(layer, "bias"), width);
    return op_layer_norm(b->net->graph, &l, x);
}

static const tensor *stream_norm(const builder *b, const char *part, const tensor *x)
{
    return norm(b, in_layer(b, part), x, b->shape->width);
}

static matrix attention_matrix(const builder *b, const char *part, int outputs, int inputs)
{
    return net_matrix(b->net, in_layer(b, part), outputs, inputs, b->shape->attention_bias);
}

projections transformer_projections(net *n, const transformer_shape *s,
                                    const transformer_names *names, int layer)
{
    const builder b = { n, s, names, .layer = layer };
    const int queries = s->heads * s->depth, keys = s->key_heads * s->depth;
    if (!names->qkv) {
        const matrix q = attention_matrix(&b, names->q, queries, s->width);
        const matrix k = attention_matrix(&b, names->k, keys, s->width);
        const int depth = names->paired ? s->depth : 0;
        return (projections){ matrix_unpair(q, depth), matrix_unpair(k, depth),
                              attention_matrix(&b, names->v, keys, s->width) };
    }
    const matrix all = attention_matrix(&b, names->qkv, queries + 2 * keys, s->width);
    const int runs = names->interleaved ? s->key_heads : 1;
    const int q = queries / runs, k = keys / runs, period = q + 2 * k;
    return (projections){ matrix_pick(all, 0, runs, q, period),
                          matrix_pick(all, q, runs, k, period),
                          matrix_pick(all, q + k, runs, k, period) };
}

static const tensor *key_product(const builder *b, matrix m, const tensor *x)
{
    const type_set usual = b->net->allowed;
    b->net->allowed = b->key_types;
    const tensor *y = nn_linear(b->net, m, x, (conv_extras){ 0 });
    b->net->allowed = usual;
    return y;
}

/* The rows of `qk`, then v unless it needs a product of its own, in which case *v is that. Four
 * bits are too few for v. */
static const tensor *project(const builder *b, matrix qk, matrix values, const tensor *x,
                             const tensor **v)
{
    net *n = b->net;
    const type_set usual = n->allowed;
    const bool together = b->key_types == usual || usual == TYPE_BIT(TYPE_Q4) ||
                          (n->keep_blocks && matrix_is_quantised(&qk));
    if (!together) *v = nn_linear(n, values, x, (conv_extras){ 0 });
    const tensor *y = key_product(b, together ? matrix_stack(qk, values) : qk, x);
    if (together) *v = op_columns(n->graph, y, qk.outputs, values.outputs);
    return y;
}

static const tensor *place_heads(const builder *b, const char *head_norm, const tensor *x)
{
    if (head_norm) x = norm(b, in_layer(b, head_norm), x, b->shape->depth);
    return b->turns ? op_rotate(b->net->graph, x, b->shape->depth, b->turns) : x;
}

static const tensor *self_attention(const builder *b, const tensor *x)
{
    const transformer_shape *s = b->shape;
    graph *g = b->net->graph;
    const int queries = s->heads * s->depth, keys = s->key_heads * s->depth;
    const tensor *normed = stream_norm(b, b->names->attention_norm, x), *v;
    const projections p = transformer_projections(b->net, s, b->names, b->layer);
    const bool q_apart = s->skips_unread && b->layer == s->layers - 1;
    const tensor *qk = project(b, q_apart ? p.k : matrix_stack(p.q, p.k), p.v, normed, &v);
    const tensor *k =
        place_heads(b, b->names->k_norm, op_columns(g, qk, q_apart ? 0 : queries, keys));
    if (q_apart) graph_begin_final(g);
    const tensor *q = q_apart ? key_product(b, p.q, normed) : op_columns(g, qk, 0, queries);
    q = place_heads(b, b->names->q_norm, q);

    const attention_layer layer = {
        .depth = s->depth,
        .scale = s->score_scale,
        .keys = s->causal ? KEYS_IN_CACHE : KEYS_OF_ROWS,
        .slot = b->layer,
        .causal = s->causal,
        .window = b->layer % MAX(1, s->window_period) == 0 ? s->window : 0,
    };
    const tensor *attended = op_attention(g, &layer, q, k, v); /* [T][queries] */
    return nn_linear(b->net, attention_matrix(b, b->names->attention_out, s->width, queries),
                     attended, (conv_extras){ .add = x });
}

static const tensor *cross_attention(const builder *b, const tensor *x)
{
    const transformer_shape *s = b->shape;
    const int inner = s->context_heads * s->depth;
    const tensor *normed = stream_norm(b, b->names->cross_norm, x);
    const tensor *q =
        key_product(b, attention_matrix(b, b->names->cross_q, inner, s->width), normed);
    if (s->rotate_context) q = place_heads(b, NULL, q);
    const attention_layer layer = { s->depth, s->score_scale, KEYS_OF_CONTEXT, .slot = b->layer };
    const tensor *attended = op_attention(b->net->graph, &layer, q, NULL, NULL);
    return nn_linear(b->net, attention_matrix(b, b->names->cross_out, s->width, inner), attended,
                     (conv_extras){ .add = x });
}

static void remember_context(const builder *b, const tensor *context)
{
    const transformer_shape *s = b->shape;
    graph *g = b->net->graph;
    const int inner = s->context_heads * s->depth;
    const matrix k = attention_matrix(b, b->names->cross_k, inner, s->context_width);
    const matrix v = attention_matrix(b, b->names->cross_v, inner, s->context_width);
    const tensor *both = key_product(b, matrix_stack(k, v), context);
    const tensor *keys = place_heads(b, NULL, op_columns(g, both, 0, inner));
    op_remember(g, b->layer, s->depth, keys, op_columns(g, both, inner, inner));
}

static matrix mlp_matrix(const builder *b, const char *part, int outputs, int inputs)
{
    return net_matrix(b->net, in_layer(b, part), outputs, inputs, b->shape->mlp_bias);
}

static const tensor *mlp(const builder *b, const tensor *x, const tensor *residual)
{
    const transformer_shape *s = b->shape;
    const transformer_names *names = b->names;
    const int stored_parts = names->gate ? 1 : activation_parts(s->activation);
    matrix up = mlp_matrix(b, names->up, stored_parts * s->hidden, s->width);
    if (names->gate) up = matrix_stack(mlp_matrix(b, names->gate, s->hidden, s->width), up);

    const tensor *hidden =
        nn_linear(b->net, up, stream_norm(b, names->mlp_norm, x), (conv_extras){ 0 });
    return nn_linear(b->net, mlp_matrix(b, names->down, s->width, s->hidden), hidden,
                     (conv_extras){ .before = s->activation, .add = residual });
}

utter_status transformer_load(transformer *t, net *n, const transformer_shape *s,
                              const transformer_names *names, type_set key_types)
{
    *t = (transformer){ *s, n->backend, NULL, NULL, false };
    builder b = { n, s, names, key_types, NULL, 0 };

    TRY(net_begin(n, &t->body));
    const tensor *x = op_input(t->body, s->width);
    if (s->rotary) b.turns = op_input(t->body, s->rotary);
    for (; b.layer < s->layers; b.layer++) {
        const tensor *attended = self_attention(&b, x);
        if (s->context_width) attended = cross_attention(&b, attended);
        x = mlp(&b, s->parallel ? x : attended, attended);
    }
    graph_output(t->body, norm(&b, named("%s", names->final_norm), x, s->width));
    TRY(graph_status(t->body));
    t->half_cache = s->fits_halves && n->used & BLOCKED_TYPES;
    if (!s->context_width) return UTTER_OK;

    TRY(net_begin(n, &t->context));
    const tensor *context = op_input(t->context, s->context_width);
    b.turns = s->rotate_context ? op_input(t->context, s->rotary) : NULL;
    for (b.layer = 0; b.layer < s->layers; b.layer++)
        remember_context(&b, context);
    return graph_status(t->context);
}

void transformer_free(transformer *t)
{
    graph_free(t->body);
    graph_free(t->context);
}

double transformer_bytes(const transformer_shape *s, number_type usual, number_type keys)
{
    const double width = s->width, cross = (double)s->context_heads * s->depth;
    const double attention = width * (s->heads + s->key_heads) * s->depth; /* q and k; v and out */
    const double mlp = width * s->hidden * (1 + activation_parts(s->activation));
    return s->layers * ((attention + cross * (width + 2 * s->context_width)) * type_bytes(keys) +
                        (attention + cross * width + mlp) * type_bytes(usual));
}

utter_status transformer_check_memory(const weight_file *file, const backend *b, double bytes)
{
    if (bytes <= (double)b->memory) return UTTER_OK;
    return fail(UTTER_ENOMEM,
                "%s needs at least %.1f GB of memory at this precision, and there is %.1f GB; "
                "choose a lower precision or a smaller model",
                weights_path(file), bytes / 1e9, (double)b->memory / 1e9);
}
