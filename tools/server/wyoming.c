/* A client sends                                               and gets
 *
 *   describe                                                   info
 *   synthesize                                                 audio-start, -chunk..., -stop
 *   synthesize-start, -chunk..., -stop                         those, and synthesize-stopped
 *   transcribe (optional), audio-start, -chunk..., -stop       transcript
 *
 * Other events are dropped, as the protocol asks. Home Assistant passes over an error event and
 * would wait for ever, so the connection is closed after one. */
#include "server/wyoming.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "server/clock.h"
#include "server/session.h"
#include "server/speech.h"
#include "server/transcription.h"
#include "server/voices.h"
#include "server/wyoming_events.h"

typedef struct {
    session session; /* first, so that the two pointers convert */
    exchange exchange;
    wyoming_event event;
    json_t *listening; /* the fields for the next recording, from a transcribe event */
    bytes transcript;
} wyoming_session;

/* The first two differ only in how their replies end. */
static const request_kind WHOLE_TEXT = { "wyoming:synthesize", true, speech_start, speech_produce };
static const request_kind STREAMED_TEXT = { "wyoming:synthesize", true, speech_start,
                                            speech_produce };
static const request_kind RECORDING = { "wyoming:transcribe", false, transcription_start,
                                        transcription_produce };

static bool is_open(const wyoming_session *w, const request_kind *kind)
{
    const live_request *r = session_open_request(&w->session);
    return r && r->kind == kind;
}

/* ---- Describing ------------------------------------------------------------------------------ */

/* Takes `more`, the artifact's own fields. */
static json_t *artifact(const char *name, const char *description, json_t *more)
{
    json_t *all =
        json_pack("{ss ss s{ss ss} sb ss}", "name", name, "description", description, "attribution",
                  "name", "utter", "url", "", "installed", true, "version", utter_version());
    if (json_object_update_new(all, more) == 0) return all;
    json_decref(all);
    return NULL;
}

/* Home Assistant offers a voice only for the languages that it lists. */
static json_t *languages_of(const served_model *m, const char *own)
{
    if (own || !utter_model_language_at(m->model, 0)) return json_pack("[s]", own ? own : "en");
    json_t *list = json_array();
    for (size_t i = 0; utter_model_language_at(m->model, i); i++)
        json_array_append_new(list, json_string(utter_model_language_at(m->model, i)));
    return list;
}

/* A model is a voice with speakers. Home Assistant has no menu for speakers, so each is also a
 * voice named MODEL/SPEAKER, unless there are hundreds. */
static void describe_voices(const service *s, const served_model *m, json_t *voices)
{
    enum { MOST_IN_A_MENU = 100 };
    json_t *own = voices_list(s, m), *speakers = json_array();
    const char *usual = utter_model_language_at(m->model, 0);
    const bool follows_voice = utter_model_voice_at(m->model, 0);
    json_array_append_new(voices, artifact(m->name, m->name,
                                           json_pack("{so sO}", "languages",
                                                     languages_of(m, follows_voice ? usual : NULL),
                                                     "speakers", speakers)));
    for (size_t i = 0; i < json_array_size(own); i++) {
        const char *id = "", *language = NULL;
        json_unpack(json_array_get(own, i), "{ss s?s}", "id", &id, "language", &language);
        if (strcmp(id, m->name) == 0) continue;
        json_array_append_new(speakers, json_pack("{ss}", "name", id));
        if (json_array_size(own) > MOST_IN_A_MENU) continue;
        bytes name = { 0 };
        bytes_print(&name, "%s/%s", m->name, id);
        json_array_append_new(voices,
                              artifact(bytes_text(&name), bytes_text(&name),
                                       json_pack("{so}", "languages", languages_of(m, language))));
        bytes_free(&name);
    }
    json_decref(speakers);
    json_decref(own);
}

/* A list with the one program, or with none if it has nothing to offer. */
static json_t *programs(const char *key, json_t *items, const char *streaming, bool streams)
{
    if (json_array_size(items) == 0) return items;
    return json_pack("[o]", artifact("utter", "Speech on this machine",
                                     json_pack("{so sb}", key, items, streaming, streams)));
}

static bool send_info(wyoming_session *w)
{
    const service *s = w->exchange.service;
    json_t *voices = json_array(), *models = json_array();
    for (const served_model *m = s->models.items; m < s->models.items + s->models.count; m++) {
        if (model_can(m, UTTER_CAN_SPEAK)) describe_voices(s, m, voices);
        if (model_can(m, UTTER_CAN_LISTEN))
            json_array_append_new(
                models,
                artifact(m->name, m->name, json_pack("{so}", "languages", languages_of(m, NULL))));
    }
    wyoming_write(&w->session.out, "info",
                  json_pack("{so so}", "tts",
                            programs("voices", voices, "supports_synthesize_streaming", true),
                            "asr",
                            programs("models", models, "supports_transcript_streaming", false)),
                  NULL, 0);
    return true;
}

static bool send_pong(wyoming_session *w)
{
    wyoming_write(&w->session.out, "pong",
                  json_pack("{sO?}", "text", field(&w->event.data, "text")), NULL, 0);
    return true;
}

/* ---- Speech ---------------------------------------------------------------------------------- */

/* "de" and "de-CH" are both spoken by "de_DE". */
static bool is_same_language(const char *a, const char *b)
{
    const size_t length = strcspn(a, "-_");
    return length == strcspn(b, "-_") && strncasecmp(a, b, length) == 0;
}

/* Chooses the first model that speaks the language; for Kokoro, by its voices. */
static bool choose_language(const service *s, const char *language, const fields *f)
{
    for (const served_model *m = s->models.items; m < s->models.items + s->models.count; m++) {
        const char *own, *voice = NULL;
        size_t index = 0;
        while ((own = utter_model_language_at(m->model, index)) && !is_same_language(own, language))
            index++;
        if (!own || !model_can(m, UTTER_CAN_SPEAK)) continue;
        for (size_t i = 0; index && !voice && utter_model_voice_at(m->model, i); i++) {
            const char *spoken = utter_model_voice_language(m->model, i);
            if (spoken && strcmp(spoken, own) == 0) voice = utter_model_voice_at(m->model, i);
        }
        return field_set_text(f, "model", m->name) && field_set_text(f, "language", own) &&
               (!voice || field_set_text(f, "voice", voice));
    }
    return invalid(f->problem, "language", "no voice here speaks \"%.20s\"; serve one that does",
                   language);
}

/* Fills in the fields of a request for speech, and gives its model. */
static const served_model *choose_voice(const wyoming_session *w, const fields *f)
{
    const service *s = w->exchange.service;
    const fields voice = { field(&w->event.data, "voice"), f->problem, false };
    const char *name = NULL, *speaker = NULL, *language = NULL, *format = "";
    if (!field_text(&voice, "name", &name) || !field_text(&voice, "speaker", &speaker) ||
        !field_text(&voice, "language", &language) ||
        !field_text(&w->event.data, "text_format", &format) ||
        (strcmp(format, "ssml") == 0 && !field_set_text(f, "markup", "ssml")) ||
        (name ? !voices_set_fields(s, name, f) : language && !choose_language(s, language, f)) ||
        (speaker && !field_set_text(f, "voice", speaker)))
        return NULL;
    return voices_choose_model(s, json_string_value(field(f, "model")),
                               json_string_value(field(f, "voice")), f->problem);
}

static bool add_speech(wyoming_session *w, const request_kind *kind)
{
    const fields f = { json_pack("{ss}", "response_format", "pcm"), &w->exchange.problem, false };
    const served_model *m = choose_voice(w, &f);
    if (!m) {
        json_decref(f.object);
        return false;
    }
    const uint32_t rate = utter_model_sample_rate(m->model);
    json_object_set_new(f.object, "sample_rate", json_integer(rate));
    live_request *r = session_add_request(&w->session, kind, f);
    if (r) r->rate = rate;
    return r;
}

static bool add_text(wyoming_session *w)
{
    const char *text = "";
    return field_text(&w->event.data, "text", &text) && session_add_text(&w->session, text);
}

/* Within a stream this event repeats the whole text, for servers that cannot stream. */
static bool synthesize(wyoming_session *w)
{
    if (is_open(w, &STREAMED_TEXT)) return true;
    if (!add_speech(w, &WHOLE_TEXT) || !add_text(w)) return false;
    session_end_input(&w->session);
    return true;
}

static bool start_text(wyoming_session *w)
{
    return add_speech(w, &STREAMED_TEXT);
}

static bool check_streaming(wyoming_session *w)
{
    return is_open(w, &STREAMED_TEXT) ||
           invalid(&w->exchange.problem, NULL,
                   "%s came outside a text; send synthesize-start first", w->event.type);
}

static bool continue_text(wyoming_session *w)
{
    return check_streaming(w) && add_text(w);
}

static bool stop_text(wyoming_session *w)
{
    if (!check_streaming(w)) return false;
    session_end_input(&w->session);
    return true;
}

/* ---- Recognition ----------------------------------------------------------------------------- */

/* Names that the speaker may use go to Whisper as if just heard, as many as leave it room. */
static void add_hints(bytes *prompt, const json_t *hints)
{
    enum { LONGEST_PROMPT = 400 };
    for (size_t i = 0; i < json_array_size(hints); i++) {
        const json_t *hint = json_array_get(hints, i);
        if (json_string_length(hint) && prompt->size + json_string_length(hint) < LONGEST_PROMPT)
            bytes_print(prompt, "%s%s", prompt->size ? ", " : "", json_string_value(hint));
    }
}

static bool prepare_recording(wyoming_session *w)
{
    const fields *data = &w->event.data;
    const char *name = NULL, *language = "auto";
    if (!field_text(data, "name", &name) || !field_text(data, "language", &language)) return false;
    bytes prompt = { 0 };
    add_hints(&prompt, field(data, "transcript_names"));
    add_hints(&prompt, field(data, "transcript_terms"));
    const size_t length = strcmp(language, "auto") == 0 ? 0 : strcspn(language, "-_");
    json_decref(w->listening);
    w->listening = json_pack("{ss* so* ss*}", "model", name, "language",
                             length ? json_stringn(language, length) : NULL, "prompt", prompt.data);
    bytes_free(&prompt);
    return w->listening || no_memory(&w->exchange.problem);
}

static bool start_recording(wyoming_session *w)
{
    const fields f = { w->listening ? w->listening : json_object(), &w->exchange.problem, false };
    w->listening = NULL;
    return session_add_request(&w->session, &RECORDING, f) &&
           models_choose(&w->exchange.service->models, NULL, UTTER_CAN_LISTEN, f.problem);
}

/* The mean of a frame's channels, which are signed and little-endian. */
static int16_t mix_frame(const uint8_t *frame, size_t width, size_t channels)
{
    int sum = 0;
    for (const uint8_t *end = frame + width; end <= frame + channels * width; end += width)
        sum += (int16_t)(end[-1] << 8 | (width > 1 ? end[-2] : 0));
    return (int16_t)(sum / (int)channels);
}

static bool add_frames(wyoming_session *w, size_t width, size_t channels)
{
    const bytes *sound = &w->event.payload;
    const size_t frames = sound->size / (width * channels);
    if (sound->size % (width * channels))
        return invalid(&w->exchange.problem, NULL, "a chunk ends within a sample; send whole ones");
    int16_t block[2048];
    for (size_t done = 0, count; done < frames; done += count) {
        count = frames - done < COUNT_OF(block) ? frames - done : COUNT_OF(block);
        for (size_t i = 0; i < count; i++)
            block[i] = mix_frame((const uint8_t *)sound->data + (done + i) * width * channels,
                                 width, channels);
        if (!session_add_sound(&w->session, block, count)) return false;
    }
    return true;
}

/* Each chunk tells its own format, so audio-start may be left out. */
static bool continue_recording(wyoming_session *w)
{
    const fields *data = &w->event.data;
    uint32_t rate = 16000, width = 2, channels = 1;
    if ((!is_open(w, &RECORDING) && !start_recording(w)) ||
        !field_count(data, "rate", 8000, 192000, &rate) ||
        !field_count(data, "width", 1, 4, &width) ||
        !field_count(data, "channels", 1, 8, &channels))
        return false;
    live_request *r = w->session.last;
    if (r->rate && r->rate != rate)
        return invalid(data->problem, "rate", "the rate changed within a recording; keep to one");
    if (!r->rate) json_object_set_new(r->fields.object, "sample_rate", json_integer(rate));
    r->rate = rate;
    return add_frames(w, width, channels);
}

static bool stop_recording(wyoming_session *w)
{
    if (!is_open(w, &RECORDING) && !start_recording(w)) return false;
    session_end_input(&w->session);
    return true;
}

/* ---- The session ----------------------------------------------------------------------------- */

static bool follow_event(wyoming_session *w)
{
    static const struct {
        const char *type;
        bool (*follow)(wyoming_session *w);
    } events[] = {
        { "describe", send_info },
        { "ping", send_pong },
        { "synthesize", synthesize },
        { "synthesize-start", start_text },
        { "synthesize-chunk", continue_text },
        { "synthesize-stop", stop_text },
        { "transcribe", prepare_recording },
        { "audio-start", start_recording },
        { "audio-chunk", continue_recording },
        { "audio-stop", stop_recording },
    };
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (strcmp(events[i].type, w->event.type) == 0) return events[i].follow(w);
    return true;
}

static bool read_event(session *s, const char *data, size_t size, size_t *used)
{
    wyoming_session *w = (wyoming_session *)s;
    bool ok = wyoming_read(&w->event, data, size, used, &w->exchange.service->config->limits,
                           &w->exchange.problem);
    if (ok && w->event.stage == EVENT_WHOLE) {
        ok = follow_event(w);
        wyoming_reset(&w->event);
    }
    s->partial = w->event.size;
    return ok;
}

static void send_audio(session *s, const char *type, const live_request *r, const char *data,
                       size_t size)
{
    wyoming_write(&s->out, type,
                  json_pack("{si si si}", "rate", (int)r->rate, "width", 2, "channels", 1), data,
                  size);
}

static void send_part(session *s, const live_request *r, const char *data, size_t size)
{
    if (r->kind == &RECORDING) {
        bytes_add(&((wyoming_session *)s)->transcript, data, size);
        return;
    }
    if (!r->has_replied) send_audio(s, "audio-start", r, NULL, 0);
    send_audio(s, "audio-chunk", r, data, size);
}

static void send_transcript(wyoming_session *w)
{
    const char *text = bytes_text(&w->transcript);
    wyoming_write(&w->session.out, "transcript",
                  w->transcript.failed ? NULL : json_pack("{ss}", "text", text + strspn(text, " ")),
                  NULL, 0);
    bytes_free(&w->transcript);
}

static void send_end(session *s, const live_request *r)
{
    if (r->kind == &RECORDING) {
        send_transcript((wyoming_session *)s);
        return;
    }
    if (!r->has_replied) send_audio(s, "audio-start", r, NULL, 0);
    wyoming_write(&s->out, "audio-stop", json_object(), NULL, 0);
    if (r->kind == &STREAMED_TEXT)
        wyoming_write(&s->out, "synthesize-stopped", json_object(), NULL, 0);
}

static void send_goodbye(session *s, const problem *p)
{
    if (p->status)
        wyoming_write(&s->out, "error",
                      json_pack("{ss ss}", "text", problem_text(p), "code", problem_code(p)), NULL,
                      0);
}

static const protocol WYOMING = { read_event, send_part, send_end, send_goodbye };

static void *serve_client(void *user)
{
    wyoming_session *w = user;
    exchange *x = &w->exchange;
    service *s = x->service;
    session_run(&w->session);
    if (x->problem.status) exchange_report(x, NULL, "wyoming", x->problem.status, OK);
    connection_remove(x->connection);
    close(w->session.socket);
    wyoming_reset(&w->event);
    json_decref(w->listening);
    bytes_free(&w->transcript);
    free(w);
    s->connection_count--;
    s->sessions--; /* The service may now be freed. */
    return NULL;
}

bool wyoming_add_client(service *s, int socket)
{
    wyoming_session *w = calloc(1, sizeof *w);
    connection *c = w ? connection_add(&s->connections, socket) : NULL;
    if (c) {
        w->exchange = (exchange){ s, .connection = c, .began = clock_now() };
        w->session = (session){ &WYOMING, &w->exchange, .socket = socket };
        s->sessions++;
        pthread_t thread;
        if (pthread_create(&thread, NULL, serve_client, w) == 0) {
            pthread_detach(thread);
            return true;
        }
        s->sessions--;
        connection_remove(c);
    }
    free(w);
    close(socket);
    return false;
}
