#include "models/valle/tasks.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "models/valle/script.h"

enum { FRAME_BYTES = VALLE_LEVELS * sizeof(int32_t), MOST_DIGITS = 10 };

utter_status valle_job_init(valle_job *j, const valle_network *n, const speech_request *request,
                            const valle_rules *rules)
{
    *j = (valle_job){ request, .rules = *rules };
    TRY(valle_pass_init(&j->pass, n, request->cancel));
    return valle_chooser_init(&j->chooser, &rules->filters);
}

void valle_job_free(valle_job *j)
{
    valle_pass_free(&j->pass);
    valle_chooser_free(&j->chooser);
    buffer_free(&j->codes);
    buffer_free(&j->scores);
}

static valle_draw draws_for(const valle_job *j, int head, float temperature)
{
    return (valle_draw){ temperature, random_key(j->request->seed, j->piece, head), 0 };
}

/* Starts the sequences of a pass. `output` is NULL for one that goes on step by step. */
static utter_status lay_out(valle_job *j, const valle_context *c, int level, const valle_guide *g,
                            const valle_frames *output)
{
    static const int32_t no_text[] = { VALLE_BEGIN, VALLE_END };
    const valle_context contexts[] = { *c,
                                       { no_text, COUNT_OF(no_text), .language = c->language } };
    valle_pass_restart(&j->pass);
    for (int i = 0; i <= valle_guides(g); i++) {
        TRY(valle_lay_prefix(&j->pass.layout, &contexts[i], level));
        if (output) TRY(valle_lay_output(&j->pass.layout, *output, level));
    }
    return UTTER_OK;
}

/* Logits for every frame of the result: [frames][VALLE_CODES]. */
static utter_status run_whole(valle_job *j, const valle_context *c, int level, float strength,
                              float **logits)
{
    const valle_frames output = valle_frames_of(&j->codes);
    valle_guide guide = { strength, .rescale = j->rules.rescale };
    TRY(lay_out(j, c, level, &guide, &output));
    TRY(valle_run_whole(&j->pass, level ? level : HEAD_DEMASK, output.count, logits));
    valle_apply_guide(&guide, *logits, (size_t)output.count * VALLE_CODES);
    return UTTER_OK;
}

/* ---- Level 0, frame by frame ----------------------------------------------------------------- */

/* The maker takes a history of one frame for a NAR pass, in which that frame is spared. */
static void penalise(const valle_filters *f, valle_frames so_far, float *logits)
{
    if (so_far.count > 1) valle_penalise_repeats(f, so_far, so_far.count, 0, logits);
    logits[VALLE_STOP] /= powf((float)so_far.count + 1, f->length_penalty);
}

utter_status valle_sample_frames(valle_job *j, const valle_context *c)
{
    const valle_rules *r = &j->rules;
    valle_guide guide = { r->strength, .rescale = r->rescale };
    valle_draw draw = draws_for(j, 0, r->first_temperature);
    buffer_set_size(&j->codes, 0);
    TRY(lay_out(j, c, 0, &guide, NULL));
    for (int t = 0; t < r->most_frames; t++, draw.index++) {
        float *logits;
        candidate code;
        TRY(speech_progress(j->request, "frames", t, 0));
        TRY(valle_step(&j->pass, 0, &logits));
        valle_apply_guide(&guide, logits, VALLE_CODES + 1);
        penalise(&r->filters, valle_frames_of(&j->codes), logits);
        TRY(valle_choose(&j->chooser, logits, VALLE_CODES + 1, draw, &code));
        if (code.id == VALLE_STOP) break;
        TRY(buffer_append(&j->codes, (int32_t[VALLE_LEVELS]){ code.id }, FRAME_BYTES));
        for (int i = 0; i < j->pass.layout.count; i++)
            TRY(valle_lay_token(&j->pass.layout, i, TABLE_AR, code.id));
    }
    return UTTER_OK;
}

/* ---- Level 0, by demasking ------------------------------------------------------------------- */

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

static utter_status demask_step(valle_job *j, const valle_context *c, int step, int frames)
{
    const valle_rules *r = &j->rules;
    int32_t *codes = (int32_t *)j->codes.data;
    candidate *scores = (candidate *)j->scores.data;
    qsort(scores, frames, sizeof *scores, least_sure_first);
    for (int i = valle_mask_count(r, step, frames); i-- > 0;)
        codes[scores[i].id * VALLE_LEVELS] = VALLE_MASK;

    float *logits;
    TRY(run_whole(j, c, 0, MAX(r->strength, r->weakest_guidance), &logits));
    for (int t = 0; t < frames; t++, codes += VALLE_LEVELS, logits += VALLE_CODES) {
        const bool masked = *codes == VALLE_MASK;
        valle_draw draw = draws_for(
            j, HEAD_DEMASK, masked ? r->first_temperature * (1 - time_of(step, r->steps)) : 0);
        draw.index = (uint64_t)step * frames + t;
        candidate code = { 0, 1 };
        if (masked || !r->keeps_frames)
            TRY(valle_choose(&j->chooser, logits, VALLE_CODES, draw, &code));
        if (masked) *codes = code.id;
        scores[t] = (candidate){ t, code.probability };
    }
    return UTTER_OK;
}

utter_status valle_demask(valle_job *j, const valle_context *c, int frames)
{
    buffer_set_size(&j->codes, 0);
    buffer_set_size(&j->scores, 0);
    for (int t = 0; t < frames; t++) {
        TRY(buffer_append(&j->codes, (int32_t[VALLE_LEVELS]){ VALLE_MASK }, FRAME_BYTES));
        TRY(buffer_append(&j->scores, &(candidate){ t, 1 }, sizeof(candidate)));
    }
    for (int step = 0; step < j->rules.steps; step++) {
        TRY(speech_progress(j->request, "demasking", step, j->rules.steps));
        TRY(demask_step(j, c, step, frames));
    }
    return UTTER_OK;
}

/* ---- The other levels ------------------------------------------------------------------------ */

utter_status valle_fill_levels(valle_job *j, const valle_context *c)
{
    const valle_frames output = valle_frames_of(&j->codes);
    const int levels = j->pass.network->checkpoint.config.levels;
    for (int level = 1; output.count && level < levels; level++) {
        float *logits;
        TRY(speech_progress(j->request, "levels", level, levels));
        TRY(run_whole(j, c, level, j->rules.strength, &logits));
        valle_draw draw = draws_for(j, level, j->rules.later_temperature);
        for (int t = 0; t < output.count; t++, draw.index++, logits += VALLE_CODES) {
            candidate code;
            valle_penalise_repeats(&j->rules.filters, output, t, level - 1, logits);
            TRY(valle_choose(&j->chooser, logits, VALLE_CODES, draw, &code));
            ((int32_t *)j->codes.data)[t * VALLE_LEVELS + level] = code.id;
        }
    }
    return UTTER_OK;
}

/* ---- Digits and phonemes, which are greedy --------------------------------------------------- */

/* Feeds *id, and replaces it by the likeliest to follow. */
static utter_status follow(valle_job *j, valle_table table, int head, int32_t *id)
{
    float *logits;
    TRY(valle_lay_token(&j->pass.layout, 0, table, *id));
    TRY(valle_step(&j->pass, head, &logits));
    const int count = j->pass.network->checkpoint.heads[head].outputs;
    *id = 0;
    for (int i = 1; i < count; i++)
        if (logits[i] > logits[*id]) *id = i;
    return check_finite(logits, count);
}

utter_status valle_predict_length(valle_job *j, const valle_context *c, int64_t *frames)
{
    TRY(lay_out(j, c, 0, &(valle_guide){ 0 }, NULL));
    *frames = 0;
    for (int32_t digit = 0, count = 0; count < MOST_DIGITS; count++) {
        TRY(follow(j, TABLE_LENGTH, HEAD_LENGTH, &digit));
        if (digit == VALLE_LENGTH_STOP) break;
        *frames = 10 * *frames + digit;
    }
    return UTTER_OK;
}

utter_status valle_hear_symbols(valle_job *j, valle_frames recording, int language, int most,
                                buffer *symbols)
{
    valle_pass_restart(&j->pass);
    TRY(valle_lay_recording(&j->pass.layout, recording, language));
    for (int32_t id = VALLE_BEGIN, count = 0; count < most; count++) {
        TRY(speech_progress(j->request, "phonemes", count, 0));
        TRY(follow(j, TABLE_TEXT, HEAD_TEXT, &id));
        if (id == VALLE_END) break;
        TRY(buffer_append(symbols, &id, sizeof id));
    }
    return UTTER_OK;
}
