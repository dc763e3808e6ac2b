/* The members of a zip file. */
#ifndef UTTER_WEIGHTS_ARCHIVE_H
#define UTTER_WEIGHTS_ARCHIVE_H

#include "weights/table.h"

typedef struct archive archive;

/* On failure *out is NULL. */
utter_status archive_open(cursor file, weight_table *table, archive **out);
void archive_close(archive *a); /* Accepts NULL. */

/* The name of the first member, or "" if the archive is empty. It lasts as long as the archive. */
const char *archive_first_name(const archive *a);

typedef struct {
    uint64_t index, size; /* once expanded */
    bool is_stored;       /* and not compressed */
} archive_member;

/* False if there is no such member. */
bool archive_find(const archive *a, const char *name, archive_member *member);

/* Gives bytes that outlast the archive: a stored member's are in the file, and a compressed one
 * is expanded once, into a copy that the table keeps. Only the latter's checksum is tested. */
utter_status archive_bytes(archive *a, archive_member member, cursor *bytes);

#endif
