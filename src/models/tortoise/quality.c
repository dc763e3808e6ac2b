#include "models/tortoise/quality.h"

#include "base/random.h"
#include "models/tortoise/blocks.h"
#include "models/tortoise/clvp.h"
#include "models/tortoise/late.h"
#include "nn/univnet.h"

enum { CALM_CODE = 83, CALM_RUN = 9, SILENT_FRAMES = 10 };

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

static utter_status record_univnet(const tortoise *m, net *n, graph *out[LATE_MAX_GRAPHS])
{
    (void)m;
    TRY(net_begin(n, out));
    const tensor *mel = op_input(n->graph, MEL_BANDS), *noise = op_input(n->graph, UNIVNET_NOISE);
    const bool in_training_file = net_has(n, named("model_g.conv_pre.bias"));
    return net_output(n,
                      nn_univnet(n, in_training_file ? named("model_g") : ROOT_NAME, mel, noise));
}

static const late_network UNIVNET = { LATE_UNIVNET, PART_UNIVNET, record_univnet };

typedef struct {
    flow flow;
    runner *runner;
    size_t left;
} vocoder_flow;

static utter_status read_samples(flow *f, void *samples, size_t wanted, size_t *count)
{
    vocoder_flow *v = (vocoder_flow *)f;
    *count = 0;
    if (v->left) TRY(runner_read(v->runner, 0, samples, MIN(wanted, v->left), count));
    v->left -= *count;
    return UTTER_OK;
}

static void close_vocoder(flow *f)
{
    runner_free(((vocoder_flow *)f)->runner);
}

static utter_status write_noise(void *key, int64_t first, int *count, float *rows)
{
    random_normal(*(const uint64_t *)key, first * UNIVNET_NOISE, (size_t)*count * UNIVNET_NOISE,
                  rows);
    return UTTER_OK;
}

/* The vocoder clicks at the end, so it is given some silence whose sound is not read. */
utter_status quality_vocode(quality_path *q, flow **chain)
{
    const int64_t frames = (int64_t)(q->mel.size / sizeof(float) / MEL_BANDS);
    for (int i = 0; i < SILENT_FRAMES * MEL_BANDS; i++)
        TRY(buffer_append(&q->mel, &(float){ -11.5129f }, sizeof(float)));

    graph *const *univnet;
    TRY(late_graphs(q->model, &UNIVNET, &univnet));
    vocoder_flow *v = flow_append(chain, sizeof *v, (flow){ 1, NULL, read_samples, close_vocoder });
    if (!v) return fail_memory();
    v->left = frames * UNIVNET_HOP;
    TRY(runner_new(*univnet, q->model->backend, q->request->cancel, &v->runner));
    const source inputs[] = { { frames + SILENT_FRAMES, .data = q->mel.data },
                              { frames + SILENT_FRAMES, .read = write_noise,
                                .user = &q->noise_key } };
    return runner_start(v->runner, inputs, false);
}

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
    q->noise_key = random_key(r->seed, piece, DRAW_VOCODER);
    return quality_vocode(q, chain);
}
