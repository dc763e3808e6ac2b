/* The diffusion transformer (Peebles and Xie 2023), as the velocity of a rectified flow. A token is
 * two frames, each of a source, a mask and x. */
#include <string.h>

#include "models/acestep/song.h"

/* A layer has a shift, a scale and a gate for attention, and as many for the MLP. */
enum { PATCH = 2, MODULATIONS = 6 };

typedef struct {
    const song *song;
    transformer body;
    row_table learned; /* [MODULATIONS * layers + 2][width], to which the time's rows are added */
    row_table bias;

    /* The working memory of passes. */
    transformer_pass pass;
    kv_cache *contexts[CONTEXTS];
    row_table modulations, tokens, out;
} dit;

/* ---- The network ----------------------------------------------------------------------------- */

static const stage_types TYPES = { NULL, IN_Q16 | IN_INT8, IN_Q16, IN_Q8 | IN_INT8, IN_Q4 };

static const transformer_names NAMES = {
    .layers = "decoder.layers",
    .final_norm = "decoder.norm_out",
    .attention_norm = "self_attn_norm",
    .q = "self_attn.q_proj",
    .k = "self_attn.k_proj",
    .v = "self_attn.v_proj",
    .q_norm = "self_attn.q_norm",
    .k_norm = "self_attn.k_norm",
    .attention_out = "self_attn.o_proj",
    .cross_norm = "cross_attn_norm",
    .cross_q = "cross_attn.q_proj",
    .cross_k = "cross_attn.k_proj",
    .cross_v = "cross_attn.v_proj",
    .cross_q_norm = "cross_attn.q_norm",
    .cross_k_norm = "cross_attn.k_norm",
    .cross_out = "cross_attn.o_proj",
    .mlp_norm = "mlp_norm",
    .gate = "mlp.gate_proj",
    .up = "mlp.up_proj",
    .down = "mlp.down_proj",
};

static const tensor *modulation(const transformer_builder *b, int index)
{
    const int width = b->shape->width;
    return op_columns(b->net->graph, b->row, (b->layer * MODULATIONS + index) * width, width);
}

static const tensor *shift_and_scale(const transformer_builder *b, int index, const tensor *x)
{
    return op_modulate(b->net->graph, x, modulation(b, index + 1), modulation(b, index));
}

static const tensor *dit_layer(const transformer_builder *b, const tensor *x)
{
    const int window = ((const acestep_config *)b->config)->window;
    const tensor *h = shift_and_scale(b, 0, nn_norm(b, NAMES.attention_norm, x));
    h = nn_self_attention(b, h, .q_norm = NAMES.q_norm, .k_norm = NAMES.k_norm, .rope = b->rope,
                          .window = b->layer % 2 ? 0 : window);
    h = nn_attention_out(b, NAMES.attention_out, h, NULL);
    x = op_modulate(b->net->graph, h, modulation(b, 2), x);

    h = nn_cross_attention(b, nn_norm(b, NAMES.cross_norm, x), NULL);
    x = nn_attention_out(b, NAMES.cross_out, h, x);

    h = nn_mlp(b, shift_and_scale(b, 3, nn_norm(b, NAMES.mlp_norm, x)), NULL);
    return op_modulate(b->net->graph, h, modulation(b, 5), x);
}

/* The two convolutions have a stride of their size, so they are matrices over [channel][frame].
 * They are small, and stay in f32. */
static const tensor *patch_in(const transformer_builder *b, const tensor *x)
{
    net *n = b->net;
    int shape[] = { b->shape->width, x->channels / PATCH, PATCH };
    const conv_weights w = { { x->channels, shape[0], .taps = 1, .stride = 1, .dilation = 1 },
                             net_read(n, named("decoder.proj_in.1.weight"), 3, shape),
                             net_read_second(n, named("decoder.proj_in.1.bias"), 1, shape) };
    const type_set usual = n->allowed;
    n->allowed = IN_F32;
    x = net_apply_conv(n, w, x, (conv_extras){ 0 });
    n->allowed = usual;
    return x;
}

static const tensor *patch_out(const transformer_builder *b, const tensor *x)
{
    net *n = b->net;
    n->allowed = IN_F32;
    n->inputs_first = true;
    const matrix m =
        net_matrix(n, named("decoder.proj_out.1"), b->shape->input_width / 3, x->channels, false);
    n->inputs_first = false;
    return nn_linear(n, m, shift_and_scale(b, 0, x), (conv_extras){ 0 });
}

static utter_status record(void *model, net *n)
{
    dit *d = model;
    const acestep_config *config = &d->song->checkpoint.config;
    transformer_shape shape;
    TRY(qwen3_measure(&shape, n, &NAMES, d->learned.width, config));
    shape.context_width = shape.width;
    shape.context_heads = shape.heads;
    shape.context_kv_heads = shape.kv_heads;
    shape.input_width = 3 * PATCH * d->song->width;
    shape.row_width = (MODULATIONS * shape.layers + 2) * shape.width;
    const transformer_stack stack = {
        &shape, &NAMES, TYPES, TYPES, dit_layer, config, .before = patch_in, .after = patch_out
    };
    const double bytes = transformer_bytes(&stack, n->precision, false);
    TRY(transformer_check_memory(n->file, n->backend, bytes));
    TRY(transformer_load(&d->body, n, &stack));

    for (int i = 0; i < shape.layers; i++)
        TRY(append_learned(n, transformer_module(&NAMES, i, "scale_shift_table"), MODULATIONS,
                           &d->learned));
    TRY(append_learned(n, named("decoder.scale_shift_table"), 2, &d->learned));
    return append_learned(n, named("decoder.proj_out.1.bias"), 1, &d->bias);
}

/* ---- A pass ---------------------------------------------------------------------------------- */

/* Each scale, which is the second of a shift, a scale and a gate, is stored less 1. */
static utter_status modulate(dit *d, const float *time)
{
    const size_t width = d->learned.width, rows = table_length(&d->learned);
    TRY(table_resize(&d->modulations, rows, (int)width));
    for (size_t row = 0; row < rows; row++) {
        const float *added = time + (row < rows - 2 ? row % MODULATIONS : MODULATIONS) * width;
        float *out = table_at(&d->modulations, row);
        for (size_t c = 0; c < width; c++)
            out[c] = table_at(&d->learned, row)[c] + added[c] + (float)(row % 3 == 1);
    }
    d->pass.row = table_at(&d->modulations, 0);
    return UTTER_OK;
}

/* The mask is 1 in the frames to be made. An odd last frame is followed by zeros. */
static void lay_out_tokens(dit *d, bool sees_source, const float *x)
{
    const song *s = d->song;
    const size_t width = s->width;
    const row_table *seen = s->hints.width ? &s->hints : &s->source;
    memset(d->tokens.values.data, 0, d->tokens.values.size);
    for (int frame = 0; frame < s->flow.frames; frame++) {
        const bool is_made = frame >= s->flow.first && frame < s->flow.end;
        const bool is_hidden = !sees_source || (s->task == TASK_REPAINT && is_made);
        const float *given = is_hidden ? s->silence + frame * width : table_at(seen, frame);
        float *token = table_at(&d->tokens, frame / PATCH) + frame % PATCH;
        for (size_t c = 0; c < width; c++) {
            token[c * PATCH] = given[c];
            token[(width + c) * PATCH] = is_made;
            token[(2 * width + c) * PATCH] = x[frame * width + c];
        }
    }
}

/* A context's keys and values are made at its first use. v may be x. */
static utter_status estimate(dit *d, int step, int context, const float *x, float *v)
{
    const song *s = d->song;
    const row_span rows = s->contexts[context];
    if (!d->pass.body) TRY(transformer_pass_init(&d->pass, &d->body, NULL));
    if (!d->contexts[context])
        TRY(transformer_context(&d->pass, table_at(&s->conditions, rows.first), rows.count,
                                &d->contexts[context]));
    sequence all = { DIV_UP(s->flow.frames, PATCH), .context = d->contexts[context],
                     .context_rows = rows.count };
    TRY(table_resize(&d->tokens, all.rows, d->body.shape.input_width));
    TRY(table_resize(&d->out, all.rows, PATCH * s->width));
    TRY(modulate(d, table_at(&s->times, step)));
    lay_out_tokens(d, step < s->cover_steps, x);
    TRY(transformer_run(&d->pass, &all, 1, table_at(&d->tokens, 0), NULL, table_at(&d->out, 0)));
    for (int frame = 0; frame < s->flow.frames; frame++)
        for (int c = 0; c < s->width; c++)
            *v++ = table_at(&d->out, frame / PATCH)[c * PATCH + frame % PATCH] +
                   table_at(&d->bias, 0)[c];
    return UTTER_OK;
}

static void end_passes(dit *d)
{
    transformer_pass_free(&d->pass);
    for (int i = 0; d->body.backend && i < CONTEXTS; i++)
        d->body.backend->cache_free(d->body.backend, d->contexts[i]);
    buffer_free(&d->modulations.values);
    buffer_free(&d->tokens.values);
    buffer_free(&d->out.values);
}

/* One step of the shortest song, with nothing of the request in it. */
static utter_status probe(void *model, const buffer *input, probe_output *out)
{
    (void)input;
    const dit *network = model;
    song s = *network->song;
    s.flow.first = 0;
    s.flow.frames = s.flow.end = FEWEST_FRAMES;
    row_table x = { 0 };
    TRY(table_resize(&x, FEWEST_FRAMES, s.width));
    out->values = x.values;
    random_normal(0, 0, (size_t)FEWEST_FRAMES * s.width, table_at(&x, 0));
    for (int i = 0; i < FEWEST_FRAMES * s.width; i++)
        table_at(&x, 0)[i] = PROBE_TIME * table_at(&x, 0)[i] + (1 - PROBE_TIME) * s.silence[i];
    dit d = { &s, network->body, network->learned, .bias = network->bias };
    const utter_status status =
        estimate(&d, s.flow.steps, PROBE_CONTEXT, table_at(&x, 0), table_at(&x, 0));
    end_passes(&d);
    return status;
}

/* ---- All steps ------------------------------------------------------------------------------- */

/* The branches of guidance run one after the other, as a pass waits for arithmetic and not for the
 * weights. */
static utter_status velocity(void *user, int step, bool unguided, const float *x, float *v)
{
    const song *s = ((dit *)user)->song;
    TRY(song_progress(s, "diffusion", step, s->flow.steps));
    const int context = step < s->cover_steps ? FIRST_CONTEXT : SECOND_CONTEXT;
    return estimate(user, step, unguided ? NULL_CONTEXT : context, x, v);
}

static utter_status denoise(song *s, dit *d, net *n)
{
    static const measured_network network = { "dit", OUTPUT_VALUES, record, .probe = probe };
    rectified_flow *f = &s->flow;
    TRY(song_progress(s, "loading", 0, 1));
    TRY(net_record_measured(n, &network, d));
    TRY(table_resize(&s->latents, f->frames, s->width));
    f->noise = table_at(&s->noise, 0);
    f->source = table_at(&s->source, 0);
    TRY(solver_run(f, velocity, d, table_at(&s->latents, 0)));
    TRY(table_resize(&s->latents, s->frames, s->width));
    return song_progress(s, "diffusion", f->steps, f->steps);
}

utter_status song_denoise(song *s, net *n)
{
    dit d = { s, .learned.width = s->dit_width, .bias.width = s->width };
    n->file = s->checkpoint.tokenizer.file;
    const utter_status status = denoise(s, &d, n);
    end_passes(&d);
    transformer_free(&d.body);
    buffer_free(&d.learned.values);
    buffer_free(&d.bias.values);
    return status;
}
