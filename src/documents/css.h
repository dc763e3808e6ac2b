/* Which elements CSS hides with "display: none".
 *
 * There is no cascade, so a doubt keeps the text: only selectors such as ".a", "p.a" and "#a" hide,
 * never within an at-rule, and never if any rule gives that class or id another display. */
#ifndef UTTER_DOCUMENTS_CSS_H
#define UTTER_DOCUMENTS_CSS_H

#include <jansson.h>

#include "documents/tree.h"

/* Adds a style sheet to `rules`, an object that is made at the first need. */
utter_status css_add_sheet(json_t **rules, const char *sheet);

/* Adds the sheet of each <style> element under `top`. */
utter_status css_add_style_elements(json_t **rules, const xmlNode *top);

/* By the rules, which may be NULL, or by the element's own style. */
bool css_hides(const json_t *rules, const xmlNode *element);

/* Appends a <style> element with those of the rules that hide something under `top`, if any do. */
utter_status css_append_used_rules(const json_t *rules, const xmlNode *top, buffer *out);

#endif
