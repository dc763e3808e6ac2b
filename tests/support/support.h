/* What every test program needs: cmocka, a scratch folder, seeded numbers and a few measures. */
#ifndef UTTER_TESTS_SUPPORT_H
#define UTTER_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has the same name; tests use fail_test(). */
#undef fail_msg

#include "base/buffer.h"
#include "base/fp16.h"

/* Ends the current test as failed. */
#define fail_test(...) fail_test_at(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void fail_test_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);

/* Unlike cmocka's assertions, these tell analysers that a failure does not return. */
#define require(condition) ((condition) ? (void)0 : fail_test("%s", #condition))
#define assert_ok(call)                                                                            \
    ((call) == UTTER_OK ? (void)0 : fail_test("%s: %s", #call, utter_last_error()))

/* The call gives this status, with a message that holds these words. */
#define assert_fails(call, status, words) assert_fails_at(__FILE__, __LINE__, call, status, words)
void assert_fails_at(const char *file, int line, utter_status got, utter_status want,
                     const char *words);

/* Ends the whole program so that CTest counts it as skipped. */
_Noreturn void skip_program(const char *reason);

/* Skips the whole program unless this one is installed. */
void require_program(const char *name);

/* Leak checkers see the memory as in use. Fails the test if it is NULL. */
void *keep_until_exit(void *memory);

/* A path inside this program's scratch folder. Both last until the program exits. */
const char *scratch_path(const char *format, ...) PRINTF_LIKE(1, 2);

void write_file(const char *path, const void *bytes, size_t size);
buffer read_file(const char *path);
size_t bytes_in_file(const char *path);
const char *write_text(const char *file, const char *text); /* to scratch_path(file) */

/* SplitMix64, for property tests; *state starts as the seed. */
uint64_t test_random(uint64_t *state);
int test_random_between(uint64_t *state, int low, int high); /* both included */
float test_random_float(uint64_t *state);                    /* -1 to 1 */

/* Signal over error in dB: infinite if they are equal, and NaN if either holds one. */
double snr_db(const float *want, const float *got, size_t count);

/* Whether $UTTER_DEVICE sends the test through ggml, as those of tests/ggml are sent. */
bool on_ggml(void);

/* Two ways to one result give the same bits on our CPU back end. ggml chooses its kernels by the
 * number of rows, so there they agree only within the rounding of their products. */
enum { GGML_F32_DB = 90, GGML_ROUNDED_DB = 25 };
bool results_agree(const float *want, const float *got, size_t count, double least_db_on_ggml);

#endif
