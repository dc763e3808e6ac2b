/* Writes GGUF as ggml's quantisers do. The library's own writer keeps names to 63 bytes. */
#ifndef UTTER_TESTS_GGML_WRITER_H
#define UTTER_TESTS_GGML_WRITER_H

#include "support/checkpoint_writer.h"

typedef struct {
    const char *name, *text;
    uint32_t number;         /* if there is no text and no list */
    const char *const *list; /* of strings; ends with NULL */
} ggml_key;

/* Matrices that fit Q8_0 get it. If `squeezed`, leading axes of size 1 are dropped. */
void ggml_save(const char *path, const ggml_key *keys, size_t key_count,
               const checkpoint_tensor *tensors, size_t count, bool squeezed);

#endif
