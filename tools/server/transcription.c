/* POST /v1/audio/transcriptions and /translations: a form with a recording -> a listener -> text,
 * subtitles, JSON or events. A session gives samples in place of the form. */
#include "server/transcription.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <unicode/uloc.h>
#include <unicode/ustring.h>

#include "server/clock.h"
#include "server/form.h"
#include "server/handlers.h"
#include "server/streaming.h"

/* The form's texts. The names of the model's settings follow them. */
enum { MODEL, LANGUAGE, PROMPT, FORMAT, GRANULARITIES, INCLUDE, STREAM, FIRST_SETTING };

typedef enum { AS_JSON, AS_TEXT, AS_SRT, AS_VTT, AS_VERBOSE_JSON, FORMAT_COUNT } reply_format;
static const char *const FORMAT_NAMES[] = { "json", "text", "srt", "vtt", "verbose_json" };

typedef struct {
    form form;            /* first, so that the two pointers convert */
    fields fields;        /* of a session's request */
    size_t bytes_written; /* of that request's samples, to the listener */
    reply_format format;
    bool streams;
    settings settings;
    utter_listen_options options;

    job *job; /* once it knows of the listener */
    utter_listener *listener;
    uint64_t samples; /* that the metrics have counted */
    bytes text;
    utter_subtitles *subtitles; /* for srt and vtt */
    json_t *segments, *words;   /* for verbose_json */
} hearing;

static void free_hearing(void *work)
{
    hearing *h = work;
    if (h->job) job_set_work(h->job, NULL, NULL);
    utter_listener_free(h->listener);
    utter_subtitles_free(h->subtitles);
    json_decref(h->segments);
    json_decref(h->words);
    bytes_free(&h->text);
    json_decref(h->fields.object);
    form_free(&h->form);
}

/* ---- The request ----------------------------------------------------------------------------- */

bool begin_transcription(exchange *x)
{
    const served_model *m = models_choose(&x->service->models, NULL, UTTER_CAN_LISTEN, &x->problem);
    hearing *h = m ? exchange_new_work(x, sizeof *h, free_hearing) : NULL;
    if (!h) return false;
    h->form = (form){ { "model", "language", "prompt", "response_format",
                        "timestamp_granularities[]", "include[]", "stream" },
                      "file",
                      1,
                      .needed = "file" };
    const utter_setting *s;
    for (size_t i = FIRST_SETTING;
         i < MOST_FORM_VALUES && (s = utter_model_setting_at(m->model, i - FIRST_SETTING)); i++)
        h->form.names[i] = s->name;
    return form_begin(x);
}

static const char *value_of(const hearing *h, size_t index)
{
    return h->form.values[index].data;
}

static bool read_format(hearing *h, problem *p)
{
    const char *name = value_of(h, FORMAT), *stream = value_of(h, STREAM);
    while (name && h->format < FORMAT_COUNT && strcmp(name, FORMAT_NAMES[h->format]) != 0)
        h->format++;
    if (name && h->format == FORMAT_COUNT)
        return invalid(
            p, "response_format",
            "this server has no format \"%.40s\"; use json, text, srt, vtt or verbose_json", name);
    h->streams = stream && strcasecmp(stream, "true") == 0;
    if (stream && !h->streams && strcasecmp(stream, "false") != 0)
        return invalid(p, "stream", "stream must be true or false");
    return !h->streams || h->format <= AS_TEXT ||
           invalid(p, "stream", "events hold only text; leave out stream or response_format");
}

static bool read_granularities(hearing *h, problem *p)
{
    const char *list = bytes_text(&h->form.values[GRANULARITIES]);
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen("word") && strncmp(list, "word", length) == 0)
            h->options.flags |= UTTER_LISTEN_WORDS;
        else if (length != strlen("segment") || strncmp(list, "segment", length) != 0)
            return invalid(p, "timestamp_granularities", "a granularity must be word or segment");
    }
    return true;
}

static bool read_settings(hearing *h, const served_model *m, problem *p)
{
    for (size_t i = FIRST_SETTING; h->form.names[i]; i++) {
        const utter_setting *s = utter_model_setting_at(m->model, i - FIRST_SETTING);
        double value;
        if (!s || !value_of(h, i)) continue;
        if (!succeeds(p, h->form.names[i], utter_setting_parse(s, value_of(h, i), &value)))
            return false;
        settings_add(&h->settings, "%s=%.17g", s->name, value);
    }
    h->options.settings = h->settings.list;
    return true;
}

/* A listener with no sound checks the options, before the request waits for a place. */
static bool check_options(const hearing *h, const served_model *m, problem *p)
{
    utter_listener *trial;
    const utter_status status = utter_listener_open(m->model, NULL, &h->options, &trial);
    utter_listener_free(trial);
    const char *param = status != UTTER_EUNSUPPORTED ? "prompt"
                        : h->options.language        ? "language"
                                                     : "model";
    return succeeds(p, param, status);
}

static bool read_request(hearing *h, const served_model *m, problem *p)
{
    if (h->form.clip_count == 0)
        return invalid(p, "file", "the recording is missing or empty; send an audio file as file");
    if (value_of(h, INCLUDE))
        return refuse(p, BAD_REQUEST, "include", "unsupported_parameter",
                      "this server does not support include; use verbose_json for avg_logprob");
    h->options.size = sizeof h->options;
    h->options.language = value_of(h, LANGUAGE);
    h->options.prompt = value_of(h, PROMPT);
    return read_format(h, p) && read_granularities(h, p) && read_settings(h, m, p) &&
           check_options(h, m, p);
}

/* ---- Listening ------------------------------------------------------------------------------- */

static void interrupt_listener(void *listener)
{
    utter_listener_cancel(listener);
}

static utter_status write_samples(const exchange *x, hearing *h)
{
    float block[4096];
    size_t count = 0;
    for (int16_t sample; count < COUNT_OF(block) && h->bytes_written < x->body.size;
         h->bytes_written += sizeof sample) {
        memcpy(&sample, x->body.data + h->bytes_written, sizeof sample);
        block[count++] = (float)sample / 32768;
    }
    return count ? utter_listener_write(h->listener, block, count)
                 : utter_listener_end(h->listener);
}

static utter_status read_segment(const exchange *x, hearing *h, const utter_segment **segment)
{
    for (;;) {
        utter_status status = utter_listener_read(h->listener, segment);
        if (status != UTTER_NEED_AUDIO || (status = write_samples(x, h)) != UTTER_OK) return status;
    }
}

/* Sets *segment to the next, or to NULL at the end. */
static bool hear_segment(exchange *x, hearing *h, const utter_segment **segment)
{
    if (!job_begin_turn(&x->job, &x->problem)) return false;
    utter_status status = UTTER_OK;
    if (!h->listener) {
        status = utter_listener_open(x->model->model, h->form.paths[0], &h->options, &h->listener);
        h->job = &x->job;
        if (h->listener) job_set_work(h->job, interrupt_listener, h->listener);
    }
    if (status == UTTER_OK) status = read_segment(x, h, segment);
    if (!exchange_step_succeeds(x, "file", status)) {
        form_hide_paths(&h->form, &x->problem);
        return false;
    }
    job_end_turn(&x->job, (turn_result){ 0 });

    const uint64_t samples = utter_listener_report(h->listener)->samples;
    x->model->metrics.samples += samples - h->samples;
    h->samples = samples;
    x->is_whole = !*segment;
    if (!*segment) return true;
    x->model->metrics.new_tokens += (*segment)->token_count;
    bytes_add(&h->text, (*segment)->text, strlen((*segment)->text));
    return bytes_whole(&h->text, &x->problem);
}

static bool produce_events(exchange *x)
{
    hearing *h = x->work;
    const utter_segment *segment = NULL;
    if (!hear_segment(x, h, &segment)) return false;
    reply_event(
        x, segment ? json_pack("{ss ss}", "type", "transcript.text.delta", "delta", segment->text)
                   : json_pack("{ss ss}", "type", "transcript.text.done", "text",
                               bytes_text(&h->text)));
    return true;
}

/* ---- A whole reply --------------------------------------------------------------------------- */

static double seconds_of(const exchange *x, uint64_t samples)
{
    return (double)samples / utter_model_sample_rate(x->model->model);
}

static bool describe_segment(exchange *x, hearing *h, const utter_segment *s)
{
    json_t *tokens = json_array();
    int failed = 0;
    for (size_t i = 0; i < s->token_count; i++)
        failed |= json_array_append_new(tokens, json_integer(s->tokens[i]));
    const double start = seconds_of(x, s->start);
    failed |= json_array_append_new(
        h->segments,
        json_pack("{sI sI sf sf ss so sf sf sf sf}", "id", (json_int_t)json_array_size(h->segments),
                  "seek", (json_int_t)lround(100 * start), "start", start, "end",
                  seconds_of(x, s->end), "text", s->text, "tokens", tokens, "temperature",
                  s->temperature, "avg_logprob", s->log_probability, "compression_ratio",
                  s->compression_ratio, "no_speech_prob", s->no_speech_probability));
    for (const utter_mark *m; (m = utter_listener_mark(h->listener));)
        if (m->kind == UTTER_MARK_WORD)
            failed |= json_array_append_new(h->words, json_pack("{ss sf sf}", "word", m->text,
                                                                "start", seconds_of(x, m->start),
                                                                "end", seconds_of(x, m->end)));
    return !failed || no_memory(&x->problem);
}

static bool keep_segment(exchange *x, hearing *h, const utter_segment *segment)
{
    if (h->format == AS_VERBOSE_JSON) return describe_segment(x, h, segment);
    for (const utter_mark *m; h->subtitles && (m = utter_listener_mark(h->listener));)
        if (!succeeds(&x->problem, NULL, utter_subtitles_add(h->subtitles, m))) return false;
    return true;
}

/* OpenAI names a language in English and in lower case, such as "german". */
static json_t *language_name(const char *code)
{
    UChar name[64];
    char text[3 * COUNT_OF(name)];
    UErrorCode error = U_ZERO_ERROR;
    int32_t length = uloc_getDisplayLanguage(code, "en", name, COUNT_OF(name), &error);
    length = u_strToLower(name, COUNT_OF(name), name, length, "en", &error);
    u_strToUTF8(text, sizeof text, NULL, name, length, &error);
    return json_string(*code && U_SUCCESS(error) ? text : code);
}

static json_t *describe(const exchange *x, const hearing *h)
{
    const double seconds = seconds_of(x, h->samples);
    const char *text = bytes_text(&h->text);
    json_t *usage = json_pack("{ss sI}", "type", "duration", "seconds", (json_int_t)ceil(seconds));
    if (h->format == AS_JSON) return json_pack("{ss so}", "text", text, "usage", usage);
    const bool translates = h->options.flags & UTTER_LISTEN_TRANSLATE;
    const char *language = translates ? "en" : utter_listener_report(h->listener)->language;
    return json_pack("{ss so sf ss sO sO* so}", "task", translates ? "translate" : "transcribe",
                     "language", language_name(language), "duration", seconds, "text", text,
                     "segments", h->segments, "words",
                     h->options.flags & UTTER_LISTEN_WORDS ? h->words : NULL, "usage", usage);
}

static int add_to_reply(void *out, const void *data, size_t size)
{
    bytes_add(out, data, size);
    return ((const bytes *)out)->failed ? ENOMEM : 0;
}

static bool start_reply(exchange *x, hearing *h)
{
    h->segments = json_array();
    h->words = json_array();
    if (h->format != AS_SRT && h->format != AS_VTT) return true;
    const uint32_t kind = h->format == AS_SRT ? UTTER_SUBTITLES_SRT : UTTER_SUBTITLES_VTT;
    return succeeds(&x->problem, NULL,
                    utter_subtitles_open_sink(add_to_reply, &x->out, kind,
                                              utter_model_sample_rate(x->model->model),
                                              &h->subtitles));
}

static bool reply_whole(exchange *x, hearing *h)
{
    if (!start_reply(x, h)) return false;
    for (bool is_first = true; !x->is_whole; is_first = false) {
        const utter_segment *segment = NULL;
        if (!hear_segment(x, h, &segment)) return false;
        if (is_first) metrics_count_wait(&x->model->metrics, clock_now() - x->began);
        if (segment && !keep_segment(x, h, segment)) return false;
    }
    if (h->format == AS_JSON || h->format == AS_VERBOSE_JSON) return reply_json(x, describe(x, h));
    if (h->format == AS_TEXT) bytes_print(&x->out, "%s\n", bytes_text(&h->text));
    if (h->subtitles && !succeeds(&x->problem, NULL, utter_subtitles_finish(h->subtitles)))
        return false;
    return reply(x, OK,
                 h->format == AS_VTT ? "text/vtt; charset=utf-8" : "text/plain; charset=utf-8");
}

bool handle_transcription(exchange *x)
{
    hearing *h = x->work;
    problem *p = &x->problem;
    if (!form_end(x)) return false;
    served_model *m = models_choose(&x->service->models, value_of(h, MODEL), UTTER_CAN_LISTEN, p);
    if (!m || !read_request(h, m, p) || !exchange_join(x, m, (job_forecast){ 0 })) return false;
    return h->streams ? reply_stream(x, NULL, produce_events) : reply_whole(x, h);
}

bool handle_translation(exchange *x)
{
    hearing *h = x->work;
    h->options.flags = UTTER_LISTEN_TRANSLATE;
    return handle_transcription(x);
}

/* ---- Within a session ------------------------------------------------------------------------ */

bool transcription_start(exchange *x, fields f)
{
    problem *p = f.problem = &x->problem;
    hearing *h = exchange_new_work(x, sizeof *h, free_hearing);
    if (!h) {
        json_decref(f.object);
        return false;
    }
    h->fields = f;
    utter_listen_options *o = &h->options;
    o->size = sizeof *o;
    const char *model = NULL;
    if (!field_text(&f, "model", &model) || !field_text(&f, "language", &o->language) ||
        !field_text(&f, "prompt", &o->prompt) ||
        !field_count(&f, "sample_rate", 8000, 192000, &o->sample_rate))
        return false;
    served_model *m = models_choose(&x->service->models, model, UTTER_CAN_LISTEN, p);
    return m && check_options(h, m, p) && exchange_join(x, m, (job_forecast){ 0 });
}

bool transcription_produce(exchange *x)
{
    const utter_segment *segment = NULL;
    if (!hear_segment(x, x->work, &segment)) return false;
    if (segment) bytes_add(&x->out, segment->text, strlen(segment->text));
    return true;
}
