#include "models/dia/checkpoint.h"

#include <string.h>

#include "codecs/dac/dac.h"
#include "family/config.h"

const codec_role DIA_CODEC = { "Dia", "codec", DIA_PART_CODEC, { &DAC_FAMILY }, ALL_STEPS };

/* ---- Config keys ----------------------------------------------------------------------------- */

#define KEY_DELAYS "dia.delay_pattern"
#define KEY_APRIL "dia.april"

enum { MAX_LAYERS = 512, MAX_WIDTH = 1 << 15, MAX_HEADS = 256, MAX_IDS = 1 << 14, MAX_DELAY = 255 };

/* clang-format off */
#define AT(member) CONFIG_MEMBER(dia_config, member)
#define E(june, april) { "encoder_config." june, "model.encoder." april }
#define D(june, april) { "decoder_config." june, "model.decoder." april }
#define EPSILON(stack) { stack "_config.norm_eps", "model.normalization_layer_epsilon" }
#define BASE(stack) { stack "_config.rope_parameters.rope_theta", stack "_config.rope_theta", \
                      "model.rope_max_timescale" }
#define TOKEN(id) "dia." id "_token_id", \
                  { "decoder_config." id "_token_id", id "_token_id", "data.audio_" id "_value" }

static const config_key SIZE_KEYS[] = {
    { AT(encoder.layers), 12, 1, MAX_LAYERS, "dia.encoder.layers", E("num_hidden_layers", "n_layer") },
    { AT(encoder.width), 1024, 1, MAX_WIDTH, "dia.encoder.hidden_size", E("hidden_size", "n_embd") },
    { AT(encoder.hidden), 4096, 1, 4 * MAX_WIDTH, "dia.encoder.mlp_size",
      E("intermediate_size", "n_hidden") },
    { AT(encoder.heads), 16, 1, MAX_HEADS, "dia.encoder.attn_heads",
      E("num_attention_heads", "n_head") },
    { AT(encoder.kv_heads), 16, 1, MAX_HEADS, "dia.encoder.key_heads",
      E("num_key_value_heads", "n_head") },
    { AT(encoder.head_dim), 128, 2, MAX_HEAD_DIM, "dia.encoder.attn_head_size",
      E("head_dim", "head_dim") },
    { AT(encoder.epsilon), 1e-5, 1e-30, 1, "dia.encoder.norm_eps", EPSILON("encoder") },
    { AT(encoder.rope_theta), 1e4, 1.5, 1e12, "dia.encoder.rope_theta", BASE("encoder") },

    { AT(decoder.layers), 18, 1, MAX_LAYERS, "dia.decoder.layers", D("num_hidden_layers", "n_layer") },
    { AT(decoder.width), 2048, 1, MAX_WIDTH, "dia.decoder.hidden_size", D("hidden_size", "n_embd") },
    { AT(decoder.hidden), 8192, 1, 4 * MAX_WIDTH, "dia.decoder.mlp_size",
      D("intermediate_size", "n_hidden") },
    { AT(decoder.heads), 16, 1, MAX_HEADS, "dia.decoder.attn_heads",
      D("num_attention_heads", "gqa_query_heads") },
    { AT(decoder.kv_heads), 4, 1, MAX_HEADS, "dia.decoder.query_heads", /* so TTS.cpp calls them */
      D("num_key_value_heads", "kv_heads") },
    { AT(decoder.context_heads), 16, 1, MAX_HEADS, "dia.decoder.cross_heads",
      D("cross_num_attention_heads", "cross_query_heads") },
    { AT(decoder.head_dim), 128, 2, MAX_HEAD_DIM, "dia.attn_head_size",
      D("head_dim", "gqa_head_dim") },
    { AT(decoder.epsilon), 1e-5, 1e-30, 1, "dia.decoder.norm_eps", EPSILON("decoder") },
    { AT(decoder.rope_theta), 1e4, 1.5, 1e12, "dia.decoder.rope_theta", BASE("decoder") },

    { AT(text_length), 1024, 1, DIA_MAX_POSITIONS, "dia.encoder.max_context_length",
      { "encoder_config.max_position_embeddings", "data.text_length" } },
    { AT(positions), 3072, 1, DIA_MAX_POSITIONS, "dia.decoder.max_generation_size",
      { "decoder_config.max_position_embeddings", "data.audio_length" } },
    { AT(channels), 9, 1, DIA_MAX_CHANNELS, "dia.decoder.output_heads",
      { "decoder_config.num_channels", "data.channels" } },
    { AT(vocabulary), 1028, 1, MAX_IDS, "dia.decoder.output_vocab_size",
      { "decoder_config.vocab_size", "model.tgt_vocab_size" } },
    { AT(eos), 1024, 1, MAX_IDS, TOKEN("eos") },
    { AT(pad), 1025, 1, MAX_IDS, TOKEN("pad") },
    { AT(bos), 1026, 1, MAX_IDS, TOKEN("bos") },
};

/* The defaults are those of June's generation_config.json. */
static const config_key SAMPLING_KEYS[] = {
    { AT(cfg_scale), DIA_USUAL_CFG_SCALE, 0, 100, "dia.sampling.cfg_scale", { "guidance_scale" } },
    { AT(temperature), DIA_USUAL_TEMPERATURE, 0, 100, "dia.sampling.temperature", { "temperature" } },
    { AT(top_p), DIA_USUAL_TOP_P, 0, 1, "dia.sampling.top_p", { "top_p" } },
    { AT(top_k), DIA_USUAL_TOP_K, 0, 1 << 16, "dia.sampling.top_k", { "top_k" } },
};
/* clang-format on */

static const config_fixed FIXED[] = {
    { "encoder_config.hidden_act", .word = "silu" },
    { "decoder_config.hidden_act", .word = "silu" },
    { "encoder_config.rope_parameters.rope_type", .word = "default" },
    { "decoder_config.rope_parameters.rope_type", .word = "default" },
    { "encoder_config.rope_scaling.rope_type", .word = "default" },
    { "decoder_config.rope_scaling.rope_type", .word = "default" },
    { "model.rope_min_timescale", .number = 1 },
    { 0 },
};

static const config_table SIZES = { SIZE_KEYS, COUNT_OF(SIZE_KEYS), config_unusable, FIXED };
static const config_table SAMPLING = { SAMPLING_KEYS, COUNT_OF(SAMPLING_KEYS),
                                       .refuse = config_unusable };

static dia_config default_config(void)
{
    const transformer_shape both = { .score_scale = 1, .rms = true, .activation = GATED(ACT_SILU) };
    dia_config c = { both, both, .delays = { 0, 8, 9, 10, 11, 12, 13, 14, 15 } };
    config_set_defaults(&SIZES, &c);
    return c;
}

static utter_status finish_config(dia_config *c, const char *path)
{
    transformer_shape *e = &c->encoder, *d = &c->decoder;
    e->rope_dim = e->head_dim;
    d->rope_dim = d->head_dim;
    d->fits_fp16 = true;
    d->context_width = e->width;
    for (int i = 0; i < c->channels; i++) {
        if (c->delays[i] < 0 || c->delays[i] > (i ? MAX_DELAY : 0))
            return config_unusable(path, "delay_pattern");
        c->longest_delay = MAX(c->longest_delay, c->delays[i]);
    }
    if (e->head_dim % 2 || d->head_dim % 2) return config_unusable(path, "head_dim");
    if (e->heads % e->kv_heads || d->heads % d->kv_heads)
        return config_unusable(path, "num_key_value_heads");
    if (MIN(c->pad, c->bos) <= c->eos || MAX(c->pad, c->bos) >= c->vocabulary)
        return config_unusable(path, "eos_token_id, pad_token_id or bos_token_id");
    return c->positions > c->longest_delay + 2 ? UTTER_OK
                                               : config_unusable(path, "max_position_embeddings");
}

/* ---- config.json ----------------------------------------------------------------------------- */

static utter_status read_delays(dia_config *c, const json_t *root, const char *path)
{
    const json_t *delays = config_get(root, c->april ? "data.delay_pattern" : "delay_pattern");
    if (!delays) return UTTER_OK;
    if (json_array_size(delays) != (size_t)c->channels)
        return config_unusable(path, "delay_pattern");
    for (int i = 0; i < c->channels; i++) {
        const json_t *delay = json_array_get(delays, i);
        const json_int_t value = json_is_integer(delay) ? json_integer_value(delay) : -1;
        c->delays[i] = (int32_t)MAX(-1, MIN(value, MAX_DELAY + 1));
    }
    return UTTER_OK;
}

static utter_status read_json(void *config, json_t *root, const char *path)
{
    dia_config *c = config;
    *c = default_config();
    c->april = config_get(root, "model.decoder");
    if (!c->april && !config_get(root, "decoder_config"))
        return fail(UTTER_EFORMAT,
                    "%s does not tell which release of Dia this is; give the config.json published "
                    "with the model, as the part config=PATH",
                    path);
    TRY(config_read_json(&SIZES, c, root, path));
    TRY(read_delays(c, root, path));
    return finish_config(c, path);
}

utter_status dia_config_from_json(dia_config *c, const char *path)
{
    return config_parse_file(path, read_json, c);
}

/* ---- GGUF ------------------------------------------------------------------------------------ */

static void read_inputs(const weight_file *file, const char *matrix_name, int *size)
{
    const weight *w = weights_find(file, matrix_name);
    if (w && w->rank == 2 && w->shape[1] >= 1 && w->shape[1] <= 4 * MAX_WIDTH)
        *size = (int)w->shape[1];
}

/* Sets the sizes that TTS.cpp has no key for. */
static void infer_sizes(dia_config *c, const weight_file *file)
{
    c->encoder.kv_heads = c->encoder.heads;
    c->encoder.head_dim = c->decoder.head_dim;
    c->decoder.context_heads = c->decoder.heads;
    read_inputs(file, "dia.encoder.embedding", &c->encoder.width);
    read_inputs(file, "dia.encoder.layers.0.wo", &c->encoder.hidden);
    read_inputs(file, "dia.decoder.layers.0.wo", &c->decoder.hidden);
}

/* TTS.cpp's keys, and our own for what those leave out. */
static utter_status config_from_gguf(dia_config *c, const weight_file *file)
{
    const char *path = weights_path(file);
    *c = default_config();
    TRY(config_read_gguf(&SIZES, c, file));

    double value;
    const bool is_ours = weights_number(file, KEY_APRIL, &value);
    c->april = !is_ours || value != 0;
    if (!is_ours) infer_sizes(c, file);
    if (is_ours && weights_array_length(file, KEY_DELAYS) != (size_t)c->channels)
        return config_unusable(path, KEY_DELAYS);
    if (is_ours) TRY(weights_integers(file, KEY_DELAYS, c->delays));
    return finish_config(c, path);
}

void dia_config_to_gguf(const dia_config *c, gguf_writer *out)
{
    config_write_gguf(&SIZES, c, out);
    config_write_gguf(&SAMPLING, c, out);
    gguf_put_integers(out, KEY_DELAYS, c->delays, c->channels);
    gguf_put_bool(out, KEY_APRIL, c->april);
}

/* ---- Sampling -------------------------------------------------------------------------------- */

static utter_status read_generation(void *config, json_t *root, const char *path)
{
    dia_config *c = config;
    TRY(config_read_json(&SAMPLING, c, root, path));
    /* transformers' ways to turn guidance and sampling off. */
    if (json_number_value(config_get(root, "guidance_scale")) == 1) c->cfg_scale = 0;
    if (json_is_false(config_get(root, "do_sample"))) c->temperature = 0;
    return UTTER_OK;
}

/* The release's published values give way to those of a converted `file`, and those to a
 * generation_config.json, whose path may be NULL. */
static utter_status read_sampling(dia_config *c, const weight_file *file, const char *path)
{
    config_set_defaults(&SAMPLING, c);
    if (c->april) c->temperature = 1.2f, c->top_p = 0.95f, c->top_k = 45; /* Nari Labs' code */
    TRY(config_read_gguf(&SAMPLING, c, file));
    return path ? config_parse_file(path, read_generation, c) : UTTER_OK;
}

/* ---- Tensors --------------------------------------------------------------------------------- */

/* clang-format off */
#define ATTENTION(prefix) \
    .q = prefix "q_proj", .k = prefix "k_proj", .v = prefix "v_proj", .attention_out = prefix "o_proj"
#define CROSS(prefix) \
    .cross_q = prefix "q_proj", .cross_k = prefix "k_proj", .cross_v = prefix "v_proj", \
    .cross_out = prefix "o_proj"
#define ENCODER(root, ...) { root "encoder.layers", root "encoder.norm", "pre_sa_norm", \
                             .mlp_norm = "post_sa_norm", __VA_ARGS__ }
#define DECODER(root, ...) { root "decoder.layers", root "decoder.norm", "pre_sa_norm", \
                             .cross_norm = "pre_ca_norm", .mlp_norm = "pre_mlp_norm", __VA_ARGS__ }
#define HUB_MLP .up = "mlp.gate_up_proj", .down = "mlp.down_proj"
#define NARI_MLP .up = "mlp.wi_fused", .down = "mlp.wo"
#define TTS_CPP_MLP .gate = "gate", .up = "up", .down = "wo"

const dia_layout DIA_HUB_LAYOUT = {
    ENCODER("model.", ATTENTION("self_attention."), HUB_MLP),
    DECODER("model.", ATTENTION("self_attention."), CROSS("cross_attention."), HUB_MLP),
    "model.encoder.embedding", "model.decoder.embeddings.embed", .heads = "logits_dense",
};

static const dia_layout NARI_LAYOUT = {
    ENCODER("", ATTENTION("self_attention."), NARI_MLP),
    DECODER("", ATTENTION("self_attention."), CROSS("cross_attention."), NARI_MLP),
    "encoder.embedding", "decoder.embeddings", "decoder.logits_dense",
    .split_embeddings = true, .inputs_first = true,
};

static const dia_layout TTS_CPP_LAYOUT = {
    ENCODER("dia.", ATTENTION(""), TTS_CPP_MLP),
    DECODER("dia.", ATTENTION("self_"), CROSS("cross_"), TTS_CPP_MLP),
    "dia.encoder.embedding", "dia.decoder.embeddings", "dia.decoder.heads",
    .split_embeddings = true, .split_heads = true, .bare_names = true,
};
/* clang-format on */

static bool has_tensor(const weight_file *file, const dia_layout *l, name layer)
{
    return weights_find(file, net_weight_name(&(net){ .bare_names = l->bare_names }, layer).text);
}

static bool has_layer(const weight_file *file, const char *root, const dia_layout *l,
                      const transformer_names *names, int layer)
{
    return has_tensor(file, l, named("%s%s.%d.%s", root, names->layers, layer, names->down));
}

/* Trainers save a model inside a dictionary or a wrapper, whose name is then the root. */
static const dia_layout *layout_of(const weight_file *file, const char **root)
{
    static const dia_layout *const layouts[] = { &DIA_HUB_LAYOUT, &NARI_LAYOUT, &TTS_CPP_LAYOUT };
    static const char *const roots[] = { "", "model.", "state_dict.", "module.", "_orig_mod." };
    for (size_t i = 0; i < COUNT_OF(roots) * COUNT_OF(layouts); i++) {
        const dia_layout *l = layouts[i % COUNT_OF(layouts)];
        *root = roots[i / COUNT_OF(layouts)];
        if (has_layer(file, *root, l, &l->encoder, 0) || has_layer(file, *root, l, &l->decoder, 0))
            return l;
    }
    return NULL;
}

/* Other encoders and decoders have such layers, but not such norms. */
bool dia_recognises(const weight_file *file)
{
    const char *root;
    const dia_layout *l = layout_of(file, &root);
    if (!l) return false;
    return has_tensor(file, l, named("%s%s.0.%s", root, l->encoder.layers, l->encoder.mlp_norm)) ||
           has_tensor(file, l, named("%s%s.0.%s", root, l->decoder.layers, l->decoder.cross_norm));
}

static utter_status find_layout(dia_checkpoint *c)
{
    const char *root;
    const dia_layout *plain = layout_of(c->file, &root);
    if (!plain)
        return fail(UTTER_EFORMAT, "%s has none of Dia's tensors; check that it is that model",
                    weights_path(c->file));
    dia_layout *l = &c->layout;
    *l = *plain;
    const char **const outer[COUNT_OF(c->rooted)] = {
        &l->encoder.layers,  &l->encoder.final_norm, &l->decoder.layers, &l->decoder.final_norm,
        &l->text_embeddings, &l->embeddings,         &l->heads
    };
    for (size_t i = 0; i < COUNT_OF(outer); i++) {
        c->rooted[i] = named("%s%s", root, *outer[i]);
        *outer[i] = c->rooted[i].text;
    }
    return UTTER_OK;
}

net dia_checkpoint_net(const dia_checkpoint *c, backend *b)
{
    const dia_layout *l = &c->layout;
    return (net){ c->file, b, .bare_names = l->bare_names, .inputs_first = l->inputs_first };
}

static matrix of_all_channels(net *n, const dia_config *c, const char *layer, bool split)
{
    const int width = c->decoder.width;
    if (!split) return net_matrix(n, named("%s", layer), c->channels * c->vocabulary, width, false);
    matrix all = net_matrix(n, named("%s.0", layer), c->vocabulary, width, false);
    for (int i = 1; i < c->channels; i++)
        all =
            matrix_stack(all, net_matrix(n, named("%s.%d", layer, i), c->vocabulary, width, false));
    return all;
}

static utter_status find_ends(dia_checkpoint *c)
{
    const dia_layout *l = &c->layout;
    const dia_config *config = &c->config;
    net n = dia_checkpoint_net(c, NULL);
    graph *failures;
    TRY(net_begin(&n, &failures));
    c->heads = of_all_channels(&n, config, l->heads, l->split_heads);
    n.inputs_first = false;
    c->embeddings = of_all_channels(&n, config, l->embeddings, l->split_embeddings);
    c->text_embeddings =
        net_matrix(&n, named("%s", l->text_embeddings), 0, config->encoder.width, false);
    if (has_layer(c->file, "", l, &l->encoder, config->encoder.layers) ||
        has_layer(c->file, "", l, &l->decoder, config->decoder.layers))
        net_refuse(&n, "has more layers than its settings");
    const utter_status status = graph_status(failures);
    graph_free(failures);
    return status;
}

utter_status dia_checkpoint_open(dia_checkpoint *c, const model_source *from)
{
    const char *path = from->paths[DIA_PART_MODEL], *config = from->paths[DIA_PART_CONFIG];
    TRY(weights_open(path, &c->file));
    TRY(find_layout(c));
    TRY(config ? dia_config_from_json(&c->config, config) : config_from_gguf(&c->config, c->file));
    TRY(read_sampling(&c->config, c->file, from->paths[DIA_PART_GENERATION]));
    return find_ends(c);
}
