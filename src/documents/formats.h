/* The readers of each kind of book. Each fills the metadata that its file has. */
#ifndef UTTER_DOCUMENTS_FORMATS_H
#define UTTER_DOCUMENTS_FORMATS_H

#include "base/input_file.h"
#include "documents/chapters.h"
#include "documents/zip_reader.h"

/* Also makes the chapters. */
utter_status epub_read_book(utter_book *book, zip_reader *zip);

/* These fill a zeroed page, for chapters_of_document(). The text is valid UTF-8 with a terminator.
 */
utter_status docx_to_html(utter_book *book, zip_reader *zip, book_page *page);
utter_status pdf_to_html(utter_book *book, const input_file *file, book_page *page);
utter_status markdown_to_html(utter_book *book, byte_string text, book_page *page);

/* Makes each no-break space a plain one, and drops a terminal's colour codes. */
void plain_text_tidy(buffer *text);

/* For a tidied text. With `drops_emphasis`, the "_" and "*" around words are left out. */
utter_status plain_text_to_html(byte_string text, bool drops_emphasis, book_page *page);

#endif
