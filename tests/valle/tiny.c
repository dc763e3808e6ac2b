/* The network and its loops, against transformers and the maker's own classes. */
#include <stdlib.h>
#include <string.h>

#include "models/valle/sampling.h"
#include "models/valle/script.h"
#include "support/speech.h"
#include "valle/tiny_valle.h"

#define TOLERANCE 1e-4

static const char *const MODELS[] = { "tiny", "old" };
static utter_model *models[COUNT_OF(MODELS)];

static rows stage(const char *model, const char *called, int number)
{
    return rows_of(number < 0 ? reference_stage("valle", model, called)
                              : case_stage("valle", model, called, number));
}

static valle_frames frames_of(rows r)
{
    return (valle_frames){ r.codes, (int)r.count };
}

/* The settings that a request without any has, but greedy. */
static const valle_rules RULES = { .filters = { .top_p = 1, .repetition_penalty = 1 },
                                   .most_frames = 70 };
static const speech_request REQUEST = { .seed = 1 };

static valle_context hello(uint64_t prompt_seed)
{
    static const int32_t ids[] = { 1, 22, 111, 100, 4, 37, 115, 169, 11, 2 };
    return (valle_context){ ids, COUNT_OF(ids), 1, frames_of(random_frames(prompt_seed, 5)),
                            TASK_SPEAK };
}

static void the_transformer_is_a_llama_with_gelu(void **state)
{
    (void)state;
    const valle_network *n = network_of(models[0]);
    const int32_t *positions = codes_of(reference_stage("valle", "llama", "positions")).codes;
    const rows causal = stage("llama", "causal", -1), full = stage("llama", "full", -1);
    assert_true(largest_error(causal, transformed(&n->decoder.body, positions, false)) < TOLERANCE);
    assert_true(largest_error(full, transformed(&n->decoder.body, positions, true)) < TOLERANCE);

    /* The wrong mask, positions and activation would each be seen. */
    assert_true(largest_error(causal, transformed(&n->decoder.body, positions, true)) > 0.1);
    assert_true(largest_error(full, transformed(&n->decoder.body, NULL, true)) > 0.1);
    transformer_shape shape = n->checkpoint.shape;
    shape.activation = GATED(ACT_SILU);
    net loader = { n->checkpoint.file, .backend = n->decoder.body.backend,
                   .precision = UTTER_PRECISION_F32 };
    transformer silu;
    const transformer_stack stack = { &shape, &VALLE_NAMES, .layer = valle_layer };
    assert_ok(transformer_load(&silu, &loader, &stack));
    assert_true(largest_error(full, transformed(&silu, positions, true)) > 0.1);
    transformer_free(&silu);
    net_finish(&loader);
}

/* Returns the head. The first five cases need no length. */
static int lay_case(branch *b, const valle_checkpoint *m, int number)
{
    static const int levels[] = { 0, 1, 7, 3, 0, 0, 2, 0 };
    const int level = levels[number];
    const rows output = random_frames(2, 4);
    valle_context c = hello(1);
    if (number == 3) c.prompt.count = 0;
    if (number == 5) ((int32_t *)output.codes)[VALLE_LEVELS] = VALLE_MASK;
    if (number == 6) c.task = TASK_REMOVE_NOISE;
    switch (number) {
    case 0:
        assert_ok(valle_lay_prefix(b, m, c, level));
        for (size_t t = 0; t < output.count; t++)
            assert_ok(branch_add_token(b, &m->tables[TABLE_AR], output.codes[t * VALLE_LEVELS]));
        return 0;
    case 4:
        assert_ok(valle_lay_recording(b, m, c.prompt, 1));
        assert_ok(branch_add_token(b, &m->tables[TABLE_TEXT], VALLE_BEGIN));
        assert_ok(branch_add_token(b, &m->tables[TABLE_TEXT], 22));
        return HEAD_TEXT;
    case 7:
        assert_ok(valle_lay_prefix(b, m, c, level));
        assert_ok(branch_add_token(b, &m->tables[TABLE_LENGTH], 0));
        assert_ok(branch_add_token(b, &m->tables[TABLE_LENGTH], 7));
        return HEAD_LENGTH;
    default:
        assert_ok(valle_lay_whole(b, m, c, level, frames_of(output)));
        return level ? level : HEAD_DEMASK;
    }
}

static rows every_nth_column(rows all, int n)
{
    const int width = DIV_UP(all.width, n);
    float *picked = kept_rows(all.count, width);
    for (size_t i = 0; i < all.count * width; i++)
        picked[i] = all.values[i / width * all.width + i % width * n];
    return (rows){ { picked }, all.count, width };
}

static void every_task_has_the_maker_s_rows_positions_and_logits(void **state)
{
    (void)state;
    for (size_t m = 0; m < COUNT_OF(MODELS); m++) {
        const valle_network *n = network_of(models[m]);
        decoder_pass pass = { .model = &n->decoder };
        for (int i = 0; i < (m ? 5 : 8); i++) {
            branch b = { 0 };
            const int head = lay_case(&b, &n->checkpoint, i);
            const size_t count = b.sequence.rows;
            const rows x = { { (const float *)b.x.data }, count, n->checkpoint.shape.width };
            const rows positions = { { (const float *)b.positions.data }, count, 1 };
            assert_true(rows_equal(stage(MODELS[m], "rows", i), first_columns(x, 4)));
            assert_true(
                rows_equal(codes_of(case_stage("valle", MODELS[m], "positions", i)), positions));

            const rows want = stage(MODELS[m], "logits", i);
            assert_ok(decoder_run(&pass, (branch *[]){ &b }, 1, (int)want.count, head));
            branch_free(&b, pass.model);
            const rows got = { { (const float *)pass.logits.data },
                               want.count,
                               decoder_outputs(pass.model, head) };
            assert_true(largest_error(want, every_nth_column(got, head == HEAD_LENGTH ? 1 : 7)) <
                        TOLERANCE);
        }
        decoder_pass_free(&pass);
    }
}

#define NAR_LEN AR_GREEDY, "modality=nar-len"

static const struct {
    const char *ipa; /* NULL denoises */
    int prompt_frames;
    const char *language, *settings[10];
} RUNS[] = {
    { HELLO, 20, "en", { AR_GREEDY, "max_duration=90", "length_penalty=-0.5" } }, /* tiny stops */
    { EXCELLENT, 0, "ja", { AR_GREEDY, "max_duration=12", "cfg_strength=3" } },
    { EXCELLENT,
      9,
      "en",
      { AR_GREEDY, "max_duration=30", "repetition_penalty=1.3", "repetition_penalty_decay=0.1",
        "length_penalty=-0.1", "input_prompt_length=0.31" } },
    { HELLO, 20, "en", { AR_GREEDY, "max_duration=1" } },
    { HELLO, 20, "de", { NAR_LEN, "max_duration=100", "max_steps=9" } },
    { EXCELLENT,
      70,
      "en",
      { NAR_LEN, "max_duration=24", "max_steps=7", "cfg_strength=3", "cfg_rescale=0.5",
        "sampling_scores_masked_only=1", "sampling_scores_remask=1", "top_k=3" } },
    { EXCELLENT,
      0,
      "fr",
      { NAR_LEN, "max_duration=16", "max_steps=25", "top_no=1", "minimum_cfg_strength=2" } },
    { NULL, 14, "en", { AR_GREEDY, "max_steps=4" } },
    { NULL, 1, "en", { AR_GREEDY, "max_steps=1", "task=sr" } },
};

static rows denoised(const utter_model *model, utter_speak_options options)
{
    options.codes_file = scratch_path("denoised.npy");
    utter_stream *stream;
    clip sound = { 0 };
    assert_ok(utter_denoise(model, &options, &stream));
    assert_ok(read_stream(stream, 4096, &sound));
    utter_stream_free(stream);
    free(sound.samples);
    return load_codes(options.codes_file);
}

static void greedy_codes_are_the_maker_s(void **state)
{
    (void)state;
    for (size_t m = 0; m < COUNT_OF(MODELS); m++)
        for (int i = 0; i < (m ? 4 : (int)COUNT_OF(RUNS)); i++) {
            const uint64_t seed = (uint64_t)stage(MODELS[m], "seed", i).values[0];
            const utter_speak_options options =
                SPEAKING(.settings = RUNS[i].settings, .flags = UTTER_SPEAK_PHONEMES,
                         .language = RUNS[i].language,
                         .cloned = voice_of(random_frames(seed, RUNS[i].prompt_frames)));
            const rows got = RUNS[i].ipa ? speak_whole(models[m], RUNS[i].ipa, options).codes
                                         : denoised(models[m], options);
            if (!rows_equal(codes_of(case_stage("valle", MODELS[m], "codes", i)), got))
                fail_test("run %d of %s differs", i, MODELS[m]);
        }
}

static void lengths_and_transcripts_are_the_maker_s(void **state)
{
    (void)state;
    for (size_t m = 0; m < COUNT_OF(MODELS); m++) {
        const valle_network *n = network_of(models[m]);
        valle_task task = { n, &REQUEST, RULES, generator_of(n->scheduler, NULL, 1) };
        buffer ids = { 0 };
        assert_ok(valle_hear_symbols(&task, hello(1).prompt, 1, 30, &ids));
        assert_true(
            rows_equal(codes_of(reference_stage("valle", MODELS[m], "heard")),
                       (rows){ { (const float *)ids.data }, ids.size / sizeof(int32_t), 1 }));
        for (size_t seed = 0; m == 0 && seed < 12; seed++) {
            const int32_t *want =
                codes_of(reference_stage("valle", "tiny", "lengths")).codes + 2 * seed;
            const valle_context c = hello(seed);
            int64_t frames;
            assert_ok(valle_predict_length(&task, &c, &frames));
            assert_int_equal(frames, (int64_t)want[0] * 100000 + want[1]);
        }
        buffer_free(&ids);
        generator_free(&task.generator);
    }
}

/* Past a page of the cache, and beside a second sequence. */
static void cached_and_uncached_logits_are_equal(void **state)
{
    (void)state;
    const valle_context c = hello(3), other = { c.symbols, 2, .language = 0 };
    const rows fed = random_codes(4, 60, 1, VALLE_CODES);
    const valle_network *n = network_of(models[0]);
    const matrix *table = &n->checkpoint.tables[TABLE_AR];
    decoder_pass cached = { .model = &n->decoder }, afresh = cached;
    branch both[2] = { 0 };
    for (int i = 0; i < 2; i++) {
        assert_ok(valle_lay_prefix(&both[i], &n->checkpoint, i ? c : other, 0));
        assert_ok(branch_reserve(&both[i], &n->decoder, 2 * CACHE_STEP));
    }
    for (size_t t = 0; t < fed.count; t++) {
        assert_ok(decoder_run(&cached, (branch *[]){ both, both + 1 }, 2, 1, 0));
        for (int i = 0; i < 2; i++)
            assert_ok(branch_add_token(&both[i], table, fed.codes[t]));
        if (t > 2 && t % 7) continue;
        branch whole = { 0 };
        assert_ok(valle_lay_prefix(&whole, &n->checkpoint, c, 0));
        for (size_t i = 0; i < t; i++)
            assert_ok(branch_add_token(&whole, table, fed.codes[i]));
        assert_ok(decoder_run(&afresh, (branch *[]){ &whole }, 1, 1, 0));
        branch_free(&whole, &n->decoder);
        assert_true(results_agree((const float *)afresh.logits.data,
                                  (const float *)cached.logits.data + VALLE_CODES + 1,
                                  VALLE_CODES + 1, GGML_F32_DB));
    }
    for (int i = 0; i < 2; i++)
        branch_free(&both[i], &n->decoder);
    decoder_pass_free(&cached);
    decoder_pass_free(&afresh);
}

static void the_masking_schedule_is_the_maker_s(void **state)
{
    (void)state;
    static const struct {
        int frames, steps;
        bool remasks;
    } SCHEDULES[] = { { 150, 25, false },
                      { 150, 25, true },
                      { 78, 50, false },
                      { 20, 4, false },
                      { 100, 7, false } };
    const int32_t *want = codes_of(reference_stage("valle", "tiny", "masked")).codes;
    for (size_t i = 0; i < COUNT_OF(SCHEDULES); i++) {
        const valle_rules rules = { .steps = SCHEDULES[i].steps, .remasks = SCHEDULES[i].remasks };
        for (int step = 0; step < rules.steps; step++)
            assert_int_equal(valle_mask_count(&rules, step, SCHEDULES[i].frames), *want++);
    }
}

/* The draws stay within the maker's codes, and their counts within five deviations. */
static void draws_follow_the_maker_s_filters(void **state)
{
    (void)state;
    enum { DRAWS = 1000, COUNT = VALLE_CODES + 1 };
    static const struct {
        float temperature;
        valle_filters filters;
    } FILTERS[] = {
        { 0.5f, { .top_p = 0.3f } },
        { 2, { .top_k = 9, .top_p = 1 } },
        { 1, { .top_p = 1, .min_p = 0.9f } },
        { 1.5f, { .top_p = 0.8f, .min_p = 0.3f } },
        { 0.7f, { .top_p = 1, .top_sigma = true } },
    };
    const float *even = random_rows(3, 1, COUNT, 1).values;
    for (size_t f = 0; f < COUNT_OF(FILTERS); f++) {
        valle_chooser chooser;
        assert_ok(valle_chooser_init(&chooser, &FILTERS[f].filters));
        int drawn[COUNT] = { 0 }, allowed = 0;
        for (int i = 0; i < DRAWS; i++) {
            float logits[COUNT];
            for (int id = 0; id < COUNT; id++)
                logits[id] = 6 * even[id] * even[id] * even[id];
            candidate code;
            assert_ok(valle_choose(&chooser, logits, COUNT,
                                   (valle_draw){ FILTERS[f].temperature, 5, i }, &code));
            drawn[code.id]++;
        }
        const rows want = stage("tiny", "filtered", (int)f);
        for (const float *row = want.values; row < want.values + 2 * want.count; row += 2) {
            const double expected = DRAWS * row[1], count = drawn[(int)row[0]];
            assert_true(fabs(count - expected) < 5 * sqrt(expected) &&
                        (count > 0 || expected < 12));
            allowed += (int)count;
        }
        assert_int_equal(allowed, DRAWS);
        valle_chooser_free(&chooser);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_transformer_is_a_llama_with_gelu),
        cmocka_unit_test(every_task_has_the_maker_s_rows_positions_and_logits),
        cmocka_unit_test(greedy_codes_are_the_maker_s),
        cmocka_unit_test(lengths_and_transcripts_are_the_maker_s),
        cmocka_unit_test(cached_and_uncached_logits_are_equal),
        cmocka_unit_test(the_masking_schedule_is_the_maker_s),
        cmocka_unit_test(draws_follow_the_maker_s_filters),
    };
    for (size_t m = 0; m < COUNT_OF(MODELS); m++)
        models[m] = open_valle(tiny_valle(MODELS[m]), UTTER_PRECISION_F32);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t m = 0; m < COUNT_OF(MODELS); m++)
        utter_model_close(models[m]);
    return failed;
}
