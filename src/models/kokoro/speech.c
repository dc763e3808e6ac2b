/* A piece becomes symbols, and those are spoken in phrases, each of which is one run of the
 * network.
 */
#include "models/kokoro/speech.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/random.h"
#include "family/alphabet.h"
#include "models/kokoro/symbols.h"
#include "models/kokoro/utterance.h"
#include "models/kokoro/voices.h"
#include "text/phonemes/phonemes.h"
#include "text/phonemes/punctuated.h"
#include "text/unicode.h"

enum {
    LONGEST_PHRASE = 200, /* symbols. More sound rushed, and memory grows with them. */
    SHORTEST_CLAUSE = 12,
    LONGEST_OPENING = 100,
    KEPT_SILENCE = 2, /* frames, of about 13 */
};

struct speech_state {
    const kokoro *model;
    const speech_request *request;
    kokoro_utterance utterance;
    uint64_t runs;   /* so far; each has its own noise */
    int first_sound; /* frames of the latest run's first id that were not silent */

    buffer symbols;   /* of the piece */
    const char *rest; /* the symbols that no phrase has taken */
    buffer mix;
    int voice_index, language; /* of the one that is loaded */
    bool follows_voice;        /* in its language */
    kokoro_voice voice;
};

typedef struct {
    speech_phrase phrase;
    byte_string symbols;
    uint64_t run;
} kokoro_phrase;

static const char *mix_of(int voice, const char *voices)
{
    return voice == VOICE_MIXED ? voices : KOKORO_VOICES[voice];
}

static utter_status load_voice(speech_state *s)
{
    const speech_request *r = s->request;
    const char *voices = mix_of(r->voice, s->mix.data);
    s->voice_index = r->voice;
    s->language = s->follows_voice ? kokoro_language_of(voices) : r->language;
    if (!r->phonemes) TRY(phonemes_check_voice(kokoro_espeak_voice(s->language)));
    return kokoro_voice_mix(&s->voice, voices, &s->model->shared, s->model->voices, r);
}

utter_status kokoro_hash_voice(const speech_model *model, const speech_request *r, uint64_t *hash)
{
    kokoro_voice *voice = malloc(sizeof *voice);
    if (!voice) return fail_memory();
    const utter_status status = kokoro_voice_mix(voice, mix_of(r->voice, r->voice_mix), model,
                                                 ((const kokoro *)model)->voices, r);
    hash_bytes(hash, voice, sizeof *voice);
    free(voice);
    return status;
}

static utter_status begin(speech_state *s, const speech_model *model, const speech_request *r)
{
    s->model = (const kokoro *)model;
    s->request = r;
    if (r->voice_mix) TRY(buffer_printf(&s->mix, "%s", r->voice_mix));
    s->follows_voice = r->language == kokoro_language_of(mix_of(r->voice, r->voice_mix));
    TRY(load_voice(s));
    return kokoro_utterance_init(&s->utterance, &s->model->network, r->cancel);
}

static void end(speech_state *s)
{
    kokoro_utterance_free(&s->utterance);
    buffer_free(&s->mix);
    buffer_free(&s->symbols);
}

static bool has_symbol(const speech_model *model, UChar32 symbol)
{
    (void)model;
    return kokoro_id(symbol) != 0;
}

static utter_status phonemise_in(int language, const speech_model *model, const speech_request *r,
                                 const char *text, buffer *symbols)
{
    buffer respelled = { 0 }, ipa = { 0 };
    utter_status status =
        alphabet_respell(r, model, has_symbol, kokoro_espeak_voice(language), text, &respelled);
    if (status == UTTER_OK && !r->phonemes)
        status = kokoro_phonemes(language, buffer_text(&respelled), &ipa);
    buffer_set_size(symbols, 0);
    text = buffer_text(r->phonemes ? &respelled : &ipa);
    for (const char *next = text; status == UTTER_OK && *text; text = next)
        if (kokoro_id(unicode_next(&next))) status = buffer_append(symbols, text, next - text);
    buffer_free(&respelled);
    buffer_free(&ipa);
    return status;
}

utter_status kokoro_phonemise(const speech_model *model, const speech_request *r, const char *text,
                              buffer *symbols)
{
    return phonemise_in(r->language, model, r, text, symbols);
}

static utter_status say(speech_state *s, text_piece *piece)
{
    const speech_request *r = s->request;
    TRY(splitter_next(r->text, piece));
    if (!piece->text) return UTTER_OK;
    if (r->voice != s->voice_index) TRY(load_voice(s));
    if (!r->phonemes)
        TRY(kokoro_check_script(kokoro_letter_of(mix_of(r->voice, s->mix.data)), piece->text));
    TRY(phonemise_in(s->language, &s->model->shared, r, piece->text, &s->symbols));
    s->rest = buffer_text(&s->symbols);
    return UTTER_OK;
}

/* ---- Phrases -----------------------------------------------------------------------------------
 */

/* No sound comes before a whole phrase has been made, so the first is one clause, if that is
 * neither too short to sound natural nor too long to help. Gives its bytes, or 0. */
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

static size_t next_phrase_size(const speech_state *s)
{
    if (s->request->raw) return strlen(s->rest);
    const size_t opening = s->runs == 0 ? opening_clause(s->rest) : 0;
    return opening ? opening : punctuated_first_part(s->rest, LONGEST_PHRASE);
}

/* A piece's later phrases are cut at once, so that report() knows the size of the next. */
static utter_status cut(speech_state *s, speech_phrase *phrase)
{
    kokoro_phrase *p = (kokoro_phrase *)phrase;
    p->symbols = (byte_string){ s->rest, next_phrase_size(s) };
    s->rest += p->symbols.size;
    p->symbols.size -= *s->rest && s->rest[-1] == ' ';
    p->run = s->runs;
    s->runs += p->symbols.size > 0;
    phrase->is_last = !*s->rest;
    phrase->looks_ahead = !phrase->is_last;
    return UTTER_OK;
}

static utter_status encode(byte_string phrase, int32_t ids[KOKORO_MOST_IDS], int *count)
{
    *count = 0;
    ids[(*count)++] = 0;
    for (const char *p = phrase.data; p < phrase.data + phrase.size;) {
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

static int skipped_frames(const speech_state *s, int silent)
{
    return s->request->raw ? 0 : MAX(0, silent - KEPT_SILENCE);
}

static utter_status plan(speech_state *s, const kokoro_phrase *p)
{
    int32_t ids[KOKORO_MOST_IDS];
    int count;
    TRY(encode(p->symbols, ids, &count));
    return kokoro_plan(&s->utterance, ids, count, s->voice.styles[count - 3], s->request->pace,
                       !s->request->raw);
}

/* The model makes each symbol's sound in the frames of the id before it. Only the sound shows how
 * much of the first id is silence, so a forecast goes by the phrase before. */
static utter_status time_symbols(speech_state *s, speech_phrase *spoken, bool is_rendered)
{
    const byte_string phrase = ((kokoro_phrase *)spoken)->symbols;
    if (phrase.size == 0) return UTTER_OK;
    if (!is_rendered) TRY(plan(s, (kokoro_phrase *)spoken));
    const speech_request *r = s->request;
    const char *voice = r->phonemes ? NULL : kokoro_espeak_voice(s->language);
    const int32_t *frames = s->utterance.durations;
    if (is_rendered) s->first_sound = frames[0] - kokoro_silent_frames(&s->utterance);
    int silent = MAX(0, frames[0] - s->first_sound);
    const int skipped = skipped_frames(s, silent);
    spoken->samples = (s->utterance.frames - skipped) * KOKORO_FRAME;
    TRY(speech_time(r, voice, (byte_string){ 0 }, silent - skipped));
    for (const char *p = phrase.data; p < phrase.data + phrase.size;
         p += utf8_length(*p), silent = 0)
        TRY(speech_time(r, voice, (byte_string){ p, utf8_length(*p) }, *frames++ - silent));
    return speech_time(r, voice, (byte_string){ " ", 1 }, frames[0] + frames[1]);
}

static utter_status render(speech_state *s, speech_phrase *phrase, flow **sound)
{
    const speech_request *r = s->request;
    kokoro_utterance *u = &s->utterance;
    const kokoro_phrase *p = (kokoro_phrase *)phrase;
    if (p->symbols.size == 0) return UTTER_OK;

    TRY(plan(s, p));
    TRY(kokoro_make_source(u, random_key(phrase_seed(r, phrase), p->run, 0),
                           (float)r->settings.at[KOKORO_NOISE_SCALE]));
    TRY(kokoro_generate(u));
    kokoro_utterance_trim(u);

    const int skipped = skipped_frames(s, kokoro_silent_frames(u));
    phrase->samples = (u->frames - skipped) * KOKORO_FRAME;
    return flow_from_array(sound, (float *)u->samples.data + skipped * KOKORO_FRAME,
                           phrase->samples, 1);
}

/* A symbol usually lasts 2.5 frames, or as long as in the latest run if the voice is slow. */
static uint64_t likely_samples(const speech_state *s, size_t symbols)
{
    enum { SILENT_ENDS = 8 }; /* in symbols */
    const double latest = (double)s->utterance.frames / (s->utterance.ids + SILENT_ENDS);
    const double frames = MAX(2.5 / s->request->pace, latest);
    return (uint64_t)(frames * (double)(symbols + SILENT_ENDS)) * KOKORO_FRAME;
}

static utter_stream_facts report(const speech_state *s, const speech_phrase *next)
{
    const byte_string text = next ? ((const kokoro_phrase *)next)->symbols : (byte_string){ 0 };
    size_t symbols = 0;
    for (size_t at = 0; at < text.size; at += utf8_length(text.data[at]))
        symbols++;
    return (utter_stream_facts){
        .next_burst = symbols ? likely_samples(s, symbols) : 0,
        .longest_burst = likely_samples(s, s->request->raw ? KOKORO_MOST_SYMBOLS : LONGEST_PHRASE),
    };
}

const synthesis KOKORO_SYNTHESIS = {
    sizeof(speech_state), sizeof(kokoro_phrase), begin, end, say, cut, render,
    .report = report,     .time = time_symbols,
};
