/* Every stage, and then both whole paths, against the maker's own code. */
#include <stdlib.h>
#include <string.h>

#include "models/tortoise/candidates.h"
#include "models/tortoise/clvp.h"
#include "models/tortoise/diffusion.h"
#include "models/tortoise/vocoders.h"
#include "models/tortoise/voices.h"
#include "support/speech.h"
#include "tortoise/tiny_tortoise.h"

#define TOLERANCE 1e-4
#define assert_stage(stage, number, got)                                                           \
    assert_true(difference("tiny", stage, number, got) < TOLERANCE)

enum { CODES = 130, MOST_CODES = 150, LATENTS = 131 };

static utter_model *model, *usual;
static const tortoise *m;
static const speech_request REQUEST = { .seed = 1 };

static id_list ids_of(rows r)
{
    return (id_list){ r.codes, (int)r.count };
}

static rows all_of(flow *chain)
{
    enum { ROOM = 1 << 18 };
    float *samples = kept_rows(ROOM, 1);
    size_t count;
    assert_ok(chain->read(chain, samples, ROOM, &count));
    flow_free(chain);
    return (rows){ { samples }, count, 1 };
}

/* ---- Voices ---------------------------------------------------------------------------------- */

static void both_mels_and_both_encoders(void **state)
{
    (void)state;
    const rows first = random_rows(1, 120000, 1, 0.5f), too_loud = random_rows(2, 30001, 1, 1.1f);
    utter_voice *voice;
    assert_ok(utter_voice_open(
        model, LIST(save_clip("1.wav", first, CLIP_RATE), save_clip("2.wav", too_loud, CLIP_RATE)),
        NULL, &voice));
    buffer b = { 0 };
    for (int i = 0; i < VOICE_LATENTS; i++) {
        assert_ok(tortoise_mel(i, too_loud.values, too_loud.count, &b));
        assert_stage("mel", i, floats_of(&b));
        assert_stage("cloned", i, floats_of(&voice->latents[i]));
        assert_ok(random_latent(m, 5, i, &b));
        assert_stage("random", i, floats_of(&b));
    }
    buffer_free(&b);
    utter_voice_free(voice);
}

/* ---- Codes ----------------------------------------------------------------------------------- */

/* In runs of `run` codes after a shared prompt. */
static void force_codes(const gpt *g, int run, bool unmasked, buffer *latents, buffer *logits)
{
    const rows codes = random_codes(5, 140, 1, START_CODE);
    decoder_pass pass = { .model = &g->decoder };
    branch prompt = { 0 }, b = { .sequence.unmasked = unmasked };
    assert_ok(gpt_read_prompt(g, &pass, random_rows(3, 1, TINY_WIDTH, 1).values,
                              ids_of(random_codes(4, 70, 1, 255)), &prompt));
    branch_follow(&b, &prompt);
    assert_ok(branch_reserve(&b, pass.model, (int)codes.count));
    buffer_set_size(latents, 0);
    buffer_set_size(logits, 0);
    for (size_t i = 0; i < codes.count; i++) {
        assert_ok(gpt_add_code(g, &b, i ? codes.codes[i - 1] : START_CODE));
        if (b.sequence.rows < run) continue;
        assert_ok(decoder_run(&pass, (branch *[]){ &b }, 1, run, 0));
        assert_ok(buffer_append(latents, pass.states.data, pass.states.size));
        assert_ok(buffer_append(logits, pass.logits.data, pass.logits.size));
    }
    branch_free(&b, pass.model);
    branch_free(&prompt, pass.model);
    decoder_pass_free(&pass);
}

static double mean_divergence(const float *want, const float *got, size_t count)
{
    double sum = 0;
    for (size_t t = 0; t < count; t++, want += CODE_COUNT, got += CODE_COUNT) {
        double totals[2] = { 0 }, weighted = 0;
        for (int i = 0; i < CODE_COUNT; i++) {
            totals[0] += expf(want[i]);
            totals[1] += expf(got[i]);
            weighted += expf(want[i]) * (want[i] - got[i]);
        }
        sum += weighted / totals[0] + log(totals[1] / totals[0]);
    }
    return sum / (double)count;
}

static void the_gpt_in_steps_and_at_once(void **state)
{
    (void)state;
    buffer latents = { 0 }, logits = { 0 }, rough = { 0 };
    for (int run = 1; run <= 140; run *= 140) {
        force_codes(&m->gpt, run, false, &latents, &logits);
        assert_stage("latents", -1, floats_of(&latents));
        assert_stage("logits", -1, floats_of(&logits));
    }
    force_codes(&inside(usual)->gpt, 140, false, &latents, &rough);
    assert_true(mean_divergence(floats_of(&logits).values, floats_of(&rough).values, 140) < 0.01);

    /* The wrong mask or positions would be seen. */
    force_codes(&m->gpt, 140, true, &latents, &logits);
    assert_true(difference("tiny", "latents", -1, floats_of(&latents)) > 0.1);
    gpt shifted = m->gpt;
    shifted.codes.positions = matrix_pick(shifted.codes.positions, 1, 1, 600, 0);
    force_codes(&shifted, 140, false, &latents, &logits);
    assert_true(difference("tiny", "latents", -1, floats_of(&latents)) > 0.1);
    buffer_free(&latents);
    buffer_free(&logits);
    buffer_free(&rough);
}

static void clvp_scores_padded_samples_and_the_best_wins(void **state)
{
    (void)state;
    enum { COUNT = 4 };
    code_sample samples[COUNT];
    for (int i = 0; i < COUNT; i++)
        samples[i] = (code_sample){
            .codes = (int32_t *)random_codes(10 + i, MOST_CODES, 1, START_CODE).codes,
            .count = 100 + 16 * i,
            .stopped = true,
        };
    const tortoise_plan plan = { .most_codes = MOST_CODES, .candidates = COUNT };
    candidate_set set = { m, &REQUEST, &plan, .samples = samples };
    assert_ok(buffer_append(&set.ids, random_codes(4, 70, 1, 255).codes, 70 * sizeof(int32_t)));
    const code_sample *best, *second;
    assert_ok(candidates_choose(&set, &best));

    float scores[COUNT];
    buffer ids = { 0 }, text = { 0 }, speech = { 0 };
    assert_ok(buffer_append(&ids, set.ids.data, set.ids.size));
    assert_ok(buffer_append(&ids, &(int32_t){ 0 }, sizeof(int32_t)));
    assert_ok(clvp_vector(m, TOWER_TEXT, ids_in(&ids), NULL, &text));
    for (int i = 0; i < COUNT; i++) {
        assert_ok(
            clvp_vector(m, TOWER_SPEECH, (id_list){ samples[i].codes, MOST_CODES }, NULL, &speech));
        scores[i] = clvp_score(&text, &speech);
    }
    assert_stage("scores", -1, ((rows){ { scores }, COUNT, 1 }));
    for (int i = 0; i < COUNT; i++)
        assert_true(scores[best - samples] >= scores[i]);

    samples[best - samples].stopped = false;
    assert_ok(candidates_choose(&set, &second));
    assert_ptr_not_equal(second, best);
    buffer_free(&set.ids);
    buffer_free(&ids);
    buffer_free(&text);
    buffer_free(&speech);
}

/* ---- Sound ----------------------------------------------------------------------------------- */

static diffusion *conditioned(const tortoise *of, diffusion_plan plan, int latents)
{
    diffusion *d = keep_until_exit(calloc(1, sizeof *d));
    const buffer voice = { (char *)random_rows(7, 2, TINY_WIDTH, 1).values,
                           2 * sizeof(float) * TINY_WIDTH, 0 };
    assert_ok(diffusion_init(d, of, plan, NULL));
    assert_ok(denoiser_condition(&d->network, random_rows(6, LATENTS, TINY_WIDTH, 1).values,
                                 latents, &voice, plan.guidance > 0));
    return d;
}

static void the_denoiser_with_its_condition_and_without(void **state)
{
    (void)state;
    denoiser *n = &conditioned(m, (diffusion_plan){ 7, .guidance = 2 }, LATENTS)->network;
    const size_t frames = n->frames;
    assert_stage("condition", -1, first_rows(floats_of(&n->conditions), frames * TINY_WIDTH));
    memcpy(n->x.data, random_rows(8, frames, MEL_BANDS, 1).values,
           frames * MEL_BANDS * sizeof(float));
    assert_ok(denoiser_run(n, 4)); /* at the time 2666 */
    for (int i = 0; i < 2; i++) {
        const float *estimate = floats_of(&n->estimates).values + i * frames * 2 * MEL_BANDS;
        assert_stage("estimate", i, ((rows){ { estimate }, frames, 2 * MEL_BANDS }));
    }
    denoiser_free(n);
}

static void the_schedules_and_the_samplers(void **state)
{
    (void)state;
    const int32_t *times = codes_of(reference_stage("tortoise", "tiny", "times")).codes;
    for (const int *steps = (const int[]){ 7, 16, 30, 80, 200, 400, 0 }; *steps;
         times += *steps++) {
        diffusion *d = conditioned(m, (diffusion_plan){ .steps = *steps }, 1);
        assert_memory_equal(d->times, times, *steps * sizeof *times);
        denoiser_free(&d->network);
    }

    static const diffusion_plan plans[] = { { 16, false, 2, 1 },
                                            { 30, false, 0, 0.7f },
                                            { 16, true, 2, 1 } };
    buffer mel = { 0 };
    for (int i = 0; i < (int)COUNT_OF(plans); i++) {
        diffusion *d = conditioned(m, plans[i], 6);
        assert_ok(diffuse(d, &REQUEST, 9, &mel));
        float *x = (float *)mel.data; /* back in the sampler's own range, of -1 to 1 */
        for (size_t k = 0; k < floats_of(&mel).count; k++)
            x[k] = 2 * (x[k] + 11.512925f) / 13.827264f - 1;
        assert_stage("diffused", i, floats_of(&mel));
        denoiser_free(&d->network);
    }
    buffer_free(&mel);
}

static rows by_diffusion(const tortoise *of)
{
    diffusion *d = conditioned(of, (diffusion_plan){ 16, true, 2, 1 }, 6);
    buffer mel = { 0 };
    flow *chain = NULL;
    assert_ok(diffuse(d, &REQUEST, 9, &mel));
    assert_ok(flow_univnet(&chain, of, &mel, 12, NULL));
    const rows samples = all_of(chain);
    denoiser_free(&d->network);
    buffer_free(&mel);
    return samples;
}

static rows by_hifigan(const tortoise *of)
{
    flow *chain = NULL;
    assert_ok(flow_from_array(&chain, random_rows(6, LATENTS, TINY_WIDTH, 1).values, LATENTS,
                              TINY_WIDTH));
    assert_ok(flow_hifigan(&chain, of, random_rows(3, 1, TINY_WIDTH, 1).values,
                           &(flow_setting){ .backend = of->backend }));
    return all_of(chain);
}

static rows by_univnet(const tortoise *of)
{
    buffer mel = { 0 };
    assert_ok(buffer_append(&mel, random_rows(11, 23, MEL_BANDS, 10).values,
                            23 * sizeof(float) * MEL_BANDS));
    flow *chain = NULL;
    assert_ok(flow_univnet(&chain, of, &mel, 12, NULL));
    const rows samples = all_of(chain);
    buffer_free(&mel);
    return samples;
}

static void both_vocoders(void **state)
{
    (void)state;
    const rows fast = by_hifigan(m);
    assert_stage("hifigan", -1, fast);
    assert_stage("univnet", -1, by_univnet(m));
    assert_sounds_alike("HiFi-GAN at auto", fast, by_hifigan(inside(usual)), 30);
    assert_sounds_alike("diffusion at auto", by_diffusion(m), by_diffusion(inside(usual)), 30);
}

/* ---- All of it ------------------------------------------------------------------------------- */

#define QUALITY "preset=fast", "max_mel_tokens=150"

/* The first two are greedy. The others sample by the maker's defaults, with our random numbers. */
static const char *const RUNS[][7] = {
    { GREEDY },
    { GREEDY, QUALITY, "num_autoregressive_samples=1", "diffusion_iterations=3" },
    { NULL },
    { QUALITY, "num_autoregressive_samples=4", "diffusion_iterations=2", "sampler=ddim" },
};

static void both_paths_from_text_to_sound(void **state)
{
    (void)state;
    for (int i = 0; i < (int)COUNT_OF(RUNS); i++)
        assert_true(compare_run(model, "tiny", i, RUNS[i]) < TOLERANCE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_mels_and_both_encoders),
        cmocka_unit_test(the_gpt_in_steps_and_at_once),
        cmocka_unit_test(clvp_scores_padded_samples_and_the_best_wins),
        cmocka_unit_test(the_denoiser_with_its_condition_and_without),
        cmocka_unit_test(the_schedules_and_the_samplers),
        cmocka_unit_test(both_vocoders),
        cmocka_unit_test(both_paths_from_text_to_sound),
    };
    model = open_tortoise(tiny_tortoise(CODES), NULL, UTTER_PRECISION_F32);
    usual = open_tortoise(tiny_tortoise(CODES), NULL, UTTER_PRECISION_AUTO);
    m = inside(model);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    utter_model_close(usual);
    return failed;
}
