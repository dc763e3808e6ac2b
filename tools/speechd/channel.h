/* The module's pipes to speech-dispatcher: commands on stdin, replies and events on stdout. */
#ifndef UTTER_SPEECHD_CHANNEL_H
#define UTTER_SPEECHD_CHANNEL_H

#include "module.h"

void channel_start(void);

/* Waits for the next line, which has no newline and lasts until the next call; NULL at the end. */
const char *channel_read(void);

/* The line that channel_read() would give, if it has come; "QUIT" at the end. Otherwise NULL. */
const char *channel_peek(void);

/* Reads up to a line with only a dot, and removes the dots that guard other lines. The caller frees
 * the text. NULL if the input ends first. */
char *channel_read_block(void);

/* Adds the newline. */
void channel_send(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Mono samples of 16 bits, little-endian. */
void channel_send_audio(const void *bytes, size_t size, uint32_t sample_rate);

#endif
