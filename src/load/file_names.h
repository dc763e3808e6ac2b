/* What a file's name tells about the model in it. */
#ifndef UTTER_LOAD_FILE_NAMES_H
#define UTTER_LOAD_FILE_NAMES_H

#include "family/family.h"

typedef enum {
    FILE_UNKNOWN,
    FILE_OF_FAMILY,  /* Its extension tells the family. */
    FILE_CHECKPOINT, /* weights, or an index of shards, which a config.json may describe */
    FILE_GGUF,
} file_kind;

file_kind file_kind_of(const char *file);
const family *family_of_extension(const char *file); /* NULL for none */

/* Where a folder has a model in several forms, the highest is taken. The maker's own files come
 * before anyone's conversion of them, and a name that may be a trainer's state comes last. */
typedef enum {
    RANK_NONE,
    RANK_ANY_TORCH,
    RANK_ANY_SAFETENSORS,
    RANK_SHARD, /* It cannot be opened, but is worth an explanation. */
    RANK_ANY_INDEX,
    RANK_GGUF,
    RANK_OF_FAMILY,
    RANK_TORCH_INDEX,
    RANK_TORCH,
    RANK_SAFETENSORS_INDEX,
    RANK_SAFETENSORS,
} file_rank;

file_rank file_rank_of(const char *file);

/* For a checkpoint such as "a/model-00001-of-00002.bin", the length of "model"; otherwise 0. */
int shard_stem_length(const char *file);

#endif
