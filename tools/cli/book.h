/* utter say -f BOOK.epub -o FOLDER */
#ifndef UTTER_CLI_BOOK_H
#define UTTER_CLI_BOOK_H

#include "document.h"

/* Whether -o is a folder for chapters, and not one file or pipe for them all. */
bool book_goes_to_folder(const request *r);

int book_record(const request *r, const document *d);

#endif
