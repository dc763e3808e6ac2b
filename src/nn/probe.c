#include "nn/probe.h"

#include <math.h>

#include "base/random.h"

/* Keyed by the place in `out`, so that two calls give different values. */
utter_status probe_noise(size_t count, float deviation, buffer *out)
{
    TRY(buffer_reserve(out, count * sizeof(float)));
    float *values = (float *)(out->data + out->size);
    random_normal(random_key(1, out->size, 0), 0, count, values);
    for (size_t i = 0; i < count; i++)
        values[i] *= deviation;
    buffer_set_size(out, out->size + count * sizeof *values);
    return UTTER_OK;
}

utter_status probe_ids(size_t count, int limit, buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        const int32_t id = (int32_t)(random_key(1, out->size, 0) % (uint64_t)limit);
        TRY(buffer_append(out, &id, sizeof id));
    }
    return UTTER_OK;
}

/* A two-pole resonance with a gain of 1 at 0 Hz (Klatt 1980). */
typedef struct {
    double last, before;
} formant;

static double resonate(formant *f, double x, double hz, double bandwidth, int rate)
{
    const double radius = exp(-M_PI * bandwidth / rate);
    const double b = 2 * radius * cos(2 * M_PI * hz / rate), c = -radius * radius;
    const double y = (1 - b - c) * x + b * f->last + c * f->before;
    *f = (formant){ y, f->last };
    return y;
}

/* Pulses at a falling pitch pass through three formants, which glide from vowel to vowel. */
utter_status probe_babble(int rate, size_t count, buffer *out)
{
    static const double vowels[][3] = { { 730, 1090, 2440 },
                                        { 270, 2290, 3010 },
                                        { 570, 840, 2410 },
                                        { 530, 1840, 2480 },
                                        { 300, 870, 2240 } };
    TRY(probe_noise(count, 0.02f, out));
    float *samples = (float *)(out->data + out->size) - count;
    formant formants[3] = { 0 };
    double phase = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t syllable = 5 * i / rate;
        const double within = (double)(5 * i % rate) / rate;
        const double *from = vowels[syllable % COUNT_OF(vowels)],
                     *to = vowels[(syllable + 1) % COUNT_OF(vowels)];
        phase = fmod(phase + (150 - 8 * (double)(syllable % 6) - 15 * within) / rate, 1);
        double voiced =
            within < 0.25 ? 0 : 0.2 * (phase - 0.5) * sin(M_PI * (within - 0.25) / 0.75);
        for (int k = 0; k < 3; k++)
            voiced = resonate(&formants[k], voiced, from[k] + (to[k] - from[k]) * within * within,
                              80 + 30 * k, rate);
        samples[i] = (float)(voiced + samples[i] * (within < 0.25 && syllable % 2 ? 1 : 0.02));
    }
    return UTTER_OK;
}

static utter_status read_all(flow *chain, probe_output *out)
{
    enum { ROWS = 2048 };
    const size_t row_bytes = chain->width * sizeof(float);
    out->width = chain->width;
    for (size_t count = ROWS; count == ROWS;) {
        TRY(buffer_reserve(&out->values, ROWS * row_bytes));
        TRY(chain->read(chain, out->values.data + out->values.size, ROWS, &count));
        buffer_set_size(&out->values, out->values.size + count * row_bytes);
    }
    return UTTER_OK;
}

utter_status probe_drain(flow *chain, utter_status status, probe_output *out)
{
    if (status == UTTER_OK) status = read_all(chain, out);
    flow_free(chain);
    return status;
}
