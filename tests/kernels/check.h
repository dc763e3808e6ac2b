/* check_kernels: every kernel of every level against the C definition and against the formula in
 * double precision; with --time, also how fast each is. --highest checks only the highest level,
 * which must have that name. It needs no library, so it builds easily for another architecture. */
#ifndef UTTER_TESTS_KERNELS_CHECK_H
#define UTTER_TESTS_KERNELS_CHECK_H

#include "backends/cpu/kernels/kernels.h"

typedef struct {
    const char *level;
    const kernels *tested, *definition;
    uint64_t random;
    int failures;
} checker;

/* Counts and reports a failure unless |got - want| <= bound; NaN fails. */
void check_close(checker *c, double got, double want, double bound, const char *format, ...)
    PRINTF_LIKE(5, 6);

int random_between(checker *c, int low, int high);

/* Random values in (-size, size) that end at an unreadable page. They last until free_arrays(). */
float *guarded_floats(checker *c, size_t count, float size);
void free_arrays(void);

/* Prints the best rate of a function, in units of 10^9 `work` a second. */
void report_time(const checker *c, const char *kernel, const char *unit, double work,
                 void (*run)(const void *context), const void *context);

extern const char *const TYPE_NAMES[KERNEL_TYPES];

void check_convert(checker *c, number_type type);
void check_rotate(checker *c);
void check_matmul(checker *c, number_type type, bool narrow);
void time_matmul(checker *c, number_type type);
void check_rows(checker *c);
void time_rows(checker *c);

void kernels_init_avxvnni_emulated(kernels *k);
void kernels_init_amx_emulated(kernels *k);

#endif
