/* A WebSocket's frames, and Deepgram's messages in them. */
#include <string.h>

#include "fuzz/fuzz.h"

#undef COUNT_OF /* The server has its own. */
#include "server/deepgram.h"
#include "server/websocket.h"

const int FUZZ_ROUNDS = 3000;

enum { LONGEST = 1000, FINAL = 0x80 };

/* A mask of zeros leaves the text for the fuzzer to see. */
static void add_frame(bytes *b, int first_byte, const char *text)
{
    bytes_add(b, (const uint8_t[6]){ first_byte, 0x80 | strlen(text) }, 6);
    bytes_add(b, text, strlen(text));
}

void fuzz_start(void)
{
    bytes b = { 0 };
    add_frame(&b, FINAL | WSLAY_TEXT_FRAME,
              "{\"type\":\"Speak\",\"text\":\"Hi \\\\{\\\"word\\\":\\\"Zoë\\\","
              "\\\"pronounce\\\":\\\"zoʊi\\\"\\\\}.\"}");
    fuzz_seed((byte_string){ b.data, b.size });
    b.size = 0;
    add_frame(&b, WSLAY_TEXT_FRAME, "{\"type\":");
    add_frame(&b, FINAL | WSLAY_PING, "Are you there?");
    add_frame(&b, FINAL | WSLAY_CONTINUATION_FRAME, "\"Flush\"}");
    add_frame(&b, FINAL | WSLAY_CONNECTION_CLOSE,
              "\x03\xE8"
              "Bye");
    fuzz_seed((byte_string){ b.data, b.size });
    bytes_free(&b);
}

typedef struct {
    problem problem;
    deepgram_reader reader;
    bytes heard;
} listener;

static bool take_message(void *user, bytes *json)
{
    listener *l = user;
    require(json->size <= LONGEST);
    deepgram_message type;
    bytes text = { 0 };
    const bool ok = deepgram_parse(&l->reader, json, &type, &text, &l->problem);
    require(strlen(bytes_text(&text)) == text.size && (!text.size || mend_utf8(text.data)));
    if (ok) bytes_print(&l->heard, "%d %s\n", type, bytes_text(&text));
    bytes_free(&text);
    return ok;
}

static listener hear(byte_string input, size_t step)
{
    listener l = { .reader.takes_links = true };
    bytes out = { 0 };
    websocket w = { take_message, &l, LONGEST, &out, .problem = &l.problem };
    require(websocket_open(&w));
    for (size_t at = 0;
         at < input.size && websocket_read(&w, input.data + at, MIN(step, input.size - at));)
        at += step;
    require(l.problem.status < SERVER_FAULT && w.message.size <= LONGEST &&
            out.size <= input.size + 4);
    websocket_free(&w);
    bytes_free(&l.reader.held);
    bytes_free(&out);
    return l;
}

bool fuzz_try(byte_string input)
{
    listener whole = hear(input, FUZZ_MOST_BYTES), divided = hear(input, 1 + input.size % 7);
    assert_string_equal(bytes_text(&whole.heard), bytes_text(&divided.heard));
    bytes_free(&whole.heard);
    bytes_free(&divided.heard);
    return whole.problem.status == 0;
}
