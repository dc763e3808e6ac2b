/* The tiny tokenizer.json, respelled and damaged. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tokenizer/bpe_samples.h"

#define PROCESSOR "\"post_processor\": {\"type\": "
#define TEMPLATE(parts) PROCESSOR "\"TemplateProcessing\", \"single\": [" parts "]"
#define TEXT_PART "{\"Sequence\": {\"id\": \"A\"}}"

static const char *path;
static buffer original;

/* With the first `from` replaced. */
static utter_status load_edited(const char *from, const char *to, bpe **b)
{
    const char *at = strstr(original.data, from);
    if (!at) fail_test("the file has no %s", from);
    buffer edited = { 0 };
    assert_ok(buffer_printf(&edited, "%.*s%s%s", (int)(at - original.data), original.data, to,
                            at + strlen(from)));
    write_file(path, edited.data, edited.size);
    buffer_free(&edited);
    return bpe_from_json(path, b);
}

static void assert_refused(const char *const (*cases)[3], size_t count, utter_status status)
{
    for (size_t i = 0; i < count; i++) {
        bpe *b;
        assert_fails(load_edited(cases[i][0], cases[i][1], &b), status, cases[i][2]);
        require(!b && strstr(utter_last_error(), path));
    }
}

static void accepts_other_spellings(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "{", "\uFEFF{\r\n" },
        { "[\"Ġ\", \"t\"]", "\"\\u0120 t\"" },
        { "\"type\": \"BPE\",", "" },
        { "\"dropout\": null", "\"dropout\": 0.0" },
        { "\"end_of_word_suffix\": null", "\"end_of_word_suffix\": \"\"" },
        { "\"truncation\": null", "\"truncation\": {\"max_length\": 1}" },
        { "\"normalized\": false", "\"normalized\": true" },
        { PROCESSOR "\"ByteLevel\"", TEMPLATE(TEXT_PART) },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bpe *b;
        assert_ok(load_edited(cases[i][0], cases[i][1], &b));
        assert_ids(b, " to<|endoftext|>  e\u0301", "280 0 298 256");
        bpe_free(b);
    }
}

static void leaves_gaps_unused(void **state)
{
    (void)state;
    bpe *b;
    size_t size;
    assert_ok(load_edited("\"id\": 298", "\"id\": 999999", &b));
    assert_ids(b, "  ", "999999");
    bpe_token_bytes(b, 298, &size);
    assert_int_equal(size, 0);
    bpe_free(b);
    assert_fails(load_edited("\"id\": 298", "\"id\": 1000000", &b), UTTER_ELIMIT, "1000000");
}

static void names_what_it_lacks(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "\"BPE\"", "\"Unigram\"", "model \"Unigram\"" },
        { "\"NFC\"", "\"NFKC\"", "normalizer \"NFKC\"" },
        { "\"ByteLevel\"", "\"Metaspace\"", "pre_tokenizer \"Metaspace\"" },
        { "\"pre_tokenizer\"", "\"other\"", "pre_tokenizer \"none\"" },
        { "\"decoder\": {\"type\": \"B", "\"decoder\": {\"type\": \"X", "decoder \"X" },
        { PROCESSOR "\"ByteLevel\"", TEMPLATE("{\"SpecialToken\": {}}, " TEXT_PART), "Template" },
        { "\"add_prefix_space\": false", "\"add_prefix_space\": true", "add_prefix_space" },
        { "\"use_regex\": true", "\"use_regex\": false", "use_regex" },
        { "\"dropout\": null", "\"dropout\": 0.1", "dropout" },
        { "prefix\": null", "prefix\": \"##\"", "continuing_subword_prefix" },
        { "suffix\": null", "suffix\": \"</w>\"", "end_of_word_suffix" },
        { "\"byte_fallback\": false", "\"byte_fallback\": true", "byte_fallback" },
        { "\"single_word\": false", "\"single_word\": true", "single_word" },
        { "\"lstrip\": false", "\"lstrip\": true", "lstrip" },
        { "\"rstrip\": false", "\"rstrip\": true", "rstrip" },
        { "[{", "[{\"id\": 299, \"content\": \"é\", \"normalized\": false}, {", "normalized" },
    };
    assert_refused(cases, COUNT_OF(cases), UTTER_EUNSUPPORTED);
}

static void refuses_damage(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "\"model\"", "\"other\"", "\"model\"" },
        { "\"vocab\"", "\"other\"", "\"vocab\"" },
        { "\"merges\"", "\"other\"", "\"merges\"" },
        { "\"content\"", "\"other\"", "\"content\"" },
        { "\"added_tokens\":", "\"added_tokens\": 1, \"other\":", "\"added_tokens\"" },
        { "\"id\": 0", "\"id\": -1", "\"id\"" },
        { "\"re\": 277", "\"re\": \"277\"", "\"id\"" },
        { "\"re\": 277", "\"re\": 278", "two tokens have the id 278" },
        { "\"id\": 298", "\"id\": 7", "two tokens have the id 7" },
        { "\"re\": 277", "\"en\": 277", "duplicate" },
        { "\"re\": 277", "\" \": 277", "token 277 is not in the byte-level alphabet" },
        { "\"re\": 277", "\"rex\": 277", "merge 32 needs a token" },
        { "[\"a\", \"a\"]", "[\"a\", \"a\", \"a\"]", "merge 0 is not a pair" },
        { "[\"a\", \"a\"]", "7", "merge 0 is not a pair" },
    };
    assert_refused(cases, COUNT_OF(cases), UTTER_EFORMAT);
}

static void refuses_other_files(void **state)
{
    (void)state;
    bpe *b;
    assert_fails(bpe_from_json(scratch_path("none"), &b), UTTER_ENOTFOUND, "no such file");
    assert_fails(bpe_from_json(TESTS_DIR, &b), UTTER_EFORMAT, "folder");
    write_file(path, "[]", 2);
    assert_fails(bpe_from_json(path, &b), UTTER_EFORMAT, "\"model\"");
    require(truncate(path, BPE_MAX_FILE + 1) == 0);
    assert_fails(bpe_from_json(path, &b), UTTER_ELIMIT, "100 MiB");
    require(truncate(path, BPE_MAX_FILE) == 0);
    assert_fails(bpe_from_json(path, &b), UTTER_EFORMAT, "damaged");

    enum { MOST_VALUES = 5000000 };
    char *commas = memset(keep_until_exit(malloc(MOST_VALUES)), ',', MOST_VALUES);
    write_file(path, commas, MOST_VALUES);
    assert_fails(bpe_from_json(path, &b), UTTER_ELIMIT, "5000000 values");
    write_file(path, commas, MOST_VALUES - 1);
    assert_fails(bpe_from_json(path, &b), UTTER_EFORMAT, "damaged");
}

static void refuses_every_cut(void **state)
{
    (void)state;
    write_file(path, original.data, original.size);
    for (off_t size = strrchr(original.data, '}') - original.data; size >= 0; size--) {
        bpe *b;
        require(truncate(path, size) == 0);
        assert_fails(bpe_from_json(path, &b), UTTER_EFORMAT, "download it again");
    }
}

/* Whatever still loads must decode to the text that it encoded. */
static void survives_changed_bytes(void **state)
{
    (void)state;
    static const char text[] = "It's   very <|padding|>日é 100\n\n", changes[] = "019 a-\"[],:\xC4";
    uint64_t random = 1;
    int encoded = 0;
    for (int round = 0; round < 3000; round++) {
        char *at = original.data + test_random(&random) % original.size;
        const char kept = *at;
        *at = changes[test_random(&random) % sizeof changes];
        write_file(path, original.data, original.size);
        *at = kept;

        bpe *b;
        buffer ids = { 0 };
        if (bpe_from_json(path, &b) != UTTER_OK) continue;
        if (bpe_encode(b, text, strlen(text), true, &ids) == UTTER_OK) {
            buffer decoded = bytes_of(b, ids);
            assert_string_equal(decoded.data, text);
            buffer_free(&decoded);
            encoded++;
        }
        buffer_free(&ids);
        bpe_free(b);
    }
    require(encoded > 100);
}

int main(void)
{
    path = scratch_path("tokenizer.json");
    original = read_file(TINY_TOKENIZER);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accepts_other_spellings), cmocka_unit_test(leaves_gaps_unused),
        cmocka_unit_test(names_what_it_lacks),     cmocka_unit_test(refuses_damage),
        cmocka_unit_test(refuses_other_files),     cmocka_unit_test(refuses_every_cut),
        cmocka_unit_test(survives_changed_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
