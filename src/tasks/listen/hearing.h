/* The words of samples that are all at hand, for other tasks. */
#ifndef UTTER_LISTEN_HEARING_H
#define UTTER_LISTEN_HEARING_H

#include <stdatomic.h>

#include "base/buffer.h"

typedef struct {
    size_t offset, bytes; /* in the text */
    size_t start, end;    /* in the given samples */
} word_place;

/* Starts zeroed. */
typedef struct {
    buffer text;
    buffer words; /* word_place, in order and apart */
} hearing;

typedef struct {
    const utter_model *model; /* which can listen */
    const char *language;     /* NULL detects it */
    uint32_t sample_rate;
    bool times_words;
    const atomic_bool *cancel; /* may be NULL */
} hearing_request;

/* Replaces what `out` holds. */
utter_status hear_samples(const hearing_request *r, const float *samples, size_t count,
                          hearing *out);
void hearing_free(hearing *h);

#endif
