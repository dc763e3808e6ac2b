/* The published weights, if they are in the cache: they are too large to download for a test. */
#include "check/proof.h"
#include "support/published.h"
#include "tortoise/tiny_tortoise.h"

static utter_model *model;

static void a_sentence_ends_by_itself_in_a_usual_time(void **state)
{
    (void)state;
    const spoken got = speak_whole(model, TEXT, SPEAKING(.seed = 1));
    assert_string_equal(got.warnings, "");
    assert_in_range(got.samples.count, TORTOISE_RATE, 6 * TORTOISE_RATE);
}

static void both_paths_match_the_makers(void **state)
{
    (void)state;
    require_reference("tortoise", "tortoise_real.py");
    utter_model *exact = open_tortoise("tortoise", NULL, UTTER_PRECISION_F32);
    assert_true(compare_run(exact, "real", 0, LIST(GREEDY)) < 1e-3);
    assert_true(compare_run(exact, "real", 1, LIST(GREEDY, "preset=short")) < 1e-2);
    utter_model_close(exact);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        check_test("tortoise"),
        cmocka_unit_test(a_sentence_ends_by_itself_in_a_usual_time),
        cmocka_unit_test(both_paths_match_the_makers),
    };
    if (try_open_tortoise("tortoise", NULL, 0, UTTER_PRECISION_AUTO, &model) == UTTER_ENETWORK)
        skip_program("Tortoise is not downloaded; after `utter pull tortoise` (4.5 GB), this test "
                     "compares both of its paths with the maker's code");
    require(model);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failed;
}
