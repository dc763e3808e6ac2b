/* A setting's row: the default that it shows is the one that a request gets, in every family. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/shell.h"
#include "dia/tiny_dia.h"
#include "stress/speakers.h"
#include "support/tiny_voice.h"
#include "tortoise/tiny_tortoise.h"

static const char *default_text(const utter_setting *s)
{
    if (!s->choices) return KEPT("%.10g", s->default_value);
    const char *word = s->choices;
    for (int i = 0; i < (int)s->default_value; i++)
        word = strchr(word, '|') + 1;
    return KEPT("%.*s", (int)strcspn(word, "|"), word);
}

static void assert_consistent(const utter_setting *s)
{
    if (isnan(s->default_value)) {
        assert_non_null(strstr(s->help, " (default: "));
        return;
    }
    double parsed;
    assert_ok(utter_setting_parse(s, default_text(s), &parsed));
    require(parsed == s->default_value);
    assert_string_equal(strstr(s->help, " (default"), KEPT(" (default %s)", default_text(s)));
}

static void each_default_is_in_range_and_in_the_help(void **state)
{
    (void)state;
    const utter_setting *s;
    for (size_t f = 0; utter_family_at(f); f++)
        for (size_t i = 0; (s = utter_setting_at(utter_family_at(f), i)); i++) {
            assert_consistent(s);
            int bars = 0;
            for (const char *c = s->choices; c && *c; c++)
                bars += *c == '|';
            require(!s->choices || bars == s->max);
        }
}

static const utter_setting *row_of(const utter_model *model, const char *key)
{
    const utter_setting *s;
    for (size_t i = 0; (s = utter_model_setting_at(model, i)); i++)
        if (strcmp(s->name, key) == 0) return s;
    fail_test("the model has no setting %s", key);
}

static void assert_default(speaker s, const char *key, const char *want)
{
    utter_model *model;
    assert_ok(try_open_speaker(&s, &model));
    assert_consistent(row_of(model, key));
    assert_string_equal(default_text(row_of(model, key)), want);
    utter_model_close(model);
}

static void a_model_shows_the_defaults_of_its_files(void **state)
{
    enter_fresh_folder(state);
    run_ok("cp '%s' v.onnx && sed 's/0.667/0.333/' '%s.json' > v.onnx.json", tiny_voice("medium"),
           tiny_voice("medium"));
    assert_default((speaker){ .path = "v.onnx" }, "noise_scale", "0.333");
    run_ok("utter models -m v.onnx | grep -F '(default 0.333)'");

    speaker dia = speaker_at(DIA);
    assert_default(dia, "temperature", "1.8");
    run_ok("echo '{\"temperature\": 1.1}' > generation.json");
    dia.parts[1] = "generation_config=generation.json";
    assert_default(dia, "temperature", "1.1");

    assert_default(speaker_at(TORTOISE), "preset", "stream");
    run_ok("mkdir old && ln -s '%s'/*.pth old && rm old/hifidecoder.pth", tiny_tortoise(2));
    assert_default((speaker){ .path = "old" }, "preset", "short");
}

/* The speaker's own settings come last, and so win. A mode refuses the settings of other modes, so
 * each default is given only if it is taken. */
static void giving_the_shown_defaults_changes_no_sample(void **state)
{
    (void)state;
    for (speaker_id id = 0; id < SPEAKERS; id++) {
        const speaker s = speaker_at(id);
        utter_model *model;
        assert_ok(try_open_speaker(&s, &model));
        const char *settings[40];
        size_t count = 0;
        sound_digest sounds[2];
        utter_speak_options o = SPEAKING(.seed = 1, .settings = settings);
        utter_stream *stream;
        const utter_setting *row;
        for (size_t i = 0; (row = utter_model_setting_at(model, i)); i++) {
            if (isnan(row->default_value)) continue;
            settings[count] = KEPT("%s=%s", row->name, default_text(row));
            memcpy(settings + count + 1, s.settings, sizeof s.settings);
            count += utter_stream_open(model, &o, &stream) == UTTER_OK;
            utter_stream_free(stream);
        }
        memcpy(settings + count, s.settings, sizeof s.settings);
        require(count >= 3);
        for (int i = 0; i < 2; i++, o.settings = s.settings) {
            assert_ok(utter_speak(model, "Hi. So.", &o, &stream));
            assert_ok(digest_stream(stream, &sounds[i]));
            utter_stream_free(stream);
        }
        if (!digests_equal(sounds[0], sounds[1])) fail_test("%s sounds different", s.name);
        utter_model_close(model);
    }
}

static void a_value_is_checked_against_its_row(void **state)
{
    (void)state;
    const utter_setting count = { "n", .min = 1, .max = 9, .whole = 1 };
    const utter_setting choice = { "mode", .choices = "ar+nar|ar" };
    double value;
    for (const char *const *text = LIST("", "0", "10", "1.5", "1,0", "nan", "2x"); *text; text++)
        assert_fails(utter_setting_parse(&count, *text, &value), UTTER_EINVAL,
                     "n must be a whole number from 1 to 9");
    for (const char *const *text = LIST("", "a", "ar+nar|ar", "0"); *text; text++)
        assert_fails(utter_setting_parse(&choice, *text, &value), UTTER_EINVAL, "one of ar+nar|ar");
    assert_ok(utter_setting_parse(&choice, "AR", &value));
    require(value == 1);
    assert_fails(utter_setting_parse(NULL, "1", &value), UTTER_EINVAL, "null pointer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_default_is_in_range_and_in_the_help),
        cmocka_unit_test(a_model_shows_the_defaults_of_its_files),
        cmocka_unit_test(giving_the_shown_defaults_changes_no_sample),
        cmocka_unit_test(a_value_is_checked_against_its_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
