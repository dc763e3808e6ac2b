/* A file that gets its name only when it is complete.
 *
 * It is written without a name where the file system can do that, so that not even SIGKILL leaves
 * anything behind, and under a temporary name in the same folder elsewhere. A symbolic link is
 * followed. A device, a FIFO or an open descriptor such as /dev/stdout is a stream: it is written
 * in place. No write raises SIGPIPE or SIGXFSZ. */
#ifndef UTTER_AUDIO_OUTPUT_FILE_H
#define UTTER_AUDIO_OUTPUT_FILE_H

#include "base/common.h"
#include "base/error.h"

typedef struct output_file output_file;

/* For a FIFO, waits for a reader. On failure *out is NULL. */
utter_status output_file_open(const char *path, output_file **out);
bool output_file_is_stream(const output_file *file);

utter_status output_file_append(output_file *file, const void *bytes, size_t size);
utter_status output_file_sink(void *file, const void *bytes, size_t size); /* as a callback */

/* Replaces earlier bytes, such as a length in a header. Not for streams. */
utter_status output_file_rewrite(output_file *file, uint64_t offset, const void *bytes,
                                 size_t size);

/* Gives the file its name. One that it replaces passes on its permissions. */
utter_status output_file_commit(output_file *file);

/* Accepts NULL. Discards a file that was not committed. */
void output_file_free(output_file *file);

/* Whether this is the temporary name of a file whose process has ended. */
bool output_file_is_abandoned(const char *name);

/* Fails with the cause and remedy of an errno value from writing to `name`. */
utter_status output_failure(const char *name, int error);

#endif
