/*   mel [3000][80 or 128] ─ two convolutions ─ + positions ─ encoder ─▶ audio [1500][width]
 *                                                                          │ cross-attention
 *   ids [T] ─ embeddings + positions ─ decoder ─ the embeddings, transposed ─▶ logits [T][V] */
#include "models/whisper/network.h"

#include "generate/language_model.h"
#include "nn/precision.h"

/* ---- The layers ------------------------------------------------------------------------------ */

#define LAYER_NAMES                                                                                \
    .attention_norm = "self_attn_layer_norm", .q = "self_attn.q_proj", .k = "self_attn.k_proj",    \
    .v = "self_attn.v_proj", .attention_out = "self_attn.out_proj",                                \
    .mlp_norm = "final_layer_norm", .up = "fc1", .down = "fc2"

static const transformer_names ENCODER_NAMES = {
    .layers = "model.encoder.layers",
    .final_norm = "model.encoder.layer_norm",
    LAYER_NAMES,
};

static const transformer_names DECODER_NAMES = {
    .layers = "model.decoder.layers",
    .final_norm = "model.decoder.layer_norm",
    LAYER_NAMES,
    .cross_norm = "encoder_attn_layer_norm",
    .cross_q = "encoder_attn.q_proj",
    .cross_k = "encoder_attn.k_proj",
    .cross_v = "encoder_attn.v_proj",
    .cross_out = "encoder_attn.out_proj",
};

/* Radford et al. 2022, section 2.2: two convolutions of width 3, each followed by GELU. */
static utter_status record_stem(whisper *m, net *n)
{
    const int width = m->config.encoder.width;
    TRY(net_begin(n, &m->stem));
    const tensor *x = op_input(n->graph, m->config.bands);  /* [2 P][bands] */
    x = nn_conv(n, named("model.encoder.conv1"), x, width); /* [2 P][width] */
    conv_weights halving =
        net_read_conv(n, named("model.encoder.conv2"), width, (conv_form){ .outputs = width });
    halving.shape.stride = FRAMES_PER_POSITION;
    x = net_apply_conv(n, halving, x, (conv_extras){ .before = ACTIVATION(ACT_GELU) });
    return net_output(n, op_activate(n->graph, ACTIVATION(ACT_GELU), x)); /* [P][width] */
}

/* The layers of Vaswani et al. 2017, with the norm before each block. */
static const tensor *encoder_layer(const transformer_builder *b, const tensor *x)
{
    const tensor *h = nn_norm(b, b->names->attention_norm, x); /* [P][width] */
    h = nn_self_attention(b, h, .causal = false);
    x = nn_attention_out(b, b->names->attention_out, h, x);
    return nn_mlp(b, nn_norm(b, b->names->mlp_norm, x), x); /* through [P][hidden] */
}

/* Makes an output of each of a layer's alignment heads, from the projection `module`. */
static void output_alignment_heads(net *n, const whisper_config *c, int layer, const char *module,
                                   bool biased, const tensor *x)
{
    const int width = c->decoder.width, head_dim = c->decoder.head_dim;
    buffer *tied = n->tied;
    n->tied = NULL; /* The first head would be taken for the whole matrix. */
    for (int i = 0; i < c->alignment_head_count; i++) {
        const alignment_head *h = &c->alignment_heads[i];
        if (h->layer != layer) continue;
        const matrix all =
            net_matrix(n, transformer_module(&DECODER_NAMES, layer, module), width, width, biased);
        const matrix one = matrix_pick(all, h->head * head_dim, 1, head_dim, 0);
        graph_output(n->graph, nn_linear(n, one, x, (conv_extras){ 0 }));
    }
    n->tied = tied;
}

/* b->config is NULL, but in the graph that gives the queries of the alignment heads. */
static const tensor *decoder_layer(const transformer_builder *b, const tensor *x)
{
    const tensor *h = nn_norm(b, b->names->attention_norm, x); /* [T][width] */
    h = nn_self_attention(b, h, .causal = true);
    x = nn_attention_out(b, b->names->attention_out, h, x);

    h = nn_norm(b, b->names->cross_norm, x);
    if (b->config) output_alignment_heads(b->net, b->config, b->layer, b->names->cross_q, true, h);
    x = nn_attention_out(b, b->names->cross_out, nn_cross_attention(b, h, NULL), x);

    return nn_mlp(b, nn_norm(b, b->names->mlp_norm, x), x); /* through [T][hidden] */
}

static utter_status record_alignment_keys(whisper *m, net *n)
{
    const whisper_config *c = &m->config;
    TRY(net_begin(n, &m->keys));
    const tensor *audio = op_input(n->graph, c->decoder.width);
    for (int layer = 0; layer < c->decoder.layers; layer++)
        output_alignment_heads(n, c, layer, DECODER_NAMES.cross_k, false, audio);
    return graph_status(n->graph);
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* The encoder waits for arithmetic, and the decoder for memory. */
static const struct {
    stage_types stem, encoder, decoder, keys, head;
} STAGES = {
    .stem = { IN_Q16 | IN_BF16, 0, 0 },
    .encoder = { IN_Q16 | IN_BF16 | IN_INT8, IN_Q8 | IN_INT8, IN_Q8 | IN_INT8 },
    .decoder = { IN_Q8 | IN_INT8, 0, IN_Q4 },
    .keys = { IN_Q8 | IN_INT8, 0, 0 },
    .head = { IN_Q8, 0, 0 },
};

static void refuse_more_layers(net *n, const transformer_stack *stack)
{
    const int layers = stack->shape->layers;
    if (net_has(n, child(transformer_module(stack->names, layers, stack->names->q), "weight")))
        net_refuse(n, "has more layers than the %d of its settings", layers);
}

static utter_status load_head(whisper *m, net *n)
{
    const whisper_config *c = &m->config;
    const int width = c->decoder.width;
    m->embeddings = net_matrix(n, named("model.decoder.embed_tokens"), c->vocabulary, width, false);
    m->text_positions =
        net_matrix(n, named("model.decoder.embed_positions"), c->text_positions, width, false);
    m->audio_positions =
        net_matrix(n, named("model.encoder.embed_positions"), c->audio_positions, width, false);
    const matrix output = net_has(n, named("proj_out.weight"))
                              ? net_matrix(n, named("proj_out"), c->vocabulary, width, false)
                              : m->embeddings;
    TRY(graph_status(n->graph));
    return decoder_load_head(&m->decoder, n, 0, output);
}

static utter_status record(whisper *m, net *n, utter_precision precision)
{
    const whisper_config *c = &m->config;
    const transformer_stack encoding = { &c->encoder, &ENCODER_NAMES, STAGES.encoder,
                                         STAGES.encoder, .layer = encoder_layer };
    transformer_stack decoding = { &c->decoder, &DECODER_NAMES, STAGES.decoder, STAGES.keys,
                                   .layer = decoder_layer };
    TRY(transformer_check_memory(m->file, n->backend,
                                 transformer_bytes(&encoding, precision, false) +
                                     transformer_bytes(&decoding, precision, false)));

    n->allowed = stage_allowed(STAGES.stem, precision);
    TRY(record_stem(m, n));
    refuse_more_layers(n, &encoding);
    refuse_more_layers(n, &decoding);
    n->allowed = stage_allowed(STAGES.head, precision);
    TRY(load_head(m, n));
    TRY(transformer_load(&m->encoder, n, &encoding, precision));
    TRY(transformer_load(&m->decoder.body, n, &decoding, precision));
    decoding.config = c;
    TRY(transformer_load(&m->queries, n, &decoding, precision));
    return record_alignment_keys(m, n);
}

utter_status whisper_network_load(whisper *m, const model_source *from)
{
    TRY(weights_open(from->paths[LM_PART_MODEL], &m->file));
    buffer tied = { 0 };
    net n = { m->file, from->backend, .tied = &tied };
    const utter_status status = record(m, &n, from->precision);
    m->shared.types = n.used;
    net_finish(&n);
    buffer_free(&tied);
    return status == UTTER_OK ? scheduler_new(&m->decoder, &m->scheduler) : status;
}

void whisper_network_free(whisper *m)
{
    scheduler_free(m->scheduler);
    graph_free(m->stem);
    graph_free(m->keys);
    transformer_free(&m->encoder);
    transformer_free(&m->queries);
    decoder_free(&m->decoder);
    weights_close(m->file);
}

/* ---- Running --------------------------------------------------------------------------------- */

/* x has room for a spare row after its last. */
static utter_status add_audio_positions(const whisper *m, float *x)
{
    const matrix *table = &m->audio_positions;
    float *spare = x + (size_t)table->outputs * table->inputs;
    for (int position = 0; position < table->outputs; position++) {
        TRY(matrix_read_row(table, position, spare));
        for (int i = 0; i < table->inputs; i++)
            *x++ += spare[i];
    }
    return UTTER_OK;
}

utter_status whisper_encode(const whisper *m, const float *mel, const atomic_bool *cancel,
                            buffer *audio)
{
    const int positions = m->config.audio_positions;
    const size_t row_bytes = m->config.encoder.width * sizeof(float);
    buffer_set_size(audio, 0);
    TRY(buffer_reserve(audio, (positions + 1) * row_bytes));
    float *x = (float *)audio->data;
    const source frames = { (int64_t)FRAMES_PER_POSITION * positions, .data = mel };
    TRY(run_once(m->stem, m->encoder.backend, cancel, &frames, x, positions));
    TRY(add_audio_positions(m, x));
    buffer_set_size(audio, positions * row_bytes);

    transformer_pass pass;
    utter_status status = transformer_pass_init(&pass, &m->encoder, cancel);
    if (status == UTTER_OK)
        status = transformer_run(&pass, &(sequence){ .rows = positions }, 1, x, NULL, x);
    transformer_pass_free(&pass);
    return status;
}

utter_status whisper_add_tokens(const whisper *m, branch *b, const int32_t *ids, int count)
{
    for (int i = 0; i < count; i++) {
        const int32_t position = b->position;
        TRY(branch_add_token(b, &m->embeddings, ids[i]));
        TRY(branch_sum_token(b, &m->text_positions, position));
    }
    return UTTER_OK;
}
