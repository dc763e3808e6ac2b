/* An EPUB's table of contents: the navigation page of version 3, or the NCX of version 2. */
#ifndef UTTER_DOCUMENTS_TOC_H
#define UTTER_DOCUMENTS_TOC_H

#include <jansson.h>

#include "documents/outline.h"
#include "documents/zip_reader.h"

/* Starts zeroed. */
typedef struct {
    json_t *files;       /* member -> fragment -> [title, level] */
    size_t count, roots; /* of the entries: all, and the outermost */
} toc;

/* `top` is the tree of the member `name`. */
utter_status toc_read(toc *t, const zip_reader *zip, const char *name, const xmlNode *top);

/* Fills an empty outline with the entries that lead into a member, whose text this is. */
utter_status toc_find_entries(const toc *t, const char *member, byte_string html, outline *o);

#endif
