/* Limits on what a model's settings and tensors may describe. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "acestep/tiny_files.h"
#include "codecs/acestep/checkpoint.h"
#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"
#include "limits/checks.h"
#include "models/dia/checkpoint.h"
#include "models/neox/config.h"
#include "models/piper/config.h"
#include "models/tortoise/diffusion.h"
#include "models/tortoise/vocoders.h"
#include "nn/net.h"
#include "support/onnx_writer.h"
#include "support/tiny_voice.h"
#include "tortoise/tiny_tortoise.h"
#include "valle/tiny_valle.h"

/* ---- Settings -------------------------------------------------------------------------------- */

static utter_status read_neox(const char *path)
{
    return neox_config_from_json(&(neox_config){ 0 }, path);
}

static utter_status read_dia(const char *path)
{
    return dia_config_from_json(&(dia_config){ 0 }, path);
}

static utter_status read_acestep(const char *path)
{
    acestep_config config = acestep_usual_config();
    return acestep_config_from_json(&config, path);
}

static utter_status read_piper(const char *path)
{
    piper_config config;
    const utter_status status = piper_config_read(&config, path);
    piper_config_free(&config);
    return status;
}

#define NEOX(layers, width, heads, hidden, more)                                                   \
    read_neox, "{'num_hidden_layers': " layers ", 'hidden_size': " width ", 'rotary_pct': 0, "     \
               "'num_attention_heads': " heads ", 'intermediate_size': " hidden more "}"
#define DIA_DECODER(keys) read_dia, "{'decoder_config': {" keys "}}"
#define PIPER_VOICE(rate, speakers, ids)                                                           \
    read_piper, "{'audio': {'sample_rate': " rate "}, 'num_speakers': " speakers ", "              \
                "'phoneme_type': 'text', 'phoneme_id_map': {'_': [0], '^': [1], '$': [" ids "]}}"

/* In the JSON, "#" is the number and "*" a list of so many zeros. */
static const struct {
    utter_status (*read)(const char *path);
    const char *json, *key;
    int limit, step;
} SETTINGS[] = {
    { NEOX("#", "8", "1", "8", ""), "num_hidden_layers", 512, 1 },
    { NEOX("1", "#", "64", "8", ""), "hidden_size", 32768, 64 },
    { NEOX("1", "#", "1", "8", ""), "num_attention_heads", 1024, 1 },
    { NEOX("1", "8", "1", "#", ""), "intermediate_size", 131072, 1 },
    { NEOX("1", "8", "1", "8", ", 'max_position_embeddings': #"), "max_position", 1048576, 1 },
    { NEOX("1", "8", "1", "8", ", 'eos_token_id': [*]"), "eos_token_id", 16, 1 },
    { DIA_DECODER("'num_hidden_layers': #"), "num_hidden_layers", 512, 1 },
    { DIA_DECODER("'hidden_size': #"), "hidden_size", 32768, 1 },
    { DIA_DECODER("'intermediate_size': #"), "intermediate_size", 131072, 1 },
    { DIA_DECODER("'num_attention_heads': #"), "num_attention_heads", 256, 4 },
    { DIA_DECODER("'head_dim': #"), "head_dim", 1024, 2 },
    { DIA_DECODER("'num_channels': #"), "num_channels", 16, 1 },
    { DIA_DECODER("'vocab_size': #"), "vocab_size", 16384, 1 },
    { DIA_DECODER("'max_position_embeddings': #"), "max_position", 65536, 1 },
    { DIA_DECODER("'num_channels': 2}, 'delay_pattern': [0, #], 'a': {"), "delay_pattern", 255, 1 },
    { PIPER_VOICE("#", "1", "2"), "sample_rate", 192000, 1 },
    { PIPER_VOICE("#", "1", "2"), "sample_rate", 8000, -1 },
    { PIPER_VOICE("8000", "#", "2"), "num_speakers", 65536, 1 },
    { PIPER_VOICE("8000", "1", "*"), "phoneme_id_map", 4, 1 },
    { read_acestep, "{'pool_window_size': #}", "pool_window_size", 32, 1 },
    { read_acestep, "{'fsq_input_levels': [4096, #]}", "fsq_input_levels", 4096, 1 },
};

static utter_status try_setting(size_t row, int number)
{
    buffer json = { 0 };
    for (const char *c = SETTINGS[row].json; *c; c++)
        assert_ok(*c == '#' ? buffer_printf(&json, "%d", number)
                  : *c == '*'
                      ? buffer_printf(&json, "%s", text_of_size("0", ",0", "", 2 * number - 1))
                      : buffer_printf(&json, "%c", *c == '\'' ? '"' : *c));
    remove(scratch_path("config.json"));
    return SETTINGS[row].read(write_text("config.json", keep_until_exit(json.data)));
}

TEST(settings)
{
    for (size_t row = 0; row < COUNT_OF(SETTINGS); row++) {
        assert_ok(try_setting(row, SETTINGS[row].limit));
        assert_fails(try_setting(row, SETTINGS[row].limit + SETTINGS[row].step), UTTER_EFORMAT,
                     SETTINGS[row].key);
    }
}

/* ---- One layer ------------------------------------------------------------------------------- */

static utter_status convolution(int outputs, int inputs, int taps, int dilation)
{
    const size_t count = (size_t)outputs * inputs * taps;
    const checkpoint_tensor kernel = {
        "c.weight", WEIGHT_F16, 3, { outputs, inputs, taps }, kept_rows(count, 1)
    };
    weight_file *file;
    graph *g;
    assert_ok(weights_open(save_tensors(one_tensor(kernel), "layer.safetensors"), &file));
    net n = { .file = file };
    assert_ok(net_begin(&n, &g));
    net_read_conv(&n, named("c"), 0,
                  (conv_form){ .no_bias = true, .dilation = dilation, .causal = true });
    const utter_status status = graph_status(g);
    net_finish(&n);
    graph_free(g);
    weights_close(file);
    return status;
}

static utter_status axis(int length)
{
    return convolution(1, length, 1, 1);
}

static utter_status channels(int count)
{
    return convolution(count, 1, 1, 1);
}

static utter_status taps(int count)
{
    return convolution(1, 1, count, 1);
}

static utter_status dilation(int step)
{
    return convolution(1, 1, 3, step);
}

TEST(one_layer)
{
    assert_limit(axis, 1048576, UTTER_EFORMAT, "1048577");
    assert_limit(channels, 32768, UTTER_EFORMAT, "32768 channels");
    assert_limit(taps, 32, UTTER_EFORMAT, "size 33");
    assert_limit(dilation, 1024, UTTER_EFORMAT, "dilation 1025");
}

/* ---- Numbers of layers ----------------------------------------------------------------------- */

static utter_status encodec_codebooks(int count)
{
    const tensor_set all = tiny_tensors("encodec", "odd");
    return open_codec_of(&ENCODEC_FAMILY, with_layers(all, "quantizer.layers.", ".", count));
}

static utter_status encodec_lstm_layers(int count)
{
    return open_codec_of(&ENCODEC_FAMILY,
                         with_layers(tiny_tensors("encodec", "odd"), "h_l", "", count));
}

static utter_status vocos_blocks(int count)
{
    return open_codec_of(&VOCOS_FAMILY,
                         with_layers(tiny_tensors("vocos", "tiny"), "convnext.", ".", count));
}

static utter_status acestep_layers(int count)
{
    codec_files files = tiny_acestep_files("small", "small-vae");
    const tensor_set all =
        with_layers(tiny_tensors("acestep", "small"), "detokenizer.layers.", ".", count);
    files.paths[0] = save_tensors(all, "tokenizer.safetensors");
    files.steps = STEP_BIT(STEP_DEQUANTISE);
    return open_status(files);
}

/* Only the tensor that layers are counted by is there, so at the limit another is missed. */
static utter_status valle_layers(int count)
{
    tensor_set all = tiny_tensors("valle", "tiny");
    all = tensors_resized(all, "model.layers.0.mlp.down_proj.weight", 1, 1);
    all = with_layers(all, "model.layers.", ".mlp.down_proj", count);
    utter_model *model;
    const char *path = save_sft(all, "deep.sft", "config", valle_settings("tiny"));
    const utter_status status = try_open_valle(path, NULL, 1, UTTER_PRECISION_F32, &model);
    return status == UTTER_EFORMAT && strstr(utter_last_error(), "layers.0.") ? UTTER_OK : status;
}

static utter_status piper_layers(int count)
{
    buffer all = read_file(TESTS_DIR "/data/piper/speakers.manifest"), manifest = { 0 };
    for (char *rest = keep_until_exit(all.data), *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *first = strstr(line, ".0.");
        if (!strstr(line, "enc_p.encoder."))
            assert_ok(buffer_printf(&manifest, "%s\n", line));
        else
            for (int i = 0; first && i < count; i++)
                assert_ok(buffer_printf(&manifest, "%.*s.%d%s\n", (int)(first - line), line, i,
                                        first + 2));
    }
    buffer nodes = graph_of_manifest(manifest);
    onnx_save(scratch_path("deep.onnx"), &nodes);
    const speaker deep = { .path = scratch_path("deep.onnx"),
                           .parts = { "config=" TESTS_DIR "/data/piper/speakers.onnx.json" } };
    utter_model *model;
    TRY(try_open_speaker(&deep, &model));
    utter_model_close(model);
    return UTTER_OK;
}

TEST(numbers_of_layers)
{
    assert_limit(piper_layers, 24, UTTER_EFORMAT, "24 encoder layers");
    assert_limit(encodec_codebooks, 32, UTTER_EFORMAT, "32 codebooks");
    assert_limit(encodec_lstm_layers, 8, UTTER_EFORMAT, "8 layers");
    assert_limit(vocos_blocks, 64, UTTER_EFORMAT, "64 blocks");
    assert_limit(acestep_layers, 64, UTTER_EFORMAT, "64 layers");
    assert_limit(valle_layers, 256, UTTER_EFORMAT, "256 layers");
}

/* ---- Widths and heads ------------------------------------------------------------------------ */

/* Such a model would take gigabytes, so only the tensor that is measured has the size. */
static utter_status acestep_projection(int outputs, int inputs)
{
    static const char first[] = "tokenizer.audio_acoustic_proj";
    tensor_set all = tiny_tensors("acestep", "small");
    all = tensors_resized(all, KEPT("%s.weight", first), 0, outputs);
    all = tensors_resized(all, KEPT("%s.weight", first), 1, inputs);
    all = tensors_resized(all, KEPT("%s.bias", first), 0, outputs);
    all = tensors_resized(all, "tokenizer.attention_pooler.embed_tokens.weight", 1, outputs);
    codec_files files = tiny_acestep_files("small", "small-vae");
    files.paths[0] = save_tensors(all, "tokenizer.safetensors");
    files.steps = STEP_BIT(STEP_QUANTISE);
    return passed_unless("over", open_status(files));
}

static utter_status acestep_width(int width)
{
    return acestep_projection(width, 8);
}

static utter_status acestep_latent_width(int width)
{
    return acestep_projection(12, width);
}

static utter_status valle_attention(int heads, int head_dim)
{
    static const char measured[] = "model.layers.0.mlp.down_proj.weight";
    const tensor_set all =
        tensors_resized(tiny_tensors("valle", "tiny"), measured, 0, (int64_t)heads * head_dim);
    json_t *settings = keep_until_exit(json_loads(valle_settings("tiny"), 0, NULL));
    json_object_set_new(settings, "size", json_pack("{si}", "heads", heads));
    const char *path =
        save_sft(all, "wide.sft", "config", keep_until_exit(json_dumps(settings, 0)));
    utter_model *model;
    return passed_unless("heads", try_open_valle(path, NULL, 1, UTTER_PRECISION_F32, &model));
}

static utter_status open_tortoise_with(tortoise_part part, tensor_set all, const lazy_network *lazy)
{
    utter_model *model;
    graph *const *graphs;
    TRY(try_open_tortoise(tiny_tortoise(5), LIST(replacement(part, all)), 1, UTTER_PRECISION_F32,
                          &model));
    const utter_status status = lazy_graphs(inside(model), lazy, &graphs);
    utter_model_close(model);
    return status;
}

/* The table of codes is a hole in its file. */
static utter_status tortoise_width(int width)
{
    const int64_t bytes = (int64_t)CODE_COUNT * width * sizeof(uint16_t);
    const char *header =
        KEPT("{\"mel_embedding.weight\": {\"dtype\": \"F16\", \"shape\": [%d, %d], "
             "\"data_offsets\": [0, %" PRId64 "]}, \"mel_pos_embedding.emb.weight\": "
             "{\"dtype\": \"F16\", \"shape\": [0], \"data_offsets\": [0, 0]}}",
             CODE_COUNT, width, bytes);
    const char *path = save_header("wide.safetensors", header, bytes);
    utter_model *model;
    return passed_unless("over",
                         try_open_tortoise(tiny_tortoise(5),
                                           LIST(KEPT("%s=%s", TORTOISE_PARTS[PART_GPT], path)), 1,
                                           UTTER_PRECISION_F32, &model));
}

TEST(widths_and_heads)
{
    assert_limit(acestep_width, 16384, UTTER_EFORMAT, "over 16384");
    assert_limit(acestep_latent_width, 1024, UTTER_EFORMAT, "over 1024");
    assert_ok(valle_attention(1024, 2));
    assert_fails(valle_attention(1025, 2), UTTER_EFORMAT, "over 1024 heads");
    assert_ok(valle_attention(1, 1024));
    assert_fails(valle_attention(1, 1026), UTTER_EFORMAT, "1024 channels");
    assert_limit(tortoise_width, 8192, UTTER_EFORMAT, "over 8192");
}

static utter_status denoiser_heads(int count)
{
    static const char table[] =
        "layers.0.attn.relative_pos_embeddings.relative_attention_bias.weight";
    return open_tortoise_with(
        PART_DIFFUSION, tensors_resized(part_tensors(PART_DIFFUSION), table, 1, count), &DENOISER);
}

/* Three of them come before the layers. */
static utter_status denoiser_blocks(int count)
{
    tensor_set all = tensors_renamed(part_tensors(PART_DIFFUSION), "", "/");
    const tensor_set block = tensors_with(all, "/layers.2.");
    all = tensors_joined(tensors_without(all, "/layers."),
                         tensors_renamed(block, "layers.2.", "layers.0."));
    all = tensors_renamed(with_layers(all, "/layers.", ".", count - 3), "/", "");
    return open_tortoise_with(PART_DIFFUSION, all, &DENOISER);
}

static utter_status univnet_width(int width)
{
    tensor_set all = part_tensors(PART_UNIVNET);
    for (const char *const *last = LIST("bias", "weight_g", "weight_v"); *last; last++)
        all = tensors_resized(all, KEPT("model_g.conv_pre.%s", *last), 0, width);
    return passed_unless("up to", open_tortoise_with(PART_UNIVNET, all, &UNIVNET));
}

TEST(tortoise_s_lazy_networks)
{
    assert_limit(denoiser_heads, 64, UTTER_EFORMAT, "over 64 heads");
    assert_limit(denoiser_blocks, 64, UTTER_EFORMAT, "over 64 blocks");
    assert_ok(univnet_width(64));
    assert_fails(univnet_width(80), UTTER_EFORMAT, "up to 64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings),
        cmocka_unit_test(one_layer),
        cmocka_unit_test(numbers_of_layers),
        cmocka_unit_test(widths_and_heads),
        cmocka_unit_test(tortoise_s_lazy_networks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
