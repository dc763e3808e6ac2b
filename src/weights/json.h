/* The JSON of a header or an index. */
#ifndef UTTER_WEIGHTS_JSON_H
#define UTTER_WEIGHTS_JSON_H

#include <jansson.h>

#include "weights/table.h"

/* Refuses duplicate keys. The caller releases *root. */
static inline utter_status parse_json(cursor text, json_t **root)
{
    json_error_t error;
    *root = json_loadb((const char *)text.at, text.left, JSON_REJECT_DUPLICATES, &error);
    if (*root) return UTTER_OK;
    /* Jansson leaves the text empty after some failed allocations. */
    if (!*error.text || json_error_code(&error) == json_error_out_of_memory) return fail_memory();
    return fail_damaged("%s", error.text);
}

#endif
