/* The one check that no output replaces an input or another output. Files are compared by device
 * and inode, so links, other spellings and redirected descriptors do not hide a clash. */
#ifndef UTTER_COMMON_OUTPUTS_H
#define UTTER_COMMON_OUTPUTS_H

#include "base/buffer.h"
#include "base/output_file.h"

/* `outputs` ends with NULL, and may be NULL. A book's folder stands for its chapters. `inputs` is a
 * list of names, as in buffer.h. A file that the hub's cache holds counts as an input too. */
utter_status outputs_check(const char *const *outputs, const buffer *inputs);

/* Checks one output against a list of names and one more input, which may be NULL. */
utter_status output_check(const char *output, const buffer *inputs, const char *input);

/* Opens the file for a stream's codes. The caller frees *out in any case. */
utter_status codes_file_open(const char *path, output_file **out);

#endif
