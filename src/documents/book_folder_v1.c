#include "documents/book_folder_v1.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "audio/files/encoding.h"
#include "audio/files/reader.h"
#include "documents/book.h"
#include "documents/markup.h"
#include "text/unicode.h"

enum { CLOCK_STEP = 2, PAUSE_MS = 1000 }; /* FAT's, in seconds; after each chapter */
enum { FEWEST_FITTING_CHAPTERS = 4, NEARBY_FILES = 3 };
#define PACE_TOLERANCE 0.15

/* ---- Which files are untouched --------------------------------------------------------------- */

static bool is_name_of(const char *name, const char *title)
{
    const utter_chapter c = { title, .number = (uint32_t)strtoul(name, NULL, 10) };
    const char *extension = strrchr(name, '.');
    return extension && strcmp(name, chapter_file_name(&c, extension).text) == 0;
}

/* Whether the tags are those that utter gave, but for the artist, which the manifest lacks. */
static bool has_own_tags(const char *path, const char *album, tag_texts *tags)
{
    const char *name = base_name(path);
    return tags_of_file(path, tags) && strcmp(tags->values[TAG_ALBUM], album) == 0 &&
           is_name_of(name, tags->values[TAG_TITLE]) &&
           strtoul(tags->values[TAG_TRACK], NULL, 10) == strtoul(name, NULL, 10);
}

static bool is_own_playlist(FILE *file, const char *title)
{
    char lines[2][2 * LONGEST_TAG], heading[sizeof *lines];
    const size_t size = (size_t)snprintf(heading, sizeof heading, PLAYLIST_HEADING, title);
    if (size >= sizeof heading || fread(lines[0], 1, size, file) != size ||
        memcmp(lines[0], heading, size) != 0)
        return false;
    for (unsigned long last = 0; fgets(lines[0], sizeof *lines, file);) {
        const char *comma = strchr(lines[0], ',');
        if (!comma || !fgets(lines[1], sizeof *lines, file)) return false;
        lines[1][strcspn(lines[1], "\n")] = '\0';
        const unsigned long number = strtoul(lines[1], NULL, 10);
        if (strncmp(lines[0], "#EXTINF:", 8) != 0 || !is_name_of(lines[1], comma + 1) ||
            number <= last)
            return false;
        last = number;
    }
    return true;
}

static utter_status upgrade_playlist(book_folder *f, const char *title)
{
    TRY(book_folder_locate(f, PLAYLIST_FILE));
    struct stat info;
    FILE *file = lstat(f->path.data, &info) == 0 && S_ISREG(info.st_mode)
                     ? fopen(f->path.data, "rbe")
                     : NULL;
    const bool is_ours = file && is_own_playlist(file, title);
    if (file) fclose(file);
    return is_ours ? book_folder_adopt(f, PLAYLIST_FILE) : UTTER_OK;
}

utter_status book_folder_upgrade(book_folder *f, const utter_book *book, bool *may_be_same_book)
{
    const char *title = book_folder_title(f);
    struct stat manifest, file;
    TRY(book_folder_locate(f, MANIFEST_FILE));
    if (stat(f->path.data, &manifest) != 0) return output_failure(f->path.data, errno);
    size_t by_author = 0, by_others = 0;
    const char *name;
    const json_t *entry;
    json_object_foreach(f->files, name, entry) {
        TRY(book_folder_locate(f, name));
        if (chapter_format(name) && !f->unproven) f->unproven = chapter_format(name);
        if (stat(f->path.data, &file) != 0 || !S_ISREG(file.st_mode) ||
            file.st_size != json_integer_value(json_object_get(entry, "bytes")))
            continue;
        if (chapter_format(name)) {
            tag_texts tags;
            TRY(audio_files_require("read", f->path.data));
            if (!has_own_tags(f->path.data, title, &tags)) continue;
            const bool agrees = unicode_spells(tags.values[TAG_ARTIST], utter_book_author(book));
            ++*(agrees ? &by_author : &by_others);
            if (!agrees) continue;
        }
        if (file.st_mtime <= manifest.st_mtime + CLOCK_STEP) TRY(book_folder_adopt(f, name));
    }
    *may_be_same_book = unicode_spells(title, utter_book_title(book)) && (by_author || !by_others);
    return upgrade_playlist(f, title);
}

/* ---- Whether the chapters are this book's ---------------------------------------------------- */

static double speech_time(const book_folder *f, const char *name)
{
    const json_t *entry = json_object_get(f->files, name);
    return entry ? fmax(1, json_number_value(json_object_get(entry, "milliseconds")) - PAUSE_MS)
                 : 0;
}

typedef struct {
    double time, bytes; /* of a chapter's speech in the folder, and of its text in the book */
} chapter_lengths;

static utter_status count_text(const utter_book *book, size_t index, double *bytes)
{
    const span html = chapter_at(book, index)->html;
    script text = { 0 };
    const utter_status status =
        html_read((byte_string){ book->html.data + html.start, html.end - html.start }, 0, &text);
    const char *p = buffer_text(&text.text);
    for (*bytes = 0; *p; p++)
        *bytes += (uint8_t)*p > ' ';
    script_free(&text);
    return status;
}

/* Appends the lengths of each chapter whose title is that of one of the next few files. Numbers may
 * differ, since version 1 passed over other pages than this one does. */
static utter_status pair_chapters(const book_folder *f, const utter_book *book, buffer *pairs)
{
    uint32_t last = 0;
    for (size_t i = 0; i < chapter_count(book); i++) {
        const book_chapter *c = chapter_at(book, i);
        utter_chapter facts = { c->title, .number = last };
        chapter_lengths pair = { 0 };
        while (pair.time == 0 && facts.number++ < last + NEARBY_FILES)
            pair.time =
                speech_time(f, chapter_file_name(&facts, format_extension(f->unproven)).text);
        if (pair.time > 0 && c->html.start < c->html.end) TRY(count_text(book, i, &pair.bytes));
        if (pair.bytes == 0) continue;
        last = facts.number;
        TRY(buffer_append(pairs, &pair, sizeof pair));
    }
    return UTTER_OK;
}

/* The time of the chapters whose speech is as long as their text predicts, at the pace of them all.
 * A few chapters, or chapters of one length, would fit another book too, and give 0. */
static double time_in_proportion(const chapter_lengths *pairs, size_t count)
{
    double time = 0, bytes = 0, fitting = 0, shortest = INFINITY, longest = 0;
    for (size_t i = 0; i < count; i++)
        time += pairs[i].time, bytes += pairs[i].bytes;
    size_t fits = 0;
    for (size_t i = 0; i < count; i++) {
        if (fabs(pairs[i].time / pairs[i].bytes * bytes / time - 1) > PACE_TOLERANCE) continue;
        fits++;
        fitting += pairs[i].time;
        shortest = fmin(shortest, pairs[i].time);
        longest = fmax(longest, pairs[i].time);
    }
    return fits >= FEWEST_FITTING_CHAPTERS && longest > 1.5 * shortest ? fitting : 0;
}

/* Fingerprints are of the spoken words, so a better reading of the same text changes them. Then the
 * chapters' titles and lengths must agree, in nearly all of the folder. */
utter_status book_folder_prove(const book_folder *f, const utter_book *book,
                               const uint64_t *fingerprints)
{
    double total = 0, proven = 0;
    const char *name;
    const json_t *entry;
    json_object_foreach(f->files, name, entry)
        if (chapter_format(name) == f->unproven) total += speech_time(f, name);
    for (size_t i = 0; i < chapter_count(book); i++)
        proven += speech_time(f, book_folder_find(f, fingerprints[i]).text);
    if (proven >= total / 2) return UTTER_OK;

    buffer pairs = { 0 };
    const utter_status status = book->title.size ? pair_chapters(f, book, &pairs) : UTTER_OK;
    const double fitting = time_in_proportion((const chapter_lengths *)pairs.data,
                                              pairs.size / sizeof(chapter_lengths));
    buffer_free(&pairs);
    if (status != UTTER_OK || fitting >= 0.9 * total) return status;
    return fail(UTTER_EINVAL,
                "%s holds another book, or one that an earlier release made with other options; "
                "choose another folder, or delete its chapters, or run once with those options",
                f->directory);
}
