/* Damages each tensor of a checkpoint in turn, and checks that the codec refuses the file. */
#ifndef UTTER_TESTS_CODEC_DAMAGE_H
#define UTTER_TESTS_CODEC_DAMAGE_H

#include "support/codec_run.h"
#include "support/tensor_set.h"

/* The set is saved as `part`. A missing tensor is named, and so is a file with a short axis. */
void assert_damage_is_named(codec_files files, int part, tensor_set sound);

/* A file without a tensor, or with one of its first two axes longer, is refused as malformed and
 * with a remedy. The tensor `optional` may be absent. */
void assert_every_tensor_is_checked(const family *f, tensor_set sound, const char *optional);

#endif
