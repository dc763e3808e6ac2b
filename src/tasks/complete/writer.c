#include "tasks/complete/writer.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "tasks/complete/scores.h"

/* The cache of a prompt's whole pages, which forks read and none writes. */
struct shared_prefix {
    branch branch;
    atomic_int users;
};

static const int32_t *tokens_of(const token_writer *w)
{
    return (const int32_t *)w->tokens.data;
}

static int token_count(const token_writer *w)
{
    return (int)(w->tokens.size / sizeof(int32_t));
}

/* Adds the tokens up to `end` that a branch has not had. The cache comes first, since it is far
 * larger than their rows and may be refused. */
static utter_status add_tokens(const token_writer *w, branch *b, int end)
{
    TRY(branch_reserve(b, &w->model->decoder, end - b->sequence.prefix_rows));
    return lm_add_tokens(w->model, b, tokens_of(w) + b->position, end - b->position);
}

/* ---- The generation -------------------------------------------------------------------------- */

static utter_status start(generation *g)
{
    const token_writer *w = (token_writer *)g;
    return add_tokens(w, g->branches, token_count(w));
}

/* OpenAI's two penalties, which count only what the model has written in this turn. */
static void penalise(const token_writer *w, float *logits)
{
    const float presence = (float)w->rules.settings.at[SETTING_PRESENCE_PENALTY];
    const float frequency = (float)w->rules.settings.at[SETTING_FREQUENCY_PENALTY];
    const int32_t *first = tokens_of(w) + w->turn_start, *end = tokens_of(w) + token_count(w);
    for (const int32_t *id = first; id < end; id++) {
        logits[*id] -= frequency + (w->is_present[*id] ? 0 : presence);
        w->is_present[*id] = true;
    }
    for (const int32_t *id = first; id < end; id++)
        w->is_present[*id] = false;
}

static void ban(float *logits, const int32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        logits[ids[i]] = -INFINITY;
}

static utter_status choose(token_writer *w, float *logits, int32_t *id)
{
    const language_model *m = w->model;
    const int count = token_count(w);
    const utter_token_value *bias = (const utter_token_value *)w->logit_bias.data;
    for (size_t i = 0; i < w->logit_bias.size / sizeof *bias; i++)
        logits[bias[i].id] += bias[i].value;
    penalise(w, logits);
    ban(logits, (const int32_t *)m->textless.data, m->textless.size / sizeof(int32_t));
    if (count - w->turn_start < w->rules.settings.at[SETTING_MIN_TOKENS] || count == w->ended_at)
        ban(logits, m->shared.end_tokens, m->shared.end_token_count);

    return sampler_choose(w->sampler, logits, tokens_of(w), count, random_key(w->rules.seed, 0, 0),
                          id);
}

/* A row of the output is a token's scores, of which only the id need be set. */
static utter_status advance(generation *g, const float *state, float *logits)
{
    token_writer *w = (token_writer *)g;
    const language_model *m = w->model;
    const int count = token_count(w), written = count - w->turn_start;
    lm_restore_centre(m, state, logits);
    if (w->raw_logits) memcpy(w->raw_logits, logits, m->shared.vocabulary * sizeof *logits);

    int32_t id;
    TRY(choose(w, logits, &id));
    utter_token_value scores[1 + UTTER_MOST_TOP_TOKENS] = { { .id = id } };
    if (w->raw_logits)
        TRY(score_token(w->raw_logits, m->shared.vocabulary, id, w->rules.top, scores));
    if (lm_is_end_token(m, id)) return generation_emit(g, scores);
    TRY(buffer_append(&w->tokens, &id, sizeof id));
    TRY(generation_emit(g, scores));
    if (written + 1 == w->rules.settings.at[SETTING_MAX_TOKENS] || count + 1 == m->shared.context)
        return UTTER_OK;
    return lm_add_tokens(m, g->branches, &id, 1);
}

/* ---- The writer ------------------------------------------------------------------------------ */

utter_status writer_init(token_writer *w, const language_model *m, const writer_rules *rules,
                         const atomic_bool *cancel)
{
    const setting_values *settings = &rules->settings;
    w->generator = generator_of(m->scheduler, cancel, 1);
    w->generator.prefill_chunk = (int)settings->at[SETTING_BATCH_SIZE];
    w->generation =
        (generation){ &w->generator,       start, advance, 1, .output_width = 2 * (1 + rules->top),
                      .keeps_caches = true };
    w->model = m;
    w->rules = *rules;
    TRY(buffer_append(&w->logit_bias, rules->logit_bias.data, rules->logit_bias.size));
    w->rules.logit_bias.data = w->logit_bias.data;
    if (rules->flags & UTTER_COMPLETE_SCORES) {
        w->raw_logits = malloc(m->shared.vocabulary * sizeof *w->raw_logits);
        if (!w->raw_logits) return fail_memory();
    }
    const sampler_settings sampling = {
        .temperature = (float)settings->at[SETTING_TEMPERATURE],
        .top_k = (size_t)settings->at[SETTING_TOP_K],
        .top_p = (float)settings->at[SETTING_TOP_P],
        .repeat_penalty = (float)settings->at[SETTING_REPETITION_PENALTY],
        .repeat_window = (size_t)settings->at[SETTING_REPEAT_LAST_N],
        .min_p = (float)settings->at[SETTING_MIN_P],
    };
    TRY(sampler_create(m->shared.vocabulary, &sampling, &w->sampler));
    w->is_present = calloc(m->shared.vocabulary, sizeof *w->is_present);
    return w->is_present ? UTTER_OK : fail_memory();
}

void writer_free(token_writer *w)
{
    if (!w->model) return;
    generation_free(&w->generation);
    generator_free(&w->generator);
    if (w->prefix && --w->prefix->users == 0) {
        branch_free(&w->prefix->branch, &w->model->decoder);
        free(w->prefix);
    }
    sampler_free(w->sampler);
    free(w->is_present);
    free(w->raw_logits);
    buffer_free(&w->logit_bias);
    buffer_free(&w->scores);
    buffer_free(&w->tokens);
}

static void join_steps(token_writer *w)
{
    if (!w->is_writing) generation_add(&w->generation);
    w->is_writing = true;
}

utter_status writer_resume(token_writer *w)
{
    join_steps(w);
    return generation_resume(&w->generation);
}

utter_status writer_next(token_writer *w, int32_t *id)
{
    utter_token_value scores[1 + UTTER_MOST_TOP_TOKENS];
    join_steps(w);
    TRY(generation_read(&w->generation, scores, 1, &(size_t){ 0 }));
    decoder_pass_free(&w->generator.pass); /* Only the prompt needed it. */
    *id = scores[0].id;
    if (!w->raw_logits) return UTTER_OK;
    return buffer_append(&w->scores, scores, (1 + w->rules.top) * sizeof *scores);
}

/* The last token is left for the next turn to read again, which needs its logits. */
void writer_stop(token_writer *w, int count)
{
    if (!w->is_writing) return;
    w->is_writing = false;
    generation_stop(&w->generation);
    buffer_set_size(&w->tokens, count * sizeof(int32_t));

    branch *b = w->generation.branches;
    branch_drop_rows(b);
    b->sequence.past = MIN(b->sequence.past, count - 1 - b->sequence.prefix_rows);
    b->position = b->sequence.prefix_rows + b->sequence.past;
}

/* ---- Prompts and forks ----------------------------------------------------------------------- */

static utter_status read_tokens(token_writer *w, branch *b, int end)
{
    if (w->rules.flags & UTTER_COMPLETE_PROMPT_SCORES) {
        TRY(branch_reserve(b, &w->model->decoder, end - b->sequence.prefix_rows));
        return score_tokens(w->model, &w->generator.pass, b, tokens_of(w) + b->position,
                            end - b->position, w->rules.top, &w->scores);
    }
    TRY(add_tokens(w, b, end));
    return decoder_prefill(&w->generator.pass, b, w->generator.prefill_chunk, 0);
}

static utter_status read_prefix(token_writer *w, int end)
{
    if (!(w->prefix = calloc(1, sizeof *w->prefix))) return fail_memory();
    w->prefix->users = 1;
    TRY(read_tokens(w, &w->prefix->branch, end));
    branch_follow(w->generation.branches, &w->prefix->branch);
    return UTTER_OK;
}

utter_status writer_read_prompt(token_writer *w)
{
    branch *b = w->generation.branches;
    const int last = token_count(w) - 1;
    if (w->rules.flags & UTTER_COMPLETE_PROMPT_SCORES && !w->has_read) {
        const utter_token_value first[1 + UTTER_MOST_TOP_TOKENS] = { { *tokens_of(w), NAN } };
        TRY(buffer_append(&w->scores, first, (1 + w->rules.top) * sizeof *first));
    }
    w->has_read = true;
    if (b->position == 0 && last >= CACHE_STEP) TRY(read_prefix(w, last - last % CACHE_STEP));
    TRY(read_tokens(w, b, last));
    decoder_pass_free(&w->generator.pass);
    return UTTER_OK;
}

utter_status writer_fork(token_writer *w, const token_writer *from)
{
    if ((w->prefix = from->prefix)) w->prefix->users++;
    TRY(buffer_append(&w->scores, from->scores.data, from->scores.size));
    w->has_read = true;
    w->turn_start = from->turn_start;
    w->ended_at = from->ended_at;
    TRY(buffer_append(&w->tokens, from->tokens.data, from->tokens.size));
    return branch_fork(w->generation.branches, &w->model->decoder, from->generation.branches);
}
