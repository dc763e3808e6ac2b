/* The files of a model, and hashes that tell one model's files from another's. */
#ifndef UTTER_LOAD_FILE_IDENTITY_H
#define UTTER_LOAD_FILE_IDENTITY_H

#include "family/family.h"

typedef struct {
    uint64_t place, contents; /* of the real paths; of sizes, times and utter's version */
} file_identity;

/* Appends the path of each file, with those of shards and inner models, to a list of names. */
utter_status model_files_list(const model_files *files, buffer *paths);

/* Also appends the lazy parts that the cache has. */
utter_status model_files_list_cached(const model_files *files, buffer *paths);

/* The same files, with the main file first, and with no link resolved. */
utter_status model_files_list_as_found(const model_files *files, buffer *paths);

/* Adds the paths, sizes and times of the files to the hashes. A missing file adds nothing. */
utter_status identity_mix_model(file_identity *id, const model_files *files);
void identity_mix_file(file_identity *id, const char *real_path);

/* A model's files, kept open so that a book's fingerprint comes from the bytes that were loaded,
 * even if the paths now lead elsewhere. Starts zeroed. */
typedef struct {
    buffer entries;
} held_files;

utter_status held_files_open(held_files *held, const model_files *files);
void held_files_close(held_files *held);

/* A hash of a sample of the files' bytes, as version 1 of a book's manifest stored it. */
utter_status held_files_sample(const held_files *held, uint64_t *sample);

/* Adds every byte of the files, apart from lazy parts, to the hash that a book's manifest
 * stores. */
utter_status held_files_checksum(const held_files *held, uint64_t *sum);

#endif
