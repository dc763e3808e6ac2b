/* Copies a tree's text to a script. libxml2 keeps no places, so each character is found again in
 * the source. */
#ifndef UTTER_DOCUMENTS_WALK_H
#define UTTER_DOCUMENTS_WALK_H

#include "documents/tree.h"

typedef struct walk walk;
struct walk {
    utter_status (*read_element)(walk *w, const xmlNode *element);
    script *out;
    byte_string source;
    size_t offset; /* of the source in a larger one */
    size_t at;     /* how far it has been matched */
    bool is_muted, keeps_lines;
};

utter_status walk_children(walk *w, const xmlNode *parent);
utter_status walk_past(walk *w, const xmlNode *parent); /* in silence */

/* Adds text that the source does not have as text. */
utter_status walk_insert(walk *w, const char *text);

#endif
