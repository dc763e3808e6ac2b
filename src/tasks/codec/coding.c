#include "tasks/codec/coding.h"

#include <inttypes.h>

#include "load/route.h"

/* ---- Guards: links that check what a codec's steps take, and what they give ------------------ */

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

/* `name`, such as a path, is for messages. The name and the codec must outlive the chain. */
static utter_status guard_input(flow **chain, const codec *c, uint32_t form, const char *name)
{
    return append_guard(chain, (guard){ .codec = c, .form = form, .name = name, .is_input = true });
}

static utter_status guard_result(flow **chain, const codec *c, uint32_t form, const char *name)
{
    return append_guard(chain, (guard){ .codec = c, .form = form, .name = name });
}

/* ---- The request ----------------------------------------------------------------------------- */

/* A model that only decodes takes another codec's codes, which may have more codebooks than the
 * model uses. */
enum { MOST_FOREIGN_CODEBOOKS = 32 };

static bool is_one_form(uint32_t forms)
{
    return forms && forms <= ALL_FORMS && !(forms & (forms - 1));
}

utter_status coding_begin(coding *c, const utter_model *model, const utter_coder_options *o)
{
    if (!is_one_form(o->from) || !is_one_form(o->to))
        return fail(UTTER_EINVAL, "a coder's `from` and `to` must each be one form; see utter.h");
    TRY(route_require(model, o->from, o->to));
    c->model = model;
    c->from = o->from;
    c->to = o->to;
    codec_request *r = &c->request;
    *r = (codec_request){ .how = { model->backend, &c->cancelled, false },
                          .codebooks = model->codec->codebooks,
                          .seed = o->seed,
                          .from_latents = o->from == UTTER_LATENTS };
    TRY(model_read_settings(model, o->settings, &r->settings));
    const codec_family *f = model->family->codec;
    if (!f->count_codebooks || (o->to != UTTER_CODES && !r->settings.given)) return UTTER_OK;
    c->keeps_first = o->from == UTTER_CODES;
    return f->count_codebooks(model->codec, &r->settings, &r->codebooks);
}

int form_width(const codec *c, uint32_t form)
{
    return form == UTTER_AUDIO ? c->channels : form == UTTER_CODES ? c->codebooks : c->latent_width;
}

static utter_status check_codebooks(const coding *c, int64_t width, const char *name,
                                    utter_status status)
{
    const int most = c->model->codec->codebooks;
    const bool is_foreign = c->model->family->decodes_only && width <= MOST_FOREIGN_CODEBOOKS;
    if (c->keeps_first && width < c->request.codebooks)
        return fail(status,
                    "%s has %" PRId64 " codebooks, and the settings ask for %d; ask for fewer, or "
                    "leave the setting out",
                    name, width, c->request.codebooks);
    if (width <= most || (is_foreign && c->keeps_first)) return UTTER_OK;
    return fail(status, "%s has %" PRId64 " codebooks, and this model has %d; %s", name, width,
                most,
                is_foreign ? "encode at a lower bandwidth, or set one to decode the first of them"
                           : "check that its two axes are not swapped, or use the codec that "
                             "made it");
}

utter_status coding_check_width(const coding *c, int64_t width, const char *name,
                                utter_status status)
{
    if (c->from == UTTER_CODES) return check_codebooks(c, width, name, status);
    const int most = form_width(c->model->codec, c->from);
    if (width != most)
        return fail(status, "%s has %" PRId64 " channels, and this model's %s %d; give that many",
                    name, width, c->from == UTTER_AUDIO ? "audio has" : "latents have", most);
    return UTTER_OK;
}

utter_status coding_connect(coding *c, const char *name)
{
    const family *f = c->model->family;
    const codec *m = c->model->codec;
    const uint32_t gives[STEP_COUNT] = { UTTER_LATENTS, UTTER_CODES,
                                         f->codec->gives_hints ? UTTER_HINTS : UTTER_LATENTS,
                                         UTTER_AUDIO };
    step_set steps;
    TRY(steps_for_forms(f, c->from, c->to, &steps));
    if (c->keeps_first) TRY(flow_first_columns(&c->chain, c->request.codebooks));
    if (c->from == UTTER_CODES) c->request.codebooks = c->chain->width;

    TRY(guard_input(&c->chain, m, c->from, name));
    for (codec_step step = 0; step < STEP_COUNT; step++) {
        if (!(steps & STEP_BIT(step))) continue;
        TRY(f->codec->append(m, step, &c->request, &c->chain));
        TRY(guard_result(&c->chain, m, gives[step], name));
    }
    return UTTER_OK;
}

utter_status coding_start_table(coding *c, const row_table *t, const char *name,
                                utter_status status)
{
    TRY(coding_check_width(c, t->width, name, status));
    TRY(flow_from_table(&c->chain, t));
    return coding_connect(c, name);
}
