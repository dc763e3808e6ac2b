/* A model's verdicts on precision, and a large model's packed weights, on disk. The next start then
 * measures nothing, and only copies the weights. The file may be deleted or damaged at any time,
 * and no failure to read or write it is an error. */
#ifndef UTTER_LOAD_PACKED_CACHE_H
#define UTTER_LOAD_PACKED_CACHE_H

#include "base/output_file.h"
#include "family/family.h"
#include "hub/files.h"

/* Starts zeroed, but that a caller may set `holds_weights` for a family that is not large. */
typedef struct {
    weight_store store; /* first, so that the two pointers convert */
    char path[PATH_MAX];
    uint64_t label;     /* of the model's files */
    checked_file *kept; /* the file from an earlier start */
    cursor unread;
    bool holds_weights, was_read, was_damaged;
    output_file *fresh;
    buffer span; /* bytes that are not yet written */
} packed_cache;

/* The store that the back end uses while the model loads; NULL if there is to be no cache. */
weight_store *packed_cache_open(packed_cache *c, const model_files *files,
                                const utter_model_options *o, const char *device);

/* Call this after the model has loaded, or has failed with `status`. Returns `status`, or a failure
 * if the cached weights may belong to other files than the model opened. */
utter_status packed_cache_finish(packed_cache *c, const model_files *files, utter_status status);

#endif
