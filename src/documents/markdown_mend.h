/* Makes the Markdown that language models write into Markdown that md4c reads as it was meant. */
#ifndef UTTER_DOCUMENTS_MARKDOWN_MEND_H
#define UTTER_DOCUMENTS_MARKDOWN_MEND_H

#include "text/script.h"

/* Starts zeroed. */
typedef struct {
    buffer text;
    buffer insertions; /* size_t, rising: the place in `text` of each byte that the source lacks */
} mended_markdown;

/* Footnotes are left out, or follow their paragraphs as text or within HTML's <aside>. */
typedef enum { NOTES_LEFT_OUT, NOTES_AS_TEXT, NOTES_AS_ASIDES } note_handling;

/* Escapes the marks within TeX's formulas, and gives a table the blank line and the three dashes
 * that md4c needs. Unless `reads_code`, fenced code and <think> become spaces. md4c knows no
 * footnotes, so those are moved. The source has a terminator. */
utter_status markdown_mend(byte_string source, bool reads_code, note_handling notes,
                           mended_markdown *out);

/* Moves a script's places from the mended text back to the source. */
void markdown_restore_places(const mended_markdown *m, script *s);

void mended_markdown_free(mended_markdown *m);

#endif
