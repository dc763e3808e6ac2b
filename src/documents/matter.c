#include "documents/matter.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "documents/html.h"
#include "documents/notes.h"
#include "documents/walk.h"

const char LEFT_OUT_CONTENTS[] = "contents", LEFT_OUT_LICENCE[] = "licence",
           LEFT_OUT_COVER[] = "cover";

enum { LONGEST_COVER = 300, LONGEST_IMPRINT = 4000, LONGEST_BOILERPLATE = 64 << 10 }; /* in bytes */
enum { FEWEST_WORDS_OF_PROSE = 5, MOST_GUTENBERG_BOOKS = 100 };

/* ---- By what the HTML holds ------------------------------------------------------------------ */

typedef struct {
    const xmlNode *first, *last; /* of the nodes of text outside headings */
    size_t bytes, linked_bytes, links;
    bool has_prose, has_notes, has_navigation;
} census;

/* Some words, mostly in lower case, and then a sentence's end: no list of chapters has that. */
static bool is_prose(const char *text)
{
    size_t words = 1, lower = 0;
    for (const char *p = text + 1; *p; p++) {
        const bool starts_word = (uint8_t)*p > ' ' && (uint8_t)p[-1] <= ' ';
        words += starts_word;
        lower += starts_word && (islower((uint8_t)*p) || *p & 0x80);
        const bool is_stop = strchr(".?!", *p) && p[1] != '.' && strncmp(p + 1, " .", 2) != 0 &&
                             (islower((uint8_t)p[-1]) || p[-1] & 0x80);
        if (is_stop && words >= FEWEST_WORDS_OF_PROSE && 2 * lower > words) return true;
        if (strncmp(p, "。", strlen("。")) == 0) return true;
    }
    return false;
}

static void take_census(const xmlNode *parent, bool in_link, census *c)
{
    for (const xmlNode *n = parent->children; n; n = n->next) {
        const char *words = words_in(n), *link = node_is(n, "a") ? attribute(n, "href") : NULL;
        if (*words) {
            c->last = n;
            if (!c->first) c->first = n;
            c->bytes += strlen(words);
            c->linked_bytes += in_link ? strlen(words) : 0;
            c->has_prose = c->has_prose || (!in_link && is_prose(words));
        }
        if (n->type != XML_ELEMENT_NODE) continue;
        const bool is_inner_link = link && !strchr(link, ':');
        c->links += is_inner_link;
        c->has_notes |= is_note(n);
        c->has_navigation |= node_is(n, "nav");
        if (!html_is_unread(n) && !node_is(n, HTML_HEADINGS))
            take_census(n, in_link || is_inner_link, c);
    }
}

static bool is_within(const xmlNode *node, const xmlNode *ancestor)
{
    while (node && node != ancestor)
        node = node->parent;
    return node;
}

/* By the type of an element that holds all of the text. */
static const char *declared_kind(const census *c)
{
    static const char *const kinds[][2] = {
        { "toc toc-brief loi lot landmarks", LEFT_OUT_CONTENTS },
        { "imprint copyright-page", "imprint" },
        { "colophon", "colophon" },
        { "index", "index" },
        { "cover", LEFT_OUT_COVER },
    };
    for (const xmlNode *e = c->last ? c->last->parent : NULL; e; e = e->parent)
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            if (has_role(e, kinds[i][0]) && is_within(c->first, e) &&
                (!c->has_prose || c->bytes < LONGEST_IMPRINT || strcmp(kinds[i][1], "index") == 0))
                return kinds[i][1];
    return NULL;
}

static bool is_mostly_page_numbers(const char *text)
{
    size_t words = 0, numbers = 0;
    for (bool in_word = false; *text; text++) {
        const bool is_word = isalnum((uint8_t)*text) || *text & 0x80;
        words += is_word && !in_word;
        numbers += isdigit((uint8_t)*text) && !in_word;
        in_word = is_word;
    }
    return numbers >= 10 && 5 * numbers >= words;
}

static bool is_titled(const char *title, const char *start)
{
    return strncasecmp(title, start, strlen(start)) == 0;
}

const char *matter_kind(const xmlNode *top, const char *title, const script *words,
                        bool may_be_contents)
{
    census c = { 0 };
    take_census(top, false, &c);
    const char *text = buffer_text(&words->text), *declared = declared_kind(&c);
    if (declared) return declared;
    if (c.has_notes && !html_has_body_text(top)) return "notes";

    const bool is_called_contents = title_parse(title).kind == TITLE_CONTENTS ||
                                    (may_be_contents && (c.links || c.has_navigation));
    const bool is_links = (c.links >= 3 || c.has_navigation) && (c.bytes || !words->has_sound) &&
                          5 * c.linked_bytes >= 4 * c.bytes &&
                          title_parse(title).kind == TITLE_OTHER;
    if (!c.has_prose && (is_called_contents || is_links)) return LEFT_OUT_CONTENTS;
    if (strcasestr(title, "index") && is_mostly_page_numbers(text)) return "index";
    if (strcasestr(title, "Project Gutenberg") && strcasestr(title, "licen") &&
        c.bytes < LONGEST_BOILERPLATE)
        return LEFT_OUT_LICENCE;
    if ((strcasecmp(title, "cover") == 0 || is_titled(title, "cover page")) &&
        c.bytes < LONGEST_COVER && !c.has_prose)
        return LEFT_OUT_COVER;
    const bool is_called_imprint = is_titled(title, "copyright") || is_titled(title, "imprint") ||
                                   is_titled(title, "colophon") || is_titled(title, "©");
    const bool has_notice = strstr(text, "©") || strstr(text, "ISBN") || strcasestr(text, "(c) ") ||
                            strcasestr(text, "rights reserved") || strcasestr(text, "published by");
    return is_called_imprint && has_notice && c.bytes < LONGEST_IMPRINT ? "imprint" : NULL;
}

/* ---- Project Gutenberg ----------------------------------------------------------------------- */

/* The first of these phrases in a range, or the range's end. */
static size_t find_first(byte_string text, span range, const char *const *phrases)
{
    size_t first = range.end;
    for (; *phrases; phrases++) {
        const size_t end = MIN(range.end, first + strlen(*phrases));
        const char *p =
            memmem(text.data + range.start, end - range.start, *phrases, strlen(*phrases));
        if (p) first = MIN(first, (size_t)(p - text.data));
    }
    return first;
}

#define PHRASES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static size_t find_start_line(byte_string text, size_t from)
{
    return find_first(text, (span){ from, text.size },
                      PHRASES("START OF THE PROJECT GUTENBERG E",
                              "START OF THIS PROJECT GUTENBERG E", "END*THE SMALL PRINT!",
                              "END THE SMALL PRINT!"));
}

bool has_gutenberg_header(byte_string text)
{
    return find_start_line(text, 0) < text.size;
}

static span nearby(byte_string html, size_t from)
{
    return (span){ from, MIN(from + 1024, html.size) };
}

/* Past the line that starts the book, and a credit to its volunteers just after that. */
static size_t header_end(byte_string html, size_t line)
{
    const char *const *closers = PHRASES("***", "</p", "</span", "</div");
    size_t end = find_first(html, nearby(html, line), closers);
    if (end == nearby(html, line).end) return line;
    end += strspn(html.data + end, "*");
    walk w = { .source = { html.data, nearby(html, end).end }, .at = end };
    while (w.at < w.source.size &&
           (walk_skip_markup(&w) || ((uint8_t)html.data[w.at] <= ' ' && ++w.at)))
        continue;
    const char *const *credits = PHRASES("Produced by", "E-text prepared by", "Transcribed from");
    if (find_first(html, nearby(html, w.at), credits) != w.at) return end;
    const size_t credit_end =
        find_first(html, nearby(html, w.at), PHRASES("</p", "</div", "\n\n", "\n\r\n"));
    return credit_end < nearby(html, w.at).end ? credit_end : end;
}

static size_t find_licence(byte_string html, size_t from)
{
    const size_t line =
        find_first(html, (span){ from, html.size },
                   PHRASES("END OF THE PROJECT GUTENBERG E", "END OF THIS PROJECT GUTENBERG E",
                           "End of the Project Gutenberg E", "End of The Project Gutenberg E",
                           "End of this Project Gutenberg E", "End of Project Gutenberg's",
                           "End of Project Gutenberg’s", "End of Project Gutenberg&rsquo;s"));
    size_t start = line;
    while (line < html.size && start > from && strchr("* ", html.data[start - 1]))
        start--;
    return start;
}

static utter_status take_field(byte_string html, span header, const char *label, buffer *field)
{
    const size_t start = find_first(html, header, PHRASES(label)) + strlen(label);
    if (start > header.end) return UTTER_OK;
    const size_t end = find_first(html, (span){ start, header.end }, PHRASES("\n", "<"));
    xmlDoc *document;
    TRY(parse_html((byte_string){ html.data + start, end - start }, "the header", &document));
    const utter_status status =
        field->size ? UTTER_OK : append_words((const xmlNode *)document, TITLE_BYTES, field);
    xmlFreeDoc(document);
    return status;
}

/* A file may hold several books. The limit keeps the text of one that only quotes such a line. */
utter_status leave_out_gutenberg(outline *o, byte_string html, utter_book *book)
{
    if (!memmem(html.data, html.size, "PROJECT GUTENBERG", strlen("PROJECT GUTENBERG")))
        return UTTER_OK;
    for (size_t i = 0, from = 0; i < MOST_GUTENBERG_BOOKS && from < html.size; i++) {
        const size_t licence = find_licence(html, from), line = find_start_line(html, from);
        if (licence == html.size && line == html.size) break;
        const bool is_header = line < licence;
        const span range = { is_header ? from : licence,
                             line < html.size ? header_end(html, line) : html.size };
        from = MAX(range.end, line + 1);
        if (range.end - range.start > LONGEST_BOILERPLATE || (is_header && i)) continue;
        TRY(is_header
                ? outline_leave_out(o, range, "Project Gutenberg's header", "imprint")
                : outline_leave_out(o, range, "Project Gutenberg's licence", LEFT_OUT_LICENCE));
        if (is_header) TRY(take_field(html, range, "Title: ", &book->title));
        if (is_header) TRY(take_field(html, range, "Author: ", &book->author));
    }
    return UTTER_OK;
}
