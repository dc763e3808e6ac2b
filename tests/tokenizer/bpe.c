/* Encoding and decoding, with the tiny tokenizer. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "support/reference.h"
#include "tokenizer/bpe_samples.h"

static bpe *tiny;

static void agrees_with_the_package(void **state)
{
    (void)state;
    compare_with_package(tiny, "tiny");
}

static void looks_tokens_up(void **state)
{
    (void)state;
    assert_int_equal(bpe_size(tiny), 299);
    assert_int_equal(bpe_find(tiny, "<|endoftext|>", 13), 0);
    assert_int_equal(bpe_find(tiny, " and", 4), 281);
    assert_int_equal(bpe_find(tiny, "  ", 2), 298); /* the added token, not the merged one */
    assert_int_equal(bpe_find(tiny, "<|endoftext|>s", 14), -1);
    assert_int_equal(bpe_find(tiny, "<|endoftext|>", 12), -1);
    assert_int_equal(bpe_find(tiny, "", 0), -1);
    assert_true(bpe_is_special(tiny, 1));

    static const int32_t others[] = { 298, 299, -1, INT32_MAX, INT32_MIN };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        size_t size;
        assert_non_null(bpe_token_bytes(tiny, others[i], &size));
        assert_int_equal(size, i == 0 ? 2 : 0);
        assert_false(bpe_is_special(tiny, others[i]));
    }
}

static void refuses_invalid_text(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "\x80", "offset 0;" },
        { "caf\xE9 au lait", "offset 3;" },
        { "é\xC0\xAF", "offset 2;" },
        { "a\xED\xA0\x80", "offset 1;" },
        { "\xF4\x90\x80\x80", "offset 0;" },
        { "<|endoftext|>\xE6\x97", "offset 13;" },
    };
    buffer ids = { 0 };
    assert_ok(bpe_encode(tiny, "a", 1, true, &ids));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(bpe_encode(tiny, cases[i][0], strlen(cases[i][0]), true, &ids), UTTER_EFORMAT,
                     cases[i][1]);
    assert_fails(bpe_encode(tiny, "é", 1, true, &ids), UTTER_EFORMAT, "offset 0;");

    char *huge = calloc((size_t)BPE_MAX_TEXT + 1, 1);
    *huge = '\x80'; /* It ends the attempt that passes the limit. */
    assert_fails(bpe_encode(tiny, huge, BPE_MAX_TEXT, true, &ids), UTTER_EFORMAT, "offset 0;");
    assert_fails(bpe_encode(tiny, huge, BPE_MAX_TEXT + 1, true, &ids), UTTER_ELIMIT, "256 MiB");
    free(huge);
    assert_int_equal(ids.size, sizeof(int32_t));
    buffer_free(&ids);
}

/* The processor time to encode a text of this size, which must decode to the same size. */
static double seconds_for(const char *unit, size_t size)
{
    buffer text = { 0 }, ids = { 0 };
    while (text.size < size)
        assert_ok(buffer_append(&text, unit, strlen(unit)));
    const clock_t start = clock();
    assert_ok(bpe_encode(tiny, text.data, text.size, true, &ids));
    const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;

    buffer decoded = bytes_of(tiny, ids);
    assert_int_equal(decoded.size, text.size);
    buffer_free(&decoded);
    buffer_free(&text);
    buffer_free(&ids);
    return seconds;
}

/* For 64 times the text, quadratic work would take 4096 times as long. */
static void long_runs_take_near_linear_time(void **state)
{
    (void)state;
    static const char *const units[] = { "a",  "very",         " ",           "\n", " \n", "0",
                                         "日", "<|endoftext|", "\u0301\u0323" };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        const double small = seconds_for(units[i], 1 << 14), large = seconds_for(units[i], 1 << 20);
        if (large > 512 * MAX(small, 1e-3))
            fail_test("runs of \"%s\" took %g s and %g s", units[i], small, large);
    }
}

/* The bytes arrive in parts of any size, and one stream serves throughout. */
static void streams_as_python_decodes(void **state)
{
    (void)state;
    const reference edges = reference_stage("text", "bpe", "bytes");
    const reference want = reference_stage("text", "bpe", "decoded");
    uint64_t random = SAMPLE_SEED, cuts = 1;
    bpe_stream stream = { 0 };
    buffer text = { 0 };
    uint32_t digest = DIGEST_START;
    for (size_t sample = 1; sample <= want.rows * SAMPLES_PER_DIGEST; sample++) {
        uint8_t bytes[16];
        const int size = test_random_between(&random, 0, sizeof bytes);
        for (int i = 0; i < size; i++)
            bytes[i] = (uint8_t)edges.values[test_random_between(&random, 0, (int)edges.rows - 1)];

        buffer_set_size(&text, 0);
        for (int at = 0, part; at < size; at += part) {
            part = test_random_between(&cuts, 0, size - at);
            assert_ok(bpe_stream_add(&stream, (const char *)bytes + at, (size_t)part, &text));
        }
        assert_ok(bpe_stream_end(&stream, &text));
        for (size_t i = 0; i < text.size; i++)
            digest = digest_add(digest, (uint8_t)text.data[i]);
        digest = digest_add(digest, -1);

        if (sample % SAMPLES_PER_DIGEST) continue;
        if (!digest_equals(digest, want.values[sample / SAMPLES_PER_DIGEST - 1]))
            fail_test("the text differs in the ten strings before %zu", sample);
        digest = DIGEST_START;
    }
    buffer_free(&text);
}

static void streams_each_character_at_once(void **state)
{
    (void)state;
    static const char bytes[] = "é🙂\xE6"
                                "a\xFF";
    static const size_t sizes[] = { 0, 2, 2, 2, 2, 6, 6, 10, 13 };
    bpe_stream stream = { 0 };
    buffer text = { 0 };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(bpe_stream_add(&stream, bytes + i, 1, &text));
        assert_int_equal(text.size, sizes[i]);
    }
    assert_string_equal(text.data, "é🙂\uFFFDa\uFFFD");
    buffer_free(&text);
}

int main(void)
{
    assert_ok(bpe_from_json(TINY_TOKENIZER, &tiny));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_package),
        cmocka_unit_test(looks_tokens_up),
        cmocka_unit_test(refuses_invalid_text),
        cmocka_unit_test(long_runs_take_near_linear_time),
        cmocka_unit_test(streams_as_python_decodes),
        cmocka_unit_test(streams_each_character_at_once),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    bpe_free(tiny);
    return failed;
}
