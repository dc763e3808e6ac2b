/* Which files are models, and of which family. */
#ifndef UTTER_API_IDENTIFY_H
#define UTTER_API_IDENTIFY_H

#include "family/family.h"

/* What utter_convert() writes. A file from a later version may mean something else by its keys. */
#define FORMAT_VERSION_KEY "utter.format_version"
enum { FORMAT_VERSION = 1 };

typedef enum {
    FILE_UNKNOWN,
    FILE_OF_FAMILY,  /* Its extension tells the family. */
    FILE_CHECKPOINT, /* weights, or an index of shards, that a config.json describes */
    FILE_GGUF,
} file_kind;

file_kind file_kind_of(const char *file);

/* Where a folder has a model in several forms, the highest is taken; 0 if it is no main file. */
int file_preference(const char *file);

const family *family_of_extension(const char *file); /* NULL for none */
utter_status family_of_config(const char *path, const family **out);
utter_status family_of_gguf(const char *path, const family **out);

#endif
