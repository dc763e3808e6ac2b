#include "family/codec_part.h"

#include "nn/converter.h"

static utter_status open_codec(codec_part *c, const model_source *from, const weight_file *file,
                               const codec_role *role)
{
    const model_files *part = from->models[role->part];
    const family *const *kind = role->kinds;
    const char *usual = (*kind)->name;
    while (*kind && !(part ? part->family == *kind : (*kind)->recognises(file)))
        kind++;
    if (!*kind && part)
        return fail(UTTER_EFORMAT, "%s's %s cannot be %s; give the part %s=%s", role->owner,
                    role->name, part->family->name, role->name, usual);
    if (!*kind)
        return fail(UTTER_ENOTFOUND, "%s holds no %s; add the part %s=%s", weights_path(file),
                    role->name, role->name, usual);

    /* At any precision, the encoder stays in f32 so that a clip's codes are the maker's. */
    const bool is_f32 = from->precision == UTTER_PRECISION_F32;
    char *const inside[MAX_PARTS] = { from->paths[0] };
    const model_source own = { part ? part->paths : inside,
                               from->backend,
                               is_f32 ? UTTER_PRECISION_F32 : UTTER_PRECISION_AUTO,
                               .steps = from->converter ? ALL_STEPS : role->steps,
                               .converter = from->converter,
                               .verdicts = from->verdicts };
    c->family = *kind;
    c->path = own.paths[0];
    TRY(c->family->codec->open(&own, &c->codec));
    if (from->converter)
        converter_put_found(from->converter, c->family->stored_type, own.precision);
    return UTTER_OK;
}

utter_status codec_part_open(codec_part *c, const model_source *from, const weight_file *file,
                             const codec_role *role, int codebooks, int entries)
{
    *c = (codec_part){ .backend = from->backend, .codebooks = codebooks };
    TRY(open_codec(c, from, file, role));
    if (c->codec->codebooks >= codebooks && c->codec->entries == entries && c->codec->channels == 1)
        return UTTER_OK;
    return fail(UTTER_EFORMAT,
                "%s has %d codebooks of %d, and this %s needs %d of %d, for mono; give the part "
                "%s=%s",
                c->path, c->codec->codebooks, c->codec->entries, role->owner, codebooks, entries,
                role->name, role->kinds[0]->name);
}

void codec_part_close(codec_part *c)
{
    if (c->codec) c->family->codec->close(c->codec);
}

static utter_status append_steps(const codec_part *c, codec_step first,
                                 const codec_request *request, flow **chain)
{
    TRY(c->family->codec->append(c->codec, first, request, chain));
    return c->family->codec->append(c->codec, first + 1, request, chain);
}

codec_request codec_part_request(const codec_part *c, const speech_request *request)
{
    codec_request r = { { .backend = c->backend }, .codebooks = c->codebooks };
    if (request) r.how = (flow_setting){ c->backend, request->cancel, !request->patient };
    return r;
}

/* ---- Encoding -------------------------------------------------------------------------------- */

static utter_status read_codes(const codec_part *c, flow **chain, size_t frames, buffer *codes)
{
    const codec_request request = codec_part_request(c, NULL);
    TRY(append_steps(c, STEP_ENCODE, &request, chain));
    const size_t frame_bytes = c->codebooks * sizeof(int32_t);
    TRY(buffer_reserve(codes, frames * frame_bytes));
    TRY((*chain)->read(*chain, codes->data, frames, &frames));
    buffer_set_size(codes, frames * frame_bytes);
    return UTTER_OK;
}

utter_status codec_part_encode(const codec_part *c, const float *samples, size_t count,
                               utter_voice *voice)
{
    if (!(c->codec->steps & STEP_BIT(STEP_ENCODE)))
        return fail(UTTER_EUNSUPPORTED,
                    "this model's codec cannot encode a recording; add the part codec=%s, or give "
                    "a saved voice",
                    c->family->name);
    voice->codebooks = c->codebooks;
    flow *chain = NULL;
    utter_status status = flow_from_array(&chain, samples, count, 1);
    if (status == UTTER_OK)
        status = read_codes(c, &chain, DIV_UP(count, c->codec->hop), &voice->codes);
    flow_free(chain);
    return status;
}

utter_status codec_part_check(const codec_part *c, const utter_voice *voice, size_t most_frames)
{
    const int32_t *codes = (const int32_t *)voice->codes.data;
    const size_t count = voice->codes.size / sizeof *codes;
    bool fits = voice->codebooks == c->codebooks && count / c->codebooks <= most_frames;
    for (size_t i = 0; fits && i < count; i++)
        fits = codes[i] >= 0 && codes[i] < c->codec->entries;
    return fits ? UTTER_OK
                : fail(UTTER_EFORMAT, "the voice's codes do not fit this model; make the voice "
                                      "again from its recording");
}

/* ---- Decoding -------------------------------------------------------------------------------- */

utter_status codec_part_decode(const codec_part *c, const codec_request *request, flow **chain)
{
    return append_steps(c, STEP_DEQUANTISE, request, chain);
}
