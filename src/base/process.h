/* Runs an installed program, such as FFmpeg, as a child of any host. No shell takes part, so each
 * argument stays text, and no call raises SIGPIPE. */
#ifndef UTTER_BASE_PROCESS_H
#define UTTER_BASE_PROCESS_H

#include <stdatomic.h>
#include <sys/types.h>

#include "base/channel.h"

typedef struct {
    const char *name;               /* of the file in $PATH, such as "pdftotext" */
    const char *deb, *brew_formula; /* the packages that have it */
} installed_program;

/* Fails with UTTER_EUNSUPPORTED if the program is missing, saying that utter cannot `verb` the
 * `object` and how to install the program. Starts nothing. */
utter_status program_require(const installed_program *program, const char *verb,
                             const char *object);

enum { MOST_PROCESS_FILES = 4 };

typedef struct {
    const char *const *arguments; /* after the program's name, up to a NULL */
    /* Descriptors that the child gets as /dev/fd/3, /dev/fd/4 and so on, up to a 0. A file that is
     * handed over so needs no name, and its name cannot be taken for an option or a URL. */
    int files[MOST_PROCESS_FILES];
    int most_silent_ms;        /* then a call fails with UTTER_ELIMIT; 0 waits for ever */
    const atomic_bool *cancel; /* once set, a call fails with UTTER_ECANCELLED; may be NULL */
} process_options;

/* Starts zeroed. */
typedef struct {
    const char *name;
    pid_t pid;
    channel input, output, errors; /* the child's standard streams; 0 once closed */
    int most_silent_ms;
    const atomic_bool *cancel;
    char complaint[512]; /* the start of the child's standard error */
} process;

/* Call process_stop() even on failure. */
utter_status process_start(process *p, const installed_program *program,
                           const process_options *options);

/* Sends bytes to the child, and meanwhile appends its output to `output`, so that neither side
 * waits for the other. A child that has stopped reading is left for process_wait() to report. */
utter_status process_write(process *p, const void *bytes, size_t size, buffer *output);

/* Appends the output that comes first within that time, if any. The child's input stays open. */
utter_status process_collect(process *p, int most_ms, buffer *output);

/* Ends the child's input, and reads its output. *count is less than `size` only at the end. */
utter_status process_read(process *p, void *bytes, size_t size, size_t *count);

/* Drops any further output, and waits for the child's end. *exit_status is 128 plus the number of
 * a signal that killed the child. */
utter_status process_wait(process *p, int *exit_status);

/* Kills the child if it still runs, and reaps it. The complaint stays. */
void process_stop(process *p);

/* Starts the file at `path` in a session of its own, with every signal blocked. Its descriptor i is
 * `descriptors[i]`, or /dev/null where that is 0. `closes_others` keeps from it those that the host
 * forgot to mark close-on-exec. Returns 0 or an errno value. */
int spawn_child(const char *path, const char *const *argv, const int *descriptors, int count,
                bool closes_others, pid_t *pid);

#endif
