/* From what a user calls a model to its files on this machine. */
#ifndef UTTER_API_LOCATE_H
#define UTTER_API_LOCATE_H

#include "family/family.h"

/* Downloads only the parts that the options need; the paths of the others are NULL, as are those
 * that a codec lacks. With `refresh`, the hub is asked for newer versions. Call model_files_free()
 * in any case. */
utter_status model_files_locate(model_files *files, const char *name, const utter_model_options *o,
                                bool refresh);
void model_files_free(model_files *files);

#endif
