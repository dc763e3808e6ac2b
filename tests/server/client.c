#include "server/client.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/text_models.h"
#include "cli/voices.h"
#include "dia/tiny_dia.h"

enum { PATIENCE_MS = 60000 }; /* Only a hang takes this long. */

/* So that no test depends on the machine's speed. scheduler.c tests that with a clock of its own.
 */
#define ANY_SPEED "--limit load_percent=100000000 "

static process *running;
static uint16_t port;

void export_models(void)
{
    export_voices();
    export_text_models();
    setenv("DIA", tiny_dia("tiny"), 1);
    setenv("CODEC", dac_part("tiny"), 1);
    setenv("ENDLESS", scratch_path("endless.json"), 1);
    setenv("UTTER_CACHE", "off", 1);
    unsetenv("UTTER_API_KEY");
    run_ok("sed s/160/100000/ \"$PARALLEL/config.json\" > \"$ENDLESS\"");
}

buffer output_of(const char *command)
{
    const buffer *output = &run_ok("%s", command)->output;
    buffer copy = { 0 };
    assert_ok(buffer_append(&copy, output->data, output->size));
    keep_until_exit(copy.data);
    return copy;
}

/* ---- The server ------------------------------------------------------------------------------ */

process *serve(const char *options)
{
    static const char start_of_line[] = "Listening on http://127.0.0.1:";
    process *p =
        start("exec utter serve --port 0 --voices voices --threads 1 " ANY_SPEED "%s", options);
    await_output(p, sizeof start_of_line);
    assert_memory_equal(p->output.data, start_of_line, strlen(start_of_line));
    port = (uint16_t)strtol(p->output.data + strlen(start_of_line), NULL, 10);
    return running = p;
}

process *await_server_end(void)
{
    process *p = running;
    running = NULL;
    return finish(p);
}

process *stop_server(void)
{
    kill(running->pid, SIGTERM);
    return succeeded(await_server_end());
}

int stop_any_server(void **state)
{
    (void)state;
    if (running) stop_server();
    return 0;
}

/* ---- Requests -------------------------------------------------------------------------------- */

int try_dial_port(uint16_t number)
{
    const struct sockaddr_in address = { .sin_family = AF_INET,
                                         .sin_port = htons(number),
                                         .sin_addr = { htonl(INADDR_LOOPBACK) } };
    const int s = socket(AF_INET, SOCK_STREAM, 0);
    /* Left to grow, it could hold a reply that is meant to wait for its reader. */
    setsockopt(s, SOL_SOCKET, SO_RCVBUF, &(int){ 128 << 10 }, sizeof(int));
    if (connect(s, (const struct sockaddr *)&address, sizeof address) == 0) return s;
    close(s);
    return -1;
}

int try_dial(void)
{
    return try_dial_port(port);
}

int dial(const char *first_bytes)
{
    const int s = try_dial();
    require(s >= 0);
    type_text(s, first_bytes);
    return s;
}

int begin_call(const char *method, const char *path, const char *headers, const void *body,
               size_t size)
{
    const int s =
        dial(KEPT("%s %s HTTP/1.1\r\n%s%sConnection: close\r\nContent-Length: %zu\r\n\r\n", method,
                  path, strstr(headers, "Host:") ? "" : "Host: localhost\r\n", headers, size));
    require(size == 0 || send(s, body, size, MSG_NOSIGNAL) == (ssize_t)size);
    return s;
}

int begin_post(const char *path, const char *json_format, ...)
{
    char *body;
    va_list args;
    va_start(args, json_format);
    require(vasprintf(&body, json_format, args) >= 0);
    va_end(args);
    for (char *quote = body; (quote = strchr(quote, '\''));)
        *quote = '"';
    const int s = begin_call("POST", path, "", body, strlen(body));
    free(body);
    return s;
}

reply call(const char *method, const char *path, const char *headers)
{
    return end_call(begin_call(method, path, headers, NULL, 0));
}

#define PART "--edge\r\nContent-Disposition: form-data; name=\"%s\"%s\r\n\r\n"

buffer form_of(const char *const *fields)
{
    buffer form = { 0 };
    for (; *fields; fields++) {
        const char *value = strchr(*fields, '=') + 1;
        const char *name = KEPT("%.*s", (int)(value - 1 - *fields), *fields);
        buffer file = *value == '@' ? read_file(value + 1) : (buffer){ 0 };
        assert_ok(buffer_printf(&form, PART "%s", name, file.size ? "; filename=\"../x\"" : "",
                                file.size ? "" : value));
        assert_ok(buffer_append(&form, buffer_text(&file), file.size));
        assert_ok(buffer_printf(&form, "\r\n"));
        buffer_free(&file);
    }
    assert_ok(buffer_printf(&form, "--edge--\r\n"));
    keep_until_exit(form.data);
    return form;
}

reply send_form(buffer form)
{
    return end_call(begin_call("POST", VOICES, FORM_TYPE, form.data, form.size));
}

/* ---- Replies --------------------------------------------------------------------------------- */

void await_reply(int socket)
{
    require(poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, PATIENCE_MS) == 1);
}

static void join_chunks(reply *r, char *at, const char *end)
{
    while (at < end) {
        const size_t size = strtoul(at, &at, 16);
        if (at + size + 4 > end) return;
        if (size == 0) {
            r->trailers = KEPT("%.*s", (int)(end - at), at);
            r->is_whole = string_ends_with(r->trailers, "\r\n\r\n");
            return;
        }
        r->chunks++;
        assert_ok(buffer_append(&r->body, at + 2, size));
        at += size + 4;
    }
}

reply end_call(int socket)
{
    buffer all = { 0 };
    char block[65536];
    ssize_t size;
    while (await_reply(socket), (size = read(socket, block, sizeof block)) > 0)
        assert_ok(buffer_append(&all, block, (size_t)size));
    reply r = { .head = "", .trailers = "", .was_reset = size < 0 && errno == ECONNRESET };
    close(socket);
    if (all.size == 0) return r;

    char *body = strstr(all.data, "\r\n\r\n");
    require(body);
    body += 4;
    r.head = KEPT("%.*s", (int)(body - all.data), all.data);
    r.status = (int)strtol(r.head + strlen("HTTP/1.1"), NULL, 10);
    assert_ok(buffer_reserve(&r.body, 0));
    if (*header(r, "Transfer-Encoding")) {
        join_chunks(&r, body, all.data + all.size);
    } else {
        assert_ok(buffer_append(&r.body, body, all.data + all.size - body));
        const char *length = header(r, "Content-Length");
        r.is_whole = *length ? strtoul(length, NULL, 10) == r.body.size : !r.was_reset;
    }
    keep_until_exit(r.body.data);
    buffer_free(&all);
    return r;
}

const char *header(reply r, const char *name)
{
    const char *line = strstr(r.head, KEPT("\r\n%s: ", name));
    const char *value = line ? line + strlen(name) + 4 : "";
    return KEPT("%.*s", (int)strcspn(value, "\r"), value);
}

buffer body_of(reply r)
{
    if (r.status != 200 || !r.is_whole)
        fail_test("no whole reply: %s%.300s", r.head, buffer_text(&r.body));
    return r.body;
}

static json_t *parse(const char *text, size_t size)
{
    json_t *value = json_loadb(text, size, JSON_ALLOW_NUL, NULL);
    if (!value) fail_test("not JSON: %.300s", text);
    return keep_until_exit(value);
}

json_t *json_of(reply r)
{
    assert_string_equal(header(r, "Content-Type"), "application/json");
    return parse(body_of(r).data, r.body.size);
}

json_t *events_of(reply r)
{
    assert_string_equal(header(r, "Content-Type"), "text/event-stream");
    json_t *events = keep_until_exit(json_array());
    for (const char *at = body_of(r).data, *end; *at; at = end + 2) {
        require(strncmp(at, "data: ", 6) == 0 && (end = strstr(at, "\n\n")));
        at += 6;
        json_array_append_new(events,
                              *at == '[' ? json_stringn(at, end - at) : parse(at, end - at));
    }
    return events;
}

json_t *value_at(json_t *value, const char *path)
{
    for (size_t length; *path; path += length + (path[length] == '.')) {
        length = strcspn(path, ".");
        const long index = strtol(path, NULL, 10); /* from the end, if it is negative */
        value = json_is_array(value)
                    ? json_array_get(value, index + (index < 0 ? json_array_size(value) : 0))
                    : json_object_getn(value, path, length);
    }
    return value;
}

const char *text_at(json_t *value, const char *path)
{
    const char *text = json_string_value(value_at(value, path));
    if (!text) fail_test("no text at %s", path);
    return text;
}

void assert_refused(reply r, int status, const char *param, const char *words)
{
    if (r.status != status || !r.is_whole)
        fail_test("wanted %d for \"%s\": %s%.300s", status, words, r.head, buffer_text(&r.body));
    json_t *error = value_at(parse(r.body.data, r.body.size), "error");
    const json_t *code = value_at(error, "code");
    require(json_object_size(error) == 4 && (json_is_null(code) || json_is_string(code)));
    assert_string_equal(text_at(error, "type"),
                        status < 500 ? "invalid_request_error" : "server_error");
    if (!strstr(text_at(error, "message"), words) ||
        !json_equal(value_at(error, "param"),
                    param ? keep_until_exit(json_string(param)) : json_null()))
        fail_test("wanted %s and \"%s\": %s", param ? param : "no param", words, r.body.data);
}

void assert_same_bytes(buffer a, buffer b)
{
    assert_int_equal(a.size, b.size);
    require(a.size > 0 && memcmp(a.data, b.data, a.size) == 0);
}

double metric(const char *name)
{
    const char *line = strstr(body_of(call("GET", "/metrics", "")).data, KEPT("\n%s", name));
    return line ? strtod(line + strcspn(line, " "), NULL) : 0;
}

void await_metric(const char *name, double value)
{
    for (int waited_ms = 0; metric(name) != value; waited_ms += 10, usleep(10000))
        if (waited_ms > PATIENCE_MS / 4) fail_test("%s is %g, not %g", name, metric(name), value);
}
