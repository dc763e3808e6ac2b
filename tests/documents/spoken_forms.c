/* Numbers, abbreviations and signs as words, and a user's lexicon. */
#include <string.h>

#include "documents/reading.h"
#include "text/normalise/rules.h"
#include "text/phonemes/phonemes.h"

static const char *with_white_space(const char *line)
{
    buffer text = { 0 };
    while (*line) {
        const UChar32 c = unicode_next(&line);
        assert_ok(unicode_append(&text, c == U'⏎' ? '\n' : c == U'⇥' ? '\t' : c));
    }
    return keep_until_exit(text.data);
}

static void expect_stored_cases(const char *path)
{
    buffer file = read_file(path);
    const char *locale = NULL;
    int cases = 0, wrong = 0;
    for (char *rest = file.data, *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => ");
        if (!arrow && *line == '[') locale = KEPT("%.*s", (int)strlen(line) - 2, line + 1);
        if (!arrow || strncmp(line, "# ", 2) == 0) continue;
        *arrow = '\0';
        const char *want = arrow + 4,
                   *got = words_of(with_white_space(line), SPEAKING(.language = locale));
        cases++;
        if (strcmp(got, want) == 0) continue;
        print_error("%s\n  wanted %s\n     got %s\n", line, want, got);
        wrong++;
    }
    buffer_free(&file);
    assert_int_equal(wrong, 0);
    assert_true(cases >= 300);
}

TEST(every_stored_case_is_read_as_listed)
{
    expect_stored_cases(TESTS_DIR "/data/text/spoken_forms.txt");
}

TEST(only_what_the_context_settles_is_expanded)
{
    expect_stored_cases(TESTS_DIR "/data/text/settled_forms.txt");
}

TEST(mathml_is_read_in_words)
{
    static const char *const cases[][2] = {
        { "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "one half" },
        { "<math><mroot><mi>x</mi><mn>3</mn></mroot><mo>&lt;</mo><msqrt><mn>12</mn></msqrt></math>",
          "the cube root of x is less than the square root of twelve" },
        { "<math><msup><mrow><mo>(</mo><mi>x</mi><mo>−</mo><mn>1</mn><mo>)</mo></mrow> <mn>2</mn>"
          "</msup></math>",
          "the quantity x minus one, squared" },
        { "<math><munderover><mo>∑</mo><mrow><mi>i</mi><mo>=</mo><mn>0</mn></mrow><mi>n</mi>"
          "</munderover><msub><mi>θ</mi><mi>i</mi></msub></math>",
          "the sum from i equals zero to n of theta sub i" },
        { "<m:math><m:mi>sin</m:mi><m:mo>&#x2061;</m:mo><m:mover><m:mi>x</m:mi><m:mo>¯</m:mo>"
          "</m:mover></m:math>",
          "sine x bar" },
        { "<math><semantics><mrow><mi>f</mi><mfenced><mi>x</mi><mi>y</mi></mfenced></mrow>"
          "<annotation>f(x,y)</annotation></semantics></math>",
          "f of x, y" },
        { "<math alttext=\"\\frac{y}{3}\"></math>", "y over three" },
        { "<math alttext=\"half of y\"><mi>y</mi></math>", "half of y" },
        { "\\(y_1\\)", "y sub one" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(
            words_of(KEPT("<html><p>So %s holds.</p></html>", cases[i][0]), SPEAKING(.speed = 1)),
            KEPT("So %s holds.", cases[i][1]));
}

TEST(a_long_formula_is_cut_between_its_groups)
{
    const char *words = words_of(KEPT("$%s1$", repeated("\\frac{x + y + z + w + v}{k} + ", 40)),
                                 SPEAKING(.speed = 1));
    int fractions = 0;
    for (; (words = strstr(words + 1, "over k"));)
        fractions++;
    assert_int_equal(fractions, 40);
}

TEST(a_chatbots_reply_is_read_alike_as_text_and_as_markdown)
{
    static const char reply[] =
        "<think>\nHm.\n</think>\nSo \\(x_1 * y_1 * 2\\) costs $5, [Niamh](/nˈiːv/):\n"
        "| Tea | 2 |\n|-|-|\n| Jam | 3 |\n\n```sh\nls\n```\nDone.";
    static const char words[] = "So x sub one times y sub one times two costs five dollars, "
                                "[[nˈiːv]]: | Tea, two. | Jam, three. | Done.";
    for (int is_document = 0; is_document <= 1; is_document++) {
        const uint64_t markup = is_document ? UTTER_MARKUP_MARKDOWN : UTTER_MARKUP_AUTO;
        const char *all = words_of(reply, SPEAKING(.markup = markup, .flags = UTTER_SPEAK_CODE));
        assert_non_null(strstr(all, "Hm."));
        assert_non_null(strstr(all, "| ls. | Done."));
        assert_string_equal(words_of(reply, SPEAKING(.markup = markup)), words);
    }
}

TEST(signs_in_code_are_named_in_every_markup)
{
    static const char words[] = "Put question mark before open brace, and pass star star kwds.";
    static const char markdown[] = "Put `?` before `{`, and pass `**kwds`.";
    assert_string_equal(words_of(markdown, SPEAKING(.markup = UTTER_MARKUP_AUTO)), words);
    assert_string_equal(words_of(markdown, SPEAKING(.markup = UTTER_MARKUP_MARKDOWN)), words);
    assert_string_equal(words_of("<html><p>Put <code>?</code> before <kbd>{</kbd>, and pass "
                                 "<code>**kwds</code>.</p></html>",
                                 SPEAKING(.speed = 1)),
                        words);
}

/* words_of() compares the whole with its bytes one at a time. */
TEST(marks_and_formulas_do_not_depend_on_writes)
{
    static const char *const scraps[] = {
        " ",  " ",     "\n",  "$",      "$$",   "\\(",        "\\)",     "\\frac",   "{",    "}",
        "^",  "_",     "x",   "12",     "\\",   "(",          ")",       "|",        "```",  "<b>",
        "<",  "&amp;", "1) ", "[",      "]",    "é",          "<think>", "</think>", "-",    "word",
        ". ", "!\" ",  "Mr",  "I said", "p.m.", "[pause:1s]", "](/ʃ/)",  "²",        "\t",   "No",
        "?",  "<sup>", "m",   ":",      "/",    "*",          "**",      "`",        " 2. ", "1. ",
        "th", "\\{",   "\\}", "'",      "\\to",
    };
    for (uint64_t round = 0; round < 1500; round++) {
        uint64_t seed = round;
        buffer text = { 0 };
        for (int i = test_random_between(&seed, 1, 24); i > 0; i--)
            assert_ok(buffer_printf(&text, "%s", scraps[test_random(&seed) % COUNT_OF(scraps)]));
        assert_ok(buffer_printf(&text, "z"));
        words_of(text.data, SPEAKING(.language = round % 4 ? "en" : "de"));
        buffer_free(&text);
    }
}

/* Rules past the size of the table of compiled patterns would never be tried. */
TEST(every_rule_has_a_place)
{
    assert_true(AMERICAN_ENGLISH.book->rule_count <= MOST_RULES);
}

static utter_lexicon *lexicon_of(const char *text)
{
    utter_lexicon *lexicon;
    assert_ok(utter_lexicon_open(write_text("lexicon.txt", text), &lexicon));
    return lexicon;
}

TEST(a_lexicon_goes_before_the_rules)
{
    utter_lexicon *lexicon =
        lexicon_of("\uFEFF# names\r\n\r\nsql = sequel\r\nUS = United States\r\n"
                   "New York = the city\nnew = fresh\nNiamh\t/nˈiːv/\n"
                   "3M = three em\ncan = tin\nsic =\nO’Day = [[oʊdˈeɪ]]");
    static const char *const cases[][2] = {
        { "SQL, Sql and MySQL", "sequel, sequel and MySQL" },
        { "US and us", "United States and us" },
        { "New York is new.", "the city is fresh." },
        { "Niamh's 2 cats", "[[nˈiːvz]] two cats" },
        { "3M pays $3M.", "three em pays three million dollars." },
        { "I can't can it.", "I can't tin it." },
        { "a sic b", "a b" },
        { "O'Day", "[[oʊdˈeɪ]]" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(words_of(cases[i][0], SPEAKING(.lexicon = lexicon)), cases[i][1]);
    assert_string_equal(words_of("SQL 2", SPEAKING(.lexicon = lexicon, .language = "de")),
                        "sequel 2");
    assert_fails(failure_of("a", SPEAKING(.lexicon = lexicon, .flags = UTTER_SPEAK_RAW)),
                 UTTER_EINVAL, "no markup or lexicon");
    utter_lexicon_free(lexicon);
    utter_lexicon_free(lexicon_of(""));
}

TEST(a_reader_gives_phonemes_and_a_lexicon_wins_over_homographs)
{
    if (phonemes_check_voice("en-us") != UTTER_OK) {
        print_message("espeak-ng is not installed\n");
        skip();
    }
    const char *text = "Please close it! 2 go.";
    assert_string_equal(words_of(text, SPEAKING(.flags = UTTER_SPEAK_TO_IPA)),
                        "plˈiːz klˈoʊz ɪt! | tˈuː ɡˈoʊ.");
    utter_lexicon *lexicon = lexicon_of("close = [[klˈuːs]]");
    const char *british = words_of(
        text, SPEAKING(.flags = UTTER_SPEAK_TO_IPA, .language = "en_GB", .lexicon = lexicon));
    assert_non_null(strstr(british, "klˈuːs"));
    utter_lexicon_free(lexicon);
    assert_string_equal(words_of("ja", SPEAKING(.flags = UTTER_SPEAK_TO_IPA, .language = "de_DE")),
                        "jˈɑː");
}

TEST(a_faulty_lexicon_is_refused_by_its_line)
{
    const struct {
        const char *text, *words;
        utter_status status;
    } faults[] = {
        { "a = b\nc d\n", "line 2", UTTER_EFORMAT },
        { "a = [[b\n", "[[ without ]]", UTTER_EFORMAT },
        { "a = b\n\n\xE9 = e\n", "line 3", UTTER_EFORMAT },
        { KEPT("%s = b", repeated("a", 101)), "100 bytes", UTTER_ELIMIT },
        { KEPT("a = %s", repeated("b", 201)), "200 of reading", UTTER_ELIMIT },
    };
    utter_lexicon *lexicon;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_fails(utter_lexicon_open(write_text("bad.txt", faults[i].text), &lexicon),
                     faults[i].status, faults[i].words);
    assert_fails(utter_lexicon_open(scratch_path("none"), &lexicon), UTTER_ENOTFOUND, "none");
    utter_lexicon_free(lexicon_of(KEPT("%s = %s", repeated("a", 100), repeated("b", 200))));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stored_case_is_read_as_listed),
        cmocka_unit_test(only_what_the_context_settles_is_expanded),
        cmocka_unit_test(mathml_is_read_in_words),
        cmocka_unit_test(a_long_formula_is_cut_between_its_groups),
        cmocka_unit_test(a_chatbots_reply_is_read_alike_as_text_and_as_markdown),
        cmocka_unit_test(signs_in_code_are_named_in_every_markup),
        cmocka_unit_test(marks_and_formulas_do_not_depend_on_writes),
        cmocka_unit_test(a_reader_gives_phonemes_and_a_lexicon_wins_over_homographs),
        cmocka_unit_test(every_rule_has_a_place),
        cmocka_unit_test(a_lexicon_goes_before_the_rules),
        cmocka_unit_test(a_faulty_lexicon_is_refused_by_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
