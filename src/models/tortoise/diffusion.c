#include "models/tortoise/diffusion.h"

#include <string.h>

#include "base/random.h"
#include "models/tortoise/blocks.h"

enum { CONDITIONER, MODULATOR, BODY };
enum { MOST_BLOCKS = 64 };

#define NO_CONDITION "unconditioned_embedding"

/* ---- Recording the network ------------------------------------------------------------------- */

static utter_status record_conditioner(net *n, int latent_width)
{
    const tensor *e =
        nn_conv(n, named("latent_conditioner.0"), op_input(n->graph, latent_width), ANY_WIDTH);
    const int width = e->channels;
    const tensor *scale = op_input_row(n->graph, width), *shift = op_input_row(n->graph, width);
    e = attention_blocks(n, "latent_conditioner", 1, e, HEADS_OF_BIAS);
    const weight *none = net_find_any(n, named(NO_CONDITION));
    if (none && none->count != (size_t)width) net_refuse(n, "has the wrong size in " NO_CONDITION);
    return net_output(n, group_norm(n, named("code_norm"), e, ACT_NONE, scale, shift));
}

/* Each residual block adds an output to the modulator, and takes it as an input of the body. */
typedef struct {
    net *body;
    graph *modulator;
    const tensor *time;
} builder;

static const tensor *record_modulation(const builder *b, name block, int width)
{
    net *n = b->body;
    graph *body = n->graph;
    if (graph_failed(body)) return b->time;
    n->graph = b->modulator;
    if (graph_outputs(n->graph).count == MOST_BLOCKS)
        net_refuse(n, "has over %d blocks", MOST_BLOCKS);
    const name layer = child(block, "emb_layers.1");
    const conv_weights w = net_read_dense(n, layer, 2 * width, width);
    for (int i = 0; w.bias && i < width; i++)
        w.bias[i] += 1; /* of 1 + scale */
    graph_fail(body, net_output(n, net_apply_conv(n, w, b->time, (conv_extras){ 0 })));
    n->graph = body;
    return op_input_row(body, 2 * width);
}

static const tensor *residual_block(const builder *b, name block, const tensor *x)
{
    net *n = b->body;
    const int width = x->channels;
    const tensor *both = record_modulation(b, block, width);
    const tensor *scale = op_columns(n->graph, both, 0, width),
                 *shift = op_columns(n->graph, both, width, width);
    const tensor *h = group_norm(n, child(block, "in_layers.0"), x, ACT_SILU, NULL, NULL);
    h = nn_dense(n, child(block, "in_layers.2"), h, width);
    h = group_norm(n, child(block, "out_layers.0"), h, ACT_SILU, scale, shift);
    return nn_conv(n, child(block, "out_layers.3"), h, width, .add = x);
}

/* A layer is a residual block and attention, or near the end the block alone. */
static const tensor *record_layers(const builder *b, const char *layers, const tensor *x)
{
    for (int i = 0;; i++) {
        const name layer = named("%s.%d", layers, i);
        if (net_has(b->body, child(layer, "in_layers.0.bias")))
            x = residual_block(b, layer, x);
        else if (i == 0 || net_has(b->body, child(layer, "resblk.in_layers.0.bias")))
            x = attention_block(b->body, child(layer, "attn"),
                                residual_block(b, child(layer, "resblk"), x), HEADS_OF_BIAS);
        else
            return x;
    }
}

static utter_status record(const tortoise *m, net *n, graph *out[LAZY_MAX_GRAPHS])
{
    TRY(net_begin(n, &out[CONDITIONER]));
    TRY(record_conditioner(n, m->gpt.width));
    const int width = output_width(n->graph);

    TRY(net_begin(n, &out[MODULATOR]));
    builder b = { n, n->graph, op_input(n->graph, width) };
    for (int i = 0; i <= 2; i += 2)
        b.time = op_activate(n->graph, ACTIVATION(ACT_SILU),
                             nn_dense(n, named("time_embed.%d", i), b.time, width));
    TRY(graph_status(n->graph));

    TRY(net_begin(n, &out[BODY]));
    const tensor *x = op_input(n->graph, MEL_BANDS), *condition = op_input(n->graph, width);
    condition = record_layers(&b, "conditioning_timestep_integrator", condition);
    x = op_concat(n->graph, nn_conv(n, named("inp_block"), x, width), condition);
    x = record_layers(&b, "layers", nn_dense(n, named("integrating_conv"), x, width));
    x = group_norm(n, named("out.0"), x, ACT_SILU, NULL, NULL);
    return net_output(n, nn_conv(n, named("out.2"), x, 2 * MEL_BANDS));
}

const lazy_network DENOISER = { LAZY_DENOISER, PART_DIFFUSION, record, NULL, 181 };

/* ---- Running the network --------------------------------------------------------------------- */

static utter_status modulate(denoiser *d, runner *r, const int *times)
{
    const size_t half = d->width / 2, block_size = (size_t)d->steps * 2 * d->width;
    float *waves = floats_in(&d->x, (size_t)d->steps * d->width);
    float *rows = floats_in(&d->modulations, d->blocks * block_size);
    if (!waves || !rows) return fail_memory();
    for (int step = 0; step < d->steps; step++, waves += d->width)
        for (size_t i = 0; i < half; i++) {
            const float frequency = (float)exp((double)(-logf(10000) * (float)i / (float)half));
            waves[i] = cosf((float)times[step] * frequency);
            waves[half + i] = sinf((float)times[step] * frequency);
        }
    TRY(runner_start(r, &(source){ d->steps, .data = d->x.data }, false));
    for (int block = 0; block < d->blocks; block++)
        TRY(runner_read(r, block, rows + block * block_size, d->steps, &(size_t){ 0 }));
    return UTTER_OK;
}

/* `times` are the steps' places in training. */
static utter_status denoiser_init(denoiser *d, const tortoise *m, const int *times, int steps,
                                  const atomic_bool *cancel)
{
    *d = (denoiser){ m, cancel, .steps = steps };
    TRY(lazy_graphs(m, &DENOISER, &d->graphs));
    d->width = output_width(d->graphs[CONDITIONER]);
    d->blocks = graph_outputs(d->graphs[MODULATOR]).count;
    TRY(runner_new(d->graphs[BODY], m->backend, cancel, &d->runner));

    runner *r = NULL;
    utter_status status = runner_new(d->graphs[MODULATOR], m->backend, cancel, &r);
    if (status == UTTER_OK) status = modulate(d, r, times);
    runner_free(r);
    return status;
}

void denoiser_free(denoiser *d)
{
    runner_free(d->runner);
    buffer_free(&d->modulations);
    buffer_free(&d->conditions);
    buffer_free(&d->x);
    buffer_free(&d->estimates);
}

/* Gives rows of the conditioner's output, in d->estimates. */
static utter_status encode(denoiser *d, const float *latents, int rows, const float *voice)
{
    float *scale = floats_in(&d->x, d->width),
          *encoded = floats_in(&d->estimates, (size_t)rows * d->width);
    if (!scale || !encoded) return fail_memory();
    for (int i = 0; i < d->width; i++)
        scale[i] = 1 + voice[i];
    const source inputs[] = { { rows, .data = latents },
                              { 1, .data = scale },
                              { 1, .data = voice + d->width } };
    return run_once(d->graphs[CONDITIONER], d->model->backend, d->cancel, inputs, encoded, rows);
}

utter_status denoiser_condition(denoiser *d, const float *latents, int rows, const buffer *voice,
                                bool guided)
{
    const size_t width = d->width, row_bytes = width * sizeof(float);
    if (voice->size != 2 * row_bytes)
        return fail(
            UTTER_EFORMAT,
            "the voice is for a diffusion model of another size; make it again with this one");
    TRY(encode(d, latents, rows, (const float *)voice->data));
    d->frames = (int)((int64_t)rows * CODE_FRAMES * TORTOISE_RATE / CLIP_RATE);
    d->branches = guided ? 2 : 1;
    const size_t all = (size_t)d->branches * d->frames;
    float *to = floats_in(&d->conditions, all * width);
    if (!to) return fail_memory();

    const float pace = (float)rows / (float)d->frames; /* rounded as PyTorch rounds it */
    for (int j = 0; j < d->frames; j++, to += width)
        memcpy(to, d->estimates.data + MIN((int)((float)j * pace), rows - 1) * row_bytes,
               row_bytes);
    const weight_file *file = d->model->files.at[PART_DIFFUSION];
    if (guided) TRY(weights_read(file, weights_find(file, NO_CONDITION), to));
    for (int j = 1; guided && j < d->frames; j++)
        memcpy(to + j * width, to, row_bytes);
    return floats_in(&d->x, all * MEL_BANDS) && floats_in(&d->estimates, all * 2 * MEL_BANDS)
               ? UTTER_OK
               : fail_memory();
}

utter_status denoiser_run(denoiser *d, int step)
{
    const int rows = d->branches * d->frames;
    if (d->branches == 2) memcpy(d->x.data + d->x.size / 2, d->x.data, d->x.size / 2);
    source inputs[2 + MOST_BLOCKS] = { { rows, .data = d->x.data },
                                       { rows, .data = d->conditions.data } };
    for (size_t block = 0; block < (size_t)d->blocks; block++)
        inputs[2 + block] = (source){ 1, .data = (const float *)d->modulations.data +
                                                 (block * d->steps + step) * 2 * d->width };

    const sequence branches[] = { { .rows = d->frames }, { .rows = d->frames } };
    TRY(runner_start(d->runner, inputs, false));
    runner_set_sequences(d->runner, (sequence_list){ branches, d->branches });
    float *estimates = (float *)d->estimates.data;
    TRY(runner_read(d->runner, 0, estimates, rows, &(size_t){ 0 }));
    return check_finite(estimates, (size_t)rows * 2 * MEL_BANDS);
}

/* ---- Sampling -------------------------------------------------------------------------------- */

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

static void apply_step(denoiser *n, step_rule r, uint64_t key)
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
        apply_step(&d->network, rule_of(d, step), random_key(key, step, 0));
    }
    for (size_t i = 0; i < count; i++)
        out[i] = (x[i] + 1) / 2 * (HIGHEST_MEL - LOWEST_MEL) + LOWEST_MEL;
    return speech_progress(request, "diffusion", steps, steps);
}
