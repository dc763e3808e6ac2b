/* utter pull, models and --help, with a mock of the hub. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "cli/shell.h"
#include "cli/text_models.h"
#include "cli/voices.h"
#include "support/mock_hub.h"

#define REPO "rhasspy/piper-voices"
#define OTHER "en_GB-birch-low"

static const char index_json[] =
    "{\"" UTTER_DEFAULT_MODEL
    "\": {\"num_speakers\": 1, \"files\": {\"a\": {\"size_bytes\": 63000000}}},"
    " \"" OTHER "\": {\"num_speakers\": 3, \"files\": {\"b\": {\"size_bytes\": 21000000}}}}";

static void publish(mock_hub *hub, const char *file, const char *local)
{
    for (int config = 0; config < 2; config++) {
        char name[256], path[1024];
        snprintf(name, sizeof name, "%s%s", file, config ? ".json" : "");
        snprintf(path, sizeof path, "%s%s", local, config ? ".json" : "");
        buffer bytes = read_file(path);
        mock_hub_add(hub, REPO, name, bytes.data, bytes.size, !config);
        buffer_free(&bytes);
    }
}

static void publish_text_model(mock_hub *hub)
{
    static const char *const files[] = { "model.safetensors", "config.json", "tokenizer.json" };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        buffer bytes = read_file(path_in(getenv("PARALLEL"), files[i]));
        mock_hub_add(hub, "EleutherAI/pythia-70m", files[i], bytes.data, bytes.size, i == 0);
        buffer_free(&bytes);
    }
}

static int start_hub(void **state)
{
    const int status = enter_fresh_folder(state);
    mock_hub *hub = *state = mock_hub_start();
    publish(hub, "en/en_US/ljspeech/medium/" UTTER_DEFAULT_MODEL ".onnx", getenv("MEDIUM"));
    publish(hub, "en/en_GB/birch/low/" OTHER ".onnx", getenv("SPEAKERS"));
    mock_hub_add(hub, REPO, "voices.json", index_json, sizeof index_json - 1, false);
    return status;
}

static int stop_hub(void **state)
{
    mock_hub_stop(*state);
    return 0;
}

#define hub_test(function) cmocka_unit_test_setup_teardown(function, start_hub, stop_hub)

static void say_downloads_the_default_model_once(void **state)
{
    run_ok("utter say -m \"$MEDIUM\" Hello. --seed 1 -o want.wav");
    const process *p = run_ok("utter say Hello. --seed 1 -o a.wav && cmp a.wav want.wav");
    assert_int_equal(p->errors.size, 0); /* It is not a terminal, so there is no progress. */
    assert_int_equal(mock_hub_count(*state).bodies, 2);

    mock_hub_behave(*state, (mock_hub_behaviour){ 0 });
    run_ok("utter say Hello. --seed 1 -o b.wav && cmp b.wav want.wav");
    assert_int_equal(mock_hub_count(*state).requests, 0);
}

static void pulled_models_work_without_a_network(void **state)
{
    assert_contains(&run_ok("utter pull " UTTER_DEFAULT_MODEL " " OTHER)->output,
                    OTHER " is ready");
    mock_hub_unplug(*state);
    run_ok("utter say Hello. -o a.wav && HF_HUB_OFFLINE=1 utter say Hello. -m " OTHER " -o b.wav");
    const decoded audio = decode_file("b.wav");
    assert_int_equal(audio.rate, 16000);
    free(audio.samples);
}

static void a_bad_download_gives_no_model(void **state)
{
    assert_one_line(run("utter pull en_US-nobody-low"), 1, "en_US-nobody-low");
    mock_hub_behave(*state, (mock_hub_behaviour){ .corrupts = true });
    assert_one_line(run("utter say Hello. -o a.wav"), 1, UTTER_DEFAULT_MODEL);
    assert_int_equal(count_entries("."), 0);
    assert_one_line(run("utter models --downloaded"), 0, "no model is downloaded");
}

static void a_terminal_shows_a_download_until_it_is_stopped(void **state)
{
    const int terminal = open_terminal(), held = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    buffer screen = { 0 };
    run_ok("utter pull -q " OTHER " 2> %s", ptsname(terminal));
    read_screen(terminal, &screen);
    assert_int_equal(screen.size, 0);

    mock_hub_behave(*state,
                    (mock_hub_behaviour){ .breaks = 1, .break_after = 9000, .stalls = true });
    process *p = start("exec utter pull " UTTER_DEFAULT_MODEL " 2> %s", ptsname(terminal));
    await_screen(terminal, &screen, "% of");
    kill(p->pid, SIGINT);
    assert_int_equal(finish(p)->signal, SIGINT);
    read_screen(terminal, &screen);
    assert_contains(&screen, " MB  " UTTER_DEFAULT_MODEL ".onnx");
    assert_contains(&screen, "\r\033[Kutter: stopped by SIGINT");
    close(held), close(terminal), buffer_free(&screen);

    mock_hub_behave(*state, (mock_hub_behaviour){ 0 }); /* The signal may have beaten the stall. */
    run_ok("utter say Hello. -o a.wav");
}

static void a_stopped_conversion_keeps_the_old_file(void **state)
{
    static const int signals[] = { SIGINT, SIGTERM };
    publish_text_model(*state);
    write_file("a.gguf", "old", 3);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        const int terminal = open_terminal(), held = open(ptsname(terminal), O_RDWR | O_NOCTTY);
        buffer screen = { 0 };
        mock_hub_behave(*state,
                        (mock_hub_behaviour){ .breaks = 1, .break_after = 9000, .stalls = true });
        process *p = start("exec utter convert pythia-70m -o a.gguf 2> %s", ptsname(terminal));
        await_screen(terminal, &screen, "% of");
        kill(p->pid, signals[i]);
        assert_int_equal(finish(p)->signal, signals[i]);
        assert_string_equal(run_ok("ls -A && cat a.gguf")->output.data, "a.gguf\nold");
        close(held), close(terminal), buffer_free(&screen);
    }
    mock_hub_behave(*state, (mock_hub_behaviour){ 0 });
    run_ok("utter convert pythia-70m -o a.gguf && utter convert \"$PARALLEL\" -o - | cmp - a.gguf");
}

static void models_lists_and_filters(void **state)
{
    run_ok("utter pull " OTHER);
#define ROWS " > list && tail -n +2 list | tr -s ' '"
    assert_string_equal(run_ok("utter models piper" ROWS)->output.data,
                        OTHER " piper en_GB 3 21 MB downloaded\n" UTTER_DEFAULT_MODEL
                              " piper en_US 1 63 MB\n");
    assert_string_equal(run_ok("utter models EN_us" ROWS)->output.data,
                        UTTER_DEFAULT_MODEL " piper en_US 1 63 MB\n");
    const process *p = run_ok("utter models --all" ROWS);
    assert_contains(&p->output, "ace-step ace-step - - 6.3 GB\ndac dac - - ");
    assert_contains(&p->output, "\npythia-1.4b neox en - 2.8 GB\n");
    assert_contains(&p->output, "\npythia-70m neox en - 141 MB\n" OTHER " piper");
    assert_one_line(run("utter models klingon"), 0, "no model matches \"klingon\"");

    mock_hub_behave(*state, (mock_hub_behaviour){ 0 });
    assert_string_equal(run_ok("utter models --downloaded" ROWS " | cut -d ' ' -f 1")->output.data,
                        OTHER "\n");
    assert_int_equal(mock_hub_count(*state).requests, 0);
}

static void models_falls_back_to_the_cache(void **state)
{
    publish_text_model(*state);
    run_ok("utter pull pythia-70m " OTHER);
    mock_hub_unplug(*state);
    const process *p = run("utter models --all");
    assert_one_line(p, 0, "only downloaded models");
    assert_string_equal(run_ok("utter models --all" ROWS " | cut -d ' ' -f 1")->output.data,
                        "pythia-70m\n" OTHER "\n");
}

static void models_describes_one(void **state)
{
    (void)state;
    const process *p = run_ok("utter models -m \"$SPEAKERS\"");
    static const char *const words[] = { "16000 Hz", "0  ash\n", "2  cedar\n", "noise_w=" };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_contains(&p->output, words[i]);

    p = run_ok("utter models -m \"$PARALLEL\"");
    assert_contains(&p->output, "context      160 tokens\nvocabulary   320 tokens\n");
    assert_contains(&p->output, "top_k=");
    assert_null(strstr(p->output.data, "voices"));

    const int terminal = open_terminal(), held = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    buffer screen = { 0 };
    run_ok("cp \"$SPEAKERS\" v.onnx; "
           "sed 's/cedar/ce\\\\u001bdar/' \"$SPEAKERS.json\" > v.onnx.json");
    run_ok("utter models -m v.onnx > %s", ptsname(terminal));
    await_screen(terminal, &screen, "noise_w=");
    assert_contains(&screen, "ce?dar");
    buffer_free(&screen);
    close(held);
    close(terminal);
}

static void help_and_version(void **state)
{
    (void)state;
    assert_string_equal(run_ok("UTTER_CPU=generic utter --version")->output.data,
                        "utter " UTTER_VERSION " (cpu: generic)\n");
#define FAMILIES " --help-all > help && sed -n 's/^Settings of \\([a-z-]*\\) .*/\\1/p' help"
    assert_contains(&run_ok("utter say --help-all")->output, "length_scale=");
    assert_string_equal(run_ok("utter say" FAMILIES)->output.data,
                        "dia\nkokoro\npiper\ntortoise\nvall-e\n");
    assert_string_equal(run_ok("utter complete" FAMILIES)->output.data, "llama\nneox\n");
    assert_string_equal(run_ok("utter bench" FAMILIES)->output.data,
                        "dac\ndia\nencodec\nkokoro\nllama\nneox\npiper\ntortoise\nvall-e\nvocos\n");
    assert_string_equal(run_ok("utter encode" FAMILIES)->output.data, "dac\nencodec\n");
    assert_string_equal(run_ok("utter decode" FAMILIES)->output.data, "dac\nencodec\nvocos\n");
    assert_string_equal(run_ok("utter tokenize" FAMILIES)->output.data, "");

    /* Each command is listed, and each of its options is in the manual. */
    static const char *const commands[] = { "say",    "complete", "tokenize", "perplexity",
                                            "encode", "decode",   "convert",  "pull",
                                            "models", "bench",    "voice",    "transcribe",
                                            "serve",  "denoise" };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        run_ok("utter --help | grep '^  %s '", commands[i]);
        run_ok(
            "utter %s --help-all > help && grep -o -e '--[a-z-]*' help > options && for option in "
            "$(cat options); do grep -q -e $option '" TESTS_DIR "/../docs/command.md' || "
            "{ echo $option >&2; exit 1; }; done",
            commands[i]);
    }
}

static void help_fits_a_screen_and_gives_one_models_settings(void **state)
{
    run_ok("for c in $(utter --help | awk '/^  [a-z]/ && $1 != \"serve\" { print $1 }'); do "
           "[ $(utter $c --help | wc -l) -le 30 ] || { echo $c >&2; exit 1; }; done");
    run_ok(
        "utter say -h > short && for option in $(utter say --help-all | grep -o -e ' --[a-z-]*');"
        " do grep -q -e $option short || exit 1; done");
    static const char *const cases[][2] = {
        { "dia", "dia\n" },
        { "dia-april", "dia\n" },
        { OTHER, "piper\n" },
        { "\"$SPEAKERS\"", "piper\n" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(run_ok("utter say -m %s" FAMILIES, cases[i][0])->output.data,
                            cases[i][1]);
    assert_contains(&run_ok("utter say -m dia --help")->output, "cfg_scale=");
    publish_text_model(*state);
    assert_one_line(run("utter complete -h -m EleutherAI/pythia-70m"), 1, "is not downloaded");
}

static void models_starts_with_those_to_try_first(void **state)
{
    run_ok("utter pull " UTTER_DEFAULT_MODEL);
    mock_hub_behave(*state, (mock_hub_behaviour){ 0 });
    const process *p =
        run_ok("utter models > first && [ $(wc -l < first) -le 24 ] && head -n 2 first");
    assert_contains(&p->output, "`utter say -m MODEL`:\n* " UTTER_DEFAULT_MODEL);
    assert_int_equal(mock_hub_count(*state).requests, 0);
    /* The mock has none of Piper's published sizes. */
    run_ok("utter models --all > all && sed -n 's/^[* ] \\([^ _]*\\)  *\\([0-9.]* .B\\).*/\\1 .* "
           "\\2/p' "
           "first > rows && [ $(wc -l < rows) -gt 8 ] && while read row; do "
           "grep -q \"^$row\" all || { echo $row >&2; exit 1; }; done < rows");
}

static void near_misses_get_a_hint(void **state)
{
    static const char *const cases[][2] = {
        { "-m en_US-ljspech-medium", "the nearest name is " UTTER_DEFAULT_MODEL },
        { "-m en_GB-brich-low", "the nearest name is " OTHER },
        { "-m ljspeech", "the nearest name is " UTTER_DEFAULT_MODEL },
        { "-m Kokora", "the nearest name is kokoro" },
        { "-m af_heart", "give -m kokoro --voice af_heart" },
        { "--voice af_heart", "give -m kokoro" },
        { "--voice af_heart+am_adam -m dia", "give -m kokoro" },
        { "--voice " OTHER, "give -m " OTHER },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_one_line(run("utter say Hi. -o a.wav %s", cases[i][0]), 1, cases[i][1]);
    assert_one_line(run("utter models --downloaded"), 0, "no model is downloaded");
    assert_null(strstr(run("utter pull zzzzzz")->errors.data, "nearest"));
    mock_hub_unplug(*state);
    assert_one_line(run("HF_HUB_OFFLINE=1 utter pull en_US-ljspech-medium"), 1, "nearest name");
    assert_null(strstr(run("HF_HUB_OFFLINE=1 utter pull pythia-14m")->errors.data, "nearest"));

    run_ok("echo Words. > alice.txt && touch hello");
    assert_one_line(run("utter say -m \"$MEDIUM\" alice.txt -o a.wav"), 0, "put -f before it");
    assert_int_equal(run_ok("utter text hello && utter text bob.txt")->errors.size, 0);
}

int main(void)
{
    export_voices();
    export_text_models();
    const struct CMUnitTest tests[] = {
        hub_test(say_downloads_the_default_model_once),
        hub_test(pulled_models_work_without_a_network),
        hub_test(a_bad_download_gives_no_model),
        hub_test(a_terminal_shows_a_download_until_it_is_stopped),
        hub_test(a_stopped_conversion_keeps_the_old_file),
        hub_test(models_lists_and_filters),
        hub_test(models_falls_back_to_the_cache),
        hub_test(help_fits_a_screen_and_gives_one_models_settings),
        hub_test(models_starts_with_those_to_try_first),
        hub_test(near_misses_get_a_hint),
        shell_test(models_describes_one),
        shell_test(help_and_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
