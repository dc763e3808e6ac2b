/* The espeak-ng library, opened at run time. It has global state, so one thread holds it at a time.
 */
#ifndef UTTER_TEXT_ESPEAK_H
#define UTTER_TEXT_ESPEAK_H

#include "base/buffer.h"

/* Takes the lock and selects the voice. Only after success, call espeak_release(). */
utter_status espeak_acquire(const char *voice);
void espeak_release(void);

/* The IPA of the next clause, valid until the next call. *text moves one code point past the white
 * space that follows the clause, or becomes NULL at the end. Read every text to its end. */
const char *espeak_clause(const char **text);

/* The same, with "^" between the letters of one sound, as in "t^ʃ". */
const char *espeak_tied_clause(const char **text);

#endif
