/* Word's DOCX (ECMA-376, part 1, chapter 17) to HTML. Its paragraphs are taken one at a time, since
 * Word writes a dozen tags for a few words. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "documents/entities.h"
#include "documents/formats.h"

enum { LIST_LEVELS = 9, DEEPEST_STYLE = 16, LONGEST_LABEL = 64 };

/* What a paragraph or a run has, itself or through its style. */
typedef struct {
    int outline_level; /* from 1; 0 if it is not set, and past 9 for body text */
    int list, list_level;
    bool has_list, is_contents, is_title, is_hidden;
} format;

typedef struct {
    int start, count;
    char kind[16], pattern[LONGEST_LABEL]; /* such as "upperRoman" and "Chapter %1." */
} list_level;

typedef struct {
    list_level levels[LIST_LEVELS];
} list;

typedef struct {
    utter_book *book;
    zip_reader *zip;
    book_page *page;
    buffer main_part, target;
    json_t *styles; /* id -> the id of its base, and the index of its own format */
    buffer formats;
    json_t
        *list_ids; /* "a" or "n" and an abstract or a concrete list's id -> an index in `lists` */
    buffer lists;
    buffer text;        /* the HTML of the paragraph's words */
    json_t *notes;      /* "footnote-ID" or "endnote-ID" -> its HTML */
    buffer due_notes;   /* the HTML of the notes of this paragraph */
    const xmlNode *row; /* of a table, if the last paragraph was in one */
    span contents;      /* the HTML of a table of contents, if the last paragraph was of one */
    bool follows_contents_title;
} docx;

static const char *value_of(const xmlNode *parent, const char *name)
{
    return attribute(child_element(parent, name), "val");
}

static int number_in(const char *text)
{
    return text ? (int)MAX(0, MIN(strtol(text, NULL, 10), 1000000)) : 0;
}

static bool is_on(const xmlNode *parent, const char *name)
{
    const char *value = value_of(parent, name);
    return child_element(parent, name) && (!value || !has_word("0 false off", value));
}

/* ---- Styles ---------------------------------------------------------------------------------- */

static format format_in(const xmlNode *paragraph_properties, const xmlNode *run_properties)
{
    const xmlNode *numbering = child_element(paragraph_properties, "numPr");
    const char *level = value_of(paragraph_properties, "outlineLvl");
    return (format){ .outline_level = level ? number_in(level) + 1 : 0,
                     .list = number_in(value_of(numbering, "numId")),
                     .list_level = MIN(number_in(value_of(numbering, "ilvl")), LIST_LEVELS - 1),
                     .has_list = child_element(numbering, "numId"),
                     .is_hidden = is_on(run_properties, "vanish") };
}

/* Built-in styles keep their English names in every language of Word. */
static utter_status add_style(void *user, const xmlNode *e)
{
    docx *d = user;
    const char *id = attribute(e, "styleId"), *name = value_of(e, "name"),
               *base = value_of(e, "basedOn");
    if (!id || !name) return UTTER_OK;
    format f = format_in(child_element(e, "pPr"), child_element(e, "rPr"));
    if (strncasecmp(name, "heading ", 8) == 0 && number_in(name + 8))
        f.outline_level = number_in(name + 8);
    f.is_contents = strncasecmp(name, "toc ", 4) == 0 || strncasecmp(name, "contents ", 9) == 0;
    f.is_title = strcasecmp(name, "title") == 0;
    json_t *entry = json_pack("[s, I]", base ? base : "", (json_int_t)(d->formats.size / sizeof f));
    if (json_object_set_new_nocheck(d->styles, id, entry)) return fail_memory();
    return buffer_append(&d->formats, &f, sizeof f);
}

static format with_style(const docx *d, format f, const char *id)
{
    const json_t *entry;
    for (int i = 0; id && i < DEEPEST_STYLE && (entry = json_object_get(d->styles, id)); i++) {
        const format *style =
            (const format *)d->formats.data + json_integer_value(json_array_get(entry, 1));
        if (!f.outline_level) f.outline_level = style->outline_level;
        if (!f.has_list) f.list = style->list, f.list_level = MAX(f.list_level, style->list_level);
        f.has_list |= style->has_list;
        f.is_hidden |= style->is_hidden;
        f.is_contents |= style->is_contents && i == 0;
        f.is_title |= style->is_title && i == 0;
        id = json_string_value(json_array_get(entry, 0));
    }
    return f;
}

/* ---- Numbers of headings and items ----------------------------------------------------------- */

static list *find_list(const docx *d, char kind, int id)
{
    char key[16];
    snprintf(key, sizeof key, "%c%d", kind, id);
    const json_t *index = json_object_get(d->list_ids, key);
    return index ? (list *)d->lists.data + json_integer_value(index) : NULL;
}

static utter_status name_list(docx *d, char kind, int id, size_t index)
{
    char key[16];
    snprintf(key, sizeof key, "%c%d", kind, id);
    return json_object_set_new(d->list_ids, key, json_integer((json_int_t)index)) ? fail_memory()
                                                                                  : UTTER_OK;
}

static void copy_value(const xmlNode *e, const char *name, char *out, size_t size)
{
    const char *value = value_of(e, name);
    if (value && strlen(value) < size) memcpy(out, value, strlen(value) + 1);
}

/* Concrete lists share their abstract list's counts, unless they restart them. */
static utter_status add_list(void *user, const xmlNode *e)
{
    docx *d = user;
    const bool is_abstract = node_is(e, "abstractNum");
    const int id = number_in(attribute(e, is_abstract ? "abstractNumId" : "numId"));
    const list *base =
        is_abstract ? NULL : find_list(d, 'a', number_in(value_of(e, "abstractNumId")));
    if (base && !child_element(e, "lvlOverride"))
        return name_list(d, 'n', id, (size_t)(base - (list *)d->lists.data));
    if (d->lists.size >= MOST_DOCUMENT_BYTES) return UTTER_OK;
    list own = base ? *base : (list){ 0 };
    for (const xmlNode *n = e; (n = next_element(e, n, "lvl lvlOverride"));) {
        list_level *level = &own.levels[MIN(number_in(attribute(n, "ilvl")), LIST_LEVELS - 1)];
        const char *start = value_of(n, "start startOverride");
        if (start) level->start = number_in(start);
        copy_value(n, "numFmt", level->kind, sizeof level->kind);
        copy_value(n, "lvlText", level->pattern, sizeof level->pattern);
    }
    TRY(name_list(d, is_abstract ? 'a' : 'n', id, d->lists.size / sizeof own));
    return buffer_append(&d->lists, &own, sizeof own);
}

/* Such as "Chapter 2: " or "b: ". Roman numerals are written as the numbers that they are said as.
 */
static utter_status write_number(docx *d, format f, buffer *out)
{
    list *l = f.list ? find_list(d, 'n', f.list) : NULL;
    if (!l) return UTTER_OK;
    list_level *own = &l->levels[f.list_level];
    own->count++;
    for (list_level *inner = own + 1; inner < l->levels + LIST_LEVELS; inner++)
        inner->count = 0;
    if (has_word("bullet none", own->kind) || !strchr(own->pattern, '%')) return UTTER_OK;
    for (const char *p = own->pattern; *p && p[strspn(p, ".:) ")]; p++) {
        if (*p != '%' || p[1] < '1' || p[1] > '9') {
            if (*p != '(') TRY(append_escaped(out, (byte_string){ p, 1 }));
            continue;
        }
        const list_level *level = &l->levels[*++p - '1'];
        const int number = level->start + MAX(level->count, 1) - 1;
        const bool is_letter = string_ends_with(level->kind, "Letter") && number >= 1;
        TRY(is_letter ? buffer_printf(out, "%c", 'A' + (number - 1) % 26)
                      : buffer_printf(out, "%d", number));
    }
    return buffer_printf(out, ": ");
}

/* ---- Paragraphs ------------------------------------------------------------------------------ */

static utter_status write_text(buffer *out, const char *text)
{
    return append_escaped(out, (byte_string){ text, strlen(text) });
}

static utter_status write_reference(docx *d, const xmlNode *e)
{
    const char *kind = node_is(e, "footnoteReference") ? "footnote" : "endnote";
    char id[32];
    snprintf(id, sizeof id, "%s-%d", kind, number_in(attribute(e, "id")));
    const char *note = json_string_value(json_object_get(d->notes, id));
    if (!note) return UTTER_OK;
    TRY(buffer_printf(&d->text, "<a role=\"doc-noteref\" href=\"#%s\"></a>", id));
    TRY(buffer_printf(&d->due_notes, "<aside role=\"doc-footnote\" id=\"%s\">%s</aside>\n", id,
                      note));
    json_object_del(d->notes, id);
    return UTTER_OK;
}

/* A text box comes twice, the second time as a Fallback. Deleted text has its own element. */
static utter_status write_content(docx *d, const xmlNode *parent)
{
    buffer *out = &d->text;
    for (const xmlNode *e = parent->children; e; e = e->next) {
        if (e->type != XML_ELEMENT_NODE || node_is(e, "pPr rPr del moveFrom Fallback rt")) continue;
        const xmlNode *look = node_is(e, "r") ? child_element(e, "rPr") : NULL;
        if (look && with_style(d, format_in(NULL, look), value_of(look, "rStyle")).is_hidden)
            continue;
        const bool is_raised =
            has_word(value_of(look, "vertAlign"), "superscript") && child_element(e, "t");
        if (node_is(e, "t") && e->children) TRY(write_text(out, text_of(e->children)));
        if (node_is(e, "tab ptab")) TRY(write_text(out, " "));
        if (node_is(e, "noBreakHyphen")) TRY(write_text(out, "-"));
        if (node_is(e, "br cr p") && out->size)
            TRY(buffer_printf(out, attribute(e, "type") ? " " : "<br>"));
        if (node_is(e, "footnoteReference endnoteReference")) TRY(write_reference(d, e));
        if (is_raised) TRY(buffer_printf(out, "<sup>"));
        TRY(write_content(d, e));
        if (is_raised) TRY(buffer_printf(out, "</sup>"));
        if (node_is(e, "txbxContent")) TRY(buffer_printf(out, "<br>"));
    }
    return UTTER_OK;
}

static utter_status add_note(void *user, const xmlNode *e)
{
    docx *d = user;
    char id[32];
    snprintf(id, sizeof id, "%s-%d", (const char *)e->name, number_in(attribute(e, "id")));
    TRY(write_content(d, e));
    const int error =
        d->text.size && json_object_set_new(d->notes, id, json_string_nocheck(d->text.data));
    buffer_set_size(&d->text, 0);
    return error ? fail_memory() : UTTER_OK;
}

static const xmlNode *row_of(const xmlNode *e)
{
    while (e && !node_is(e, "tr"))
        e = e->parent;
    return e;
}

/* A row is read as one sentence, with a comma for each cell. */
static utter_status move_to_row(docx *d, const xmlNode *row)
{
    buffer *html = &d->page->html;
    if (row != d->row && d->row) TRY(buffer_printf(html, row ? "</tr>\n" : "</tr></table>\n"));
    if (row != d->row && row) TRY(buffer_printf(html, d->row ? "<tr>" : "<table><tr>"));
    d->row = row;
    return UTTER_OK;
}

static utter_status end_contents(docx *d)
{
    const span range = d->contents;
    d->contents.end = 0;
    return range.end ? buffer_append(&d->page->contents, &range, sizeof range) : UTTER_OK;
}

static utter_status add_paragraph(void *user, const xmlNode *e)
{
    docx *d = user;
    buffer *html = &d->page->html;
    const xmlNode *look = child_element(e, "pPr");
    const format f = with_style(d, format_in(look, NULL), value_of(look, "pStyle"));
    if (!f.is_hidden) TRY(write_content(d, e));
    const char *drop_capital = attribute(child_element(look, "framePr"), "dropCap");
    if (!d->text.size || (drop_capital && strcmp(drop_capital, "none") != 0)) return UTTER_OK;

    const int level = f.is_title ? 1 : f.outline_level > 9 || f.is_contents ? 0 : f.outline_level;
    TRY(move_to_row(d, level ? NULL : row_of(e)));
    if (!f.is_contents) TRY(end_contents(d));
    if (!d->contents.end && !(f.is_contents && d->follows_contents_title))
        d->contents.start = html->size;
    d->follows_contents_title = title_parse(d->text.data).kind == TITLE_CONTENTS;
    char tag[4] = "p";
    if (level || d->row)
        snprintf(tag, sizeof tag, level ? "h%d" : "td", MIN(level + !f.is_title, 6));
    TRY(buffer_printf(html, "<%s>", tag));
    TRY(write_number(d, f, html));
    TRY(buffer_printf(html, "%s</%s>\n%s", d->text.data, tag, buffer_text(&d->due_notes)));
    if (f.is_contents) d->contents.end = html->size;
    buffer_set_size(&d->text, 0);
    buffer_set_size(&d->due_notes, 0);
    return book_check_size(d->book, html->size);
}

/* ---- Parts ----------------------------------------------------------------------------------- */

/* Sets d->target to the part of this type that the part `from` refers to, or to "". */
static utter_status find_part(docx *d, const char *from, const char *type)
{
    buffer_set_size(&d->target, 0);
    TRY(buffer_printf(&d->target, "%.*s_rels/%s.rels", (int)(base_name(from) - from), from,
                      base_name(from)));
    xmlDoc *document = NULL;
    if (zip_reader_has(d->zip, d->target.data))
        TRY(zip_reader_load_tree(d->zip, d->target.data, false, &document));
    buffer_set_size(&d->target, 0);
    const xmlNode *top = (const xmlNode *)document, *e = top;
    while ((e = next_element(top, e, "Relationship")) &&
           !(attribute(e, "Target") && attribute(e, "Type") &&
             string_ends_with(attribute(e, "Type"), type)))
        continue;
    const utter_status status =
        e ? follow_link(from, attribute(e, "Target"), &d->target) : UTTER_OK;
    xmlFreeDoc(document);
    if (status == UTTER_OK && !zip_reader_has(d->zip, d->target.data))
        buffer_set_size(&d->target, 0);
    return status;
}

static utter_status read_elements(docx *d, const char *part, const char *element, element_fn *use)
{
    TRY(zip_reader_load_large_text(d->zip, part, MOST_BOOK_BYTES));
    const byte_string text = { buffer_text(&d->zip->member), d->zip->member.size };
    const utter_status status = parse_xml_elements(text, part, element, use, d);
    return status == UTTER_EFORMAT
               ? fail(status, "%s is damaged: %s", d->zip->path, utter_last_error())
               : status;
}

static utter_status read_part(docx *d, const char *type, const char *element, element_fn *use)
{
    TRY(find_part(d, d->main_part.data, type));
    return d->target.size ? read_elements(d, d->target.data, element, use) : UTTER_OK;
}

static utter_status take_properties(void *user, const xmlNode *e)
{
    utter_book *book = ((docx *)user)->book;
    TRY(append_words(child_element(e, "title"), TITLE_BYTES, &book->title));
    return append_words(child_element(e, "creator"), TITLE_BYTES, &book->author);
}

/* The language in the properties is that of the author's computer, so it is not taken. */
static utter_status read_parts(docx *d)
{
    if (!d->styles || !d->list_ids || !d->notes) return fail_memory();
    TRY(find_part(d, "", "/officeDocument"));
    if (!d->target.size) return fail_book(d->zip, "%s", "it lacks its main document");
    if (strncmp(d->target.data, "xl/", 3) == 0 || strncmp(d->target.data, "ppt/", 4) == 0)
        return fail(UTTER_EUNSUPPORTED, "%s is a spreadsheet or a presentation; export it as PDF",
                    d->zip->path);
    TRY(buffer_printf(&d->main_part, "%s", d->target.data));
    TRY(find_part(d, "", "/core-properties"));
    if (d->target.size) TRY(read_elements(d, d->target.data, "coreProperties", take_properties));
    TRY(read_part(d, "/styles", "style", add_style));
    TRY(read_part(d, "/numbering", "abstractNum", add_list));
    TRY(read_part(d, "/numbering", "num", add_list));
    TRY(read_part(d, "/footnotes", "footnote", add_note));
    TRY(read_part(d, "/endnotes", "endnote", add_note));
    TRY(read_elements(d, d->main_part.data, "p", add_paragraph));
    TRY(move_to_row(d, NULL));
    return end_contents(d);
}

utter_status docx_to_html(utter_book *book, zip_reader *zip, book_page *page)
{
    docx d = {
        book, zip, page, .styles = json_object(), .list_ids = json_object(), .notes = json_object()
    };
    const utter_status status = read_parts(&d);
    json_decref(d.styles);
    json_decref(d.list_ids);
    json_decref(d.notes);
    buffer *const owned[] = {
        &d.main_part, &d.target, &d.formats, &d.lists, &d.text, &d.due_notes
    };
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        buffer_free(owned[i]);
    return status;
}
