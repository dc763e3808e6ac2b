/* Between sound and Dia's codes. The codec asks for frames, and the batch steps until it has them.
 */
#include "models/dia/speech.h"

#include <stdlib.h>
#include <string.h>

#include "codecs/dac/dac.h"
#include "models/dia/batch.h"

static utter_status append_steps(const dia *m, codec_step first, const codec_request *request,
                                 flow **chain)
{
    TRY(DAC_FAMILY.codec->append(m->codec, first, request, chain));
    return DAC_FAMILY.codec->append(m->codec, first + 1, request, chain);
}

/* ---- Cloning --------------------------------------------------------------------------------- */

static utter_status encode_clip(const dia *m, const float *samples, size_t count, flow **chain,
                                utter_voice *voice)
{
    if (!(m->codec->steps & STEP_BIT(STEP_ENCODE)))
        return fail(UTTER_EUNSUPPORTED, "this model's codec cannot encode a recording; add the "
                                        "part codec=dac, or give a saved voice");
    const codec_request request = { { .backend = m->network.decoder.backend },
                                    .codebooks = voice->codebooks };
    TRY(flow_from_array(chain, samples, count, 1));
    TRY(append_steps(m, STEP_ENCODE, &request, chain));

    const size_t frame_bytes = voice->codebooks * sizeof(int32_t);
    size_t frames = DIV_UP(count, m->codec->hop);
    TRY(buffer_reserve(&voice->codes, frames * frame_bytes));
    TRY((*chain)->read(*chain, voice->codes.data, frames, &frames));
    buffer_set_size(&voice->codes, frames * frame_bytes);
    return UTTER_OK;
}

static utter_status check_voice(const dia *m, const utter_voice *voice)
{
    dia_prompt prompt = { 0 };
    const utter_status status = dia_prompt_from_voice(&prompt, m, voice, false);
    dia_prompt_free(&prompt);
    return status;
}

utter_status dia_clone(const speech_model *model, const float *samples, size_t count,
                       utter_voice *voice)
{
    const dia *m = (const dia *)model;
    voice->codebooks = model->codebooks;
    TRY(check_voice(m, voice)); /* its text, before the work */
    flow *chain = NULL;
    const utter_status status = encode_clip(m, samples, count, &chain, voice);
    flow_free(chain);
    return status == UTTER_OK ? check_voice(m, voice) : status;
}

/* ---- Speaking -------------------------------------------------------------------------------- */

struct speech_state {
    dia_batch batch;
    codec_request decoding;
    const dia_piece *piece; /* whose sound is being read */
    flow *sound;
};

typedef struct {
    flow flow;
    speech_state *state;
    size_t given;
} frame_source;

static size_t new_frames(const dia_piece *p)
{
    return p->started ? dia_take_whole_frames(&p->take) - p->take.prompt : 0;
}

static utter_status read_frames(flow *f, void *rows, size_t wanted, size_t *count)
{
    frame_source *from = (frame_source *)f;
    dia_batch *batch = &from->state->batch;
    const dia_piece *p = from->state->piece;
    while (!p->started || (!dia_take_is_over(&p->take) && new_frames(p) < from->given + wanted))
        TRY(dia_batch_step(batch));

    *count = MIN(wanted, new_frames(p) - from->given);
    const size_t bytes = *count * f->width * sizeof(int32_t);
    memcpy(rows, p->take.frames + (p->take.prompt + from->given) * f->width, bytes);
    from->given += *count;
    return batch->request->codes ? buffer_append(batch->request->codes, rows, bytes) : UTTER_OK;
}

void dia_end(speech_state *s)
{
    flow_free(s->sound);
    dia_batch_free(&s->batch);
    free(s);
}

utter_status dia_begin(const speech_model *model, const speech_request *request, speech_state **out)
{
    if (request->phonemes)
        return fail(UTTER_EUNSUPPORTED, "Dia reads letters, and not phonemes; give it plain text");
    const dia *m = (const dia *)model;
    speech_state *s = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->decoding.how =
        (flow_setting){ m->network.decoder.backend, request->cancel, !request->patient };
    s->decoding.codebooks = model->codebooks;
    const utter_status status = dia_batch_init(&s->batch, m, request);
    if (status == UTTER_OK)
        *out = s;
    else
        dia_end(s);
    return status;
}

utter_status dia_say(speech_state *s, text_piece *piece)
{
    TRY(dia_batch_front(&s->batch, &s->piece));
    *piece = s->piece ? (text_piece){ s->piece->tokens.data, s->piece->gap } : (text_piece){ 0 };
    if (!s->piece) return UTTER_OK;

    const dia *m = s->batch.model;
    frame_source *from =
        flow_append(&s->sound, sizeof *from, (flow){ m->shared.codebooks, .read = read_frames });
    if (!from) return fail_memory();
    from->state = s;
    return append_steps(m, STEP_DEQUANTISE, &s->decoding, &s->sound);
}

/* The first words of a piece, by which a user can find it. */
static name opening_of(const dia_piece *p)
{
    enum { QUOTED = 40 };
    const char *words = p->tokens.data + strspn(p->tokens.data, " \1\2");
    size_t length = 0;
    while (length < QUOTED && (uint8_t)words[length] >= ' ')
        length++;
    while (length && ((words[length] & 0xC0) == 0x80 || words[length - 1] == ' '))
        length--;
    return named("%.*s%s", (int)length, words, words[length] ? "..." : "");
}

static utter_status warn_of_faults(const dia_batch *b, const dia_piece *p)
{
    const name words = opening_of(p);
    for (int speaker = 1; speaker <= 2; speaker++)
        if (p->drifting & speaker)
            TRY(speech_warn(b->request,
                            "the voice of [S%d] could not be kept, and may change from \"%s\" on; "
                            "clone a short recording that has that speaker",
                            speaker, words.text));
    if (p->take.capped)
        return speech_warn(b->request,
                           "the speech of \"%s\" reached its length limit, at %.1f s, and may be "
                           "cut short; try another seed, or %s",
                           words.text, (double)new_frames(p) / dia_frame_rate(b->model),
                           p->take.most_rows < p->take.config->positions
                               ? "a higher max_tokens"
                               : "a shorter text or voice");
    if (new_frames(p)) return UTTER_OK;
    return speech_warn(
        b->request, "Dia made no sound for \"%s\"; try another seed, or a longer text", words.text);
}

utter_status dia_read(speech_state *s, float *samples, size_t wanted, size_t *count)
{
    TRY(s->sound->read(s->sound, samples, wanted, count));
    for (size_t i = 0; i < *count; i++)
        if (isnan(samples[i]))
            return fail(UTTER_EFORMAT, "the codec gave samples that are not numbers; its weights "
                                       "may be damaged, so download them again");
    if (*count == wanted) return UTTER_OK;

    flow_free(s->sound);
    s->sound = NULL;
    TRY(warn_of_faults(&s->batch, s->piece));
    dia_batch_pop(&s->batch);
    return UTTER_OK;
}
