#include "models/tortoise/clvp.h"

#include <string.h>

#include "models/tortoise/blocks.h"

enum { ROPE_PAIRS = 16, ROPE_DIM = 2 * ROPE_PAIRS };

static const char *const TOWERS[] = { "text", "speech" };

static const tensor *rms_norm(net *n, name layer, const tensor *x)
{
    const norm_layer l = { net_load_vector(n, child(layer, "0.0.g"), x->channels), NULL, 1e-16f,
                           x->channels, true };
    return op_layer_norm(n->graph, &l, x);
}

/* RoPE applies to the values too. */
static const tensor *attend(net *n, name layer, const tensor *x, const tensor *rope)
{
    graph *g = n->graph;
    matrix all = net_matrix(n, child(layer, "1.wrap.to_q"), 0, x->channels, false);
    const int inner = all.outputs;
    all = matrix_stack(all, net_matrix(n, child(layer, "1.wrap.to_k"), inner, x->channels, false));
    all = matrix_stack(all, net_matrix(n, child(layer, "1.wrap.to_v"), inner, x->channels, false));
    const tensor *qkv = nn_linear(n, all, rms_norm(n, layer, x), (conv_extras){ 0 });
    qkv = op_rope(g, qkv, HEAD_DIM, rope);
    const tensor *q = op_columns(g, qkv, 0, inner), *k = op_columns(g, qkv, inner, inner);
    const attention_layer l = { HEAD_DIM, .scale = 0.125f };
    const tensor *attended = op_attention(g, &l, q, k, op_columns(g, qkv, 2 * inner, inner));
    return pointwise(n, child(layer, "1.wrap.to_out"), attended, x->channels, x);
}

/* The file has the gate second. */
static const tensor *feed_forward(net *n, name layer, const tensor *x)
{
    const matrix both = net_matrix(n, child(layer, "1.wrap.net.0.proj"), 0, x->channels, true);
    const int hidden = both.outputs / 2;
    const matrix up =
        matrix_stack(matrix_pick(both, hidden, 1, hidden, 0), matrix_pick(both, 0, 1, hidden, 0));
    if (both.outputs % 2) net_refuse(n, "has an odd number of outputs in %s", layer.text);
    const tensor *y = nn_linear(n, up, rms_norm(n, layer, x), (conv_extras){ 0 });
    y = op_activate(n->graph, GATED(ACT_GELU), y);
    return pointwise(n, child(layer, "1.wrap.net.3"), y, x->channels, x);
}

/* The last product is linear, so the mean over time may follow it. */
static const tensor *record_tower(net *n, const char *tower, int ids)
{
    const tensor *id = op_input(n->graph, 1), *rope = op_input(n->graph, ROPE_DIM);
    int entries;
    const tensor *x = nn_embed(n, named("%s_emb.weight", tower), id, 1, &entries);
    if (entries < ids) net_refuse(n, "has %d %s ids, where %d are needed", entries, tower, ids);

    const name root = named("%s_transformer.transformer", tower),
               layers = child(root, "attn_layers.layers");
    for (int i = 0; i == 0 || net_has(n, child(layers, "%d.0.0.g", i)); i += 2)
        x = feed_forward(n, child(layers, "%d", i + 1), attend(n, child(layers, "%d", i), x, rope));
    x = nn_layer_norm(n, child(root, "norm.weight"), child(root, "norm.bias"), x, 1e-5f);
    return nn_linear(n, net_matrix(n, named("to_%s_latent", tower), 0, x->channels, false), x,
                     (conv_extras){ 0 });
}

static utter_status record(const tortoise *m, net *n, graph *out[LATE_MAX_GRAPHS])
{
    TRY(net_begin(n, &out[TOWER_TEXT]));
    TRY(net_output(n, record_tower(n, TOWERS[TOWER_TEXT], (int)bpe_size(m->tokenizer))));
    TRY(net_begin(n, &out[TOWER_SPEECH]));
    const tensor *y = record_tower(n, TOWERS[TOWER_SPEECH], START_CODE);
    if (y->channels != output_width(out[TOWER_TEXT])) net_refuse(n, "has towers of two widths");
    return net_output(n, y);
}

const late_network CLVP = { LATE_CLVP, PART_CLVP, record, NULL, 244 };

static utter_status write_rope(void *user, int64_t first, int *count, float *rows)
{
    (void)user;
    for (int64_t position = first; position < first + *count; position++, rows += ROPE_DIM)
        for (int i = 0; i < ROPE_PAIRS; i++) {
            const float angle = (float)position * (1 / powf(10000, (float)i / ROPE_PAIRS));
            rows[i] = cosf(angle);
            rows[ROPE_PAIRS + i] = sinf(angle);
        }
    return UTTER_OK;
}

utter_status clvp_vector(const tortoise *m, clvp_tower tower, id_list ids,
                         const atomic_bool *cancel, buffer *vector)
{
    graph *const *towers;
    TRY(late_graphs(m, &CLVP, &towers));
    const size_t width = output_width(towers[tower]);
    float *y = floats_in(vector, ids.count * width);
    if (!y) return fail_memory();
    const source inputs[] = { { ids.count, .data = ids.at }, { ids.count, .read = write_rope } };
    TRY(run_once(towers[tower], m->backend, cancel, inputs, y, ids.count));

    for (size_t i = width; i < ids.count * width; i++)
        y[i % width] += y[i];
    buffer_set_size(vector, width * sizeof *y);
    const float length = sqrtf(clvp_score(vector, vector));
    for (size_t i = 0; i < width; i++)
        y[i] /= MAX(length, 1e-12f);
    return UTTER_OK;
}

float clvp_score(const buffer *text, const buffer *speech)
{
    double sum = 0;
    for (size_t i = 0; i < text->size / sizeof(float); i++)
        sum += (double)((const float *)text->data)[i] * ((const float *)speech->data)[i];
    return (float)sum;
}
