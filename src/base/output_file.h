/* A file that gets its name only when it is complete.
 *
 * The file is written without a name where the file system can do that, so that not even SIGKILL
 * leaves anything behind, and under a temporary name in the same folder elsewhere, which
 * utter_remove_unfinished_files() removes. A symbolic link is followed. A device, a FIFO or an open
 * descriptor such as /dev/stdout is a stream: it is written in place. No write raises SIGPIPE or
 * SIGXFSZ. */
#ifndef UTTER_BASE_OUTPUT_FILE_H
#define UTTER_BASE_OUTPUT_FILE_H

#include <limits.h>

#include "base/common.h"
#include "base/error.h"

typedef struct output_file output_file;

/* For a FIFO, waits for a reader. On failure *out is NULL. */
utter_status output_file_open(const char *path, output_file **out);
bool output_file_is_stream(const output_file *file);

/* The path to open to find out whether `path` can be written. Closing a FIFO would end its reader's
 * input. */
const char *output_file_path_to_try(const char *path);

/* The path past all links, even to a file that does not exist yet; empty if it cannot be followed.
 * Returns the descriptor that it stands for, or -1. */
int output_file_resolve(const char *path, char target[PATH_MAX]);

utter_status output_file_append(output_file *file, const void *bytes, size_t size);
utter_status output_file_sink(void *file, const void *bytes, size_t size); /* as a callback */

/* Replaces earlier bytes, such as a length in a header. Not for streams. */
utter_status output_file_rewrite(output_file *file, uint64_t offset, const void *bytes,
                                 size_t size);

/* Moves all `size` bytes back by `gap`, for a longer header. Not for streams, nor for a file that
 * will be appended to. */
utter_status output_file_make_room(output_file *file, uint64_t size, size_t gap);

/* For reading back with pread(), until the file is committed. Not for streams. */
int output_file_descriptor(const output_file *file);

/* Gives the file its name. A file that it replaces passes on its permissions. */
utter_status output_file_commit(output_file *file);

/* Accepts NULL. Discards a file that was not committed. */
void output_file_free(output_file *file);

/* Whether this is the temporary name of a file whose process has ended. */
bool output_file_is_abandoned(const char *name);

/* Fails with the cause and remedy of an errno value from writing to `name`. */
utter_status output_failure(const char *name, int error);

#endif
