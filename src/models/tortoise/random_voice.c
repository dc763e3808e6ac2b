#include "models/tortoise/random_voice.h"

#include <string.h>

#include "base/random.h"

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
