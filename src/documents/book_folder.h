/* The folder of a spoken book, and its manifest, which tells what each file was made from and what
 * bytes utter gave it. Only a file that still has those bytes is ever replaced or deleted.
 *
 * An old file is deleted, then the new one is entered, and then it gets its name. So whenever the
 * program stops, each file that utter wrote is listed. Entries go to a journal, which is merged
 * into the manifest at the start and the end of a run, so that each costs the same in any book. */
#ifndef UTTER_DOCUMENTS_BOOK_FOLDER_H
#define UTTER_DOCUMENTS_BOOK_FOLDER_H

#include <jansson.h>

#include "audio/files/tags.h"
#include "base/output_file.h"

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

/* Makes a folder if need be, and refuses one that another recording holds. *lock is a descriptor
 * plus 1, for the caller to close if it is not 0. */
utter_status folder_make_and_lock(const char *folder, int *lock, bool *is_new);

/* Starts zeroed. */
typedef struct {
    char *directory;
    int lock, journal; /* descriptors, plus 1 */
    int version;       /* of the manifest, as it was read */
    bool is_new;       /* The folder was made, and nothing has been saved in it. */
    /* The chapters' format, if the manifest is of version 1; see book_folder_v1.h. */
    utter_format unproven;
    bool was_upgraded; /* now or earlier, so fingerprints may be of version 1 */
    json_t *manifest, *files;
    json_t *sources; /* fingerprint -> the name of a file that had it at the start */
    buffer path;
    size_t cover_size; /* of the cover that chapters get, which the caller sets; 0 for none */
    uint64_t cover_checksum;
} book_folder;

/* Makes the folder if need be, and changes nothing in it. Refuses one that is in use. Call
 * book_folder_close() in any case. */
utter_status book_folder_open(book_folder *f, const char *folder);
void book_folder_close(book_folder *f);

const char *book_folder_title(const book_folder *f); /* as the manifest has it */

/* Makes the folder this book's, or refuses it if it holds another. A manifest of version 1 goes
 * through book_folder_upgrade() first, which gives `may_be_same_book`. */
utter_status book_folder_assign(book_folder *f, utter_book *book, bool may_be_same_book);

/* Writes the manifest. Call it before the first change to the folder, and after the last. */
utter_status book_folder_save(book_folder *f);

/* Appends the paths of the files that a folder's manifest lists, as a list of names. */
utter_status book_folder_list(const char *folder, buffer *paths);

/* Sets f->path. */
utter_status book_folder_locate(book_folder *f, const char *name);

/* ---- Files ----------------------------------------------------------------------------------- */

/* Whether the file is there, and was made from what has this fingerprint. The user may have changed
 * it since. */
bool book_folder_has(const book_folder *f, const char *name, uint64_t fingerprint);

/* The name of any such file; empty if there is none. */
file_name book_folder_find(const book_folder *f, uint64_t fingerprint);

bool book_folder_lists(const book_folder *f, const char *name);

/* Whether the file has lost more than its tags could account for. */
bool book_folder_is_cut_short(const book_folder *f, const char *name);

/* Whether there is a cover, and the chapter was written with another or with none. */
bool book_folder_lacks_cover(const book_folder *f, const char *name);

/* Whether the name holds nothing, or just what utter wrote. It reads the whole file. */
bool book_folder_may_replace(const book_folder *f, const char *name);

/* The same, as a failure that tells the user what to do. */
utter_status book_folder_require_room(const book_folder *f, const char *name);

/* Whether it is a file that version 1 wrote, and book_folder_upgrade() did not adopt. */
bool book_folder_doubts(const book_folder *f, const char *name);

/* Enters a complete file that was opened at book_folder_locate(name), and commits it. */
utter_status book_folder_put(book_folder *f, const char *name, output_file *file,
                             uint64_t fingerprint, uint64_t milliseconds);

/* Puts a copy of a file under a name, which may be its own. A copy of sound gets these tags. */
utter_status book_folder_copy(book_folder *f, const char *from, const char *to,
                              const audio_tags *tags);

/* Takes a file that is there for utter's own, as it is now. */
utter_status book_folder_adopt(book_folder *f, const char *name);

/* Refuses a book with no successor, by title or by fingerprint, for most of the folder's sound in
 * this format. Each chapter has a fingerprint. */
utter_status book_folder_check_loss(const book_folder *f, const utter_book *book,
                                    const char *extension, const uint64_t *fingerprints);

/* Deletes its own files with this extension that are no chapter's any more. */
void book_folder_tidy(book_folder *f, const utter_book *book, const char *extension);

/* Lists the chapters that are there, in this format or else in any. A playlist that is the user's
 * is left alone, and *is_written tells. */
utter_status book_folder_write_playlist(book_folder *f, const utter_book *book, utter_format format,
                                        bool *is_written);

#endif
