#include <libxml/uri.h>
#include <md4c-html.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "documents/entities.h"
#include "documents/formats.h"
#include "documents/markdown_mend.h"
#include "text/sentences/markdown_filter.h"

enum { DIALECT = MD_FLAG_TABLES | MD_FLAG_TASKLISTS | MD_FLAG_STRIKETHROUGH };
enum { DEEPEST_LIST = 32 };

/* md4c has no limits of its own. It holds up to 60 bytes for a mark, goes through all open lists at
 * each blank line, counts a paragraph's lines up to each link, copies a reference's address at each
 * use, and fills short rows up with cells. */
enum {
    MOST_MARKS = 2000000,
    LAST_BULLET_COLUMN = 512,
    MOST_LINES_BEFORE_LINKS = 1000000000,
    MOST_ADDRESS_BYTES = 32 << 20,
    MOST_CELLS = 4000000,
};

typedef struct {
    script *out;
    byte_string source;
    size_t at; /* the end of the last text that came from it */
    utter_status status;

    int items[DEEPEST_LIST]; /* for each open list, the number of its next item, or 0 */
    size_t depth;
    bool in_code, in_html;
    size_t html_start; /* SIZE_MAX until the block has text */
    bool has_comma;    /* No text has come since the last cell's. */
    size_t cells, address_bytes;
} reader;

/* ---- Limits ---------------------------------------------------------------------------------- */

typedef struct {
    size_t marks;
    size_t lines; /* of what may be one paragraph, so far */
    uint64_t lines_before_links;
} tally;

static bool is_blank_line(const char *line)
{
    return strchr("\r\n", line[strspn(line, " \t")]) != NULL;
}

/* Whatever came before it. Other lines may do so too. */
static bool ends_paragraph(const char *line)
{
    const size_t indent = strspn(line, " ");
    const char *p = line + MIN(indent, 3);
    return is_blank_line(p) || (strchr("-+*", *p) && p[1] == ' ' && !is_blank_line(p + 1));
}

/* Passes the white space, bullets, numbers and ">" that start a line. */
static utter_status count_bullets(tally *t, const char **line)
{
    for (size_t column = 0;; column++, ++*line) {
        const char *p = *line;
        if (*p == '\t') column |= 3;
        if (*p == ' ' || *p == '\t') continue;
        const size_t digits = strspn(p, "0123456789");
        const bool is_bullet = p[digits] && strchr(digits ? ".)" : "-+*", p[digits]) &&
                               (p[digits + 1] == ' ' || p[digits + 1] == '\t');
        if (!is_bullet && *p != '>') break;
        if (is_bullet && column > LAST_BULLET_COLUMN)
            return fail(UTTER_ELIMIT,
                        "the Markdown has a list that is indented by more than %d columns; "
                        "nest it less deeply",
                        LAST_BULLET_COLUMN);
        t->marks++;
        column += digits;
        *line += digits;
    }
    return UTTER_OK;
}

/* What md4c would spend before it reports anything. The text has a terminator. */
static utter_status check_cost(const char *p)
{
    for (tally t = { 0 }; *p; p += *p != '\0') {
        t.lines = ends_paragraph(p) ? 0 : t.lines + 1;
        TRY(count_bullets(&t, &p));
        for (; *(p += strcspn(p, "\r\n\\*_~`&;<>[]!|")); p++) {
            if (*p == '\r' && p[1] == '\n') continue;
            t.marks++;
            if (*p == ']') t.lines_before_links += t.lines;
            if (*p == '\r' || *p == '\n') break;
        }
        if (t.marks > MOST_MARKS)
            return fail(UTTER_ELIMIT, "the Markdown has more than %d marks and lines; split it",
                        MOST_MARKS);
        if (t.lines_before_links > MOST_LINES_BEFORE_LINKS)
            return fail(UTTER_ELIMIT, "the Markdown has a paragraph of too many lines and links; "
                                      "part it with blank lines");
    }
    return UTTER_OK;
}

static utter_status count_address(reader *r, const MD_ATTRIBUTE *address, const MD_ATTRIBUTE *title)
{
    if ((r->address_bytes += address->size + title->size) <= MOST_ADDRESS_BYTES) return UTTER_OK;
    return fail(UTTER_ELIMIT,
                "the Markdown's links lead to more than %d MiB of addresses and titles; "
                "shorten the references that it uses most",
                MOST_ADDRESS_BYTES >> 20);
}

/* ---- Reading --------------------------------------------------------------------------------- */

static int *next_item(reader *r)
{
    return &r->items[MIN(r->depth, DEEPEST_LIST - 1)];
}

static utter_status insert(const reader *r, const char *text)
{
    return script_add_text(r->out, (byte_string){ text, strlen(text) }, (span){ r->at, r->at });
}

static utter_status add_comma(const reader *r)
{
    TRY(script_add(r->out, CUE_MARK, ','));
    return insert(r, " ");
}

static utter_status start_cell(reader *r)
{
    if (++r->cells > MOST_CELLS)
        return fail(UTTER_ELIMIT, "the Markdown's tables have more than %d cells; split it",
                    MOST_CELLS);
    if (r->has_comma) return UTTER_OK;
    r->has_comma = true;
    return add_comma(r);
}

static utter_status enter(reader *r, MD_BLOCKTYPE type, const void *detail)
{
    r->in_code = type == MD_BLOCK_CODE;
    r->in_html = type == MD_BLOCK_HTML;
    r->html_start = SIZE_MAX;
    if (type == MD_BLOCK_TH || type == MD_BLOCK_TD) return start_cell(r);
    r->has_comma = false;
    switch (type) {
    case MD_BLOCK_HR: return script_end_block(r->out, GAP_SECTION);
    case MD_BLOCK_H:
        return script_end_block(
            r->out, ((const MD_BLOCK_H_DETAIL *)detail)->level <= 3 ? GAP_SECTION : GAP_PARAGRAPH);
    case MD_BLOCK_UL:
    case MD_BLOCK_OL:
        r->depth++;
        *next_item(r) = type == MD_BLOCK_OL ? (int)((const MD_BLOCK_OL_DETAIL *)detail)->start : 0;
        break;
    case MD_BLOCK_LI: r->out->item = *next_item(r) ? (*next_item(r))++ : 0; break;
    default: break;
    }
    return script_end_block(r->out, GAP_SENTENCE);
}

static utter_status leave(reader *r, MD_BLOCKTYPE type)
{
    if (r->in_html && r->html_start < r->at)
        TRY(html_read((byte_string){ r->source.data + r->html_start, r->at - r->html_start },
                      r->html_start, r->out));
    r->in_code = r->in_html = false;
    if (type == MD_BLOCK_TH || type == MD_BLOCK_TD) return UTTER_OK;
    if (type == MD_BLOCK_UL || type == MD_BLOCK_OL) r->depth--;
    const bool is_line =
        type == MD_BLOCK_LI || type == MD_BLOCK_TR || type == MD_BLOCK_THEAD || r->depth;
    return script_end_block(r->out, is_line ? GAP_SENTENCE : GAP_PARAGRAPH);
}

/* An unknown entity stays as it is written. */
static utter_status add_entity(const reader *r, byte_string written, span source)
{
    const entity known = entity_at(written.data);
    return script_add_text(
        r->out, known.size ? (byte_string){ known.text, strlen(known.text) } : written, source);
}

static utter_status add_source(const reader *r, span range)
{
    const byte_string text = { r->source.data + range.start, range.end - range.start };
    return script_add_text(r->out, text, range);
}

/* A tag such as "[pause:1s]" becomes a silence. */
static utter_status add_prose(const reader *r, span range)
{
    for (size_t at = range.start; at < range.end; at++) {
        const byte_string rest = { r->source.data + at, range.end - at };
        int milliseconds;
        const size_t size = *rest.data == '[' ? pause_tag_size(rest, &milliseconds) : 0;
        if (!size) continue;
        TRY(add_source(r, (span){ range.start, at }));
        TRY(script_add(r->out, CUE_PAUSE, milliseconds));
        range.start = at + size;
    }
    return add_source(r, range);
}

static utter_status add_inline_code(reader *r, byte_string code, span source)
{
    const annotation *outer = r->out->annotation;
    TRY(annotation_of_code(&r->out->annotations, code, &r->out->annotation));
    TRY(script_add_text(r->out, code, source));
    r->out->annotation = outer;
    return UTTER_OK;
}

static utter_status add_text(reader *r, MD_TEXTTYPE type, byte_string text)
{
    const size_t start = (uintptr_t)text.data - (uintptr_t)r->source.data;
    const bool is_quoted =
        start < r->source.size && start >= r->at; /* md4c makes up white space. */
    const span source = is_quoted ? (span){ start, start + text.size } : (span){ r->at, r->at };
    r->at = source.end;
    r->has_comma = false;
    if (r->in_html && is_quoted) r->html_start = MIN(r->html_start, start);
    if (type == MD_TEXT_HTML)
        return !r->in_html && text.size > 3 && strncasecmp(text.data, "<br", 3) == 0 ? add_comma(r)
                                                                                     : UTTER_OK;
    if (type == MD_TEXT_ENTITY) return add_entity(r, text, source);
    if (type == MD_TEXT_BR) return add_comma(r);
    if (type == MD_TEXT_CODE && !r->in_code) return add_inline_code(r, text, source);
    if (r->in_code && text.size == 1 && *text.data == '\n')
        return script_end_block(r->out, GAP_SENTENCE);
    return type == MD_TEXT_NORMAL && is_quoted ? add_prose(r, source)
                                               : script_add_text(r->out, text, source);
}

/* md4c stops for any result but 0, though not at once for all of them. */
static int keep(reader *r, utter_status status)
{
    if (r->status == UTTER_OK) r->status = status;
    return r->status == UTTER_OK ? 0 : -1;
}

static int on_enter(MD_BLOCKTYPE type, void *detail, void *user)
{
    return keep(user, enter(user, type, detail));
}

static int on_leave(MD_BLOCKTYPE type, void *detail, void *user)
{
    (void)detail;
    return keep(user, leave(user, type));
}

static utter_status annotate_link(const reader *r, byte_string target)
{
    return annotation_of_link(&r->out->annotations, target, &r->out->annotation);
}

static int on_enter_span(MD_SPANTYPE type, void *detail, void *user)
{
    const MD_SPAN_A_DETAIL *link = detail;
    const MD_SPAN_IMG_DETAIL *picture = detail;
    if (type == MD_SPAN_A)
        keep(user, annotate_link(user, (byte_string){ link->href.text, link->href.size }));
    if (type == MD_SPAN_A) return keep(user, count_address(user, &link->href, &link->title));
    if (type == MD_SPAN_IMG) return keep(user, count_address(user, &picture->src, &picture->title));
    return 0;
}

static int on_leave_span(MD_SPANTYPE type, void *detail, void *user)
{
    (void)detail;
    if (type == MD_SPAN_A) ((reader *)user)->out->annotation = NULL;
    return 0;
}

static int on_text(MD_TEXTTYPE type, const MD_CHAR *text, MD_SIZE size, void *user)
{
    return keep(user, add_text(user, type, (byte_string){ text, size }));
}

static bool is_fence(const char *line)
{
    return strncmp(line, "---", 3) == 0 && is_blank_line(line + 3);
}

/* Lines of "key: value" between two of "---". The text has a terminator. */
static size_t front_matter_size(const char *text)
{
    const char *line = next_text_line(text);
    if (!is_fence(text) || line[strcspn(line, ": \r\n")] != ':') return 0;
    while (*line && !is_fence(line))
        line = next_text_line(line);
    return *line ? (size_t)(line - text) + strlen("---") : 0;
}

static utter_status read_mended(byte_string text, script *out)
{
    const MD_PARSER parser = {
        .flags = DIALECT,
        .enter_block = on_enter,
        .leave_block = on_leave,
        .enter_span = on_enter_span,
        .leave_span = on_leave_span,
        .text = on_text,
    };
    size_t start = byte_order_mark_size(text);
    start += front_matter_size(text.data + start);
    TRY(check_cost(text.data + start));
    reader r = { out, text, .at = start };
    const int error = md_parse(text.data + start, (MD_SIZE)(text.size - start), &parser, &r);
    return error && r.status == UTTER_OK ? fail_memory() : r.status;
}

utter_status markdown_read(byte_string text, script *out)
{
    mended_markdown m = { 0 };
    utter_status status =
        markdown_mend(text, out->reads_code, out->reads_notes ? NOTES_AS_TEXT : NOTES_LEFT_OUT, &m);
    if (status == UTTER_OK)
        status = read_mended((byte_string){ buffer_text(&m.text), m.text.size }, out);
    markdown_restore_places(&m, out);
    mended_markdown_free(&m);
    return status;
}

/* ---- As a book ------------------------------------------------------------------------------- */

typedef struct {
    buffer *html;
    byte_string source;
    size_t address; /* where that of the link which is being opened starts in `html`, or 0 */
    utter_status status;
} html_output;

static bool starts_with(byte_string text, const char *start)
{
    return text.size >= strlen(start) && strncasecmp(text.data, start, strlen(start)) == 0;
}

/* In prose, a tag such as <script> or <title> is mostly a word, and nothing closes it. HTML's
 * parser would take the rest of the book for its content. */
static bool is_stray_tag(byte_string source, byte_string html)
{
    size_t at = (uintptr_t)html.data - (uintptr_t)source.data;
    if (at >= source.size || html.size < 3 || *html.data != '<' ||
        html.data[html.size - 1] != '>' || memchr(html.data + 1, '<', html.size - 1))
        return false;
    while (at && strchr(" \t>", source.data[at - 1]))
        at--;
    if (!at || strchr("\r\n", source.data[at - 1])) return false; /* It may start a block. */
    static const char *const kept[] = { "<br", "<img", "<sup", "</", "<!" };
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (starts_with(html, kept[i])) return false;
    return true;
}

/* An address that gives its label's sound becomes EPUB's attribute for that. */
static utter_status end_address(html_output *out)
{
    char *target = xmlURIUnescapeString(out->html->data + out->address, 0, NULL);
    if (!target) return fail_memory();
    buffer owner = { 0 };
    const annotation *sound = NULL;
    const bool is_plain = xmlCheckUTF8((const xmlChar *)target) && !strpbrk(target, "\"<");
    utter_status status =
        is_plain ? annotation_of_link(&owner, (byte_string){ target, strlen(target) }, &sound)
                 : UTTER_OK;
    if (status == UTTER_OK && sound)
        status = buffer_printf(out->html, "\" ssml:alphabet=\"ipa\" ssml:ph=\"%s", sound->value);
    annotations_free(&owner);
    xmlFree(target);
    return status;
}

static utter_status add_html(html_output *out, byte_string html)
{
    static const char link[] = "<a href=\"";
    if (is_stray_tag(out->source, html)) return UTTER_OK;
    if (out->address && starts_with(html, "\"")) {
        TRY(end_address(out));
        out->address = 0;
    }
    TRY(buffer_append(out->html, html.data, html.size));
    if (html.size == strlen(link) && starts_with(html, link)) out->address = out->html->size;
    return UTTER_OK;
}

static void on_html(const MD_CHAR *html, MD_SIZE size, void *user)
{
    html_output *out = user;
    if (out->status == UTTER_OK) out->status = add_html(out, (byte_string){ html, size });
}

static utter_status take_front_matter_field(byte_string matter, const char *key, buffer *field)
{
    const char *p = matter.data, *end = p + matter.size;
    while (p < end && strncmp(p, key, strlen(key)) != 0)
        p = next_text_line(p);
    if (p >= end) return UTTER_OK;
    p += strlen(key) + strspn(p + strlen(key), " ");
    size_t size = strcspn(p, "\r\n");
    while (size && p[size - 1] == ' ')
        size--;
    const size_t quotes = size > 1 && strchr("\"'", *p) && p[size - 1] == *p;
    return book_set_field(field, (byte_string){ p + quotes, size - 2 * quotes });
}

static utter_status mended_to_html(utter_book *book, byte_string text, book_page *page)
{
    script trial = { 0 }; /* md_html() cannot be stopped, so the limits are tried first. */
    const utter_status status = read_mended(text, &trial);
    script_free(&trial);
    TRY(status);

    const byte_string matter = { text.data, front_matter_size(text.data) };
    TRY(take_front_matter_field(matter, "title:", &book->title));
    TRY(take_front_matter_field(matter, "author:", &book->author));
    TRY(take_front_matter_field(matter, "lang:", &book->language));
    html_output out = { &page->html, text, .status = UTTER_OK };
    const int error = md_html(text.data + matter.size, (MD_SIZE)(text.size - matter.size), on_html,
                              &out, DIALECT, 0);
    return error && out.status == UTTER_OK ? fail_memory() : out.status;
}

/* A book's code is part of its text, so it is read. */
utter_status markdown_to_html(utter_book *book, byte_string text, book_page *page)
{
    mended_markdown m = { 0 };
    utter_status status = markdown_mend(text, true, NOTES_AS_ASIDES, &m);
    if (status == UTTER_OK)
        status = mended_to_html(book, (byte_string){ buffer_text(&m.text), m.text.size }, page);
    mended_markdown_free(&m);
    return status;
}
