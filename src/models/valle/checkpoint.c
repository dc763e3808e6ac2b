#include "models/valle/checkpoint.h"

#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"

/* clang-format off */
const codec_role VALLE_CODEC = {
    "VALL-E", "codec", VALLE_PART_CODEC, { &ENCODEC_FAMILY },
    STEP_BIT(STEP_ENCODE) | STEP_BIT(STEP_QUANTISE),
};
const codec_role VALLE_VOCODER = {
    "VALL-E", "vocoder", VALLE_PART_VOCODER, { &VOCOS_FAMILY, &ENCODEC_FAMILY },
    STEP_BIT(STEP_DEQUANTISE) | STEP_BIT(STEP_DECODE),
};

const transformer_names VALLE_NAMES = {
    "model.layers", "model.norm", "input_layernorm", "self_attn.o_proj",
    .q = "self_attn.q_proj", .k = "self_attn.k_proj", .v = "self_attn.v_proj",
    .mlp_norm = "post_attention_layernorm",
    .gate = "mlp.gate_proj", .up = "mlp.up_proj", .down = "mlp.down_proj",
};

static const transformer_names LLAMA_CPP_NAMES = {
    "blk", "output_norm", "attn_norm", "attn_output",
    .q = "attn_q", .k = "attn_k", .v = "attn_v", .paired = true,
    .mlp_norm = "ffn_norm", .gate = "ffn_gate", .up = "ffn_up", .down = "ffn_down",
};
/* clang-format on */

enum { MOST_LAYERS = 256, MOST_HEADS = 1024 };
enum { STACKED_ROWS = 17702, STACKED_LANGUAGES = 6, STACKED_TASKS = 9 };

name valle_table_name(valle_table table)
{
    static const char *const small[] = { "text", "rvq_l", "langs", "tasks", "len" };
    if (table < TABLE_PROMPT) return named("%s_emb", small[table]);
    if (table < TABLE_AR) return named("proms_emb.embeddings.%d", table - TABLE_PROMPT);
    return named("resps_emb.embeddings.%d", table - TABLE_AR);
}

name valle_head_name(int head)
{
    return named("classifiers.proj.%d", head);
}

/* 0 where checkpoints differ. */
static int table_rows(valle_table table)
{
    static const int small[] = { VALLE_SYMBOLS, VALLE_LEVELS, 0, 0, VALLE_LENGTH_STOP + 1 };
    if (table < TABLE_PROMPT) return small[table];
    return VALLE_CODES + (table == TABLE_AR || table == TABLE_DEMASK);
}

/* The table whose ids a head gives. The mask is not among them. */
static valle_table table_of_head(int head)
{
    return head == HEAD_TEXT ? TABLE_TEXT : head == HEAD_LENGTH ? TABLE_LENGTH : TABLE_AR + head;
}

static int head_rows(int head)
{
    return table_rows(table_of_head(head)) - (head == HEAD_DEMASK);
}

/* ---- The maker's layout ---------------------------------------------------------------------- */

static matrix find_head(net *n, name layer, int rows, int width)
{
    return net_matrix(n, layer, rows, width, net_has(n, child(layer, "bias")));
}

/* Where there is one, it follows the demasking's head, or in earlier files takes that place. */
static void find_text_head(valle_checkpoint *c, net *n)
{
    for (int h = HEAD_DEMASK; h <= HEAD_TEXT; h++) {
        const weight *w = weights_find(c->file, child(valle_head_name(h), "weight").text);
        if (w && w->shape[0] == VALLE_SYMBOLS)
            c->heads[HEAD_TEXT] = find_head(n, valle_head_name(h), VALLE_SYMBOLS, c->shape.width);
    }
}

static void find_native(valle_checkpoint *c, net *n)
{
    const int width = c->shape.width;
    const bool has_length = c->config.has_length;
    for (valle_table t = 0; t < TABLE_COUNT; t++)
        if (has_length || (t != TABLE_LENGTH && t != TABLE_DEMASK))
            c->tables[t] = net_matrix(n, valle_table_name(t), table_rows(t), width, false);

    for (int h = 0; h < HEAD_COUNT; h++)
        if (h < VALLE_LEVELS || (has_length && h != HEAD_TEXT))
            c->heads[h] = find_head(n, valle_head_name(h), head_rows(h), width);
    find_text_head(c, n);

    const weight *separator = net_find(n, named(VALLE_SEPARATOR), 1, (int[]){ width });
    if (separator)
        graph_fail(n->graph, weights_read(c->file, separator, (float *)c->separator.data));
}

/* ---- The stacked layouts --------------------------------------------------------------------- */

typedef struct {
    const char *tables, *heads;
    const transformer_names *names;
} stacking;

static const stacking *stacking_of(const weight_file *file)
{
    static const stacking known[] = { { "model.embed_tokens", "lm_head", &VALLE_NAMES },
                                      { "token_embd", "output", &LLAMA_CPP_NAMES } };
    for (const stacking *s = known; s < known + COUNT_OF(known); s++) {
        const weight *all = weights_find(file, named("%s.weight", s->tables).text);
        if (all && all->rank == 2 && all->shape[0] == STACKED_ROWS) return s;
    }
    return NULL;
}

/* An unused tone and the separator stand before the prompt's tables. */
static void find_stacked(valle_checkpoint *c, net *n, const stacking *s)
{
    const matrix tables =
        net_matrix(n, named("%s", s->tables), STACKED_ROWS, c->shape.width, false);
    const matrix heads = find_head(n, named("%s", s->heads), STACKED_ROWS, c->shape.width);
    if (graph_failed(n->graph)) return;
    int first = 0;
    for (valle_table t = 0; t < TABLE_COUNT; first += c->tables[t++].outputs) {
        if (t == TABLE_PROMPT) first += 2;
        const int rows = t == TABLE_LANGUAGE ? STACKED_LANGUAGES
                         : t == TABLE_TASK   ? STACKED_TASKS
                                             : table_rows(t);
        c->tables[t] = matrix_pick(tables, first, 1, rows, 0);
    }
    for (int h = 0; h < HEAD_COUNT; h++)
        c->heads[h] =
            matrix_pick(heads, c->tables[table_of_head(h)].slices[0].first, 1, head_rows(h), 0);
    const int separator = c->tables[TABLE_PROMPT].slices[0].first - 1;
    graph_fail(n->graph, matrix_read_row(&tables, separator, (float *)c->separator.data));
}

/* ---- Either ---------------------------------------------------------------------------------- */

static bool is_native(const weight_file *file)
{
    return weights_find(file, child(valle_table_name(TABLE_PROMPT), "weight").text);
}

bool valle_recognises(const weight_file *file)
{
    return is_native(file) || stacking_of(file);
}

static name down_of(const transformer_names *names, int layer)
{
    return named("%s.%d.%s", names->layers, layer, names->down);
}

/* The files call it a Llama, but it gates with GELU. */
static utter_status find_shape(valle_checkpoint *c, net *n, bool is_export)
{
    const matrix down = net_matrix(n, down_of(c->names, 0), 0, 0, false);
    TRY(graph_status(n->graph));
    int layers = 1;
    while (layers <= MOST_LAYERS && net_has(n, child(down_of(c->names, layers), "weight")))
        layers++;
    if (layers > MOST_LAYERS) net_refuse(n, "has over %d layers", MOST_LAYERS);
    TRY(graph_status(n->graph));
    if (is_export) c->config = valle_config_of_export(c->file, down.outputs);
    const int heads = c->config.heads, head_dim = heads ? down.outputs / heads : 0;
    if (head_dim == 0 || head_dim % 2 || head_dim * heads != down.outputs)
        return fail(UTTER_EFORMAT,
                    "%s cannot divide a width of %d among %d heads; check that it is VALL-E",
                    weights_path(c->file), down.outputs, heads);
    if (heads > MOST_HEADS || head_dim > MAX_HEAD_DIM)
        net_refuse(n, "has over %d heads, or %d channels in one", MOST_HEADS, MAX_HEAD_DIM);
    TRY(graph_status(n->graph));
    c->shape = (transformer_shape){ layers,
                                    down.outputs,
                                    down.inputs,
                                    heads,
                                    heads,
                                    head_dim,
                                    .score_scale = 1 / sqrtf((float)head_dim),
                                    .rms = true,
                                    .epsilon = 1e-6f,
                                    .activation = GATED(ACT_GELU),
                                    .rope_dim = head_dim,
                                    .rope_theta = 10000,
                                    .fits_fp16 = true };
    return buffer_reserve(&c->separator, down.outputs * sizeof(float));
}

static utter_status find_all(valle_checkpoint *c, net *n)
{
    const stacking *stacked = is_native(c->file) ? NULL : stacking_of(c->file);
    c->names = stacked ? stacked->names : &VALLE_NAMES;
    if (!stacked) TRY(valle_config_read(&c->config, c->file));
    TRY(find_shape(c, n, stacked));
    if (stacked)
        find_stacked(c, n, stacked);
    else
        find_native(c, n);
    return graph_status(n->graph);
}

utter_status valle_checkpoint_open(valle_checkpoint *c, const char *path)
{
    TRY(weights_open(path, &c->file));
    net n = { .file = c->file };
    graph *failures;
    TRY(net_begin(&n, &failures));
    const utter_status status = find_all(c, &n);
    graph_free(failures);
    return status;
}

void valle_checkpoint_close(valle_checkpoint *c)
{
    buffer_free(&c->separator);
    weights_close(c->file);
}
