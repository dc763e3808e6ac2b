#include "models/tortoise/gpt.h"

#include <string.h>

#include "generate/replay.h"
#include "models/tortoise/model.h"
#include "models/tortoise/script.h"

enum { START_OF_TEXT = 255, END_OF_TEXT = 0, MOST_WIDTH = 8192 };

typedef struct {
    transformer_names body;
    const char *head;
} gpt_names;

/* clang-format off */
#define BODY(root, norm) { root "h", root "ln_f", "ln_1", "attn.c_proj", .qkv = "attn.c_attn", \
                           .mlp_norm = "ln_2", .up = "mlp.c_fc", .down = "mlp.c_proj", \
                           .extra_norm = (norm) }
static const gpt_names MAKERS_NAMES = { BODY("gpt.", "final_norm"), "mel_head" };
static const gpt_names CPP_NAMES = { BODY("inference_model.transformer.", "inference_model.lm_head.0"),
                                     "inference_model.lm_head.1" };
static const gpt_names CONVERTED_NAMES = {
    { "blk", "output_norm", "attn_norm", "attn_output", .q = "attn_q", .k = "attn_k", .v = "attn_v",
      .mlp_norm = "ffn_norm", .up = "ffn_up", .down = "ffn_down", .extra_norm = "final_norm" },
    "mel_head" };
/* clang-format on */

/* The other networks wait for arithmetic, so they gain nothing from q8. */
const tortoise_stages TORTOISE_STAGES = {
    .layers = { "", FOR_DECODING, IN_Q8, IN_Q8, IN_Q4 },
    .keys = { "", FOR_DECODING, IN_Q8, IN_Q8, IN_Q8 },
    .head = { "head", FOR_DECODING, IN_Q16, IN_Q8, IN_Q8 },
    .others = { "layers", FOR_CONVOLUTIONS, .usual = IN_F32 | IN_Q16 },
};

/* The limits leave as many positions spare as the maker's do. */
static void find_tables(gpt *g, net *n)
{
    g->codes.ids = net_matrix(n, named("mel_embedding"), CODE_COUNT, ANY_WIDTH, false);
    g->width = g->codes.ids.inputs;
    if (g->width > MOST_WIDTH) net_refuse(n, "has a width of over %d", MOST_WIDTH);
    g->codes.positions = net_matrix(n, named("mel_pos_embedding.emb"), 0, g->width, false);
    g->text.ids = net_matrix(n, named("text_embedding"), 0, g->width, false);
    g->text.positions = net_matrix(n, named("text_pos_embedding.emb"), 0, g->width, false);
    g->most_ids = g->text.positions.outputs - 6;
    g->most_codes = g->codes.positions.outputs - 8;
    if (g->width % HEAD_DIM || g->text.ids.outputs <= START_OF_TEXT ||
        MIN(g->most_ids, g->most_codes) < 16)
        net_refuse(n, "has embeddings of an unusual size");
}

static transformer_shape shape_of(const gpt *g, const net *n, const gpt_names *names)
{
    transformer_shape s = { .layers = 1,
                            .width = g->width,
                            .hidden = 4 * g->width,
                            .heads = g->width / HEAD_DIM,
                            .kv_heads = g->width / HEAD_DIM,
                            .head_dim = HEAD_DIM,
                            .score_scale = 0.125f,
                            .epsilon = 1e-5f,
                            .activation = ACTIVATION(ACT_GELU_TANH),
                            .attention_bias = true,
                            .mlp_bias = true,
                            .fits_fp16 = true };
    const transformer_names *body = &names->body;
    while (net_has(n, named("%s.%d.%s.weight", body->layers, s.layers, body->attention_norm)))
        s.layers++;
    return s;
}

static const gpt_names *names_in(const net *n)
{
    if (weights_is_gguf(n->file)) return &CONVERTED_NAMES;
    const bool is_cpp = net_has(n, named("%s.weight", CPP_NAMES.head));
    return is_cpp && !net_has(n, named("gpt.ln_f.weight")) ? &CPP_NAMES : &MAKERS_NAMES;
}

/* GPT-2's layer (Radford et al. 2019, section 2.3), which Tortoise (Betker 2023) takes unchanged.
 * Positions are learned, and come with the embeddings. */
static const tensor *gpt2_layer(const transformer_builder *b, const tensor *x)
{
    const tensor *h = nn_norm(b, b->names->attention_norm, x);        /* LayerNorm, [T][width] */
    h = nn_self_attention(b, h, .causal = true, .skip_unread = true); /* [T][heads * 64] */
    x = nn_attention_out(b, b->names->attention_out, h, x);           /* [T][width] */
    return nn_mlp(b, nn_norm(b, b->names->mlp_norm, x), x); /* GELU, through [T][4 width] */
}

static utter_status record(void *model, net *n)
{
    gpt *g = model;
    TRY(net_begin(n, &g->decoder.heads[0]));
    const gpt_names *names = names_in(n);
    find_tables(g, n);
    n->keep_blocks = precision_keeps_blocks(n->precision);
    n->allowed = net_stage(n, TORTOISE_STAGES.head);
    net_mark_head(n);
    const tensor *latent = op_input(n->graph, g->width);
    TRY(net_output(n, nn_dense(n, named("%s", names->head), latent, CODE_COUNT)));

    const transformer_shape shape = shape_of(g, n, names);
    const transformer_stack stack = { &shape, &names->body, TORTOISE_STAGES.layers,
                                      TORTOISE_STAGES.keys, .layer = gpt2_layer };
    n->inputs_first = names != &CONVERTED_NAMES;
    const utter_status status = decoder_load_body(&g->decoder, n, &stack);
    n->inputs_first = n->keep_blocks = false;
    return status;
}

utter_status gpt_put(gpt *g, net *n, converter *c)
{
    TRY(net_begin(n, &g->decoder.heads[0]));
    const gpt_names *from = names_in(n), *to = &CONVERTED_NAMES;
    find_tables(g, n);
    TRY(graph_status(n->graph));

    net unlisted = converter_net(c, *n);
    const matrix head = net_matrix(&unlisted, named("%s", from->head), CODE_COUNT, g->width, true);
    converter_put_linear(c, named("%s", to->head), head, TORTOISE_STAGES.head);
    converter_put_norm(c, &unlisted, named("%s", from->body.extra_norm),
                       named("%s", to->body.extra_norm), g->width, false);

    const transformer_shape shape = shape_of(g, n, from);
    unlisted.inputs_first = from != to;
    converter_put_transformer(c, &unlisted, &shape, &from->body, &to->body, TORTOISE_STAGES.layers,
                              TORTOISE_STAGES.keys);
    return graph_status(unlisted.graph);
}

void gpt_free(gpt *g)
{
    scheduler_free(g->scheduler);
    decoder_free(&g->decoder);
}

/* ---- Input ----------------------------------------------------------------------------------- */

static utter_status add_row(branch *b, const gpt_tables *tables, int32_t id, int position)
{
    TRY(branch_add_token(b, &tables->ids, id));
    return branch_sum_token(b, &tables->positions, position);
}

static utter_status lay_prompt(const gpt *g, const float *voice, id_list text, branch *prompt)
{
    TRY(branch_add_row(prompt, voice, g->width));
    TRY(add_row(prompt, &g->text, START_OF_TEXT, 0));
    for (int i = 0; i < text.count + 2; i++)
        TRY(add_row(prompt, &g->text, i < text.count ? text.at[i] : END_OF_TEXT, i + 1));
    return UTTER_OK;
}

utter_status gpt_read_prompt(const gpt *g, decoder_pass *pass, const float *voice, id_list text,
                             branch *prompt)
{
    TRY(lay_prompt(g, voice, text, prompt));
    return decoder_prefill(pass, prompt, USUAL_PREFILL_CHUNK, 0);
}

/* Positions count as in training. The maker's code skips one when it has a cache, by mistake. */
utter_status gpt_add_code(const gpt *g, branch *b, int32_t code)
{
    return add_row(b, &g->codes, code, b->sequence.past + b->sequence.rows);
}

/* ---- Measuring the precision ----------------------------------------------------------------- */

enum { PROBE_STEPS = 40 };

utter_status gpt_probe_voice(const gpt *g, buffer *voice)
{
    return probe_noise(g->width, 0.25f, voice);
}

utter_status gpt_probe_text(const gpt *g, buffer *ids)
{
    static const char text[] = "she saw my desk.";
    return tortoise_tokenize(g->tokenizer, (byte_string){ text, strlen(text) }, ids);
}

static utter_status start_probe(const void *model, branch *b, int index)
{
    (void)index;
    const gpt *g = model;
    buffer voice = { 0 }, ids = { 0 };
    utter_status status = gpt_probe_voice(g, &voice);
    if (status == UTTER_OK) status = gpt_probe_text(g, &ids);
    const id_list text = { ids_in(&ids).at, MIN(ids_in(&ids).count, g->most_ids) };
    if (status == UTTER_OK) status = lay_prompt(g, (const float *)voice.data, text, b);
    buffer_free(&voice);
    buffer_free(&ids);
    return status == UTTER_OK ? add_row(b, &g->codes, START_CODE, 0) : status;
}

static utter_status add_probe_step(const void *model, branch *b, const int32_t *code, int step)
{
    return add_row(b, &((const gpt *)model)->codes, *code, step + 1);
}

static replay probe_of(const gpt *g, int steps)
{
    return (replay){ &g->decoder,   g, 0, MIN(steps, g->most_codes), 1, START_CODE, 0, start_probe,
                     add_probe_step };
}

static utter_status generate_probe(void *model, buffer *codes)
{
    const replay r = probe_of(model, PROBE_STEPS);
    return replay_generate(&r, codes, NULL);
}

static utter_status probe(void *model, const buffer *codes, probe_output *out)
{
    const replay r = probe_of(model, PROBE_STEPS);
    return replay_logits(&r, codes, out);
}

/* The first few codes are usually silence. */
utter_status gpt_probe_latents(const gpt *g, buffer *latents)
{
    enum { SILENT = 4 };
    const replay r = probe_of(g, SILENT + PROBE_LATENTS + 1);
    buffer codes = { 0 };
    const utter_status status = replay_generate(&r, &codes, latents);
    if (status == UTTER_OK) buffer_drop_first(latents, SILENT * g->width * sizeof(float));
    buffer_free(&codes);
    return status;
}

/* The probe's ids must be in the table, so the tokenizer is checked before the probe runs. */
static utter_status record_and_check(void *model, net *n)
{
    const gpt *g = model;
    TRY(record(model, n));
    if (bpe_size(g->tokenizer) <= (size_t)g->text.ids.outputs) return UTTER_OK;
    return fail(
        UTTER_EFORMAT,
        "%s has %zu tokens, and the model has %d; give the tokenizer that it was trained with",
        g->tokenizer_path, bpe_size(g->tokenizer), g->text.ids.outputs);
}

utter_status gpt_load(gpt *g, net *n, const bpe *tokenizer, const char *tokenizer_path)
{
    static const measured_network network = { "gpt", OUTPUT_LOGITS, record_and_check, probe,
                                              generate_probe };
    g->tokenizer = tokenizer;
    g->tokenizer_path = tokenizer_path;
    TRY(net_record_measured(n, &network, g));
    return scheduler_new(&g->decoder, &g->scheduler);
}
