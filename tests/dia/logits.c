#include "dia/logits.h"

#include <math.h>

#include "load/model.h"
#include "models/dia/script.h"

enum { FED_ROWS = 80, COLUMN_STEP = 7 };

const dia_network *network_of(const utter_model *model)
{
    return &((const dia *)model->speech)->network;
}

rows fed_logits(const utter_model *model, const char *text, int at_once)
{
    const dia_network *n = network_of(model);
    const dia_config *c = &n->checkpoint.config;
    dia_pass pass;
    assert_ok(dia_pass_init(&pass, n, NULL));
    buffer tokens = { 0 };
    kv_cache *context = NULL;
    if (text) assert_ok(dia_tokens(text, &tokens));
    if (text) assert_ok(dia_encode_text(&pass, tokens.data, (int)tokens.size, &context));
    sequence s = { at_once, .context = text ? context : n->blank,
                   .context_rows = text ? (int)tokens.size : 1 };
    assert_ok(transformer_cache(&n->decoder, &s.cache));

    const rows ids = random_codes(41, FED_ROWS, c->channels, c->vocabulary);
    const size_t width = (size_t)c->channels * c->vocabulary;
    float *logits = kept_rows(FED_ROWS, (int)width);
    for (size_t row = 0; row < FED_ROWS; row += at_once)
        assert_ok(dia_feed(&pass, &s, 1, ids.codes + row * c->channels, logits + row * width));

    model->backend->cache_free(model->backend, s.cache);
    model->backend->cache_free(model->backend, context);
    buffer_free(&tokens);
    dia_pass_free(&pass);
    return (rows){ { logits }, FED_ROWS, (int)width };
}

double worst_error(rows logits, const char *model, const char *stage)
{
    static const size_t kept[] = { 0, 1, 17, 79 };
    const reference want = reference_stage("dia", model, stage);
    assert_int_equal(want.count, COUNT_OF(kept) * DIV_UP(logits.width, COLUMN_STEP));
    double worst = 0;
    for (size_t i = 0; i < want.count; i++) {
        const size_t at = kept[i / want.columns] * logits.width + i % want.columns * COLUMN_STEP;
        require(isfinite(logits.values[at]));
        worst = fmax(worst, fabsf(want.values[i] - logits.values[at]));
    }
    return worst;
}

static double log_sum(const float *logits, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += exp((double)logits[i]);
    return log(sum);
}

double mean_divergence(rows want, rows got, int vocabulary)
{
    const size_t count = want.count * want.width / vocabulary;
    double total = 0;
    for (size_t row = 0; row < count; row++) {
        const float *p = want.values + row * vocabulary, *q = got.values + row * vocabulary;
        const double p_sum = log_sum(p, vocabulary), q_sum = log_sum(q, vocabulary);
        for (int i = 0; i < vocabulary; i++)
            total += exp(p[i] - p_sum) * (p[i] - p_sum - q[i] + q_sum);
    }
    return total / (double)count;
}
