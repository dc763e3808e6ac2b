/* Runs shell commands as a user would, with the built `utter` first on the PATH. */
#ifndef UTTER_TESTS_CLI_SHELL_H
#define UTTER_TESTS_CLI_SHELL_H

#include <sys/types.h>

#include "support/support.h"

typedef struct {
    const char *command;
    pid_t pid;
    int in, out;        /* our ends of pipes to its stdin and stdout; -1 once closed */
    int status, signal; /* how it ended: -1 and the signal, or the exit status and 0 */
    buffer output, errors;
} process;

/* A test that starts in an empty folder, offline, and with an empty Hugging Face cache. */
#define shell_test(function) cmocka_unit_test_setup(function, enter_fresh_folder)
int enter_fresh_folder(void **state);

/* Our end of a new terminal, whose path ptsname() gives. Reads from it do not wait. */
int open_terminal(void);

/* Appends what has been drawn on a terminal since the last call: now, or until it has the words. */
void read_screen(int terminal, buffer *screen);
void await_screen(int terminal, buffer *screen, const char *words);

/* To a terminal or a pipe. */
void type_text(int fd, const char *text);

/* There is one process at a time, valid until the next starts. Begin the command with "exec" to
 * send it signals. */
process *start(const char *format, ...) PRINTF_LIKE(1, 2);

/* Waits until there are this many bytes of output in all. */
void await_output(process *p, size_t size);

/* Reads its output to the end and waits for it. Leaves stdin as it is until then. */
process *finish(process *p);
void close_pipe(int *fd);

/* A whole command, with nothing on stdin. */
#define run(...) finish(without_input(start(__VA_ARGS__)))
process *without_input(process *p);

/* The same for one that must succeed. */
#define run_ok(...) succeeded(run(__VA_ARGS__))
process *succeeded(process *p);

/* It ended with this status and one line on stderr, "utter: ...", that holds these words. */
void assert_one_line(const process *p, int status, const char *words);
void assert_contains(const buffer *text, const char *words);

/* The result lasts until the program exits. */
const char *repeated(const char *text, size_t times);

#endif
