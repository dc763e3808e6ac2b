/* utter_subtitles, for a caller that gives the file its name itself. */
#ifndef UTTER_DOCUMENTS_SUBTITLES_H
#define UTTER_DOCUMENTS_SUBTITLES_H

#include "base/output_file.h"

/* As utter_subtitles_finish(), but leaves the file, which stays theirs, uncommitted. */
utter_status subtitles_end(utter_subtitles *subtitles, output_file **file);

/* Refuses what utter_subtitles_open() would, and leaves no trace, even on a FIFO. */
utter_status subtitles_try(const char *path);

#endif
