/* The division of ops among 1 to 64 threads, by arithmetic alone. */
#include "backends/cpu/division.h"

#include "support/support.h"

enum { MOST_THREADS = 64 };

/* Whether it is short, narrow or both, a product with work for every thread keeps them busy. */
static void no_shape_of_product_leaves_most_threads_idle(void **state)
{
    (void)state;
    static const int row_counts[] = { 1, 8, 30, 100, 430, 1500 }, tile_counts[] = { 1, 6, 24, 128 };
    for (int threads = 1; threads <= MOST_THREADS; threads++) {
        for (size_t i = 0; i < COUNT_OF(row_counts) * COUNT_OF(tile_counts); i++) {
            const int rows = row_counts[i / COUNT_OF(tile_counts)], units = DIV_UP(rows, ROW_UNIT);
            const int tiles = tile_counts[i % COUNT_OF(tile_counts)];
            const thread_grid g = grid_for_product(threads, rows, tiles, 1 + threads % 3);
            assert_in_range(g.down * g.across, 1, threads);
            require(g.down <= units && g.across <= tiles);
            const int busiest = DIV_UP(units, g.down) * DIV_UP(tiles, g.across);
            if (2 * busiest > 3 * DIV_UP(units * tiles, threads) + 1)
                fail_test("%d rows by %d tiles get %d by %d of %d threads", rows, tiles, g.down,
                          g.across, threads);
        }
    }
}

/* The time of a loop of equal tasks and of length 1, when a free thread takes any task left. The
 * last `slow` threads run at half speed. */
static double loop_time(int tasks, int threads, int slow)
{
    double free_at[MOST_THREADS] = { 0 }, end = 0;
    for (int task = 0; task < tasks; task++) {
        int next = 0;
        for (int t = 1; t < threads; t++)
            if (free_at[t] < free_at[next]) next = t;
        free_at[next] += (next >= threads - slow ? 2.0 : 1.0) / tasks;
        end = MAX(end, free_at[next]);
    }
    return end;
}

/* With one task each, 8 fast cores and 4 slow ones would lose to the 8 alone. */
static void cores_of_half_the_speed_still_help(void **state)
{
    (void)state;
    static const int machines[][2] = { { 2, 8 }, { 4, 4 }, { 6, 8 }, { 8, 4 }, { 8, 16 } };
    enum { ROWS = 4000, GRAINS = 500 };
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const int fast = machines[i][0], slow = machines[i][1], threads = fast + slow;
        const double time = loop_time(tasks_for_items(threads, ROWS, GRAINS), threads, slow);
        require(time < 1.0 / fast && time < 1.35 / (fast + 0.5 * slow));
    }
}

static void small_ops_take_few_threads_and_no_task_is_empty(void **state)
{
    (void)state;
    assert_int_equal(useful_threads(MOST_THREADS, 0), 1);
    assert_int_equal(useful_threads(MOST_THREADS, 5), 5);
    assert_int_equal(useful_threads(MOST_THREADS, 32), 16);
    assert_int_equal(useful_threads(MOST_THREADS, INT64_MAX / 2), MOST_THREADS);
    assert_int_equal(tasks_for_items(MOST_THREADS, 8, 1000), 8); /* as in a step of 8 sequences */
    for (int threads = 1; threads <= MOST_THREADS; threads++)
        for (int items = 1; items < 600; items += 7)
            assert_in_range(tasks_for_items(threads, items, 3 * items), 1, items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_shape_of_product_leaves_most_threads_idle),
        cmocka_unit_test(cores_of_half_the_speed_still_help),
        cmocka_unit_test(small_ops_take_few_threads_and_no_task_is_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
