/* The network and the symbols, against the maker's classes in double precision.
 *
 * Case N of tiny.stages speaks row N of CASES, with drawn_voice(VOICE_SEED, 0.5):
 *
 *   durationsN, curvesN  all of them
 *   signalN              every 7th sample of the source, with uniform noise
 *   sourceN              every 49th of its spectra, from the second
 *   audioN               every 7th sample, with random spectra in their place
 *
 * "points" and "ids" are the published vocabulary. */
#include <stdlib.h>
#include <string.h>

#include "kokoro/run.h"

#include "models/kokoro/symbols.h"
#include "text/unicode.h"

static const char *const CASES[] = { "hˈI, ðɛɹ!", "ə", "ʃˈʊɹ" };

static rows stage(const char *stage_name, int number)
{
    return rows_of(case_stage("kokoro", "tiny", stage_name, number));
}

/* The maker ran the cases at speeds of 1, 0.6 and 4. A pace that gives the same length must give
 * the same durations. */
static void plan_case(kokoro_run *r, int number)
{
    const rows voice = drawn_voice(VOICE_SEED, 0.5f);
    const size_t frames = stage("curves", number).count / 2;
    plan(r, CASES[number], voice, 1);
    plan(r, CASES[number], voice, (float)r->utterance.frames / (float)frames);
}

static void each_stage_is_the_maker_s(void **state)
{
    (void)state;
    for (int level = 0; use_cpu_level(level); level++) {
        kokoro_run *r = open_run(tiny_kokoro(), ALL_F32);
        for (int i = 0; i < (int)COUNT_OF(CASES); i++) {
            plan_case(r, i);
            assert_matches(r, "tiny", i, F32_LEAST_DB);
        }
        close_run(r);
    }
}

/* It gets the reference's pitch, since its phase sums every error in that. */
static void the_source_is_the_maker_s(void **state)
{
    (void)state;
    kokoro_run *r = open_run(tiny_kokoro(), ALL_F32);
    for (int i = 0; i < (int)COUNT_OF(CASES); i++) {
        plan_case(r, i);
        const rows curves = stage("curves", i);
        memcpy(r->utterance.curves.data, curves.values, curves.count * 2 * sizeof(float));
        const rows signal = source_signal(r, 1);
        assert_close("signal", stage("signal", i), every(signal, 0, STEP), F32_LEAST_DB);

        const size_t count = signal.count / SPECTRUM_HOP + 1;
        float *spectra = kept_rows(count, SPECTRUM_VALUES);
        assert_ok(kokoro_analyse(signal.values, signal.count, spectra));
        const rows some = every((rows){ { spectra }, count, SPECTRUM_VALUES }, 1, STEP * STEP);
        assert_close("sizes", first_columns(stage("source", i), SPECTRUM_BINS),
                     first_columns(some, SPECTRUM_BINS), F32_LEAST_DB);
        assert_close("angles", stage("source", i), some, F32_LEAST_DB);
    }
    close_run(r);
}

static void the_vocabulary_is_the_published_one(void **state)
{
    (void)state;
    const rows points = codes_of(reference_stage("kokoro", "tiny", "points"));
    const rows ids = codes_of(reference_stage("kokoro", "tiny", "ids"));
    for (size_t i = 0; i < points.count; i++)
        assert_int_equal(kokoro_id(points.codes[i]), ids.codes[i]);
    size_t known = 0;
    for (int32_t c = 0; c < 0x10000; c++)
        known += kokoro_id(c) != 0;
    assert_int_equal(known, points.count + 2); /* and the two angled quotes */
}

static rows ids_of(const char *symbols)
{
    int32_t *ids = kept_rows(strlen(symbols), 1);
    size_t count = 0;
    while (*symbols)
        ids[count++] = kokoro_id(unicode_next(&symbols));
    return (rows){ .codes = ids, count, 1 };
}

static void each_language_is_read_as_by_misaki(void **state)
{
    (void)state;
    char *rest = keep_until_exit(read_file(TESTS_DIR "/data/kokoro/phonemes.tsv").data);
    int language = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        buffer symbols = { 0 };
        language = *strsep(&line, "\t") - '0';
        assert_ok(kokoro_phonemes(language, strsep(&line, "\t"), &symbols));
        if (!rows_equal(ids_of(line), ids_of(symbols.data)))
            fail_test("%s is not %s", symbols.data, line);
        buffer_free(&symbols);
    }
    assert_null(KOKORO_LANGUAGES[language + 1]);

    buffer given = { 0 };
    assert_ok(kokoro_phonemes(0, "Go [[ɾeɪ]]!", &given));
    assert_string_equal(given.data, "ɡˈO ɾeɪ!");
    buffer_free(&given);
}

/* A copy for each pass would give the same sound, in much more memory. */
static void albert_s_passes_share_their_weights(void **state)
{
    (void)state;
    kokoro_run *r = open_run(tiny_kokoro(), ALL_F32);
    const tensor_list ops = graph_tensors(r->network.text);
    const void *first = NULL;
    int passes = 0;
    for (int i = 0; i < ops.count; i++) {
        if (ops.items[i]->op != OP_ATTENTION) continue;
        const void *projections = ops.items[i]->in[0]->owner->conv.layer.packed;
        if (passes++ == 0) first = projections;
        assert_non_null(projections);
        assert_ptr_equal(projections, first);
    }
    assert_int_equal(passes, 12);
    close_run(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stage_is_the_maker_s),
        cmocka_unit_test(albert_s_passes_share_their_weights),
        cmocka_unit_test(the_source_is_the_maker_s),
        cmocka_unit_test(the_vocabulary_is_the_published_one),
        cmocka_unit_test(each_language_is_read_as_by_misaki),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
