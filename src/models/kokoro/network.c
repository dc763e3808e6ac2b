#include "models/kokoro/network.h"

#include <math.h>
#include <string.h>

#include "models/kokoro/styled.h"

enum { TEXT_CONVS = 3, DURATION_LSTMS = 3, CURVE_BLOCKS = 3, DECODER_BLOCKS = 4 };
enum { STAGES = 2, RESBLOCKS = 3 };

/* ---- Files ----------------------------------------------------------------------------------- */

/* onnx-community's file, whose nodes lack a level in three names; then the maker's checkpoint. */
static const struct {
    const char *from, *to;
} PREFIXES[] = {
    { "encoder.F0.", "predictor.F0." },
    { "encoder.N.", "predictor.N." },
    { "encoder.shared.", "predictor.shared." },
    { "encoder.", "" },
    { "decoder.decoder.", "decoder." },
    { "bert.module.", "bert." },
    { "bert_encoder.module.", "bert_encoder." },
    { "predictor.module.", "predictor." },
    { "text_encoder.module.", "text_encoder." },
    { "decoder.module.", "decoder." },
    { "bert.encoder.albert_layer_groups.0.albert_layers.0.", "bert.layer." }, /* to fit GGUF */
};

bool kokoro_recognises(const weight_file *file)
{
    static const char *const starts[] = { "decoder", "decoder.decoder", "decoder.module" };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (weights_find(file, named("%s.generator.noise_res.0.alpha1.0", starts[i]).text))
            return true;
    return false;
}

utter_status kokoro_open_file(const char *path, weight_file **out)
{
    utter_status status = weights_open(path, out);
    for (size_t i = 0; status == UTTER_OK && i < COUNT_OF(PREFIXES); i++)
        status = weights_rename(*out, PREFIXES[i].from, PREFIXES[i].to);
    if (status != UTTER_OK) weights_close(*out);
    return status;
}

/* ---- ALBERT ---------------------------------------------------------------------------------- */

/* ALBERT (Lan et al. 2020): one post-norm layer, applied twelve times. */

typedef struct {
    const tensor *ids, *positions, *type; /* The last is one row, for all tokens. */
    int symbols, longest;                 /* the least entries for the first two */
} albert_input;

enum { PASSES = 12, HEAD_DIM = 64 };
#define EPSILON 1e-12f

typedef struct {
    conv_layer query, key, value, mix, up, down;
    norm_layer after_attention, after_feeding;
} shared_layer;

static conv_layer load_linear(net *n, name layer, int outputs, int inputs)
{
    return net_load_conv(n, net_read_dense(n, layer, outputs, inputs));
}

static norm_layer load_norm(net *n, name layer, int width)
{
    return net_load_norm(n, child(layer, "weight"), child(layer, "bias"), width, EPSILON);
}

static const tensor *look_up(net *n, name table, const tensor *ids, int least)
{
    int entries;
    const tensor *x = nn_embed(n, child(table, "weight"), ids, 1, &entries);
    if (entries < least) net_refuse(n, "has too few rows in %s", table.text);
    return x;
}

static const tensor *embed(net *n, name root, albert_input in)
{
    graph *g = n->graph;
    const tensor *x = look_up(n, child(root, "word_embeddings"), in.ids, in.symbols);
    x = op_add(g, x, look_up(n, child(root, "token_type_embeddings"), in.type, 1));
    x = op_add(g, x, look_up(n, child(root, "position_embeddings"), in.positions, in.longest));
    const norm_layer norm = load_norm(n, child(root, "LayerNorm"), x->channels);
    return op_layer_norm(g, &norm, x);
}

static shared_layer load_layer(net *n, name root, int width)
{
    shared_layer l;
    l.query = load_linear(n, child(root, "attention.query"), width, width);
    l.key = load_linear(n, child(root, "attention.key"), width, width);
    l.value = load_linear(n, child(root, "attention.value"), width, width);
    l.mix = load_linear(n, child(root, "attention.dense"), width, width);
    l.after_attention = load_norm(n, child(root, "attention.LayerNorm"), width);
    l.up = load_linear(n, child(root, "ffn"), ANY_WIDTH, width);
    l.down = load_linear(n, child(root, "ffn_output"), width, l.up.shape.outputs);
    l.after_feeding = load_norm(n, child(root, "full_layer_layer_norm"), width);
    return l;
}

static const tensor *apply_layer(graph *g, const shared_layer *l, const tensor *x)
{
    const conv_extras plain = { 0 };
    const attention_layer heads = { HEAD_DIM, .scale = 1 / sqrtf(HEAD_DIM) };
    const tensor *q = op_conv(g, &l->query, x, plain);
    const tensor *k = op_conv(g, &l->key, x, plain);
    const tensor *y = op_attention(g, &heads, q, k, op_conv(g, &l->value, x, plain));
    x = op_layer_norm(g, &l->after_attention, op_conv(g, &l->mix, y, (conv_extras){ .add = x }));
    y = op_conv(g, &l->up, x, plain);
    y = op_conv(g, &l->down, y, (conv_extras){ ACTIVATION(ACT_GELU_TANH), .add = x });
    return op_layer_norm(g, &l->after_feeding, y);
}

static const tensor *albert(net *n, name root, albert_input in)
{
    const tensor *x = embed(n, child(root, "embeddings"), in);
    const conv_layer widen =
        load_linear(n, child(root, "encoder.embedding_hidden_mapping_in"), ANY_WIDTH, x->channels);
    x = op_conv(n->graph, &widen, x, (conv_extras){ 0 });
    const shared_layer layer = load_layer(n, child(root, "layer"), x->channels);
    for (int pass = 0; pass < PASSES; pass++)
        x = apply_layer(n->graph, &layer, x);
    return x;
}

/* ---- Text and prosody ------------------------------------------------------------------------ */

static const tensor *linear(net *n, name layer, const tensor *x)
{
    const conv_weights w = net_read_dense(n, layer, ANY_WIDTH, x->channels);
    return net_apply_conv(n, w, x, (conv_extras){ 0 });
}

static const tensor *encode_content(net *n, const tensor *ids)
{
    int entries;
    const tensor *x = nn_embed(n, named("text_encoder.embedding.weight"), ids, 1, &entries);
    if (entries < KOKORO_SYMBOLS) net_refuse(n, "has too few rows in text_encoder.embedding");
    for (int i = 0; i < TEXT_CONVS; i++) {
        const name layer = named("text_encoder.cnn.%d", i);
        x = nn_conv(n, child(layer, "0"), x, x->channels);
        x = nn_layer_norm(n, child(layer, "1.gamma"), child(layer, "1.beta"), x, 1e-5f);
        x = op_activate(n->graph, LEAKY(0.2f), x);
    }
    return nn_two_way_lstm(n, named("text_encoder.lstm"), x);
}

static const tensor *encode_prosody(net *n, const tensor *x, const tensor *style)
{
    x = op_concat(n->graph, linear(n, named("bert_encoder"), x), style);
    for (int i = 0; i < DURATION_LSTMS; i++) {
        x = nn_two_way_lstm(n, named("predictor.text_encoder.lstms.%d", 2 * i), x);
        x = styled_layer_norm(n, named("predictor.text_encoder.lstms.%d", 2 * i + 1), x, style);
        x = op_concat(n->graph, x, style);
    }
    return x;
}

static utter_status record_text(kokoro_network *k, net *n)
{
    TRY(net_begin(n, &k->text));
    albert_input in = { op_input(n->graph, 1), .symbols = KOKORO_SYMBOLS,
                        .longest = KOKORO_MOST_IDS };
    in.positions = op_input(n->graph, 1);
    in.type = op_input_row(n->graph, 1);
    const tensor *style = op_input_row(n->graph, KOKORO_HALF_STYLE), *out[TEXT_OUTPUTS];

    out[TEXT_PROSODY] = encode_prosody(n, albert(n, named("bert"), in), style);
    const tensor *x = nn_two_way_lstm(n, named("predictor.lstm"), out[TEXT_PROSODY]);
    out[TEXT_DURATIONS] = linear(n, named("predictor.duration_proj.linear_layer"), x);
    out[TEXT_CONTENT] = encode_content(n, in.ids);
    for (int i = 0; i < TEXT_OUTPUTS; i++) {
        graph_output(n->graph, out[i]);
        k->widths[i] = out[i]->channels;
    }
    return graph_status(n->graph);
}

static const tensor *predict_curve(net *n, const char *curve, const tensor *x, const tensor *style)
{
    for (int i = 0; i < CURVE_BLOCKS; i++)
        x = styled_block(n, named("predictor.%s.%d", curve, i), x, style);
    return nn_conv(n, named("predictor.%s_proj", curve), x, 1);
}

static utter_status record_prosody(kokoro_network *k, net *n)
{
    TRY(net_begin(n, &k->prosody));
    const tensor *x = op_input(n->graph, k->widths[TEXT_PROSODY]);
    const tensor *style = op_input_row(n->graph, KOKORO_HALF_STYLE);
    x = nn_two_way_lstm(n, named("predictor.shared"), x);
    const tensor *pitch = predict_curve(n, "F0", x, style);
    graph_output(n->graph, op_concat(n->graph, pitch, predict_curve(n, "N", x, style)));
    return graph_status(n->graph);
}

/* ---- Sound ----------------------------------------------------------------------------------- */

static const tensor *halve(net *n, name layer, const tensor *curve)
{
    conv_weights w = net_read_conv(n, layer, 1, (conv_form){ .outputs = 1 });
    w.shape.stride = 2;
    return net_apply_conv(n, w, curve, (conv_extras){ 0 });
}

static const tensor *decode(net *n, const tensor *content, const tensor *curves,
                            const tensor *style, type_set types)
{
    graph *g = n->graph;
    const tensor *pitch = halve(n, named("decoder.F0_conv"), op_columns(g, curves, 0, 1));
    curves = op_concat(g, pitch, halve(n, named("decoder.N_conv"), op_columns(g, curves, 1, 1)));

    n->allowed = types;
    const tensor *x =
        styled_block(n, named("decoder.encode"), op_concat(g, content, curves), style);
    const tensor *reminder =
        op_concat(g, nn_conv(n, named("decoder.asr_res.0"), content, ANY_WIDTH), curves);
    for (int i = 0; i < DECODER_BLOCKS; i++)
        x = styled_block(n, named("decoder.decode.%d", i), op_concat(g, x, reminder), style);
    return x;
}

static const tensor *generate(net *n, const tensor *x, const tensor *source, const tensor *style,
                              kokoro_types types)
{
    const name root = named("decoder.generator");
    for (int stage = 0; stage < STAGES; stage++) {
        const bool is_last = stage == STAGES - 1;
        x = nn_conv(n, child(root, "ups.%d", stage), x, ANY_WIDTH, .transposed = true,
                    .strided = true, .before = LEAKY(0.1f));
        if (is_last) x = op_rearrange(n->graph, ROWS_LED_BY_MIRROR, x);
        const tensor *excited = nn_conv(n, child(root, "noise_convs.%d", stage), source,
                                        x->channels, .strided = !is_last);

        n->allowed = types.resblocks;
        x = styled_snake_block(n, child(root, "noise_res.%d", stage), excited, style, x, 0);
        const tensor *sum = NULL;
        for (int i = 0; i < RESBLOCKS; i++)
            sum = styled_snake_block(n, child(root, "resblocks.%d", stage * RESBLOCKS + i), x,
                                     style, sum, i == RESBLOCKS - 1 ? 1.0f / RESBLOCKS : 0);
        x = sum;
        n->allowed = types.decoder;
    }
    return nn_conv(n, child(root, "conv_post"), x, SPECTRUM_VALUES, .before = LEAKY(0.01f));
}

static utter_status record_sound(kokoro_network *k, net *n, kokoro_types types)
{
    TRY(net_begin(n, &k->sound));
    const tensor *content = op_input(n->graph, k->widths[TEXT_CONTENT]);
    const tensor *curves = op_input(n->graph, 2);
    const tensor *source = op_input(n->graph, SPECTRUM_VALUES);
    const tensor *style = op_input_row(n->graph, KOKORO_HALF_STYLE);
    const tensor *x = decode(n, content, curves, style, types.decoder);
    graph_output(n->graph, generate(n, x, source, style, types));

    const name merge = named("decoder.generator.m_source.l_linear");
    const conv_weights w = net_read_dense(n, merge, 1, HARMONICS);
    TRY(graph_status(n->graph));
    memcpy(k->mix.weights, w.weight, sizeof k->mix.weights);
    k->mix.bias = *w.bias;
    return UTTER_OK;
}

utter_status kokoro_network_load(kokoro_network *k, net *n, kokoro_types types)
{
    *k = (kokoro_network){ .backend = n->backend };
    n->allowed = IN_F32;
    TRY(record_text(k, n));
    TRY(record_prosody(k, n));
    TRY(record_sound(k, n, types));
    k->types = n->used;
    return UTTER_OK;
}

void kokoro_network_free(kokoro_network *k)
{
    graph_free(k->text);
    graph_free(k->prosody);
    graph_free(k->sound);
}
