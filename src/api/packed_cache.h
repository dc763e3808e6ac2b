/* A large model's packed weights on disk, so that its next start only maps them. The file is safe
 * to delete, and no failure to read or write it is an error. */
#ifndef UTTER_API_PACKED_CACHE_H
#define UTTER_API_PACKED_CACHE_H

#include "audio/output_file.h"
#include "family/family.h"
#include "hub/files.h"
#include "weights/mapping.h"

/* Starts zeroed. */
typedef struct {
    weight_store store; /* first, so that the two pointers convert */
    char path[PATH_MAX];
    mapping kept; /* by an earlier start */
    cursor unread;
    output_file *fresh;
    buffer span; /* that is yet to be written to it */
} packed_cache;

/* For the back end, while the model loads; NULL if there is to be no cache. */
weight_store *packed_cache_open(packed_cache *c, const model_files *files,
                                utter_precision precision, const char *device);

/* After the model has loaded, or failed to. */
void packed_cache_finish(packed_cache *c, bool loaded);

/* After the back end has closed. */
void packed_cache_close(packed_cache *c);

#endif
