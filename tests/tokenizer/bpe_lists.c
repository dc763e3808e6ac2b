/* Tokenizers as model files list them. */
#include <string.h>

#include "tokenizer/bpe_samples.h"

#define STRING(text)                                                                               \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

enum { TINY_SIZE = 299, PADDED_SIZE = 304 };

static bpe *load_tiny(void)
{
    bpe *b;
    assert_ok(bpe_from_json(TINY_TOKENIZER, &b));
    return b;
}

static void assert_text(byte_string got, const char *want)
{
    assert_int_equal(got.size, strlen(want));
    assert_memory_equal(got.data, want, got.size);
}

static void writes_the_mapped_form(void **state)
{
    (void)state;
    bpe *b = load_tiny();
    bpe_lists lists;
    buffer storage = { 0 };
    assert_ok(bpe_to_lists(b, PADDED_SIZE, &lists, &storage));
    assert_int_equal(lists.token_count, PADDED_SIZE);
    assert_int_equal(lists.merge_count, 50);
    assert_text(lists.merges[1], "Ġ t");
    assert_text(lists.merges[17], "æĹ ¥");

    static const struct {
        int32_t id, type;
        const char *text;
    } tokens[] = { { 0, BPE_SPECIAL, "<|endoftext|>" },
                   { 281, BPE_ORDINARY, "Ġand" },
                   { 298, BPE_ADDED, "  " },
                   { 303, BPE_UNUSED, "[PAD303]" } };
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        assert_text(lists.tokens[tokens[i].id], tokens[i].text);
        assert_int_equal(lists.types[tokens[i].id], tokens[i].type);
    }
    buffer_free(&storage);
    assert_fails(bpe_to_lists(b, BPE_MAX_TOKENS + 1, &lists, &storage), UTTER_ELIMIT, "1000000");

    b = through_lists(through_lists(b, PADDED_SIZE), 0);
    size_t size;
    bpe_token_bytes(b, PADDED_SIZE - 1, &size);
    require(size == 0 && bpe_size(b) == PADDED_SIZE && bpe_find(b, "[PAD303]", 8) == -1);
    compare_with_package(b, "tiny");
    bpe_free(b);
}

static void reads_every_form(void **state)
{
    (void)state;
    bpe *tiny = load_tiny(), *b;
    bpe_lists mapped;
    buffer storage = { 0 };
    assert_ok(bpe_to_lists(tiny, 0, &mapped, &storage));
    byte_string raw[TINY_SIZE];
    for (int32_t id = 0; id < TINY_SIZE; id++)
        raw[id].data = bpe_token_bytes(tiny, id, &raw[id].size);

    bpe_lists forms[] = { mapped, mapped, mapped };
    forms[0].types = forms[2].types = NULL;
    forms[1].tokens = forms[2].tokens = raw;
    for (size_t i = 0; i < 2; i++) {
        assert_ok(bpe_from_lists(&forms[i], &b));
        compare_with_package(b, "tiny");
        bpe_free(b);
    }

    /* Raw and without types, nothing marks the runs of spaces, so they are left to the merges. */
    assert_ok(bpe_from_lists(&forms[2], &b));
    for (int round = 0; round < 2; round++, b = through_lists(b, 0)) {
        assert_ids(b, " and<|padding|>日   and", "281 1 262 259 281");
        for (int32_t id = 0; id < TINY_SIZE; id++) {
            size_t size;
            const char *bytes = bpe_token_bytes(b, id, &size);
            require(size == raw[id].size && memcmp(bytes, raw[id].data, size) == 0);
        }
    }
    bpe_free(b);
    bpe_free(tiny);
    buffer_free(&storage);
}

/* llama.cpp's converters have typed every token as ordinary, and padding as added. */
static void reads_lists_with_wrong_types(void **state)
{
    (void)state;
    bpe *tiny = load_tiny(), *b;
    bpe_lists lists;
    buffer storage = { 0 };
    assert_ok(bpe_to_lists(tiny, PADDED_SIZE, &lists, &storage));
    int32_t types[2][PADDED_SIZE];
    for (int id = 0; id < PADDED_SIZE; id++) {
        types[0][id] = BPE_ORDINARY;
        types[1][id] = id < TINY_SIZE ? lists.types[id] : BPE_ADDED;
    }
    for (int i = 0; i < 2; i++) {
        lists.types = types[i];
        assert_ok(bpe_from_lists(&lists, &b));
        compare_with_package(b, "tiny");
        size_t size;
        bpe_token_bytes(b, TINY_SIZE, &size);
        assert_int_equal(size, 0);
        bpe_free(b);
    }
    bpe_free(tiny);
    buffer_free(&storage);
}

static void composes_only_if_asked(void **state)
{
    (void)state;
    const byte_string tokens[] = { STRING("e"), STRING("\xCC"), STRING("\x81"), STRING("é") };
    const int32_t types[] = { 0, 6, -1, BPE_ADDED };
    for (int nfc = 0; nfc < 2; nfc++) {
        bpe *b;
        assert_ok(bpe_from_lists(&(bpe_lists){ tokens, types, 4, NULL, 0, nfc }, &b));
        b = through_lists(b, 0);
        assert_ids(b, "e\u0301", nfc ? "3" : "0 1 2");

        buffer ids = { 0 };
        assert_fails(bpe_encode(b, "e!", 2, true, &ids), UTTER_EUNSUPPORTED, "byte 0x21");
        assert_int_equal(ids.size, 0);
        buffer_free(&ids);
        bpe_free(b);
    }
}

static utter_status try_lists(byte_string token, int32_t type, byte_string merge)
{
    const byte_string tokens[] = { STRING("a"), STRING("aa"), token, STRING("<|end|>") };
    const int32_t types[] = { BPE_ORDINARY, BPE_ORDINARY, type, BPE_SPECIAL };
    bpe *b;
    const utter_status status =
        bpe_from_lists(&(bpe_lists){ tokens, types, 4, &merge, 1, true }, &b);
    require((b != NULL) == (status == UTTER_OK));
    bpe_free(b);
    return status;
}

static void refuses_damaged_lists(void **state)
{
    (void)state;
    static const struct {
        byte_string token, merge;
        int32_t type;
        utter_status status;
        const char *words;
    } cases[] = {
        { STRING("b b"), STRING("a a"), BPE_ORDINARY, UTTER_EFORMAT, "token 2 is not in the" },
        { STRING("\xC3"), STRING("a a"), BPE_SPECIAL, UTTER_EFORMAT, "token 2 is not UTF-8" },
        { STRING("e\u0301"), STRING("a a"), BPE_ADDED, UTTER_EUNSUPPORTED, "NFC" },
        { STRING("b"), STRING("aa"), BPE_ORDINARY, UTTER_EFORMAT, "merge 0 is not a pair" },
        { STRING("b"), { NULL, 0 }, BPE_ORDINARY, UTTER_EFORMAT, "merge 0 is not a pair" },
        { STRING("b"), STRING("a a a"), BPE_ORDINARY, UTTER_EFORMAT, "alphabet" },
        { STRING("b"), STRING("a \xC4"), BPE_ORDINARY, UTTER_EFORMAT, "alphabet" },
        { STRING("b"), STRING("a b"), BPE_ORDINARY, UTTER_EFORMAT, "missing" },
        { STRING(""), STRING("a "), BPE_ADDED, UTTER_EFORMAT, "missing" },
        { STRING("aaa"), STRING("aa a"), BPE_UNUSED, UTTER_EFORMAT, "missing" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(try_lists(cases[i].token, cases[i].type, cases[i].merge), cases[i].status,
                     cases[i].words);

    static const char zeros[BPE_MAX_ADDED_BYTES + 1];
    const byte_string merge = STRING("a a");
    assert_ok(try_lists((byte_string){ zeros, sizeof zeros - 1 }, BPE_ADDED, merge));
    assert_fails(try_lists((byte_string){ zeros, sizeof zeros }, BPE_ADDED, merge), UTTER_ELIMIT,
                 "256 bytes");

    static byte_string many[BPE_MAX_TOKENS + 1];
    bpe *b;
    bpe_lists lists = { .tokens = many };
    assert_fails(bpe_from_lists(&lists, &b), UTTER_EFORMAT, "no tokens");
    lists.token_count = BPE_MAX_TOKENS + 1;
    assert_fails(bpe_from_lists(&lists, &b), UTTER_ELIMIT, "1000000");
    lists.token_count--;
    assert_ok(bpe_from_lists(&lists, &b));
    bpe_free(b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_the_mapped_form),       cmocka_unit_test(reads_every_form),
        cmocka_unit_test(reads_lists_with_wrong_types), cmocka_unit_test(composes_only_if_asked),
        cmocka_unit_test(refuses_damaged_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
