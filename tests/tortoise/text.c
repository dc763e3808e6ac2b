/* The cleaners, the tokenizer, and the cutting of long text. */
#include <stdlib.h>
#include <string.h>

#include "models/tortoise/cleaners.h"
#include "models/tortoise/script.h"
#include "text/unicode.h"
#include "tortoise/tiny_tortoise.h"

static const char *clean_form(const char *text, bool basic)
{
    buffer out = { 0 };
    assert_ok(tortoise_clean(text, basic, &out));
    const char *kept = KEPT("%s", buffer_text(&out));
    buffer_free(&out);
    return kept;
}

/* Separated by spaces. */
static const char *ids_of(const bpe *tokenizer, const char *text)
{
    buffer ids = { 0 }, words = { 0 };
    assert_ok(tortoise_tokenize(tokenizer, (byte_string){ text, strlen(text) }, &ids));
    for (int i = 0; i < ids_in(&ids).count; i++)
        assert_ok(buffer_printf(&words, "%s%d", i ? " " : "", ids_in(&ids).at[i]));
    buffer_free(&ids);
    return keep_until_exit(words.data);
}

static void texts_are_cleaned_and_merged_as_by_the_maker(void **state)
{
    (void)state;
    bpe *tokenizer;
    assert_ok(tortoise_tokenizer(NULL, "", &tokenizer));
    assert_int_equal(bpe_size(tokenizer), 255);
    int count = 0;
    char *rest = keep_until_exit(read_file(TESTS_DIR "/data/tortoise/texts.tsv").data);
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        if (!*line) continue;
        const char *got = clean_form(strsep(&line, "\t"), false);
        assert_string_equal(got, strsep(&line, "\t"));
        assert_string_equal(ids_of(tokenizer, got), line);
        count++;
    }
    assert_int_equal(count, 35);
    bpe_free(tokenizer);
}

static void latin_letters_and_common_signs_are_the_maker_s(void **state)
{
    (void)state;
    int count = 0, wrong = 0;
    char *rest = keep_until_exit(read_file(TESTS_DIR "/data/tortoise/letters.tsv").data);
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        if (!*line) continue;
        buffer c = { 0 };
        assert_ok(unicode_append(&c, (UChar32)strtol(strsep(&line, "\t"), NULL, 16)));
        const char *got = clean_form(KEPT("a%sz", c.data), false);
        if (strcmp(got, line) != 0)
            print_message("%d: a%sz is %s, not %s\n", ++wrong, c.data, got, line);
        buffer_free(&c);
        count++;
    }
    require(count > 800 && wrong == 0);
}

static void what_the_maker_gets_wrong_is_read(void **state)
{
    (void)state;
    assert_string_equal(clean_form("£1,250", false), "twelve fifty pounds");
    assert_string_equal(clean_form("1000000000000000000000000000000000007", false),
                        "one zero zero zero zero zero zero zero zero zero zero zero zero zero zero "
                        "zero zero zero zero zero zero zero zero zero zero zero zero zero zero "
                        "zero zero zero zero zero zero zero seven");
}

static void the_basic_cleaners_keep_letters_and_numbers(void **state)
{
    (void)state;
    assert_string_equal(clean_form("Dr. ÉMILE \t a 3 \"Straßen\"", true),
                        "dr. émile a 3 \"straßen\"");
}

static utter_status tokenizer_of(const char *vocabulary, const char *merges, bpe **out)
{
    json_t *root = json_loads(KEPT("{\"pre_tokenizer\": {\"type\": \"Whitespace\"}, \"model\": "
                                   "{\"unk_token\": \"[UNK]\", \"vocab\": {%s}, \"merges\": [%s]}}",
                                   vocabulary, merges),
                              0, NULL);
    require(root);
    const utter_status status = tortoise_tokenizer(root, "mine.json", out);
    json_decref(root);
    if (status != UTTER_OK) bpe_free(*out);
    return status;
}

static void a_tuned_model_may_have_its_own_tokenizer(void **state)
{
    (void)state;
    const char *all = "\"[UNK]\": 0, \"[SPACE]\": 1, \"é\": 2, \"t\": 3, \"té\": 4, \"ét\": 5";
    bpe *b;
    assert_ok(tokenizer_of(all, "\"t é\", [\"é\", \"t\"]", &b));
    assert_string_equal(ids_of(b, "été ét?ü"), "2 4 1 5 0 0");
    bpe_free(b);

    assert_fails(tokenizer_of(all, "\"t t\"", &b), UTTER_EFORMAT, "mine.json: ");
    assert_fails(tokenizer_of(all, "7", &b), UTTER_EFORMAT, "merge 0");
    assert_fails(tokenizer_of("\"[UNK]\": 0", "", &b), UTTER_EFORMAT, "no token [SPACE]");
    assert_fails(tokenizer_of("\"[SPACE]\": 0", "", &b), UTTER_EFORMAT, "unk_token");
    assert_fails(tokenizer_of("\"[UNK]\": -1", "", &b), UTTER_EFORMAT, "no valid id");
}

static void long_text_is_cut_evenly_at_its_best_gap(void **state)
{
    (void)state;
    assert_int_equal(tortoise_first_part("one two", 7), 7);
    assert_int_equal(tortoise_first_part("one two six ten", 12), 7);
    assert_int_equal(tortoise_first_part("a b c d e, f g h i j k l", 20), 10);
    assert_int_equal(tortoise_first_part("éééééé", 7), 6);
}

static void any_text_becomes_ascii_in_parts_that_fit(void **state)
{
    (void)state;
    static const char *const bits[] = { "1",  "0", "99", ",", ".",  "$", "£", " ",  "\n", "th",
                                        "Dr", "é", "“",  "—", "中", "😀", "[", "\"", "ß",  "a" };
    uint64_t seed = 1;
    for (int attempt = 0; attempt < 300; attempt++) {
        buffer text = { 0 };
        for (int i = test_random_between(&seed, 1, 30); i--;)
            assert_ok(buffer_printf(&text, "%s", bits[test_random(&seed) % COUNT_OF(bits)]));
        const char *at = clean_form(text.data, false);
        assert_null(strpbrk(at, "0123456789\"\nD"));
        for (size_t size; *at; at += size) {
            size = tortoise_first_part(at, 16);
            assert_in_range(size, 1, 16);
            for (size_t i = 0; i < size; i++)
                assert_int_equal(utf8_length(at[i]), 1);
        }
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(texts_are_cleaned_and_merged_as_by_the_maker),
        cmocka_unit_test(latin_letters_and_common_signs_are_the_maker_s),
        cmocka_unit_test(what_the_maker_gets_wrong_is_read),
        cmocka_unit_test(the_basic_cleaners_keep_letters_and_numbers),
        cmocka_unit_test(a_tuned_model_may_have_its_own_tokenizer),
        cmocka_unit_test(long_text_is_cut_evenly_at_its_best_gap),
        cmocka_unit_test(any_text_becomes_ascii_in_parts_that_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
