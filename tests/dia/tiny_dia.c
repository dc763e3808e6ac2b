#include "dia/tiny_dia.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "support/tiny_checkpoint.h"

const char *script_text(int number)
{
    return KEPT("[S1] Café? [S2] Take %d.", number);
}

static bool is_small(const char *name)
{
    return strcmp(name, "small") == 0;
}

tensor_set dia_tensors(const char *name)
{
    const tensor_set all = tiny_tensors("dia", name);
    const checkpoint_tensor *heads = tensors_with(all, "logits_dense").items;
    const bool inputs_first = heads->rank == 3;
    const size_t width = heads->shape[inputs_first ? 0 : 1], eos = is_small(name) ? 32 : 1024;
    const size_t outputs = checkpoint_values(heads) / width;
    for (size_t i = 0; i < width; i++)
        ((float *)heads->values)[inputs_first ? i * outputs + eos : eos * width + i] *=
            reference_stage("dia", name, "eos_gain").values[0];
    return all;
}

static void fill_folder(const char *folder, tensor_set tensors, const char *file,
                        const char *config_of)
{
    require(rename(save_tensors(tensors, file), path_in(folder, file)) == 0);
    buffer config = read_file(KEPT(TESTS_DIR "/data/dia/%s.config.json", config_of));
    write_file(path_in(folder, "config.json"), config.data, config.size);
    buffer_free(&config);
}

const char *save_dia(tensor_set tensors, const char *file, const char *config_of)
{
    const char *folder = fresh_folder();
    fill_folder(folder, tensors, file, config_of);
    return folder;
}

const char *tiny_dia(const char *name)
{
    const char *folder = scratch_path("Dia-%s", name);
    if (mkdir(folder, 0777) == 0) fill_folder(folder, dia_tensors(name), "model.safetensors", name);
    return folder;
}

const char *dac_part(const char *name)
{
    return KEPT("codec=%s", tiny_checkpoint("dac", is_small(name) ? "small" : "tiny"));
}

utter_status try_open_dia(const char *path, const char *part, uint32_t threads,
                          utter_precision precision, utter_model **out)
{
    const char *cache = getenv("UTTER_CACHE");
    if (!cache || strcmp(cache, "off") != 0) setenv("UTTER_CACHE", scratch_path("packed"), 1);
    const utter_model_options options = { sizeof options, threads, precision, .parts = LIST(part) };
    return utter_model_open(path, &options, out);
}

utter_model *open_dia(const char *name, uint32_t threads, utter_precision precision)
{
    utter_model *model;
    assert_ok(try_open_dia(tiny_dia(name), dac_part(name), threads, precision, &model));
    return model;
}

rows dia_clip(const utter_model *model, int frames)
{
    const size_t hop = utter_model_sample_rate(model) == 8000 ? 12 : 512;
    return random_rows(9 + frames, frames * hop - 7, 1, 1);
}

utter_voice *dia_voice(const utter_model *model, int frames)
{
    const rows sound = dia_clip(model, frames);
    utter_voice *voice;
    assert_ok(utter_voice_from_samples(model, sound.values, sound.count,
                                       utter_model_sample_rate(model), TRANSCRIPT, &voice));
    return voice;
}

spoken greedy_run(const utter_model *model, const char *name, int run)
{
    const float *facts = reference_stage("dia", name, KEPT("run%d", run)).values;
    utter_voice *voice = facts[1] > 0 ? dia_voice(model, (int)facts[1]) : NULL;
    const spoken result = speak_whole(
        model, script_text((int)facts[0]),
        SPEAKING(.flags = UTTER_SPEAK_RAW, .cloned = voice,
                 .settings = LIST("temperature=0", "top_k=45", KEPT("max_tokens=%g", facts[2]))));
    utter_voice_free(voice);
    return result;
}

rows stored_codes(const char *name, int run)
{
    return codes_of(reference_stage("dia", name, KEPT("codes%d", run)));
}
