/* The folder of a spoken book, and its manifest, which tells what each file was made from and what
 * bytes utter gave it. Only a file that still has those bytes is ever replaced or deleted.
 *
 * An old file is deleted, then the new one is entered, and then it gets its name. So whenever the
 * program stops, each file that utter wrote is listed. Entries go to a journal, which is merged
 * into the manifest at the start and the end of a run, so that each costs the same in any book. */
#ifndef UTTER_DOCUMENTS_SHELF_H
#define UTTER_DOCUMENTS_SHELF_H

#include <jansson.h>

#include "audio/output_file.h"
#include "base/buffer.h"

#define MANIFEST_FILE ".utter-book.json"
#define PLAYLIST_FILE "playlist.m3u"
#define PLAYLIST_HEADING "#EXTM3U\n#PLAYLIST:%s\n"

enum { FILE_NAME_BYTES = 128 };

typedef struct {
    char text[FILE_NAME_BYTES];
} file_name;

/* Such as "003 The Tide.mp3", which suits every common file system. */
file_name chapter_file_name(const utter_chapter *chapter, const char *extension);
utter_format chapter_format(const char *name); /* UTTER_FORMAT_AUTO if it holds no sound */

/* Starts zeroed. */
typedef struct {
    char *folder;
    int lock, journal; /* descriptors, plus 1 */
    bool is_new;       /* The folder was made, and nothing has been saved in it. */
    /* The chapters' format, if the manifest is of version 1; see shelf_upgrade.h. */
    utter_format unproven;
    bool was_upgraded; /* now or earlier, so fingerprints may be of version 1 */
    json_t *manifest, *files;
    json_t *sources; /* fingerprint -> the name of a file that had it at the start */
    buffer path;
} shelf;

/* Makes the folder if need be, and changes nothing in it. Refuses one that is in use, or that holds
 * another book. Call shelf_close() in any case. */
utter_status shelf_open(shelf *s, const char *folder, utter_book *book);
void shelf_close(shelf *s);

/* Writes the manifest. Call it before the first change to the folder, and after the last. */
utter_status shelf_save(shelf *s);

/* Appends the paths of the files that a folder's manifest lists, as a list of names. */
utter_status shelf_list(const char *folder, buffer *paths);

/* Sets s->path. */
utter_status shelf_locate(shelf *s, const char *name);

/* ---- Files ----------------------------------------------------------------------------------- */

/* Whether the file is there, and was made from what has this fingerprint. The user may have changed
 * it since. */
bool shelf_has(const shelf *s, const char *name, uint64_t fingerprint);

/* The name of any such file; empty if there is none. */
file_name shelf_find(const shelf *s, uint64_t fingerprint);

bool shelf_lists(const shelf *s, const char *name);

/* Whether the file has lost more than its tags could account for. */
bool shelf_is_cut_short(const shelf *s, const char *name);

/* Whether the name holds nothing, or just what utter wrote. It reads the whole file. */
bool shelf_may_replace(const shelf *s, const char *name);

/* The same, as a failure that tells the user what to do. */
utter_status shelf_require_room(const shelf *s, const char *name);

/* Whether it is a file that version 1 wrote, and shelf_upgrade() did not adopt. */
bool shelf_doubts(const shelf *s, const char *name);

/* Enters a complete file that was opened at shelf_locate(name), and commits it. */
utter_status shelf_put(shelf *s, const char *name, output_file *file, uint64_t fingerprint,
                       uint64_t milliseconds);

/* Puts a copy of a file under another name, with a new track tag unless `track` is NULL. */
utter_status shelf_copy(shelf *s, const char *from, const char *to, const char *track);

/* Takes a file that is there for utter's own, as it is now. */
utter_status shelf_adopt(shelf *s, const char *name);

/* Refuses a book with no successor, by title or by fingerprint, for most of the folder's sound in
 * this format. Each chapter has a fingerprint. */
utter_status shelf_check_loss(const shelf *s, const utter_book *book, const char *extension,
                              const uint64_t *fingerprints);

/* Deletes its own files with this extension that are no chapter's any more. */
void shelf_tidy(shelf *s, const utter_book *book, const char *extension);

/* Lists the chapters that are there, in this format or else in any. A playlist that is the user's
 * is left alone, and *is_written tells. */
utter_status shelf_write_playlist(shelf *s, const utter_book *book, utter_format format,
                                  bool *is_written);

#endif
