/* What documents do to the sound, and their subtitles. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "documents/reading.h"
#include "support/speech.h"
#include "support/tiny_voice.h"
#include "text/phonemes/phonemes.h"
#include "text/sentences/sentences.h"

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
        { "Go. [pause:1.5s] On.", 1500 },
        { "Go [pause:70ms] on.", 70 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(longest_silence(said(cases[i].text, NULL)) * 1000 / RATE,
                         cases[i].milliseconds);
    const clip c =
        speak(voices, "Go [pause:70ms] on.", &SPEAKING(.seed = 1, .markup = UTTER_MARKUP_MARKDOWN));
    keep_until_exit(c.samples);
    assert_int_equal(longest_silence(c) * 1000 / RATE, 70);
}

TEST(spelling_that_is_only_for_the_eye_changes_nothing)
{
    assert_true(
        clips_equal(said("“The key? I couldn’t.”", NULL), said("\"The key? I couldn't.\"", NULL)));
    assert_true(clips_equal(said("Pay **$2** 🍲 now.", NULL), said("Pay two dollars now.", NULL)));
}

TEST(a_readers_phonemes_give_the_sound_of_its_text)
{
    static const char text[] = "Please close the 2 doors.";
    utter_reader *reader;
    const char *ipa;
    assert_ok(utter_reader_open(voices, &SPEAKING(.flags = UTTER_SPEAK_TO_IPA), &reader));
    assert_ok(utter_reader_write(reader, text, strlen(text)));
    assert_ok(utter_reader_end(reader));
    assert_ok(utter_reader_read(reader, &ipa));
    assert_non_null(strstr(ipa, "ʊz"));
    assert_true(clips_equal(said(text, NULL), said(KEPT("[[%s]]", ipa), NULL)));
    utter_reader_free(reader);
}

TEST(text_that_is_left_out_gives_a_warning)
{
    static const char *const cases[][2] = { { "🎉", "no words" }, { "Go.\n```\nls", "left out" } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        utter_stream *stream;
        float samples[1024];
        assert_ok(utter_speak(voices, cases[i][0], NULL, &stream));
        for (size_t count = 1; count;)
            assert_ok(utter_stream_read(stream, samples, COUNT_OF(samples), &count));
        const char *warning = utter_stream_warning(stream);
        assert_true(warning && strstr(warning, cases[i][1]));
        assert_null(utter_stream_warning(stream));
        utter_stream_free(stream);
    }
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
}

/* All the warnings of a text, which must be spoken. */
static const char *warnings_of(const char *text)
{
    utter_stream *stream;
    float samples[1024];
    buffer all = { 0 };
    assert_ok(utter_speak(voices, text, NULL, &stream));
    for (size_t count = 1; count;)
        assert_ok(utter_stream_read(stream, samples, COUNT_OF(samples), &count));
    for (const char *line; (line = utter_stream_warning(stream));)
        assert_ok(buffer_printf(&all, "%s\n", line));
    utter_stream_free(stream);
    return all.data ? keep_until_exit(all.data) : "";
}

TEST(a_voice_or_language_that_does_not_fit_gets_a_warning)
{
    static const char *const cases[][2] = {
        { "<speak><voice name='oak'>Go.</voice></speak>", "no voice \"oak\"" },
        { "<speak><voice gender='female'>Go.</voice></speak>", "by name alone" },
        { "<speak xml:lang='de-AT'>Go.</speak>", "de_DE-thorsten-medium" },
        { "<html lang='fr'><p>Go.", "fr_FR-siwis-medium" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_non_null(strstr(warnings_of(cases[i][0]), cases[i][1]));
        assert_true(clips_equal(said(cases[i][0], "cedar"), said("Go.", "cedar")));
    }
    assert_string_equal(warnings_of("<html xml:lang='EN-gb'><p>Go."), "");
}

TEST(prosody_sets_the_rate_and_the_volume)
{
    static const char form[] = "<speak>Up. <prosody %s>Go on and on and on.</prosody> In.</speak>";
    const clip plain = said(KEPT(form, ""), NULL), up = said("Up.", NULL);
    const clip silent = said(KEPT(form, "volume='silent'"), NULL);
    const clip soft = said(KEPT(form, "volume='-20dB'"), NULL);
    const size_t pauses = 2 * 400 * RATE / 1000, inner = longest_silence(silent) - pauses;
    assert_int_equal(silent.count, plain.count);
    assert_int_equal(soft.count, plain.count);
    require(inner > up.count);
    assert_memory_equal(silent.samples, plain.samples, up.count * sizeof(float));
    assert_memory_equal(silent.samples + plain.count - 256, plain.samples + plain.count - 256,
                        256 * sizeof(float));
    for (size_t i = up.count; i < up.count + pauses + inner; i++)
        require(fabsf(plain.samples[i]) > 0.5f ||
                fabsf(soft.samples[i] - plain.samples[i] / 10) < 1e-5f);

    for (const char *const *rate = LIST("x-slow", "50%", "-50%", "0.5"); *rate; rate++) {
        const clip slow = said(KEPT(form, KEPT("rate='%s'", *rate)), NULL);
        assert_in_range(slow.count - plain.count, inner * 95 / 100, inner * 105 / 100);
    }
}

/* ---- Dialogue -------------------------------------------------------------------------------- */

/* The pieces, with each of the second voice between "<" and ">". */
static const char *cast_in_writes(const char *text, size_t write_size)
{
    splitter *s;
    int voice = 0;
    buffer all = { 0 };
    assert_ok(splitter_new(SPLIT_PROSE, "en_US", 400, &s));
    splitter_set_style(
        s, (reading_style){ .voice = &voice, .has_dialogue_voice = true, .dialogue_voice = 1 });
    for (size_t size = 1; size; text += size) {
        size = MIN(write_size, strlen(text));
        assert_ok(size ? splitter_write(s, text, size) : splitter_end(s));
        for (text_piece piece; assert_ok(splitter_next(s, &piece)), piece.text;)
            assert_ok(buffer_printf(&all, voice ? "<%s>" : "[%s]", piece.text));
    }
    splitter_free(s);
    return keep_until_exit(all.data);
}

TEST(quoted_speech_is_found_however_the_text_arrives)
{
    static const char *const cases[][2] = {
        { "\"Go,\" she said, \"and be quick. Run.\" He ran.",
          "<\"Go,\">[she said,]<\"and be quick.><Run.\">[He ran.]" },
        { "‘It’s the boys’ boat. Don’t go,’ said Al’s aunt.",
          "<'It's the boys' boat.><Don't go,'>[said Al's aunt.]" },
        { "'Yes', he said. 'Tis the '90s, and we told 'em so.",
          "<'Yes',>[he said.]['Tis the '90s, and we told 'em so.]" },
        { "“He said ‘no’ to me,” I said.", "<\"He said 'no' to me,\">[I said.]" },
        { "It was a \"miracle\" of 5\" nails on the ‘Times’ desk.",
          "[It was a \"miracle\" of 5\" nails on the 'Times' desk.]" },
        { "She said \"Go home.\"", "[She said]<\"Go home.\">" },
        { "“One.\n\n“Two.”\n\n“Never closed.\n\nThe end.",
          "<\"One.><\"Two.\"><\"Never closed.>[The end.]" },
        { "\"But—\" he began—\"no\"", "<\"But—\">[he began—]<\"no\">" },
        { "„Ja“, sagte er. »Nein«, so sie. « Oui », dit-il.",
          "<\"Ja\",>[sagte er.]<»Nein«,>[so sie.]<« Oui »,>[dit-il.]" },
        { "— Go. Now — she said — and run.\n\nHe ran — fast — home.",
          "<— Go.><Now —>[she said —]<and run.>[He ran — fast — home.]" },
        { "—Ven —dijo él.\n\n―Well—I can't.", "<—Ven —>[dijo él.]<―Well—I can't.>" },
        { "他说「好」就走", "[他说]<「好」>[就走]" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(cast_in_writes(cases[i][0], SIZE_MAX), cases[i][1]);
        assert_string_equal(cast_in_writes(cases[i][0], 1), cases[i][1]);
    }
}

TEST(a_dialogue_voice_sounds_as_ssml_would_have_it)
{
    const clip named =
        said("<speak>Up. <voice name='cedar'>\"Go,\"</voice> he said.</speak>", "ash");
    const utter_speak_options options =
        SPEAKING(.seed = 1, .speed = 0.5f, .voice = "ash", .dialogue_voice = "cedar");
    for (const char *const *text =
             LIST("Up. \"Go,\" he said.", "<html>Up. &ldquo;<i>Go</i>,&rdquo; he said.");
         *text; text++) {
        const clip c = speak(voices, *text, &options);
        assert_true(clips_equal(c, named));
        free(c.samples);
    }
    utter_stream *stream;
    assert_fails(utter_speak(voices, "a", &SPEAKING(.dialogue_voice = "oak"), &stream),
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
        cmocka_unit_test(a_readers_phonemes_give_the_sound_of_its_text),
        cmocka_unit_test(text_that_is_left_out_gives_a_warning),
        cmocka_unit_test(ssml_changes_the_voice_and_back),
        cmocka_unit_test(a_voice_or_language_that_does_not_fit_gets_a_warning),
        cmocka_unit_test(prosody_sets_the_rate_and_the_volume),
        cmocka_unit_test(quoted_speech_is_found_however_the_text_arrives),
        cmocka_unit_test(a_dialogue_voice_sounds_as_ssml_would_have_it),
        cmocka_unit_test(the_letter_a_is_not_the_article),
        cmocka_unit_test(each_format_keeps_text_as_text),
        cmocka_unit_test(a_long_sentence_becomes_short_cues),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(voices);
    return failures;
}
