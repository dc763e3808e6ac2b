/* Spoken forms as tables: a rule is a regular expression, and a template for its words.
 *
 * In a pattern, "<name>" stands for any key of that list, and "\d" for an ASCII digit.
 * In a template, "{name 1}" gives group 1 to a list, or to a function of number_words.h. A second
 * group is the function's second argument, or a count: a list gives its plural unless that is "1".
 * Any other name is a key of the list "noun", and its group is the count: "{hour 1}". "{read 1 2}"
 * reads groups by the rules again, and "{read_plain 1}" does so for raised or lowered characters.
 * What is in square brackets is left out if one of its own groups took no part in the match. */
#ifndef UTTER_NORMALISE_RULES_H
#define UTTER_NORMALISE_RULES_H

#include "text/normalise/dialect.h"

/* NULL if the language has no rules. */
const dialect *dialect_for(const char *locale);

/* Tries the rules at text.data[at], which starts a token. They see all of the text, but a match may
 * not pass `limit`. Appends its words and sets *end; that is `at` if none matches. Any thread may
 * call it. */
utter_status rules_match(const dialect *d, const char *kind, byte_string text, size_t at,
                         size_t limit, buffer *words, size_t *end);

#endif
