/* All that goes to stderr: one line for an error, and on a terminal one line of progress. */
#ifndef UTTER_CLI_TERMINAL_H
#define UTTER_CLI_TERMINAL_H

#include "command.h"

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

void terminal_start(void);

/* Prints "utter: " and the message, on one line. */
void note(const char *format, ...) PRINTF_LIKE;

/* As note(), but safe in a signal handler and while other libraries' output is hidden. */
void note_from_signal(const char *message);

#define failure(...) (note(__VA_ARGS__), FAILED)
#define misuse(...) (note(__VA_ARGS__), MISUSED)
#define out_of_memory() failure("out of memory; close other programs and try again")

/* Whether the library's last failure is only that the reader of stdout has left, as `head` does
 * once it has had enough. That needs no message. */
bool reader_has_left(void);

/* Turns a utter_status into an exit status, and prints its message. */
static inline int check(utter_status status)
{
    if (status == UTTER_OK) return DONE;
    if (!reader_has_left()) note("%s", utter_last_error());
    return status == UTTER_EINVAL ? MISUSED : FAILED;
}

/* Discards what other libraries print to stderr, or lets it through again. */
void hide_stderr(bool hide);

void progress_allow(bool allow);

/* A note that is only for a person who is watching, and so is shown only where progress is. */
#define hint(...) (progress_is_allowed() ? note(__VA_ARGS__) : (void)0)
bool progress_is_allowed(void);

/* Replaces the progress line, at most ten times a second. */
void progress_show(const char *format, ...) PRINTF_LIKE;
void progress_clear(void);

/* Such as "[#####     ] 50%", for a share from 0 to 1. */
typedef struct {
    char text[32];
} bar_text;
bar_text progress_bar(double share);

/* Each is a utter_progress_fn. */
int progress_of_stage(void *user, const char *stage, uint64_t done, uint64_t total);
int progress_of_download_only(void *user, const char *stage, uint64_t done, uint64_t total);
int progress_of_download(void *user, const char *file, uint64_t done, uint64_t total);

#endif
