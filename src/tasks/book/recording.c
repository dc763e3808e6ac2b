/* utter_recording: speaks those chapters of a book that its layout does not have yet. */
#include <stdlib.h>
#include <string.h>

#include "documents/book.h"
#include "load/file_identity.h"
#include "tasks/book/narration.h"
#include "tasks/speech/reader.h"
#include "text/unicode.h"

#define USUAL_LOUDNESS (-19.0f) /* of spoken programmes in mono */

enum { BLOCK = 8192 };

struct utter_recording {
    narration narration;
    const book_layout *layout;
    void *layout_state;
    first_failure failure;
    bool has_stepped;

    size_t current;       /* the chapter's index */
    uint64_t done_before; /* the chapter, as facts.done counts */
    uint64_t samples;     /* of the chapter so far */
    utter_stream *stream; /* NULL between chapters */
    utter_writer *writer; /* NULL if the chapter's sound is not due */
};

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status read_options(narration *n, const utter_recording_options *o)
{
    TRY(options_read(&n->speech, sizeof n->speech, o->speech, "utter_speak_options"));
    TRY(options_read(&n->audio, sizeof n->audio, o->audio, "utter_writer_options"));
    if (o->subtitles > UTTER_SUBTITLES_JSON || o->flags & ~(uint64_t)UTTER_RECORD_ONE_FILE)
        return fail_flag();
    if (n->speech.codes_file || n->audio.channels > 1)
        return fail(UTTER_EINVAL,
                    "a book's chapters are mono sound; ask for one channel, and no codes");
    n->speech.size = sizeof n->speech;
    n->speech.markup = UTTER_MARKUP_HTML;
    n->speech.flags |= UTTER_SPEAK_SEEDED | UTTER_SPEAK_PATIENT;
    n->audio.size = sizeof n->audio;
    n->audio.tags = NULL;
    if (n->audio.loudness == 0) n->audio.loudness = USUAL_LOUDNESS;
    return UTTER_OK;
}

static utter_status describe_book(narration *n)
{
    const utter_book *b = n->book;
    if (strspn(buffer_text(&b->date), "0123456789") >= 4) memcpy(n->year, b->date.data, 4);
    n->tags = (audio_tags){ .values = { [TAG_ARTIST] = utter_book_author(b),
                                        [TAG_ALBUM] = utter_book_title(b),
                                        [TAG_GENRE] = "Audiobook",
                                        [TAG_DATE] = n->year,
                                        [TAG_PUBLISHER] = b->publisher.data,
                                        [TAG_COMMENT] = b->description.data } };
    if (b->cover.size > MOST_COVER_BYTES)
        return narration_warn(n, "", "the cover is left out, since it has over 15 MiB");
    n->tags.cover = (byte_string){ b->cover.data, b->cover.size };
    n->tags.cover_type = b->cover_type;
    return UTTER_OK;
}

/* A wrong voice or setting should leave no folder behind. */
static utter_status try_speech(const narration *n)
{
    utter_reader *reader;
    TRY(utter_reader_open(n->model, &n->speech, &reader));
    utter_reader_free(reader);
    return UTTER_OK;
}

static utter_status plan(utter_recording *r)
{
    narration *n = &r->narration;
    if (!(n->plans = calloc(n->count + 1, sizeof *n->plans))) return fail_memory();
    TRY(unicode_compose(utter_book_author(n->book), &n->author));
    n->model_checksum = n->model->asked_precision + n->model->speech->defaults_hash;
    TRY(held_files_checksum(&n->model->held, &n->model_checksum));
    TRY(r->layout->plan(r->layout_state));
    for (size_t i = 0; i < n->count; i++) {
        const bool is_due = has_due_from(&n->plans[i], SOUND);
        n->facts.kept += is_selected(n, i) && !is_due;
        n->facts.total += is_due ? n->plans[i].length : 0;
    }
    return UTTER_OK;
}

static utter_status prepare(utter_recording *r, const char *path,
                            const utter_recording_options *given)
{
    narration *n = &r->narration;
    utter_recording_options options;
    if (n->model) TRY(model_require(n->model, UTTER_CAN_SPEAK));
    TRY(options_read(&options, sizeof options, given, "utter_recording_options"));
    TRY(read_options(n, &options));
    if (n->model) TRY(try_speech(n));
    n->rate = n->model ? utter_model_sample_rate(n->model) : 48000;
    while (utter_book_chapter_at(n->book, n->count))
        n->count++;
    TRY(describe_book(n));
    r->layout = options.flags & UTTER_RECORD_ONE_FILE ? &ONE_FILE_LAYOUT : &FOLDER_LAYOUT;
    TRY(r->layout->open(n, path, &options, &r->layout_state));
    return n->model ? plan(r) : UTTER_OK;
}

/* With no model it stops after the checks. */
static utter_status open_recording(const utter_model *model, utter_book *book, const char *path,
                                   const utter_recording_options *options, utter_recording **out)
{
    utter_recording *r = calloc(1, sizeof *r);
    if (!r) return fail_memory();
    r->narration.book = book;
    r->narration.model = model;
    const utter_status status = prepare(r, path, options);
    if (status == UTTER_OK && out)
        *out = r;
    else
        utter_recording_free(r);
    return status;
}

utter_status utter_check_recording(utter_book *book, const char *path,
                                   const utter_recording_options *options)
{
    if (!book || !path) return fail_null("utter_check_recording");
    return open_recording(NULL, book, path, options, NULL);
}

utter_status utter_recording_open(const utter_model *model, utter_book *book, const char *path,
                                  const utter_recording_options *options, utter_recording **out)
{
    if (out) *out = NULL;
    if (!model || !book || !path || !out) return fail_null("utter_recording_open");
    return open_recording(model, book, path, options, out);
}

/* ---- Speaking -------------------------------------------------------------------------------- */

static utter_status start_chapter(utter_recording *r)
{
    narration *n = &r->narration;
    byte_string text;
    n->facts.chapter = utter_book_chapter_at(n->book, r->current);
    r->samples = 0;
    TRY(utter_book_text(n->book, r->current, &text.data, &text.size));
    utter_speak_options speech = n->speech;
    if (has_due_from(&n->plans[r->current], SOUND + 1)) speech.flags |= UTTER_SPEAK_MARKS;
    TRY(utter_stream_open(n->model, &speech, &r->stream));
    TRY(utter_stream_write(r->stream, text.data, text.size));
    TRY(utter_stream_end(r->stream));
    return r->layout->start_chapter(r->layout_state, r->current, &r->writer);
}

static void close_chapter(utter_recording *r)
{
    utter_stream_free(r->stream);
    utter_writer_free(r->writer);
    r->stream = NULL, r->writer = NULL;
}

static utter_status finish_chapter(utter_recording *r)
{
    narration *n = &r->narration;
    TRY(r->layout->finish_chapter(r->layout_state, r->current, r->writer, r->samples));
    close_chapter(r);
    n->facts.done = r->done_before += n->plans[r->current++].length;
    n->facts.made++;
    return UTTER_OK;
}

static utter_status continue_chapter(utter_recording *r)
{
    narration *n = &r->narration;
    float samples[BLOCK];
    size_t count;
    TRY(utter_stream_read(r->stream, samples, BLOCK, &count));
    for (const char *line; (line = utter_stream_warning(r->stream));)
        TRY(narration_warn(n, "", line));
    for (const utter_mark *mark; (mark = utter_stream_mark(r->stream));)
        TRY(r->layout->add_mark(r->layout_state, mark));
    r->samples += count;
    n->facts.samples += count;
    n->facts.done = r->done_before + stream_reach(r->stream);
    if (count == 0) return finish_chapter(r);
    if (r->writer) TRY(utter_writer_write(r->writer, samples, count));
    if (!r->layout->work_beside_chapter) return UTTER_OK;
    return r->layout->work_beside_chapter(r->layout_state, r->current);
}

static utter_status step(utter_recording *r)
{
    narration *n = &r->narration;
    if (r->stream) return continue_chapter(r);
    while (r->current < n->count && !has_due_from(&n->plans[r->current], SOUND))
        r->current++;
    if (r->current < n->count) return start_chapter(r);
    n->facts.chapter = NULL;
    return n->facts.is_complete ? UTTER_OK : r->layout->finish_book(r->layout_state);
}

utter_status utter_recording_step(utter_recording *recording, const utter_recording_facts **facts)
{
    if (!recording || !facts) return fail_null("utter_recording_step");
    narration *n = &recording->narration;
    *facts = &n->facts;
    TRY(kept_failure(&recording->failure));
    if (recording->has_stepped) buffer_set_size(&n->warning, 0); /* The first has the plan's. */
    recording->has_stepped = true;
    const utter_status status = keep_failure(&recording->failure, step(recording));
    n->facts.warning = n->warning.size ? n->warning.data : NULL;
    return status;
}

void utter_recording_free(utter_recording *recording)
{
    if (!recording) return;
    narration *n = &recording->narration;
    close_chapter(recording);
    if (recording->layout_state) recording->layout->close(recording->layout_state);
    buffer_free(&n->warning);
    buffer_free(&n->author);
    free(n->plans);
    free(recording);
}
