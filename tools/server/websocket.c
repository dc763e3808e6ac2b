#include "server/websocket.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* ---- The handshake --------------------------------------------------------------------------- */

enum { KEY_LENGTH = 24 }; /* 16 bytes in base64 */

static bool has_header(const exchange *x, const char *name, const char *value)
{
    const char *given = exchange_header(x, name);
    return given && strcasecmp(given, value) == 0;
}

bool websocket_check_request(exchange *x)
{
    const char *key = exchange_header(x, "Sec-WebSocket-Key");
    if (has_header(x, "Upgrade", "websocket") && has_header(x, "Sec-WebSocket-Version", "13") &&
        key && strlen(key) == KEY_LENGTH && !x->is_http_1_0 && strcmp(x->method, "GET") == 0)
        return true;
    reply_header(x, "Sec-WebSocket-Version", "13");
    return refuse(&x->problem, BAD_REQUEST, NULL, "not_a_websocket",
                  "this route is a WebSocket, of version 13; open it with ws://, and let any proxy "
                  "pass on the headers Upgrade and Connection");
}

bool websocket_accept(exchange *x, MHD_UpgradeHandler run)
{
    if (x->service->draining)
        return refuse(&x->problem, UNAVAILABLE, NULL, "server_stopping",
                      "the server is stopping; try again");
    char salted[KEY_LENGTH + 40];
    unsigned char digest[SHA_DIGEST_LENGTH];
    snprintf(salted, sizeof salted, "%s258EAFA5-E914-47DA-95CA-C5AB0DC85B11",
             exchange_header(x, "Sec-WebSocket-Key"));
    if (!SHA1((const unsigned char *)salted, strlen(salted), digest)) return no_memory(&x->problem);
    bytes answer = { 0 };
    bytes_add_base64(&answer, digest, sizeof digest);
    reply_header(x, "Sec-WebSocket-Accept", "%s", bytes_text(&answer));
    reply_header(x, "Upgrade", "websocket");
    x->headers.failed |= answer.failed;
    bytes_free(&answer);
    return reply_begin(x, SWITCHING_PROTOCOLS, NULL, MHD_create_response_for_upgrade(run, x)) ||
           no_memory(&x->problem);
}

/* ---- Reading --------------------------------------------------------------------------------- */

static ssize_t give_input(wslay_event_context_ptr frames, uint8_t *to, size_t room, int flags,
                          void *user)
{
    (void)flags;
    websocket *w = user;
    const size_t size = w->input_size < room ? w->input_size : room;
    if (size == 0) {
        wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(to, w->input, size);
    w->input += size;
    w->input_size -= size;
    return (ssize_t)size;
}

static bool refuse_size(const websocket *w)
{
    return refuse(w->problem, TOO_LARGE, NULL, "request_too_large",
                  "a message is over %zu bytes; send less, or raise the server's limit json_bytes",
                  w->longest);
}

static bool check_frame(const websocket *w, const struct wslay_event_on_frame_recv_start_arg *frame)
{
    if (frame->opcode == WSLAY_BINARY_FRAME)
        return invalid(w->problem, NULL, "a message is binary; send JSON as text");
    return frame->payload_length <= w->longest - w->message.size || refuse_size(w);
}

static void start_frame(wslay_event_context_ptr frames,
                        const struct wslay_event_on_frame_recv_start_arg *frame, void *user)
{
    websocket *w = user;
    w->in_control_frame = wslay_is_ctrl_frame(frame->opcode);
    if (!w->in_control_frame && !check_frame(w, frame)) wslay_event_shutdown_read(frames);
}

/* wslay's own buffer would take a block of memory for each fragment, however short. */
static void take_chunk(wslay_event_context_ptr frames,
                       const struct wslay_event_on_frame_recv_chunk_arg *chunk, void *user)
{
    (void)frames;
    websocket *w = user;
    if (!w->in_control_frame && !w->problem->status)
        bytes_add(&w->message, chunk->data, chunk->data_length);
}

static void end_message(wslay_event_context_ptr frames,
                        const struct wslay_event_on_msg_recv_arg *message, void *user)
{
    websocket *w = user;
    if (message->opcode != WSLAY_TEXT_FRAME || w->problem->status) return;
    if (!bytes_whole(&w->message, w->problem) || !w->take_message(w->user, &w->message))
        wslay_event_shutdown_read(frames);
    bytes_free(&w->message);
}

/* wslay answers pings and closes, and a frame that breaks the rules with a close of its own. */
bool websocket_read(websocket *w, const char *data, size_t size)
{
    w->input = data;
    w->input_size = size;
    const int status = wslay_event_recv(w->frames);
    if (wslay_event_send(w->frames) != 0 || status == WSLAY_ERR_NOMEM) return no_memory(w->problem);
    if (status == 0 && wslay_event_get_read_enabled(w->frames)) return true;
    if (w->problem->status || wslay_event_get_close_received(w->frames)) return false;
    if (wslay_event_get_status_code_sent(w->frames) == WSLAY_CODE_MESSAGE_TOO_BIG)
        return refuse_size(w);
    return invalid(w->problem, NULL,
                   "a frame breaks the rules of WebSockets; send masked frames of UTF-8");
}

/* ---- Sending --------------------------------------------------------------------------------- */

static ssize_t take_output(wslay_event_context_ptr frames, const uint8_t *data, size_t size,
                           int flags, void *user)
{
    (void)frames, (void)flags;
    const websocket *w = user;
    bytes_add(w->out, data, size);
    return (ssize_t)size;
}

static void send_queued(websocket *w, int queue_status)
{
    w->out->failed |= queue_status == WSLAY_ERR_NOMEM || wslay_event_send(w->frames) != 0;
}

void websocket_send_binary(websocket *w, const void *data, size_t size)
{
    const struct wslay_event_msg message = { WSLAY_BINARY_FRAME, data, size };
    send_queued(w, wslay_event_queue_msg(w->frames, &message));
}

void websocket_send_json(websocket *w, json_t *value)
{
    bytes text = { 0 };
    bytes_add_json(&text, value);
    const struct wslay_event_msg message = { WSLAY_TEXT_FRAME, (uint8_t *)text.data, text.size };
    send_queued(w, text.failed ? WSLAY_ERR_NOMEM : wslay_event_queue_msg(w->frames, &message));
    bytes_free(&text);
}

void websocket_send_close(websocket *w, uint16_t code)
{
    send_queued(w, wslay_event_queue_close(w->frames, code, NULL, 0));
}

bool websocket_open(websocket *w)
{
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = give_input,
        .send_callback = take_output,
        .on_frame_recv_start_callback = start_frame,
        .on_frame_recv_chunk_callback = take_chunk,
        .on_msg_recv_callback = end_message,
    };
    if (wslay_event_context_server_init(&w->frames, &callbacks, w) != 0) {
        w->frames = NULL;
        return no_memory(w->problem);
    }
    wslay_event_config_set_no_buffering(w->frames, 1);
    return true;
}

void websocket_free(websocket *w)
{
    wslay_event_context_free(w->frames);
    bytes_free(&w->message);
}
