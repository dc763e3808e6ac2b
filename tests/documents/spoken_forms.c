/* Numbers, abbreviations and signs as words, and a user's lexicon. */
#include <string.h>

#include "documents/reading.h"
#include "text/normalise/rules.h"

TEST(every_stored_case_is_read_as_listed)
{
    buffer file = read_file(TESTS_DIR "/data/text/spoken_forms.txt");
    const char *locale = NULL;
    int cases = 0, wrong = 0;
    for (char *rest = file.data, *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => ");
        if (!arrow && *line == '[') locale = KEPT("%.*s", (int)strlen(line) - 2, line + 1);
        if (!arrow || strncmp(line, "# ", 2) == 0) continue;
        *arrow = '\0';
        const char *want = arrow + 4, *got = words_of(line, SPEAKING(.language = locale));
        cases++;
        if (strcmp(got, want) == 0) continue;
        print_error("%s\n  wanted %s\n     got %s\n", line, want, got);
        wrong++;
    }
    buffer_free(&file);
    assert_int_equal(wrong, 0);
    assert_true(cases >= 300);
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
        cmocka_unit_test(every_rule_has_a_place),
        cmocka_unit_test(a_lexicon_goes_before_the_rules),
        cmocka_unit_test(a_faulty_lexicon_is_refused_by_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
