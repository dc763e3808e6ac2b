/* Runs a compressor on a thread of its own, so that a file is encoded while its next samples are
 * made. Samples wait in a ring, and the compressor gets them in whole blocks.
 *
 * While it encodes, the thread counts as a team of the pool. A model that has all the cores then
 * gives one up, and none of its loops waits for a thread that the system has put aside. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "audio/files/encoder.h"
#include "base/machine.h"
#include "base/pool.h"

enum { RING = 64 * ENCODER_BLOCK }; /* 11 s at 24 kHz: about a phrase, which may come at once */

typedef struct {
    compressor compressor;
    compressor *inner;
    thread_team *team; /* NULL until the first block is whole */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* for the fields below */
    pthread_cond_t changed;
    uint64_t written, encoded; /* samples */
    bool stops;
    first_failure failure;
    float ring[RING];
} threaded_compressor;

static bool has_block(const threaded_compressor *c)
{
    return !c->stops && c->failure.status == UTTER_OK && c->written - c->encoded >= ENCODER_BLOCK;
}

/* Called and returns with the lock. */
static void encode_blocks(threaded_compressor *c)
{
    const int solo = team_enter(c->team);
    while (has_block(c)) {
        const float *block = c->ring + c->encoded % RING;
        pthread_mutex_unlock(&c->lock);
        const utter_status status = c->inner->write(c->inner, block, ENCODER_BLOCK);
        pthread_mutex_lock(&c->lock);
        keep_failure(&c->failure, status);
        c->encoded += ENCODER_BLOCK;
        /* A writer that has filled the ring is woken when there is much room, and so rarely. */
        if (c->written - c->encoded <= RING / 2 || !has_block(c)) pthread_cond_signal(&c->changed);
    }
    team_leave(c->team, solo);
}

static void *run(void *user)
{
    threaded_compressor *c = user;
    pthread_mutex_lock(&c->lock);
    while (!c->stops) {
        if (has_block(c))
            encode_blocks(c);
        else
            pthread_cond_wait(&c->changed, &c->lock);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

static utter_status start(threaded_compressor *c)
{
    TRY(team_new(1, cores_available(), &c->team));
    const int error = thread_start(&c->thread, run, c);
    c->has_thread = !error;
    if (!error) return UTTER_OK;
    return fail(UTTER_ENOMEM, "cannot start the encoder's thread (%s); close other programs",
                strerror(error));
}

static void stop(threaded_compressor *c)
{
    if (!c->has_thread) return;
    pthread_mutex_lock(&c->lock);
    c->stops = true;
    pthread_cond_signal(&c->changed);
    pthread_mutex_unlock(&c->lock);
    pthread_join(c->thread, NULL);
    c->has_thread = false;
}

/* Waits until the ring has room for `count` samples, or the compressor has failed. */
static utter_status wait_for_room(threaded_compressor *c, size_t count)
{
    pthread_mutex_lock(&c->lock);
    while (c->failure.status == UTTER_OK && c->written - c->encoded + count > RING)
        pthread_cond_wait(&c->changed, &c->lock);
    const utter_status status = kept_failure(&c->failure);
    pthread_mutex_unlock(&c->lock);
    return status;
}

static utter_status write_ring(compressor *base, const float *samples, size_t count)
{
    threaded_compressor *c = (threaded_compressor *)base;
    TRY(wait_for_room(c, count));
    const size_t at = c->written % RING, before_end = MIN(count, RING - at);
    memcpy(c->ring + at, samples, before_end * sizeof *samples);
    memcpy(c->ring, samples + before_end, (count - before_end) * sizeof *samples);

    pthread_mutex_lock(&c->lock);
    c->written += count;
    const bool is_due = has_block(c);
    pthread_mutex_unlock(&c->lock);
    if (is_due) pthread_cond_signal(&c->changed);
    return is_due && !c->team ? start(c) : UTTER_OK;
}

static utter_status finish_ring(compressor *base)
{
    threaded_compressor *c = (threaded_compressor *)base;
    const size_t rest = c->written % ENCODER_BLOCK;
    TRY(wait_for_room(c, RING - rest));
    stop(c);
    if (rest) TRY(c->inner->write(c->inner, c->ring + c->encoded % RING, rest));
    return c->inner->finish(c->inner);
}

static void free_ring(compressor *base)
{
    threaded_compressor *c = (threaded_compressor *)base;
    stop(c);
    team_free(c->team);
    c->inner->free(c->inner);
    pthread_cond_destroy(&c->changed);
    pthread_mutex_destroy(&c->lock);
    free(c);
}

utter_status compressor_move_to_thread(compressor **inner)
{
    threaded_compressor *c = calloc(1, sizeof *c);
    if (!c) return fail_memory();
    c->compressor = (compressor){ write_ring, finish_ring, free_ring };
    c->inner = *inner;
    c->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    c->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    *inner = &c->compressor;
    return UTTER_OK;
}
