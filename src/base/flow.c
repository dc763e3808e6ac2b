#include "base/flow.h"

#include <stdlib.h>
#include <string.h>

void *flow_append(flow **chain, size_t size, flow description)
{
    flow *link = calloc(1, size);
    if (!link) return NULL;
    *link = description;
    link->input = *chain;
    return *chain = link;
}

void flow_free(flow *chain)
{
    while (chain) {
        flow *input = chain->input;
        if (chain->close) chain->close(chain);
        free(chain);
        chain = input;
    }
}

/* An array that may follow another flow. NULL stands for zeros. */
typedef struct {
    flow flow;
    const char *next;
    size_t left;

    size_t multiple, passed; /* of padding */
    bool input_ended;
} array;

static utter_status read_array(flow *f, void *rows, size_t wanted, size_t *count)
{
    array *a = (array *)f;
    *count = MIN(wanted, a->left);
    a->left -= *count;
    const size_t bytes = *count * f->width * sizeof(float);
    if (!a->next) {
        memset(rows, 0, bytes);
        return UTTER_OK;
    }
    memcpy(rows, a->next, bytes);
    a->next += bytes;
    return UTTER_OK;
}

utter_status flow_from_array(flow **chain, const void *rows, size_t count, int width)
{
    array *a = flow_append(chain, sizeof *a, (flow){ width, .read = read_array });
    if (!a) return fail_memory();
    a->next = rows;
    a->left = count;
    return UTTER_OK;
}

static utter_status read_padded(flow *f, void *rows, size_t wanted, size_t *count)
{
    array *a = (array *)f;
    size_t passed = 0;
    if (!a->input_ended) {
        TRY(f->input->read(f->input, rows, wanted, &passed));
        a->passed = (a->passed + passed) % a->multiple;
        a->input_ended = passed < wanted;
        a->left = a->input_ended && a->passed ? a->multiple - a->passed : 0;
    }
    TRY(read_array(f, (float *)rows + passed * f->width, wanted - passed, count));
    *count += passed;
    return UTTER_OK;
}

utter_status flow_pad(flow **chain, int multiple, const void *filler)
{
    array *a = flow_append(chain, sizeof *a, (flow){ (*chain)->width, .read = read_padded });
    if (!a) return fail_memory();
    a->next = filler;
    a->multiple = multiple;
    return UTTER_OK;
}

enum { NARROWED_ROWS = 256 };

typedef struct {
    flow flow;
    int32_t block[]; /* [NARROWED_ROWS][the input's width] */
} narrowing;

static utter_status read_first_columns(flow *f, void *rows, size_t wanted, size_t *count)
{
    int32_t *block = ((narrowing *)f)->block, *to = rows;
    size_t got = NARROWED_ROWS;
    for (*count = 0; *count < wanted && got == NARROWED_ROWS; *count += got) {
        TRY(f->input->read(f->input, block, MIN(wanted - *count, NARROWED_ROWS), &got));
        for (size_t row = 0; row < got; row++, to += f->width)
            memcpy(to, block + row * f->input->width, f->width * sizeof *to);
    }
    return UTTER_OK;
}

utter_status flow_first_columns(flow **chain, int width)
{
    const size_t size = sizeof(narrowing) + sizeof(int32_t) * NARROWED_ROWS * (*chain)->width;
    return flow_append(chain, size, (flow){ width, .read = read_first_columns }) ? UTTER_OK
                                                                                 : fail_memory();
}

/* ---- Tables ---------------------------------------------------------------------------------- */

utter_status table_resize(row_table *t, size_t rows, int width)
{
    const size_t bytes = rows * width * sizeof(float);
    TRY(buffer_reserve(&t->values, bytes - MIN(bytes, t->values.size)));
    buffer_set_size(&t->values, bytes);
    t->width = width;
    return UTTER_OK;
}

utter_status table_append(row_table *t, const void *rows, size_t count)
{
    return count ? buffer_append(&t->values, rows, count * t->width * sizeof(float)) : UTTER_OK;
}

utter_status table_read(row_table *t, flow *chain, size_t most)
{
    const size_t block = DIV_UP(8192, chain->width);
    row_table all = { .width = chain->width };
    utter_status status = UTTER_OK;
    for (size_t rows = 0, count = block; status == UTTER_OK && count == block && rows <= most;) {
        status = table_resize(&all, rows + block, all.width);
        if (status == UTTER_OK) status = chain->read(chain, table_at(&all, rows), block, &count);
        if (status == UTTER_OK) status = table_resize(&all, rows += count, all.width);
    }
    buffer_free(&t->values);
    *t = all;
    return status;
}

utter_status flow_from_table(flow **chain, const row_table *t)
{
    return flow_from_array(chain, t->values.data, table_length(t), t->width);
}
