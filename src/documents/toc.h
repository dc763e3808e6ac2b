/* An EPUB's table of contents: the navigation page of version 3, or the NCX of version 2. */
#ifndef UTTER_DOCUMENTS_TOC_H
#define UTTER_DOCUMENTS_TOC_H

#include <jansson.h>

#include "documents/zip_reader.h"

enum { TITLE_BYTES = 100 };

/* Fills an object: for each member, an object of titles by fragment. An entry within another that
 * is in the same member is a section and no chapter, and is left out. */
utter_status toc_read(zip_reader *a, const char *name, bool is_html, json_t *titles);

#endif
