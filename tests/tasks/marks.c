/* The times of sentences and words. */
#include <stdlib.h>
#include <string.h>

#include "dia/tiny_dia.h"
#include "support/speech.h"
#include "support/tiny_voice.h"
#include "text/phonemes/align.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

enum { MOST_MARKS = 400 };

typedef struct {
    utter_mark at[MOST_MARKS];
    size_t count;
    clip sound;
} marked;

static utter_model *voice;

static void take_ready(utter_stream *stream, marked *m)
{
    const utter_status status = read_stream(stream, 700, &m->sound);
    require(status == UTTER_OK || status == UTTER_NEED_TEXT);
    for (const utter_mark *mark; (mark = utter_stream_mark(stream)); m->count++) {
        require(m->count < MOST_MARKS && mark->end <= m->sound.count);
        m->at[m->count] = *mark;
        m->at[m->count].text = keep_until_exit(strdup(mark->text));
    }
}

static marked mark_speech(const utter_model *model, const char *text, utter_speak_options options,
                          size_t write_size)
{
    options.flags |= UTTER_SPEAK_MARKS | UTTER_SPEAK_SEEDED;
    utter_stream *stream;
    marked m = { .count = 0 };
    assert_ok(utter_stream_open(model, &options, &stream));
    for (size_t done = 0, size = strlen(text); done < size; done += MIN(write_size, size)) {
        assert_ok(utter_stream_write(stream, text + done, MIN(write_size, size - done)));
        take_ready(stream, &m);
    }
    assert_ok(utter_stream_end(stream));
    take_ready(stream, &m);
    utter_stream_free(stream);
    keep_until_exit(m.sound.samples);
    return m;
}

/* Sentences are in braces. With the text, its bytes are listed in place of the marks' texts. */
static const char *listed(const marked *m, const char *text)
{
    buffer list = { 0 };
    for (const utter_mark *mark = m->at; mark < m->at + m->count; mark++)
        assert_ok(buffer_printf(&list, mark->kind == UTTER_MARK_WORD ? "%.*s|" : "{%.*s}",
                                (int)(text ? mark->bytes : strlen(mark->text)),
                                text ? text + mark->offset : mark->text));
    return keep_until_exit(list.data);
}

static void assert_rising(const marked *m, size_t source_size)
{
    utter_mark last[2] = { { 0 } };
    for (const utter_mark *mark = m->at; mark < m->at + m->count; mark++) {
        const utter_mark *before = &last[mark->kind], *sentence = &last[UTTER_MARK_SENTENCE];
        require(before->end <= mark->start && mark->start <= mark->end);
        require(before->offset <= mark->offset && mark->offset + mark->bytes <= source_size);
        if (mark->kind == UTTER_MARK_WORD) {
            require(sentence->start <= mark->start && mark->end <= sentence->end);
            require(sentence->offset <= mark->offset);
            require(mark->offset + mark->bytes <= sentence->offset + sentence->bytes);
        }
        last[mark->kind] = *mark;
    }
}

TEST(keep_the_spelling_and_point_into_the_source)
{
    const char *text = "\uFEFF“Cafe\u0301 is\r\nopen.”  Pay — or go—now.";
    const marked m = mark_speech(voice, text, SPEAKING(.seed = 1), SIZE_MAX);
    assert_string_equal(listed(&m, NULL),
                        "{“Café is open.”}“Café|is|open.”|{Pay — or go—now.}Pay|— or|go—|now.|");
    assert_string_equal(listed(&m, text), "{“Cafe\u0301 is\r\nopen.”}“Cafe\u0301|is|open.”|"
                                          "{Pay — or go—now.}Pay|— or|go—|now.|");
    assert_int_equal(m.at[0].start, 0);
    assert_int_equal(m.at[4].start - m.at[0].end, 22050 / 5);
    assert_int_equal(m.at[4].end, m.sound.count);
    for (size_t i = 0; i < m.count; i++)
        require(m.at[i].end > m.at[i].start && !m.at[i].is_estimate);

    const clip plain = speak(voice, text, &SPEAKING(.seed = 1));
    assert_true(clips_equal(plain, m.sound));
    free(plain.samples);
}

/* With so short a length scale, every id lasts one frame of 256 samples. */
TEST(words_have_the_frames_of_their_symbols)
{
    const utter_speak_options brief =
        SPEAKING(.settings = LIST("length_scale=0.1", "noise_w=0"), .flags = UTTER_SPEAK_PHONEMES);
    const marked m = mark_speech(voice, "ab defh, i", brief, SIZE_MAX);
    static const uint64_t frames[][2] = { { 0, 23 }, { 2, 6 }, { 8, 16 }, { 20, 22 } };
    assert_int_equal(m.count, COUNT_OF(frames));
    for (size_t i = 0; i < m.count; i++) {
        assert_int_equal(m.at[i].start, 256 * frames[i][0]);
        assert_int_equal(m.at[i].end, 256 * frames[i][1]);
    }
}

TEST(joined_words_are_told_apart)
{
    static const char words[] = "ˈʌv\0ðˈə\0\0twˈɛnti wˈʌn\0ˈeɪ\0kˈæt.";
    const uint_least32_t joined[] = U"ʌvðə twˈɛntiwˌʌn ɐ kˈæt.";
    span got[6];
    assert_ok(align_words(&(buffer){ .data = (char *)words, .size = sizeof words },
                          (code_points){ (const UChar32 *)joined, COUNT_OF(joined) - 1 }, got));
    const span want[] = { { 0, 2 }, { 2, 4 }, { 4, 4 }, { 5, 16 }, { 17, 18 }, { 19, 23 } };
    assert_memory_equal(got, want, sizeof want);
}

TEST(rise_for_any_text_however_it_arrives)
{
    static const char *const scraps[] = {
        " ",  " ",    " of the ", "\n",  "\r\n\r\n", ". ", "? ", ", ", "“", "—",    "Mr.", "Then",
        "42", "$3.5", " km",      "1/2", "[[a]]",    "**", "- ", "é",  "🍲", "中。", "ﬁ",   "[a](b)",
    };
    const utter_speak_options brief = SPEAKING(.speed = 2, .settings = LIST("length_scale=0.1"));
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round;
        buffer text = { 0 };
        for (int i = test_random_between(&seed, 1, 16); i > 0; i--)
            assert_ok(buffer_printf(&text, "%s", scraps[test_random(&seed) % COUNT_OF(scraps)]));
        assert_ok(buffer_printf(&text, " end"));
        const marked whole = mark_speech(voice, text.data, brief, SIZE_MAX);
        const marked parts = mark_speech(voice, text.data, brief, 1 + round % 3);
        assert_rising(&whole, text.size);
        require(whole.count >= 2 && string_ends_with(whole.at[whole.count - 1].text, "end"));
        assert_true(clips_equal(whole.sound, parts.sound));
        assert_string_equal(listed(&whole, text.data), listed(&parts, text.data));
        for (size_t i = 0; i < whole.count; i++)
            assert_memory_equal(&whole.at[i], &parts.at[i], offsetof(utter_mark, text));
        buffer_free(&text);
    }
}

TEST(early_marks_come_with_the_first_sound_and_are_the_same)
{
    const char *text = "Row to the mill, then turn. Stop.\n\nPay $3.";
    for (int i = 0; i < 2; i++) {
        utter_speak_options o = SPEAKING(.seed = 1, .speed = i ? 3.5f : 1);
        const marked late = mark_speech(voice, text, o, SIZE_MAX);
        o.flags = UTTER_SPEAK_EARLY_MARKS;
        const early_marks early = speak_with_early_marks(voice, text, o);
        assert_true(clips_equal(late.sound, early.sound));
        assert_int_equal(early.count, late.count);
        for (size_t m = 0; m < late.count; m++)
            assert_memory_equal(&late.at[m], &early.at[m], offsetof(utter_mark, text));
    }
}

TEST(a_model_without_durations_gives_sentences)
{
    buffer text = { 0 };
    for (int i = 0; i < 8; i++)
        assert_ok(buffer_printf(&text, "[S1] Count the crates twice. [S2] I did. "));
    utter_model *dia = open_dia("tiny", 1, UTTER_PRECISION_AUTO);
    const marked m = mark_speech(dia, text.data, SPEAKING(.settings = LIST("max_tokens=40")), 50);
    assert_int_equal(m.count, 16);
    assert_rising(&m, text.size);
    size_t pauses = 0;
    for (size_t i = 0; i < m.count; i++) {
        assert_string_equal(m.at[i].text, i % 2 ? "[S2] I did." : "[S1] Count the crates twice.");
        require(m.at[i].is_estimate && m.at[i].end > m.at[i].start);
        pauses += i && m.at[i].start - m.at[i - 1].end == utter_model_sample_rate(dia) / 5;
    }
    require(pauses >= 1); /* A cut between pieces falls between two marks. */
    assert_int_equal(m.at[15].end, m.sound.count);
    utter_model_close(dia);
    buffer_free(&text);
}

int main(void)
{
    voice = open_model(tiny_voice("medium"), 1, UTTER_PRECISION_AUTO);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keep_the_spelling_and_point_into_the_source),
        cmocka_unit_test(words_have_the_frames_of_their_symbols),
        cmocka_unit_test(joined_words_are_told_apart),
        cmocka_unit_test(rise_for_any_text_however_it_arrives),
        cmocka_unit_test(early_marks_come_with_the_first_sound_and_are_the_same),
        cmocka_unit_test(a_model_without_durations_gives_sentences),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(voice);
    return failures;
}
