/* A text that the caller and a model write in turns: tokens to text, stops, and the turn's end. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/random.h"
#include "load/model.h"
#include "tasks/complete/scores.h"
#include "tasks/complete/stops.h"
#include "tasks/complete/writer.h"

/* Composing shrinks text by no more than this. */
enum { NFC_SHRINK = 4 };

struct utter_completion {
    const language_model *model;
    atomic_bool cancelled;
    first_failure failure;
    utter_completion_facts facts;
    buffer stops;

    token_writer writer;
    int tokens, turn_tokens; /* in the context, and of those the model's in this turn */
    bpe_stream characters;
    buffer held, text; /* what may be the start of a stop; what the last read gave */
    utter_scored_token token;
    size_t scores_given; /* in bytes of the writer's scores */
};

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status check_options(const text_model *m, const utter_complete_options *o)
{
    if (o->flags & ~(uint32_t)(UTTER_TEXT_PLAIN | UTTER_COMPLETE_SEEDED | UTTER_COMPLETE_SCORES |
                               UTTER_COMPLETE_PROMPT_SCORES))
        return fail_flag();
    if (o->top_tokens > UTTER_MOST_TOP_TOKENS)
        return fail(UTTER_EINVAL, "top_tokens is %u; ask for at most %d", o->top_tokens,
                    UTTER_MOST_TOP_TOKENS);
    if (o->logit_bias_count && !o->logit_bias) return fail_null("utter_completion_open");
    for (uint32_t i = 0; i < o->logit_bias_count; i++) {
        const utter_token_value bias = o->logit_bias[i];
        TRY(check_token_ids(m, &bias.id, 1));
        if (!(bias.value < INFINITY))
            return fail(UTTER_EINVAL, "the bias of token %d is %g; give a number, or -INFINITY",
                        bias.id, bias.value);
    }
    return UTTER_OK;
}

static utter_status prepare(utter_completion *c, const utter_model *model,
                            const utter_complete_options *options)
{
    utter_complete_options o;
    TRY(options_read(&o, sizeof o, options, "utter_complete_options"));
    TRY(check_options(model->text, &o));
    c->model = lm_of(model->text);
    c->facts.seed = o.seed || o.flags & UTTER_COMPLETE_SEEDED ? o.seed : random_seed();
    writer_rules rules = {
        .seed = c->facts.seed,
        .flags = o.flags,
        .top = MIN((int)o.top_tokens, model->text->vocabulary),
        .logit_bias = { (const char *)o.logit_bias, o.logit_bias_count * sizeof *o.logit_bias },
    };
    TRY(model_read_settings(model, o.settings, &rules.settings));
    TRY(stops_read(&c->stops, o.stops));
    return writer_init(&c->writer, c->model, &rules, &c->cancelled);
}

static utter_status hand_over(utter_completion *c, utter_status status, utter_completion **out)
{
    if (status == UTTER_OK)
        *out = c;
    else
        utter_completion_free(c);
    return status;
}

utter_status utter_completion_open(const utter_model *model, const utter_complete_options *options,
                                   utter_completion **out)
{
    if (out) *out = NULL;
    if (!model || !out) return fail_null("utter_completion_open");
    TRY(model_require(model, UTTER_CAN_COMPLETE));
    utter_completion *c = calloc(1, sizeof *c);
    return hand_over(c, c ? prepare(c, model, options) : fail_memory(), out);
}

static utter_status require_prompt(const utter_completion *c)
{
    TRY(kept_failure(&c->failure));
    if (c->tokens) return UTTER_OK;
    return fail(UTTER_EINVAL, "there is no prompt yet; call utter_completion_write() first");
}

/* Why the model may write no more in this turn, if that is so. */
static utter_turn_end limit_reached(const utter_completion *c)
{
    if (c->turn_tokens == c->writer.rules.settings.at[SETTING_MAX_TOKENS])
        return UTTER_TURN_MAX_TOKENS;
    return c->tokens == c->model->shared.context ? UTTER_TURN_CONTEXT_FULL : UTTER_TURN_OPEN;
}

static utter_status copy_completion(utter_completion *c, utter_completion *from, uint64_t seed)
{
    c->model = from->model;
    c->facts = from->facts;
    c->facts.seed = seed;
    c->scores_given = from->scores_given;
    c->tokens = from->tokens;
    c->turn_tokens = from->turn_tokens;
    c->characters = from->characters;
    TRY(buffer_append(&c->stops, from->stops.data, from->stops.size));
    TRY(buffer_append(&c->held, from->held.data, from->held.size));
    writer_rules rules = from->writer.rules;
    rules.seed = seed;
    TRY(writer_init(&c->writer, c->model, &rules, &c->cancelled));

    writer_stop(&from->writer, from->tokens);
    TRY(keep_failure(&from->failure, writer_read_prompt(&from->writer)));
    TRY(writer_fork(&c->writer, &from->writer));
    const bool goes_on = c->facts.turn_end == UTTER_TURN_OPEN && !limit_reached(c);
    return goes_on ? writer_resume(&c->writer) : UTTER_OK;
}

utter_status utter_completion_fork(utter_completion *completion, uint64_t seed,
                                   utter_completion **out)
{
    if (out) *out = NULL;
    if (!completion || !out) return fail_null("utter_completion_fork");
    TRY(require_prompt(completion));
    utter_completion *c = calloc(1, sizeof *c);
    return hand_over(c, c ? copy_completion(c, completion, seed) : fail_memory(), out);
}

/* ---- The caller's turn ----------------------------------------------------------------------- */

static utter_status refuse_length(const utter_completion *c, size_t tokens, const char *about)
{
    return fail(
        UTTER_ELIMIT,
        "the text has %s%zu tokens, and the model's context of %d has room for %d; shorten it",
        about, tokens, c->model->shared.context, c->model->shared.context - c->tokens);
}

/* Follows the caller's addition to the writer's tokens, which is undone if it does not fit. */
static utter_status start_turn(utter_completion *c)
{
    const text_model *m = &c->model->shared;
    buffer *tokens = &c->writer.tokens;
    if (tokens->size == 0)
        return fail(UTTER_EEMPTY, "the prompt is empty; give some text to continue");
    const size_t added = tokens->size / sizeof(int32_t) - c->tokens;
    if (added > (size_t)(m->context - c->tokens)) {
        buffer_set_size(tokens, c->tokens * sizeof(int32_t));
        return refuse_length(c, added, "");
    }

    c->writer.turn_start = c->tokens += (int)added;
    c->facts.prompt_tokens += added;
    c->facts.turn_end = UTTER_TURN_OPEN;
    c->turn_tokens = 0;
    if (added) {
        c->characters = (bpe_stream){ 0 };
        buffer_set_size(&c->held, 0);
    }
    return UTTER_OK;
}

utter_status utter_completion_write(utter_completion *completion, const char *text, size_t bytes)
{
    utter_completion *c = completion;
    if (!c || (!text && bytes)) return fail_null("utter_completion_write");
    TRY(kept_failure(&c->failure));
    const text_model *m = &c->model->shared;
    const size_t at_least = bytes / (NFC_SHRINK * c->model->longest_token);
    if (at_least > (size_t)m->context) return refuse_length(c, at_least, "at least ");

    writer_stop(&c->writer, c->tokens);
    const bool has_special_tokens = !(c->writer.rules.flags & UTTER_TEXT_PLAIN);
    if (bytes)
        TRY((c->tokens ? bpe_encode : bpe_encode_start)(m->tokenizer, text, bytes,
                                                        has_special_tokens, &c->writer.tokens));
    return start_turn(c);
}

utter_status utter_completion_write_tokens(utter_completion *completion, const int32_t *ids,
                                           size_t count)
{
    utter_completion *c = completion;
    if (!c || (!ids && count)) return fail_null("utter_completion_write_tokens");
    TRY(kept_failure(&c->failure));
    if (count > (size_t)c->model->shared.context) return refuse_length(c, count, "");
    TRY(check_token_ids(&c->model->shared, ids, count));

    writer_stop(&c->writer, c->tokens);
    TRY(buffer_append(&c->writer.tokens, ids, count * sizeof *ids));
    return start_turn(c);
}

/* ---- The model's turn ------------------------------------------------------------------------ */

static utter_status step(utter_completion *c)
{
    int32_t id;
    const double start = seconds_now();
    TRY(writer_next(&c->writer, &id));
    *(c->turn_tokens ? &c->facts.new_seconds : &c->facts.prompt_seconds) += seconds_now() - start;
    c->facts.new_steps += c->turn_tokens > 0;

    if (lm_is_end_token(c->model, id)) {
        writer_stop(&c->writer, c->tokens);
        c->writer.ended_at = c->tokens;
        c->facts.turn_end = UTTER_TURN_END_TOKEN;
        return UTTER_OK;
    }
    c->tokens++;
    c->turn_tokens++;
    c->facts.new_tokens++;
    size_t size;
    const char *bytes = bpe_token_bytes(c->model->shared.tokenizer, id, &size);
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

static utter_status score_prompt(utter_completion *c)
{
    const double start = seconds_now();
    TRY(writer_read_prompt(&c->writer));
    c->facts.prompt_seconds += seconds_now() - start;
    return UTTER_OK;
}

static utter_status read_some(utter_completion *c)
{
    if (c->writer.rules.flags & UTTER_COMPLETE_PROMPT_SCORES && !c->writer.is_writing)
        TRY(score_prompt(c));
    while (c->text.size == 0 && c->facts.turn_end == UTTER_TURN_OPEN) {
        if (c->cancelled) return fail(UTTER_ECANCELLED, "cancelled");
        c->facts.turn_end = limit_reached(c);
        if (c->facts.turn_end == UTTER_TURN_OPEN) TRY(step(c));
        TRY(release_text(c));
    }
    if (c->facts.turn_end != UTTER_TURN_OPEN) writer_stop(&c->writer, c->tokens);
    return UTTER_OK;
}

utter_status utter_completion_read(utter_completion *completion, const char **text, size_t *bytes)
{
    utter_completion *c = completion;
    if (text) *text = "";
    if (bytes) *bytes = 0;
    if (!c || !text || !bytes) return fail_null("utter_completion_read");
    TRY(require_prompt(c));

    buffer_set_size(&c->text, 0);
    TRY(keep_failure(&c->failure, read_some(c)));
    *text = buffer_text(&c->text);
    *bytes = c->text.size;
    return UTTER_OK;
}

const utter_scored_token *utter_completion_token(utter_completion *completion)
{
    utter_completion *c = completion;
    if (!c) return NULL;
    buffer *all = &c->writer.scores;
    if (c->scores_given == all->size) {
        buffer_set_size(all, c->scores_given = 0);
        return NULL;
    }
    const utter_token_value *scores = (const utter_token_value *)(all->data + c->scores_given);
    const uint32_t top = c->writer.rules.top;
    c->scores_given += (1 + top) * sizeof *scores;
    c->token = (utter_scored_token){ scores->id, scores->value, scores + 1,
                                     isnan(scores->value) ? 0 : top };
    return &c->token;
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
    writer_free(&c->writer);
    buffer_free(&c->stops);
    buffer_free(&c->held);
    buffer_free(&c->text);
    free(c);
}
