/* A request: each piece is cleaned and cut into parts, and each part is sampled and made sound. */
#include "models/tortoise/model.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "family/alphabet.h"
#include "models/tortoise/cleaners.h"
#include "models/tortoise/quality.h"
#include "models/tortoise/script.h"
#include "models/tortoise/vocoders.h"
#include "models/tortoise/voices.h"

enum { LONGEST_PART = 250, ATTEMPTS = 2 }; /* 500 codes hold about 350 characters. */

struct speech_state {
    const tortoise *model;
    const speech_request *request;
    tortoise_plan plan;
    utter_voice *given; /* a copy of the request's voice; NULL for a random one */
    bool is_ready;      /* It has its files, and the next field. */
    buffer voice[VOICE_LATENTS];
    take_batch batch;
    quality_path quality;

    buffer text;      /* of the piece, cleaned */
    size_t text_done; /* bytes of it that earlier parts have taken */
    short_text words; /* of the part */
    buffer ids, latents;
    uint64_t parts; /* that have ended */
    const take *take;
    flow *sound; /* NULL between parts */
    bool told_of_brackets;
};

/* ---- Sampling -------------------------------------------------------------------------------- */

static void start_attempt(speech_state *s, int attempt)
{
    takes_restart(&s->batch, random_key(s->request->seed, s->parts, DRAW_TAKES + attempt));
    buffer_set_size(&s->latents, 0);
}

static bool is_sampling(const speech_state *s)
{
    return takes_ended(&s->batch) < s->plan.candidates;
}

static utter_status step(speech_state *s)
{
    TRY(takes_step(&s->batch));
    const buffer *latent = &s->batch.pass.latents;
    return s->plan.streams ? buffer_append(&s->latents, latent->data, latent->size) : UTTER_OK;
}

static bool has_stopped(const speech_state *s)
{
    for (int i = 0; i < s->plan.candidates; i++)
        if (s->batch.takes[i].stopped) return true;
    return false;
}

/* A take that never stops has mostly lost its way. A greedy one would only do so again. */
static utter_status sample_all(speech_state *s)
{
    const int attempts = s->plan.sampling.temperature > 0 ? ATTEMPTS : 1;
    for (int attempt = 0; attempt < attempts && !(attempt && has_stopped(s)); attempt++) {
        const char *stage = attempt ? "sampling again" : "sampling";
        start_attempt(s, attempt);
        while (is_sampling(s)) {
            TRY(speech_progress(s->request, stage, takes_ended(&s->batch), s->plan.candidates));
            TRY(step(s));
        }
        TRY(speech_progress(s->request, stage, s->plan.candidates, s->plan.candidates));
    }
    return UTTER_OK;
}

/* ---- The fast path --------------------------------------------------------------------------- */

typedef struct {
    flow flow;
    speech_state *state;
    size_t given; /* bytes */
} latent_source;

static utter_status read_latents(flow *f, void *rows, size_t wanted, size_t *count)
{
    latent_source *from = (latent_source *)f;
    speech_state *s = from->state;
    const size_t row_bytes = f->width * sizeof(float);
    while (is_sampling(s) && s->latents.size < from->given + wanted * row_bytes)
        TRY(step(s));
    *count = MIN(wanted, (s->latents.size - from->given) / row_bytes);
    memcpy(rows, s->latents.data + from->given, *count * row_bytes);
    from->given += *count * row_bytes;
    return UTTER_OK;
}

/* A listener hears the take as it is drawn, so only a patient request can have a second. */
static utter_status start_streaming(speech_state *s)
{
    const speech_request *r = s->request;
    if (r->patient)
        TRY(sample_all(s));
    else
        start_attempt(s, 0);
    s->take = s->batch.takes;
    latent_source *from =
        flow_append(&s->sound, sizeof *from, (flow){ s->model->gpt.width, .read = read_latents });
    if (!from) return fail_memory();
    from->state = s;
    const flow_setting how = { s->model->backend, r->cancel,
                               .eager = !r->patient && s->parts == 0 };
    return flow_hifigan(&s->sound, s->model, (const float *)s->voice[VOICE_OF_GPT].data, &how);
}

/* ---- Parts ----------------------------------------------------------------------------------- */

static utter_status tokenize_part(speech_state *s)
{
    const char *text = buffer_text(&s->text) + s->text_done;
    const int most = s->model->gpt.most_ids; /* No byte gives more than one. */
    const size_t size =
        s->request->raw ? strlen(text) : tortoise_first_part(text, MIN(LONGEST_PART, most));
    s->text_done += size + (text[size] == ' ');
    s->words = quotation(text);
    TRY(tortoise_tokenize(s->model->tokenizer, (byte_string){ text, size }, &s->ids));
    if (ids_in(&s->ids).count <= most) return UTTER_OK;
    return fail(
        UTTER_ELIMIT,
        "the text has %d tokens, and Tortoise takes %d at once; shorten it, or let it be split",
        ids_in(&s->ids).count, most);
}

static utter_status start_part(speech_state *s)
{
    TRY(tokenize_part(s));
    TRY(gpt_read_prompt(&s->batch.pass, (const float *)s->voice[VOICE_OF_GPT].data,
                        ids_in(&s->ids)));
    if (s->plan.streams) return start_streaming(s);
    TRY(sample_all(s));
    TRY(quality_choose(&s->quality, &s->batch, ids_in(&s->ids), &s->take));
    return quality_sound(&s->quality, &s->batch, s->take, s->parts, &s->sound);
}

static utter_status end_part(speech_state *s)
{
    const speech_request *r = s->request;
    flow_free(s->sound);
    s->sound = NULL;
    s->parts++;
    if (r->codes) TRY(buffer_append(r->codes, s->take->codes, s->take->count * sizeof(int32_t)));
    if (s->take->stopped) return UTTER_OK;
    return speech_warn(
        r,
        "the speech of \"%s\" reached its length limit, at %.1f s, with no stop token, and may be "
        "cut short or end in noise; try another seed, a shorter sentence or a higher "
        "max_mel_tokens",
        s->words.text, (double)s->take->count * CODE_SAMPLES / CLIP_RATE);
}

/* ---- The interface --------------------------------------------------------------------------- */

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
static utter_status prepare(speech_state *s)
{
    const speech_request *r = s->request;
    if (r->phonemes)
        return fail(UTTER_EUNSUPPORTED,
                    "Tortoise reads letters, and not phonemes; give it plain text");
    TRY(tortoise_make_plan(s->model, &r->settings, &s->plan));
    if (r->cloned) TRY(copy_voice(s, r->cloned));
    if (!s->given || !s->given->mels.size) {
        const utter_status status = get_ready(s, (hub_options){ .cache_only = true });
        if (status != UTTER_ENETWORK) TRY(status);
    }
    s->quality.model = s->model;
    s->quality.request = r;
    s->quality.voice = &s->voice[VOICE_OF_DIFFUSION];
    return takes_init(&s->batch, &s->model->gpt, &s->plan, r->cancel);
}

utter_status tortoise_begin(const speech_model *model, const speech_request *request,
                            speech_state **out)
{
    speech_state *s = *out = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->model = (const tortoise *)model;
    s->request = request;
    return prepare(s);
}

void tortoise_end(speech_state *s)
{
    flow_free(s->sound);
    quality_free(&s->quality);
    takes_free(&s->batch);
    for (int i = 0; i < VOICE_LATENTS; i++)
        buffer_free(&s->voice[i]);
    if (s->given) voice_clear(s->given);
    free(s->given);
    buffer_free(&s->text);
    buffer_free(&s->ids);
    buffer_free(&s->latents);
    free(s);
}

static bool has_letter(const speech_model *model, UChar32 letter)
{
    (void)model;
    return tortoise_keeps_letter(letter);
}

utter_status tortoise_say(speech_state *s, text_piece *piece)
{
    TRY(splitter_next(s->request->text, piece));
    if (!piece->text) return UTTER_OK;
    if (!s->is_ready) TRY(get_ready(s, speech_hub_options(s->request)));
    s->text_done = 0;
    TRY(tortoise_clean(piece->text, s->plan.basic_cleaners, &s->text));
    if (!s->plan.basic_cleaners)
        TRY(alphabet_check_letters(s->request, &s->model->shared, has_letter, piece->text));

    const char *bracket = strchr(piece->text, '[');
    if (!bracket || s->told_of_brackets) return UTTER_OK;
    s->told_of_brackets = true;
    return speech_warn(
        s->request,
        "text in square brackets, such as \"%s\", is spoken, though the maker's code cuts it from "
        "the sound; take it out if it is only a cue",
        quotation(bracket).text);
}

utter_status tortoise_read(speech_state *s, float *samples, size_t wanted, size_t *count)
{
    for (*count = 0; *count < wanted && (s->sound || s->text_done < s->text.size);) {
        if (!s->sound) TRY(start_part(s));
        size_t got;
        TRY(s->sound->read(s->sound, samples + *count, wanted - *count, &got));
        *count += got;
        if (*count < wanted) TRY(end_part(s));
    }
    return UTTER_OK;
}
