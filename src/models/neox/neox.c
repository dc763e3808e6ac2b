/* GPT-NeoX (Black et al. 2022): Pythia and its relatives.
 *
 *   ids [T] ─ embeddings ─ layers with RoPE ─ norm ─ output matrix ─▶ logits [T][V]
 *
 * A token reads one row of the embeddings, so they stay in the file. */
#include "models/neox/neox.h"

#include <stdlib.h>

#include "models/neox/catalogue.h"
#include "models/neox/checkpoint.h"
#include "models/neox/convert.h"

static const char *const PARTS[] = { "model", "config", "tokenizer", "generation_config", NULL };
static const utter_setting SETTINGS[] = { TEXT_SETTINGS, { 0 } };

typedef struct {
    text_model shared; /* first, so that the two pointers convert */
    neox_checkpoint checkpoint;
    transformer body;
    graph *head; /* [T][width] -> [T][V] */
} neox;

/* ---- The network ----------------------------------------------------------------------------- */

/* Black et al. 2022, section 2.1. Both branches read the same input:
 *     x + Attn(LN1(x)) + FF(LN2(x))
 * In a model that is not `parallel`, LN2 reads the first sum, as in GPT-2. */
static const tensor *neox_layer(const transformer_builder *b, const tensor *x, bool parallel)
{
    const tensor *h = nn_norm(b, b->names->attention_norm, x);    /* [T][width] */
    h = nn_self_attention(b, h, .rope = b->rope, .causal = true); /* [T][heads * head_dim] */
    const tensor *sum = nn_attention_out(b, b->names->attention_out, h, x); /* [T][width] */
    h = nn_norm(b, b->names->mlp_norm, parallel ? x : sum);
    return nn_mlp(b, h, sum); /* GELU, through [T][hidden] */
}

/* ---- Opening --------------------------------------------------------------------------------- */

static char *part_file(const char *main_file, int part)
{
    static const char *const files[] = { [NEOX_PART_CONFIG] = CONFIG_FILE,
                                         [NEOX_PART_TOKENIZER] = "tokenizer.json",
                                         [NEOX_PART_GENERATION] = GENERATION_CONFIG_FILE };
    return path_beside(main_file, files[part]);
}

/* The small Pythias have attention scores in the tens of thousands, so queries and keys get more
 * bits than the rest. */
typedef struct {
    number_type body, keys, head;
    bool keep_blocks;
} neox_types;

static const neox_types TYPES[] = {
    [UTTER_PRECISION_AUTO] = { TYPE_Q8, TYPE_Q16, TYPE_Q8, true },
    [UTTER_PRECISION_F32] = { TYPE_F32, TYPE_F32, TYPE_F32, false },
    [UTTER_PRECISION_BF16] = { TYPE_BF16, TYPE_BF16, TYPE_BF16, false },
    [UTTER_PRECISION_Q16] = { TYPE_Q16, TYPE_Q16, TYPE_Q16, false },
    [UTTER_PRECISION_Q8] = { TYPE_Q8, TYPE_Q16, TYPE_Q8, true },
    [UTTER_PRECISION_Q4] = { TYPE_Q4, TYPE_Q8, TYPE_Q8, true },
};

/* A low estimate, since a file's own blocks may be smaller than the types that were asked for. */
static utter_status check_memory(const neox_checkpoint *c, const backend *b, neox_types types)
{
    if (types.keep_blocks && matrix_is_quantised(&c->embeddings))
        types = (neox_types){ TYPE_Q4, TYPE_Q4, TYPE_Q4, true };
    const double head = (double)c->output.inputs * c->output.outputs * type_bytes(types.head);
    return transformer_check_memory(
        c->file, b, transformer_bytes(&c->config.shape, types.body, types.keys) + head);
}

static utter_status record(neox *m, net *n, neox_types types)
{
    const neox_checkpoint *c = &m->checkpoint;
    n->keep_blocks = types.keep_blocks;
    n->allowed = TYPE_BIT(types.body);
    transformer_builder b = { n, &c->config.shape, &c->names, .key_types = TYPE_BIT(types.keys) };
    const tensor *x;
    TRY(transformer_begin(&b, &m->body, &x));
    for (; b.layer < b.shape->layers; b.layer++)
        x = neox_layer(&b, x, c->config.parallel);
    TRY(transformer_end(&b, &m->body, x));

    n->allowed = TYPE_BIT(types.head);
    TRY(net_begin(n, &m->head));
    x = op_input(m->head, c->config.shape.width);
    graph_output(m->head, nn_linear(n, c->output, x, (conv_extras){ 0 }));
    return graph_status(m->head);
}

static utter_status load(neox *m, const model_source *from)
{
    neox_checkpoint *c = &m->checkpoint;
    const neox_types types = TYPES[from->precision];
    TRY(neox_checkpoint_open(c, from));
    TRY(check_memory(c, from->backend, types));
    if (types.head != TYPE_F32) TRY(neox_checkpoint_centre(c));

    net n = { .file = c->file, .backend = from->backend };
    const utter_status status = record(m, &n, types);
    net_finish(&n);
    m->shared = (text_model){ .context = c->config.context,
                              .vocabulary = c->output.outputs,
                              .end_tokens = c->config.end_tokens,
                              .end_token_count = c->config.end_token_count,
                              .types = n.used };
    m->shared.qkv_order = c->names.interleaved ? UTTER_QKV_INTERLEAVED : UTTER_QKV_GROUPED;
    m->shared.order_is_guess = hides_qkv_order(c->file) && !(from->flags & QKV_ORDERS);
    return status;
}

static void close_model(text_model *model)
{
    neox *m = (neox *)model;
    graph_free(m->head);
    transformer_free(&m->body);
    neox_checkpoint_close(&m->checkpoint);
    free(m);
}

static utter_status open_model(const model_source *from, text_model **out)
{
    neox *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->shared;
    const utter_status status = from->flags & UTTER_TOKENIZER_ONLY
                                    ? neox_checkpoint_open_tokenizer(&m->checkpoint, from)
                                    : load(m, from);
    m->shared.tokenizer = m->checkpoint.tokenizer;
    return status;
}

/* ---- Running --------------------------------------------------------------------------------- */

struct text_state {
    const neox *model;
    transformer_pass pass;
    sequence sequence;
    runner *head;
    buffer rows; /* [T][width]: the embeddings, and then the transformer's output */
};

static void end(text_state *s)
{
    backend *b = s->model->body.backend;
    b->cache_free(b, s->sequence.cache);
    transformer_pass_free(&s->pass);
    runner_free(s->head);
    buffer_free(&s->rows);
    free(s);
}

static utter_status begin(const text_model *model, const atomic_bool *cancel, text_state **out)
{
    const neox *m = (const neox *)model;
    text_state *s = *out = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->model = m;
    TRY(transformer_pass_init(&s->pass, &m->body, cancel));
    TRY(transformer_cache(&m->body, &s->sequence.cache));
    return runner_new(m->head, m->body.backend, cancel, &s->head);
}

/* The softmax would not notice, but the repetition penalty is a ratio of the maker's logits. */
static void restore_centre(const neox_checkpoint *c, const float *x, float *logits)
{
    double sum = 0;
    for (int i = 0; i < c->output.inputs; i++)
        sum += (double)c->centre[i] * x[i];
    const float shift = (float)sum;
    for (int i = 0; i < c->output.outputs; i++)
        logits[i] += shift;
}

static utter_status feed(text_state *s, const int32_t *ids, int count, int wanted, float *logits)
{
    const neox_checkpoint *c = &s->model->checkpoint;
    const size_t width = c->config.shape.width;
    TRY(buffer_reserve(&s->rows, count * width * sizeof(float)));
    float *x = (float *)s->rows.data;
    for (int i = 0; i < count; i++)
        TRY(matrix_read_row(&c->embeddings, ids[i], x + i * width));

    s->sequence.rows = count;
    TRY(transformer_run(&s->pass, &s->sequence, 1, x, NULL, x));
    if (wanted == 0) return UTTER_OK;

    x += (count - wanted) * width;
    TRY(runner_start(s->head, &(source){ wanted, .data = x }, false));
    TRY(runner_read(s->head, 0, logits, wanted, &(size_t){ 0 }));
    for (int i = 0; c->centre && i < wanted; i++)
        restore_centre(c, x + i * width, logits + (size_t)i * c->output.outputs);
    return UTTER_OK;
}

const family NEOX_FAMILY = {
    .name = "neox",
    .settings = SETTINGS,
    .model_type = "gpt_neox",
    .architecture = "gptneox",
    .parts = PARTS,
    .optional_parts = PART_BIT(NEOX_PART_GENERATION),
    .part_file = part_file,
    .find_name = neox_find_name,
    .list = neox_list,
    .convert = neox_convert,
    .text = &(const text_family){ open_model, close_model, begin, feed, end },
};
