/* utter_recording: a book's chapters to a folder. A chapter is made only if the folder has no file
 * with its fingerprint, which covers its words as they are spoken, the voice and the format. */
#include <stdio.h>
#include <stdlib.h>

#include "api/reader.h"
#include "audio/format.h"
#include "audio/tags.h"
#include "base/hash.h"
#include "base/options.h"
#include "documents/shelf.h"

#define USUAL_LOUDNESS (-19.0f) /* of spoken programmes in mono */

enum { SOUND, SUBTITLES, FILE_KINDS };
enum { BLOCK = 8192, TAG_BYTES = 16 + LONGEST_TAG };

typedef struct {
    uint64_t fingerprints[FILE_KINDS];
    uint64_t length; /* of its spoken text */
    bool is_due;
} chapter_plan;

struct utter_recording {
    utter_book *book;
    const utter_model *model;
    utter_speak_options speech;
    utter_writer_options audio;
    char extensions[FILE_KINDS][8];
    int kinds; /* how many of them each chapter has */
    shelf shelf;
    chapter_plan *plans;
    size_t count, next;
    uint64_t done_before; /* the current chapter */
    utter_recording_facts facts;
    first_failure failure;

    utter_stream *stream; /* of the current chapter, or NULL */
    utter_writer *writer;
    utter_subtitles *subtitles;
    uint64_t samples;
    buffer warning;
};

static file_name name_of(const utter_recording *r, size_t index, int kind)
{
    return chapter_file_name(utter_book_chapter_at(r->book, index), r->extensions[kind]);
}

/* Of one length, so that a chapter that moves can be given its new number in place. */
static file_name track_of(size_t index)
{
    file_name track;
    snprintf(track.text, sizeof track.text, "%04zu", index + 1);
    return track;
}

/* ---- Planning -------------------------------------------------------------------------------- */

static utter_status plan_chapter(utter_recording *r, size_t index)
{
    chapter_plan *plan = &r->plans[index];
    byte_string text;
    TRY(utter_book_text(r->book, index, &text.data, &text.size));
    uint64_t hash = HASH_START;
    const double format[] = { r->audio.format, r->audio.sample_format, r->audio.output_rate,
                              r->audio.loudness };
    for (size_t i = 0; i < COUNT_OF(format); i++)
        mix_number(&hash, format[i]);
    mix_text(&hash, utter_book_author(r->book));
    mix_text(&hash, utter_book_chapter_at(r->book, index)->title);
    TRY(fingerprint_speech(r->model, &r->speech, text, &hash, &plan->length));
    plan->fingerprints[SOUND] = hash;
    mix_text(&hash, r->extensions[SUBTITLES]);
    mix(&hash, text.data, text.size);
    plan->fingerprints[SUBTITLES] = hash;
    return UTTER_OK;
}

/* Takes over the file of a chapter that had another number. */
static utter_status reuse(utter_recording *r, size_t index, int kind, bool *is_there)
{
    const uint64_t fingerprint = r->plans[index].fingerprints[kind];
    const file_name name = name_of(r, index, kind);
    if ((*is_there = shelf_has(&r->shelf, name.text, fingerprint))) return UTTER_OK;
    const file_name old = shelf_find(&r->shelf, fingerprint);
    if (!(*is_there = *old.text)) return UTTER_OK;

    TRY(shelf_strike(&r->shelf, name.text));
    TRY(shelf_locate(&r->shelf, name.text));
    char *from = path_beside(r->shelf.path.data, old.text);
    const utter_status status = from ? copy_with_track(from, r->shelf.path.data,
                                                       kind == SOUND ? track_of(index).text : NULL)
                                     : fail_memory();
    free(from);
    TRY(status);
    return shelf_enter(&r->shelf, name.text, fingerprint, shelf_milliseconds(&r->shelf, old.text));
}

static utter_status plan(utter_recording *r)
{
    while (utter_book_chapter_at(r->book, r->count))
        r->count++;
    if (!(r->plans = calloc(r->count + 1, sizeof *r->plans))) return fail_memory();
    for (size_t i = 0; i < r->count; i++) {
        if (!utter_book_chapter_at(r->book, i)->is_selected) continue;
        TRY(plan_chapter(r, i));
        for (int kind = 0; kind < r->kinds; kind++) {
            bool is_there;
            TRY(reuse(r, i, kind, &is_there));
            r->plans[i].is_due |= !is_there;
        }
        r->facts.kept += !r->plans[i].is_due;
        r->facts.total += r->plans[i].is_due ? r->plans[i].length : 0;
    }
    return UTTER_OK;
}

static utter_status read_options(utter_recording *r, const utter_recording_options *options)
{
    utter_recording_options o;
    TRY(options_read(&o, sizeof o, options, "utter_recording_options"));
    TRY(options_read(&r->speech, sizeof r->speech, o.speech, "utter_speak_options"));
    TRY(options_read(&r->audio, sizeof r->audio, o.audio, "utter_writer_options"));
    if (o.subtitles > UTTER_SUBTITLES_JSON) return fail_flag();
    if (r->speech.codes_file || r->audio.format == UTTER_FORMAT_PCM || r->audio.channels > 1)
        return fail(UTTER_EINVAL, "a book's chapters are mono files with tags; ask for mp3, opus, "
                                  "flac or wav, and no codes");
    r->kinds = o.subtitles ? FILE_KINDS : 1;
    r->speech.size = sizeof r->speech;
    r->speech.markup = UTTER_MARKUP_HTML;
    r->speech.flags |=
        UTTER_SPEAK_SEEDED | UTTER_SPEAK_PATIENT | (o.subtitles ? UTTER_SPEAK_MARKS : 0);
    r->audio.size = sizeof r->audio;
    if (r->audio.format == UTTER_FORMAT_AUTO) r->audio.format = UTTER_FORMAT_MP3;
    if (r->audio.loudness == 0) r->audio.loudness = USUAL_LOUDNESS;
    TRY(format_choose(&(encoding){ 0 }, "", utter_model_sample_rate(r->model), &r->audio));

    static const char *const subtitles[] = { "", ".srt", ".vtt", ".json" };
    snprintf(r->extensions[SOUND], sizeof r->extensions[SOUND], "%s",
             format_extension(r->audio.format));
    snprintf(r->extensions[SUBTITLES], sizeof r->extensions[SUBTITLES], "%s",
             subtitles[o.subtitles]);
    return UTTER_OK;
}

static utter_status prepare(utter_recording *r, const char *folder,
                            const utter_recording_options *options)
{
    TRY(model_require(r->model, UTTER_CAN_SPEAK));
    TRY(read_options(r, options));
    utter_reader *trial; /* A wrong voice or setting should leave no folder behind. */
    TRY(utter_reader_open(r->model, &r->speech, &trial));
    utter_reader_free(trial);
    TRY(shelf_open(&r->shelf, folder, utter_book_title(r->book)));
    return plan(r);
}

utter_status utter_recording_open(const utter_model *model, utter_book *book, const char *folder,
                                  const utter_recording_options *options, utter_recording **out)
{
    if (out) *out = NULL;
    if (!model || !book || !folder || !out) return fail_null("utter_recording_open");
    utter_recording *r = calloc(1, sizeof *r);
    if (!r) return fail_memory();
    r->book = book;
    r->model = model;
    const utter_status status = prepare(r, folder, options);
    if (status == UTTER_OK)
        *out = r;
    else
        utter_recording_free(r);
    return status;
}

/* ---- Speaking -------------------------------------------------------------------------------- */

static utter_status open_files(utter_recording *r)
{
    const uint32_t rate = utter_model_sample_rate(r->model);
    char tags[TAG_COUNT][TAG_BYTES];
    snprintf(tags[TAG_TITLE], TAG_BYTES, "title=%s", r->facts.chapter->title);
    snprintf(tags[TAG_ARTIST], TAG_BYTES, "artist=%s", utter_book_author(r->book));
    snprintf(tags[TAG_ALBUM], TAG_BYTES, "album=%s", utter_book_title(r->book));
    snprintf(tags[TAG_TRACK], TAG_BYTES, "track=%s", track_of(r->next).text);
    utter_writer_options audio = r->audio;
    audio.tags = (const char *const[]){ tags[0], tags[1], tags[2], tags[3], NULL };
    TRY(shelf_locate(&r->shelf, name_of(r, r->next, SOUND).text));
    TRY(utter_writer_open_file(r->shelf.path.data, rate, &audio, &r->writer));
    if (r->kinds <= SUBTITLES) return UTTER_OK;
    TRY(shelf_locate(&r->shelf, name_of(r, r->next, SUBTITLES).text));
    return utter_subtitles_open(r->shelf.path.data, rate, &r->subtitles);
}

static utter_status start_chapter(utter_recording *r)
{
    byte_string text;
    r->facts.chapter = utter_book_chapter_at(r->book, r->next);
    r->samples = 0;
    TRY(utter_book_text(r->book, r->next, &text.data, &text.size));
    TRY(utter_stream_open(r->model, &r->speech, &r->stream));
    TRY(utter_stream_write(r->stream, text.data, text.size));
    TRY(utter_stream_end(r->stream));
    return open_files(r);
}

static void close_chapter(utter_recording *r)
{
    utter_stream_free(r->stream);
    utter_writer_free(r->writer);
    utter_subtitles_free(r->subtitles);
    r->stream = NULL, r->writer = NULL, r->subtitles = NULL;
}

/* A second of silence parts it from the next in a player. */
static utter_status finish_chapter(utter_recording *r)
{
    static const float silence[BLOCK];
    const uint32_t rate = utter_model_sample_rate(r->model);
    for (size_t done = 0; done < rate; done += BLOCK)
        TRY(utter_writer_write(r->writer, silence, MIN(rate - done, BLOCK)));
    for (int kind = 0; kind < r->kinds; kind++) {
        const file_name name = name_of(r, r->next, kind);
        TRY(shelf_strike(&r->shelf, name.text));
        TRY(kind == SOUND ? utter_writer_finish(r->writer) : utter_subtitles_finish(r->subtitles));
        TRY(shelf_enter(&r->shelf, name.text, r->plans[r->next].fingerprints[kind],
                        r->samples * 1000 / MAX(rate, 1) + 1000));
    }
    close_chapter(r);
    r->facts.done = r->done_before += r->plans[r->next++].length;
    r->facts.made++;
    return shelf_write_playlist(&r->shelf, r->book, r->extensions[SOUND]);
}

static utter_status continue_chapter(utter_recording *r)
{
    float samples[BLOCK];
    size_t count;
    TRY(utter_stream_read(r->stream, samples, BLOCK, &count));
    for (const char *line; (line = utter_stream_warning(r->stream));)
        TRY(buffer_printf(&r->warning, "%s%s", r->warning.size ? "; " : "", line));
    for (const utter_mark *mark; r->subtitles && (mark = utter_stream_mark(r->stream));)
        TRY(utter_subtitles_add(r->subtitles, mark));
    r->samples += count;
    r->facts.samples += count;
    r->facts.done = r->done_before + stream_reach(r->stream);
    return count ? utter_writer_write(r->writer, samples, count) : finish_chapter(r);
}

static utter_status step(utter_recording *r)
{
    if (r->stream) return continue_chapter(r);
    while (r->next < r->count && !r->plans[r->next].is_due)
        r->next++;
    if (r->next < r->count) return start_chapter(r);

    TRY(shelf_write_playlist(&r->shelf, r->book, r->extensions[SOUND]));
    /* The old file of a chapter that was left out may yet be taken over. */
    for (int kind = 0; kind < r->kinds && r->facts.made + r->facts.kept == r->count; kind++)
        TRY(shelf_tidy(&r->shelf, r->book, r->extensions[kind]));
    r->facts.chapter = NULL;
    r->facts.is_complete = 1;
    return UTTER_OK;
}

utter_status utter_recording_step(utter_recording *recording, const utter_recording_facts **facts)
{
    if (!recording || !facts) return fail_null("utter_recording_step");
    *facts = &recording->facts;
    TRY(kept_failure(&recording->failure));
    buffer_set_size(&recording->warning, 0);
    const utter_status status = keep_failure(&recording->failure, step(recording));
    recording->facts.warning = recording->warning.size ? recording->warning.data : NULL;
    return status;
}

void utter_recording_free(utter_recording *recording)
{
    if (!recording) return;
    close_chapter(recording);
    shelf_close(&recording->shelf);
    buffer_free(&recording->warning);
    free(recording->plans);
    free(recording);
}
