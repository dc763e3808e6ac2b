#include "text/phonemes/punctuated.h"

#include <string.h>

#include "text/origin.h"
#include "text/phonemes/english.h"
#include "text/phonemes/passage.h"
#include "text/unicode.h"

#define MARKS U";:,.!?¡¿—…\"«»“”(){}[]"
#define INLINE_MARKS U"\"«»“”(){}[]"

typedef struct {
    espeak_reader reader;
    const respelling *rules; /* may be NULL */
    buffer *ipa;
    size_t start;                    /* of this text's IPA */
    buffer legible, passage, before; /* working memory */
    /* The latest stretches with only inline marks between them: their text, and a span of `ipa` for
     * each. */
    buffer phrase, stretches;
} transcript;

static utter_status add_space(transcript *t)
{
    const bool is_due = t->ipa->size > t->start && t->ipa->data[t->ipa->size - 1] != ' ';
    return is_due ? buffer_append(t->ipa, " ", 1) : UTTER_OK;
}

/* Leaves out changes of language, such as "(en)". *spaced tells that a space is due before more. */
static utter_status add_clause(transcript *t, const char *ipa, size_t first, bool *spaced)
{
    for (; *ipa; ipa++) {
        if (*ipa == '(' && strchr(ipa, ')')) {
            ipa = strchr(ipa, ')');
        } else if (*ipa == ' ' || *ipa == '\n') {
            *spaced = true;
        } else if (*ipa != '_') {
            if (*spaced && t->ipa->size > first) TRY(add_space(t));
            *spaced = false;
            TRY(buffer_append(t->ipa, ipa, 1));
        }
    }
    return UTTER_OK;
}

/* Applies a rule to the IPA from `first` on. A space in the rule also matches that IPA's ends. */
static utter_status respell(transcript *t, size_t first, respelling rule)
{
    if (*rule.from != ' ' && !strstr(buffer_text(t->ipa) + first, rule.from)) return UTTER_OK;
    buffer_set_size(&t->before, 0);
    TRY(buffer_printf(&t->before, " %s ", buffer_text(t->ipa) + first));
    buffer_set_size(t->ipa, first);
    const char *rest = t->before.data + 1;
    const size_t space = *rule.from == ' ', size = strlen(rule.from) - 2 * space;
    for (const char *found; (found = strstr(rest - space, rule.from)); rest = found + space + size)
        TRY(buffer_printf(t->ipa, "%.*s%s", (int)(found + space - rest), rest, rule.to));
    return buffer_append(t->ipa, rest, strlen(rest) - 1);
}

static utter_status make_legible(transcript *t, const char *text, const char *end)
{
    buffer_set_size(&t->legible, 0);
    if (!t->rules || !is_english_voice(t->reader.voice))
        return legible_append(t->reader.voice, text, end, &t->legible);
    buffer_set_size(&t->before, 0);
    TRY(legible_append(t->reader.voice, text, end, &t->before));
    return english_keep_words_apart((byte_string){ t->before.data, t->before.size }, &t->legible);
}

static utter_status add_words(transcript *t, const char *text, const char *end)
{
    TRY(make_legible(t, text, end));
    const size_t first = t->ipa->size;
    text = buffer_text(&t->legible);
    for (end = text + t->legible.size; text < end;) {
        TRY(passage_next(&text, end, &t->passage));
        TRY(espeak_read(&t->reader, &t->passage));
        for (espeak_clause clause; espeak_next_clause(&t->reader, &clause);) {
            TRY(english_restore(&t->reader, clause.ipa, &t->before));
            TRY(add_clause(t, buffer_text(&t->before), first, &(bool){ true }));
        }
    }
    for (const respelling *rule = t->rules; rule && rule->from; rule++)
        TRY(respell(t, first, *rule));
    return UTTER_OK;
}

/* ---- Phrases --------------------------------------------------------------------------------- */

static utter_status add_stretch(transcript *t, const char *text, const char *end)
{
    const size_t first = t->ipa->size;
    TRY(add_words(t, text, end));
    TRY(buffer_printf(&t->phrase, "%s%.*s", t->phrase.size ? " " : "", (int)(end - text), text));
    return buffer_append(&t->stretches, &(span){ first, t->ipa->size }, sizeof(span));
}

static size_t count_words(const buffer *ipa, span range)
{
    size_t words = range.end > range.start;
    for (size_t i = range.start; i < range.end; i++)
        words += ipa->data[i] == ' ';
    return words;
}

/* `whole` is the phrase's IPA, after the last marks. Its words take the places of the stretches'.
 */
static utter_status replace_stretches(transcript *t, const span *stretches, size_t count,
                                      span whole)
{
    const char *word = t->ipa->data + whole.start;
    buffer_set_size(&t->before, 0);
    for (size_t i = 0; i < count; i++) {
        const char *first = word;
        for (size_t words = count_words(t->ipa, stretches[i]); words > 0; words--)
            word += strcspn(word, " ") + 1;
        const size_t marks_end = i + 1 < count ? stretches[i + 1].start : whole.start;
        TRY(buffer_append(&t->before, first, word - 1 - first));
        TRY(buffer_append(&t->before, t->ipa->data + stretches[i].end,
                          marks_end - stretches[i].end));
    }
    buffer_set_size(t->ipa, stretches->start);
    return buffer_append(t->ipa, t->before.data, t->before.size);
}

/* Alone, the "a" of 'a "miracle"' is a letter. The marks can go into the whole phrase only if that
 * has as many words as its stretches, and espeak-ng joins some. */
static utter_status read_phrase(transcript *t, const span *stretches, size_t count)
{
    size_t words = 0;
    for (size_t i = 0; i < count; i++) {
        if (stretches[i].start == stretches[i].end) return UTTER_OK;
        words += count_words(t->ipa, stretches[i]);
    }
    span whole = { t->ipa->size, 0 };
    TRY(add_words(t, t->phrase.data, t->phrase.data + t->phrase.size));
    whole.end = t->ipa->size;
    if (count_words(t->ipa, whole) == words) return replace_stretches(t, stretches, count, whole);
    buffer_set_size(t->ipa, whole.start);
    return UTTER_OK;
}

static utter_status end_phrase(transcript *t)
{
    const size_t count = t->stretches.size / sizeof(span);
    if (count > 1) TRY(read_phrase(t, (const span *)t->stretches.data, count));
    buffer_set_size(&t->phrase, 0);
    buffer_set_size(&t->stretches, 0);
    return UTTER_OK;
}

/* ---- Texts ----------------------------------------------------------------------------------- */

static bool is_digit(UChar32 c)
{
    return c >= '0' && c <= '9';
}

/* Up to the next mark, but without the white space before it. "1,000.5" has no marks. */
static const char *end_of_words(const char *text)
{
    const char *end = text;
    for (UChar32 before = 0, c; *text; before = c) {
        c = unicode_next(&text);
        const bool is_in_number = (c == '.' || c == ',') && is_digit(before) && is_digit(*text);
        if (unicode_among(c, MARKS) && !is_in_number) break;
        if (!u_isUWhiteSpace(c)) end = text;
    }
    return end;
}

static utter_status add_text(transcript *t, const char *text)
{
    const char *last_close = NULL; /* so that many a "[[" with no end costs no search */
    for (const char *p = text; (p = strstr(p, "]]")); p++)
        last_close = p;

    for (const char *next = text; *text; text = next) {
        const UChar32 c = unicode_next(&next);
        if (c == '[' && *next == '[' && last_close && last_close > next) {
            next = strstr(text, "]]") + 2;
            TRY(end_phrase(t));
            TRY(buffer_append(t->ipa, text + 2, next - text - 4));
        } else if (u_isUWhiteSpace(c)) {
            TRY(add_space(t));
        } else if (unicode_among(c, MARKS)) {
            if (!unicode_among(c, INLINE_MARKS)) TRY(end_phrase(t));
            TRY(buffer_append(t->ipa, text, next - text));
        } else {
            next = end_of_words(text);
            TRY(add_stretch(t, text, next));
        }
    }
    return end_phrase(t);
}

utter_status respelled_phonemes(const char *voice, const respelling *rules, const char *text,
                                buffer *ipa)
{
    transcript t = { { voice, .flags = rules ? ESPEAK_TIED : 0 }, rules, ipa, .start = ipa->size };
    const utter_status status = add_text(&t, text);
    if (ipa->size > t.start && ipa->data[ipa->size - 1] == ' ') buffer_set_size(ipa, ipa->size - 1);
    espeak_reader_close(&t.reader);
    buffer_free(&t.legible);
    buffer_free(&t.passage);
    buffer_free(&t.before);
    buffer_free(&t.phrase);
    buffer_free(&t.stretches);
    return status;
}

utter_status punctuated_phonemes(const char *voice, const char *text, buffer *ipa)
{
    return respelled_phonemes(voice, NULL, text, ipa);
}

bool punctuated_ends_clause(int32_t c)
{
    return unicode_among(c, U",;:—….!?");
}

size_t punctuated_first_part(const char *ipa, size_t most)
{
    size_t length = 0;
    for (const char *p = ipa; *p; p += utf8_length(*p))
        length++;
    if (length <= most || most == 0) return strlen(ipa);

    /* A cut costs its distance from the even share, and more if it is inside a clause or a word. */
    const size_t even = DIV_UP(length, DIV_UP(length, most));
    size_t least_cost = SIZE_MAX, best = 0;
    UChar32 before = 0;
    const char *p = ipa;
    for (size_t taken = 1; taken <= most; taken++) {
        const UChar32 c = unicode_next(&p);
        const size_t badness = c != ' ' ? most : punctuated_ends_clause(before) ? 0 : most / 4;
        const size_t cost = badness + MAX(taken, even) - MIN(taken, even);
        if (cost < least_cost) least_cost = cost, best = p - ipa;
        before = c;
    }
    return best;
}
