/* From cleaned text to ids. */
#ifndef UTTER_TORTOISE_SCRIPT_H
#define UTTER_TORTOISE_SCRIPT_H

#include "tokenizer/bpe.h"

/* From a tokenizer.json, or if that is NULL the maker's, which is not published with the weights.
 * `path` is for messages. */
utter_status tortoise_tokenizer(const json_t *given, const char *path, bpe **out);

/* Sets `ids`. */
utter_status tortoise_tokenize(const bpe *tokenizer, byte_string text, buffer *ids);

/* The size of the first of the even parts, of at most `most` bytes, into which a text is best cut.
 */
size_t tortoise_first_part(const char *text, size_t most);

#endif
