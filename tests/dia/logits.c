#include "dia/logits.h"

#include <math.h>
#include <string.h>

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
    branch b = { .sequence = n->unguided.sequence };
    if (text) {
        buffer tokens = { 0 };
        transformer_pass encoder;
        assert_ok(dia_tokens(text, &tokens));
        assert_ok(transformer_pass_init(&encoder, &n->encoder, NULL));
        assert_ok(dia_encode_text(n, &encoder, tokens.data, (int)tokens.size, &b));
        transformer_pass_free(&encoder);
        buffer_free(&tokens);
    }

    const rows ids = random_codes(41, FED_ROWS, c->channels, c->vocabulary);
    const size_t width = (size_t)c->channels * c->vocabulary;
    float *logits = kept_rows(FED_ROWS, (int)width);
    decoder_pass pass = { .model = &n->decoder };
    assert_ok(branch_reserve(&b, pass.model, FED_ROWS));
    for (size_t row = 0; row < FED_ROWS; row += at_once) {
        for (size_t i = row; i < row + at_once; i++)
            assert_ok(dia_add_row(n, &b, ids.codes + i * c->channels));
        assert_ok(decoder_run(&pass, (branch *[]){ &b }, 1, at_once, 0));
        memcpy(logits + row * width, pass.logits.data, pass.logits.size);
    }
    branch_free(&b, pass.model);
    decoder_pass_free(&pass);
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
