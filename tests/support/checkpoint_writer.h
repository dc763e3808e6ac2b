/* Writes safetensors and PyTorch checkpoints, whole or in shards, and sound or not. */
#ifndef UTTER_TESTS_CHECKPOINT_WRITER_H
#define UTTER_TESTS_CHECKPOINT_WRITER_H

#include "weights/weights.h"

typedef struct {
    const char *name; /* needs no escaping in JSON */
    weight_type type; /* F32, F16 or BF16, which is cut and not rounded; WEIGHT_OTHER is bool */
    int rank;
    int64_t shape[WEIGHT_MAX_RANK + 1];
    const float *values;
} checkpoint_tensor;

size_t checkpoint_values(const checkpoint_tensor *t); /* how many */

typedef void checkpoint_saver(const char *path, const checkpoint_tensor *tensors, size_t count);
checkpoint_saver checkpoint_save_safetensors, checkpoint_save_torch;

/* With more in its dictionary: pickled keys and values, each pair followed by "s". */
void checkpoint_save_torch_with(const char *path, const checkpoint_tensor *tensors, size_t count,
                                const buffer *entries);

/* Writes an index such as "model.safetensors.index.json", and beside it that many shards, named
 * "model.safetensors.0" and so on. */
void checkpoint_save_shards(const char *index_path, checkpoint_saver *save, size_t shards,
                            const checkpoint_tensor *tensors, size_t count);

/* The pieces of a PyTorch file. */
typedef struct {
    const char *storage; /* such as "FloatStorage" */
    int key;
    int64_t length, offset;
    int rank;
    int64_t shape[WEIGHT_MAX_RANK + 1], strides[WEIGHT_MAX_RANK + 1];
} torch_tensor;

void pickle_put_text(buffer *code, const char *text);
void pickle_put_tensor(buffer *code, const torch_tensor *tensor);

/* The key of each storage is its position. */
void torch_save_zip(const char *path, const buffer *code, const buffer *storages, size_t count,
                    bool compress);

#endif
