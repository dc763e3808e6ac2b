/* The check of a text model: how many bits it needs for a byte of plain English. Unlike a token's
 * perplexity, that figure does not depend on the tokenizer. */
#include "tasks/check/checker.h"

/* pythia-70m needs 0.9. Guessing evenly among its tokens needs 3.4. */
#define MOST_BITS 2.0

static const char PROSE[] =
    "The town lies on a river, at the foot of the mountains. In the morning the children walk to "
    "school, and their parents go to work. Most of the people who live there have known each other "
    "for many years. When the weather is good, they like to sit outside and talk about the news of "
    "the day. In the winter it is too cold for that, so they stay at home and read books. There is "
    "not much to do in the evening, but nobody wants to live anywhere else.";

utter_status check_prediction(utter_checker *c)
{
    int32_t ids[sizeof PROSE];
    float log_probabilities[sizeof PROSE];
    size_t count, bytes;
    TRY(utter_tokenize(c->model, PROSE, sizeof PROSE - 1, 0, ids, COUNT_OF(ids), &count));
    count = MIN(count, MIN(COUNT_OF(ids), utter_model_context_length(c->model)));
    TRY(utter_score(c->model, ids, count, log_probabilities));
    TRY(utter_detokenize(c->model, ids + 1, count - 1, NULL, 0, &bytes));

    double loss = 0;
    for (size_t i = 0; i + 1 < count; i++)
        loss -= log_probabilities[i];
    judge(c, loss / M_LN2 / (double)bytes, MOST_BITS);
    return buffer_printf(&c->draft,
                         "%.2f bits for a byte of English prose, and up to %.0f pass; perplexity "
                         "%.4g over %zu tokens",
                         c->finding.value, MOST_BITS, exp(loss / (double)(count - 1)), count - 1);
}
