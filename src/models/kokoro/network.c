#include "models/kokoro/network.h"

#include <math.h>
#include <string.h>

#include "nn/transformer.h"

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

/* ---- ALBERT (Lan et al. 2020) ---------------------------------------------------------------- */

typedef struct {
    const tensor *ids, *positions, *type; /* The last is one row, for all tokens. */
    int symbols, longest;                 /* the least entries for the first two */
} albert_input;

enum { PASSES = 12, HEAD_DIM = 64 };
#define ALBERT_EPSILON 1e-12f

static const transformer_names ALBERT = {
    .layers = "bert.layer",
    .unnumbered = true,
    .q = "attention.query",
    .k = "attention.key",
    .v = "attention.value",
    .attention_out = "attention.dense",
    .attention_norm = "attention.LayerNorm",
    .up = "ffn",
    .down = "ffn_output",
    .mlp_norm = "full_layer_layer_norm",
};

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
    return nn_layer_norm(n, child(root, "LayerNorm.weight"), child(root, "LayerNorm.bias"), x,
                         ALBERT_EPSILON);
}

/* BERT's layer, with each norm after its residual. */
static const tensor *albert_layer(const transformer_builder *b, const tensor *x)
{
    const tensor *h = nn_self_attention(b, x, .causal = false); /* [T][heads * 64] */
    x = nn_norm(b, ALBERT.attention_norm, nn_attention_out(b, ALBERT.attention_out, h, x));
    return nn_norm(b, ALBERT.mlp_norm, nn_mlp(b, x, x)); /* GELU, through [T][hidden] */
}

/* Every pass has the same weights. */
static const tensor *albert(net *n, albert_input in)
{
    const tensor *x = embed(n, named("bert.embeddings"), in);
    x = nn_dense(n, named("bert.encoder.embedding_hidden_mapping_in"), x, ANY_WIDTH);

    transformer_shape shape = multi_head_shape(x->channels, HEAD_DIM);
    shape.epsilon = ALBERT_EPSILON;
    shape.activation = ACTIVATION(ACT_GELU_TANH);
    const transformer_builder b = { n, &shape, &ALBERT, .key_types = n->allowed };
    buffer tied = { 0 };
    n->tied = &tied;
    for (int pass = 0; pass < PASSES; pass++)
        x = albert_layer(&b, x);
    n->tied = NULL;
    buffer_free(&tied);
    return x;
}

/* ---- StyleTTS 2's layers, whose norms take their scale and shift from a row of style --------- */

#define EPSILON 1e-5f

typedef struct {
    const tensor *scale, *shift;
} modulation;

/* The maker scales by 1 + gamma; the 1 goes into the bias. */
static modulation modulation_for(net *n, name layer, const tensor *style, int width)
{
    const conv_weights w = net_read_dense(n, child(layer, "fc"), 2 * width, style->channels);
    for (int c = 0; w.bias && c < width; c++)
        w.bias[c] += 1;
    const type_set allowed = n->allowed;
    n->allowed = TYPE_BIT(TYPE_F32);
    const tensor *both = net_apply_conv(n, w, style, (conv_extras){ 0 });
    n->allowed = allowed;
    const tensor *scale = op_columns(n->graph, both, 0, width);
    return (modulation){ scale, op_columns(n->graph, both, width, width) };
}

static const tensor *styled_layer_norm(net *n, name layer, const tensor *x, const tensor *style)
{
    const modulation m = modulation_for(n, layer, style, x->channels);
    return nn_adaptive_norm(n, x, m.scale, m.shift, EPSILON);
}

/* AdaIN, and what `after` says. The published norms have no gain of their own, but a model that
 * is saved by the maker's classes has. */
static const tensor *instance_norm(net *n, name layer, const tensor *x, const tensor *style,
                                   time_norm_layer after)
{
    after.epsilon = EPSILON;
    after.width = 1;
    if (net_has(n, child(layer, "norm.weight"))) {
        after.gain = net_load_vector(n, child(layer, "norm.weight"), x->channels);
        after.bias = net_load_vector(n, child(layer, "norm.bias"), x->channels);
    }
    const modulation m = modulation_for(n, layer, style, x->channels);
    return op_time_norm(n->graph, &after, x, m.scale, m.shift);
}

/* Two convolutions beside a shortcut. With a `pool` layer, it doubles the rows. */
static const tensor *styled_block(net *n, name layer, const tensor *x, const tensor *style)
{
    const time_norm_layer leaky = { .then = LEAKY(0.2f) };
    const bool doubles = conv_kernel(n->file, child(layer, "pool"));
    const tensor *y = instance_norm(n, child(layer, "norm1"), x, style, leaky);
    if (doubles) y = nn_depthwise_doubling(n, child(layer, "pool"), y);
    y = nn_conv(n, child(layer, "conv1"), y, ANY_WIDTH);
    y = instance_norm(n, child(layer, "norm2"), y, style, leaky);

    if (x->channels != y->channels)
        x = nn_conv(n, child(layer, "conv1x1"), x, y->channels, .no_bias = true);
    if (doubles) x = op_rearrange(n->graph, ROWS_DOUBLED, x);
    return nn_conv(n, child(layer, "conv2"), y, y->channels, .add = x, .scale = (float)M_SQRT1_2);
}

static const tensor *snake_norm(net *n, name layer, int side, int pair, const tensor *x,
                                const tensor *style)
{
    const snake_layer snake =
        net_load_snake(n, child(layer, "alpha%d.%d", side, pair), x->channels);
    return instance_norm(n, child(layer, "adain%d.%d", side, pair), x, style,
                         (time_norm_layer){ .snake = snake });
}

/* Three dilated pairs of convolutions, with snakes. It gives (their result + `add`) * `scale`, in
 * which NULL and 0 are left out. */
static const tensor *styled_snake_block(net *n, name layer, const tensor *x, const tensor *style,
                                        const tensor *add, float scale)
{
    enum { PAIRS = 3 };
    for (int pair = 0; pair < PAIRS; pair++) {
        const bool is_last = pair == PAIRS - 1;
        const tensor *y = snake_norm(n, layer, 1, pair, x, style);
        y = nn_conv(n, child(layer, "convs1.%d", pair), y, x->channels, .dilation = 2 * pair + 1);
        y = snake_norm(n, layer, 2, pair, y, style);
        x = nn_conv(n, child(layer, "convs2.%d", pair), y, x->channels, .add = x,
                    .add_too = is_last ? add : NULL, .scale = is_last ? scale : 0);
    }
    return x;
}

/* ---- Text and prosody ------------------------------------------------------------------------ */

static const tensor *encode_content(net *n, const tensor *ids)
{
    const tensor *x = look_up(n, named("text_encoder.embedding"), ids, KOKORO_SYMBOLS);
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
    x = op_concat(n->graph, nn_dense(n, named("bert_encoder"), x, ANY_WIDTH), style);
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

    out[TEXT_PROSODY] = encode_prosody(n, albert(n, in), style);
    const tensor *x = nn_two_way_lstm(n, named("predictor.lstm"), out[TEXT_PROSODY]);
    out[TEXT_DURATIONS] = nn_dense(n, named("predictor.duration_proj.linear_layer"), x, ANY_WIDTH);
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
    return net_output(n, op_concat(n->graph, pitch, predict_curve(n, "N", x, style)));
}

/* ---- Sound ----------------------------------------------------------------------------------- */

/* Only the residual blocks, which are most of the work, have the margin for int8. */
const stage_types KOKORO_DECODER = { "decoder", IN_Q16, .usual = IN_F32 | IN_Q16 };

static const tensor *halve(net *n, name layer, const tensor *curve)
{
    conv_weights w = net_read_conv(n, layer, 1, (conv_form){ .outputs = 1 });
    w.shape.stride = 2;
    return net_apply_conv(n, w, curve, (conv_extras){ 0 });
}

static const tensor *decode(net *n, const tensor *content, const tensor *curves,
                            const tensor *style)
{
    graph *g = n->graph;
    const tensor *pitch = halve(n, named("decoder.F0_conv"), op_columns(g, curves, 0, 1));
    curves = op_concat(g, pitch, halve(n, named("decoder.N_conv"), op_columns(g, curves, 1, 1)));

    n->allowed = net_stage(n, KOKORO_DECODER);
    const tensor *x =
        styled_block(n, named("decoder.encode"), op_concat(g, content, curves), style);
    const tensor *reminder =
        op_concat(g, nn_conv(n, named("decoder.asr_res.0"), content, ANY_WIDTH), curves);
    for (int i = 0; i < DECODER_BLOCKS; i++)
        x = styled_block(n, named("decoder.decode.%d", i), op_concat(g, x, reminder), style);
    return x;
}

static const tensor *generate(net *n, const tensor *x, const tensor *excitation,
                              const tensor *style)
{
    const name root = named("decoder.generator");
    const type_set usual = n->allowed;
    for (int stage = 0; stage < STAGES; stage++) {
        const bool is_last = stage == STAGES - 1;
        x = nn_conv(n, child(root, "ups.%d", stage), x, ANY_WIDTH, .transposed = true,
                    .strided = true, .before = LEAKY(0.1f));
        if (is_last) x = op_rearrange(n->graph, ROWS_LED_BY_MIRROR, x);
        const tensor *excited = nn_conv(n, child(root, "noise_convs.%d", stage), excitation,
                                        x->channels, .strided = !is_last);

        const name blocks = named("blocks.%d", stage);
        n->allowed =
            net_stage(n, (stage_types){ blocks.text, FOR_CONVOLUTIONS, .usual = IN_F32 | IN_Q16 });
        x = styled_snake_block(n, child(root, "noise_res.%d", stage), excited, style, x, 0);
        const tensor *sum = NULL;
        for (int i = 0; i < RESBLOCKS; i++)
            sum = styled_snake_block(n, child(root, "resblocks.%d", stage * RESBLOCKS + i), x,
                                     style, sum, i == RESBLOCKS - 1 ? 1.0f / RESBLOCKS : 0);
        x = sum;
        n->allowed = usual;
    }
    return nn_conv(n, child(root, "conv_post"), x, SPECTRUM_VALUES, .before = LEAKY(0.01f));
}

utter_status kokoro_load_sound(kokoro_network *k, net *n)
{
    TRY(net_begin(n, &k->sound));
    const tensor *content = op_input(n->graph, k->widths[TEXT_CONTENT]);
    const tensor *curves = op_input(n->graph, 2);
    const tensor *excitation = op_input(n->graph, SPECTRUM_VALUES);
    const tensor *style = op_input_row(n->graph, KOKORO_HALF_STYLE);
    n->few_rows = true;
    const tensor *x = decode(n, content, curves, style);
    n->few_rows = false;
    graph_output(n->graph, generate(n, x, excitation, style));

    const name merge = named("decoder.generator.m_source.l_linear");
    const conv_weights w = net_read_dense(n, merge, 1, HARMONICS);
    TRY(graph_status(n->graph));
    memcpy(k->mix.weights, w.weight, sizeof k->mix.weights);
    k->mix.bias = *w.bias;
    return UTTER_OK;
}

utter_status kokoro_load_prosody(kokoro_network *k, net *n)
{
    *k = (kokoro_network){ .backend = n->backend };
    n->allowed = IN_F32;
    n->few_rows = true;
    TRY(record_text(k, n));
    return record_prosody(k, n);
}

void kokoro_network_free(kokoro_network *k)
{
    graph_free(k->text);
    graph_free(k->prosody);
    graph_free(k->sound);
}
