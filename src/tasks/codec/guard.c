#include "tasks/codec/guard.h"

#include <inttypes.h>

#include "load/route.h"

typedef struct {
    flow flow;
    const codec *codec;
    uint32_t form;
    const char *name;
    bool is_input;
    uint64_t passed; /* rows */
} guard;

/* The index of the first value that is not valid, or else `count`. */
static size_t find_fault(const guard *g, const void *values, size_t count)
{
    const int32_t *codes = values;
    const float *floats = values;
    size_t i = 0;
    if (g->form == UTTER_CODES)
        while (i < count && codes[i] >= 0 && codes[i] < g->codec->entries)
            i++;
    else
        while (i < count && isfinite(floats[i]))
            i++;
    return i;
}

static utter_status refuse_value(const guard *g, const void *values, size_t index)
{
    const uint64_t row = g->passed + index / g->flow.width;
    const size_t column = index % g->flow.width;
    if (!g->is_input) /* A quantiser gives a negative code if no distance is a number. */
        return fail(UTTER_EFORMAT,
                    "the model overflowed while making %s from %s; check the input's scale and "
                    "the model's weights, or try the precision f32",
                    forms_named(g->form).text, g->name);
    if (g->form == UTTER_CODES)
        return fail(UTTER_EFORMAT,
                    "%s has the code %" PRId32 " in codebook %zu at frame %" PRIu64 ", and this "
                    "model's are 0 to %d; remove any padding or end tokens, or use the codec that "
                    "made them",
                    g->name, ((const int32_t *)values)[index], column, row, g->codec->entries - 1);
    return fail(UTTER_EFORMAT,
                "%s has NaN or infinity in channel %zu at %s %" PRIu64 "; check what made it",
                g->name, column, g->form == UTTER_AUDIO ? "sample" : "frame", row);
}

static utter_status refuse_nothing(const guard *g)
{
    if (g->is_input)
        return fail(UTTER_EEMPTY, "%s is empty; give some %s", g->name, forms_named(g->form).text);
    return fail(UTTER_EEMPTY, "%s is too short for one frame; give at least %d samples at %u Hz",
                g->name, g->codec->hop, g->codec->sample_rate);
}

static utter_status read_guarded(flow *f, void *rows, size_t wanted, size_t *count)
{
    guard *g = (guard *)f;
    TRY(f->input->read(f->input, rows, wanted, count));
    const size_t values = *count * f->width, fault = find_fault(g, rows, values);
    if (fault < values) return refuse_value(g, rows, fault);
    g->passed += *count;
    return g->passed || !wanted ? UTTER_OK : refuse_nothing(g);
}

static utter_status append_guard(flow **chain, guard settings)
{
    guard *g = flow_append(chain, sizeof *g, (flow){ (*chain)->width, .read = read_guarded });
    if (!g) return fail_memory();
    settings.flow = g->flow;
    *g = settings;
    return UTTER_OK;
}

utter_status guard_input(flow **chain, const codec *c, uint32_t form, const char *name)
{
    return append_guard(chain, (guard){ .codec = c, .form = form, .name = name, .is_input = true });
}

utter_status guard_result(flow **chain, const codec *c, uint32_t form, const char *name)
{
    return append_guard(chain, (guard){ .codec = c, .form = form, .name = name });
}
