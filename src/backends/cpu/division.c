#include "backends/cpu/division.h"

#include <math.h>

/* The end of a loop takes longer with each thread, so beyond a few the best number grows with the
 * square root of the work. */
int useful_threads(int threads, int64_t grains)
{
    enum { FEW_THREADS = 8 };
    const int64_t best = grains <= FEW_THREADS ? grains : lrint(sqrt((double)grains * FEW_THREADS));
    return (int)MAX(1, MIN(threads, best));
}

/* With several tasks for each thread, a fast core takes some from a slow one. */
int tasks_for_items(int threads, int items, int64_t grains)
{
    enum { MOST_EACH = 4, GRAINS_PER_TASK = 4 };
    const int used = useful_threads(MAX(1, MIN(threads, items)), grains);
    if (used == 1 || used < threads) return used;
    const int64_t each = MIN(items, grains / GRAINS_PER_TASK) / used;
    return used * (int)MAX(1, MIN(MOST_EACH, each));
}

/* The time of the busiest thread. Fetching a tile's weights costs about as much as a unit of rows,
 * and converting a row as much as one tap of a tile. */
static int64_t grid_cost(thread_grid g, int rows, int tiles, int taps)
{
    const int64_t units = DIV_UP(DIV_UP(rows, ROW_UNIT), g.down);
    return (units + 1) * DIV_UP(tiles, g.across) * taps + units;
}

thread_grid grid_for_product(int threads, int rows, int tiles, int taps)
{
    thread_grid best = { 1, MIN(threads, tiles) };
    int64_t least = grid_cost(best, rows, tiles, taps);
    for (int down = 2; down <= MIN(threads, DIV_UP(rows, ROW_UNIT)); down++) {
        const thread_grid g = { down, MIN(threads / down, tiles) };
        const int64_t cost = grid_cost(g, rows, tiles, taps);
        if (cost >= least) continue;
        best = g;
        least = cost;
    }
    return best;
}
