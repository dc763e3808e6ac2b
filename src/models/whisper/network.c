/*   mel [3000][80 or 128] ─ two convolutions ─ + positions ─ encoder ─▶ audio [1500][width]
 *                                                                          │ cross-attention
 *   ids [T] ─ embeddings + positions ─ decoder ─ the embeddings, transposed ─▶ logits [T][V] */
#include "models/whisper/network.h"

#include "family/open.h"
#include "generate/language_model.h"
#include "generate/replay.h"
#include "models/whisper/features.h"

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

/* ---- Running --------------------------------------------------------------------------------- */

/* x has room for a spare row after its last. */
static utter_status add_audio_positions(const whisper *m, float *x, int positions)
{
    const matrix *table = &m->audio_positions;
    float *spare = x + (size_t)positions * table->inputs;
    for (int position = 0; position < positions; position++) {
        TRY(matrix_read_row(table, position, spare));
        for (int i = 0; i < table->inputs; i++)
            *x++ += spare[i];
    }
    return UTTER_OK;
}

static utter_status encode(const whisper *m, const float *mel, int positions,
                           const atomic_bool *cancel, buffer *audio)
{
    const size_t row_bytes = m->config.encoder.width * sizeof(float);
    buffer_set_size(audio, 0);
    TRY(buffer_reserve(audio, (positions + 1) * row_bytes));
    float *x = (float *)audio->data;
    const source frames = { (int64_t)FRAMES_PER_POSITION * positions, .data = mel };
    TRY(run_once(m->stem, m->encoder.backend, cancel, &frames, x, positions));
    TRY(add_audio_positions(m, x, positions));
    buffer_set_size(audio, positions * row_bytes);

    transformer_pass pass;
    utter_status status = transformer_pass_init(&pass, &m->encoder, cancel);
    if (status == UTTER_OK)
        status = transformer_run(&pass, &(sequence){ .rows = positions }, 1, x, NULL, x);
    transformer_pass_free(&pass);
    return status;
}

utter_status whisper_encode(const whisper *m, const float *mel, const atomic_bool *cancel,
                            buffer *audio)
{
    return encode(m, mel, m->config.audio_positions, cancel, audio);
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

/* ---- Loading --------------------------------------------------------------------------------- */

/* The encoder waits for arithmetic, and the decoder for memory. */
static const struct {
    stage_types stem, encoder, decoder, keys, head;
} STAGES = {
    .stem = { "stem", IN_Q16 | IN_BF16, IN_Q16 | IN_BF16, 0, 0 },
    .encoder = { "encoder", FOR_CONVOLUTIONS | IN_BF16, IN_Q16, IN_Q8 | IN_INT8, IN_Q8 | IN_INT8 },
    .decoder = { "", FOR_DECODING, IN_Q8 | IN_INT8, 0, IN_Q4 },
    .keys = { "", FOR_DECODING, IN_Q8 | IN_INT8, 0, 0 },
    .head = { "head", FOR_DECODING, IN_Q8, 0, 0 },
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

static utter_status record(void *model, net *n)
{
    whisper *m = model;
    const whisper_config *c = &m->config;
    const transformer_stack encoding = { &c->encoder, &ENCODER_NAMES, STAGES.encoder,
                                         STAGES.encoder, .layer = encoder_layer };
    transformer_stack decoding = { &c->decoder, &DECODER_NAMES, STAGES.decoder, STAGES.keys,
                                   .layer = decoder_layer };
    TRY(transformer_check_memory(m->file, n->backend,
                                 transformer_bytes(&encoding, n->precision, false) +
                                     transformer_bytes(&decoding, n->precision, false)));

    n->allowed = net_stage(n, STAGES.stem);
    TRY(record_stem(m, n));
    refuse_more_layers(n, &encoding);
    refuse_more_layers(n, &decoding);
    n->allowed = net_stage(n, STAGES.head);
    TRY(load_head(m, n));
    TRY(transformer_load(&m->encoder, n, &encoding));
    TRY(transformer_load(&m->decoder.body, n, &decoding));
    decoding.config = c;
    TRY(transformer_load(&m->queries, n, &decoding));
    return record_alignment_keys(m, n);
}

/* The probe's window is a seventh of the usual one, and its made-up speech fills most of that. */
enum { PROBE_POSITIONS = 216, PROBE_STEPS = 32 };

static utter_status hear_probe(const whisper *m, int positions, buffer *audio)
{
    mel_window window = { m->config.bands, .frames = FRAMES_PER_POSITION * positions };
    const size_t count = (size_t)DIV_UP(window.frames * 3, 4) * WHISPER_HOP;
    buffer samples = { 0 };
    flow *sound = NULL;
    utter_status status = probe_babble(WHISPER_RATE, count, &samples);
    if (status == UTTER_OK) status = flow_from_array(&sound, samples.data, count, 1);
    if (status == UTTER_OK) status = mel_window_fill(&window, sound);
    if (status == UTTER_OK)
        status = encode(m, (const float *)window.mel.data, positions, NULL, audio);
    mel_window_free(&window);
    flow_free(sound);
    buffer_free(&samples);
    return status;
}

static utter_status start_probe(const void *model, branch *b, int index)
{
    (void)index;
    const whisper *m = model;
    const int positions = MIN(PROBE_POSITIONS, m->config.audio_positions);
    buffer audio = { 0 };
    utter_status status = hear_probe(m, positions, &audio);
    if (status == UTTER_OK)
        status = branch_set_context(b, &m->decoder, (const float *)audio.data, positions, NULL);
    buffer_free(&audio);
    TRY(status);

    const special_tokens *t = &m->config.tokens;
    const int32_t english[] = { t->start, t->start + 1, t->transcribe };
    TRY(whisper_add_tokens(m, b, english, m->config.is_multilingual ? COUNT_OF(english) : 1));
    return whisper_add_tokens(m, b, &t->no_timestamps, 1);
}

static utter_status add_probe_step(const void *model, branch *b, const int32_t *id, int step)
{
    (void)step;
    return whisper_add_tokens(model, b, id, 1);
}

static replay probe_of(const whisper *m)
{
    const int steps = MIN(PROBE_STEPS, m->config.text_positions / 2);
    return (replay){ &m->decoder,          m, 0,           steps,         1,
                     m->config.tokens.end, 0, start_probe, add_probe_step };
}

static utter_status generate_probe(void *model, buffer *ids)
{
    const replay r = probe_of(model);
    return replay_generate(&r, ids, NULL);
}

static utter_status probe(void *model, const buffer *ids, probe_output *out)
{
    const replay r = probe_of(model);
    return replay_logits(&r, ids, out);
}

utter_status whisper_network_load(whisper *m, const model_source *from)
{
    static const measured_network network = { "model", OUTPUT_LOGITS, record, probe,
                                              generate_probe };
    TRY(weights_open(from->paths[LM_PART_MODEL], &m->file));
    buffer tied = { 0 };
    net n = source_net(from, m->file);
    n.tied = &tied;
    const utter_status status = net_record_measured(&n, &network, m);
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
