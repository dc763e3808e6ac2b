/* JSON in and beside a model's files. Duplicate keys are refused. */
#ifndef UTTER_WEIGHTS_JSON_H
#define UTTER_WEIGHTS_JSON_H

#include <jansson.h>

#include "base/buffer.h"
#include "weights/cursor.h"
#include "weights/weights.h"

/* Refuses JSON with too many values, since each value takes over a hundred bytes once parsed. */
utter_status json_check_values(byte_string text, const char *path);

/* Reads a config file, which may start with a byte-order mark. The caller releases *out. */
utter_status json_file_read(const char *path, json_t **out);

/* Reads a config that a GGUF file holds as a string. */
utter_status json_key_read(const weight_file *file, const char *key, json_t **out);

/* Parses text that may be long, such as a header. The message names no path. */
utter_status json_text_read(cursor text, int most_values, json_t **out);

/* Reads a tokenizer's file, through checked_file.h. The message names no path. */
utter_status json_tokenizer_read(const char *path, int most_bytes, int most_values, json_t **out);

#endif
