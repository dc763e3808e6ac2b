/* The maker's files whole, missing and damaged; tortoise.cpp's; and converted ones. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/shell.h"
#include "models/tortoise/voices.h"
#include "support/mock_hub.h"
#include "support/speech.h"
#include "tortoise/tiny_tortoise.h"

enum { CODES = 3 };

#define RANKED LIST(TWO_STEPS, "num_autoregressive_samples=2", "max_mel_tokens=8")

static const char *folder;

/* With a voice from a clip if `cloned`. */
static utter_status try_speaking(const utter_model *model, const char *const *settings, bool cloned,
                                 clip *sound)
{
    utter_voice *voice = NULL;
    if (cloned)
        TRY(utter_voice_from_samples(model, random_rows(1, 9000, 1, 0.5f).values, 9000, CLIP_RATE,
                                     NULL, &voice));
    utter_stream *stream;
    utter_status status = utter_speak(
        model, "Hi.", &SPEAKING(.seed = 1, .settings = settings, .cloned = voice), &stream);
    if (status == UTTER_OK) status = read_stream(stream, 4096, sound);
    utter_stream_free(stream);
    utter_voice_free(voice);
    return status;
}

static utter_status try_model(const char *path, const char *const *parts,
                              const char *const *settings, bool cloned)
{
    utter_model *model;
    TRY(try_open_tortoise(path, parts, 1, 0, &model));
    clip sound = { 0 };
    const utter_status status = try_speaking(model, settings, cloned, &sound);
    free(sound.samples);
    utter_model_close(model);
    return status;
}

/* Both paths, one after the other, which between them use every network. */
static rows all_sound(const char *path, const char *const *parts, utter_precision precision)
{
    utter_model *model = open_tortoise(path, parts, precision);
    clip sound = { 0 };
    assert_ok(try_speaking(model, LIST("max_mel_tokens=8"), true, &sound));
    assert_ok(try_speaking(model, RANKED, false, &sound));
    utter_model_close(model);
    return (rows){ { keep_until_exit(sound.samples) }, sound.count, 1 };
}

/* ---- The maker's ----------------------------------------------------------------------------- */

/* The first request needs only HiFi-GAN beside the GPT, and the second all the rest. */
static void assert_only_its_users_fail(tortoise_part part, const char *given, const char *words)
{
    for (int diffuses = 0; diffuses < 2; diffuses++) {
        const utter_status status =
            try_model(folder, LIST(given), diffuses ? RANKED : LIST("max_mel_tokens=2"), !diffuses);
        if (part == PART_GPT || diffuses == (part != PART_HIFIGAN))
            assert_fails(status, UTTER_EFORMAT, words);
        else
            assert_ok(status);
    }
}

static void a_cut_off_or_wrong_file_is_named_when_it_is_needed(void **state)
{
    (void)state;
    for (tortoise_part part = 0; part < PART_TOKENIZER; part++) {
        const char *called = TORTOISE_PARTS[part];
        run_ok("head -c 100000 '%s/%s.pth' > cut.pth", folder, called);
        assert_only_its_users_fail(part, KEPT("%s=cut.pth", called),
                                   "cut.pth: the file is cut off");
        const char *other = part == PART_HIFIGAN ? "rlg_auto" : "hifidecoder";
        assert_only_its_users_fail(part, KEPT("%s=%s/%s.pth", called, folder, other),
                                   KEPT("is not Tortoise's %s", called));
    }
    run_ok("mkdir copy && ln -s '%s'/*.pth copy && mv cut.pth copy/clvp2.pth", folder);
    run_ok("utter say -m copy Hi. -o a.wav");
    assert_one_line(run("utter convert copy -o a.gguf"), 1, "copy/clvp2.pth: the file is cut");
}

static void a_missing_file_costs_only_what_it_does(void **state)
{
    (void)state;
    run_ok("mkdir -p old/.models fast && ln -s '%s'/*.pth old/.models && cd old/.models && "
           "mv hifidecoder.pth ../../fast && cp -P autoregressive.pth ../../fast && rm clvp2.pth",
           folder);
    assert_ok(try_model("fast", NULL, NULL, true));
    assert_fails(try_model("fast", NULL, NULL, false), UTTER_ENOTFOUND, "rlg_auto.pth");
    assert_fails(try_model("fast", NULL, RANKED, true), UTTER_ENOTFOUND, "diffusion_decoder.pth");

    assert_ok(try_model("old", NULL, LIST("diffusion_iterations=2"), false));
    assert_fails(try_model("old", NULL, LIST("preset=stream"), false), UTTER_ENOTFOUND,
                 "hifidecoder.pth");
    assert_fails(try_model("old", NULL, RANKED, false), UTTER_ENOTFOUND, "samples=1");
}

static void its_name_downloads_the_parts_that_the_hub_has(void **state)
{
    (void)state;
    mock_hub *hub = mock_hub_start();
    mock_hub_publish(hub, "Manmay/tortoise-tts", folder,
                     LIST("autoregressive.pth", "hifidecoder.pth", "rlg_auto.pth"));
    const char *say =
        "utter say -m tortoise --set preset=stream --set max_mel_tokens=2 --no-verify Hi. -o a.wav";
    for (const char *const *part = LIST("autoregressive", "hifidecoder"); *part; part++) {
        const char *replaced = KEPT("%s --part %s='%s/%s.pth'", say, *part, folder, *part);
        run_ok("export HF_HUB_CACHE=$PWD/%s && %s && HF_HUB_OFFLINE=1 %s && %s", *part, replaced,
               replaced, say);
    }
    run_ok("%s", say);
    assert_one_line(run("%s --set preset=short", say), 1,
                    "rlg_diffuser.pth, which this model lacks");
    mock_hub_unplug(hub);
    run_ok("%s", say);
    assert_one_line(run("%s --set preset=short", say), 1,
                    "rlg_diffuser.pth, which this model lacks");
    mock_hub_stop(hub);
}

static void a_tensor_of_the_wrong_size_is_refused(void **state)
{
    (void)state;
    static const struct {
        tortoise_part part;
        int axis;
        const char *tensor;
    } cuts[] = {
        { PART_GPT, 1, "gpt.h.1.attn.c_attn.weight" },
        { PART_GPT, 0, "mel_embedding.weight" },
        { PART_GPT, 0, "text_embedding.weight" },
        { PART_HIFIGAN, 1, "cond_layer.weight" },
        { PART_DIFFUSION, 1, "unconditioned_embedding" },
        { PART_DIFFUSION, 0, "layers.0.resblk.emb_layers.1.weight" },
        { PART_DIFFUSION, 0, "layers.1.attn.qkv.weight" },
        { PART_UNIVNET, 0, "model_g.res_stack.0.kernel_predictor.bias_conv.weight_v" },
        { PART_CLVP, 0, "speech_emb.weight" },
        { PART_CLVP, 0, "to_text_latent.weight" },
        { PART_RANDOM_GPT, 1, "layers.3.weight" },
    };
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        const char *given = replacement(
            cuts[i].part, tensors_cut(part_tensors(cuts[i].part), cuts[i].tensor, cuts[i].axis, 1));
        assert_only_its_users_fail(cuts[i].part, given, strchr(given, '=') + 1);
    }
}

/* ---- tortoise.cpp's -------------------------------------------------------------------------- */

/* Axes of size 1 are dropped. */
static void save_as_cpp(tensor_set all, const char *path)
{
    buffer file = { 0 };
    assert_ok(buffer_printf(&file, "lmgg"));
    for (const checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        int32_t head[3 + WEIGHT_MAX_RANK] = { 0, (int32_t)strlen(t->name), 0 };
        for (int axis = t->rank - 1; axis >= 0; axis--)
            if (t->shape[axis] > 1 || t->rank == 1) head[3 + head[0]++] = (int32_t)t->shape[axis];
        assert_ok(buffer_append(&file, head, (3 + head[0]) * sizeof *head));
        assert_ok(buffer_printf(&file, "%s", t->name));
        assert_ok(buffer_append(&file, t->values, checkpoint_values(t) * sizeof(float)));
    }
    write_file(path, file.data, file.size);
    buffer_free(&file);
}

static tensor_set norms_folded(tensor_set all)
{
    for (const checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        if (!string_ends_with(t->name, "weight_v")) continue;
        const char *lengths = KEPT("%.*sg", (int)strlen(t->name) - 1, t->name);
        const size_t slice = checkpoint_values(t) / t->shape[0];
        float *values = own_values(all, t->name);
        for (int64_t i = 0; i < t->shape[0]; i++)
            fold_length(values + i * slice, slice, tensor_named(all, lengths)->values[i]);
    }
    return tensors_renamed(tensors_without(all, "weight_g"), "weight_v", "weight");
}

static void the_files_of_tortoise_cpp_sound_like_the_makers(void **state)
{
    (void)state;
    const rows latents = random_rows(2, 3, TINY_WIDTH, 1);
    const checkpoint_tensor pair[] = {
        { "0", WEIGHT_F32, 2, { 1, TINY_WIDTH }, latents.values },
        { "1", WEIGHT_F32, 2, { 1, 2 * TINY_WIDTH }, latents.values + TINY_WIDTH },
    };
    checkpoint_save_torch("mol.pth", pair, 2);
    write_file("mol.bin", latents.values, TINY_WIDTH * sizeof(float));

    require(mkdir("models", 0777) == 0);
    tensor_set all = tensors_without(stopping_after(part_tensors(PART_GPT), CODES), "encoder.attn");
    all = tensors_renamed(all, "gpt.", "inference_model.transformer.");
    all = tensors_renamed(all, "final_norm", "inference_model.lm_head.0");
    save_as_cpp(tensors_renamed(all, "mel_head", "inference_model.lm_head.1"),
                "models/ggml-model.bin");
    save_as_cpp(tensors_joined(tensors_without(part_tensors(PART_DIFFUSION), "contextual"),
                               tensors_renamed(one_tensor(pair[1]), "1", STOCK_LATENT)),
                "models/ggml-diffusion-model.bin");
    save_as_cpp(norms_folded(tensors_renamed(part_tensors(PART_UNIVNET), "model_g.", "")),
                "models/ggml-vocoder-model.bin");

    run_ok("say='utter say Hi. --seed 1 --precision f32 --set diffusion_iterations=2' && "
           "$say -m '%s' --set preset=short --voice mol.pth -o want.wav && "
           "$say -m models --voice mol.bin -o a.wav && cmp want.wav a.wav && "
           "utter convert models --precision f32 -o all.gguf && "
           "$say -m all.gguf --voice mol.bin -o b.wav && cmp want.wav b.wav",
           folder);
    assert_fails(try_model("models", NULL, NULL, true), UTTER_EUNSUPPORTED, "no voice encoder");
    assert_one_line(run("truncate -s -9 models/ggml-vocoder-model.bin && "
                        "utter say -m models --voice mol.bin Hi. -o c.wav"),
                    1, "ggml-vocoder-model.bin: the file is cut off");
}

/* ---- Converted ------------------------------------------------------------------------------- */

static void convert(const char *from, const char *const *parts, utter_precision precision,
                    const char *to)
{
    const utter_model_options options = { sizeof options, 1, precision, .parts = parts };
    assert_ok(utter_convert(from, &options, to));
}

static void a_converted_file_holds_every_part(void **state)
{
    (void)state;
    const char *const *tokenizer = LIST(
        KEPT("tokenizer=%s",
             write_text("few.json", "{\"pre_tokenizer\": {\"type\": \"Whitespace\"}, \"model\": {"
                                    "\"unk_token\": \"?\", \"vocab\": {\"?\": 0, \"[SPACE]\": 1, "
                                    "\"h\": 2}, \"merges\": []}}")));
    convert(folder, tokenizer, UTTER_PRECISION_F32, "f32.gguf");
    const rows want = all_sound(folder, tokenizer, UTTER_PRECISION_F32);
    assert_true(rows_equal(want, all_sound("f32.gguf", NULL, UTTER_PRECISION_F32)));

    convert("f32.gguf", NULL, UTTER_PRECISION_Q4, "q4.gguf");
    assert_true(bytes_in_file("q4.gguf") < bytes_in_file("f32.gguf") / 2);
    utter_model *model = open_tortoise("q4.gguf", NULL, UTTER_PRECISION_AUTO);
    assert_non_null(strstr(utter_model_precision(model), "q4"));
    utter_model_close(model);
    assert_fails(try_model("q4.gguf", LIST(KEPT("clvp2=%s/vocoder.pth", folder)), RANKED, false),
                 UTTER_EFORMAT, "is not Tortoise's clvp2");
}

/* Values that repeat let the sample be stored small. */
static const char *periodic(tortoise_part part)
{
    static const float cycle[] = { 3, -11, 7, 0, 12, -5, -9, 2, 10, -1, -13, 6, -2 };
    const tensor_set all = part_tensors(part);
    for (const checkpoint_tensor *t = all.items; t < all.items + all.count; t++) {
        const bool is_gain = t->rank == 1 && !string_ends_with(t->name, "bias");
        float *values = own_values(all, t->name);
        for (size_t i = 0, count = checkpoint_values(t); i < count; i++)
            values[i] = string_ends_with(t->name, "_g")
                            ? 0.5f
                            : cycle[i % COUNT_OF(cycle)] / 256 + (float)is_gain;
    }
    return replacement(part, part == PART_GPT ? stopping_after(all, CODES) : all);
}

/* The sample was converted from these files. */
static void a_file_of_version_1_opens(void **state)
{
    (void)state;
    const char *parts[PART_TOKENIZER + 1] = { 0 };
    for (tortoise_part part = 0; part < PART_TOKENIZER; part++)
        parts[part] = periodic(part);
    convert(folder, parts, UTTER_PRECISION_AUTO, "now.gguf");
    run_ok("gzip -d < '" TESTS_DIR "/data/tortoise/tiny.v1.gguf.gz' > sample.gguf");
    assert_true(rows_equal(all_sound("now.gguf", NULL, 0), all_sound("sample.gguf", NULL, 0)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(a_cut_off_or_wrong_file_is_named_when_it_is_needed),
        shell_test(a_missing_file_costs_only_what_it_does),
        shell_test(its_name_downloads_the_parts_that_the_hub_has),
        shell_test(a_tensor_of_the_wrong_size_is_refused),
        shell_test(the_files_of_tortoise_cpp_sound_like_the_makers),
        shell_test(a_converted_file_holds_every_part),
        shell_test(a_file_of_version_1_opens),
    };
    setenv("UTTER_CACHE", "off", 1);
    folder = tiny_tortoise(CODES);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
