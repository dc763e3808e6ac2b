/* Limits on what a model's settings and tensors may describe. */
#include <stdio.h>
#include <stdlib.h>

#include "acestep/tiny_files.h"
#include "backends/cpu/cpu.h"
#include "codecs/acestep/config.h"
#include "codecs/dac/dac.h"
#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"
#include "limits/checks.h"
#include "models/dia/config.h"
#include "models/neox/config.h"
#include "models/piper/config.h"
#include "models/piper/utterance.h"
#include "nn/net.h"
#include "support/onnx_writer.h"
#include "support/tiny_voice.h"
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

/* Copies the tensors that have BEFORE0AFTER in their names, until there are so many layers. */
static tensor_set with_layers(tensor_set all, const char *before, const char *after, int count)
{
    const char *first = KEPT("%s0%s", before, after);
    const tensor_set layer = tensors_with(all, first);
    checkpoint_tensor *items = keep_until_exit(calloc(count * layer.count, sizeof *items));
    for (int i = 0; i < count; i++) {
        const char *own = KEPT("%s%d%s", before, i, after);
        if (i < 10) all = tensors_without(all, own);
        memcpy(items + i * layer.count, tensors_renamed(layer, first, own).items,
               layer.count * sizeof *items);
    }
    return tensors_joined(all, (tensor_set){ items, count * layer.count });
}

static utter_status open_codec_of(const family *f, tensor_set all)
{
    return open_status((codec_files){
        f, { save_tensors(all, "codec.safetensors") }, UTTER_PRECISION_F32, .threads = 1 });
}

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
    assert_limit(encodec_lstm_layers, 8, UTTER_EFORMAT, "too many layers");
    assert_limit(vocos_blocks, 64, UTTER_EFORMAT, "64 blocks");
    assert_limit(acestep_layers, 64, UTTER_EFORMAT, "64 layers");
    assert_limit(valle_layers, 256, UTTER_EFORMAT, "256 layers");
}

/* ---- Stages and frames ----------------------------------------------------------------------- */

/* A DAC that decodes, with one channel throughout, so that any block may follow any other. */
static utter_status open_dac(int stages, const int *strides, int audio_channels)
{
    tensor_set all = tensors_without(tiny_tensors("dac", "small"), "encoder.");
    all = with_layers(all, "decoder.block.", ".", stages);
    for (checkpoint_tensor *t = all.items; t < all.items + all.count; t++)
        if (strstr(t->name, "decoder.")) t->shape[0] = t->shape[1] = 1;
    all = tensors_resized(all, "decoder.conv1.weight", 1, 12);
    all = tensors_resized(all, "decoder.conv2.weight", 0, audio_channels);
    all = tensors_resized(all, "decoder.conv2.bias", 0, audio_channels);
    for (int i = 0; i < stages; i++)
        all = tensors_resized(all, KEPT("decoder.block.%d.conv_t1.weight", i), 2,
                              strides ? 2 * strides[i] : 4);
    return open_status((codec_files){ &DAC_FAMILY,
                                      { save_tensors(all, "dac.safetensors") },
                                      UTTER_PRECISION_F32,
                                      STEP_BIT(STEP_DECODE),
                                      1 });
}

static utter_status codec_stages(int count)
{
    return open_dac(count, NULL, 1);
}

static utter_status codec_channels(int count)
{
    return open_dac(2, NULL, count);
}

TEST(a_codec_s_stages_channels_and_frames)
{
    assert_limit(codec_stages, 8, UTTER_EFORMAT, "8 blocks");
    assert_limit(codec_channels, 8, UTTER_EFORMAT, "8 channels");
    assert_ok(open_dac(4, (int[]){ 16, 16, 16, 4 }, 1));
    assert_fails(open_dac(4, (int[]){ 14, 14, 14, 6 }, 1), UTTER_EFORMAT, "16384 samples");
}

static void draw_zeros(void *user, noise_stage stage, size_t first, size_t count, float *values)
{
    (void)user, (void)stage, (void)first;
    memset(values, 0, count * sizeof *values);
}

TEST(one_of_piper_s_sounds)
{
    backend *b;
    weight_file *file;
    vits network;
    utterance u;
    assert_ok(cpu_backend_open(1, &b));
    assert_ok(weights_open(tiny_voice("speakers"), &file));
    assert_ok(vits_load(&network, file, b, (vits_types){ TYPE_BIT(TYPE_F32), TYPE_BIT(TYPE_F32) }));
    assert_ok(utterance_init(&u, &network, NULL));

    const int32_t id = 14;
    utterance_options options = { .length_scale = 1, .draw = draw_zeros };
    assert_ok(utterance_start(&u, &id, 1, &options));
    const float usual = expf(u.log_frames[0]);
    options.length_scale = 4095.5f / usual;
    assert_ok(utterance_start(&u, &id, 1, &options));
    assert_int_equal(u.frames[0], 4096);
    options.length_scale = 4096.5f / usual;
    assert_fails(utterance_start(&u, &id, 1, &options), UTTER_ELIMIT, "4096 frames");

    utterance_free(&u);
    vits_free(&network);
    weights_close(file);
    b->close(b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings),
        cmocka_unit_test(one_layer),
        cmocka_unit_test(numbers_of_layers),
        cmocka_unit_test(a_codec_s_stages_channels_and_frames),
        cmocka_unit_test(one_of_piper_s_sounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
