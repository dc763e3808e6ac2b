#include "models/tortoise/candidates.h"

#include <stdlib.h>

#include "base/random.h"
#include "models/tortoise/clvp.h"

/* The maker's penalty also falls on the ids that stand in for the prompt. So they come before each
 * sample's codes. */
static const int32_t LEAD[] = { 1, START_CODE };
enum { LEAD_COUNT = COUNT_OF(LEAD) };

enum { CALM_CODE = 83, CALM_RUN = 9 };

void candidates_free(candidate_set *s)
{
    for (int i = 0; s->samples && i < s->plan->candidates; i++) {
        generation_free(&s->samples[i].generation);
        sampler_free(s->samples[i].sampler);
    }
    if (s->model) branch_free(&s->prompt, &s->model->gpt.decoder);
    buffer_free(&s->ids);
    free(s->samples);
    free(s->histories);
}

/* ---- Sampling -------------------------------------------------------------------------------- */

static utter_status start(generation *g)
{
    code_sample *c = (code_sample *)g;
    candidate_set *s = c->set;
    const gpt *network = &s->model->gpt;
    if (s->prompt.position == 0)
        TRY(gpt_read_prompt(network, &s->generator->pass, s->voice, ids_in(&s->ids), &s->prompt));
    branch_follow(g->branches, &s->prompt);
    TRY(sampler_create(CODE_COUNT, &s->plan->sampling, &c->sampler));
    return gpt_add_code(network, g->branches, START_CODE);
}

static utter_status advance(generation *g, const float *latent, float *logits)
{
    code_sample *c = (code_sample *)g;
    const tortoise_plan *plan = c->set->plan;
    logits[START_CODE] = -INFINITY; /* It is no sound, and CLVP has no row for it. */
    distribution d;
    TRY(sampler_filter(c->sampler, logits, c->codes - LEAD_COUNT, LEAD_COUNT + c->count, &d));
    const int32_t code = sampler_draw(d, c->key, c->count);
    c->stopped = code == STOP_CODE;
    if (!c->stopped) c->codes[c->count++] = code;
    if (plan->streams) TRY(generation_emit(g, latent));
    if (!c->stopped && c->count < plan->most_codes)
        return gpt_add_code(&c->set->model->gpt, g->branches, code);
    sampler_free(c->sampler);
    c->sampler = NULL;
    return UTTER_OK;
}

utter_status candidates_queue(candidate_set *s, uint64_t key)
{
    const size_t count = s->plan->candidates, room = LEAD_COUNT + s->plan->most_codes;
    if (!s->samples) s->samples = calloc(count, sizeof *s->samples);
    if (!s->histories) s->histories = calloc(count * room, sizeof *s->histories);
    if (!s->samples || !s->histories) return fail_memory();
    for (size_t i = 0; i < count; i++) {
        code_sample *c = &s->samples[i];
        generation_free(&c->generation);
        *c = (code_sample){
            { s->generator, start, advance, 1, .output_width = s->model->gpt.width },
            s,
            .key = random_key(key, i, 0),
            .codes = s->histories + i * room + LEAD_COUNT,
        };
        for (int k = 0; k < LEAD_COUNT; k++)
            c->codes[k - LEAD_COUNT] = LEAD[k];
        generation_add(&c->generation);
    }
    return UTTER_OK;
}

static int count_over(const candidate_set *s)
{
    int count = 0;
    for (int i = 0; i < s->plan->candidates; i++)
        count += s->samples[i].generation.is_over;
    return count;
}

utter_status candidates_await(candidate_set *s, const char *stage)
{
    const int total = s->plan->candidates;
    for (code_sample *c = s->samples; c < s->samples + total; c++) {
        do {
            if (count_over(s) < total)
                TRY(speech_progress(s->request, stage, count_over(s), total));
            TRY(generation_wait(&c->generation));
        } while (!c->generation.is_over);
    }
    return speech_progress(s->request, stage, total, total);
}

int candidates_stopped(const candidate_set *s)
{
    int count = 0;
    for (int i = 0; i < s->plan->candidates; i++)
        count += s->samples[i].stopped;
    return count;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

/* With the codes of a clip that ends in silence. */
static void pad(const code_sample *c, int length)
{
    static const int32_t ending[] = { 248, 45, 45 }; /* from the last */
    for (int i = c->count; i < length; i++)
        c->codes[i] = CALM_CODE;
    for (int i = 0; c->stopped && i < MIN(length, (int)COUNT_OF(ending)); i++)
        c->codes[length - 1 - i] = ending[i];
}

typedef struct {
    buffer ids, text, speech; /* the text with its stop, and CLVP's two vectors */
} ranking;

/* Among the entrants, which are the samples that ended as *best did. */
static utter_status rank(const candidate_set *s, ranking *r, int entrants, const code_sample **best)
{
    const atomic_bool *cancel = s->request->cancel;
    TRY(speech_progress(s->request, "ranking", 0, entrants));
    TRY(buffer_append(&r->ids, s->ids.data, s->ids.size));
    TRY(buffer_append(&r->ids, &(int32_t){ 0 }, sizeof(int32_t)));
    TRY(clvp_vector(s->model, TOWER_TEXT, ids_in(&r->ids), cancel, &r->text));
    float highest = -INFINITY;
    int done = 0;
    for (const code_sample *c = s->samples; done < entrants; c++) {
        if (c->stopped != (*best)->stopped) continue;
        TRY(clvp_vector(s->model, TOWER_SPEECH, (id_list){ c->codes, s->plan->most_codes }, cancel,
                        &r->speech));
        const float score = clvp_score(&r->text, &r->speech);
        TRY(check_finite(&score, 1));
        if (score > highest) highest = score, *best = c;
        TRY(speech_progress(s->request, "ranking", ++done, entrants));
    }
    return UTTER_OK;
}

utter_status candidates_choose(candidate_set *s, const code_sample **best)
{
    *best = s->samples;
    for (const code_sample *c = s->samples; c < s->samples + s->plan->candidates; c++) {
        pad(c, s->plan->most_codes);
        if (c->stopped && !(*best)->stopped) *best = c;
    }
    const int entrants = (*best)->stopped ? candidates_stopped(s) : s->plan->candidates;
    if (entrants == 1) return UTTER_OK;
    ranking r = { 0 };
    const utter_status status = rank(s, &r, entrants, best);
    buffer_free(&r.ids);
    buffer_free(&r.text);
    buffer_free(&r.speech);
    return status;
}

/* The speech ends where the first long run of calm does. The model is causal, so the padding after
 * that need not run. */
static utter_status run_codes(candidate_set *s, const int32_t *codes, branch *b, int *rows)
{
    const gpt *network = &s->model->gpt;
    branch_follow(b, &s->prompt);
    for (int i = 0, calm = 0; i < s->plan->most_codes; i++) {
        calm = codes[i] == CALM_CODE ? calm + 1 : 0;
        if (calm == CALM_RUN) break;
        TRY(gpt_add_code(network, b, codes[i - 1]));
    }
    *rows = b->sequence.rows;
    TRY(branch_reserve(b, &network->decoder, *rows));
    return decoder_run(&s->generator->pass, &b, 1, *rows, NO_HEAD);
}

utter_status candidates_latents(candidate_set *s, const code_sample *sample, int *rows)
{
    branch b = { 0 };
    const utter_status status = run_codes(s, sample->codes, &b, rows);
    branch_free(&b, &s->model->gpt.decoder);
    return status;
}
