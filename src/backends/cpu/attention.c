/* Attention as two f32 products, with the keys and then the values packed as weights. The relative
 * tables ride along as extra keys and values. A task holds the scores of a few queries only. */
#include <math.h>
#include <string.h>

#include "backends/cpu/ops.h"

enum { QUERIES = 4 * ROW_UNIT };

typedef struct {
    const cpu_backend *cpu;
    const job *job;
    const attention_layer *layer;
    int depth;   /* channels in a head */
    int length;  /* rows */
    int entries; /* rows, and those of a relative table */
    int query_parts;
    size_t head_words; /* of packed keys, and of packed values */
    scratch scratch;
} attention;

static int padded(int count)
{
    return ROUND_UP(count, TILE_COLUMNS);
}

/* The shared scratch: a bias of zeros, then each head's keys and values. */
static word *packed_head(const attention *a, int head, bool values)
{
    const int zeros = padded(MAX(a->entries, a->depth));
    return (word *)a->scratch.shared + zeros + (2 * head + values) * a->head_words;
}

static void pack_head(void *context, int task, int thread)
{
    (void)thread;
    const attention *a = context;
    const int head = task / 2, values = task % 2;
    const float *table = values ? a->layer->relative_values : a->layer->relative_keys;
    const size_t panel = panel_words(1, DIV_UP(values ? a->entries : a->depth, BLOCK_WORDS));
    word *to = memset(packed_head(a, head, values), 0, a->head_words * sizeof(word));

    for (int e = 0; e < a->entries; e++) {
        const float *row = e < a->length ? view_row(&a->job->in[1 + values], e) + head * a->depth
                                         : table + (e - a->length) * a->depth;
        for (int c = 0; values && c < a->depth; c += PANEL)
            memcpy(&to[c / PANEL * panel + e * PANEL], row + c,
                   MIN(PANEL, a->depth - c) * sizeof(float));
        for (int c = 0; !values && c < a->depth; c++)
            to[e / PANEL * panel + c * PANEL + e % PANEL].f32 = row[c];
    }
}

/* out = x . weights */
static void multiply(const attention *a, word *converted, const view *x, int rows, int inputs,
                     const word *weights, const view *out, int outputs)
{
    const kernels *k = &a->cpu->kernels;
    const product p = { .x = { converted, (QUERIES + 1) * BLOCK_WORDS, &converted->f32 },
                        .tap_rows = &(int){ 0 },
                        .taps = 1,
                        .blocks = DIV_UP(inputs, BLOCK_WORDS),
                        .weights = weights,
                        .bias = (const float *)a->scratch.shared,
                        .scale = 1,
                        .out = out->data,
                        .out_stride = out->stride,
                        .rows = rows,
                        .columns = outputs };
    k->convert[TYPE_F32](p.x, x->data, x->stride, rows, inputs, 1);
    k->multiply[TYPE_F32](&p);
}

/* Turns a query's scores into weights. The entries past the keys go in as its products with the
 * relative keys, and come out as the weights of the relative values. */
static void weigh(const attention *a, int query, float *scores)
{
    const int window = a->layer->window, nearest = query - window;
    float *relative = scores + a->length;
    for (int key = MAX(0, nearest); key <= MIN(a->length - 1, query + window); key++)
        scores[key] += relative[key - nearest];
    a->cpu->kernels.softmax(scores, a->length, 1 / sqrtf((float)a->depth));
    for (int key = nearest; key <= query + window; key++)
        relative[key - nearest] = key >= 0 && key < a->length ? scores[key] : 0;
}

static void attend(void *context, int task, int thread)
{
    const attention *a = context;
    const int head = task / a->query_parts, first = task % a->query_parts * QUERIES;
    const int rows = MIN(QUERIES, a->length - first);
    const job *j = a->job;

    const view scores = { (float *)scratch_of(&a->scratch, thread), .stride = padded(a->entries) };
    word *converted = (word *)view_row(&scores, QUERIES);
    const view q = { view_row(&j->in[0], first) + head * a->depth, .stride = j->in[0].stride };
    const view out = { view_row(&j->out, first) + head * a->depth, .stride = j->out.stride };

    multiply(a, converted, &q, rows, a->depth, packed_head(a, head, false), &scores,
             padded(a->entries));
    for (int r = 0; r < rows; r++)
        weigh(a, first + r, view_row(&scores, r));
    multiply(a, converted, &scores, rows, a->entries, packed_head(a, head, true), &out, a->depth);
}

utter_status cpu_attention(cpu_backend *cpu, const job *j)
{
    attention a = { .cpu = cpu, .job = j, .layer = &j->op->attention, .length = j->rows };
    const int heads = a.layer->heads;
    a.depth = j->op->channels / heads;
    a.entries = a.length + 2 * a.layer->window + 1;
    a.query_parts = DIV_UP(a.length, QUERIES);
    a.head_words = (size_t)padded(a.entries) * padded(a.depth);

    const size_t widest = padded(MAX(a.entries, a.depth));
    const size_t shared = widest + 2 * heads * a.head_words;
    const size_t private = (2 * QUERIES + 1) * widest + ROW_SLACK * BLOCK_WORDS;
    TRY(cpu_scratch(cpu, shared * sizeof(word), private * sizeof(word), &a.scratch));
    memset(a.scratch.shared, 0, widest * sizeof(float));
    pool_for(cpu->pool, 2 * heads, pack_head, &a);
    cpu_finish_job(cpu, j, heads * a.query_parts, attend, &a);
    return UTTER_OK;
}
