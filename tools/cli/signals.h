/* A signal such as SIGINT, SIGTERM or SIGHUP removes unfinished files, prints one line and ends the
 * program by that signal, so that a shell script stops too. SIGPIPE and SIGXFSZ are ignored, which
 * makes them write errors. */
#ifndef UTTER_CLI_SIGNALS_H
#define UTTER_CLI_SIGNALS_H

#include "command.h"

void signals_start(void);

/* Call this before exiting. It does not return while another thread is handling a signal. */
void signals_finish(void);

/* While this is on, the first SIGINT is only remembered. A second ends the program as usual. */
void signals_catch_interrupt(bool on);
bool interrupt_was_caught(void);

#endif
