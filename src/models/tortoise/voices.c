#include "models/tortoise/voices.h"

#include <string.h>

#include "base/input_file.h"
#include "base/random.h"
#include "models/tortoise/clone.h"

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
    if (!given->size || (has_mels && !late_is_there(m, &VOICE_ENCODERS[which])))
        return stock_latent(m, out);
    buffer_set_size(out, 0);
    TRY(buffer_append(out, given->data, given->size));
    return has_mels ? tortoise_add_mels(m, request, voice, out) : UTTER_OK;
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
