#include "text/normalise/lexicon.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "text/clean.h"
#include "text/punctuation.h"
#include "text/utf8_decoder.h"

enum { LONGEST_KEY = 100, LONGEST_READING = 200 }; /* in bytes */
enum { MOST_WORDS = 1000000 };                     /* about 150 MB */

struct utter_lexicon {
    json_t *readings;
    size_t longest;
};

typedef struct {
    const char *name;
    size_t line;
    utf8_decoder input;
    buffer points; /* UChar32: the line */
    buffer key, reading;
} parser;

void utter_lexicon_free(utter_lexicon *lexicon)
{
    if (lexicon) json_decref(lexicon->readings);
    free(lexicon);
}

/* In the form that the cutter gives to text, with no space at its ends. */
static utter_status tidy(code_points text, bool is_ipa, buffer *out)
{
    cleaner state = { 0 };
    bool spaced = false;
    buffer_set_size(out, 0);
    for (size_t i = 0; i < text.length; i++) {
        cleaned c;
        if (is_ipa)
            clean_phonemes(text.at[i], &c);
        else
            TRY(clean_prose(&state, text.at[i], &c));
        for (size_t j = 0; j < c.length; spaced = c.at[j++] <= ' ') {
            if (c.at[j] <= ' ') continue;
            if (spaced && out->size) TRY(buffer_append(out, " ", 1));
            TRY(unicode_append(out, c.at[j]));
        }
    }
    return UTTER_OK;
}

static utter_status refuse_line(const parser *p, utter_status status, const char *fault)
{
    return fail(status,
                "line %zu of %s %s; write it as \"word = other words\" or \"word = [[IPA]]\"",
                p->line, p->name, fault);
}

/* Dictionaries put IPA between slashes. */
static utter_status tidy_reading(parser *p, code_points text)
{
    TRY(tidy(text, true, &p->key));
    const char *given = buffer_text(&p->key);
    if (p->key.size > 2 && *given == '/' && string_ends_with(given, "/")) {
        buffer_set_size(&p->reading, 0);
        return buffer_printf(&p->reading, "[[%.*s]]", (int)p->key.size - 2, given + 1);
    }
    const char *open = strstr(given, "[[");
    if (open && !strstr(open, "]]")) return refuse_line(p, UTTER_EFORMAT, "has [[ without ]]");
    return tidy(text, open != NULL, &p->reading);
}

static utter_status add_line(parser *p, utter_lexicon *l)
{
    const code_points line = { (const UChar32 *)p->points.data, p->points.size / sizeof(UChar32) };
    TRY(tidy(line, true, &p->key));
    if (p->key.size == 0 || *p->key.data == '#') return UTTER_OK;
    const UChar32 divider = strchr(p->key.data + 1, '=') ? '=' : '\t';
    size_t at = 1;
    while (at < line.length && line.at[at] != divider)
        at++;
    if (at >= line.length) return refuse_line(p, UTTER_EFORMAT, "has no \"=\"");

    TRY(tidy_reading(p, (code_points){ line.at + at + 1, line.length - at - 1 }));
    TRY(tidy((code_points){ line.at, at }, false, &p->key));
    if (p->key.size == 0) return refuse_line(p, UTTER_EFORMAT, "has no word before its reading");
    if (p->key.size > LONGEST_KEY || p->reading.size > LONGEST_READING)
        return refuse_line(p, UTTER_ELIMIT, "has more than 100 bytes of word or 200 of reading");
    l->longest = MAX(l->longest, p->key.size);
    const int error =
        json_object_set_new(l->readings, p->key.data, json_string(buffer_text(&p->reading)));
    if (error) return fail_memory();
    if (json_object_size(l->readings) <= MOST_WORDS) return UTTER_OK;
    return fail(UTTER_ELIMIT, "%s has more than %d words; shorten it", p->name, MOST_WORDS);
}

static utter_status parse(parser *p, byte_string text, utter_lexicon *l)
{
    utter_status status = utf8_decoder_write(&p->input, text.data, text.size);
    if (status == UTTER_OK) status = utf8_decoder_write(&p->input, "\n", 1);
    if (status == UTTER_ENOMEM) return status;
    if (status != UTTER_OK)
        return fail(UTTER_EFORMAT, "line %zu of %s is not UTF-8; save it as UTF-8",
                    p->input.line_breaks + 1, p->name);
    span source;
    for (UChar32 c; (c = utf8_decoder_next(&p->input, &source));) {
        TRY(c == '\n' ? add_line(p, l) : unicode_append_composed(&p->points, c));
        if (c == '\n') p->line++, buffer_set_size(&p->points, 0);
    }
    return UTTER_OK;
}

utter_status lexicon_parse(byte_string text, const char *name, utter_lexicon **out)
{
    parser p = { name, .line = 1 };
    utter_lexicon *l = calloc(1, sizeof *l);
    const utter_status status =
        l && (l->readings = json_object()) ? parse(&p, text, l) : fail_memory();
    utf8_decoder_free(&p.input);
    buffer_free(&p.points);
    buffer_free(&p.key);
    buffer_free(&p.reading);
    if (status != UTTER_OK) utter_lexicon_free(l);
    *out = status == UTTER_OK ? l : NULL;
    return status;
}

static bool joins(UChar32 c)
{
    return unicode_is(c, U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK | U_GC_SC_MASK) &&
           !is_unspaced_script(c);
}

/* "Ann" ends before "'s", but "can" does not before "'t". */
static bool is_boundary(byte_string text, size_t at)
{
    if (at == 0 || at == text.size) return true;
    const char *back = text.data + at, *on = back;
    const UChar32 before = unicode_previous(&back);
    UChar32 next = unicode_next(&on);
    if (next == '\'' && at + 1 < text.size && *on != 's') next = unicode_next(&on);
    if (before == '\'' && at > 1) return !joins(unicode_previous(&back)) || !joins(next);
    return !joins(before) || !joins(next);
}

const char *lexicon_find(const utter_lexicon *l, byte_string text, size_t at, size_t *end)
{
    if (!is_boundary(text, at)) return NULL;
    char lower[2 * LONGEST_KEY + 2 * U8_MAX_LENGTH];
    const json_t *longest = NULL;
    for (size_t next = at, size = 0; next < text.size && next - at < l->longest;) {
        size += unicode_lower(text.data + next, lower + size);
        next += utf8_length(text.data[next]);
        if (!is_boundary(text, next)) continue;
        const json_t *found = json_object_getn(l->readings, text.data + at, next - at);
        if (!found) found = json_object_getn(l->readings, lower, size);
        if (found) longest = found, *end = next;
    }
    return json_string_value(longest);
}
