/* What a recording shares with its layout, which puts the spoken chapters in a folder or a file. */
#ifndef UTTER_BOOK_NARRATION_H
#define UTTER_BOOK_NARRATION_H

#include "audio/files/writer.h"
#include "load/model.h"

#define CHAPTER_PAUSE_MS 1000

/* A chapter's files are its SOUND, and a UTTER_SUBTITLES_* for each kind of subtitles. */
enum { SOUND, FILE_KINDS = UTTER_SUBTITLES_JSON + 1 };

typedef struct {
    uint64_t fingerprints[FILE_KINDS]; /* of all that decides each file's content */
    uint64_t length;                   /* of the spoken text, in bytes */
    bool is_due[FILE_KINDS];           /* The file has yet to be made. */
} chapter_plan;

/* Starts zeroed. */
typedef struct {
    utter_book *book;
    const utter_model *model;              /* NULL while a recording is only checked */
    uint32_t rate;                         /* the model's */
    uint64_t model_checksum, model_sample; /* for fingerprints of version 2, and of version 1 */
    buffer author;                         /* in NFC */
    utter_speak_options speech;
    utter_writer_options audio;
    chapter_plan *plans; /* for each chapter, and a blank one after them */
    size_t count;
    char year[5];
    audio_tags tags; /* the book's, with no title or track */
    utter_recording_facts facts;
    buffer warning;
} narration;

/* Where the chapters go. Each function after open() gets the state that open() made. */
typedef struct {
    /* Makes the checks that need no model, and changes nothing. Close *state even on failure. */
    utter_status (*open)(narration *n, const char *path, const utter_recording_options *options,
                         void **state);
    utter_status (*plan)(void *state); /* fills in the plans of the selected chapters */

    /* For each chapter with a file that is due. *writer stays NULL if the sound is not due. */
    utter_status (*start_chapter)(void *state, size_t index, utter_writer **writer);
    utter_status (*add_mark)(void *state, const utter_mark *mark);
    utter_status (*finish_chapter)(void *state, size_t index, utter_writer *writer,
                                   uint64_t samples);

    /* After the last chapter: called until it sets facts.is_complete. */
    utter_status (*finish_book)(void *state);
    void (*close)(void *state);

    /* Follows each block of a chapter's speech, for a little work on earlier ones. May be NULL. */
    utter_status (*work_beside_chapter)(void *state, size_t index);
} book_layout;

extern const book_layout FOLDER_LAYOUT, ONE_FILE_LAYOUT;
extern const char *const SUBTITLE_EXTENSIONS[FILE_KINDS];

static inline bool is_selected(const narration *n, size_t index)
{
    return utter_book_chapter_at(n->book, index)->is_selected;
}

/* Whether a file of this kind or of a later one is due. */
static inline bool has_due_from(const chapter_plan *plan, int kind)
{
    while (kind < FILE_KINDS && !plan->is_due[kind])
        kind++;
    return kind < FILE_KINDS;
}

/* Adds to the current step's warning: a name, which may be empty, and the rest of a line. */
utter_status narration_warn(narration *n, const char *name, const char *line);

/* Sets the fingerprints and the length. They cover the words as they are spoken, the voice and the
 * format. Manifests store them, so the hashes of both versions must stay. */
utter_status fingerprint_chapter(const narration *n, size_t index, utter_format format,
                                 bool as_version_1, chapter_plan *plan);

#endif
