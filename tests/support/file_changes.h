/* What people and programs do to a file that another program has open. */
#ifndef UTTER_TESTS_FILE_CHANGES_H
#define UTTER_TESTS_FILE_CHANGES_H

typedef enum {
    REPLACED_BY_RENAMING,
    MOVED,
    DELETED,
    MADE_READ_ONLY,
    EMPTIED, /* as cp starts */
    CUT_IN_HALF,
    REPLACED_BY_LONGER,
    OVERWRITTEN,           /* as by rsync --inplace */
    OVERWRITTEN_WITH_TIME, /* as by cp -p, from a file of the same size and time */
    FILE_CHANGES,
    FIRST_WRITE = EMPTIED, /* Those before it leave the open file's bytes alone. */
} file_change;

/* To a file, or to each in a folder. */
void change_files(const char *path, file_change change);

/* Copies a file or a folder into a new folder, and gives the copy's path. */
const char *copy_to_change(const char *path);

/* The same, into the folder of an earlier copy. */
const char *copy_beside(const char *path, const char *earlier);

#endif
