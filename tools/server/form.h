/* A multipart/form-data body, taken as it comes: texts in memory, and recordings in files. */
#ifndef UTTER_SERVER_FORM_H
#define UTTER_SERVER_FORM_H

#include <stdio.h>

#include "server/exchange.h"

enum { MOST_CLIPS = 16, MOST_FORM_VALUES = 48 };

/* It starts the work of each exchange that takes a form. The handler sets the first four fields. */
typedef struct {
    /* Of the texts; ends with NULL. One that ends in "[]" may be repeated, and its values are then
     * joined by commas. Other fields are ignored. */
    const char *names[MOST_FORM_VALUES + 1];
    const char *clip_name; /* "file" is always understood too. */
    size_t most_clips;
    const char *needed; /* the fields that a request must have, for messages */

    struct MHD_PostProcessor *parser;
    atomic_uint *uploads;           /* NULL unless it is counted */
    bytes values[MOST_FORM_VALUES]; /* as `names`; an absent or empty one has no data */
    FILE *clips[MOST_CLIPS];        /* They have no names, so nothing can leave them behind. */
    size_t clip_count;
    char path_texts[MOST_CLIPS][32];
    const char *paths[MOST_CLIPS + 1]; /* from form_end(): for the library; ends with NULL */
} form;

/* These three are for an exchange whose work is a form. */
bool form_begin(exchange *x);
bool form_receive(exchange *x, const char *data, size_t size);
bool form_end(exchange *x);

/* form_begin() for one of the limit `uploads`. The form holds that place until it is freed. */
bool form_begin_counted(exchange *x);

void form_hide_paths(const form *f, problem *p);
void form_free(form *f);

#endif
