/* The zip file of an EPUB or a DOCX. Messages name the book. */
#ifndef UTTER_DOCUMENTS_ZIP_READER_H
#define UTTER_DOCUMENTS_ZIP_READER_H

#include <zip.h>

#include "base/input_file.h"
#include "documents/tree.h"

/* Starts zeroed. */
typedef struct {
    const char *path;
    zip_t *zip;
    buffer member;   /* the bytes of the last member that was loaded */
    bool was_mended; /* The last tree had a bare "&". */
} zip_reader;

#define fail_book(a, format, ...)                                                                  \
    fail(UTTER_EFORMAT, "%s is damaged: " format "; download or export it again", (a)->path,       \
         __VA_ARGS__)

/* Call zip_reader_close() in any case. The file must outlive the reader. */
utter_status zip_reader_open(zip_reader *a, const input_file *file);
void zip_reader_close(zip_reader *a);

bool zip_reader_has(const zip_reader *a, const char *name);

/* Once expanded, up to just past the limit; 0 if there is no such member. */
size_t zip_reader_size(const zip_reader *a, const char *name);
utter_status zip_reader_load(zip_reader *a, const char *name);

/* These also make the member valid UTF-8. The second has its own limit, in bytes. */
utter_status zip_reader_load_text(zip_reader *a, const char *name);
utter_status zip_reader_load_large_text(zip_reader *a, const char *name, size_t most);

/* A bare "&" in XML is taken as text. The caller frees *out. */
utter_status zip_reader_load_tree(zip_reader *a, const char *name, bool is_html, xmlDoc **out);

/* Replaces `name` with the member that a link in the member `from` leads to, then a zero byte, and
 * then the link's fragment, which may be empty. */
utter_status follow_link(const char *from, const char *link, buffer *name);

#endif
