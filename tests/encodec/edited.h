/* A tiny checkpoint's tensors in memory, to be changed and saved again. */
#ifndef UTTER_TESTS_EDITED_H
#define UTTER_TESTS_EDITED_H

#include "support/checkpoint_writer.h"
#include "support/codec_run.h"

enum { EDITED_MOST = 256 };

typedef struct {
    checkpoint_tensor tensors[EDITED_MOST];
    size_t count;
} edited;

/* A file in the folder of tiny_checkpoint(). The path lasts until the program exits. */
const char *tiny_file(const char *folder, const char *model, const char *file);

/* Names and values last until the program exits. */
edited edit_tiny(const char *folder, const char *model);

checkpoint_tensor *edited_find(edited *e, const char *tensor_name);
void edited_drop(edited *e, const char *pattern); /* of fnmatch(); at least one must match */

/* Gives an axis another length, and the tensor random values. */
void edited_resize(edited *e, const char *tensor_name, int axis, int64_t length);

/* Saves in the scratch folder, as safetensors or else as PyTorch does, and returns the path. */
const char *edited_save(const edited *e, const char *file);

/* For each tensor in turn, a file without it, or with one of its first two axes longer, is refused
 * with a remedy. The tensor `optional` may be absent. */
void assert_every_tensor_is_checked(const family *f, const edited *sound, const char *optional);

bool is_recognised(const family *f, const char *path);

#endif
