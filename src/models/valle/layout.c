/* A pass reads a few thousand of the tables' rows at most, so they stay in the file. */
#include "models/valle/layout.h"

#include <string.h>

static size_t row_bytes(const valle_layout *l)
{
    return l->model->shape.width * sizeof(float);
}

/* A spare row follows it. */
static utter_status new_row(valle_layout *l, int which, float **row)
{
    TRY(buffer_reserve(&l->x, 2 * row_bytes(l)));
    TRY(buffer_append(&l->positions, &l->next[which], sizeof(int32_t)));
    *row = (float *)(l->x.data + l->x.size);
    buffer_set_size(&l->x, l->x.size + row_bytes(l));
    l->sequences[which].rows++;
    l->next[which]++;
    return UTTER_OK;
}

utter_status valle_lay_token(valle_layout *l, int which, valle_table table, int32_t id)
{
    float *row;
    TRY(new_row(l, which, &row));
    return matrix_read_row(&l->model->tables[table], id, row);
}

static utter_status add_token(valle_layout *l, valle_table table, int32_t id)
{
    return valle_lay_token(l, l->count - 1, table, id);
}

static utter_status add_to_last_row(valle_layout *l, valle_table table, int32_t id)
{
    const int width = l->model->shape.width;
    float *spare = (float *)(l->x.data + l->x.size), *row = spare - width;
    TRY(matrix_read_row(&l->model->tables[table], id, spare));
    for (int i = 0; i < width; i++)
        row[i] += spare[i];
    return UTTER_OK;
}

/* A row for each frame, which sums its codes from level `first` to level `last`. */
static utter_status add_frames(valle_layout *l, valle_frames frames, valle_table table, int first,
                               int last)
{
    for (int t = 0; t < frames.count; t++) {
        const int32_t *codes = frames.codes + t * VALLE_LEVELS;
        TRY(add_token(l, table + first, codes[first]));
        for (int level = first + 1; level <= last; level++)
            TRY(add_to_last_row(l, table + level, codes[level]));
    }
    return UTTER_OK;
}

static void restart_positions(valle_layout *l)
{
    if (l->model->config.restarts_positions) l->next[l->count - 1] = 0;
}

static utter_status add_separator(valle_layout *l)
{
    float *row;
    TRY(new_row(l, l->count - 1, &row));
    memcpy(row, l->model->separator.data, row_bytes(l));
    return UTTER_OK;
}

static utter_status end_segment(valle_layout *l)
{
    TRY(add_separator(l));
    restart_positions(l);
    return UTTER_OK;
}

static void begin_sequence(valle_layout *l)
{
    l->sequences[l->count] = (sequence){ 0 };
    l->next[l->count++] = 0;
    l->is_shifted = false;
}

/* Ends the first segment, and adds the two short ones. */
static utter_status add_labels(valle_layout *l, int language, int level)
{
    TRY(end_segment(l));
    TRY(add_token(l, TABLE_LANGUAGE, language));
    TRY(end_segment(l));
    TRY(add_token(l, TABLE_LEVEL, level));
    return end_segment(l);
}

utter_status valle_lay_prefix(valle_layout *l, const valle_context *c, int level)
{
    begin_sequence(l);
    for (int i = 0; i < c->symbol_count; i++)
        TRY(add_token(l, TABLE_TEXT, c->symbols[i]));
    TRY(add_labels(l, c->language, level));
    if (c->prompt.count == 0) return UTTER_OK;

    if (c->task != TASK_SPEAK) TRY(add_token(l, TABLE_TASK, c->task));
    const int last = MAX(0, level - 1);
    TRY(add_frames(l, c->prompt, TABLE_PROMPT, l->model->config.sums_prompt ? 0 : last, last));
    if (c->task == TASK_SPEAK) return end_segment(l);

    /* The maker does not count the task's row, in training either. So the later rows each get the
     * position of the next, and the very last that of padding. */
    l->is_shifted = l->model->config.restarts_positions;
    restart_positions(l);
    return add_separator(l);
}

utter_status valle_lay_output(valle_layout *l, valle_frames output, int level)
{
    const int last = level - 1;
    TRY(level == 0
            ? add_frames(l, output, TABLE_DEMASK, 0, 0)
            : add_frames(l, output, TABLE_NAR, l->model->config.sums_output ? 0 : last, last));
    if (l->is_shifted) ((int32_t *)(l->positions.data + l->positions.size))[-1] = 1;
    return UTTER_OK;
}

/* The last level is left out, and each of the others but the first has the next one's table. */
utter_status valle_lay_recording(valle_layout *l, valle_frames recording, int language)
{
    begin_sequence(l);
    for (int t = 0; t < recording.count; t++) {
        const int32_t *codes = recording.codes + t * VALLE_LEVELS;
        TRY(add_token(l, TABLE_AR, codes[0]));
        for (int level = 1; level < VALLE_LEVELS - 1; level++)
            TRY(add_to_last_row(l, TABLE_NAR + level, codes[level]));
    }
    return add_labels(l, language, 0);
}

void valle_layout_advance(valle_layout *l)
{
    buffer_set_size(&l->x, 0);
    buffer_set_size(&l->positions, 0);
    for (int i = 0; i < l->count; i++)
        l->sequences[i].rows = 0;
}

void valle_layout_free(valle_layout *l)
{
    buffer_free(&l->x);
    buffer_free(&l->positions);
}
