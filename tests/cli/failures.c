/* Each failure gives one clear line, the right status and no partial file. */
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "cli/shell.h"
#include "cli/voices.h"

#define SAY "utter say -m \"$MEDIUM\" "

static void assert_clean_failure(const process *p, int status, const char *words)
{
    assert_one_line(p, status, words);
    assert_int_equal(p->output.size, 0);
    assert_int_equal(count_entries("."), 0);
}

/* The default model is not in the cache, so these also show that usage is checked first. */
static void wrong_usage_is_found_before_the_model_is_needed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "", "no command" },
        { "sing", "\"sing\" is not a command" },
        { "\"$(printf 'a\\nb')\"", "\"a?b\"" },
        { "say hi --shout", "no option --shout" },
        { "say '-5 degrees'", "put -- before" },
        { "say hi -o", "--output needs a value" },
        { "say hi --raw=1", "--raw takes no value" },
        { "say hi -m ''", "--model is empty" },
        { "say hi -f a.txt", "both" },
        { "say hi -o a.wma", ".wav, .flac, .mp3" },
        { "say hi -o a.mp3 --sample-format f32", "f32" },
        { "say hi -o a.opus --rate 44100", "48000" },
        { "say hi --format ogv", "wav|flac" },
        { "say hi --rate 7999", "8000" },
        { "say hi --speed 0", "0.25 to 4" },
        { "say hi --speed 4.01", "0.25 to 4" },
        { "say hi --speed nan", "0.25 to 4" },
        { "say hi --speed 1,5", "0.25 to 4" },
        { "say hi --seed -1", "--seed" },
        { "say hi --seed 18446744073709551616", "--seed" },
        { "say hi --threads 0", "1 to 256" },
        { "say hi --threads 257", "1 to 256" },
        { "say hi --precision f64", "f32|bf16" },
        { "say hi --set noise_scale", "KEY=VALUE" },
        { "say hi --set noise=1", "\"noise\"" },
        { "say hi --set noise_scale=-1", "noise_scale must be a number" },
        { "say hi --set noise_scale=", "noise_scale must be a number" },
        { "say hi $(seq -f '--set=noise_w=0.%g' 65)", "at most 64" },
        { "say hi --part config", "NAME=PATH" },
        { "pull", "needs a model" },
        { "pull x --speed 2", "no option --speed" },
        { "models a b", "one filter" },
        { "models a -m b", "one model" },
        { "bench -o a.wav", "no option -o" },
        { "bench --phonemes", "IPA" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_clean_failure(run("utter %s", cases[i][0]), 2, cases[i][1]);
}

static void missing_paths_are_found_before_the_model_is_needed(void **state)
{
    (void)state;
    assert_clean_failure(run("utter say hi -o no/a.wav"), 1, "folder does not exist");
    assert_clean_failure(run("utter say hi -o ."), 1, "it is a folder");
    assert_clean_failure(run("utter say -f no.txt -o a.wav"), 1, "cannot read no.txt");
    assert_clean_failure(run("utter say -f . -o a.wav"), 1, "cannot read .");
    assert_clean_failure(run("printf %%100001s | utter bench -f -"), 1, "100000 bytes");
}

static void a_terminal_is_sent_no_audio(void **state)
{
    (void)state;
    const int terminal = open_terminal();
    assert_clean_failure(run("utter say hi -o - > %s", ptsname(terminal)), 2, "a terminal");
    close(terminal);
}

static void empty_text(void **state)
{
    (void)state;
    assert_clean_failure(run(SAY "'' -o a.wav"), 1, "empty");
    assert_clean_failure(run(SAY "-o a.wav"), 1, "empty");
    assert_clean_failure(run("echo '   ' | " SAY "-o a.flac"), 1, "empty");
    assert_clean_failure(run("echo '   ' | " SAY), 1, "empty");
}

static void a_damaged_or_wrong_model(void **state)
{
    (void)state;
    static const char *const makers[] = {
        "head -c $(($(wc -c < \"$MEDIUM\") / 2)) \"$MEDIUM\"",
        "true",
        "echo '<html>Not found</html>'",
        "cat \"$MEDIUM.json\"",
    };
    run_ok("cp \"$MEDIUM.json\" ../bad.onnx.json");
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        run_ok("%s > ../bad.onnx", makers[i]);
        assert_clean_failure(run("utter say hi -m ../bad.onnx -o a.wav"), 1, "bad.onnx");
    }
    assert_clean_failure(run("utter say hi -m ./none.onnx -o a.wav"), 1, "none.onnx");
}

static void an_unknown_voice(void **state)
{
    (void)state;
    assert_clean_failure(run("utter say hi -m \"$SPEAKERS\" --voice nobody -o a.wav"), 1, "nobody");
}

static void a_missing_espeak(void **state)
{
    (void)state;
    assert_clean_failure(run("UTTER_ESPEAK_LIBRARY=/nonexistent " SAY "hi -o a.wav"), 1,
                         "espeak-ng");
}

static void no_network(void **state)
{
    (void)state;
    /* The port is ours while it is bound, and refuses connections since nothing listens. */
    struct sockaddr_in address = { .sin_family = AF_INET };
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    const int closed = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(closed, (struct sockaddr *)&address, size) == 0);
    require(getsockname(closed, (struct sockaddr *)&address, &size) == 0);

    const int port = ntohs(address.sin_port);
#define UTTER "HF_HUB_OFFLINE=0 HF_ENDPOINT=http://127.0.0.1:%d utter "
    assert_clean_failure(run(UTTER "say hi -o a.wav", port), 1, "127.0.0.1");
    assert_clean_failure(run(UTTER "pull " UTTER_DEFAULT_MODEL, port), 1, "127.0.0.1");
    assert_clean_failure(run("utter say hi -o a.wav"), 1, "HF_HUB_OFFLINE");
    close(closed);
}

static void a_full_disk(void **state)
{
    (void)state;
    static const char *const formats[] = { "wav", "flac", "mp3", "opus", "pcm" };
    const bool has_full_device = access("/dev/full", W_OK) == 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        assert_clean_failure(
            run("ulimit -f 1; " SAY "--phonemes həloʊ ðɛɹ, ɔːl. -o a.%s", formats[i]), 1,
            "larger than the system allows");
        if (has_full_device)
            assert_clean_failure(run(SAY "Hello. --format %s > /dev/full", formats[i]), 1,
                                 "the disk is full");
    }
    assert_clean_failure(run("ulimit -f 1; " SAY "Hello. -o a.wav"), 1, "ulimit -f");
    if (has_full_device) assert_clean_failure(run("utter --help > /dev/full"), 1, "cannot write");
}

static void a_closed_pipe(void **state)
{
    (void)state;
    process *p = start("exec " SAY);
    close_pipe(&p->out);
    require(write(p->in, "Hello.", 6) == 6);
    require(finish(without_input(p))->status == 1 && p->errors.size == 0);
    p = start("yes 'Go on.' | utter text | head -n 1");
    assert_string_equal(finish(without_input(p))->output.data, "Go on.\n");
    require(!p->errors.size || !strstr(p->errors.data, "utter"));
    assert_clean_failure(run(SAY "hi >&-"), 1, "the standard output");
}

/* A pipe holds less than this, so once it is written the command has opened its output. */
static void give_blank_text(const process *p)
{
    static char spaces[1 << 17];
    memset(spaces, ' ', sizeof spaces);
    require(write(p->in, "Hello there.\n", 13) == 13);
    require(write(p->in, spaces, sizeof spaces) == sizeof spaces);
}

static void a_signal_keeps_the_old_file(void **state)
{
    (void)state;
    static const int signals[] = { SIGTERM, SIGINT, SIGHUP };
    write_file("a.wav", "old", 3);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        process *p = start("exec " SAY "-o a.wav");
        give_blank_text(p);
        kill(p->pid, signals[i]);
        assert_one_line(finish(p), -1, "stopped by SIG");
        assert_int_equal(p->signal, signals[i]);
        assert_int_equal(count_entries("."), 1);
        assert_string_equal(run_ok("cat a.wav")->output.data, "old");
    }
}

static void a_signal_ends_a_stalled_pipe(void **state)
{
    (void)state;
    process *p = start("exec " SAY "$(seq 500)");
    await_output(p, 1);
    const int unread = p->out;
    p->out = -1;
    kill(p->pid, SIGTERM);
    assert_one_line(finish(p), -1, "stopped by SIGTERM");
    close(unread);
}

static void an_ignored_signal_stays_ignored(void **state)
{
    (void)state;
    process *p = start("trap '' HUP; exec " SAY "-o a.wav");
    give_blank_text(p);
    kill(p->pid, SIGHUP);
    succeeded(finish(without_input(p)));
    assert_int_equal(access("a.wav", F_OK), 0);
}

int main(void)
{
    export_voices();
    const struct CMUnitTest tests[] = {
        shell_test(wrong_usage_is_found_before_the_model_is_needed),
        shell_test(missing_paths_are_found_before_the_model_is_needed),
        shell_test(a_terminal_is_sent_no_audio),
        shell_test(empty_text),
        shell_test(a_damaged_or_wrong_model),
        shell_test(an_unknown_voice),
        shell_test(a_missing_espeak),
        shell_test(no_network),
        shell_test(a_full_disk),
        shell_test(a_closed_pipe),
        shell_test(a_signal_keeps_the_old_file),
        shell_test(a_signal_ends_a_stalled_pipe),
        shell_test(an_ignored_signal_stays_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
