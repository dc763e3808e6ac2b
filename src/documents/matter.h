/* Front and back matter: the parts of a book that a listener would skip. */
#ifndef UTTER_DOCUMENTS_MATTER_H
#define UTTER_DOCUMENTS_MATTER_H

#include "documents/outline.h"
#include "documents/tree.h"

/* The reasons for utter_chapter's left_out that other files give or test. */
extern const char LEFT_OUT_CONTENTS[], LEFT_OUT_LICENCE[], LEFT_OUT_COVER[];

/* Why some HTML with this title and these words is left out, or NULL if it is read. A title alone
 * never decides, since a chapter may be called "Copyright". `may_be_contents` tells that the book
 * calls the HTML's file its table of contents. */
const char *matter_kind(const xmlNode *top, const char *title, const script *words,
                        bool may_be_contents);

/* Whether the start of a file has the end of Project Gutenberg's header. */
bool has_gutenberg_header(byte_string text);

/* Leaves that header and the licence out, and takes from the header the metadata that the book
 * lacks. */
utter_status leave_out_gutenberg(outline *o, byte_string html, utter_book *book);

#endif
