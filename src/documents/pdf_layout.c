/* A PDF's lines to HTML. The file tells only where each line is, so the rest is inferred, in this
 * order: the body's size and line pitch; running heads and page numbers; footnotes; headings; the
 * table of contents; the lines that bookmarks lead to; and paragraphs. Each line is compared only
 * with nearby ones, so the time is linear. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "documents/entities.h"
#include "documents/pdf.h"
#include "text/punctuation.h"

enum {
    LARGEST_SIZE = 512,
    NEARBY_PAGES = 6,
    NEARBY_LINES = 12,
    MOST_EDGE_ROWS = 2,
    OPENING_WORDS = 3
};
enum {
    LONGEST_HEADING = 200,
    LONGEST_BOLD_HEADING = 80,
    MOST_NOTE_LINES = 100,
    MOST_LINES_OF_A_PAGE = 300,
    LONGEST_WORD = 64
};

typedef struct {
    pdf_line *lines;
    size_t count;
    const char *text;
    int pages;
    size_t *page_starts; /* the index of each page's first line, for pages 1 to `pages` + 1 */
    int body_size, pitch;
    json_t *words; /* the set of the book's words, in lower case, with their hyphens */
} layout;

static const char *text_of_line(const layout *l, const pdf_line *line)
{
    return l->text + line->text;
}

static span lines_of_page(const layout *l, int page)
{
    return (span){ l->page_starts[page], l->page_starts[page + 1] };
}

static bool is_large(const layout *l, const pdf_line *line)
{
    return 100 * line->size >= 112 * l->body_size;
}

static int most_common(const size_t counts[LARGEST_SIZE])
{
    int best = 1;
    for (int i = 1; i < LARGEST_SIZE; i++)
        if (counts[i] > counts[best]) best = i;
    return best;
}

static void measure(layout *l)
{
    size_t sizes[LARGEST_SIZE] = { 0 }, pitches[LARGEST_SIZE] = { 0 };
    for (size_t i = 0, page = 0; page <= (size_t)l->pages + 1; i++) {
        while (page <= (i < l->count ? (size_t)l->lines[i].page : (size_t)l->pages + 1))
            l->page_starts[page++] = i;
        if (i < l->count)
            sizes[MIN(l->lines[i].size, LARGEST_SIZE - 1)] += strlen(text_of_line(l, &l->lines[i]));
    }
    l->body_size = most_common(sizes);
    for (size_t i = 1; i < l->count; i++) {
        const pdf_line *line = &l->lines[i];
        const int pitch = line->top - line[-1].top;
        if (line->size == l->body_size && line[-1].size == l->body_size &&
            10 * pitch > 9 * line->size && pitch < 3 * line->size)
            pitches[MIN(pitch, LARGEST_SIZE - 1)]++;
    }
    l->pitch = MAX(most_common(pitches), l->body_size * 11 / 10);
}

/* ---- Running heads and page numbers ---------------------------------------------------------- */

/* The lines that lie side by side at the top or the foot of a page. */
typedef struct {
    bool exists, is_detached, is_large, is_label;
    int top;
    uint64_t words;   /* a hash of those that are no numbers; 0 if there are none */
    uint64_t opening; /* a hash of the first words, which may name the chapter before the section */
    uint64_t chapter; /* a hash of the number after a first word such as "Chapter", or 0 */
    int numbers[4], number_count, word_count;
    bool has_page_number, is_repeated;
} edge_row;

static bool is_in_row(const pdf_line *line, int top)
{
    return line->role == LINE_BODY && 2 * abs(line->top - top) <= line->size;
}

static void add_to_row(edge_row *row, const char *p)
{
    const title_form form = title_parse(p);
    row->is_label |= (form.kind == TITLE_CHAPTER || form.kind == TITLE_PART) && !*form.rest;
    for (size_t size; *(p += strspn(p, " \t-|/[]()")); p += size) {
        size = strcspn(p, " \t-|/[]()");
        if (row->word_count++ < OPENING_WORDS) hash_bytes(&row->opening, p, size);
        if (form.kind == TITLE_CHAPTER && row->word_count == 2)
            hash_bytes(&row->chapter, p, strcspn(p, ".: \t"));
        const bool is_digits = size < 6 && strspn(p, "0123456789") == size;
        const int number =
            is_digits ? (int)strtol(p, NULL, 10) : roman_value((byte_string){ p, size });
        if (number) {
            row->number_count = MIN(row->number_count + 1, (int)COUNT_OF(row->numbers));
            row->numbers[row->number_count - 1] = number;
        } else if (size > 3 || !unicode_is(unicode_next(&(const char *){ p }), U_GC_P_MASK)) {
            hash_bytes(&row->words, p, size);
        }
    }
}

static edge_row find_edge_row(const layout *l, int page, int direction)
{
    const span range = lines_of_page(l, page);
    edge_row row = { .is_detached = true };
    for (const pdf_line *line = l->lines + range.start; line < l->lines + range.end; line++)
        if (line->role == LINE_BODY && (!row.exists || (line->top - row.top) * direction < 0))
            row.exists = true, row.top = line->top;
    for (const pdf_line *line = l->lines + range.start; line < l->lines + range.end; line++) {
        if (is_in_row(line, row.top)) {
            add_to_row(&row, text_of_line(l, line));
            row.is_large |= 100 * line->size > 125 * l->body_size;
        } else if (line->role == LINE_BODY && 10 * abs(line->top - row.top) < 14 * l->pitch) {
            row.is_detached = false;
        }
    }
    return row;
}

static bool counts_pages(const edge_row *a, const edge_row *b, int pages_apart)
{
    for (int i = 0; i < a->number_count && !a->is_label && !b->is_label; i++)
        for (int j = 0; j < b->number_count; j++)
            if (b->numbers[j] - a->numbers[i] == pages_apart) return true;
    return false;
}

static bool is_level_with(const layout *l, const edge_row *a, const edge_row *b)
{
    return b->exists && 2 * abs(a->top - b->top) <= l->body_size;
}

/* `rows` has the top and then the foot of each page. A chapter's first page often has its number at
 * the foot, when the others have it at the top. */
static void compare_row(const layout *l, edge_row *rows, int page, int edge)
{
    edge_row *row = &rows[2 * page + edge];
    int agreeing = 0;
    for (int other = MAX(1, page - NEARBY_PAGES); other <= MIN(l->pages, page + NEARBY_PAGES);
         other++) {
        const edge_row *same = &rows[2 * other + edge], *opposite = &rows[2 * other + !edge];
        if (other == page || row->is_large) continue;
        const bool is_level = is_level_with(l, row, same),
                   counts = counts_pages(row, same, other - page);
        const bool has_same_words = is_level && row->words == same->words;
        row->is_repeated |= has_same_words && (counts || memcmp(row->numbers, same->numbers,
                                                                sizeof row->numbers) == 0);
        row->is_repeated |= is_level && row->is_detached && same->is_detached &&
                            row->word_count > OPENING_WORDS && row->opening == same->opening;
        /* A chapter of two pages has one head, which repeats only the chapter's own label. */
        row->is_repeated |= other < page && same->is_large && row->is_detached && row->chapter &&
                            row->chapter == same->chapter;
        agreeing += row->words ? (is_level && counts) * (1 + has_same_words) +
                                     (!opposite->words && counts_pages(row, opposite, other - page))
                               : 2 * (counts || counts_pages(row, opposite, other - page));
    }
    row->has_page_number =
        agreeing >= 2 || (!row->words && row->number_count == 1 && row->numbers[0] == page && edge);
}

/* A row is furniture if it stands apart and has the page's number, or if most nearby rows at its
 * height are numbered or repeated: a head may name a section that has only one page. */
static bool is_furniture(const layout *l, const edge_row *rows, int page, int edge)
{
    const edge_row *row = &rows[2 * page + edge];
    if (!row->exists || row->is_large) return false;
    if (row->has_page_number && row->is_detached) return true;
    int level = 0, proven = 0;
    for (int other = MAX(1, page - NEARBY_PAGES); other <= MIN(l->pages, page + NEARBY_PAGES);
         other++) {
        const edge_row *same = &rows[2 * other + edge];
        level += is_level_with(l, row, same);
        proven += is_level_with(l, row, same) && (same->has_page_number || same->is_repeated);
    }
    const bool is_proven = row->has_page_number || row->is_repeated;
    return proven >= 2 &&
           (row->is_detached ? 2 * proven > level : is_proven && 4 * proven > 3 * level);
}

static utter_status find_furniture(layout *l)
{
    edge_row *rows = calloc(2 * ((size_t)l->pages + 1), sizeof *rows);
    if (!rows) return fail_memory();
    for (int round = 0; round < MOST_EDGE_ROWS; round++) {
        for (int i = 2; i < 2 * (l->pages + 1); i++)
            rows[i] = find_edge_row(l, i / 2, i % 2 ? -1 : 1);
        for (int i = 2; i < 2 * (l->pages + 1); i++)
            compare_row(l, rows, i / 2, i % 2);
        for (int i = 2; i < 2 * (l->pages + 1); i++) {
            const span range =
                is_furniture(l, rows, i / 2, i % 2) ? lines_of_page(l, i / 2) : (span){ 0 };
            for (size_t j = range.start; j < range.end; j++)
                if (is_in_row(&l->lines[j], rows[i].top)) l->lines[j].role = LINE_FURNITURE;
        }
    }
    free(rows);
    return UTTER_OK;
}

/* ---- Footnotes ------------------------------------------------------------------------------- */

/* The number or sign that starts a line, raised or not. */
static byte_string label_of(const char *text)
{
    text += *text == RAISED_START;
    const size_t size = *text == '*' ? strspn(text, "*") : strspn(text, "0123456789");
    return (byte_string){ text, size < 5 ? size : 0 };
}

static bool refers_to(const layout *l, span lines, byte_string label)
{
    char raised[8];
    snprintf(raised, sizeof raised, "%c%.*s%c", RAISED_START, (int)label.size, label.data,
             RAISED_END);
    for (size_t i = lines.start;
         label.size && i < MIN(lines.end, lines.start + MOST_LINES_OF_A_PAGE); i++)
        if (strstr(text_of_line(l, &l->lines[i]) + 1, raised)) return true;
    return false;
}

/* Small lines at the end of a page, from the first whose label the page's text has raised. */
static void find_notes(const layout *l, int page)
{
    const span range = lines_of_page(l, page);
    size_t first = range.end;
    while (first > range.start && range.end - first < MOST_NOTE_LINES &&
           (l->lines[first - 1].role == LINE_FURNITURE ||
            100 * l->lines[first - 1].size < 95 * l->body_size))
        first--;
    bool has_begun = false;
    for (pdf_line *line = l->lines + first; line < l->lines + range.end; line++) {
        if (line->role == LINE_FURNITURE) continue;
        const bool starts = refers_to(l, (span){ range.start, (size_t)(line - l->lines) },
                                      label_of(text_of_line(l, line)));
        has_begun |= starts;
        if (has_begun) line->role = starts ? LINE_NOTE_START : LINE_NOTE;
    }
}

static bool page_has_note(const layout *l, int page, byte_string label)
{
    const span range = lines_of_page(l, page);
    for (size_t i = range.end; i-- > range.start && range.end - i <= MOST_NOTE_LINES;) {
        const byte_string own = label_of(text_of_line(l, &l->lines[i]));
        if (l->lines[i].role == LINE_NOTE_START && own.size == label.size &&
            memcmp(own.data, label.data, own.size) == 0)
            return true;
    }
    return false;
}

/* ---- Headings, contents and bookmarks -------------------------------------------------------- */

/* A chart's type is often larger than the body's. The numbers on its axes give it away. */
static bool has_chart(const layout *l, int page)
{
    const span range = lines_of_page(l, page);
    int ticks = 0;
    for (const pdf_line *line = l->lines + range.start; line < l->lines + range.end; line++) {
        const char *text = text_of_line(l, line);
        const size_t size = strlen(text);
        ticks += line->role == LINE_BODY && is_large(l, line) &&
                 strspn(text, "0123456789., \t") == size && strspn(text, "0123456789") + 1 < size;
    }
    return ticks >= 2;
}

/* A short bold line between paragraphs. */
static bool is_bold_heading(const layout *l, const pdf_line *line)
{
    const char *text = text_of_line(l, line);
    const pdf_line *next = line + 1;
    if (!line->is_bold || line->role != LINE_BODY || line->size < l->body_size ||
        is_large(l, line) || line->is_monospaced || next == l->lines + l->count)
        return false;
    const bool follows_line = line > l->lines && line[-1].page == line->page &&
                              line[-1].top < line->top &&
                              5 * (line->top - line[-1].top) <= 6 * l->pitch;
    return !follows_line && !next->is_bold && next->page == line->page &&
           strlen(text) < LONGEST_BOLD_HEADING && !strpbrk(text, "\t") &&
           !strchr(".,:;", text[strlen(text) - 1]) &&
           !u_islower(unicode_next(&(const char *){ text_of_line(l, next) }));
}

/* A size's level is its rank among the large sizes that are on several pages. With no such size, as
 * in many papers, bold lines are the headings under the title. */
static void find_headings(const layout *l)
{
    int first_page[LARGEST_SIZE] = { 0 }, levels[LARGEST_SIZE] = { 0 };
    bool is_common[LARGEST_SIZE] = { 0 }, has_large_headings = false;
    for (int page = 1; page <= l->pages; page++) {
        const span range = page > 1 && has_chart(l, page) ? (span){ 0 } : lines_of_page(l, page);
        for (const pdf_line *line = l->lines + range.start; line < l->lines + range.end; line++) {
            const int size = MIN(line->size, LARGEST_SIZE - 1);
            if (!first_page[size]) first_page[size] = page;
            is_common[size] |= line->role == LINE_BODY && page != first_page[size];
            has_large_headings |= is_common[size] && is_large(l, line);
        }
    }
    for (int size = LARGEST_SIZE - 1, level = 1, has_larger = 0; size >= 0; size--) {
        level += has_larger && is_common[size];
        has_larger |= first_page[size] != 0;
        if (first_page[size]) levels[size] = MIN(level, 6);
    }
    for (pdf_line *line = l->lines; line < l->lines + l->count; line++)
        if (line->role == LINE_BODY && is_large(l, line) &&
            strlen(text_of_line(l, line)) < LONGEST_HEADING)
            line->heading_level = levels[MIN(line->size, LARGEST_SIZE - 1)];
        else if (!has_large_headings && is_bold_heading(l, line))
            line->heading_level = 2;
}

static bool ends_with_page_number(const char *text)
{
    const char *end = text + strlen(text), *word = end;
    while (word > text && isalnum((uint8_t)word[-1]))
        word--;
    const size_t size = (size_t)(end - word);
    const bool is_number =
        size && (strspn(word, "0123456789") == size || roman_value((byte_string){ word, size }));
    return is_number && (word == text || strchr("\t.", word[-1]) ||
                         (word - text > 1 && strchr("\t.", word[-2])));
}

/* From a heading "Contents" through the lines that end with a page's number, some of which wrap. */
static void find_contents(const layout *l)
{
    enum { FEWEST_ENTRIES = 3, MOST_LINES_BETWEEN = 3 };
    for (size_t i = 0; i < l->count; i++) {
        if (l->lines[i].role != LINE_BODY ||
            title_parse(text_of_line(l, &l->lines[i])).kind != TITLE_CONTENTS)
            continue;
        size_t last = i, entries = 0;
        for (size_t j = i + 1, between = 0; j < l->count && between <= MOST_LINES_BETWEEN; j++) {
            if (l->lines[j].role == LINE_FURNITURE) continue;
            between++;
            if (ends_with_page_number(text_of_line(l, &l->lines[j])))
                last = j, between = 0, entries++;
        }
        for (size_t j = i; entries >= FEWEST_ENTRIES && j <= last; j++)
            if (l->lines[j].role != LINE_FURNITURE) l->lines[j].role = LINE_CONTENTS;
    }
}

/* A title's letters in lower case, after any number. */
static size_t fold_title(const char *title, char folded[LONGEST_WORD])
{
    const char *rest = title_parse(title).rest;
    size_t size = 0;
    for (const char *p = *rest ? rest : title; *p && size < LONGEST_WORD - U8_MAX_LENGTH;
         p += utf8_length(*p))
        if (u_isalnum(unicode_next(&(const char *){ p }))) size += unicode_lower(p, folded + size);
    return size;
}

/* A heading may wrap, and so be only the start of its bookmark. */
static pdf_line *find_titled_line(const layout *l, span range, const char *title, bool is_heading)
{
    char wanted[LONGEST_WORD], found[LONGEST_WORD];
    const size_t size = fold_title(title, wanted);
    for (pdf_line *line = l->lines + range.start; line < l->lines + range.end; line++) {
        if (line->role != LINE_BODY || line->entry || (line->heading_level > 0) != is_heading)
            continue;
        const size_t own = fold_title(text_of_line(l, line), found);
        if (own && (is_heading ? own <= size : own == size) && memcmp(found, wanted, own) == 0)
            return line;
    }
    return NULL;
}

/* Such as "Chapter 1", or "CHAPTER" and "ONE" on lines of their own at the top of a page. */
static bool is_label_of_heading(const layout *l, const pdf_line *line, const pdf_line *first)
{
    const char *text = text_of_line(l, line);
    const title_form form = title_parse(text);
    if (line->entry || line->role != LINE_BODY) return false;
    if (form.kind && !*form.rest) return line->heading_level || line == first;
    return line->heading_level && line - first < 2 && !strchr(text, ' ') &&
           !u_islower(unicode_previous(&(const char *){ text + strlen(text) }));
}

/* A bookmark tells only its page. A chapter starts at its heading, or at the label above that. */
static void place_bookmark(const layout *l, const outline *bookmarks, size_t index)
{
    const outline_entry *bookmark = outline_at(bookmarks, index);
    if (bookmark->start > (size_t)l->pages) return;
    span range = lines_of_page(l, (int)bookmark->start);
    range.end = MIN(range.end, range.start + MOST_LINES_OF_A_PAGE);
    while (range.start < range.end && l->lines[range.start].role != LINE_BODY)
        range.start++;
    pdf_line *first = l->lines + range.start,
             *line = find_titled_line(l, range, bookmark->title, true);
    if (!line) line = find_titled_line(l, range, bookmark->title, false);
    if (!line && range.start < range.end && (bookmark->level == 1 || first->heading_level))
        line = first;
    for (int i = 0; i < 2 && line && line > first && is_label_of_heading(l, line - 1, first); i++)
        line--;
    if (line && !line->entry) line->entry = index + 1;
}

/* ---- Hyphens --------------------------------------------------------------------------------- */

static bool is_in_word(char c)
{
    return isalpha((uint8_t)c) ||
           (c & 0x80 && (uint8_t)c != 0xE2); /* Dashes and quotes start with E2. */
}

static size_t word_size(const char *p)
{
    size_t size = 0;
    while (is_in_word(p[size]) || (size && p[size] == '-' && is_in_word(p[size + 1])))
        size += utf8_length(p[size]);
    return size;
}

static void lower_ascii(char *text)
{
    for (; *text; text++)
        *text = (char)tolower((uint8_t)*text);
}

/* The length of the hyphen that ends a line in the middle of a word, or 0. */
static size_t hyphen_size(const char *text)
{
    const size_t end = strlen(text);
    const size_t size = string_ends_with(text, "-")        ? 1
                        : string_ends_with(text, "\u00AD") ? 2
                        : string_ends_with(text, "\u2010") ? 3
                                                           : 0;
    return size && end > size && u_isalpha(unicode_previous(&(const char *){ text + end - size }))
               ? size
               : 0;
}

/* The halves of a word that a line's end cuts are no words. */
static utter_status collect_words(layout *l)
{
    bool was_cut = false;
    for (const pdf_line *line = l->lines; line < l->lines + l->count; line++) {
        if (line->role != LINE_BODY) continue;
        const char *p = text_of_line(l, line), *end = p + strlen(p) - hyphen_size(p);
        for (p += was_cut ? word_size(p) : 0; p < end;) {
            const size_t size = word_size(p);
            if (size && size < LONGEST_WORD && (p + size < end || !*end)) {
                char word[LONGEST_WORD];
                snprintf(word, sizeof word, "%.*s", (int)size, p);
                lower_ascii(word);
                if (json_object_set_new_nocheck(l->words, word, json_true())) return fail_memory();
            }
            p += size ? size : utf8_length(*p);
        }
        was_cut = *end;
    }
    return UTTER_OK;
}

static bool has_word_of(const layout *l, byte_string first, const char *between, byte_string second)
{
    char word[2 * LONGEST_WORD + 2];
    snprintf(word, sizeof word, "%.*s%s%.*s", (int)first.size, first.data, between,
             (int)second.size, second.data);
    lower_ascii(word);
    return json_object_get(l->words, word);
}

/* The book's own spelling elsewhere decides; or else the hyphen stays between two long words. */
static bool keeps_hyphen(const layout *l, const char *before, const char *after)
{
    const char *end = before + strlen(before) - hyphen_size(before), *start = end;
    while (start > before && end - start < LONGEST_WORD &&
           u_isalpha(unicode_previous(&(const char *){ start })))
        unicode_previous(&start);
    const byte_string first = { start, MIN((size_t)(end - start), LONGEST_WORD) }, none = { "", 0 };
    const byte_string second = { after, MIN(word_size(after), LONGEST_WORD) };
    if (has_word_of(l, first, "", second)) return false;
    if (has_word_of(l, first, "-", second) || !second.size || (start > before && start[-1] == '-'))
        return true;
    if (u_isupper(unicode_next(&after))) return !u_isupper(unicode_previous(&end));
    return first.size > 3 && second.size > 3 && has_word_of(l, first, "", none) &&
           has_word_of(l, second, "", none);
}

/* ---- Paragraphs ------------------------------------------------------------------------------ */

typedef enum { JOIN_WORDS, JOIN_LINES, JOIN_NONE } join;

static bool ends_sentence(const char *text)
{
    const char *p = text + strlen(text);
    for (bool is_raised = false; p > text;) {
        const UChar32 c = unicode_previous(&p);
        is_raised = c == RAISED_END || (is_raised && c != RAISED_START);
        if (!is_raised && !unicode_among(c, U"\1\3)]\"'”’»"))
            return unicode_among(c, U".?!:。？！");
    }
    return false;
}

/* Whether the next line's first word would have fitted on this one. */
static bool is_short(const layout *l, const pdf_line *line, const pdf_line *next)
{
    const size_t index = (size_t)(line - l->lines);
    int margin = line->right;
    for (size_t i = index - MIN(index, NEARBY_LINES); i < MIN(l->count, index + NEARBY_LINES); i++)
        if (l->lines[i].page == line->page && l->lines[i].role == line->role &&
            abs(l->lines[i].left - line->left) < 3 * line->size)
            margin = MAX(margin, l->lines[i].right);
    const int word = (int)MIN(strcspn(text_of_line(l, next), " \t"), LONGEST_WORD);
    return line->right + (word + 3) * line->size * 6 / 10 < margin;
}

/* In doubt, lines are joined: a false end would add a full stop within a sentence. */
static join join_of(const layout *l, const pdf_line *line, const pdf_line *next)
{
    const char *text = text_of_line(l, line);
    const UChar32 first = unicode_next(&(const char *){ text_of_line(l, next) });
    const bool is_below = next->page == line->page && next->top > line->top;
    if (next->entry || next->role != line->role || next->heading_level != line->heading_level)
        return JOIN_NONE;
    if (line->heading_level)
        return is_below && next->size == line->size && next->top - line->top < 2 * line->size &&
                       title_parse(text_of_line(l, next)).kind < TITLE_ARABIC
                   ? JOIN_WORDS
                   : JOIN_NONE;
    if (line->role == LINE_CONTENTS || unicode_among(first, U"•◦▪■●‣")) return JOIN_NONE;

    const bool has_ended = ends_sentence(text), was_short = is_short(l, line, next);
    const bool runs_on = !has_ended && u_islower(first) && !line->is_monospaced;
    if (runs_on && (!was_short || hyphen_size(text))) return JOIN_WORDS;
    const int pitch = l->pitch * MAX(line->size, l->body_size) / l->body_size;
    if ((is_below && 5 * (next->top - line->top) > 6 * pitch) ||
        8 * abs(next->size - line->size) > line->size)
        return runs_on && next->is_monospaced ? JOIN_LINES : JOIN_NONE;
    if (has_ended && (was_short || (is_below && next->left - line->left > line->size * 3 / 4)))
        return JOIN_NONE;
    if (line->is_monospaced && !next->is_monospaced && was_short && u_isupper(first))
        return JOIN_NONE;
    if (was_short && title_parse(text).kind == TITLE_CHAPTER && !*title_parse(text).rest)
        return JOIN_NONE;
    return (was_short && !runs_on) || (line->is_monospaced && next->is_monospaced) ? JOIN_LINES
                                                                                   : JOIN_WORDS;
}

/* Dot leaders become a pause, as a wide gap does. */
static utter_status write_line(const layout *l, const pdf_line *line, byte_string text, buffer *out)
{
    bool is_certain = false; /* that the text is raised */
    for (const char *p = text.data, *end = p + text.size; p < end;) {
        const size_t dots = *p == '.' ? strspn(p, ". ") : 0;
        const byte_string label = *p == RAISED_START ? label_of(p) : (byte_string){ 0 };
        size_t size = 1;
        if (label.size && label.data[label.size] == RAISED_END &&
            page_has_note(l, line->page, label)) {
            TRY(buffer_printf(out, "<a role=\"doc-noteref\" href=\"#note-%d-%.*s\"></a>",
                              line->page, (int)label.size, label.data));
            size = label.size + 2;
        } else if (*p == RAISED_START || *p == RAISED_END) {
            if (*p == RAISED_START) is_certain = p == text.data || p[-1] != MAYBE_RAISED;
            if (is_certain) TRY(buffer_printf(out, *p == RAISED_START ? "<sup>" : "</sup>"));
        } else if (*p == '\t' || dots > 8) {
            TRY(buffer_printf(out, line->heading_level ? " " : "<br>"));
            size = MAX(dots, 1);
        } else if (*p != MAYBE_RAISED) {
            TRY(append_escaped(out, (byte_string){ p, 1 }));
        }
        p += size;
    }
    return UTTER_OK;
}

/* Writes the line from `skipped` bytes on, and what joins it to the next, which may be NULL. */
static utter_status write_joined(const layout *l, const pdf_line *line, size_t skipped,
                                 const pdf_line *next, buffer *out)
{
    const char *text = text_of_line(l, line);
    const size_t hyphen = next ? hyphen_size(text) : 0, size = strlen(text);
    const bool drops = hyphen && (hyphen == 2 || !keeps_hyphen(l, text, text_of_line(l, next)));
    TRY(write_line(
        l, line, (byte_string){ text + skipped, size - MIN(size, skipped + (drops ? hyphen : 0)) },
        out));
    const bool is_unspaced = is_unspaced_script(unicode_previous(&(const char *){ text + size }));
    return next && !hyphen && !is_unspaced ? buffer_append(out, "\n", 1) : UTTER_OK;
}

static const pdf_line *next_line(const layout *l, const pdf_line *line, bool of_notes)
{
    for (; line < l->lines + l->count; line++)
        if (line->role != LINE_FURNITURE &&
            (line->role == LINE_NOTE || line->role == LINE_NOTE_START) == of_notes)
            return line;
    return NULL;
}

/* Writes the notes from *note on that come before `end`, which is NULL at the last. */
static utter_status write_notes(const layout *l, const pdf_line **note, const pdf_line *end,
                                buffer *out)
{
    while (*note && (!end || *note < end)) {
        const pdf_line *line = *note;
        const char *text = text_of_line(l, line);
        const byte_string label = label_of(text);
        size_t skipped = 0;
        *note = next_line(l, line + 1, true);
        if (line->role == LINE_NOTE_START) {
            TRY(buffer_printf(out, "<aside role=\"doc-footnote\" id=\"note-%d-%.*s\">", line->page,
                              (int)label.size, label.data));
            skipped = (size_t)(label.data - text) + label.size +
                      strspn(label.data + label.size, "\2. \t");
        }
        const bool goes_on = *note && (*note)->role == LINE_NOTE;
        TRY(write_joined(l, line, skipped, goes_on ? *note : NULL, out));
        if (!goes_on) TRY(buffer_printf(out, "</aside>\n"));
    }
    return UTTER_OK;
}

/* Writes the paragraph that starts at *line, and moves on to the next one's start or to NULL. */
static utter_status write_paragraph(const layout *l, const pdf_line **line, buffer *out)
{
    char tag[] = { (*line)->heading_level ? 'h' : 'p',
                   (char)((*line)->heading_level ? '0' + (*line)->heading_level : 0), 0 };
    TRY(buffer_printf(out, "<%s>", tag));
    for (join j = JOIN_WORDS; j != JOIN_NONE;) {
        const pdf_line *own = *line;
        *line = next_line(l, own + 1, false);
        j = *line ? join_of(l, own, *line) : JOIN_NONE;
        TRY(write_joined(l, own, 0, j == JOIN_WORDS ? *line : NULL, out));
        if (j == JOIN_LINES) TRY(buffer_printf(out, "<br>\n"));
    }
    return buffer_printf(out, "</%s>\n", tag);
}

static utter_status write_paragraphs(const layout *l, const outline *bookmarks, book_page *page)
{
    buffer *html = &page->html;
    const pdf_line *note = next_line(l, l->lines, true);
    span contents = { 0 };
    for (const pdf_line *line = next_line(l, l->lines, false); line;) {
        const outline_entry *bookmark = line->entry ? outline_at(bookmarks, line->entry - 1) : NULL;
        const bool is_contents = line->role == LINE_CONTENTS;
        if (bookmark)
            TRY(outline_add(&page->outline, html->size, bookmark->level, bookmark->title));
        if (!is_contents || !contents.end) contents = (span){ html->size, is_contents };
        TRY(write_paragraph(l, &line, html));
        if (is_contents && (!line || line->role != LINE_CONTENTS))
            TRY(buffer_append(&page->contents, &(span){ contents.start, html->size },
                              sizeof contents));
        TRY(write_notes(l, &note, line, html));
    }
    /* One bookmark is the book's title, and says nothing of its chapters. */
    if (outline_count(&page->outline) < 2) buffer_set_size(&page->outline.entries, 0);
    return UTTER_OK;
}

static utter_status lay_out(layout *l, const outline *bookmarks, book_page *page)
{
    if (!l->page_starts || !l->words) return fail_memory();
    measure(l);
    TRY(find_furniture(l));
    for (int i = 1; i <= l->pages; i++)
        find_notes(l, i);
    find_headings(l);
    find_contents(l);
    for (size_t i = 0; i < outline_count(bookmarks); i++)
        place_bookmark(l, bookmarks, i);
    TRY(collect_words(l));
    return write_paragraphs(l, bookmarks, page);
}

utter_status pdf_lay_out(pdf_text *pdf, book_page *page)
{
    if (!pdf->lines.size) return UTTER_OK;
    layout l = { (pdf_line *)pdf->lines.data,
                 pdf->lines.size / sizeof(pdf_line),
                 pdf->text.data,
                 pdf->pages,
                 calloc((size_t)pdf->pages + 2, sizeof(size_t)),
                 .words = json_object() };
    const utter_status status = lay_out(&l, &pdf->bookmarks, page);
    free(l.page_starts);
    json_decref(l.words);
    return status;
}
