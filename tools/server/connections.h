/* The open connections. Their own threads say what each is waiting for, and the server's thread
 * closes those that wait too long and cancels the work of clients that have left. */
#ifndef UTTER_SERVER_CONNECTIONS_H
#define UTTER_SERVER_CONNECTIONS_H

#include "server/scheduler.h"
#include "server/server.h"

typedef struct connection connection;

typedef struct {
    pthread_mutex_t lock;
    const server_limits *limits;
    connection *first;
} connection_list;

/* NULL when out of memory. Remove a connection before its socket is closed. */
connection *connection_add(connection_list *list, int socket);
void connection_remove(connection *c);

/* A request's headers have come. False if the connection has just been closed. */
bool connection_begin_request(connection *c);
void connection_end_request(connection *c);

/* Some of the body has come. */
void connection_received(connection *c, size_t size);

/* From now on it is the client that keeps the server waiting, with `size` more bytes to read; or
 * the reverse. */
void connection_await_client(connection *c, size_t size);
void connection_await_server(connection *c);

/* A session has nothing to do until its client says more. */
void connection_rest(connection *c);

/* The job to cancel if the client leaves, or NULL. */
void connection_set_job(connection *c, job *j);
void connection_cancel_job(connection *c);

/* Ends it so that the client sees an error, even one that takes any close for the reply's end. */
void connection_reset(connection *c);

/* A server that has all the connections it may gives slow readers no more time than any other
 * client that stalls. One that is draining ends the connections that have no request. */
void connections_watch(connection_list *list, double now, bool is_full, bool is_draining);

/* Closes the connection that has gone longest without a request, if that is over a second; or else
 * a session that has been silent for the limit stall_seconds. */
void connections_make_room(connection_list *list);

/* For the server's end. The first lets clients hear why, and returns the number of requests. */
unsigned connections_cancel_jobs(connection_list *list);
void connections_reset(connection_list *list);

#endif
