/* Text to phonemes and ids. */
#include <string.h>

#include "models/valle/script.h"
#include "text/phonemes/punctuated.h"
#include "text/unicode.h"
#include "valle/tiny_valle.h"

static const char *phonemes(int language, const char *text)
{
    buffer ipa = { 0 };
    assert_ok(buffer_reserve(&ipa, 1));
    assert_ok(valle_phonemes(language, text, &ipa));
    return keep_until_exit(ipa.data);
}

static rows ids_of(const char *ipa)
{
    buffer ids = { 0 };
    require(ipa);
    assert_ok(valle_tokenize(ipa, strlen(ipa), &ids));
    return (rows){ { keep_until_exit(ids.data) }, ids.size / sizeof(int32_t), 1 };
}

static void hello_world_has_the_maker_s_ids(void **state)
{
    (void)state;
    static const int32_t published[] = { 1, 22, 111, 100, 4, 37, 115, 169, 11, 2 };
    const rows want = { .codes = published, COUNT_OF(published), 1 };
    assert_true(rows_equal(want, ids_of(phonemes(0, "Hello world."))));
}

static void each_language_is_read_as_by_phonemizer(void **state)
{
    (void)state;
    char *rest = keep_until_exit(read_file(TESTS_DIR "/data/valle/phonemes.tsv").data);
    unsigned seen = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *code = strsep(&line, "\t"), *text = strsep(&line, "\t");
        int language = 0;
        while (strcmp(VALLE_LANGUAGES[language], code) != 0)
            language++;
        assert_string_equal(phonemes(language, text), line);
        seen |= 1u << language;
    }
    assert_int_equal(seen, (1u << VALLE_LANGUAGE_COUNT) - 1);
}

static void given_phonemes_pass_and_kanji_are_refused(void **state)
{
    (void)state;
    assert_string_equal(phonemes(0, "Hello [[wˈɜːld]]."), HELLO);
    assert_string_equal(phonemes(0, "]] [[ [["), "]] [[ [[");
    assert_string_equal(phonemes(0, " \t"), "");
    assert_fails(valle_phonemes(1, "これは日本", &(buffer){ 0 }), UTTER_EUNSUPPORTED, "\"日\"");
}

static void every_token_is_found_as_by_the_maker_s_tokenizer(void **state)
{
    (void)state;
    const rows points = codes_of(reference_stage("valle", "tiny", "points"));
    buffer text = { 0 };
    for (size_t i = 0; i < points.count; i++)
        assert_ok(unicode_append(&text, points.codes[i]));
    assert_true(rows_equal(codes_of(reference_stage("valle", "tiny", "ids")), ids_of(text.data)));
    buffer_free(&text);
}

static void spelled_ids_are_short_and_come_back(void **state)
{
    (void)state;
    buffer ipa = { 0 }, again = { 0 };
    for (int32_t id = 0; id < VALLE_SYMBOLS; id++) {
        buffer_set_size(&ipa, 0);
        buffer_set_size(&again, 0);
        assert_ok(valle_spell(id, &ipa));
        assert_in_range(ipa.size, id > 3, id > 3 ? 16 : 0);
        const rows ids = ids_of(buffer_text(&ipa));
        for (size_t i = 0; i < ids.count; i++)
            assert_ok(valle_spell(ids.codes[i], &again));
        assert_string_equal(buffer_text(&again), buffer_text(&ipa));
    }
    const rows ids = ids_of(EXCELLENT);
    buffer_set_size(&ipa, 0);
    for (size_t i = 0; i < ids.count; i++)
        assert_ok(valle_spell(ids.codes[i], &ipa));
    assert_string_equal(ipa.data, EXCELLENT);
    buffer_free(&ipa);
    buffer_free(&again);
}

static void parts_are_short_even_and_end_at_clauses(void **state)
{
    (void)state;
    assert_int_equal(punctuated_first_part("aa bb cc dd, ee ff gg hh ii", 20),
                     strlen("aa bb cc dd, "));
    assert_int_equal(punctuated_first_part("aa bb cc dd ee ff gg hh", 20), strlen("aa bb cc dd "));
    static const char *const symbols[] = { "a", "ˈ", "ᵻ", " ", ", " };
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t random = seed;
        buffer text = { 0 };
        for (int i = test_random_between(&random, 1, 200); i > 0; i--)
            assert_ok(buffer_printf(&text, "%s",
                                    symbols[test_random_between(&random, 0, seed % 2 ? 4 : 2)]));
        for (const char *p = buffer_text(&text); *p;) {
            const char *end = p + punctuated_first_part(p, 30);
            int length = 0;
            for (; p < end; length++)
                unicode_next(&p);
            assert_ptr_equal(p, end);
            assert_in_range(length, 1, 30);
        }
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hello_world_has_the_maker_s_ids),
        cmocka_unit_test(each_language_is_read_as_by_phonemizer),
        cmocka_unit_test(given_phonemes_pass_and_kanji_are_refused),
        cmocka_unit_test(every_token_is_found_as_by_the_maker_s_tokenizer),
        cmocka_unit_test(spelled_ids_are_short_and_come_back),
        cmocka_unit_test(parts_are_short_even_and_end_at_clauses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
