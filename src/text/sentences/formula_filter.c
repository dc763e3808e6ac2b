#include "text/sentences/formula_filter.h"

#include <string.h>

enum { LONGEST_FORMULA = 1500 }; /* in bytes */
#define UNDECIDED SIZE_MAX

/* What has been seen between the delimiters. */
typedef struct {
    bool may_be_price; /* One dollar sign, and then a digit or a space. */
    bool has_tex;      /* a command, a power, an index or an equals sign */
    int braces;
    int words; /* of three letters or more, after a space and outside braces */
} formula_evidence;

static bool starts_word(const char *p, const char *end)
{
    for (int i = 1; i <= 3; i++)
        if (p + i >= end || (uint8_t)p[i] > 'z' || !u_isalpha(p[i])) return false;
    return (uint8_t)*p <= ' ';
}

/* Takes the byte at p into account. */
static bool shows_prose(formula_evidence *seen, const char *p, const char *end)
{
    const char next = (char)(p + 1 < end ? p[1] : '\0');
    if (*p == '`' || (*p == '\n' && next == '\n')) return true;
    seen->has_tex |= strchr("\\^_=", *p) != NULL;
    seen->braces += (*p == '{') - (*p == '}');
    if (seen->braces > 0) return false;
    seen->words += starts_word(p, end);
    if (seen->may_be_price && !seen->has_tex)
        return seen->words || *p == '\n' || (strchr(".?", *p) && next == ' ');
    return seen->words > (seen->has_tex ? 4 : 1);
}

/* As in Pandoc, a formula's dollar signs hug it and no digit follows the second, so "$5-$10" and
 * "$A/$B" are not formulas. One that is plainly TeX may have spaces inside. */
static bool dollar_closes(const formula_evidence *seen, const char *open, const char *close,
                          char next)
{
    if (u_isdigit(next) || u_isupper(next) || next == '{' || next == '$') return false;
    if (next == '(' && open[1] == '(') return false; /* a Makefile's "$(A)$(B)" */
    const bool hugs = (uint8_t)open[1] > ' ' && (uint8_t)close[-1] > ' ';
    if (close - open > 2 && strchr("-/(:", close[-1]) && close[-2] != '^') return false;
    if (hugs || u_isalpha(next)) return hugs;
    const size_t size = (size_t)(close - open);
    return (uint8_t)open[1] <= ' ' ? seen->has_tex || (size <= 4 && u_isalpha((uint8_t)open[2]))
                                   : next != '(' && memchr(open, '\\', size);
}

static size_t measure(byte_string text, bool is_whole)
{
    const size_t unknown = is_whole ? 0 : UNDECIDED;
    if (text.size < 2) return unknown;
    const char *open = text.data, *end = open + MIN(text.size, LONGEST_FORMULA);
    if (*open == '\\' && open[1] != '(' && open[1] != '[') return 0;
    if (*open == '$' && strchr("'\"),;", open[1])) return 0; /* a mention of the sign */
    const char *closer = *open == '$'     ? open[1] == '$' ? "$$" : "$"
                         : open[1] == '(' ? "\\)"
                                          : "\\]";
    const size_t width = strlen(closer);
    formula_evidence seen = { .may_be_price =
                                  width == 1 && (u_isdigit(open[1]) || (uint8_t)open[1] <= ' ') };
    for (const char *p = open + width; p < end; p++) {
        const bool is_last = p + 1 == end;
        if (is_last && strchr("$\\", *p) && !is_whole) break;
        if (*p == '$' && width == 1)
            return dollar_closes(&seen, open, p, (char)(is_last ? ' ' : p[1])) ? p + 1 - open : 0;
        if (!is_last && memcmp(p, closer, 2) == 0) return p > open + width ? p + 2 - open : 0;
        if (*p == '$' && seen.braces <= 0) return 0;
        if (!is_last && memcmp(p, open, 2) == 0 && *p == '\\') return 0;
        if (shows_prose(&seen, p, end)) return 0;
        p += *p == '\\';
    }
    return text.size >= LONGEST_FORMULA ? 0 : unknown;
}

static bool may_open(UChar32 previous, UChar32 c)
{
    return previous != '\\' && (c == '\\' || (c == '$' && previous != '$' && !u_isalnum(previous)));
}

size_t formula_size(UChar32 previous, byte_string text)
{
    return text.size && may_open(previous, *text.data) ? measure(text, true) : 0;
}

/* ---- The filter ------------------------------------------------------------------------------ */

typedef struct {
    const char *text;
    const origin *origin;
} cursor;

static utter_status pass_next(formula_filter *f, cursor *at, const annotation *kind)
{
    origin from = *at->origin++;
    from.annotation = kind;
    f->previous = unicode_next(&at->text);
    return f->pass(f->user, kind && f->previous == '\n' ? ' ' : f->previous, from);
}

/* Passes a formula on without its delimiters. A stop or a comma at its end is the sentence's. */
static utter_status pass_formula(formula_filter *f, cursor *at, size_t size)
{
    const size_t width = *at->text == '$' && at->text[1] != '$' ? 1 : 2;
    const char *end = at->text + size, *first = at->text + width, *last = end - width;
    while (first < last && (uint8_t)*first <= ' ')
        first++;
    while (first < last && (uint8_t)last[-1] <= ' ')
        last--;
    const bool has_stop = last - first > 1 && strchr(".,;", last[-1]) && last[-2] != '\\';
    at->origin += first - at->text;
    for (at->text = first; at->text < last;)
        TRY(pass_next(f, at, has_stop && at->text + 1 == last ? NULL : &TEX_ANNOTATION));
    *at = (cursor){ end, at->origin + (end - last) };
    f->previous = ' ';
    return UTTER_OK;
}

static utter_status pass_decided(formula_filter *f, bool is_whole)
{
    if (f->text.size == 0) return UTTER_OK;
    const char *end = f->text.data + f->text.size;
    cursor at = { f->text.data, (const origin *)f->origins.data };
    while (at.text < end) {
        const byte_string rest = { at.text, (size_t)(end - at.text) };
        const size_t size = may_open(f->previous, *at.text) ? measure(rest, is_whole) : 0;
        if (size == UNDECIDED) break;
        TRY(size ? pass_formula(f, &at, size) : pass_next(f, &at, NULL));
    }
    buffer_drop_first(&f->origins, (size_t)((const char *)at.origin - f->origins.data));
    buffer_drop_first(&f->text, (size_t)(at.text - f->text.data));
    return UTTER_OK;
}

utter_status formula_filter_add(formula_filter *f, UChar32 c, origin from)
{
    if (from.annotation) TRY(pass_decided(f, true));
    if (f->text.size == 0 && (from.annotation || !may_open(f->previous, c)))
        return f->pass(f->user, f->previous = c, from);
    TRY(unicode_append(&f->text, c));
    TRY(buffer_append(&f->origins, &from, sizeof from));
    return pass_decided(f, false);
}

utter_status formula_filter_flush(formula_filter *f)
{
    TRY(pass_decided(f, true));
    f->previous = ' ';
    return UTTER_OK;
}

void formula_filter_free(formula_filter *f)
{
    buffer_free(&f->text);
    buffer_free(&f->origins);
}
