#include "server/streaming.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/clock.h"

enum { STREAM_BLOCK = 16384, MOST_HELD_BACK = 2 * MEBIBYTE };

/* Its thread owns the exchange's work, job, problem, `out` and `trailers` until it has ended, and
 * the headers until it has queued a byte. */
struct streamed_reply {
    producer *produce;
    bool has_events;
    int wake; /* -1 unless the reply is a session's */
    struct MHD_Response *response;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bytes queue;
    size_t sent;          /* of the queue */
    bytes early_trailers; /* Many clients drop trailers, so those known in time are headers too. */
    bool has_started, has_ended, is_abandoned;
};

/* ---- Making ---------------------------------------------------------------------------------- */

/* A full pipe has enough calls in it already. */
static void tell_sender(streamed_reply *s)
{
    pthread_cond_broadcast(&s->changed);
    if (s->wake >= 0) (void)!write(s->wake, "", 1);
}

/* Moves x->out to the queue, and returns the bytes that wait there. */
static size_t enqueue(exchange *x, streamed_reply *s)
{
    pthread_mutex_lock(&s->lock);
    if (s->sent > s->queue.size / 2) {
        bytes_drop_first(&s->queue, s->sent);
        s->sent = 0;
    }
    bytes_add(&s->queue, x->out.data, x->out.size);
    x->out.size = 0;
    x->out.failed |= s->queue.failed;
    if (!s->has_started) {
        s->early_trailers.size = 0;
        bytes_add(&s->early_trailers, x->trailers.data, x->trailers.size);
    }
    const size_t waiting = s->queue.size - s->sent;
    if (waiting) tell_sender(s);
    pthread_mutex_unlock(&s->lock);
    return waiting;
}

static void set_flag(streamed_reply *s, bool *flag)
{
    pthread_mutex_lock(&s->lock);
    *flag = true;
    tell_sender(s);
    pthread_mutex_unlock(&s->lock);
}

static void start_sending(void *user)
{
    streamed_reply *s = user;
    set_flag(s, &s->has_started);
}

/* Once the reply has started, waits until the client has taken all but the reserve. */
static bool hand_over(exchange *x, streamed_reply *s)
{
    const size_t waiting = enqueue(x, s);
    if (!bytes_whole(&x->out, &x->problem)) return false;
    if (waiting) job_offer(&x->job, waiting > MOST_HELD_BACK || x->is_stalled, start_sending, s);
    pthread_mutex_lock(&s->lock);
    while (s->has_started && s->queue.size - s->sent > x->reserve && !s->is_abandoned)
        pthread_cond_wait(&s->changed, &s->lock);
    pthread_mutex_unlock(&s->lock);
    return true;
}

/* The model is given up before the last bytes go, so the client's next request finds it free. */
static void *make_reply(void *user)
{
    exchange *x = user;
    streamed_reply *s = x->stream;
    while (s->produce(x) && bytes_whole(&x->out, &x->problem) && !x->is_whole && hand_over(x, s)) {
    }
    exchange_end_work(x);
    if (x->problem.status) {
        bytes_free(&x->out);
        if (s->has_events) reply_event(x, problem_json(&x->problem));
    }
    enqueue(x, s);
    if (!x->problem.status && bytes_whole(&x->out, &x->problem)) start_sending(s);
    set_flag(s, &s->has_ended);
    return NULL;
}

static bool start_making(exchange *x, producer *produce, bool has_events, int wake)
{
    streamed_reply *s = x->stream = malloc(sizeof *s);
    if (!s) return no_memory(&x->problem);
    *s = (streamed_reply){ produce, has_events, wake, .lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER };
    if (pthread_create(&s->thread, NULL, make_reply, x) == 0) return true;
    free(s);
    x->stream = NULL;
    return no_memory(&x->problem);
}

bool stream_begin(exchange *x, producer *produce, int wake)
{
    return start_making(x, produce, false, wake);
}

/* ---- Sending --------------------------------------------------------------------------------- */

static size_t take_queued(streamed_reply *s, char *to, size_t room)
{
    const size_t left = s->queue.size - s->sent, size = left < room ? left : room;
    if (size == 0) return 0;
    memcpy(to, s->queue.data + s->sent, size);
    s->sent += size;
    pthread_cond_broadcast(&s->changed);
    return size;
}

size_t stream_take(exchange *x, char *to, size_t room, bool *has_ended)
{
    streamed_reply *s = x->stream;
    pthread_mutex_lock(&s->lock);
    const size_t size = s->has_started ? take_queued(s, to, room) : 0;
    *has_ended = s->has_ended && size == 0;
    pthread_mutex_unlock(&s->lock);
    return size;
}

/* Gives no bytes only at the end. */
static size_t dequeue(streamed_reply *s, char *to, size_t room)
{
    pthread_mutex_lock(&s->lock);
    while (s->sent == s->queue.size && !s->has_ended)
        pthread_cond_wait(&s->changed, &s->lock);
    const size_t size = take_queued(s, to, room);
    pthread_mutex_unlock(&s->lock);
    return size;
}

/* After a failure the last chunk never comes. HTTP/1.0 has no chunks, so it gets a reset. */
static ssize_t read_stream(void *user, uint64_t position, char *to, size_t room)
{
    (void)position;
    exchange *x = user;
    connection_await_server(x->connection);
    const size_t size = dequeue(x->stream, to, room);
    connection_await_client(x->connection, size);
    if (size) return (ssize_t)size;
    if (x->problem.status) {
        if (x->is_http_1_0) connection_reset(x->connection);
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    response_add_fields(x->stream->response, &x->trailers, MHD_add_response_footer);
    return MHD_CONTENT_READER_END_OF_STREAM;
}

static bool await_start(streamed_reply *s)
{
    pthread_mutex_lock(&s->lock);
    while (!s->has_started && !s->has_ended)
        pthread_cond_wait(&s->changed, &s->lock);
    const bool has_started = s->has_started;
    pthread_mutex_unlock(&s->lock);
    return has_started;
}

bool reply_stream(exchange *x, const char *type, producer *produce)
{
    if (!start_making(x, produce, !type, -1)) return false;
    streamed_reply *s = x->stream;
    const bool has_started = await_start(s);
    if (has_started) {
        metrics_count_wait(&x->model->metrics, clock_now() - x->began);
        connection_await_client(x->connection, 0);
        bytes_add(&x->headers, s->early_trailers.data, s->early_trailers.size);
        if (x->trailer_name) reply_header(x, "Trailer", "%s", x->trailer_name);
        reply_header(x, "X-Accel-Buffering", "no"); /* for nginx */
        s->response =
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, x, NULL);
        if (reply_begin(x, OK, type ? type : "text/event-stream", s->response)) return true;
    }
    exchange_end_stream(x);
    return has_started && no_memory(&x->problem);
}

void exchange_end_stream(exchange *x)
{
    streamed_reply *s = x->stream;
    if (!s) return;
    connection_cancel_job(x->connection);
    set_flag(s, &s->is_abandoned);
    pthread_join(s->thread, NULL);
    pthread_cond_destroy(&s->changed);
    pthread_mutex_destroy(&s->lock);
    bytes_free(&s->queue);
    bytes_free(&s->early_trailers);
    free(s);
    x->stream = NULL;
}
