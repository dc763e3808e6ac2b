#include "models/tortoise/stretch.h"

typedef struct {
    flow flow;
    double factor;
    int64_t taken, given;
    bool ended;
    float rows[]; /* the last two of the input, by their parity */
} stretch;

static float *row_at(stretch *s, int64_t row)
{
    return s->rows + row % 2 * s->flow.width;
}

static utter_status read_rows(flow *f, void *rows, size_t wanted, size_t *count)
{
    stretch *s = (stretch *)f;
    float *out = rows;
    for (*count = 0; *count < wanted; ++*count, s->given++, out += f->width) {
        const float place = MAX(0, (float)(1 / s->factor) * ((float)s->given + 0.5f) - 0.5f);
        const int64_t left = (int64_t)place;
        while (!s->ended && s->taken < left + 2) {
            size_t got;
            TRY(f->input->read(f->input, row_at(s, s->taken), 1, &got));
            s->taken += (int64_t)got;
            s->ended = got == 0;
        }
        if (s->ended && s->given >= (int64_t)((double)s->taken * s->factor)) break;
        const float *a = row_at(s, left), *b = row_at(s, MIN(left + 1, s->taken - 1));
        const float share = place - (float)left;
        for (int i = 0; i < f->width; i++)
            out[i] = (1 - share) * a[i] + share * b[i];
    }
    return UTTER_OK;
}

utter_status flow_stretch(flow **chain, double factor)
{
    const int width = (*chain)->width;
    stretch *s = flow_append(chain, sizeof *s + 2 * sizeof(float) * width,
                             (flow){ width, .read = read_rows });
    if (!s) return fail_memory();
    s->factor = factor;
    return UTTER_OK;
}
