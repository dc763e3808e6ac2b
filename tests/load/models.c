/* Opening and listing models: by file, folder, short name and repository. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/mock_hub.h"
#include "support/speech.h"
#include "support/tiny_voice.h"

#define VOICES "rhasspy/piper-voices"

static mock_hub *hub;

static int start_hub(void **state)
{
    (void)state;
    hub = mock_hub_start();
    return 0;
}

static int stop_hub(void **state)
{
    (void)state;
    mock_hub_stop(hub);
    return 0;
}

/* Puts a tiny voice in a repository of the mock, or with no repository in the scratch folder. */
static void publish(const char *voice, const char *repo, const char *model_file,
                    const char *config_file)
{
    const char *from[] = { tiny_voice(voice), scratch_path("%s.onnx.json", voice) };
    for (int i = 0; i < 2; i++) {
        const char *to = i ? config_file : model_file;
        buffer file = read_file(from[i]);
        if (repo)
            mock_hub_add(hub, repo, to, file.data, file.size, i == 0);
        else
            write_file(scratch_path("%s", to), file.data, file.size);
        buffer_free(&file);
    }
}

/* The "speakers" voice has a rate of its own, which tells which model was opened. */
static uint32_t rate_of(const char *name)
{
    utter_model *model = open_model(name, 1, UTTER_PRECISION_F32);
    const uint32_t rate = utter_model_sample_rate(model);
    utter_model_close(model);
    return rate;
}

static void files_and_folders(void **state)
{
    (void)state;
    utter_model *m;
    const char *folder = scratch_path("voix été");
    require(mkdir(folder, 0700) == 0);
    assert_fails(utter_model_open(folder, NULL, &m), UTTER_ENOTFOUND, "no model");
    publish("speakers", NULL, "voix été/A.ONNX", "voix été/A.ONNX.JSON");
    assert_int_equal(rate_of(folder), 16000);
    publish("medium", NULL, "voix été/b.onnx", "voix été/b.onnx.json");
    assert_fails(utter_model_open(folder, NULL, &m), UTTER_EINVAL, "several");
    assert_int_equal(rate_of(scratch_path("voix été/b.onnx")), 22050);

    assert_fails(utter_model_open(scratch_path("voix été/b.onnx.json"), NULL, &m), UTTER_EFORMAT,
                 ".onnx");
    assert_fails(utter_model_open(scratch_path("none.onnx"), NULL, &m), UTTER_ENOTFOUND,
                 "check the path");
    assert_fails(utter_model_open("voices/none.onnx", NULL, &m), UTTER_ENOTFOUND, "check the path");
    assert_fails(utter_model_open("nonsense", NULL, &m), UTTER_ENOTFOUND, "utter models");
    assert_null(m);
    assert_int_equal(mock_hub_count(hub).requests, 0);
}

static void short_names_and_repositories_then_offline(void **state)
{
    (void)state;
    publish("speakers", VOICES, "pt/pt_PT/tugão/x_low/pt_PT-tugão-x_low.onnx",
            "pt/pt_PT/tugão/x_low/pt_PT-tugão-x_low.onnx.json");
    publish("medium", "someone/one", "v.onnx", "v.onnx.json");
    publish("medium", "someone/two", "a/v.onnx", "a/v.onnx.json");
    publish("speakers", "someone/two", "b/v.onnx", "b/v.onnx.json");

    utter_model *m;
    assert_fails(utter_model_open("someone/two", NULL, &m), UTTER_EINVAL, "someone/two/a/v.onnx");
    assert_fails(utter_model_open("en_US-nobody-low", NULL, &m), UTTER_ENOTFOUND, "utter models");
    for (int offline = 0; offline < 2; offline++, mock_hub_unplug(hub)) {
        assert_int_equal(rate_of("pt_PT-tugão-x_low"), 16000);
        assert_int_equal(rate_of("someone/one"), 22050);
        assert_int_equal(rate_of("someone/two/b/v.onnx"), 16000);
    }
    assert_fails(utter_model_open(NULL, NULL, &m), UTTER_ENETWORK, "");
}

static void only_pull_looks_for_a_newer_version(void **state)
{
    (void)state;
    publish("medium", "someone/one", "v.onnx", "v.onnx.json");
    assert_ok(utter_pull("someone/one", NULL, NULL));
    publish("speakers", "someone/one", "v.onnx", "v.onnx.json");
    mock_hub_behave(hub,
                    (mock_hub_behaviour){ .commit = "2222222222222222222222222222222222222222" });
    assert_int_equal(rate_of("someone/one"), 22050);
    assert_int_equal(mock_hub_count(hub).requests, 0);
    assert_ok(utter_pull("someone/one", NULL, NULL));
    assert_int_equal(rate_of("someone/one"), 16000);
}

static void describe(void *list, const utter_model_entry *e)
{
    if (strcmp(e->family, "piper") == 0)
        assert_ok(
            buffer_printf(list, "%s %s %u %u;", e->name, e->language, e->voices, e->downloaded));
    require(e->bytes > 0);
}

static void listing(void **state)
{
    (void)state;
    const char *index =
        "{\"fr_FR-b-low\": {\"num_speakers\": 3, \"files\": {\"f\": {\"size_bytes\": 5}}},"
        " \"de_DE-a-high\": {\"num_speakers\": 1, \"files\": {\"f\": {\"size_bytes\": 9}}}}";
    mock_hub_add(hub, VOICES, "voices.json", index, strlen(index), false);
    publish("speakers", VOICES, "fr/fr_FR/b/low/fr_FR-b-low.onnx",
            "fr/fr_FR/b/low/fr_FR-b-low.onnx.json");
    assert_ok(utter_pull("fr_FR-b-low", NULL, NULL));

    buffer list = { 0 };
    assert_ok(utter_list_models(0, describe, &list));
    assert_string_equal(list.data, "de_DE-a-high de_DE 1 0;fr_FR-b-low fr_FR 3 1;");
    mock_hub_unplug(hub);
    buffer_set_size(&list, 0);
    assert_ok(utter_list_models(UTTER_LIST_DOWNLOADED, describe, &list));
    assert_string_equal(list.data, "fr_FR-b-low fr_FR 0 1;");
    buffer_free(&list);
}

#define OPTIONS(...) (&(utter_model_options){ sizeof(utter_model_options), __VA_ARGS__ })

static void options_and_facts(void **state)
{
    (void)state;
    const char *voice = tiny_voice("speakers");
    utter_model *m;
    assert_fails(utter_model_open(voice, OPTIONS(.threads = 257), &m), UTTER_EINVAL, "256");
    assert_fails(utter_model_open(voice, OPTIONS(.device = "gpu:99"), &m), UTTER_EUNSUPPORTED,
                 "cpu");
    assert_fails(utter_model_open(voice, OPTIONS(.precision = UTTER_PRECISION_Q4), &m),
                 UTTER_EUNSUPPORTED, "q16");
    assert_fails(utter_model_open(voice, OPTIONS(.parts = (const char *[]){ "codec=x", NULL }), &m),
                 UTTER_EINVAL, "config=PATH");
    setenv("UTTER_CPU", "mmx", 1);
    assert_fails(utter_model_open(voice, NULL, &m), UTTER_EINVAL, "UTTER_CPU");
    setenv("UTTER_CPU", "generic", 1);
    assert_string_equal(utter_cpu_level(), "generic");
    unsetenv("UTTER_CPU");

    m = open_model(voice, 3, UTTER_PRECISION_BF16);
    assert_string_equal(utter_model_precision(m), "f32+bf16");
    assert_string_equal(utter_model_voice_at(m, 2), "cedar");
    assert_null(utter_model_voice_at(m, 3));
    assert_string_equal(utter_setting_at(utter_model_family(m), 2)->name, "noise_scale");
    assert_null(utter_setting_at(utter_model_family(m), 5));
    utter_model_close(m);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(files_and_folders, start_hub, stop_hub),
        cmocka_unit_test_setup_teardown(short_names_and_repositories_then_offline, start_hub,
                                        stop_hub),
        cmocka_unit_test_setup_teardown(only_pull_looks_for_a_newer_version, start_hub, stop_hub),
        cmocka_unit_test_setup_teardown(listing, start_hub, stop_hub),
        cmocka_unit_test_setup_teardown(options_and_facts, start_hub, stop_hub),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
