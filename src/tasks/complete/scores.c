#include "tasks/complete/scores.h"

#include "generate/sampler.h"
#include "load/model.h"

/* Enough rows to repay a pass over the weights, and few enough that their logits stay small. */
enum { SCORED_ROWS = 48 };

utter_status check_token_ids(const text_model *m, const int32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] < 0 || ids[i] >= m->vocabulary)
            return fail(UTTER_EINVAL, "%d is not a token of this model; give ids from 0 to %d",
                        ids[i], m->vocabulary - 1);
    return UTTER_OK;
}

/* Among equal logits the lower id ranks first. */
static void find_top(const float *logits, int vocabulary, int top, utter_token_value *best)
{
    for (int32_t id = 0; top && id < vocabulary; id++) {
        if (id >= top && logits[id] <= best[top - 1].value) continue;
        int at = MIN(id, top - 1);
        for (; at > 0 && best[at - 1].value < logits[id]; at--)
            best[at] = best[at - 1];
        best[at] = (utter_token_value){ id, logits[id] };
    }
}

utter_status score_token(const float *logits, int vocabulary, int32_t id, int top,
                         utter_token_value *scores)
{
    const double total = log_sum_exp(logits, vocabulary);
    scores[0] = (utter_token_value){ id, logits[id] };
    find_top(logits, vocabulary, top, scores + 1);
    for (int i = 0; i <= top; i++) {
        scores[i].value = (float)(scores[i].value - total);
        if (!isfinite(scores[i].value))
            return fail(UTTER_EFORMAT, "the model's output is not finite; check its weights, or "
                                       "try the precision f32");
    }
    return UTTER_OK;
}

utter_status score_tokens(const language_model *m, decoder_pass *pass, branch *b,
                          const int32_t *ids, int count, int top, buffer *scores)
{
    const int vocabulary = m->shared.vocabulary;
    for (int first = 0; first < count; first += SCORED_ROWS) {
        const int rows = MIN(SCORED_ROWS, count - first);
        TRY(lm_logits(m, pass, b, ids + first, rows));
        const float *logits = (const float *)pass->logits.data;
        for (int i = first; i < first + rows; i++, logits += vocabulary) {
            utter_token_value own[1 + UTTER_MOST_TOP_TOKENS];
            TRY(score_token(logits, vocabulary, ids[i + 1], top, own));
            TRY(buffer_append(scores, own, (1 + top) * sizeof *own));
        }
    }
    return UTTER_OK;
}

utter_status utter_score(const utter_model *model, const int32_t *ids, size_t count,
                         float *log_probabilities)
{
    if (!model || !ids || !log_probabilities) return fail_null("utter_score");
    TRY(model_require(model, UTTER_CAN_COMPLETE));
    const text_model *m = model->text;
    if (count < 2 || count > (size_t)m->context)
        return fail(count < 2 ? UTTER_EINVAL : UTTER_ELIMIT,
                    "%zu tokens cannot be scored at once; give from 2 to %d", count, m->context);
    TRY(check_token_ids(m, ids, count));

    decoder_pass pass = { .model = &lm_of(m)->decoder };
    branch b = { 0 };
    buffer scores = { 0 };
    const utter_status status = score_tokens(lm_of(m), &pass, &b, ids, (int)count - 1, 0, &scores);
    for (size_t i = 0; i < scores.size / sizeof(utter_token_value); i++)
        log_probabilities[i] = ((const utter_token_value *)scores.data)[i].value;
    buffer_free(&scores);
    branch_free(&b, pass.model);
    decoder_pass_free(&pass);
    return status;
}
