/* Pipes to read from, and flows read to their ends. */
#ifndef UTTER_TESTS_AUDIO_INPUTS_H
#define UTTER_TESTS_AUDIO_INPUTS_H

#include "base/flow.h"
#include "support/support.h"

/* The path of a new FIFO, into which a thread writes the bytes. Read it before the next call. */
const char *fifo_of(const void *bytes, size_t size);

/* Appends a chain's rows, `step` at a time, and checks that it stays ended. `rows` may be NULL. */
utter_status drain_flow(flow *chain, size_t step, buffer *rows);

/* The most memory that the program has held so far. */
long peak_kib(void);

/* Changes a few bytes among the first `reach`, favouring values that mean something. */
void mutate(buffer *bytes, size_t reach, uint64_t *seed);

#endif
