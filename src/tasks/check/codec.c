/* The checks of a codec: a round trip of speech, and what its codes alone can show. */
#include <string.h>

#include "audio/dsp/resample.h"
#include "load/route.h"
#include "tasks/check/hearing.h"
#include "tasks/codec/coding.h"

/* ---- Running a codec on arrays --------------------------------------------------------------- */

static utter_status resample(row_table *audio, uint32_t from_rate, uint32_t to_rate, int channels)
{
    flow *chain = NULL;
    utter_status status = flow_from_table(&chain, audio);
    if (status == UTTER_OK) status = flow_resample(&chain, from_rate, to_rate, channels);
    if (status == UTTER_OK) status = table_read(audio, chain, SIZE_MAX);
    flow_free(chain);
    return status;
}

/* Changes a table from one form to another. The model is the one under check, or the aid. */
static utter_status convert(utter_checker *c, const utter_model *model, uint32_t from, uint32_t to,
                            row_table *t)
{
    static const char name[] = "the check's sound";
    coding job = { 0 };
    utter_status status =
        coding_begin(&job, model, &(utter_coder_options){ .from = from, .to = to });
    if (status == UTTER_OK) status = coding_start_table(&job, t, name, UTTER_EUNSUPPORTED);
    if (status == UTTER_OK) status = table_read(t, job.chain, SIZE_MAX);
    flow_free(job.chain);
    return model == c->model ? status : aid_status(c, AID_CODEC, status);
}

static bool makes(const utter_model *model, uint32_t from, uint32_t to)
{
    return model->codec && route_require(model, from, to) == UTTER_OK;
}

/* ---- The round trip -------------------------------------------------------------------------- */

typedef struct {
    const utter_model *encoder, *decoder; /* The model is one or both, and the aid any other. */
    uint32_t form;                        /* between the two: codes, if those give sound */
} round_trip;

static utter_status plan_round_trip(utter_checker *c, round_trip *trip)
{
    const utter_model *m = c->model;
    const bool has_codes = makes(m, UTTER_AUDIO, UTTER_CODES) || makes(m, UTTER_CODES, UTTER_AUDIO);
    const uint32_t form = has_codes && !m->family->codec->gives_hints ? UTTER_CODES : UTTER_LATENTS;
    const bool encodes = makes(m, UTTER_AUDIO, form), decodes = makes(m, form, UTTER_AUDIO);
    if (!encodes && !decodes)
        return fail(UTTER_EUNSUPPORTED,
                    "these files neither take sound nor make it, so nothing can prove them; check "
                    "the whole model, %s",
                    m->family->name);
    if (!encodes || !decodes)
        TRY(aid_open(c, AID_CODEC, m->family->decodes_only ? "encodec" : m->family->name));
    const utter_model *other = c->aids[AID_CODEC].model;
    *trip = (round_trip){ encodes ? m : other, decodes ? m : other, form };

    TRY(buffer_printf(&c->draft, "through %s", forms_named(form).text));
    if (other)
        TRY(buffer_printf(&c->draft, " that %s %s, as this model only %s", c->aids[AID_CODEC].name,
                          encodes ? "decoded" : "encoded", encodes ? "encodes" : "decodes"));
    return buffer_printf(&c->draft, ", ");
}

static utter_status run_round_trip(utter_checker *c, const round_trip *trip, row_table *t,
                                   uint32_t rate)
{
    const codec *encoder = trip->encoder->codec, *decoder = trip->decoder->codec;
    TRY(resample(t, rate, encoder->sample_rate, encoder->channels));
    TRY(convert(c, trip->encoder, UTTER_AUDIO, trip->form, t));
    TRY(convert(c, trip->decoder, trip->form, UTTER_AUDIO, t));
    return resample(t, decoder->sample_rate, rate, 1);
}

utter_status check_round_trip(utter_checker *c)
{
    round_trip trip;
    const passage *p;
    TRY(plan_round_trip(c, &trip));
    TRY(speaker_open(c, &p));
    TRY(listener_open(c, p));

    sound s = { 0 };
    utter_status status = speaker_say(c, spoken_form(p), &s);
    row_table t = { s.samples, 1 };
    if (status == UTTER_OK) status = run_round_trip(c, &trip, &t, s.rate);
    s.samples = t.values;
    if (status == UTTER_OK) status = judge_by_ear(c, c->aids[AID_LISTENER].model, &s, p);
    buffer_free(&s.samples);
    return status;
}

/* ---- Codes ----------------------------------------------------------------------------------- */

/* The caller frees out->values in any case. */
static utter_status encode_silence(utter_checker *c, row_table *out)
{
    enum { SECONDS = 2 }; /* The middle frame is then beyond the reach of the padding. */
    const codec *m = c->model->codec;
    const size_t bytes = (size_t)SECONDS * m->sample_rate * (size_t)m->channels * sizeof(float);
    *out = (row_table){ .width = m->channels };
    TRY(buffer_reserve(&out->values, bytes));
    memset(out->values.data, 0, bytes);
    buffer_set_size(&out->values, bytes);
    return convert(c, c->model, UTTER_AUDIO, UTTER_CODES, out);
}

bool has_hints(const utter_model *model)
{
    return makes(model, UTTER_AUDIO, UTTER_CODES) && makes(model, UTTER_CODES, UTTER_HINTS);
}

utter_status check_hints(utter_checker *c)
{
    row_table t;
    utter_status status = encode_silence(c, &t);
    if (status == UTTER_OK) status = convert(c, c->model, UTTER_CODES, UTTER_HINTS, &t);
    buffer_free(&t.values);
    TRY(status);
    return buffer_printf(&c->draft, "codes and their hints were made and are finite, but they give "
                                    "no sound, so their values are not checked");
}

/* What users of the published 44 kHz DAC report. */
static const int32_t DAC_SILENCE[] = { 568, 804, 10, 674, 364, 981, 568, 378, 731 };

bool has_known_silence(const utter_model *model)
{
    const codec *m = model->codec;
    return makes(model, UTTER_AUDIO, UTTER_CODES) && strcmp(model->family->name, "dac") == 0 &&
           m->sample_rate == 44100 && m->codebooks == COUNT_OF(DAC_SILENCE) && m->entries == 1024;
}

static utter_status append_frame(buffer *out, const char *label, const int32_t *frame)
{
    TRY(buffer_printf(out, "%s", label));
    for (size_t i = 0; i < COUNT_OF(DAC_SILENCE); i++)
        TRY(buffer_printf(out, " %d", frame[i]));
    return UTTER_OK;
}

static utter_status judge_silence(utter_checker *c, const row_table *codes)
{
    const int32_t *frame =
        (const int32_t *)codes->values.data + table_length(codes) / 2 * codes->width;
    int differences = 0;
    for (size_t i = 0; i < COUNT_OF(DAC_SILENCE); i++)
        differences += frame[i] != DAC_SILENCE[i];
    judge(c, differences, 0);
    TRY(append_frame(&c->draft, "the steady frame is", frame));
    if (is_passed(c)) return buffer_printf(&c->draft, ", as reported for the published DAC");
    return append_frame(&c->draft, ", and the published DAC's is reported as", DAC_SILENCE);
}

utter_status check_silence(utter_checker *c)
{
    row_table codes;
    utter_status status = encode_silence(c, &codes);
    if (status == UTTER_OK) status = judge_silence(c, &codes);
    buffer_free(&codes.values);
    return status;
}
