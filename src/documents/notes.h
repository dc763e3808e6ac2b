/* Footnotes and endnotes in HTML, as EPUB, ARIA, Pandoc and Project Gutenberg mark them. */
#ifndef UTTER_DOCUMENTS_NOTES_H
#define UTTER_DOCUMENTS_NOTES_H

#include <jansson.h>

#include "documents/tree.h"

bool is_note(const xmlNode *e);
bool is_group_of_notes(const xmlNode *e);

/* Whether the element is the number or sign that stands for a note in the text. */
bool is_note_reference(const xmlNode *e);

/* The address that a reference leads to, or "". */
const char *note_link(const xmlNode *reference);

/* Calls `use` with each id by which a link may lead to a note under `top`. */
typedef utter_status note_fn(void *user, const char *id, const xmlNode *note);
utter_status for_each_note(const xmlNode *top, note_fn *use, void *user);

/* A book's notes may be in another file or chapter than their references. `notes` is an object of
 * their words, by "FILE#ID". `name` is the file of the HTML, which may be "". */
utter_status notes_collect(json_t *notes, const char *name, byte_string html);

/* Appends, as hidden HTML, the notes that the references under `top` lead to outside it. */
utter_status notes_append_distant(const json_t *notes, const char *name, const xmlNode *top,
                                  buffer *out);

#endif
