#include "documents/tree.h"

#include <libxml/HTMLparser.h>
#include <libxml/SAX2.h>
#include <pthread.h>
#include <string.h>

#include "documents/entities.h"

enum { QUIETLY = XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING };

/* A tag takes about 300 bytes of the tree. libxml2 compares each attribute, name space or declared
 * value with all those before it. */
enum { MOST_TAGS = 500000, MOST_ATTRIBUTES = 256, MOST_DECLARED_BYTES = 16 << 10 };

/* ---- Limits ---------------------------------------------------------------------------------- */

typedef struct {
    xmlParserCtxt *parser;
    byte_string text;
    const char *name;
    size_t given;          /* bytes of the text */
    size_t tags;           /* with their attributes */
    first_failure failure; /* After it, the parser gets no more text. */

    const char *element; /* If not NULL, this and the rest are for parse_xml_elements(). */
    element_fn *use;
    void *user;
    size_t open_elements, tags_outside;
} parsing;

static utter_status refuse(const parsing *p)
{
    const xmlError *error = xmlCtxtGetLastError(p->parser);
    if (!error || !error->message) return fail_memory();
    if (strstr(error->message, "depth") || strcasestr(error->message, "huge"))
        return fail(UTTER_ELIMIT,
                    "%s has elements nested more than 256 deep, or 10 MB of text in "
                    "one; simplify it",
                    p->name);
    if (error->code == XML_ERR_NO_MEMORY) return fail_memory();
    return fail(UTTER_EFORMAT, "line %d of %s is not well-formed XML (%.*s); correct it",
                error->line, p->name, (int)MIN(strcspn(error->message, "\n"), 200), error->message);
}

static utter_status check_counts(const parsing *p, int attributes)
{
    if (attributes > MOST_ATTRIBUTES || p->parser->nsNr / 2 > MOST_ATTRIBUTES)
        return fail(UTTER_ELIMIT,
                    "%s has a tag with more than %d attributes or name spaces; simplify it",
                    p->name, MOST_ATTRIBUTES);
    if (p->tags <= MOST_TAGS) return UTTER_OK;
    return fail(UTTER_ELIMIT, "%s has more than %d tags and attributes; split it", p->name,
                MOST_TAGS);
}

static utter_status refuse_declarations(const parsing *p)
{
    return fail(UTTER_ELIMIT,
                "the DOCTYPE of %s declares an attribute's default, or goes on past %d KiB; "
                "remove what it has between [ and ]",
                p->name, MOST_DECLARED_BYTES >> 10);
}

/* The parser reports a tag or a declaration only once it has read all of it, and reads on after a
 * fatal error. So its state is checked whenever it asks for text, which is every 4 kB. */
static utter_status check_progress(const parsing *p)
{
    enum { MOST_SLOTS = 20 }; /* Its list has up to 5 for an attribute, and room to grow. */
    if (p->parser->disableSAX) return refuse(p);
    if (p->parser->inSubset && p->given > MOST_DECLARED_BYTES) return refuse_declarations(p);
    return check_counts(p, p->parser->maxatts / MOST_SLOTS);
}

static int give_text(void *user, char *out, int most)
{
    parsing *p = user;
    if (p->failure.status != UTTER_OK || keep_failure(&p->failure, check_progress(p)) != UTTER_OK)
        return 0;
    const size_t size = MIN((size_t)most, p->text.size - p->given);
    memcpy(out, p->text.data + p->given, size);
    p->given += size;
    return (int)size;
}

static parsing *parsing_of(void *parser)
{
    return ((xmlParserCtxt *)parser)->_private;
}

static void count_tag(void *parser, int attributes)
{
    parsing *p = parsing_of(parser);
    p->tags += 1 + (size_t)attributes;
    keep_failure(&p->failure, check_counts(p, attributes));
}

static void on_html_tag(void *parser, const xmlChar *name, const xmlChar **pairs)
{
    int count = 0;
    while (pairs && pairs[2 * count])
        count++;
    count_tag(parser, count);
    xmlSAX2StartElement(parser, name, pairs);
}

static void on_xml_tag(void *parser, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                       int space_count, const xmlChar **spaces, int count, int defaults,
                       const xmlChar **attributes)
{
    parsing *p = parsing_of(parser);
    if (p->element && xmlStrEqual(name, BAD_CAST p->element) && !p->open_elements++)
        p->tags_outside = p->tags;
    count_tag(parser, space_count + count);
    xmlSAX2StartElementNs(parser, name, prefix, uri, space_count, spaces, count, defaults,
                          attributes);
}

/* The emptied element stays, since libxml2 may not be left with text as the last node. */
static void on_xml_end(void *parser, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri)
{
    parsing *p = parsing_of(parser);
    xmlNode *ended = p->parser->node;
    xmlSAX2EndElementNs(parser, name, prefix, uri);
    if (!ended || !xmlStrEqual(name, BAD_CAST p->element) || --p->open_elements) return;
    if (p->failure.status == UTTER_OK) keep_failure(&p->failure, p->use(p->user, ended));
    xmlFreeNodeList(ended->children);
    xmlFreePropList(ended->properties);
    ended->children = ended->last = NULL;
    ended->properties = NULL;
    p->tags = p->tags_outside + 1;
}

static void on_entity(void *parser, const xmlChar *name)
{
    count_tag(parser, 0);
    xmlSAX2Reference(parser, name);
}

/* A default would be compared and copied at each such tag. */
static void on_declared_attribute(void *parser, const xmlChar *element, const xmlChar *name,
                                  int type, int use, const xmlChar *value, xmlEnumeration *choices)
{
    (void)element, (void)name, (void)type, (void)use;
    parsing *p = parsing_of(parser);
    if (value) keep_failure(&p->failure, refuse_declarations(p));
    xmlFreeEnumeration(choices);
}

/* What is neither a tag nor text gets no node, and so needs no limit. */
static void watch(parsing *p, bool is_html)
{
    xmlSAXHandler *handler = p->parser->sax;
    p->parser->_private = p;
    if (is_html)
        handler->startElement = on_html_tag;
    else
        handler->startElementNs = on_xml_tag;
    if (p->element) handler->endElementNs = on_xml_end;
    handler->reference = on_entity;
    handler->attributeDecl = on_declared_attribute;
    handler->getParameterEntity = NULL;
    handler->comment = NULL;
    handler->processingInstruction = NULL;
    handler->cdataBlock = xmlSAX2Characters;
}

/* ---- Parsing --------------------------------------------------------------------------------- */

/* A few errors, such as bytes that do not fit a declared encoding, would go to stderr whatever the
 * options. The handler belongs to the thread. */
static void ignore_error(void *user, const char *format, ...)
{
    (void)user, (void)format;
}

static utter_status parse(parsing p, bool is_html, xmlDoc **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    *out = NULL;
    if (!(p.parser = is_html ? htmlNewParserCtxt() : xmlNewParserCtxt())) return fail_memory();
    p.given = byte_order_mark_size(p.text);
    if (p.given == p.text.size)
        p.text = (byte_string){ "    ", p.given + 1 }; /* It needs a byte. */
    watch(&p, is_html);

    const xmlGenericErrorFunc hosts_handler = xmlGenericError;
    void *hosts_user = xmlGenericErrorContext;
    xmlSetGenericErrorFunc(NULL, ignore_error);
    *out = (is_html ? htmlCtxtReadIO : xmlCtxtReadIO)(p.parser, give_text, NULL, &p, NULL, "UTF-8",
                                                      QUIETLY | XML_PARSE_IGNORE_ENC);
    xmlSetGenericErrorFunc(hosts_user, hosts_handler);

    if (!*out || p.parser->disableSAX) keep_failure(&p.failure, refuse(&p));
    xmlFreeParserCtxt(p.parser);
    if (p.failure.status != UTTER_OK) xmlFreeDoc(*out), *out = NULL;
    return kept_failure(&p.failure);
}

utter_status parse_xml(byte_string text, const char *name, xmlDoc **out)
{
    return parse((parsing){ .text = text, .name = name }, false, out);
}

utter_status parse_xml_elements(byte_string text, const char *name, const char *element,
                                element_fn *use, void *user)
{
    xmlDoc *document;
    TRY(parse((parsing){ .text = text, .name = name, .element = element, .use = use, .user = user },
              false, &document));
    xmlFreeDoc(document);
    return UTTER_OK;
}

utter_status parse_html(byte_string text, const char *name, xmlDoc **out)
{
    *out = NULL;
    buffer mended = { 0 };
    utter_status status = UTTER_OK;
    if (memmem(text.data, text.size, "<![", 3)) {
        status = append_without_marked_sections(&mended, text);
        text = (byte_string){ buffer_text(&mended), mended.size };
    }
    if (status == UTTER_OK) status = parse((parsing){ .text = text, .name = name }, true, out);
    buffer_free(&mended);
    return status;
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
    if (!node || node->type != XML_ELEMENT_NODE) return NULL;
    for (const xmlAttr *a = node->properties; a; a = a->next) {
        if (strcmp((const char *)a->name, name) != 0) continue;
        const bool has_text =
            a->children && a->children->type == XML_TEXT_NODE && a->children->content;
        return has_text ? (const char *)a->children->content : "";
    }
    return NULL;
}

/* Whether a word of `list`, which may be NULL, is the prefix and then one of `names`. */
static bool lists_one_of(const char *list, const char *prefix, const char *names)
{
    const size_t skipped = strlen(prefix);
    for (size_t size; list && *(list += strspn(list, " \t\r\n")); list += size) {
        char word[32];
        size = strcspn(list, " \t\r\n");
        if (size >= sizeof word || strncmp(list, prefix, skipped) != 0) continue;
        memcpy(word, list, size);
        word[size] = '\0';
        if (has_word(names, word + skipped)) return true;
    }
    return false;
}

bool has_class(const xmlNode *e, const char *names)
{
    return lists_one_of(attribute(e, "class"), "", names);
}

bool has_role(const xmlNode *e, const char *names)
{
    return lists_one_of(attribute(e, "epub:type"), "", names) ||
           lists_one_of(attribute(e, "role"), "doc-", names);
}

const xmlNode *child_element(const xmlNode *parent, const char *names)
{
    const xmlNode *n = parent ? parent->children : NULL;
    while (n && !node_is(n, names))
        n = n->next;
    return n;
}

const xmlNode *next_node_outside(const xmlNode *top, const xmlNode *after)
{
    while (after != top && !after->next)
        after = after->parent;
    return after == top ? NULL : after->next;
}

const xmlNode *next_node(const xmlNode *top, const xmlNode *after)
{
    const bool enters = after->children && (after == top || after->type == XML_ELEMENT_NODE);
    return enters ? after->children : next_node_outside(top, after);
}

const xmlNode *next_element(const xmlNode *top, const xmlNode *after, const char *names)
{
    while (after && (after = next_node(top, after)) &&
           !(names ? node_is(after, names) : after->type == XML_ELEMENT_NODE))
        continue;
    return after;
}

const char *text_of(const xmlNode *node)
{
    return node->type == XML_TEXT_NODE && node->content ? (const char *)node->content : "";
}

const char *words_in(const xmlNode *node)
{
    return text_of(node) + strspn(text_of(node), " \t\r\n");
}

utter_status append_words_without(const xmlNode *node, bool (*is_skipped)(const xmlNode *e),
                                  size_t most, buffer *out)
{
    const size_t start = out->size;
    bool spaced = false;
    for (const xmlNode *n = node; n;) {
        spaced |= node_is(n, "br p div");
        for (const char *p = text_of(n); *p;) {
            const entity unknown_to_libxml2 = entity_at(p);
            const UChar32 c = unicode_next(
                unknown_to_libxml2.size ? &(const char *){ unknown_to_libxml2.text } : &p);
            p += unknown_to_libxml2.size;
            const bool is_space = u_isUWhiteSpace(c) || u_iscntrl(c);
            if (out->size - start >= (spaced ? most : 2 * most)) return UTTER_OK;
            if (!is_space && spaced && out->size > start) TRY(buffer_append(out, " ", 1));
            if (!is_space) TRY(unicode_append(out, c));
            spaced = is_space;
        }
        const bool skips = is_skipped && n->type == XML_ELEMENT_NODE && is_skipped(n);
        n = skips ? next_node_outside(node, n) : next_node(node, n);
    }
    return UTTER_OK;
}

utter_status append_words(const xmlNode *node, size_t most, buffer *out)
{
    return append_words_without(node, NULL, most, out);
}
