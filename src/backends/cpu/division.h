/* How an op is cut into tasks for any number of threads. No result depends on it.
 *
 * An op's size is in grains. A grain takes a few microseconds, below which a second thread costs
 * more than it saves. */
#ifndef UTTER_CPU_DIVISION_H
#define UTTER_CPU_DIVISION_H

#include "base/common.h"

/* Every level's tile height divides this. */
enum { ROW_UNIT = 12 };

/* Divides `count` into nearly equal chunks, and returns where chunk i starts: at a multiple of
 * `unit`. */
static inline int chunk_start(int count, int unit, int chunks, int i)
{
    return (int)MIN(count, (int64_t)DIV_UP(count, unit) * i / chunks * unit);
}

/* How many of the threads an op should use: at least 1. */
int useful_threads(int threads, int64_t grains);

/* The number of tasks for a run of like items, such as rows: from 1 to `items`. */
int tasks_for_items(int threads, int items, int64_t grains);

/* Threads as a grid over a product: `down` shares of its rows by `across` shares of its tiles of
 * outputs. */
typedef struct {
    int down, across;
} thread_grid;

/* The grid of at most `threads` that should finish first. */
thread_grid grid_for_product(int threads, int rows, int tiles, int taps);

#endif
