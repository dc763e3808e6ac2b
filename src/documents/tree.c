#include "documents/tree.h"

#include <libxml/HTMLparser.h>
#include <pthread.h>
#include <string.h>

enum { QUIETLY = XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING };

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

const char *text_of(const xmlNode *node)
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
