/* A text model's tokens and their probabilities. */
#include <string.h>

#include "generate/language_model.h"
#include "load/model.h"

/* Enough rows to repay a pass over the weights, and few enough that their logits stay small. */
enum { SCORED_ROWS = 48 };

uint32_t utter_model_context_length(const utter_model *model)
{
    return model->text ? model->text->context : 0;
}

uint32_t utter_model_vocabulary_size(const utter_model *model)
{
    return model->text ? model->text->vocabulary : 0;
}

utter_status utter_tokenize(const utter_model *model, const char *text, size_t bytes,
                            uint32_t flags, int32_t *ids, size_t capacity, size_t *count)
{
    if (count) *count = 0;
    if (!model || (!text && bytes) || (!ids && capacity) || !count)
        return fail_null("utter_tokenize");
    if (flags & ~(uint32_t)UTTER_TEXT_PLAIN) return fail_flag();
    TRY(model_require(model, UTTER_CAN_TOKENIZE));

    buffer all = { 0 };
    const utter_status status =
        bpe_encode_start(model->text->tokenizer, text ? text : "", bytes, !flags, &all);
    *count = all.size / sizeof *ids;
    if (*count && capacity) memcpy(ids, all.data, MIN(*count, capacity) * sizeof *ids);
    buffer_free(&all);
    return status;
}

const char *utter_token_bytes(const utter_model *model, int32_t id, size_t *bytes)
{
    *bytes = 0;
    return model->text ? bpe_token_bytes(model->text->tokenizer, id, bytes) : "";
}

static float log_probability(const float *logits, int count, int32_t id)
{
    float largest = logits[0];
    for (int i = 1; i < count; i++)
        largest = MAX(largest, logits[i]);
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += expf(logits[i] - largest);
    return (float)(logits[id] - largest - log(sum));
}

static utter_status score(const language_model *m, decoder_pass *pass, branch *b,
                          const int32_t *ids, int rows, float *results)
{
    const int vocabulary = m->shared.vocabulary;
    for (int first = 0; first < rows; first += SCORED_ROWS) {
        const int count = MIN(SCORED_ROWS, rows - first);
        TRY(lm_logits(m, pass, b, ids + first, count));
        const float *logits = (const float *)pass->logits.data;
        for (int i = first; i < first + count; i++) {
            results[i] =
                log_probability(logits + (size_t)(i - first) * vocabulary, vocabulary, ids[i + 1]);
            if (!isfinite(results[i]))
                return fail(UTTER_EFORMAT, "the model's output is not finite; check its weights, "
                                           "or try the precision f32");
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
    for (size_t i = 0; i < count; i++)
        if (ids[i] < 0 || ids[i] >= m->vocabulary)
            return fail(UTTER_EINVAL, "%d is not a token of this model; give ids from 0 to %d",
                        ids[i], m->vocabulary - 1);

    decoder_pass pass = { .model = &lm_of(m)->decoder };
    branch b = { 0 };
    const utter_status status = score(lm_of(m), &pass, &b, ids, (int)count - 1, log_probabilities);
    branch_free(&b, pass.model);
    decoder_pass_free(&pass);
    return status;
}
