/* SIGINT, SIGTERM and SIGHUP print one line and end the program by that signal, so that a shell
 * script stops too. SIGPIPE and SIGXFSZ are ignored, which makes them write errors. */
#ifndef UTTER_CLI_SIGNALS_H
#define UTTER_CLI_SIGNALS_H

#include "command.h"

void signals_start(void);

/* While there is a file to remove, a signal only cancels the stream, which may be NULL. */
void signals_defer(utter_stream *stream);
bool signal_is_waiting(void);

/* Does not return if a signal is waiting. Call it before freeing the stream. */
void signals_resume(void);

/* While this is on, the first SIGINT is only remembered. A second ends the program as usual. */
void signals_catch_interrupt(bool on);
bool interrupt_was_caught(void);

#endif
