/* Whether two EPUBs are editions of one book.
 *
 * Metadata cannot tell alone: titles repeat, and identifiers may be missing, shared by a tool's
 * every export, or new in each edition. So the words decide, and the metadata sets how many of them
 * must be shared. */
#ifndef UTTER_DOCUMENTS_BOOK_IDENTITY_H
#define UTTER_DOCUMENTS_BOOK_IDENTITY_H

#include <jansson.h>

#include "base/common.h"
#include "base/error.h"

/* Replaces the "title", "author", "identifier" and "phrases" of a JSON object with the book's, and
 * tells whether they described an edition of it. */
utter_status book_identity_update(json_t *description, utter_book *book, bool *is_same_book);

#endif
