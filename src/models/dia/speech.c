/* Between sound and Dia's codes. The codec asks for frames, and the batch steps until it has them.
 */
#include "models/dia/model.h"

#include <stdlib.h>
#include <string.h>

#include "models/dia/batch.h"

/* ---- Cloning --------------------------------------------------------------------------------- */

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
    TRY(codec_part_encode(&m->dac, samples, count, voice));
    return check_voice(m, voice);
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
    speech_state *s = *out = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->decoding = codec_part_request(&m->dac, request);
    return dia_batch_init(&s->batch, m, request);
}

utter_status dia_say(speech_state *s, text_piece *piece)
{
    TRY(dia_batch_front(&s->batch, &s->piece));
    *piece = (text_piece){ 0 };
    if (!s->piece) return UTTER_OK;
    *piece = (text_piece){ s->piece->tokens.data, s->piece->gap, s->piece->reach };
    if (s->piece->ends_short_script)
        TRY(speech_warn(s->batch.request,
                        "Dia often adds words or noise to a script of under 5 s; give it at least "
                        "%d bytes, or a voice",
                        SHORTEST_SCRIPT));

    const dia *m = s->batch.model;
    frame_source *from =
        flow_append(&s->sound, sizeof *from, (flow){ m->shared.codebooks, .read = read_frames });
    if (!from) return fail_memory();
    from->state = s;
    return codec_part_decode(&m->dac, &s->decoding, &s->sound);
}

static utter_status warn_of_faults(const dia_batch *b, const dia_piece *p)
{
    const short_text words = quotation(p->tokens.data + strspn(p->tokens.data, " \1\2"));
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
    if (*count == wanted) return UTTER_OK;

    flow_free(s->sound);
    s->sound = NULL;
    TRY(warn_of_faults(&s->batch, s->piece));
    dia_batch_pop(&s->batch);
    return UTTER_OK;
}
