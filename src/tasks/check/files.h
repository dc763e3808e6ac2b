/* Keeps a user's folders, whose names may be private, out of findings. */
#ifndef UTTER_CHECK_FILES_H
#define UTTER_CHECK_FILES_H

#include "tasks/check/checker.h"

/* Adds the folders of the home, the caches and every path that the user gave. */
utter_status hide_given_folders(utter_checker *c);

/* Appends a text as one line, with each private folder cut from its paths. */
utter_status append_public(buffer *out, const char *text, const buffer *private_folders);

#endif
