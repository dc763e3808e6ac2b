/* The zip file of an EPUB. Messages name the book. */
#ifndef UTTER_DOCUMENTS_EPUB_ARCHIVE_H
#define UTTER_DOCUMENTS_EPUB_ARCHIVE_H

#include <zip.h>

#include "documents/tree.h"

/* Starts zeroed. */
typedef struct {
    char *path;
    zip_t *zip;
    buffer member; /* the bytes of the last that was read */
} epub_archive;

#define fail_book(a, format, ...)                                                                  \
    fail(UTTER_EFORMAT, "%s is damaged: " format "; download or export it again", (a)->path,       \
         __VA_ARGS__)

/* Call epub_close() in any case. */
utter_status epub_open(epub_archive *a, const char *path);
void epub_close(epub_archive *a);

bool epub_has(const epub_archive *a, const char *name);

/* Once expanded, up to just past the limit; 0 if there is no such member. */
size_t epub_size(const epub_archive *a, const char *name);
utter_status epub_read(epub_archive *a, const char *name);

/* Also makes it valid UTF-8. */
utter_status epub_read_text(epub_archive *a, const char *name);

/* The caller frees *out. */
utter_status epub_read_tree(epub_archive *a, const char *name, bool is_html, xmlDoc **out);

/* Replaces `name` with the member that a link in the member `from` leads to, then a zero byte, and
 * then the link's fragment, which may be empty. */
utter_status epub_follow(const char *from, const char *link, buffer *name);

#endif
