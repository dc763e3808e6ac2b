/* Messages between two processes, over a pair of local sockets. No call raises SIGPIPE. */
#ifndef UTTER_BASE_CHANNEL_H
#define UTTER_BASE_CHANNEL_H

#include "base/buffer.h"

/* A channel is a descriptor that closes on exec. It is never a standard stream, so 0 is "none". */
typedef int channel;

enum { MOST_MESSAGE_BYTES = 1 << 20, WAIT_FOR_EVER = -1 };

typedef enum {
    CHANNEL_OK,
    CHANNEL_BROKEN,  /* The other process has gone, or sent no message. */
    CHANNEL_SILENT,  /* The time ran out. */
    CHANNEL_SPENT,   /* This process is out of memory or descriptors, as the last error says. */
    CHANNEL_REFUSED, /* No process could be started for the other end, as the last error says. */
} channel_result;

utter_status channel_pair(channel *near, channel *far);

/* The other end sees the closing even if a fork of this process still holds the descriptor. */
void channel_close(channel *c);

channel_result channel_send(channel c, uint32_t tag, byte_string body);

/* Whether a message arrives, or the other end closes, within `most_ms`. */
bool channel_wait(channel c, int most_ms);

/* Replaces `body` with the next message. `most_ms` limits each silence, not the whole wait. */
channel_result channel_receive(channel c, int most_ms, uint32_t *tag, buffer *body);

/* Sends, and receives the answer, which a refusal may give before anything is sent. */
channel_result channel_ask(channel c, uint32_t tag, byte_string body, int most_ms, uint32_t *answer,
                           buffer *reply);

/* Closes a channel that no process can serve. `error` is an errno value. */
void channel_refuse(channel c, int error);

/* Makes a new channel, and hands its far end to the process that accepts on `listener`. */
channel_result channel_dial(channel listener, channel *out);

/* The next channel that was dialled, or 0 once the other end has closed. */
channel channel_accept(channel listener);

/* Replaces a descriptor with one that closes on exec and is no standard stream, which a host may
 * have closed and still use. -1 gives -1. */
int descriptor_set_apart(int fd);

#endif
