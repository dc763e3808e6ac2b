/* From what a user calls a model to its files on this machine. */
#ifndef UTTER_API_LOCATE_H
#define UTTER_API_LOCATE_H

#include "family/family.h"

enum {
    LOCATE_TO_OPEN = 0,
    LOCATE_ALL_PARTS = 1, /* with those that opening leaves on the hub */
    LOCATE_NEWEST = 2,    /* Ask the hub for newer versions. */
    LOCATE_IN_CACHE = 4,  /* The name is a short one. Fail where the network would be used. */
};

static inline hub_options locate_hub_options(const utter_model_options *o, unsigned how)
{
    return (hub_options){ o->progress, o->user, .refresh = how & LOCATE_NEWEST,
                          .cache_only = how & LOCATE_IN_CACHE };
}

/* Downloads only the parts that the options need; the paths of the others are NULL, as are those
 * that a model lacks. `how` has LOCATE_* bits. Call model_files_free() in any case. */
utter_status model_files_locate(model_files *files, const char *name, const utter_model_options *o,
                                unsigned how);
void model_files_free(model_files *files);

#endif
