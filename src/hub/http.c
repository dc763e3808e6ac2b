/* A request is made of attempts, and an attempt of one exchange for each redirect. Redirects are
 * followed here and not by curl, since each decides anew whether the token goes along. */
#include "hub/http.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/machine.h"
#include "hub/environment.h"
#include "hub/url.h"

enum { CONNECT_SECONDS = 10, MAX_REDIRECTS = 10, MAX_RETRIES = 3, FIRST_PAUSE_MS = 200 };

/* The limit on the sum of the waits that a server asks for in one request. The hub counts in spans
 * of 5 minutes. */
enum { MAX_WAIT_SECONDS = 330 };

struct http_client {
    CURL *curl;
    hub_url endpoint;
    struct curl_slist *authorization; /* NULL without a token */
    bool token_refused;               /* Later requests carry no token. */

    http_request *request;
    hub_url url;
    char *headers[HTTP_HEADER_COUNT];
    uint64_t offset;      /* of the body's next byte */
    bool may_retry;       /* The attempt failed in a way that may pass. */
    bool in_body;         /* The exchange has given a byte of its body. */
    bool declined;        /* The body was an error page, and was not read. */
    utter_status stopped; /* why a callback ended the exchange */
    double last_received,
        last_reported; /* when the server last sent a byte; when waiting() last ran */
};

static long reply_code(const http_client *c)
{
    long code = 0;
    curl_easy_getinfo(c->curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static void forget_headers(http_client *c, http_header_name first)
{
    for (int i = first; i < HTTP_HEADER_COUNT; i++) {
        free(c->headers[i]);
        c->headers[i] = NULL;
    }
}

const char *http_header(const http_client *client, http_header_name name)
{
    return client->headers[name];
}

bool http_lacks_file(const http_client *client)
{
    const char *error = client->headers[HTTP_X_ERROR_CODE];
    return reply_code(client) == 404 && (!error || strcmp(error, "EntryNotFound") == 0);
}

utter_status http_report(const hub_options *options, const char *subject, const char *file,
                         uint64_t done, uint64_t total)
{
    const bool stopped = options->progress && options->progress(options->user, file, done, total);
    if (!stopped && !(options->cancel && *options->cancel)) return UTTER_OK;
    return fail(UTTER_ECANCELLED, "the download of %s was stopped; run it again to resume",
                subject);
}

/* ---- Messages -------------------------------------------------------------------------------- */

static const char *explain_refusal(long code, bool gated, bool sent_token)
{
    if (gated)
        return "the repository is gated; accept its terms on its web page, and set HF_TOKEN to a "
               "token of that account";
    switch (code) {
    case 401: /* The hub does not tell strangers which private repositories exist. */
        return sent_token ? "the token was refused; correct or remove HF_TOKEN or the token file"
                          : "the repository is private or does not exist; check the name, or set "
                            "HF_TOKEN";
    case 403:
        return "access is denied; set HF_TOKEN to a token that may read this repository, or check "
               "any proxy";
    case 404: return "it does not exist; check the name";
    case 429: return "too many requests; wait a few minutes, or set HF_TOKEN for a higher limit";
    default:
        return code >= 500 ? "the server has a fault; try again later"
                           : "a hub would not answer so; check HF_ENDPOINT and any proxy";
    }
}

/* For a reply with an error status. `error_code` is its X-Error-Code header, or NULL. */
static utter_status fail_refusal(const char *subject, const char *origin, long code,
                                 const char *error_code, bool sent_token)
{
    const bool gated = error_code && strcmp(error_code, "GatedRepo") == 0;
    const bool missing = code == 404 || (code == 401 && !gated && !sent_token);
    return fail(missing ? UTTER_ENOTFOUND : UTTER_ENETWORK, "cannot get %s from %s (HTTP %ld): %s",
                subject, origin, code, explain_refusal(code, gated, sent_token));
}

/* For an error status from the store to which the hub redirects large files. */
static utter_status fail_store(const char *subject, const char *origin, long code)
{
    return fail(UTTER_ENETWORK,
                "cannot get %s from %s (HTTP %ld): the hub's file store keeps refusing; try again "
                "later, or let that host through any proxy or firewall",
                subject, origin, code);
}

/* For a reply that asks for too long a wait. */
static utter_status fail_busy(const char *subject, const char *origin, long code, double seconds)
{
    return fail(UTTER_ENETWORK, "cannot get %s from %s (HTTP %ld): %s; try again in %.0f s%s",
                subject, origin, code, code == 429 ? "too many requests" : "the server is busy",
                seconds, code == 429 ? ", or set HF_TOKEN for a higher limit" : "");
}

/* Whether a working connection broke. */
static bool transfer_broke(CURLcode result)
{
    return result == CURLE_PARTIAL_FILE || result == CURLE_GOT_NOTHING ||
           result == CURLE_RECV_ERROR || result == CURLE_SEND_ERROR || result == CURLE_HTTP2 ||
           result == CURLE_HTTP2_STREAM;
}

static const char *remedy(CURLcode result)
{
    if (transfer_broke(result)) return "the connection keeps breaking, so try again to resume";
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return "install the system's CA certificates, or set SSL_CERT_FILE to those you trust";
    return "check the network, and any proxy or HF_ENDPOINT setting";
}

/* For a missing or partial reply. */
static utter_status fail_transfer(const char *subject, const char *origin, CURLcode result)
{
    if (result == CURLE_OUT_OF_MEMORY) return fail_memory();
    return fail(UTTER_ENETWORK, "cannot get %s from %s: %s; %s", subject, origin,
                curl_easy_strerror(result), remedy(result));
}

/* ---- curl's callbacks ------------------------------------------------------------------------ */

static char *copy_trimmed(const char *start, const char *end)
{
    while (start < end && (unsigned char)start[0] <= ' ')
        start++;
    while (start < end && (unsigned char)end[-1] <= ' ')
        end--;
    return strndup(start, (size_t)(end - start));
}

static size_t on_header(char *line, size_t one, size_t size, void *user)
{
    static const char *const names[HTTP_HEADER_COUNT] = {
        [HTTP_X_REPO_COMMIT] = "X-Repo-Commit:",
        [HTTP_X_LINKED_ETAG] = "X-Linked-Etag:",
        [HTTP_X_LINKED_SIZE] = "X-Linked-Size:",
        [HTTP_ETAG] = "ETag:",
        [HTTP_CONTENT_LENGTH] = "Content-Length:",
        [HTTP_CONTENT_RANGE] = "Content-Range:",
        [HTTP_LOCATION] = "Location:",
        [HTTP_X_ERROR_CODE] = "X-Error-Code:",
        [HTTP_RETRY_AFTER] = "Retry-After:",
        [HTTP_RATE_LIMIT] = "RateLimit:",
        [HTTP_DATE] = "Date:",
    };
    (void)one;
    http_client *c = user;
    c->last_received = seconds_now();
    for (int i = 0; i < HTTP_HEADER_COUNT; i++) {
        const size_t length = strlen(names[i]);
        if (c->headers[i] || size < length || strncasecmp(line, names[i], length) != 0) continue;
        c->headers[i] = copy_trimmed(line + length, line + size);
        if (!c->headers[i]) c->stopped = fail_memory();
    }
    return c->stopped == UTTER_OK ? size : 0;
}

/* The server cannot give the rest, so the next attempt asks for the whole. */
static utter_status fail_range(http_client *c)
{
    c->offset = 0;
    c->may_retry = true;
    return fail(UTTER_ENETWORK, "%s sent the wrong part of %s; check HF_ENDPOINT and any proxy",
                c->url.origin, c->request->subject);
}

/* A server is free to ignore Range and send everything. */
static utter_status start_body(http_client *c, long code)
{
    c->in_body = true;
    if (code == 200) {
        c->offset = 0;
        return UTTER_OK;
    }
    char expected[32];
    const int length = snprintf(expected, sizeof expected, "bytes %" PRIu64 "-", c->offset);
    const char *range = c->headers[HTTP_CONTENT_RANGE];
    if (!range || strncasecmp(range, expected, (size_t)length) != 0) return fail_range(c);
    c->request->resumed |= c->offset > 0;
    return UTTER_OK;
}

static utter_status take_body(http_client *c, long code, const char *bytes, size_t size)
{
    const http_request *r = c->request;
    if (!c->in_body) TRY(start_body(c, code));
    if (r->size && size > r->size - c->offset)
        return fail(UTTER_ENETWORK,
                    "%s sent more of %s than it announced; check HF_ENDPOINT and any proxy",
                    c->url.origin, r->subject);
    TRY(r->receive(r->user, c->offset, bytes, size));
    c->offset += size;
    return UTTER_OK;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *user)
{
    (void)one;
    http_client *c = user;
    const long code = reply_code(c);
    c->declined = code != 200 && code != 206; /* An error page may be endless. */
    if (c->declined) return 0;
    c->stopped = take_body(c, code, bytes, size);
    c->last_received = c->last_reported = seconds_now();
    return c->stopped == UTTER_OK ? size : 0;
}

static utter_status tell_waiting(const http_client *c)
{
    return c->request->waiting(c->request->user);
}

static int on_tick(void *user, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                   curl_off_t up)
{
    (void)down_total, (void)down, (void)up_total, (void)up;
    http_client *c = user;
    const double now = seconds_now();
    const long patience = c->request->receive ? hub_body_timeout() : hub_head_timeout();
    if (c->stopped != UTTER_OK) return 1;
    if (now - c->last_received >= (double)patience) {
        c->may_retry = c->request->size > 0; /* The hub has told the size, so it is up. */
        c->stopped = fail_transfer(c->request->subject, c->url.origin, CURLE_OPERATION_TIMEDOUT);
    } else if (now - c->last_reported >= 0.5) {
        c->last_reported = now;
        c->stopped = tell_waiting(c);
    }
    return c->stopped != UTTER_OK;
}

/* ---- Requests -------------------------------------------------------------------------------- */

static bool is_at_hub(const http_client *c)
{
    return hub_url_same_origin(&c->url, &c->endpoint);
}

static struct curl_slist *authorization(const http_client *c)
{
    return is_at_hub(c) && !c->token_refused ? c->authorization : NULL;
}

static CURLcode exchange(http_client *c)
{
    char range[32];
    snprintf(range, sizeof range, "%" PRIu64 "-", c->offset);
    forget_headers(c, HTTP_ETAG);
    c->in_body = c->declined = false;
    c->stopped = UTTER_OK;
    c->last_received = seconds_now();

    CURLcode result = curl_easy_setopt(c->curl, CURLOPT_URL, c->url.text);
    if (!result) result = curl_easy_setopt(c->curl, CURLOPT_RANGE, c->offset ? range : NULL);
    curl_easy_setopt(c->curl, c->request->receive ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
    curl_easy_setopt(c->curl, CURLOPT_HTTPHEADER, authorization(c));
    if (!result) result = curl_easy_perform(c->curl);
    /* The code for a declined body depends on curl's version and the protocol. */
    return c->declined ? CURLE_OK : result;
}

static utter_status follow_redirect(http_client *c)
{
    const utter_status status = hub_url_move(&c->url, c->headers[HTTP_LOCATION]);
    if (status == UTTER_ENOMEM) return status;
    if (status == UTTER_OK && (hub_url_is_https(&c->url) || is_at_hub(c))) return UTTER_OK;
    return fail(UTTER_ENETWORK,
                "%s redirects %s to an address that is not HTTPS; check HF_ENDPOINT and any proxy",
                c->endpoint.origin, c->request->subject);
}

static utter_status fail_exchange(http_client *c, CURLcode result)
{
    /* With a known size the hub has just answered, so the network may be back in a moment. */
    c->may_retry = transfer_broke(result) ||
                   (c->request->size > 0 && result != CURLE_PEER_FAILED_VERIFICATION);
    return fail_transfer(c->request->subject, c->url.origin, result);
}

static utter_status judge_reply(http_client *c, long code)
{
    const http_request *r = c->request;
    if (code == 200 || code == 206)
        return c->offset < r->size ? fail_exchange(c, CURLE_PARTIAL_FILE) : UTTER_OK;
    if (code == 416) return fail_range(c);
    /* The store's addresses expire, and the next attempt gets a new one from the hub. */
    const bool from_store = r->size > 0 && !is_at_hub(c);
    c->may_retry = code == 429 || code >= 500 || from_store;
    if (from_store) return fail_store(r->subject, c->url.origin, code);
    return fail_refusal(r->subject, c->url.origin, code, c->headers[HTTP_X_ERROR_CODE],
                        is_at_hub(c) && c->authorization);
}

static utter_status attempt(http_client *c)
{
    const http_request *r = c->request;
    c->may_retry = false;
    forget_headers(c, HTTP_X_REPO_COMMIT);
    TRY(hub_url_join(&c->url, c->endpoint.text, r->path));
    for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        const CURLcode result = exchange(c);
        TRY(c->stopped);
        if (result != CURLE_OK) return fail_exchange(c, result);

        const long code = reply_code(c);
        if (code / 100 != 3 || !c->headers[HTTP_LOCATION]) return judge_reply(c, code);
        /* The hub has described a large file; the store that holds it knows no more. */
        if (!r->receive && c->headers[HTTP_X_LINKED_SIZE]) return UTTER_OK;
        TRY(follow_redirect(c));
    }
    return fail_transfer(r->subject, c->endpoint.origin, CURLE_TOO_MANY_REDIRECTS);
}

/* The hub refuses a stale token even for a public repository. */
static utter_status attempt_with_either_identity(http_client *c)
{
    const utter_status status = attempt(c);
    if (status != UTTER_ENETWORK || reply_code(c) != 401 || !authorization(c)) return status;
    c->token_refused = true;
    return attempt(c);
}

/* ---- Retries --------------------------------------------------------------------------------- */

/* The wait that the last reply asks for, or 0. A date counts by the server's own clock. */
static double seconds_asked(const http_client *c)
{
    const char *after = c->headers[HTTP_RETRY_AFTER], *date = c->headers[HTTP_DATE];
    if (after && *after && !after[strspn(after, "0123456789")])
        return (double)strtoull(after, NULL, 10);
    const time_t then = after ? curl_getdate(after, NULL) : -1;
    const time_t now = date ? curl_getdate(date, NULL) : -1;
    if (then >= 0) return MAX(0, difftime(then, now >= 0 ? now : time(NULL)));

    /* As in "resolvers";r=0;t=55. The hub sends it with replies of every kind. */
    const char *field = reply_code(c) == 429 ? c->headers[HTTP_RATE_LIMIT] : NULL;
    while (field && (field = strchr(field, ';'))) {
        field += strspn(field, "; ");
        if (strncmp(field, "t=", 2) == 0) return (double)strtoull(field + 2, NULL, 10);
    }
    return 0;
}

static utter_status pause_for(const http_client *c, double seconds)
{
    enum { STEP_MS = 100 };
    const double end = seconds_now() + seconds;
    for (;; poll(NULL, 0, STEP_MS)) {
        TRY(tell_waiting(c));
        if (seconds_now() >= end) return UTTER_OK;
    }
}

utter_status http_perform(http_client *client, http_request *request)
{
    client->request = request;
    client->offset = request->from;
    client->last_reported = seconds_now();
    uint64_t furthest = request->from;
    double patience = request->impatient ? 0 : MAX_WAIT_SECONDS;
    for (int retries = 0;; retries++) {
        const utter_status status = attempt_with_either_identity(client);
        if (!request->size) client->offset = 0;
        const bool gained = client->offset > furthest;
        if (gained) { /* A poor connection may break often and still finish. */
            furthest = client->offset;
            retries = 0;
        }
        if (status != UTTER_ENETWORK || !client->may_retry || retries == MAX_RETRIES) return status;
        if (request->size && client->offset == request->size)
            return UTTER_OK; /* Nothing was lost. */
        const double asked = seconds_asked(client);
        if (asked > patience)
            return fail_busy(request->subject, client->url.origin, reply_code(client), asked);
        patience -= asked;
        TRY(pause_for(client, asked + (gained ? 0 : (FIRST_PAUSE_MS << retries) / 1e3)));
    }
}

/* ---- Clients --------------------------------------------------------------------------------- */

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT); /* If it fails, so does curl_easy_init(). */
}

static utter_status set_up_curl(http_client *c)
{
    c->curl = curl_easy_init();
    const char *certificates = hub_certificates();
    if (!c->curl || curl_easy_setopt(c->curl, CURLOPT_USERAGENT, "utter/" UTTER_VERSION) ||
        (certificates && curl_easy_setopt(c->curl, CURLOPT_CAINFO, certificates)))
        return fail_memory();
    curl_easy_setopt(c->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(c->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(c->curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(c->curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(c->curl, CURLOPT_HEADERDATA, c);
    curl_easy_setopt(c->curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(c->curl, CURLOPT_WRITEDATA, c);
    curl_easy_setopt(c->curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(c->curl, CURLOPT_XFERINFODATA, c);
    curl_easy_setopt(c->curl, CURLOPT_NOPROGRESS, 0L);
    return UTTER_OK;
}

static utter_status read_environment(http_client *c)
{
    const utter_status status = hub_url_move(&c->endpoint, hub_endpoint());
    if (status == UTTER_EFORMAT)
        return fail(UTTER_EINVAL,
                    "HF_ENDPOINT is not a web address; write it like https://huggingface.co");
    TRY(status);

    char token[HUB_TOKEN_BYTES], header[HUB_TOKEN_BYTES + 32];
    TRY(hub_token(token));
    if (!token[0]) return UTTER_OK;
    snprintf(header, sizeof header, "Authorization: Bearer %s", token);
    c->authorization = curl_slist_append(NULL, header);
    return c->authorization ? UTTER_OK : fail_memory();
}

utter_status http_open(http_client **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);

    http_client *c = calloc(1, sizeof *c);
    utter_status status = c ? read_environment(c) : fail_memory();
    if (status == UTTER_OK) status = set_up_curl(c);
    if (status != UTTER_OK) http_close(c);
    *out = status == UTTER_OK ? c : NULL;
    return status;
}

void http_close(http_client *client)
{
    if (!client) return;
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->authorization);
    forget_headers(client, HTTP_X_REPO_COMMIT);
    hub_url_free(&client->endpoint);
    hub_url_free(&client->url);
    free(client);
}

bool hub_is_unreachable(utter_status status)
{
    return status == UTTER_ENETWORK;
}
