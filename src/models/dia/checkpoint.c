#include "models/dia/checkpoint.h"

#include "codecs/dac/dac.h"

const codec_role DIA_CODEC = { "Dia", "codec", DIA_PART_CODEC, { &DAC_FAMILY }, ALL_STEPS };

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
    TRY(config ? dia_config_from_json(&c->config, config)
               : dia_config_from_gguf(&c->config, c->file));
    TRY(dia_config_read_sampling(&c->config, c->file, from->paths[DIA_PART_GENERATION]));
    return find_ends(c);
}
