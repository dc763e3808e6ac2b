/* utter say -f BOOK -o FOLDER or FILE, which can be stopped and resumed. */
#ifndef UTTER_CLI_BOOK_H
#define UTTER_CLI_BOOK_H

#include "document.h"

/* Whether -o is a folder for chapters, and not one file or pipe for them all. */
bool book_goes_to_folder(const request *r);

/* Whether -o is a folder or a file, and not a pipe, a device or the speaker. */
bool book_can_be_recorded(const request *r);

int book_record(const request *r, document *d);

#endif
