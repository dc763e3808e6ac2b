#include "documents/tree.h"

#include <libxml/HTMLparser.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>

enum { QUIETLY = XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING, LONGEST_ENTITY = 32 };

/* ---- Parsing --------------------------------------------------------------------------------- */

/* A few errors, such as bytes that do not fit a declared encoding, would go to stderr whatever the
 * options. The handler belongs to the thread. */
static void ignore_error(void *user, const char *format, ...)
{
    (void)user, (void)format;
}

static utter_status refuse(xmlParserCtxt *parser, const char *name)
{
    const xmlError *error = xmlCtxtGetLastError(parser);
    if (!error || !error->message) return fail_memory();
    if (strstr(error->message, "depth") || strstr(error->message, "huge"))
        return fail(UTTER_ELIMIT,
                    "%s has elements nested more than 256 deep, or 10 MB of text in "
                    "one; simplify it",
                    name);
    if (error->code == XML_ERR_NO_MEMORY) return fail_memory();
    return fail(UTTER_EFORMAT, "line %d of %s is not well-formed XML (%.*s); correct it",
                error->line, name, (int)MIN(strcspn(error->message, "\n"), 200), error->message);
}

static utter_status parse(byte_string text, bool is_html, bool may_declare, const char *name,
                          xmlDoc **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    *out = NULL;
    xmlParserCtxt *parser = is_html ? htmlNewParserCtxt() : xmlNewParserCtxt();
    if (!parser) return fail_memory();

    const xmlGenericErrorFunc hosts_handler = xmlGenericError;
    void *hosts_user = xmlGenericErrorContext;
    xmlSetGenericErrorFunc(NULL, ignore_error);
    const size_t mark = byte_order_mark_size(text);
    if (text.size == mark)
        text = (byte_string){ "    ", mark + 1 }; /* It refuses nothing at all. */
    *out = (is_html ? htmlCtxtReadMemory : xmlCtxtReadMemory)(
        parser, text.data + mark, (int)(text.size - mark), NULL, may_declare ? NULL : "UTF-8",
        QUIETLY | (may_declare ? 0 : XML_PARSE_IGNORE_ENC));
    xmlSetGenericErrorFunc(hosts_user, hosts_handler);

    const utter_status status = *out && !parser->disableSAX ? UTTER_OK : refuse(parser, name);
    xmlFreeParserCtxt(parser);
    if (status != UTTER_OK) xmlFreeDoc(*out), *out = NULL;
    return status;
}

utter_status parse_xml(byte_string text, bool may_declare, const char *name, xmlDoc **out)
{
    return parse(text, false, may_declare, name, out);
}

utter_status parse_html(byte_string text, const char *name, xmlDoc **out)
{
    return parse(text, true, false, name, out);
}

/* ---- Looking things up ----------------------------------------------------------------------- */

bool has_word(const char *list, const char *word)
{
    const size_t length = strlen(word);
    for (const char *p = list; p && length && (p = strstr(p, word)); p++)
        if ((p == list || (uint8_t)p[-1] <= ' ') && (uint8_t)p[length] <= ' ') return true;
    return false;
}

bool node_is(const xmlNode *node, const char *names)
{
    return node && node->type == XML_ELEMENT_NODE && has_word(names, (const char *)node->name);
}

const char *attribute(const xmlNode *node, const char *name)
{
    for (const xmlAttr *a = node ? node->properties : NULL; a; a = a->next) {
        if (strcmp((const char *)a->name, name) != 0) continue;
        const bool has_text =
            a->children && a->children->type == XML_TEXT_NODE && a->children->content;
        return has_text ? (const char *)a->children->content : "";
    }
    return NULL;
}

static const xmlNode *next_node(const xmlNode *top, const xmlNode *node)
{
    if (node->children && (node == top || node->type == XML_ELEMENT_NODE)) return node->children;
    while (node != top && !node->next)
        node = node->parent;
    return node == top ? NULL : node->next;
}

const xmlNode *next_element(const xmlNode *top, const xmlNode *after, const char *names)
{
    while (after && (after = next_node(top, after)) && !node_is(after, names))
        continue;
    return after;
}

static const char *text_of(const xmlNode *node)
{
    const bool is_text = node->type == XML_TEXT_NODE || node->type == XML_CDATA_SECTION_NODE;
    return is_text && node->content ? (const char *)node->content : "";
}

utter_status append_words(const xmlNode *node, size_t most, buffer *out)
{
    const size_t start = out->size;
    bool spaced = false;
    for (const xmlNode *n = node; n; n = next_node(node, n)) {
        spaced |= node_is(n, "br p div");
        for (const char *p = text_of(n); *p;) {
            const UChar32 c = unicode_next(&p);
            const bool is_space = u_isUWhiteSpace(c) || u_iscntrl(c);
            if (out->size - start >= (spaced ? most : 2 * most)) return UTTER_OK;
            if (!is_space && spaced && out->size > start) TRY(buffer_append(out, " ", 1));
            if (!is_space) TRY(unicode_append(out, c));
            spaced = is_space;
        }
    }
    return UTTER_OK;
}

/* ---- Finding text in the source -------------------------------------------------------------- */

static bool is_at(const walk *w, const char *text)
{
    return w->source.size - w->at >= strlen(text) &&
           strncasecmp(w->source.data + w->at, text, strlen(text)) == 0;
}

static void skip_through(walk *w, const char *ending)
{
    while (w->at < w->source.size && !is_at(w, ending))
        w->at++;
    w->at = MIN(w->at + strlen(ending), w->source.size);
}

static void skip_tag(walk *w)
{
    const char *content_end = is_at(w, "<script")  ? "</script>"
                              : is_at(w, "<style") ? "</style>"
                                                   : NULL;
    const char *text = w->source.data;
    while (++w->at < w->source.size && text[w->at] != '>')
        if (is_at(w, "=\"") || is_at(w, "='")) {
            w->at += 2;
            skip_through(w, text[w->at - 1] == '"' ? "\"" : "'");
            w->at--;
        }
    skip_through(w, ">");
    if (content_end && text[w->at - 2] != '/') skip_through(w, content_end);
}

static bool skip_markup(walk *w)
{
    const char *p = w->source.data + w->at;
    if (*p != '<' || w->at + 1 == w->source.size) return false;
    if (is_at(w, "<!--"))
        skip_through(w, "-->");
    else if (is_at(w, "<![CDATA["))
        w->at += strlen("<![CDATA[");
    else if (u_isalpha((uint8_t)p[1]) || strchr("/!?", p[1]))
        skip_tag(w);
    else
        return false;
    return true;
}

/* 0 if none starts here. One that the parser does not know stays as it is written. */
static size_t entity_size(const walk *w, byte_string character)
{
    if (!is_at(w, "&") || (*character.data == '&' && !is_at(w, "&amp;") && !is_at(w, "&#")))
        return 0;
    const char *p = w->source.data + w->at;
    const char *end = memchr(p, ';', MIN(w->source.size - w->at, LONGEST_ENTITY));
    return end ? (size_t)(end + 1 - p) : 1;
}

static span locate(walk *w, byte_string character)
{
    size_t size = 0;
    while (w->at < w->source.size) {
        if (skip_markup(w)) continue;
        if ((size = entity_size(w, character))) break;
        if (w->source.size - w->at >= character.size &&
            memcmp(w->source.data + w->at, character.data, character.size) == 0)
            size = character.size;
        if (size || (uint8_t)*character.data <= ' ') break; /* Parsers make up white space. */
        w->at++;
    }
    w->at += size;
    return (span){ w->offset + w->at - size, w->offset + w->at };
}

/* As in browsers, "&#146;" and its neighbours are Windows' punctuation and not controls. */
static byte_string as_meant(byte_string character)
{
    static const char *const marks[] = { "‘", "’", "“", "”", "•", "–", "—" };
    const size_t index = character.size == 2 && *character.data == '\xC2'
                             ? (uint8_t)character.data[1] - 145u
                             : SIZE_MAX;
    return index < COUNT_OF(marks) ? (byte_string){ marks[index], strlen(marks[index]) }
                                   : character;
}

static utter_status walk_text(walk *w, const char *text)
{
    for (const char *end = text + strlen(text); text < end; text += utf8_length(*text)) {
        const byte_string character = { text, utf8_length(*text) };
        if (character.size > (size_t)(end - text)) break;
        const span source = locate(w, character);
        if (w->is_muted) continue;
        TRY(w->keeps_lines && *text == '\n' ? script_end_block(w->out, GAP_SENTENCE)
                                            : script_add_text(w->out, as_meant(character), source));
    }
    return UTTER_OK;
}

utter_status walk_children(walk *w, const xmlNode *parent)
{
    if (node_is(parent, "script style")) return UTTER_OK; /* skip_tag() passes over their text. */
    for (const xmlNode *n = parent->children; n; n = n->next) {
        if (n->type == XML_ENTITY_REF_NODE)
            return fail(UTTER_EFORMAT, "the entity &%.32s; is not expanded; write its text instead",
                        (const char *)n->name);
        if (n->type != XML_ELEMENT_NODE)
            TRY(walk_text(w, text_of(n)));
        else
            TRY(w->is_muted ? walk_children(w, n) : w->read_element(w, n));
    }
    return UTTER_OK;
}

utter_status walk_past(walk *w, const xmlNode *parent)
{
    w->is_muted = true;
    const utter_status status = walk_children(w, parent);
    w->is_muted = false;
    return status;
}

utter_status walk_insert(walk *w, const char *text)
{
    const size_t at = w->offset + w->at;
    return script_add_text(w->out, (byte_string){ text, strlen(text) }, (span){ at, at });
}
