#include "models/neox/config.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "weights/json.h"

/* Several times those of GPT-NeoX-20B. */
enum { MAX_LAYERS = 512, MAX_WIDTH = 1 << 15, MAX_HIDDEN = 1 << 17 };

#define KEY_ACTIVATION "utter.activation"
#define KEY_END_TOKENS "utter.end_tokens"

typedef enum { LAYERS, WIDTH, HEADS, HIDDEN, CONTEXT, PARALLEL, EPSILON, BASE, END, FIELDS } field;

static const struct {
    const char *json, *gguf;
    double min, max, usual; /* With no usual value, the key is required. */
    bool real;
} KEYS[FIELDS] = {
    [LAYERS] = { "num_hidden_layers", "gptneox.block_count", 1, MAX_LAYERS, NAN, false },
    [WIDTH] = { "hidden_size", "gptneox.embedding_length", 1, MAX_WIDTH, NAN, false },
    [HEADS] = { "num_attention_heads", "gptneox.attention.head_count", 1, MAX_WIDTH, NAN, false },
    [HIDDEN] = { "intermediate_size", "gptneox.feed_forward_length", 1, MAX_HIDDEN, NAN, false },
    [CONTEXT] = { "max_position_embeddings", "gptneox.context_length", 2, MAX_CONTEXT, 2048,
                  false },
    [PARALLEL] = { "use_parallel_residual", "gptneox.use_parallel_residual", 0, 1, 1, false },
    [EPSILON] = { "layer_norm_eps", "gptneox.attention.layer_norm_epsilon", FLT_MIN, 1, 1e-5,
                  true },
    [BASE] = { "rotary_emb_base", "gptneox.rope.freq_base", 1, 1e12, 1e4, true },
    [END] = { "eos_token_id", "tokenizer.ggml.eos_token_id", -1, INT32_MAX, -1, false },
};

#define fail_key(path, key)                                                                        \
    fail(UTTER_EFORMAT, "%s has no valid \"%s\"; use the file published with the model", path, key)

#define fail_feature(path, what, name)                                                             \
    fail(UTTER_EUNSUPPORTED, "%s uses the %s \"%.64s\", which utter lacks; choose another model",  \
         path, what, name)

static utter_status set_fields(neox_config *c, const double *v, const char *path, bool gguf)
{
    for (field f = 0; f < FIELDS; f++)
        if (!(v[f] >= KEYS[f].min && v[f] <= KEYS[f].max) || (!KEYS[f].real && v[f] != floor(v[f])))
            return fail_key(path, gguf ? KEYS[f].gguf : KEYS[f].json);
    const int heads = (int)v[HEADS], head_dim = (int)v[WIDTH] / heads;
    if (head_dim * heads != v[WIDTH] || head_dim > ATTENTION_MAX_DEPTH)
        return fail_key(path, gguf ? KEYS[HEADS].gguf : KEYS[HEADS].json);

    const transformer_shape shape = {
        .layers = (int)v[LAYERS],
        .width = (int)v[WIDTH],
        .hidden = (int)v[HIDDEN],
        .heads = heads,
        .kv_heads = heads,
        .head_dim = head_dim,
        .score_scale = (float)(1 / sqrt(head_dim)),
        .epsilon = (float)v[EPSILON],
        .mlp_bias = true,
        .rope_theta = (float)v[BASE],
    };
    *c =
        (neox_config){ shape, (int)v[CONTEXT], v[PARALLEL] != 0, false, { (int32_t)v[END] }, 1, 1 };
    return UTTER_OK;
}

static utter_status set_rope_dim(transformer_shape *s, double channels, const char *path,
                                 const char *key)
{
    if (!(channels >= 0 && channels <= s->head_dim) || (int)channels % 2)
        return fail_key(path, key);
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
    return fail_feature(path, "activation", form);
}

/* ---- config.json ----------------------------------------------------------------------------- */

/* NaN if it is neither absent, a number nor a bool. */
static double number_or(const json_t *object, const char *key, double usual)
{
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value)) return usual;
    if (json_is_boolean(value)) return json_is_true(value);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static const char *string_or(const json_t *object, const char *key, const char *usual)
{
    const json_t *value = json_object_get(object, key);
    return json_is_string(value)           ? json_string_value(value)
           : !value || json_is_null(value) ? usual
                                           : "?";
}

/* `ends` is one id, or a list of them. */
static utter_status add_end_tokens(neox_config *c, const json_t *ends, const char *path)
{
    const size_t count = json_is_array(ends) ? json_array_size(ends) : 1;
    if (count > MAX_END_TOKENS || c->end_token_count + count >= COUNT_OF(c->end_tokens))
        return fail_key(path, KEYS[END].json);
    for (size_t i = 0; i < count; i++) {
        const json_t *id = json_is_array(ends) ? json_array_get(ends, i) : ends;
        if (!json_is_integer(id) || json_integer_value(id) != (int32_t)json_integer_value(id))
            return fail_key(path, KEYS[END].json);
        c->end_tokens[c->end_token_count++] = (int32_t)json_integer_value(id);
    }
    return UTTER_OK;
}

/* transformers 5 gathers the rotary keys in one object, which older files use only for scaling. */
static utter_status read_json(neox_config *c, const json_t *root, const char *path)
{
    const json_t *rope = json_object_get(root, "rope_scaling");
    if (json_object_size(rope) == 0) rope = json_object_get(root, "rope_parameters");
    const char *scaling = string_or(rope, "rope_type", string_or(rope, "type", "default"));
    if (strcmp(scaling, "default") != 0) return fail_feature(path, "rotary scaling", scaling);

    double v[FIELDS];
    for (field f = 0; f < FIELDS; f++)
        v[f] = number_or(root, KEYS[f].json, KEYS[f].usual);
    v[BASE] = number_or(rope, "rope_theta", v[BASE]);
    const json_t *ends = json_object_get(root, KEYS[END].json);
    if (json_is_array(ends)) v[END] = -1;
    TRY(set_fields(c, v, path, false));
    if (json_is_array(ends)) {
        c->end_token_count = 0;
        TRY(add_end_tokens(c, ends, path));
        c->doubtful_end_tokens = c->end_token_count;
    }

    c->tied = number_or(root, "tie_word_embeddings", 0) == 1;
    c->shape.attention_bias = number_or(root, "attention_bias", 1) != 0;
    const double fraction =
        number_or(rope, "partial_rotary_factor", number_or(root, "rotary_pct", 0.25));
    TRY(set_rope_dim(&c->shape, c->shape.head_dim * fraction, path, "rotary_pct"));
    return set_activation(&c->shape, string_or(root, "hidden_act", "gelu"), path);
}

utter_status neox_config_from_json(neox_config *c, const char *path)
{
    json_t *root;
    TRY(json_file_read(path, &root));
    const utter_status status = read_json(c, root, path);
    json_decref(root);
    return status;
}

utter_status neox_config_read_generation(neox_config *c, const char *path)
{
    json_t *root;
    TRY(json_file_read(path, &root));
    const json_t *ends = json_object_get(root, KEYS[END].json);
    const utter_status status =
        !ends || json_is_null(ends) ? UTTER_OK : add_end_tokens(c, ends, path);
    json_decref(root);
    return status;
}

/* ---- GGUF ------------------------------------------------------------------------------------ */

#define KEY_ROPE_DIM "gptneox.rope.dimension_count"

/* llama.cpp records no activation, and always takes the tanh form. */
utter_status neox_config_from_gguf(neox_config *c, const weight_file *file)
{
    const char *path = weights_path(file);
    const char *scaling = weights_string(file, "gptneox.rope.scaling.type");
    if (scaling && strcmp(scaling, "none") != 0)
        return fail_feature(path, "rotary scaling", scaling);

    double v[FIELDS], rope_dim = NAN;
    for (field f = 0; f < FIELDS; f++)
        if (!weights_number(file, KEYS[f].gguf, &v[f])) v[f] = KEYS[f].usual;
    TRY(set_fields(c, v, path, true));

    const size_t ends = weights_array_length(file, KEY_END_TOKENS);
    if (ends >= COUNT_OF(c->end_tokens)) return fail_key(path, KEY_END_TOKENS);
    if (ends) TRY(weights_integers(file, KEY_END_TOKENS, c->end_tokens));
    c->end_token_count = (int)MAX(1, ends);
    c->doubtful_end_tokens = !ends;

    c->tied = true;
    c->shape.attention_bias = weights_find(file, "blk.0.attn_qkv.bias");
    weights_number(file, KEY_ROPE_DIM, &rope_dim);
    TRY(set_rope_dim(&c->shape, rope_dim, path, KEY_ROPE_DIM));
    const char *form = weights_string(file, KEY_ACTIVATION);
    return set_activation(&c->shape, form ? form : "gelu_new", path);
}

void neox_config_to_gguf(const neox_config *c, gguf_writer *out)
{
    const transformer_shape *s = &c->shape;
    gguf_put_u32(out, KEYS[LAYERS].gguf, s->layers);
    gguf_put_u32(out, KEYS[WIDTH].gguf, s->width);
    gguf_put_u32(out, KEYS[HEADS].gguf, s->heads);
    gguf_put_u32(out, KEYS[HIDDEN].gguf, s->hidden);
    gguf_put_u32(out, KEYS[CONTEXT].gguf, c->context);
    gguf_put_bool(out, KEYS[PARALLEL].gguf, c->parallel);
    gguf_put_f32(out, KEYS[EPSILON].gguf, s->epsilon);
    gguf_put_f32(out, KEYS[BASE].gguf, s->rope_theta);
    gguf_put_u32(out, KEY_ROPE_DIM, s->rope_dim);
    gguf_put_string(out, KEY_ACTIVATION, s->activation.kind == ACT_GELU ? "gelu" : "gelu_new");
    if (c->end_token_count == 0) return;
    gguf_put_u32(out, KEYS[END].gguf, c->end_tokens[0]);
    gguf_put_u32(out, "tokenizer.ggml.bos_token_id", c->end_tokens[0]);
    gguf_put_integers(out, KEY_END_TOKENS, c->end_tokens,
                      MIN(c->end_token_count, 2 * MAX_END_TOKENS));
}
