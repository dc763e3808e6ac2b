#include "text/normalise/sentence.h"

#include <string.h>

#include "text/punctuation.h"

void sentence_free(sentence *s)
{
    buffer_free(&s->written);
    buffer_free(&s->origins);
    buffer_free(&s->spoken);
    buffer_free(&s->places);
    buffer_free(&s->printed);
}

utter_status sentence_set(sentence *s, code_points text, const origin *origins)
{
    buffer_set_size(&s->written, 0);
    buffer_set_size(&s->origins, 0);
    buffer_set_size(&s->spoken, 0);
    buffer_set_size(&s->places, 0);
    for (size_t i = 0; i < text.length; i++) {
        TRY(unicode_append(&s->written, text.at[i]));
        for (int byte = 0; byte < U8_LENGTH(text.at[i]); byte++)
            TRY(buffer_append(&s->origins, &origins[i], sizeof(origin)));
    }
    return UTTER_OK;
}

static size_t place_of(const sentence *s, size_t at)
{
    return ((const size_t *)s->places.data)[at];
}

static utter_status add_place(sentence *s, size_t place)
{
    return buffer_append(&s->places, &place, sizeof place);
}

static UChar32 last_spoken(const sentence *s)
{
    const char *end = buffer_text(&s->spoken) + s->spoken.size;
    return s->spoken.size ? unicode_previous(&end) : ' ';
}

static utter_status keep_apart(sentence *s, const char *next)
{
    const UChar32 before = last_spoken(s), c = unicode_next(&next);
    const bool touch = u_isalnum(before) && u_isalnum(c) && !is_unspaced_script(c);
    return touch ? buffer_append(&s->spoken, " ", 1) : UTTER_OK;
}

static utter_status say_byte(sentence *s, char byte)
{
    return byte == ' ' && last_spoken(s) == ' ' ? UTTER_OK : buffer_append(&s->spoken, &byte, 1);
}

utter_status sentence_copy(sentence *s, size_t end)
{
    if (sentence_done(s) < end) TRY(keep_apart(s, s->written.data + sentence_done(s)));
    for (size_t at = sentence_done(s); at < end; at++) {
        TRY(add_place(s, s->spoken.size));
        TRY(say_byte(s, s->written.data[at]));
    }
    return UTTER_OK;
}

utter_status sentence_replace(sentence *s, size_t end, byte_string words)
{
    if (words.size && *words.data == ' ') {
        if (!unicode_is(last_spoken(s), U_GC_PS_MASK)) TRY(say_byte(s, ' '));
        words = (byte_string){ words.data + 1, words.size - 1 };
    }
    if (words.size) TRY(keep_apart(s, words.data));
    TRY(add_place(s, s->spoken.size));
    while (sentence_done(s) < end)
        TRY(add_place(s, NO_PLACE));
    for (size_t i = 0; i < words.size; i++)
        TRY(say_byte(s, words.data[i]));
    return UTTER_OK;
}

utter_status sentence_keep(sentence *s)
{
    for (size_t at = 0; at < s->written.size; at++)
        TRY(add_place(s, at));
    return buffer_append(&s->spoken, s->written.data, s->written.size);
}

utter_status sentence_print(sentence *s, span range)
{
    buffer_set_size(&s->printed, 0);
    for (size_t at = range.start; at < range.end; at++) {
        const origin *from = sentence_origin(s, at);
        if (from->printed)
            TRY(unicode_append(&s->printed, from->printed));
        else if (!from->is_added)
            TRY(buffer_append(&s->printed, s->written.data + at, 1));
    }
    return UTTER_OK;
}

static utter_status add_mark(sentence *s, utter_mark_kind kind, span written, span spoken,
                             timeline *marks)
{
    while (written.end - 1 > written.start && (uint8_t)s->written.data[written.end - 1] <= ' ')
        written.end--;
    const span source = { sentence_origin(s, written.start)->source.start,
                          sentence_origin(s, written.end - 1)->source.end };
    TRY(sentence_print(s, written));
    return timeline_add_mark(
        marks, kind, (byte_string){ buffer_text(&s->printed), s->printed.size }, source, spoken);
}

static bool is_said(const sentence *s, span spoken)
{
    for (const char *p = s->spoken.data + spoken.start; p < s->spoken.data + spoken.end;)
        if (unicode_is(unicode_next(&p), U_GC_L_MASK | U_GC_N_MASK | U_GC_SC_MASK)) return true;
    return false;
}

/* Whether another word starts here, after one that started at `first`. Punctuation that stands
 * alone stays with a word beside it. */
static bool starts_word(const sentence *s, size_t first, size_t at)
{
    const char *p = s->written.data + at;
    if (U8_IS_TRAIL(*p) || (uint8_t)*p <= ' ' || place_of(s, at) >= s->spoken.size) return false;
    const UChar32 before = unicode_previous(&p);
    if (before > ' ' && before != U'—' && !(punctuation_of(before) && is_unspaced_script(before)))
        return false;
    return is_said(s, (span){ first, place_of(s, at) }) &&
           is_said(s, (span){ place_of(s, at), s->spoken.size });
}

utter_status sentence_mark(sentence *s, size_t position, timeline *marks)
{
    const size_t size = s->written.size, end = position + s->spoken.size;
    TRY(timeline_add_text(marks, (byte_string){ s->spoken.data, s->spoken.size }));
    TRY(add_mark(s, UTTER_MARK_SENTENCE, (span){ 0, size }, (span){ position, end + 1 }, marks));
    size_t word = 0, said = 0;
    for (size_t at = 1; at < size; at++) {
        if (!starts_word(s, said, at)) continue;
        const size_t next = place_of(s, at), space = s->spoken.data[next - 1] == ' ';
        TRY(add_mark(s, UTTER_MARK_WORD, (span){ word, at },
                     (span){ position + said, position + next - space }, marks));
        word = at, said = next;
    }
    return add_mark(s, UTTER_MARK_WORD, (span){ word, size }, (span){ position + said, end },
                    marks);
}
