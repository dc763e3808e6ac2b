#include "piper/run.h"

#include <stdlib.h>

#include "backends/devices.h"

utter_status convert_voice(const char *from, utter_precision precision, const char *part,
                           const char *to)
{
    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.precision = precision;
    options.parts = (const char *[]){ part, NULL };
    return utter_convert(from, &options, to);
}

vits load_vits(const char *path, utter_precision precision)
{
    backend *b;
    weight_file *file;
    vits v;
    assert_ok(backend_open(NULL, 2, &b));
    assert_ok(weights_open(path, &file));
    net n = { .file = file, .backend = b, .precision = precision };
    assert_ok(vits_load(&v, &n));
    net_finish(&n);
    weights_close(file);
    return v;
}

void close_vits(vits *v)
{
    vits_free(v);
    v->backend->close(v->backend);
}

clip run_like_reference(utterance *u, const vits *v, const char *voice, const char *run,
                        utterance_options options)
{
    const reference stored = piper_stage(voice, run, "ids");
    const float *scales = piper_stage(voice, run, "scales").values;
    options.noise_scale = scales[0];
    options.length_scale = scales[1];
    options.noise_w = scales[2];
    options.pace = 1;
    int32_t ids[128];
    require(stored.count <= COUNT_OF(ids));
    for (size_t i = 0; i < stored.count; i++)
        ids[i] = (int32_t)stored.values[i];

    enum { MOST_SAMPLES = 1 << 20 };
    clip speech = { malloc(MOST_SAMPLES * sizeof(float)), 0 };
    require(speech.samples);
    assert_ok(utterance_init(u, v, NULL));
    assert_ok(utterance_start(u, ids, (int)stored.count, &options));
    assert_ok(utterance_read(u, speech.samples, MOST_SAMPLES, &speech.count));
    return speech;
}

void draw_stored(void *voice, noise_stage stage, size_t first, size_t count, float *values)
{
    const reference noise =
        piper_stage(voice, "noisy", stage == NOISE_DURATIONS ? "duration_noise" : "prior_noise");
    for (size_t i = 0; i < count; i++) /* A quiet or wrong run may be longer than the noisy one. */
        values[i] = noise.values[(first + i) % noise.count];
}

bool durations_equal(const utterance *u, const char *voice, const char *run)
{
    const reference want = piper_stage(voice, run, "durations");
    for (size_t i = 0; i < want.count; i++)
        if (u->frames[i] != (int32_t)want.values[i]) return false;
    return true;
}
