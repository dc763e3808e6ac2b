/* The published weights, if they are in the cache: they are too large to download for a test. */
#include <stdlib.h>
#include <string.h>

#include "check/proof.h"
#include "support/published.h"
#include "support/speech.h"
#include "valle/tiny_valle.h"

static utter_model *exact, *usual;

/* Over the first level's choices, for the frames that f32 has made. */
static double mean_divergence(rows frames)
{
    const valle_context c = { (const int32_t[]){ 1, 22, 111, 100, 4, 37, 115, 169, 11, 2 },
                              .symbol_count = 10 };
    const valle_network *networks[] = { network_of(exact), network_of(usual) };
    decoder_pass passes[2];
    branch branches[2] = { 0 };
    double sum = 0;
    for (int m = 0; m < 2; m++) {
        passes[m] = (decoder_pass){ .model = &networks[m]->decoder };
        assert_ok(valle_lay_prefix(&branches[m], &networks[m]->checkpoint, c, 0));
        assert_ok(branch_reserve(&branches[m], passes[m].model, 1));
    }
    for (size_t t = 0; t < frames.count; t++) {
        const float *logits[2];
        double total[2] = { 0 }, weighted = 0;
        for (int m = 0; m < 2; m++) {
            assert_ok(decoder_run(&passes[m], (branch *[]){ &branches[m] }, 1, 1, 0));
            logits[m] = (const float *)passes[m].logits.data;
            assert_ok(branch_add_token(&branches[m], &networks[m]->checkpoint.tables[TABLE_AR],
                                       frames.codes[t * VALLE_LEVELS]));
            for (int id = 0; id <= VALLE_STOP; id++)
                total[m] += exp((double)logits[m][id]);
        }
        for (int id = 0; id <= VALLE_STOP; id++)
            weighted += exp((double)logits[0][id]) * (logits[0][id] - logits[1][id]);
        sum += weighted / total[0] + log(total[1] / total[0]);
    }
    for (int m = 0; m < 2; m++) {
        branch_free(&branches[m], passes[m].model);
        decoder_pass_free(&passes[m]);
    }
    return sum / (double)frames.count;
}

static void it_hears_what_it_says_and_auto_stays_close(void **state)
{
    (void)state;
    const spoken got = speak_whole(exact, "Hello world.", SPEAKING(.seed = 1));
    assert_string_equal(got.warnings, "");
    assert_in_range(got.codes.count, VALLE_FRAME_RATE / 2, 4 * VALLE_FRAME_RATE);
    assert_true(mean_divergence(got.codes) < 0.01);

    char heard[UTTER_TRANSCRIPT_BYTES];
    assert_ok(utter_transcribe(usual, &SPEAKING(.cloned = voice_of(got.codes)), heard));
    print_message("%s\n", heard);
    assert_non_null(strstr(heard, "wˈɜːld"));
}

static void f32_matches_transformers(void **state)
{
    (void)state;
    require_reference("valle", "valle_real.py");
    const int32_t *positions = codes_of(reference_stage("valle", "real", "positions")).codes;
    for (int full = 0; full < 2; full++)
        assert_close("the transformer",
                     rows_of(reference_stage("valle", "real", full ? "full" : "causal")),
                     transformed(&network_of(exact)->decoder.body, positions, full), 80);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        check_test("vall-e"),
        cmocka_unit_test(it_hears_what_it_says_and_auto_stays_close),
        cmocka_unit_test(f32_matches_transformers),
    };
    setenv("HF_HUB_OFFLINE", "1", 1);
    setenv("UTTER_CACHE", "off", 1);
    if (utter_model_open("vall-e", NULL, &usual) == UTTER_ENETWORK)
        skip_program(
            "VALL-E is not downloaded; after `utter pull vall-e` (1 GB), this test compares "
            "it with transformers, and has it transcribe its own speech");
    require(usual);
    exact = open_model("vall-e", 0, UTTER_PRECISION_F32);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(exact);
    utter_model_close(usual);
    return failed;
}
