#include "models/piper/utterance.h"

#include <math.h>

#include "family/durations.h"
#include "family/finite.h"

enum { MAX_FRAMES_PER_ID = 4096 }; /* 47 s: no sound lasts that long */
enum { LARGE_BLOCK = 1 << 20 };

/* ---- The monotonic rational-quadratic spline of Durkan et al. 2019, from -5 to 5 ------------- */

#define BOUND 5.0f
#define SMALLEST 1e-3f /* of a bin's share, and of a slope */

static void find_knots(const float *logits, float scale, float knots[SPLINE_BINS + 1])
{
    float top = logits[0], total = 0, shares[SPLINE_BINS];
    for (int i = 1; i < SPLINE_BINS; i++)
        top = logits[i] > top ? logits[i] : top;
    for (int i = 0; i < SPLINE_BINS; i++) {
        shares[i] = expf((logits[i] - top) * scale);
        total += shares[i];
    }
    float covered = 0;
    for (int i = 0; i < SPLINE_BINS; i++) {
        knots[i] = 2 * BOUND * covered - BOUND;
        covered += SMALLEST + (1 - SMALLEST * SPLINE_BINS) * shares[i] / total;
    }
    knots[SPLINE_BINS] = BOUND;
}

/* The ends have slope 1, to meet the identity outside. */
static float slope_at(const float *parameters, int knot)
{
    if (knot == 0 || knot == SPLINE_BINS) return 1;
    const float raw = parameters[2 * SPLINE_BINS + knot - 1];
    return SMALLEST + (raw > 20 ? raw : log1pf(expf(raw)));
}

/* The x at which the spline is y. Widths and heights are multiplied by `scale` first. */
static float spline_invert(const float parameters[SPLINE_PARAMETERS], float scale, float y)
{
    if (fabsf(y) > BOUND) return y;
    float xs[SPLINE_BINS + 1], ys[SPLINE_BINS + 1];
    find_knots(parameters, scale, xs);
    find_knots(parameters + SPLINE_BINS, scale, ys);
    int bin = 0;
    while (bin < SPLINE_BINS - 1 && y >= ys[bin + 1])
        bin++;

    /* The paper's equations 29 to 32: a quadratic in the position within the bin. */
    const float width = xs[bin + 1] - xs[bin], height = ys[bin + 1] - ys[bin];
    const float mean_slope = height / width, rise = y - ys[bin];
    const float left = slope_at(parameters, bin), right = slope_at(parameters, bin + 1);
    const float bend = rise * (left + right - 2 * mean_slope);
    const float a = bend + height * (mean_slope - left), b = height * left - bend;
    const float c = -mean_slope * rise;
    return xs[bin] + width * 2 * c / (-b - sqrtf(fmaxf(0, b * b - 4 * a * c)));
}

/* ---- Durations and sound --------------------------------------------------------------------- */

/* The arrays that only the duration predictor needs. */
typedef struct {
    int count;
    float *condition, *splines, *noise, *z[2], *lengths;
} duration_work;

utter_status utterance_init(utterance *u, const vits *model, const atomic_bool *cancel)
{
    *u = (utterance){ .model = model };
    TRY(runner_new(model->encoder, model->backend, cancel, &u->encoder));
    for (int i = 0; i < VITS_SPLINE_FLOWS; i++)
        TRY(runner_new(model->splines[i], model->backend, cancel, &u->splines[i]));
    return runner_new(model->synthesis, model->backend, cancel, &u->synthesis);
}

void utterance_free(utterance *u)
{
    runner_free(u->encoder);
    for (int i = 0; i < VITS_SPLINE_FLOWS; i++)
        runner_free(u->splines[i]);
    runner_free(u->synthesis);
    buffer_free(&u->memory);
}

static utter_status allocate(utterance *u, duration_work *w)
{
    const size_t ids = w->count, latent = u->model->latent_channels;
    const size_t condition = u->model->condition_channels;
    const size_t per_id = 2 * latent + condition + SPLINE_PARAMETERS + 6;
    TRY(buffer_reserve(&u->memory, (latent + ids * per_id) * sizeof(float)));
    u->deviations = (float *)u->memory.data;
    u->prior = u->deviations + latent;
    w->condition = u->prior + ids * 2 * latent;
    w->splines = w->condition + ids * condition;
    w->noise = w->splines + ids * SPLINE_PARAMETERS;
    w->z[0] = w->noise + ids * 2;
    w->z[1] = w->z[0] + ids;
    w->lengths = w->z[1] + ids;
    u->frames = (int32_t *)(w->lengths + ids);
    return UTTER_OK;
}

static utter_status encode(utterance *u, const int32_t *ids, const duration_work *w)
{
    const source inputs[] = { { w->count, .data = ids }, { 1, .data = &u->options.speaker } };
    size_t rows;
    TRY(runner_start(u->encoder, inputs, false));
    TRY(runner_read(u->encoder, VITS_ENCODER_PRIOR, u->prior, w->count, &rows));
    return runner_read(u->encoder, VITS_ENCODER_CONDITION, w->condition, w->count, &rows);
}

/* Each flow reads one channel of the noise and bends the other, and the next swaps them. */
static utter_status predict_log_frames(utterance *u, const duration_work *w)
{
    const vits *v = u->model;
    u->options.draw(u->options.user, NOISE_DURATIONS, 0, 2 * (size_t)w->count, w->noise);
    for (int i = 0; i < 2 * w->count; i++)
        w->z[i % 2][i / 2] = w->noise[i] * u->options.noise_w;

    const float scale = 1 / sqrtf((float)v->condition_channels);
    for (int layer = 0; layer < VITS_SPLINE_FLOWS; layer++) {
        float *bent = w->z[layer % 2];
        const source inputs[] = { { w->count, .data = w->z[1 - layer % 2] },
                                  { w->count, .data = w->condition } };
        size_t rows;
        TRY(runner_start(u->splines[layer], inputs, false));
        TRY(runner_read(u->splines[layer], 0, w->splines, w->count, &rows));
        for (int t = 0; t < w->count; t++)
            bent[t] = spline_invert(w->splines + t * SPLINE_PARAMETERS, scale, bent[t]);
    }

    u->log_frames = w->z[(VITS_SPLINE_FLOWS - 1) % 2];
    for (int t = 0; t < w->count; t++)
        u->log_frames[t] = (u->log_frames[t] - v->log_frames_shift) * v->log_frames_scale;
    return UTTER_OK;
}

static utter_status count_frames(utterance *u, const duration_work *w, int64_t *total)
{
    *total = 0;
    for (int t = 0; t < w->count; t++) {
        w->lengths[t] = expf(u->log_frames[t]) * u->options.length_scale;
        const float frames = ceilf(w->lengths[t]);
        if (isnan(frames)) return fail_not_finite();
        if (frames > MAX_FRAMES_PER_ID)
            return fail(UTTER_ELIMIT,
                        "the voice holds one sound for more than %d frames; lower noise_w or "
                        "length_scale",
                        MAX_FRAMES_PER_ID);
        u->frames[t] = (int32_t)frames;
        *total += u->frames[t];
    }
    if (u->options.pace == 1) return UTTER_OK;
    *total = llrint((double)*total / u->options.pace);
    durations_fit(w->lengths, w->count, ceilf, *total, u->frames);
    return UTTER_OK;
}

/* The source of the flow's input: each id's Gaussian, sampled once for each of its frames. */
static utter_status sample_prior(void *user, int64_t first, int *count, float *z)
{
    utterance *u = user;
    const size_t channels = u->model->latent_channels;
    u->options.draw(u->options.user, NOISE_PRIOR, first * channels, *count * channels, z);
    for (int row = 0; row < *count; row++, z += channels, u->frames_left--) {
        while (u->frames_left == 0) {
            u->frames_left = u->frames[++u->id];
            const float *logs = u->prior + (2 * u->id + 1) * channels;
            for (size_t c = 0; c < channels; c++)
                u->deviations[c] = expf(logs[c]) * u->options.noise_scale;
        }
        const float *means = u->prior + 2 * u->id * channels;
        for (size_t c = 0; c < channels; c++)
            z[c] = means[c] + z[c] * u->deviations[c];
    }
    return UTTER_OK;
}

utter_status utterance_start(utterance *u, const int32_t *ids, int count,
                             const utterance_options *options)
{
    u->options = *options;
    u->id = -1;
    u->frames_left = 0;

    duration_work work = { .count = count };
    int64_t frames;
    TRY(allocate(u, &work));
    TRY(encode(u, ids, &work));
    TRY(predict_log_frames(u, &work));
    TRY(count_frames(u, &work, &frames));

    /* An ordinary sentence's blocks are kept for the next; a raw text's take tens of megabytes. */
    runner_trim(u->encoder, LARGE_BLOCK);
    for (int i = 0; i < VITS_SPLINE_FLOWS; i++)
        runner_trim(u->splines[i], LARGE_BLOCK);

    const source inputs[] = { { frames, .read = sample_prior, .user = u },
                              { 1, .data = &u->options.speaker } };
    return runner_start(u->synthesis, inputs, options->eager);
}

utter_status utterance_read(utterance *u, float *samples, size_t wanted, size_t *count)
{
    return runner_read(u->synthesis, 0, samples, wanted, count);
}
