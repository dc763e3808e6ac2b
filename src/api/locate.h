/* From what a user calls a model to its files on this machine. */
#ifndef UTTER_API_LOCATE_H
#define UTTER_API_LOCATE_H

#include "family/family.h"

typedef struct {
    const family *family;
    char *paths[MAX_PARTS]; /* by the family's list of parts */
} model_files;

/* `name` is tried as a file or folder, a short name, and "owner/repo" or "owner/repo/file" on the
 * hub. `replacements` is NULL or a list of "PART=PATH". Call model_files_free() in any case. */
utter_status model_files_locate(model_files *files, const char *name,
                                const char *const *replacements, const hub_options *hub);
/* The same, but a checkpoint's weights are left out: its first path is NULL. */
utter_status model_files_locate_light(model_files *files, const char *name,
                                      const char *const *replacements, const hub_options *hub);

void model_files_free(model_files *files);

#endif
