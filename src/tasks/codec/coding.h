/* One request to a codec, as a chain of flows. */
#ifndef UTTER_CODEC_CODING_H
#define UTTER_CODEC_CODING_H

#include "load/model.h"

/* Starts zeroed, and may not move after coding_begin(). */
typedef struct {
    const utter_model *model;
    uint32_t from, to; /* one form each */
    codec_request request;
    bool keeps_first; /* Only the input's first request.codebooks are used. */
    atomic_bool cancelled;
    flow *chain; /* for the caller to start, read and free */
} coding;

/* Checks the forms and the settings against the model. The options' width is not used. */
utter_status coding_begin(coding *c, const utter_model *model, const utter_coder_options *o);

/* The most values in a row of this form. */
int form_width(const codec *c, uint32_t form);

/* Fails with `status` unless the model takes input of this width. `name` is for messages. */
utter_status coding_check_width(const coding *c, int64_t width, const char *name,
                                utter_status status);

/* Adds the model's steps to a chain that gives the input. The name must outlive the chain. */
utter_status coding_connect(coding *c, const char *name);

/* The last two calls, for an input that is a table. */
utter_status coding_start_table(coding *c, const row_table *t, const char *name,
                                utter_status status);

#endif
