/* utter_recording: a book's chapters to a folder. A chapter is made only if the folder has no file
 * with its fingerprint, which covers its words as they are spoken, the voice and the format. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "audio/files/encoding.h"
#include "audio/files/tags.h"
#include "audio/files/writer.h"
#include "base/error.h"
#include "base/hash.h"
#include "documents/book_folder_v1.h"
#include "documents/subtitles.h"
#include "load/file_identity.h"
#include "tasks/speech/reader.h"
#include "text/unicode.h"

#define USUAL_LOUDNESS (-19.0f) /* of spoken programmes in mono */

/* A kind of file is SOUND, or a UTTER_SUBTITLES_*. */
enum { SOUND, FILE_KINDS = UTTER_SUBTITLES_JSON + 1 };
enum { BLOCK = 8192, TAG_BYTES = 16 + LONGEST_TAG, MOST_PLAYLISTS = 64 };

typedef struct {
    uint64_t fingerprints[FILE_KINDS];
    uint64_t length; /* of its spoken text */
    bool is_due[FILE_KINDS];
    bool is_in_doubt; /* A file that is due is there, and may be the user's; see
                         book_folder_doubts(). */
} chapter_plan;

typedef struct {
    uint64_t fingerprint, length;
} chapter_trace;

struct utter_recording {
    utter_book *book;
    const utter_model *model;
    uint64_t model_checksum, model_sample; /* for fingerprints of version 2, and of version 1 */
    buffer author;                         /* in NFC */
    utter_speak_options speech;
    utter_writer_options audio;
    const char *extensions[FILE_KINDS];
    int asked_subtitles; /* a kind, or 0 */
    book_folder folder;
    chapter_plan *plans;
    size_t count, next;
    uint64_t done_before; /* the current chapter */
    utter_recording_facts facts;
    first_failure failure;

    utter_stream *stream; /* of the current chapter, or NULL */
    utter_writer *writer; /* NULL if that file is not due, and likewise the next */
    utter_subtitles *subtitles[FILE_KINDS];
    uint64_t samples;
    buffer warning;
    bool has_stepped;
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

static bool is_selected(const utter_recording *r, size_t index)
{
    return utter_book_chapter_at(r->book, index)->is_selected;
}

static bool is_asked(const utter_recording *r, int kind)
{
    return kind == SOUND || kind == r->asked_subtitles;
}

static bool has_due_from(const chapter_plan *plan, int kind)
{
    while (kind < FILE_KINDS && !plan->is_due[kind])
        kind++;
    return kind < FILE_KINDS;
}

static bool is_due(const chapter_plan *plan)
{
    return has_due_from(plan, SOUND);
}

static utter_status warn(utter_recording *r, const char *name, const char *line)
{
    return buffer_printf(&r->warning, "%s%s%s", r->warning.size ? "; " : "", name, line);
}

/* ---- Planning -------------------------------------------------------------------------------- */

static utter_status trace_chapter(const utter_recording *r, size_t index, utter_format format,
                                  bool as_version_1, chapter_trace *trace)
{
    byte_string text;
    TRY(utter_book_text(r->book, index, &text.data, &text.size));
    uint64_t *hash = &trace->fingerprint;
    *hash = HASH_START;
    const double audio[] = { format, r->audio.sample_format, r->audio.output_rate,
                             r->audio.loudness };
    for (size_t i = 0; i < COUNT_OF(audio); i++)
        hash_number(hash, audio[i]);
    hash_text(hash, as_version_1 ? utter_book_author(r->book) : buffer_text(&r->author));
    hash_text(hash, utter_book_chapter_at(r->book, index)->title);
    return fingerprint_speech(r->model, &r->speech,
                              as_version_1 ? r->model_sample : r->model_checksum, as_version_1,
                              text, hash, &trace->length);
}

static utter_status prove_folder(const utter_recording *r)
{
    uint64_t *fingerprints = calloc(r->count + 1, sizeof *fingerprints);
    utter_status status = fingerprints ? UTTER_OK : fail_memory();
    for (size_t i = 0; status == UTTER_OK && i < r->count; i++) {
        chapter_trace trace = { 0 };
        status = trace_chapter(r, i, r->folder.unproven, true, &trace);
        fingerprints[i] = trace.fingerprint;
    }
    if (status == UTTER_OK) status = book_folder_prove(&r->folder, fingerprints, r->count);
    free(fingerprints);
    return status;
}

static utter_status fingerprint_chapter(const utter_recording *r, size_t index, bool as_version_1,
                                        chapter_plan *plan)
{
    chapter_trace trace;
    TRY(trace_chapter(r, index, r->audio.format, as_version_1, &trace));
    plan->length = trace.length;
    plan->fingerprints[SOUND] = trace.fingerprint;

    byte_string text;
    TRY(utter_book_text(r->book, index, &text.data, &text.size));
    for (int kind = SOUND + 1; kind < FILE_KINDS; kind++) {
        plan->fingerprints[kind] = trace.fingerprint;
        hash_text(&plan->fingerprints[kind], r->extensions[kind]);
        hash_bytes(&plan->fingerprints[kind], text.data, text.size);
    }
    return UTTER_OK;
}

/* A file that version 1 made keeps its fingerprint. But then a model that sets its own pace fell
 * short of any speed other than 1, and a book should not mix the two. */
static utter_status allow_version_1(utter_recording *r, size_t index)
{
    if (r->speech.speed != 0 && r->speech.speed != 1 && r->model->speech->fastest_pace > 0)
        return UTTER_OK;
    chapter_plan old;
    TRY(fingerprint_chapter(r, index, true, &old));
    for (int kind = 0; kind < FILE_KINDS; kind++) {
        uint64_t *fingerprint = &r->plans[index].fingerprints[kind];
        if (!book_folder_has(&r->folder, name_of(r, index, kind).text, *fingerprint) &&
            *book_folder_find(&r->folder, old.fingerprints[kind]).text)
            *fingerprint = old.fingerprints[kind];
    }
    return UTTER_OK;
}

/* Subtitles from an earlier run follow their chapter, although they were not asked for this time:
 * they would have the wrong times beside new sound. Those that the user has changed stay. */
static bool follows_sound(const utter_recording *r, size_t index, int kind)
{
    const chapter_plan *plan = &r->plans[index];
    const file_name name = name_of(r, index, kind);
    const file_name moved = book_folder_find(&r->folder, plan->fingerprints[kind]);
    const bool has_moved = *moved.text && book_folder_may_replace(&r->folder, moved.text);
    return plan->is_due[SOUND] && (has_moved || book_folder_lists(&r->folder, name.text)) &&
           book_folder_may_replace(&r->folder, name.text);
}

static utter_status plan_chapter(utter_recording *r, size_t index)
{
    chapter_plan *plan = &r->plans[index];
    TRY(fingerprint_chapter(r, index, false, plan));
    if (r->folder.was_upgraded) TRY(allow_version_1(r, index));
    for (int kind = 0; kind < FILE_KINDS; kind++) {
        const file_name name = name_of(r, index, kind);
        plan->is_due[kind] = !book_folder_has(&r->folder, name.text, plan->fingerprints[kind]) &&
                             (is_asked(r, kind) || follows_sound(r, index, kind));
        if (plan->is_due[kind] && book_folder_doubts(&r->folder, name.text))
            plan->is_in_doubt = true;
        else if (plan->is_due[kind])
            TRY(book_folder_require_room(&r->folder, name.text));
        else if (kind == SOUND && !r->warning.size &&
                 book_folder_is_cut_short(&r->folder, name.text))
            TRY(warn(
                r, name.text,
                " is shorter than utter made it, and is kept; delete it to have it made again"));
    }
    return UTTER_OK;
}

/* Names them all at once, as in "1-3, 7". r->plans ends with a blank one. */
static utter_status refuse_chapters_in_doubt(const utter_recording *r)
{
    buffer list = { 0 };
    utter_status status = UTTER_OK;
    for (size_t i = 0; status == UTTER_OK && i < r->count; i++) {
        if (!r->plans[i].is_in_doubt) continue;
        if (i == 0 || !r->plans[i - 1].is_in_doubt)
            status = buffer_printf(&list, "%s%zu", list.size ? ", " : "", i + 1);
        else if (!r->plans[i + 1].is_in_doubt)
            status = buffer_printf(&list, "-%zu", i + 1);
    }
    if (status == UTTER_OK && list.size)
        status = fail(UTTER_EINVAL,
                      "in %s, files of chapter%s %s would be replaced, but they were edited or "
                      "copied after an earlier release wrote them; move or delete them, or choose "
                      "another folder",
                      r->folder.directory, strpbrk(list.data, ",-") ? "s" : "", list.data);
    buffer_free(&list);
    return status;
}

/* Only a run of the whole book deletes files. */
static utter_status check_loss(const utter_recording *r)
{
    for (size_t i = 0; i < r->count; i++)
        if (!is_selected(r, i)) return UTTER_OK;
    uint64_t *fingerprints = calloc(r->count + 1, sizeof *fingerprints);
    if (!fingerprints) return fail_memory();
    for (size_t i = 0; i < r->count; i++)
        fingerprints[i] = r->plans[i].fingerprints[SOUND];
    const utter_status status =
        book_folder_check_loss(&r->folder, r->book, r->extensions[SOUND], fingerprints);
    free(fingerprints);
    return status;
}

static utter_status hash_model(utter_recording *r)
{
    const utter_model *m = r->model;
    if (r->folder.was_upgraded) TRY(held_files_sample(&m->held, &r->model_sample));
    r->model_sample += m->asked_precision;
    r->model_checksum = m->asked_precision + m->speech->defaults_hash;
    return held_files_checksum(&m->held, &r->model_checksum);
}

/* Takes over the files of a chapter that had another number, unless the user has changed them. */
static utter_status reuse(utter_recording *r, size_t index, bool only_from_below)
{
    chapter_plan *plan = &r->plans[index];
    for (int kind = 0; kind < FILE_KINDS; kind++) {
        if (!plan->is_due[kind]) continue;
        const file_name old = book_folder_find(&r->folder, plan->fingerprints[kind]);
        if (!*old.text || (only_from_below && strtoul(old.text, NULL, 10) > index) ||
            !book_folder_may_replace(&r->folder, old.text))
            continue;
        TRY(book_folder_copy(&r->folder, old.text, name_of(r, index, kind).text,
                             kind == SOUND ? track_of(index).text : NULL));
        plan->is_due[kind] = false;
    }
    return UTTER_OK;
}

/* The folder is not changed until all that could refuse it has been tried. */
static utter_status plan(utter_recording *r)
{
    if (!(r->plans = calloc(r->count + 1, sizeof *r->plans))) return fail_memory();
    TRY(unicode_compose(utter_book_author(r->book), &r->author));
    TRY(hash_model(r));
    if (r->folder.unproven) TRY(prove_folder(r));
    for (size_t i = 0; i < r->count; i++)
        if (is_selected(r, i)) TRY(plan_chapter(r, i));
    TRY(refuse_chapters_in_doubt(r));
    TRY(check_loss(r));
    TRY(book_folder_save(&r->folder));

    /* In the order of memmove(), since chapters of one title take each other's names. */
    for (size_t i = r->count; i-- > 0;)
        TRY(reuse(r, i, true));
    for (size_t i = 0; i < r->count; i++) {
        TRY(reuse(r, i, false));
        r->facts.kept += is_selected(r, i) && !is_due(&r->plans[i]);
        r->facts.total += is_due(&r->plans[i]) ? r->plans[i].length : 0;
    }
    return UTTER_OK;
}

static utter_status read_options(utter_recording *r, const utter_recording_options *options,
                                 uint32_t rate)
{
    utter_recording_options o;
    TRY(options_read(&o, sizeof o, options, "utter_recording_options"));
    TRY(options_read(&r->speech, sizeof r->speech, o.speech, "utter_speak_options"));
    TRY(options_read(&r->audio, sizeof r->audio, o.audio, "utter_writer_options"));
    if (o.subtitles > UTTER_SUBTITLES_JSON) return fail_flag();
    if (r->speech.codes_file || r->audio.format == UTTER_FORMAT_PCM || r->audio.channels > 1)
        return fail(UTTER_EINVAL, "a book's chapters are mono files with tags; ask for mp3, opus, "
                                  "flac or wav, and no codes");
    r->asked_subtitles = (int)o.subtitles;
    r->speech.size = sizeof r->speech;
    r->speech.markup = UTTER_MARKUP_HTML;
    r->speech.flags |= UTTER_SPEAK_SEEDED | UTTER_SPEAK_PATIENT;
    r->audio.size = sizeof r->audio;
    if (r->audio.format == UTTER_FORMAT_AUTO) r->audio.format = UTTER_FORMAT_MP3;
    if (r->audio.loudness == 0) r->audio.loudness = USUAL_LOUDNESS;
    TRY(format_choose(&(encoding){ 0 }, "", rate, &r->audio));

    const char *const extensions[] = { format_extension(r->audio.format), ".srt", ".vtt", ".json" };
    memcpy(r->extensions, extensions, sizeof extensions);
    return UTTER_OK;
}

static utter_status open_folder(utter_recording *r, const char *folder)
{
    bool may_be_same_book = false;
    TRY(book_folder_open(&r->folder, folder));
    if (r->folder.version == 1) TRY(book_folder_upgrade(&r->folder, r->book, &may_be_same_book));
    TRY(book_folder_assign(&r->folder, r->book, may_be_same_book));
    for (; utter_book_chapter_at(r->book, r->count); r->count++)
        for (int kind = 0; kind < FILE_KINDS && is_selected(r, r->count); kind++) {
            const file_name name = name_of(r, r->count, kind);
            if (is_asked(r, kind) && !book_folder_lists(&r->folder, name.text))
                TRY(book_folder_require_room(&r->folder, name.text));
        }
    return UTTER_OK;
}

utter_status utter_check_recording(utter_book *book, const char *folder,
                                   const utter_recording_options *options)
{
    if (!book || !folder) return fail_null("utter_check_recording");
    utter_recording r = { .book = book };
    utter_status status = read_options(&r, options, 48000);
    if (status == UTTER_OK) status = open_folder(&r, folder);
    book_folder_close(&r.folder);
    return status;
}

static utter_status prepare(utter_recording *r, const char *folder,
                            const utter_recording_options *options)
{
    TRY(model_require(r->model, UTTER_CAN_SPEAK));
    TRY(read_options(r, options, utter_model_sample_rate(r->model)));
    utter_reader *trial; /* A wrong voice or setting should leave no folder behind. */
    TRY(utter_reader_open(r->model, &r->speech, &trial));
    utter_reader_free(trial);
    TRY(open_folder(r, folder));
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
    TRY(book_folder_locate(&r->folder, name_of(r, r->next, SOUND).text));
    const bool *due = r->plans[r->next].is_due;
    if (due[SOUND]) TRY(utter_writer_open_file(r->folder.path.data, rate, &audio, &r->writer));
    for (int kind = SOUND + 1; kind < FILE_KINDS; kind++) {
        if (!due[kind]) continue;
        TRY(book_folder_locate(&r->folder, name_of(r, r->next, kind).text));
        TRY(utter_subtitles_open(r->folder.path.data, rate, &r->subtitles[kind]));
    }
    return UTTER_OK;
}

static utter_status start_chapter(utter_recording *r)
{
    byte_string text;
    r->facts.chapter = utter_book_chapter_at(r->book, r->next);
    r->samples = 0;
    TRY(utter_book_text(r->book, r->next, &text.data, &text.size));
    utter_speak_options speech = r->speech;
    if (has_due_from(&r->plans[r->next], SOUND + 1)) speech.flags |= UTTER_SPEAK_MARKS;
    TRY(utter_stream_open(r->model, &speech, &r->stream));
    TRY(utter_stream_write(r->stream, text.data, text.size));
    TRY(utter_stream_end(r->stream));
    return open_files(r);
}

static void close_chapter(utter_recording *r)
{
    utter_stream_free(r->stream);
    utter_writer_free(r->writer);
    r->stream = NULL, r->writer = NULL;
    for (int kind = SOUND + 1; kind < FILE_KINDS; kind++) {
        utter_subtitles_free(r->subtitles[kind]);
        r->subtitles[kind] = NULL;
    }
}

/* A second of silence parts it from the next in a player. */
static utter_status finish_chapter(utter_recording *r)
{
    static const float silence[BLOCK];
    const uint32_t rate = utter_model_sample_rate(r->model);
    for (size_t done = 0; r->writer && done < rate; done += BLOCK)
        TRY(utter_writer_write(r->writer, silence, MIN(rate - done, BLOCK)));
    for (int kind = 0; kind < FILE_KINDS; kind++) {
        if (!r->plans[r->next].is_due[kind]) continue;
        output_file *file;
        TRY(kind == SOUND ? writer_end(r->writer, &file)
                          : subtitles_end(r->subtitles[kind], &file));
        TRY(book_folder_put(&r->folder, name_of(r, r->next, kind).text, file,
                            r->plans[r->next].fingerprints[kind],
                            r->samples * 1000 / MAX(rate, 1) + 1000));
    }
    close_chapter(r);
    r->facts.done = r->done_before += r->plans[r->next++].length;
    r->facts.made++;
    if (r->facts.made % DIV_UP(r->count, MOST_PLAYLISTS))
        return UTTER_OK; /* Each lists them all. */
    return book_folder_write_playlist(&r->folder, r->book, r->audio.format, &(bool){ false });
}

static utter_status continue_chapter(utter_recording *r)
{
    float samples[BLOCK];
    size_t count;
    TRY(utter_stream_read(r->stream, samples, BLOCK, &count));
    for (const char *line; (line = utter_stream_warning(r->stream));)
        TRY(warn(r, "", line));
    for (const utter_mark *mark; (mark = utter_stream_mark(r->stream));)
        for (int kind = SOUND + 1; kind < FILE_KINDS; kind++)
            if (r->subtitles[kind]) TRY(utter_subtitles_add(r->subtitles[kind], mark));
    r->samples += count;
    r->facts.samples += count;
    r->facts.done = r->done_before + stream_reach(r->stream);
    if (count == 0) return finish_chapter(r);
    return r->writer ? utter_writer_write(r->writer, samples, count) : UTTER_OK;
}

static utter_status finish_book(utter_recording *r)
{
    bool has_playlist;
    TRY(book_folder_write_playlist(&r->folder, r->book, r->audio.format, &has_playlist));
    if (!has_playlist)
        TRY(warn(r, PLAYLIST_FILE,
                 " is not as utter wrote it, and is kept; delete it to have it written again"));
    /* The old file of a chapter that was left out may yet be taken over. */
    for (int kind = 0; kind < FILE_KINDS && r->facts.made + r->facts.kept == r->count; kind++)
        book_folder_tidy(&r->folder, r->book, r->extensions[kind]);
    TRY(book_folder_save(&r->folder));
    r->facts.chapter = NULL;
    r->facts.is_complete = 1;
    return UTTER_OK;
}

static utter_status step(utter_recording *r)
{
    if (r->stream) return continue_chapter(r);
    while (r->next < r->count && !is_due(&r->plans[r->next]))
        r->next++;
    return r->next < r->count ? start_chapter(r) : finish_book(r);
}

utter_status utter_recording_step(utter_recording *recording, const utter_recording_facts **facts)
{
    if (!recording || !facts) return fail_null("utter_recording_step");
    *facts = &recording->facts;
    TRY(kept_failure(&recording->failure));
    if (recording->has_stepped) buffer_set_size(&recording->warning, 0); /* else it is the plan's */
    recording->has_stepped = true;
    const utter_status status = keep_failure(&recording->failure, step(recording));
    recording->facts.warning = recording->warning.size ? recording->warning.data : NULL;
    return status;
}

void utter_recording_free(utter_recording *recording)
{
    if (!recording) return;
    close_chapter(recording);
    book_folder_close(&recording->folder);
    buffer_free(&recording->warning);
    buffer_free(&recording->author);
    free(recording->plans);
    free(recording);
}
