/* utter_subtitles: marks to SubRip, WebVTT or JSON. A sentence is held until its words have come.
 */
#include "documents/subtitles.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "text/origin.h"

enum { LINE_LENGTH = 42, CUE_LENGTH = 2 * LINE_LENGTH - 6 }; /* in characters, as on television */

typedef enum { SRT, VTT, JSON } subtitle_format;

struct utter_subtitles {
    output_file *file; /* NULL if there is a sink */
    utter_sink_fn sink;
    void *user;
    subtitle_format format;
    uint32_t rate;
    uint64_t written; /* cues, or sentences of JSON */
    buffer marks;     /* a sentence and its words, without their texts */
    buffer texts;     /* a list of names */
    buffer out;
    first_failure failure;
};

typedef struct {
    const utter_mark *mark;
    const char *text;
} entry;

static entry next_entry(entry e)
{
    return (entry){ e.mark + 1, e.text + strlen(e.text) + 1 };
}

static uint64_t milliseconds(const utter_subtitles *s, uint64_t samples)
{
    return samples * 1000 / s->rate;
}

static size_t characters_in(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += !U8_IS_TRAIL(text[i]);
    return count;
}

/* ---- JSON ------------------------------------------------------------------------------------ */

static utter_status put_members(utter_subtitles *s, entry e)
{
    const uint64_t start = milliseconds(s, e.mark->start), end = milliseconds(s, e.mark->end);
    TRY(buffer_printf(&s->out,
                      "{\"start\": %" PRIu64 ".%03u, \"end\": %" PRIu64
                      ".%03u, \"offset\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"text\": \"",
                      start / 1000, (unsigned)(start % 1000), end / 1000, (unsigned)(end % 1000),
                      e.mark->offset, e.mark->bytes));
    for (const char *p = e.text; *p; p++)
        TRY(buffer_printf(&s->out, *p == '"' || *p == '\\' ? "\\%c" : "%c", *p));
    return buffer_printf(&s->out, "\"");
}

static utter_status put_json(utter_subtitles *s, entry sentence, const utter_mark *end)
{
    TRY(buffer_printf(&s->out, "%s\n  ", s->written++ ? "," : ""));
    TRY(put_members(s, sentence));
    TRY(buffer_printf(&s->out, ", \"estimate\": %s, \"words\": [",
                      sentence.mark->is_estimate ? "true" : "false"));
    for (entry word = next_entry(sentence); word.mark < end; word = next_entry(word)) {
        TRY(buffer_printf(&s->out, "\n    "));
        TRY(put_members(s, word));
        TRY(buffer_printf(&s->out, "}%s", word.mark + 1 < end ? "," : ""));
    }
    return buffer_printf(&s->out, "]}");
}

/* ---- Cues ------------------------------------------------------------------------------------ */

static utter_status put_time(utter_subtitles *s, const char *before, uint64_t ms, const char *after)
{
    return buffer_printf(&s->out, "%s%02" PRIu64 ":%02u:%02u%c%03u%s", before, ms / 3600000,
                         (unsigned)(ms / 60000 % 60), (unsigned)(ms / 1000 % 60),
                         s->format == SRT ? ',' : '.', (unsigned)(ms % 1000), after);
}

/* SubRip has no escapes, so an invisible joiner breaks up what players would take for markup. */
static utter_status put_character(utter_subtitles *s, const char *p)
{
    if (s->format == VTT && strchr("<>&", *p))
        return buffer_printf(&s->out, "&%s;", *p == '<' ? "lt" : *p == '>' ? "gt" : "amp");
    const bool is_markup = (*p == '<' && (p[1] == '/' || u_isalpha((uint8_t)p[1]))) ||
                           strncmp(p, "{\\", 2) == 0 || strncmp(p, "-->", 3) == 0;
    return buffer_printf(&s->out, "%c%s", *p, s->format == SRT && is_markup ? "\u2060" : "");
}

/* Some of a sentence's text, and the words that it holds, of which there may be none. */
typedef struct {
    const char *text, *end;
    uint64_t start_sample, end_sample;
    entry word;
    const utter_mark *words_end;
} cue;

/* Lines are of about one length. In WebVTT each later word has its time before it. */
static utter_status put_cue(utter_subtitles *s, cue c)
{
    uint64_t time = milliseconds(s, c.start_sample);
    const uint64_t end = MAX(milliseconds(s, c.end_sample), time + 1);
    TRY(s->format == SRT ? buffer_printf(&s->out, "%" PRIu64 "\n", ++s->written) : UTTER_OK);
    TRY(put_time(s, "", time, " --> "));
    TRY(put_time(s, "", end, "\n"));

    const size_t length = characters_in(c.text, (size_t)(c.end - c.text));
    const size_t width = DIV_UP(length, MAX(1, DIV_UP(length, LINE_LENGTH)));
    size_t column = 0, left = length;
    for (const char *p = c.text, *word_end = p; p < c.end; p++) {
        if (p >= word_end && c.word.mark < c.words_end &&
            strncmp(p, c.word.text, strlen(c.word.text)) == 0) {
            const uint64_t start = milliseconds(s, c.word.mark->start);
            if (s->format == VTT && p > c.text && start > time && start < end)
                TRY(put_time(s, "<", time = start, ">"));
            word_end = p + strlen(c.word.text);
            c.word = next_entry(c.word);
        }
        const size_t next = *p == ' ' ? characters_in(p + 1, strcspn(p + 1, " ")) : 0;
        const bool wraps = next && column + left > LINE_LENGTH && column + next / 2 >= width;
        TRY(wraps ? buffer_printf(&s->out, "\n") : put_character(s, p));
        column = wraps ? 0 : column + !U8_IS_TRAIL(*p);
        left -= !U8_IS_TRAIL(*p);
    }
    return buffer_printf(&s->out, "\n\n");
}

/* With the times of words, a long sentence becomes several cues of about one length. */
static utter_status put_cues(utter_subtitles *s, entry sentence, const utter_mark *end)
{
    const size_t size = strlen(sentence.text), length = characters_in(sentence.text, size);
    if (length == 0) return UTTER_OK;
    const size_t aim = DIV_UP(length, DIV_UP(length, CUE_LENGTH));
    cue c = { sentence.text, .start_sample = sentence.mark->start, .word = next_entry(sentence) };
    const char *searched = sentence.text;
    for (entry word = c.word; word.mark < end; word = next_entry(word)) {
        const char *found = strstr(searched, word.text);
        if (!found) break;
        if (searched > c.text && characters_in(c.text, (size_t)(found - c.text)) >= aim) {
            c.end = searched, c.end_sample = word.mark->start, c.words_end = word.mark;
            TRY(put_cue(s, c));
            c = (cue){ found, .start_sample = word.mark->start, .word = word };
        }
        searched = found + strlen(word.text);
    }
    c.end = sentence.text + size, c.end_sample = sentence.mark->end, c.words_end = end;
    return c.end > c.text ? put_cue(s, c) : UTTER_OK;
}

/* ---- The interface --------------------------------------------------------------------------- */

static utter_status send_out(const utter_subtitles *s)
{
    if (s->file) return output_file_append(s->file, s->out.data, s->out.size);
    const int error = s->out.size ? s->sink(s->user, s->out.data, s->out.size) : 0;
    return error ? output_failure("the subtitles", error) : UTTER_OK;
}

static utter_status flush(utter_subtitles *s, const char *ending)
{
    const entry sentence = { (const utter_mark *)s->marks.data, s->texts.data };
    const size_t count = s->marks.size / sizeof(utter_mark);
    if (count) TRY((s->format == JSON ? put_json : put_cues)(s, sentence, sentence.mark + count));
    TRY(buffer_printf(&s->out, "%s", ending));
    TRY(send_out(s));
    buffer_set_size(&s->out, 0);
    buffer_set_size(&s->marks, 0);
    buffer_set_size(&s->texts, 0);
    return UTTER_OK;
}

static const struct {
    const char *extension, *heading;
} FORMATS[] = { [SRT] = { ".srt", "" },
                [VTT] = { ".vtt", "WEBVTT\n\n" },
                [JSON] = { ".json", "{\"version\": 1, \"sentences\": [" } };

static utter_status start(utter_subtitles *s, const char *path, const char *target)
{
    for (s->format = SRT; s->format < COUNT_OF(FORMATS); s->format++)
        if (string_ends_with(path, FORMATS[s->format].extension))
            return output_file_open(target, &s->file);
    return fail(UTTER_EINVAL, "%s names no format for subtitles; end it with .srt, .vtt or .json",
                path);
}

/* With a NULL path, `first` has a sink and a format. */
static utter_status open_subtitles(utter_subtitles first, const char *path, utter_subtitles **out)
{
    if (!first.rate) return fail(UTTER_EINVAL, "the sample rate is 0; give the model's");
    utter_subtitles *s = malloc(sizeof *s);
    if (!s) return fail_memory();
    *s = first;
    utter_status status = path ? start(s, path, path) : UTTER_OK;
    if (status == UTTER_OK) status = buffer_printf(&s->out, "%s", FORMATS[s->format].heading);
    if (status == UTTER_OK)
        *out = s;
    else
        utter_subtitles_free(s);
    return status;
}

utter_status utter_subtitles_open(const char *path, uint32_t sample_rate, utter_subtitles **out)
{
    if (out) *out = NULL;
    if (!path || !out) return fail_null("utter_subtitles_open");
    return open_subtitles((utter_subtitles){ .rate = sample_rate }, path, out);
}

utter_status utter_subtitles_open_sink(utter_sink_fn sink, void *user, uint32_t format,
                                       uint32_t sample_rate, utter_subtitles **out)
{
    if (out) *out = NULL;
    if (!sink || !out) return fail_null("utter_subtitles_open_sink");
    if (format < UTTER_SUBTITLES_SRT || format > UTTER_SUBTITLES_JSON)
        return fail(UTTER_EINVAL, "%u is no format for subtitles; see utter.h", format);
    const utter_subtitles first = {
        .sink = sink, .user = user, .format = format - UTTER_SUBTITLES_SRT, .rate = sample_rate
    };
    return open_subtitles(first, NULL, out);
}

utter_status subtitles_try(const char *path)
{
    utter_subtitles *s = calloc(1, sizeof *s);
    const utter_status status = s ? start(s, path, output_file_path_to_try(path)) : fail_memory();
    utter_subtitles_free(s);
    return status;
}

/* Raw text keeps its line ends, and a blank line would end a cue. */
static utter_status add(utter_subtitles *s, const utter_mark *mark)
{
    if (mark->kind == UTTER_MARK_SENTENCE) TRY(flush(s, ""));
    TRY(buffer_append(&s->marks, mark, sizeof *mark));
    for (const char *p = mark->text; *p; p++)
        if ((uint8_t)*p > ' ' || ((uint8_t)p[1] > ' ' && p > mark->text))
            TRY(buffer_append(&s->texts, (uint8_t)*p > ' ' ? p : " ", 1));
    return buffer_append(&s->texts, "", 1);
}

utter_status utter_subtitles_add(utter_subtitles *subtitles, const utter_mark *mark)
{
    if (!subtitles || !mark || !mark->text) return fail_null("utter_subtitles_add");
    TRY(kept_failure(&subtitles->failure));
    return keep_failure(&subtitles->failure, add(subtitles, mark));
}

utter_status subtitles_end(utter_subtitles *subtitles, output_file **file)
{
    *file = subtitles->file;
    TRY(kept_failure(&subtitles->failure));
    return keep_failure(&subtitles->failure,
                        flush(subtitles, subtitles->format == JSON ? "\n]}\n" : ""));
}

utter_status utter_subtitles_finish(utter_subtitles *subtitles)
{
    if (!subtitles) return fail_null("utter_subtitles_finish");
    output_file *file;
    TRY(subtitles_end(subtitles, &file));
    if (file) TRY(keep_failure(&subtitles->failure, output_file_commit(file)));
    subtitles->failure =
        (first_failure){ UTTER_EINVAL, "the subtitles are already finished; open others" };
    return UTTER_OK;
}

void utter_subtitles_free(utter_subtitles *subtitles)
{
    if (!subtitles) return;
    output_file_free(subtitles->file);
    buffer_free(&subtitles->marks);
    buffer_free(&subtitles->texts);
    buffer_free(&subtitles->out);
    free(subtitles);
}
