/* Paths, folders and lists of file names. */
#ifndef UTTER_HUB_FILES_H
#define UTTER_HUB_FILES_H

#include <limits.h>

#include "base/buffer.h"

utter_status path_printf(char path[PATH_MAX], const char *format, ...) PRINTF_LIKE(2, 3);

/* Reports the failure in errno to write to the cache. */
utter_status fail_cache_write(const char *path);

/* Makes the folders that lead to a file. */
utter_status make_parent_folders(const char *path);

/* Returns false and sets errno unless every byte is written. */
bool write_all_at(int fd, uint64_t offset, const char *bytes, size_t size);

/* The start of a file as a string, which is empty if the file cannot be read. */
void read_short_file(const char *path, char *text, size_t capacity);

/* Follows links, and gives -1 for anything but a file. */
int64_t file_size(const char *path);

/* Appends the files below a folder, relative to it. A missing folder has none, a link to a file
 * counts, and a link to a folder is not followed. */
utter_status list_files(const char *folder, buffer *names);

#endif
