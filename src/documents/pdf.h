/* A PDF as lines of text with their places. pdf.c gets those from Poppler, and pdf_layout.c makes
 * paragraphs of them. */
#ifndef UTTER_DOCUMENTS_PDF_H
#define UTTER_DOCUMENTS_PDF_H

#include "documents/chapters.h"

/* In a line's text, a wide gap is a tab, and raised text is between RAISED_START and RAISED_END.
 * Poppler does not show a rise by the operator Ts, so small digits on the baseline get the same,
 * but after MAYBE_RAISED. */
enum { RAISED_START = 1, RAISED_END = 2, MAYBE_RAISED = 3 };

/* Lengths are in thirds of a point, from the page's top left corner. */
typedef struct {
    int page, top, bottom, left, right, size;
    bool is_monospaced, is_bold;
    size_t text; /* the offset of its string */

    /* These are for pdf_layout.c. */
    enum { LINE_BODY, LINE_FURNITURE, LINE_NOTE, LINE_NOTE_START, LINE_CONTENTS } role;
    int heading_level;
    size_t entry; /* 1 plus the index of the outline's entry that starts here, or 0 */
} pdf_line;

typedef struct {
    buffer lines; /* in the order in which the file draws them, which is the reading order */
    buffer text;
    outline bookmarks; /* with the number of a page for each start, in any order */
    int pages;
} pdf_text;

/* Fills a zeroed page. */
utter_status pdf_lay_out(pdf_text *pdf, book_page *page);

#endif
