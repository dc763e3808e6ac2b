/* GPT-NeoX (Black et al. 2022): Pythia and its relatives, on generate/language_model.h. */
#include "models/neox/neox.h"

#include <stdlib.h>
#include <string.h>

#include "generate/language_model.h"
#include "models/neox/config.h"
#include "nn/converter.h"
#include "tokenizer/bpe.h"

#define END_OF_TEXT "<|endoftext|>"
#define KEY_CENTRE "utter.output_centre"

static const utter_setting SETTINGS[] = { TEXT_SETTINGS, { 0 } };

typedef struct {
    language_model lm; /* first, so that the pointers convert */
    weight_file *file;
    neox_config config;
    transformer_names names;
    lm_weights weights;
    bpe *tokenizer;
} neox;

/* ---- The network ----------------------------------------------------------------------------- */

/* Black et al. 2022, section 2.1. Both branches read the same input:
 *     x + Attn(LN1(x)) + FF(LN2(x))
 * In a model that is not `parallel`, LN2 reads the first sum, as in GPT-2. */
static const tensor *neox_layer(const transformer_builder *b, const tensor *x)
{
    const bool parallel = ((const neox *)b->config)->config.parallel;
    const tensor *h = nn_norm(b, b->names->attention_norm, x);    /* [T][width] */
    h = nn_self_attention(b, h, .rope = b->rope, .causal = true); /* [T][heads * head_dim] */
    const tensor *sum = nn_attention_out(b, b->names->attention_out, h, x); /* [T][width] */
    h = nn_norm(b, b->names->mlp_norm, parallel ? x : sum);
    return nn_mlp(b, h, sum); /* GELU, through [T][hidden] */
}

/* ---- Files, in transformers' layout or llama.cpp's ------------------------------------------- */

static const transformer_names HUB_NAMES = {
    .layers = "gpt_neox.layers",
    .final_norm = "gpt_neox.final_layer_norm",
    .attention_norm = "input_layernorm",
    .qkv = "attention.query_key_value",
    .interleaved = true,
    .attention_out = "attention.dense",
    .mlp_norm = "post_attention_layernorm",
    .up = "mlp.dense_h_to_4h",
    .down = "mlp.dense_4h_to_h",
};

static const transformer_names GGUF_NAMES = {
    .layers = "blk",
    .final_norm = "output_norm",
    .attention_norm = "attn_norm",
    .qkv = "attn_qkv",
    .attention_out = "attn_output",
    .mlp_norm = "ffn_norm",
    .up = "ffn_up",
    .down = "ffn_down",
    .needs_biases = true,
};

/* llama.cpp's converter began to group the rows within weeks of adding this key, which makes it a
 * good first guess. */
static transformer_names names_in(const weight_file *file, uint32_t flags)
{
    transformer_names names = HUB_NAMES;
    if (weights_is_gguf(file)) {
        names = GGUF_NAMES;
        names.interleaved = !weights_string(file, "tokenizer.ggml.pre");
    }
    if (flags & QKV_ORDERS) names.interleaved = flags & UTTER_QKV_INTERLEAVED;
    return names;
}

/* The small Pythias have attention scores in the tens of thousands, so at q8 and q4 queries and
 * keys get more bits than the rest. */
static const lm_stages STAGES = {
    .body = { "", FOR_DECODING, IN_Q8, IN_Q8, IN_Q4 },
    .keys = { "", FOR_DECODING, IN_Q16, IN_Q16, IN_Q8 },
    .head = { "head", FOR_DECODING, IN_Q8, IN_Q8, IN_Q8 },
    .keeps_blocks = true,
};

static utter_status find_matrices(neox *m)
{
    lm_weights *w = &m->weights;
    *w = (lm_weights){ m->file, &m->config.shape, .names = &m->names };
    if (weights_is_gguf(m->file))
        return lm_find_matrices(w, "token_embd", "output", m->config.tied);
    const char *output = weights_find(m->file, "lm_head.weight") ? "lm_head" : "embed_out";
    return lm_find_matrices(w, "gpt_neox.embed_in", output, m->config.tied);
}

static utter_status read_centre(lm_weights *w)
{
    const size_t count = weights_array_length(w->file, KEY_CENTRE);
    if (count == 0) return UTTER_OK;
    if (count != (size_t)w->output.inputs)
        return fail(UTTER_EFORMAT, "%s has a damaged " KEY_CENTRE "; convert the model again",
                    weights_path(w->file));
    w->centre = malloc(count * sizeof *w->centre);
    return w->centre ? weights_floats(w->file, KEY_CENTRE, w->centre) : fail_memory();
}

static utter_status open_tokenizer(neox *m, const model_source *from)
{
    const char *path = from->paths[LM_PART_TOKENIZER];
    if (path) return bpe_from_json(path, &m->tokenizer);
    if (!m->file) TRY(weights_open(from->paths[LM_PART_MODEL], &m->file));
    return bpe_from_gguf(m->file, true, &m->tokenizer);
}

/* transformers' default end token, 2, is "!" here, and its saving copies that to both JSON files.
 * So it counts only if it is special, as does any that the model's author may not have chosen. */
static bool is_end_token(const neox_config *c, int index, const bpe *tokenizer)
{
    const int32_t id = c->end_tokens[index];
    if (index < c->doubtful_end_tokens || id == 2) return bpe_is_special(tokenizer, id);
    return id >= 0 && (size_t)id < bpe_size(tokenizer);
}

static void settle_end_tokens(neox_config *c, const bpe *tokenizer)
{
    const int32_t end_of_text = bpe_find(tokenizer, END_OF_TEXT, strlen(END_OF_TEXT));
    int kept = 0;
    for (int i = 0; i < c->end_token_count; i++) {
        bool is_new = c->end_tokens[i] != end_of_text;
        for (int k = 0; k < kept; k++)
            is_new &= c->end_tokens[k] != c->end_tokens[i];
        if (is_new && is_end_token(c, i, tokenizer)) c->end_tokens[kept++] = c->end_tokens[i];
    }
    if (end_of_text >= 0) c->end_tokens[kept++] = end_of_text;
    c->end_token_count = kept;
}

static utter_status open_files(neox *m, const model_source *from)
{
    TRY(weights_open(from->paths[LM_PART_MODEL], &m->file));
    const char *config = from->paths[LM_PART_CONFIG];
    TRY(config ? neox_config_from_json(&m->config, config)
               : neox_config_from_gguf(&m->config, m->file));
    const char *sampling = from->paths[LM_PART_GENERATION];
    if (sampling) TRY(neox_config_read_generation(&m->config, sampling));
    m->names = names_in(m->file, from->flags);
    TRY(find_matrices(m));
    TRY(read_centre(&m->weights));
    TRY(open_tokenizer(m, from));
    TRY(lm_check_tokenizer(&m->weights, m->tokenizer));
    settle_end_tokens(&m->config, m->tokenizer);
    return UTTER_OK;
}

/* The rows of Pythia's output matrix share a vector many times larger than their differences.
 * Taking it out before rounding halves the error of 8 bits. Any centre gives the same logits, so
 * the mean of a sample will do. Blocks that run unchanged are left alone. */
static utter_status centre_output(neox *m)
{
    enum { SAMPLE = 1024 };
    lm_weights *w = &m->weights;
    const weight_type stored = w->output.slices[0].weight->type;
    if (w->centre || stored == WEIGHT_Q8_0 || stored == WEIGHT_Q4_0) return UTTER_OK;
    const int width = w->output.inputs, rows = MIN(SAMPLE, w->output.outputs);
    w->centre = calloc(2, width * sizeof *w->centre);
    if (!w->centre) return fail_memory();

    float *row = w->centre + width;
    for (int i = 0; i < rows; i++) {
        TRY(matrix_read_row(&w->output, i * (w->output.outputs / rows), row));
        for (int k = 0; k < width; k++)
            w->centre[k] += row[k] / (float)rows;
    }
    w->output.centre = w->centre;
    return UTTER_OK;
}

/* llama.cpp's label for a file, by the type of most of its matrices. */
static const uint32_t FILE_TYPES[] = {
    [WEIGHT_F32] = 0, [WEIGHT_F16] = 1, [WEIGHT_Q4_0] = 2, [WEIGHT_Q8_0] = 7, [WEIGHT_BF16] = 32,
};

/* A converted file has the layout of today's llama.cpp. */
static utter_status put_model(neox *m, converter *c)
{
    const lm_weights *w = &m->weights;
    if (stage_stored(STAGES.head, c->precision) > WEIGHT_BF16) TRY(centre_output(m));
    if (w->centre) gguf_put_floats(c->out, KEY_CENTRE, w->centre, w->shape->width);
    gguf_put_u32(c->out, "general.quantization_version", 2);
    neox_config_to_gguf(&m->config, c->out);
    TRY(bpe_to_gguf(m->tokenizer, w->embeddings.outputs, c->out));

    net n = converter_net(c, (net){ .file = m->file });
    converter_put_linear(c, named("token_embd"), w->embeddings, STAGES.head);
    converter_put_transformer(c, &n, w->shape, &m->names, &GGUF_NAMES, STAGES.body, STAGES.keys);
    converter_put_linear(c, named("output"), w->output, STAGES.head);
    const weight_type most = c->wrote_q4 ? WEIGHT_Q4_0 : stage_stored(STAGES.body, c->precision);
    gguf_put_u32(c->out, "general.file_type", FILE_TYPES[most]);
    return UTTER_OK;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status load(neox *m, const model_source *from)
{
    TRY(open_files(m, from));
    if (from->converter) return put_model(m, from->converter);
    TRY(lm_check_memory(&m->weights, from, &STAGES));
    if (from->precision != UTTER_PRECISION_F32) TRY(centre_output(m));

    m->lm.shared = (text_model){
        .tokenizer = m->tokenizer,
        .context = m->config.context,
        .end_tokens = m->config.end_tokens,
        .end_token_count = m->config.end_token_count,
        .qkv_order = m->names.interleaved ? UTTER_QKV_INTERLEAVED : UTTER_QKV_GROUPED,
        .order_is_guess = hides_qkv_order(m->file) && !(from->flags & QKV_ORDERS),
    };
    return lm_load(&m->lm, &m->weights, from, &STAGES, neox_layer);
}

static void close_model(text_model *model)
{
    neox *m = (neox *)model;
    lm_free(&m->lm);
    bpe_free(m->tokenizer);
    weights_close(m->file);
    free(m->weights.centre);
    free(m);
}

static utter_status open_model(const model_source *from, text_model **out)
{
    neox *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->lm.shared;
    const utter_status status =
        from->flags & UTTER_TOKENIZER_ONLY ? open_tokenizer(m, from) : load(m, from);
    m->lm.shared.tokenizer = m->tokenizer;
    return status;
}

/* ---- EleutherAI's short names ---------------------------------------------------------------- */

#define OWNER "EleutherAI/"

/* Sorted by name. The files hold about two bytes for each parameter. */
static const struct {
    const char *name;
    uint64_t parameters;
} MODELS[] = {
    { "gpt-neox-20b", 20554567680 }, { "pythia-1.4b", 1414647808 }, { "pythia-12b", 11846072320 },
    { "pythia-14m", 14067712 },      { "pythia-160m", 162322944 },  { "pythia-1b", 1011781632 },
    { "pythia-2.8b", 2775208960 },   { "pythia-31m", 30494720 },    { "pythia-410m", 405334016 },
    { "pythia-6.9b", 6857302016 },   { "pythia-70m", 70426624 },
};

/* Variants such as pythia-70m-deduped have short names too, but are not listed. */
static utter_status find_name(const char *wanted, char **repo, char **main_file)
{
    (void)main_file;
    for (size_t i = 0; i < COUNT_OF(MODELS); i++) {
        const size_t length = strlen(MODELS[i].name);
        if (strncmp(wanted, MODELS[i].name, length) != 0 ||
            (wanted[length] && wanted[length] != '-'))
            continue;
        if (string_ends_with(wanted, ".gguf")) break; /* a file that is not there */
        *repo = string_printf(OWNER "%s", wanted);
        return *repo ? UTTER_OK : fail_memory();
    }
    return UTTER_OK;
}

static utter_status list(uint32_t flags, utter_model_entry_fn each, void *user)
{
    (void)flags;
    for (size_t i = 0; i < COUNT_OF(MODELS); i++)
        each(user, &(utter_model_entry){ MODELS[i].name, "neox", "en", 2 * MODELS[i].parameters,
                                         .downloaded = 1 });
    return UTTER_OK;
}

const family NEOX_FAMILY = {
    .name = "neox",
    .settings = SETTINGS,
    .model_type = "gpt_neox",
    .architecture = "gptneox",
    .parts = LM_PARTS,
    .optional_parts = PART_BIT(LM_PART_GENERATION),
    .part_file = lm_part_file,
    .find_name = find_name,
    .list = list,
    .text = &(const text_family){ open_model, close_model },
};
