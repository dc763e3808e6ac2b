#include "tortoise/tiny_tortoise.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "load/model.h"

tensor_set part_tensors(tortoise_part part)
{
    static tensor_set all;
    if (!all.count) all = tiny_tensors("tortoise", "tiny");
    const char *prefix = KEPT("%s/", TORTOISE_PARTS[part]);
    return tensors_renamed(tensors_with(all, prefix), prefix,
                           part == PART_UNIVNET ? "model_g." : "");
}

float *own_values(tensor_set all, const char *called)
{
    checkpoint_tensor *t = tensor_named(all, called);
    const size_t count = checkpoint_values(t);
    float *values = memcpy(kept_rows(count, 1), t->values, count * sizeof *values);
    t->values = values;
    return values;
}

tensor_set stopping_after(tensor_set all, int codes)
{
    const float *stop = tensor_named(all, "mel_head.weight")->values + STOP_CODE * TINY_WIDTH;
    float *position = own_values(all, "mel_pos_embedding.emb.weight") + codes * TINY_WIDTH;
    for (int i = 0; i < TINY_WIDTH; i++)
        position[i] = 1024 * stop[i];
    return all;
}

const char *tiny_tortoise(int codes)
{
    const char *folder = scratch_path("tortoise-%d", codes);
    if (mkdir(folder, 0777) != 0) return folder;
    for (tortoise_part part = 0; part < PART_TOKENIZER; part++) {
        const tensor_set tensors = part_tensors(part);
        save_tensors(part == PART_GPT ? stopping_after(tensors, codes) : tensors,
                     KEPT("%s/%s.pth", base_name(folder), TORTOISE_PARTS[part]));
    }
    return folder;
}

const char *replacement(tortoise_part part, tensor_set tensors)
{
    static int count;
    return KEPT("%s=%s", TORTOISE_PARTS[part],
                save_tensors(tensors, KEPT("part-%d.safetensors", count++)));
}

utter_status try_open_tortoise(const char *path, const char *const *parts, uint32_t threads,
                               utter_precision precision, utter_model **out)
{
    setenv("UTTER_CACHE", "off", 1);
    setenv("HF_HUB_OFFLINE", "1", 1);
    const utter_model_options options = { sizeof options, threads, precision, .parts = parts };
    return utter_model_open(path, &options, out);
}

utter_model *open_tortoise(const char *path, const char *const *parts, utter_precision precision)
{
    utter_model *model;
    assert_ok(try_open_tortoise(path, parts, 1, precision, &model));
    return model;
}

const tortoise *inside(const utter_model *model)
{
    return (const tortoise *)model->speech;
}

rows floats_of(const buffer *b)
{
    return (rows){ { (const float *)b->data }, b->size / sizeof(float), 1 };
}

double difference(const char *file, const char *stage, int number, rows got)
{
    const reference want = number < 0 ? reference_stage("tortoise", file, stage)
                                      : case_stage("tortoise", file, stage, number);
    const size_t count = got.count * got.width, step = count / 1000 | 1;
    assert_int_equal(count, (size_t)want.values[0]);
    double largest = 0;
    for (size_t i = 0; i < count; i += step) {
        require(isfinite(got.values[i]));
        largest = fmax(largest, fabsf(want.values[1 + i / step] - got.values[i]));
    }
    print_message("%-10s %2d: %.1e\n", stage, number, largest);
    return largest;
}

/* The maker's codes go on with the stop token or with padding. */
double compare_run(const utter_model *model, const char *file, int number,
                   const char *const *settings)
{
    const spoken got = speak_whole(
        model, TEXT, SPEAKING(.seed = 1 + number, .settings = settings, .flags = UTTER_SPEAK_RAW));
    const rows want = codes_of(case_stage("tortoise", file, "codes", number));
    assert_string_equal(got.warnings, "");
    assert_true(rows_equal(first_rows(want, got.codes.count), got.codes));
    return difference(file, "samples", number, got.samples);
}

const char *save_clip(const char *file, rows samples, uint32_t rate)
{
    const char *path = scratch_path("%s", file);
    const utter_writer_options options = { sizeof options, .sample_format = UTTER_SAMPLE_F32 };
    utter_writer *writer;
    assert_ok(utter_writer_open_file(path, rate, &options, &writer));
    assert_ok(utter_writer_write(writer, samples.values, samples.count));
    assert_ok(utter_writer_finish(writer));
    utter_writer_free(writer);
    return path;
}
