/* Writes a GGUF file of version 3. Keys and tensors are declared first, in any order, and the
 * values are fetched a few rows at a time while the file goes out. The first failure sticks, and
 * gguf_writer_finish() reports it. */
#ifndef UTTER_WEIGHTS_GGUF_WRITER_H
#define UTTER_WEIGHTS_GGUF_WRITER_H

#include "weights/weights.h"

typedef struct gguf_writer gguf_writer;

/* Takes the file's next bytes. */
typedef utter_status (*gguf_sink)(void *user, const void *bytes, size_t size);

gguf_writer *gguf_writer_new(gguf_sink sink, void *user); /* NULL when out of memory */
void gguf_writer_free(gguf_writer *w);                    /* Accepts NULL. */

/* Each copies its key and its value. */
void gguf_put_u32(gguf_writer *w, const char *key, uint32_t value);
void gguf_put_f32(gguf_writer *w, const char *key, float value);
void gguf_put_bool(gguf_writer *w, const char *key, bool value);
void gguf_put_string(gguf_writer *w, const char *key, const char *value);
void gguf_put_strings(gguf_writer *w, const char *key, const byte_string *items, size_t count);
void gguf_put_integers(gguf_writer *w, const char *key, const int32_t *items, size_t count);
void gguf_put_floats(gguf_writer *w, const char *key, const float *items, size_t count);

/* Gives one step along axis 0 as f32, in order. Row 0 of a vector is all of it. */
typedef utter_status (*gguf_row_reader)(const void *user, int64_t row, float *values);

/* `form` gives the name, which is copied, the shape, and the type to store: F32, F16, BF16, Q8_0 or
 * Q4_0. ggml allows names of 63 bytes and 4 axes. `user` must last until the file is finished. NaN,
 * or a value that the type cannot hold, is an error. */
void gguf_put_tensor(gguf_writer *w, const weight *form, gguf_row_reader read, const void *user);

utter_status gguf_writer_finish(gguf_writer *w);

#endif
