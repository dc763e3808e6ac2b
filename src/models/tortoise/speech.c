/* A request: each piece is cleaned and cut into phrases, and each phrase is sampled and made sound.
 */
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "family/alphabet.h"
#include "models/tortoise/candidates.h"
#include "models/tortoise/cleaners.h"
#include "models/tortoise/diffusion.h"
#include "models/tortoise/script.h"
#include "models/tortoise/vocoders.h"
#include "models/tortoise/voices.h"

enum { LONGEST_PHRASE = 250 }; /* 500 codes hold about 350 characters. */

struct speech_state {
    const tortoise *model;
    const speech_request *request;
    tortoise_plan plan;
    utter_voice *given; /* a copy of the request's voice; NULL for a random one */
    bool is_ready;      /* It has its files, and the next field. */
    buffer voice[VOICE_LATENTS];
    generator generator;
    diffusion diffusion;
    buffer mel;

    buffer text;      /* of the piece that is being cut, cleaned */
    const char *rest; /* of that: what no phrase has taken */
    uint64_t phrases; /* so far */
    bool told_of_brackets;
};

typedef struct {
    speech_phrase phrase;
    uint64_t number; /* a key of its random numbers */
    short_text words;
    candidate_set candidates; /* zeroed if the piece has no letters */
    const code_sample *chosen;
} tortoise_phrase;

/* ---- The request ----------------------------------------------------------------------------- */

static utter_status copy_bytes(buffer *to, const buffer *from)
{
    return from->size ? buffer_append(to, from->data, from->size) : UTTER_OK;
}

static utter_status copy_voice(speech_state *s, const utter_voice *voice)
{
    if (!(s->given = calloc(1, sizeof *s->given))) return fail_memory();
    for (int i = 0; i < latents_needed(&s->plan); i++)
        TRY(copy_bytes(&s->given->latents[i], &voice->latents[i]));
    if (s->plan.streams) return UTTER_OK;
    TRY(copy_bytes(&s->given->mels, &voice->mels));
    return copy_bytes(&s->given->mel_weights, &voice->mel_weights);
}

static utter_status get_ready(speech_state *s, hub_options hub)
{
    TRY(tortoise_require_plan(s->model, &s->plan, s->given, &hub));
    for (int i = 0; i < latents_needed(&s->plan); i++)
        TRY(tortoise_latent(s->model, s->request, s->given, i, &s->voice[i]));
    s->is_ready = true;
    return UTTER_OK;
}

/* Downloads and mels are left to the first read, which can be cancelled. */
static utter_status begin(speech_state *s, const speech_model *model, const speech_request *r)
{
    s->model = (const tortoise *)model;
    s->request = r;
    if (r->phonemes)
        return fail(UTTER_EUNSUPPORTED,
                    "Tortoise reads letters, and not phonemes; give it plain text");
    TRY(tortoise_make_plan(s->model, &r->settings, &s->plan));
    const int running =
        MIN(s->plan.batch, s->plan.candidates > 1 ? MOST_BATCH : MOST_RUNNING_PHRASES);
    s->generator = generator_of(s->model->gpt.scheduler, r->cancel, running);
    if (r->cloned) TRY(copy_voice(s, r->cloned));
    if (s->given && s->given->mels.size) return UTTER_OK;
    const utter_status status = get_ready(s, (hub_options){ .cache_only = true });
    return status == UTTER_ENETWORK ? UTTER_OK : status;
}

static void end(speech_state *s)
{
    generator_free(&s->generator);
    denoiser_free(&s->diffusion.network);
    for (int i = 0; i < VOICE_LATENTS; i++)
        buffer_free(&s->voice[i]);
    if (s->given) voice_clear(s->given);
    free(s->given);
    buffer_free(&s->mel);
    buffer_free(&s->text);
}

/* ---- Cutting --------------------------------------------------------------------------------- */

static bool has_letter(const speech_model *model, UChar32 letter)
{
    (void)model;
    return tortoise_keeps_letter(letter);
}

static utter_status say(speech_state *s, text_piece *piece)
{
    TRY(splitter_next(s->request->text, piece));
    if (!piece->text) return UTTER_OK;
    if (!s->is_ready) TRY(get_ready(s, speech_hub_options(s->request)));
    TRY(tortoise_clean(piece->text, s->plan.basic_cleaners, &s->text));
    s->rest = buffer_text(&s->text);
    if (!s->plan.basic_cleaners)
        TRY(alphabet_check_letters(s->request, &s->model->shared, has_letter, piece->text));

    const char *bracket = strchr(piece->text, '[');
    if (!bracket || s->told_of_brackets || s->request->is_verified) return UTTER_OK;
    s->told_of_brackets = true;
    return speech_warn(
        s->request,
        "text in square brackets, such as \"%s\", is spoken unless the speech is verified; verify "
        "it, or take that text out if it is only a cue",
        quotation(bracket).text);
}

static utter_status queue_candidates(const speech_state *s, tortoise_phrase *p, int round)
{
    const uint64_t key =
        random_key(phrase_seed(s->request, &p->phrase), p->number, DRAW_CANDIDATES + round);
    return candidates_queue(&p->candidates, key);
}

/* Several candidates fill a batch by themselves. */
static utter_status cut(speech_state *s, speech_phrase *phrase)
{
    tortoise_phrase *p = (tortoise_phrase *)phrase;
    const int most = s->model->gpt.most_ids; /* No byte gives more than one. */
    const byte_string text = { s->rest, s->request->raw ? strlen(s->rest)
                                                        : tortoise_first_part(
                                                              s->rest, MIN(LONGEST_PHRASE, most)) };
    s->rest += text.size + (s->rest[text.size] == ' ');
    phrase->is_last = !*s->rest;
    phrase->looks_ahead = s->request->patient && s->plan.candidates == 1;
    if (!*text.data) return UTTER_OK;

    p->number = s->phrases++;
    p->words = quotation(text.data);
    p->candidates = (candidate_set){ s->model, s->request, &s->plan, &s->generator,
                                     .voice = (const float *)s->voice[VOICE_OF_GPT].data };
    TRY(tortoise_tokenize(s->model->tokenizer, text, &p->candidates.ids));
    const int count = ids_in(&p->candidates.ids).count;
    if (count <= most) return queue_candidates(s, p, 0);
    return fail(
        UTTER_ELIMIT,
        "the text has %d tokens, and Tortoise takes %d at once; shorten it, or let it be split",
        count, most);
}

static void free_phrase(speech_phrase *phrase)
{
    candidates_free(&((tortoise_phrase *)phrase)->candidates);
}

/* ---- Rendering ------------------------------------------------------------------------------- */

/* A sample that never stops has mostly lost its way. A greedy one would only do so again. */
static utter_status sample_all(const speech_state *s, tortoise_phrase *p)
{
    TRY(candidates_await(&p->candidates, "sampling"));
    if (candidates_stopped(&p->candidates) || s->plan.sampling.temperature == 0) return UTTER_OK;
    TRY(queue_candidates(s, p, 1));
    return candidates_await(&p->candidates, "sampling again");
}

/* A listener hears the codes as they are drawn, so only a patient request can sample again. */
static utter_status render_by_hifigan(const speech_state *s, tortoise_phrase *p, flow **sound)
{
    const speech_request *r = s->request;
    if (r->patient) TRY(sample_all(s, p));
    p->chosen = p->candidates.samples;
    TRY(flow_from_generation(sound, &p->candidates.samples->generation));
    const flow_setting how = { s->model->backend, r->cancel, .eager = !r->patient && !p->number };
    return flow_hifigan(sound, s->model, p->candidates.voice, &how);
}

static utter_status render_by_diffusion(speech_state *s, tortoise_phrase *p, flow **sound)
{
    const speech_request *r = s->request;
    diffusion *d = &s->diffusion;
    TRY(sample_all(s, p));
    TRY(candidates_choose(&p->candidates, &p->chosen));

    int rows;
    TRY(speech_progress(r, "latents", 0, 1));
    TRY(candidates_latents(&p->candidates, p->chosen, &rows));
    if (!d->plan.steps) TRY(diffusion_init(d, s->model, s->plan.diffusion, r->cancel));
    TRY(denoiser_condition(&d->network, (const float *)s->generator.pass.states.data, rows,
                           &s->voice[VOICE_OF_DIFFUSION], d->plan.guidance > 0));
    TRY(speech_progress(r, "latents", 1, 1));

    TRY(diffuse(d, r, random_key(phrase_seed(r, &p->phrase), p->number, DRAW_DIFFUSION), &s->mel));
    return flow_univnet(sound, s->model, &s->mel,
                        random_key(phrase_seed(r, &p->phrase), p->number, DRAW_VOCODER), r->cancel);
}

static utter_status render(speech_state *s, speech_phrase *phrase, flow **sound)
{
    tortoise_phrase *p = (tortoise_phrase *)phrase;
    if (!p->candidates.model) return UTTER_OK;
    if (phrase->was_rendered) TRY(queue_candidates(s, p, 0));
    return s->plan.streams ? render_by_hifigan(s, p, sound) : render_by_diffusion(s, p, sound);
}

static utter_status finish(speech_state *s, speech_phrase *phrase)
{
    const tortoise_phrase *p = (tortoise_phrase *)phrase;
    const code_sample *c = p->chosen;
    if (!c) return UTTER_OK;
    if (s->request->codes)
        TRY(buffer_append(s->request->codes, c->codes, c->count * sizeof *c->codes));
    if (c->stopped) return UTTER_OK;
    return speech_warn(
        s->request,
        "the speech of \"%s\" reached its length limit, at %.1f s, with no stop token, and may be "
        "cut short or end in noise; try another seed, a shorter sentence or a higher "
        "max_mel_tokens",
        p->words.text, (double)c->count * CODE_SAMPLES / CLIP_RATE);
}

const synthesis TORTOISE_SYNTHESIS = {
    sizeof(speech_state),       sizeof(tortoise_phrase), begin, end, say, cut, render, finish,
    .free_phrase = free_phrase, .cuts_brackets = true,
};
