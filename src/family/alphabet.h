/* Fits what a user wrote to the symbols that a model has, and warns of what cannot be fitted. */
#ifndef UTTER_FAMILY_ALPHABET_H
#define UTTER_FAMILY_ALPHABET_H

#include "family/family.h"

typedef bool (*symbol_test)(const speech_model *model, UChar32 c);

/* Replaces `out` with a piece of text in which the user's own IPA is spelled with the model's
 * symbols: "ʤ", "d͡ʒ" and "dʒ" are one sound. That IPA is what stands between "[[" and "]]", or all
 * of a request for phonemes. A symbol with no other spelling stays, with a warning. Unless
 * the request is raw, English words are respelled for the espeak-ng voice that will read them. */
utter_status alphabet_respell(const speech_request *request, const speech_model *model,
                              symbol_test has, const char *espeak_voice, const char *text,
                              buffer *out);

/* For a model that reads letters: warns of the letters and digits that it lacks. */
utter_status alphabet_check_letters(const speech_request *request, const speech_model *model,
                                    symbol_test has, const char *text);

#endif
