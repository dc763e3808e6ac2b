/* A tiny checkpoint's tensors in memory, to be saved in other layouts or with damage. Sets are
 * never changed in place, and last until the program exits. */
#ifndef UTTER_TESTS_TENSOR_SET_H
#define UTTER_TESTS_TENSOR_SET_H

#include "support/checkpoint_writer.h"
#include "support/support.h"

typedef struct {
    checkpoint_tensor *items;
    size_t count;
} tensor_set;

/* Those of tiny_checkpoint() that have been drawn at random. */
tensor_set tiny_tensors(const char *folder, const char *name);

/* The values that a file holds under the same names. */
tensor_set tensors_read_from(tensor_set names, const char *path);

tensor_set tensors_joined(tensor_set a, tensor_set b);
tensor_set one_tensor(checkpoint_tensor t);

/* By words in their names. */
tensor_set tensors_with(tensor_set all, const char *words);
tensor_set tensors_without(tensor_set all, const char *words);

/* Replaces the first `from` in each name. An empty one matches the start. */
tensor_set tensors_renamed(tensor_set all, const char *from, const char *to);

/* Without one tensor, or with one of its axes shortened by `less`. */
tensor_set tensors_but(tensor_set all, size_t index);
tensor_set tensors_cut(tensor_set all, const char *name, int axis, int less);

/* Each kernel "weight" becomes a direction of another length, and its lengths. */
tensor_set tensors_weight_normed(tensor_set all, const char *lengths, const char *direction);

/* To scratch_path(file), which it returns; as PyTorch's format if the name ends in ".pth". */
const char *save_tensors(tensor_set all, const char *file);

/* As ggml's quantisers write a file: with long names, no leading axes of size 1 if `squeezed`, and
 * Q8_0 for the matrices that it fits. `config` is acestep.cpp's key, or NULL. */
const char *save_as_ggml(tensor_set all, const char *file, const char *config, bool squeezed);

#endif
