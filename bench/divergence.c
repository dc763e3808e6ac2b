/* divergence MODEL FILE TOKENS: the mean KL divergence of `auto` from f32 over a text's first
 * tokens, as JSON. It reads whole rows of logits, which utter.h does not give. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "generate/language_model.h"
#include "load/model.h"

enum { CHUNK = 128, MOST_BYTES = 1 << 16 };

typedef struct {
    utter_model *model;
    decoder_pass pass;
    branch branch;
} reader;

static void check(utter_status status)
{
    if (status == UTTER_OK) return;
    fprintf(stderr, "%s\n", utter_last_error());
    exit(1);
}

static void open_reader(reader *r, const char *path, utter_precision precision)
{
    const utter_model_options options = { sizeof options, .precision = precision };
    check(utter_model_open(path, &options, &r->model));
    r->pass.model = &lm_of(r->model->text)->decoder;
}

static const float *logits_of(reader *r, const int32_t *ids, int count)
{
    check(lm_logits(lm_of(r->model->text), &r->pass, &r->branch, ids, count));
    return (const float *)r->pass.logits.data;
}

static double log_sum(const float *logits, size_t count)
{
    float top = logits[0];
    for (size_t i = 0; i < count; i++)
        top = MAX(top, logits[i]);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += expf(logits[i] - top);
    return top + log(sum);
}

static double divergence(const float *p, const float *q, size_t count)
{
    const double p_sum = log_sum(p, count), q_sum = log_sum(q, count);
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += expf((float)(p[i] - p_sum)) * ((p[i] - p_sum) - (q[i] - q_sum));
    return total;
}

int main(int argc, char **argv)
{
    static char text[MOST_BYTES];
    static int32_t ids[MOST_BYTES];
    static reader exact, rounded;
    FILE *file = argc == 4 ? fopen(argv[2], "rb") : NULL;
    if (!file) return fprintf(stderr, "usage: divergence MODEL FILE TOKENS\n"), 2;
    size_t count = fread(text, 1, sizeof text - 1, file);
    fclose(file);

    open_reader(&exact, argv[1], UTTER_PRECISION_F32);
    open_reader(&rounded, argv[1], UTTER_PRECISION_AUTO);
    check(utter_tokenize(exact.model, text, count, 0, ids, COUNT_OF(ids), &count));
    count = MIN(count, MIN(strtoul(argv[3], NULL, 10), utter_model_context_length(exact.model)));

    const size_t vocabulary = utter_model_vocabulary_size(exact.model);
    double total = 0;
    for (size_t at = 0; at < count; at += CHUNK) {
        const int rows = (int)MIN(CHUNK, count - at);
        const float *p = logits_of(&exact, ids + at, rows),
                    *q = logits_of(&rounded, ids + at, rows);
        for (int row = 0; row < rows; row++)
            total += divergence(p + row * vocabulary, q + row * vocabulary, vocabulary);
    }
    printf("{\"tokens\":%zu,\"divergence\":%g}\n", count, total / (double)count);
    return 0;
}
