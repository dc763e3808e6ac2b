/* What a signal leaves, on a file system where a file needs a name while it is written. */
#include <signal.h>
#include <stdlib.h>

#include "cli/codec_models.h"
#include "dia/tiny_dia.h"
#include "documents/epubs.h"
#include "support/tiny_voice.h"

#define DIA "-m \"$DIA\" --part \"$CODEC\" "
#define PRELOAD                                                                                    \
    "ulimit -c 0; export LD_PRELOAD='" NO_UNNAMED_FILES "' ASAN_OPTIONS=verify_asan_link_order=0 "
#define RECORD "utter say -m \"$PIPER\" -t 1 -f a.epub --format wav "

TEST(no_command_leaves_a_temporary_file)
{
    static const char *const commands[] = {
        "convert \"$PIPER\" -o a.gguf",
        "say Hi -m \"$PIPER\" -o a.wav --subtitles a.srt",
        "say -f a.epub -m \"$PIPER\" -o book",
        "say Hi " DIA "--set max_tokens=20 --codes a.npy > /dev/null",
        "voice clip.wav " DIA "--voice-text Ah. -o a.voice",
        "encode clip.wav -m \"$SMALL_DAC\" -o a.npy",
        "convert \"$PIPER\" -o a.gguf",
    };
    static const int signals[] = { SIGTERM, SIGINT, SIGHUP, SIGALRM, SIGUSR1, SIGTERM, SIGQUIT };
    save_audio("clip.wav", dac_audio(), 44100);
    write_book("a.epub", LIST("Hi"));
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        /* The first run with Dia is stopped in writing its packed weights. */
        const process *p = run(PRELOAD "UTTER_CACHE=%s SIGNAL=%d; exec utter %s",
                               i == 3 ? "\"$PWD\"" : "off", signals[i], commands[i]);
        assert_int_equal(p->signal, signals[i]);
        assert_string_equal(buffer_text(&run_ok("find . -name '*.part'")->output), "");
    }
}

/* The new edition renumbers a chapter, replaces one and removes one. */
TEST(a_book_that_is_killed_between_any_two_writes_resumes)
{
    write_book("a.epub", LIST("<h1>Go</h1>", "<h1>Up</h1>A", "<h1>In a bay</h1>"));
    run_ok(RECORD "-o old");
    write_book("a.epub", LIST("<h1>In a bay</h1>", "<h1>Up</h1>Be"));
    run_ok(RECORD "-o want");
    for (int moments = 0, ending = SIGKILL; ending; moments++) {
        run_ok("rm -rf out; cp -R old out");
        ending = run(PRELOAD "SIGNAL=%d AFTER=%d; exec " RECORD "-o out", SIGKILL, moments)->signal;
        require(ending || moments > 8);
        run_ok(RECORD "-o out && diff -r want out");
    }
}

int main(void)
{
    export_codecs();
    setenv("DIA", tiny_dia("tiny"), 1);
    setenv("CODEC", dac_part("tiny"), 1);
    setenv("PIPER", tiny_voice("medium"), 1);
    const struct CMUnitTest tests[] = {
        shell_test(no_command_leaves_a_temporary_file),
        shell_test(a_book_that_is_killed_between_any_two_writes_resumes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
