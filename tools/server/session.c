#include "server/session.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/clock.h"
#include "server/streaming.h"

enum {
    BLOCK = 16384,       /* bytes, read or sent at a time */
    BACKLOG = 4 * BLOCK, /* of unsent bytes, past which the client's messages wait */
    MOST_REQUESTS = 1000,
    MEMORY_STEP = 65536,
};

/* ---- Requests -------------------------------------------------------------------------------- */

live_request *session_open_request(const session *s)
{
    return s->last && !s->last->has_ended ? s->last : NULL;
}

static bool check_room(const session *s, problem *p)
{
    return s->count < MOST_REQUESTS ||
           refuse(p, TOO_LARGE, NULL, "request_too_large",
                  "%d requests wait on this connection; read their replies before sending more",
                  MOST_REQUESTS);
}

live_request *session_add_request(session *s, const request_kind *kind, fields f)
{
    problem *p = &s->exchange->problem;
    if (session_open_request(s)) session_end_input(s);
    live_request *r = f.object && check_room(s, p) ? malloc(sizeof *r) : NULL;
    if (!r) {
        json_decref(f.object);
        if (!p->status) (void)no_memory(p);
        return NULL;
    }
    *r = (live_request){ kind, f, .text = LIVE_TEXT_INIT };
    r->exchange = (exchange){ s->exchange->service, .connection = s->exchange->connection,
                              .began = clock_now(), .text = &r->text };
    *(s->last ? &s->last->next : &s->first) = r;
    s->count++;
    return s->last = r;
}

bool session_add_text(session *s, const char *text)
{
    const uint32_t limit = s->exchange->service->config->limits.text;
    const size_t characters = count_characters(text);
    if (s->characters + characters > limit)
        return refuse(&s->exchange->problem, TOO_LARGE, NULL, "string_above_max_length",
                      "over %u characters have been sent and not finished; end each reply, and "
                      "read its sound, or raise the server's limit text",
                      limit);
    s->characters += characters;
    s->last->characters += characters;
    s->last->has_words |= !is_blank(text);
    if (*text) live_text_write(&s->last->text, text);
    return true;
}

bool session_add_sound(session *s, const int16_t *samples, size_t count)
{
    const uint32_t limit = s->exchange->service->config->limits.upload_bytes;
    const size_t size = count * sizeof *samples;
    if (s->sound_bytes + size > limit)
        return refuse(&s->exchange->problem, TOO_LARGE, NULL, "request_too_large",
                      "the sound is over %u bytes; send less, or raise the server's limit "
                      "upload_bytes",
                      limit);
    s->sound_bytes += size;
    bytes_add(&s->last->exchange.body, samples, size);
    return bytes_whole(&s->last->exchange.body, &s->exchange->problem);
}

void session_end_input(session *s)
{
    s->last->has_ended = true;
    live_text_end(&s->last->text);
}

/* Stops its work, and logs it. `why` replaces the mere news that the work was cancelled. */
static void remove_first(session *s, const problem *why)
{
    live_request *r = s->first;
    exchange *x = &r->exchange;
    exchange_end_stream(x);
    exchange_end_work(x);
    if (why) x->problem = *why;
    if (r->has_started) exchange_report(x, NULL, r->kind->route, why ? why->status : OK, OK);
    s->count--;
    s->characters -= r->characters;
    s->sound_bytes -= x->body.size;
    if (!(s->first = r->next)) s->last = NULL;
    json_decref(r->fields.object);
    live_text_free(&r->text);
    exchange_free(x);
    free(r);
}

static void remove_all(session *s, const char *reason)
{
    problem why;
    problem_set(&why, CLIENT_LEFT, NULL, NULL, "%s", reason);
    while (s->first)
        remove_first(s, &why);
}

void session_clear(session *s)
{
    remove_all(s, "the client cleared it");
}

static bool start_request(session *s, live_request *r)
{
    const fields f = r->fields;
    r->fields.object = NULL;
    r->has_started = true;
    r->exchange.began = clock_now();
    return r->kind->start(&r->exchange, f) &&
           stream_begin(&r->exchange, r->kind->produce, s->wake[1]);
}

static bool fail_first(session *s)
{
    s->exchange->problem = s->first->exchange.problem;
    s->has_reported = true;
    remove_first(s, &s->exchange->problem);
    return false;
}

/* Moves the oldest requests' replies to `out`, until one has to wait or `out` has a block. */
static bool serve_requests(session *s)
{
    for (live_request *r; (r = s->first) && s->out.size < BLOCK;) {
        const bool may_start = r->kind->takes_text ? r->has_words : r->has_ended;
        if (may_start && !r->has_started && !start_request(s, r)) return fail_first(s);

        char block[BLOCK];
        bool is_over = r->has_ended; /* if it has no words */
        const size_t size = may_start ? stream_take(&r->exchange, block, BLOCK, &is_over) : 0;
        if (size) {
            if (!r->has_replied)
                metrics_count_wait(&r->exchange.model->metrics, clock_now() - r->exchange.began);
            s->protocol->send_part(s, r, block, size);
            r->has_replied = true;
        } else if (!is_over) {
            break;
        } else if (r->exchange.problem.status) {
            return fail_first(s);
        } else {
            s->protocol->send_end(s, r);
            remove_first(s, NULL);
            s->is_finishing |= !s->first && s->exchange->service->draining;
        }
    }
    return true;
}

/* Text and messages are held as they came, by a parser and as values, like a request's body. */
static bool hold_memory(session *s)
{
    const size_t requests = s->count * sizeof(live_request) + (s->count ? REPLY_BYTES : 0);
    const size_t size = BODY_COPIES * (s->partial + s->characters) + s->sound_bytes + requests;
    return exchange_hold_memory(s->exchange, (int64_t)(size / MEMORY_STEP * MEMORY_STEP));
}

/* ---- The socket ------------------------------------------------------------------------------ */

static bool read_messages(session *s)
{
    size_t at = 0;
    bool ok = true;
    for (size_t used = 0; ok && at < s->in.size && s->out.size < BACKLOG; at += used)
        ok = s->protocol->read(s, s->in.data + at, s->in.size - at, &used);
    bytes_drop_first(&s->in, at);
    return ok;
}

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static bool send_some(session *s)
{
    const ssize_t size = send(s->socket, s->out.data, s->out.size, MSG_NOSIGNAL);
    if (size < 0) return would_block();
    bytes_drop_first(&s->out, (size_t)size);
    connection_await_client(s->exchange->connection, (size_t)size);
    s->phase = SESSION_SENDING;
    return true;
}

static bool receive_some(session *s)
{
    char block[BLOCK];
    const ssize_t size = recv(s->socket, block, sizeof block, 0);
    if (size <= 0) return size < 0 && would_block();
    bytes_add(&s->in, block, (size_t)size);
    if (s->phase == SESSION_RECEIVING) connection_received(s->exchange->connection, (size_t)size);
    if (s->phase == SESSION_RESTING) connection_rest(s->exchange->connection);
    return true;
}

/* Text may pause for as long as its writer likes, but a message or a recording may not. */
static void note_phase(session *s)
{
    connection *c = s->exchange->connection;
    const live_request *open = session_open_request(s);
    const unsigned phase = s->out.size                                       ? SESSION_SENDING
                           : s->partial || (open && !open->kind->takes_text) ? SESSION_RECEIVING
                           : s->first != open                                ? SESSION_BUSY
                                                                             : SESSION_RESTING;
    if (phase == s->phase) return;
    s->phase = phase;
    if (phase == SESSION_RESTING)
        connection_rest(c);
    else if (phase == SESSION_BUSY)
        connection_await_server(c);
    else
        connection_await_client(c, 0);
}

/* Waits for the socket or for a request's thread. False once the client has gone. */
static bool move_bytes(session *s)
{
    note_phase(s);
    const short events = (short)((s->in.size ? 0 : POLLIN) | (s->out.size ? POLLOUT : 0));
    struct pollfd ends[] = { { s->socket, events, 0 }, { s->wake[0], POLLIN, 0 } };
    if (poll(ends, COUNT_OF(ends), -1) < 0) return would_block();
    char calls[256];
    if (ends[1].revents && read(s->wake[0], calls, sizeof calls) < 0) return would_block();
    if (ends[0].revents & (POLLERR | POLLHUP)) return false;
    return (!(ends[0].revents & POLLOUT) || send_some(s)) &&
           (!(ends[0].revents & POLLIN) || receive_some(s));
}

static bool discard_input(session *s)
{
    const bool is_open = receive_some(s);
    s->in.size = 0;
    return is_open;
}

/* To close a socket that has unread bytes resets it, and the client would lose the last words. So
 * the connection stays, as an idle one, until the client or the server's thread hangs up. */
static void send_last_words(session *s)
{
    note_phase(s);
    struct pollfd end = { s->socket, POLLIN | POLLOUT, 0 };
    while (s->out.size && send_some(s) && discard_input(s))
        if (s->out.size) poll(&end, 1, -1);
    if (s->out.size || shutdown(s->socket, SHUT_WR) != 0) return;
    connection_end_request(s->exchange->connection);
    s->phase = SESSION_BUSY;
    end.events = POLLIN;
    while (discard_input(s))
        poll(&end, 1, -1);
}

static bool prepare(session *s)
{
    const int yes = 1;
    setsockopt(s->socket, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    setsockopt(s->socket, SOL_SOCKET, SO_KEEPALIVE, &yes, sizeof yes);
    fcntl(s->socket, F_SETFL, O_NONBLOCK);
    if (pipe(s->wake) != 0)
        return refuse(&s->exchange->problem, UNAVAILABLE, NULL, "server_busy",
                      "the server has no descriptor left; try again, or raise its `ulimit -n`");
    for (int i = 0; i < 2; i++) {
        fcntl(s->wake[i], F_SETFD, FD_CLOEXEC);
        fcntl(s->wake[i], F_SETFL, O_NONBLOCK);
    }
    return true;
}

static void converse(session *s)
{
    problem *p = &s->exchange->problem;
    while (read_messages(s) && serve_requests(s) && hold_memory(s) && bytes_whole(&s->in, p) &&
           bytes_whole(&s->out, p) && !(s->is_finishing && !s->first) && move_bytes(s)) {
    }
    remove_all(s, p->status ? "its connection failed" : "the client closed the connection");
    close(s->wake[0]);
    close(s->wake[1]);
}

void session_run(session *s)
{
    exchange *x = s->exchange;
    if (prepare(s)) converse(s);
    exchange_hold_memory(x, 0);
    s->protocol->send_goodbye(s, &x->problem);
    if (s->has_reported) x->problem = (problem){ 0 };
    if (!s->out.failed) send_last_words(s);
    bytes_free(&s->in);
    bytes_free(&s->out);
}
