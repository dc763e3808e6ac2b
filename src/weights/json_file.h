/* The settings that lie beside a model's weights. */
#ifndef UTTER_WEIGHTS_JSON_FILE_H
#define UTTER_WEIGHTS_JSON_FILE_H

#include <jansson.h>

#include "base/error.h"

/* The file may start with a byte-order mark. The caller releases *out. */
utter_status json_file_read(const char *path, json_t **out);

#endif
