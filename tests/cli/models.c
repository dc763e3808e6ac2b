/* utter pull, models and --help, with a mock of the hub. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "cli/shell.h"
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

/* Appends what has been drawn on a terminal since the last call. */
static void read_screen(int terminal, buffer *screen)
{
    char block[4096];
    for (ssize_t size; (size = read(terminal, block, sizeof block)) > 0;)
        assert_ok(buffer_append(screen, block, (size_t)size));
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
    for (int i = 0; i < 2000 && !strstr(buffer_text(&screen), "% of"); i++) {
        usleep(10000);
        read_screen(terminal, &screen);
    }
    kill(p->pid, SIGINT);
    assert_int_equal(finish(p)->signal, SIGINT);
    read_screen(terminal, &screen);
    assert_contains(&screen, " MB  " UTTER_DEFAULT_MODEL ".onnx");
    assert_contains(&screen, "\r\033[Kutter: stopped by SIGINT");
    close(held), close(terminal), buffer_free(&screen);

    run_ok("utter say Hello. -o a.wav");
}

static void models_lists_and_filters(void **state)
{
    run_ok("utter pull " OTHER);
#define ROWS " > list && tail -n +2 list | tr -s ' '"
    assert_string_equal(run_ok("utter models" ROWS)->output.data,
                        OTHER " piper en_GB 3 21 MB downloaded\n" UTTER_DEFAULT_MODEL
                              " piper en_US 1 63 MB\n");
    assert_string_equal(run_ok("utter models EN_us" ROWS)->output.data,
                        UTTER_DEFAULT_MODEL " piper en_US 1 63 MB\n");
    assert_one_line(run("utter models klingon"), 0, "no model matches \"klingon\"");

    mock_hub_behave(*state, (mock_hub_behaviour){ 0 });
    assert_string_equal(run_ok("utter models --downloaded" ROWS " | cut -d ' ' -f 1")->output.data,
                        OTHER "\n");
    assert_int_equal(mock_hub_count(*state).requests, 0);
}

static void models_falls_back_to_the_cache(void **state)
{
    run_ok("utter pull " OTHER);
    mock_hub_unplug(*state);
    const process *p = run("utter models");
    assert_one_line(p, 0, "only downloaded models");
    assert_contains(&p->output, OTHER);
}

static void models_describes_one(void **state)
{
    (void)state;
    const process *p = run_ok("utter models -m \"$SPEAKERS\"");
    static const char *const words[] = { "16000 Hz", "0  ash\n", "2  cedar\n", "noise_w=" };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_contains(&p->output, words[i]);
}

static void help_and_version(void **state)
{
    (void)state;
    assert_string_equal(run_ok("UTTER_CPU=generic utter --version")->output.data,
                        "utter " UTTER_VERSION " (cpu: generic)\n");
    assert_contains(&run_ok("utter say --help")->output, "length_scale=");

    /* Each command is listed, and each of its options is in the manual. */
    static const char *const commands[] = { "say", "pull", "models", "bench" };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        run_ok("utter --help | grep '^  %s '", commands[i]);
        run_ok("utter %s -h > help && grep -o -e '--[a-z-]*' help > options && for option in "
               "$(cat options); do grep -q -e $option '" TESTS_DIR "/../docs/command.md' || "
               "{ echo $option >&2; exit 1; }; done",
               commands[i]);
    }
}

int main(void)
{
    export_voices();
    const struct CMUnitTest tests[] = {
        hub_test(say_downloads_the_default_model_once),
        hub_test(pulled_models_work_without_a_network),
        hub_test(a_bad_download_gives_no_model),
        hub_test(a_terminal_shows_a_download_until_it_is_stopped),
        hub_test(models_lists_and_filters),
        hub_test(models_falls_back_to_the_cache),
        shell_test(models_describes_one),
        shell_test(help_and_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
