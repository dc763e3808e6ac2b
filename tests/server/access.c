/* Who gets in, what is too large, and what the command refuses to start. */
#include <stdlib.h>
#include <string.h>

#include "cli/spoken.h"
#include "server/client.h"

#define MODEL "-m \"$PARALLEL\" "

static reply get_with(const char *name, const char *value)
{
    return call("GET", "/v1/models", KEPT("%s: %s\r\n", name, value));
}

static void other_sites_names_are_refused(void **state)
{
    (void)state;
    serve(MODEL "--allow-host speech.example");
    for (const char *const *host =
             LIST("LocalHost:80", "a.localhost", "127.0.0.1:1", "[::1]:80", "speech.example:443",
                  "host.docker.internal:8080", "host.containers.INTERNAL");
         *host; host++)
        body_of(get_with("Host", *host));
    for (const char *const *host =
             LIST("other.example", "localhost.example", "127.0.0.1.example", "speech.example.a",
                  "a.internal.example", "notinternal", "\xFF\x1B[2J");
         *host; host++)
        assert_refused(get_with("Host", *host), 403, NULL, "--allow-host");
    require(!strchr(stop_server()->errors.data, '\x1B'));
}

static void other_sites_pages_are_refused(void **state)
{
    (void)state;
    serve(MODEL "--allow-origin https://app.example/");
    body_of(get_with("Origin", "http://localhost"));
    for (const char *const *site =
             LIST("null", "http://localhost:81", "http://app.example", "https://app.example.a");
         *site; site++) {
        const reply r = get_with("Origin", *site);
        assert_refused(r, 403, NULL, "--allow-origin");
        assert_string_equal(header(r, "Access-Control-Allow-Origin"), "");
    }
    const reply asked = call("OPTIONS", SPEECH,
                             "Origin: https://app.example\r\n"
                             "Access-Control-Request-Headers: authorization\r\n");
    assert_int_equal(asked.status, 204);
    assert_string_equal(header(asked, "Access-Control-Allow-Origin"), "https://app.example");
    assert_string_equal(header(asked, "Access-Control-Allow-Headers"), "authorization");
}

static void a_key_guards_all_but_health_and_the_page(void **state)
{
    (void)state;
    setenv("UTTER_API_KEY", "sesame", 1);
    serve(MODEL);
    unsetenv("UTTER_API_KEY");
    body_of(get_with("Authorization", "bearer sesame"));
    for (const char *const *given =
             LIST("Bearer sesam", "Bearer sesamesesame", "Bearer Sesame", "sesame");
         *given; given++)
        assert_refused(get_with("Authorization", *given), 401, NULL, "API key");
    assert_refused(call("GET", "/metrics", ""), 401, NULL, "missing");
    assert_refused(call("DELETE", VOICES "/a", ""), 401, NULL, "missing");
    assert_refused(post(COMPLETIONS, "{'prompt':'%s'}", repeated("a", 900000)), 401, NULL,
                   "missing");
    assert_string_equal(text_at(json_of(call("GET", "/health", "")), "status"), "ok");
    assert_string_equal(text_at(json_of(call("GET", "/openapi.json", "")), "info.title"), "utter");
    require(strstr(header(call("GET", "/", ""), "Content-Security-Policy"), "default-src 'self'"));
    require(!strstr(stop_server()->errors.data, "sesam"));
}

static void wrong_routes_say_what_is_right(void **state)
{
    (void)state;
    serve(MODEL);
    for (const char *const *path = LIST("/audio/speech", "/v1/models/", "/../page.js", "/health/");
         *path; path++)
        assert_refused(call("GET", *path, ""), 404, NULL, "/v1");
    const reply r = call("PUT", VOICES, "");
    assert_refused(r, 405, NULL, "PUT");
    assert_string_equal(header(r, "Allow"), "GET, POST");
    const reply head = call("HEAD", "/health", "");
    require(head.status == 200 && head.body.size == 0);
}

#define POST_START "POST " COMPLETIONS " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"

static void sizes_are_limited(void **state)
{
    (void)state;
    enum { BARE = sizeof "{'prompt':'A'}" - 1, MIB = 1 << 20 };
    serve(MODEL);
    json_of(post(COMPLETIONS, "{'prompt':'A'}%s", repeated(" ", MIB - BARE)));
    assert_refused(post(COMPLETIONS, "{'prompt':'A'}%s", repeated(" ", MIB - BARE + 1)), 413, NULL,
                   "json_bytes");
    assert_refused(end_call(dial(POST_START "Content-Length: 99999999999\r\n\r\n")), 413, NULL,
                   "json_bytes");
    const char *chunk = KEPT("1000\r\n%s\r\n", repeated(" ", 4096));
    assert_refused(end_call(dial(KEPT(POST_START "Transfer-Encoding: chunked\r\n\r\n%s0\r\n\r\n",
                                      repeated(chunk, 257)))),
                   413, NULL, "json_bytes");

    const char *start = "GET /health HTTP/1.0\r\nX: ";
    const size_t room = 32768 - strlen(start) - 4;
    json_of(end_call(dial(KEPT("%s%s\r\n\r\n", start, repeated("a", room)))));
    assert_refused(end_call(dial(KEPT("%s%s\r\n\r\n", start, repeated("a", room + 1)))), 431, NULL,
                   "32768");
}

static void wrong_options_start_nothing(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { MODEL "--host 0.0.0.0", "UTTER_API_KEY" },
        { MODEL "--no-auth --api-key a", "give one" },
        { MODEL "--api-key 'a b'", "no space" },
        { MODEL "--limit streams=0", "from 1" },
        { MODEL "--limit memory_mb=1", "raise the limit memory_mb" },
        { MODEL "--limit speed=1", "no limit" },
        { MODEL "--port 65536", "65535" },
        { MODEL MODEL, "two models are named \"neox-parallel\"" },
        { "-m \"${CODEC#codec=}\"", "neither speaks nor writes" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_one_line(run("timeout 20 utter serve --port 0 %s", cases[i][0]), 2, cases[i][1]);
    assert_one_line(run("utter serve --port 0"), 1, "en_US-ljspeech-medium"); /* offline */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(other_sites_names_are_refused),
        server_test(other_sites_pages_are_refused),
        server_test(a_key_guards_all_but_health_and_the_page),
        server_test(wrong_routes_say_what_is_right),
        server_test(sizes_are_limited),
        server_test(wrong_options_start_nothing),
    };
    export_models();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
