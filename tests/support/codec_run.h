/* Runs a codec through its family, and makes the checks that every codec must pass. */
#ifndef UTTER_TESTS_CODEC_RUN_H
#define UTTER_TESTS_CODEC_RUN_H

#include "support/rows.h"
#include "support/speech.h"

#include "family/family.h"

#define F32_LEAST_DB 70
#define AUTO_LEAST_DB 30

/* For margins that are differences of numbers near 1, which 70 dB allows to be wrong by 3e-4. */
#define UNIT_TIE 1e-4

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

/* These open and close; the second with so many bytes of memory. */
utter_status open_status(codec_files files);
utter_status open_within(codec_files files, int64_t memory);

bool is_recognised(const family *f, const char *path);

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

#define STEPS(from, to) ((codec_run){ .first = (from), .last = (to) })
#define ONLY(step) STEPS(step, step)

utter_status try_run_codec(const test_codec *c, codec_run run, rows input, rows *output);
rows run_codec(const test_codec *c, codec_run run, rows input);
rows run_files(codec_files files, codec_run run, rows input); /* opens, runs and closes */

/* ---- Checks ---------------------------------------------------------------------------------- */

/* What each step of the first model gives, when the second is given the same, is within so many dB.
 * Codes are equal, and with INFINITY so are all bits. Steps that the second lacks are left out, and
 * it returns the others. */
step_set assert_same_codec(codec_files want, codec_files got, double least_db);

/* One tile and one read give the same bits as several tiles, read sizes and numbers of threads. */
void assert_streams_exactly(codec_files files, codec_run run, rows input);

/* Sets UTTER_CPU to the name of the level at `index` and returns that. Past the last that this
 * machine runs, it restores the variable and returns NULL. */
const char *use_cpu_level(int index);

#endif
