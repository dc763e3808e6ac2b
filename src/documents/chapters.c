/* The entries that start chapters cut a file into pieces. A piece with an entry starts a chapter.
 * The piece before the first entry goes on with the last chapter, unless it looks like a new one.
 */
#include "documents/chapters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "documents/css.h"
#include "documents/html.h"
#include "documents/matter.h"
#include "documents/notes.h"

enum { OPENING_BYTES = 30, LONGEST_JOINED_CHAPTER = 1 << 20, LONGEST_ENDING = 64 };
enum { MOST_LISTS_OF_CONTENTS = 50 }; /* Any more are read. */

typedef struct {
    const book_page *page;
    byte_string html;
    const xmlNode *top;
    script words;
    buffer title;
    const char *left_out;
} piece;

void book_page_free(book_page *page)
{
    buffer_free(&page->html);
    buffer_free(&page->outline.entries);
    buffer_free(&page->contents);
    json_decref(page->rules);
}

size_t body_start(byte_string html)
{
    const char *tag = memmem(html.data, html.size, "<body", strlen("<body"));
    const char *end = tag ? memchr(tag, '>', (size_t)(html.data + html.size - tag)) : NULL;
    return end ? (size_t)(end + 1 - html.data) : 0;
}

/* ---- A piece --------------------------------------------------------------------------------- */

/* At the pace of Piper's and Kokoro's English voices, with the usual pauses. */
static double likely_seconds(const script *words)
{
    static const double letter = 0.071, digit = 0.3, ideograph = 0.22, stop = 0.45, comma = 0.15;
    static const double gaps[] = {
        [GAP_SENTENCE] = 0.2, [GAP_PARAGRAPH] = 0.4, [GAP_SECTION] = 1.2
    };
    double seconds = 0;
    UChar32 last = 0;
    for (const char *p = buffer_text(&words->text); *p;) {
        const UChar32 c = unicode_next(&p);
        const bool ends_word = u_isalnum(last);
        seconds += u_isdigit(c)                                ? digit
                   : u_isalpha(c)                              ? c >= 0x3040 ? ideograph : letter
                   : ends_word && unicode_among(c, U".?!。")   ? stop
                   : ends_word && unicode_among(c, U",;:、，") ? comma
                                                               : 0;
        last = c;
    }
    const cue *cues = (const cue *)words->cues.data;
    for (size_t i = 0; i < words->cues.size / sizeof *cues; i++)
        seconds += cues[i].kind == CUE_BREAK ? gaps[cues[i].value] : 0;
    return seconds;
}

/* Of the heading that has the piece's first words, or 0. */
static int opening_heading_level(const xmlNode *top)
{
    const xmlNode *n = top;
    while (n && !*words_in(n))
        n = n != top && html_is_unread(n) ? next_node_outside(top, n) : next_node(top, n);
    while (n && !node_is(n, HTML_HEADINGS))
        n = n->parent;
    return n ? n->name[1] - '0' : 0;
}

/* The piece's first heading, or else its first words. */
static utter_status find_title(piece *p)
{
    TRY(append_words(next_element(p->top, p->top, "h1 h2 h3 h4"), TITLE_BYTES, &p->title));
    if (p->title.size) return UTTER_OK;
    return append_words(next_element(p->top, p->top, "body"), OPENING_BYTES, &p->title);
}

/* ---- The book's text ------------------------------------------------------------------------- */

static book_chapter *last_chapter(const utter_book *book)
{
    return chapter_count(book) ? chapter_at(book, chapter_count(book) - 1) : NULL;
}

/* Appends to the last chapter, within its <body>. */
static utter_status extend_chapter(utter_book *book, byte_string html)
{
    book_chapter *c = last_chapter(book);
    const size_t ending = MIN(c->html.end - c->html.start, LONGEST_ENDING);
    char *close = ending && html.size
                      ? memmem(book->html.data + c->html.end - ending, ending, "</body>", 7)
                      : NULL;
    if (close) memset(close, ' ', (size_t)(book->html.data + c->html.end - close));
    TRY(book_check_size(book, book->html.size + html.size));
    TRY(buffer_append(&book->html, html.data, html.size));
    c->html.end = book->html.size;
    if (c->html.end - c->html.start <= MOST_DOCUMENT_BYTES) return UTTER_OK;
    return fail(UTTER_ELIMIT, "%s has a chapter of more than %d MiB; divide it with headings",
                book->path, MOST_DOCUMENT_BYTES >> 20);
}

/* A chapter is read on its own, so it gets the styles and the notes that lie outside it. */
static utter_status append_piece(const chapter_builder *b, const piece *p, size_t start)
{
    TRY(extend_chapter(b->book, (byte_string){ p->html.data + start, p->html.size - start }));
    last_chapter(b->book)->facts.seconds += (uint64_t)lround(ceil(likely_seconds(&p->words)));
    buffer more = { 0 };
    utter_status status = css_append_used_rules(p->page->rules, p->top, &more);
    if (status == UTTER_OK) status = notes_append_distant(b->notes, p->page->name, p->top, &more);
    if (status == UTTER_OK)
        status = extend_chapter(b->book, (byte_string){ buffer_text(&more), more.size });
    buffer_free(&more);
    return status;
}

static utter_status start_chapter(chapter_builder *b, const piece *p, const char *title)
{
    utter_book *book = b->book;
    if (chapter_count(book) == MOST_CHAPTERS)
        return fail(UTTER_ELIMIT, "%s has more than %d chapters; split it into volumes", book->path,
                    MOST_CHAPTERS);
    TRY(buffer_append(&book->chapters,
                      &(book_chapter){ .html = { book->html.size, book->html.size } },
                      sizeof(book_chapter)));
    book_chapter *c = last_chapter(book);
    if (!(c->title = strdup(title))) return fail_memory();
    c->facts = (utter_chapter){ c->title, (uint32_t)chapter_count(book), !p->left_out,
                                .left_out = p->left_out };
    b->is_waiting = false;
    b->heading_level = opening_heading_level(p->top);
    return append_piece(b, p, 0);
}

/* A part's own page may be empty, and so may a title page that is a picture. */
static utter_status give_up_waiting(chapter_builder *b, int next_level)
{
    const bool is_lost = b->is_waiting && next_level <= b->entry.level && !b->is_cover &&
                         strncasecmp(b->entry.title, "title", strlen("title")) != 0;
    b->is_waiting = false;
    return is_lost ? book_warn(b->book, "\"%s\" is in the contents, but has no text to read",
                               b->entry.title)
                   : UTTER_OK;
}

/* Nothing joins what is left out, or it would be lost with that; but a licence goes on. */
static bool goes_on(const chapter_builder *b, const piece *p)
{
    const book_chapter *last = last_chapter(b->book);
    if (!b->joins_files || !last || p->left_out) return false;
    if (last->html.end - last->html.start + p->html.size > LONGEST_JOINED_CHAPTER) return false;
    if (last->facts.left_out)
        return last->facts.left_out == LEFT_OUT_LICENCE &&
               strstr(buffer_text(&p->words.text), "Project Gutenberg");
    const int level = opening_heading_level(p->top);
    const xmlNode *section = next_element(p->top, p->top, "section");
    const char *own_kinds = "chapter part appendix frontmatter backmatter dedication epigraph";
    return (!level || (b->heading_level && level > b->heading_level)) &&
           !has_role(section, own_kinds) &&
           !(section && has_role(section->parent, "frontmatter backmatter"));
}

static utter_status place_piece(chapter_builder *b, piece *p, const outline_entry *entry)
{
    TRY(html_read_tree(p->top, p->html, p->page->rules, &p->words));
    const buffer *language = &p->words.language; /* for a book that names none */
    TRY(book_set_field(&b->book->language, (byte_string){ language->data, language->size }));
    const bool is_titled = entry && *entry->title;
    TRY(is_titled ? buffer_printf(&p->title, "%s", entry->title) : find_title(p));
    p->left_out = entry && entry->left_out ? entry->left_out
                                           : matter_kind(p->top, buffer_text(&p->title), &p->words,
                                                         p->page->may_be_contents);
    if (entry && !entry->is_untitled) {
        TRY(give_up_waiting(b, entry->level));
        b->entry = *entry;
        b->is_waiting = is_titled && !p->left_out;
        b->is_cover = !chapter_count(b->book) && next_element(p->top, p->top, "img svg");
    }
    if (!p->words.has_sound) return UTTER_OK;
    if (p->page->may_be_contents && p->left_out == LEFT_OUT_CONTENTS) return UTTER_OK;
    if (!entry && b->is_waiting && !p->left_out) return start_chapter(b, p, b->entry.title);
    if (!entry && goes_on(b, p)) return append_piece(b, p, body_start(p->html));
    return start_chapter(b, p, buffer_text(&p->title));
}

/* Notes that the text from `start` on has been added, for book_by_files(). */
static utter_status note_file_chapter(chapter_builder *b, const piece *p,
                                      const outline_entry *entry, size_t start)
{
    utter_book *book = b->book;
    buffer *list = &book->file_chapters;
    if (!*p->page->name || list->size == MOST_CHAPTERS * sizeof(book_chapter)) return UTTER_OK;
    const bool is_inner = list->size && entry && b->outer_level &&
                          (entry->level > b->outer_level || entry->is_untitled || entry->left_out);
    if (!is_inner) {
        TRY(buffer_append(list, &(book_chapter){ .html = { start, start } }, sizeof(book_chapter)));
        b->outer_level = entry ? entry->level : 0;
    }
    book_chapter *c = (book_chapter *)(list->data + list->size) - 1;
    if (!is_inner) c->facts.title = c->title = strdup(buffer_text(&p->title));
    c->html.end = book->html.size;
    return c->title ? UTTER_OK : fail_memory();
}

static utter_status add_piece(chapter_builder *b, const book_page *page, span range,
                              const outline_entry *entry)
{
    if (!entry && range.start == range.end) return UTTER_OK;
    piece p = { page, .html = { buffer_text(&page->html) + range.start, range.end - range.start } };
    xmlDoc *document;
    const utter_status parsed = parse_html(p.html, "a chapter", &document);
    if (parsed != UTTER_OK)
        return fail(parsed, "%.100s%s%s: %s", page->name, *page->name ? " in " : "", b->book->path,
                    utter_last_error());
    p.top = (const xmlNode *)document;
    const size_t start = b->book->html.size;
    utter_status status = place_piece(b, &p, entry);
    if (status == UTTER_OK && (entry || p.words.has_sound))
        status = note_file_chapter(b, &p, entry, start);
    script_free(&p.words);
    buffer_free(&p.title);
    xmlFreeDoc(document);
    return status;
}

/* A chapter's own list of its sections is blanked out, so that the chapter stays whole. */
static utter_status leave_out_contents(book_page *page, span range)
{
    title_kind within = TITLE_OTHER;
    for (size_t i = 0; i < outline_count(&page->outline); i++) {
        const outline_entry *e = outline_at(&page->outline, i);
        if (e->start < range.start) within = title_parse(e->title).kind;
    }
    if (within != TITLE_CHAPTER && within != TITLE_ARABIC)
        return outline_leave_out(&page->outline, range, "Contents", LEFT_OUT_CONTENTS);
    memset(page->html.data + range.start, ' ', range.end - range.start);
    return UTTER_OK;
}

utter_status chapters_add_page(chapter_builder *b, book_page *page)
{
    const byte_string html = { buffer_text(&page->html), page->html.size };
    outline *o = &page->outline;
    TRY(outline_choose_chapters(o, html, b->has_one_root));
    const span *contents = (const span *)page->contents.data;
    for (size_t i = 0; i < MIN(page->contents.size / sizeof *contents, MOST_LISTS_OF_CONTENTS); i++)
        TRY(leave_out_contents(page, contents[i]));
    TRY(leave_out_gutenberg(o, html, b->book));

    b->outer_level = 0;
    const size_t count = outline_count(o);
    for (size_t i = 0; i <= count; i++) {
        const outline_entry *entry = i ? outline_at(o, i - 1) : NULL;
        const span range = { entry ? entry->start : 0,
                             i < count ? outline_at(o, i)->start : html.size };
        TRY(add_piece(b, page, range, entry));
    }
    return UTTER_OK;
}

utter_status chapters_finish(chapter_builder *b)
{
    utter_book *book = b->book;
    TRY(give_up_waiting(b, 0));
    if (!chapter_count(book))
        return fail(UTTER_EEMPTY, "%s has no text to read; it may hold only pictures", book->path);
    for (size_t i = 0; i < chapter_count(book); i++)
        if (!chapter_at(book, i)->facts.left_out) return UTTER_OK;
    for (size_t i = 0; i < chapter_count(book); i++) /* Front matter to nothing is the text. */
        chapter_at(book, i)->facts.left_out = NULL;
    return utter_book_select(book, "all");
}

/* The first heading is the book's title if no other is as high. */
static utter_status take_title(utter_book *book, const outline *o)
{
    if (!outline_count(o) || title_parse(outline_at(o, 0)->title).kind) return UTTER_OK;
    const outline_entry *first = outline_at(o, 0);
    for (size_t i = 1; i < outline_count(o); i++)
        if (first[i].level <= first->level) return UTTER_OK;
    return book_set_field(&book->title, (byte_string){ first->title, strlen(first->title) });
}

static utter_status add_document(chapter_builder *b, json_t *notes, book_page *page)
{
    const byte_string html = { buffer_text(&page->html), page->html.size };
    TRY(book_check_size(b->book, html.size));
    if (!outline_count(&page->outline)) TRY(outline_find_headings(&page->outline, html));
    if (!has_gutenberg_header(html)) TRY(take_title(b->book, &page->outline));
    /* A text with too many tags for one tree may have few enough in each chapter. */
    if (notes_collect(notes, "", html) == UTTER_ENOMEM) return UTTER_ENOMEM;
    TRY(chapters_add_page(b, page));
    return chapters_finish(b);
}

utter_status chapters_of_document(utter_book *book, book_page *page)
{
    json_t *notes = json_object();
    page->name = "";
    const utter_status status =
        add_document(&(chapter_builder){ book, notes, .has_one_root = true }, notes, page);
    json_decref(notes);
    return status;
}
