/* DAC's layouts, its converted files, and what is said of damaged ones. */
#include <stdlib.h>
#include <string.h>

#include "codecs/dac/dac.h"
#include "family/catalogue.h"
#include "nn/net.h"
#include "support/codec_damage.h"
#include "support/tiny_checkpoint.h"

#define SAMPLE TESTS_DIR "/data/dac/small.v1.gguf"
#define BACK (STEP_BIT(STEP_DEQUANTISE) | STEP_BIT(STEP_DECODE))

enum { BLOCKS = 2, ROUNDING_DB = 110, F16_DB = 55 };

static tensor_set hub; /* the small model */

static codec_files file_at(const char *path)
{
    return (codec_files){ &DAC_FAMILY, { path }, .precision = UTTER_PRECISION_F32 };
}

static codec_files saved(tensor_set all)
{
    return file_at(save_tensors(all, "edited.safetensors"));
}

static codec_files original(void)
{
    codec_files files = file_at(tiny_file("dac", "small", "model.safetensors"));
    files.paths[1] = tiny_file("dac", "small", "config.json");
    return files;
}

static uint32_t rate_of(codec_files files)
{
    test_codec c = open_codec(files);
    const uint32_t rate = c.model->sample_rate;
    close_codec(&c);
    return rate;
}

/* ---- Layouts --------------------------------------------------------------------------------- */

static tensor_set moved(tensor_set all, name from, name to)
{
    return tensors_renamed(all, from.text, to.text);
}

static const char *const IN_UNIT[] = { "snake1", "conv1", "snake2", "conv2" };

static tensor_set descript_block(tensor_set t, int b)
{
    const name in = named("encoder.block.%d", b), out = named("decoder.block.%d", b);
    const name to_in = named("encoder.block.%d.block", b + 1);
    const name to_out = named("decoder.model.%d.block", b + 1);
    for (int i = 0; i < 12; i++) {
        const int unit = i / 4, part = i % 4;
        const name from = named("res_unit%d.%s", unit + 1, IN_UNIT[part]);
        t = moved(t, child(in, "%s", from.text), child(to_in, "%d.block.%d", unit, part));
        t = moved(t, child(out, "%s", from.text), child(to_out, "%d.block.%d", unit + 2, part));
    }
    t = moved(t, child(in, "snake1"), child(to_in, "3"));
    t = moved(t, child(in, "conv1"), child(to_in, "4"));
    t = moved(t, child(out, "snake1"), child(to_out, "0"));
    return moved(t, child(out, "conv_t1"), child(to_out, "1"));
}

static tensor_set descript_names(tensor_set t)
{
    for (int b = 0; b < BLOCKS; b++)
        t = descript_block(t, b);
    for (int i = 0; i < 3; i++) {
        const char *from = (const char *[]){ "conv1", "snake1", "conv2" }[i];
        t = moved(t, named("encoder.%s", from), named("encoder.block.%d", i ? BLOCKS + i : 0));
        t = moved(t, named("decoder.%s", from), named("decoder.model.%d", i ? BLOCKS + i : 0));
    }
    return t;
}

static tensor_set tts_cpp_names(tensor_set t)
{
    t = tensors_without(tensors_without(t, "encoder."), "in_proj");
    for (int i = 0; i < 12; i++)
        t = moved(t, named("res_unit%d.%s", i / 4 + 1, IN_UNIT[i % 4]),
                  named("residual_unit.%d.res.%s", i / 4, i % 4 < 2 ? "initial" : "final"));
    for (int b = 0; b < BLOCKS; b++)
        t = moved(t, named("decoder.block.%d", b), named("decoder_block.%d", b + 1));
    t = tensors_renamed(t, "conv1", "initial");
    for (int i = 0; i < 3; i++)
        t = tensors_renamed(t, (const char *[]){ "snake1", "conv_t1", "conv2" }[i], "final");
    t = tensors_renamed(tensors_renamed(t, "decoder.", ""), "quantizer.", "");
    return tensors_renamed(t, "", "audio_encoder.");
}

static void assert_layout(const char *path, step_set steps, double least_db)
{
    require(is_recognised(&DAC_FAMILY, path));
    assert_int_equal(assert_same_codec(original(), file_at(path), least_db), steps);
    const char *converted = scratch_path("layout.gguf");
    assert_ok(convert_codec(file_at(path), converted));
    assert_int_equal(assert_same_codec(original(), file_at(converted), least_db), steps);
}

static void every_layout_gives_the_same(void **state)
{
    (void)state;
    const tensor_set descript = tensors_weight_normed(descript_names(hub), "weight_g", "weight_v");
    static const char *const roots[] = { "", "state_dict.", "model.", "audio_encoder.model." };
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        assert_layout(save_tensors(tensors_renamed(descript, "", roots[i]), "weights.pth"),
                      ALL_STEPS, ROUNDING_DB);

    const tensor_set parametrised = tensors_weight_normed(hub, "parametrizations.weight.original0",
                                                          "parametrizations.weight.original1");
    assert_layout(save_tensors(parametrised, "normed.safetensors"), ALL_STEPS, ROUNDING_DB);
    assert_layout(save_as_ggml(tts_cpp_names(hub), "Dia.gguf", NULL, false), BACK, INFINITY);
    assert_layout(save_as_ggml(tts_cpp_names(hub), "Dia_Q8.gguf", NULL, true), BACK, INFINITY);

    const char *index = scratch_path("model.safetensors.index.json");
    checkpoint_save_shards(index, checkpoint_save_safetensors, 3, hub.items, hub.count);
    assert_layout(index, ALL_STEPS, INFINITY);
}

static void the_config_gives_only_the_rate(void **state)
{
    (void)state;
    codec_files files = original();
    assert_int_equal(rate_of(files), 8000);
    files.paths[1] = NULL;
    assert_int_equal(rate_of(files), 44100);
    files.paths[1] = write_text("bom.json", "\xEF\xBB\xBF{\r\n\"sampling_rate\": 32000.0}\r\n");
    assert_int_equal(rate_of(files), 32000);

    static const char *const wrong[] = { "0", "-44100", "44100.5", "1e12", "\"44100\"", "[]" };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        files.paths[1] = write_text("wrong.json", named("{\"sampling_rate\": %s}", wrong[i]).text);
        assert_fails(open_status(files), UTTER_EFORMAT, "wrong.json has no valid \"sampling_rate");
    }
    files.paths[1] = write_text("cut.json", "{\"sampling_rate\": 4");
    assert_fails(open_status(files), UTTER_EFORMAT, "cut.json");
}

static void descripts_file_gives_its_own_rate(void **state)
{
    (void)state;
    buffer metadata = { 0 };
    for (const char *const *key = (const char *[]){ "metadata", "kwargs", NULL }; *key; key++) {
        pickle_put_text(&metadata, *key);
        assert_ok(buffer_printf(&metadata, "}"));
    }
    pickle_put_text(&metadata, "sample_rate");
    assert_ok(buffer_printf(&metadata, "M\x80\xBBsss")); /* 48000 */
    const tensor_set all = tensors_renamed(descript_names(hub), "", "state_dict.");
    const char *path = scratch_path("48khz.pth"), *converted = scratch_path("48khz.gguf");
    checkpoint_save_torch_with(path, all.items, all.count, &metadata);
    buffer_free(&metadata);
    assert_int_equal(rate_of(file_at(path)), 48000);
    assert_ok(convert_codec(file_at(path), converted));
    assert_int_equal(rate_of(file_at(converted)), 48000);
}

/* ---- Converting ------------------------------------------------------------------------------ */

static const char *converted_at(utter_precision precision)
{
    codec_files files = original();
    files.precision = precision;
    const char *path = scratch_path("converted-%d.gguf", precision);
    assert_ok(convert_codec(files, path));
    return path;
}

static void converting_keeps_the_codes(void **state)
{
    (void)state;
    const char *exact = converted_at(UTTER_PRECISION_F32);
    const char *usual = converted_at(UTTER_PRECISION_AUTO);
    assert_int_equal(assert_same_codec(original(), file_at(exact), INFINITY), ALL_STEPS);
    assert_int_equal(assert_same_codec(original(), file_at(usual), F16_DB), ALL_STEPS);
    assert_int_equal(rate_of(file_at(usual)), 8000);

    codec_files encoding = file_at(usual);
    encoding.steps = ALL_STEPS & ~STEP_BIT(STEP_DECODE);
    assert_same_codec(original(), encoding, INFINITY);
    require(bytes_in_file(usual) < bytes_in_file(exact));
    require(bytes_in_file(converted_at(UTTER_PRECISION_BF16)) < bytes_in_file(usual));

    codec_files files = original();
    files.precision = UTTER_PRECISION_Q8;
    assert_fails(convert_codec(files, scratch_path("q8.gguf")), UTTER_EUNSUPPORTED, "8-bit");
}

/* The sample is the small model, converted at `auto`. */
static void format_version_1_still_opens(void **state)
{
    (void)state;
    assert_int_equal(assert_same_codec(original(), file_at(SAMPLE), F16_DB), ALL_STEPS);
    assert_int_equal(rate_of(file_at(SAMPLE)), 8000);
}

/* ---- Damage ---------------------------------------------------------------------------------- */

static void any_missing_or_short_tensor_is_refused(void **state)
{
    (void)state;
    assert_damage_is_named(file_at(NULL), 0, hub);
}

static void odd_strides_are_refused_by_name(void **state)
{
    (void)state;
    assert_fails(open_status(saved(tensors_cut(hub, "encoder.block.1.conv1.weight", 2, 2))),
                 UTTER_EUNSUPPORTED, "odd stride (5, in encoder.block.1.conv1), as the 16 kHz");
    assert_fails(open_status(saved(tensors_cut(hub, "decoder.block.0.conv_t1.weight", 2, 2))),
                 UTTER_EUNSUPPORTED, "odd stride (5, in decoder.block.0.conv_t1)");
}

static void mismatched_files_are_refused(void **state)
{
    (void)state;
    assert_fails(open_status(saved(tensors_cut(hub, "decoder.block.0.conv_t1.weight", 2, 4))),
                 UTTER_EFORMAT, "do not belong together");
    const tensor_set foreign = tensors_with(tiny_tensors("dac", "tiny"), "quantizer");
    assert_fails(open_status(saved(tensors_joined(tensors_without(hub, "quantizer"), foreign))),
                 UTTER_EFORMAT, "out_proj.bias");

    const codec_files vae = saved(tiny_tensors("acestep", "small-vae"));
    require(!is_recognised(&DAC_FAMILY, vae.paths[0]));
    assert_fails(open_status(vae), UTTER_EFORMAT, "check that it is a DAC");
    assert_fails(open_status(file_at(scratch_path("absent.pth"))), UTTER_ENOTFOUND, "absent.pth");
}

static void a_model_too_large_is_refused(void **state)
{
    (void)state;
    int64_t bytes = 0;
    const tensor_set kernels = tensors_with(tensors_without(hub, "quantizer"), "weight");
    for (const checkpoint_tensor *t = kernels.items; t < kernels.items + kernels.count; t++)
        bytes += 4 * t->shape[0] * t->shape[1] * t->shape[2];
    codec_files files = original();
    assert_ok(open_within(files, bytes));
    assert_fails(open_within(files, bytes - 1), UTTER_ENOMEM, "MB of memory");
    files.precision = UTTER_PRECISION_Q16;
    assert_ok(open_within(files, bytes / 2));
}

static void the_short_name_is_descripts_model(void **state)
{
    (void)state;
    char *repo = NULL, *main_file = NULL;
    assert_ok(family_find_name(&DAC_FAMILY, "dac2", &repo, &main_file));
    assert_null(repo);
    assert_ok(family_find_name(&DAC_FAMILY, "dac", &repo, &main_file));
    assert_string_equal(repo, "descript/dac_44khz");
    free(repo);
    free(main_file);
}

static int read_tensors(void **state)
{
    (void)state;
    hub = tiny_tensors("dac", "small");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_gives_the_same),
        cmocka_unit_test(the_config_gives_only_the_rate),
        cmocka_unit_test(descripts_file_gives_its_own_rate),
        cmocka_unit_test(converting_keeps_the_codes),
        cmocka_unit_test(format_version_1_still_opens),
        cmocka_unit_test(any_missing_or_short_tensor_is_refused),
        cmocka_unit_test(odd_strides_are_refused_by_name),
        cmocka_unit_test(mismatched_files_are_refused),
        cmocka_unit_test(a_model_too_large_is_refused),
        cmocka_unit_test(the_short_name_is_descripts_model),
    };
    return cmocka_run_group_tests(tests, read_tensors, NULL);
}
