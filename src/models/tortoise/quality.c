#include "models/tortoise/quality.h"

#include "base/random.h"
#include "models/tortoise/clvp.h"
#include "models/tortoise/vocoders.h"

enum { CALM_CODE = 83, CALM_RUN = 9 };

void quality_free(quality_path *q)
{
    denoiser_free(&q->diffusion.network);
    buffer_free(&q->text);
    buffer_free(&q->text_vector);
    buffer_free(&q->speech_vector);
    buffer_free(&q->mel);
}

/* ---- Choosing -------------------------------------------------------------------------------- */

/* With the codes of a clip that ends in silence. */
static void pad(const take *t, int length)
{
    static const int32_t ending[] = { 248, 45, 45 }; /* from the last */
    for (int i = t->count; i < length; i++)
        t->codes[i] = CALM_CODE;
    for (int i = 0; t->stopped && i < MIN(length, (int)COUNT_OF(ending)); i++)
        t->codes[length - 1 - i] = ending[i];
}

static utter_status rank(quality_path *q, const take_batch *b, int entrants, const take **best)
{
    const atomic_bool *cancel = q->request->cancel;
    TRY(speech_progress(q->request, "ranking", 0, entrants));
    TRY(clvp_vector(q->model, TOWER_TEXT, ids_in(&q->text), cancel, &q->text_vector));
    float highest = -INFINITY;
    int done = 0;
    for (const take *t = b->takes; done < entrants; t++) {
        if (t->stopped != (*best)->stopped) continue;
        TRY(clvp_vector(q->model, TOWER_SPEECH, (id_list){ t->codes, b->plan->most_codes }, cancel,
                        &q->speech_vector));
        const float score = clvp_score(&q->text_vector, &q->speech_vector);
        TRY(check_finite(&score, 1));
        if (score > highest) highest = score, *best = t;
        TRY(speech_progress(q->request, "ranking", ++done, entrants));
    }
    return UTTER_OK;
}

utter_status quality_choose(quality_path *q, take_batch *b, id_list text, const take **best)
{
    int stopped = 0;
    *best = b->takes;
    for (const take *t = b->takes; t < b->takes + b->plan->candidates; t++) {
        pad(t, b->plan->most_codes);
        if (t->stopped && stopped++ == 0) *best = t;
    }
    const int entrants = stopped ? stopped : b->plan->candidates;
    if (entrants == 1) return UTTER_OK;
    buffer_set_size(&q->text, 0);
    TRY(buffer_append(&q->text, text.at, text.count * sizeof *text.at));
    TRY(buffer_append(&q->text, &(int32_t){ 0 }, sizeof(int32_t)));
    return rank(q, b, entrants, best);
}

/* The speech ends where the first long run of calm does. The model is causal, so the padding after
 * that need not run. */
utter_status quality_latents(take_batch *b, const take *t, int *rows)
{
    sequence *s = b->sequences;
    TRY(gpt_restart(&b->pass, s));
    for (int i = 0, calm = 0; i < b->plan->most_codes; i++) {
        calm = t->codes[i] == CALM_CODE ? calm + 1 : 0;
        if (calm == CALM_RUN) break;
        TRY(gpt_add_code(&b->pass, s, i ? t->codes[i - 1] : START_CODE));
    }
    *rows = s->rows;
    return gpt_run(&b->pass, s, 1);
}

/* ---- Sound ----------------------------------------------------------------------------------- */

utter_status quality_sound(quality_path *q, take_batch *b, const take *t, uint64_t piece,
                           flow **chain)
{
    const speech_request *r = q->request;
    const diffusion_plan plan = b->plan->diffusion;
    diffusion *d = &q->diffusion;
    int rows;
    TRY(speech_progress(r, "latents", 0, 1));
    TRY(quality_latents(b, t, &rows));
    if (!d->plan.steps) TRY(diffusion_init(d, q->model, plan, r->cancel));
    TRY(denoiser_condition(&d->network, (const float *)b->pass.latents.data, rows, q->voice,
                           plan.guidance > 0));
    TRY(speech_progress(r, "latents", 1, 1));
    TRY(diffuse(d, r, random_key(r->seed, piece, DRAW_DIFFUSION), &q->mel));
    return flow_univnet(chain, q->model, &q->mel, random_key(r->seed, piece, DRAW_VOCODER),
                        r->cancel);
}
