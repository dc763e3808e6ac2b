/* Manifests of version 1, which know a book only by its title and a file only by its size. What
 * they lack is worked out from the files. */
#ifndef UTTER_DOCUMENTS_SHELF_UPGRADE_H
#define UTTER_DOCUMENTS_SHELF_UPGRADE_H

#include "documents/shelf.h"

/* Adopts the files that show no sign of a change, and compares the title and the chapters' artist
 * tags with the book's. If there are chapters it sets s->unproven, and shelf_prove() must follow.
 */
utter_status shelf_upgrade(shelf *s, const char *title, const utter_book *book,
                           bool *may_be_same_book);

/* Refuses the folder unless half of its sound has these fingerprints, which version 1 would have
 * given the book's chapters in the format s->unproven. */
utter_status shelf_prove(const shelf *s, const uint64_t *fingerprints, size_t count);

#endif
