/* POST /v1/audio/speech: text -> a stream -> an encoder -> chunks or events. */
#include "server/speech.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/clock.h"
#include "server/g711.h"
#include "server/handlers.h"
#include "server/streaming.h"
#include "server/voices.h"

enum { BLOCK = 16384, OPENAI_PCM_RATE = 24000, TOKENS_A_SECOND = 50, MOST_WARNINGS = 100 };

#define WARNINGS_FIELD "X-Utter-Warnings"
enum { WARNINGS_IN_A_FIELD = 3 }; /* A proxy may allow 4 kB of headers in all. */

typedef struct {
    const char *name, *type;
    utter_format format;
    uint32_t rate;                      /* by default; 0 is the model's */
    uint8_t (*compand)(int16_t sample); /* may be NULL */
} audio_format;

static const audio_format formats[] = {
    { "mp3", "audio/mpeg", UTTER_FORMAT_MP3, 0, NULL },
    { "opus", "audio/ogg", UTTER_FORMAT_OPUS, 0, NULL },
    { "flac", "audio/flac", UTTER_FORMAT_FLAC, 0, NULL },
    { "wav", "audio/wav", UTTER_FORMAT_WAV, 0, NULL },
    { "aac", "audio/aac", UTTER_FORMAT_AAC, 0, NULL },
    { "pcm", "audio/pcm", UTTER_FORMAT_PCM, OPENAI_PCM_RATE, NULL },
    { "mulaw", "audio/PCMU", UTTER_FORMAT_PCM, G711_RATE, g711_mu_law },
    { "alaw", "audio/PCMA", UTTER_FORMAT_PCM, G711_RATE, g711_a_law },
};

typedef struct {
    fields fields;
    const char *input, *voice;
    live_text *text; /* in place of the input, or NULL */
    const audio_format *format;
    bool as_events;
    settings settings;
    utter_speak_options options;
    utter_voice *cloned;

    job *job; /* once it knows of the stream */
    utter_stream *stream;
    utter_writer *writer; /* NULL while live text has stalled */
    bytes encoded;        /* yet to be sent */
    uint64_t samples, reply_bytes;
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
    json_decref(s->fields.object);
}

/* ---- The request ----------------------------------------------------------------------------- */

static bool read_input(speech *s, uint32_t limit, problem *p)
{
    if (!field_text(&s->fields, "input", &s->input)) return false;
    if (is_blank(s->input))
        return invalid(p, "input", "there is no input; give some text to speak");
    const size_t characters = count_characters(s->input);
    return characters <= limit ||
           refuse(p, BAD_REQUEST, "input", "string_above_max_length",
                  "input has %zu characters, and the limit is %u; send it in parts", characters,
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
                  "this server does not encode \"%.20s\"; ask for mp3, opus, aac, flac, wav, pcm, "
                  "mulaw or alaw",
                  name);
}

static bool read_options(speech *s, const served_model *m, const utter_lexicon *lexicon)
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
    o->lexicon = raw || phonemes ? NULL : lexicon;
    o->flags = (seeded ? UTTER_SPEAK_SEEDED : 0) | (raw ? UTTER_SPEAK_RAW : 0) |
               (phonemes ? UTTER_SPEAK_PHONEMES : 0) | (marks ? UTTER_SPEAK_EARLY_MARKS : 0);
    return true;
}

/* Reads all but the input, and gives the model. */
static served_model *read_request(const service *v, speech *s, problem *p)
{
    const char *model = NULL;
    s->fields.problem = p;
    if (!field_text(&s->fields, "model", &model) || !read_voice(s, p) || !read_formats(s, p))
        return NULL;
    served_model *m = voices_choose_model(v, model, s->voice, p);
    return m && read_options(s, m, v->config->lexicon) ? m : NULL;
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* PCM comes in whole samples. */
static int keep_encoded(void *user, const void *data, size_t size)
{
    speech *s = user;
    const uint8_t *pcm = data;
    char *codes = s->format->compand ? bytes_extend(&s->encoded, size / 2) : NULL;
    for (size_t i = 0; codes && i < size / 2; i++)
        codes[i] = (char)s->format->compand((int16_t)(pcm[2 * i] | pcm[2 * i + 1] << 8));
    if (!s->format->compand) bytes_add(&s->encoded, data, size);
    return s->encoded.failed ? ENOMEM : 0;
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
    o.output_rate = s->format->rate;
    return field_count(&s->fields, "sample_rate", 8000, 192000, &o.output_rate) &&
           succeeds(p, o.output_rate ? "sample_rate" : "response_format",
                    utter_writer_open_sink(keep_encoded, s, utter_model_sample_rate(m->model), &o,
                                           &s->writer));
}

static bool open_stream(const service *v, speech *s, const served_model *m, problem *p)
{
    if (!voices_find(v, m, s->voice, &s->options, &s->cloned, p)) return false;
    const utter_status status = utter_stream_open(m->model, &s->options, &s->stream);
    const char *suspect = status == UTTER_ENOTFOUND                             ? "voice"
                          : status == UTTER_EUNSUPPORTED && s->options.language ? "language"
                                                                                : NULL;
    return succeeds(p, suspect, status) && open_writer(s, m, p);
}

static void interrupt_speech(void *work)
{
    speech *s = work;
    utter_stream_cancel(s->stream);
    if (s->text) live_text_abandon(s->text);
}

static bool begin_work(exchange *x, speech *s)
{
    problem *p = &x->problem;
    if (!open_stream(x->service, s, x->model, p)) return false;
    s->job = &x->job;
    job_set_work(s->job, interrupt_speech, s);
    const uint64_t seed = utter_stream_seed(s->stream);
    reply_header(x, "X-Utter-Seed", "%s", seed_text(&s->fields, seed).text);
    job_discount_turn(s->job);
    return s->text ||
           (succeeds(p, "input", utter_stream_write(s->stream, s->input, strlen(s->input))) &&
            succeeds(p, "input", utter_stream_end(s->stream)));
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
        if (!x->warnings) x->warnings = json_array();
        if (json_array_size(x->warnings) < MOST_WARNINGS)
            json_array_append_new(x->warnings, json_string(warning));
        if (!s->as_events && json_array_size(x->warnings) <= WARNINGS_IN_A_FIELD)
            set_trailer(x, x->warnings);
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
    const json_int_t in = (json_int_t)count_characters(s->input);
    const json_int_t out = (json_int_t)ceil(TOKENS_A_SECOND * seconds_made(x, s));
    reply_event(x, json_pack("{ss s{sI sI sI} sO*}", "type", "speech.audio.done", "usage",
                             "input_tokens", in, "output_tokens", out, "total_tokens", in + out,
                             "warnings", x->warnings));
}

/* With no samples, it brings out what the writer holds, and closes that. */
static bool encode(exchange *x, speech *s, const float *samples, size_t count)
{
    problem *p = &x->problem;
    if (count)
        return (s->writer || open_writer(s, x->model, p)) &&
               succeeds(p, NULL, utter_writer_write(s->writer, samples, count));
    if (!s->writer || (x->is_stalled && s->samples == 0)) return true;
    const bool ok = succeeds(p, NULL, utter_writer_finish(s->writer));
    utter_writer_free(s->writer);
    s->writer = NULL;
    return ok;
}

/* An event holds one block, so that load does not change the bytes. */
static bool add_block(exchange *x, speech *s, const float *samples, size_t count)
{
    s->samples += count;
    x->model->metrics.samples += count;
    take_warnings(x, s);

    const size_t before = x->out.size;
    if (!encode(x, s, samples, count)) return false;
    if (s->as_events)
        add_events(x, s);
    else
        bytes_add(&x->out, s->encoded.data, s->encoded.size);
    s->encoded.size = 0;
    s->reply_bytes += x->out.size - before;
    return bytes_whole(&x->out, &x->problem);
}

static double forecast_seconds(const speech *s)
{
    return (s->text ? live_text_forecast(s->text) : seconds_to_say(s->input)) / s->options.speed;
}

/* The library gives a pause as a block of its own. */
static turn_result result_of(const exchange *x, const speech *s, const float *samples, size_t count)
{
    const utter_stream_facts *facts = utter_stream_report(s->stream);
    const double rate = utter_model_sample_rate(x->model->model);
    return (turn_result){ (double)count / rate,
                          count && samples[0] == 0 && samples[count - 1] == 0,
                          (double)facts->ready / rate,
                          (double)facts->next_burst / rate,
                          s->text ? forecast_seconds(s) : 0,
                          x->is_stalled };
}

/* Gives no samples only at the end, or when live text stalls. */
static bool read_block(exchange *x, speech *s, const float **samples, size_t *count)
{
    const uint32_t rate = utter_model_sample_rate(x->model->model);
    size_t skipped = 0;
    do {
        const utter_status status = utter_stream_read(s->stream, s->block, BLOCK, count);
        x->is_stalled = status == UTTER_NEED_TEXT;
        if (!x->is_stalled && !exchange_step_succeeds(x, "input", status)) return false;
        if (s->text && *count) skipped = live_text_hear(s->text, s->block, *count, rate);
    } while (*count && skipped == *count);
    x->is_whole = *count == 0 && !x->is_stalled;
    *samples = s->block + skipped;
    *count -= *count ? skipped : 0;
    return true;
}

bool speech_produce(exchange *x)
{
    speech *s = x->work;
    problem *p = &x->problem;
    if (x->is_stalled) live_text_await(s->text);
    if (x->is_stalled && s->samples == 0) x->began = clock_now(); /* The client made the delay. */
    const float *samples;
    size_t count;
    if (!job_begin_turn(&x->job, p) || (!s->stream && !begin_work(x, s)) ||
        (s->text && !live_text_feed(s->text, s->stream, p)) ||
        !read_block(x, s, &samples, &count) || !add_block(x, s, samples, count))
        return false;
    job_end_turn(&x->job, result_of(x, s, samples, count));
    if (s->samples)
        x->reserve = (size_t)(job_reserve(&x->job) / seconds_made(x, s) * (double)s->reply_bytes);
    return true;
}

/* ---- Ways in --------------------------------------------------------------------------------- */

bool speech_start(exchange *x, fields f)
{
    problem *p = &x->problem;
    speech *s = exchange_new_work(x, sizeof *s, free_speech);
    if (!s) {
        json_decref(f.object);
        return false;
    }
    s->fields = f;
    s->input = "";
    s->text = x->text;
    if (!s->text && !read_input(s, x->service->config->limits.text, p)) return false;
    served_model *m = read_request(x->service, s, p);
    if (!m) return false;
    const utter_speak_options *o = &s->options;
    return exchange_join(x, m,
                         (job_forecast){ forecast_seconds(s), o->speed, o->flags & UTTER_SPEAK_RAW,
                                         .is_typical = o->speed == 1 && !s->settings.count });
}

const served_model *speech_check(const service *v, const fields *f)
{
    problem *p = f->problem;
    speech *s = calloc(1, sizeof *s);
    if (!s) {
        (void)no_memory(p);
        return NULL;
    }
    s->fields = *f;
    json_incref(f->object);
    s->input = "";
    const served_model *m = read_request(v, s, p);
    const bool ok = m && open_stream(v, s, m, p);
    free_speech(s);
    free(s);
    return ok ? m : NULL;
}

bool speech_reply(exchange *x, fields f)
{
    if (!speech_start(x, f)) return false;
    const speech *s = x->work;
    x->trailer_name = s->as_events || x->is_http_1_0 ? NULL : WARNINGS_FIELD;
    return reply_stream(x, s->as_events ? NULL : s->format->type, speech_produce);
}

bool handle_speech(exchange *x)
{
    fields f = { 0 };
    if (fields_parse(&f, &x->body, &x->problem)) return speech_reply(x, f);
    json_decref(f.object);
    return false;
}
