/* /v1/speak, in Deepgram's protocol: a WebSocket that takes text as it is written, and a POST for a
 * whole text. The query becomes the fields of a request for speech. On the WebSocket, the text up
 * to each Flush is one such request. */
#include "server/deepgram.h"

#include <stdlib.h>
#include <string.h>

#include "server/access.h"
#include "server/handlers.h"
#include "server/session.h"
#include "server/speech.h"
#include "server/voices.h"
#include "server/websocket.h"

#define DEFAULT_VOICES "aura-" /* how the names of Deepgram's own start */

enum { TRY_AGAIN_LATER = 1013 }; /* a code for closing that is newer than wslay */

/* ---- Messages -------------------------------------------------------------------------------- */

/* \{"word": "Zoë", "pronounce": "zˈoʊi"\} becomes [Zoë](/zˈoʊi/). `end` is at its second \. */
static bool add_pronounced(bytes *out, const char *start, const char *end)
{
    bytes json = { 0 };
    bytes_print(&json, "%.*s}", (int)(end - start - 1), start + 1);
    json_t *object = json_loads(bytes_text(&json), 0, NULL);
    const char *word, *sound;
    const bool is_one = json_unpack(object, "{ss ss}", "word", &word, "pronounce", &sound) == 0;
    if (is_one) bytes_print(out, "[%s](/%s/)", word, sound);
    json_decref(object);
    bytes_free(&json);
    return is_one;
}

static void add_words(bytes *out, const char *text)
{
    enum { LONGEST_OBJECT = 512 };
    for (const char *start; (start = strstr(text, "\\{\""));) {
        const char *end = memmem(start, strnlen(start, LONGEST_OBJECT), "\\}", 2);
        bytes_add(out, text, (size_t)(start - text));
        const bool is_pronounced = end && add_pronounced(out, start, end);
        if (!is_pronounced) bytes_add(out, start, 1);
        text = is_pronounced ? end + 2 : start + 1;
    }
    bytes_add(out, text, strlen(text));
}

static bool read_words(const fields *f, bytes *out)
{
    const char *text = NULL;
    if (!field_text(f, "text", &text)) return false;
    if (!text) return invalid(f->problem, "text", "there is no text; give some to speak");
    add_words(out, text);
    return bytes_whole(out, f->problem);
}

bool deepgram_parse(bytes *json, deepgram_message *type, bytes *text, problem *p)
{
    static const char *const names[] = { "Speak", "Flush", "Clear", "Close", "KeepAlive" };
    fields f = { 0 };
    const char *name = "";
    bool ok = fields_parse(&f, json, p) && field_text(&f, "type", &name);
    for (*type = 0; *type < DEEPGRAM_UNKNOWN && strcmp(name, names[*type]) != 0;)
        ++*type;
    if (ok && *type == DEEPGRAM_SPEAK) ok = read_words(&f, text);
    json_decref(f.object);
    return ok;
}

/* ---- The query ------------------------------------------------------------------------------- */

static bool is_literal(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    const bool result = json_is_number(value) || json_is_boolean(value);
    json_decref(value);
    return result;
}

/* A query's values have no types. Those that look like numbers or flags become so, but for names.
 */
static enum MHD_Result add_parameter(void *json, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind;
    json_t *key = json_string(name), *text = json_string(value ? value : "");
    const bool is_name = strcmp(name, "model") == 0 || strcmp(name, "voice") == 0;
    if (key && text) {
        bytes_add_json(json, json_incref(key));
        bytes_print(json, ":");
        if (value && !is_name && is_literal(value))
            bytes_print(json, "%s", value);
        else
            bytes_add_json(json, json_incref(text));
        bytes_print(json, ",");
    }
    json_decref(key);
    json_decref(text);
    return MHD_YES;
}

/* A WebSocket carries bare samples. A POST gives MP3, and puts samples in WAV, unless it is told
 * otherwise. */
static bool choose_format(const fields *f, bool is_socket)
{
    static const char *const encodings[] = { "linear16", "mulaw", "alaw", "mp3",
                                             "opus",     "flac",  "aac" };
    enum { UNCOMPRESSED = 3 };
    const char *encoding = is_socket ? "linear16" : "mp3", *container = is_socket ? "none" : "wav";
    if (!field_text(f, "encoding", &encoding) || !field_text(f, "container", &container))
        return false;
    const size_t count = is_socket ? UNCOMPRESSED : COUNT_OF(encodings);
    size_t index = 0;
    while (index < count && strcmp(encoding, encodings[index]) != 0)
        index++;
    if (index == count)
        return refuse(f->problem, BAD_REQUEST, "encoding", "unsupported_value",
                      "this route does not encode \"%.20s\"; ask for %slinear16, mulaw or alaw",
                      encoding, is_socket ? "" : "mp3, opus, flac, aac, ");
    const bool is_bare = strcmp(container, "none") == 0;
    if (!is_bare && index < UNCOMPRESSED && (is_socket || index > 0))
        return invalid(f->problem, "container", "%s has no container here; give container=none",
                       encoding);
    if (index == 0 && !field(f, "sample_rate"))
        json_object_set_new(f->object, "sample_rate", json_integer(24000));
    return field_set_text(f, "response_format", index > 0 ? encoding : is_bare ? "pcm" : "wav");
}

/* Deepgram's "model" is a voice. */
static bool choose_voice(const service *s, const fields *f)
{
    const char *name = NULL;
    if (!field_text(f, "model", &name)) return false;
    if (!name) return true;
    json_t *given = json_incref(field(f, "model"));
    json_object_del(f->object, "model");
    name = models_unalias(&s->models, name);
    const bool ok =
        strncmp(name, DEFAULT_VOICES, strlen(DEFAULT_VOICES)) == 0 || voices_set_fields(s, name, f);
    json_decref(given);
    return ok;
}

/* Release f->object even after a failure. */
static bool read_query(exchange *x, bool is_socket, fields *f)
{
    bytes json = { 0 };
    bytes_print(&json, "{");
    MHD_get_connection_values(x->http, MHD_GET_ARGUMENT_KIND, add_parameter, &json);
    bytes_print(&json, "\"stream_format\":\"audio\"}");
    const bool ok = fields_parse(f, &json, &x->problem) && choose_format(f, is_socket) &&
                    choose_voice(x->service, f);
    bytes_free(&json);
    return ok;
}

/* Pipecat shows this header, and not the body. */
static bool explain_refusal(exchange *x)
{
    if (!x->problem.is_private) reply_header(x, "dg-error", "%s", x->problem.message);
    return false;
}

bool handle_deepgram_post(exchange *x)
{
    fields body = { 0 }, query = { 0 };
    bytes text = { 0 };
    const bool ok = fields_parse(&body, &x->body, &x->problem) && read_words(&body, &text) &&
                    read_query(x, false, &query) &&
                    field_set_text(&query, "input", bytes_text(&text));
    json_decref(body.object);
    bytes_free(&text);
    if (!ok) json_decref(query.object);
    return (ok && speech_reply(x, query)) || explain_refusal(x);
}

/* ---- The WebSocket --------------------------------------------------------------------------- */

typedef struct {
    session session; /* first, so that the two pointers convert */
    websocket websocket;
    fields fields; /* of every request */
    json_int_t flushes, clears;
} speak_session;

static const request_kind SPEECH = { "/v1/speak", true, speech_start, speech_produce };

/* Deepgram's SDK reads "code" and "description", and LiveKit reads the other two. */
static void send_notice(speak_session *d, const char *type, const char *code, const char *text)
{
    const bool is_error = strcmp(type, "Error") == 0;
    websocket_send_json(&d->websocket,
                        json_pack("{ss ss ss ss ss}", "type", type, "code", code, "description",
                                  text, is_error ? "err_code" : "warn_code", code,
                                  is_error ? "err_msg" : "warn_msg", text));
}

static void send_count(speak_session *d, const char *type, json_int_t *count)
{
    websocket_send_json(&d->websocket,
                        json_pack("{ss sI}", "type", type, "sequence_id", (*count)++));
}

static bool open_request(speak_session *d)
{
    if (session_open_request(&d->session)) return true;
    fields copy = d->fields;
    copy.object = json_deep_copy(copy.object);
    return session_add_request(&d->session, &SPEECH, copy);
}

static bool follow_message(speak_session *d, deepgram_message type, const char *text)
{
    session *s = &d->session;
    switch (type) {
    case DEEPGRAM_SPEAK: return open_request(d) && session_add_text(s, text);
    case DEEPGRAM_FLUSH:
        if (!open_request(d)) return false;
        session_end_input(s);
        break;
    case DEEPGRAM_CLEAR:
        session_clear(s);
        send_count(d, "Cleared", &d->clears);
        break;
    case DEEPGRAM_CLOSE:
        if (session_open_request(s)) session_end_input(s);
        s->is_finishing = true;
        break;
    case DEEPGRAM_KEEP_ALIVE: break;
    case DEEPGRAM_UNKNOWN:
        send_notice(d, "Warning", "unknown_message",
                    "a message was ignored; give it the type Speak, Flush, Clear or Close");
    }
    return true;
}

static bool take_message(void *user, bytes *json)
{
    speak_session *d = user;
    if (d->session.is_finishing) return true;
    deepgram_message type;
    bytes text = { 0 };
    const bool ok = deepgram_parse(json, &type, &text, &d->session.exchange->problem) &&
                    follow_message(d, type, bytes_text(&text));
    bytes_free(&text);
    return ok;
}

/* A few bytes at a time, since each short message may have a longer answer. */
static bool read_frames(session *s, const char *data, size_t size, size_t *used)
{
    enum { STEP = 4096 };
    speak_session *d = (speak_session *)s;
    *used = size < STEP ? size : STEP;
    const bool goes_on = websocket_read(&d->websocket, data, *used);
    s->partial = d->websocket.message.size;
    return goes_on;
}

static void send_sound(session *s, const live_request *r, const char *data, size_t size)
{
    (void)r;
    websocket_send_binary(&((speak_session *)s)->websocket, data, size);
}

static void send_flushed(session *s, const live_request *r)
{
    speak_session *d = (speak_session *)s;
    for (size_t i = 0; i < json_array_size(r->exchange.warnings); i++)
        send_notice(d, "Warning", "faulty_speech",
                    json_string_value(json_array_get(r->exchange.warnings, i)));
    send_count(d, "Flushed", &d->flushes);
}

static uint16_t closing_code(const session *s, const problem *p)
{
    switch (p->status) {
    case 0:
        return s->exchange->service->draining ? WSLAY_CODE_GOING_AWAY : WSLAY_CODE_NORMAL_CLOSURE;
    case TOO_LARGE: return WSLAY_CODE_MESSAGE_TOO_BIG;
    case SERVER_FAULT: return WSLAY_CODE_INTERNAL_SERVER_ERROR;
    case UNAVAILABLE: return TRY_AGAIN_LATER;
    default: return WSLAY_CODE_POLICY_VIOLATION;
    }
}

static void send_goodbye(session *s, const problem *p)
{
    speak_session *d = (speak_session *)s;
    if (p->status) send_notice(d, "Error", problem_code(p), problem_text(p));
    websocket_send_close(&d->websocket, closing_code(s, p));
}

static const protocol DEEPGRAM = { read_frames, send_sound, send_flushed, send_goodbye };

static void run_session(void *user, struct MHD_Connection *http, void *state, const char *early,
                        size_t early_size, MHD_socket socket, struct MHD_UpgradeResponseHandle *end)
{
    (void)http, (void)state;
    exchange *x = user;
    speak_session *d = x->work;
    d->session.socket = socket;
    bytes_add(&d->session.in, early, early_size);
    x->service->sessions++;
    session_run(&d->session);
    MHD_upgrade_action(end, MHD_UPGRADE_ACTION_CLOSE);
    x->service->sessions--;
}

static void free_session(void *work)
{
    speak_session *d = work;
    websocket_free(&d->websocket);
    bytes_free(&d->session.out);
    json_decref(d->fields.object);
}

static void send_metadata(speak_session *d, service *s, const served_model *m)
{
    websocket_send_json(&d->websocket,
                        json_pack("{ss so ss ss ss}", "type", "Metadata", "request_id",
                                  json_sprintf("00000000-0000-4000-8000-%04x%08x",
                                               (unsigned)s->models.opened & 0xFFFF, ++s->replies),
                                  "model_name", m->name, "model_version", utter_version(),
                                  "model_uuid", m->name));
}

bool handle_deepgram_socket(exchange *x)
{
    speak_session *d =
        websocket_check_request(x) ? exchange_new_work(x, sizeof *d, free_session) : NULL;
    if (!d) return explain_refusal(x);
    d->session = (session){ &DEEPGRAM, x, .socket = -1 };
    d->websocket = (websocket){ take_message, d, x->service->config->limits.json_bytes,
                                &d->session.out, .problem = &x->problem };
    const served_model *m =
        read_query(x, true, &d->fields) ? speech_check(x->service, &d->fields) : NULL;
    if (!m || !websocket_open(&d->websocket)) return explain_refusal(x);
    send_metadata(d, x->service, m);
    reply_header(x, "X-Utter-Model", "%s", m->name);
    if (access_offered_key(x)) reply_header(x, "Sec-WebSocket-Protocol", "token");
    return websocket_accept(x, run_session);
}
