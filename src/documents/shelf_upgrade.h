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

/* A chapter as version 1 would have entered it, in the format s->unproven. */
typedef struct {
    uint64_t fingerprint;
    uint64_t length; /* of its spoken text */
} chapter_trace;

/* Refuses the folder unless half of its sound is of the book's chapters. */
utter_status shelf_prove(const shelf *s, const utter_book *book, const chapter_trace *chapters);

#endif
