/* libxml2's trees. No parser here fetches a file or expands a declared entity. */
#ifndef UTTER_DOCUMENTS_TREE_H
#define UTTER_DOCUMENTS_TREE_H

#include <libxml/tree.h>

#include "documents/markup.h"

/* `name` is for messages. The caller frees *out with xmlFreeDoc(). HTML is UTF-8, and so is XML
 * unless it may declare otherwise. */
utter_status parse_xml(byte_string text, bool may_declare, const char *name, xmlDoc **out);
utter_status parse_html(byte_string text, const char *name, xmlDoc **out);

/* Whether `word` is in a list such as "h1 h2". The list may be NULL. */
bool has_word(const char *list, const char *word);

/* Whether it is an element with one of these names, in any name space. */
bool node_is(const xmlNode *node, const char *names);

/* NULL if there is none. */
const char *attribute(const xmlNode *node, const char *name);

/* The next such element under `top`, in the order of the text; the first if `after` is `top`. */
const xmlNode *next_element(const xmlNode *top, const xmlNode *after, const char *names);

/* Empty unless the node is text. */
const char *text_of(const xmlNode *node);

/* Appends the words under a node, which may be NULL, on one line. It stops at about `most` bytes.
 */
utter_status append_words(const xmlNode *node, size_t most, buffer *out);

#endif
