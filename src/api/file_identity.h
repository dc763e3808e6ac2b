/* The files of a model, and hashes that tell one model's files from another's. */
#ifndef UTTER_API_FILE_IDENTITY_H
#define UTTER_API_FILE_IDENTITY_H

#include "family/family.h"

typedef struct {
    uint64_t place, contents; /* of the real paths; of sizes, times and utter's version */
    uint64_t *sample;         /* If not NULL, it gets some of each file's bytes. */
} file_identity;

/* Appends the path of each file, with those of shards and inner models, to a list of names. */
utter_status model_files_list(const model_files *files, buffer *paths);

/* A file that cannot be found adds nothing. */
utter_status identity_mix_model(file_identity *id, const model_files *files);

/* What version 1 of a book's manifest knew a model by: a sample of its files' bytes. */
utter_status model_files_identity(const model_files *files, uint64_t *identity);

/* Adds every byte of a list of files, wherever they lie. Manifests store what comes of it. */
utter_status files_checksum(const buffer *paths, uint64_t *sum);

#endif
