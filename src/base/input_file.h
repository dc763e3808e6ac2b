/* A file to read in any order. A pipe or a device is first copied to a temporary file with no name,
 * so that every format can come from one, and can be recognised before a reader is chosen. */
#ifndef UTTER_BASE_INPUT_FILE_H
#define UTTER_BASE_INPUT_FILE_H

#include <stdatomic.h>

#include "base/output_file.h"

typedef struct {
    int fd;
    uint64_t size; /* never 0 */
    char name[];   /* for messages: the path, or "the standard input" for /dev/stdin */
} input_file;

/* Waits for the end of a pipe, or until *cancel is set. `cancel` may be NULL. An empty file gives
 * UTTER_EEMPTY. On failure *out is NULL. */
utter_status input_file_open(const char *path, const atomic_bool *cancel, input_file **out);
void input_file_free(input_file *file); /* Accepts NULL. */

/* An empty temporary file with no name, to read what has been appended to *writer. The caller keeps
 * the file's size up to date, and frees the file and the writer even after a failure. */
utter_status input_file_temporary(const char *name, input_file **out, output_file **writer);

/* The failure to report when the writer of such a file fails. */
utter_status input_file_no_room(const input_file *file);

/* Fails if the file ends before the last of the bytes. */
utter_status input_file_read(const input_file *file, uint64_t offset, void *bytes, size_t size);

/* Reads as many of the bytes as the file has, and sets the rest to zero. */
utter_status input_file_peek(const input_file *file, uint64_t offset, void *bytes, size_t size);

/* Gives `size` bytes from an offset to `sink`, a block at a time. */
utter_status input_file_pour(const input_file *file, uint64_t offset, uint64_t size,
                             utter_status (*sink)(void *user, const void *bytes, size_t size),
                             void *user);

/* How many of `size` bytes from an offset lie within the file. */
static inline size_t input_file_part(const input_file *file, uint64_t offset, size_t size)
{
    return offset < file->size ? (size_t)MIN(size, file->size - offset) : 0;
}

static inline utter_status input_file_cut_short(const input_file *file)
{
    return fail(UTTER_EFORMAT, "%s is cut short; copy or save it again", file->name);
}

#endif
