/* The side of a program that helper.h has started. Only one thread of it may be at work, so that
 * it can fork. The library itself does not hold this file. */
#ifndef UTTER_BASE_FORK_SERVER_H
#define UTTER_BASE_FORK_SERVER_H

#include "base/channel.h"

/* Closes what the host left open, and forbids core files. From here on, alarm() ends the process;
 * other signals stay blocked. The listener is then the standard input. */
void fork_server_enter(const char *name);

/* Forks for each channel that is dialled on the standard input, and returns in the child, whose
 * standard input is that channel. The child may serve in its turn. The parent never returns: when
 * the other end closes, however that comes about, it ends its children, reaps them and exits. */
void fork_server_accept(void);

#endif
