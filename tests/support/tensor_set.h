/* A tiny checkpoint's tensors in memory, to be saved in other layouts or with damage. No function
 * here changes a set in place, and sets last until the program exits. */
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

/* Fails the test if there is none. */
checkpoint_tensor *tensor_named(tensor_set all, const char *name);

/* By words in their names. */
tensor_set tensors_with(tensor_set all, const char *words);
tensor_set tensors_without(tensor_set all, const char *words);

/* Replaces the first `from` in each name. An empty one matches the start. */
tensor_set tensors_renamed(tensor_set all, const char *from, const char *to);

/* Without one tensor, or with one of its axes shortened by `less`. */
tensor_set tensors_but(tensor_set all, size_t index);
tensor_set tensors_cut(tensor_set all, const char *name, int axis, int less);

/* With one axis of one tensor at another length, and random values in that tensor. */
tensor_set tensors_resized(tensor_set all, const char *name, int axis, int64_t length);

/* Makes every 13th channel of some norms 128 times as large, and the columns of the matrices that
 * read them as much smaller. That changes nothing in f32, and ruins 8 bits. Both go by words in
 * their names. */
tensor_set tensors_with_outliers(tensor_set all, const char *norms, const char *matrices);

/* Each kernel "weight" becomes a direction of another length, and its lengths. */
tensor_set tensors_weight_normed(tensor_set all, const char *lengths, const char *direction);

/* Each but a window repeats its first 97 values, so that a sample of a format compresses well. */
tensor_set tensors_periodic(tensor_set all);

/* To scratch_path(file), which it returns; in PyTorch's format unless it ends in ".safetensors". */
const char *save_tensors(tensor_set all, const char *file);

/* The same through ggml_save(). `config` is acestep.cpp's key, or NULL. */
const char *save_as_ggml(tensor_set all, const char *file, const char *config, bool squeezed);

#endif
