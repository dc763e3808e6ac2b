#include "valle/tiny_valle.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "load/model.h"
#include "models/valle/valle.h"
#include "support/tiny_checkpoint.h"

const char *valle_settings(const char *model)
{
    return keep_until_exit(read_file(KEPT("%s/data/valle/%s.config.json", TESTS_DIR, model)).data);
}

const char *save_sft(tensor_set tensors, const char *file, const char *key, const char *value)
{
    const char *path = scratch_path("%s", file);
    checkpoint_save_safetensors(path, tensors.items, tensors.count);
    buffer plain = read_file(path), noted = { 0 };
    uint64_t size;
    memcpy(&size, plain.data, sizeof size);
    const size_t data = sizeof size + size;

    json_t *header = json_loadb(plain.data + sizeof size, size, 0, NULL);
    require(json_object_set_new(header, "__metadata__", json_pack("{ss}", key, value)) == 0);
    const char *text = keep_until_exit(json_dumps(header, JSON_COMPACT));
    size = strlen(text);
    assert_ok(buffer_append(&noted, &size, sizeof size));
    assert_ok(buffer_append(&noted, text, size));
    assert_ok(buffer_append(&noted, plain.data + data, plain.size - data));
    write_file(path, noted.data, noted.size);
    json_decref(header);
    buffer_free(&plain);
    buffer_free(&noted);
    return path;
}

const char *tiny_valle(const char *model)
{
    const char *path = scratch_path("%s.sft", model);
    if (access(path, F_OK) == 0) return path;
    return save_sft(tiny_tensors("valle", model), base_name(path), "config", valle_settings(model));
}

const char *valle_encodec(void)
{
    return tiny_file("encodec", "tiny", "model.safetensors");
}

tensor_set valle_vocos_tensors(void)
{
    const tensor_set all = tiny_tensors("vocos", "tiny");
    return tensors_resized(all, "feature_extractor.codebook_weights", 0, 16 * 1024);
}

const char *valle_vocos(void)
{
    static const char *path;
    return path ? path : (path = save_tensors(valle_vocos_tensors(), "vocos.safetensors"));
}

utter_status try_open_valle(const char *path, const char *const *parts, uint32_t threads,
                            utter_precision precision, utter_model **out)
{
    setenv("UTTER_CACHE", "off", 1);
    setenv("HF_HUB_OFFLINE", "1", 1);
    setenv("HF_HUB_CACHE", scratch_path("hub"), 1);
    const char *const *usual =
        LIST(KEPT("codec=%s", valle_encodec()), KEPT("vocoder=%s", valle_vocos()));
    const utter_model_options options = { sizeof options, threads, precision,
                                          .parts = parts ? parts : usual };
    return utter_model_open(path, &options, out);
}

utter_model *open_valle(const char *path, utter_precision precision)
{
    utter_model *model;
    assert_ok(try_open_valle(path, NULL, 1, precision, &model));
    return model;
}

const valle_network *network_of(const utter_model *model)
{
    return &((const valle *)model->speech)->network;
}

rows random_frames(uint64_t seed, int count)
{
    return random_codes(seed, count, VALLE_LEVELS, VALLE_CODES);
}

const utter_voice *voice_of(rows frames)
{
    if (frames.count == 0) return NULL;
    utter_voice *voice = keep_until_exit(calloc(1, sizeof *voice));
    voice->family = &VALLE_FAMILY;
    voice->codebooks = frames.width;
    assert_ok(
        buffer_append(&voice->codes, frames.codes, frames.count * frames.width * sizeof(int32_t)));
    return voice;
}

rows transformed(const transformer *t, const int32_t *positions, bool unmasked)
{
    enum { ROWS = 150, EVERY = 10 };
    const size_t width = t->shape.width;
    float *y = kept_rows(ROWS, (int)width);
    transformer_pass p;
    assert_ok(transformer_pass_init(&p, t, NULL));
    assert_ok(transformer_run(&p, &(sequence){ ROWS, .unmasked = unmasked }, 1,
                              random_rows(11, ROWS, (int)width, 1).values, positions, y));
    transformer_pass_free(&p);
    for (size_t i = 0; i < ROWS / EVERY; i++)
        memmove(y + i * width, y + (EVERY * i + EVERY - 1) * width, width * sizeof *y);
    return (rows){ { y }, ROWS / EVERY, (int)width };
}

double largest_error(rows want, rows got)
{
    assert_int_equal(got.count, want.count);
    assert_int_equal(got.width, want.width);
    double largest = 0;
    for (size_t i = 0; i < want.count * want.width; i++) {
        require(isfinite(got.values[i]));
        largest = fmax(largest, fabsf(want.values[i] - got.values[i]));
    }
    return largest;
}
