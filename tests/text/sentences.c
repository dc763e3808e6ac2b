#include "support/support.h"

#include "text/sentences/sentences.h"
#include "text/unicode.h"

#include <string.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

enum { ROOMY = 200 };

typedef struct {
    split_mode mode;
    const char *locale;
    size_t max_length;
} setup;

static const setup english = { SPLIT_PROSE, "en_US", ROOMY };

static splitter *open_splitter(setup how)
{
    splitter *s;
    assert_ok(splitter_new(how.mode, how.locale, how.max_length, &s));
    return s;
}

static size_t count_points(const char *text)
{
    size_t count = 0;
    for (; *text; text += utf8_length(*text))
        count++;
    return count;
}

/* Appends the ready pieces, each after the sign of its gap. */
static utter_status drain(splitter *s, size_t max_length, buffer *out)
{
    static const char *const signs[] = { "", "<w>", "<c>", "|", "<p>", "<s>" };
    for (text_piece piece;;) {
        TRY(splitter_next(s, &piece));
        if (!piece.text) return UTTER_OK;
        assert_in_range(count_points(piece.text), 1, max_length);
        assert_int_equal(piece.gap == GAP_START, out->size == 0);
        TRY(buffer_printf(out, "%s%s", signs[piece.gap], piece.text));
    }
}

/* In writes of one byte to `most`, or all at once if that is 0. */
static utter_status split(setup how, const char *text, size_t size, int most, buffer *out)
{
    splitter *s = open_splitter(how);
    uint64_t seed = size;
    utter_status status = UTTER_OK;
    buffer_set_size(out, 0);
    for (size_t done = 0, step; done < size && status == UTTER_OK; done += step) {
        step = most ? (size_t)test_random_between(&seed, 1, most) : size;
        status = splitter_write(s, text + done, MIN(step, size - done));
        if (status == UTTER_OK) status = drain(s, how.max_length, out);
    }
    if (status == UTTER_OK) status = splitter_end(s);
    if (status == UTTER_OK) status = drain(s, how.max_length, out);
    splitter_free(s);
    return status;
}

static void expect_with(setup how, const char *text, const char *want)
{
    buffer got = { 0 };
    for (int most = 0; most < 2; most++) {
        assert_ok(split(how, text, strlen(text), most, &got));
        assert_string_equal(buffer_text(&got), want);
    }
    buffer_free(&got);
}

static void expect(const char *text, const char *want)
{
    expect_with(english, text, want);
}

static void expect_in(const char *locale, const char *text, const char *want)
{
    expect_with((setup){ SPLIT_PROSE, locale, ROOMY }, text, want);
}

static void expect_within(size_t max_length, const char *text, const char *want)
{
    expect_with((setup){ SPLIT_PROSE, "en", max_length }, text, want);
}

static void expect_unchanged(const char *text)
{
    expect(text, text);
}

static void expect_refusal(setup how, const char *text, size_t size, utter_status status,
                           const char *words)
{
    buffer got = { 0 };
    for (int most = 0; most < 2; most++)
        assert_fails(split(how, text, size, most, &got), status, words);
    buffer_free(&got);
}

static buffer repeated(const char *unit, size_t times)
{
    buffer text = { 0 };
    for (size_t i = 0; i < times; i++)
        assert_ok(buffer_append(&text, unit, strlen(unit)));
    return text;
}

TEST(finds_sentences)
{
    expect("One. Two!  Three? \"Four.\" (Five.) Six", "One.|Two!|Three?|\"Four.\"|(Five.)|Six");
    expect("What?! No... Well… Yes! 42 did.", "What?!|No...|Well…|Yes!|42 did.");
    expect_unchanged("\"Stop!\" she said, e.g. at 2.5 km or example.com/a?b=1 today.");
    expect_in("zh_CN", "你好。好吗？\n世\n界！", "你好。|好吗？|世界！");
    expect_in("zh_CN", "你好。「好吗？」（好）。[S2] 对。", "你好。|「好吗？」|（好）。|[S2] 对。");
    expect_in("hi_IN", "वह आया। मैं गया।", "वह आया।|मैं गया।");
    expect_in("el_GR", "Τι κάνεις; Καλά.", "Τι κάνεις;|Καλά.");
    expect_in("es_ES", "Hola. ¿Qué tal? ¡Bien!", "Hola.|¿Qué tal?|¡Bien!");
    expect_in("fr_FR", "« Oui. » Il part. « Non ! » dit-il.",
              "« Oui. »|Il part.|« Non ! » dit-il.");
}

TEST(keeps_abbreviations_in_their_sentence)
{
    expect("Prof. A. Heron walked 2.5 km to Elm St. Then it rained.",
           "Prof. A. Heron walked 2.5 km to Elm St.|Then it rained.");
    expect_unchanged("Dr. Lee and A. A. Milne left St. Louis for the U.S. Army, see Fig. 3 Left.");
    expect("No. So do I. Bob can't. It's 5 °C. Cold.", "No.|So do I.|Bob can't.|It's 5 °C.|Cold.");
    expect("Ask Mr.\nHeron for plan B. It", "Ask Mr. Heron for plan B.|It");
    expect_in("de_DE", "Das Gen. Es half J. S. Bach.", "Das Gen.|Es half J. S. Bach.");
    expect_in("", "Mr. Heron", "Mr.|Heron");
}

TEST(cuts_for_a_book_folder_of_version_1_as_that_version_did)
{
    static const char text[] = "\"Who?\" Ann asked. Oh! yes.";
    expect(text, "\"Who?\" Ann asked.|Oh! yes.");
    splitter *s = open_splitter(english);
    buffer got = { 0 };
    splitter_cut_as_version_1(s);
    assert_ok(splitter_write(s, text, strlen(text)));
    assert_ok(splitter_end(s));
    assert_ok(drain(s, ROOMY, &got));
    assert_string_equal(buffer_text(&got), "\"Who?\"|Ann asked.|Oh!|yes.");
    buffer_free(&got);
    splitter_free(s);
}

TEST(follows_lines_and_paragraphs)
{
    expect("Part Two\n\nThe tide was\nalready out.", "Part Two<p>The tide was already out.");
    expect("\n\nOne.\nTwo.\n \t\n\nA well-\nknown end", "One.|Two.<p>A well-known end");
    expect("Go.\n\n* * *\n\nStop.", "Go.<s>Stop.");
    expect("Go on\n---\nStop\n* * *", "Go on<s>Stop");
    expect("One\u2028two\u2029Three", "One two<p>Three");
    expect_within(12, "Go on\n* * * * * * * * * *\nStop", "Go on<s>Stop");
    expect("?! …", "");
    expect("🍲", "");
}

TEST(reads_files_as_they_are_saved)
{
    const char *want = "Part Two<p>The tide was out.|Go.";
    expect("\uFEFFPart Two\r\n\r\nThe tide\r\nwas out.\r\nGo.\r\n", want);
    expect("Part Two\r\rThe tide\rwas out.\rGo.\r", want);
}

TEST(cleans_up)
{
    expect("“The key? I couldn’t.”", "\"The key?|I couldn't.\"");
    expect("Soup is ready 🍲👩🏽‍🍳 come down.", "Soup is ready come down.");
    expect("Hot🔥soup❤\uFE0F\u200D🔥, 🇫🇷 1\uFE0F\u20E3.", "Hot soup, 1.");
    expect("cafe\u0301 \u1100\u1161 ﬁne ｗｉｄｅ", "café 가 fine wide");
    expect("mar\u00ADma\u00AD\nlade\u00A0is \x01"
           "go\u200Cod\x7F\u202E\uFFFD",
           "marmalade is good");
    expect("\x1B[1;31mRed\x1B[0m [ink]\x1B[K, \x1B[?25lun\x1B[38;5;2mdone\x1B[ too\x1B.",
           "Red [ink], undone too.");
    expect_unchanged("می\u200Cخواهم क्\u200Dष അവന്\u200D");
    expect_unchanged("#1 * 2 = 3 © ® ™ 5° €4 ± ½ & 7%");
}

TEST(cuts_long_sentences)
{
    expect_within(16, "One two, three four five six.", "One two,<c>three four five<w>six.");
    expect_within(9, "Just fit. \"So did.\"", "Just fit.|\"So did.\"");
    expect_within(4, "abcdefghi", "abcd<w>efgh<w>i");
    expect_within(4, "abcq\u0301d", "abc<w>q\u0301d");
    expect_within(5, "你好，世界很大", "你好，<c>世界很大");
    expect_within(12, "It is 3,000 or so", "It is 3,000<w>or so");
}

TEST(keeps_phonemes_whole)
{
    expect("Say [[a. B? ↗tʼ]] now. [[b]] too.", "Say [[a. B? ↗tʼ]] now.|[[b]] too.");
    expect_within(14, "Now say [[a, b c d]] it", "Now say<w>[[a, b c d]]<w>it");
    expect_within(8, "An [[ open one\n\nTwo. Go]]", "An<w>[[ open<w>one<p>Two.|Go]]");
    const char text[] = "[[a b c d e f g]]";
    expect_refusal((setup){ SPLIT_PROSE, "", 8 }, text, strlen(text), UTTER_ELIMIT, "than 8");
}

TEST(has_other_modes)
{
    expect_with((setup){ SPLIT_LINES, "", 9 }, "a. B tʼ\r\nb, c d e f g\n\nh\n",
                "a. B tʼ|b, c d e<w>f g<p>h");
    const setup whole = { SPLIT_NONE, "", 9 };
    expect_with(whole, "\uFEFF \n“é”.\r\n\n B🍲    \n      ", "“é”.\n\n B🍲");

    splitter *s = open_splitter(whole);
    assert_ok(splitter_write(s, "12345678   ", 11));
    assert_fails(splitter_write(s, "x", 1), UTTER_ELIMIT, "longer than 9");
    splitter_free(s);
}

static void expect_ready(const char *text, const char *want)
{
    splitter *s = open_splitter(english);
    buffer got = { 0 };
    assert_ok(splitter_write(s, text, strlen(text)));
    assert_ok(drain(s, ROOMY, &got));
    assert_string_equal(buffer_text(&got), want);
    buffer_free(&got);
    splitter_free(s);
}

TEST(gives_a_sentence_once_it_is_certain)
{
    expect_ready("Hello.\n", "Hello.");
    expect_ready("\"No.\" \r", "\"No.\"");
    expect_ready("Hello. W", "Hello.");
    expect_ready("Elm St. Then ", "Elm St.");
    expect_ready("Title\n\n", "Title");
    expect_ready("Hello. ", "");
    expect_ready("Hello\n", "");
    expect_ready("Ask Dr.\n", "");
    expect_ready("Elm St. The", "");
}

#define REFUSE(text, status, words) expect_refusal(english, text, sizeof(text) - 1, status, words)

TEST(refuses_what_is_not_text)
{
    REFUSE("", UTTER_EEMPTY, "empty");
    REFUSE("\uFEFF   \n", UTTER_EEMPTY, "empty");
    REFUSE("a\r\nb\rcaf\xE9 x", UTTER_EFORMAT, "line 3 of the text is not valid UTF-8; save it");
    REFUSE("\x80", UTTER_EFORMAT, "not valid");
    REFUSE("\xC0\xAF", UTTER_EFORMAT, "not valid");
    REFUSE("\xE0\x80\xAF", UTTER_EFORMAT, "not valid");
    REFUSE("\xED\xA0\x80", UTTER_EFORMAT, "not valid");
    REFUSE("\xF4\x90\x80\x80", UTTER_EFORMAT, "not valid");
    REFUSE("a\n\xE2\x82", UTTER_EFORMAT, "line 2 of the text ends in the middle");
    REFUSE("\xFF\xFEH\0i\0", UTTER_EFORMAT, "UTF-16");
    REFUSE("\xFE\xFF\0H\0i", UTTER_EFORMAT, "UTF-16");
    REFUSE("a\nH\0i\0", UTTER_EFORMAT, "line 2 of the text has a NUL");

    splitter *s = open_splitter(english);
    assert_fails(splitter_write(s, "a\xFF", 2), UTTER_EFORMAT, "line 1");
    assert_fails(splitter_write(s, "b", 1), UTTER_EFORMAT, "line 1");
    assert_fails(splitter_end(s), UTTER_EFORMAT, "line 1");
    assert_fails(splitter_write(s, "b", 1), UTTER_EINVAL, "ended");
    splitter_free(s);
}

/* The ASCII letters and digits outside the signs of gaps. */
static buffer letters_of(const char *text)
{
    buffer letters = { 0 };
    for (; *text; text++) {
        if (*text == '<') text += 2;
        if ((unsigned char)*text < 0x80 && u_isalnum(*text))
            assert_ok(buffer_append(&letters, text, 1));
    }
    return letters;
}

static void assert_same_letters(const buffer *text, const buffer *pieces)
{
    buffer want = letters_of(buffer_text(text)), got = letters_of(buffer_text(pieces));
    assert_string_equal(buffer_text(&got), buffer_text(&want));
    buffer_free(&want);
    buffer_free(&got);
}

TEST(pieces_do_not_depend_on_writes_and_lose_nothing)
{
    static const char *const scraps[] = {
        " ",  " ",  " ", "\n", "\r", "\r\n",    ".",  ". ",     "?",      "!", ",",    "…",
        "\"", "”",  "»", ")",  "[[", "* * *",   "Mr", "St",     "Then",   "A", "no",   "42",
        "。", "中", "é", "🍲",  "-",  "q\u0301", "ﷺ",  "\u200D", "\u00AD", "क", "\x01",
    };
    buffer text = { 0 }, whole = { 0 }, parts = { 0 };
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round;
        const setup how = { round % 5 ? SPLIT_PROSE : SPLIT_LINES, round % 3 ? "en" : "el",
                            (size_t)test_random_between(&seed, 1, 60) };
        buffer_set_size(&text, 0);
        for (int i = test_random_between(&seed, 1, 60); i > 0; i--)
            assert_ok(buffer_printf(&text, "%s", scraps[test_random(&seed) % COUNT_OF(scraps)]));
        assert_ok(buffer_printf(&text, "z"));

        assert_ok(split(how, text.data, text.size, 0, &whole));
        assert_ok(split(how, text.data, text.size, 1 + (int)(round % 7), &parts));
        assert_string_equal(buffer_text(&parts), buffer_text(&whole));
        assert_same_letters(&text, &whole);
    }
    buffer_free(&text);
    buffer_free(&whole);
    buffer_free(&parts);
}

/* Long enough that work in proportion to the square of the length would pass CTest's limit. */
TEST(takes_endless_text)
{
    static const char *const units[] = {
        "and the grey boat drifted on ", "a", " ", "\n", ".", "A. ", "1. ", "\u0301", "[[ "
    };
    buffer pieces = { 0 };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        buffer text = repeated(units[i], (i < 4 ? 1000000 : 200000) / strlen(units[i]));
        assert_ok(buffer_printf(&text, " end"));
        assert_ok(split(english, text.data, text.size, (int)(i % 2), &pieces));
        assert_same_letters(&text, &pieces);
        buffer_free(&text);
    }
    buffer_free(&pieces);
}

TEST(cuts_a_long_run_of_words_between_words)
{
    buffer text = repeated("and the grey boat drifted on ", 40), pieces = { 0 }, joined = { 0 };
    assert_ok(split(english, text.data, text.size, 0, &pieces));
    for (const char *p = buffer_text(&pieces); *p; p += *p == '<' ? strlen("<w>") : 1)
        assert_ok(buffer_append(&joined, *p == '<' ? " " : p, 1));
    buffer_set_size(&text, text.size - 1);
    assert_string_equal(buffer_text(&joined), text.data);
    buffer_free(&text);
    buffer_free(&pieces);
    buffer_free(&joined);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_sentences),
        cmocka_unit_test(keeps_abbreviations_in_their_sentence),
        cmocka_unit_test(cuts_for_a_book_folder_of_version_1_as_that_version_did),
        cmocka_unit_test(follows_lines_and_paragraphs),
        cmocka_unit_test(reads_files_as_they_are_saved),
        cmocka_unit_test(cleans_up),
        cmocka_unit_test(cuts_long_sentences),
        cmocka_unit_test(keeps_phonemes_whole),
        cmocka_unit_test(has_other_modes),
        cmocka_unit_test(gives_a_sentence_once_it_is_certain),
        cmocka_unit_test(refuses_what_is_not_text),
        cmocka_unit_test(pieces_do_not_depend_on_writes_and_lose_nothing),
        cmocka_unit_test(takes_endless_text),
        cmocka_unit_test(cuts_a_long_run_of_words_between_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
