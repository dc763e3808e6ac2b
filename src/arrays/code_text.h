/* One codebook's codes as text: a list, tokens, or either in a request's JSON. */
#ifndef UTTER_ARRAYS_CODE_TEXT_H
#define UTTER_ARRAYS_CODE_TEXT_H

#include "arrays/arrays.h"
#include "base/buffer.h"

/* Appends int32 values to `codes`. */
utter_status code_text_read(const input_file *file, bool is_json, buffer *codes);

#endif
