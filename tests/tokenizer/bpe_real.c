/* Pythia's published tokenizer against the tokenizers package. */
#include <stdlib.h>

#include "tokenizer/bpe_samples.h"

#include "hub/hub.h"

#define SPACES_24 "                        "

static bpe *pythia;

static void gives_known_ids(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "Hello, I am", "12092 13 309 717" },
        { "Hello world", "12092 1533" },
        { " Hello world", "24387 1533" },
        { "a  b", "66 50276 67" },
        { "a" SPACES_24 " b", "66 50254 270" },
        { "a" SPACES_24 "  b", "66 50254 50276 67" },
        { "def f():\n    return 1\n", "1545 269 14850 187 50274 2309 337 187" },
        { "a\n\nb", "66 187 187 67" },
        { "a\n\n", "66 535" },
        { "a \n b", "66 2490 270" },
        { "\t\tx", "186 186 89" },
        { "I'm DON'T", "42 1353 24694 8 53" },
        { "12345 3.14", "42594 495 15 1047" },
        { "caf\u00E9", "68 2320 860" },
        { "cafe\u0301", "68 2320 860" },
        { "🙂", "14931 18713" },
        { "日本語", "49868 19119 241" },
        { "a<|endoftext|>b", "66 0 67" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_ids(pythia, cases[i][0], cases[i][1]);
    assert_int_equal(bpe_size(pythia), 50277);
}

static void agrees_with_the_package(void **state)
{
    (void)state;
    compare_with_package(pythia, "pythia");
}

static void agrees_after_a_trip_through_lists(void **state)
{
    (void)state;
    pythia = through_lists(pythia, 50304);
    assert_int_equal(bpe_size(pythia), 50304);
    compare_with_package(pythia, "pythia");
}

int main(void)
{
    char *path;
    const utter_status status = hub_fetch("EleutherAI/pythia-70m", "tokenizer.json", NULL, &path);
    if (status == UTTER_ENETWORK) skip_program(utter_last_error());
    assert_ok(status);
    assert_ok(bpe_from_json(path, &pythia));
    free(path);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_known_ids),
        cmocka_unit_test(agrees_with_the_package),
        cmocka_unit_test(agrees_after_a_trip_through_lists),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    bpe_free(pythia);
    return failed;
}
