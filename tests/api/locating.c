/* From a name to a checkpoint's files: folders, the hub's cache, and what is said when none fits.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/shell.h"
#include "support/mock_hub.h"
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
    for (; *files; files++) {
        char *path = string_printf("tiny/%s", *files);
        buffer bytes = read_file(path);
        mock_hub_add(hub, repo, *files, bytes.data, bytes.size, true);
        buffer_free(&bytes);
        free(path);
    }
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
    assert_fails(try_open("pythia-31m", NULL), UTTER_ENOTFOUND, "the hub has no model named");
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

#define hub_test(function) cmocka_unit_test_setup_teardown(function, start_hub, stop_hub)

int main(void)
{
    const struct CMUnitTest tests[] = {
        hub_test(a_cached_tokenizer_opens_without_the_network),
        hub_test(only_a_missing_model_is_called_missing),
        hub_test(a_lone_checkpoint_opens_under_any_name),
        hub_test(weights_cached_by_another_program_get_their_config),
        hub_test(shards_name_their_missing_index),
        hub_test(a_folder_of_the_cache_points_to_its_snapshots),
        hub_test(a_mistyped_path_is_not_only_blamed_on_the_hub),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
