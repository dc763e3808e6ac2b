/* Mathematics in TeX's notation, as words. */
#ifndef UTTER_NORMALISE_TEX_H
#define UTTER_NORMALISE_TEX_H

#include "text/normalise/dialect.h"

/* Appends the words for a formula, which has no delimiters and may hold Unicode's signs. Any text
 * is accepted: an unknown command is said by its name, and braces need not match. With no dialect,
 * the formula becomes digits, letters and signs, which a voice reads in its own language. */
utter_status tex_words(const dialect *d, byte_string formula, buffer *words);

#endif
