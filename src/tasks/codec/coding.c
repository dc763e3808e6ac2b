#include "tasks/codec/coding.h"

#include <inttypes.h>

#include "load/route.h"
#include "tasks/codec/guard.h"
#include "tasks/common/settings.h"

/* A model that only decodes takes another's codes, which may have more codebooks than it uses. */
enum { MOST_FOREIGN_CODEBOOKS = 32 };

static bool has_any(const setting_values *values, const family *f)
{
    for (int i = 0; f->settings[i].name; i++)
        if (!isnan(values->at[i])) return true;
    return false;
}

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
    TRY(settings_read(&r->settings, model->family, o->settings));
    const codec_family *f = model->family->codec;
    const bool is_set = has_any(&r->settings, model->family);
    if (!f->count_codebooks || (o->to != UTTER_CODES && !is_set)) return UTTER_OK;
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
