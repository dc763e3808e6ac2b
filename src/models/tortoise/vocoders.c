#include "models/tortoise/vocoders.h"

#include "base/flow.h"
#include "base/random.h"
#include "models/tortoise/voices.h"
#include "nn/hifigan.h"
#include "nn/probe.h"
#include "nn/univnet.h"

/* ---- Stretching ------------------------------------------------------------------------------ */

/* Linear interpolation in time, as PyTorch's interpolate() does it with a scale factor. */

typedef struct {
    flow flow;
    double factor;
    int64_t taken, given;
    bool ended;
    float rows[]; /* the last two of the input, by their parity */
} stretch;

static float *row_at(stretch *s, int64_t row)
{
    return s->rows + row % 2 * s->flow.width;
}

static utter_status read_rows(flow *f, void *rows, size_t wanted, size_t *count)
{
    stretch *s = (stretch *)f;
    float *out = rows;
    for (*count = 0; *count < wanted; ++*count, s->given++, out += f->width) {
        const float place = MAX(0, (float)(1 / s->factor) * ((float)s->given + 0.5f) - 0.5f);
        const int64_t left = (int64_t)place;
        while (!s->ended && s->taken < left + 2) {
            size_t got;
            TRY(f->input->read(f->input, row_at(s, s->taken), 1, &got));
            s->taken += (int64_t)got;
            s->ended = got == 0;
        }
        if (s->ended && s->given >= (int64_t)((double)s->taken * s->factor)) break;
        const float *a = row_at(s, left), *b = row_at(s, MIN(left + 1, s->taken - 1));
        const float share = place - (float)left;
        for (int i = 0; i < f->width; i++)
            out[i] = (1 - share) * a[i] + share * b[i];
    }
    return UTTER_OK;
}

/* n rows become floor(n * factor), for a factor of at least 1. It reads only as far as it must. */
static utter_status flow_stretch(flow **chain, double factor)
{
    const int width = (*chain)->width;
    stretch *s = flow_append(chain, sizeof *s + 2 * sizeof(float) * width,
                             (flow){ width, .read = read_rows });
    if (!s) return fail_memory();
    s->factor = factor;
    return UTTER_OK;
}

/* ---- HiFi-GAN -------------------------------------------------------------------------------- */

utter_status record_hifigan(const tortoise *m, net *n, graph **out)
{
    TRY(net_begin(n, out));
    const tensor *frames = op_input(n->graph, m->gpt.width);
    const tensor *voice = op_input_row(n->graph, m->gpt.width);
    const tensor *condition = nn_conv(n, named("cond_layer"), voice, ANY_WIDTH);
    return net_output(n, nn_hifigan(n, ROOT_NAME, frames, condition));
}

/* In the maker's two steps, which differ from one. */
utter_status flow_hifigan(flow **chain, const tortoise *m, const float *voice,
                          const flow_setting *how)
{
    TRY(flow_stretch(chain, CODE_FRAMES));
    TRY(flow_stretch(chain, (double)TORTOISE_RATE / CLIP_RATE));
    return flow_through(chain, m->hifigan, voice, how);
}

static utter_status record_measured(void *model, net *n)
{
    tortoise *m = model;
    n->allowed = net_stage(n, (stage_types){ "upsampling", IN_Q16, .usual = IN_F32 | IN_Q16 });
    return record_hifigan(m, n, &m->hifigan);
}

/* The GPT's latents, and then its voice. */
static utter_status make_latents(void *model, buffer *input)
{
    const gpt *g = &((const tortoise *)model)->gpt;
    buffer voice = { 0 };
    utter_status status = gpt_probe_latents(g, input);
    if (status == UTTER_OK) status = gpt_probe_voice(g, &voice);
    if (status == UTTER_OK) status = buffer_append(input, voice.data, voice.size);
    buffer_free(&voice);
    return status;
}

static utter_status probe_hifigan(void *model, const buffer *input, probe_output *out)
{
    const tortoise *m = model;
    const float *latents = (const float *)input->data;
    flow *chain = NULL;
    utter_status status = flow_from_array(&chain, latents, PROBE_LATENTS, m->gpt.width);
    if (status == UTTER_OK)
        status = flow_hifigan(&chain, m, latents + (size_t)PROBE_LATENTS * m->gpt.width,
                              &(flow_setting){ .backend = m->backend });
    return probe_drain(chain, status, out);
}

utter_status hifigan_load(tortoise *m, net *n)
{
    static const measured_network network = { "hifigan", OUTPUT_SOUND, record_measured,
                                              probe_hifigan, make_latents };
    return net_record_measured(n, &network, m);
}

/* ---- UnivNet --------------------------------------------------------------------------------- */

enum { SILENT_FRAMES = 10 };

static utter_status record_univnet(const tortoise *m, net *n, graph *out[LAZY_MAX_GRAPHS])
{
    (void)m;
    TRY(net_begin(n, out));
    const tensor *mel = op_input(n->graph, MEL_BANDS), *noise = op_input(n->graph, UNIVNET_NOISE);
    const bool in_training_file = net_has(n, named("model_g.conv_pre.bias"));
    return net_output(n,
                      nn_univnet(n, in_training_file ? named("model_g") : ROOT_NAME, mel, noise));
}

static utter_status make_mel(const tortoise *m, buffer *mel)
{
    (void)m;
    return tortoise_probe_mel(VOICE_OF_DIFFUSION, mel);
}

static utter_status probe_univnet(const tortoise *m, const buffer *input, probe_output *out)
{
    buffer mel = { 0 };
    flow *chain = NULL;
    utter_status status = buffer_append(&mel, input->data, input->size);
    if (status == UTTER_OK) status = flow_univnet(&chain, m, &mel, 1, NULL);
    status = probe_drain(chain, status, out);
    buffer_free(&mel);
    return status;
}

const lazy_network UNIVNET = { LAZY_UNIVNET, PART_UNIVNET, record_univnet, NULL,    15,
                               "univnet",    OUTPUT_SOUND, probe_univnet,  make_mel };

typedef struct {
    flow flow;
    runner *runner;
    size_t left;
    uint64_t key;
} vocoder_flow;

static utter_status read_samples(flow *f, void *samples, size_t wanted, size_t *count)
{
    vocoder_flow *v = (vocoder_flow *)f;
    *count = 0;
    if (v->left) TRY(runner_read(v->runner, 0, samples, MIN(wanted, v->left), count));
    v->left -= *count;
    return UTTER_OK;
}

static void close_vocoder(flow *f)
{
    runner_free(((vocoder_flow *)f)->runner);
}

static utter_status write_noise(void *key, int64_t first, int *count, float *rows)
{
    random_normal(*(const uint64_t *)key, first * UNIVNET_NOISE, (size_t)*count * UNIVNET_NOISE,
                  rows);
    return UTTER_OK;
}

/* The vocoder clicks at the end, so it is given some silence whose sound is not read. */
utter_status flow_univnet(flow **chain, const tortoise *m, buffer *mel, uint64_t key,
                          const atomic_bool *cancel)
{
    const int64_t frames = (int64_t)(mel->size / sizeof(float) / MEL_BANDS);
    for (int i = 0; i < SILENT_FRAMES * MEL_BANDS; i++)
        TRY(buffer_append(mel, &(float){ -11.5129f }, sizeof(float)));

    graph *const *univnet;
    TRY(lazy_graphs(m, &UNIVNET, &univnet));
    vocoder_flow *v = flow_append(chain, sizeof *v, (flow){ 1, NULL, read_samples, close_vocoder });
    if (!v) return fail_memory();
    v->key = key;
    v->left = frames * UNIVNET_HOP;
    TRY(runner_new(*univnet, m->backend, cancel, &v->runner));
    const source inputs[] = { { frames + SILENT_FRAMES, .data = mel->data },
                              { frames + SILENT_FRAMES, .read = write_noise, .user = &v->key } };
    return runner_start(v->runner, inputs, false);
}
