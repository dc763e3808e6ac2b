#include "models/tortoise/diffusion.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "generate/solver.h"
#include "models/tortoise/blocks.h"
#include "nn/probe.h"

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
    const type_set layers = n->allowed,
                   ends = n->allowed = net_split_stage(n, layers, named("ends"));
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
    n->allowed = net_split_stage(n, layers, named("integrator"));
    condition = record_layers(&b, "conditioning_timestep_integrator", condition);
    n->allowed = ends;
    x = op_concat(n->graph, nn_conv(n, named("inp_block"), x, width), condition);
    x = nn_dense(n, named("integrating_conv"), x, width);
    n->allowed = layers;
    x = record_layers(&b, "layers", x);
    n->allowed = ends;
    x = group_norm(n, named("out.0"), x, ACT_SILU, NULL, NULL);
    return net_output(n, nn_conv(n, named("out.2"), x, 2 * MEL_BANDS));
}

static utter_status make_latents(const tortoise *m, buffer *latents)
{
    return gpt_probe_latents(&m->gpt, latents);
}

/* Errors grow from step to step, so the probe is a whole guided diffusion, of a few steps. Its
 * output is the mel's magnitudes. */
static utter_status probe(const tortoise *m, const buffer *latents, probe_output *out)
{
    static const diffusion_plan plan = {
        .steps = 3, .ddim = true, .guidance = 2, .temperature = 1
    };
    diffusion *d = calloc(1, sizeof *d);
    if (!d) return fail_memory();
    buffer voice = { 0 };
    utter_status status = diffusion_init(d, m, plan, NULL);
    if (status == UTTER_OK) status = probe_noise(2 * (size_t)d->network.width, 0.1f, &voice);
    if (status == UTTER_OK)
        status = denoiser_condition(&d->network, (const float *)latents->data, PROBE_LATENTS,
                                    &voice, true);
    if (status == UTTER_OK) status = diffuse(d, &(speech_request){ 0 }, 1, &out->values);
    float *mel = (float *)out->values.data;
    for (size_t i = 0; status == UTTER_OK && i < out->values.size / sizeof *mel; i++)
        mel[i] = expf(mel[i]);
    buffer_free(&voice);
    denoiser_free(&d->network);
    free(d);
    return status;
}

const lazy_network DENOISER = { LAZY_DENOISER, PART_DIFFUSION, record, NULL,        181,
                                "diffusion",   OUTPUT_VALUES,  probe,  make_latents };

/* ---- Running the network --------------------------------------------------------------------- */

static utter_status modulate(denoiser *d, runner *r, const int *times)
{
    const size_t block_size = (size_t)d->steps * 2 * d->width;
    float *waves = floats_in(&d->x, (size_t)d->steps * d->width);
    float *rows = floats_in(&d->modulations, d->blocks * block_size);
    if (!waves || !rows) return fail_memory();
    for (int step = 0; step < d->steps; step++, waves += d->width)
        timestep_embedding((float)times[step], d->width, waves);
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
    if (d->condition.data) store_free(d->model->backend, &d->condition);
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
    TRY(store_set(d->model->backend, &d->condition, d->conditions.data, d->conditions.size));
    return floats_in(&d->x, all * MEL_BANDS) && floats_in(&d->estimates, all * 2 * MEL_BANDS)
               ? UTTER_OK
               : fail_memory();
}

static const float *modulation_of(const denoiser *d, int block, int step)
{
    return (const float *)d->modulations.data + ((size_t)block * d->steps + step) * 2 * d->width;
}

/* `first` is the first block's modulation, and the others follow it at a stride of floats. All are
 * resident if x is. */
static utter_status start_network(denoiser *d, source x, const float *first, size_t stride)
{
    source inputs[2 + MOST_BLOCKS] = { x, { x.rows, d->condition.data, .resident = true } };
    for (int block = 0; block < d->blocks; block++)
        inputs[2 + block] = (source){ 1, first + block * stride, .resident = x.resident };
    TRY(runner_start(d->runner, inputs, false));
    d->sequences[0] = d->sequences[1] = (sequence){ .rows = d->frames };
    runner_set_sequences(d->runner, (sequence_list){ d->sequences, d->branches });
    return UTTER_OK;
}

utter_status denoiser_run(denoiser *d, int step)
{
    const int rows = d->branches * d->frames;
    if (d->branches == 2) memcpy(d->x.data + d->x.size / 2, d->x.data, d->x.size / 2);
    TRY(start_network(d, (source){ rows, .data = d->x.data }, modulation_of(d, 0, step),
                      (size_t)d->steps * 2 * d->width));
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
        const ddim_step ddim =
            ddim_between((noise_level){ now, 1 - now }, (noise_level){ next, 1 - next });
        r.of_clean = ddim.of_clean;
        r.of_x = ddim.of_x;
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

static utter_status steps_on_host(diffusion *d, const speech_request *request, uint64_t key)
{
    const int steps = d->plan.steps;
    for (int step = steps - 1; step >= 0; step--) {
        TRY(speech_progress(request, "diffusion", steps - 1 - step, steps));
        TRY(denoiser_run(&d->network, step));
        apply_step(&d->network, rule_of(d, step), random_key(key, step, 0));
    }
    return UTTER_OK;
}

/* ---- Sampling on a device -------------------------------------------------------------------- */

/* On a device the mel stays there, and apply_step() is a graph. All that differs from step to step
 * is sent beforehand, as a record for each:
 *
 *     modulations [blocks][2][width] | terms [TERMS][MEL_BANDS] | fresh noise [frames][MEL_BANDS]
 */
enum {
    ZERO,
    MINUS_ONE,
    CLEAN_OF_X,
    CLEAN_OF_GUIDED,
    CLEAN_OF_UNGUIDED,
    LOG_SLOPE,
    LOG_OFFSET,
    OF_FRESH,
    OF_CLEAN,
    OF_X,
    TERMS
};

/* An ELU plus 1 is an exponential only below zero, so the deviation's logarithm is lowered by this
 * much. A deviation of e^3 would be 20 times the mel's range. */
#define LOG_SHIFT 3.0

typedef struct {
    diffusion *diffusion;
    uint64_t key;
    graph *update;
    runner *runner;
    row_store x, estimates, records, current;
    buffer staged;
    size_t record_bytes;
    int first_step; /* of the records, which go down from it */
} device_sampler;

static void record_update(graph *g)
{
    const tensor *x = op_input(g, MEL_BANDS), *fresh = op_input(g, MEL_BANDS);
    const tensor *guided = op_input(g, 2 * MEL_BANDS), *unguided = op_input(g, 2 * MEL_BANDS);
    const tensor *terms = op_input_row(g, TERMS * MEL_BANDS), *t[TERMS];
    for (int i = 0; i < TERMS; i++)
        t[i] = op_columns(g, terms, i * MEL_BANDS, MEL_BANDS);

    const tensor *clean = op_modulate(g, x, t[CLEAN_OF_X], t[ZERO]);
    clean = op_modulate(g, op_columns(g, guided, 0, MEL_BANDS), t[CLEAN_OF_GUIDED], clean);
    clean = op_modulate(g, op_columns(g, unguided, 0, MEL_BANDS), t[CLEAN_OF_UNGUIDED], clean);
    const tensor *over = op_activate(g, LEAKY(0), op_add(g, clean, t[MINUS_ONE]));
    const tensor *under =
        op_activate(g, LEAKY(0), op_modulate(g, clean, t[MINUS_ONE], t[MINUS_ONE]));
    clean = op_add(g, op_modulate(g, over, t[MINUS_ONE], clean), under); /* from -1 to 1 */

    const tensor *deviation =
        op_modulate(g, op_columns(g, guided, MEL_BANDS, MEL_BANDS), t[LOG_SLOPE], t[LOG_OFFSET]);
    deviation = op_activate(g, ACTIVATION(ACT_ELU), deviation);
    deviation = op_modulate(g, deviation, t[OF_FRESH], t[OF_FRESH]);
    x = op_modulate(g, fresh, deviation, op_modulate(g, x, t[OF_X], t[ZERO]));
    graph_output(g, op_modulate(g, clean, t[OF_CLEAN], x));
}

static void write_record(void *context, int index, int thread)
{
    (void)thread;
    const device_sampler *s = context;
    const denoiser *n = &s->diffusion->network;
    const int step = s->first_step - index;
    float *to = (float *)(s->staged.data + index * s->record_bytes);
    for (int block = 0; block < n->blocks; block++, to += 2 * n->width)
        memcpy(to, modulation_of(n, block, step), 2 * sizeof *to * n->width);

    const step_rule r = rule_of(s->diffusion, step);
    const double noise_share = sqrt(1 / r.signal - 1);
    const double terms[TERMS] = {
        [MINUS_ONE] = -1,
        [CLEAN_OF_X] = sqrt(1 / r.signal),
        [CLEAN_OF_GUIDED] = -noise_share * (1 + r.guidance),
        [CLEAN_OF_UNGUIDED] = noise_share * r.guidance,
        [LOG_SLOPE] = (r.high - r.low) / 4,
        [LOG_OFFSET] = (r.high + r.low) / 4 - LOG_SHIFT,
        [OF_FRESH] = exp(LOG_SHIFT),
        [OF_CLEAN] = r.of_clean,
        [OF_X] = r.of_x,
    };
    for (int i = 0; i < TERMS * MEL_BANDS; i++)
        *to++ = (float)terms[i / MEL_BANDS];
    const size_t count = (size_t)n->frames * MEL_BANDS;
    if (r.adds_noise)
        random_normal(random_key(s->key, step, 0), 0, count, to);
    else
        memset(to, 0, count * sizeof *to);
}

static utter_status send_records(device_sampler *s, backend *b, int first_step, int count)
{
    s->first_step = first_step;
    TRY(buffer_reserve(&s->staged, count * s->record_bytes));
    const int solo = team_enter(b->team);
    parallel_for(solo == WHOLE_TEAM ? b->team : NULL, count, write_record, s);
    team_leave(b->team, solo);
    return store_set(b, &s->records, s->staged.data, count * s->record_bytes);
}

/* The step's record is moved to a fixed place, so that every step runs the same two graphs. */
static utter_status step_on_device(device_sampler *s, backend *b, int step)
{
    denoiser *n = &s->diffusion->network;
    const size_t mel_bytes = (size_t)n->frames * MEL_BANDS * sizeof(float);
    b->copy(b, s->current.data, s->records.data + (s->first_step - step) * s->record_bytes,
            s->record_bytes, COPY_WITHIN);
    if (n->branches == 2) b->copy(b, s->x.data + mel_bytes, s->x.data, mel_bytes, COPY_WITHIN);

    const float *modulations = (const float *)s->current.data;
    const source x = { (int64_t)n->branches * n->frames, s->x.data, .resident = true };
    TRY(start_network(n, x, modulations, (size_t)2 * n->width));
    TRY(runner_write(n->runner, s->estimates.data));

    const float *terms = modulations + (size_t)n->blocks * 2 * n->width;
    const source inputs[] = {
        { n->frames, s->x.data, .resident = true },
        { n->frames, terms + TERMS * MEL_BANDS, .resident = true },
        { n->frames, s->estimates.data, .resident = true },
        { n->frames, s->estimates.data + 2 * mel_bytes * (n->branches - 1), .resident = true },
        { 1, terms, .resident = true },
    };
    TRY(runner_start(s->runner, inputs, false));
    return runner_write(s->runner, s->x.data);
}

static utter_status run_sampler(device_sampler *s, backend *b, const speech_request *request)
{
    enum { MOST_RECORD_BYTES = 128 << 20 }; /* 200 steps of a piece of 13 s */
    denoiser *n = &s->diffusion->network;
    const size_t count = (size_t)n->frames * MEL_BANDS;
    s->record_bytes =
        ((size_t)n->blocks * 2 * n->width + (size_t)TERMS * MEL_BANDS + count) * sizeof(float);
    record_update(s->update);
    TRY(runner_new(s->update, b, n->cancel, &s->runner));
    TRY(store_set(b, &s->x, n->x.data, n->x.size));
    TRY(store_set(b, &s->estimates, NULL, n->estimates.size));
    TRY(store_set(b, &s->current, NULL, s->record_bytes));

    const int at_once = (int)MAX(1, MOST_RECORD_BYTES / s->record_bytes);
    for (int done = 0; done < n->steps; done++) {
        const int step = n->steps - 1 - done;
        if (done % at_once == 0) TRY(send_records(s, b, step, MIN(at_once, step + 1)));
        TRY(speech_progress(request, "diffusion", done, n->steps));
        TRY(step_on_device(s, b, step));
    }
    b->copy(b, n->x.data, s->x.data, count * sizeof(float), COPY_OUT);
    return check_finite((const float *)n->x.data, count);
}

static utter_status steps_on_device(diffusion *d, const speech_request *request, uint64_t key)
{
    backend *b = d->network.model->backend;
    device_sampler s = { d, key, .update = graph_new() };
    const utter_status status = s.update ? run_sampler(&s, b, request) : fail_memory();
    runner_free(s.runner);
    row_store *const stores[] = { &s.x, &s.estimates, &s.records, &s.current };
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        store_free(b, stores[i]);
    buffer_free(&s.staged);
    graph_free(s.update);
    return status;
}

/* ---- From noise to a mel --------------------------------------------------------------------- */

utter_status diffuse(diffusion *d, const speech_request *request, uint64_t key, buffer *mel)
{
    const int steps = d->plan.steps;
    const size_t count = (size_t)d->network.frames * MEL_BANDS;
    float *x = (float *)d->network.x.data, *out = floats_in(mel, count);
    if (!out) return fail_memory();
    random_normal(random_key(key, steps, 0), 0, count, x);
    for (size_t i = 0; i < count; i++)
        x[i] *= d->plan.temperature;

    const bool on_host = d->network.model->backend->is_metered;
    TRY(on_host ? steps_on_host(d, request, key) : steps_on_device(d, request, key));
    for (size_t i = 0; i < count; i++)
        out[i] = (x[i] + 1) / 2 * (HIGHEST_MEL - LOWEST_MEL) + LOWEST_MEL;
    return speech_progress(request, "diffusion", steps, steps);
}
