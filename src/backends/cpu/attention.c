/* Attention as two matmuls against pages of keys and values, in f32 or q16. A task takes one head
 * of keys and a few dozen queries.
 *
 * Keys go by segments of eight pages. Each segment gives a query a partial result: its values under
 * a softmax that is not yet normalised. Partial results are merged in order, by one task or after
 * several, so a task holds few scores, and the segments of one head can go to many threads.
 *
 * A key that a query may not see gets the weight 0, which changes no sum. So a row's result does
 * not depend on which other rows share its task, or on how a sequence was divided into runs.
 *
 * A shared prefix fills whole pages, whose spare places no query sees. */
#include <string.h>

#include "backends/cpu/cache.h"

enum { QUERIES = 4 * ROW_UNIT, SEGMENT = 8 * PAGE_ROWS };

/* A segment's scores, and a page for the relative tables. An odd number of lines spreads the rows
 * over the sets of the CPU's cache. */
enum { SCORE_STRIDE = SEGMENT + PAGE_ROWS + BLOCK_WORDS };

/* With fewer tasks than this for each thread, a task takes one segment. */
enum { TASKS_PER_THREAD = 4 };

/* One sequence of a job. */
typedef struct {
    const kernels *kernels;
    const op_job *job;
    const attention_layer *layer;
    const kv_cache *cache; /* NULL if the pages are in the shared scratch */
    const kv_cache *prefix;
    page_layout page;
    int prefix_rows, start; /* the first position that is not the prefix's */
    const view *keys, *values;
    int heads, group; /* heads of keys, and heads of queries for each */
    int first, rows;  /* in the job */
    int unread;       /* first rows, which give keys and values but need no result */
    bool causal;
    int past, length; /* in positions */
    int pages;
    int task_rows, row_chunks;
    int splits;         /* the tasks that share a head's segments */
    size_t partials_at; /* of those tasks, in words of the shared scratch */
    scratch scratch;
    const atomic_bool *cancel;
} attention;

typedef struct {
    int first, end;
} range;

static range overlap(range a, range b)
{
    return (range){ MAX(a.first, b.first), MIN(a.end, b.end) };
}

/* ---- Pages ----------------------------------------------------------------------------------- */

/* In the scratch, the page of the relative tables follows those of the last head. */
static word *page_of(const attention *a, int head, int page)
{
    const size_t words = a->page.words;
    if (!a->cache) return (word *)a->scratch.shared + ((size_t)head * a->pages + page) * words;
    const int own = page - a->start / PAGE_ROWS;
    word *const *sheets = (word *const *)(own < 0 ? a->prefix : a->cache)->sheets.data;
    return sheets[own < 0 ? page : own] + ((size_t)a->layer->slot * a->heads + head) * words;
}

static void write_positions(const attention *a, int head, range within)
{
    const int column = head * a->layer->head_dim;
    const range written = overlap(within, (range){ a->past, a->length });
    if (!a->cache) memset(page_of(a, head, 0), 0, a->pages * a->page.words * sizeof(word));
    for (int at = written.first; at < written.end; at++)
        page_write(a->kernels, &a->page, page_of(a, head, at / PAGE_ROWS), at % PAGE_ROWS,
                   view_row(a->keys, a->first + at - a->past) + column,
                   view_row(a->values, a->first + at - a->past) + column);
}

static void write_head(void *context, int head, int thread)
{
    (void)thread;
    const attention *a = context;
    write_positions(a, head, (range){ 0, a->length });
}

static void write_relative_page(const attention *a)
{
    const attention_layer *l = a->layer;
    word *page = memset(page_of(a, a->heads, 0), 0, a->page.words * sizeof(word));
    for (int i = 0; i <= 2 * l->relative_window; i++)
        page_write(a->kernels, &a->page, page, i, l->relative_keys + i * l->head_dim,
                   l->relative_values + i * l->head_dim);
}

/* ---- Partial results ------------------------------------------------------------------------- */

/* A partial result is a row of sums, and then the softmax_sum of their weights. */
static size_t partial_stride(const attention *a)
{
    return ROUND_UP(a->layer->head_dim, TILE_COLUMNS) + BLOCK_WORDS;
}

static softmax_sum *sum_of(const attention *a, float *partial)
{
    return (softmax_sum *)(partial + partial_stride(a) - BLOCK_WORDS);
}

static void merge_partial(const attention *a, float *into, float *next)
{
    softmax_sum *all = sum_of(a, into);
    const softmax_sum own = *sum_of(a, next);
    if (own.total == 0) return; /* The query sees none of the segment. */
    if (all->total == 0) {
        memcpy(into, next, partial_stride(a) * sizeof *into);
        return;
    }
    const float below = fabsf(own.top - all->top) * a->layer->scale;
    const float fade = below > SOFTMAX_RANGE ? 0 : expf(-below);
    const float old = own.top > all->top ? fade : 1, new = own.top > all->top ? 1 : fade;
    for (int c = 0; c < a->layer->head_dim; c++)
        into[c] = into[c] * old + next[c] * new;
    *all = (softmax_sum){ MAX(all->top, own.top), all->total * old + own.total * new };
}

/* Some queries, for the heads of one group. Their rows go by head, and then by query. */
typedef struct {
    int head;  /* of keys */
    int first; /* in the sequence's rows */
    int count, rows;
} query_tile;

static query_tile tile_of(const attention *a, int head, int chunk)
{
    const int first = a->unread + chunk * a->task_rows, count = MIN(a->task_rows, a->rows - first);
    return (query_tile){ head, first, count, count * a->group };
}

static float *row_in(const attention *a, const view *v, query_tile q, int row)
{
    const int head = q.head * a->group + row / q.count;
    return view_row(v, a->first + q.first + row % q.count) + head * a->layer->head_dim;
}

static void store_results(const attention *a, query_tile q, float *partials)
{
    for (int r = 0; r < q.rows; r++, partials += partial_stride(a)) {
        float *restrict out = row_in(a, &a->job->out, q, r);
        const float share = 1 / sum_of(a, partials)->total;
        for (int c = 0; c < a->layer->head_dim; c++)
            out[c] = partials[c] * share;
    }
}

/* ---- One segment ----------------------------------------------------------------------------- */

/* A task's own memory. */
typedef struct {
    float *scores;      /* [rows][SCORE_STRIDE] */
    float *partials[2]; /* of all segments so far, and of the latest */
    operand queries, weights;
    float *biases;      /* for each distance, from the last query's to the segment's first key */
    float *gains;       /* in q16, the size of each value of the segment */
    float *code_scales; /* in q16, what a value's code stands for, for each channel */
} workspace;

enum { SCORES, PARTIALS, QUERY_WORDS, WEIGHT_WORDS, BIASES, GAINS, CODE_SCALES, WORKSPACE_END };

/* An operand's blocks and slack. Its scales follow. */
static size_t block_words(int channels, int rows)
{
    return ((size_t)DIV_UP(channels, BLOCK_WORDS) * (rows | 1) + ROW_SLACK) * BLOCK_WORDS;
}

static operand operand_in(float *memory, int channels, int rows)
{
    return (operand){ (word *)memory, (size_t)(rows | 1) * BLOCK_WORDS,
                      memory + block_words(channels, rows) };
}

/* Where a region of the workspace starts, in words. */
static size_t region_at(const attention *a, int rows, int region)
{
    const size_t sizes[WORKSPACE_END] = {
        [SCORES] = (size_t)rows * SCORE_STRIDE,
        [PARTIALS] = 2 * partial_stride(a) * rows,
        [QUERY_WORDS] = block_words(a->layer->head_dim, rows) + rows,
        [WEIGHT_WORDS] = block_words(PAGE_ROWS, rows) + rows,
        [BIASES] = SEGMENT + rows,
        [GAINS] = SEGMENT,
        [CODE_SCALES] = partial_stride(a),
    };
    size_t start = 0;
    for (int i = 0; i < region; i++)
        start += ROUND_UP(sizes[i], BLOCK_WORDS);
    return start;
}

static workspace workspace_in(const attention *a, float *memory, int rows)
{
    float *partials = memory + region_at(a, rows, PARTIALS);
    return (workspace){
        memory + region_at(a, rows, SCORES),
        { partials, partials + rows * partial_stride(a) },
        operand_in(memory + region_at(a, rows, QUERY_WORDS), a->layer->head_dim, rows),
        operand_in(memory + region_at(a, rows, WEIGHT_WORDS), PAGE_ROWS, rows),
        memory + region_at(a, rows, BIASES),
        memory + region_at(a, rows, GAINS),
        memory + region_at(a, rows, CODE_SCALES),
    };
}

static range visible_keys(const attention *a, int query)
{
    const int window = a->layer->window ? a->layer->window : a->length;
    if (a->layer->keys == KEYS_OF_CONTEXT) return (range){ 0, a->length };
    return (range){ MAX(0, query - window),
                    a->causal ? query + 1 : MIN(a->length, query + window + 1) };
}

/* Turns a query's scores, over a span of whole pages, into weights. The page after the span comes
 * in as the query's dot products with the relative keys, and leaves as the weights of the relative
 * values. Places count from the start of the span. */
static softmax_sum weigh(const attention *a, int query, range span, float *scores,
                         const float *gains)
{
    const range visible = overlap(visible_keys(a, query), span);
    const int length = span.end - span.first, window = a->layer->relative_window;
    const int nearest = query - window - span.first;
    const range seen = { MIN(length, visible.first - span.first),
                         MAX(0, MAX(visible.first, visible.end) - span.first) };
    const range near = overlap(seen, (range){ nearest, nearest + 2 * window + 1 });
    const bool relative = a->layer->relative_keys;
    float *extra = scores + length;
    for (int key = near.first; relative && key < near.end; key++)
        scores[key] += extra[key - nearest];
    const range spare = overlap(span, (range){ a->prefix_rows, a->start });
    for (int key = spare.first; key < spare.end; key++)
        scores[key - span.first] = -INFINITY;

    softmax_sum sum = { 0, 0 };
    if (visible.first < visible.end)
        sum = a->kernels->softmax(scores + seen.first, seen.end - seen.first, a->layer->scale,
                                  a->page.type == TYPE_Q16 ? gains + seen.first : NULL);
    memset(scores, 0, seen.first * sizeof *scores);
    if (seen.end < length) memset(scores + seen.end, 0, (length - seen.end) * sizeof *scores);
    if (relative) memset(extra, 0, PAGE_ROWS * sizeof *extra);
    for (int key = near.first; relative && key < near.end; key++)
        extra[key - nearest] = scores[key];
    return sum;
}

/* Each query's biases are those of the one before, moved by a key: an addend that steps back. */
static addend spread_biases(const attention *a, const workspace *w, query_tile q, range span)
{
    if (!a->layer->bias) return (addend){ 0 };
    const int window = a->layer->bias_window, last = a->past + q.first + q.rows - 1;
    const float *centre = a->layer->bias + (size_t)q.head * (2 * window + 1) + window;
    for (int i = 0; i < span.end - span.first + q.rows; i++)
        w->biases[i] = centre[MAX(-window, MIN(window, span.first + i - last))];
    return (addend){ w->biases + q.rows - 1, -1 };
}

static matmul_args page_matmul(const attention *a, operand x, int rows, int inputs, int columns)
{
    static const float NO_BIAS[MAX_HEAD_DIM];
    static const int FIRST_ROW = 0;
    return (matmul_args){ .x = x,
                          .tap_rows = &FIRST_ROW,
                          .taps = 1,
                          .blocks = DIV_UP(inputs, block_channels(a->page.type)),
                          .bias = NO_BIAS,
                          .scale = 1,
                          .rows = rows,
                          .columns = ROUND_UP(columns, TILE_COLUMNS) };
}

/* The pages that a tile reads in one segment, with that of the relative tables last. */
typedef struct {
    range span; /* of whole pages */
    int end;    /* of the keys that any query sees */
    const word *pages[SEGMENT / PAGE_ROWS + 1];
    int count;
    const word *after; /* the first page of the next segment, or NULL */
} segment;

static void score_keys(const attention *a, const workspace *w, query_tile q, const segment *s)
{
    const addend biases = spread_biases(a, w, q, s->span);
    for (int i = 0, key = s->span.first; i < s->count; i++, key += PAGE_ROWS) {
        const int keys = key < s->end ? MIN(PAGE_ROWS, s->end - key) : PAGE_ROWS;
        matmul_args p = page_matmul(a, w->queries, q.rows, a->layer->head_dim, keys);
        p.weights = s->pages[i];
        p.next_weights = i + 1 < s->count ? s->pages[i + 1] : s->pages[0] + a->page.values;
        p.weight_scales = (const float *)(s->pages[i] + a->page.scales);
        if (a->layer->bias && key < s->span.end)
            p.add[0] = (addend){ biases.data + i * PAGE_ROWS, biases.stride };
        p.out = w->scores + i * PAGE_ROWS;
        p.out_stride = SCORE_STRIDE;
        a->kernels->matmul[a->page.type](&p);
        if (a->page.type == TYPE_Q16)
            memcpy(w->gains + i * PAGE_ROWS, p.weight_scales + PAGE_ROWS,
                   PAGE_ROWS * sizeof(float));
    }
}

static void sum_values(const attention *a, const workspace *w, query_tile q, const segment *s,
                       float *partials)
{
    matmul_args p = page_matmul(a, w->weights, q.rows, PAGE_ROWS, a->layer->head_dim);
    p.weight_scales = w->code_scales;
    p.out = partials;
    p.out_stride = partial_stride(a);
    for (int i = 0; i < s->count; i++) {
        a->kernels->convert[a->page.type](p.x, w->scores + i * PAGE_ROWS, SCORE_STRIDE, q.rows,
                                          PAGE_ROWS, 1);
        p.weights = s->pages[i] + a->page.values;
        p.next_weights = i + 1 < s->count ? s->pages[i + 1] + a->page.values : s->after;
        a->kernels->matmul[a->page.type](&p);
        p.add[0] = (addend){ partials, (ptrdiff_t)p.out_stride };
    }
}

/* Attends to `keys`, which lie in one segment. `more` tells whether the next is to follow. */
static void attend_segment(const attention *a, const workspace *w, query_tile q, range keys,
                           bool more, float *partials)
{
    segment s = { { keys.first / PAGE_ROWS * PAGE_ROWS, ROUND_UP(keys.end, PAGE_ROWS) },
                  .end = keys.end };
    for (int key = s.span.first; key < s.span.end; key += PAGE_ROWS)
        s.pages[s.count++] = page_of(a, q.head, key / PAGE_ROWS);
    if (a->layer->relative_keys) s.pages[s.count++] = page_of(a, a->heads, 0);
    if (more) s.after = page_of(a, q.head, s.span.end / PAGE_ROWS);

    score_keys(a, w, q, &s);
    for (int r = 0; r < q.rows; r++)
        *sum_of(a, partials + r * partial_stride(a)) = weigh(
            a, a->past + q.first + r % q.count, s.span, w->scores + r * SCORE_STRIDE, w->gains);
    sum_values(a, w, q, &s, partials);
}

/* ---- Tasks ----------------------------------------------------------------------------------- */

static range keys_of(const attention *a, query_tile q)
{
    const int query = a->past + q.first;
    return (range){ visible_keys(a, query).first, visible_keys(a, query + q.count - 1).end };
}

static range segment_at(int index)
{
    return (range){ index * SEGMENT, (index + 1) * SEGMENT };
}

static float *split_partials(const attention *a, query_tile q, int split)
{
    return (float *)a->scratch.shared + a->partials_at +
           ((size_t)q.head * a->splits + split) * q.rows * partial_stride(a);
}

static void attend(const attention *a, int task, int thread)
{
    if (*a->cancel) return;
    const int head = task / a->splits / a->row_chunks, split = task % a->splits;
    const query_tile q = tile_of(a, head, task / a->splits % a->row_chunks);
    const workspace w = workspace_in(a, (float *)scratch_of(&a->scratch, thread), q.rows);
    const view *queries = &a->job->in[0];
    const range own = a->splits > 1 ? segment_at(split) : (range){ 0, a->length };
    if (a->keys && a->row_chunks == 1) write_positions(a, head, own);

    for (size_t c = 0; c < partial_stride(a); c++)
        w.code_scales[c] = 1.0f / VALUE_CODES;
    for (int r = 0; r < q.rows; r += q.count)
        a->kernels->convert[a->page.type](operand_at(w.queries, r), row_in(a, queries, q, r),
                                          queries->stride, q.count, a->layer->head_dim, 1);

    const range keys = overlap(keys_of(a, q), own);
    float *result = a->splits > 1 ? split_partials(a, q, split) : w.partials[0];
    for (int i = keys.first / SEGMENT; i * SEGMENT < keys.end; i++) {
        const bool is_first = i == keys.first / SEGMENT;
        attend_segment(a, &w, q, overlap(keys, segment_at(i)), segment_at(i).end < keys.end,
                       is_first ? result : w.partials[1]);
        for (size_t at = 0; !is_first && at < q.rows * partial_stride(a); at += partial_stride(a))
            merge_partial(a, result + at, w.partials[1] + at);
    }
    if (a->splits == 1) store_results(a, q, result);
}

static void merge_splits(const attention *a, int head)
{
    if (*a->cancel || a->splits == 1) return;
    const query_tile q = tile_of(a, head, 0);
    float *result = split_partials(a, q, 0);
    for (int split = 1; split < a->splits; split++)
        for (size_t at = 0; at < q.rows * partial_stride(a); at += partial_stride(a))
            merge_partial(a, result + at, split_partials(a, q, split) + at);
    store_results(a, q, result);
}

static attention describe(cpu_backend *cpu, const op_job *j, const sequence *s, int first)
{
    const attention_layer *layer = &j->op->attention;
    attention a = { &cpu->kernels,
                    j,
                    layer,
                    .cancel = cpu->cancel,
                    .first = first,
                    .rows = s->rows,
                    .unread = j->op->final ? s->unread : 0,
                    .causal = layer->causal && !s->unmasked,
                    .splits = 1 };
    if (layer->keys == KEYS_OF_CONTEXT) {
        a.cache = s->context;
        a.length = s->context_rows;
        a.heads = a.cache->shape.heads;
    } else {
        const int input = j->op->op == OP_STORE_KV ? 0 : 1;
        a.keys = &j->in[input];
        a.values = &j->in[input + 1];
        a.cache = layer->keys == KEYS_IN_CACHE ? s->cache : NULL;
        a.prefix = s->prefix;
        a.prefix_rows = a.cache ? s->prefix_rows : 0;
        a.start = ROUND_UP(a.prefix_rows, PAGE_ROWS);
        a.past = a.cache ? a.start + s->past : 0;
        a.length = a.past + a.rows;
        a.heads = j->op->in[input]->channels / layer->head_dim;
    }
    a.page = page_layout_of(layer->head_dim,
                            a.cache ? a.cache->shape.fp16 : s->fp16 && !layer->relative_keys);
    a.pages = DIV_UP(a.length, PAGE_ROWS);
    return a;
}

static void divide_rows(attention *a)
{
    a->group = a->job->op->channels / a->layer->head_dim / a->heads;
    a->task_rows = MIN(a->rows - a->unread, DIV_UP(QUERIES, a->group));
    a->row_chunks = DIV_UP(a->rows - a->unread, a->task_rows);
}

/* Sequences whose tasks share one parallel loop, so that a step of many has one barrier. */
typedef struct {
    attention items[32];
    int count;
    int splits; /* the most that any has */
} attention_batch;

static bool can_share_a_loop(const attention *a)
{
    return a->cache && a->row_chunks == 1;
}

/* Tasks go by head and then by sequence, so each thread's share has long and short ones. */
static void attend_in_batch(void *context, int task, int thread)
{
    const attention_batch *b = context;
    const attention *a = &b->items[task / b->splits % b->count];
    const int split = task % b->splits;
    if (split < a->splits) attend(a, task / b->splits / b->count * a->splits + split, thread);
}

static void merge_in_batch(void *context, int task, int thread)
{
    (void)thread;
    const attention_batch *b = context;
    merge_splits(&b->items[task % b->count], task / b->count);
}

static utter_status batch_plan(cpu_backend *cpu, attention_batch *b)
{
    const bool is_short_of_tasks =
        cpu->threads > 1 && b->count * b->items->heads < TASKS_PER_THREAD * cpu->threads;
    size_t shared = 0, private = 0;
    b->splits = 1;
    for (attention *a = b->items; a < b->items + b->count; a++) {
        const int rows = a->task_rows * a->group;
        if (is_short_of_tasks && can_share_a_loop(a) && !a->layer->window)
            a->splits = DIV_UP(a->length, SEGMENT);
        b->splits = MAX(b->splits, a->splits);
        a->partials_at = shared;
        if (a->splits > 1) shared += (size_t)a->heads * a->splits * rows * partial_stride(a);
        if (!a->cache) shared = ((size_t)a->heads * a->pages + 1) * a->page.words;
        private = MAX(private, region_at(a, rows, WORKSPACE_END));
    }
    TRY(cpu_scratch(cpu, shared * sizeof(word), private * sizeof(word), &b->items->scratch));
    for (int i = 1; i < b->count; i++)
        b->items[i].scratch = b->items->scratch;
    return UTTER_OK;
}

/* Leaves the batch empty. */
static utter_status batch_run(cpu_backend *cpu, attention_batch *b)
{
    if (b->count == 0) return UTTER_OK;
    TRY(batch_plan(cpu, b));
    attention *a = b->items;
    if (a->layer->relative_keys) write_relative_page(a);
    /* With one chunk of rows a task writes its own keys, which saves a decoding step a barrier. */
    if (a->keys && a->row_chunks > 1) parallel_for(cpu->team, a->heads, write_head, a);
    parallel_for(cpu->team, b->count * a->heads * a->row_chunks * b->splits, attend_in_batch, b);
    if (b->splits > 1) parallel_for(cpu->team, b->count * a->heads, merge_in_batch, b);
    b->count = 0;
    return UTTER_OK;
}

utter_status cpu_attention(cpu_backend *cpu, const op_job *j)
{
    const sequence alone = { .rows = j->rows };
    const sequence *s = j->sequences.count ? j->sequences.items : &alone;
    const sequence *end = j->sequences.count ? s + j->sequences.count : s + 1;
    attention_batch batch;
    batch.count = 0;
    for (int first = 0; s < end && first < j->rows; first += s++->rows) {
        if (s->rows == 0) continue;
        if (j->op->attention.keys == KEYS_OF_CONTEXT && !s->context)
            return fail(UTTER_EINVAL, "cross-attention was given no context; please report this");
        attention a = describe(cpu, j, s, first);
        if (j->op->op == OP_STORE_KV) {
            parallel_for(cpu->team, a.heads, write_head, &a);
            continue;
        }
        divide_rows(&a);
        if (!can_share_a_loop(&a) || batch.count == COUNT_OF(batch.items))
            TRY(batch_run(cpu, &batch));
        batch.items[batch.count++] = a;
        if (!can_share_a_loop(&a)) TRY(batch_run(cpu, &batch));
    }
    if (j->op->op == OP_STORE_KV) memset(view_row(&j->out, 0), 0, j->rows * sizeof(float));
    return batch_run(cpu, &batch); /* A graph that runs whole has no history to transfer. */
}
