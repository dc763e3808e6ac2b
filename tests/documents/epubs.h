/* Small EPUB files, titled "Tides" and by "Zoë Marsh". */
#ifndef UTTER_TESTS_DOCUMENTS_EPUBS_H
#define UTTER_TESTS_DOCUMENTS_EPUBS_H

#include "documents/reading.h"

/* `members` is a name and a content for each, and ends with NULL. Of two with one name the later
 * counts, and an empty content leaves the member out. A password is for all. Returns the path. */
const char *write_zip(const char *path, const char *const *members, const char *password);

/* The members of a book with no table of contents, whose spine is OPS/0.html, OPS/1.html and so on
 * with these bodies; and then `changes`, which may be NULL. The list lasts. */
const char *const *book_members(const char *const *bodies, const char *const *changes);

/* The same with the items of a list as the table of contents, and `more` in the package. */
const char *const *listed_members(const char *items, const char *const *bodies, const char *more);

const char *write_book(const char *path, const char *const *bodies);

/* The same with other elements in its metadata, unless that is NULL. */
const char *write_edition(const char *path, const char *metadata, const char *const *bodies);

/* The content of OPS/book.opf, with this after its metadata. */
const char *package_with(const char *lists);

#endif
