/* Runs a codec through its family, and makes the checks that every codec must pass. */
#ifndef UTTER_TESTS_CODEC_RUN_H
#define UTTER_TESTS_CODEC_RUN_H

#include "support/reference.h"
#include "support/speech.h"

#include "family/family.h"

/* Rows of floats, or of codes. Those made here last until the program exits. */
typedef struct {
    union {
        const float *values;
        const int32_t *codes;
    };
    size_t count;
    int width;
} rows;

void *keep_until_exit(void *allocated);   /* Fails the test if it is NULL. */
void *kept_rows(size_t count, int width); /* zeroed */

rows rows_of(reference stored);
rows codes_of(reference stored); /* which holds them as floats */

/* scale * test_random_float() from the seed, as Generator(seed).draw(shape, 0, scale) gives. */
rows random_rows(uint64_t seed, size_t count, int width, float scale);
rows random_codes(uint64_t seed, size_t count, int width, int entries);

rows first_rows(rows all, size_t count);
rows first_columns(rows all, int width);
bool rows_equal(rows a, rows b); /* bit for bit */

/* ---- Opening and running --------------------------------------------------------------------- */

typedef struct {
    const family *family;
    const char *paths[MAX_PARTS];
    utter_precision precision;
    step_set steps; /* 0 means all */
    int threads;    /* 0 means 2 */
} codec_files;

typedef struct {
    const family *family;
    backend *backend;
    codec *model;
} test_codec;

/* After a failure there is nothing to close. */
utter_status try_open_codec(codec_files files, test_codec *out);
test_codec open_codec(codec_files files);
void close_codec(test_codec *c);

/* The family's convert(), after the key that names its architecture. */
utter_status convert_codec(codec_files files, const char *gguf_path);

/* Reads to the end, and checks that the flow then gives no more. */
utter_status read_flow(flow *chain, size_t read_size, rows *output);

/* Zero fields are left to the codec and the back end. */
typedef struct {
    codec_step first, last; /* both included */
    const char *setting;    /* by name, with its value */
    double value;
    int codebooks; /* to make, in place of those that the setting asks for */
    uint64_t seed;
    size_t read_size;
    int tile;
    bool eager;
} codec_run;

utter_status try_run_codec(const test_codec *c, codec_run run, rows input, rows *output);
rows run_codec(const test_codec *c, codec_run run, rows input);

/* ---- Checks. Each names `what` in its failure. ----------------------------------------------- */

/* The same shape, and at least so many dB by snr_db(), which it returns. */
double assert_close(const char *what, rows want, rows got, double least_db);

/* The same on each channel's STFT magnitudes; it returns the lowest. */
double assert_sounds_alike(const char *what, rows want, rows got, double least_db);

/* margins[t][k] is by how much the reference's best entry beat its second, and may be wider than
 * the codes. A frame may differ from the first code whose margin is under `tie`, since a residual
 * quantiser's later codes depend on that one. Returns how many frames did. */
size_t assert_codes_equal(const char *what, rows want, rows got, rows margins, double tie);

/* One tile and one read give the same bits as several tiles, read sizes and numbers of threads. */
void assert_streams_exactly(codec_files files, codec_run run, rows input);

/* Sets UTTER_CPU to the name of the level at `index` and returns that. Past the last that this
 * machine runs, it restores the variable and returns NULL. */
const char *use_cpu_level(int index);

#endif
