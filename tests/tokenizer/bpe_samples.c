#include "tokenizer/bpe_samples.h"

#include <string.h>

#include "support/reference.h"

#include "text/unicode.h"

uint32_t digest_add(uint32_t digest, int32_t number)
{
    return (digest ^ (uint32_t)number) * 0x01000193u;
}

bool digest_equals(uint32_t digest, float stored)
{
    return digest >> 8 == (uint32_t)stored;
}

static const float *draw_row(uint64_t *random, reference table)
{
    return table.values + test_random_between(random, 0, (int)table.rows - 1) * table.columns;
}

static void draw_text(uint64_t *random, reference pieces, reference ranges, buffer *text)
{
    buffer_set_size(text, 0);
    for (int left = test_random_between(random, 0, 24); left > 0; left--) {
        float single;
        const float *piece = &single;
        size_t length = 1;
        if (test_random_between(random, 0, 3)) {
            piece = draw_row(random, pieces);
            length = pieces.columns;
        } else {
            const float *range = draw_row(random, ranges);
            single = (float)test_random_between(random, (int)range[0], (int)range[1]);
        }
        int copies = test_random_between(random, 0, 7) ? 1 : test_random_between(random, 2, 30);
        while (copies--)
            for (size_t i = 0; i < length && piece[i] >= 0; i++)
                assert_ok(unicode_append(text, (UChar32)piece[i]));
    }
}

static uint32_t digest_ids(uint32_t digest, const bpe *b, buffer text, bool allow_special)
{
    buffer ids = { 0 };
    assert_ok(bpe_encode(b, text.data, text.size, allow_special, &ids));
    for (size_t i = 0; i < ids.size / sizeof(int32_t); i++)
        digest = digest_add(digest, ((const int32_t *)ids.data)[i]);
    buffer_free(&ids);
    return digest_add(digest, -1);
}

void compare_with_package(const bpe *b, const char *name)
{
    const reference pieces = reference_stage("text", "bpe", "pieces");
    const reference ranges = reference_stage("text", "bpe", "ranges");
    const reference want = reference_stage("text", "bpe", name);
    assert_int_equal(want.rows * SAMPLES_PER_DIGEST, 10000);

    uint64_t random = SAMPLE_SEED;
    buffer text = { 0 };
    for (size_t row = 0; row < want.rows; row++) {
        uint32_t with_special = DIGEST_START, without = DIGEST_START;
        for (int i = 0; i < SAMPLES_PER_DIGEST; i++) {
            draw_text(&random, pieces, ranges, &text);
            with_special = digest_ids(with_special, b, text, true);
            without = digest_ids(without, b, text, false);
        }
        if (!digest_equals(with_special, want.values[2 * row]) ||
            !digest_equals(without, want.values[2 * row + 1]))
            fail_test("the ids differ in the ten strings from %zu", row * SAMPLES_PER_DIGEST);
    }
    buffer_free(&text);
}

bpe *through_lists(bpe *b, size_t least_count)
{
    bpe_lists lists;
    buffer storage = { 0 };
    assert_ok(bpe_to_lists(b, least_count, &lists, &storage));
    bpe_free(b);
    assert_ok(bpe_from_lists(&lists, &b));
    buffer_free(&storage);
    return b;
}

void assert_ids(const bpe *b, const char *text, const char *ids)
{
    buffer got = { 0 }, words = { 0 };
    assert_ok(bpe_encode(b, text, strlen(text), true, &got));
    for (size_t i = 0; i < got.size / sizeof(int32_t); i++)
        assert_ok(buffer_printf(&words, i ? " %d" : "%d", ((const int32_t *)got.data)[i]));
    if (strcmp(buffer_text(&words), ids) != 0)
        fail_test("\"%s\" gives %s, not %s", text, buffer_text(&words), ids);
    buffer_free(&got);
    buffer_free(&words);
}

buffer bytes_of(const bpe *b, buffer ids)
{
    buffer text = { 0 };
    for (size_t i = 0; i < ids.size / sizeof(int32_t); i++) {
        size_t size;
        const char *bytes = bpe_token_bytes(b, ((const int32_t *)ids.data)[i], &size);
        assert_ok(buffer_append(&text, bytes, size));
    }
    return text;
}
