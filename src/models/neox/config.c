#include "models/neox/config.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "family/config.h"

/* Several times those of GPT-NeoX-20B. */
enum { MAX_LAYERS = 512, MAX_WIDTH = 1 << 15, MAX_HIDDEN = 1 << 17 };

#define KEY_ACTIVATION "utter.activation"
#define KEY_END_TOKENS "utter.end_tokens"
#define KEY_EOS "eos_token_id"

#define AT(member) CONFIG_MEMBER(neox_config, member)

/* clang-format off */
static const config_key KEYS[] = {
    { AT(shape.layers), CONFIG_REQUIRED, 1, MAX_LAYERS, "gptneox.block_count", { "num_hidden_layers" } },
    { AT(shape.width), CONFIG_REQUIRED, 1, MAX_WIDTH, "gptneox.embedding_length", { "hidden_size" } },
    { AT(shape.heads), CONFIG_REQUIRED, 1, MAX_WIDTH, "gptneox.attention.head_count",
      { "num_attention_heads" } },
    { AT(shape.hidden), CONFIG_REQUIRED, 1, MAX_HIDDEN, "gptneox.feed_forward_length",
      { "intermediate_size" } },
    { AT(context), 2048, 2, MAX_CONTEXT, "gptneox.context_length", { "max_position_embeddings" } },
    { AT(parallel), 1, 0, 1, "gptneox.use_parallel_residual", { "use_parallel_residual" } },
    { AT(shape.epsilon), 1e-5, FLT_MIN, 1, "gptneox.attention.layer_norm_epsilon", { "layer_norm_eps" } },
    { AT(shape.rope_theta), 1e4, 1, 1e12, "gptneox.rope.freq_base", { "rotary_emb_base" } },
};
/* clang-format on */
static const config_table SIZES = { KEYS, COUNT_OF(KEYS), .refuse = config_invalid };

/* Apart from the sizes, since config.json may have a list in its place. */
static const config_key EOS_KEY = { AT(end_tokens[0]),         -1,         -1, INT32_MAX,
                                    "tokenizer.ggml." KEY_EOS, { KEY_EOS } };
static const config_table EOS = { &EOS_KEY, 1, .refuse = config_invalid };

static void set_defaults(neox_config *c)
{
    *c = (neox_config){ .shape.mlp_bias = true, .end_token_count = 1, .doubtful_end_tokens = 1 };
    config_set_defaults(&SIZES, c);
    config_set_defaults(&EOS, c);
}

static utter_status set_heads(transformer_shape *s, const char *path, const char *key)
{
    s->kv_heads = s->heads;
    s->head_dim = s->width / s->heads;
    if (s->width % s->heads || s->head_dim > MAX_HEAD_DIM) return config_invalid(path, key);
    s->score_scale = (float)(1 / sqrt(s->head_dim));
    return UTTER_OK;
}

static utter_status set_rope_dim(transformer_shape *s, double channels, const char *path,
                                 const char *key)
{
    if (!(channels >= 0 && channels <= s->head_dim) || (int)channels % 2)
        return config_invalid(path, key);
    s->rope_dim = (int)channels;
    return UTTER_OK;
}

static utter_status set_activation(transformer_shape *s, const char *form, const char *path)
{
    static const char *const forms[] = { "gelu", "gelu_fast", "gelu_new", "gelu_pytorch_tanh" };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (strcmp(form, forms[i]) != 0) continue;
        s->activation = ACTIVATION(i == 0 ? ACT_GELU : ACT_GELU_TANH);
        return UTTER_OK;
    }
    return config_unsupported(path, "activation", form);
}

/* ---- config.json ----------------------------------------------------------------------------- */

static utter_status add_end_tokens(void *config, json_t *root, const char *path)
{
    neox_config *c = config;
    const int room = (int)COUNT_OF(c->end_tokens) - 1 - c->end_token_count;
    return config_append_ids(root, KEY_EOS, path, MIN(MAX_END_TOKENS, room), c->end_tokens,
                             &c->end_token_count);
}

/* transformers 5 gathers the rotary keys in one object, which older files use only for scaling. */
static utter_status read_json(void *config, json_t *root, const char *path)
{
    neox_config *c = config;
    const json_t *rope = json_object_get(root, "rope_scaling");
    if (json_object_size(rope) == 0) rope = json_object_get(root, "rope_parameters");
    const char *scaling = config_string(rope, "rope_type", config_string(rope, "type", "default"));
    if (strcmp(scaling, "default") != 0) return config_unsupported(path, "rotary scaling", scaling);

    json_t *theta = config_get(rope, "rope_theta");
    if (theta && json_object_set(root, "rotary_emb_base", theta) != 0) return fail_memory();

    set_defaults(c);
    TRY(config_read_json(&SIZES, c, root, path));
    const json_t *ends = config_get(root, KEY_EOS);
    if (!json_is_array(ends)) TRY(config_read_json(&EOS, c, root, path));
    TRY(set_heads(&c->shape, path, "num_attention_heads"));
    if (json_is_array(ends)) {
        c->end_token_count = 0;
        TRY(add_end_tokens(c, root, path));
        c->doubtful_end_tokens = c->end_token_count;
    }

    c->tied = config_number(root, "tie_word_embeddings", 0) == 1;
    c->shape.attention_bias = config_number(root, "attention_bias", 1) != 0;
    const double fraction =
        config_number(rope, "partial_rotary_factor", config_number(root, "rotary_pct", 0.25));
    TRY(set_rope_dim(&c->shape, c->shape.head_dim * fraction, path, "rotary_pct"));
    return set_activation(&c->shape, config_string(root, "hidden_act", "gelu"), path);
}

utter_status neox_config_from_json(neox_config *c, const char *path)
{
    return config_parse_file(path, read_json, c);
}

utter_status neox_config_read_generation(neox_config *c, const char *path)
{
    return config_parse_file(path, add_end_tokens, c);
}

/* ---- GGUF ------------------------------------------------------------------------------------ */

#define KEY_ROPE_DIM "gptneox.rope.dimension_count"

/* llama.cpp records no activation, and always takes the tanh form. */
utter_status neox_config_from_gguf(neox_config *c, const weight_file *file)
{
    const char *path = weights_path(file);
    const char *scaling = weights_string(file, "gptneox.rope.scaling.type");
    if (scaling && strcmp(scaling, "none") != 0)
        return config_unsupported(path, "rotary scaling", scaling);

    set_defaults(c);
    TRY(config_read_gguf(&SIZES, c, file));
    TRY(config_read_gguf(&EOS, c, file));
    TRY(set_heads(&c->shape, path, "gptneox.attention.head_count"));

    const size_t ends = weights_array_length(file, KEY_END_TOKENS);
    if (ends >= COUNT_OF(c->end_tokens)) return config_invalid(path, KEY_END_TOKENS);
    if (ends) TRY(weights_integers(file, KEY_END_TOKENS, c->end_tokens));
    c->end_token_count = (int)MAX(1, ends);
    c->doubtful_end_tokens = !ends;

    c->tied = true;
    c->shape.attention_bias = weights_find(file, "blk.0.attn_qkv.bias");
    double rope_dim = NAN;
    weights_number(file, KEY_ROPE_DIM, &rope_dim);
    TRY(set_rope_dim(&c->shape, rope_dim, path, KEY_ROPE_DIM));
    const char *form = weights_string(file, KEY_ACTIVATION);
    return set_activation(&c->shape, form ? form : "gelu_new", path);
}

void neox_config_to_gguf(const neox_config *c, gguf_writer *out)
{
    const transformer_shape *s = &c->shape;
    config_write_gguf(&SIZES, c, out);
    gguf_put_u32(out, KEY_ROPE_DIM, s->rope_dim);
    gguf_put_string(out, KEY_ACTIVATION, s->activation.kind == ACT_GELU ? "gelu" : "gelu_new");
    if (c->end_token_count == 0) return;
    config_write_gguf(&EOS, c, out);
    gguf_put_u32(out, "tokenizer.ggml.bos_token_id", c->end_tokens[0]);
    gguf_put_integers(out, KEY_END_TOKENS, c->end_tokens,
                      MIN(c->end_token_count, 2 * MAX_END_TOKENS));
}
