#include "models/valle/sampling.h"

#include <float.h>
#include <stdlib.h>

#include "base/random.h"
#include "models/valle/script.h"

enum { FEWEST_AFTER_MIN_P = 32, MOST_DIGITS = 10 };

/* ---- One choice ------------------------------------------------------------------------------ */

static void add_moments(moments *m, const float *values, size_t count)
{
    m->count += (double)count;
    for (size_t i = 0; i < count; i++) {
        m->sum += values[i];
        m->squares += (double)values[i] * values[i];
    }
}

static double deviation(const moments *m)
{
    return sqrt(fmax(0, m->squares - m->sum * m->sum / m->count) / (m->count - 1));
}

/* At 0 the maker skips guidance, and at 1 guidance changes nothing. */
static int branches_for(const valle_guide *g)
{
    return g->strength != 0 && g->strength != 1 ? 2 : 1;
}

/* Moves `count` logits away from the `count` that follow them, and towards their old spread. */
static void apply_guide(valle_guide *g, float *logits, size_t count)
{
    if (branches_for(g) == 1) return;
    const float *unguided = logits + count;
    add_moments(&g->plain, logits, count);
    for (size_t i = 0; i < count; i++)
        logits[i] = unguided[i] + (logits[i] - unguided[i]) * g->strength;
    add_moments(&g->guided, logits, count);

    const double spread = deviation(&g->guided),
                 ratio = spread > 0 ? deviation(&g->plain) / spread : 1;
    const float factor = (float)(g->rescale * ratio + (1 - g->rescale));
    for (size_t i = 0; i < count; i++)
        logits[i] *= factor;
}

/* Divides the logit of each code that `level` has in the first `seen` frames, by more the further
 * that frame is from the end of all. */
static void penalise_repeats(const valle_filters *f, valle_frames all, int seen, int level,
                             float *logits)
{
    for (int t = 0; f->repetition_penalty != 1 && t < seen; t++) {
        float *logit = &logits[all.codes[t * VALLE_LEVELS + level]];
        const float distance =
            f->repetition_decay == 0 ? 1 : powf((float)(all.count - t), f->repetition_decay);
        *logit = fmaxf(-FLT_MAX, fminf(*logit / (f->repetition_penalty * distance), FLT_MAX));
    }
}

utter_status valle_chooser_init(valle_chooser *c, const valle_filters *filters)
{
    *c = (valle_chooser){ .filters = *filters };
    const sampler_settings settings = { 1, filters->top_k, filters->top_p, .repeat_penalty = 1 };
    TRY(sampler_create(VALLE_CODES, &settings, &c->samplers[0]));
    return sampler_create(VALLE_CODES + 1, &settings, &c->samplers[1]);
}

void valle_chooser_free(valle_chooser *c)
{
    sampler_free(c->samplers[0]);
    sampler_free(c->samplers[1]);
}

static int count_within(const float *logits, int count, double distance)
{
    float highest = -INFINITY;
    for (int i = 0; i < count; i++)
        highest = MAX(highest, logits[i]);
    int within = 0;
    for (int i = 0; i < count; i++)
        within += logits[i] >= highest - distance;
    return within;
}

/* How many of the likeliest the two filters by distance leave. */
static int count_survivors(const valle_filters *f, const float *logits, int count)
{
    int left = count;
    if (f->min_p > 0) left = MAX(FEWEST_AFTER_MIN_P, count_within(logits, count, -logf(f->min_p)));
    if (!f->top_sigma) return left;
    moments all = { 0 };
    add_moments(&all, logits, count);
    return MIN(left, MAX(1, count_within(logits, count, deviation(&all))));
}

utter_status valle_choose(valle_chooser *c, float *logits, int count, valle_draw draw,
                          candidate *out)
{
    sampler *s = c->samplers[count - VALLE_CODES];
    const int survivors = count_survivors(&c->filters, logits, count);
    if (survivors < count) TRY(sampler_shortlist(s, survivors, logits, logits));
    distribution d;
    TRY(sampler_filter(s, logits, NULL, 0, &d));
    *out = sampler_likeliest(d);
    if (draw.temperature == 0) return UTTER_OK;
    sampler_reheat(s, draw.temperature, &d);
    out->id = sampler_draw(d, draw.key, draw.index);
    return UTTER_OK;
}

/* ---- The codes of a phrase ---------------------------------------------------------------------
 */

static valle_draw draws_for(const valle_run *r, int head, float temperature)
{
    return (valle_draw){ temperature, random_key(r->seed, r->number, head), 0 };
}

/* Guidance leads away from a second branch, which has no phonemes or prompt. */
static valle_context context_of(const valle_run *r, int branch_index)
{
    static const int32_t no_text[] = { VALLE_BEGIN, VALLE_END };
    if (branch_index == 0) return r->context;
    return (valle_context){ no_text, COUNT_OF(no_text), .language = r->context.language };
}

static utter_status start_frames(generation *g)
{
    const valle_run *r = (valle_run *)g;
    for (int i = 0; i < g->branch_count; i++)
        TRY(valle_lay_prefix(&g->branches[i], &r->task->network->checkpoint, context_of(r, i), 0));
    return UTTER_OK;
}

static utter_status draw_frame(generation *g, const float *states, float *logits)
{
    (void)states;
    valle_run *r = (valle_run *)g;
    const valle_rules *rules = &r->task->rules;
    const valle_frames so_far = valle_frames_of(&r->codes);
    apply_guide(&r->guide, logits, VALLE_CODES + 1);
    /* The maker takes a history of one frame for a NAR pass, in which that frame is spared. */
    if (so_far.count > 1) penalise_repeats(&rules->filters, so_far, so_far.count, 0, logits);
    logits[VALLE_STOP] /= powf((float)so_far.count + 1, rules->filters.length_penalty);

    valle_draw draw = draws_for(r, 0, rules->first_temperature);
    draw.index = so_far.count;
    candidate code;
    TRY(valle_choose(&r->chooser, logits, VALLE_CODES + 1, draw, &code));
    if (code.id == VALLE_STOP) return UTTER_OK;
    TRY(buffer_append(&r->codes, (int32_t[VALLE_LEVELS]){ code.id }, VALLE_FRAME_BYTES));
    TRY(generation_emit(g, &code.id));
    const matrix *table = &r->task->network->checkpoint.tables[TABLE_AR];
    for (int i = 0; so_far.count + 1 < rules->most_frames && i < g->branch_count; i++)
        TRY(branch_add_token(&g->branches[i], table, code.id));
    return UTTER_OK;
}

utter_status valle_run_init(valle_run *r, valle_task *task, valle_context context, uint64_t seed,
                            uint64_t number)
{
    const valle_guide guide = { task->rules.strength, .rescale = task->rules.rescale };
    *r = (valle_run){
        { &task->generator, start_frames, draw_frame, branches_for(&guide), .output_width = 1 },
        task,
        context,
        seed,
        number,
        .guide = guide,
    };
    return valle_chooser_init(&r->chooser, &task->rules.filters);
}

void valle_run_free(valle_run *r)
{
    generation_free(&r->generation);
    valle_chooser_free(&r->chooser);
    buffer_free(&r->codes);
    buffer_free(&r->scores);
}

/* Reads a generation of at most `most` ids to its end. `stage` is for progress. */
static utter_status read_ids(generation *g, int most, const speech_request *r, const char *stage)
{
    size_t count = 1;
    for (int done = 0; count; done++) {
        if (done < most) TRY(speech_progress(r, stage, done, 0));
        TRY(generation_read(g, &(int32_t){ 0 }, 1, &count));
    }
    return UTTER_OK;
}

utter_status valle_await_frames(valle_run *r)
{
    return read_ids(&r->generation, r->task->rules.most_frames, r->task->request, "frames");
}

/* Logits for every frame of the result: [frames][VALLE_CODES]. Each row sees all the others, so no
 * cache can be kept, and the pass is too long to share. */
static utter_status run_whole(valle_run *r, int level, float strength, float **logits)
{
    const valle_network *n = r->task->network;
    decoder_pass *pass = &r->task->generator.pass;
    const valle_frames output = valle_frames_of(&r->codes);
    valle_guide guide = { strength, .rescale = r->task->rules.rescale };
    branch branches[MOST_BRANCHES] = { 0 };
    utter_status status = UTTER_OK;
    for (int i = 0; status == UTTER_OK && i < branches_for(&guide); i++)
        status = valle_lay_whole(&branches[i], &n->checkpoint, context_of(r, i), level, output);
    if (status == UTTER_OK)
        status = decoder_run(pass, (branch *[]){ branches, branches + 1 }, branches_for(&guide),
                             output.count, level ? level : HEAD_DEMASK);
    for (int i = 0; i < MOST_BRANCHES; i++)
        branch_free(&branches[i], &n->decoder);
    TRY(status);
    *logits = (float *)pass->logits.data;
    apply_guide(&guide, *logits, (size_t)output.count * VALLE_CODES);
    return UTTER_OK;
}

/* From 0 to 1, rounded as PyTorch's linspace: a count can fall on a whole number. */
static float time_of(int step, int steps)
{
    const float stride = steps > 1 ? 1 / (float)(steps - 1) : 0;
    return step < MAX(1, steps / 2) ? stride * (float)step
                                    : fmaf(-stride, (float)(steps - 1 - step), 1);
}

int valle_mask_count(const valle_rules *r, int step, int frames)
{
    const double angle = time_of(step, r->steps) * (float)M_PI / 2;
    const double share = cos(angle) + (r->remasks ? 0.5 / r->steps : 0);
    return MAX(1, MIN((int)(share * frames), frames - step));
}

/* A score is a candidate whose id is its frame. */
static int least_sure_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->probability != b->probability) return a->probability < b->probability ? -1 : 1;
    return a->id - b->id;
}

static utter_status demask_step(valle_run *run, int step, int frames)
{
    const valle_rules *r = &run->task->rules;
    int32_t *codes = (int32_t *)run->codes.data;
    candidate *scores = (candidate *)run->scores.data;
    qsort(scores, frames, sizeof *scores, least_sure_first);
    for (int i = valle_mask_count(r, step, frames); i-- > 0;)
        codes[scores[i].id * VALLE_LEVELS] = VALLE_MASK;

    float *logits;
    TRY(run_whole(run, 0, MAX(r->strength, r->weakest_guidance), &logits));
    for (int t = 0; t < frames; t++, codes += VALLE_LEVELS, logits += VALLE_CODES) {
        const bool masked = *codes == VALLE_MASK;
        valle_draw draw = draws_for(
            run, HEAD_DEMASK, masked ? r->first_temperature * (1 - time_of(step, r->steps)) : 0);
        draw.index = (uint64_t)step * frames + t;
        candidate code = { 0, 1 };
        if (masked || !r->keeps_frames)
            TRY(valle_choose(&run->chooser, logits, VALLE_CODES, draw, &code));
        if (masked) *codes = code.id;
        scores[t] = (candidate){ t, code.probability };
    }
    return UTTER_OK;
}

utter_status valle_demask(valle_run *run, int frames)
{
    for (int t = 0; t < frames; t++) {
        TRY(buffer_append(&run->codes, (int32_t[VALLE_LEVELS]){ VALLE_MASK }, VALLE_FRAME_BYTES));
        TRY(buffer_append(&run->scores, &(candidate){ t, 1 }, sizeof(candidate)));
    }
    for (int step = 0; step < run->task->rules.steps; step++) {
        TRY(speech_progress(run->task->request, "demasking", step, run->task->rules.steps));
        TRY(demask_step(run, step, frames));
    }
    return UTTER_OK;
}

utter_status valle_fill_levels(valle_run *run)
{
    const valle_frames output = valle_frames_of(&run->codes);
    const int levels = run->task->network->checkpoint.config.levels;
    for (int level = 1; output.count && level < levels; level++) {
        float *logits;
        TRY(speech_progress(run->task->request, "levels", level, levels));
        TRY(run_whole(run, level, run->task->rules.strength, &logits));
        valle_draw draw = draws_for(run, level, run->task->rules.later_temperature);
        for (int t = 0; t < output.count; t++, draw.index++, logits += VALLE_CODES) {
            candidate code;
            penalise_repeats(&run->task->rules.filters, output, t, level - 1, logits);
            TRY(valle_choose(&run->chooser, logits, VALLE_CODES, draw, &code));
            ((int32_t *)run->codes.data)[t * VALLE_LEVELS + level] = code.id;
        }
    }
    return UTTER_OK;
}

/* ---- Digits and phonemes, which are greedy --------------------------------------------------- */

typedef struct {
    generation generation; /* first, so that the pointers convert */
    const matrix *table;
    int32_t stop;
    int left; /* ids that it may still give */
} greedy_run;

static utter_status take_likeliest(generation *g, const float *states, float *logits)
{
    (void)states;
    greedy_run *r = (greedy_run *)g;
    const int count = decoder_outputs(g->owner->pass.model, g->head);
    TRY(check_finite(logits, count));
    const int32_t id = likeliest_id(logits, count);
    if (id == r->stop) return UTTER_OK;
    TRY(generation_emit(g, &id));
    return --r->left ? branch_add_token(g->branches, r->table, id) : UTTER_OK;
}

static greedy_run greedy_run_of(valle_task *task, valle_table table, int head, int32_t stop,
                                int most)
{
    return (greedy_run){ { &task->generator, NULL, take_likeliest, 1, head, .output_width = 1 },
                         &task->network->checkpoint.tables[table],
                         stop,
                         most };
}

static utter_status read_digits(greedy_run *r, int64_t *number)
{
    int32_t digits[MOST_DIGITS];
    size_t count;
    TRY(branch_add_token(r->generation.branches, r->table, 0));
    generation_add(&r->generation);
    TRY(generation_read(&r->generation, digits, MOST_DIGITS, &count));
    *number = 0;
    for (size_t i = 0; i < count; i++)
        *number = 10 * *number + digits[i];
    return UTTER_OK;
}

utter_status valle_predict_length(valle_task *task, const valle_context *c, int64_t *frames)
{
    greedy_run r = greedy_run_of(task, TABLE_LENGTH, HEAD_LENGTH, VALLE_LENGTH_STOP, MOST_DIGITS);
    utter_status status =
        valle_lay_prefix(r.generation.branches, &task->network->checkpoint, *c, 0);
    if (status == UTTER_OK) status = read_digits(&r, frames);
    generation_free(&r.generation);
    return status;
}

utter_status valle_hear_symbols(valle_task *task, valle_frames recording, int language, int most,
                                buffer *symbols)
{
    greedy_run r = greedy_run_of(task, TABLE_TEXT, HEAD_TEXT, VALLE_END, most);
    branch *b = r.generation.branches;
    generation_add(&r.generation);
    utter_status status = valle_lay_recording(b, &task->network->checkpoint, recording, language);
    if (status == UTTER_OK) status = branch_add_token(b, r.table, VALLE_BEGIN);
    if (status == UTTER_OK) status = read_ids(&r.generation, most, task->request, "phonemes");
    const buffer *ids = &r.generation.output;
    if (status == UTTER_OK) status = buffer_append(symbols, ids->data, ids->size);
    generation_free(&r.generation);
    return status;
}
