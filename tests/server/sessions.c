/* The WebSocket at /v1/speak and the Wyoming port, beside what POST /v1/audio/speech gives. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/spoken.h"
#include "server/client.h"
#include "support/tiny_checkpoint.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define PIPER "-m \"$MEDIUM\" --precision f32 "
#define ACTIVE "utter_requests_active"
#define LONG_TEXT repeated("Keep rowing. ", 3000)

/* The key and its answer are the example of RFC 6455. */
#define UPGRADE                                                                                    \
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"                   \
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
#define ACCEPT "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="

enum { FINAL = 0x80, TEXT = 1, BINARY = 2, CLOSE = 8, PING = 9, PONG = 10 };

static buffer sound; /* that has come since the last take_sound() */

static buffer take_sound(void)
{
    const buffer taken = sound;
    sound = (buffer){ 0 };
    if (taken.data) keep_until_exit(taken.data);
    return taken;
}

static buffer posted(const char *text, const char *fields)
{
    return body_of(post(SPEECH, "{'input':'%s','seed':7,%s}", text, fields));
}

static buffer read_exactly(int s, size_t size)
{
    buffer b = { 0 };
    assert_ok(buffer_reserve(&b, size));
    for (ssize_t count; b.size < size; buffer_set_size(&b, b.size + (size_t)count)) {
        await_reply(s);
        if ((count = read(s, b.data + b.size, size - b.size)) <= 0) fail_test("an early end");
    }
    keep_until_exit(b.data);
    return b;
}

static const char *read_through(int s, const char *end)
{
    buffer text = { 0 };
    while (!string_ends_with(buffer_text(&text), end))
        assert_ok(buffer_append(&text, read_exactly(s, 1).data, 1));
    return keep_until_exit(text.data);
}

static void expect_end(int s)
{
    await_reply(s);
    assert_int_equal(read(s, &(char){ 0 }, 1), 0);
    close(s);
}

static char *with_quotes(const char *json)
{
    char *copy = keep_until_exit(strdup(json));
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

static json_t *parse(buffer text)
{
    json_t *value = json_loadb(text.data, text.size, 0, NULL);
    require(value);
    return keep_until_exit(value);
}

/* ---- The WebSocket --------------------------------------------------------------------------- */

/* The mask is four zeros. */
static void send_frame(int s, int first_byte, const char *text)
{
    const size_t size = strlen(text);
    const uint8_t brief[6] = { first_byte, 0x80 | size };
    const uint8_t longer[8] = { first_byte, 0x80 | 126, size >> 8, size };
    require(write(s, size < 126 ? brief : longer, size < 126 ? sizeof brief : sizeof longer) > 0);
    type_text(s, text);
}

#define tell(s, ...) send_frame(s, FINAL | TEXT, with_quotes(KEPT(__VA_ARGS__)))
#define speak(s, text) tell(s, "{'type':'Speak','text':'%s'}", text)

static buffer read_frame(int s, int *opcode)
{
    const uint8_t *head = (const uint8_t *)read_exactly(s, 2).data;
    *opcode = head[0] & 15;
    if (head[1] < 126) return read_exactly(s, head[1]);
    head = (const uint8_t *)read_exactly(s, 2).data;
    return read_exactly(s, (size_t)head[0] << 8 | head[1]);
}

static buffer read_past_sound(int s, int wanted_opcode)
{
    for (int opcode;;) {
        const buffer payload = read_frame(s, &opcode);
        if (opcode == wanted_opcode) return payload;
        if (opcode != BINARY) fail_test("an unexpected frame: %s", buffer_text(&payload));
        assert_ok(buffer_append(&sound, payload.data, payload.size));
    }
}

static json_t *expect_message(int s, const char *type)
{
    json_t *message = parse(read_past_sound(s, TEXT));
    assert_string_equal(text_at(message, "type"), type);
    return message;
}

static void await_sound(int s, size_t size)
{
    while (sound.size < size) {
        const buffer payload = read_past_sound(s, BINARY);
        assert_ok(buffer_append(&sound, payload.data, payload.size));
    }
}

static void expect_close(int s, int code)
{
    const uint8_t *payload = (const uint8_t *)read_past_sound(s, CLOSE).data;
    assert_int_equal(payload[0] << 8 | payload[1], code);
    expect_end(s);
}

static int open_socket_with(const char *query, const char *headers)
{
    const int s = dial(
        KEPT("GET /v1/speak?%s HTTP/1.1\r\nHost: localhost\r\n" UPGRADE "%s\r\n", query, headers));
    const reply r = { .head = read_through(s, "\r\n\r\n") };
    assert_string_equal(header(r, "Sec-WebSocket-Accept"), ACCEPT);
    assert_string_equal(header(r, "Sec-WebSocket-Protocol"),
                        strstr(headers, "token,") ? "token" : "");
    expect_message(s, "Metadata");
    take_sound();
    return s;
}

#define open_socket(query) open_socket_with(query, "")

static buffer flushed(int s, int number)
{
    tell(s, "{'type':'Flush'}");
    assert_int_equal(json_integer_value(value_at(expect_message(s, "Flushed"), "sequence_id")),
                     number);
    return take_sound();
}

TEST(each_flush_gives_the_sound_of_its_text)
{
    serve(PIPER);
    const int s = open_socket("model=aura-2-helena-en&seed=7&mip_opt_out=false&tag=a&tag=b");
    speak(s, "Left, ri");
    send_frame(s, TEXT, "{\"type\":\"Speak\",");
    send_frame(s, FINAL | PING, "hello");
    send_frame(s, FINAL, "\"text\":\"ght and on\"}");
    assert_string_equal(read_past_sound(s, PONG).data, "hello");
    assert_same_bytes(flushed(s, 0), posted("Left, right and on", "'response_format':'pcm'"));
    assert_int_equal(flushed(s, 1).size, 0);
    speak(s, "\\uFEFF \\n\\f\\u00A0\\u3000");
    assert_int_equal(flushed(s, 2).size, 0);

    tell(s, "{'type':'Configure'}");
    require(strstr(text_at(expect_message(s, "Warning"), "description"), "Speak, Flush"));
    speak(s, "Up");
    tell(s, "{'type':'Close'}");
    expect_message(s, "Flushed");
    expect_close(s, 1000);
    assert_same_bytes(take_sound(), posted("Up", "'response_format':'pcm'"));
    await_metric("utter_requests_total{route=\"/v1/speak\",status=\"200\"}", 2);
}

TEST(the_query_chooses_the_sound)
{
    static const char *const cases[][2] = {
        { "encoding=mulaw", "'response_format':'mulaw'" },
        { "encoding=alaw&sample_rate=16000", "'response_format':'alaw','sample_rate':16000" },
        { "sample_rate=8000&speed=1.5&noise_scale=0",
          "'response_format':'pcm','sample_rate':8000,'speed':1.5,'noise_scale':0" },
        { "model=two/1", "'response_format':'pcm','model':'two','voice':'1'" },
    };
    serve(PIPER "-m two=\"$SPEAKERS\"");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int s = open_socket(KEPT("seed=7&%s", cases[i][0]));
        const buffer want = posted("Go", cases[i][1]);
        speak(s, "Go");
        assert_same_bytes(flushed(s, 0), want);
        close(s);
        const char *path = KEPT("/v1/speak?seed=7&container=none&%s%s", cases[i][0],
                                i < 2 ? "" : "&encoding=linear16");
        assert_same_bytes(body_of(post(path, "{'text':'Go'}")), want);
    }
    assert_refused(call("GET", "/v1/speak", ""), 400, NULL, "WebSocket");
    assert_refused(call("GET", "/v1/speak?model=nobody", UPGRADE), 400, "voice", "nobody");
    assert_refused(call("GET", "/v1/speak?speed=fast", UPGRADE), 400, "speed", "0.25 to 4");
    const reply r = call("GET", "/v1/speak?encoding=mp3", UPGRADE);
    assert_refused(r, 400, "encoding", "linear16");
    require(strstr(header(r, "dg-error"), "linear16"));
}

TEST(a_finished_sentence_is_spoken_with_no_flush)
{
    static const char *const tokens[][2] = { { "Let me ", "check. " }, { "Let me check", "." } };
    serve(PIPER);
    const buffer want = posted("Let me check.", "'response_format':'pcm'");
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        const int s = open_socket("seed=7");
        speak(s, tokens[i][0]);
        speak(s, tokens[i][1]);
        await_sound(s, want.size);
        assert_same_bytes(flushed(s, 0), want);
        close(s);
    }
}

/* A job counts as paused a quarter of a second after its listener has run out. */
TEST(a_listener_who_has_waited_gets_no_second_pause)
{
    serve(PIPER);
    const char *fields = "'response_format':'pcm','sample_rate':22050,'speed':4";
    const buffer first = posted("Go.", fields);
    const buffer want = posted("Go. On.", KEPT("%s,'sentence_silence':0", fields));
    const int s = open_socket("seed=7&sample_rate=22050&speed=4&sentence_silence=0.05");
    speak(s, "Go. ");
    await_sound(s, first.size);
    await_metric("utter_requests_paused", 1);
    speak(s, "On.");
    assert_same_bytes(flushed(s, 0), want);
    close(s);
}

TEST(clear_and_leaving_stop_the_work)
{
    serve(PIPER);
    const int s = open_socket("seed=7");
    speak(s, LONG_TEXT);
    tell(s, "{'type':'Flush'}");
    speak(s, "Never");
    await_sound(s, 1);
    tell(s, "{'type':'Clear'}");
    expect_message(s, "Cleared");
    require(metric(ACTIVE) == 0);
    take_sound();
    speak(s, "Up");
    assert_same_bytes(flushed(s, 0), posted("Up", "'response_format':'pcm'"));

    speak(s, "A sentence that never");
    await_metric(ACTIVE, 1);
    close(s);
    await_metric("utter_requests_total{route=\"/v1/speak\",status=\"499\"}", 2);
}

TEST(a_lexicon_and_inline_pronunciations_are_followed)
{
    write_file("words", "ferry = boat\n", 13);
    const buffer want = output_of("utter say " PIPER "--seed 7 --format pcm --rate 24000 "
                                  "'A boat and [Zoe](/zˈoʊi/)'");
    serve(PIPER "--lexicon words");
    const int s = open_socket("seed=7");
    speak(s, "A ferry and \\\\{\\'word\\': \\'Zoe\\', \\'pronounce\\': \\'zˈoʊi\\'\\\\}");
    assert_same_bytes(flushed(s, 0), want);
    assert_same_bytes(posted("A ferry and [Zoe](/zˈoʊi/)", "'response_format':'pcm'"), want);
    body_of(post(SPEECH, "{'input':'ferry','raw':true}"));
    close(s);
    stop_server();
    assert_one_line(run("utter serve --lexicon absent"), 1, "absent");
}

/* LiveKit sends a word at a time, and a language model's token may end anywhere. */
TEST(a_pronunciation_may_be_cut_anywhere)
{
    static const char text[] = "Hi \\{\"word\": \"Zoe\", \"pronounce\": \"zoi\"\\} \\{\"on";
    static const char *const cases[][2] = { { "auto", "[Zoe](/zoi/)" }, { "none", "Zoe" } };
    serve(PIPER);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int s = open_socket(KEPT("seed=7&markup=%s", cases[i][0]));
        speak(s, "\\\\{\\'word\\': \\'Never");
        tell(s, "{'type':'Clear'}");
        expect_message(s, "Cleared");
        for (const char *c = text; *c; c++)
            tell(s, "{'type':'Speak','text':'\\u%04x'}", *c);
        assert_same_bytes(flushed(s, 0),
                          posted(KEPT("Hi %s \\\\{\\'on", cases[i][1]),
                                 KEPT("'response_format':'pcm','markup':'%s'", cases[i][0])));
        close(s);
    }
}

TEST(the_key_the_host_and_the_origin_are_checked)
{
    serve(PIPER "--api-key secret");
#define KEY "Authorization: Token secret\r\n"
    assert_refused(call("GET", "/v1/speak", UPGRADE), 401, NULL, "missing");
    assert_refused(call("GET", "/v1/speak", UPGRADE "Sec-WebSocket-Protocol: token, guess\r\n"),
                   401, NULL, "wrong");
    assert_refused(call("GET", "/v1/speak", UPGRADE KEY "Origin: https://a.example\r\n"), 403, NULL,
                   "--allow-origin");
    assert_refused(call("GET", "/v1/speak", UPGRADE KEY "Host: a.example\r\n"), 403, NULL,
                   "--allow-host");
    close(open_socket_with("", KEY));
    close(open_socket_with("", "Sec-WebSocket-Protocol: token, secret\r\n"));
}

static void expect_failure(int s, const char *words, int code)
{
    const char *message = text_at(expect_message(s, "Error"), "description");
    if (!strstr(message, words)) fail_test("wanted \"%s\": %s", words, message);
    expect_close(s, code);
}

TEST(a_failure_is_told_before_the_socket_closes)
{
    serve(PIPER "--limit json_bytes=200 --limit text=300 --limit streams=1 --limit queue=0");
    int s = open_socket("");
    tell(s, "Speak");
    expect_failure(s, "not JSON", 1008);
    send_frame(s = open_socket(""), FINAL | BINARY, "{}");
    expect_failure(s, "binary", 1008);
    send_frame(s = open_socket(""), FINAL | TEXT, "\xFF");
    expect_close(s, 1007);
    send_frame(s = open_socket(""), TEXT, repeated(" ", 150));
    send_frame(s, 0, repeated(" ", 51));
    expect_failure(s, "json_bytes", 1009);

    const int holder = open_socket("");
    speak(holder, "a");
    await_metric(ACTIVE, 1);
    speak(s = open_socket(""), "Go");
    expect_failure(s, "try again", 1013);
    for (int i = 0; i < 2; i++)
        speak(holder, repeated("a", 150));
    expect_failure(holder, "limit text", 1009);
}

/* A reset would fail a client's next write, before it had read the reason. */
TEST(a_client_that_is_still_sending_has_the_time_of_an_idle_one)
{
    serve(PIPER "--limit header_seconds=60 --limit stall_seconds=1");
    const int s = open_socket(""), stalled = open_socket("");
    tell(s, "Speak");
    expect_message(s, "Error");
    send_frame(stalled, TEXT, "{");
    require(end_call(stalled).was_reset); /* A second has passed. */
    await_metric("utter_connections", 2);
    speak(s, "Go");
    expect_close(s, 1008);
}

TEST(a_session_may_rest_but_not_stall)
{
    serve(PIPER "--limit header_seconds=1 --limit stall_seconds=1");
    const int resting = open_socket(""), writing = open_socket(""), stalled = open_socket("");
    speak(writing, "Go");
    send_frame(stalled, TEXT, "{");
    require(end_call(stalled).was_reset);
    require(flushed(resting, 0).size == 0 && flushed(writing, 0).size > 0);
    close(resting), close(writing);
}

TEST(stopping_finishes_the_speech_in_hand)
{
    const pid_t server = serve(PIPER)->pid;
    const buffer want = posted("Go on", "'response_format':'pcm'");
    const int idle = open_socket(""), busy = open_socket("seed=7");
    speak(busy, "Go");
    await_metric(ACTIVE, 1);
    kill(server, SIGTERM);
    expect_close(idle, 1001);
    speak(busy, " on");
    assert_same_bytes(flushed(busy, 0), want);
    expect_close(busy, 1001);
    succeeded(await_server_end());
}

/* ---- Wyoming --------------------------------------------------------------------------------- */

static uint16_t wyoming_port;

static void serve_wyoming(const char *options)
{
    static const char line[] = "\nWyoming on tcp://127.0.0.1:";
    const char *found = strstr(serve(KEPT("--wyoming 0 %s", options))->output.data, line);
    require(found);
    wyoming_port = (uint16_t)strtol(found + strlen(line), NULL, 10);
}

static int send_events(const char *lines)
{
    const int s = try_dial_port(wyoming_port);
    type_text(s, with_quotes(lines));
    return s;
}

/* Gives the event's data. */
static json_t *expect_event(int s, const char *type)
{
    for (;;) {
        const char *line = read_through(s, "\n");
        json_t *head = keep_until_exit(json_loads(line, 0, NULL));
        const buffer data = read_exactly(s, json_integer_value(value_at(head, "data_length")));
        const buffer pcm = read_exactly(s, json_integer_value(value_at(head, "payload_length")));
        if (strcmp(text_at(head, "type"), type) == 0) return parse(data);
        if (!pcm.size) fail_test("wanted %s: %s%s", type, line, data.data);
        assert_ok(buffer_append(&sound, pcm.data, pcm.size));
    }
}

static size_t expect_speech(int s)
{
    assert_int_equal(json_integer_value(value_at(expect_event(s, "audio-start"), "rate")), 22050);
    expect_event(s, "audio-stop");
    return take_sound().size;
}

TEST(wyoming_speaks_and_listens_in_order)
{
    serve_wyoming(KEPT(PIPER "-m ears='%s'", tiny_checkpoint("whisper", "mel80")));
    const int s = send_events("{'type':'describe'}\r\n{'type':'select-program'}\n"
                              "{'type':'synthesize','data_length':14}\n{'text':'Go.'}"
                              "{'type':'synthesize','data':{'text':'\\u00A0'}}\n"
                              "{'type':'synthesize-start'}\n"
                              "{'type':'synthesize-chunk','data':{'text':'On.'}}\n"
                              "{'type':'synthesize','data':{'text':'On.'}}\n"
                              "{'type':'synthesize-stop'}\n"
                              "{'type':'audio-chunk','payload_length':4}\nabcd"
                              "{'type':'audio-stop'}\n");
    json_t *info = expect_event(s, "info");
    assert_string_equal(text_at(info, "tts.0.voices.0.name"), "medium");
    assert_string_equal(text_at(info, "asr.0.models.0.name"), "ears");
    for (int i = 0; i < 3; i++)
        assert_int_equal(expect_speech(s) > 0, i != 1); /* The second text is blank. */
    expect_event(s, "synthesize-stopped");
    text_at(expect_event(s, "transcript"), "text");
    close(s);
    await_metric("utter_requests_total{route=\"wyoming:synthesize\",status=\"200\"}", 2);
}

TEST(wyoming_closes_after_an_error)
{
    static const char *const cases[][2] = {
        { "POST / HTTP/1.1\r\n\r\n{'type':'describe'}\n", "not HTTP" },
        { "{'data':{}}\n", "give it a type" },
        { "{'type':'ping','data_length':-1}\n", "data_length" },
        { "{'type':'ping','data_length':201}\n", "json_bytes" },
        { "{'type':'audio-chunk','payload_length':4000000000}\n", "upload_bytes" },
        { "{'type':'synthesize-chunk'}\n", "synthesize-start" },
        { "{'type':'synthesize','data':{'text':'A','voice':{'name':'nobody'}}}\n", "nobody" },
        { "{'type':'synthesize','data':{'text':'A','voice':{'language':'fi'}}}\n", "speaks" },
        { "{'type':'audio-start'}\n", "cannot transcribe" },
    };
    serve_wyoming(PIPER "--limit json_bytes=200");
    for (size_t i = 0; i <= COUNT_OF(cases); i++) {
        const bool is_endless = i == COUNT_OF(cases);
        const int s = send_events(is_endless ? repeated("{", 201) : cases[i][0]);
        const char *text = text_at(expect_event(s, "error"), "text");
        if (!strstr(text, is_endless ? "json_bytes" : cases[i][1])) fail_test("%zu: %s", i, text);
        expect_end(s);
    }
    stop_server();
    assert_one_line(run("utter serve --wyoming yes"), 2, "--wyoming's port");
}

int main(void)
{
    export_models();
    const struct CMUnitTest tests[] = {
        server_test(each_flush_gives_the_sound_of_its_text),
        server_test(the_query_chooses_the_sound),
        server_test(a_finished_sentence_is_spoken_with_no_flush),
        server_test(a_listener_who_has_waited_gets_no_second_pause),
        server_test(clear_and_leaving_stop_the_work),
        server_test(a_lexicon_and_inline_pronunciations_are_followed),
        server_test(a_pronunciation_may_be_cut_anywhere),
        server_test(the_key_the_host_and_the_origin_are_checked),
        server_test(a_failure_is_told_before_the_socket_closes),
        server_test(a_client_that_is_still_sending_has_the_time_of_an_idle_one),
        server_test(a_session_may_rest_but_not_stall),
        server_test(stopping_finishes_the_speech_in_hand),
        server_test(wyoming_speaks_and_listens_in_order),
        server_test(wyoming_closes_after_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
