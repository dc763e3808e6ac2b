/* The values in tests/data/arrays, and reading a file whole. */
#ifndef UTTER_TESTS_ARRAYS_SAMPLES_H
#define UTTER_TESTS_ARRAYS_SAMPLES_H

#include "arrays/arrays.h"
#include "audio/inputs.h"

#define SAMPLE(name) TESTS_DIR "/data/arrays/" name

enum { CODEBOOKS = 3, FRAMES = 5, WIDTH = 64 };

static inline int32_t sample_code(int frame, int codebook)
{
    return 40 * codebook + 3 * frame + 1;
}

static inline float sample_latent(int frame, int channel)
{
    return (float)((3 * frame + channel) % 15 - 7) * (float)(frame + 1) / 8;
}

/* What the last load gave. */
extern array_shape loaded_shape;
extern buffer loaded_rows;

/* Checks that a load that succeeds gives the rows that it promised. */
utter_status load_array(const char *path, array_format stated, int latent_width);

/* The path of a scratch file that holds the bytes. */
const char *saved_as(const char *name, const void *bytes, size_t size);

#endif
