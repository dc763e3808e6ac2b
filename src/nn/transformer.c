/* A transformer's blocks. transformer_pass.c runs what they record. */
#include "nn/transformer.h"

#include <math.h>

/* Heads that do not divide the width make the matrices too large, so those are refused. */
transformer_shape multi_head_shape(int width, int head_dim)
{
    const int heads = DIV_UP(width, MAX(1, head_dim));
    return (transformer_shape){ .width = width,
                                .heads = heads,
                                .kv_heads = heads,
                                .head_dim = head_dim,
                                .score_scale = 1 / sqrtf((float)head_dim),
                                .attention_bias = true,
                                .mlp_bias = true };
}

name transformer_module(const transformer_names *names, int layer, const char *module)
{
    if (names->unnumbered) return named("%s.%s", names->layers, module);
    return named("%s.%d.%s", names->layers, layer, module);
}

static name in_layer(const transformer_builder *b, const char *module)
{
    return transformer_module(b->names, b->layer, module);
}

static const tensor *norm(const transformer_builder *b, name layer, const tensor *x, int width)
{
    norm_layer l = { .epsilon = b->shape->epsilon, .width = width, .rms = b->shape->rms };
    l.gain = net_load_vector(b->net, net_weight_name(b->net, layer), width);
    if (!l.rms) l.bias = net_load_vector(b->net, child(layer, "bias"), width);
    return op_layer_norm(b->net->graph, &l, x);
}

const tensor *nn_norm(const transformer_builder *b, const char *module, const tensor *x)
{
    return norm(b, in_layer(b, module), x, b->shape->width);
}

static matrix attention_matrix(const transformer_builder *b, const char *module, int outputs,
                               int inputs)
{
    const bool is_keys = module == b->names->k || module == b->names->cross_k;
    return net_matrix(b->net, in_layer(b, module), outputs, inputs,
                      b->shape->attention_bias && !(is_keys && b->shape->no_key_bias));
}

projections transformer_projections(net *n, const transformer_shape *s,
                                    const transformer_names *names, int layer)
{
    const transformer_builder b = { n, s, names, .layer = layer };
    const int queries = s->heads * s->head_dim, keys = s->kv_heads * s->head_dim;
    if (!names->qkv) {
        const matrix q = attention_matrix(&b, names->q, queries, s->width);
        const matrix k = attention_matrix(&b, names->k, keys, s->width);
        const int head_dim = names->paired ? s->head_dim : 0;
        return (projections){ matrix_unpair(q, head_dim), matrix_unpair(k, head_dim),
                              attention_matrix(&b, names->v, keys, s->width) };
    }
    const matrix all = attention_matrix(&b, names->qkv, queries + 2 * keys, s->width);
    const int runs = names->interleaved ? s->kv_heads : 1;
    const int q = queries / runs, k = keys / runs, period = q + 2 * k;
    return (projections){ matrix_pick(all, 0, runs, q, period),
                          matrix_pick(all, q, runs, k, period),
                          matrix_pick(all, q + k, runs, k, period) };
}

/* A `types` of 0 means n->allowed. */
static const tensor *matmul_in(net *n, type_set types, matrix m, const tensor *x,
                               conv_extras extras)
{
    const type_set usual = n->allowed;
    if (types) n->allowed = types;
    const tensor *y = nn_linear(n, m, x, extras);
    n->allowed = usual;
    return y;
}

static const tensor *key_matmul(const transformer_builder *b, matrix m, const tensor *x)
{
    return matmul_in(b->net, b->key_types, m, x, (conv_extras){ 0 });
}

/* Projects x with `qk` and then with v, in one matmul. If v needs a type of its own, it gets a
 * second matmul, whose result is *v. */
static const tensor *project(const transformer_builder *b, matrix qk, matrix values,
                             const tensor *x, const tensor **v)
{
    net *n = b->net;
    const bool together = !b->values_apart || (n->keep_blocks && matrix_is_quantised(&qk));
    if (!together) *v = nn_linear(n, values, x, (conv_extras){ 0 });
    const tensor *y = key_matmul(b, together ? matrix_stack(qk, values) : qk, x);
    if (together) *v = op_columns(n->graph, y, qk.outputs, values.outputs);
    return y;
}

/* Applies the per-head norm and RoPE to queries or keys. The norm and `rope` may each be NULL. */
static const tensor *norm_and_rope(const transformer_builder *b, const char *head_norm,
                                   const tensor *rope, const tensor *x)
{
    if (head_norm) x = norm(b, in_layer(b, head_norm), x, b->shape->head_dim);
    if (!rope) return x;
    return op_rope_at(b->net->graph, x, b->shape->head_dim, rope,
                      rope == b->rope ? b->positions : NULL, b->shape->rope_theta);
}

const tensor *nn_self_attention_with(const transformer_builder *b, const tensor *x,
                                     self_attention_call call)
{
    const transformer_shape *s = b->shape;
    graph *g = b->net->graph;
    const int queries = s->heads * s->head_dim, keys = s->kv_heads * s->head_dim;
    const projections p = transformer_projections(b->net, s, b->names, b->layer);
    const bool q_apart = call.skip_unread && b->layer == s->layers - 1;
    const tensor *v, *qk = project(b, q_apart ? p.k : matrix_stack(p.q, p.k), p.v, x, &v);
    const tensor *k = op_columns(g, qk, q_apart ? 0 : queries, keys);
    k = norm_and_rope(b, call.k_norm, call.rope, k);
    if (q_apart) graph_begin_final(g);
    const tensor *q = q_apart ? key_matmul(b, p.q, x) : op_columns(g, qk, 0, queries);
    q = norm_and_rope(b, call.q_norm, call.rope, q);
    if (call.rope_values) v = norm_and_rope(b, NULL, call.rope, v);

    const relative_positions *r = &call.relative;
    const attention_layer layer = {
        .head_dim = s->head_dim,
        .scale = s->score_scale,
        .keys = call.causal ? KEYS_IN_CACHE : KEYS_OF_ROWS,
        .slot = b->layer,
        .causal = call.causal,
        .window = call.window,
        .relative_keys = r->keys,
        .relative_values = r->values,
        .relative_window = r->bias ? 0 : r->window,
        .bias = r->bias,
        .bias_window = r->bias ? r->window : 0,
    };
    return op_attention(g, &layer, q, k, v);
}

const tensor *nn_cross_attention(const transformer_builder *b, const tensor *x, const tensor *rope)
{
    const transformer_shape *s = b->shape;
    const int inner = s->context_heads * s->head_dim;
    const tensor *q = key_matmul(b, attention_matrix(b, b->names->cross_q, inner, s->width), x);
    const attention_layer layer = { s->head_dim, s->score_scale, KEYS_OF_CONTEXT,
                                    .slot = b->layer };
    return op_attention(b->net->graph, &layer, norm_and_rope(b, b->names->cross_q_norm, rope, q),
                        NULL, NULL);
}

const tensor *nn_attention_out(const transformer_builder *b, const char *module,
                               const tensor *heads, const tensor *residual)
{
    const transformer_shape *s = b->shape;
    const matrix out = net_matrix(b->net, in_layer(b, module), s->width, heads->channels,
                                  s->attention_bias || s->out_bias);
    return nn_linear(b->net, out, heads, (conv_extras){ .add = residual });
}

static matrix mlp_matrix(const transformer_builder *b, const char *module, int outputs, int inputs)
{
    return net_matrix(b->net, in_layer(b, module), outputs, inputs, b->shape->mlp_bias);
}

const tensor *nn_mlp(const transformer_builder *b, const tensor *x, const tensor *residual)
{
    const transformer_shape *s = b->shape;
    const transformer_names *names = b->names;
    const int stacked = names->gate ? 1 : activation_arity(s->activation);
    matrix up = mlp_matrix(b, names->up, stacked * s->hidden, s->width);
    const int hidden = up.outputs / stacked;
    if (up.outputs % stacked)
        net_refuse(b->net, "has an odd number of outputs in %s", in_layer(b, names->up).text);
    if (names->gate) up = matrix_stack(mlp_matrix(b, names->gate, hidden, s->width), up);
    if (names->gate_last)
        up = matrix_stack(matrix_pick(up, hidden, 1, hidden, 0), matrix_pick(up, 0, 1, hidden, 0));

    const tensor *h =
        matmul_in(b->net, b->mlp_types, up, x, (conv_extras){ .then = s->activation });
    return matmul_in(b->net, b->mlp_types, mlp_matrix(b, names->down, s->width, hidden), h,
                     (conv_extras){ .add = residual });
}

/* ---- Around the layers ----------------------------------------------------------------------- */

static utter_status record_body(transformer_builder *b, transformer *t,
                                const transformer_stack *stack)
{
    const transformer_shape *s = b->shape;
    TRY(net_begin(b->net, &t->body));
    const tensor *x = op_input(t->body, s->input_width ? s->input_width : s->width);
    b->rope = s->rope_dim ? op_input(t->body, s->rope_dim) : NULL;
    b->positions = s->rope_dim ? op_input(t->body, 1) : NULL;
    b->row = s->row_width ? op_input_row(t->body, s->row_width) : NULL;
    if (stack->before) x = stack->before(b, x);
    for (b->layer = 0; b->layer < s->layers; b->layer++)
        x = stack->layer(b, x);
    x = norm(b, named("%s", b->names->final_norm), x, s->width);
    if (b->names->extra_norm) x = norm(b, named("%s", b->names->extra_norm), x, s->width);
    graph_output(t->body, stack->after ? stack->after(b, x) : x);
    return graph_status(t->body);
}

static utter_status record_context(transformer_builder *b, transformer *t)
{
    const transformer_shape *s = b->shape;
    const int inner = context_kv_heads(s) * s->head_dim;
    TRY(net_begin(b->net, &t->context));
    graph *g = t->context;
    const tensor *context = op_input(g, s->context_width);
    b->rope = t->context_rope ? op_input(g, s->rope_dim) : NULL;
    b->positions = NULL;
    for (b->layer = 0; b->layer < s->layers; b->layer++) {
        const matrix k = attention_matrix(b, b->names->cross_k, inner, s->context_width);
        const matrix v = attention_matrix(b, b->names->cross_v, inner, s->context_width);
        const tensor *both = key_matmul(b, matrix_stack(k, v), context);
        const tensor *keys =
            norm_and_rope(b, b->names->cross_k_norm, b->rope, op_columns(g, both, 0, inner));
        op_store_kv(g, b->layer, s->head_dim, keys, op_columns(g, both, inner, inner));
    }
    return graph_status(g);
}

static type_set stage_within(net *n, stage_types types, name stack_name, const char *part)
{
    const name whole = child(stack_name, "%s", part);
    types.name = whole.text;
    return net_stage(n, types);
}

/* Four bits are too few for v. */
static bool keeps_values_apart(const transformer_stack *stack, utter_precision precision)
{
    const type_set usual = stage_allowed(stack->types, precision);
    return usual != stage_allowed(stack->key_types, precision) && usual != IN_Q4;
}

utter_status transformer_load(transformer *t, net *n, const transformer_stack *stack)
{
    *t = (transformer){ *stack->shape, n->backend, .context_rope = stack->context_rope };
    const name root = named("%s", stack->types.name ? stack->types.name : "");
    transformer_builder b = { n, stack->shape, stack->names, .config = stack->config,
                              .values_apart = keeps_values_apart(stack, n->precision) };
    b.key_types = stage_within(n, stack->key_types, root, "keys");
    n->allowed = stage_within(n, stack->types, root, "attention");
    b.mlp_types = stage_within(n, stack->types, root, "mlp");
    TRY(record_body(&b, t, stack));
    t->fp16_cache = stack->shape->fits_fp16 && n->used & BLOCKED_TYPES;
    net_switch(n, child(root, "kv").text, &t->fp16_cache);
    return stack->shape->context_heads ? record_context(&b, t) : UTTER_OK;
}

void transformer_free(transformer *t)
{
    graph_free(t->body);
    graph_free(t->context);
}

double transformer_bytes(const transformer_stack *stack, utter_precision precision,
                         bool keeps_blocks)
{
    const transformer_shape *s = stack->shape;
    const number_type usual = keeps_blocks ? TYPE_Q4 : stage_narrowest(stack->types, precision);
    const number_type keys = keeps_blocks ? TYPE_Q4 : stage_narrowest(stack->key_types, precision);
    const double width = s->width, cross = (double)s->context_heads * s->head_dim;
    const double attention =
        width * (s->heads + s->kv_heads) * s->head_dim; /* q and k; v and out */
    const double mlp = width * s->hidden * (1 + activation_arity(s->activation));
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
