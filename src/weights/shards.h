/* The index of a checkpoint in several files: JSON that says which file holds each tensor. */
#ifndef UTTER_WEIGHTS_SHARDS_H
#define UTTER_WEIGHTS_SHARDS_H

#include "weights/table.h"

/* Starts zeroed. In both lists a zero byte ends each name. */
typedef struct {
    buffer files; /* distinct, and plain names without a folder */
    buffer tensors;
} shard_index;

bool shards_recognise(const char *path);

/* Messages leave out the path. Free the index even after a failure. */
utter_status shards_read(shard_index *index, const char *path);
void shards_free(shard_index *index);

/* Fails unless the sorted table has every tensor that the index lists. */
utter_status shards_check(const shard_index *index, const weight_table *table);

#endif
