/* The words that the speech-dispatcher module makes of texts, characters and keys. */
#include <string.h>
#include <sys/stat.h>

#include "documents/reading.h"
#undef COUNT_OF
#include "speechd/message.h"

static symbol_table symbols;

static void write_dictionary(const char *name, const char *text)
{
    require(mkdir(scratch_path("%s", name), 0777) == 0);
    write_file(scratch_path("%s/symbols.dic", name), text, strlen(text));
}

static const char *words_in(const char *language, message_kind kind, const char *text,
                            speech_settings settings)
{
    symbols_load(&symbols, scratch_path("."), language);
    message m;
    message_make(&m, &(message_source){ kind, text, &settings, &symbols, false });
    const char *words = words_of(m.ssml, SPEAKING(.markup = UTTER_MARKUP_SSML));
    message_free(&m);
    return words;
}

#define assert_said(kind, text, want, ...)                                                         \
    assert_string_equal(words_in("en_US", kind, text, (speech_settings){ __VA_ARGS__ }), want)

TEST(punctuation_is_named_up_to_its_level)
{
    const char *text = "<speak>Go (a*b), pay 3.5 &amp; stop.</speak>";
    assert_said(MESSAGE_TEXT, "<speak>Go (now), stop.</speak>", "Go (now), stop.", .rate = 0);
    assert_said(MESSAGE_TEXT, text, "Go (a star b), pay three point five and stop.",
                .punctuation = LEVEL_SOME);
    assert_said(MESSAGE_TEXT, "Go (now", "Go left paren (now", .punctuation = LEVEL_MOST);
    assert_said(MESSAGE_TEXT, "Go, 3.5.", "Go comma , three dot five dot .",
                .punctuation = LEVEL_ALL);
    assert_said(MESSAGE_TEXT, "<speak>*#</speak>", "star hash", .punctuation = LEVEL_NONE);
    const speech_settings some = { .punctuation = LEVEL_SOME };
    assert_string_equal(words_in("de_AT", MESSAGE_TEXT, "x*y#z", some), "x Stern y hash z");
}

TEST(characters_and_keys_are_named)
{
    static const char *const keys[][2] = {
        { "b", "B." },
        { "space", "space ." },
        { "*", "star ." },
        { "☂", "umbrella ." },
        { "_", "low line ." },
        { "<", "less-than sign ." },
        { "control_kp-enter", "control keypad enter ." },
        { "shift_f12", "shift F twelve ." },
        { "caps-lock_prior", "caps lock page up ." },
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_said(MESSAGE_KEY, keys[i][0], keys[i][1], .rate = 0);
    assert_said(MESSAGE_CHARACTER, "B", "capital B.", .capitals = CAPITALS_SPOKEN);
    assert_said(MESSAGE_TEXT, "Hi *", "capital H, I, star ,", .spells = true,
                .capitals = CAPITALS_SPOKEN);
}

TEST(any_text_gives_ssml_that_is_well_formed_without_its_tags)
{
    const speech_settings settings = { .punctuation = LEVEL_ALL };
    for (uint64_t seed = 1; seed < 200; seed++) {
        char text[] =
            "<?xml?><speak>A &lt; b &#233;&#x1;<mark name=\"m\"/> <s>é & <1 \"c\"</speak>";
        garble(&(uint64_t){ seed }, text, (int)sizeof text - 1);
        message m;
        message_make(&m, &(message_source){ seed % 4, text, &settings, &symbols, true });
        buffer words = { 0 };
        const utter_status status = try_reading(
            (byte_string){ m.ssml, m.size }, SPEAKING(.markup = UTTER_MARKUP_SSML), m.size, &words);
        require(status == UTTER_OK || status == UTTER_EEMPTY);
        buffer_free(&words);
        message_free(&m);
    }
}

int main(void)
{
    write_dictionary("base",
                     "\xEF\xBB\xBF"
                     "complexSymbols:\r\n*\twrong\r\nsymbols:\r\n# a\tcomment\r\n"
                     " \tspace\tchar\r\n*\tstar\tsome\r\n\\#\thash\tsome\r\n.\tdot\tsome\r\n"
                     "&\tand\tsome\r\n(\tleft paren\tmost\talways\r\n,\tcomma\tall\talways");
    write_dictionary("de", "symbols:\n*\tStern\n");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(punctuation_is_named_up_to_its_level),
        cmocka_unit_test(characters_and_keys_are_named),
        cmocka_unit_test(any_text_gives_ssml_that_is_well_formed_without_its_tags),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    symbols_free(&symbols);
    return failures;
}
