/* libmicrohttpd's callbacks for a request: its route, its body, its handler and its log line. Their
 * first argument is the service, and a connection's socket context is its `connection`. */
#ifndef UTTER_SERVER_ROUTES_H
#define UTTER_SERVER_ROUTES_H

#include "server/exchange.h"

enum { HEADER_BYTES = 32768 };

enum MHD_Result route_request(void *user, struct MHD_Connection *http, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **state);

void route_end_request(void *user, struct MHD_Connection *http, void **state,
                       enum MHD_RequestTerminationCode how);

#endif
