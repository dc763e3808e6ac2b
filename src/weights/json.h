/* JSON in and beside a model's files. Duplicate keys are refused. */
#ifndef UTTER_WEIGHTS_JSON_H
#define UTTER_WEIGHTS_JSON_H

#include <jansson.h>

#include "base/buffer.h"
#include "weights/cursor.h"
#include "weights/weights.h"

/* Refuses the text of a file with too many values, since each takes over a hundred bytes. */
utter_status json_check_values(byte_string text, const char *path);

/* A file of settings, which may start with a byte-order mark. The caller releases *out. */
utter_status json_file_read(const char *path, json_t **out);

/* The same for such a file that a GGUF file holds as a string. */
utter_status json_key_read(const weight_file *file, const char *key, json_t **out);

/* For text that may be long, such as a header. The message names no path. */
utter_status json_text_read(cursor text, int most_values, json_t **out);

/* A tokenizer's file, read through checked_file.h. The message names no path. */
utter_status json_tokenizer_read(const char *path, int most_bytes, int most_values, json_t **out);

#endif
