/* HTML as a sighted reader would read it aloud. */
#include "documents/html.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "documents/css.h"
#include "documents/mathml.h"
#include "documents/notes.h"
#include "documents/walk.h"

static const char UNREAD[] = "head title script style template noscript nav svg rt rp button "
                             "select iframe audio video annotation annotation-xml";
static const char BLOCKS[] = "p div section article aside header footer main blockquote figure "
                             "figcaption caption address details summary table ul ol dl pre center "
                             "h4 h5 h6";
static const char MAIN_HEADINGS[] = "h1 h2 h3";
static const char ITEMS[] = "li dt dd tr";

enum { LONGEST_VERSE_LINE = 120, LONGEST_LABEL = 200, NEARBY_NODES = 16, LONGEST_IPA = 400 };

typedef struct {
    walk walk;
    const xmlNode *top;
    const json_t *rules;
    int item; /* the number of the next item of the innermost list, or 0 if it has no numbers */
    const xmlNode *next_verse_line; /* set once a line has shown that it is verse */

    bool notes_are_body; /* The page has nothing else, so its notes are read where they stand. */
    json_t *note_ids;    /* id -> an index in `notes` */
    buffer notes;        /* xmlNode pointers */
    buffer due_notes;    /* the same, of those to be read after this block */
} page;

/* The first words after an element and close to it, or "". */
static const char *words_after(const page *p, const xmlNode *e)
{
    const xmlNode *n = next_node_outside(p->top, e);
    for (int i = 0; n && i < NEARBY_NODES; i++, n = next_node(p->top, n))
        if (*words_in(n)) return words_in(n);
    return "";
}

/* ---- What is not for the ear ----------------------------------------------------------------- */

bool html_is_unread(const xmlNode *e)
{
    return node_is(e, UNREAD) || has_word(attribute(e, "role"), "navigation");
}

/* A capital that starts a block, unless another element repeats it for screen readers. */
static bool is_drop_capital(const page *p, const xmlNode *e)
{
    const xmlNode *n = e;
    while (n && !*words_in(n))
        n = next_node(e, n);
    const char *letter = n ? words_in(n) : "";
    UChar32 c = unicode_next(&letter);
    if (unicode_among(c, U"\"'“‘«")) c = unicode_next(&letter);
    if (!u_isupper(c) || *letter || next_node(e, n)) return false;
    const char *rest = words_after(p, e);
    return *rest && (xmlNodeIsText(e->next) || unicode_next(&rest) != c);
}

/* Page and line numbers, links back from notes and links to headings, and all that is hidden. */
static bool is_furniture(const page *p, const xmlNode *e)
{
    if (!e->properties) return false;
    if (has_word(attribute(e, "aria-hidden"), "true") && !is_drop_capital(p, e)) return true;
    return attribute(e, "hidden") || css_hides(p->rules, e) ||
           has_role(e, "pagebreak backlink z3998:publisher-logo") ||
           has_class(e, "pagenum headerlink mw-editsection toctree-wrapper") ||
           has_class(e, "linenum lnum lineno linenumber line-num line-number verse-num versenum") ||
           ((has_role(e, "toc") || has_class(e, "toc")) && node_is(e, "ol ul dl table"));
}

/* Of the branches of an epub:switch, the first that is MathML or HTML, or else the default. */
static utter_status read_switch(walk *w, const xmlNode *e)
{
    const xmlNode *chosen = NULL;
    for (const xmlNode *n = e->children; n && !chosen; n = n->next) {
        const char *space = attribute(n, "required-namespace");
        if (node_is(n, "default epub:default") ||
            (space && (strstr(space, "MathML") || strstr(space, "xhtml"))))
            chosen = n;
    }
    if (!chosen) chosen = child_element(e, "case epub:case");
    for (const xmlNode *n = e->children; n; n = n->next)
        if (n->type == XML_ELEMENT_NODE) TRY(n == chosen ? walk_children(w, n) : walk_past(w, n));
    return UTTER_OK;
}

/* ---- Pictures -------------------------------------------------------------------------------- */

/* The text's first letters and digits in lower case, with one space after each word. */
static void fold_words(const char *text, char folded[LONGEST_LABEL])
{
    size_t size = 0;
    for (const char *end = text + strnlen(text, LONGEST_LABEL - 2); text <= end; text++)
        if (text < end && (isalnum((uint8_t)*text) || *text & 0x80))
            folded[size++] = (char)tolower((uint8_t)*text);
        else if (size && folded[size - 1] != ' ')
            folded[size++] = ' ';
    folded[size] = '\0';
}

/* A logo, or an icon whose description is the label beside it. */
static bool is_decoration(const page *p, const xmlNode *e, const char *description)
{
    char own[LONGEST_LABEL], beside[LONGEST_LABEL];
    fold_words(description, own);
    if (has_word(own, "logo") || has_word(attribute(e, "role"), "presentation")) return true;
    if (string_ends_with(own, " icon ")) own[strlen(own) - strlen("icon ")] = '\0';
    fold_words(words_after(p, e), beside);
    if (strncmp(beside, own, strlen(own)) == 0) return true;
    fold_words(e->prev ? text_of(e->prev) : "", beside);
    return strcmp(beside, own) == 0;
}

/* A picture of one letter is a chapter's drop capital, and joins its word. */
static utter_status read_picture(page *p, const xmlNode *e)
{
    walk *w = &p->walk;
    const char *description = attribute(e, "alt");
    if (!description || !*description) return UTTER_OK;
    const char *space = description[strnlen(description, utf8_length(*description))] ? " " : "";
    if (*space && is_decoration(p, e, description)) return walk_insert(w, space);
    const bool had_sound = w->out->has_sound;
    TRY(walk_insert(w, space));
    TRY(walk_insert(w, description));
    w->out->has_sound = had_sound; /* A cover is no chapter. */
    return walk_insert(w, space);
}

/* ---- Superscripts ---------------------------------------------------------------------------- */

/* Whether the text so far ends with a number that is no year, a variable or a unit. */
static bool ends_with_base(const script *s)
{
    const char *text = buffer_text(&s->text);
    const size_t end = s->text.size - (s->text.size && text[s->text.size - 1] == ')');
    char word[8] = "";
    size_t size = 0;
    while (size < MIN(end, sizeof word - 1) &&
           (isalnum((uint8_t)text[end - size - 1]) || text[end - size - 1] & 0x80))
        size++;
    memcpy(word, text + end - size, size);
    const size_t digits = strspn(word, "0123456789");
    const char *unit = word + digits;
    if (!*unit) return digits > 0 && digits < 4;
    if (strlen(unit) > utf8_length(*unit)) return has_word("km cm mm dm nm ft yd mi mc", unit);
    const bool ends_word = end > size && text[end - size - 1] == '\''; /* as in "Ann's" */
    return !has_word("I", word) && !ends_word && u_isalpha(unicode_next(&unit));
}

/* "10<sup>3</sup>" is a power, "1990<sup>3</sup>" has a note's number, and "1<sup>st</sup>" and
 * "<sup>14</sup>C" are text. */
static utter_status read_superscript(page *p, const xmlNode *e)
{
    walk *w = &p->walk;
    const buffer *before = &w->out->text;
    const char *raised = e->children && !e->children->next ? text_of(e->children) : "";
    const char *after = e->next ? text_of(e->next) : "";
    const bool is_attached = before->size && (uint8_t)before->data[before->size - 1] > ' ' &&
                             (e->prev || !node_is(e->parent, BLOCKS));
    const bool is_numerator = *after == '/' || strncmp(after, "⁄", strlen("⁄")) == 0;
    if (!is_attached || is_numerator || !*raised) return walk_children(w, e);

    const bool is_negative = *raised == '-' || strncmp(raised, "−", strlen("−")) == 0;
    const bool is_number = isdigit((uint8_t)raised[is_negative ? utf8_length(*raised) : 0]);
    if (is_number && (is_negative || ends_with_base(w->out))) {
        TRY(walk_insert(w, "^"));
        return walk_children(w, e);
    }
    const char *rest = raised;
    while (*rest && unicode_among(unicode_next(&(const char *){ rest }), U"0123456789,-–*†‡[] "))
        unicode_next(&rest);
    return *rest ? walk_children(w, e) : walk_past(w, e);
}

/* ---- Notes ----------------------------------------------------------------------------------- */

bool html_has_body_text(const xmlNode *top)
{
    for (const xmlNode *n = next_node(top, top); n;) {
        if (*words_in(n)) return true;
        const bool is_other =
            n->type == XML_ELEMENT_NODE &&
            (html_is_unread(n) || node_is(n, HTML_HEADINGS) || is_note(n) || is_group_of_notes(n));
        n = is_other ? next_node_outside(top, n) : next_node(top, n);
    }
    return false;
}

static utter_status index_note(void *user, const char *id, const xmlNode *note)
{
    page *p = user;
    json_t *index = json_integer((json_int_t)(p->notes.size / sizeof(xmlNode *)));
    if (!p->note_ids) p->note_ids = json_object();
    if (json_object_set_new_nocheck(p->note_ids, id, index)) return fail_memory();
    return buffer_append(&p->notes, &note, sizeof(xmlNode *));
}

/* A note is read once, however many references it has. */
static utter_status queue_note(page *p, const xmlNode *note)
{
    if (!p->walk.out->reads_notes || note->_private) return UTTER_OK;
    ((xmlNode *)note)->_private = p;
    return buffer_append(&p->due_notes, &note, sizeof(xmlNode *));
}

static utter_status read_note_reference(page *p, const xmlNode *e)
{
    const char *id = strchr(note_link(e), '#');
    const json_t *index = id ? json_object_get(p->note_ids, id + 1) : NULL;
    if (index) TRY(queue_note(p, ((const xmlNode **)p->notes.data)[json_integer_value(index)]));
    return walk_past(&p->walk, e);
}

static utter_status read_due_notes(page *p)
{
    walk *w = &p->walk;
    if (w->is_out_of_order) return UTTER_OK;
    w->is_out_of_order = true;
    for (size_t i = 0; i < p->due_notes.size / sizeof(xmlNode *); i++) {
        TRY(script_end_block(w->out, GAP_PARAGRAPH));
        TRY(walk_children(w, ((const xmlNode **)p->due_notes.data)[i]));
        TRY(script_end_block(w->out, GAP_PARAGRAPH));
    }
    buffer_set_size(&p->due_notes, 0);
    w->is_out_of_order = false;
    return UTTER_OK;
}

static utter_status read_note(page *p, const xmlNode *e)
{
    TRY(queue_note(p, e));
    TRY(walk_past(&p->walk, e));
    return script_ends_block(p->walk.out) ? read_due_notes(p) : UTTER_OK;
}

/* ---- Blocks ---------------------------------------------------------------------------------- */

static utter_status read_block(page *p, const xmlNode *e, text_gap before, text_gap after)
{
    walk *w = &p->walk;
    const int outer_item = p->item;
    const bool outer_keeps_lines = w->keeps_lines;
    const char *start = attribute(e, "start");
    TRY(script_end_block(w->out, before));
    if (node_is(e, "ul ol"))
        p->item = node_is(e, "ul") ? 0 : start ? (uint16_t)strtoul(start, NULL, 10) : 1;
    if (node_is(e, "li") && p->item) w->out->item = p->item++;
    w->keeps_lines |= node_is(e, "pre");
    TRY(walk_children(w, e));
    w->keeps_lines = outer_keeps_lines;
    if (node_is(e, "ul ol")) p->item = outer_item;
    TRY(script_end_block(w->out, after));
    return read_due_notes(p);
}

static utter_status add_comma(walk *w)
{
    TRY(script_add(w->out, CUE_MARK, ','));
    return walk_insert(w, " ");
}

/* A short block of words alone, as editions of verse have for each line. */
static bool may_be_verse_line(const xmlNode *e)
{
    if (!node_is(e, "div") && !(node_is(e, "p") && has_class(e, "l line verse"))) return false;
    size_t size = 0;
    for (const xmlNode *n = e; size <= LONGEST_VERSE_LINE && (n = next_node(e, n));) {
        if (node_is(n, BLOCKS) || node_is(n, MAIN_HEADINGS) || node_is(n, "img")) return false;
        size += strnlen(words_in(n), LONGEST_VERSE_LINE + 1);
    }
    return size && size <= LONGEST_VERSE_LINE && !is_note(e);
}

/* A line runs on into the next with a comma, as at a <br>, and none gets a full stop. */
static utter_status read_verse_line(page *p, const xmlNode *e)
{
    walk *w = &p->walk;
    const bool is_verse = p->next_verse_line == e;
    if (!is_verse) TRY(script_end_block(w->out, GAP_PARAGRAPH));
    TRY(walk_children(w, e));

    const xmlNode *next = e->next;
    while (next && next->type != XML_ELEMENT_NODE && !*words_in(next))
        next = next->next;
    const bool runs_on = !script_ends_sentence(w->out);
    if (may_be_verse_line(next) && (is_verse || runs_on)) {
        p->next_verse_line = next;
        return runs_on ? add_comma(w) : script_end_block(w->out, GAP_SENTENCE);
    }
    if (is_verse) TRY(script_add(w->out, CUE_BREAK, GAP_PARAGRAPH));
    TRY(script_end_block(w->out, GAP_PARAGRAPH));
    return read_due_notes(p);
}

/* ---- Elements -------------------------------------------------------------------------------- */

/* EPUB's ssml:ph. A chapter may be cut off from the element that names the alphabet, and then
 * capitals and ASCII signs show X-SAMPA. */
static const char *publishers_ipa(const xmlNode *e)
{
    const char *phonemes = attribute(e, "ssml:ph");
    if (!phonemes || !*phonemes || strlen(phonemes) > LONGEST_IPA) return NULL;
    for (; e && e->type == XML_ELEMENT_NODE; e = e->parent)
        if (attribute(e, "ssml:alphabet"))
            return strcasecmp(attribute(e, "ssml:alphabet"), "ipa") == 0 ? phonemes : NULL;
    return strpbrk(phonemes, "ABCDEFGHIJKLMNOPQRSTUVWXYZ@{\"%&\\") ? NULL : phonemes;
}

static utter_status read_inline_code(walk *w, const xmlNode *e)
{
    const annotation *outer = w->out->annotation;
    const char *code = e->children && !e->children->next ? text_of(e->children) : "";
    TRY(annotation_of_code(&w->out->annotations, (byte_string){ code, strlen(code) },
                           &w->out->annotation));
    TRY(walk_children(w, e));
    w->out->annotation = outer;
    return UTTER_OK;
}

static utter_status read_element(walk *w, const xmlNode *e)
{
    page *p = (page *)w;
    if (html_is_unread(e)) return walk_past(w, e);
    if (is_note_reference(e)) return read_note_reference(p, e);
    if (!p->notes_are_body && is_note(e)) return read_note(p, e);
    if (!p->notes_are_body && !w->out->reads_notes && is_group_of_notes(e)) return walk_past(w, e);
    if (is_furniture(p, e)) return walk_past(w, e);

    if (node_is(e, "html body")) TRY(walk_note_language(w, e));
    if (node_is(e, MAIN_HEADINGS)) return read_block(p, e, GAP_SECTION, GAP_PARAGRAPH);
    if (may_be_verse_line(e)) return read_verse_line(p, e);
    if (node_is(e, BLOCKS)) return read_block(p, e, GAP_PARAGRAPH, GAP_PARAGRAPH);
    if (node_is(e, ITEMS)) return read_block(p, e, GAP_SENTENCE, GAP_SENTENCE);
    if (node_is(e, "hr")) return script_end_block(w->out, GAP_SECTION);
    if (node_is(e, "img")) return read_picture(p, e);
    if (node_is(e, "math m:math mml:math")) return mathml_read(w, e);
    if (node_is(e, "sup")) return read_superscript(p, e);
    if (node_is(e, "code kbd") && !node_is(e->parent, "pre")) return read_inline_code(w, e);
    if (node_is(e, "switch epub:switch")) return read_switch(w, e);
    if (node_is(e, "br td th")) TRY(add_comma(w));
    const char *ipa = publishers_ipa(e);
    return ipa ? walk_annotated(w, e, SAY_PHONEMES, ipa) : walk_children(w, e);
}

static utter_status read_page(page *p)
{
    p->notes_are_body = !html_has_body_text(p->top);
    if (p->walk.out->reads_notes && !p->notes_are_body) TRY(for_each_note(p->top, index_note, p));
    TRY(walk_children(&p->walk, p->top));
    return read_due_notes(p);
}

static utter_status read_tree(page p)
{
    const utter_status status = read_page(&p);
    json_decref(p.note_ids);
    buffer_free(&p.notes);
    buffer_free(&p.due_notes);
    return status;
}

utter_status html_read_tree(const xmlNode *top, byte_string text, const json_t *rules, script *out)
{
    return read_tree((page){ { read_element, out, .source = text }, top, .rules = rules });
}

utter_status html_read(byte_string text, size_t offset, script *out)
{
    xmlDoc *document;
    TRY(parse_html(text, "the HTML", &document));
    const xmlNode *top = (const xmlNode *)document;
    json_t *rules = NULL;
    utter_status status = css_add_style_elements(&rules, top);
    if (status == UTTER_OK)
        status =
            read_tree((page){ { read_element, out, text, .offset = offset }, top, .rules = rules });
    json_decref(rules);
    xmlFreeDoc(document);
    return status;
}
