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

/* `end` is at the object's second backslash. */
static bool add_pronounced(const deepgram_reader *r, bytes *out, const char *start, const char *end)
{
    bytes json = { 0 };
    bytes_print(&json, "%.*s}", (int)(end - start - 1), start + 1);
    json_t *object = json_loads(bytes_text(&json), 0, NULL);
    const char *word, *sound;
    const bool is_one = json_unpack(object, "{ss ss}", "word", &word, "pronounce", &sound) == 0;
    if (is_one && r->takes_links) bytes_print(out, "[%s](/%s/)", word, sound);
    if (is_one && !r->takes_links) bytes_print(out, "%s", word);
    json_decref(object);
    bytes_free(&json);
    return is_one;
}

/* Moves the held text to `out`, up to a pronunciation that more text may complete. */
static bool release_words(deepgram_reader *r, bool is_complete, bytes *out, problem *p)
{
    enum { LONGEST_OBJECT = 512 };
    static const char opening[] = "\\{\"";
    const char *text = bytes_text(&r->held);
    while (*text) {
        const bool opens = strncmp(text, opening, strnlen(text, strlen(opening))) == 0;
        const size_t reach = opens ? strnlen(text, LONGEST_OBJECT) : 0;
        const char *end = memmem(text, reach, "\\}", 2);
        if (opens && !end && reach < LONGEST_OBJECT && !is_complete) break;
        if (end && add_pronounced(r, out, text, end)) {
            text = end + 2;
        } else {
            const size_t plain = 1 + strcspn(text + 1, "\\");
            bytes_add(out, text, plain);
            text += plain;
        }
    }
    bytes rest = { .failed = r->held.failed }; /* A long message's memory is not kept. */
    bytes_add(&rest, text, strlen(text));
    bytes_free(&r->held);
    r->held = rest;
    return bytes_whole(&r->held, p) && bytes_whole(out, p);
}

static bool hold_words(deepgram_reader *r, const fields *f)
{
    const char *text = NULL;
    if (!field_text(f, "text", &text)) return false;
    if (!text) return invalid(f->problem, "text", "there is no text; give some to speak");
    bytes_add(&r->held, text, strlen(text));
    return true;
}

bool deepgram_parse(deepgram_reader *r, bytes *json, deepgram_message *type, bytes *text,
                    problem *p)
{
    static const char *const names[] = { "Speak", "Flush", "Clear", "Close", "KeepAlive" };
    fields f = { 0 };
    const char *name = "";
    bool ok = fields_parse(&f, json, p) && field_text(&f, "type", &name);
    for (*type = 0; *type < DEEPGRAM_UNKNOWN && strcmp(name, names[*type]) != 0;)
        ++*type;
    if (ok && *type == DEEPGRAM_SPEAK) ok = hold_words(r, &f);
    if (*type == DEEPGRAM_CLEAR) bytes_free(&r->held);
    json_decref(f.object);
    return ok && release_words(r, *type == DEEPGRAM_FLUSH || *type == DEEPGRAM_CLOSE, text, p);
}

/* ---- The query ------------------------------------------------------------------------------- */

static bool is_literal(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    const bool result = json_is_number(value) || json_is_boolean(value);
    json_decref(value);
    return result;
}

/* Of a parameter that is repeated, such as Deepgram's "tag", the last counts. */
static enum MHD_Result add_parameter(void *parameters, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind;
    json_object_set_new(parameters, name, json_string(value ? value : ""));
    return MHD_YES;
}

/* A query's values have no types. Except for names, those that look like numbers or flags become
 * so. They go through JSON's text, since fields_parse() alone keeps all 64 bits of a seed. */
static void print_query(const exchange *x, bytes *json)
{
    json_t *parameters = json_object(), *value;
    MHD_get_connection_values(x->http, MHD_GET_ARGUMENT_KIND, add_parameter, parameters);
    json->failed |= !parameters;
    bytes_print(json, "{");
    const char *name;
    json_object_foreach(parameters, name, value) {
        const bool is_name = strcmp(name, "model") == 0 || strcmp(name, "voice") == 0;
        if (json->size > 1) bytes_print(json, ",");
        bytes_add_json(json, json_string(name));
        bytes_print(json, ":");
        if (!is_name && is_literal(json_string_value(value)))
            bytes_print(json, "%s", json_string_value(value));
        else
            bytes_add_json(json, json_incref(value));
    }
    bytes_print(json, "}");
    json_decref(parameters);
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

static bool choose_links(const fields *f, deepgram_reader *r)
{
    uint64_t markup = UTTER_MARKUP_AUTO;
    bool raw = false, phonemes = false;
    const bool ok = field_markup(f, &markup) && field_flag(f, "raw", &raw) &&
                    field_flag(f, "phonemes", &phonemes);
    r->takes_links =
        !raw && !phonemes && (markup == UTTER_MARKUP_AUTO || markup == UTTER_MARKUP_MARKDOWN);
    return ok;
}

/* Release f->object even after a failure. */
static bool read_query(exchange *x, bool is_socket, fields *f, deepgram_reader *r)
{
    bytes json = { 0 };
    print_query(x, &json);
    const bool ok = fields_parse(f, &json, &x->problem) &&
                    field_set_text(f, "stream_format", "audio") && choose_format(f, is_socket) &&
                    choose_voice(x->service, f) && choose_links(f, r);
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
    deepgram_reader reader = { 0 };
    bytes text = { 0 };
    const bool ok = fields_parse(&body, &x->body, &x->problem) && hold_words(&reader, &body) &&
                    read_query(x, false, &query, &reader) &&
                    release_words(&reader, true, &text, &x->problem) &&
                    field_set_text(&query, "input", bytes_text(&text));
    json_decref(body.object);
    bytes_free(&reader.held);
    bytes_free(&text);
    if (!ok) json_decref(query.object);
    return (ok && speech_reply(x, query)) || explain_refusal(x);
}

/* ---- The WebSocket --------------------------------------------------------------------------- */

typedef struct {
    session session; /* first, so that the two pointers convert */
    websocket websocket;
    deepgram_reader reader;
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
    if (*text && !(open_request(d) && session_add_text(s, text))) return false;
    switch (type) {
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
    case DEEPGRAM_SPEAK:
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
    const bool ok = deepgram_parse(&d->reader, json, &type, &text, &d->session.exchange->problem) &&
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
    bytes_free(&d->reader.held);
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
        read_query(x, true, &d->fields, &d->reader) ? speech_check(x->service, &d->fields) : NULL;
    if (!m || !websocket_open(&d->websocket)) return explain_refusal(x);
    send_metadata(d, x->service, m);
    reply_header(x, "X-Utter-Model", "%s", m->name);
    if (access_offered_key(x)) reply_header(x, "Sec-WebSocket-Protocol", "token");
    return websocket_accept(x, run_session);
}
