/* Reading holds little of a file, and seldom calls the system. The linker sends our calls of
 * madvise() here, where what is resident is at its peak. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/checkpoint_writer.h"
#include "weights/files.h"

enum { ROWS = 8192, LENGTH = 1024, SPAN_KB = 2048, THREADS = 2 }; /* 32 MB */
enum { MOST_PARTS = 512 }; /* of 64 KB, which is what one fault maps where pages are small */

static weight_file *file;
static const weight *w;
static atomic_long releases, peak_kb;

int __real_madvise(void *at, size_t size, int advice);
int __wrap_madvise(void *at, size_t size, int advice);
int __wrap_madvise(void *at, size_t size, int advice)
{
    if (releases++ < 100) { /* Looking is slow. */
        const long kb = resident_kb(at);
        if (kb > peak_kb) peak_kb = kb;
    }
    return __real_madvise(at, size, advice);
}

/* Each row holds its own number. The file is seen as `parts` tensors, of which "0" is the first. */
static void open_rows(checkpoint_saver *save, int parts)
{
    float *values = malloc(sizeof(float[ROWS][LENGTH]));
    require(values);
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < LENGTH; i++)
            values[row * LENGTH + i] = (float)row;
    static checkpoint_tensor tensors[MOST_PARTS];
    static char names[MOST_PARTS][16];
    for (int i = 0; i < parts; i++) {
        snprintf(names[i], sizeof names[i], "%d", i);
        tensors[i] = (checkpoint_tensor){
            names[i], WEIGHT_F32, 2, { ROWS / parts, LENGTH }, values + ROWS / parts * LENGTH * i
        };
    }
    const char *path = scratch_path("rows%d", parts);
    save(path, tensors, (size_t)parts);
    free(values);
    releases = peak_kb = 0;
    file = must_open(path);
    w = must_find(file, "0");
}

typedef struct {
    int first, step, count;
    bool right;
} walk;

static void *read_walk(void *argument)
{
    walk *k = argument;
    float values[LENGTH];
    k->right = true;
    for (int i = 0; i < k->count; i++) {
        const int row = (k->first + i * k->step) % ROWS;
        k->right &= weights_read_rows(file, w, row, 1, values) == UTTER_OK &&
                    values[0] == (float)row && values[LENGTH - 1] == (float)row;
    }
    return NULL;
}

static void check_walks(walk *walks, int threads, int spans_each, int rows_per_release)
{
    pthread_t ids[THREADS];
    releases = peak_kb = 0;
    for (int i = 0; i < threads; i++)
        require(pthread_create(&ids[i], NULL, read_walk, &walks[i]) == 0);
    for (int i = 0; i < threads; i++)
        require(pthread_join(ids[i], NULL) == 0 && walks[i].right);
    assert_in_range(releases, 1, threads * walks[0].count / rows_per_release);
    assert_in_range(MAX(peak_kb, resident_kb(w->data)), 1, threads * spans_each * SPAN_KB);

    weights_release(file, w->data, weight_row_bytes(w) * ROWS);
    assert_int_equal(resident_kb(w->data), 0);
}

static void no_order_of_rows_holds_much(void **state)
{
    (void)state;
    enum { HALF = ROWS / 2, IN_512_KB = 128 };
    open_rows(checkpoint_save_safetensors, 1);
    check_walks((walk[]){ { 0, 1, .count = ROWS } }, 1, 2, IN_512_KB);
    check_walks((walk[]){ { ROWS - 1, ROWS - 1, .count = ROWS } }, 1, 2, IN_512_KB);
    check_walks((walk[]){ { 0, 1, .count = HALF }, { HALF, 1, .count = HALF } }, 2, 2, IN_512_KB);
    check_walks((walk[]){ { 0, 2, .count = HALF }, { 1, 2, .count = HALF } }, 2, 2, IN_512_KB);
    /* Two runs in turn, and then rows from all over. One that straddles two spans holds both. */
    check_walks((walk[]){ { 0, HALF + 1, .count = ROWS } }, 1, 4, IN_512_KB / 4);
    check_walks((walk[]){ { 0, 3163, .count = 1000 } }, 1, 5, 4);
    weights_close(file);
}

static void a_torch_file_is_used_in_place(void **state)
{
    (void)state;
    open_rows(checkpoint_save_torch, MOST_PARTS);
    assert_in_range(peak_kb, 1, 3 * SPAN_KB); /* the pickle, the list of members and one member */
    assert_int_equal(resident_kb(w->data), 0);
    require(((const uint8_t *)w->data)[3] == 0 && resident_kb(w->data) > 0);
    weights_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_order_of_rows_holds_much),
        cmocka_unit_test(a_torch_file_is_used_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
