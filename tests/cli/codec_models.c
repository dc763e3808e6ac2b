#include "cli/codec_models.h"

#include <sndfile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acestep/tiny_files.h"
#include "support/tensor_set.h"
#include "support/tiny_checkpoint.h"

static rows transposed(rows from)
{
    float *to = kept_rows(from.count, from.width);
    for (size_t i = 0; i < from.count * from.width; i++)
        memcpy(to + i % from.width * from.count + i / from.width, from.values + i, sizeof *to);
    return (rows){ .values = to, from.width, (int)from.count };
}

static void export_ace_step(void)
{
    setenv("ACE", scratch_path("Ace-Step1.5"), 1);
    run_ok("cp -R '%s' \"$ACE\" && cd \"$ACE\" && mkdir Qwen3-Embedding-0.6B && "
           "echo other > Qwen3-Embedding-0.6B/model.safetensors",
           tiny_acestep("tiny", "vae"));
}

void export_codecs(void)
{
    setenv("DAC", tiny_checkpoint("dac", "tiny"), 1);
    setenv("SMALL_DAC", tiny_checkpoint("dac", "small"), 1);
    setenv("ENCODEC", tiny_checkpoint("encodec", "tiny"), 1);
    setenv("VOCOS", scratch_path("vocos"), 1);
    run_ok("mkdir \"$VOCOS\" && echo 'backbone:' > \"$VOCOS/config.yaml\"");
    save_tensors(tensors_resized(tiny_tensors("vocos", "tiny"),
                                 "feature_extractor.codebook_weights", 0, 16 * 1024),
                 "vocos/pytorch_model.bin");
    setenv("SMALL_VAE", tiny_checkpoint("acestep", "small-vae"), 1);
    export_ace_step();
}

rows dac_audio(void)
{
    return random_rows(21, 12 * 512 - 7, 1, 1);
}

rows encodec_audio(void)
{
    return random_rows(21, 24 * 320 - 7, 1, 0.9f);
}

rows ace_audio(void)
{
    return random_rows(21, 20 * 480 - 7, 2, 1.25f);
}

rows ace_latents(void)
{
    return random_rows(22, 70 * 5 + 2, 8, 2);
}

void save_audio(const char *path, rows audio, int rate)
{
    SF_INFO info = { .samplerate = rate,
                     .channels = audio.width,
                     .format = SF_FORMAT_WAV | SF_FORMAT_FLOAT };
    SNDFILE *file = sf_open(path, SFM_WRITE, &info);
    require(file);
    require(sf_writef_float(file, audio.values, (sf_count_t)audio.count) ==
            (sf_count_t)audio.count);
    require(sf_close(file) == 0);
}

rows load_audio(const char *path, int rate)
{
    SF_INFO info = { 0 };
    SNDFILE *file = sf_open(path, SFM_READ, &info);
    require(file);
    assert_int_equal(info.samplerate, rate);
    float *samples = kept_rows(info.frames, info.channels);
    require(sf_readf_float(file, samples, info.frames) == info.frames);
    sf_close(file);
    return (rows){ .values = samples, info.frames, info.channels };
}

#define NPY_HEADER "{'descr': '<%c4', 'fortran_order': False, 'shape': (%zu, %d), }"
enum { NPY_PREFIX = 10 };

static void save_array(const char *path, char type, rows array)
{
    char header[118];
    snprintf(header, sizeof header, NPY_HEADER, type, array.count, array.width);
    buffer file = { 0 };
    assert_ok(buffer_append(&file, "\x93NUMPY\x01\x00\x76\x00", NPY_PREFIX));
    assert_ok(buffer_printf(&file, "%-117s\n", header));
    assert_ok(buffer_append(&file, array.values, array.count * array.width * sizeof(float)));
    write_file(path, file.data, file.size);
    buffer_free(&file);
}

static rows load_array(const char *path, char type)
{
    buffer file = read_file(path);
    rows array = { 0 };
    char found = 0;
    require(file.size > NPY_PREFIX);
    /* NOLINTNEXTLINE(cert-err34-c): the file's size checks the numbers. */
    require(sscanf(file.data + NPY_PREFIX, NPY_HEADER, &found, &array.count, &array.width) == 3);
    assert_int_equal(found, type);
    const size_t start = NPY_PREFIX + (uint8_t)file.data[8] + 256 * (uint8_t)file.data[9];
    assert_int_equal(file.size - start, array.count * array.width * sizeof(float));
    array.values =
        memcpy(kept_rows(array.count, array.width), file.data + start, file.size - start);
    buffer_free(&file);
    return array;
}

void save_codes(const char *path, rows codes)
{
    save_array(path, 'i', transposed(codes));
}

void save_floats(const char *path, rows floats)
{
    save_array(path, 'f', floats);
}

rows load_codes(const char *path)
{
    return transposed(load_array(path, 'i'));
}

rows load_floats(const char *path)
{
    return load_array(path, 'f');
}

static rows with_value(rows all, size_t row, int column, const void *value)
{
    float *copy = kept_rows(all.count, all.width);
    memcpy(copy, all.values, all.count * all.width * sizeof *copy);
    memcpy(copy + row * all.width + column, value, sizeof *copy);
    all.values = copy;
    return all;
}

rows with_code(rows codes, size_t row, int column, int32_t code)
{
    return with_value(codes, row, column, &code);
}

rows with_float(rows floats, size_t row, int column, float value)
{
    return with_value(floats, row, column, &value);
}
