/* HTML that has been parsed already; markup.h has the call for text. */
#ifndef UTTER_DOCUMENTS_HTML_H
#define UTTER_DOCUMENTS_HTML_H

#include <jansson.h>

#include "documents/tree.h"

#define HTML_HEADINGS "h1 h2 h3 h4 h5 h6"

/* `text` is the tree's source, and `rules` are as in css.h. */
utter_status html_read_tree(const xmlNode *top, byte_string text, const json_t *rules, script *out);

/* Whether no voice reads an element of this kind, such as a script. */
bool html_is_unread(const xmlNode *e);

/* Whether the tree has text outside headings and notes. */
bool html_has_body_text(const xmlNode *top);

#endif
