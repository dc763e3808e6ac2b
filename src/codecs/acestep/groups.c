#include "codecs/acestep/groups.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    flow flow;
    const group_transformer *model;
    transformer_pass pass;
    sequence groups[GROUPS_PER_PASS];
    float *input, *x;    /* each [GROUPS_PER_PASS * rows in a group][width] */
    size_t ready, given; /* results at the start of x */
} group_flow;

static int group_rows(const group_transformer *t)
{
    return t->frames + t->pools;
}

static void lay_out_group(const group_transformer *t, const float *input, float *x)
{
    const size_t width = t->body.shape.width;
    if (t->pools) {
        memcpy(x, t->learned, width * sizeof *x);
        memcpy(x + width, input, t->frames * width * sizeof *x);
        return;
    }
    for (size_t row = 0; row < (size_t)t->frames; row++)
        for (size_t c = 0; c < width; c++)
            x[row * width + c] = input[c] + t->learned[row * width + c];
}

static utter_status run_pass(group_flow *f)
{
    const group_transformer *t = f->model;
    const size_t width = f->flow.width, rows = group_rows(t), taken = t->pools ? t->frames : 1;
    size_t got;
    TRY(f->flow.input->read(f->flow.input, f->input, GROUPS_PER_PASS * taken, &got));
    const size_t count = got / taken;
    for (size_t g = 0; g < count; g++)
        lay_out_group(t, f->input + g * taken * width, f->x + g * rows * width);
    if (count) TRY(transformer_run(&f->pass, f->groups, (int)count, f->x, NULL, f->x));

    for (size_t g = 1; t->pools && g < count; g++)
        memcpy(f->x + g * width, f->x + g * rows * width, width * sizeof *f->x);
    f->ready = t->pools ? count : count * rows;
    f->given = 0;
    return UTTER_OK;
}

static utter_status read_groups(flow *link, void *rows, size_t wanted, size_t *count)
{
    group_flow *f = (group_flow *)link;
    const size_t width = link->width;
    for (*count = 0; *count < wanted;) {
        if (f->given == f->ready) TRY(run_pass(f));
        const size_t run = MIN(wanted - *count, f->ready - f->given);
        if (run == 0) break;
        memcpy((float *)rows + *count * width, f->x + f->given * width, run * width * sizeof *f->x);
        f->given += run;
        *count += run;
    }
    return UTTER_OK;
}

static void close_groups(flow *link)
{
    group_flow *f = (group_flow *)link;
    transformer_pass_free(&f->pass);
    free(f->input);
    free(f->x);
}

utter_status flow_groups(flow **chain, const group_transformer *t, const flow_setting *how)
{
    const int width = t->body.shape.width;
    group_flow *f = flow_append(chain, sizeof *f, (flow){ width, NULL, read_groups, close_groups });
    if (!f) return fail_memory();
    f->model = t;
    for (int g = 0; g < GROUPS_PER_PASS; g++)
        f->groups[g].rows = group_rows(t);
    const size_t bytes = sizeof(float) * GROUPS_PER_PASS * group_rows(t) * width;
    f->input = malloc(bytes);
    f->x = malloc(bytes);
    if (!f->input || !f->x) return fail_memory();
    return transformer_pass_init(&f->pass, &t->body, how->cancel);
}
