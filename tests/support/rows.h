/* Arrays of floats or of codes, and how closely two of them agree. */
#ifndef UTTER_TESTS_ROWS_H
#define UTTER_TESTS_ROWS_H

#include "support/reference.h"
#include "support/support.h"

/* Rows of floats, or of codes. Those made here last until the program exits. */
typedef struct {
    union {
        const float *values;
        const int32_t *codes;
    };
    size_t count;
    int width;
} rows;

void *kept_rows(size_t count, int width); /* zeroed */

rows rows_of(reference stored);
rows codes_of(reference stored); /* which holds them as floats */

/* scale * test_random_float() from the seed, as Generator(seed).draw(shape, 0, scale) gives. */
rows random_rows(uint64_t seed, size_t count, int width, float scale);
rows random_codes(uint64_t seed, size_t count, int width, int entries);

rows first_rows(rows all, size_t count);
rows first_columns(rows all, int width);
bool rows_equal(rows a, rows b); /* bit for bit */

/* ---- Checks. Each names `what` in its failure. ----------------------------------------------- */

/* The same shape, and at least so many dB by snr_db(), which it returns. */
double assert_close(const char *what, rows want, rows got, double least_db);

/* The same on each channel's STFT magnitudes; it returns the lowest. */
double assert_sounds_alike(const char *what, rows want, rows got, double least_db);

/* margins[t][k] is by how much the reference's best entry beat its second, and may be wider than
 * the codes. A frame may differ from the first code whose margin is under `tie`, since a residual
 * quantiser's later codes depend on that one. Returns how many frames did. */
size_t assert_codes_equal(const char *what, rows want, rows got, rows margins, double tie);

#endif
