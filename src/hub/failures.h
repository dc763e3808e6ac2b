/* What to tell the user when a request fails. */
#ifndef UTTER_HUB_FAILURES_H
#define UTTER_HUB_FAILURES_H

#include <curl/curl.h>

#include "base/common.h"
#include "base/error.h"

/* A reply with an error status. `error_code` is its X-Error-Code header, or NULL. */
utter_status fail_refusal(const char *subject, const char *origin, long code,
                          const char *error_code, bool sent_token);

/* The same from the store to which the hub sends requests for large files. */
utter_status fail_store(const char *subject, const char *origin, long code);

/* A reply that asks for too long a wait. */
utter_status fail_busy(const char *subject, const char *origin, long code, double seconds);

/* No reply, or only part of one. */
utter_status fail_transfer(const char *subject, const char *origin, CURLcode result);

/* Whether a connection that was working broke. */
bool transfer_broke(CURLcode result);

#endif
