/* A book as one file with chapter marks.
 *
 * Each spoken chapter waits as a "part" in the folder FILE.parts: raw samples at the file's rate
 * and loudness, and its marks if subtitles are wanted. A part is named by its fingerprint and gets
 * that name only when whole, so a later run needs no manifest to find what is done. The parts pass
 * through one encoder, and are deleted at the end.
 *
 * A slow encoder takes each part while later chapters are spoken. It writes a "draft" with no tags,
 * since the chapters' times are not known yet, and the file is a tagged copy. Each run starts the
 * draft anew, so a stop changes no byte. Other formats are written at the end, with their tags. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/input_file.h"
#include "documents/book_folder.h"
#include "documents/subtitles.h"
#include "tasks/book/narration.h"

/* A part's marks are utter_mark structs, each followed by its text and a zero. */
enum { MARKS = UTTER_SUBTITLES_JSON };
static const char *const PART_EXTENSIONS[FILE_KINDS] = { [SOUND] = ".pcm", [MARKS] = ".marks" };
enum { FINGERPRINT_DIGITS = 16, BLOCK = 8192, BLOCKS_IN_A_STEP = 16 };
enum { BLOCKS_BESIDE_SPEECH = 2 }; /* for each block of speech, so that the draft catches up */
#define DRAFT_NAME "0000000000000000.draft"

/* A chapter's mark comes this long before its first sample above -46 dB. */
enum { LEAD_MS = 15 };
#define FIRST_SOUND 0.005f

typedef struct {
    size_t index;   /* in the book */
    uint64_t start; /* in the file, in frames */
} placement;

typedef struct {
    input_file *file;
    uint64_t position; /* in frames */
} part_reader;

typedef struct {
    narration *n;
    char *path, *subtitles_path, *parts_folder;
    char *draft_path; /* NULL for a format that needs no draft */
    int lock;         /* the folder's descriptor, plus 1 */
    uint32_t rate;    /* of the file and the parts */
    buffer part_path;
    buffer marks; /* of the chapter that is being spoken or joined */

    placement *placements; /* for each selected chapter */
    chapter_mark *chapters;
    size_t count;
    uint64_t skipped; /* frames of silence before the book's first sound */

    size_t joining;   /* the index of the first chapter that the writer does not have whole */
    part_reader part; /* that chapter's, once its joining has begun */
    bool has_joined;  /* any chapter */
    utter_writer *writer;
    utter_subtitles *subtitles;
} layout;

static utter_status locate_part(layout *l, size_t index, int kind)
{
    buffer_set_size(&l->part_path, 0);
    return buffer_printf(&l->part_path, "%s/%0*" PRIx64 "%s", l->parts_folder, FINGERPRINT_DIGITS,
                         l->n->plans[index].fingerprints[kind], PART_EXTENSIONS[kind]);
}

static audio_tags tags_of_book(const layout *l)
{
    audio_tags tags = l->n->tags;
    tags.values[TAG_TITLE] = tags.values[TAG_ALBUM];
    tags.chapters = l->chapters;
    tags.chapter_count = l->count;
    return tags;
}

/* The first selected chapter from `index` on, or else the number of chapters. */
static size_t next_selected(const narration *n, size_t index)
{
    while (index < n->count && !is_selected(n, index))
        index++;
    return index;
}

static utter_status open_writer(const layout *l, bool is_draft, utter_writer **out)
{
    const narration *n = l->n;
    const audio_tags tags = is_draft ? (audio_tags){ 0 } : tags_of_book(l);
    utter_writer_options audio = n->audio;
    audio.loudness = 0; /* The parts have it. */
    audio.seed = n->plans[next_selected(n, 0)].fingerprints[SOUND];
    return writer_open_tagged(is_draft ? l->draft_path : l->path, l->rate, &audio, &tags, out);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static utter_status choose_format(layout *l)
{
    narration *n = l->n;
    utter_writer *trial;
    TRY(utter_writer_open_file(output_file_path_to_try(l->path), n->rate, &n->audio, &trial));
    const encoding *e = writer_encoding(trial);
    const bool is_stream = destination_is_stream(&e->to);
    n->audio.format = e->format;
    l->rate = e->rate;
    utter_writer_free(trial);
    if (!is_stream) return UTTER_OK;
    return fail(UTTER_EINVAL, "%s is a pipe or a device, which cannot be resumed; name a file",
                l->path);
}

static utter_status open_layout(narration *n, const char *path,
                                const utter_recording_options *options, void **state)
{
    if (options->subtitles)
        return fail(UTTER_EINVAL, "a book in one file has one file of subtitles; give its path as "
                                  "subtitles_file, and no kind");
    layout *l = *state = calloc(1, sizeof *l);
    if (!l) return fail_memory();
    l->n = n;
    l->path = strdup(path);
    l->parts_folder = string_printf("%s.parts", path);
    l->subtitles_path = options->subtitles_file ? strdup(options->subtitles_file) : NULL;
    if (!l->path || !l->parts_folder || (options->subtitles_file && !l->subtitles_path))
        return fail_memory();
    TRY(choose_format(l));
    const utter_format format = n->audio.format;
    if (format == UTTER_FORMAT_MP3 || format == UTTER_FORMAT_OPUS || format == UTTER_FORMAT_M4A)
        if (!(l->draft_path = string_printf("%s/" DRAFT_NAME, l->parts_folder)))
            return fail_memory();
    if (l->subtitles_path) TRY(subtitles_try(l->subtitles_path));
    return folder_make_and_lock(l->parts_folder, &l->lock, &(bool){ false });
}

static void close_layout(void *state)
{
    layout *l = state;
    utter_writer_free(l->writer);
    utter_subtitles_free(l->subtitles);
    input_file_free(l->part.file);
    if (l->lock) {
        rmdir(l->parts_folder); /* only if it is empty */
        close(l->lock - 1);
    }
    buffer_free(&l->part_path);
    buffer_free(&l->marks);
    free(l->placements);
    free(l->chapters);
    free(l->path);
    free(l->subtitles_path);
    free(l->parts_folder);
    free(l->draft_path);
    free(l);
}

/* Encodes an empty book, and keeps nothing. */
static utter_status try_encoder(const layout *l)
{
    utter_writer *trial;
    TRY(open_writer(l, false, &trial));
    const utter_status status = writer_end(trial, &(output_file *){ NULL });
    utter_writer_free(trial);
    return status;
}

/* FFmpeg decodes the cover, and a fault there or in FFmpeg should not show only after hours. */
static utter_status try_ffmpeg(layout *l)
{
    const utter_status status = try_encoder(l);
    if (status != UTTER_EIO || !l->n->tags.cover.size) return status;
    l->n->tags.cover.size = 0;
    TRY(try_encoder(l));
    return narration_warn(l->n, "", "the cover is left out, since its image is damaged");
}

static utter_status plan_book(void *state)
{
    layout *l = state;
    narration *n = l->n;
    if (format_needs_ffmpeg(n->audio.format)) TRY(try_ffmpeg(l));
    for (size_t i = 0; i < n->count; i++) {
        if (!is_selected(n, i)) continue;
        chapter_plan *plan = &n->plans[i];
        TRY(fingerprint_chapter(n, i, UTTER_FORMAT_PCM, false, plan));
        plan->fingerprints[SOUND] += l->rate; /* The format may have chosen it. */
        plan->fingerprints[MARKS] += sizeof(utter_mark);
        TRY(locate_part(l, i, SOUND));
        plan->is_due[SOUND] = access(l->part_path.data, F_OK) != 0;
        TRY(locate_part(l, i, MARKS));
        plan->is_due[MARKS] = l->subtitles_path && access(l->part_path.data, F_OK) != 0;
    }
    return UTTER_OK;
}

/* ---- Writing the parts ----------------------------------------------------------------------- */

static utter_status start_chapter(void *state, size_t index, utter_writer **writer)
{
    layout *l = state;
    buffer_set_size(&l->marks, 0);
    if (!l->n->plans[index].is_due[SOUND]) return UTTER_OK;
    utter_writer_options audio = l->n->audio;
    audio.format = UTTER_FORMAT_PCM;
    audio.output_rate = l->rate;
    TRY(locate_part(l, index, SOUND));
    return utter_writer_open_file(l->part_path.data, l->n->rate, &audio, writer);
}

static utter_status add_mark(void *state, const utter_mark *mark)
{
    layout *l = state;
    utter_mark stored = *mark;
    stored.text = NULL;
    TRY(buffer_append(&l->marks, &stored, sizeof stored));
    return buffer_append(&l->marks, mark->text, strlen(mark->text) + 1);
}

static utter_status finish_chapter(void *state, size_t index, utter_writer *writer,
                                   uint64_t samples)
{
    (void)samples;
    layout *l = state;
    if (writer) TRY(utter_writer_finish(writer));
    if (!l->n->plans[index].is_due[MARKS]) return UTTER_OK;
    output_file *file;
    TRY(locate_part(l, index, MARKS));
    TRY(output_file_open(l->part_path.data, &file));
    utter_status status = output_file_append(file, buffer_text(&l->marks), l->marks.size + 1);
    if (status == UTTER_OK) status = output_file_commit(file);
    output_file_free(file);
    return status;
}

/* ---- Reading them ---------------------------------------------------------------------------- */

static size_t sample_size(const layout *l)
{
    return l->n->audio.sample_format == UTTER_SAMPLE_F32 ? sizeof(float) : sizeof(int16_t);
}

static utter_status open_part(layout *l, size_t index, int kind, part_reader *part)
{
    input_file_free(part->file);
    *part = (part_reader){ 0 };
    TRY(locate_part(l, index, kind));
    return input_file_open(l->part_path.data, NULL, &part->file);
}

/* *count is 0 at the end. */
static utter_status read_part(const layout *l, part_reader *part, float samples[BLOCK],
                              size_t *count)
{
    int16_t rounded[BLOCK];
    const size_t size = sample_size(l);
    *count = input_file_part(part->file, part->position * size, BLOCK * size) / size;
    TRY(input_file_read(part->file, part->position * size,
                        size == sizeof *samples ? (void *)samples : rounded, *count * size));
    for (size_t i = 0; size != sizeof *samples && i < *count; i++)
        samples[i] = (float)rounded[i] / 32768;
    part->position += *count;
    return UTTER_OK;
}

/* The frames of a newly opened part that come before its mark. */
static utter_status measure_opening_silence(const layout *l, part_reader part, uint64_t *frames)
{
    float samples[BLOCK];
    *frames = 0;
    for (size_t count = BLOCK; count;) {
        const uint64_t start = part.position;
        TRY(read_part(l, &part, samples, &count));
        for (size_t i = 0; i < count; i++) {
            if (fabsf(samples[i]) < FIRST_SOUND) continue;
            *frames = start + i - MIN(start + i, l->rate * LEAD_MS / 1000);
            return UTTER_OK;
        }
    }
    return UTTER_OK;
}

/* ---- Their times ----------------------------------------------------------------------------- */

static uint64_t pause_frames(const layout *l)
{
    return (uint64_t)l->rate * CHAPTER_PAUSE_MS / 1000;
}

static uint32_t milliseconds(const layout *l, uint64_t frames)
{
    return (uint32_t)(frames * 1000 / l->rate);
}

/* The first mark of an M4B can only be at 0, so the book's own opening silence is cut. */
static utter_status place_chapters(layout *l, part_reader *part)
{
    const narration *n = l->n;
    l->placements = calloc(n->count + 1, sizeof *l->placements);
    l->chapters = calloc(n->count + 1, sizeof *l->chapters);
    if (!l->placements || !l->chapters) return fail_memory();
    uint64_t position = 0, silence; /* before the cut */
    for (size_t i = 0; i < n->count; i++) {
        if (!is_selected(n, i)) continue;
        TRY(open_part(l, i, SOUND, part));
        TRY(measure_opening_silence(l, *part, &silence));
        if (l->count == 0) l->skipped = silence;
        const uint64_t end = position + part->file->size / sample_size(l);
        chapter_mark *mark = &l->chapters[l->count];
        *mark = (chapter_mark){ utter_book_chapter_at(n->book, i)->title,
                                milliseconds(l, position + silence - l->skipped),
                                milliseconds(l, end - l->skipped) };
        if (l->count) mark[-1].end_ms = mark->start_ms;
        l->placements[l->count++] = (placement){ i, position };
        position = end + pause_frames(l);
    }
    return UTTER_OK;
}

/* From a chapter's samples to the file's, both at the model's rate. */
static uint64_t move_mark(const layout *l, const placement *p, uint64_t sample)
{
    const uint64_t cut = l->skipped * l->n->rate / l->rate;
    sample += p->start * l->n->rate / l->rate;
    return sample - MIN(sample, cut);
}

static utter_status join_marks(layout *l, const placement *p, part_reader *part)
{
    TRY(open_part(l, p->index, MARKS, part));
    const size_t size = (size_t)part->file->size;
    buffer_set_size(&l->marks, 0);
    TRY(buffer_reserve(&l->marks, size));
    TRY(input_file_read(part->file, 0, l->marks.data, size));
    buffer_set_size(&l->marks, size);
    utter_mark mark;
    for (size_t at = 0; at + sizeof mark < l->marks.size;
         at += sizeof mark + strlen(mark.text) + 1) {
        memcpy(&mark, l->marks.data + at, sizeof mark);
        mark.text = l->marks.data + at + sizeof mark;
        mark.start = move_mark(l, p, mark.start);
        mark.end = move_mark(l, p, mark.end);
        TRY(utter_subtitles_add(l->subtitles, &mark));
    }
    return UTTER_OK;
}

/* `part` is for each file in turn. */
static utter_status settle_times(layout *l, part_reader *part)
{
    TRY(place_chapters(l, part));
    if (!l->subtitles_path) return UTTER_OK;
    TRY(utter_subtitles_open(l->subtitles_path, l->n->rate, &l->subtitles));
    for (size_t i = 0; i < l->count; i++)
        TRY(join_marks(l, &l->placements[i], part));
    return UTTER_OK;
}

/* ---- Joining them ---------------------------------------------------------------------------- */

static utter_status start_joining_chapter(layout *l)
{
    TRY(open_part(l, l->joining, SOUND, &l->part));
    if (l->has_joined) return writer_write_silence(l->writer, (size_t)pause_frames(l));
    l->has_joined = true;
    return measure_opening_silence(l, l->part, &l->part.position);
}

/* Gives the writer up to so many blocks, from the chapters before `end`. */
static utter_status join_blocks(layout *l, size_t end, int blocks)
{
    if (!l->writer) TRY(open_writer(l, l->draft_path != NULL, &l->writer));
    while ((l->joining = next_selected(l->n, l->joining)) < end && blocks-- > 0) {
        float samples[BLOCK];
        size_t count;
        if (!l->part.file) TRY(start_joining_chapter(l));
        TRY(read_part(l, &l->part, samples, &count));
        TRY(utter_writer_write(l->writer, samples, count));
        if (count) continue;
        input_file_free(l->part.file);
        l->part.file = NULL;
        l->joining++;
    }
    return UTTER_OK;
}

static utter_status work_beside_chapter(void *state, size_t index)
{
    layout *l = state;
    return l->draft_path ? join_blocks(l, index, BLOCKS_BESIDE_SPEECH) : UTTER_OK;
}

static utter_status copy_draft(const layout *l)
{
    const audio_tags tags = tags_of_book(l);
    output_file *file;
    TRY(output_file_open(l->path, &file));
    utter_status status = audio_copy_with_tags(l->draft_path, l->n->audio.format, &tags, file);
    if (status == UTTER_OK) status = output_file_commit(file);
    output_file_free(file);
    return status;
}

static bool is_part(const char *name)
{
    const char *extension = name + strspn(name, "0123456789abcdef");
    return extension == name + FINGERPRINT_DIGITS &&
           (strcmp(extension, PART_EXTENSIONS[SOUND]) == 0 ||
            strcmp(extension, PART_EXTENSIONS[MARKS]) == 0 || strcmp(name, DRAFT_NAME) == 0);
}

/* Those of runs with other options go too. Any other file is the user's. */
static void delete_parts(const layout *l)
{
    DIR *folder = opendir(l->parts_folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (is_part(entry->d_name) || output_file_is_abandoned(entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder) closedir(folder);
    rmdir(l->parts_folder);
}

static utter_status commit(layout *l)
{
    TRY(utter_writer_finish(l->writer));
    if (l->draft_path) TRY(copy_draft(l));
    if (l->subtitles) TRY(utter_subtitles_finish(l->subtitles));
    delete_parts(l);
    close(l->lock - 1);
    l->lock = 0;
    l->n->facts.is_joining = 0;
    l->n->facts.is_complete = 1;
    return UTTER_OK;
}

static utter_status finish_book(void *state)
{
    layout *l = state;
    narration *n = l->n;
    if (n->facts.is_joining && l->joining == n->count) return commit(l);
    if (!n->facts.is_joining) {
        n->facts.is_joining = 1;
        part_reader part = { 0 };
        const utter_status status = settle_times(l, &part);
        input_file_free(part.file);
        TRY(status);
    }
    n->facts.chapter = utter_book_chapter_at(n->book, next_selected(n, l->joining));
    return join_blocks(l, n->count, BLOCKS_IN_A_STEP);
}

const book_layout ONE_FILE_LAYOUT = { open_layout,  plan_book,          start_chapter,
                                      add_mark,     finish_chapter,     finish_book,
                                      close_layout, work_beside_chapter };
