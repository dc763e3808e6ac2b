/* ACE-Step's layouts, its converted files, and what is said of damaged ones. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "acestep/tiny_files.h"
#include "codecs/acestep/acestep.h"
#include "codecs/acestep/checkpoint.h"
#include "family/catalogue.h"
#include "support/codec_damage.h"

#define SAMPLE TESTS_DIR "/data/acestep/small.v1.gguf"
#define DIFFUSERS_FILE "diffusion_pytorch_model.safetensors"

enum { WIDTH = TINY_LATENT_WIDTH, F16_DB = 55 };

static tensor_set dit, vae; /* the small models */

static codec_files maker(const char *tokenizer)
{
    codec_files files = tiny_acestep_files(tokenizer, "small-vae");
    files.precision = UTTER_PRECISION_F32;
    return files;
}

static codec_files with_part(int part, const char *path)
{
    codec_files files = maker("small");
    files.paths[part] = path;
    return files;
}

static codec_files edited(int part, tensor_set all)
{
    return with_part(part, save_tensors(all, "edited.safetensors"));
}

static codec_files alone(const char *path)
{
    return (codec_files){ &ACESTEP_FAMILY, { path }, .precision = UTTER_PRECISION_F32 };
}

static codec facts_of(codec_files files)
{
    test_codec c = open_codec(files);
    const codec facts = *c.model;
    close_codec(&c);
    return facts;
}

static const char *config_text(const char *model)
{
    static char text[4096];
    buffer file = read_file(named(TESTS_DIR "/data/acestep/%s.config.json", model).text);
    require(file.size < sizeof text);
    memcpy(text, file.data, file.size + 1);
    buffer_free(&file);
    return text;
}

static tensor_set silence_of(int rank, int frames, int width)
{
    checkpoint_tensor t = { SILENCE_TENSOR, WEIGHT_F32, rank, { 1 }, tiny_silence().values };
    t.shape[rank - 2] = frames;
    t.shape[rank - 1] = width;
    return one_tensor(t);
}

/* ---- Layouts --------------------------------------------------------------------------------- */

/* And so does a file converted from them. */
static void assert_layout(codec_files want, codec_files got, step_set steps)
{
    assert_int_equal(assert_same_codec(want, got, INFINITY), steps);
    const char *converted = scratch_path("layout.gguf");
    assert_ok(convert_codec(got, converted));
    assert_int_equal(assert_same_codec(want, alone(converted), INFINITY), steps);
}

static void shards_give_the_same(void **state)
{
    (void)state;
    const char *index = scratch_path("model.safetensors.index.json");
    checkpoint_save_shards(index, checkpoint_save_safetensors, 4, dit.items, dit.count);
    assert_layout(maker("small"), with_part(ACESTEP_MODEL, index), ALL_STEPS);
}

static const char *save_in(const char *folder, tensor_set all)
{
    require(mkdir(scratch_path("%s", folder), 0777) == 0);
    return save_tensors(all, named("%s/" DIFFUSERS_FILE, folder).text);
}

static void diffusers_folders_give_the_same(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        { "q_proj", "to_q" },     { "k_proj", "to_k" },   { "v_proj", "to_v" },
        { "o_proj", "to_out.0" }, { "q_norm", "norm_q" }, { "k_norm", "norm_k" },
    };
    tensor_set t = dit;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        t = tensors_renamed(t, names[i][0], names[i][1]);
    assert_layout(maker("small"), edited(ACESTEP_MODEL, t), ALL_STEPS);

    const tensor_set tokenizer = tensors_without(t, "detokenizer.");
    const char *main_file =
        save_in("audio_tokenizer", tensors_renamed(tokenizer, "tokenizer.", ""));
    codec_files files = with_part(ACESTEP_MODEL, main_file);
    files.paths[ACESTEP_SILENCE] = save_in("condition_encoder", silence_of(3, 20, WIDTH));
    assert_layout(maker("small"), files, ALL_STEPS & ~STEP_BIT(STEP_DEQUANTISE));

    save_in("audio_token_detokenizer",
            tensors_renamed(tensors_with(t, "detokenizer."), "detokenizer.", ""));
    assert_layout(maker("small"), files, ALL_STEPS);
}

/* The other side is the maker's layout with the values that the blocks hold. */
static void acestep_cpp_files_give_the_same(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        const char *model = i % 2 ? "small" : "tiny";
        const tensor_set own = tiny_tensors("acestep", model);
        codec_files want = maker(model);
        codec_files got = alone(save_as_ggml(tensors_joined(own, silence_of(2, 20, WIDTH)),
                                             "dit.gguf", config_text(model), i / 2));
        want.paths[ACESTEP_MODEL] =
            save_tensors(tensors_read_from(own, got.paths[0]), "widened.safetensors");
        assert_layout(want, got, CODE_STEPS);
        got.paths[ACESTEP_VAE] = save_as_ggml(vae, "vae.gguf", config_text("small-vae"), false);
        assert_layout(want, got, ALL_STEPS);
        assert_int_equal(facts_of(got).sample_rate, 8000);
    }
}

static void a_vae_can_be_the_main_file(void **state)
{
    (void)state;
    const codec_files gguf = alone(save_as_ggml(vae, "vae.gguf", config_text("small-vae"), false));
    assert_layout(maker("small"), gguf, VAE_STEPS);
    assert_int_equal(facts_of(gguf).sample_rate, 8000);

    codec_files files = alone(maker("small").paths[ACESTEP_VAE]);
    assert_layout(maker("small"), files, VAE_STEPS);
    assert_int_equal(facts_of(files).sample_rate, 48000);
    files.paths[ACESTEP_CONFIG] = write_text("vae.json", config_text("small-vae"));
    assert_int_equal(facts_of(files).sample_rate, 8000);
    assert_int_equal(facts_of(alone(save_tensors(tensors_with(vae, "decoder"), "half.pth"))).steps,
                     STEP_BIT(STEP_DECODE));
}

/* As with a fine-tuned VAE that is put in a folder of the maker's repository. */
static void a_vae_is_not_replaced_by_its_neighbour(void **state)
{
    (void)state;
    codec_files files = tiny_acestep_files("tiny", "vae");
    files.paths[ACESTEP_MODEL] = save_in("ace-step.tiny.vae/tuned", vae);
    assert_int_equal(facts_of(files).hop, 4);
    files.paths[ACESTEP_VAE] = save_tensors(tiny_tensors("acestep", "vae"), "chosen.safetensors");
    assert_int_equal(facts_of(files).hop, 480);
}

/* A part that a step does not need is either not given or cannot be read. */
static void a_step_needs_only_its_parts(void **state)
{
    (void)state;
    for (codec_step step = 0; step < STEP_COUNT; step++) {
        codec_files files = maker("small");
        files.steps = STEP_BIT(step);
        for (int part = 0; ACESTEP_FAMILY.parts[part]; part++)
            if (!(ACESTEP_FAMILY.part_steps[part] & files.steps))
                files.paths[part] = part ? write_text("unreadable", "") : NULL;
        assert_int_equal(assert_same_codec(maker("small"), files, INFINITY), files.steps);
    }
    require(!(ACESTEP_FAMILY.part_steps[ACESTEP_MODEL] & VAE_STEPS));
    require(!(ACESTEP_FAMILY.part_steps[ACESTEP_VAE] & CODE_STEPS));
    assert_int_equal(facts_of(with_part(ACESTEP_VAE, NULL)).steps, CODE_STEPS);
    assert_int_equal(facts_of(with_part(ACESTEP_SILENCE, NULL)).steps,
                     ALL_STEPS & ~STEP_BIT(STEP_QUANTISE));
}

static void parts_lie_where_the_maker_puts_them(void **state)
{
    (void)state;
    static const struct {
        const char *main_file;
        int part;
        const char *file;
    } cases[] = {
        { "turbo/m.safetensors", ACESTEP_VAE, "vae/" DIFFUSERS_FILE },
        { "/a/b/turbo/m.safetensors", ACESTEP_VAE, "/a/b/vae/" DIFFUSERS_FILE },
        { "../turbo/m.safetensors", ACESTEP_VAE, "../vae/" DIFFUSERS_FILE },
        { "a/turbo//m.safetensors", ACESTEP_VAE, "a/turbo//../vae/" DIFFUSERS_FILE },
        { "m.safetensors", ACESTEP_VAE, "../vae/" DIFFUSERS_FILE },
        { "./m.safetensors", ACESTEP_VAE, "./../vae/" DIFFUSERS_FILE },
        { "../m.safetensors", ACESTEP_VAE, "../../vae/" DIFFUSERS_FILE },
        { "/m.safetensors", ACESTEP_VAE, "/../vae/" DIFFUSERS_FILE },
        { "turbo/m.safetensors", ACESTEP_CONFIG, "turbo/config.json" },
        { "turbo/m.safetensors", ACESTEP_SILENCE, "turbo/silence_latent.pt" },
        { "audio_tokenizer/" DIFFUSERS_FILE, ACESTEP_SILENCE, "condition_encoder/" DIFFUSERS_FILE },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *file = ACESTEP_FAMILY.part_file(cases[i].main_file, cases[i].part);
        assert_string_equal(file, cases[i].file);
        free(file);
    }
    char *repo = NULL, *main_file = NULL;
    assert_ok(family_find_name(&ACESTEP_FAMILY, "ace-step", &repo, &main_file));
    assert_string_equal(repo, "ACE-Step/Ace-Step1.5");
    assert_string_equal(main_file, "acestep-v15-turbo/model.safetensors");
    free(repo);
    free(main_file);
}

static void the_config_may_be_absent_or_newer(void **state)
{
    (void)state;
    codec_files files = maker("tiny");
    files.paths[ACESTEP_CONFIG] = NULL;
    assert_same_codec(maker("tiny"), files, INFINITY);

    const char *newer = "\xEF\xBB\xBF{\"pool_window_size\": 3, \"sliding_window\": 1,\r\n"
                        "\"rms_norm_eps\": 0.01, \"fsq_input_levels\": [7, 4, 3, 2],\r\n"
                        "\"rope_theta\": null, \"rope_parameters\": {\"rope_theta\": 50}}";
    assert_same_codec(maker("small"), with_part(ACESTEP_CONFIG, write_text("newer.json", newer)),
                      INFINITY);
}

/* ---- Converting ------------------------------------------------------------------------------ */

static tensor_set as_bf16(tensor_set all)
{
    all = tensors_renamed(all, "", "");
    for (size_t i = 0; i < all.count; i++)
        all.items[i].type = WEIGHT_BF16;
    return all;
}

/* The published files are bf16, which does not hold the VAE's kernels once they are folded. */
static void converting_at_auto_keeps_the_codes(void **state)
{
    (void)state;
    for (int bf16 = 0; bf16 < 2; bf16++) {
        codec_files files = maker("small");
        if (bf16) files.paths[ACESTEP_MODEL] = save_tensors(as_bf16(dit), "dit.safetensors");
        if (bf16) files.paths[ACESTEP_VAE] = save_tensors(as_bf16(vae), "vae.safetensors");
        const codec_files want = files;
        codec_files got = alone(scratch_path("auto.gguf"));
        files.precision = UTTER_PRECISION_AUTO;
        assert_ok(convert_codec(files, got.paths[0]));
        assert_int_equal(assert_same_codec(want, got, F16_DB), ALL_STEPS);
        got.steps = STEP_BIT(STEP_ENCODE) | (bf16 ? CODE_STEPS : STEP_BIT(STEP_QUANTISE));
        assert_same_codec(want, got, INFINITY);
    }
    assert_fails(convert_codec(with_part(ACESTEP_SILENCE, NULL), scratch_path("no.gguf")),
                 UTTER_ENOTFOUND, "silence=PATH");
}

/* The sample is the two small models, converted at `auto`. */
static void format_version_1_still_opens(void **state)
{
    (void)state;
    assert_int_equal(assert_same_codec(maker("small"), alone(SAMPLE), F16_DB), ALL_STEPS);
    assert_int_equal(facts_of(alone(SAMPLE)).entries, 168);
}

/* ---- Damage ---------------------------------------------------------------------------------- */

static void any_missing_or_short_tensor_is_refused(void **state)
{
    (void)state;
    assert_damage_is_named(maker("small"), ACESTEP_VAE, vae);
    assert_damage_is_named(maker("small"), ACESTEP_MODEL, dit);
}

static void mismatched_files_are_refused(void **state)
{
    (void)state;
    const tensor_set dac = tiny_tensors("dac", "small");
    assert_fails(open_status(edited(ACESTEP_VAE, dac)), UTTER_EFORMAT, "holds no Oobleck VAE");
    assert_fails(open_status(edited(ACESTEP_MODEL, dac)), UTTER_EFORMAT, "holds neither");

    const tensor_set narrow =
        tensors_cut(tensors_with(vae, "decoder"), "decoder.conv1.weight_v", 1, 2);
    assert_fails(open_status(edited(ACESTEP_VAE, narrow)), UTTER_EFORMAT,
                 "has latents of 8 channels, but the VAE has 6");

    const tensor_set silences[] = { silence_of(2, 2, WIDTH), silence_of(2, 20, WIDTH - 1),
                                    silence_of(4, 20, WIDTH), vae };
    for (size_t i = 0; i < COUNT_OF(silences); i++)
        assert_fails(open_status(edited(ACESTEP_SILENCE, silences[i])), UTTER_EFORMAT,
                     "no silence latent of 8 channels and at least 3 frames");
    assert_fails(open_status(with_part(ACESTEP_CONFIG, NULL)), UTTER_EFORMAT, "project_out");
}

static void a_wrong_setting_is_named(void **state)
{
    (void)state;
    static const char *const wrong[][2] = {
        { "sampling_rate", "0" },        { "pool_window_size", "33" },
        { "pool_window_size", "2.5" },   { "sliding_window", "-1" },
        { "rms_norm_eps", "\"small\"" }, { "rope_theta", "0" },
        { "hidden_act", "\"gelu\"" },    { "fsq_input_num_quantizers", "2" },
        { "fsq_input_levels", "[]" },    { "fsq_input_levels", "[8, 1]" },
        { "fsq_input_levels", "8" },     { "fsq_input_levels", "[65536, 65536]" },
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        const char *path =
            write_text("c.json", named("{\"%s\": %s}", wrong[i][0], wrong[i][1]).text);
        assert_fails(open_status(with_part(ACESTEP_CONFIG, path)), UTTER_EFORMAT, wrong[i][0]);
    }
}

static void a_model_too_large_is_refused(void **state)
{
    (void)state;
    for (codec_step step = 0; step < STEP_COUNT; step++) {
        codec_files files = maker("small");
        files.steps = STEP_BIT(step);
        assert_fails(open_within(files, 1000), UTTER_ENOMEM, "MB of memory");
        assert_ok(open_within(files, 50000));
    }
}

static int read_tensors(void **state)
{
    (void)state;
    dit = tiny_tensors("acestep", "small");
    vae = tiny_tensors("acestep", "small-vae");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shards_give_the_same),
        cmocka_unit_test(diffusers_folders_give_the_same),
        cmocka_unit_test(acestep_cpp_files_give_the_same),
        cmocka_unit_test(a_vae_can_be_the_main_file),
        cmocka_unit_test(a_vae_is_not_replaced_by_its_neighbour),
        cmocka_unit_test(a_step_needs_only_its_parts),
        cmocka_unit_test(parts_lie_where_the_maker_puts_them),
        cmocka_unit_test(the_config_may_be_absent_or_newer),
        cmocka_unit_test(converting_at_auto_keeps_the_codes),
        cmocka_unit_test(format_version_1_still_opens),
        cmocka_unit_test(any_missing_or_short_tensor_is_refused),
        cmocka_unit_test(mismatched_files_are_refused),
        cmocka_unit_test(a_wrong_setting_is_named),
        cmocka_unit_test(a_model_too_large_is_refused),
    };
    return cmocka_run_group_tests(tests, read_tensors, NULL);
}
