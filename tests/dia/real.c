/* The published weights of June's release, if they are in the cache: they are too large to download
 * for a test. */
#include <stdlib.h>

#include "check/proof.h"
#include "dia/logits.h"
#include "support/published.h"

static rows exact;

static void auto_stays_close_to_f32(void **state)
{
    (void)state;
    utter_model *model;
    assert_ok(try_open_dia("dia", NULL, 0, UTTER_PRECISION_AUTO, &model));
    const double divergence = mean_divergence(exact, fed_logits(model, script_text(0), 80), 1028);
    print_message("mean KL %.1e\n", divergence);
    assert_true(divergence < 0.01);

    const spoken got = speak_whole(model,
                                   "[S1] Did you count the crates this morning? [S2] I did, and "
                                   "then I did it again. [S1] And how many were there in the end?",
                                   SPEAKING(.seed = 1));
    assert_string_equal(got.warnings, "");
    assert_in_range(got.samples.count, 2 * 44100, 12 * 44100);
    utter_model_close(model);
}

static void f32_matches_transformers(void **state)
{
    (void)state;
    require_reference("dia", "dia_real.py");
    const double worst = worst_error(exact, "real", "with");
    print_message("within %.1e\n", worst);
    assert_true(worst < 1e-3); /* Rounding adds up over 30 wide layers. */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        check_test("dia"),
        cmocka_unit_test(auto_stays_close_to_f32),
        cmocka_unit_test(f32_matches_transformers),
    };
    setenv("HF_HUB_OFFLINE", "1", 1);
    setenv("UTTER_CACHE", "off", 1);
    utter_model *model;
    const utter_status status = try_open_dia("dia", NULL, 0, UTTER_PRECISION_F32, &model);
    if (status == UTTER_ENETWORK)
        skip_program("Dia is not downloaded; after `utter pull dia` (6.8 GB), this test compares "
                     "its logits with transformers' and `auto` with f32");
    assert_ok(status);
    exact = fed_logits(model, script_text(0), 80);
    utter_model_close(model);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
