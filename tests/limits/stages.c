/* Limits on the stages of vocoders and codecs, and on their frames. */
#include "backends/cpu/cpu.h"
#include "codecs/dac/dac.h"
#include "codecs/encodec/encodec.h"
#include "limits/checks.h"
#include "models/piper/utterance.h"
#include "nn/hifigan.h"
#include "support/tiny_voice.h"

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

static tensor_set with_kernel(tensor_set all, name layer, int taps)
{
    const checkpoint_tensor kernel = {
        KEPT("%s.weight", layer.text), WEIGHT_F32, 3, { 1, 1, taps }, kept_rows(taps, 1)
    };
    const checkpoint_tensor bias = {
        KEPT("%s.bias", layer.text), WEIGHT_F32, 1, { 1 }, kept_rows(1, 1)
    };
    return tensors_joined(all, tensors_joined(one_tensor(kernel), one_tensor(bias)));
}

/* Piper's decoder, with one channel throughout. The strides end with 0. */
static utter_status open_hifigan(const int *strides)
{
    tensor_set all = with_kernel((tensor_set){ 0 }, named("conv_pre"), 1);
    all = with_kernel(all, named("conv_post"), 1);
    for (int stage = 0; strides[stage]; stage++) {
        all = with_kernel(all, named("ups.%d", stage), 2 * strides[stage]);
        for (int i = 0; i < 6; i++)
            all = with_kernel(all, named("resblocks.%d.convs.%d", 3 * stage + i / 2, i % 2), 1);
    }
    weight_file *file;
    graph *g;
    assert_ok(weights_open(save_tensors(all, "hifigan.safetensors"), &file));
    net n = { .file = file };
    assert_ok(net_begin(&n, &g));
    nn_hifigan(&n, ROOT_NAME, op_input(g, 1), NULL);
    const utter_status status = graph_status(g);
    net_finish(&n);
    graph_free(g);
    weights_close(file);
    return status;
}

/* Its quantiser alone, which takes the frame's length from the encoder's shapes. */
static utter_status open_encodec(const int *strides)
{
    tensor_set all = tensors_without(tiny_tensors("encodec", "odd"), "encoder.");
    all = with_kernel(all, named("encoder.layers.0.conv"), 1);
    for (int stage = 0; strides[stage]; stage++) {
        all = with_kernel(all, named("encoder.layers.%d.block.1.conv", 3 * stage + 1), 1);
        all = with_kernel(all, named("encoder.layers.%d.conv", 3 * stage + 3), 2 * strides[stage]);
    }
    return open_status((codec_files){ &ENCODEC_FAMILY,
                                      { save_tensors(all, "encodec.safetensors") },
                                      UTTER_PRECISION_F32,
                                      STEP_BIT(STEP_DEQUANTISE),
                                      1 });
}

TEST(piper_s_and_encodec_s_stages_and_frames)
{
    static const int twos[] = { 2, 2, 2, 2, 2, 2, 2, 2, 2, 0 };
    utter_status (*const attempts[])(const int *) = { open_hifigan, open_encodec };
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        assert_ok(attempts[i](twos + 1));
        assert_fails(attempts[i](twos), UTTER_EFORMAT, "over 8 stages");
        assert_ok(attempts[i]((int[]){ 16, 16, 16, 0 }));
        assert_fails(attempts[i]((int[]){ 6, 6, 10, 12, 0 }), UTTER_EFORMAT, "4096 samples");
    }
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
    net n = { .file = file, .backend = b, .precision = UTTER_PRECISION_F32 };
    assert_ok(vits_load(&network, &n));
    net_finish(&n);
    assert_ok(utterance_init(&u, &network, NULL));

    const int32_t id = 14;
    utterance_options options = { .length_scale = 1, .pace = 1, .draw = draw_zeros };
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
        cmocka_unit_test(a_codec_s_stages_channels_and_frames),
        cmocka_unit_test(piper_s_and_encodec_s_stages_and_frames),
        cmocka_unit_test(one_of_piper_s_sounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
