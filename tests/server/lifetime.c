/* Queues, clients that leave or stall, and the server's end. */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/spoken.h"
#include "server/client.h"

#define MODEL "-m \"$MEDIUM\" "
#define ACTIVE "utter_requests_active"
#define QUEUED "utter_requests_queued"
#define SHORT "{'input':'Done.','seed':1}"
#define HEALTH "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"

/* Far more than the sockets hold, so it lasts until it is read. Silence is the cheapest sound. */
static const char *long_request(const char *framing)
{
    return KEPT("{\"input\":\"%s\",\"sentence_silence\":10,\"response_format\":\"wav\",\"seed\":1,"
                "\"stream_format\":\"%s\"}",
                repeated("Go. ", 20), framing);
}

static int begin_long(const char *framing)
{
    const int s = begin_post(SPEECH, "%s", long_request(framing));
    await_reply(s);
    return s;
}

static void a_full_queue_refuses_and_a_waiting_request_gets_its_turn(void **state)
{
    (void)state;
    serve(MODEL "--limit streams=1 --limit queue=2");
    const buffer alone = body_of(post(SPEECH, SHORT));
    const int holder = begin_long("audio"), leaver = begin_post(SPEECH, SHORT);
    const int waiter = begin_post(SPEECH, SHORT);
    await_metric(QUEUED, 2);
    const reply refused = post(SPEECH, SHORT);
    assert_refused(refused, 503, NULL, "1 requests under way and 2 waiting");
    assert_string_equal(header(refused, "Retry-After"), "1");
    body_of(call("GET", "/health", ""));

    close(leaver);
    await_metric(QUEUED, 1);
    close(holder);
    assert_same_bytes(body_of(end_call(waiter)), alone);
    await_metric("utter_requests_total{route=\"" SPEECH "\",status=\"499\"}", 2);
    require(metric(ACTIVE) == 0 && metric("utter_audio_seconds_total") < 60);
}

static void work_stops_when_its_client_leaves(void **state)
{
    (void)state;
    serve(SERVE_ENDLESS);
    for (const char *const *stream = LIST("false", "true"); *stream; stream++) {
        const int s = begin_post(COMPLETIONS, "{" ENDLESS_FIELDS ",'stream':%s}", *stream);
        await_metric(ACTIVE, 1);
        json_of(post(COMPLETIONS, "{'prompt':'A'}")); /* It is not held up. */
        close(s);
        await_metric(ACTIVE, 0);
    }

    /* This one is within a single call of the library. */
    const int s = begin_post(COMPLETIONS, "{'prompt':'%s'}", repeated("x", 99000));
    await_metric(ACTIVE, 1);
    json_of(post(COMPLETIONS, "{'prompt':'A'}"));
    close(s);
    await_metric(ACTIVE, 0);
    require(metric("utter_prompt_tokens_total") == 3);
}

static void readers_that_pause_keep_nobody_waiting(void **state)
{
    (void)state;
    enum { PAUSED = 50 };
    int sockets[PAUSED];
    /* With no share of the machine to promise, each takes one of a few places while it is read. */
    serve(MODEL "--limit stall_seconds=1000 --limit load_percent=0 --limit large_streams=25");
    require(metric("utter_speed") > 0);
    for (int i = 0; i < PAUSED; i++)
        sockets[i] = begin_long("audio");
    body_of(post(SPEECH, SHORT));
    require(metric(ACTIVE) == PAUSED);
    await_metric("utter_requests_paused", PAUSED);
    for (int i = 0; i < PAUSED; i++)
        close(sockets[i]);
}

static void stalled_clients_are_cut_off(void **state)
{
    (void)state;
    serve(MODEL "--limit stall_seconds=1 --limit header_seconds=1");
    const int reader = begin_long("audio"), silent = dial(""), unfinished = dial("GET /hea");
    const int trickle = dial("POST " SPEECH " HTTP/1.0\r\nContent-Length: 1000\r\n\r\n");
    int sent = 0;
    for (; sent < 500 && send(trickle, " ", 1, MSG_NOSIGNAL) == 1; sent++)
        usleep(50000);
    require(sent < 500);
    close(trickle);
    require(end_call(silent).status == 0 && end_call(unfinished).status == 0);
    await_metric(ACTIVE, 0);
    const reply cut = end_call(reader);
    require(cut.status == 200 && !cut.is_whole && cut.was_reset);
}

static void a_model_that_is_overwritten_fails_its_requests_and_the_health_check(void **state)
{
    (void)state;
    run_ok("cp -r \"$PARALLEL\" live");
    serve("-m live");
    json_of(post(COMPLETIONS, "{'prompt':'A'}"));
    require(truncate("live/model.safetensors", 100) == 0);
    assert_refused(post(COMPLETIONS, "{'prompt':'B'}"), 500, NULL, "its log says");
    assert_refused(call("GET", "/health", ""), 503, NULL, "restart");
    assert_contains(&stop_server()->errors, "was changed while it was open");
}

static void idle_connections_make_room(void **state)
{
    (void)state;
    serve(MODEL "--limit connections=2 --limit header_seconds=1000");
    const int busy = begin_long("audio"), idle = dial(HEALTH);
    await_reply(idle);
    body_of(call("GET", "/health", ""));
    body_of(end_call(idle));
    body_of(end_call(busy));
}

static void await_refusal(void)
{
    for (int s, tries = 0; (s = try_dial()) >= 0; close(s), usleep(10000))
        require(tries++ < 3000);
}

static void sigterm_finishes_what_was_accepted(void **state)
{
    (void)state;
    const process *server = serve(MODEL "--limit streams=1 --limit header_seconds=1000");
    const buffer alone = body_of(end_call(begin_long("audio")));
    const int streaming = begin_long("audio"), queued = begin_post(SPEECH, SHORT),
              idle = dial(HEALTH);
    const int sending =
        dial("POST " SPEECH " HTTP/1.1\r\nHost: localhost\r\nContent-Length: 14\r\n\r\n{");
    await_metric(QUEUED, 1);
    await_reply(idle);

    kill(server->pid, SIGSTOP); /* So that only the system has accepted the next. */
    const int unseen = begin_post(SPEECH, SHORT);
    kill(server->pid, SIGTERM);
    kill(server->pid, SIGCONT);
    await_refusal();
    body_of(end_call(idle));
    type_text(sending, "\"input\":\"A.\"}");
    assert_same_bytes(body_of(end_call(streaming)), alone);
    assert_same_bytes(body_of(end_call(queued)), body_of(end_call(unseen)));
    const reply last = end_call(sending);
    body_of(last);
    assert_string_equal(header(last, "Connection"), "close");
    succeeded(await_server_end());
}

static void a_stream_that_is_cut_short_never_looks_whole(void **state)
{
    (void)state;
    const process *server = serve(MODEL "--limit streams=3");
    const char *body = long_request("audio");
    const int old =
        dial(KEPT("POST " SPEECH " HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", strlen(body), body));
    await_reply(old);
    const int audio = begin_long("audio"), events = begin_long("sse"),
              queued = begin_post(SPEECH, SHORT);
    await_metric(QUEUED, 1);
    kill(server->pid, SIGTERM);
    await_refusal();
    kill(server->pid, SIGTERM);

    assert_refused(end_call(queued), 503, NULL, "stopping");
    const reply told = end_call(events);
    require(!told.is_whole && !strstr(told.body.data, "speech.audio.done"));
    require(told.was_reset || strstr(told.body.data, "\"code\":\"server_stopping\"}}\n\n"));
    require(end_call(old).was_reset && !end_call(audio).is_whole);
    const process *ended = await_server_end();
    assert_int_equal(ended->status, 1);
    assert_contains(&ended->errors, "stopped with 4 requests unfinished\n");
    require(!strstr(ended->errors.data, "Sanitizer"));
}

static void draining_has_a_time_limit(void **state)
{
    (void)state;
    const process *server = serve(SERVE_ENDLESS "--limit drain_seconds=0 --quiet");
    const int s = begin_post(COMPLETIONS, "{" ENDLESS_FIELDS "}");
    await_metric(ACTIVE, 1);
    kill(server->pid, SIGTERM);
    assert_refused(end_call(s), 503, NULL, "stopping");
    assert_contains(&await_server_end()->errors, "drain_seconds");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(a_full_queue_refuses_and_a_waiting_request_gets_its_turn),
        server_test(work_stops_when_its_client_leaves),
        server_test(readers_that_pause_keep_nobody_waiting),
        server_test(stalled_clients_are_cut_off),
        server_test(a_model_that_is_overwritten_fails_its_requests_and_the_health_check),
        server_test(idle_connections_make_room),
        server_test(sigterm_finishes_what_was_accepted),
        server_test(a_stream_that_is_cut_short_never_looks_whole),
        server_test(draining_has_a_time_limit),
    };
    export_models();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
