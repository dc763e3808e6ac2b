#include "dia/tiny_dia.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "support/tiny_checkpoint.h"

#define KEPT(...) ((const char *)keep_until_exit(string_printf(__VA_ARGS__)))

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

const char *codec_part(const char *name)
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
    assert_ok(try_open_dia(tiny_dia(name), codec_part(name), threads, precision, &model));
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

dia_result speak_in_parts(const utter_model *model, const char *text, utter_speak_options options,
                          size_t write_size, size_t read_size)
{
    options.codes_file = scratch_path("spoken.npy");
    unlink(options.codes_file);
    utter_stream *stream;
    assert_ok(utter_stream_open(model, &options, &stream));
    clip sound = { 0 };
    for (size_t left = strlen(text), size; left; left -= size, text += size) {
        size = MIN(left, write_size);
        assert_ok(utter_stream_write(stream, text, size));
        assert_int_equal(read_stream(stream, read_size, &sound), UTTER_NEED_TEXT);
    }
    assert_ok(utter_stream_end(stream));
    const utter_status status = read_stream(stream, read_size, &sound);
    if (status != UTTER_OK) assert_fails(status, UTTER_EEMPTY, "no codes to save");

    buffer warnings = { 0 };
    assert_ok(buffer_reserve(&warnings, 1));
    for (const char *line; (line = utter_stream_warning(stream));)
        assert_ok(buffer_printf(&warnings, "%s\n", line));
    utter_stream_free(stream);
    return (dia_result){ { { keep_until_exit(sound.samples) }, sound.count, 1 },
                         status == UTTER_OK ? load_codes(options.codes_file) : (rows){ .count = 0 },
                         keep_until_exit(warnings.data) };
}

dia_result speak_dia(const utter_model *model, const char *text, utter_speak_options options)
{
    return speak_in_parts(model, text, options, SIZE_MAX, 4096);
}

dia_result greedy_run(const utter_model *model, const char *name, int run)
{
    const float *facts = reference_stage("dia", name, KEPT("run%d", run)).values;
    utter_voice *voice = facts[1] > 0 ? dia_voice(model, (int)facts[1]) : NULL;
    const dia_result result =
        speak_dia(model, script_text((int)facts[0]),
                  SPEAKING(.flags = UTTER_SPEAK_RAW, .cloned = voice,
                           .settings = LIST("temperature=0", KEPT("max_tokens=%g", facts[2]))));
    utter_voice_free(voice);
    return result;
}

rows stored_codes(const char *name, int run)
{
    return codes_of(reference_stage("dia", name, KEPT("codes%d", run)));
}

int count_of_words(const char *text, const char *words)
{
    int count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}
