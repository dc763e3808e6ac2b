#include "server/connections.h"

#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "server/clock.h"

#ifndef POLLRDHUP
#define POLLRDHUP POLLHUP
#endif

enum {
    UNSENT_BYTES = 16384, /* The system would take megabytes, and so minutes of work. */
    SLOWEST_BODY = 1000,  /* bytes a second */

    /* TCP tells of a reader's progress only in steps of 64 kB or more, so a slow one is silent for
     * minutes. Each so many bytes that it is sent buy it the limit stall_seconds again. */
    BYTES_FOR_A_STALL = 30000,
    MOST_STALLS_BOUGHT = 7,
};

/* Seconds, at the server's end, for a request that is already on its way. */
#define LAST_CALL 0.25

typedef enum { IDLE, RESTING, AWAITS_CLIENT, AWAITS_SERVER, CLOSED } phase;

struct connection {
    connection_list *list;
    connection *next;
    int socket;
    phase phase;
    double since;   /* the start of the wait */
    double read_by; /* when the slowest reader would have read all that has been sent */
    job *job;
};

connection *connection_add(connection_list *list, int socket)
{
    connection *c = malloc(sizeof *c);
    if (!c) return NULL;
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ UNSENT_BYTES }, sizeof(int));
    pthread_mutex_lock(&list->lock);
    *c = (connection){ list, list->first, socket, IDLE, clock_now(), 0, NULL };
    list->first = c;
    pthread_mutex_unlock(&list->lock);
    return c;
}

void connection_remove(connection *c)
{
    pthread_mutex_lock(&c->list->lock);
    connection **link = &c->list->first;
    while (*link != c)
        link = &(*link)->next;
    *link = c->next;
    pthread_mutex_unlock(&c->list->lock);
    free(c);
}

static bool enter_phase(connection *c, phase next)
{
    pthread_mutex_lock(&c->list->lock);
    const bool is_open = c->phase != CLOSED;
    if (is_open) c->phase = next;
    c->since = clock_now();
    pthread_mutex_unlock(&c->list->lock);
    return is_open;
}

bool connection_begin_request(connection *c)
{
    return enter_phase(c, AWAITS_CLIENT);
}

void connection_end_request(connection *c)
{
    enter_phase(c, IDLE);
}

void connection_await_client(connection *c, size_t size)
{
    enter_phase(c, AWAITS_CLIENT);
    pthread_mutex_lock(&c->list->lock);
    const double stall = c->list->limits->stall_seconds;
    c->read_by = fmin(fmax(c->read_by, c->since) + stall * (double)size / BYTES_FOR_A_STALL,
                      c->since + stall * MOST_STALLS_BOUGHT);
    pthread_mutex_unlock(&c->list->lock);
}

void connection_await_server(connection *c)
{
    enter_phase(c, AWAITS_SERVER);
}

void connection_rest(connection *c)
{
    enter_phase(c, RESTING);
}

/* Bytes buy time, so that a trickle cannot hold the connection for ever. */
void connection_received(connection *c, size_t size)
{
    pthread_mutex_lock(&c->list->lock);
    c->since = fmin(clock_now(), c->since + (double)size / SLOWEST_BODY);
    pthread_mutex_unlock(&c->list->lock);
}

void connection_set_job(connection *c, job *j)
{
    pthread_mutex_lock(&c->list->lock);
    c->job = j;
    pthread_mutex_unlock(&c->list->lock);
}

void connection_cancel_job(connection *c)
{
    pthread_mutex_lock(&c->list->lock);
    if (c->job) job_cancel(c->job, CANCEL_CLIENT_LEFT);
    pthread_mutex_unlock(&c->list->lock);
}

/* The connection's own thread wakes, and closes the descriptor. A session that was at rest can
 * still say goodbye. On Linux, connecting to no address sends a reset. */
static void hang_up(connection *c)
{
    const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };
    if (c->phase == RESTING && !c->job)
        shutdown(c->socket, SHUT_RD);
    else if (c->phase == IDLE || connect(c->socket, &nowhere, sizeof nowhere) != 0)
        shutdown(c->socket, SHUT_RDWR);
    c->phase = CLOSED;
}

void connection_reset(connection *c)
{
    pthread_mutex_lock(&c->list->lock);
    hang_up(c);
    pthread_mutex_unlock(&c->list->lock);
}

/* ---- The server's thread --------------------------------------------------------------------- */

static bool has_left(const connection *c)
{
    return poll(&(struct pollfd){ .fd = c->socket, .events = POLLRDHUP }, 1, 0) > 0;
}

void connections_watch(connection_list *list, double now, bool is_full, bool is_draining)
{
    const double idle_seconds = is_draining ? LAST_CALL : list->limits->header_seconds;
    pthread_mutex_lock(&list->lock);
    for (connection *c = list->first; c; c = c->next) {
        const double stalled = now - (is_full ? c->since : fmax(c->since, c->read_by));
        const bool is_idle = c->phase == IDLE || (c->phase == RESTING && !c->job && is_draining);
        if ((is_idle && now - c->since > idle_seconds) ||
            (c->phase == AWAITS_CLIENT && stalled > list->limits->stall_seconds) ||
            (c->phase != CLOSED && c->job && job_is_evicted(c->job)))
            hang_up(c);
        if (c->job && has_left(c)) job_cancel(c->job, CANCEL_CLIENT_LEFT);
    }
    pthread_mutex_unlock(&list->lock);
}

static bool hang_up_oldest(connection_list *list, phase wanted, double least_seconds)
{
    connection *oldest = NULL;
    for (connection *c = list->first; c; c = c->next)
        if (c->phase == wanted && (!oldest || c->since < oldest->since)) oldest = c;
    const bool is_due = oldest && clock_now() - oldest->since > least_seconds;
    if (is_due) hang_up(oldest);
    return is_due;
}

void connections_make_room(connection_list *list)
{
    pthread_mutex_lock(&list->lock);
    if (!hang_up_oldest(list, IDLE, 1)) hang_up_oldest(list, RESTING, list->limits->stall_seconds);
    pthread_mutex_unlock(&list->lock);
}

unsigned connections_cancel_jobs(connection_list *list)
{
    unsigned count = 0;
    pthread_mutex_lock(&list->lock);
    for (connection *c = list->first; c; c = c->next) {
        count += c->phase == AWAITS_CLIENT || c->phase == AWAITS_SERVER ||
                 (c->phase == RESTING && c->job);
        if (c->job) job_cancel(c->job, CANCEL_SERVER_STOPS);
    }
    pthread_mutex_unlock(&list->lock);
    return count;
}

void connections_reset(connection_list *list)
{
    pthread_mutex_lock(&list->lock);
    for (connection *c = list->first; c; c = c->next) {
        if (c->job) job_cancel(c->job, CANCEL_SERVER_STOPS);
        if (c->phase != CLOSED) hang_up(c);
    }
    pthread_mutex_unlock(&list->lock);
}
