#include "models/tortoise/gpt.h"

#include "models/tortoise/model.h"

enum { START_OF_TEXT = 255, END_OF_TEXT = 0, MOST_WIDTH = 8192 };

typedef struct {
    transformer_names body;
    const char *norm, *head;
} gpt_names;

/* clang-format off */
#define BODY(root) { root "h", root "ln_f", "ln_1", "attn.c_proj", .qkv = "attn.c_attn", \
                     .mlp_norm = "ln_2", .up = "mlp.c_fc", .down = "mlp.c_proj" }
static const gpt_names MAKERS_NAMES = { BODY("gpt."), "final_norm", "mel_head" };
static const gpt_names CPP_NAMES = { BODY("inference_model.transformer."),
                                     "inference_model.lm_head.0", "inference_model.lm_head.1" };
static const gpt_names CONVERTED_NAMES = {
    { "blk", "output_norm", "attn_norm", "attn_output", .q = "attn_q", .k = "attn_k", .v = "attn_v",
      .mlp_norm = "ffn_norm", .up = "ffn_up", .down = "ffn_down" }, "final_norm", "mel_head" };
/* clang-format on */

/* A step waits for memory, so `auto` takes 8 bits for the layers. The other networks gain nothing
 * from under 16 bits. */
const tortoise_stages TORTOISE_STAGES = {
    .layers = { IN_Q8, IN_Q8, IN_Q4 },
    .keys = { IN_Q8, IN_Q8, IN_Q8 },
    .head = { IN_Q16, IN_Q8, IN_Q8 },
    .others = { .at_auto = IN_F32 | IN_Q16 },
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

static utter_status record_body(transformer_builder *b, transformer *body)
{
    const tensor *x;
    TRY(transformer_begin(b, body, &x));
    for (; b->layer < b->shape->layers; b->layer++)
        x = gpt2_layer(b, x);
    return transformer_end(b, body, x);
}

static utter_status record_head(gpt *g, net *n, const gpt_names *names)
{
    const name norm = named("%s", names->norm);
    const tensor *x = op_input(g->head, g->width);
    const tensor *latent = nn_layer_norm(n, child(norm, "weight"), child(norm, "bias"), x, 1e-5f);
    graph_output(g->head, latent);
    return net_output(n, nn_dense(n, named("%s", names->head), latent, CODE_COUNT));
}

utter_status gpt_load(gpt *g, net *n, utter_precision precision)
{
    TRY(net_begin(n, &g->head));
    const gpt_names *names = names_in(n);
    find_tables(g, n);
    n->keep_blocks = precision_keeps_blocks(precision);
    n->allowed = stage_allowed(TORTOISE_STAGES.head, precision);
    TRY(record_head(g, n, names));

    const transformer_shape shape = shape_of(g, n, names);
    const number_type layers = stage_narrowest(TORTOISE_STAGES.layers, precision);
    const number_type keys = stage_narrowest(TORTOISE_STAGES.keys, precision);
    TRY(transformer_check_memory(n->file, n->backend, transformer_bytes(&shape, layers, keys)));
    n->allowed = stage_allowed(TORTOISE_STAGES.layers, precision);
    n->inputs_first = names != &CONVERTED_NAMES;
    transformer_builder b = { n, &shape, &names->body,
                              .key_types = stage_allowed(TORTOISE_STAGES.keys, precision) };
    const utter_status status = record_body(&b, &g->body);
    n->inputs_first = n->keep_blocks = false;
    return status;
}

utter_status gpt_put(gpt *g, net *n, converter *c)
{
    TRY(net_begin(n, &g->head));
    const gpt_names *from = names_in(n), *to = &CONVERTED_NAMES;
    find_tables(g, n);
    TRY(graph_status(n->graph));

    net unlisted = converter_net(c, *n);
    const matrix head = net_matrix(&unlisted, named("%s", from->head), CODE_COUNT, g->width, true);
    converter_put_linear(c, named("%s", to->head), head, TORTOISE_STAGES.head);
    converter_put_norm(c, &unlisted, named("%s", from->norm), named("%s", to->norm), g->width,
                       false);

    const transformer_shape shape = shape_of(g, n, from);
    unlisted.inputs_first = from != to;
    converter_put_transformer(c, &unlisted, &shape, &from->body, &to->body, TORTOISE_STAGES.layers,
                              TORTOISE_STAGES.keys);
    return graph_status(unlisted.graph);
}

void gpt_free(gpt *g)
{
    transformer_free(&g->body);
    graph_free(g->head);
}

/* ---- Running --------------------------------------------------------------------------------- */

utter_status gpt_pass_init(gpt_pass *p, const gpt *g, const atomic_bool *cancel)
{
    *p = (gpt_pass){ .model = g };
    TRY(transformer_pass_init(&p->body, &g->body, cancel));
    TRY(transformer_cache(&g->body, &p->prompt.cache));
    return runner_new(g->head, g->body.backend, cancel, &p->head);
}

void gpt_sequence_free(const gpt_pass *p, sequence *s)
{
    if (s->cache) p->model->body.backend->cache_free(p->model->body.backend, s->cache);
    s->cache = NULL;
}

void gpt_pass_free(gpt_pass *p)
{
    gpt_sequence_free(p, &p->prompt);
    transformer_pass_free(&p->body);
    runner_free(p->head);
    buffer_free(&p->x);
    buffer_free(&p->latents);
    buffer_free(&p->logits);
}

static utter_status add_row(gpt_pass *p, const gpt_tables *tables, int32_t id, int position)
{
    const size_t width = p->model->width;
    TRY(buffer_reserve(&p->x, 2 * width * sizeof(float)));
    float *row = (float *)(p->x.data + p->x.size), *place = row + width;
    TRY(matrix_read_row(&tables->ids, id, row));
    TRY(matrix_read_row(&tables->positions, position, place));
    for (size_t i = 0; i < width; i++)
        row[i] += place[i];
    buffer_set_size(&p->x, p->x.size + width * sizeof(float));
    return UTTER_OK;
}

utter_status gpt_read_prompt(gpt_pass *p, const float *voice, id_list text)
{
    const gpt *g = p->model;
    buffer_set_size(&p->x, 0);
    TRY(buffer_append(&p->x, voice, g->width * sizeof *voice));
    TRY(add_row(p, &g->text, START_OF_TEXT, 0));
    for (int i = 0; i < text.count + 2; i++)
        TRY(add_row(p, &g->text, i < text.count ? text.at[i] : END_OF_TEXT, i + 1));

    const int rows = text.count + 4;
    float *x = (float *)p->x.data;
    p->prompt = (sequence){ rows, .cache = p->prompt.cache, .unread = rows - 1 };
    TRY(transformer_run(&p->body, &p->prompt, 1, x, NULL, x));
    buffer_set_size(&p->x, 0);
    return UTTER_OK;
}

utter_status gpt_restart(const gpt_pass *p, sequence *s)
{
    *s = (sequence){ .cache = s->cache, .prefix = p->prompt.cache, .prefix_rows = p->prompt.past };
    return s->cache ? UTTER_OK : transformer_cache(&p->model->body, &s->cache);
}

/* Positions count as in training. The maker's code skips one when it has a cache, by mistake. */
utter_status gpt_add_code(gpt_pass *p, sequence *s, int32_t code)
{
    return add_row(p, &p->model->codes, code, s->past + s->rows++);
}

utter_status gpt_run(gpt_pass *p, sequence *sequences, int count)
{
    const size_t width = p->model->width, rows = p->x.size / sizeof(float) / width;
    float *x = (float *)p->x.data, *latents = floats_in(&p->latents, rows * width);
    float *logits = floats_in(&p->logits, rows * CODE_COUNT);
    if (!latents || !logits) return fail_memory();
    TRY(transformer_run(&p->body, sequences, count, x, NULL, x));
    TRY(runner_start(p->head, &(source){ (int64_t)rows, .data = x }, false));
    TRY(runner_read(p->head, 0, latents, rows, &(size_t){ 0 }));
    TRY(runner_read(p->head, 1, logits, rows, &(size_t){ 0 }));
    for (int i = 0; i < count; i++)
        sequences[i].rows = 0;
    buffer_set_size(&p->x, 0);
    return UTTER_OK;
}
