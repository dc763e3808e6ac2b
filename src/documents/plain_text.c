/* Plain text to HTML: paragraphs, headings, a list of contents, and Project Gutenberg's notes and
 * illustrations. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "documents/entities.h"
#include "documents/formats.h"

enum { LONGEST_WRAPPED_LINE = 200, LONGEST_HEADING = 120, SHORTEST_FULL_LINE = 55 }; /* in bytes */
enum { WIDE_GAP = 3, MOST_HEADING_LINES = 3, MOST_CONTENTS_PARAGRAPHS = 1000, KEY_BYTES = 24 };
enum { MOST_PARAGRAPHS = 2000000 };

/* From the weakest sign of a heading to the strongest. */
typedef enum {
    SIGN_NONE,
    SIGN_CAPITALS,
    SIGN_NUMBER,
    SIGN_NAME,
    SIGN_UNDERLINE,
    SIGNS
} heading_sign;

typedef struct {
    byte_string text;
    uint32_t lines, blanks_before;
    uint8_t sign, kind; /* a heading_sign and a title_kind */
    bool is_contents;
} paragraph;

typedef struct {
    paragraph *at;
    size_t count;
} paragraphs;

/* ---- Paragraphs ------------------------------------------------------------------------------ */

void plain_text_tidy(buffer *text)
{
    size_t size = 0;
    for (const char *p = text->data, *end = p + text->size; p < end; p++) {
        if (p[0] == '\x1B' && p[1] == '[') {
            p += 2 + strspn(p + 2, "0123456789;?");
        } else if (p[0] == '\xC2' && p[1] == '\xA0') {
            text->data[size++] = ' ';
            p++;
        } else {
            text->data[size++] = *p;
        }
    }
    buffer_set_size(text, size);
}

/* A text from a word processor has each paragraph on one line, often with no blank line after. */
static bool is_wrapped(byte_string text)
{
    size_t in_long_lines = 0;
    for (const char *p = text.data; *p; p = next_text_line(p))
        if (strcspn(p, "\r\n") > LONGEST_WRAPPED_LINE) in_long_lines += strcspn(p, "\r\n");
    return 4 * in_long_lines < text.size;
}

static bool is_underline(const char *line, size_t size)
{
    return size >= 3 && (strspn(line, "=") == size || strspn(line, "-") == size);
}

static byte_string trimmed_line(const char *p)
{
    byte_string line = { p + strspn(p, " \t\f"), 0 };
    line.size = strcspn(line.data, "\r\n");
    while (line.size && (uint8_t)line.data[line.size - 1] <= ' ')
        line.size--;
    return line;
}

static utter_status split(byte_string text, buffer *list)
{
    const bool joins_lines = is_wrapped(text);
    uint32_t blanks = WIDE_GAP;
    for (const char *p = text.data; *p; p = next_text_line(p)) {
        const byte_string line = trimmed_line(p);
        paragraph *last = list->size ? (paragraph *)(list->data + list->size) - 1 : NULL;
        if (!line.size) {
            blanks++;
            continue;
        }
        const bool follows = last && !blanks;
        if (follows && last->lines == 1 && last->text.size <= LONGEST_HEADING &&
            is_underline(line.data, line.size)) {
            last->sign = SIGN_UNDERLINE;
            last->kind = *line.data == '=' ? TITLE_PART : TITLE_CHAPTER;
        } else if (follows && joins_lines && !last->sign) {
            last->text.size = (size_t)(line.data + line.size - last->text.data);
            last->lines++;
        } else if (list->size == MOST_PARAGRAPHS * sizeof(paragraph)) {
            return fail(UTTER_ELIMIT, "the text has more than %d paragraphs; split it",
                        MOST_PARAGRAPHS);
        } else {
            TRY(buffer_append(list, &(paragraph){ line, 1, .blanks_before = blanks },
                              sizeof(paragraph)));
        }
        blanks = 0;
    }
    return UTTER_OK;
}

/* ---- Headings -------------------------------------------------------------------------------- */

typedef struct {
    size_t upper, lower, digits;
} letter_counts;

static letter_counts count_letters(byte_string text)
{
    letter_counts n = { 0 };
    for (const char *p = text.data; p < text.data + text.size;) {
        const UChar32 c = unicode_next(&p);
        n.upper += u_isupper(c);
        n.lower += u_isalpha(c) && !u_isupper(c);
        n.digits += u_isdigit(c);
    }
    return n;
}

static void find_sign(paragraph *p)
{
    if (p->sign || p->lines > MOST_HEADING_LINES || p->text.size > LONGEST_HEADING) return;
    char title[LONGEST_HEADING + 1];
    const size_t marks = MIN(strspn(p->text.data, "_*"), p->text.size);
    snprintf(title, sizeof title, "%.*s", (int)(p->text.size - marks), p->text.data + marks);
    const title_form form = title_parse(title);
    const letter_counts letters = count_letters((byte_string){ form.rest, strlen(form.rest) });
    p->kind = (uint8_t)form.kind;
    if (form.kind >= TITLE_CONTENTS && form.kind <= TITLE_UNNUMBERED)
        p->sign = SIGN_NAME;
    else if ((form.kind == TITLE_ROMAN || form.kind == TITLE_ARABIC) &&
             (!*form.rest || p->blanks_before >= WIDE_GAP ||
              (!letters.lower && memchr(title, '.', (size_t)(form.rest - title)))))
        p->sign = SIGN_NUMBER;
    else if (p->blanks_before >= WIDE_GAP && letters.upper > 2 && !letters.lower)
        p->sign = SIGN_CAPITALS;
}

static bool is_prose(const paragraph *p)
{
    const letter_counts letters = count_letters(p->text);
    const bool has_full_lines =
        p->text.size > LONGEST_HEADING && p->text.size / p->lines >= SHORTEST_FULL_LINE;
    size_t spaces = 0;
    for (size_t i = 1; i < p->text.size; i++)
        spaces += p->text.data[i] == ' ' && p->text.data[i - 1] == ' ';
    return has_full_lines && letters.lower > 12 * (letters.upper + letters.digits) &&
           4 * spaces < letters.lower;
}

/* The first letters and digits of the paragraph's first line, in lower case. */
static size_t key_of(const paragraph *p, char key[KEY_BYTES])
{
    size_t size = 0;
    for (size_t i = 0; i < p->text.size && size < KEY_BYTES && !strchr("\r\n", p->text.data[i]);
         i++)
        if (isalnum((uint8_t)p->text.data[i]))
            key[size++] = (char)tolower((uint8_t)p->text.data[i]);
    return size;
}

/* Whether a heading is the one that an entry names. The entry may go on with a title or a page. */
static bool repeats(const paragraph *heading, const paragraph *entry)
{
    char a[KEY_BYTES], b[KEY_BYTES];
    const size_t size = key_of(heading, a);
    return size && heading->lines <= MOST_HEADING_LINES && size <= key_of(entry, b) &&
           memcmp(a, b, size) == 0;
}

/* The list under "Contents" ends where its first entry comes again, or at a wide gap, or at the
 * heading before the first prose. Gives the index after it, or 0 if it has no clear end. */
static size_t find_contents_end(paragraphs all, size_t heading)
{
    const size_t first = heading + 1, limit = MIN(all.count, first + MOST_CONTENTS_PARAGRAPHS);
    for (size_t i = first; i < limit; i++) {
        const paragraph *p = &all.at[i];
        if (is_prose(p)) return i > first + 1 && p[-1].sign ? i - 1 : i > first ? i : 0;
        if (i > first && (p->blanks_before >= WIDE_GAP || repeats(p, &all.at[first]))) return i;
    }
    return 0;
}

/* Gives the weakest sign that counts: a book that names its chapters uses capitals for other ends.
 */
static heading_sign find_headings(paragraphs all)
{
    size_t counts[SIGNS] = { 0 };
    bool has_contents = false;
    for (size_t i = 0; i < all.count; i++)
        find_sign(&all.at[i]);
    for (size_t i = 0; i < all.count; i++) {
        paragraph *p = &all.at[i];
        if (p->kind == TITLE_CONTENTS && !has_contents) {
            has_contents = true;
            for (size_t j = i, end = find_contents_end(all, i); j < end; j++)
                all.at[j].is_contents = true;
        }
        counts[p->sign] += !p->is_contents && (p->sign != SIGN_NAME || p->kind == TITLE_CHAPTER);
    }
    return counts[SIGN_NAME] + counts[SIGN_UNDERLINE] >= 2 ? SIGN_NAME
           : counts[SIGN_NUMBER] >= 2                      ? SIGN_NUMBER
                                                           : SIGN_CAPITALS;
}

/* Such as "The Storm", on its own after "CHAPTER II". */
static bool is_subtitle(const paragraph *p)
{
    const char first = *p->text.data, last = p->text.data[p->text.size - 1];
    return p[-1].sign == SIGN_NAME && p[-1].kind == TITLE_CHAPTER && !p[-1].is_contents &&
           p[-1].text.size < KEY_BYTES && p->lines == 1 && p->text.size < SHORTEST_FULL_LINE &&
           isupper((uint8_t)first) && (isalpha((uint8_t)last) || !count_letters(p->text).lower);
}

static int heading_level(const paragraph *p, heading_sign weakest)
{
    if (p->sign < weakest || p->is_contents) return 0;
    if (p->kind == TITLE_PART) return 1;
    const bool is_section =
        p->sign == SIGN_NUMBER && p->blanks_before < WIDE_GAP && p->text.size < 8;
    return is_section ? 3 : 2;
}

/* ---- Writing --------------------------------------------------------------------------------- */

typedef struct {
    buffer *html;
    bool drops_emphasis, has_notes;
} writer;

static bool starts_with(byte_string text, const char *start)
{
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

/* The bytes of the "12" or "A" that `after` follows, or 0. */
static size_t label_size(const char *p, char after)
{
    size_t size = 0;
    while (size < 4 && isdigit((uint8_t)p[size]))
        size++;
    if (!size) size = isupper((uint8_t)*p) != 0;
    return p[size] == after ? size : 0;
}

/* Whether a run of "_" or "*" touches a word on just one side. */
static bool is_emphasis(byte_string text, size_t at, size_t size)
{
    const uint8_t before = at ? text.data[at - 1] : ' ',
                  after = at + size < text.size ? text.data[at + size] : ' ';
    return !(before <= ' ' && after <= ' ') && !(isalnum(before) && isalnum(after));
}

static utter_status write_words(const writer *w, byte_string text)
{
    for (size_t at = 0, size; at < text.size; at += size) {
        const char *p = text.data + at;
        const size_t label = *p == '[' && w->has_notes ? label_size(p + 1, ']') : 0;
        size = *p == '_' || *p == '*' ? strspn(p, *p == '_' ? "_" : "*") : 1;
        if (label) {
            TRY(buffer_printf(w->html, "<a role=\"doc-noteref\" href=\"#note-%.*s\"></a>",
                              (int)label, p + 1));
            size = label + 2;
        } else if (*p == ' ' || *p == '\t' || *p == '\r' || *p == '\n') {
            size = MIN(strspn(p, "\r\n \t"), text.size - at);
            const bool ends_line = memchr(p, '\n', size) || memchr(p, '\r', size);
            const bool is_in_word = ends_line && at > 1 && p[-1] == '-' && isalpha((uint8_t)p[-2]);
            if (!is_in_word) TRY(buffer_append(w->html, ends_line ? "\n" : " ", 1));
        } else if ((*p != '_' && *p != '*') || !w->drops_emphasis || !is_emphasis(text, at, size)) {
            TRY(append_escaped(w->html, (byte_string){ p, size }));
        }
    }
    return UTTER_OK;
}

/* "[Footnote 1: Words.]" is a note, and "[Illustration: Words.]" has a caption. */
static utter_status write_paragraph(const writer *w, const paragraph *p, int level)
{
    byte_string text = p->text;
    const letter_counts letters = count_letters(text);
    if (!letters.upper && !letters.lower && !letters.digits && text.size < LONGEST_HEADING)
        return buffer_printf(w->html, "<hr>\n");
    const char *tag = level == 1 ? "h1" : level == 2 ? "h2" : level ? "h3" : "p";
    const bool is_closed = text.data[text.size - 1] == ']';
    const size_t label =
        is_closed && starts_with(text, "[Footnote ") ? label_size(text.data + 10, ':') : 0;
    const bool is_picture =
        is_closed && (starts_with(text, "[Illustration:") || starts_with(text, "[Illustration]"));
    if (label)
        TRY(buffer_printf(w->html, "<%s role=\"doc-footnote\" id=\"note-%.*s\">", tag = "aside",
                          (int)label, text.data + 10));
    else
        TRY(buffer_printf(w->html, "<%s>", tag));
    if (label || is_picture) {
        const size_t opening = MIN(strcspn(text.data, ":]") + 1, text.size - 1);
        text = (byte_string){ text.data + opening, text.size - opening - 1 };
    }
    TRY(write_words(w, text));
    return buffer_printf(w->html, "</%s>\n", tag);
}

static utter_status write_paragraphs(const writer *w, paragraphs all, buffer *contents)
{
    const heading_sign weakest = find_headings(all);
    span list = { 0 };
    for (size_t i = 0; i < all.count; i++) {
        const paragraph *p = &all.at[i];
        if (p->is_contents && !list.end) list.start = w->html->size;
        const int level = heading_level(p, weakest);
        TRY(write_paragraph(w, p, !level && i && is_subtitle(p) ? 3 : level));
        if (p->is_contents) list.end = w->html->size;
    }
    return list.end ? buffer_append(contents, &list, sizeof list) : UTTER_OK;
}

utter_status plain_text_to_html(byte_string text, bool drops_emphasis, book_page *page)
{
    const writer w = { &page->html, drops_emphasis, strstr(text.data, "[Footnote ") != NULL };
    buffer list = { 0 };
    utter_status status = split(text, &list);
    if (status == UTTER_OK)
        status = write_paragraphs(
            &w, (paragraphs){ (paragraph *)list.data, list.size / sizeof(paragraph) },
            &page->contents);
    buffer_free(&list);
    return status;
}
