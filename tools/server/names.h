/* Names of models and voices. "Zoë" is one name whether its accent is composed or apart, as it is
 * from macOS. */
#ifndef UTTER_SERVER_NAMES_H
#define UTTER_SERVER_NAMES_H

#include <stdbool.h>

typedef struct {
    char text[256];
} spelling;

/* In Unicode's NFC and NFD. Each is empty for a name that is too long or is not UTF-8. */
spelling composed(const char *name);
spelling decomposed(const char *name);

bool is_same_name(const char *a, const char *b);

/* Composed, and without the white space at its ends. */
spelling trimmed(const char *name);

/* As is_same_name(), whatever the case of ASCII letters and the white space around `given`. */
bool is_like_name(const char *own, const char *given);

#endif
