#include "codecs/acestep/fsq.h"

#include <math.h>

enum { BATCH = 64 };

typedef struct {
    flow flow;
    const fsq *q;
} fsq_flow;

/* A soft clamp to a little over 1, so that the outer digits can be reached, and then a hard one. */
static int digit_of(float y, int levels)
{
    const float steps = (float)(levels - 1), bound = 1 + 1 / steps;
    const float clamped = fminf(fmaxf(bound * tanhf(y / bound), -1), 1);
    return (int)floorf(steps * (clamped + 1) / 2 + 0.5f);
}

static utter_status code_of(const fsq *q, const float *y, int32_t *code)
{
    *code = 0;
    for (int d = q->digits - 1; d >= 0; d--) {
        if (!isfinite(y[d]))
            return fail(UTTER_EFORMAT, "the tokenizer's numbers overflowed; check that the "
                                       "latents come from ACE-Step's VAE");
        *code = *code * q->levels[d] + digit_of(y[d], q->levels[d]);
    }
    return UTTER_OK;
}

static void values_of(const fsq *q, int32_t code, float *values)
{
    for (int d = 0; d < q->digits; code /= q->levels[d++])
        values[d] = (float)(code % q->levels[d]) * (2 / (float)(q->levels[d] - 1)) - 1;
}

static utter_status read_codes(flow *f, void *rows, size_t wanted, size_t *count)
{
    const fsq *q = ((fsq_flow *)f)->q;
    float y[BATCH * FSQ_MAX_DIGITS];
    size_t got = BATCH;
    for (*count = 0; *count < wanted && got == BATCH; *count += got) {
        TRY(f->input->read(f->input, y, MIN(BATCH, wanted - *count), &got));
        for (size_t i = 0; i < got; i++)
            TRY(code_of(q, y + i * q->digits, (int32_t *)rows + *count + i));
    }
    return UTTER_OK;
}

static utter_status read_values(flow *f, void *rows, size_t wanted, size_t *count)
{
    const fsq *q = ((fsq_flow *)f)->q;
    int32_t codes[BATCH];
    size_t got = BATCH;
    for (*count = 0; *count < wanted && got == BATCH; *count += got) {
        TRY(f->input->read(f->input, codes, MIN(BATCH, wanted - *count), &got));
        for (size_t i = 0; i < got; i++)
            values_of(q, codes[i], (float *)rows + (*count + i) * q->digits);
    }
    return UTTER_OK;
}

static utter_status append(flow **chain, const fsq *q, flow description)
{
    fsq_flow *f = flow_append(chain, sizeof *f, description);
    if (!f) return fail_memory();
    f->q = q;
    return UTTER_OK;
}

utter_status flow_fsq_codes(flow **chain, const fsq *q)
{
    return append(chain, q, (flow){ 1, .read = read_codes });
}

utter_status flow_fsq_values(flow **chain, const fsq *q)
{
    return append(chain, q, (flow){ q->digits, .read = read_values });
}
