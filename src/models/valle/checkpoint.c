#include "models/valle/checkpoint.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"
#include "family/config.h"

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

/* ---- The config ------------------------------------------------------------------------------ */

#define KEY_CONFIG "config"
#define REMEDY "use ar+nar-len-llama-8, whose short name is vall-e"

enum { USUAL_HEAD_DIM = 64 };

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static int count_heads(double heads)
{
    return heads >= 1 && heads <= INT32_MAX ? (int)heads : 0;
}

/* A size is a name, a share of the full size, or a dictionary. */
static int heads_of(const json_t *size)
{
    const json_t *stated = json_object_get(size, "heads");
    if (stated) return count_heads(json_number_value(stated));
    if (json_is_real(size)) return count_heads(16 * json_real_value(size));
    return is_text(size, "quarter") ? 4 : is_text(size, "half") ? 8 : 16;
}

static bool lists(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (is_text(json_array_get(list, i), text)) return true;
    return false;
}

/* The keys that are plain values. An absent one has the maker's default. */
typedef struct {
    float version;
    bool split_classifiers, unified_positions, noncausal_masks;
} plain_keys;

#define AT(member) CONFIG_MEMBER(plain_keys, member)

static const config_key KEYS[] = {
    { AT(version), 5, -FLT_MAX, FLT_MAX, .json = { "version" } },
    { AT(split_classifiers), false, 0, 1, .json = { "experimental.split_classifiers" } },
    { AT(unified_positions), true, 0, 1, .json = { "experimental.unified_position_ids" } },
    { AT(noncausal_masks), false, 0, 1, .json = { "experimental.noncausal_masks" } },
};
static const config_table TABLE = { KEYS, COUNT_OF(KEYS), .refuse = config_unusable };

static utter_status check_design(const plain_keys *keys, const json_t *root, const char *path)
{
    const char *architecture = config_string(root, "arch_type", "llama");
    const json_t *capabilities = config_get(root, "capabilities");
    if (keys->version != 5 && keys->version != 6)
        return fail(UTTER_EUNSUPPORTED,
                    "%s is of VALL-E's version %g%s, which utter cannot run; " REMEDY, path,
                    keys->version, keys->version > 6 ? " (the 44.1 kHz nemo design)" : "");
    if (strcmp(architecture, "llama") != 0)
        return fail(UTTER_EUNSUPPORTED, "%s is a %.32s, and utter runs VALL-E's llama; " REMEDY,
                    path, *architecture == '?' ? "network of no known kind" : architecture);
    if (capabilities && !(lists(capabilities, "ar") && lists(capabilities, "nar")))
        return fail(UTTER_EUNSUPPORTED, "%s lacks the ar or the nar half of VALL-E; " REMEDY, path);
    if (keys->split_classifiers) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED, "%s has no split_classifiers, which utter needs; " REMEDY,
                path);
}

/* The maker takes the end of the range of trained levels as their number, and so never makes the
 * last of them. */
static int levels_of(const json_t *range)
{
    const json_t *end = json_array_get(range, json_array_size(range) - 1);
    return json_is_number(end) ? (int)MAX(1, MIN(json_number_value(end), VALLE_LEVELS))
                               : VALLE_LEVELS;
}

static utter_status read_json(void *config, json_t *root, const char *path)
{
    plain_keys keys;
    config_set_defaults(&TABLE, &keys);
    TRY(config_read_json(&TABLE, &keys, root, path));
    const json_t *sums = config_get(root, "experimental.audio_embedding_sums");
    *(valle_config *)config = (valle_config){
        .heads = heads_of(config_get(root, "size")),
        .has_length = lists(config_get(root, "capabilities"), "len"),
        .sums_prompt = json_is_true(sums) || is_text(sums, "prom"),
        .sums_output = json_is_true(sums) || is_text(sums, "resp"),
        .restarts_positions = !keys.unified_positions,
        .unmasks = keys.noncausal_masks,
        .levels = levels_of(config_get(root, "experimental.rvq_level_range")),
    };
    return check_design(&keys, root, path);
}

/* Refuses the later designs, and a file that is not a whole model. */
static utter_status read_config(valle_config *c, const weight_file *file)
{
    const char *path = weights_path(file), *format = weights_string(file, "format");
    if (format && strncmp(format, "vall-e-v", strlen("vall-e-v")) == 0)
        return fail(UTTER_EUNSUPPORTED,
                    "%s is of %.32s, a later design that utter cannot run; " REMEDY, path, format);
    if (weights_find(file, "model.layers.0.self_attn.q_proj.lora_A"))
        return fail(UTTER_EUNSUPPORTED,
                    "%s is a LoRA and not a whole model; merge it with the maker's exporter", path);
    if (!weights_string(file, KEY_CONFIG))
        return fail(
            UTTER_EFORMAT,
            "%s holds none of VALL-E's settings; give a .sft file from the maker's exporter", path);
    return config_parse_key(file, KEY_CONFIG, read_json, c);
}

/* An export keeps no config, and was only ever made of the reference model's kind. */
static valle_config config_of_export(const weight_file *file, int width)
{
    double heads = (double)width / USUAL_HEAD_DIM;
    weights_number(file, "llama.attention.head_count", &heads);
    return (valle_config){ count_heads(heads), true, true, true, true, true, VALLE_LEVELS };
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

utter_status valle_config_write(const valle_config *c, gguf_writer *out)
{
    const char *sums = c->sums_prompt == c->sums_output ? truth(c->sums_prompt)
                       : c->sums_prompt                 ? "\"prom\""
                                                        : "\"resp\"";
    char *text = string_printf(
        "{\"version\":5,\"arch_type\":\"llama\",\"size\":{\"heads\":%d},"
        "\"capabilities\":[\"ar\",\"nar\"%s],\"experimental\":{\"split_classifiers\":true,"
        "\"audio_embedding_sums\":%s,\"unified_position_ids\":%s,\"noncausal_masks\":%s,"
        "\"rvq_level_range\":[0,%d]}}",
        c->heads, c->has_length ? ",\"len\"" : "", sums, truth(!c->restarts_positions),
        truth(c->unmasks), c->levels);
    if (!text) return fail_memory();
    gguf_put_string(out, KEY_CONFIG, text);
    free(text);
    return UTTER_OK;
}

/* ---- The maker's layout ---------------------------------------------------------------------- */

static matrix find_head(net *n, name layer, int rows, int width)
{
    return net_matrix(n, layer, rows, width, net_has(n, child(layer, "bias")));
}

/* A text head, if any, follows the demasking's head, or in earlier files stands in its place. */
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
    return transformer_module(names, layer, names->down);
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
    if (is_export) c->config = config_of_export(c->file, down.outputs);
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
    if (!stacked) TRY(read_config(&c->config, c->file));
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
