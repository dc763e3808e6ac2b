/* The module has one thread. It looks for the server's commands between reads, and between the
 * library's slices of work, so a STOP does not wait for a sentence to be made. */
#include "speech.h"

#include <math.h>
#include <string.h>

#include "channel.h"

enum { BLOCK = 4096 };

#define SERVERS_MARK "__spd_" /* It follows each sentence, and a paused message resumes there. */

typedef enum { SPEAKING, PAUSING, PAUSED, STOPPED } speech_state;

typedef struct {
    const speech_request *request;
    speech_state state;
    message message;
    utter_stream *stream;
    utter_writer *writer;
    uint64_t sent; /* samples */
    uint64_t *due; /* for each index mark, in samples */
    size_t marks_timed, marks_sent;
} speech;

/* ---- Commands -------------------------------------------------------------------------------- */

/* Takes a STOP or a PAUSE, and gives any other command that has come. QUIT stays for the caller. */
static const char *take_interruptions(speech *s)
{
    const char *command;
    while (s->state != STOPPED && (command = channel_peek())) {
        const bool pauses = strcmp(command, "PAUSE") == 0, quits = strcmp(command, "QUIT") == 0;
        if (!pauses && !quits && strcmp(command, "STOP") != 0) return command;
        s->state = pauses ? PAUSING : STOPPED;
        if (!quits) channel_read();
    }
    return NULL;
}

static int watch_work(void *user, int64_t bytes)
{
    speech *s = user;
    if (bytes == 0) take_interruptions(s);
    return bytes == 0 && s->state == STOPPED;
}

static bool goes_on(speech *s)
{
    while (s->state < PAUSED && take_interruptions(s))
        s->request->answer(s->request->user);
    return s->state < PAUSED;
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* Up to half an octave either way. */
static double pitch_factor(const speech_settings *settings)
{
    return exp2(settings->pitch / 200.0);
}

/* Playing the sound faster raises its pitch, so the model speaks that much more slowly. */
static utter_status open_stream(speech *s, const message_source *source)
{
    const speech_request *r = s->request;
    const double speed = pow(3, source->settings->rate / 100.0) / pitch_factor(source->settings);
    char volume[32];
    snprintf(volume, sizeof volume, "volume=%g", (source->settings->volume + 100) / 200.0);
    message_free(&s->message);
    message_make(&s->message, source);
    const utter_speak_options options = {
        .size = sizeof options,
        .speed = (float)fmin(fmax(speed, 0.25), 4),
        .voice = r->voice,
        .settings = (const char *const[]){ volume, NULL },
        /* With one seed, a key or a word sounds the same each time. */
        .flags = UTTER_SPEAK_SEEDED | (s->message.mark_count ? UTTER_SPEAK_EARLY_MARKS : 0),
        .markup = UTTER_MARKUP_SSML,
        .lexicon = r->lexicon,
    };
    return utter_speak(r->model, s->message.ssml, &options, &s->stream);
}

static int send_audio(void *user, const void *bytes, size_t size)
{
    const speech *s = user;
    if (size) channel_send_audio(bytes, size, utter_model_sample_rate(s->request->model));
    return 0;
}

static utter_status open_speech(speech *s)
{
    message_source source = s->request->source;
    utter_status status = open_stream(s, &source);
    source.drops_tags = true;
    if (status == UTTER_EFORMAT || status == UTTER_ELIMIT) status = open_stream(s, &source);
    if (status != UTTER_OK) return status;
    s->due = allocated(calloc(s->message.mark_count + 1, sizeof *s->due));
    const uint32_t rate = utter_model_sample_rate(s->request->model);
    const utter_writer_options pcm = { sizeof pcm, UTTER_FORMAT_PCM, .output_rate = rate };
    return utter_writer_open_sink(
        send_audio, s, (uint32_t)lround(rate * pitch_factor(source.settings)), &pcm, &s->writer);
}

/* ---- Sound and marks ------------------------------------------------------------------------- */

/* An index mark is due at the start of the first word that does not lie before it. */
static void time_marks(speech *s)
{
    const message *m = &s->message;
    for (const utter_mark *word; (word = utter_stream_mark(s->stream));)
        while (s->marks_timed < m->mark_count && m->marks[s->marks_timed].offset <= word->offset)
            s->due[s->marks_timed++] = word->start;
}

/* The server tells its player to pause only after it has queued the mark. An idle player would be
 * past the mark by then, so a little silence keeps it busy. */
static void send_mark(speech *s)
{
    static const int16_t silence[BLOCK];
    const char *name = s->message.marks[s->marks_sent++].name;
    if (s->state == PAUSING && strncmp(name, SERVERS_MARK, strlen(SERVERS_MARK)) == 0) {
        send_audio(s, silence, sizeof silence);
        s->state = PAUSED;
    }
    channel_send("700-%s\n700 INDEX MARK", name);
}

static utter_status send_block(speech *s, const float *samples, size_t count)
{
    utter_status status = UTTER_OK;
    while (count && status == UTTER_OK && s->state < PAUSED) {
        const uint64_t due = s->marks_sent < s->marks_timed ? s->due[s->marks_sent] : UINT64_MAX;
        if (due <= s->sent) {
            send_mark(s);
            continue;
        }
        const size_t part = due - s->sent < count ? (size_t)(due - s->sent) : count;
        status = utter_writer_write(s->writer, samples, part);
        samples += part, count -= part, s->sent += part;
    }
    return status;
}

static utter_status send_sound(speech *s)
{
    utter_status status = UTTER_OK;
    for (size_t count = 1; count && status == UTTER_OK && goes_on(s);) {
        float samples[BLOCK];
        utter_watch_work(watch_work, s);
        status = utter_stream_read(s->stream, samples, BLOCK, &count);
        utter_watch_work(NULL, NULL);
        time_marks(s);
        if (status == UTTER_OK) status = send_block(s, samples, count);
    }
    return status == UTTER_OK && s->state < PAUSED ? utter_writer_finish(s->writer) : status;
}

/* A client waits for every mark, even if the words between them could not be spoken. */
void speech_send(const speech_request *request)
{
    speech s = { .request = request };
    utter_status status = request->model ? open_speech(&s) : UTTER_EEMPTY;
    if (s.message.is_capital && request->capital_icon)
        channel_send("706-%s\n706 ICON", request->capital_icon);
    if (status == UTTER_OK) status = send_sound(&s);
    if (status != UTTER_OK && status != UTTER_EEMPTY && s.state != STOPPED)
        log_line("%s", utter_last_error());
    while (s.state < PAUSED && s.marks_sent < s.message.mark_count)
        send_mark(&s);
    /* With no mark left to pause at, the server would wait for one for ever. After a STOP it still
     * resumes from the last that was heard. */
    channel_send(s.state == SPEAKING ? "702 END" : s.state == PAUSED ? "704 PAUSE" : "703 STOP");
    utter_writer_free(s.writer);
    utter_stream_free(s.stream);
    message_free(&s.message);
    free(s.due);
}
