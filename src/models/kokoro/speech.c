/* A piece becomes symbols, and those are spoken in parts, each of which is one run of the network.
 */
#include "models/kokoro/speech.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "models/kokoro/symbols.h"
#include "models/kokoro/utterance.h"
#include "models/kokoro/voices.h"
#include "text/phonemes.h"
#include "text/punctuated.h"
#include "text/unicode.h"

enum {
    LONGEST_PART = 200, /* symbols. More sound rushed, and memory grows with them. */
    SHORTEST_CLAUSE = 12,
    LONGEST_OPENING = 100,
};

struct speech_state {
    const kokoro *model;
    const speech_request *request;
    kokoro_utterance utterance;
    uint64_t runs; /* so far; each has its own noise */
    bool speaking;

    buffer written, symbols; /* of the piece: all, and those that the model has */
    const char *rest;        /* of the latter: what is not yet spoken */
    buffer mix;
    int voice_index; /* of the one that is loaded */
    kokoro_voice voice;
};

static utter_status load_voice(speech_state *s)
{
    s->voice_index = s->request->voice;
    const char *mix = s->voice_index == VOICE_MIXED ? s->mix.data : KOKORO_VOICES[s->voice_index];
    return kokoro_voice_mix(&s->voice, mix, &s->model->shared, s->model->path, s->request);
}

static utter_status prepare(speech_state *s)
{
    const speech_request *r = s->request;
    if (r->voice_mix) TRY(buffer_printf(&s->mix, "%s", r->voice_mix));
    TRY(load_voice(s));
    if (!r->phonemes) TRY(phonemes_check_voice(kokoro_espeak_voice(r->language)));
    return kokoro_utterance_init(&s->utterance, &s->model->network, r->cancel);
}

utter_status kokoro_begin(const speech_model *model, const speech_request *request,
                          speech_state **out)
{
    speech_state *s = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->model = (const kokoro *)model;
    s->request = request;
    s->rest = "";
    const utter_status status = prepare(s);
    if (status == UTTER_OK)
        *out = s;
    else
        kokoro_end(s);
    return status;
}

void kokoro_end(speech_state *s)
{
    kokoro_utterance_free(&s->utterance);
    buffer_free(&s->mix);
    buffer_free(&s->written);
    buffer_free(&s->symbols);
    free(s);
}

utter_status kokoro_say(speech_state *s, text_piece *piece)
{
    const speech_request *r = s->request;
    TRY(splitter_next(r->text, piece));
    const char *text = piece->text;
    if (!text) return UTTER_OK;
    if (r->voice != s->voice_index) TRY(load_voice(s));
    buffer_set_size(&s->written, 0);
    buffer_set_size(&s->symbols, 0);
    if (!r->phonemes) {
        TRY(kokoro_phonemes(r->language, text, &s->written));
        text = buffer_text(&s->written);
    }
    for (const char *next = text; *text; text = next)
        if (kokoro_id(unicode_next(&next))) TRY(buffer_append(&s->symbols, text, next - text));
    s->rest = buffer_text(&s->symbols);
    return UTTER_OK;
}

/* ---- Parts ----------------------------------------------------------------------------------- */

/* No sound comes before a whole part has been made, so the first is one clause, if that is neither
 * too short to sound natural nor too long to help. Gives its bytes, or 0. */
static size_t opening_clause(const char *symbols)
{
    const char *p = symbols;
    for (int taken = 0, before = 0; *p && taken < LONGEST_OPENING; taken++) {
        const UChar32 c = unicode_next(&p);
        if (c == ' ' && taken >= SHORTEST_CLAUSE && punctuated_ends_clause(before))
            return strlen(p) >= 2 * SHORTEST_CLAUSE ? (size_t)(p - symbols) : 0;
        before = c;
    }
    return 0;
}

static byte_string take_part(speech_state *s)
{
    byte_string part = { s->rest, s->request->raw ? strlen(s->rest) : 0 };
    if (!part.size && s->runs == 0) part.size = opening_clause(s->rest);
    if (!part.size) part.size = punctuated_first_part(s->rest, LONGEST_PART);
    s->rest += part.size;
    part.size -= *s->rest && s->rest[-1] == ' ';
    return part;
}

static utter_status encode(byte_string part, int32_t ids[KOKORO_MOST_IDS], int *count)
{
    *count = 0;
    ids[(*count)++] = 0;
    for (const char *p = part.data; p < part.data + part.size;) {
        if (*count > KOKORO_MOST_SYMBOLS)
            return fail(UTTER_ELIMIT,
                        "raw text is spoken in one piece, of at most %d phonemes; shorten it, or "
                        "let utter split it",
                        KOKORO_MOST_SYMBOLS);
        ids[(*count)++] = kokoro_id(unicode_next(&p));
    }
    ids[(*count)++] = 0;
    return UTTER_OK;
}

static utter_status time_symbols(const speech_state *s, byte_string part, int skipped)
{
    const speech_request *r = s->request;
    const char *voice = r->phonemes ? NULL : kokoro_espeak_voice(r->language);
    const int32_t *frames = s->utterance.durations;
    TRY(speech_time(r, voice, (byte_string){ 0 }, *frames++ - skipped));
    for (const char *p = part.data; p < part.data + part.size; p += utf8_length(*p))
        TRY(speech_time(r, voice, (byte_string){ p, utf8_length(*p) }, *frames++));
    TRY(speech_time(r, voice, (byte_string){ 0 }, *frames));
    return speech_time(r, voice, (byte_string){ " ", 1 }, 0);
}

static utter_status skip_frames(flow *samples, int frames)
{
    float silence[KOKORO_FRAME];
    for (; frames > 0; frames--)
        TRY(samples->read(samples, silence, KOKORO_FRAME, &(size_t){ 0 }));
    return UTTER_OK;
}

static utter_status start_part(speech_state *s)
{
    const speech_request *r = s->request;
    kokoro_utterance *u = &s->utterance;
    const byte_string part = take_part(s);
    int32_t ids[KOKORO_MOST_IDS];
    int count;
    TRY(encode(part, ids, &count));
    if (count == 2) return UTTER_OK;

    TRY(kokoro_plan(u, ids, count, s->voice.styles[count - 3], r->speed));
    TRY(kokoro_make_source(u, random_key(r->seed, s->runs++, 0),
                           (float)setting_or(&r->settings, KOKORO_NOISE_SCALE, 1)));
    TRY(kokoro_generate(u));
    s->speaking = true;

    /* Each run starts with about 0.4 s of silence, which would only delay it. */
    const int skipped = r->raw ? 0 : MAX(0, u->durations[0] - KOKORO_KEPT_SILENCE);
    TRY(skip_frames(u->samples, skipped));
    return time_symbols(s, part, skipped);
}

utter_status kokoro_read(speech_state *s, float *samples, size_t wanted, size_t *count)
{
    *count = 0;
    while (*count < wanted && (s->speaking || *s->rest)) {
        if (!s->speaking) {
            TRY(start_part(s));
            continue;
        }
        size_t more;
        flow *sound = s->utterance.samples;
        TRY(sound->read(sound, samples + *count, wanted - *count, &more));
        *count += more;
        s->speaking = *count == wanted;
    }
    return UTTER_OK;
}
