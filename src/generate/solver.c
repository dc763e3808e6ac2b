#include "generate/solver.h"

#include <math.h>
#include <stdlib.h>

#include "family/finite.h"

void timestep_embedding(float time, int width, float *row)
{
    const int half = width / 2;
    for (int i = 0; i < half; i++) {
        const float frequency = (float)exp((double)(-logf(10000) * (float)i / (float)half));
        row[i] = cosf(time * frequency);
        row[half + i] = sinf(time * frequency);
    }
}

ddim_step ddim_between(noise_level now, noise_level next)
{
    const double of_x = sqrt(next.noise / now.noise);
    return (ddim_step){ sqrt(next.signal) - sqrt(now.signal) * of_x, of_x };
}

/* ---- Rectified flows ------------------------------------------------------------------------- */

static double time_at(int step, int steps, double shift)
{
    const double even = 1 - (double)step / steps;
    return shift * even / (1 + (shift - 1) * even);
}

void solver_schedule(rectified_flow *f, int steps, double shift, double start)
{
    int first = 0;
    while (first + 1 < steps && fabs(time_at(first + 1, steps, shift) - start) <
                                    fabs(time_at(first, steps, shift) - start))
        first++;
    f->steps = steps - first;
    for (int step = first; step <= steps; step++)
        f->times[step - first] = (float)time_at(step, steps, shift);
}

/* Adaptive projected guidance (Sadat et al. 2025), for each channel over time. The difference
 * between the branches gains momentum, is limited in length, and loses its part along v. */
static void guide(const rectified_flow *f, const float *unguided, float *momentum, float *v)
{
    const double decay = -0.75, longest = 2.5;
    const size_t width = f->width, count = f->frames * width;
    for (size_t channel = 0; channel < width; channel++) {
        double mm = 0, mv = 0, vv = 1e-24;
        for (size_t i = channel; i < count; i += width) {
            const double m = momentum[i] = (float)(v[i] - unguided[i] + decay * momentum[i]);
            mm += m * m;
            mv += m * v[i];
            vv += (double)v[i] * v[i];
        }
        const double gain = (f->guidance - 1) * longest / fmax(longest, sqrt(mm));
        for (size_t i = channel; i < count; i += width)
            v[i] += (float)(gain * (momentum[i] - mv / vv * v[i]));
    }
}

/* Euler's step for each pair of frames, whose sum and difference are then pushed away from the
 * clean estimate. An odd last frame is paired with zeros. */
static void advance(const rectified_flow *f, int step, const float *v, float *x)
{
    const double t = f->times[step], next = f->times[step + 1];
    const ddim_step rule = ddim_between((noise_level){ (1 - t) * (1 - t), t * t },
                                        (noise_level){ (1 - next) * (1 - next), next * next });
    const double low = t * f->low_correction / 2, high = (1 - t) * f->high_correction / 2;
    const size_t width = f->width, count = f->frames * width;
    for (size_t pair = 0; pair < count; pair += 2 * width)
        for (size_t a = pair, b = a + width; a < pair + width; a++, b++) {
            const double x_b = b < count ? x[b] : 0, v_b = b < count ? v[b] : 0;
            const double clean_a = x[a] - t * v[a], clean_b = x_b - t * v_b;
            const double new_a = rule.of_clean * clean_a + rule.of_x * x[a];
            const double new_b = rule.of_clean * clean_b + rule.of_x * x_b;
            const double sum = low * (new_a - clean_a + new_b - clean_b);
            const double difference = high * (new_a - clean_a - new_b + clean_b);
            x[a] = (float)(new_a + sum + difference);
            if (b < count) x[b] = (float)(new_b + sum - difference);
        }
}

/* Sets some frames to the source at the noise of time t. */
static void renoise(const rectified_flow *f, float t, int first, int end, float *x)
{
    for (size_t i = (size_t)first * f->width; i < (size_t)end * f->width; i++)
        x[i] = t * f->noise[i] + (1 - t) * f->source[i];
}

/* Restores the source outside the region, with a linear fade on each side. */
static void blend(const rectified_flow *f, float *x)
{
    enum { FADE_FRAMES = 12 };
    for (int frame = 0; frame < f->frames; frame++) {
        const int distance = MAX(f->first - frame, frame + 1 - f->end);
        const int fade = MIN(FADE_FRAMES, frame < f->first ? f->first : f->frames - f->end);
        const float kept = MIN(1, (float)distance / (float)(fade + 1));
        for (size_t c = 0, i = (size_t)frame * f->width; kept > 0 && c < (size_t)f->width; c++, i++)
            x[i] = (1 - kept) * x[i] + kept * f->source[i];
    }
}

/* Only the first half of the steps hold the outside, so that the rest can smooth the joins. */
static utter_status solve(const rectified_flow *f, velocity_fn *velocity, void *user, float *room,
                          float *x)
{
    const size_t count = (size_t)f->frames * f->width;
    float *v = room, *unguided = v + count, *momentum = unguided + count;
    renoise(f, f->times[0], 0, f->frames, x);
    for (int step = 0; step < f->steps; step++) {
        TRY(velocity(user, step, false, x, v));
        if (f->guidance > 1) {
            TRY(velocity(user, step, true, x, unguided));
            guide(f, unguided, momentum, v);
        }
        advance(f, step, v, x);
        TRY(check_finite(x, count));
        if (step >= rint(f->steps / 2.0)) continue;
        renoise(f, f->times[step + 1], 0, f->first, x);
        renoise(f, f->times[step + 1], f->end, f->frames, x);
    }
    blend(f, x);
    return UTTER_OK;
}

utter_status solver_run(const rectified_flow *f, velocity_fn *velocity, void *user, float *x)
{
    float *room = calloc((size_t)3 * f->frames * f->width, sizeof *room);
    const utter_status status = room ? solve(f, velocity, user, room, x) : fail_memory();
    free(room);
    return status;
}
