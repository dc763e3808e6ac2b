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
    size_t offset;    /* of the source in a larger one */
    size_t at;        /* how far the source has been matched */
    size_t cdata_end; /* Before this place, "<" and "&" are text. */
    bool is_muted, keeps_lines;
    bool is_out_of_order; /* The text is from elsewhere in the source, as a note's is. */
};

utter_status walk_children(walk *w, const xmlNode *parent);
utter_status walk_past(walk *w, const xmlNode *parent); /* in silence */

/* Adds text that the source does not have as text. */
utter_status walk_insert(walk *w, const char *text);

/* Reads the element in the manner of script_set_annotation(). An empty one stands for the value. */
utter_status walk_annotated(walk *w, const xmlNode *e, int kind, const char *value);

/* Takes the element's language, if it names one, as the script's. */
utter_status walk_note_language(walk *w, const xmlNode *e);

/* Moves past the tag, comment, script or style that starts at w->at, if one does. It needs only the
 * walk's source. */
bool walk_skip_markup(walk *w);

#endif
