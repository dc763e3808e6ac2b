/* Errors, option structs, the arena and random numbers. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "support/support.h"

#include "base/arena.h"
#include "base/error.h"
#include "base/random.h"

static void message_is_one_line_of_whole_characters(void **state)
{
    (void)state;
    error_set("a\nb\033c\xC2\x9B¡");
    assert_string_equal(utter_last_error(), "a?b?c?¡");
    error_set("before: %s", utter_last_error());
    assert_string_equal(utter_last_error(), "before: a?b?c?¡");

    for (int shift = 0; shift < 3; shift++) {
        buffer text = { 0 };
        for (int i = 0; i < ERROR_MESSAGE_BYTES; i++)
            assert_ok(buffer_printf(&text, "%s", i < shift ? "x" : "音"));
        error_set("%s", text.data);
        assert_int_equal((strlen(utter_last_error()) - shift) % 3, 0);
        buffer_free(&text);
    }
}

static void *fail_elsewhere(void *unused)
{
    error_set("theirs");
    return unused;
}

static void message_belongs_to_its_thread(void **state)
{
    (void)state;
    error_set("ours");
    pthread_t thread;
    require(pthread_create(&thread, NULL, fail_elsewhere, NULL) == 0);
    pthread_join(thread, NULL);
    assert_string_equal(utter_last_error(), "ours");
}

static void options_of_other_versions(void **state)
{
    (void)state;
    uint32_t ours[3], theirs[4] = { 8, 7, 9, 0 };
    assert_ok(options_read(ours, sizeof ours, theirs, "t"));
    require(ours[1] == 7 && ours[2] == 0);

    theirs[0] = 16;
    assert_ok(options_read(ours, sizeof ours, theirs, "t"));
    require(ours[1] == 7 && ours[2] == 9);
    theirs[3] = 1;
    assert_fails(options_read(ours, sizeof ours, theirs, "t"), UTTER_EINVAL, "update the library");
    theirs[0] = 0;
    assert_fails(options_read(ours, sizeof ours, theirs, "t"), UTTER_EINVAL, "_INIT");
}

static void arena_pieces_are_zeroed_aligned_and_apart(void **state)
{
    (void)state;
    static const size_t sizes[] = { 1, 0, 65, 20 << 20, 20 << 20, 40 << 20, 3 };
    arena a = { 0 };
    char *pieces[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const size_t last = MAX(sizes[i], 1) - 1;
        char *p = pieces[i] = arena_alloc(&a, sizes[i]);
        require(p && (uintptr_t)p % CACHE_LINE == 0 && p[0] == 0 && p[last] == 0);
        p[0] = p[last] = (char)(i + 1);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_int_equal(pieces[i][0], i + 1);
    arena_free(&a);
}

enum { DRAWS = 200000 };
static float draws[DRAWS], others[DRAWS];

static void noise_is_standard_normal_and_independent(void **state)
{
    (void)state;
    random_normal(random_key(1, 0, 0), 0, DRAWS, draws);
    const uint64_t neighbours[] = { random_key(2, 0, 0), random_key(1, 1, 0), random_key(1, 0, 1) };
    const double sigma = 1 / sqrt(DRAWS); /* of the mean of DRAWS values of variance 1 */

    double mean = 0, variance = 0, fourth = 0, lagged = 0;
    for (int i = 0; i < DRAWS; i++) {
        mean += draws[i] / DRAWS;
        variance += pow(draws[i], 2) / DRAWS;
        fourth += pow(draws[i], 4) / DRAWS;
        lagged += draws[i] * draws[(i + 1) % DRAWS] / DRAWS;
    }
    require(fabs(mean) < 4 * sigma && fabs(lagged) < 4 * sigma);
    require(fabs(variance - 1) < 4 * sqrt(2) * sigma && fabs(fourth - 3) < 4 * sqrt(96) * sigma);

    for (size_t k = 0; k < COUNT_OF(neighbours); k++) {
        random_normal(neighbours[k], 0, DRAWS, others);
        double correlation = 0;
        for (int i = 0; i < DRAWS; i++)
            correlation += draws[i] * others[i] / DRAWS;
        require(fabs(correlation) < 4 * sigma);
    }
}

static void noise_does_not_depend_on_grouping(void **state)
{
    (void)state;
    uint64_t seed = 1;
    random_normal(5, 0, 1000, draws);
    for (int at = 0, count; at < 1000; at += count) {
        count = test_random_between(&seed, 0, 7);
        random_normal(5, at, count, others + at);
    }
    assert_memory_equal(draws, others, 1000 * sizeof(float));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(message_is_one_line_of_whole_characters),
        cmocka_unit_test(message_belongs_to_its_thread),
        cmocka_unit_test(options_of_other_versions),
        cmocka_unit_test(arena_pieces_are_zeroed_aligned_and_apart),
        cmocka_unit_test(noise_is_standard_normal_and_independent),
        cmocka_unit_test(noise_does_not_depend_on_grouping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
