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
