/* Where encoded bytes go: a file or the caller's sink. */
#ifndef UTTER_AUDIO_DESTINATION_H
#define UTTER_AUDIO_DESTINATION_H

#include "audio/output_file.h"

typedef struct {
    output_file *file; /* or NULL, and then: */
    utter_sink_fn sink;
    void *user;
    uint64_t size; /* bytes so far */
} destination;

/* A stream cannot take back what it has sent. */
bool destination_is_stream(const destination *to);

/* Writes at an offset of at most the size. A stream ignores bytes that replace earlier ones. */
utter_status destination_put(destination *to, uint64_t offset, const void *bytes, size_t size);

#endif
