#include "models/tortoise/clvp.h"

#include "nn/probe.h"

enum { ROPE_DIM = 32, ROPE_THETA = 10000 };

static const char *const TOWERS[] = { "text", "speech" };

/* x-transformers numbers attention and the MLP as a layer each. */
static const transformer_names NAMES = {
    .q = "1.wrap.to_q",
    .k = "1.wrap.to_k",
    .v = "1.wrap.to_v",
    .attention_out = "1.wrap.to_out",
    .up = "1.wrap.net.0.proj",
    .gate_last = true,
    .down = "1.wrap.net.3",
};

static const tensor *rms_norm(const transformer_builder *b, const tensor *x)
{
    const name gain = transformer_module(b->names, b->layer, "0.0.g");
    const norm_layer l = { net_load_vector(b->net, gain, x->channels), NULL, 1e-16f, x->channels,
                           true };
    return op_layer_norm(b->net->graph, &l, x);
}

/* RMSNorm before each block, RoPE on the values too, and GEGLU. */
static const tensor *record_layers(net *n, name layers, const tensor *x, const tensor *rope)
{
    transformer_names names = NAMES;
    names.layers = layers.text;
    const matrix q = net_matrix(n, transformer_module(&names, 0, names.q), 0, x->channels, false);
    transformer_shape shape = multi_head_shape(q.outputs, HEAD_DIM);
    shape.width = x->channels;
    shape.attention_bias = false;
    shape.out_bias = true;
    shape.activation = GATED(ACT_GELU);

    transformer_builder b = { n, &shape, &names, .key_types = n->allowed,
                              .mlp_types = net_split_stage(n, n->allowed, named("mlp")) };
    for (; b.layer == 0 || net_has(n, child(layers, "%d.0.0.g", b.layer)); b.layer++) {
        const tensor *h = nn_self_attention(&b, rms_norm(&b, x), .rope = rope, .rope_values = true);
        x = nn_attention_out(&b, names.attention_out, h, x);
        b.layer++;
        x = nn_mlp(&b, rms_norm(&b, x), x);
    }
    return x;
}

/* The last product is linear, so the mean over time may follow it. */
static const tensor *record_tower(net *n, const char *tower, int ids)
{
    const tensor *id = op_input(n->graph, 1), *rope = op_input(n->graph, ROPE_DIM);
    int entries;
    const tensor *x = nn_embed(n, named("%s_emb.weight", tower), id, 1, &entries);
    if (entries < ids) net_refuse(n, "has %d %s ids, where %d are needed", entries, tower, ids);

    const name root = named("%s_transformer.transformer", tower);
    x = record_layers(n, child(root, "attn_layers.layers"), x, rope);
    x = nn_layer_norm(n, child(root, "norm.weight"), child(root, "norm.bias"), x, 1e-5f);
    return nn_linear(n, net_matrix(n, named("to_%s_latent", tower), 0, x->channels, false), x,
                     (conv_extras){ 0 });
}

static utter_status record(const tortoise *m, net *n, graph *out[LAZY_MAX_GRAPHS])
{
    TRY(net_begin(n, &out[TOWER_TEXT]));
    TRY(net_output(n, record_tower(n, TOWERS[TOWER_TEXT], (int)bpe_size(m->tokenizer))));
    TRY(net_begin(n, &out[TOWER_SPEECH]));
    const tensor *y = record_tower(n, TOWERS[TOWER_SPEECH], START_CODE);
    if (y->channels != output_width(out[TOWER_TEXT])) net_refuse(n, "has towers of two widths");
    return net_output(n, y);
}

/* Both towers' vectors: of a few words, and of random codes. */
static utter_status probe(const tortoise *m, const buffer *input, probe_output *out)
{
    enum { CODES = 24 };
    (void)input;
    buffer text = { 0 }, codes = { 0 }, vector = { 0 };
    utter_status status = gpt_probe_text(&m->gpt, &text);
    if (status == UTTER_OK) status = probe_ids(CODES, START_CODE, &codes);
    if (status == UTTER_OK) status = clvp_vector(m, TOWER_TEXT, ids_in(&text), NULL, &out->values);
    if (status == UTTER_OK) status = clvp_vector(m, TOWER_SPEECH, ids_in(&codes), NULL, &vector);
    if (status == UTTER_OK) status = buffer_append(&out->values, vector.data, vector.size);
    buffer_free(&text);
    buffer_free(&codes);
    buffer_free(&vector);
    return status;
}

const lazy_network CLVP = { LAZY_CLVP, PART_CLVP,     record, NULL, 244,
                            "clvp",    OUTPUT_VALUES, probe,  NULL };

static utter_status write_rope(void *user, int64_t first, int *count, float *rows)
{
    (void)user;
    for (int64_t position = first; position < first + *count; position++, rows += ROPE_DIM)
        rope_row(ROPE_DIM, ROPE_THETA, position, rows);
    return UTTER_OK;
}

utter_status clvp_vector(const tortoise *m, clvp_tower tower, id_list ids,
                         const atomic_bool *cancel, buffer *vector)
{
    graph *const *towers;
    TRY(lazy_graphs(m, &CLVP, &towers));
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
