#include <stdlib.h>
#include <string.h>

#include "documents/walk.h"

static const char UNREAD[] = "head script style template noscript nav svg rt rp button select "
                             "iframe audio video annotation annotation-xml";
static const char BLOCKS[] = "p div section article aside header footer main blockquote figure "
                             "figcaption caption address details summary table ul ol dl pre center "
                             "h4 h5 h6";
static const char HEADINGS[] = "h1 h2 h3";
static const char LINES[] = "li dt dd tr";

/* What a reader's eye would pass over: page numbers, the numbers of notes, and links to headings.
 */
static bool is_furniture(const xmlNode *e)
{
    static const char *const signs[][2] = {
        { "aria-hidden", "true" },     { "epub:type", "pagebreak" }, { "epub:type", "noteref" },
        { "role", "doc-pagebreak" },   { "role", "doc-noteref" },    { "role", "navigation" },
        { "class", "pagenum" },        { "class", "fnanchor" },      { "class", "headerlink" },
        { "class", "mw-editsection" },
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (has_word(attribute(e, signs[i][0]), signs[i][1])) return true;
    return attribute(e, "hidden") || (node_is(e, "sup") && next_element(e, e, "a")) ||
           (node_is(e, "sup") && node_is(e->parent, "a"));
}

/* A picture of one letter is a chapter's drop capital, and joins its word. */
static utter_status read_picture(walk *w, const char *description)
{
    if (!description || !*description) return UTTER_OK;
    const char *space = description[utf8_length(*description)] ? " " : "";
    const bool had_sound = w->out->has_sound;
    TRY(walk_insert(w, space));
    TRY(walk_insert(w, description));
    w->out->has_sound = had_sound; /* A cover is no chapter. */
    return walk_insert(w, space);
}

/* "10<sup>3</sup>" and "km<sup>2</sup>", but not "1<sup>st</sup>". */
static bool is_power(const xmlNode *e)
{
    if (!node_is(e, "sup") || !xmlNodeIsText(e->prev) || !xmlNodeIsText(e->children)) return false;
    const int length = xmlStrlen(e->prev->content);
    return length && strchr("0123456789mx", e->prev->content[length - 1]) &&
           strspn((const char *)e->children->content, "-0123456789") > 0;
}

typedef struct {
    walk walk;
    int item; /* the number of the next in the innermost list, or 0 if it has none */
} page;

static utter_status read_block(walk *w, const xmlNode *e, text_gap before, text_gap after)
{
    page *p = (page *)w;
    const page outer = *p;
    const char *start = attribute(e, "start");
    TRY(script_end_block(w->out, before));
    if (node_is(e, "ul ol"))
        p->item = node_is(e, "ul") ? 0 : start ? (uint16_t)strtoul(start, NULL, 10) : 1;
    if (node_is(e, "li") && p->item) w->out->item = p->item++;
    w->keeps_lines |= node_is(e, "pre");
    TRY(walk_children(w, e));
    w->keeps_lines = outer.walk.keeps_lines;
    if (node_is(e, "ul ol")) p->item = outer.item;
    return script_end_block(w->out, after);
}

static utter_status read_element(walk *w, const xmlNode *e)
{
    if (node_is(e, UNREAD) || is_furniture(e)) return walk_past(w, e);
    if (node_is(e, HEADINGS)) return read_block(w, e, GAP_SECTION, GAP_PARAGRAPH);
    if (node_is(e, BLOCKS)) return read_block(w, e, GAP_PARAGRAPH, GAP_PARAGRAPH);
    if (node_is(e, LINES)) return read_block(w, e, GAP_SENTENCE, GAP_SENTENCE);
    if (node_is(e, "hr")) return script_end_block(w->out, GAP_SECTION);
    if (node_is(e, "img")) return read_picture(w, attribute(e, "alt"));
    if (node_is(e, "br td th")) {
        TRY(script_add(w->out, CUE_MARK, ','));
        TRY(walk_insert(w, " "));
    }
    if (is_power(e)) TRY(walk_insert(w, "^"));
    return walk_children(w, e);
}

utter_status html_read(byte_string text, size_t offset, script *out)
{
    xmlDoc *document;
    TRY(parse_html(text, "the HTML", &document));
    page p = { .walk = { read_element, out, text, .offset = offset } };
    const utter_status status = walk_children(&p.walk, (const xmlNode *)document);
    xmlFreeDoc(document);
    return status;
}
