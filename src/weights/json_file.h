/* The settings that lie beside a model's weights. */
#ifndef UTTER_WEIGHTS_JSON_FILE_H
#define UTTER_WEIGHTS_JSON_FILE_H

#include <jansson.h>

#include "weights/weights.h"

/* The file may start with a byte-order mark. The caller releases *out. */
utter_status json_file_read(const char *path, json_t **out);

/* The same for such a file that a GGUF file holds as a string. */
utter_status json_key_read(const weight_file *file, const char *key, json_t **out);

#endif
