#include "models/tortoise/diffusion.h"

#include "base/random.h"

#define FIRST_BETA 2.5e-5
#define LAST_BETA 5e-3

/* The range of the log-mels of training, which the network sees as -1 to 1. */
#define LOWEST_MEL (-11.512925f)
#define HIGHEST_MEL 2.3143387f

/* The maker adds the stride again and again, and that decides the ties. */
static void choose_times(diffusion *d)
{
    double place = 0, signal = 1;
    for (int step = 0, time = 0; step < d->plan.steps; step++) {
        d->times[step] = (int)rint(place);
        place += (TRAINING_STEPS - 1.0) / (d->plan.steps - 1);
        for (; time <= d->times[step]; time++)
            signal *= 1 - (FIRST_BETA + (LAST_BETA - FIRST_BETA) * time / (TRAINING_STEPS - 1));
        d->signals[step] = signal;
    }
}

utter_status diffusion_init(diffusion *d, const tortoise *m, diffusion_plan plan,
                            const atomic_bool *cancel)
{
    d->plan = plan;
    choose_times(d);
    return denoiser_init(&d->network, m, d->times, plan.steps, cancel);
}

/* A step takes x to  of_clean * clean + of_x * x + deviation * fresh noise. */
typedef struct {
    double guidance, signal;
    double of_clean, of_x;
    double low, high; /* logarithms of the variance, between which the network chooses */
    bool adds_noise;
} step_rule;

static step_rule rule_of(const diffusion *d, int step)
{
    const double now = d->signals[step], next = step ? d->signals[step - 1] : 1,
                 beta = 1 - now / next;
    step_rule r = { .guidance = d->plan.guidance * (1 - (double)step / d->plan.steps),
                    .signal = now };
    if (d->plan.ddim) {
        r.of_x = sqrt((1 - next) / (1 - now));
        r.of_clean = sqrt(next) - sqrt(now) * r.of_x;
        return r;
    }
    r.of_clean = beta * sqrt(next) / (1 - now);
    r.of_x = (1 - next) * sqrt(1 - beta) / (1 - now);
    r.adds_noise = step > 0;
    r.low = step ? log(beta * (1 - next) / (1 - now)) : 0;
    r.high = log(beta);
    return r;
}

static void take_step(denoiser *n, step_rule r, uint64_t key)
{
    const double root = sqrt(1 / r.signal), noise_share = sqrt(1 / r.signal - 1);
    const size_t unguided = (size_t)(n->branches - 1) * n->frames * 2 * MEL_BANDS;
    float *x = (float *)n->x.data, fresh[MEL_BANDS];
    const float *estimate = (const float *)n->estimates.data;
    for (size_t frame = 0; frame < (size_t)n->frames;
         frame++, x += MEL_BANDS, estimate += 2 * MEL_BANDS) {
        if (r.adds_noise) random_normal(key, frame * MEL_BANDS, MEL_BANDS, fresh);
        for (int i = 0; i < MEL_BANDS; i++) {
            const double noise = estimate[i] + r.guidance * (estimate[i] - estimate[unguided + i]);
            const double clean = fmax(-1, fmin(1, root * x[i] - noise_share * noise));
            const double mix = (estimate[MEL_BANDS + i] + 1) / 2.0;
            const double added =
                r.adds_noise ? exp((mix * r.high + (1 - mix) * r.low) / 2) * fresh[i] : 0;
            x[i] = (float)(r.of_clean * clean + r.of_x * x[i] + added);
        }
    }
}

utter_status diffuse(diffusion *d, const speech_request *request, uint64_t key, buffer *mel)
{
    const int steps = d->plan.steps;
    const size_t count = (size_t)d->network.frames * MEL_BANDS;
    float *x = (float *)d->network.x.data, *out = floats_in(mel, count);
    if (!out) return fail_memory();
    random_normal(random_key(key, steps, 0), 0, count, x);
    for (size_t i = 0; i < count; i++)
        x[i] *= d->plan.temperature;

    for (int step = steps - 1; step >= 0; step--) {
        TRY(speech_progress(request, "diffusion", steps - 1 - step, steps));
        TRY(denoiser_run(&d->network, step));
        take_step(&d->network, rule_of(d, step), random_key(key, step, 0));
    }
    for (size_t i = 0; i < count; i++)
        out[i] = (x[i] + 1) / 2 * (HIGHEST_MEL - LOWEST_MEL) + LOWEST_MEL;
    return speech_progress(request, "diffusion", steps, steps);
}
