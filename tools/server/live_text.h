/* Text that is spoken while a language model is still writing it. A session's thread writes the
 * text, and the thread that makes the sound feeds it to a stream.
 *
 * The library holds a sentence until it has seen the next word. Here a finished sentence is flushed
 * once its listener is about to run out of sound. The time that a listener then waits counts
 * towards the pause before the next sentence. */
#ifndef UTTER_SERVER_LIVE_TEXT_H
#define UTTER_SERVER_LIVE_TEXT_H

#include <pthread.h>

#include "server/bytes.h"

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bytes waiting;
    double seconds;    /* that all the text so far should take to say */
    double settled_at; /* when a stop at the text's end is unlikely to be part of a word */
    bool has_ended, is_abandoned;

    /* The rest belongs to the thread that makes the sound. */
    bool is_flushed, is_in_lull;
    double heard_at; /* when a listener will have heard all the sound so far; 0 before any */
    double excused;  /* seconds of the next pause that the listener has spent waiting */
} live_text;

#define LIVE_TEXT_INIT                                                                             \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER                     \
    }

double seconds_to_say(const char *text);
size_t count_characters(const char *text);
bool is_blank(const char *text); /* The library would refuse the text as empty. */

void live_text_write(live_text *t, const char *text);
void live_text_end(live_text *t);
void live_text_abandon(live_text *t); /* ends any wait */
void live_text_free(live_text *t);

/* The seconds of sound to plan for, which are a few at least until the text has ended. */
double live_text_forecast(live_text *t);

/* For a stream that needs text: waits until live_text_feed() has something to give. */
void live_text_await(live_text *t);
bool live_text_feed(live_text *t, utter_stream *stream, problem *p);

/* Takes note of a block of sound, and returns how many zeros at its start to leave out. */
size_t live_text_hear(live_text *t, const float *samples, size_t count, uint32_t rate);

#endif
