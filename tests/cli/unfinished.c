/* On a file system where a file needs a name while it is written, a signal leaves none. */
#include <signal.h>
#include <stdlib.h>

#include "cli/codec_models.h"
#include "dia/tiny_dia.h"
#include "documents/epubs.h"
#include "support/tiny_voice.h"

#define DIA "-m \"$DIA\" --part \"$CODEC\" "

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
        const process *p =
            run("ulimit -c 0; export UTTER_CACHE=%s SIGNAL=%d LD_PRELOAD='%s' "
                "ASAN_OPTIONS=verify_asan_link_order=0; exec utter %s",
                i == 3 ? "\"$PWD\"" : "off", signals[i], NO_UNNAMED_FILES, commands[i]);
        assert_int_equal(p->signal, signals[i]);
        assert_string_equal(buffer_text(&run_ok("find . -name '*.part'")->output), "");
    }
}

int main(void)
{
    export_codecs();
    setenv("DIA", tiny_dia("tiny"), 1);
    setenv("CODEC", dac_part("tiny"), 1);
    setenv("PIPER", tiny_voice("medium"), 1);
    const struct CMUnitTest tests[] = { shell_test(no_command_leaves_a_temporary_file) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
