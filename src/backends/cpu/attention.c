/* Attention as two f32 matmuls against pages of keys and values. A task takes one head of keys and
 * a few dozen queries, and holds the scores of those queries only.
 *
 * A key that a query may not see gets the weight 0, which changes no sum. So a row's result does
 * not depend on which other rows share its task, or on how a sequence was divided into runs.
 *
 * A shared prefix fills whole pages, whose spare places no query sees. */
#include <string.h>

#include "backends/cpu/cache.h"

enum { QUERIES = 4 * ROW_UNIT };

/* One sequence of a job. */
typedef struct {
    const kernels *kernels;
    const op_job *job;
    const attention_layer *layer;
    const kv_cache *cache; /* NULL if the pages are in the shared scratch */
    const kv_cache *prefix;
    bool fp16;              /* whether the cache and the prefix are fp16 */
    int prefix_rows, start; /* the first position that is not the prefix's */
    const view *keys, *values;
    int heads, group; /* heads of keys, and heads of queries for each */
    int first, rows;  /* in the job */
    int unread;       /* first rows, which give keys and values but need no result */
    bool causal;
    int past, length; /* in positions */
    int pages;
    int task_rows, row_chunks;
    size_t score_stride;
    scratch scratch;
    const atomic_bool *cancel;
    atomic_bool overflowed; /* A key or value did not fit the cache. */
} attention;

typedef struct {
    int first, end;
} range;

/* In the scratch, the page of the relative tables follows those of the last head. */
static word *page_of(const attention *a, int head, int page)
{
    const size_t words = page_words(a->layer->head_dim, a->fp16);
    if (!a->cache) return (word *)a->scratch.shared + ((size_t)head * a->pages + page) * words;
    const int own = page - a->start / PAGE_ROWS;
    word *const *sheets = (word *const *)(own < 0 ? a->prefix : a->cache)->sheets.data;
    return sheets[own < 0 ? page : own] + ((size_t)a->layer->slot * a->heads + head) * words;
}

static void write_head(void *context, int head, int thread)
{
    (void)thread;
    attention *a = context;
    const int head_dim = a->layer->head_dim;
    if (!a->cache)
        memset(page_of(a, head, 0), 0, a->pages * page_words(head_dim, false) * sizeof(word));
    for (int r = 0, at = a->past; r < a->rows; r++, at++)
        if (!page_write(page_of(a, head, at / PAGE_ROWS), head_dim, a->fp16, at % PAGE_ROWS,
                        view_row(a->keys, a->first + r) + head * head_dim,
                        view_row(a->values, a->first + r) + head * head_dim))
            a->overflowed = true;
}

static void write_relative_page(const attention *a)
{
    const attention_layer *l = a->layer;
    word *page = memset(page_of(a, a->heads, 0), 0, page_words(l->head_dim, false) * sizeof(word));
    for (int i = 0; i <= 2 * l->relative_window; i++)
        page_write(page, l->head_dim, false, i, l->relative_keys + i * l->head_dim,
                   l->relative_values + i * l->head_dim);
}

static range visible_keys(const attention *a, int query)
{
    const int window = a->layer->window ? a->layer->window : a->length;
    if (a->layer->keys == KEYS_OF_CONTEXT) return (range){ 0, a->length };
    return (range){ MAX(0, query - window),
                    a->causal ? query + 1 : MIN(a->length, query + window + 1) };
}

/* Softmax of a query's scores, over a span of whole pages. The page after the span comes in as the
 * query's dot products with the relative keys, and leaves as the weights of the relative values. */
static void weigh(const attention *a, int query, range span, float *scores)
{
    const range seen = visible_keys(a, query);
    const int window = a->layer->relative_window, nearest = query - window;
    const bool relative = a->layer->relative_keys;
    float *extra = scores + span.end;
    for (int key = MAX(0, nearest); relative && key <= MIN(seen.end - 1, query + window); key++)
        scores[key] += extra[key - nearest];

    for (int key = a->prefix_rows; key < a->start; key++)
        scores[key] = -INFINITY;

    a->kernels->softmax(scores + seen.first, seen.end - seen.first, a->layer->scale);
    memset(scores + span.first, 0, (seen.first - span.first) * sizeof *scores);
    memset(scores + seen.end, 0, (span.end - seen.end) * sizeof *scores);
    for (int key = nearest; relative && key <= query + window; key++)
        extra[key - nearest] = key >= 0 && key < seen.end ? scores[key] : 0;
}

/* A task's own memory. Its rows go by head of the group, and then by query. */
typedef struct {
    view scores, sums;
    operand x;
    float *biases; /* for each distance, from the last query's to key 0 */
    int rows;
} workspace;

static size_t operand_words(int head_dim, int rows)
{
    return ((size_t)DIV_UP(MAX(head_dim, PAGE_ROWS), BLOCK_WORDS) * (rows | 1) + ROW_SLACK) *
           BLOCK_WORDS;
}

static workspace workspace_of(const attention *a, int thread, int rows)
{
    const size_t sum_stride = ROUND_UP(a->layer->head_dim, TILE_COLUMNS);
    float *scores = (float *)scratch_of(&a->scratch, thread);
    float *sums = scores + rows * a->score_stride;
    word *words = (word *)(sums + rows * sum_stride);
    return (workspace){ { scores, .stride = a->score_stride },
                        { sums, .stride = sum_stride },
                        { words, (rows | 1) * BLOCK_WORDS, sums },
                        &words[operand_words(a->layer->head_dim, rows)].f32,
                        rows };
}

/* The keys or the values of a page, and those of the next page to be read. */
typedef struct {
    const word *now, *next;
} page_weights;

/* out = x . weights + add. Columns come in whole tiles. */
static void attention_matmul(const attention *a, const workspace *w, int inputs,
                             page_weights weights, view out, int columns, addend add)
{
    static const float NO_BIAS[MAX_HEAD_DIM];
    const matmul_args p = { .x = w->x,
                            .tap_rows = &(int){ 0 },
                            .taps = 1,
                            .blocks = DIV_UP(inputs, BLOCK_WORDS),
                            .weights = weights.now,
                            .next_weights = weights.next,
                            .bias = NO_BIAS,
                            .add = { add },
                            .scale = 1,
                            .out = out.data,
                            .out_stride = out.stride,
                            .rows = w->rows,
                            .columns = ROUND_UP(columns, TILE_COLUMNS) };
    (a->fp16 ? a->kernels->matmul_fp16 : a->kernels->matmul[TYPE_F32])(&p);
}

/* The page of a key; past the span, that of the relative tables. */
static const word *page_at(const attention *a, int head, range span, int key)
{
    return key < span.end ? page_of(a, head, key / PAGE_ROWS) : page_of(a, a->heads, 0);
}

static page_weights values_at(const attention *a, int head, range span, int key)
{
    const size_t keys = key_words(a->layer->head_dim, a->fp16);
    const int next = key + PAGE_ROWS;
    return (page_weights){ page_at(a, head, span, key) + keys,
                           next < span.end ? page_at(a, head, span, next) + keys : NULL };
}

static page_weights keys_at(const attention *a, int head, range span, int key)
{
    const int next = key + PAGE_ROWS;
    return (page_weights){ page_at(a, head, span, key),
                           next < span.end ? page_at(a, head, span, next)
                                           : values_at(a, head, span, span.first).now };
}

/* Each query's biases are those of the one before, moved by a key: an addend that steps back. */
static addend spread_biases(const attention *a, const workspace *w, int head, int query, int keys)
{
    if (!a->layer->bias) return (addend){ 0 };
    const int window = a->layer->bias_window, last = query + w->rows - 1;
    const float *centre = a->layer->bias + (size_t)head * (2 * window + 1) + window;
    for (int i = 0; i < keys + w->rows; i++)
        w->biases[i] = centre[MAX(-window, MIN(window, i - last))];
    return (addend){ w->biases + w->rows - 1, -1 };
}

/* Attends from the queries in w->x, `rows` for each head, and leaves the results in w->sums. */
static void attend_pages(const attention *a, const workspace *w, int head, int query, int rows)
{
    const int head_dim = a->layer->head_dim, end = visible_keys(a, query + rows - 1).end;
    const range span = { visible_keys(a, query).first / PAGE_ROWS * PAGE_ROWS,
                         ROUND_UP(end, PAGE_ROWS) };
    const int pages_end = span.end + (a->layer->relative_keys ? PAGE_ROWS : 0);
    const size_t stride = w->scores.stride;
    const addend biases = spread_biases(a, w, head, query, span.end);

    for (int key = span.first; key < pages_end; key += PAGE_ROWS)
        attention_matmul(
            a, w, head_dim, keys_at(a, head, span, key),
            (view){ w->scores.data + key, .stride = stride },
            key < end ? MIN(PAGE_ROWS, end - key) : PAGE_ROWS,
            (addend){ biases.data && key < span.end ? biases.data + key : NULL, biases.stride });
    for (int r = 0; r < w->rows; r++)
        weigh(a, query + r % rows, span, view_row(&w->scores, r));
    for (int key = span.first; key < pages_end; key += PAGE_ROWS) {
        a->kernels->convert[TYPE_F32](w->x, w->scores.data + key, stride, w->rows, PAGE_ROWS, 1);
        attention_matmul(
            a, w, PAGE_ROWS, values_at(a, head, span, key), w->sums, head_dim,
            (addend){ key > span.first ? w->sums.data : NULL, (ptrdiff_t)w->sums.stride });
    }
}

static void attend(attention *a, int task, int thread)
{
    if (*a->cancel) return;
    const int head_dim = a->layer->head_dim, head = task / a->row_chunks,
              column = head * a->group * head_dim;
    const int row = a->unread + task % a->row_chunks * a->task_rows,
              rows = MIN(a->task_rows, a->rows - row);
    const workspace w = workspace_of(a, thread, rows * a->group);
    const view *q = &a->job->in[0], *out = &a->job->out;
    if (a->keys && a->row_chunks == 1) write_head(a, head, thread);

    for (int g = 0; g < a->group; g++)
        a->kernels->convert[TYPE_F32](operand_at(w.x, g * rows),
                                      view_row(q, a->first + row) + column + g * head_dim,
                                      q->stride, rows, head_dim, 1);
    attend_pages(a, &w, head, a->past + row, rows);
    for (int r = 0; r < w.rows; r++)
        memcpy(view_row(out, a->first + row + r % rows) + column + r / rows * head_dim,
               view_row(&w.sums, r), head_dim * sizeof(float));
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
                    .causal = layer->causal && !s->unmasked };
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
    a.fp16 = a.cache && a.cache->shape.fp16;
    a.pages = DIV_UP(a.length, PAGE_ROWS);
    return a;
}

/* Sequences whose tasks share one parallel loop, so that a step of many has one barrier. Each has
 * as many tasks as the first. */
typedef struct {
    attention items[16];
    int count;
    size_t shared_words, private_words; /* of scratch */
} attention_batch;

static void divide_work(attention *a)
{
    a->group = a->job->op->channels / a->layer->head_dim / a->heads;
    a->task_rows = MIN(a->rows - a->unread, DIV_UP(QUERIES, a->group));
    a->row_chunks = DIV_UP(a->rows - a->unread, a->task_rows);
    /* An odd number of lines spreads the rows over the sets of the CPU's cache. */
    a->score_stride = (size_t)(a->pages + 1) * PAGE_ROWS + BLOCK_WORDS;
}

static bool can_share_a_loop(const attention *a)
{
    return a->cache && a->row_chunks == 1;
}

static void batch_add(attention_batch *b, const attention *a)
{
    const int head_dim = a->layer->head_dim, rows = a->task_rows * a->group;
    const size_t words = rows * (a->score_stride + ROUND_UP(head_dim, TILE_COLUMNS)) +
                         operand_words(head_dim, rows) + a->score_stride + rows;
    b->private_words = MAX(b->private_words, words);
    if (!a->cache)
        b->shared_words = ((size_t)a->heads * a->pages + 1) * page_words(head_dim, false);
    b->items[b->count++] = *a;
}

/* Tasks go by head and then by sequence, so each thread's share has long and short ones. */
static void attend_in_batch(void *context, int task, int thread)
{
    attention_batch *b = context;
    attend(&b->items[task % b->count], task / b->count, thread);
}

/* An infinite key could just drop out of the softmax. */
static utter_status check_overflow(const attention *a)
{
    if (!a->overflowed) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "this model's keys or values are too large for the 16-bit cache "
                "of this precision; use q16 or f32");
}

/* Leaves the batch empty. */
static utter_status batch_run(cpu_backend *cpu, attention_batch *b)
{
    attention *a = b->items;
    if (b->count == 0) return UTTER_OK;
    TRY(cpu_scratch(cpu, b->shared_words * sizeof(word), b->private_words * sizeof(word),
                    &a->scratch));
    for (int i = 1; i < b->count; i++)
        a[i].scratch = a->scratch;

    if (a->layer->relative_keys) write_relative_page(a);
    /* A head with one task writes its own keys, which saves a decoding step a barrier. */
    if (a->keys && a->row_chunks > 1) parallel_for(cpu->team, a->heads, write_head, a);
    parallel_for(cpu->team, b->count * a->heads * a->row_chunks, attend_in_batch, b);
    for (; b->count > 0; b->count--)
        TRY(check_overflow(&a[b->count - 1]));
    b->shared_words = b->private_words = 0;
    return UTTER_OK;
}

utter_status cpu_attention(cpu_backend *cpu, const op_job *j)
{
    const sequence alone = { .rows = j->rows };
    const sequence *s = j->sequences.count ? j->sequences.items : &alone;
    const sequence *end = j->sequences.count ? s + j->sequences.count : s + 1;
    attention_batch batch = { .count = 0 };
    for (int first = 0; s < end && first < j->rows; first += s++->rows) {
        if (s->rows == 0) continue;
        if (j->op->attention.keys == KEYS_OF_CONTEXT && !s->context)
            return fail(UTTER_EINVAL, "cross-attention was given no context; please report this");
        attention a = describe(cpu, j, s, first);
        if (j->op->op == OP_STORE_KV) {
            parallel_for(cpu->team, a.heads, write_head, &a);
            TRY(check_overflow(&a));
            continue;
        }
        divide_work(&a);
        if (!can_share_a_loop(&a) || batch.count == COUNT_OF(batch.items))
            TRY(batch_run(cpu, &batch));
        batch_add(&batch, &a);
        if (!can_share_a_loop(&a)) TRY(batch_run(cpu, &batch));
    }
    if (j->op->op == OP_STORE_KV) memset(view_row(&j->out, 0), 0, j->rows * sizeof(float));
    return batch_run(cpu, &batch); /* A graph that runs whole has no history to transfer. */
}
