#include "load/route.h"

#include <stdio.h>
#include <string.h>

#include "load/families.h"

typedef struct {
    uint32_t from, to;
    step_set steps;
} route;

static const route ROUTES[] = {
    { UTTER_AUDIO, UTTER_LATENTS, STEP_BIT(STEP_ENCODE) },
    { UTTER_AUDIO, UTTER_CODES, STEP_BIT(STEP_ENCODE) | STEP_BIT(STEP_QUANTISE) },
    { UTTER_LATENTS, UTTER_CODES, STEP_BIT(STEP_QUANTISE) },
    { UTTER_LATENTS, UTTER_AUDIO, STEP_BIT(STEP_DECODE) },
    { UTTER_CODES, UTTER_HINTS, STEP_BIT(STEP_DEQUANTISE) },
    { UTTER_CODES, UTTER_LATENTS, STEP_BIT(STEP_DEQUANTISE) },
    { UTTER_CODES, UTTER_AUDIO, STEP_BIT(STEP_DEQUANTISE) | STEP_BIT(STEP_DECODE) },
};

utter_status forms_check(uint32_t forms)
{
    if (forms <= ALL_FORMS) return UTTER_OK;
    return fail(UTTER_EINVAL, "utter %s does not know that form; see utter.h", UTTER_VERSION);
}

form_words forms_named(uint32_t forms)
{
    static const char *const names[] = { "audio", "latents", "codes", "hints" };
    form_words words = { "" };
    for (size_t i = 0, length = 0; i < COUNT_OF(names); i++)
        if (forms_or_all(forms) & 1u << i)
            length += snprintf(words.text + length, sizeof words.text - length, "%s%s",
                               length ? " or " : "", names[i]);
    return words;
}

static bool joins(const route *r, const family *f, uint32_t from, uint32_t to)
{
    return r->from & forms_or_all(from) && r->to & forms_or_all(to) &&
           (r->from != UTTER_CODES || f->codec->gives_hints == (r->to == UTTER_HINTS));
}

utter_status steps_for_forms(const family *f, uint32_t from, uint32_t to, step_set *steps)
{
    *steps = 0;
    if (!f->codec) return fail_ability(f, UTTER_CAN_ENCODE);
    for (const route *r = ROUTES; r < ROUTES + COUNT_OF(ROUTES); r++)
        if (joins(r, f, from, to)) *steps |= r->steps;
    if (*steps) return UTTER_OK;

    if (f->codec->gives_hints && from & UTTER_CODES && to & (UTTER_AUDIO | UTTER_LATENTS))
        return fail(UTTER_EUNSUPPORTED,
                    "%s's codes are a plan for its music model and not a recording, so they give "
                    "no %s alone; compose a cover of them with a caption, decode them to hints in "
                    "a .npy or .vae file, or keep the latents of the audio and decode those",
                    f->name, to & UTTER_AUDIO ? "audio" : "latents");
    return fail(UTTER_EINVAL,
                "%s models make no %s from %s; ask for another form, such as %s from %s", f->name,
                forms_named(to).text, forms_named(from).text,
                from & UTTER_AUDIO ? "codes" : "audio", from & UTTER_AUDIO ? "audio" : "latents");
}

/* A codec whose networks lie in several files may have been opened with only some of the files. */
static utter_status fail_lacking(const family *f, const route *r, step_set lacking)
{
    buffer parts = { 0 };
    for (int i = 0; f->part_steps && f->parts[i]; i++)
        if (f->part_steps[i] & lacking && f->part_steps[i] != ALL_STEPS &&
            !(f->lazy_parts & PART_BIT(i)) && strcmp(f->parts[i], "config") != 0)
            buffer_printf(&parts, "%s%s=PATH", parts.size ? " and " : "", f->parts[i]);
    if (parts.size)
        error_set("these files lack what makes %s from %s; give %s %s, or use the whole model, %s",
                  forms_named(r->to).text, forms_named(r->from).text,
                  strchr(parts.data, ' ') ? "what is missing of the parts" : "the part", parts.data,
                  f->name);
    else if (lacking & ENCODING_STEPS)
        error_set("this %s model only decodes; encode with a whole codec, such as encodec or dac",
                  f->name);
    else
        error_set("this %s model only encodes; decode with the whole model", f->name);
    buffer_free(&parts);
    return UTTER_EUNSUPPORTED;
}

utter_status route_require(const utter_model *model, uint32_t from, uint32_t to)
{
    step_set steps;
    TRY(steps_for_forms(model->family, from, to, &steps));
    const route *wanted = NULL;
    for (const route *r = ROUTES; r < ROUTES + COUNT_OF(ROUTES); r++) {
        if (!joins(r, model->family, from, to) || r->steps & ~model->wanted_steps) continue;
        if (!(r->steps & ~model->codec->steps)) return UTTER_OK;
        if (!wanted) wanted = r;
    }
    if (wanted) return fail_lacking(model->family, wanted, wanted->steps & ~model->codec->steps);
    return fail(UTTER_EUNSUPPORTED,
                "the model was not opened to make %s from %s; add those forms to its options",
                forms_named(to).text, forms_named(from).text);
}
