/* Keeps a failed write from ending the program. curl can let TLS raise SIGPIPE, and a write past
 * the file size limit raises SIGXFSZ; both also come back as errors. */
#ifndef UTTER_HUB_SIGNALS_H
#define UTTER_HUB_SIGNALS_H

#include <signal.h>

/* Blocks both in this thread, and returns the mask from before. */
sigset_t hold_write_signals(void);

/* Discards those that came meanwhile, and restores the mask. */
void drop_write_signals(const sigset_t *before);

#endif
