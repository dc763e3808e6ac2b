/* The maker's text cleaners, which bring a text to the form that the model was trained on. */
#ifndef UTTER_TORTOISE_CLEANERS_H
#define UTTER_TORTOISE_CLEANERS_H

#include "base/buffer.h"

/* Sets `out` to valid UTF-8 in lower case, with single spaces. Unless the cleaners are `basic`, it
 * is also ASCII, with numbers and titles in words. */
utter_status tortoise_clean(const char *text, bool basic, buffer *out);

/* Whether the full cleaners leave anything of a letter. */
bool tortoise_keeps_letter(int32_t c);

#endif
