/* A voice's two files: what the settings mean, and what is refused. */
#include <stdlib.h>
#include <string.h>

#include "support/onnx_writer.h"
#include "support/speech.h"
#include "support/tiny_voice.h"

#include "models/piper/symbols.h"
#include "nn/net.h"
#include "text/phonemes/phonemes.h"

static json_t *read_config(const char *voice)
{
    json_t *root;
    tiny_voice(voice);
    assert_ok(json_file_read(scratch_path("%s.onnx.json", voice), &root));
    return root;
}

/* Saves the "speakers" settings with these fields in place of their own; null removes one. */
static const char *config_with(const char *fields)
{
    json_t *root = read_config("speakers"), *changes = json_loads(fields, 0, NULL), *value;
    require(changes);
    const char *key, *path = scratch_path("changed.json");
    json_object_foreach(changes, key, value)
        require((json_is_null(value) ? json_object_del(root, key)
                                     : json_object_set(root, key, value)) == 0);
    require(json_dump_file(root, path, 0) == 0);
    json_decref(changes);
    json_decref(root);
    return path;
}

static utter_status open_parts(const char *weights, const char *config, utter_model **model)
{
    char *part = string_printf("config=%s", config);
    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.threads = 1;
    options.parts = (const char *[]){ part, NULL };
    const utter_status status = utter_model_open(weights, &options, model);
    free(part);
    return status;
}

static void expect_ids(const piper_config *c, const char **text, int limit, const char *want)
{
    buffer ids = { 0 }, printed = { 0 };
    assert_ok(piper_ids(c, text, limit, &ids));
    for (size_t i = 0; i < ids.size / sizeof(int32_t); i++)
        assert_ok(buffer_printf(&printed, "%d", ((int32_t *)ids.data)[i]));
    assert_string_equal(buffer_text(&printed), want);
    buffer_free(&ids);
    buffer_free(&printed);
}

static void symbols_become_ids(void **state)
{
    (void)state;
    piper_config c;
    assert_ok(piper_config_read(
        &c, config_with("{\"vowel_clusters\": [[\"a\", \"ɪ\"], [\"a\", \"ɪ\", \"ə\"]],"
                        " \"phoneme_id_map\": {\"_\": [0], \"^\": [1], \"$\": [2], \" \": [3],"
                        " \"a\": [4], \"ɪ\": [5], \"aɪ\": [6], \"aɪə\": [7], \"x\": [8, 9]}}")));
    expect_ids(&c, &(const char *){ "ɪa x" }, 99, "105040308902");
    expect_ids(&c, &(const char *){ "a音ɪ" }, 99, "1040502"); /* An unknown symbol takes no pad. */
    expect_ids(&c, &(const char *){ "aɪaɪəa" }, 99, "106070402");
    expect_ids(&c, &(const char *){ "音" }, 99, "");

    const char *rest = "aa aaaaa a";
    expect_ids(&c, &rest, 4, "1040402");
    expect_ids(&c, &rest, 4, "10404040402");
    expect_ids(&c, &rest, 4, "104030402");
    assert_string_equal(rest, "");
    piper_config_free(&c);
}

static void bad_settings_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "{\"audio\": null}", "sample_rate" },
        { "{\"audio\": {\"sample_rate\": 0}}", "sample_rate" },
        { "{\"espeak\": {\"voice\": 3}}", "espeak.voice" },
        { "{\"inference\": {\"noise_w\": -1}}", "noise_w" },
        { "{\"inference\": {\"length_scale\": 0}}", "length_scale" },
        { "{\"phoneme_id_map\": []}", "phoneme_id_map" },
        { "{\"phoneme_id_map\": {\"_\": [0], \"^\": [-1], \"$\": [2]}}", "phoneme_id_map" },
        { "{\"phoneme_id_map\": {\"_\": [0], \"^\": 1, \"$\": [2]}}", "phoneme_id_map" },
        { "{\"phoneme_id_map\": {\"_\": [0], \"^\": [70], \"$\": [2]}}", "lacks" },
        { "{\"vowel_clusters\": [[1, 2]]}", "vowel_clusters" },
        { "{\"phoneme_map\": {\"c\": [1]}}", "phoneme_map" },
        { "{\"num_speakers\": 4}", "lacks" },
        { "{\"num_speakers\": 4000000000}", "num_speakers" },
        { "{\"default_speaker_id\": 3}", "default_speaker_id" },
        { "{\"speaker_id_map\": {\"ash\": 3}}", "speaker_id_map" },
    };
    const char *voice = tiny_voice("speakers");
    utter_model *model;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(open_parts(voice, config_with(cases[i][0]), &model), UTTER_EFORMAT,
                     cases[i][1]);
    assert_fails(open_parts(voice, config_with("{\"phoneme_type\": \"pinyin\"}"), &model),
                 UTTER_EUNSUPPORTED, "pinyin");
    assert_fails(open_parts(voice, voice, &model), UTTER_EFORMAT, "JSON");
    assert_fails(open_parts(voice, scratch_path("none.json"), &model), UTTER_ENOTFOUND,
                 "config=PATH");
}

static clip speak_with_config(const char *config, const char *text, const char *voice, int flags)
{
    utter_model *model;
    assert_ok(open_parts(tiny_voice("speakers"), config, &model));
    utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
    options.seed = 1;
    options.voice = voice;
    options.flags = flags;
    const clip speech = speak(model, text, &options);
    utter_model_close(model);
    return speech;
}

static void optional_settings_take_effect(void **state)
{
    (void)state;
    const int ipa = UTTER_SPEAK_PHONEMES;
    const clip want = speak_with_config(config_with("{}"), "kafe", "cedar", ipa);

    buffer saved = { 0 }, plain = read_file(config_with("{}"));
    assert_ok(buffer_printf(&saved, "\xEF\xBB\xBF\r\n%s\r\n\r\n", plain.data));
    write_file(scratch_path("windows.json"), saved.data, saved.size);
    buffer_free(&saved);
    buffer_free(&plain);

    clip same[8];
    same[0] = speak_with_config(scratch_path("windows.json"), "kafe", "cedar", ipa);
    same[1] = speak_with_config(config_with("{\"default_speaker_id\": 2}"), "kafe", NULL, ipa);
    same[2] = speak_with_config(config_with("{\"speaker_id_map\": null}"), "kafe", "2", ipa);
    same[3] = speak_with_config(config_with("{\"speaker_id_map\": {\"0\": 2}}"), "kafe", "0", ipa);
    same[5] = speak_with_config(config_with("{\"speaker_id_map\": {\"2\": 0}}"), "kafe", "#2", ipa);
    same[6] = speak_with_config(config_with("{\"phoneme_map\": {\"ʁ\": [\"a\", \"f\"]}}"), "kʁe",
                                "cedar", ipa);
    same[7] =
        speak_with_config(config_with("{\"espeak\": {\"voice\": \"pt-br\"}, \"phoneme_map\": {}}"),
                          "cafe", "cedar", ipa);
    /* Letters as symbols: this voice has no capitals, and no id for the accent. */
    same[4] =
        speak_with_config(config_with("{\"phoneme_type\": \"PhonemeType.TEXT\", \"espeak\": null}"),
                          "KaFÉ", "cedar", 0);
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        if (!clips_equal(want, same[i])) fail_test("case %zu differs", i);
        free(same[i].samples);
    }
    free(want.samples);
}

static void a_voice_of_letters_warns_of_those_that_it_lacks(void **state)
{
    (void)state;
    utter_model *model;
    utter_stream *stream;
    clip sound = { 0 };
    assert_ok(
        open_parts(tiny_voice("speakers"), config_with("{\"phoneme_type\": \"text\"}"), &model));
    assert_ok(utter_speak(model, "«Café» — жeж.", NULL, &stream));
    assert_ok(read_stream(stream, 4096, &sound));
    const char *warning = utter_stream_warning(stream);
    require(warning && strstr(warning, "\"ж\"") && !utter_stream_warning(stream));
    free(sound.samples);
    utter_stream_free(stream);
    utter_model_close(model);
}

static void arabic_needs_its_vowel_marks_and_keeps_them(void **state)
{
    (void)state;
    const char *config = config_with("{\"espeak\": {\"voice\": \"ar\"}}");
    utter_model *model;
    assert_ok(open_parts(tiny_voice("speakers"), config, &model));
    static const struct {
        const char *text;
        bool is_marked;
    } cases[] = {
        { "ذهب الولد إلى المدرسة.", false },
        { "شكراً جزيلاً يا معلّم.", false },
        { "ذَهَبَ الْوَلَدُ. ثم رجع إلى بيته.", false },
        { "ذَهَبَ الوَلَدُ إلى المَدرَسَة.", true },
        { "لا. 42 [[a]] ok.", true },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        utter_stream *stream;
        clip sound = { 0 };
        assert_ok(utter_speak(model, cases[i].text, NULL, &stream));
        const utter_status status = read_stream(stream, 4096, &sound);
        if (cases[i].is_marked)
            assert_ok(status);
        else
            assert_fails(status, UTTER_EUNSUPPORTED, "vowel marks");
        free(sound.samples);
        utter_stream_free(stream);
    }
    utter_model_close(model);

    /* A shadda before its vowel, as Piper gives it to espeak-ng, and after it, as in NFC. */
    static const char *const orders[] = { "عَل\u0651\u064Eمَ", "عَل\u064E\u0651مَ" };
    buffer ipa = { 0 };
    assert_ok(phonemes_from_text("ar", orders[0], &ipa));
    const clip want = speak_with_config(config, ipa.data, NULL, UTTER_SPEAK_PHONEMES);
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        const clip got = speak_with_config(config, orders[i], NULL, 0);
        assert_true(clips_equal(want, got));
        free(got.samples);
    }
    free(want.samples);
    buffer_free(&ipa);
}

/* Renames the tensor wherever it is named, which keeps the file sound. */
static const char *voice_without(const char *tensor_name)
{
    buffer file = read_file(tiny_voice("speakers"));
    const size_t length = strlen(tensor_name);
    char *found = memmem(file.data, file.size, tensor_name, length);
    require(found);
    for (; found; found = memmem(file.data, file.size, tensor_name, length))
        *found = '#';
    const char *path = scratch_path("lacking.onnx");
    write_file(path, file.data, file.size);
    buffer_free(&file);
    return path;
}

static void missing_tensors_are_named(void **state)
{
    (void)state;
    static const char *const names[] = {
        "enc_p.encoder.attn_layers.0.emb_rel_v",
        "enc_p.encoder.norm_layers_1.1.gamma",
        "enc_p.encoder.attn_layers.1.conv_q",
        "enc_p.encoder.ffn_layers.1.conv_1",
        "enc_p.proj.bias",
        "emb_g.weight",
        "dp.cond.bias",
        "dp.flows.0.m",
        "dp.flows.3.convs.convs_sep.2.bias",
        "flow.flows.0.post.bias",
        "dec.ups.2.bias",
        "dec.conv_post.weight",
    };
    const char *config = config_with("{}");
    utter_model *model;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_fails(open_parts(voice_without(names[i]), config, &model), UTTER_EFORMAT,
                     "no tensor");
}

/* Identity nodes give the first layer the names of many more. */
static void aliases_cannot_make_a_huge_model(void **state)
{
    (void)state;
    static const char *const tensors[] = {
        "attn_layers.%d.emb_rel_k",     "attn_layers.%d.emb_rel_v",
        "attn_layers.%d.conv_q.weight", "attn_layers.%d.conv_q.bias",
        "attn_layers.%d.conv_k.weight", "attn_layers.%d.conv_k.bias",
        "attn_layers.%d.conv_v.weight", "attn_layers.%d.conv_v.bias",
        "attn_layers.%d.conv_o.weight", "attn_layers.%d.conv_o.bias",
        "ffn_layers.%d.conv_1.weight",  "ffn_layers.%d.conv_1.bias",
        "ffn_layers.%d.conv_2.weight",  "ffn_layers.%d.conv_2.bias",
        "norm_layers_1.%d.gamma",       "norm_layers_1.%d.beta",
        "norm_layers_2.%d.gamma",       "norm_layers_2.%d.beta",
    };
    buffer nodes = tiny_voice_graph("speakers");
    for (int layer = 2; layer < 40; layer++) {
        for (size_t i = 0; i < COUNT_OF(tensors); i++) {
            const name from = child(named("enc_p.encoder"), tensors[i], 0);
            const name to = child(named("enc_p.encoder"), tensors[i], layer);
            onnx_add_node(&nodes,
                          &(onnx_node){ "Identity", .output = to.text, .inputs = { from.text } });
        }
    }
    onnx_save(scratch_path("deep.onnx"), &nodes);
    utter_model *model;
    assert_fails(open_parts(scratch_path("deep.onnx"), config_with("{}"), &model), UTTER_EFORMAT,
                 "more than 24");
}

/* Most changes fall on weights, and make them huge or not numbers. */
static void damaged_voices_fail_or_give_finite_sound(void **state)
{
    (void)state;
    const char *config = config_with("{}"), *path = scratch_path("damaged.onnx");
    int spoken = 0, refused = 0;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        uint64_t random = seed;
        buffer file = read_file(tiny_voice("speakers"));
        for (int i = 0; i < 4; i++)
            file.data[test_random(&random) % file.size] =
                (char)test_random_between(&random, 100, 127);
        write_file(path, file.data, file.size);
        buffer_free(&file);

        utter_model *model;
        utter_stream *stream = NULL;
        clip speech = { 0 };
        utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
        options.seed = 1;
        options.flags = UTTER_SPEAK_PHONEMES;
        utter_status status = open_parts(path, config, &model);
        if (status == UTTER_OK) status = utter_speak(model, "a", &options, &stream);
        if (status == UTTER_OK) status = read_stream(stream, 4096, &speech);
        require(status == UTTER_OK || status == UTTER_EFORMAT || status == UTTER_ELIMIT);
        for (size_t i = 0; i < speech.count; i++)
            require(speech.samples[i] >= -1 && speech.samples[i] <= 1);
        *(status == UTTER_OK ? &spoken : &refused) += 1;
        free(speech.samples);
        utter_stream_free(stream);
        utter_model_close(model);
    }
    require(spoken > 0 && refused > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_ids),
        cmocka_unit_test(bad_settings_are_named),
        cmocka_unit_test(optional_settings_take_effect),
        cmocka_unit_test(a_voice_of_letters_warns_of_those_that_it_lacks),
        cmocka_unit_test(arabic_needs_its_vowel_marks_and_keeps_them),
        cmocka_unit_test(missing_tensors_are_named),
        cmocka_unit_test(aliases_cannot_make_a_huge_model),
        cmocka_unit_test(damaged_voices_fail_or_give_finite_sound),
    };
    setenv("UTTER_MIX", "fastest", 1); /* Measuring at each of so many opens is slow. */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
