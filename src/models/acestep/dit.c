/* The diffusion transformer (Peebles and Xie 2023), as the velocity of a rectified flow. A token is
 * two frames, each of a source, a mask and x. */
#include <string.h>

#include "models/acestep/song.h"

enum {
    PATCH = 2,
    MODULATIONS = 6
}; /* A shift, a scale and a gate for attention, and for the MLP. */
enum { FIRST_CONTEXT, SECOND_CONTEXT, NULL_CONTEXT, CONTEXTS };

typedef struct {
    song *song;
    transformer body;
    transformer_pass pass;
    sequence branches[CONTEXTS];
    kv_cache *contexts[CONTEXTS];
    row_table learned,
        modulations; /* [MODULATIONS * layers + 2][width], before and after the time's */
    row_table bias, tokens, out;
} dit;

/* ---- The network ----------------------------------------------------------------------------- */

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

/* The two convolutions have a stride of their size, so they are matrices over [channel][frame]. */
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
    n->inputs_first = true;
    const matrix m =
        net_matrix(n, named("decoder.proj_out.1"), b->shape->input_width / 3, x->channels, false);
    n->inputs_first = false;
    return nn_linear(n, m, shift_and_scale(b, 0, x), (conv_extras){ 0 });
}

static utter_status load(dit *d, net *n)
{
    const song *s = d->song;
    const acestep_config *config = &s->checkpoint.config;
    transformer_shape shape;
    TRY(qwen3_measure(&shape, n, &NAMES, s->dit_width, config));
    shape.context_width = shape.width;
    shape.context_heads = shape.heads;
    shape.context_kv_heads = shape.kv_heads;
    shape.input_width = 3 * PATCH * s->width;
    shape.row_width = (MODULATIONS * shape.layers + 2) * shape.width;
    const stage_types types = { .usual = n->allowed };
    const transformer_stack stack = {
        &shape, &NAMES, types, types, dit_layer, config, .before = patch_in, .after = patch_out
    };
    const double bytes = transformer_bytes(&stack, UTTER_PRECISION_AUTO, false);
    TRY(transformer_check_memory(n->file, n->backend, bytes));
    TRY(transformer_load(&d->body, n, &stack));

    d->learned.width = shape.width;
    d->bias.width = s->width;
    for (int i = 0; i < shape.layers; i++)
        TRY(append_learned(n, transformer_module(&NAMES, i, "scale_shift_table"), MODULATIONS,
                           &d->learned));
    TRY(append_learned(n, named("decoder.scale_shift_table"), 2, &d->learned));
    return append_learned(n, named("decoder.proj_out.1.bias"), 1, &d->bias);
}

/* ---- A step ---------------------------------------------------------------------------------- */

/* Each scale, which is the second of a shift, a scale and a gate, is stored less 1. */
static void modulate(dit *d, int step)
{
    const size_t width = d->learned.width, rows = table_length(&d->learned);
    for (size_t row = 0; row < rows; row++) {
        const size_t part = row < rows - 2 ? row % MODULATIONS : MODULATIONS;
        const float *time = table_at(&d->song->times, step) + part * width;
        float *out = table_at(&d->modulations, row);
        for (size_t c = 0; c < width; c++)
            out[c] = table_at(&d->learned, row)[c] + time[c] + (float)(row % 3 == 1);
    }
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

/* The branches of guidance run one after the other, as a pass waits for arithmetic and not for the
 * weights. */
static utter_status velocity(void *user, int step, bool unguided, const float *x, float *v)
{
    dit *d = user;
    const song *s = d->song;
    const bool is_early = step < s->cover_steps;
    if (!unguided) {
        TRY(song_progress(s, "diffusion", step, s->flow.steps));
        modulate(d, step);
        lay_out_tokens(d, is_early, x);
    }
    const int context = unguided ? NULL_CONTEXT : is_early ? FIRST_CONTEXT : SECOND_CONTEXT;
    TRY(transformer_run(&d->pass, &d->branches[context], 1, table_at(&d->tokens, 0), NULL,
                        table_at(&d->out, 0)));
    for (int frame = 0; frame < s->flow.frames; frame++)
        for (int c = 0; c < s->width; c++)
            *v++ = table_at(&d->out, frame / PATCH)[c * PATCH + frame % PATCH] +
                   table_at(&d->bias, 0)[c];
    return UTTER_OK;
}

/* ---- All steps ------------------------------------------------------------------------------- */

/* The maker repeats the null row, which changes nothing. */
static utter_status make_contexts(dit *d, int tokens)
{
    const song *s = d->song;
    const int last = (int)table_length(&s->conditions) - 1,
              second = (int)table_length(s->prompts + 1);
    const int first = (int)table_length(s->prompts) - second;
    const int starts[CONTEXTS] = { 0, first, last };
    const int rows[CONTEXTS] = { last - second, second ? last - first : 0, s->flow.guidance > 1 };
    for (int i = 0; i < CONTEXTS; i++) {
        const float *x = table_at(&s->conditions, starts[i]);
        if (rows[i]) TRY(transformer_context(&d->pass, x, rows[i], &d->contexts[i]));
        d->branches[i] = (sequence){ tokens, .context = d->contexts[i], .context_rows = rows[i] };
    }
    return UTTER_OK;
}

static utter_status denoise(dit *d, net *n)
{
    song *s = d->song;
    rectified_flow *f = &s->flow;
    const int tokens = DIV_UP(f->frames, PATCH);
    TRY(song_progress(s, "loading", 0, 1));
    TRY(load(d, n));
    TRY(song_progress(s, "conditions", 1, 1));
    TRY(transformer_pass_init(&d->pass, &d->body, NULL));
    TRY(make_contexts(d, tokens));
    TRY(table_resize(&d->modulations, table_length(&d->learned), s->dit_width));
    TRY(table_resize(&d->tokens, tokens, d->body.shape.input_width));
    TRY(table_resize(&d->out, tokens, PATCH * s->width));
    TRY(table_resize(&s->latents, f->frames, s->width));
    d->pass.row = table_at(&d->modulations, 0);

    f->noise = table_at(&s->noise, 0);
    f->source = table_at(&s->source, 0);
    f->velocity = velocity;
    f->user = d;
    TRY(solver_run(f, table_at(&s->latents, 0)));
    TRY(table_resize(&s->latents, s->frames, s->width));
    return song_progress(s, "diffusion", f->steps, f->steps);
}

utter_status song_denoise(song *s, net *n)
{
    dit d = { .song = s };
    n->file = s->checkpoint.tokenizer.file;
    const utter_status status = denoise(&d, n);
    transformer_pass_free(&d.pass);
    for (int i = 0; i < CONTEXTS; i++)
        n->backend->cache_free(n->backend, d.contexts[i]);
    transformer_free(&d.body);
    row_table *const tables[] = { &d.learned, &d.modulations, &d.bias, &d.tokens, &d.out };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        buffer_free(&tables[i]->values);
    return status;
}
