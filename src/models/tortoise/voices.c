#include "models/tortoise/voices.h"

#include <string.h>

#include "audio/dsp/mel.h"
#include "base/input_file.h"
#include "base/random.h"
#include "models/tortoise/blocks.h"
#include "nn/probe.h"

/* ---- Mels ------------------------------------------------------------------------------------ */

enum { GPT_BANDS = 80, GPT_WINDOW = 6 * CLIP_RATE, DIFFUSION_WINDOW = 102400 };

static const mel_shape MELS[VOICE_LATENTS] = {
    { CLIP_RATE, 1024, 256, GPT_BANDS, 8000, .htk = true, .power = true },
    { TORTOISE_RATE, 1024, 256, MEL_BANDS, 12000, .htk = false, .power = false },
};

/* The mean of each band in training, from the maker's mel_norms.pth. */
static const float BAND_MEANS[GPT_BANDS] = {
    -7.0094604f, -6.0832334f, -4.643991f,  -3.3562171f, -2.4547813f, -2.0096862f, -1.6035903f,
    -1.8640903f, -2.3727996f, -2.3455493f, -2.5947032f, -2.6695044f, -2.712865f,  -2.8554766f,
    -3.0250936f, -3.088925f,  -3.4261477f, -3.6758707f, -4.0779943f, -4.462376f,  -4.7811594f,
    -5.0074525f, -5.128354f,  -5.2716646f, -5.40056f,   -5.499322f,  -5.5310407f, -5.5878043f,
    -5.672626f,  -5.7015767f, -5.794292f,  -5.883075f,  -5.953696f,  -5.998858f,  -6.0305257f,
    -6.053944f,  -6.0747695f, -6.116334f,  -6.148137f,  -6.247625f,  -6.31952f,   -6.4457083f,
    -6.537699f,  -6.6109824f, -6.648107f,  -6.6671314f, -6.6539483f, -6.6499467f, -6.6793838f,
    -6.783321f,  -6.9306965f, -7.081806f,  -7.189355f,  -7.2439027f, -7.316775f,  -7.3778706f,
    -7.4491f,    -7.52332f,   -7.6223617f, -7.7473035f, -7.8994164f, -8.060431f,  -8.218083f,
    -8.399795f,  -8.555578f,  -8.716107f,  -8.848075f,  -8.95816f,   -9.037121f,  -9.086742f,
    -9.1545925f, -9.203839f,  -9.233387f,  -9.229236f,  -9.230441f,  -9.26798f,   -9.315551f,
    -9.371553f,  -9.416545f,  -9.482238f,
};

static float clipped(float sample)
{
    return MAX(-1, MIN(1, sample));
}

static utter_status analyse(int which, const float *samples, size_t count, size_t window,
                            buffer *mel)
{
    const size_t values = mel_frames(&MELS[which], window) * MELS[which].bands;
    float *out = floats_in(mel, values + window);
    if (!out) return fail_memory();
    float *clip = out + values;
    for (size_t i = 0; i < window; i++)
        clip[i] = i < count ? clipped(samples[i]) : 0;
    TRY(log_mel(&MELS[which], clip, window, out));
    for (size_t i = 0; which == VOICE_OF_GPT && i < values; i++)
        out[i] /= BAND_MEANS[i % GPT_BANDS];
    buffer_set_size(mel, values * sizeof *out);
    return UTTER_OK;
}

utter_status tortoise_mel(int which, const float *samples, size_t count, buffer *mel)
{
    return analyse(which, samples, count, which == VOICE_OF_GPT ? GPT_WINDOW : DIFFUSION_WINDOW,
                   mel);
}

utter_status tortoise_probe_mel(int which, buffer *mel)
{
    const size_t count = MELS[which].rate / 2;
    buffer samples = { 0 };
    utter_status status = probe_babble(MELS[which].rate, count, &samples);
    if (status == UTTER_OK) status = analyse(which, (const float *)samples.data, count, count, mel);
    buffer_free(&samples);
    return status;
}

/* ---- Cloning --------------------------------------------------------------------------------- */

/* An encoder runs once for a voice, which may be saved, so it keeps 16 bits. */
static const stage_types ENCODER = { "encoder", IN_Q16, .usual = IN_F32 | IN_Q16 };

static utter_status record_gpt_encoder(const tortoise *m, net *n, graph *out[LAZY_MAX_GRAPHS])
{
    TRY(net_begin(n, out));
    n->allowed = net_stage(n, ENCODER);
    const tensor *x = op_input(n->graph, GPT_BANDS);
    x = nn_conv(n, named("conditioning_encoder.init"), x, m->gpt.width);
    return net_output(
        n, attention_blocks(n, "conditioning_encoder.attn", 0, x, m->gpt.width / HEAD_DIM));
}

static utter_status record_diffusion_encoder(const tortoise *m, net *n, graph *out[LAZY_MAX_GRAPHS])
{
    (void)m;
    TRY(net_begin(n, out));
    n->allowed = net_stage(n, ENCODER);
    const tensor *x = op_input(n->graph, MEL_BANDS);
    for (int i = 0; i < 2; i++) {
        conv_weights w =
            net_read_conv(n, named("contextual_embedder.%d", i), x->channels, (conv_form){ 0 });
        w.shape.stride = 2;
        x = net_apply_conv(n, w, x, (conv_extras){ 0 });
    }
    return net_output(n, attention_blocks(n, "contextual_embedder", 2, x, HEADS_OF_BIAS));
}

static utter_status probe_encoder(const tortoise *m, int which, probe_output *out)
{
    graph *const *encoder;
    TRY(lazy_graphs(m, &VOICE_ENCODERS[which], &encoder));
    buffer mel = { 0 };
    flow *chain = NULL;
    const int bands = MELS[which].bands;
    utter_status status = tortoise_probe_mel(which, &mel);
    if (status == UTTER_OK)
        status = flow_from_array(&chain, mel.data, mel.size / sizeof(float) / bands, bands);
    if (status == UTTER_OK)
        status = flow_through(&chain, *encoder, NULL, &(flow_setting){ .backend = m->backend });
    status = probe_drain(chain, status, out);
    buffer_free(&mel);
    return status;
}

static utter_status probe_gpt_encoder(const tortoise *m, const buffer *input, probe_output *out)
{
    (void)input;
    return probe_encoder(m, VOICE_OF_GPT, out);
}

static utter_status probe_diffusion_encoder(const tortoise *m, const buffer *input,
                                            probe_output *out)
{
    (void)input;
    return probe_encoder(m, VOICE_OF_DIFFUSION, out);
}

const lazy_network VOICE_ENCODERS[VOICE_LATENTS] = {
    { LAZY_GPT_ENCODER, PART_GPT, record_gpt_encoder, "conditioning_encoder.attn.0.qkv.bias", 26,
      "gpt's encoder", OUTPUT_VALUES, probe_gpt_encoder, NULL },
    { LAZY_DIFFUSION_ENCODER, PART_DIFFUSION, record_diffusion_encoder,
      "contextual_embedder.0.bias", 91, "diffusion's encoder", OUTPUT_VALUES,
      probe_diffusion_encoder, NULL },
};

typedef struct {
    const tortoise *model;
    utter_voice *voice;
    buffer resampled, mel, rows;
} cloning;

static size_t window_frames(int which)
{
    return mel_frames(&MELS[which], which == VOICE_OF_GPT ? GPT_WINDOW : DIFFUSION_WINDOW);
}

static utter_status start_latent(buffer *latent, size_t width)
{
    if (!floats_in(latent, width)) return fail_memory();
    memset(latent->data, 0, latent->size);
    return UTTER_OK;
}

/* Adds one of so many shares of a window's latent. The GPT's is the first row that its encoder
 * gives, and the other is the mean of all. */
static utter_status add_mel(cloning *c, int which, const void *mel, float shares, buffer *latent)
{
    graph *const *encoder;
    TRY(lazy_graphs(c->model, &VOICE_ENCODERS[which], &encoder));
    const size_t frames = window_frames(which), width = output_width(*encoder);
    const size_t rows = which == VOICE_OF_GPT ? 1 : DIV_UP(frames, 4);
    if (!latent->size) TRY(start_latent(latent, width));
    if (latent->size != width * sizeof(float))
        return fail(UTTER_EFORMAT, "the voice is for a Tortoise of another size; make it again");
    float *y = floats_in(&c->rows, rows * width), *sum = (float *)latent->data;
    if (!y) return fail_memory();
    TRY(run_once(*encoder, c->model->backend, NULL, &(source){ (int64_t)frames, .data = mel }, y,
                 rows));
    for (size_t i = 0; i < rows * width; i++)
        sum[i % width] += y[i] / ((float)rows * shares);
    return UTTER_OK;
}

/* Adds what the voice's mels are worth to its latent for diffusion. The encoder must be there. */
static utter_status add_kept_mels(const tortoise *m, const speech_request *request,
                                  const utter_voice *voice, buffer *latent)
{
    const size_t mel_bytes = window_frames(VOICE_OF_DIFFUSION) * MEL_BANDS * sizeof(float);
    const float *weights = (const float *)voice->mel_weights.data;
    const int clips = (int)(voice->mel_weights.size / sizeof *weights);
    if (voice->mels.size != clips * mel_bytes)
        return fail(UTTER_EFORMAT, "the voice is damaged; make it again from its recording");
    cloning c = { .model = m };
    utter_status status = speech_progress(request, "listening", 0, clips);
    for (int i = 0; status == UTTER_OK && i < clips; i++) {
        status = add_mel(&c, VOICE_OF_DIFFUSION, voice->mels.data + i * mel_bytes, 1 / weights[i],
                         latent);
        if (status == UTTER_OK) status = speech_progress(request, "listening", i + 1, clips);
    }
    buffer_free(&c.rows);
    return status;
}

/* The default preset does without diffusion's file, so that is not downloaded for a voice, and its
 * damage is no failure. The voice then keeps the mel, for a request that needs the latent. */
static utter_status add_or_keep_mel(cloning *c)
{
    utter_voice *voice = c->voice;
    buffer *latent = &voice->latents[VOICE_OF_DIFFUSION];
    utter_status status = tortoise_require(&c->model->files, PART_DIFFUSION,
                                           &(hub_options){ .cache_only = true }, "", "");
    if (status == UTTER_OK && lazy_is_there(c->model, &VOICE_ENCODERS[VOICE_OF_DIFFUSION]))
        status = add_mel(c, VOICE_OF_DIFFUSION, c->mel.data, 1, latent);
    if (status == UTTER_OK || status == UTTER_ENOMEM) return status;

    TRY(start_latent(latent, 2 * (size_t)c->model->gpt.width));
    TRY(buffer_append(&voice->mels, c->mel.data, c->mel.size));
    return buffer_append(&voice->mel_weights, &(float){ 1 }, sizeof(float));
}

/* 24 kHz has PHASES samples for every PERIOD of a recording. */
enum { PERIOD = 147, PHASES = 160, LOBES = 6, REACH = 7, TAPS = 2 * REACH };

/* torchaudio's filter, with its rounding: the encoder hears even the quietest bands. */
static float filter_tap(int phase, int sample)
{
    const double cutoff = 0.99;
    const float lobes = ((float)sample / PERIOD - (float)phase / PHASES) * (float)(cutoff * PERIOD);
    if (fabsf(lobes) >= LOBES) return 0;
    const float angle = lobes * (float)M_PI, window = cosf(angle / LOBES / 2);
    return (angle == 0 ? 1 : sinf(angle) / angle) * (window * window * (float)cutoff);
}

static void resample(const float *samples, size_t count, float *out, size_t length)
{
    for (int phase = 0; phase < PHASES; phase++) {
        const int first = phase * PERIOD / PHASES + 1 - REACH;
        float taps[TAPS];
        for (int k = 0; k < TAPS; k++)
            taps[k] = filter_tap(phase, first + k);
        for (size_t i = phase; i < length; i += PHASES) {
            const ptrdiff_t start = (ptrdiff_t)(i / PHASES * PERIOD) + first;
            out[i] = 0;
            for (ptrdiff_t at = MAX(0, start); at < MIN((ptrdiff_t)count, start + TAPS); at++)
                out[i] += taps[at - start] * clipped(samples[at]);
        }
    }
}

/* The maker's GPT hears one window of a clip, from a random place. Ours cuts the clip into equal
 * spans of at least a window, and hears the middle of each. */
static utter_status listen(cloning *c, const float *samples, size_t count)
{
    const size_t windows = MAX(1, count / GPT_WINDOW), share = count / windows;
    const size_t margin = share > GPT_WINDOW ? (share - GPT_WINDOW) / 2 : 0;
    for (size_t i = 0; i < windows; i++) {
        TRY(tortoise_mel(VOICE_OF_GPT, samples + i * share + margin, share - margin, &c->mel));
        TRY(add_mel(c, VOICE_OF_GPT, c->mel.data, (float)windows,
                    &c->voice->latents[VOICE_OF_GPT]));
    }

    if (!tortoise_may_have(&c->model->files, PART_DIFFUSION)) return UTTER_OK;
    const size_t length = MIN(DIFFUSION_WINDOW, DIV_UP(count * PHASES, PERIOD));
    float *resampled = floats_in(&c->resampled, length);
    if (!resampled) return fail_memory();
    resample(samples, count, resampled, length);
    TRY(tortoise_mel(VOICE_OF_DIFFUSION, resampled, length, &c->mel));
    return add_or_keep_mel(c);
}

utter_status tortoise_clone(const speech_model *model, const float *samples, size_t count,
                            utter_voice *voice)
{
    cloning c = { .model = (const tortoise *)model, .voice = voice };
    if (!lazy_is_there(c.model, &VOICE_ENCODERS[VOICE_OF_GPT]))
        return fail(
            UTTER_EUNSUPPORTED,
            "%s has no voice encoder; give a .bin, .pth or saved voice, or use the maker's files",
            weights_path(c.model->files.at[PART_GPT]));
    const utter_status status = listen(&c, samples, count);
    buffer_free(&c.resampled);
    buffer_free(&c.mel);
    buffer_free(&c.rows);
    return status;
}

/* ---- Other programs' voices ------------------------------------------------------------------ */

static utter_status read_tensor(const weight_file *file, const weight *w, buffer *out)
{
    float *values = floats_in(out, w->count);
    return values ? weights_read(file, w, values) : fail_memory();
}

/* The first latent may be alone, and mels may follow the second. */
static utter_status read_pair(const tortoise *m, const weight_file *file, utter_voice *voice)
{
    const weight *first = weights_find(file, "0"), *second = weights_find(file, "1");
    if (!first) first = weights_find(file, "tensor");
    if (!first || first->count != (size_t)m->gpt.width)
        return fail(UTTER_EFORMAT,
                    "%s is not a voice's pair of latents, of which the first has %d numbers; give "
                    "that, or the recordings",
                    weights_path(file), m->gpt.width);
    TRY(read_tensor(file, first, &voice->latents[VOICE_OF_GPT]));
    return second ? read_tensor(file, second, &voice->latents[VOICE_OF_DIFFUSION]) : UTTER_OK;
}

static utter_status read_bare(const tortoise *m, const input_file *file, buffer *out)
{
    float *values = floats_in(out, m->gpt.width);
    if (!values) return fail_memory();
    bool is_sound = file->size == out->size;
    if (is_sound) TRY(input_file_read(file, 0, values, out->size));
    for (int i = 0; is_sound && i < m->gpt.width; i++)
        is_sound = isfinite(values[i]);
    if (is_sound) return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "%s is not a voice of tortoise.cpp, which is %d floats; give one, or a recording",
                file->name, m->gpt.width);
}

utter_status tortoise_import_voice(const speech_model *model, const char *path, utter_voice *voice)
{
    const tortoise *m = (const tortoise *)model;
    const bool is_bare = string_ends_with(path, ".bin");
    input_file *bare = NULL;
    weight_file *pair = NULL;
    utter_status status = is_bare ? input_file_open(path, NULL, &bare) : weights_open(path, &pair);
    if (status == UTTER_OK)
        status =
            is_bare ? read_bare(m, bare, &voice->latents[VOICE_OF_GPT]) : read_pair(m, pair, voice);
    input_file_free(bare);
    weights_close(pair);
    return status;
}

/* ---- A request's voice ----------------------------------------------------------------------- */

/* tortoise.cpp's voices have no latent for diffusion, and its model has one for all of them. */
static utter_status stock_latent(const tortoise *m, buffer *out)
{
    const weight_file *file = m->files.at[PART_DIFFUSION];
    const weight *w = weights_find(file, STOCK_LATENT);
    if (w) return read_tensor(file, w, out);
    return fail(UTTER_EUNSUPPORTED, "the voice has no latent for diffusion; use preset=stream, or "
                                    "clone it from its recordings with this model");
}

static utter_status given_latent(const tortoise *m, const speech_request *request,
                                 const utter_voice *voice, int which, buffer *out)
{
    const buffer *given = &voice->latents[which];
    const bool has_mels = which == VOICE_OF_DIFFUSION && voice->mels.size;
    if (!given->size || (has_mels && !lazy_is_there(m, &VOICE_ENCODERS[which])))
        return stock_latent(m, out);
    buffer_set_size(out, 0);
    TRY(buffer_append(out, given->data, given->size));
    return has_mels ? add_kept_mels(m, request, voice, out) : UTTER_OK;
}

utter_status tortoise_latent(const tortoise *m, const speech_request *request,
                             const utter_voice *voice, int which, buffer *out)
{
    TRY(voice ? given_latent(m, request, voice, which, out)
              : random_latent(m, request->seed, which, out));
    if (which != VOICE_OF_GPT || out->size == m->gpt.width * sizeof(float)) return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "%s is for a Tortoise of another size; use one that belongs with this model",
                voice ? "the voice" : weights_path(m->files.at[PART_RANDOM_GPT]));
}

/* ---- Random voices --------------------------------------------------------------------------- */

utter_status find_random_layers(net *n, matrix layers[RANDOM_LAYERS])
{
    const int width = net_matrix(n, named("layers.0"), 0, 0, true).inputs;
    for (int i = 0; i < RANDOM_LAYERS; i++)
        layers[i] = net_matrix(n, named("layers.%d", i), width, width, true);
    return graph_status(n->graph);
}

/* Each weight is used once, so they are read and not loaded. `room` holds two rows. */
static utter_status random_layer(const matrix *layer, bool is_last, float *z, float *room)
{
    const int width = layer->inputs;
    float *y = room, *row = room + width;
    TRY(matrix_read_bias(layer, y));
    for (int o = 0; o < width; o++) {
        TRY(matrix_read_row(layer, o, row));
        double sum = 0;
        for (int i = 0; i < width; i++)
            sum += row[i] * z[i];
        const double x = is_last ? sum + y[o] : 0.1 * (sum / sqrt(width) + y[o]);
        y[o] = (float)(is_last ? x : M_SQRT2 * MAX(x, 0.2 * x));
    }
    memcpy(z, y, width * sizeof *z);
    return UTTER_OK;
}

static utter_status draw_latent(net *n, uint64_t key, buffer *out)
{
    matrix layers[RANDOM_LAYERS];
    TRY(find_random_layers(n, layers));
    const int width = layers[0].inputs;
    float *z = floats_in(out, 3 * (size_t)width);
    if (!z) return fail_memory();
    random_normal(key, 0, width, z);
    for (int i = 0; i < RANDOM_LAYERS; i++)
        TRY(random_layer(&layers[i], i == RANDOM_LAYERS - 1, z, z + width));
    buffer_set_size(out, width * sizeof *z);
    return UTTER_OK;
}

utter_status random_latent(const tortoise *m, uint64_t seed, int which, buffer *out)
{
    net n = { .file = m->files.at[PART_RANDOM_GPT + which] };
    graph *failures;
    TRY(net_begin(&n, &failures));
    const utter_status status = draw_latent(&n, random_key(seed, 0, which), out);
    graph_free(failures);
    return status;
}
