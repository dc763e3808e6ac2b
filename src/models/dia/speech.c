/* A request: sentences are gathered into pieces, and each piece is one run of the decoder from the
 * prompt. The codec reads a piece's frames as they are made. */
#include <string.h>

#include "models/dia/prompt.h"

enum { USUAL_BATCH = 4 };

/* The maker warns of scripts of under 5 s, and Dia speaks up to 20 bytes a second. */
enum { SHORTEST_SCRIPT = 100 };

/* Dia sometimes runs on in silence. No piece needs more time than this pace gives it. */
enum { SLOWEST_BYTES_PER_SECOND = 5, SPARE_SECONDS = 3 };

struct speech_state {
    const dia *model;
    const speech_request *request;
    generator generator;
    transformer_pass encoder;
    codec_request decoding;

    dia_script script;
    buffer tokens; /* of the piece that is yet to be cut */
    uint64_t pieces;
    size_t tokens_taken;      /* by the pieces so far */
    speaker_set met, drifted; /* in the pieces so far */
    dia_prompt prompt;
    branch unguided; /* has read the prompt with no text, so all pieces start from copies of it */
};

typedef struct {
    speech_phrase phrase;
    dia_generation run;
    speech_state *state;
    uint64_t number;
    buffer tokens;        /* its own, without the prompt's */
    bool auditions;       /* It may join the prompt, so the next piece waits for it. */
    speaker_set drifting; /* It is the first to repeat these speakers with no prompt for them. */
} dia_piece;

/* ---- The request ----------------------------------------------------------------------------- */

static utter_status check_max_tokens(const speech_state *s)
{
    const dia_config *c = dia_config_of(s->model);
    const int fewest = dia_fewest_rows(c, s->prompt.frames);
    if (setting_or(&s->request->settings, DIA_MAX_TOKENS, fewest) >= fewest) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "max_tokens leaves no room for speech, since it counts the voice's %d frames and "
                "%d more; give at least %d",
                s->prompt.frames, c->longest_delay + 1, fewest);
}

static utter_status begin(speech_state *s, const speech_model *model, const speech_request *r)
{
    const dia *m = s->model = (const dia *)model;
    s->request = r;
    if (r->phonemes)
        return fail(UTTER_EUNSUPPORTED, "Dia reads letters, and not phonemes; give it plain text");
    const int batch = (int)setting_or(&r->settings, DIA_BATCH_SIZE, r->patient ? USUAL_BATCH : 1);
    s->generator = generator_of(m->network.scheduler, r->cancel, batch);
    s->decoding = codec_part_request(&m->dac, r);
    s->unguided.sequence = m->network.unguided.sequence;
    if (r->cloned) TRY(dia_prompt_from_voice(&s->prompt, m, r->cloned, r->raw));
    TRY(check_max_tokens(s));
    return transformer_pass_init(&s->encoder, &m->network.encoder, r->cancel);
}

static void end(speech_state *s)
{
    branch_free(&s->unguided, &s->model->network.decoder);
    generator_free(&s->generator);
    transformer_pass_free(&s->encoder);
    dia_script_free(&s->script);
    dia_prompt_free(&s->prompt);
    buffer_free(&s->tokens);
}

/* ---- Text ------------------------------------------------------------------------------------ */

static utter_status take_raw_text(speech_state *s, text_piece *piece)
{
    TRY(splitter_next(s->request->text, piece));
    if (piece->text) TRY(dia_tokens(piece->text, &s->tokens));
    const size_t count = s->prompt.tokens.size + s->tokens.size;
    const int most = dia_config_of(s->model)->text_length;
    if (count <= (size_t)most) return UTTER_OK;
    return fail(UTTER_ELIMIT,
                "raw text is spoken in one piece, of at most %d bytes with the voice's text, and "
                "this has %zu; shorten it, or let utter split it",
                most, count);
}

static utter_status take_text(speech_state *s, text_piece *piece)
{
    TRY(dia_script_next(&s->script, s->request->text,
                        dia_prompt_longest_piece(&s->prompt, s->model),
                        dia_prompt_wanted(&s->prompt, s->model), &s->tokens, &piece->gap));
    piece->reach = dia_script_reach(&s->script);
    return UTTER_OK;
}

static utter_status say(speech_state *s, text_piece *piece)
{
    TRY((s->request->raw ? take_raw_text : take_text)(s, piece));
    piece->text = s->tokens.size ? s->tokens.data : NULL;
    s->tokens_taken += s->tokens.size;
    const bool ends_short_script = s->tokens_taken < SHORTEST_SCRIPT && s->script.tokens.size == 0;
    if (!piece->text || !ends_short_script || s->prompt.cloned_frames) return UTTER_OK;
    return speech_warn(s->request,
                       "Dia often adds words or noise to a script of under 5 s; give it at least "
                       "%d bytes, or a voice",
                       SHORTEST_SCRIPT);
}

/* ---- A piece's run --------------------------------------------------------------------------- */

/* The maker's max_tokens counts a cloned voice, but cannot know of what has joined it here. */
static int most_rows(const speech_state *s, const dia_piece *p)
{
    const dia_config *c = dia_config_of(s->model);
    const double seconds = SPARE_SECONDS + (double)p->tokens.size / SLOWEST_BYTES_PER_SECOND;
    const double paced =
        dia_fewest_rows(c, s->prompt.cloned_frames) + seconds * dia_frame_rate(s->model);
    const double asked =
        setting_or(&s->request->settings, DIA_MAX_TOKENS, s->request->raw ? c->positions : paced);
    return (int)MIN(c->positions, asked + s->prompt.frames - s->prompt.cloned_frames);
}

/* The maker advises a closing tag for a clean end. */
static utter_status join_text(const speech_state *s, const buffer *own, buffer *all)
{
    if (s->request->raw)
        return buffer_printf(all, "%s%s", buffer_text(&s->prompt.tokens), own->data);
    TRY(dia_prompt_join(&s->prompt, own, all));
    const bool is_closed = (uint8_t)own->data[own->size - 1] < ' ';
    if (is_closed) return UTTER_OK;
    return buffer_printf(all, " %c", dia_last_tag(own) == 1 ? 2 : 1);
}

static utter_status encode_text(speech_state *s, const dia_piece *p, branch *b)
{
    buffer all = { 0 };
    utter_status status = join_text(s, &p->tokens, &all);
    if (status == UTTER_OK)
        status = dia_encode_text(&s->model->network, &s->encoder, all.data, (int)all.size, b);
    buffer_free(&all);
    return status;
}

static utter_status start(generation *g)
{
    dia_piece *p = CONTAINER_OF(g, dia_piece, run);
    speech_state *s = p->state;
    dia_generation *d = &p->run;
    TRY(dia_generation_start(d, (const int32_t *)s->prompt.codes.data));
    TRY(encode_text(s, p, &g->branches[WITH_TEXT]));
    TRY(dia_add_rows(d, &g->branches[WITH_TEXT], d->row + 1));
    if (g->branch_count == 1) return UTTER_OK;

    TRY(dia_add_rows(d, &s->unguided, d->row));
    TRY(decoder_prefill(&s->generator.pass, &s->unguided, s->generator.prefill_chunk, 0));
    TRY(branch_fork(&g->branches[WITHOUT_TEXT], &s->model->network.decoder, &s->unguided));
    return dia_add_rows(d, &g->branches[WITHOUT_TEXT], d->row + 1);
}

static void follow_speakers(speech_state *s, dia_piece *p)
{
    const speaker_set speakers = dia_speakers_saying(&p->tokens, 1);
    p->auditions = speakers & dia_prompt_wanted(&s->prompt, s->model);
    p->drifting = speakers & s->met & ~s->drifted & ~dia_speakers_saying(&s->prompt.tokens, 1);
    s->met |= speakers;
    s->drifted |= p->drifting;
}

static utter_status queue_run(speech_state *s, dia_piece *p)
{
    const dia_config *c = dia_config_of(s->model);
    const double *set = s->request->settings.at;
    const float scale = (float)set[DIA_CFG_SCALE];
    p->run = (dia_generation){
        { &s->generator, start, dia_advance, scale != 0 ? 2 : 1, .output_width = c->channels },
        &s->model->network,
        phrase_seed(s->request, &p->phrase),
        p->number,
        s->prompt.frames,
        .most_rows = most_rows(s, p),
    };
    generation_add(&p->run.generation);
    return dia_guide_init(&p->run.guide, c, scale,
                          (sampler_settings){
                              .temperature = (float)set[DIA_TEMPERATURE],
                              .top_k = (size_t)set[DIA_TOP_K],
                              .top_p = (float)set[DIA_TOP_P],
                              .repeat_penalty = (float)set[DIA_REPETITION_PENALTY],
                          });
}

static utter_status cut(speech_state *s, speech_phrase *phrase)
{
    dia_piece *p = (dia_piece *)phrase;
    p->state = s;
    p->number = s->pieces++;
    p->tokens = s->tokens;
    s->tokens = (buffer){ 0 };
    if (!s->request->raw) follow_speakers(s, p);
    phrase->is_last = true;
    phrase->looks_ahead = s->generator.most_running > 1 && !p->auditions;
    return queue_run(s, p);
}

static utter_status render(speech_state *s, speech_phrase *phrase, flow **sound)
{
    dia_piece *p = (dia_piece *)phrase;
    if (phrase->was_rendered) {
        dia_generation_free(&p->run);
        TRY(queue_run(s, p));
    }
    TRY(flow_from_generation(sound, &p->run.generation));
    return codec_part_decode(&s->model->dac, &s->decoding, sound);
}

static utter_status warn_of_faults(const speech_state *s, const dia_piece *p)
{
    const short_text words = quotation(p->tokens.data + strspn(p->tokens.data, " \1\2"));
    for (int speaker = 1; speaker <= 2; speaker++)
        if (p->drifting & speaker)
            TRY(speech_warn(s->request,
                            "the voice of [S%d] could not be kept, and may change from \"%s\" on; "
                            "clone a short recording that has that speaker",
                            speaker, words.text));
    const int frames = p->run.end - p->run.prompt;
    if (p->run.capped)
        return speech_warn(s->request,
                           "the speech of \"%s\" reached its length limit, at %.1f s, and may be "
                           "cut short; try another seed, or %s",
                           words.text, frames / dia_frame_rate(s->model),
                           p->run.most_rows < dia_config_of(s->model)->positions
                               ? "a higher max_tokens"
                               : "a shorter text or voice");
    if (frames) return UTTER_OK;
    return speech_warn(
        s->request, "Dia made no sound for \"%s\"; try another seed, or a longer text", words.text);
}

static utter_status finish(speech_state *s, speech_phrase *phrase)
{
    const dia_piece *p = (dia_piece *)phrase;
    const buffer *codes = &p->run.generation.output;
    if (s->request->codes) TRY(buffer_append(s->request->codes, codes->data, codes->size));
    if (p->auditions) TRY(dia_prompt_extend(&s->prompt, s->model, &p->tokens, &p->run));
    return warn_of_faults(s, p);
}

static void free_phrase(speech_phrase *phrase)
{
    dia_generation_free(&((dia_piece *)phrase)->run);
    buffer_free(&((dia_piece *)phrase)->tokens);
}

const synthesis DIA_SYNTHESIS = {
    sizeof(speech_state),       sizeof(dia_piece), begin, end, say, cut, render, finish,
    .free_phrase = free_phrase,
};
