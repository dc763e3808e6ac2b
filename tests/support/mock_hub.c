#include "support/mock_hub.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/support.h"

#ifdef __APPLE__
extern char **environ;
#endif

enum { MAX_FILES = 64, REQUEST_BYTES = 8192, NAME_BYTES = 1024 };

typedef struct {
    char repo[NAME_BYTES], name[NAME_BYTES], etag[65];
    buffer bytes;
    bool large, replaced;
} mock_file;

typedef struct {
    int fd, port;
} listener;

struct mock_hub {
    listener front, store, closed;
    int stop[2]; /* a pipe */
    SSL_CTX *tls;
    const char *certificate; /* a file that holds its key too */
    pid_t proxy;
    pthread_t thread;
    pthread_mutex_t mutex; /* guards the rest */
    mock_hub_behaviour behaviour;
    mock_hub_counts counts;
    mock_file files[MAX_FILES];
    int file_count;
};

typedef struct {
    mock_hub *hub;
    BIO *peer;
    bool at_store, head;
    const char *commit; /* that it asks for */
    char text[REQUEST_BYTES];
    char target[2 * NAME_BYTES], path[2 * NAME_BYTES]; /* as sent, and unescaped */
} request;

/* ---- Replies --------------------------------------------------------------------------------- */

static void say(const request *r, const char *format, ...) PRINTF_LIKE(2, 3);
static void say(const request *r, const char *format, ...)
{
    char line[REQUEST_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    BIO_puts(r->peer, line);
}

static void begin(const request *r, int status)
{
    say(r, "HTTP/1.1 %d Mock\r\nConnection: close\r\n", status);
}

static void end_with_page(const request *r)
{
    say(r, "ETag: \"page\"\r\nContent-Length: 6\r\n\r\n%s", r->head ? "" : "A page");
}

static void refuse(const request *r, int status, const char *error_code)
{
    begin(r, status);
    if (error_code) say(r, "X-Error-Code: %s\r\n", error_code);
    if (r->hub->behaviour.headers) say(r, "%s", r->hub->behaviour.headers);
    end_with_page(r);
}

static void await_hang_up(const request *r)
{
    char byte;
    BIO_read(r->peer, &byte, 1);
}

static void send_body(const request *r, const char *bytes, size_t size)
{
    mock_hub_behaviour *b = &r->hub->behaviour;
    const bool breaks = b->breaks > 0 && b->break_after < size;
    if (breaks) b->breaks--, size = b->break_after;
    r->hub->counts.bodies++;
    r->hub->counts.bytes += size;

    if (size > 1) BIO_write(r->peer, bytes, (int)size - 1);
    if (size > 0) BIO_write(r->peer, &(char){ bytes[size - 1] ^ b->corrupts }, 1);
    if (breaks && b->stalls) await_hang_up(r);
}

static const char *main_commit(const mock_hub *hub)
{
    return hub->behaviour.commit ? hub->behaviour.commit : MOCK_HUB_COMMIT;
}

static void send_file(const request *r, const mock_file *file)
{
    const mock_hub_behaviour *b = &r->hub->behaviour;
    const char *range = b->ignores_range ? NULL : strcasestr(r->text, "\r\nRange: bytes=");
    const size_t size = file->bytes.size;
    size_t from = range ? strtoul(strchr(range, '=') + 1, NULL, 10) : 0;
    if (range && (from >= size || b->refuses_range)) {
        refuse(r, 416, NULL);
        return;
    }
    if (b->misplaces_range) from /= 2;

    begin(r, range ? 206 : 200);
    if (range) say(r, "Content-Range: bytes %zu-%zu/%zu\r\n", from, size - 1, size);
    if (r->head && b->size)
        say(r, "Content-Length: %s\r\n", b->size);
    else if (r->head || !b->omits_length)
        say(r, "Content-Length: %zu\r\n", size - from);
    if (r->at_store)
        say(r, "ETag: \"the store's own\"\r\n");
    else if (b->etag)
        say(r, "ETag: %s\r\n", b->etag);
    else
        say(r, "etag: \"%s\"\r\n", file->etag);
    if (!b->redirects) say(r, "x-repo-commit: %s\r\n", r->commit);
    say(r, "\r\n");
    if (!r->head) send_body(r, buffer_text(&file->bytes) + from, size - from);
}

static void redirect_file(const request *r, const mock_file *file)
{
    const bool expired = file->large && !r->head && r->hub->behaviour.expired > 0;
    r->hub->behaviour.expired -= expired;
    begin(r, file->large ? 302 : 307);
    say(r, "X-Repo-Commit: %s\r\nX-Linked-Etag: \"%s\"\r\n", r->commit, file->etag);
    if (file->large)
        say(r, "X-Linked-Size: %zu\r\nLocation: https://127.0.0.1:%d/kept%s?signed=%s\r\n",
            file->bytes.size, r->hub->store.port, r->target, expired ? "long-ago" : "now");
    else
        say(r, "Location: /kept%s?etag=1\r\n", r->target);
    end_with_page(r);
}

static void send_listing(const request *r, const char *repo)
{
    const mock_hub *hub = r->hub;
    buffer json = { 0 };
    for (const mock_file *file = hub->files; file < hub->files + hub->file_count; file++)
        if (!file->replaced && strcmp(file->repo, repo) == 0)
            buffer_printf(&json, "%s{\"rfilename\": \"%s\"}", json.size ? ", " : "{\"siblings\": [",
                          file->name);
    if (json.size) buffer_printf(&json, "]}");

    const char *text = hub->behaviour.listing ? hub->behaviour.listing : json.data;
    if (text) {
        begin(r, 200);
        say(r, "Content-Length: %zu\r\n\r\n", strlen(text));
        send_body(r, text, strlen(text));
    } else {
        refuse(r, 404, "RepoNotFound");
    }
    buffer_free(&json);
}

/* ---- Requests -------------------------------------------------------------------------------- */

static bool names_file(const char *path, const mock_file *file, const char *revision)
{
    char wanted[3 * NAME_BYTES];
    const int length =
        snprintf(wanted, sizeof wanted, "/%s/resolve/%s/%s", file->repo, revision, file->name);
    return length < (int)sizeof wanted && strcmp(path, wanted) == 0;
}

static void serve_file(request *r)
{
    const mock_hub *hub = r->hub;
    const bool kept = strncmp(r->path, "/kept/", 6) == 0;
    const char *path = kept ? r->path + 5 : r->path;
    for (const mock_file *file = hub->files; file < hub->files + hub->file_count; file++) {
        const bool on_main =
            names_file(path, file, "main") || names_file(path, file, main_commit(hub));
        if (on_main ? !file->replaced : names_file(path, file, MOCK_HUB_COMMIT)) {
            r->commit = on_main ? main_commit(hub) : MOCK_HUB_COMMIT;
            (hub->behaviour.redirects && !kept ? redirect_file : send_file)(r, file);
            return;
        }
    }
    refuse(r, 404, "EntryNotFound");
}

static bool carries(const request *r, const char *token)
{
    char line[NAME_BYTES];
    snprintf(line, sizeof line, "\r\nAuthorization: Bearer %s\r\n", token);
    return strcasestr(r->text, line) != NULL;
}

static bool is_authorised(const request *r)
{
    const mock_hub_behaviour *b = &r->hub->behaviour;
    if (b->stale_token && carries(r, b->stale_token)) return false;
    return !b->token || r->at_store || carries(r, b->token);
}

static void answer(request *r)
{
    mock_hub_behaviour *b = &r->hub->behaviour;
    if (b->silent) {
        await_hang_up(r);
    } else if (b->refusals > 0 && (!b->refused_path || strstr(r->path, b->refused_path))) {
        b->refusals--;
        refuse(r, b->status, b->error_code);
    } else if (strstr(r->text, "?signed=long-ago")) {
        refuse(r, 403, NULL);
    } else if (!is_authorised(r)) {
        refuse(r, 401, NULL);
    } else if (b->location) {
        begin(r, 302);
        say(r, "Location: %s\r\n", b->location);
        end_with_page(r);
    } else if (strncmp(r->path, "/api/models/", 12) == 0) {
        send_listing(r, r->path + 12);
    } else {
        serve_file(r);
    }
}

/* Refuses bytes that should have been escaped. */
static bool unescape(char *path, const char *target)
{
    for (const char *c = target; *c; c++) {
        if (*c & 0x80) return false;
        const bool escaped = *c == '%' && isxdigit(c[1]) && isxdigit(c[2]);
        *path++ = escaped ? (char)strtol((char[]){ c[1], c[2], '\0' }, NULL, 16) : *c;
        if (escaped) c += 2;
    }
    *path = '\0';
    return true;
}

static bool read_request(request *r)
{
    for (int size = 0; !strstr(r->text, "\r\n\r\n");) {
        const int more = BIO_read(r->peer, r->text + size, REQUEST_BYTES - 1 - size);
        if (more <= 0) return false;
        size += more;
    }
    r->head = strncmp(r->text, "HEAD ", 5) == 0;
    return sscanf(r->text, "%*s %2047[^ ?]", r->target) == 1 && unescape(r->path, r->target);
}

static void serve_connection(mock_hub *hub, const listener *from)
{
    const int fd = accept(from->fd, NULL, NULL);
    if (fd < 0) return;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    request r = { .hub = hub,
                  .peer = BIO_new_socket(fd, BIO_CLOSE),
                  .at_store = from == &hub->store };
    if (r.at_store) r.peer = BIO_push(BIO_new_ssl(hub->tls, 0), r.peer);
    if (read_request(&r)) {
        const bool has_token = strcasestr(r.text, "\r\nAuthorization:") != NULL;
        pthread_mutex_lock(&hub->mutex);
        *(r.at_store ? &hub->counts.store_requests : &hub->counts.requests) += 1;
        *(r.at_store ? &hub->counts.store_tokens : &hub->counts.tokens) += has_token;
        answer(&r);
        pthread_mutex_unlock(&hub->mutex);
    }
    BIO_free_all(r.peer);
}

static void *serve(void *user)
{
    mock_hub *hub = user;
    sigset_t all; /* A client that hangs up must not raise SIGPIPE from here. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    struct pollfd ready[] = { { hub->stop[0], POLLIN, 0 },
                              { hub->front.fd, POLLIN, 0 },
                              { hub->store.fd, POLLIN, 0 } };
    while (poll(ready, COUNT_OF(ready), -1) > 0 && !ready[0].revents)
        serve_connection(hub, ready[1].revents ? &hub->front : &hub->store);
    return NULL;
}

/* ---- Setting up ------------------------------------------------------------------------------ */

static listener bind_loopback(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(fd >= 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0);
    /* The proxy may then listen on a port that is held for it. */
    require(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0);
    require(bind(fd, (struct sockaddr *)&address, size) == 0);
    require(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    return (listener){ fd, ntohs(address.sin_port) };
}

static X509 *sign_own_certificate(EVP_PKEY *key)
{
    X509 *certificate = X509_new();
    X509_EXTENSION *address = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "IP:127.0.0.1");
    require(certificate && address);
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)"mock", -1, -1, 0);
    X509_set_issuer_name(certificate, name);
    X509_set_version(certificate, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_add_ext(certificate, address, -1);
    X509_set_pubkey(certificate, key);
    require(X509_sign(certificate, key, EVP_sha256()));
    X509_EXTENSION_free(address);
    return certificate;
}

static SSL_CTX *set_up_tls(const char *certificate_path)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
    BIO *file = BIO_new_file(certificate_path, "w");
    require(key && tls && file);
    X509 *certificate = sign_own_certificate(key);
    require(SSL_CTX_use_certificate(tls, certificate) && SSL_CTX_use_PrivateKey(tls, key));
    require(PEM_write_bio_X509(file, certificate));
    require(PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    BIO_free(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return tls;
}

void mock_hub_clear_environment(void)
{
    static const char *const names[] = { "HF_HOME",
                                         "HF_HUB_CACHE",
                                         "HUGGINGFACE_HUB_CACHE",
                                         "XDG_CACHE_HOME",
                                         "HF_ENDPOINT",
                                         "HF_TOKEN",
                                         "HUGGING_FACE_HUB_TOKEN",
                                         "HF_TOKEN_PATH",
                                         "HF_HUB_DISABLE_IMPLICIT_TOKEN",
                                         "HF_HUB_OFFLINE",
                                         "TRANSFORMERS_OFFLINE",
                                         "HF_HUB_ETAG_TIMEOUT",
                                         "HF_HUB_DOWNLOAD_TIMEOUT" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        unsetenv(names[i]);
}

static void point_at(const char *scheme, const listener *to)
{
    char endpoint[32];
    snprintf(endpoint, sizeof endpoint, "%s://127.0.0.1:%d", scheme, to->port);
    setenv("HF_ENDPOINT", endpoint, 1);
}

mock_hub *mock_hub_start(void)
{
    static int started;
    mock_hub *hub = calloc(1, sizeof *hub);
    require(hub && pipe(hub->stop) == 0 && pthread_mutex_init(&hub->mutex, NULL) == 0);
    hub->front = bind_loopback();
    hub->store = bind_loopback();
    hub->closed = bind_loopback(); /* Bound, so that nothing else can answer there. */
    require(listen(hub->front.fd, 16) == 0 && listen(hub->store.fd, 16) == 0);
    hub->certificate = scratch_path("mock-%d.pem", ++started);
    hub->tls = set_up_tls(hub->certificate);

    mock_hub_clear_environment();
    point_at("http", &hub->front);
    setenv("HF_HOME", scratch_path("hf-home-%d", started), 1);
    setenv("SSL_CERT_FILE", hub->certificate, 1);
    setenv("no_proxy", "*", 1);
    require(pthread_create(&hub->thread, NULL, serve, hub) == 0);
    return hub;
}

void mock_hub_unplug(mock_hub *hub)
{
    point_at("http", &hub->closed);
}

static bool accepts_connections(const listener *at)
{
    const struct sockaddr_in address = { .sin_family = AF_INET,
                                         .sin_port = htons(at->port),
                                         .sin_addr = { htonl(INADDR_LOOPBACK) } };
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    const bool accepts = connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return accepts;
}

bool mock_hub_use_http2(mock_hub *hub)
{
    char from[32], to[32];
    snprintf(from, sizeof from, "-f127.0.0.1,%d", hub->closed.port);
    snprintf(to, sizeof to, "-b127.0.0.1,%d", hub->front.port);
    const char *const words[] = { "nghttpx",
                                  from,
                                  to,
                                  "--conf=/dev/null",
                                  "--single-process",
                                  "--log-level=FATAL",
                                  "--alpn-list=h2",
                                  hub->certificate,
                                  hub->certificate,
                                  NULL };
    if (posix_spawnp(&hub->proxy, *words, NULL, NULL, (char *const *)words, environ)) return false;
    for (; !accepts_connections(&hub->closed); poll(NULL, 0, 10))
        require(waitpid(hub->proxy, NULL, WNOHANG) == 0);
    point_at("https", &hub->closed);
    return true;
}

void mock_hub_stop(mock_hub *hub)
{
    if (hub->proxy) require(kill(hub->proxy, SIGKILL) == 0 && waitpid(hub->proxy, NULL, 0) > 0);
    require(write(hub->stop[1], "", 1) == 1 && pthread_join(hub->thread, NULL) == 0);
    const int fds[] = { hub->front.fd, hub->store.fd, hub->closed.fd, hub->stop[0], hub->stop[1] };
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close(fds[i]);
    for (int i = 0; i < hub->file_count; i++)
        buffer_free(&hub->files[i].bytes);
    SSL_CTX_free(hub->tls);
    pthread_mutex_destroy(&hub->mutex);
    free(hub);
}

static void compute_etag(mock_file *file)
{
    buffer hashed = { 0 };
    if (!file->large) assert_ok(buffer_printf(&hashed, "blob %zu%c", file->bytes.size, 0));
    assert_ok(buffer_append(&hashed, file->bytes.data, file->bytes.size));
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size;
    require(EVP_Digest(hashed.data, hashed.size, digest, &size,
                       file->large ? EVP_sha256() : EVP_sha1(), NULL));
    for (unsigned i = 0; i < size; i++)
        snprintf(file->etag + 2 * i, 3, "%02x", digest[i]);
    buffer_free(&hashed);
}

const char *mock_hub_add(mock_hub *hub, const char *repo, const char *file, const void *bytes,
                         size_t size, bool large)
{
    require(hub->file_count < MAX_FILES);
    mock_file *added = &hub->files[hub->file_count];
    snprintf(added->repo, sizeof added->repo, "%s", repo);
    snprintf(added->name, sizeof added->name, "%s", file);
    assert_ok(buffer_append(&added->bytes, bytes, size));
    added->large = large;
    compute_etag(added);

    pthread_mutex_lock(&hub->mutex);
    for (mock_file *old = hub->files; old < added; old++)
        old->replaced |= strcmp(old->repo, repo) == 0 && strcmp(old->name, file) == 0;
    hub->file_count++;
    pthread_mutex_unlock(&hub->mutex);
    return added->etag;
}

void mock_hub_publish(mock_hub *hub, const char *repo, const char *folder, const char *const *files)
{
    for (; *files; files++) {
        buffer bytes = read_file(keep_until_exit(string_printf("%s/%s", folder, *files)));
        mock_hub_add(hub, repo, *files, bytes.data, bytes.size, true);
        buffer_free(&bytes);
    }
}

void mock_hub_behave(mock_hub *hub, mock_hub_behaviour behaviour)
{
    pthread_mutex_lock(&hub->mutex);
    hub->behaviour = behaviour;
    hub->counts = (mock_hub_counts){ 0 };
    pthread_mutex_unlock(&hub->mutex);
}

mock_hub_counts mock_hub_count(mock_hub *hub)
{
    pthread_mutex_lock(&hub->mutex);
    const mock_hub_counts counts = hub->counts;
    pthread_mutex_unlock(&hub->mutex);
    return counts;
}
