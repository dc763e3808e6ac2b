/* Dia through the command. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/measures.h"
#include "dia/tiny_dia.h"
#include "support/tiny_voice.h"

#define DIA "-m \"$DIA\" --part \"$CODEC\" "
#define GREEDY                                                                                     \
    "utter say " DIA                                                                               \
    "--raw --set temperature=0 --set top_k=45 --precision f32 --codes out.npy -o out.wav "

static int enter_folder_with_clip(void **state)
{
    const int status = enter_fresh_folder(state);
    save_audio("clip.wav", dac_audio(), 44100);
    return status;
}

static void assert_run(int number, const char *voice)
{
    char stage[8] = "run0";
    stage[3] = (char)('0' + number);
    const float *facts = reference_stage("dia", "tiny", stage).values;
    const process *p =
        run_ok(GREEDY "'%s' --set max_tokens=%g %s", script_text((int)facts[0]), facts[2], voice);
    const rows want = stored_codes("tiny", number);
    assert_true(rows_equal(want, load_codes("out.npy")));
    assert_int_equal(load_audio("out.wav", 44100).count, want.count * 512);
    if (number % 2)
        assert_contains(&p->errors, "warning: the speech of \"Café?...\" reached its length limit");
    const bool is_unprompted = facts[1] == 0; /* Then the script is too short. */
    assert_int_equal(count_of_words(buffer_text(&p->errors), "\n"), number % 2 + is_unprompted);
}

static void it_gives_transformers_codes(void **state)
{
    (void)state;
    assert_run(0, "");
    assert_run(1, "--quiet");
    assert_run(2, "--voice clip.wav --voice-text '" TRANSCRIPT "'");
    run_ok("utter voice clip.wav " DIA "--voice-text '" TRANSCRIPT "' -o 'ma voix é.voice'");
    assert_run(3, "--voice 'ma voix é.voice'");
}

static void a_file_and_a_pipe_get_the_same_sound(void **state)
{
    (void)state;
    run_ok("for i in $(seq 30); do echo \"[S1] Count crate $i twice. [S2] I did.\"; done > "
           "script.txt");
#define SAY "utter say " DIA "--seed 7 --set max_tokens=40 --format pcm "
    run_ok(SAY "-f script.txt -o file.pcm --json 2> log");
    run_ok("sed 's/$/\\r/' script.txt | " SAY "2> /dev/null | cmp - file.pcm");
    const int warnings = count_of_words(run_ok("cat log")->output.data, "utter: warning: ");
    json_t *measures = parse_measures(run_ok("tail -n 1 log >&2"));
    assert_true(warnings > 0 && number(measures, "warnings") == warnings);
    json_decref(measures);
}

static void it_describes_and_times_itself(void **state)
{
    (void)state;
    assert_contains(&run_ok("utter models " DIA)->output, "cloned from a recording");
    assert_contains(
        &run_ok("utter bench Hi. " DIA "--voice clip.wav --voice-text Ah. --set max_tokens=40")
             ->output,
        "times real time");
}

static void mistakes_give_one_line_and_no_file(void **state)
{
    (void)state;
    static const struct {
        int status;
        const char *words, *arguments;
    } cases[] = {
        { 1, "--voice-text", "say Hi. " DIA "--voice clip.wav -o out.wav --codes out.npy" },
        { 2, "--voice FILE", "say Hi. -m dia --voice-text Ah. -o out.wav" },
        { 1, "absent.wav", "say Hi. -m dia --voice absent.wav --voice-text Ah. -o out.wav" },
        { 1, "50.0 s long", "say Hi. " DIA "--voice long.wav --voice-text Ah. -o out.wav" },
        { 1, "no/out.npy", "say Hi. " DIA "--codes no/out.npy -o out.wav" },
        { 2, "noise_w", "say Hi. " DIA "--set noise_w=1 -o out.wav" },
        { 1, "do not clone", "say Hi. -m \"$PIPER\" --voice clip.wav --voice-text Ah. -o out.wav" },
        { 1, "do not clone", "voice clip.wav -m \"$PIPER\" -o out.wav" },
        { 2, "no model", "voice clip.wav -o out.wav" },
        { 2, "no recording", "voice -m dia -o out.wav" },
        { 2, "-o NAME.voice", "voice clip.wav -m dia" },
        { 2, "replace the input", "voice clip.wav -m dia -o ./clip.wav" },
        { 2, "replace the input", "say Hi. -m dia --voice clip.wav --voice-text Ah. -o clip.wav" },
        { 1, "cannot write", "voice clip.wav -m dia -o no/out.voice" },
        { 1, "space", "voice clip.wav " DIA "--voice-text Ah. -o /dev/full" },
    };
    save_audio("long.wav", random_rows(1, (size_t)50 * 8000, 1, 1), 8000);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_one_line(run("utter %s", cases[i].arguments), cases[i].status, cases[i].words);
        assert_true(access("out.wav", F_OK) != 0 && access("out.npy", F_OK) != 0);
    }
}

#define clip_test(function) cmocka_unit_test_setup(function, enter_folder_with_clip)

int main(void)
{
    const struct CMUnitTest tests[] = {
        clip_test(it_gives_transformers_codes),
        clip_test(a_file_and_a_pipe_get_the_same_sound),
        clip_test(it_describes_and_times_itself),
        clip_test(mistakes_give_one_line_and_no_file),
    };
    setenv("DIA", tiny_dia("tiny"), 1);
    setenv("CODEC", dac_part("tiny"), 1);
    setenv("PIPER", tiny_voice("medium"), 1);
    setenv("UTTER_CACHE", scratch_path("packed"), 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
