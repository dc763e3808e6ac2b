/* A book as a folder: a tagged file for each chapter, and a playlist. A chapter is made only if the
 * folder has no file with its fingerprint. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "documents/book.h"
#include "documents/book_folder_v1.h"
#include "documents/subtitles.h"
#include "load/file_identity.h"
#include "tasks/book/narration.h"

enum { MOST_PLAYLISTS = 64 }; /* in a run, since each lists all the chapters */

typedef struct {
    narration *n;
    book_folder folder;
    int asked_subtitles; /* a kind, or 0 */
    bool *is_in_doubt;   /* for each plan: a file that is due may be the user's */
    char track[24];
    utter_subtitles *subtitles[FILE_KINDS]; /* of the current chapter; NULL if not due */
} layout;

static const char *extension_of(const layout *l, int kind)
{
    return kind == SOUND ? format_extension(l->n->audio.format) : SUBTITLE_EXTENSIONS[kind];
}

static file_name name_of(const layout *l, size_t index, int kind)
{
    return chapter_file_name(utter_book_chapter_at(l->n->book, index), extension_of(l, kind));
}

/* They last until the next call. */
static audio_tags tags_of(layout *l, size_t index)
{
    snprintf(l->track, sizeof l->track, "%04zu", index + 1);
    audio_tags tags = l->n->tags;
    tags.values[TAG_TITLE] = utter_book_chapter_at(l->n->book, index)->title;
    tags.values[TAG_TRACK] = l->track;
    return tags;
}

static bool is_asked(const layout *l, int kind)
{
    return kind == SOUND || kind == l->asked_subtitles;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status check_options(narration *n, const utter_recording_options *options)
{
    if (n->audio.format == UTTER_FORMAT_AUTO) n->audio.format = UTTER_FORMAT_MP3;
    if (n->audio.format == UTTER_FORMAT_PCM || format_needs_ffmpeg(n->audio.format))
        return fail(UTTER_EINVAL, "a folder's chapters are files with tags; ask for mp3, opus, "
                                  "flac or wav, or name one file such as book.m4b");
    if (options->subtitles_file)
        return fail(UTTER_EINVAL, "each chapter of a folder gets subtitles of its own name; give "
                                  "their kind, and no file");
    return format_choose(&(encoding){ 0 }, "", n->rate, &n->audio);
}

static utter_status open_layout(narration *n, const char *path,
                                const utter_recording_options *options, void **state)
{
    TRY(check_options(n, options));
    layout *l = *state = calloc(1, sizeof *l);
    if (!l) return fail_memory();
    l->n = n;
    l->asked_subtitles = (int)options->subtitles;

    bool may_be_same_book = false;
    TRY(book_folder_open(&l->folder, path));
    if (l->folder.version == 1) TRY(book_folder_upgrade(&l->folder, n->book, &may_be_same_book));
    TRY(book_folder_assign(&l->folder, n->book, may_be_same_book));
    l->folder.cover_size = n->tags.cover.size;
    l->folder.cover_checksum = HASH_START;
    hash_bytes(&l->folder.cover_checksum, n->tags.cover.data, n->tags.cover.size);
    for (size_t i = 0; i < n->count; i++)
        for (int kind = 0; kind < FILE_KINDS && is_selected(n, i); kind++) {
            const file_name name = name_of(l, i, kind);
            if (is_asked(l, kind) && !book_folder_lists(&l->folder, name.text))
                TRY(book_folder_require_room(&l->folder, name.text));
        }
    return UTTER_OK;
}

static void close_subtitles(layout *l)
{
    for (int kind = SOUND + 1; kind < FILE_KINDS; kind++) {
        utter_subtitles_free(l->subtitles[kind]);
        l->subtitles[kind] = NULL;
    }
}

static void close_layout(void *state)
{
    layout *l = state;
    close_subtitles(l);
    book_folder_close(&l->folder);
    free(l->is_in_doubt);
    free(l);
}

/* ---- Planning -------------------------------------------------------------------------------- */

static utter_status prove_folder(const layout *l)
{
    utter_book book = book_by_files(l->n->book);
    narration then = *l->n, *n = &then;
    then.book = &book;
    then.count = chapter_count(&book);
    uint64_t *fingerprints = calloc(n->count + 1, sizeof *fingerprints);
    utter_status status = fingerprints ? UTTER_OK : fail_memory();
    for (size_t i = 0; status == UTTER_OK && i < n->count; i++) {
        chapter_plan old = { 0 };
        const span html = chapter_at(&book, i)->html;
        if (html.start < html.end)
            status = fingerprint_chapter(n, i, l->folder.unproven, true, &old);
        fingerprints[i] = old.fingerprints[SOUND];
    }
    if (status == UTTER_OK) status = book_folder_prove(&l->folder, &book, fingerprints);
    free(fingerprints);
    return status;
}

/* A file that version 1 made keeps its fingerprint. But then a model that sets its own pace fell
 * short of any speed other than 1, and a book should not mix the two. */
static utter_status allow_version_1(const layout *l, size_t index)
{
    const narration *n = l->n;
    if (n->speech.speed != 0 && n->speech.speed != 1 && n->model->speech->fastest_pace > 0)
        return UTTER_OK;
    chapter_plan old;
    TRY(fingerprint_chapter(n, index, n->audio.format, true, &old));
    for (int kind = 0; kind < FILE_KINDS; kind++) {
        uint64_t *fingerprint = &n->plans[index].fingerprints[kind];
        if (!book_folder_has(&l->folder, name_of(l, index, kind).text, *fingerprint) &&
            *book_folder_find(&l->folder, old.fingerprints[kind]).text)
            *fingerprint = old.fingerprints[kind];
    }
    return UTTER_OK;
}

/* Subtitles from an earlier run follow their chapter, although they were not asked for this time:
 * they would have the wrong times beside new sound. Those that the user has changed stay. */
static bool follows_sound(const layout *l, size_t index, int kind)
{
    const book_folder *f = &l->folder;
    const chapter_plan *plan = &l->n->plans[index];
    const file_name name = name_of(l, index, kind);
    const file_name moved = book_folder_find(f, plan->fingerprints[kind]);
    const bool has_moved = *moved.text && book_folder_may_replace(f, moved.text);
    return plan->is_due[SOUND] && (has_moved || book_folder_lists(f, name.text)) &&
           book_folder_may_replace(f, name.text);
}

static utter_status plan_chapter(layout *l, size_t index)
{
    narration *n = l->n;
    const book_folder *f = &l->folder;
    chapter_plan *plan = &n->plans[index];
    TRY(fingerprint_chapter(n, index, n->audio.format, false, plan));
    if (f->was_upgraded) TRY(allow_version_1(l, index));
    for (int kind = 0; kind < FILE_KINDS; kind++) {
        const file_name name = name_of(l, index, kind);
        plan->is_due[kind] = !book_folder_has(f, name.text, plan->fingerprints[kind]) &&
                             (is_asked(l, kind) || follows_sound(l, index, kind));
        if (plan->is_due[kind] && book_folder_doubts(f, name.text))
            l->is_in_doubt[index] = true;
        else if (plan->is_due[kind])
            TRY(book_folder_require_room(f, name.text));
        else if (kind == SOUND && !n->warning.size && book_folder_is_cut_short(f, name.text))
            TRY(narration_warn(
                n, name.text,
                " is shorter than utter made it, and is kept; delete it to have it made again"));
    }
    return UTTER_OK;
}

/* Names the chapters all at once, as in "1-3, 7". */
static utter_status refuse_chapters_in_doubt(const layout *l)
{
    buffer list = { 0 };
    utter_status status = UTTER_OK;
    for (size_t i = 0; status == UTTER_OK && i < l->n->count; i++) {
        if (!l->is_in_doubt[i]) continue;
        if (i == 0 || !l->is_in_doubt[i - 1])
            status = buffer_printf(&list, "%s%zu", list.size ? ", " : "", i + 1);
        else if (!l->is_in_doubt[i + 1])
            status = buffer_printf(&list, "-%zu", i + 1);
    }
    if (status == UTTER_OK && list.size)
        status = fail(UTTER_EINVAL,
                      "in %s, files of chapter%s %s would be replaced, but they were edited or "
                      "copied after an earlier release wrote them; move or delete them, or choose "
                      "another folder",
                      l->folder.directory, strpbrk(list.data, ",-") ? "s" : "", list.data);
    buffer_free(&list);
    return status;
}

/* Only a run of the whole book deletes files. */
static bool is_whole_book(const narration *n)
{
    for (size_t i = 0; i < n->count; i++)
        if (!is_selected(n, i) && !chapter_at(n->book, i)->facts.left_out) return false;
    return true;
}

static utter_status check_loss(const layout *l)
{
    const narration *n = l->n;
    uint64_t *fingerprints = calloc(n->count + 1, sizeof *fingerprints);
    if (!fingerprints) return fail_memory();
    for (size_t i = 0; i < n->count; i++)
        fingerprints[i] = n->plans[i].fingerprints[SOUND];
    const utter_status status =
        book_folder_check_loss(&l->folder, n->book, extension_of(l, SOUND), fingerprints);
    free(fingerprints);
    return status;
}

/* Takes over the files of a chapter that had another number, unless the user has changed them. */
static utter_status reuse(layout *l, size_t index, bool only_from_below)
{
    chapter_plan *plan = &l->n->plans[index];
    const audio_tags tags = tags_of(l, index);
    for (int kind = 0; kind < FILE_KINDS; kind++) {
        if (!plan->is_due[kind]) continue;
        const file_name old = book_folder_find(&l->folder, plan->fingerprints[kind]);
        if (!*old.text || (only_from_below && strtoul(old.text, NULL, 10) > index) ||
            !book_folder_may_replace(&l->folder, old.text))
            continue;
        TRY(book_folder_copy(&l->folder, old.text, name_of(l, index, kind).text, &tags));
        plan->is_due[kind] = false;
    }
    return UTTER_OK;
}

/* A chapter that is kept gets the book's present cover, unless the user has changed the file. */
static utter_status renew_cover(layout *l, size_t index)
{
    const file_name name = name_of(l, index, SOUND);
    if (!is_selected(l->n, index) || l->n->plans[index].is_due[SOUND] ||
        !book_folder_lacks_cover(&l->folder, name.text) ||
        !book_folder_may_replace(&l->folder, name.text))
        return UTTER_OK;
    const audio_tags tags = tags_of(l, index);
    return book_folder_copy(&l->folder, name.text, name.text, &tags);
}

/* The folder is not changed until all that could refuse it has been tried. */
static utter_status plan_book(void *state)
{
    layout *l = state;
    narration *n = l->n;
    if (!(l->is_in_doubt = calloc(n->count + 1, sizeof *l->is_in_doubt))) return fail_memory();
    if (l->folder.was_upgraded) TRY(held_files_sample(&n->model->held, &n->model_sample));
    n->model_sample += n->model->asked_precision;
    if (l->folder.unproven) TRY(prove_folder(l));
    for (size_t i = 0; i < n->count; i++)
        if (is_selected(n, i)) TRY(plan_chapter(l, i));
    TRY(refuse_chapters_in_doubt(l));
    if (is_whole_book(n)) TRY(check_loss(l));
    TRY(book_folder_save(&l->folder));

    /* In the order of memmove(), since chapters of one title take each other's names. */
    for (size_t i = n->count; i-- > 0;)
        TRY(reuse(l, i, true));
    for (size_t i = 0; i < n->count; i++) {
        TRY(reuse(l, i, false));
        TRY(renew_cover(l, i));
    }
    return UTTER_OK;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static utter_status start_chapter(void *state, size_t index, utter_writer **writer)
{
    layout *l = state;
    const chapter_plan *plan = &l->n->plans[index];
    const audio_tags tags = tags_of(l, index);
    utter_writer_options audio = l->n->audio;
    audio.seed = plan->fingerprints[SOUND];
    for (int kind = 0; kind < FILE_KINDS; kind++) {
        if (!plan->is_due[kind]) continue;
        TRY(book_folder_locate(&l->folder, name_of(l, index, kind).text));
        const char *path = l->folder.path.data;
        TRY(kind == SOUND ? writer_open_tagged(path, l->n->rate, &audio, &tags, writer)
                          : utter_subtitles_open(path, l->n->rate, &l->subtitles[kind]));
    }
    return UTTER_OK;
}

static utter_status add_mark(void *state, const utter_mark *mark)
{
    const layout *l = state;
    for (int kind = SOUND + 1; kind < FILE_KINDS; kind++)
        if (l->subtitles[kind]) TRY(utter_subtitles_add(l->subtitles[kind], mark));
    return UTTER_OK;
}

/* A pause parts the chapter from the next in a player. */
static utter_status finish_chapter(void *state, size_t index, utter_writer *writer,
                                   uint64_t samples)
{
    layout *l = state;
    const narration *n = l->n;
    const chapter_plan *plan = &n->plans[index];
    if (writer) TRY(writer_write_silence(writer, (size_t)n->rate * CHAPTER_PAUSE_MS / 1000));
    for (int kind = 0; kind < FILE_KINDS; kind++) {
        if (!plan->is_due[kind]) continue;
        output_file *file;
        TRY(kind == SOUND ? writer_end(writer, &file) : subtitles_end(l->subtitles[kind], &file));
        TRY(book_folder_put(&l->folder, name_of(l, index, kind).text, file,
                            plan->fingerprints[kind], samples * 1000 / n->rate + CHAPTER_PAUSE_MS));
    }
    close_subtitles(l);
    if ((n->facts.made + 1) % DIV_UP(n->count, MOST_PLAYLISTS)) return UTTER_OK;
    return book_folder_write_playlist(&l->folder, n->book, n->audio.format, &(bool){ false });
}

static utter_status finish_book(void *state)
{
    layout *l = state;
    narration *n = l->n;
    bool has_playlist;
    TRY(book_folder_write_playlist(&l->folder, n->book, n->audio.format, &has_playlist));
    if (!has_playlist)
        TRY(narration_warn(
            n, PLAYLIST_FILE,
            " is not as utter wrote it, and is kept; delete it to have it written again"));
    /* The old file of a chapter that was not selected may yet be taken over. */
    for (int kind = 0; kind < FILE_KINDS && is_whole_book(n); kind++)
        book_folder_tidy(&l->folder, n->book, extension_of(l, kind));
    TRY(book_folder_save(&l->folder));
    n->facts.is_complete = 1;
    return UTTER_OK;
}

const book_layout FOLDER_LAYOUT = { open_layout,    plan_book,   start_chapter, add_mark,
                                    finish_chapter, finish_book, close_layout,  NULL };
