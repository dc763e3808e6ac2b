/* Runs a program that the library carries inside itself, as a child of any host. The program's own
 * side is in fork_server.h. */
#ifndef UTTER_BASE_HELPER_H
#define UTTER_BASE_HELPER_H

#include <sys/types.h>

#include "base/channel.h"

/* An executable file, as utter_embed_program() in cmake/Folders.cmake defines it. */
typedef struct {
    const char *name;
    const unsigned char *bytes;
    size_t size;
} program_image;

/* Starts zeroed. */
typedef struct {
    pid_t pid;
    channel listener; /* for channel_dial() */
} helper;

/* The child has a session of its own, every signal blocked, the other end of the listener as its
 * input, and no output. */
utter_status helper_start(helper *h, const program_image *image);

/* Asks the child to end, kills it if it does not, and reaps it. */
void helper_stop(helper *h);

#endif
