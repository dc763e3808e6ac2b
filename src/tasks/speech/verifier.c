#include "tasks/speech/verifier.h"

#include <string.h>
#include <unicode/utf8.h>

#include "base/hash.h"
#include "tasks/common/languages.h"
#include "tasks/listen/compare.h"

/* A phrase that does not end its piece has no text of its own, but must have said something. */
enum { FEWEST_OPENING_LETTERS = 5 };

utter_status verifier_init(verifier *v, const utter_model *recogniser, const speech_model *model,
                           speech_request *request)
{
    if (!recogniser) return UTTER_OK;
    TRY(model_require(recogniser, UTTER_CAN_LISTEN));
    if (request->phonemes || request->denoises)
        return fail(UTTER_EINVAL, "only the speech of a text can be verified; leave that out for "
                                  "phonemes and denoising");
    v->locale = model->languages ? model->languages[request->language] : model->locale;
    const char *const *known = recogniser->listening->languages;
    int language = 0;
    if (*v->locale && language_find(known, v->locale, &language) != UTTER_OK)
        return fail(UTTER_EUNSUPPORTED,
                    "the model that verifies does not know the voice's language, %s; choose "
                    "another, or do not verify",
                    v->locale);
    v->ears = (hearing_request){ recogniser, *v->locale ? known[language] : NULL,
                                 model->sample_rate, .cancel = request->cancel };
    request->is_verified = true;
    return UTTER_OK;
}

void verifier_free(verifier *v)
{
    buffer_free(&v->said);
    buffer_free(&v->samples);
    hearing_free(&v->heard);
    buffer_free(&v->letters);
    buffer_free(&v->spans);
    buffer_free(&v->places);
}

static size_t sample_count(const verifier *v)
{
    return v->samples.size / sizeof(float);
}

static letter_list unsaid_letters(const verifier *v)
{
    const letter_list all = letters_in(&v->said);
    return all.count ? (letter_list){ all.at + v->said_done, all.count - v->said_done } : all;
}

static bool has_square_brackets(letter_list letters)
{
    for (size_t i = 0; i < letters.count; i++)
        if (letters.at[i].in_square_brackets) return true;
    return false;
}

/* ---- Attempts -------------------------------------------------------------------------------- */

typedef struct {
    int number;
    uint64_t hash; /* of its samples */
    comparison result;
    bool passes;
} attempt;

static utter_status read_all(flow *sound, buffer *samples)
{
    enum { BLOCK = 16384 };
    buffer_set_size(samples, 0);
    for (size_t count = BLOCK; sound && count == BLOCK;) {
        TRY(buffer_reserve(samples, BLOCK * sizeof(float)));
        TRY(sound->read(sound, samples->data + samples->size, BLOCK, &count));
        buffer_set_size(samples, samples->size + count * sizeof(float));
    }
    return check_finite((const float *)samples->data, samples->size / sizeof(float));
}

static utter_status make_attempt(verifier *v, const synthesis *steps, speech_state *state,
                                 speech_phrase *phrase, attempt *a)
{
    flow *sound = NULL;
    phrase->attempt = a->number;
    utter_status status = steps->render(state, phrase, &sound);
    if (status == UTTER_OK) status = read_all(sound, &v->samples);
    flow_free(sound);
    phrase->was_rendered = true;
    TRY(status);
    a->hash = HASH_START;
    hash_bytes(&a->hash, v->samples.data, v->samples.size);

    TRY(hear_samples(&v->ears, (const float *)v->samples.data, sample_count(v), &v->heard));
    buffer_set_size(&v->letters, 0);
    TRY(letters_append(&v->letters, buffer_text(&v->heard.text), v->locale));
    const letter_list said = unsaid_letters(v);
    TRY(compare_letters(said, letters_in(&v->letters), !phrase->is_last, &a->result, NULL));
    if (a->result.letters < MIN(said.count, FEWEST_OPENING_LETTERS))
        a->result.errors += (double)said.count;
    a->passes = comparison_passes(a->result);
    return UTTER_OK;
}

/* Leaves the best attempt as the latest, for the family and in `v`. Attempts depend only on their
 * numbers, so an earlier one can be made again. */
static utter_status find_best(verifier *v, const synthesis *steps, speech_state *state,
                              const speech_request *request, speech_phrase *phrase, attempt *best)
{
    attempt latest = { 0 };
    TRY(make_attempt(v, steps, state, phrase, &latest));
    for (*best = latest; !best->passes && latest.number + 1 < UTTER_MOST_ATTEMPTS;) {
        const uint64_t before = latest.hash;
        TRY(speech_progress(request, "speaking again", ++latest.number, UTTER_MOST_ATTEMPTS));
        TRY(make_attempt(v, steps, state, phrase, &latest));
        if (latest.passes || latest.result.errors < best->result.errors) *best = latest;
        if (latest.hash == before) break; /* Its settings draw nothing. */
    }
    v->remade += latest.number > 0;
    return best->hash == latest.hash ? UTTER_OK : make_attempt(v, steps, state, phrase, best);
}

/* ---- The time of each letter that was heard -------------------------------------------------- */

/* A letter's sound lasts from its start to the next letter's, and ends in silence if it ends a
 * word.
 */
typedef struct {
    size_t start, end;
    bool ends_word, is_cut;
} letter_span;

static utter_status add_spans(verifier *v, const word_place *w)
{
    const size_t first = letters_in(&v->letters).count;
    buffer word = { 0 };
    utter_status status = buffer_append(&word, v->heard.text.data + w->offset, w->bytes);
    if (status == UTTER_OK) status = letters_append(&v->letters, word.data, v->locale);
    buffer_free(&word);
    TRY(status);
    const size_t count = letters_in(&v->letters).count - first, length = w->end - w->start;
    for (size_t i = 0; i < count; i++) {
        const letter_span own = { w->start + length * i / count,
                                  w->start + length * (i + 1) / count,
                                  .ends_word = i + 1 == count };
        TRY(buffer_append(&v->spans, &own, sizeof own));
    }
    return UTTER_OK;
}

static utter_status find_spans(verifier *v)
{
    buffer_set_size(&v->letters, 0);
    buffer_set_size(&v->spans, 0);
    const word_place *words = (const word_place *)v->heard.words.data;
    for (size_t i = 0; i < v->heard.words.size / sizeof *words; i++)
        TRY(add_spans(v, &words[i]));
    return UTTER_OK;
}

/* Marks each heard word whose middle letter lies where the text has square brackets. */
static utter_status find_asides(verifier *v, letter_list said)
{
    const letter_list heard = letters_in(&v->letters);
    letter_span *spans = (letter_span *)v->spans.data;
    TRY(buffer_reserve(&v->places, (said.count + 1) * sizeof(size_t)));
    size_t *places = (size_t *)v->places.data;
    TRY(compare_letters(said, heard, false, &(comparison){ 0 }, places));
    places[said.count] = heard.count;
    for (size_t first = 0, last = 0, i = 0; last < heard.count; last++) {
        if (!spans[last].ends_word) continue;
        while (places[i + 1] <= (first + last) / 2)
            i++;
        for (; first <= last; first++)
            spans[first].is_cut = said.at[i].in_square_brackets;
    }
    return UTTER_OK;
}

static utter_status time_letter(const speech_request *r, const letter *l, letter_span own,
                                size_t next_start)
{
    char symbol[U8_MAX_LENGTH];
    size_t size = 0;
    U8_APPEND_UNSAFE(symbol, size, l->code_point);
    TRY(speech_time(r, NULL, (byte_string){ symbol, size }, own.end - own.start));
    if (!own.ends_word) return UTTER_OK;
    TRY(speech_time(r, NULL, (byte_string){ 0 }, next_start - own.end));
    return speech_time(r, NULL, (byte_string){ " ", 1 }, 0);
}

/* Closes up the sound over the letters that are cut, and tells the times of the others. */
static utter_status keep_letters(verifier *v, const speech_request *r)
{
    const letter_list heard = letters_in(&v->letters);
    const letter_span *spans = (const letter_span *)v->spans.data;
    float *samples = (float *)v->samples.data;
    if (heard.count == 0) return UTTER_OK;
    size_t kept = spans->start;
    TRY(speech_time(r, NULL, (byte_string){ 0 }, kept));
    for (size_t i = 0; i < heard.count; i++) {
        const size_t next = i + 1 < heard.count ? spans[i + 1].start : sample_count(v);
        if (spans[i].is_cut) continue;
        memmove(samples + kept, samples + spans[i].start,
                (next - spans[i].start) * sizeof *samples);
        kept += next - spans[i].start;
        TRY(time_letter(r, &heard.at[i], spans[i], next));
    }
    buffer_set_size(&v->samples, kept * sizeof *samples);
    return UTTER_OK;
}

/* ---- A phrase -------------------------------------------------------------------------------- */

/* Prose is in its spoken form already. */
static utter_status start_piece(verifier *v, const speech_request *r, const char *text)
{
    buffer_set_size(&v->said, 0);
    v->said_done = 0;
    v->words = quotation(text + strspn(text, " \1\2")); /* Dia's tags */
    return letters_append(&v->said, text, r->raw ? v->locale : NULL);
}

utter_status verifier_render(verifier *v, const synthesis *steps, speech_state *state,
                             const speech_request *request, speech_phrase *phrase, flow **sound)
{
    if (phrase->text) TRY(start_piece(v, request, phrase->text));
    letter_list said = unsaid_letters(v);
    const bool cuts = steps->cuts_brackets && has_square_brackets(said);
    v->ears.times_words = cuts || (request->marks && !steps->time);

    attempt best;
    TRY(find_best(v, steps, state, request, phrase, &best));
    v->said_done += said.count = best.result.letters;
    if (!best.passes) {
        const char *heard = buffer_text(&v->heard.text);
        TRY(speech_warn(request,
                        "the speech of \"%s\" may be wrong, and sounded like \"%s\"; listen to it, "
                        "and try another seed or other words",
                        v->words.text, quotation(heard + strspn(heard, " ")).text));
    }
    if (v->ears.times_words) {
        TRY(find_spans(v));
        if (cuts && said.count) TRY(find_asides(v, said));
        TRY(keep_letters(v, request));
    }
    return sample_count(v) ? flow_from_array(sound, v->samples.data, sample_count(v), 1) : UTTER_OK;
}
