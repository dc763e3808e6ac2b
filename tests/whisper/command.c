/* utter transcribe, on the tiny model "mel80" of tiny.c. */
#include <stdlib.h>
#include <string.h>

#include "cli/shell.h"
#include "whisper/listening.h"

#define TRANSCRIBE "utter transcribe -m \"$EARS\" --set temperature_increment_on_fallback=0 "

enum { SAMPLES = 5 * WHISPER_RATE };

/* What the library hears in the clip, a segment a line. */
static const char *lines_of(const utter_listen_options *options)
{
    utter_model *model = open_whisper(getenv("EARS"), UTTER_PRECISION_AUTO, 1);
    const heard h = hear(model, bursts(SAMPLES), options);
    utter_model_close(model);
    buffer lines = { 0 };
    const utter_mark *marks = (const utter_mark *)h.marks.data;
    for (size_t i = 0; i < COUNT_IN(h.marks, utter_mark); i++)
        assert_ok(
            buffer_printf(&lines, "%.*s\n", (int)marks[i].bytes, h.text.data + marks[i].offset));
    return keep_until_exit(lines.data);
}

static void it_prints_the_words(void **state)
{
    (void)state;
    save_sound("clip.wav", bursts(SAMPLES), WHISPER_RATE);
    const char *plain = lines_of(LISTENING(GREEDY));
    const process *p = run_ok(TRANSCRIBE "clip.wav --json");
    assert_string_equal(p->output.data, plain);
    assert_contains(&p->errors, "\"audio_seconds\":5.000000,");
    assert_string_equal(run_ok("cat clip.wav | " TRANSCRIBE "/dev/stdin clip.wav")->output.data,
                        keep_until_exit(string_printf("%s\n%s", plain, plain)));

    const char *asked = lines_of(
        LISTENING(GREEDY, .language = "de", .prompt = "a cat", .flags = UTTER_LISTEN_TRANSLATE));
    assert_string_not_equal(asked, plain);
    assert_string_equal(
        run_ok(TRANSCRIBE "clip.wav -l de --translate --prompt 'a cat'")->output.data, asked);

    assert_string_equal(run_ok(TRANSCRIBE "clip.wav --subtitles clip.json")->output.data, plain);
    run_ok("grep -q '^    {\"start\": .*\"text\"' clip.json");
    run_ok(TRANSCRIBE "clip.wav --subtitles clip.srt && grep -q '^00:00:0.,... --> ' clip.srt");
}

static void odd_recordings_give_a_result_or_a_cause(void **state)
{
    (void)state;
    const sound silence = bursts(SAMPLES);
    save_sound("clip.wav", silence, WHISPER_RATE);
    memset(silence.samples, 0, SAMPLES * sizeof(float));
    save_sound("silence.wav", silence, WHISPER_RATE);
    const process *p = run_ok(TRANSCRIBE "silence.wav --subtitles silence.vtt && cat silence.vtt");
    assert_string_equal(p->output.data, "WEBVTT\n\n");

    save_sound("none.wav", bursts(0), WHISPER_RATE);
    run_ok(": > empty.wav && head -c 200000 clip.wav > cut.wav && echo words > text.wav");
    assert_one_line(run(TRANSCRIBE "none.wav"), 1, "holds no audio");
    assert_one_line(run(TRANSCRIBE "empty.wav"), 1, "empty");
    assert_one_line(run(TRANSCRIBE "text.wav"), 1, "not audio");
    assert_one_line(run(TRANSCRIBE "cut.wav --subtitles cut.srt > /dev/null"), 1, "cut short");
    run_ok("test ! -e cut.srt");
}

/* The cache is empty and the network is off, so no model has been asked for. */
static void mistakes_are_told_before_the_download(void **state)
{
    (void)state;
    save_sound("clip.wav", bursts(SAMPLES), WHISPER_RATE);
    assert_one_line(run("utter transcribe"), 2, "no recording");
    assert_one_line(run("utter transcribe clip.wav other.wav"), 1, "other.wav");
    assert_one_line(run("utter transcribe clip.wav --subtitles a.txt"), 2, ".srt");
    assert_one_line(run("utter transcribe clip.wav clip.wav --subtitles a.srt"), 2,
                    "one recording");
    assert_one_line(run("utter transcribe clip.wav --set top_k=1"), 2, "top_k");
    assert_one_line(run("utter transcribe clip.wav"), 1, "whisper-base");
    assert_one_line(run("utter say -m whisper-base Hello. -o a.wav"), 1, "do not speak");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(it_prints_the_words),
        shell_test(odd_recordings_give_a_result_or_a_cause),
        shell_test(mistakes_are_told_before_the_download),
    };
    setenv("EARS", tiny_checkpoint("whisper", "mel80"), 1);
    setenv("UTTER_CACHE", "off", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
