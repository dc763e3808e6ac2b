/* A flush has the text so far spoken, and a flush for a lull only a finished sentence. */
#include <string.h>

#include "stress/speakers.h"
#include "text/sentences/sentences.h"

/* In a script, "^" is a flush and "@" is one for a lull. In the result, "|" precedes a piece, or
 * "<p>" after a longer gap; and "/" is the place of a flush. */
static void expect_in(const char *locale, const char *script, const char *want)
{
    splitter *s;
    buffer got = { 0 };
    assert_ok(splitter_new(SPLIT_PROSE, locale, 200, &s));
    splitter_set_style(s, (reading_style){ .spells_out = true, .drops_markdown = true });
    for (const char *c = script; c == script || c[-1]; c++) {
        const bool is_flush = *c == '^' || *c == '@';
        assert_ok(!*c        ? splitter_end(s)
                  : is_flush ? splitter_flush(s, *c == '@')
                             : splitter_write(s, c, 1));
        for (text_piece piece; (is_flush || !*c) && !splitter_next(s, &piece) && piece.text;)
            assert_ok(
                buffer_printf(&got, "%s%s", piece.gap > GAP_SENTENCE ? "<p>" : "|", piece.text));
        if (is_flush) assert_ok(buffer_printf(&got, "/"));
    }
    assert_string_equal(buffer_text(&got), want);
    buffer_free(&got);
    splitter_free(s);
}

#define expect(script, want) expect_in("en_US", script, want)

TEST(a_flush_empties_every_filter)
{
    expect("Let me see^ and then", "|Let me see/|and then");
    expect("^^Go ^^ on", "//|Go//|on");
    expect("It is $5^ or so", "|It is five dollars/|or so");
    expect("See [this^ one", "|See [this/|one");
    expect("**Bold**^ text", "|Bold/|text");
    expect("Go\r\n^on", "|Go/|on");
    expect("Go^\n\nOn", "|Go/<p>On");
    expect("Go^.\nOn", "|Go/|On");
    expect("<think>Hm</thi^nk>Yes", "/|Yes");
}

TEST(a_lull_ends_a_finished_sentence)
{
    expect("Let me check. @Done.@", "|Let me check./|Done./");
    expect("Ready?@ Go! @Now", "|Ready?/|Go!/|Now");
    expect("**Done.** @Next", "|Done./|Next");
    expect("It costs $5. @Pay", "|It costs five dollars./|Pay");
    expect("(It is on.) @Next", "|(It is on.)/|Next");
    expect("It is on.@\"\nNext", "|It is on./|\" Next"); /* A late quote is no rule. */
    expect_in("zh", "好。@走", "|好。/|走");
}

TEST(a_lull_changes_nothing_within_a_sentence)
{
    static const char *const texts[][2] = {
        { "en", "Ask Dr. Ode, Mr. Li or J. K. Rowe of the U.S. Navy." },
        { "en", "It is 3.14, or $2.50, on Elm St. at 6 p.m. today." },
        { "en", "Cups, pots, etc. are in Fig. 2 and No. 4." },
        { "de", "Am 3. Oktober kam z. B. Dr. Ode." },
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        splitter *s;
        text_piece piece = { 0 };
        assert_ok(splitter_new(SPLIT_PROSE, texts[i][0], 200, &s));
        for (const char *c = texts[i][1]; c[1] && !piece.text; c++) {
            assert_ok(splitter_write(s, c, 1));
            assert_ok(splitter_flush(s, true));
            assert_ok(splitter_next(s, &piece));
        }
        if (piece.text) fail_test("a lull cut \"%s\"", piece.text);
        splitter_free(s);
    }
    expect("\"Go!\" @he said", "/|\"Go!\" he said");
}

static size_t read_all_there_is(utter_stream *stream, utter_status end)
{
    float block[4096];
    size_t total = 0, count;
    utter_status status;
    while ((status = utter_stream_read(stream, block, COUNT_OF(block), &count)) == UTTER_OK &&
           count)
        total += count;
    assert_int_equal(status, end);
    return total;
}

static utter_stream *open_with(const speaker *s, const utter_model *model, uint64_t flags,
                               const char *text)
{
    utter_stream *stream;
    assert_ok(utter_stream_open(
        model, &SPEAKING(.seed = 1, .settings = s->settings, .flags = flags), &stream));
    assert_ok(utter_stream_write(stream, text, strlen(text)));
    return stream;
}

/* The later text comes before any read, and must neither hold back the sound nor join it. */
TEST(every_family_speaks_all_before_a_flush)
{
    static const speaker_id ids[] = { PIPER, KOKORO, DIA, VALLE, TORTOISE };
    for (size_t i = 0; i < 2 * COUNT_OF(ids); i++) {
        const speaker s = speaker_at(ids[i / 2]);
        const uint64_t flags = i % 2 ? UTTER_SPEAK_PATIENT : 0;
        utter_model *model;
        assert_ok(try_open_speaker(&s, &model));
        utter_stream *ended = open_with(&s, model, flags, "Go on");
        utter_stream *flushed = open_with(&s, model, flags, "Go on");
        assert_ok(utter_stream_end(ended));
        assert_ok(utter_stream_flush(flushed, 0));
        assert_ok(utter_stream_write(flushed, " and up", 7));
        assert_int_equal(read_all_there_is(flushed, UTTER_NEED_TEXT),
                         read_all_there_is(ended, UTTER_OK));
        assert_ok(utter_stream_end(flushed));
        require(read_all_there_is(flushed, UTTER_OK) > 0);
        utter_stream_free(ended);
        utter_stream_free(flushed);
        utter_model_close(model);
    }
}

TEST(only_documents_and_raw_text_wait_for_their_end)
{
    static const struct {
        const char *text;
        uint64_t flags;
        bool waits;
    } cases[] = {
        { "42", 0, false }, /* It might have begun subtitles. */
        { "<speak>Go on. ", 0, true },
        { "Go on. ", UTTER_SPEAK_RAW, true },
    };
    const speaker s = speaker_at(PIPER);
    utter_model *model;
    assert_ok(try_open_speaker(&s, &model));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        utter_stream *stream = open_with(&s, model, cases[i].flags, cases[i].text);
        assert_fails(utter_stream_flush(stream, 2), UTTER_EINVAL, "flag");
        assert_ok(utter_stream_flush(stream, 0));
        assert_int_equal(read_all_there_is(stream, UTTER_NEED_TEXT) == 0, cases[i].waits);
        utter_stream_free(stream);
    }
    utter_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flush_empties_every_filter),
        cmocka_unit_test(a_lull_ends_a_finished_sentence),
        cmocka_unit_test(a_lull_changes_nothing_within_a_sentence),
        cmocka_unit_test(every_family_speaks_all_before_a_flush),
        cmocka_unit_test(only_documents_and_raw_text_wait_for_their_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
