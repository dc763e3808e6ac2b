/* Llama (Touvron et al. 2023), SmolLM2 and Qwen3 (Yang et al. 2025), from folders that transformers
 * saved, on generate/language_model.h. */
#include "models/llama/llama.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "family/catalogue.h"
#include "family/config.h"
#include "generate/language_model.h"

static const utter_setting SETTINGS[] = { TEXT_SETTINGS, { 0 } };

static const release RELEASES[] = {
    { "smollm2-135m-instruct", "HuggingFaceTB/SmolLM2-135M-Instruct", NULL, 271166101, 0 },
    { 0 },
};

typedef struct {
    transformer_shape shape;
    int context;
    bool tied;    /* The embeddings may stand for the output matrix. */
    bool qk_norm; /* Qwen3 has an RMSNorm on each head of q and k. */
    int32_t end_tokens[MAX_END_TOKENS];
    int end_token_count;
} llama_config;

typedef struct {
    language_model lm; /* first, so that the pointers convert */
    llama_config config;
    weight_file *file;
    lm_weights weights;
    bpe *tokenizer;
} llama;

/* ---- The network ----------------------------------------------------------------------------- */

static const transformer_names NAMES = {
    .layers = "model.layers",
    .final_norm = "model.norm",
    .attention_norm = "input_layernorm",
    .q = "self_attn.q_proj",
    .k = "self_attn.k_proj",
    .v = "self_attn.v_proj",
    .q_norm = "self_attn.q_norm",
    .k_norm = "self_attn.k_norm",
    .attention_out = "self_attn.o_proj",
    .mlp_norm = "post_attention_layernorm",
    .gate = "mlp.gate_proj",
    .up = "mlp.up_proj",
    .down = "mlp.down_proj",
};

/* Touvron et al. 2023, section 2.2: RMSNorm before each branch, RoPE and SwiGLU. Several query
 * heads may share one head of keys and values. */
static const tensor *llama_layer(const transformer_builder *b, const tensor *x)
{
    const bool qk_norm = ((const llama *)b->config)->config.qk_norm;
    const tensor *h = nn_norm(b, NAMES.attention_norm, x); /* [T][width] */
    h = nn_self_attention(b, h, .q_norm = qk_norm ? NAMES.q_norm : NULL,
                          .k_norm = qk_norm ? NAMES.k_norm : NULL, .rope = b->rope,
                          .causal = true);              /* [T][heads * head_dim] */
    x = nn_attention_out(b, NAMES.attention_out, h, x); /* [T][width] */
    return nn_mlp(b, nn_norm(b, NAMES.mlp_norm, x), x); /* through [T][hidden] */
}

static const lm_stages STAGES = {
    .body = { "", FOR_DECODING, IN_Q8, IN_Q8, IN_Q4 },
    .keys = { "", FOR_DECODING, IN_Q16, IN_Q16, IN_Q8 },
    .head = { "head", FOR_DECODING, IN_Q8, IN_Q8, IN_Q8 },
};

/* ---- The config ------------------------------------------------------------------------------ */

enum { MAX_LAYERS = 512, MAX_WIDTH = 1 << 15, MAX_HIDDEN = 1 << 17, QWEN3_HEAD_DIM = 128 };

#define AT(member) CONFIG_MEMBER(llama_config, member)

/* The two defaults of 0 stand for values that follow from other keys. */
/* clang-format off */
static const config_key KEYS[] = {
    { AT(shape.layers), CONFIG_REQUIRED, 1, MAX_LAYERS, NULL, { "num_hidden_layers" } },
    { AT(shape.width), CONFIG_REQUIRED, 1, MAX_WIDTH, NULL, { "hidden_size" } },
    { AT(shape.hidden), CONFIG_REQUIRED, 1, MAX_HIDDEN, NULL, { "intermediate_size" } },
    { AT(shape.heads), CONFIG_REQUIRED, 1, MAX_WIDTH, NULL, { "num_attention_heads" } },
    { AT(shape.kv_heads), 0, 1, MAX_WIDTH, NULL, { "num_key_value_heads" } },
    { AT(shape.head_dim), 0, 2, MAX_HEAD_DIM, NULL, { "head_dim" } },
    { AT(shape.epsilon), 1e-6, FLT_MIN, 1, NULL, { "rms_norm_eps" } },
    { AT(shape.rope_theta), 1e4, 1, 1e12, NULL,
      { "rope_scaling.rope_theta", "rope_parameters.rope_theta", "rope_theta" } },
    { AT(shape.attention_bias), 0, 0, 1, NULL, { "attention_bias" } },
    { AT(shape.mlp_bias), 0, 0, 1, NULL, { "mlp_bias" } },
    { AT(context), 2048, 2, MAX_CONTEXT, NULL, { "max_position_embeddings" } },
    { AT(tied), 0, 0, 1, NULL, { "tie_word_embeddings" } },
};
/* clang-format on */

static const config_fixed FIXED[] = {
    { "hidden_act", "silu", .feature = "activation" },
    { "rope_scaling.rope_type", "default", .feature = "rotary scaling" },
    { "rope_scaling.type", "default", .feature = "rotary scaling" },
    { "rope_parameters.rope_type", "default", .feature = "rotary scaling" },
    { "rope_parameters.type", "default", .feature = "rotary scaling" },
    { "quantization_config.quant_method", "", .feature = "quantisation" },
    { "quantization_config", .number = NAN, "option" },
    { "use_sliding_window", .number = false, "option" },
    { "partial_rotary_factor", .number = 1, "option" },
    { "rope_parameters.partial_rotary_factor", .number = 1, "option" },
    { 0 },
};
static const config_table TABLE = { KEYS, COUNT_OF(KEYS), config_invalid, FIXED };

/* "eos_token_id" is one id or a list. That of generation_config.json replaces config.json's. */
static utter_status read_end_tokens(void *config, json_t *root, const char *path)
{
    llama_config *c = config;
    if (!config_get(root, "eos_token_id")) return UTTER_OK;
    c->end_token_count = 0;
    TRY(config_append_ids(root, "eos_token_id", path, MAX_END_TOKENS, c->end_tokens,
                          &c->end_token_count));
    for (int i = 0; i < c->end_token_count; i++)
        if (c->end_tokens[i] < 0) return config_invalid(path, "eos_token_id");
    return UTTER_OK;
}

static utter_status read_config(void *config, json_t *root, const char *path)
{
    llama_config *c = config;
    transformer_shape *s = &c->shape;
    config_set_defaults(&TABLE, c);
    TRY(config_read_json(&TABLE, c, root, path));
    c->qk_norm = strcmp(config_string(root, "model_type", ""), "qwen3") == 0;

    if (!s->kv_heads) s->kv_heads = s->heads;
    if (!s->head_dim) s->head_dim = c->qk_norm ? QWEN3_HEAD_DIM : s->width / s->heads;
    if (s->heads % s->kv_heads) return config_invalid(path, "num_key_value_heads");
    if (!s->head_dim || s->head_dim % 2 || s->head_dim > MAX_HEAD_DIM ||
        s->heads * s->head_dim > MAX_WIDTH)
        return config_invalid(path, "head_dim");
    s->rope_dim = s->head_dim;
    s->score_scale = (float)(1 / sqrt(s->head_dim));
    s->rms = true;
    s->activation = GATED(ACT_SILU);
    return read_end_tokens(c, root, path);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status load(llama *m, const model_source *from)
{
    llama_config *c = &m->config;
    const char *sampling = from->paths[LM_PART_GENERATION];
    TRY(config_parse_file(from->paths[LM_PART_CONFIG], read_config, c));
    if (sampling) TRY(config_parse_file(sampling, read_end_tokens, c));

    TRY(weights_open(from->paths[LM_PART_MODEL], &m->file));
    lm_weights *w = &m->weights;
    *w = (lm_weights){ m->file, &c->shape, .names = &NAMES };
    TRY(lm_find_matrices(w, "model.embed_tokens", "lm_head", c->tied));
    TRY(lm_check_tokenizer(w, m->tokenizer));
    TRY(lm_check_memory(w, from, &STAGES));

    text_model *shared = &m->lm.shared;
    shared->context = c->context;
    shared->end_tokens = c->end_tokens;
    for (int i = 0; i < c->end_token_count; i++) /* An id with no logit never comes. */
        if (c->end_tokens[i] < w->output.outputs)
            c->end_tokens[shared->end_token_count++] = c->end_tokens[i];
    return lm_load(&m->lm, w, from, &STAGES, llama_layer);
}

static void close_model(text_model *model)
{
    llama *m = (llama *)model;
    lm_free(&m->lm);
    bpe_free(m->tokenizer);
    weights_close(m->file);
    free(m);
}

static utter_status open_model(const model_source *from, text_model **out)
{
    llama *m = calloc(1, sizeof *m);
    if (!m) return fail_memory();
    *out = &m->lm.shared;
    TRY(bpe_from_json(from->paths[LM_PART_TOKENIZER], &m->tokenizer));
    m->lm.shared.tokenizer = m->tokenizer;
    return from->flags & UTTER_TOKENIZER_ONLY ? UTTER_OK : load(m, from);
}

const family LLAMA_FAMILY = {
    .name = "llama",
    .settings = SETTINGS,
    .model_type = "llama",
    .other_model_type = "qwen3",
    .parts = LM_PARTS,
    .optional_parts = PART_BIT(LM_PART_GENERATION),
    .part_file = lm_part_file,
    .catalogue = &(const catalogue){ "en", RELEASES },
    .text = &(const text_family){ open_model, close_model },
};
