/* The loop that every text model shares: feed, sample, decode, and watch for the turn's end. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/random.h"
#include "load/model.h"
#include "nn/sampler.h"
#include "tasks/complete/stops.h"

/* Composing shrinks text by no more than this. */
enum { NFC_SHRINK = 4 };

struct utter_completion {
    const text_family *family;
    const text_model *model;
    text_state *state;
    atomic_bool cancelled;
    first_failure failure;
    utter_completion_facts facts;

    bool plain;
    int max_tokens, min_tokens, batch_size;
    float presence_penalty, frequency_penalty;
    buffer stops;

    sampler *sampler;
    float *logits;        /* [vocabulary], after the last token fed */
    buffer textless;      /* int32_t: ids that are never chosen */
    bool *present;        /* [vocabulary]; all false between steps */
    size_t longest_token; /* in bytes */

    buffer tokens; /* int32_t: the whole context */
    int fed;       /* of those, how many the model has read */
    int turn_tokens;
    int ended_at; /* where the end token last came; asked to go on from there, the model must */

    bpe_stream characters;
    buffer held, text; /* what may be the start of a stop; what the last read gave */
};

static int token_count(const utter_completion *c)
{
    return (int)(c->tokens.size / sizeof(int32_t));
}

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status survey_tokens(utter_completion *c)
{
    for (int32_t id = 0; id < c->model->vocabulary; id++) {
        size_t size;
        bpe_token_bytes(c->model->tokenizer, id, &size);
        if (size == 0) TRY(buffer_append(&c->textless, &id, sizeof id));
        c->longest_token = MAX(c->longest_token, size);
    }
    return UTTER_OK;
}

static utter_status prepare(utter_completion *c, const utter_model *model,
                            const utter_complete_options *options)
{
    utter_complete_options o;
    setting_values set;
    TRY(options_read(&o, sizeof o, options, "utter_complete_options"));
    if (o.flags & ~(uint32_t)(UTTER_TEXT_PLAIN | UTTER_COMPLETE_SEEDED)) return fail_flag();
    TRY(model_read_settings(model, o.settings, &set));
    TRY(stops_read(&c->stops, o.stops));

    c->facts.seed = o.seed || o.flags & UTTER_COMPLETE_SEEDED ? o.seed : random_seed();
    c->plain = o.flags & UTTER_TEXT_PLAIN;
    c->max_tokens = (int)set.at[SETTING_MAX_TOKENS];
    c->min_tokens = (int)set.at[SETTING_MIN_TOKENS];
    c->batch_size = (int)set.at[SETTING_BATCH_SIZE];
    c->presence_penalty = (float)set.at[SETTING_PRESENCE_PENALTY];
    c->frequency_penalty = (float)set.at[SETTING_FREQUENCY_PENALTY];
    const sampler_settings sampling = {
        .temperature = (float)set.at[SETTING_TEMPERATURE],
        .top_k = (size_t)set.at[SETTING_TOP_K],
        .top_p = (float)set.at[SETTING_TOP_P],
        .repeat_penalty = (float)set.at[SETTING_REPETITION_PENALTY],
        .repeat_window = (size_t)set.at[SETTING_REPEAT_LAST_N],
    };
    TRY(sampler_create(c->model->vocabulary, &sampling, &c->sampler));
    c->logits = malloc(c->model->vocabulary * sizeof *c->logits);
    c->present = calloc(c->model->vocabulary, sizeof *c->present);
    if (!c->logits || !c->present) return fail_memory();
    TRY(survey_tokens(c));
    return c->family->begin(c->model, &c->cancelled, &c->state);
}

utter_status utter_completion_open(const utter_model *model, const utter_complete_options *options,
                                   utter_completion **out)
{
    if (out) *out = NULL;
    if (!model || !out) return fail_null("utter_completion_open");
    TRY(model_require(model, UTTER_CAN_COMPLETE));
    utter_completion *c = calloc(1, sizeof *c);
    if (!c) return fail_memory();
    c->family = model->family->text;
    c->model = model->text;
    const utter_status status = prepare(c, model, options);
    if (status == UTTER_OK)
        *out = c;
    else
        utter_completion_free(c);
    return status;
}

/* ---- The caller's turn ----------------------------------------------------------------------- */

static utter_status refuse_length(const utter_completion *c, size_t tokens, const char *about)
{
    return fail(
        UTTER_ELIMIT,
        "the text has %s%zu tokens, and the model's context of %d has room for %d; shorten it",
        about, tokens, c->model->context, c->model->context - token_count(c));
}

utter_status utter_completion_write(utter_completion *completion, const char *text, size_t bytes)
{
    utter_completion *c = completion;
    if (!c || (!text && bytes)) return fail_null("utter_completion_write");
    TRY(kept_failure(&c->failure));
    const int before = token_count(c);
    const size_t room = c->model->context - before;
    const size_t at_least = bytes / (NFC_SHRINK * c->longest_token);
    if (at_least > (size_t)c->model->context) return refuse_length(c, at_least, "at least ");

    if (bytes)
        TRY((before ? bpe_encode : bpe_encode_start)(c->model->tokenizer, text, bytes, !c->plain,
                                                     &c->tokens));
    if (c->tokens.size == 0)
        return fail(UTTER_EEMPTY, "the prompt is empty; give some text to continue");
    const size_t added = token_count(c) - before;
    if (added > room) {
        buffer_set_size(&c->tokens, before * sizeof(int32_t));
        return refuse_length(c, added, "");
    }

    c->facts.prompt_tokens += added;
    c->facts.turn_end = UTTER_TURN_OPEN;
    c->turn_tokens = 0;
    if (added) {
        c->characters = (bpe_stream){ 0 };
        buffer_set_size(&c->held, 0);
    }
    return UTTER_OK;
}

/* ---- The model's turn ------------------------------------------------------------------------ */

static bool is_end_token(const text_model *m, int32_t id)
{
    for (int i = 0; i < m->end_token_count; i++)
        if (id == m->end_tokens[i]) return true;
    return false;
}

/* OpenAI's two penalties, which count only what the model has written in this turn. */
static void penalize(utter_completion *c, const int32_t *written)
{
    for (int i = 0; i < c->turn_tokens; i++) {
        const int32_t id = written[i];
        c->logits[id] -= c->frequency_penalty + (c->present[id] ? 0 : c->presence_penalty);
        c->present[id] = true;
    }
    for (int i = 0; i < c->turn_tokens; i++)
        c->present[written[i]] = false;
}

static utter_status choose(utter_completion *c, int32_t *id)
{
    const int32_t *tokens = (const int32_t *)c->tokens.data;
    const int count = token_count(c);
    while (c->fed < count) {
        const int rows = MIN(c->batch_size, count - c->fed);
        TRY(c->family->feed(c->state, tokens + c->fed, rows, c->fed + rows == count, c->logits));
        c->fed += rows;
    }

    penalize(c, tokens + count - c->turn_tokens);
    for (size_t i = 0; i < c->textless.size / sizeof(int32_t); i++)
        c->logits[((const int32_t *)c->textless.data)[i]] = -INFINITY;
    const bool may_end = c->turn_tokens >= c->min_tokens && count != c->ended_at;
    for (int i = 0; !may_end && i < c->model->end_token_count; i++)
        c->logits[c->model->end_tokens[i]] = -INFINITY;

    distribution choices;
    TRY(sampler_filter(c->sampler, c->logits, tokens, count, &choices));
    *id = sampler_draw(choices, random_key(c->facts.seed, 0, 0), count);
    return UTTER_OK;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The end token stays out of the context, where it would tell the model to forget the text. */
static utter_status step(utter_completion *c)
{
    int32_t id;
    const double start = seconds_now();
    TRY(choose(c, &id));
    *(c->turn_tokens ? &c->facts.new_seconds : &c->facts.prompt_seconds) += seconds_now() - start;
    c->facts.new_steps += c->turn_tokens > 0;

    if (is_end_token(c->model, id)) {
        c->facts.turn_end = UTTER_TURN_END_TOKEN;
        c->ended_at = token_count(c);
        return UTTER_OK;
    }
    TRY(buffer_append(&c->tokens, &id, sizeof id));
    c->turn_tokens++;
    c->facts.new_tokens++;
    size_t size;
    const char *bytes = bpe_token_bytes(c->model->tokenizer, id, &size);
    return bpe_stream_add(&c->characters, bytes, size, &c->held);
}

/* Moves to c->text what can no longer be part of a stop. What follows a stop, and part of a
 * character, wait in case the next turn goes on from them. */
static utter_status release_text(utter_completion *c)
{
    size_t stop_size, clear = stops_clear_length(&c->stops, &c->held, &stop_size);
    if (stop_size)
        c->facts.turn_end = UTTER_TURN_STOP_TEXT;
    else if (c->facts.turn_end != UTTER_TURN_OPEN)
        clear = c->held.size;

    TRY(buffer_append(&c->text, buffer_text(&c->held), clear));
    const size_t rest = c->held.size - clear - stop_size;
    if (rest) memmove(c->held.data, c->held.data + clear + stop_size, rest);
    buffer_set_size(&c->held, rest);
    return UTTER_OK;
}

static utter_status read_some(utter_completion *c)
{
    while (c->text.size == 0 && c->facts.turn_end == UTTER_TURN_OPEN) {
        if (c->cancelled) return fail(UTTER_ECANCELLED, "cancelled");
        if (c->turn_tokens == c->max_tokens)
            c->facts.turn_end = UTTER_TURN_MAX_TOKENS;
        else if (token_count(c) == c->model->context)
            c->facts.turn_end = UTTER_TURN_CONTEXT_FULL;
        else
            TRY(step(c));
        TRY(release_text(c));
    }
    return UTTER_OK;
}

utter_status utter_completion_read(utter_completion *completion, const char **text, size_t *bytes)
{
    utter_completion *c = completion;
    if (text) *text = "";
    if (bytes) *bytes = 0;
    if (!c || !text || !bytes) return fail_null("utter_completion_read");
    TRY(kept_failure(&c->failure));
    if (c->tokens.size == 0)
        return fail(UTTER_EINVAL, "there is no prompt yet; call utter_completion_write() first");

    buffer_set_size(&c->text, 0);
    TRY(keep_failure(&c->failure, read_some(c)));
    *text = buffer_text(&c->text);
    *bytes = c->text.size;
    return UTTER_OK;
}

const utter_completion_facts *utter_completion_report(const utter_completion *completion)
{
    return &completion->facts;
}

void utter_completion_cancel(utter_completion *completion)
{
    if (completion) completion->cancelled = true;
}

void utter_completion_free(utter_completion *completion)
{
    utter_completion *c = completion;
    if (!c) return;
    if (c->state) c->family->end(c->state);
    sampler_free(c->sampler);
    free(c->logits);
    free(c->present);
    buffer_free(&c->stops);
    buffer_free(&c->textless);
    buffer_free(&c->tokens);
    buffer_free(&c->held);
    buffer_free(&c->text);
    free(c);
}
