/* As the maker aligns: the decoder reads the text again without timestamps. Each alignment head's
 * weights are standardised over the tokens and smoothed over time, and dynamic time warping finds
 * the best path through their sum. */
#include "models/whisper/alignment.h"

#include <stdlib.h>
#include <string.h>

#include "base/work.h"

enum { MEDIAN_WIDTH = 7, MEDIAN_REACH = MEDIAN_WIDTH / 2 };

typedef struct {
    const whisper *model;
    int rows, positions; /* of the decoder's input, and of the sound */
    runner *query_runner, *key_runner;
    branch input;
    float *queries, *keys; /* of one head: [rows][head_dim] and [positions][head_dim] */
    float *key_columns;    /* [head_dim][positions] */
    float *weights, *sum;  /* [rows][positions] */
    float *line;           /* [positions + 2 * MEDIAN_REACH] */
} aligner;

/* ---- One head -------------------------------------------------------------------------------- */

static void attend(const aligner *a, const float *query, float *restrict weights)
{
    const transformer_shape *s = &a->model->config.decoder;
    const int positions = a->positions;
    memset(weights, 0, positions * sizeof *weights);
    for (int i = 0; i < s->head_dim; i++) {
        const float *column = a->key_columns + (size_t)i * positions, q = query[i] * s->score_scale;
        for (int t = 0; t < positions; t++)
            weights[t] += q * column[t];
    }
    const float top = weights[likeliest_id(weights, positions)];
    float sum = 0;
    for (int t = 0; t < positions; t++)
        sum += weights[t] = expf(weights[t] - top);
    for (int t = 0; t < positions; t++)
        weights[t] /= sum;
}

static void standardise(float *column, int rows, size_t stride)
{
    double mean = 0, variance = 0;
    for (int r = 0; r < rows; r++)
        mean += column[r * stride];
    mean /= rows;
    for (int r = 0; r < rows; r++)
        variance += (column[r * stride] - mean) * (column[r * stride] - mean);
    const double scale = variance > 0 ? sqrt(rows / variance) : 0;
    for (int r = 0; r < rows; r++)
        column[r * stride] = (float)((column[r * stride] - mean) * scale);
}

/* Sorts by a network of exchanges, which has no branch to mispredict. */
static float median_of(const float *values)
{
    float v[MEDIAN_WIDTH];
    memcpy(v, values, sizeof v);
#pragma GCC unroll 7
    for (int round = 0; round < MEDIAN_WIDTH; round++) {
#pragma GCC unroll 3
        for (int i = round % 2; i + 1 < MEDIAN_WIDTH; i += 2) {
            const float low = MIN(v[i], v[i + 1]);
            v[i + 1] = MAX(v[i], v[i + 1]);
            v[i] = low;
        }
    }
    return v[MEDIAN_REACH];
}

/* The row is mirrored at its ends. */
static void add_medians(const aligner *a, const float *row, float *restrict sum)
{
    const int last = a->positions - 1;
    for (int t = -MEDIAN_REACH; t <= last + MEDIAN_REACH; t++)
        a->line[t + MEDIAN_REACH] = row[MAX(0, last - abs(last - abs(t)))];
    for (int t = 0; t <= last; t++)
        sum[t] += median_of(a->line + t);
}

static utter_status add_head(const aligner *a, int head)
{
    const size_t head_dim = a->model->config.decoder.head_dim, positions = a->positions;
    TRY(runner_read(a->query_runner, head, a->queries, a->rows, &(size_t){ 0 }));
    TRY(runner_read(a->key_runner, head, a->keys, positions, &(size_t){ 0 }));
    for (size_t t = 0; t < positions; t++)
        for (size_t i = 0; i < head_dim; i++)
            a->key_columns[i * positions + t] = a->keys[t * head_dim + i];

    for (int r = 0; r < a->rows; r++)
        attend(a, a->queries + r * head_dim, a->weights + r * positions);
    for (size_t t = 0; t < positions; t++)
        standardise(a->weights + t, a->rows, positions);
    for (int r = 0; r < a->rows; r++)
        add_medians(a, a->weights + r * positions, a->sum + r * positions);
    return work_yield();
}

/* ---- The path -------------------------------------------------------------------------------- */

typedef enum { FROM_BOTH, FROM_ROW, FROM_TIME } step;

typedef struct {
    float *at; /* [rows][positions] */
    int positions;
} score_table;

static float score_at(score_table s, int row, int t)
{
    if (row < 0 || t < 0) return row == t ? 0 : -INFINITY;
    return s.at[(size_t)row * s.positions + t];
}

static step best_step(score_table s, int row, int t)
{
    const float both = score_at(s, row - 1, t - 1), above = score_at(s, row - 1, t);
    const float before = score_at(s, row, t - 1);
    if (t == 0) return row ? FROM_ROW : FROM_BOTH;
    if (row > 0 && both > above && both > before) return FROM_BOTH;
    return row > 0 && above > both && above > before ? FROM_ROW : FROM_TIME;
}

/* Turns each score into that of the best path to it, and then walks back from the last. */
static void warp(score_table s, int rows, int *times)
{
    for (int row = 0; row < rows; row++)
        for (int t = 0; t < s.positions; t++) {
            const step from = best_step(s, row, t);
            s.at[(size_t)row * s.positions + t] +=
                score_at(s, row - (from != FROM_TIME), t - (from != FROM_ROW));
        }
    for (int row = rows - 1, t = s.positions - 1; row >= 0;) {
        const step from = best_step(s, row, t);
        times[row] = t;
        row -= from != FROM_TIME;
        t -= from != FROM_ROW;
    }
}

/* ---- The whole ------------------------------------------------------------------------------- */

static utter_status read_text(aligner *a, const window_decoder *d, const int32_t *text, int count)
{
    const whisper *m = a->model;
    int32_t task[MOST_TASK_TOKENS];
    const int task_count = whisper_task_tokens(d, task);
    TRY(whisper_add_tokens(m, &a->input, task, task_count));
    TRY(whisper_add_tokens(m, &a->input, &m->config.tokens.no_timestamps, 1));
    TRY(whisper_add_tokens(m, &a->input, text, count));
    TRY(whisper_add_tokens(m, &a->input, &m->config.tokens.end, 1));
    a->rows = a->input.sequence.rows;
    a->input.sequence.context = d->generation.branches->context;
    a->input.sequence.context_rows = m->config.audio_positions;
    return UTTER_OK;
}

static utter_status start_graphs(aligner *a, const float *audio, const atomic_bool *cancel)
{
    const whisper *m = a->model;
    TRY(runner_new(m->queries.body, m->queries.backend, cancel, &a->query_runner));
    TRY(runner_start(a->query_runner, &(source){ a->rows, .data = a->input.x.data }, false));
    runner_set_sequences(a->query_runner, (sequence_list){ &a->input.sequence, 1 });
    TRY(runner_new(m->keys, m->queries.backend, cancel, &a->key_runner));
    return runner_start(a->key_runner, &(source){ a->positions, .data = audio }, false);
}

/* All arrays lie in one block, which starts with the sum. */
static utter_status allocate(aligner *a)
{
    const size_t head_dim = a->model->config.decoder.head_dim;
    const size_t table = (size_t)a->rows * a->positions, keys = head_dim * a->positions;
    const size_t queries = head_dim * a->rows, line = a->positions + MEDIAN_WIDTH;
    if (!(a->sum = calloc(2 * table + 2 * keys + queries + line, sizeof(float))))
        return fail_memory();
    a->weights = a->sum + table;
    a->keys = a->weights + table;
    a->key_columns = a->keys + keys;
    a->queries = a->key_columns + keys;
    a->line = a->queries + queries;
    return UTTER_OK;
}

/* A token's time is in the row that predicts it. The end token's own row predicts nothing. */
static utter_status align(aligner *a, int count, int *times)
{
    TRY(allocate(a));
    for (int head = 0; head < a->model->config.alignment_head_count; head++)
        TRY(add_head(a, head));
    const size_t first_row = a->rows - count - 2;
    warp((score_table){ a->sum + first_row * a->positions, a->positions }, count + 1, times);
    return UTTER_OK;
}

utter_status whisper_align(const window_decoder *d, const float *audio, int positions,
                           const int32_t *text, int count, int *times)
{
    aligner a = { d->model, .positions = positions };
    utter_status status = read_text(&a, d, text, count);
    if (status == UTTER_OK) status = start_graphs(&a, audio, d->request->cancel);
    if (status == UTTER_OK) status = align(&a, count, times);
    runner_free(a.query_runner);
    runner_free(a.key_runner);
    branch_free(&a.input, &a.model->decoder);
    free(a.sum);
    return status;
}
