#include "documents/outline.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "documents/notes.h"
#include "documents/walk.h"

enum { MOST_ENTRIES = 100000, LONGEST_HEADING = 4096, LONGEST_NAMED_PARAGRAPH = 400 };

/* In bytes of text, of which a minute has about 750 without their spaces. */
enum { PART_PAGE_BYTES = 200, USUAL_CHAPTER_BYTES = 5000, LONGEST_STORY_BYTES = 60000 };

/* ---- Titles ---------------------------------------------------------------------------------- */

static const char PART_NAMES[] = "part book volume vol act partie livre tome teil buch parte libro";
static const char CHAPTER_NAMES[] = "chapter chap letter stave canto scene appendix lecture "
                                    "chapitre kapitel capítulo capitolo hoofdstuk";
static const char UNNUMBERED[] = "preface foreword introduction prologue epilogue afterword "
                                 "conclusion appendix postscript";
static const char NUMBER_WORDS[] =
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety "
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth last";

int roman_value(byte_string word)
{
    static const char digits[] = "ivxlc";
    static const int values[] = { 1, 5, 10, 50, 100 };
    if (word.size > 10 || (word.size == 5 && strncasecmp(word.data, "civil", 5) == 0)) return 0;
    int total = 0, last = 0;
    for (size_t i = 0; i < word.size; i++) {
        const char *digit = memchr(digits, tolower((uint8_t)word.data[i]), sizeof digits - 1);
        if (!digit || !isupper((uint8_t)word.data[i]) != !isupper((uint8_t)*word.data)) return 0;
        const int value = values[digit - digits];
        total += value > last ? value - 2 * last : value;
        last = value;
    }
    return MAX(total, 0);
}

typedef struct {
    byte_string written;
    char lower[24];   /* empty if the word is longer */
    bool has_mark;    /* Punctuation follows, and not only a space. */
    const char *next; /* the next word, or the end */
} title_word;

static title_word first_word(const char *p)
{
    title_word word = { .written = { p, 0 } };
    size_t size = 0;
    for (const char *next = p; *p && u_isalnum(unicode_next(&next)); p = next)
        if (size < sizeof word.lower - U8_MAX_LENGTH) size += unicode_lower(p, word.lower + size);
    word.written.size = (size_t)(p - word.written.data);
    word.lower[size < sizeof word.lower - U8_MAX_LENGTH ? size : 0] = '\0';
    for (const char *next = p; *p; p = next) {
        const UChar32 c = unicode_next(&next);
        if (!u_isUWhiteSpace(c) && !unicode_among(c, U".:)]-–—\u2060")) break;
        word.has_mark |= !u_isUWhiteSpace(c);
    }
    word.next = p;
    return word;
}

static bool is_digits(title_word word)
{
    return *word.lower && strspn(word.lower, "0123456789") == word.written.size &&
           word.written.size < 4;
}

/* Whether a title may go on as the text does after its number. */
static bool ends_label(title_word number)
{
    return number.has_mark || !u_islower(unicode_next(&(const char *){ number.next }));
}

static title_form parse_named(title_kind kind, title_word name)
{
    title_word number = first_word(name.next);
    if (strcmp(number.lower, "the") == 0) number = first_word(number.next);
    const bool is_letter = number.written.size == 1 && isupper((uint8_t)*number.written.data) &&
                           has_word("appendix part", name.lower);
    const bool is_number = is_digits(number) || roman_value(number.written) || is_letter ||
                           has_word(NUMBER_WORDS, number.lower);
    if (has_word("twenty thirty forty fifty sixty seventy eighty ninety", number.lower) &&
        has_word(NUMBER_WORDS, first_word(number.next).lower))
        number = first_word(number.next);
    return (title_form){ is_number && ends_label(number) ? kind : TITLE_OTHER, number.next };
}

title_form title_parse(const char *title)
{
    const title_word word = first_word(title), second = first_word(word.next);
    const title_word last = has_word("table brief detailed", word.lower)
                                ? strcmp(second.lower, "of") ? second : first_word(second.next)
                                : word;
    if (has_word("contents inhalt inhaltsverzeichnis sommaire", last.lower) && !*last.next)
        return (title_form){ TITLE_CONTENTS, "" };
    const title_kind named = has_word(PART_NAMES, word.lower)      ? TITLE_PART
                             : has_word(CHAPTER_NAMES, word.lower) ? TITLE_CHAPTER
                                                                   : TITLE_OTHER;
    if (named && parse_named(named, word).kind) return parse_named(named, word);
    if (has_word(UNNUMBERED, word.lower) && (!*word.next || word.has_mark))
        return (title_form){ TITLE_UNNUMBERED, word.next };
    const char *after = title + word.written.size;
    if ((is_digits(word) || word.written.size == 1) && *after == '.' && isdigit((uint8_t)after[1]))
        return (title_form){ TITLE_SECTION, after + strspn(after, "0123456789. ") };
    if (is_digits(word) && ends_label(word)) return (title_form){ TITLE_ARABIC, word.next };
    if (isupper((uint8_t)*title) && roman_value(word.written) && ends_label(word))
        return (title_form){ TITLE_ROMAN, word.next };
    return (title_form){ TITLE_OTHER, title };
}

/* ---- Entries --------------------------------------------------------------------------------- */

/* Cuts the title at a character's end. */
static void append_title(outline_entry *e, const char *text)
{
    size_t size = strlen(e->title);
    for (size_t step; *text && size + (step = utf8_length(*text)) < sizeof e->title; size += step) {
        memcpy(e->title + size, text, step);
        text += step;
    }
    e->title[size] = '\0';
}

utter_status outline_add(outline *o, size_t start, int level, const char *title)
{
    if (outline_count(o) == MOST_ENTRIES)
        return fail(UTTER_ELIMIT, "the book has more than %d headings; split it into volumes",
                    MOST_ENTRIES);
    outline_entry e = { start, .level = level };
    append_title(&e, title);
    return buffer_append(&o->entries, &e, sizeof e);
}

utter_status outline_leave_out(outline *o, span range, const char *title, const char *why)
{
    size_t first = 0, end;
    while (first < outline_count(o) && outline_at(o, first)->start < range.start)
        first++;
    for (end = first; end < outline_count(o) && outline_at(o, end)->start < range.end;)
        end++;
    outline_entry added[2] = { { range.start, 1, .left_out = why },
                               { range.end, 1, .is_untitled = true } };
    append_title(added, title);
    const size_t later = (outline_count(o) - end) * sizeof *added;
    TRY(buffer_reserve(&o->entries, sizeof added));
    memmove(outline_at(o, first + 2), outline_at(o, end), later);
    memcpy(outline_at(o, first), added, sizeof added);
    buffer_set_size(&o->entries, (first + 2) * sizeof *added + later);
    return UTTER_OK;
}

size_t element_start(const char *html, size_t from, size_t at)
{
    for (size_t start = at;;) {
        while (at > from && html[at] != '<')
            at--;
        if (html[at] != '<' || html[at + 1] == '/') return start;
        start = at;
        while (at > from && (uint8_t)html[at - 1] <= ' ')
            at--;
        if (at == from || html[--at] != '>') return start;
    }
}

/* ---- Headings -------------------------------------------------------------------------------- */

static bool is_at_tag(const walk *w, const char *name)
{
    const char *p = w->source.data + w->at;
    const size_t size = strlen(name);
    return *p == '<' && w->source.size - w->at > size + 1 && strncasecmp(p + 1, name, size) == 0 &&
           !isalnum((uint8_t)p[size + 1]);
}

/* Of the <h1> to <h6> that opens here, or closes if `slash` is 1; or else 0. */
static int heading_level(const walk *w, size_t slash)
{
    const char *p = w->source.data + w->at;
    if (*p != '<' || w->source.size - w->at < 4 + slash || (p[1] == '/') != slash) return 0;
    p += 1 + slash;
    return tolower((uint8_t)*p) == 'h' && p[1] >= '1' && p[1] <= '6' ? p[1] - '0' : 0;
}

static void step(walk *w)
{
    if (!walk_skip_markup(w)) w->at++;
}

static bool is_no_part_of_title(const xmlNode *e)
{
    return is_note_reference(e) || has_class(e, "headerlink pagenum mw-editsection") ||
           has_role(e, "pagebreak") || node_is(e, "rt");
}

/* Adds the heading or paragraph that opens here, and moves to its end. */
static utter_status add_element(outline *o, walk *w, int level, size_t longest)
{
    const size_t start = w->at;
    do
        step(w);
    while (w->at < w->source.size && w->at - start < longest && !heading_level(w, 0) &&
           !(level ? heading_level(w, 1) : is_at_tag(w, "/p") || is_at_tag(w, "p")));
    if (w->at - start >= longest) return UTTER_OK;

    xmlDoc *document;
    TRY(parse_html((byte_string){ w->source.data + start, w->at - start }, "a heading", &document));
    buffer title = { 0 };
    utter_status status =
        append_words_without((const xmlNode *)document, is_no_part_of_title, TITLE_BYTES, &title);
    const title_kind kind = title_parse(buffer_text(&title)).kind;
    const bool is_named = kind >= TITLE_CONTENTS && kind <= TITLE_UNNUMBERED;
    const size_t count = outline_count(o), from = count ? outline_at(o, count - 1)->start + 1 : 0;
    if (status == UTTER_OK && (level ? title.size : is_named && title.size < TITLE_BYTES))
        status = outline_add(o, element_start(w->source.data, from, start),
                             level ? level : 2 - (kind == TITLE_PART), title.data);
    buffer_free(&title);
    xmlFreeDoc(document);
    return status;
}

/* Spares the parser the many paragraphs that start with no name such as "Chapter". */
static bool may_be_named(walk w)
{
    const size_t end = MIN(w.at + LONGEST_NAMED_PARAGRAPH, w.source.size);
    w.source.size = end;
    while (w.at < end && (w.source.data[w.at] == '<' || (uint8_t)w.source.data[w.at] <= ' '))
        step(&w);
    if (w.at >= end) return false;
    char start[32];
    size_t size = MIN(sizeof start - 1, end - w.at);
    while (size && U8_IS_TRAIL(w.source.data[w.at + size]))
        size--;
    snprintf(start, sizeof start, "%.*s", (int)size, w.source.data + w.at);
    const title_word word = first_word(start);
    return has_word(PART_NAMES, word.lower) || has_word(CHAPTER_NAMES, word.lower) ||
           has_word(UNNUMBERED, word.lower) || has_word("contents table", word.lower);
}

static utter_status find_elements(outline *o, byte_string html, bool takes_paragraphs)
{
    size_t asides = 0; /* that are open. A chapter may not start within one. */
    for (walk w = { .source = html }; w.at < html.size;) {
        const int level = heading_level(&w, 0);
        asides += is_at_tag(&w, "nav") || is_at_tag(&w, "aside");
        asides -= asides && (is_at_tag(&w, "/nav") || is_at_tag(&w, "/aside"));
        if (!asides && level)
            TRY(add_element(o, &w, level, LONGEST_HEADING));
        else if (!asides && takes_paragraphs && is_at_tag(&w, "p") && may_be_named(w))
            TRY(add_element(o, &w, 0, LONGEST_NAMED_PARAGRAPH));
        else
            step(&w);
    }
    return UTTER_OK;
}

static size_t count_named_chapters(const outline *o)
{
    size_t count = 0;
    for (size_t i = 0; i < outline_count(o); i++)
        count += title_parse(outline_at(o, i)->title).kind == TITLE_CHAPTER;
    return count;
}

utter_status outline_find_headings(outline *o, byte_string html)
{
    o->is_of_headings = true;
    TRY(find_elements(o, html, false));
    if (count_named_chapters(o)) return UTTER_OK;
    outline with_paragraphs = { .is_of_headings = true };
    const utter_status status = find_elements(&with_paragraphs, html, true);
    const bool is_better = count_named_chapters(&with_paragraphs) >= MAX(2, outline_count(o));
    buffer_free(is_better ? &o->entries : &with_paragraphs.entries);
    if (is_better) *o = with_paragraphs;
    return status;
}

/* ---- Chapters -------------------------------------------------------------------------------- */

#define NO_PARENT SIZE_MAX

typedef struct {
    size_t parent, children;
    size_t own_bytes,
        all_bytes; /* of text after its title: up to the next entry, and with its children */
    title_form form, first_child;
    bool is_chapter, is_in_named_chapter, holds_chapters;
} branch;

/* The bytes that are no markup, white space or heading. */
static size_t body_bytes(byte_string html, span range)
{
    size_t count = 0;
    bool in_heading = false;
    for (walk w = { .source = { html.data, range.end }, .at = range.start }; w.at < range.end;
         step(&w)) {
        const char c = html.data[w.at];
        in_heading = (in_heading || heading_level(&w, 0)) && !heading_level(&w, 1);
        count += !in_heading && c != '<' && (uint8_t)c > ' ';
    }
    return count;
}

static bool is_marked_as_part(byte_string html, span range)
{
    static const char *const marks[] = { "=\"part\"", " part\"", "=\"part ", "doc-part" };
    const char *p = html.data + range.start;
    const char *end = memmem(p, MIN(range.end - range.start, 1024), "</", 2);
    for (size_t i = 0; end && i < COUNT_OF(marks); i++)
        if (memmem(p, (size_t)(end - p), marks[i], strlen(marks[i]))) return true;
    return false;
}

/* Gives the bytes of text in all. */
static size_t measure(const outline *o, byte_string html, branch *tree)
{
    const size_t count = outline_count(o);
    size_t total = body_bytes(html, (span){ 0, outline_at(o, 0)->start });
    for (size_t i = 0; i < count; i++) {
        const outline_entry *e = outline_at(o, i);
        const span range = { e->start, i + 1 < count ? e[1].start : html.size };
        branch *b = &tree[i];
        *b = (branch){ i - 1, .form = title_parse(e->title), .own_bytes = body_bytes(html, range) };
        if (b->own_bytes <= strlen(e->title) &&
            !memmem(html.data + range.start, range.end - range.start, "</h", 3))
            b->own_bytes = 0; /* The title is a paragraph. */
        if (is_marked_as_part(html, range)) b->form.kind = TITLE_PART;
        while (b->parent != NO_PARENT && outline_at(o, b->parent)->level >= e->level)
            b->parent = tree[b->parent].parent;
        if (b->parent != NO_PARENT && !tree[b->parent].children++)
            tree[b->parent].first_child = b->form;
        total += b->own_bytes;
    }
    for (size_t i = count; i-- > 0;) {
        tree[i].all_bytes += tree[i].own_bytes;
        if (tree[i].parent != NO_PARENT) tree[tree[i].parent].all_bytes += tree[i].all_bytes;
    }
    return total;
}

/* Whether the children of an entry are chapters, and not its sections. */
static bool holds_chapters(const branch *b, size_t book_bytes)
{
    const title_kind kind = b->form.kind, child = b->first_child.kind;
    if (kind == TITLE_PART || kind == TITLE_CONTENTS) return true;
    if (kind == TITLE_CHAPTER || child == TITLE_SECTION || !b->children) return false;
    if (b->all_bytes >= book_bytes - book_bytes / 10) return true;
    if (kind == TITLE_ARABIC || b->own_bytes > PART_PAGE_BYTES) return false;
    if (kind == TITLE_ROMAN && child == TITLE_ARABIC) return true;
    const bool has_only_numbers = child >= TITLE_ROMAN && !*b->first_child.rest;
    return b->children > 1 && b->all_bytes / b->children >= USUAL_CHAPTER_BYTES &&
           (!has_only_numbers || b->all_bytes > LONGEST_STORY_BYTES);
}

/* Headings are also used for the lines of a title page, for a list of the chapters, and for the
 * name that follows a chapter's number. */
static bool starts_nothing(outline *o, const branch *tree, size_t i)
{
    if (i == 0) return false;
    const branch *b = &tree[i], *before = b - 1;
    const bool is_last = i + 1 == outline_count(o), follows_at_once = !before->own_bytes;
    const bool is_only_number = before->form.rest && !*before->form.rest;
    if (b->form.kind == TITLE_OTHER && follows_at_once && before->is_chapter && is_only_number &&
        before->form.kind >= TITLE_CHAPTER && before->form.kind != TITLE_UNNUMBERED) {
        outline_entry *e = outline_at(o, i - 1);
        append_title(e, strchr(".:", e->title[strlen(e->title) - 1]) ? " " : ": ");
        append_title(e, e[1].title);
        return true;
    }
    if (b->all_bytes) return false;
    if (b->form.kind == TITLE_CHAPTER) return !is_last && b[1].form.kind == TITLE_CHAPTER;
    return b->form.kind == TITLE_OTHER && (follows_at_once || is_last);
}

utter_status outline_choose_chapters(outline *o, byte_string html, bool is_whole_book)
{
    const size_t count = outline_count(o);
    if (count < 2) return UTTER_OK;
    branch *tree = calloc(count, sizeof *tree);
    if (!tree) return fail_memory();
    const size_t total = measure(o, html, tree);
    for (size_t i = 0; i < count; i++) {
        branch *b = &tree[i];
        const branch *parent = b->parent == NO_PARENT ? NULL : &tree[b->parent];
        const bool is_named = b->form.kind == TITLE_CHAPTER || b->form.kind == TITLE_PART;
        const bool is_inner = parent && parent->is_in_named_chapter;
        const bool is_list = b->form.kind == TITLE_CONTENTS && i + 1 < count &&
                             b[1].form.kind >= TITLE_PART && b[1].form.kind <= TITLE_UNNUMBERED;
        const bool is_in_numbered = parent && parent->form.kind >= TITLE_ARABIC;
        b->is_chapter = !parent || parent->holds_chapters ||
                        ((is_named || is_list) && !is_inner &&
                         (!is_in_numbered || b->form.kind == TITLE_CHAPTER));
        b->holds_chapters = b->is_chapter && holds_chapters(b, is_whole_book ? total : SIZE_MAX);
        b->is_in_named_chapter = is_inner || b->form.kind == TITLE_CHAPTER;
        if (o->is_of_headings && starts_nothing(o, tree, i)) {
            b->is_chapter = false;
            b->holds_chapters = false;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (tree[i].is_chapter) *outline_at(o, kept++) = *outline_at(o, i);
    buffer_set_size(&o->entries, kept * sizeof(outline_entry));
    free(tree);
    return UTTER_OK;
}
