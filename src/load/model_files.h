/* From what a user calls a model to the paths of all its parts on this machine. location.h finds
 * the main file, and identify.h its family. Each other part has the name that the family gives it,
 * unless the user replaces it. */
#ifndef UTTER_LOAD_MODEL_FILES_H
#define UTTER_LOAD_MODEL_FILES_H

#include "load/location.h"

enum {
    LOCATE_TO_OPEN = 0,
    LOCATE_ALL_PARTS = 1, /* with the lazy parts */
    LOCATE_NEWEST = 2,    /* Ask the hub for newer versions. */
    LOCATE_IN_CACHE = 4,  /* The name is a short one. Fail where the network would be used. */
};

static inline hub_options locate_hub_options(const utter_model_options *o, unsigned how)
{
    return (hub_options){ o->progress, o->user, .refresh = how & LOCATE_NEWEST,
                          .cache_only = how & LOCATE_IN_CACHE };
}

/* The caller's checks. Each runs as soon as its arguments are known. */
typedef struct {
    utter_status (*before_search)(const utter_model_options *o);
    utter_status (*before_download)(const utter_model_options *o, const location *at,
                                    const family *f);
    utter_status (*before_reading)(const utter_model_options *o, const model_files *files);
} locate_checks;

/* Downloads only the parts that the options need; the path of any other part is NULL, as is
 * that of a missing optional part. `how` has LOCATE_* bits, and `checks` may be NULL. Call
 * model_files_free() in any case. */
utter_status model_files_locate(model_files *files, const char *name, const utter_model_options *o,
                                unsigned how, const locate_checks *checks);
void model_files_free(model_files *files);

/* The PATH of a replacement that is "part=PATH", or else NULL. */
const char *part_assigned(const char *replacement, const char *part);

/* The PATH of the options' last replacement of a part, or else NULL. */
const char *part_replacement(const utter_model_options *o, const char *part);

#endif
