/* The one way to read a model's file. Each read gives the bytes that the file had when it was
 * opened, or fails. The file may be renamed, deleted or given other permissions meanwhile.
 *
 * Nothing is mapped, since a mapping shows what others write, and raises SIGBUS past a new end.
 * Messages leave out the path. */
#ifndef UTTER_WEIGHTS_CHECKED_FILE_H
#define UTTER_WEIGHTS_CHECKED_FILE_H

#include <stdatomic.h>

#include "base/common.h"
#include "base/error.h"

enum { FILE_WINDOW = 4096 }; /* bytes */

typedef struct {
    int fd;
    size_t size;           /* never 0 */
    int64_t mtime;         /* in nanoseconds */
    _Atomic int64_t ctime; /* the latest at which the sample matched */
    uint64_t sample;       /* a checksum of blocks from all over the file */

    /* For checked_file_peek(). */
    size_t window_offset, window_size;
    uint8_t window[FILE_WINDOW];
    first_failure failure;

    char path[];
} checked_file;

/* On failure *out is NULL. */
utter_status checked_file_open(const char *path, checked_file **out);
void checked_file_close(checked_file *file); /* Accepts NULL. */

/* The range must lie within file->size. Any thread may call this. */
utter_status checked_file_read(checked_file *file, size_t offset, void *bytes, size_t size);

/* Gives at most FILE_WINDOW bytes, which last until the next call, to the one thread that parses a
 * header. A failure gives zeros and stays in file->failure, so a whole header needs one check. */
const uint8_t *checked_file_peek(checked_file *file, size_t offset, size_t size);

#endif
