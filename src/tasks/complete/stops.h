/* Ends a stream of text before any of a list of stop texts. */
#ifndef UTTER_COMPLETE_STOPS_H
#define UTTER_COMPLETE_STOPS_H

#include "base/buffer.h"

enum { MAX_STOPS = 64, MAX_STOP_BYTES = 256 };

/* Checks and copies a list, which may be NULL, to `stops`, each ended by a zero byte. */
utter_status stops_read(buffer *stops, const char *const *list);

/* How many bytes of the text are certain to come before any stop. One of *found bytes starts
 * there; if that is 0, the rest may be the start of one. */
size_t stops_clear_length(const buffer *stops, const buffer *text, size_t *found);

#endif
