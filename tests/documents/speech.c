/* What documents do to the sound, and their subtitles. */
#include <stdlib.h>
#include <string.h>

#include "documents/reading.h"
#include "support/speech.h"
#include "support/tiny_voice.h"
#include "text/phonemes/phonemes.h"

enum { RATE = 16000 };

static utter_model *voices;

static clip said(const char *text, const char *voice)
{
    const clip c = speak(voices, text, &SPEAKING(.seed = 1, .speed = 0.5f, .voice = voice));
    keep_until_exit(c.samples);
    return c;
}

static size_t longest_silence(clip c)
{
    size_t longest = 0;
    for (size_t i = 0, run = 0; i < c.count; i++) {
        run = c.samples[i] == 0 ? run + 1 : 0;
        longest = MAX(longest, run);
    }
    return longest;
}

TEST(pauses_fit_the_break)
{
    static const struct {
        const char *text;
        size_t milliseconds; /* at half the speed */
    } cases[] = {
        { "Go\non.", 0 },
        { "Go. On.", 400 },
        { "Part Two\n\nThe tide was\nout.", 1200 },
        { "# Go\nOn.", 1200 },
        { "- Go\n- On\n", 400 },
        { "Go.\n\n* * *\n\nStop.", 2800 },
        { "<html><p>Go</p><hr><p>On</p>", 2800 },
        { "<speak>Go. <break time='1.25s'/> On.</speak>", 1250 },
        { "<speak>Go <break strength='weak'/><break time='10ms'/>on</speak>", 160 },
        { "<speak><break time='40ms'/>Go.</speak>", 40 },
        { "<speak>Go.<break time='50ms'/></speak>", 50 },
        { "?! …", 100 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(longest_silence(said(cases[i].text, NULL)) * 1000 / RATE,
                         cases[i].milliseconds);
}

TEST(spelling_that_is_only_for_the_eye_changes_nothing)
{
    assert_true(
        clips_equal(said("“The key? I couldn’t.”", NULL), said("\"The key? I couldn't.\"", NULL)));
    assert_true(clips_equal(said("Pay **$2** 🍲 now.", NULL), said("Pay two dollars now.", NULL)));
}

TEST(ssml_changes_the_voice_and_back)
{
    const clip mixed = said("<speak>Up. <voice name='cedar'>Go.</voice> On.</speak>", "ash");
    const clip ash = said("Up. Go. On.", "ash"), first = said("Up.", "ash");
    assert_memory_equal(mixed.samples, first.samples, first.count * sizeof(float));
    assert_false(clips_equal(mixed, ash));
    assert_memory_equal(mixed.samples + mixed.count - 256, ash.samples + ash.count - 256,
                        256 * sizeof(float));
    assert_true(clips_equal(said("<speak><voice name='cedar'>Go.</voice></speak>", NULL),
                            said("Go.", "cedar")));
    utter_stream *stream;
    assert_fails(utter_speak(voices, "<speak><voice name='oak'>a</voice></speak>", NULL, &stream),
                 UTTER_ENOTFOUND, "no voice \"oak\"");
}

TEST(the_letter_a_is_not_the_article)
{
    static const char *const texts[] = { "Prof. A. Heron", "the U.S.A. is", "plan A is" };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        utter_reader *reader;
        const char *words;
        buffer ipa = { 0 };
        assert_ok(utter_reader_open(voices, NULL, &reader));
        assert_ok(utter_reader_write(reader, texts[i], strlen(texts[i])));
        assert_ok(utter_reader_end(reader));
        assert_ok(utter_reader_read(reader, &words));
        assert_ok(phonemes_from_text("en-us", words, &ipa));
        assert_non_null(strstr(ipa.data, "eɪ"));
        buffer_free(&ipa);
        utter_reader_free(reader);
    }
}

/* ---- Subtitles ------------------------------------------------------------------------------- */

static const char *subtitles_of(const char *file, const utter_mark *marks, size_t count)
{
    utter_subtitles *subtitles;
    assert_ok(utter_subtitles_open(scratch_path("%s", file), 1000, &subtitles));
    for (size_t i = 0; i < count; i++)
        assert_ok(utter_subtitles_add(subtitles, &marks[i]));
    assert_ok(utter_subtitles_finish(subtitles));
    utter_subtitles_free(subtitles);
    return keep_until_exit(read_file(scratch_path("%s", file)).data);
}

TEST(each_format_keeps_text_as_text)
{
    static const utter_mark marks[] = {
        { UTTER_MARK_SENTENCE, 0, 0, 1500, 0, 7, "Pay $3." },
        { UTTER_MARK_WORD, 0, 10, 400, 0, 3, "Pay" },
        { UTTER_MARK_WORD, 0, 450, 1400, 4, 3, "$3." },
        { UTTER_MARK_SENTENCE, 1, 3600000, 3661001, 8, 13, "<b>\"a\\\n\n& -->" },
    };
    assert_string_equal(subtitles_of("a.SRT", marks, 4),
                        "1\n00:00:00,000 --> 00:00:01,500\nPay $3.\n\n"
                        "2\n01:00:00,000 --> 01:01:01,001\n<\u2060b>\"a\\ & -\u2060->\n\n");
    assert_string_equal(subtitles_of("a.vtt", marks, 4),
                        "WEBVTT\n\n00:00:00.000 --> 00:00:01.500\nPay <00:00:00.450>$3.\n\n"
                        "01:00:00.000 --> 01:01:01.001\n&lt;b&gt;\"a\\ &amp; --&gt;\n\n");
    assert_string_equal(
        subtitles_of("a.json", marks, 4),
        keep_until_exit(read_file(TESTS_DIR "/data/documents/subtitles-1.json").data));
    utter_subtitles *subtitles;
    assert_fails(utter_subtitles_open(scratch_path("a.txt"), 1, &subtitles), UTTER_EINVAL, ".srt");
}

TEST(a_long_sentence_becomes_short_cues)
{
    enum { WORDS = 40 };
    utter_mark marks[WORDS + 1] = { { .end = 1000 * WORDS, .text = repeated("drifted ", WORDS) } };
    for (uint64_t i = 0; i < WORDS; i++)
        marks[i + 1] =
            (utter_mark){ UTTER_MARK_WORD, 0, 1000 * i, 1000 * i + 900, .text = "drifted" };
    const char *text = subtitles_of("long.srt", marks, WORDS + 1);
    int words = 0;
    for (const char *p = text; *p; p++) {
        require(strcspn(p, "\n") <= 42);
        words += strncmp(p, "drifted", 7) == 0;
    }
    assert_int_equal(words, WORDS);
    assert_non_null(strstr(text, "\n\n2\n00:00:08,000 --> 00:00:16,000\n"));

    marks[0].text = "The 6:00 ferry costs $3.05; the 9:07 costs $1.";
    assert_non_null(
        strstr(subtitles_of("two.srt", marks, 1), "costs\n$3.05; the 9:07 costs $1.\n"));
}

int main(void)
{
    voices = open_model(tiny_voice("speakers"), 1, UTTER_PRECISION_AUTO);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_fit_the_break),
        cmocka_unit_test(spelling_that_is_only_for_the_eye_changes_nothing),
        cmocka_unit_test(ssml_changes_the_voice_and_back),
        cmocka_unit_test(the_letter_a_is_not_the_article),
        cmocka_unit_test(each_format_keeps_text_as_text),
        cmocka_unit_test(a_long_sentence_becomes_short_cues),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(voices);
    return failures;
}
