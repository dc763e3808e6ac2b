/* utter perplexity: how well a model predicts a text. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "terminal.h"
#include "tokens.h"

/* The mean and variance of the negative log probabilities so far, by Welford's method. */
typedef struct {
    size_t count;
    double mean, squared_deviations;
} losses;

static void add_loss(losses *l, double loss)
{
    const double step = loss - l->mean;
    l->mean += step / (double)++l->count;
    l->squared_deviations += step * (loss - l->mean);
}

/* The standard error of the mean loss, carried through exp() to first order. NaN for one token. */
static double standard_error(const losses *l)
{
    if (l->count < 2) return NAN;
    return exp(l->mean) * sqrt(l->squared_deviations / (double)(l->count - 1) / (double)l->count);
}

/* A window's first token has no score, so it is the last token of the window before. */
static int score_windows(const utter_model *model, const tokens *all, size_t window, losses *l)
{
    float *scores = malloc(window * sizeof *scores);
    if (!scores) return out_of_memory();
    utter_status status = UTTER_OK;
    progress_show("0 of %zu tokens", all->count - 1);
    while (status == UTTER_OK && l->count + 1 < all->count) {
        const size_t left = all->count - l->count, count = left < window ? left : window;
        status = utter_score(model, all->ids + l->count, count, scores);
        for (size_t i = 0; status == UTTER_OK && i + 1 < count; i++)
            add_loss(l, -scores[i]);
        progress_show("%zu of %zu tokens, perplexity %.4f", l->count, all->count - 1, exp(l->mean));
    }
    free(scores);
    progress_clear();
    return check(status);
}

static int measure(const request *r, const utter_model *model, const tokens *all, measures *m)
{
    const uint32_t longest = utter_model_context_length(model);
    const uint32_t window = r->context ? r->context : longest;
    if (window > longest)
        return misuse("--context is %u, and this model's is %u; give no more", window, longest);
    if (all->count < 2)
        return failure("the text is %s, so there is nothing to predict; give a longer one",
                       all->count ? "one token" : "empty");
    losses l = { 0 };
    TRY(score_windows(model, all, window, &l));
    m->seconds = now() - m->text_given_at;

    printf("perplexity   %.4f", exp(l.mean));
    if (l.count > 1) printf(" +/- %.4f", standard_error(&l));
    printf("\ntokens       %zu scored, in windows of %u\n", l.count, window);
    if (!r->json) return DONE;
    return print_json(r, model, m,
                      "\"perplexity\":%s,\"standard_error\":%s,\"tokens\":%zu,\"context\":%u,"
                      "\"seconds\":%.6f",
                      figure(exp(l.mean)).text, figure(standard_error(&l)).text, l.count, window,
                      m->seconds);
}

static int perplexity(const request *r)
{
    return with_tokens(r, measure);
}

const command perplexity_command = {
    .name = "perplexity",
    .arguments = "-m MODEL [TEXT... | -f FILE] [OPTION]...",
    .summary = "measure how well a model predicts a text",
    .details = "Scores every token but the first of the text, a file or stdin, in windows that\n"
               "overlap by one token. Prints the perplexity and its standard error.\n",
    .takes = TAKES_MODEL | TAKES_TEXT_MODEL | TAKES_TEXT | TAKES_TOKENS | TAKES_SCORING,
    .needs = UTTER_CAN_COMPLETE,
    .run = perplexity,
};
