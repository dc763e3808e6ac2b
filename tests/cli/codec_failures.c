/* What utter encode and decode say when they fail, and what they leave behind. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "cli/codec_models.h"

#define ENCODE "utter encode -m \"$SMALL_DAC\" "
#define DECODE "utter decode -m \"$SMALL_DAC\" "

typedef struct {
    const char *command;
    int status;
    const char *words;
} refusal;

static void assert_refused(const refusal *cases, size_t count)
{
    const int entries = count_entries(".");
    for (size_t i = 0; i < count; i++) {
        const process *p = run("%s", cases[i].command);
        assert_one_line(p, cases[i].status, cases[i].words);
        if (p->output.size || count_entries(".") != entries)
            fail_test("%s left some output", cases[i].command);
    }
}

static void save_good_files(void)
{
    save_audio("a.wav", random_rows(1, 800, 1, 1), 8000);
    save_codes("codes.npy", random_codes(2, 60, 2, 32));
    save_floats("latents.npy", random_rows(3, 60, 12, 1));
}

/* The tests are offline, so a download would give another message. */
static void these_need_no_model(void **state)
{
    (void)state;
    save_good_files();
    run_ok("mkdir in && cp a.wav in && cp a.wav a.flac && ln -s a.wav link.wav");
    run_ok("printf 'ECDC\\0' > a.ecdc && cp '" TESTS_DIR "/data/arrays/pickled.npy' a.dac");
    static const refusal cases[] = {
        { "utter encode a.wav -o b.npy", 2, "no model" },
        { "utter encode -m dac -o b.npy", 2, "no input" },
        { "utter encode -m dac a.wav -o b.wav", 2, "end it with .npy" },
        { "utter encode -m dac a.wav -o b", 2, "end it with .npy" },
        { "utter decode -m dac codes.npy -o b.wma", 2, "end it with .wav" },
        { "utter decode -m dac codes.npy -o b.txt", 2, "holds codes" },
        { "utter decode -m dac codes.npy -o b.mp3 --sample-format f32", 2, "f32" },
        { "utter decode -m dac codes.npy -o b.npy --rate 8000", 2, "not be audio" },
        { "utter encode -m dac a.wav -o b.vae --to codes", 2, "not codes" },
        { "utter encode -m dac a.wav -o b.npy --to audio", 2, "codes|latents" },
        { "utter encode -m dac a.wav -o b.npy --set pace=2", 2, "no setting" },
        { "utter encode -m dac a.wav -o nowhere/b.npy", 1, "nowhere" },
        { "utter encode -m dac none.wav -o b.npy", 1, "none.wav" },
        { "utter encode -m dac in -o b.npy", 1, "in" },
        { "utter encode -m dac codes.npy -o b.npy", 1, "decode it instead" },
        { "utter decode -m dac a.wav -o b.wav", 1, "a.wav holds audio" },
        { "utter decode -m dac a.flac -o b.npy", 1, "; encode it instead" },
        { "utter decode -m encodec a.ecdc -o b.wav", 1, ".ecdc format, which utter does not read" },
        { "utter encode -m encodec a.ecdc -o b.npy", 1, ".ecdc format, which utter does not read" },
        { "utter decode -m dac a.dac -o b.wav", 1, ".dac format, which utter does not read" },
        { "utter decode -m dac latents.npy -o b.npy", 1, "holds latents" },
        { "utter decode -m dac latents.npy --from codes -o b.wav", 1, "not codes" },
        { "utter decode -m ace-step codes.npy -o b.wav", 1, "a plan for its music model" },
        { "utter encode -m en_US-ljspeech-medium a.wav -o b.npy", 1, "not codecs" },

        { "utter encode -m dac a.wav in/a.wav -o b.npy", 2, "need a folder" },
        { "utter encode -m dac a.wav a.flac", 2, "need a folder" },
        { "utter encode -m dac a.wav - -o out", 2, "standard input" },
        { "utter encode -m dac a.wav in/a.wav -o out", 2, "both be written to out/a.npy" },
        { "utter encode -m dac a.wav a.flac -o in/", 2, "both be written to in/a.npy" },
        { "utter encode -m dac latents.npy -o ./latents.npy", 2, "would replace the input" },
        { "utter encode -m dac a.wav latents.npy -o .", 2, "would replace the input" },
        { "utter encode -m dac a.wav -o link.wav --format npy", 2, "would replace the input" },
        { "utter encode -m dac a.wav latents.npy -o out", 1, "HF_HUB_OFFLINE" },
    };
    assert_refused(cases, COUNT_OF(cases));
}

static void bad_input_is_named_and_leaves_no_file(void **state)
{
    (void)state;
    save_good_files();
    const rows codes = random_codes(2, 6000, 2, 32), audio = random_rows(1, 80000, 1, 1);
    save_codes("high.npy", with_code(codes, 5999, 1, 32));
    save_codes("negative.npy", with_code(codes, 3, 0, -1));
    save_floats("narrow.npy", random_rows(3, 60, 7, 1));
    save_floats("nan.npy", with_float(random_rows(3, 60, 12, 1), 59, 0, NAN));
    save_codes("swapped.npy", random_codes(2, 2, 60, 32));
    save_codes("none.npy", first_rows(codes, 0));
    save_audio("nan.wav", with_float(audio, 79999, 0, NAN), 8000);
    save_audio("silent.wav", first_rows(audio, 0), 8000);
    save_audio("short.wav", first_rows(audio, 479), 48000);
    run_ok(": > empty.wav && echo 'Not sound.' > words.wav && head -c 200 codes.npy > cut.npy");
    static const refusal cases[] = {
        { DECODE "high.npy -o b.wav", 1, "high.npy has the code 32 in codebook 1 at frame 5999" },
        { DECODE "negative.npy -o b.wav", 1, "the code -1 in codebook 0 at frame 3" },
        { DECODE "swapped.npy -o b.wav", 1, "swapped.npy has 60 codebooks" },
        { DECODE "narrow.npy -o b.wav", 1, "narrow.npy" },
        { DECODE "nan.npy -o b.wav", 1, "NaN" },
        { DECODE "none.npy -o b.wav", 1, "none.npy" },
        { DECODE "cut.npy -o b.wav", 1, "cut.npy" },
        { DECODE "codes.npy --to hints -o b.npy", 2, "no hints" },
        { ENCODE "nan.wav -o b.npy", 1, "NaN" },
        { ENCODE "silent.wav -o b.npy", 1, "silent.wav" },
        { ENCODE "empty.wav -o b.npy", 1, "empty" },
        { ENCODE "words.wav -o b.npy", 1, "words.wav" },
        { ENCODE "- -o b.npy", 1, "empty" },
        { ENCODE "a.wav -o b.txt", 2, "codebook" },
        { ENCODE "a.wav -o b.vae", 2, "64" },
        { ENCODE "a.wav -o b.npy --set n_quantizers=3", 2, "2" },
        { ENCODE "a.wav -o b.npy --set bandwidth=6", 2, "no setting" },
        { "TMPDIR=none " ENCODE "a.wav --to latents", 1, "set TMPDIR" },
        { ENCODE "a.wav -o /dev/full", 1, "/dev/full" },
        { "utter encode -m \"$ACE\" short.wav -o b.npy", 1, "too short for one frame" },
        { "echo 1,2 | utter decode -m \"$ACE\" - -o b.wav", 1, "not a recording" },
        { "echo 1,64000 | utter decode -m \"$ACE\" - -o b.npy", 1, "64000" },
        { "utter encode -m \"$VOCOS\" a.wav -o b.npy", 1, "only decodes" },
        { "utter encode -m \"$SMALL_VAE\" a.wav -o b.npy", 1, "model=PATH" },
        { "utter bench -m \"$SMALL_DAC\" Hello.", 2, "leave out the text" },
        { "utter say -m \"$SMALL_DAC\" Hello. -o b.wav", 1, "do not speak" },
    };
    assert_refused(cases, COUNT_OF(cases));
}

static void a_bad_file_does_not_stop_the_others(void **state)
{
    (void)state;
    save_good_files();
    run_ok("echo 'Not sound.' > words.wav && cp a.wav z.wav");
    const process *p = run(ENCODE "a.wav none.wav words.wav codes.npy z.wav -o out");
    assert_int_equal(p->status, 1);
    static const char *const lines[] = { "none.wav", "words.wav", "codes.npy", "3 of 5 files" };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_contains(&p->errors, lines[i]);
    assert_string_equal(run_ok("ls -A out")->output.data, "a.npy\nz.npy\n");
    run_ok(ENCODE "z.wav | cmp - out/z.npy");
}

#define ENCODEC "utter decode -m \"$ENCODEC\" "
#define VOCOS "utter decode -m \"$VOCOS\" "

static void a_wrong_number_of_codebooks_is_refused(void **state)
{
    (void)state;
    save_codes("1.npy", random_codes(1, 9, 1, 32));
    save_codes("4.npy", random_codes(1, 9, 4, 32));
    save_codes("32.npy", random_codes(1, 9, 32, 32));
    save_codes("60.npy", random_codes(1, 9, 60, 32));
    run_ok(ENCODEC "4.npy -o z.npy");
    static const refusal cases[] = {
        { VOCOS "32.npy -o b.wav", 1, "has 16; encode at a lower bandwidth" },
        { VOCOS "60.npy -o b.wav --set bandwidth=3", 1, "swapped" },
        { DECODE "4.npy -o b.wav --set n_quantizers=1", 1, "swapped" },
        { VOCOS "4.npy -o b.wav --set bandwidth=6", 1, "4.npy has 4 codebooks, and the settings" },
        { ENCODEC "4.npy -o b.wav --set bandwidth=6", 1, "the settings ask for 8" },
        { DECODE "1.npy -o b.wav --set n_quantizers=2", 1, "the settings ask for 2" },
        { VOCOS "4.npy -o b.npy --set bandwidth=2", 2, "no bandwidth of 2" },
        { ENCODEC "4.npy -o b.wav --set bandwidth=2", 2, "no bandwidth of 2" },
        { ENCODEC "z.npy -o b.wav --set bandwidth=2", 2, "no bandwidth of 2" },
        { DECODE "1.npy -o b.wav --set n_quantizers=3", 2, "ask for 1 to 2" },
    };
    assert_refused(cases, COUNT_OF(cases));
    run_ok(ENCODEC "z.npy -o b.wav --set bandwidth=3");
}

static void vocos_never_guesses_the_bandwidth_of_latents(void **state)
{
    (void)state;
    save_codes("8.npy", random_codes(1, 9, 8, 16));
    run_ok(VOCOS "8.npy -o z.npy && " VOCOS "8.npy -o want.wav");
    static const refusal guess = { VOCOS "z.npy -o b.wav", 2,
                                   "set bandwidth to that of the codes" };
    assert_refused(&guess, 1);
    run_ok(VOCOS "z.npy --set bandwidth=6 -o got.wav && cmp want.wav got.wav");
}

static void a_file_with_other_codebooks_does_not_stop_the_others(void **state)
{
    (void)state;
    save_codes("a.npy", random_codes(1, 9, 4, 32));
    save_codes("k3.npy", random_codes(1, 9, 3, 32));
    save_codes("z.npy", random_codes(1, 9, 8, 32));
    static const char *const commands[] = { VOCOS, VOCOS "--set bandwidth=3",
                                            ENCODEC "--set bandwidth=3" };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const process *p = run("%s a.npy k3.npy z.npy -o out", commands[i]);
        assert_int_equal(p->status, 1);
        assert_contains(&p->errors, "k3.npy");
        assert_string_equal(run_ok("ls -A out && rm -r out")->output.data, "a.wav\nz.wav\n");
    }
}

static void a_signal_keeps_the_old_file(void **state)
{
    (void)state;
    static const char *const commands[] = {
        "utter encode -m \"$DAC\" long.wav -o old --format npy",
        "utter decode -m \"$DAC\" long.npy -o old --format wav",
    };
    save_audio("long.wav", random_rows(1, 2000000, 1, 1), 8000);
    save_codes("long.npy", random_codes(2, 100000, 1, 1024));
    write_file("old", "old", 3);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const int terminal = open_terminal(), held = open(ptsname(terminal), O_RDWR | O_NOCTTY);
        buffer screen = { 0 };
        process *p = start("exec %s 2> %s", commands[i], ptsname(terminal));
        await_screen(terminal, &screen, "long.");
        buffer_set_size(&screen, 0);
        await_screen(terminal, &screen, "long."); /* The second line comes from the work. */
        kill(p->pid, SIGINT);
        assert_int_equal(finish(p)->signal, SIGINT);
        await_screen(terminal, &screen, "utter: stopped by SIGINT");
        assert_string_equal(run_ok("ls -A && cat old")->output.data,
                            "long.npy\nlong.wav\nold\nold");
        close(held), close(terminal), buffer_free(&screen);
    }
}

static void a_signal_does_not_wait_for_a_pipe(void **state)
{
    (void)state;
    static const char more_than_a_pipe_holds[200000];
    process *p = start("exec " ENCODE "- -o a.npy");
    require(write(p->in, more_than_a_pipe_holds, sizeof more_than_a_pipe_holds) > 0);
    kill(p->pid, SIGTERM);
    assert_int_equal(finish(p)->signal, SIGTERM);
    assert_int_equal(count_entries("."), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(these_need_no_model),
        shell_test(bad_input_is_named_and_leaves_no_file),
        shell_test(a_bad_file_does_not_stop_the_others),
        shell_test(a_wrong_number_of_codebooks_is_refused),
        shell_test(vocos_never_guesses_the_bandwidth_of_latents),
        shell_test(a_file_with_other_codebooks_does_not_stop_the_others),
        shell_test(a_signal_keeps_the_old_file),
        shell_test(a_signal_does_not_wait_for_a_pipe),
    };
    export_codecs();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
