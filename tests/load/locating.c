/* From a name to a checkpoint's files: folders, the hub's cache, and what is said when none fits.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/shell.h"
#include "hub/hub.h"
#include "support/mock_hub.h"
#include "support/tensor_set.h"
#include "support/tiny_checkpoint.h"

#define OPTIONS(...) (&(utter_model_options){ .size = sizeof(utter_model_options), __VA_ARGS__ })
#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define PYTHIA "EleutherAI/pythia-70m"

static mock_hub *hub;

static int start_hub(void **state)
{
    enter_fresh_folder(state);
    hub = mock_hub_start();
    run_ok("cp -R '%s' tiny", tiny_checkpoint("neox", "parallel"));
    return 0;
}

static int stop_hub(void **state)
{
    (void)state;
    mock_hub_stop(hub);
    return 0;
}

static void publish(const char *repo, const char *const *files)
{
    mock_hub_publish(hub, repo, "tiny", files);
}

static utter_status try_open(const char *name, const utter_model_options *options)
{
    utter_model *model;
    const utter_status status = utter_model_open(name, options, &model);
    if (model) assert_string_equal(utter_model_family(model), "neox");
    utter_model_close(model);
    return status;
}

static void a_cached_tokenizer_opens_without_the_network(void **state)
{
    (void)state;
    publish(PYTHIA, LIST("config.json", "tokenizer.json", "model.safetensors"));
    const utter_model_options *light = OPTIONS(.flags = UTTER_TOKENIZER_ONLY);
    assert_ok(try_open("pythia-70m", light));
    mock_hub_unplug(hub);
    for (int offline = 0; offline < 2; offline++, setenv("HF_HUB_OFFLINE", "1", 1)) {
        for (const char *const *name = LIST("pythia-70m", PYTHIA, PYTHIA "/model.safetensors");
             *name; name++) {
            assert_ok(try_open(*name, light));
            assert_fails(try_open(*name, NULL), UTTER_ENETWORK, PYTHIA);
            assert_null(strstr(utter_last_error(), "no file or folder"));
        }
    }
}

static void only_a_missing_model_is_called_missing(void **state)
{
    (void)state;
    publish(PYTHIA, LIST("config.json", "tokenizer.json", "model.safetensors"));
    for (const char *const *part =
             LIST("config=nope.json", "tokenizer=nope.json", "model=nope.json");
         *part; part++) {
        assert_fails(try_open("pythia-70m", OPTIONS(.parts = LIST(*part))), UTTER_ENOTFOUND,
                     "cannot open nope.json");
        assert_fails(try_open("tiny", OPTIONS(.parts = LIST(*part))), UTTER_ENOTFOUND,
                     "cannot open nope.json");
    }
    require(mock_hub_count(hub).bytes < 2000); /* listings */

    publish("EleutherAI/pythia-14m", LIST("config.json", "model.safetensors"));
    assert_fails(try_open("pythia-14m", NULL), UTTER_ENOTFOUND, "tokenizer.json");
    assert_ok(try_open("pythia-14m", OPTIONS(.parts = LIST("tokenizer=tiny"))));
    assert_fails(try_open("pythia-31m", NULL), UTTER_ENOTFOUND, "EleutherAI/pythia-31m from");
}

static void a_lone_checkpoint_opens_under_any_name(void **state)
{
    (void)state;
    run_ok("cd tiny && mv model.safetensors pythia.safetensors && echo state > training_args.bin");
    assert_ok(try_open("tiny", NULL));
    publish("someone/renamed",
            LIST("config.json", "tokenizer.json", "pythia.safetensors", "training_args.bin"));
    assert_ok(try_open("someone/renamed", NULL));
    mock_hub_unplug(hub);
    assert_ok(try_open("someone/renamed", NULL));

    run_ok("cd tiny && mv pythia.safetensors model-00001-of-00001.safetensors");
    assert_ok(try_open("tiny", NULL));
    run_ok("cd tiny && cp model-00001-of-00001.safetensors other.safetensors");
    assert_fails(try_open("tiny", NULL), UTTER_EINVAL, "several");
}

static void the_top_of_a_repository_comes_before_its_subfolders(void **state)
{
    (void)state;
    run_ok("cd tiny && mkdir checkpoint-500 onnx && echo other > checkpoint-500/model.safetensors "
           "&& echo other > onnx/model.onnx");
    publish("someone/tuned", LIST("checkpoint-500/model.safetensors", "onnx/model.onnx",
                                  "config.json", "tokenizer.json", "model.safetensors"));
    assert_ok(try_open("tiny", NULL));
    assert_ok(try_open("someone/tuned", NULL));
}

static void a_codec_is_known_beside_any_config(void **state)
{
    (void)state;
    run_ok("cp '%s' codec.safetensors",
           save_tensors(tiny_tensors("dac", "small"), "d.safetensors"));
    for (const char *const *type = LIST("dac", "dia", "gpt_neox", "llama", "encodec", "parler_tts");
         *type; type++) {
        run_ok("echo '{\"model_type\": \"%s\", \"sampling_rate\": 8000}' > config.json", *type);
        utter_model *model;
        assert_ok(utter_model_open("codec.safetensors", NULL, &model));
        assert_string_equal(utter_model_family(model), "dac");
        assert_int_equal(utter_model_sample_rate(model), strcmp(*type, "dac") == 0 ? 8000 : 44100);
        utter_model_close(model);
    }
}

static void weights_cached_by_another_program_get_their_config(void **state)
{
    (void)state;
    publish("someone/one", LIST("config.json", "tokenizer.json", "model.safetensors"));
    assert_ok(try_open("someone/one", NULL));
    run_ok("rm \"$HF_HOME\"/hub/models--someone--one/snapshots/*/config.json");
    assert_ok(try_open("someone/one", NULL));
}

static void shards_name_their_missing_index(void **state)
{
    (void)state;
    run_ok("mkdir a b && cd a && touch model-00001-of-00002.safetensors "
           "model-00002-of-00002.safetensors && cd ../b && touch training_args.bin "
           "pytorch_model-00001-of-00002.bin pytorch_model-00002-of-00002.bin");
    assert_fails(try_open("a", NULL), UTTER_ENOTFOUND, " model.safetensors.index.json");
    assert_fails(try_open("a/model-00002-of-00002.safetensors", NULL), UTTER_ENOTFOUND,
                 " model.safetensors.index.json");
    assert_fails(try_open("b", NULL), UTTER_ENOTFOUND, " pytorch_model.bin.index.json");
}

static void a_folder_of_the_cache_points_to_its_snapshots(void **state)
{
    (void)state;
    publish(PYTHIA, LIST("config.json", "tokenizer.json", "model.safetensors"));
    assert_ok(utter_pull(PYTHIA, NULL, NULL));
    run_ok("ln -s \"$HF_HOME\"/hub/models--EleutherAI--pythia-70m cached");
    assert_fails(try_open("cached", NULL), UTTER_ENOTFOUND, "folders in cached/snapshots");
    assert_ok(try_open("cached/snapshots/" MOCK_HUB_COMMIT, NULL));
}

static void a_mistyped_path_is_not_only_blamed_on_the_hub(void **state)
{
    (void)state;
    for (int offline = 0; offline < 2; offline++, setenv("HF_HUB_OFFLINE", "1", 1)) {
        const utter_status status = offline ? UTTER_ENETWORK : UTTER_ENOTFOUND;
        assert_fails(try_open("models/pythia-70m", NULL), status,
                     "no file or folder models/pythia-70m");
        assert_non_null(strstr(utter_last_error(), offline ? "HF_HUB_OFFLINE" : "HTTP 40"));
        for (const char *const *name =
                 LIST("models/a/model.safetensors", "models/a/b.gguf", "models/a/voice.onnx");
             *name; name++)
            assert_fails(try_open(*name, NULL), status, "no file or folder models/a/");
        assert_fails(try_open("models/text/pythia-70m", NULL), UTTER_ENOTFOUND, "check the path");
    }
}

static void an_absent_optional_file_is_asked_for_once(void **state)
{
    (void)state;
    publish(PYTHIA, LIST("config.json", "tokenizer.json", "model.safetensors"));
    const utter_model_options *own_weights = OPTIONS(.parts = LIST("model=tiny"));
    assert_ok(try_open(PYTHIA "/model.safetensors", own_weights));
    mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
    assert_ok(try_open(PYTHIA "/model.safetensors", own_weights));
    assert_int_equal(mock_hub_count(hub).requests, 0);

    /* Release 0.1.0 kept no such answers. */
    assert_ok(try_open("pythia-70m", NULL));
    run_ok("rm -r \"$HF_HOME\"/hub/*/.no_exist");
    mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
    assert_ok(try_open("pythia-70m", NULL));
    assert_int_equal(mock_hub_count(hub).requests, 0);
}

static void a_failed_request_does_not_pass_for_absence(void **state)
{
    (void)state;
    publish(PYTHIA, LIST("config.json", "tokenizer.json", "model.safetensors"));
    mock_hub_behave(
        hub, (mock_hub_behaviour){ .refusals = 1, .status = 403, .refused_path = "generation" });
    assert_fails(try_open("pythia-70m", NULL), UTTER_ENETWORK, "generation_config.json");
}

/* ---- Short names of every family ------------------------------------------------------------- */

#define VALLE_FILE "models/ckpt/ar+nar-len-llama-8/ckpt/fp32.sft"
#define VOICE_FILE "en/en_US/ljspeech/medium/" UTTER_DEFAULT_MODEL ".onnx"

/* Each file is needed, but for a codec's config.json, which is left out. Main files come last. */
static const struct {
    const char *name, *repo, *files[6], *codecs[2];
} MODELS[] = {
    { "dac", "descript/dac_44khz", .files = { "model.safetensors" } },
    { "encodec", "facebook/encodec_24khz", .files = { "model.safetensors" } },
    { "vocos", "charactr/vocos-encodec-24khz", .files = { "pytorch_model.bin" } },
    { "ace-step", "ACE-Step/Ace-Step1.5",
      .files = { "vae/diffusion_pytorch_model.safetensors", "acestep-v15-turbo/silence_latent.pt",
                 "acestep-v15-turbo/model.safetensors" } },
    { "dia",
      "nari-labs/Dia-1.6B-0626",
      { "config.json", "a.safetensors", "b.safetensors", "model.safetensors.index.json" },
      { "dac" } },
    { "kokoro", "onnx-community/Kokoro-82M-v1.0-ONNX", .files = { "onnx/model.onnx" } },
    { "pythia-1b", "EleutherAI/pythia-1b",
      .files = { "config.json", "tokenizer.json", "a.safetensors", "b.safetensors",
                 "model.safetensors.index.json" } },
    { UTTER_DEFAULT_MODEL, "rhasspy/piper-voices", .files = { VOICE_FILE ".json", VOICE_FILE } },
    { "tortoise", "Manmay/tortoise-tts", .files = { "hifidecoder.pth", "autoregressive.pth" } },
    { "vall-e", "ecker/vall-e", { VALLE_FILE }, { "encodec", "vocos" } },
};

/* Downloading reads no file but an index. */
static void publish_every_model(void)
{
    static const char index[] =
        "{\"weight_map\": {\"a\": \"a.safetensors\", \"b\": \"b.safetensors\"}}";
    for (size_t i = 0; i < COUNT_OF(MODELS); i++)
        for (const char *const *file = MODELS[i].files; *file; file++)
            mock_hub_add(hub, MODELS[i].repo, *file, index, strlen(index), true);
}

static void note_name(void *names, const utter_model_entry *entry)
{
    assert_ok(buffer_append(names, entry->name, strlen(entry->name) + 1));
}

static bool is_downloaded(const char *name)
{
    buffer names = { 0 };
    assert_ok(utter_list_models(UTTER_LIST_DOWNLOADED, note_name, &names));
    const bool is_listed = has_name(&names, name);
    buffer_free(&names);
    return is_listed;
}

static void assert_needs(const char *name, size_t owner, const char *file)
{
    char *path;
    assert_ok(hub_fetch(MODELS[owner].repo, file, NULL, &path));
    require(rename(path, "hidden") == 0);
    if (is_downloaded(name)) fail_test("%s counts as downloaded without %s", name, file);
    require(rename("hidden", path) == 0);
    free(path);
}

static void downloaded_means_that_no_file_is_missing(void **state)
{
    (void)state;
    publish_every_model();
    for (size_t i = 0; i < COUNT_OF(MODELS); i++) {
        const char *name = MODELS[i].name;
        require(!is_downloaded(name));
        assert_ok(utter_pull(name, NULL, NULL));
        mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
        require(is_downloaded(name));
        for (const char *const *file = MODELS[i].files; *file; file++)
            assert_needs(name, i, *file);
        for (size_t k = 0; k < i; k++)
            for (int c = 0; c < 2 && MODELS[i].codecs[c]; c++)
                if (strcmp(MODELS[i].codecs[c], MODELS[k].name) == 0)
                    assert_needs(name, k, MODELS[k].files[0]);
        assert_int_equal(mock_hub_count(hub).requests, 0);
    }
}

static void a_missing_main_file_is_named_before_any_download(void **state)
{
    (void)state;
    publish_every_model();
    for (size_t i = 0; i < 2 * COUNT_OF(MODELS); i++) {
        const char *const *file = MODELS[i / 2].files;
        while (file[1])
            file++;
        const int status = i % 2 ? 403 : 404;
        char *path = string_printf("%s/resolve/main/%s", MODELS[i / 2].repo, *file);
        char *words = string_printf("%s/%s from %s (HTTP %d)", MODELS[i / 2].repo, *file,
                                    getenv("HF_ENDPOINT"), status);
        mock_hub_behave(
            hub, (mock_hub_behaviour){ .refusals = 9, .status = status, .refused_path = path });
        assert_fails(try_open(MODELS[i / 2].name, NULL), i % 2 ? UTTER_ENETWORK : UTTER_ENOTFOUND,
                     words);
        mock_hub_behave(hub, (mock_hub_behaviour){ 0 });
        run_ok("test ! -e \"$HF_HOME/hub\"");
        free(words);
        free(path);
    }
}

static void a_folder_is_not_taken_for_the_usual_codec(void **state)
{
    (void)state;
    publish_every_model();
    run_ok("mkdir dac");
    assert_ok(utter_pull("dia", NULL, NULL));
    require(is_downloaded("dac"));
}

#define hub_test(function) cmocka_unit_test_setup_teardown(function, start_hub, stop_hub)

int main(void)
{
    const struct CMUnitTest tests[] = {
        hub_test(a_cached_tokenizer_opens_without_the_network),
        hub_test(only_a_missing_model_is_called_missing),
        hub_test(a_lone_checkpoint_opens_under_any_name),
        hub_test(the_top_of_a_repository_comes_before_its_subfolders),
        hub_test(a_codec_is_known_beside_any_config),
        hub_test(weights_cached_by_another_program_get_their_config),
        hub_test(shards_name_their_missing_index),
        hub_test(a_folder_of_the_cache_points_to_its_snapshots),
        hub_test(a_mistyped_path_is_not_only_blamed_on_the_hub),
        hub_test(an_absent_optional_file_is_asked_for_once),
        hub_test(a_failed_request_does_not_pass_for_absence),
        hub_test(downloaded_means_that_no_file_is_missing),
        hub_test(a_missing_main_file_is_named_before_any_download),
        hub_test(a_folder_is_not_taken_for_the_usual_codec),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
