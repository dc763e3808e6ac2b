/* The child's side of helper.h. Only one of the child's threads may be at work, so that it can
 * fork. This file is linked into the child, and not into the library. */
#ifndef UTTER_BASE_FORK_SERVER_H
#define UTTER_BASE_FORK_SERVER_H

#include "base/channel.h"

/* Closes what the host left open, and forbids core files. From here on, alarm() ends the process;
 * other signals stay blocked. The listener is then the standard input. */
void fork_server_enter(const char *name);

/* Returns in a child for each channel that is dialled on the standard input, with that channel as
 * its standard input. Each child is forked ahead, so no caller waits for a fork, and may itself
 * call this function. The parent never returns: when the other end closes, however that comes
 * about, it ends its children, reaps them and exits. */
void fork_server_accept(void);

#endif
