/* The folder of a spoken book, and its record of what each file was made from.
 *
 * A file is struck from the record before it is replaced, and entered after it has its name. So
 * whenever the program stops, the record is true. */
#ifndef UTTER_DOCUMENTS_SHELF_H
#define UTTER_DOCUMENTS_SHELF_H

#include <jansson.h>

#include "base/buffer.h"

enum { FILE_NAME_BYTES = 128 };

typedef struct {
    char text[FILE_NAME_BYTES];
} file_name;

/* Such as "003 The Tide.mp3", which suits every common file system. */
file_name chapter_file_name(const utter_chapter *chapter, const char *extension);

/* Starts zeroed. */
typedef struct {
    char *folder;
    int lock; /* a descriptor of the folder, plus 1 */
    json_t *record, *files;
    buffer path;
} shelf;

/* Makes the folder if need be. Refuses one that is in use, or that holds a book of another title.
 * Call shelf_close() in any case. */
utter_status shelf_open(shelf *s, const char *folder, const char *title);
void shelf_close(shelf *s);

/* Sets s->path. */
utter_status shelf_locate(shelf *s, const char *name);

/* Whether this file is there, and was made from what has this fingerprint. */
bool shelf_has(const shelf *s, const char *name, uint64_t fingerprint);

/* The name of any such file; empty if there is none. */
file_name shelf_find(const shelf *s, uint64_t fingerprint);

uint64_t shelf_milliseconds(const shelf *s, const char *name);

utter_status shelf_strike(shelf *s, const char *name);
utter_status shelf_enter(shelf *s, const char *name, uint64_t fingerprint, uint64_t milliseconds);

/* Deletes the files with this extension that it once entered and that are no chapter's any more. */
utter_status shelf_tidy(shelf *s, const utter_book *book, const char *extension);

/* Lists the chapters that are there, in order. */
utter_status shelf_write_playlist(shelf *s, const utter_book *book, const char *extension);

#endif
