/* libxml2's trees. No parser here fetches a file or expands a declared entity. */
#ifndef UTTER_DOCUMENTS_TREE_H
#define UTTER_DOCUMENTS_TREE_H

#include <libxml/tree.h>

#include "documents/markup.h"

/* The text is UTF-8, whatever it declares. `name` is for messages. The caller frees *out with
 * xmlFreeDoc(). */
utter_status parse_xml(byte_string text, const char *name, xmlDoc **out);
utter_status parse_html(byte_string text, const char *name, xmlDoc **out);

/* For XML too large for one tree: gives each outermost element of this name to `use` as it ends,
 * and then empties that element. Its ancestors are in the tree meanwhile. */
typedef utter_status element_fn(void *user, const xmlNode *element);
utter_status parse_xml_elements(byte_string text, const char *name, const char *element,
                                element_fn *use, void *user);

/* Whether `word` is in a list such as "h1 h2". The list may be NULL. */
bool has_word(const char *list, const char *word);

/* Whether the node is an element with one of these names, in any name space. */
bool node_is(const xmlNode *node, const char *names);

/* NULL if the node, which may be NULL, has no such attribute. */
const char *attribute(const xmlNode *node, const char *name);

/* Whether the element has one of these classes. */
bool has_class(const xmlNode *e, const char *names);

/* Whether one of these names is the element's epub:type, or its ARIA role after "doc-". */
bool has_role(const xmlNode *e, const char *names);

/* The first child with one of these names, or NULL. `parent` may be NULL. */
const xmlNode *child_element(const xmlNode *parent, const char *names);

/* The next node under `top`, in the order of the text; the first if `after` is `top`. */
const xmlNode *next_node(const xmlNode *top, const xmlNode *after);

/* The same, but for the nodes within `after`. */
const xmlNode *next_node_outside(const xmlNode *top, const xmlNode *after);

/* The next element with one of these names, or with any if `names` is NULL. */
const xmlNode *next_element(const xmlNode *top, const xmlNode *after, const char *names);

/* Empty unless the node is text. */
const char *text_of(const xmlNode *node);

/* The node's text from its first byte that is no white space. */
const char *words_in(const xmlNode *node);

/* Appends the words under a node, which may be NULL, on one line, up to about `most` bytes. */
utter_status append_words(const xmlNode *node, size_t most, buffer *out);

/* The same without the elements for which `is_skipped` holds. */
utter_status append_words_without(const xmlNode *node, bool (*is_skipped)(const xmlNode *e),
                                  size_t most, buffer *out);

#endif
