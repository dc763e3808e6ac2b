#include "documents/book_folder_v1.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "audio/files/encoding.h"
#include "audio/files/reader.h"
#include "text/unicode.h"

enum { CLOCK_STEP = 2, PAUSE_MS = 1000 }; /* FAT's, in seconds; after each chapter */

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

/* Only fingerprints are proof: other books have the same names, and chapters of like lengths. A
 * folder with none would be made anew in any case, so a refusal costs no speech. */
utter_status book_folder_prove(const book_folder *f, const uint64_t *fingerprints, size_t count)
{
    double total = 0, proven = 0;
    const char *name;
    const json_t *entry;
    json_object_foreach(f->files, name, entry)
        if (chapter_format(name) == f->unproven) total += speech_time(f, name);
    for (size_t i = 0; i < count; i++)
        proven += speech_time(f, book_folder_find(f, fingerprints[i]).text);
    if (proven >= total / 2) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "%s holds another book, or one that an earlier release made with other options; "
                "choose another folder, or delete its chapters, or run once with those options",
                f->directory);
}
