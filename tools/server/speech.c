/* POST /v1/audio/speech: text -> a stream -> an encoder -> chunks or events. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/fields.h"
#include "server/handlers.h"
#include "server/streaming.h"
#include "server/voices.h"

enum { BLOCK = 16384, OPENAI_PCM_RATE = 24000, TOKENS_A_SECOND = 50, MOST_WARNINGS = 100 };

enum { BYTES_A_SECOND = 14, BYTES_FOR_A_DIGIT = 5 }; /* of text, when it is spoken */

#define WARNINGS_FIELD "X-Utter-Warnings"
enum { WARNINGS_IN_A_FIELD = 3 }; /* A proxy may allow 4 kB of headers in all. */

typedef struct {
    const char *name, *type;
    utter_format format;
} audio_format;

static const audio_format formats[] = {
    { "mp3", "audio/mpeg", UTTER_FORMAT_MP3 },   { "opus", "audio/ogg", UTTER_FORMAT_OPUS },
    { "flac", "audio/flac", UTTER_FORMAT_FLAC }, { "wav", "audio/wav", UTTER_FORMAT_WAV },
    { "pcm", "audio/pcm", UTTER_FORMAT_PCM },    { "aac", "audio/aac", UTTER_FORMAT_AAC },
};

typedef struct {
    fields fields;
    const char *input, *voice;
    size_t characters;
    double seconds; /* that it should take to say */
    const audio_format *format;
    bool as_events;
    settings settings;
    utter_speak_options options;
    utter_voice *cloned;

    job *job; /* once it knows of the stream */
    utter_stream *stream;
    utter_writer *writer;
    bytes encoded; /* yet to be sent */
    uint64_t samples, reply_bytes;
    json_t *warnings;
    float block[BLOCK];
} speech;

static void free_speech(void *work)
{
    speech *s = work;
    if (s->job) job_set_work(s->job, NULL, NULL);
    utter_stream_free(s->stream);
    utter_writer_free(s->writer);
    utter_voice_free(s->cloned);
    bytes_free(&s->encoded);
    json_decref(s->warnings);
    json_decref(s->fields.object);
}

/* ---- The request ----------------------------------------------------------------------------- */

static bool read_input(speech *s, uint32_t limit, problem *p)
{
    if (!field_text(&s->fields, "input", &s->input)) return false;
    if (!s->input || !s->input[strspn(s->input, " \t\r\n")])
        return invalid(p, "input", "there is no input; give some text to speak");
    for (const char *c = s->input; *c; c++) {
        s->characters += (*c & 0xC0) != 0x80;
        s->seconds += (*c >= '0' && *c <= '9' ? BYTES_FOR_A_DIGIT : 1.0) / BYTES_A_SECOND;
    }
    return s->characters <= limit ||
           refuse(p, BAD_REQUEST, "input", "string_above_max_length",
                  "input has %zu characters, and the limit is %u; send it in parts", s->characters,
                  limit);
}

static bool read_voice(speech *s, problem *p)
{
    const json_t *voice = field(&s->fields, "voice");
    s->voice = json_string_value(json_is_object(voice) ? json_object_get(voice, "id") : voice);
    return !voice || s->voice || invalid(p, "voice", "voice must be a name, or {\"id\": a name}");
}

static bool read_formats(speech *s, problem *p)
{
    const char *name = formats[0].name, *framing = "audio";
    if (!field_text(&s->fields, "response_format", &name) ||
        !field_text(&s->fields, "stream_format", &framing))
        return false;
    s->as_events = strcasecmp(framing, "sse") == 0;
    if (!s->as_events && strcasecmp(framing, "audio") != 0)
        return invalid(p, "stream_format", "stream_format must be audio or sse");
    for (s->format = formats; s->format < formats + COUNT_OF(formats); s->format++)
        if (strcasecmp(s->format->name, name) == 0) return true;
    return refuse(p, BAD_REQUEST, "response_format", "unsupported_value",
                  "this server does not encode \"%.20s\"; ask for mp3, opus, aac, flac, wav or pcm",
                  name);
}

static bool read_options(speech *s, const served_model *m)
{
    const fields *f = &s->fields;
    utter_speak_options *o = &s->options;
    double speed = 1;
    bool seeded, raw = false, phonemes = false, marks = false;
    if (!field_number(f, "speed", 0.25, 4, &speed) || !field_seed(f, &o->seed, &seeded) ||
        !field_flag(f, "raw", &raw) || !field_flag(f, "phonemes", &phonemes) ||
        !field_flag(f, "marks", &marks) || !field_text(f, "language", &o->language) ||
        !field_markup(f, &o->markup) ||
        !field_settings(f, utter_model_family(m->model), &s->settings))
        return false;
    if (marks && !s->as_events)
        return invalid(f->problem, "marks", "marks come as events; add \"stream_format\": \"sse\"");
    o->size = sizeof *o;
    o->speed = (float)speed;
    o->settings = s->settings.list;
    o->flags = (seeded ? UTTER_SPEAK_SEEDED : 0) | (raw ? UTTER_SPEAK_RAW : 0) |
               (phonemes ? UTTER_SPEAK_PHONEMES : 0) | (marks ? UTTER_SPEAK_EARLY_MARKS : 0);
    return true;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static int keep_encoded(void *user, const void *data, size_t size)
{
    bytes *encoded = user;
    bytes_add(encoded, data, size);
    return encoded->failed ? ENOMEM : 0;
}

/* Ogg streams can be joined only if their serial numbers differ, so the text counts too. */
static uint64_t seed_of_reply(const speech *s)
{
    uint64_t seed = utter_stream_seed(s->stream);
    for (const char *c = s->input; *c; c++)
        seed = seed * 1000003 + (uint8_t)*c;
    return seed ? seed : 1;
}

static bool open_writer(speech *s, const served_model *m, problem *p)
{
    utter_writer_options o = UTTER_WRITER_OPTIONS_INIT;
    o.format = s->format->format;
    o.seed = seed_of_reply(s);
    o.output_rate = o.format == UTTER_FORMAT_PCM ? OPENAI_PCM_RATE : 0;
    return field_count(&s->fields, "sample_rate", 8000, 192000, &o.output_rate) &&
           succeeds(p, o.output_rate ? "sample_rate" : "response_format",
                    utter_writer_open_sink(keep_encoded, &s->encoded,
                                           utter_model_sample_rate(m->model), &o, &s->writer));
}

static void interrupt_stream(void *stream)
{
    utter_stream_cancel(stream);
}

static bool open_stream(exchange *x, speech *s)
{
    problem *p = &x->problem;
    if (!voices_find(x->service, x->model, s->voice, &s->options, &s->cloned, p)) return false;
    const utter_status status = utter_stream_open(x->model->model, &s->options, &s->stream);
    const char *suspect = status == UTTER_ENOTFOUND                             ? "voice"
                          : status == UTTER_EUNSUPPORTED && s->options.language ? "language"
                                                                                : NULL;
    if (!succeeds(p, suspect, status) || !open_writer(s, x->model, p)) return false;
    s->job = &x->job;
    job_set_work(s->job, interrupt_stream, s->stream);
    const uint64_t seed = utter_stream_seed(s->stream);
    reply_header(x, "X-Utter-Seed", "%s", seed_text(&s->fields, seed).text);
    job_discount_turn(s->job);
    return succeeds(p, "input", utter_stream_write(s->stream, s->input, strlen(s->input))) &&
           succeeds(p, "input", utter_stream_end(s->stream));
}

/* ---- The reply ------------------------------------------------------------------------------- */

static double seconds_made(const exchange *x, const speech *s)
{
    return (double)s->samples / utter_model_sample_rate(x->model->model);
}

/* A plain reply has no events, so its first few warnings go in a trailer, as a JSON array. */
static void set_trailer(exchange *x, const json_t *warnings)
{
    char *value = json_dumps(warnings, JSON_COMPACT | JSON_ENSURE_ASCII);
    x->trailers.size = 0;
    bytes_print(&x->trailers, WARNINGS_FIELD "%c%s%c", '\0', value ? value : "[]", '\0');
    free(value);
}

static void take_warnings(exchange *x, speech *s)
{
    for (const char *warning; (warning = utter_stream_warning(s->stream));) {
        x->model->metrics.warnings++;
        x->service->config->log("warning: %s: %s", x->model->name, warning);
        if (!s->warnings) s->warnings = json_array();
        if (json_array_size(s->warnings) < MOST_WARNINGS)
            json_array_append_new(s->warnings, json_string(warning));
        if (!s->as_events && json_array_size(s->warnings) <= WARNINGS_IN_A_FIELD)
            set_trailer(x, s->warnings);
    }
}

static json_t *describe_mark(const utter_mark *m, double rate)
{
    return json_pack("{ss ss ss sf sf sI sI sb}", "type", "speech.mark", "kind",
                     m->kind == UTTER_MARK_WORD ? "word" : "sentence", "text", m->text, "start",
                     (double)m->start / rate, "end", (double)m->end / rate, "offset",
                     (json_int_t)m->offset, "bytes", (json_int_t)m->bytes, "estimated",
                     (int)m->is_estimate);
}

static void add_events(exchange *x, const speech *s)
{
    for (const utter_mark *m; (m = utter_stream_mark(s->stream));)
        reply_event(x, describe_mark(m, utter_model_sample_rate(x->model->model)));
    if (s->encoded.size) {
        bytes_print(&x->out, "data: {\"type\":\"speech.audio.delta\",\"audio\":\"");
        bytes_add_base64(&x->out, s->encoded.data, s->encoded.size);
        bytes_print(&x->out, "\"}\n\n");
    }
    if (!x->is_whole) return;
    const json_int_t in = (json_int_t)s->characters;
    const json_int_t out = (json_int_t)ceil(TOKENS_A_SECOND * seconds_made(x, s));
    reply_event(x, json_pack("{ss s{sI sI sI} sO*}", "type", "speech.audio.done", "usage",
                             "input_tokens", in, "output_tokens", out, "total_tokens", in + out,
                             "warnings", s->warnings));
}

/* An event holds one block, so that load does not change the bytes. */
static bool add_block(exchange *x, speech *s, size_t count)
{
    s->samples += count;
    x->model->metrics.samples += count;
    take_warnings(x, s);
    x->is_whole = count == 0;

    const size_t before = x->out.size;
    if (!succeeds(&x->problem, NULL,
                  count ? utter_writer_write(s->writer, s->block, count)
                        : utter_writer_finish(s->writer)))
        return false;
    if (s->as_events)
        add_events(x, s);
    else
        bytes_add(&x->out, s->encoded.data, s->encoded.size);
    s->encoded.size = 0;
    s->reply_bytes += x->out.size - before;
    return bytes_whole(&x->out, &x->problem);
}

/* The library gives a pause as a block of its own. */
static turn_result result_of(const exchange *x, const speech *s, size_t count)
{
    const utter_stream_facts *facts = utter_stream_report(s->stream);
    const double rate = utter_model_sample_rate(x->model->model);
    return (turn_result){ (double)count / rate,
                          count && s->block[0] == 0 && s->block[count - 1] == 0,
                          (double)facts->ready / rate, (double)facts->next_burst / rate };
}

static bool produce_speech(exchange *x)
{
    speech *s = x->work;
    problem *p = &x->problem;
    size_t count;
    if (!job_begin_turn(&x->job, p) || (!s->stream && !open_stream(x, s)) ||
        !exchange_step_succeeds(x, "input",
                                utter_stream_read(s->stream, s->block, BLOCK, &count)) ||
        !add_block(x, s, count))
        return false;
    job_end_turn(&x->job, result_of(x, s, count));
    x->reserve = (size_t)(job_reserve(&x->job) / seconds_made(x, s) * (double)s->reply_bytes);
    return true;
}

static job_forecast forecast(const speech *s)
{
    const utter_speak_options *o = &s->options;
    return (job_forecast){ s->seconds / o->speed, o->speed, o->flags & UTTER_SPEAK_RAW,
                           .is_typical = o->speed == 1 && !s->settings.count };
}

bool handle_speech(exchange *x)
{
    problem *p = &x->problem;
    const char *model = NULL;
    speech *s = exchange_new_work(x, sizeof *s, free_speech);
    if (!s || !fields_parse(&s->fields, &x->body, p) || !field_text(&s->fields, "model", &model) ||
        !read_input(s, x->service->config->limits.text, p) || !read_voice(s, p) ||
        !read_formats(s, p))
        return false;
    served_model *m = voices_choose_model(x->service, model, s->voice, p);
    if (!m || !read_options(s, m) || !exchange_join(x, m, forecast(s))) return false;
    x->trailer_name = s->as_events || x->is_http_1_0 ? NULL : WARNINGS_FIELD;
    return reply_stream(x, s->as_events ? NULL : s->format->type, produce_speech);
}
