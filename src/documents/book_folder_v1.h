/* Manifests of version 1, which know a book only by its title and a file only by its size. What
 * they lack is worked out from the files. */
#ifndef UTTER_DOCUMENTS_BOOK_FOLDER_V1_H
#define UTTER_DOCUMENTS_BOOK_FOLDER_V1_H

#include "documents/book_folder.h"

/* Adopts the files that show no sign of a change, and compares the title and the chapters' artist
 * tags with the book's. If there are chapters it sets f->unproven, and book_folder_prove() must
 * follow.
 */
utter_status book_folder_upgrade(book_folder *f, const utter_book *book, bool *may_be_same_book);

/* Refuses the folder unless its sound is of this book_by_files(). `fingerprints` are those that
 * version 1 would have given the chapters in the format f->unproven. */
utter_status book_folder_prove(const book_folder *f, const utter_book *book,
                               const uint64_t *fingerprints);

#endif
