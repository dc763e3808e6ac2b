/* Arranges the sequences of a run as the lanes of a few batches; see cache.h. */
#include <stdlib.h>

#include "backends/ggml/cache.h"

typedef struct {
    const sequence *sequence;
    const device_cache *cache;
    bool is_context;
    int job_row;
    int cells;        /* that the sequence reads, from the start of the extent */
    int group, query; /* the group's first member in the run, and the first query in the lane */
} member;

static int by_extent(const void *left, const void *right)
{
    const member *a = left, *b = right;
    if (a->cache->size != b->cache->size) return a->cache->size - b->cache->size;
    return a->cache != b->cache ? a->cache->first - b->cache->first : a->job_row - b->job_row;
}

static int by_group(const void *left, const void *right)
{
    const member *a = left, *b = right;
    return a->group != b->group ? a->group - b->group : by_extent(a, b);
}

/* Lists nothing unless all the sequences have such a cache, in one pool. */
static utter_status list_members(buffer *members, sequence_list list, key_source keys)
{
    const cell_pool *pool = NULL;
    members->size = 0;
    for (int i = 0, row = 0; i < list.count; row += list.items[i++].rows) {
        const sequence *s = &list.items[i];
        const bool is_context = keys == KEYS_OF_CONTEXT;
        const device_cache *c = on_device(is_context ? s->context : s->cache);
        if (!c || (pool && c->pool != pool) ||
            (!is_context && s->prefix_rows && on_device(s->prefix)->pool != c->pool)) {
            members->size = 0;
            break;
        }
        pool = c->pool;
        const int positions = is_context ? s->context_rows : s->past + s->rows;
        const member m = { s, c, is_context, row, .cells = c->lead + positions };
        if (s->rows) TRY(buffer_append(members, &m, sizeof m));
    }
    return UTTER_OK;
}

/* Padding saves a batch's launches, as long as it is not most of the work. */
static bool is_worth_padding(int lanes, int used_lanes, int queries, int rows)
{
    enum { CHEAP_LANES = 6, CHEAP_QUERIES = 256 };
    return lanes <= 2 * used_lanes + CHEAP_LANES &&
           (int64_t)lanes * queries <= MAX(CHEAP_QUERIES, 2 * rows);
}

/* Takes sorted members into one group, a lane at a time. Returns the first member left out. */
static member *take_group(member *first, const member *end)
{
    const int size = first->cache->size;
    member *m = first;
    int earliest = m->job_row;
    for (int used = 1, rows = 0, queries = 0; m < end && m->cache->size == size; used++) {
        member *next = m;
        int lane_rows = 0;
        for (; next < end && next->cache == m->cache; lane_rows += next++->sequence->rows)
            next->query = lane_rows;
        const int lanes = (m->cache->first - first->cache->first) / size + 1;
        queries = MAX(queries, lane_rows);
        if (m > first && !is_worth_padding(lanes, used, queries, rows + lane_rows)) break;
        rows += lane_rows;
        earliest = MIN(earliest, m->job_row);
        m = next;
    }
    for (; first < m; first++)
        first->group = earliest;
    return m;
}

/* Many rows that read one context need no mask if they read just its cells. That saves sending the
 * mask in each step of a song. A decoding step keeps it, so that any context fits its plan. */
static bool needs_mask(const lane_group *g, const member *first, const member *end)
{
    return end - first > 1 || !first->is_context || first->cache->lead || g->queries < SPAN_CELLS;
}

static utter_status add_group(lane_layout *layout, const member *first, const member *end)
{
    lane_group g = { first->cache->first, first->cache->size,
                     .first_query = COUNT_IN(lane_query, layout->queries) };
    g.lanes = (end[-1].cache->first - g.first) / g.stride + 1;
    for (const member *m = first; m < end; m++) {
        g.cells = MAX(g.cells, ROUND_UP(m->cells, SPAN_CELLS));
        g.queries = MAX(g.queries, m->query + m->sequence->rows);
    }
    if (!(g.masked = needs_mask(&g, first, end))) g.cells = first->cells;
    for (int i = 0; i < g.lanes * g.queries; i++)
        TRY(buffer_append(&layout->queries, &(lane_query){ 0 }, sizeof(lane_query)));
    lane_query *queries = ITEMS(lane_query, layout->queries);
    for (const member *m = first; m < end; m++) {
        const int at =
            g.first_query + (m->cache->first - g.first) / g.stride * g.queries + m->query;
        for (int row = 0; row < m->sequence->rows; row++)
            queries[at + row] = (lane_query){ m->sequence, row, m->job_row + row };
    }
    return buffer_append(&layout->groups, &g, sizeof g);
}

/* Groups follow the order of their rows, so that the queries often need no reordering. */
static utter_status arrange(lane_layout *layout, const buffer *members)
{
    member *all = ITEMS(member, *members);
    const int count = COUNT_IN(member, *members);
    layout->pool = count ? all->cache->pool : NULL;
    layout->groups.size = layout->queries.size = 0;
    layout->in_order = true;
    if (count == 0) return UTTER_OK;

    qsort(all, count, sizeof *all, by_extent);
    for (member *m = all; m < all + count;)
        m = take_group(m, all + count);
    qsort(all, count, sizeof *all, by_group);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].group == all[first].group)
            end++;
        TRY(add_group(layout, all + first, all + end));
    }
    const lane_query *queries = ITEMS(lane_query, layout->queries);
    for (int i = 0; i < COUNT_IN(lane_query, layout->queries); i++)
        layout->in_order &= queries[i].sequence && queries[i].job_row == i;
    return UTTER_OK;
}

utter_status gpu_arrange_lanes(device *d, sequence_list sequences)
{
    for (int i = 0; i < 2; i++) {
        TRY(list_members(&d->staging, sequences, i ? KEYS_OF_CONTEXT : KEYS_IN_CACHE));
        const utter_status status = arrange(&d->lanes[i], &d->staging);
        d->staging.size = 0;
        TRY(status);
    }
    return UTTER_OK;
}
