/* utter check on random weights, which go through every step of their kind and fail. */
#include <stdlib.h>
#include <string.h>

#include "cli/codec_models.h"
#include "cli/measures.h"
#include "cli/voices.h"
#include "dia/tiny_dia.h"
#include "support/mock_hub.h"
#include "support/tiny_checkpoint.h"
#include "tortoise/tiny_tortoise.h"
#include "valle/tiny_valle.h"

#define CHECK "utter check --listen-with \"$EARS\" --speaker \"$MEDIUM\" "
#define LOADS "note files, note precision, "

/* `steps` has each finding's verdict and step. The report must hold no path. */
static process *assert_steps(process *p, const char *steps)
{
    if (p->status != 1 || !string_ends_with(buffer_text(&p->output), "\nfail\n"))
        fail_test("%s: %s%s", p->command, buffer_text(&p->output), buffer_text(&p->errors));
    json_t *measures = parse_measures(p), *finding;
    buffer got = { 0 };
    size_t i;
    json_array_foreach(json_object_get(measures, "findings"), i, finding) {
        assert_ok(buffer_printf(&got, "%s%s %s", i ? ", " : "", string(finding, "verdict"),
                                string(finding, "step")));
        assert_contains(&p->output, string(finding, "text"));
    }
    assert_string_equal(buffer_text(&got), steps);
    assert_string_equal(string(measures, "verdict"), "fail");
    assert_null(strstr(buffer_text(&p->output), scratch_path("%s", "")));
    buffer_free(&got);
    json_decref(measures);
    return p;
}

#define assert_fails_at_steps(steps, ...) assert_steps(run(CHECK "--json -m " __VA_ARGS__), steps)

static void voices_recognisers_and_text_models_fail(void **state)
{
    (void)state;
    assert_fails_at_steps(LOADS "fail speech", "\"$SPEAKERS\" --voice birch");
    assert_fails_at_steps(LOADS "fail listening", "\"$EARS\"");
    assert_fails_at_steps(LOADS "fail prediction", "\"$PARALLEL\"");
}

static void cloning_models_speak_in_both_voices_and_fail(void **state)
{
    (void)state;
    const char *steps = LOADS "fail speech, fail cloning";
    assert_fails_at_steps(steps, "%s --part %s", tiny_dia("small"), dac_part("small"));
    assert_fails_at_steps(steps, "%s --part codec=%s --part vocoder=%s", tiny_valle("tiny"),
                          valle_encodec(), valle_vocos());
    const process *p = assert_fails_at_steps(steps, "%s", tiny_tortoise(3));
    assert_contains(&p->output, "in the voice of medium.onnx, take 3");
}

static void codecs_say_what_was_checked_and_fail(void **state)
{
    (void)state;
    const process *p = assert_fails_at_steps(LOADS "fail round trip, fail silence", "\"$DAC\"");
    assert_contains(&p->output, "568 804 10 674 364 981 568 378 731");
    assert_fails_at_steps(LOADS "fail round trip", "\"$SMALL_DAC\"");
    p = assert_fails_at_steps(LOADS "fail round trip", "%s --codec %s", valle_vocos(),
                              valle_encodec());
    assert_contains(&p->output, "as this model only decodes");
    p = assert_fails_at_steps(LOADS "fail round trip, note codes, note song", "\"$ACE\"");
    assert_contains(&p->output, "through latents");
    assert_contains(&p->output, "not checked, as composing needs ACE-Step's DiT");
}

static void a_voice_is_checked_in_its_own_language(void **state)
{
    (void)state;
    run_ok("for l in de cy; do sed s/en[-_][Uu][Ss]/$l/g \"$MEDIUM.json\" > $l.json; done");
    assert_one_line(run("utter check -m \"$MEDIUM\" --part config=de.json"), 1,
                    "needs whisper-small as its listener");
    const process *p =
        assert_fails_at_steps(LOADS "fail speech", "\"$MEDIUM\" --part config=cy.json");
    assert_contains(&p->output, "the words are not checked");
}

static void a_cached_file_is_held_to_the_hubs_hash(void **state)
{
    (void)state;
    mock_hub *hub = mock_hub_start();
    mock_hub_publish(hub, "owner/tiny", getenv("PARALLEL"),
                     LIST("model.safetensors", "config.json", "tokenizer.json"));
    assert_fails_at_steps("pass files, note precision, fail prediction", "owner/tiny");
    mock_hub_stop(hub);

    run_ok("cd \"$HF_HOME\"/hub/models*/snapshots/* && echo >> config.json");
    const process *p =
        assert_fails_at_steps("fail files, note precision, fail prediction", "owner/tiny");
    assert_contains(&p->output, "the hash of config.json is not the hub's");
}

static void a_model_that_does_not_load_fails_without_its_path(void **state)
{
    (void)state;
    run_ok("mkdir 'ann lee' && cp \"$MEDIUM\" 'ann lee/v.onnx' && echo { > 'ann lee/v.onnx.json'");
    const process *p = assert_fails_at_steps("note files, fail loading", "\"$PWD/ann lee\"");
    assert_contains(&p->output, "v.onnx.json");
    assert_null(strstr(buffer_text(&p->output), "ann lee"));
}

static void a_check_that_cannot_be_made_has_no_verdict(void **state)
{
    (void)state;
    const process *p = run("utter check -m \"$MEDIUM\"");
    assert_one_line(p, 1, "needs whisper-base as its listener");
    assert_null(strstr(buffer_text(&p->output), "fail"));
    assert_one_line(run("utter check -m \"$EARS\" --speaker \"$DAC\""), 1, "as its speaker");
    assert_one_line(run("utter check -m \"$PARALLEL\" -l de"), 2, "do not speak");
    assert_one_line(run("utter check one two"), 2, "takes one model");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(voices_recognisers_and_text_models_fail),
        shell_test(cloning_models_speak_in_both_voices_and_fail),
        shell_test(codecs_say_what_was_checked_and_fail),
        shell_test(a_voice_is_checked_in_its_own_language),
        shell_test(a_model_that_does_not_load_fails_without_its_path),
        shell_test(a_check_that_cannot_be_made_has_no_verdict),
        shell_test(a_cached_file_is_held_to_the_hubs_hash),
    };
    export_voices();
    export_codecs();
    setenv("PARALLEL", tiny_checkpoint("neox", "parallel"), 1);
    setenv("EARS", tiny_checkpoint("whisper", "mel80"), 1);
    setenv("UTTER_MIX", "fastest", 1); /* Measuring at each of so many opens is slow. */
    setenv("UTTER_CACHE", "off", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
