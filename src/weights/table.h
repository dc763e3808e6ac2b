/* What a reader fills: tensors by name, nodes, and the names themselves. The checks that every
 * format needs are made here. Messages leave out the path, which weights_open() puts in front. */
#ifndef UTTER_WEIGHTS_TABLE_H
#define UTTER_WEIGHTS_TABLE_H

#include "base/buffer.h"
#include "weights/cursor.h"
#include "weights/weights.h"

#define fail_cut_off() fail(UTTER_EFORMAT, "the file is cut off; download it again")
#define fail_damaged(format, ...)                                                                  \
    fail(UTTER_EFORMAT, "the file is damaged (" format "); download it again", __VA_ARGS__)
#define fail_limit(what, limit)                                                                    \
    fail(UTTER_ELIMIT, what "; use a model within that limit", (int)(limit))

typedef struct name_block name_block;

/* Starts zeroed. */
typedef struct {
    buffer tensors; /* of weight */
    size_t sorted;  /* the number of tensors that table_find() sees */
    buffer nodes;   /* of weight_node */
    name_block *names;
    buffer copies;     /* of pointers */
    size_t file_bytes; /* of all files so far, which the caller counts */
    size_t copy_bytes;
} weight_table;

void table_free(weight_table *table);

/* Copies the bytes as a string that lasts as long as the table. */
utter_status table_name(weight_table *table, cursor bytes, const char **name);

/* Allocates room, which lasts as long as the table, for data that cannot be used in place. The
 * total is limited by the file's size. */
utter_status table_copy(weight_table *table, uint64_t size, uint8_t **room);

utter_status weight_add_axis(weight *w, uint64_t length);

/* Works out w->count from the shape, and the bytes that the data needs: 0 for WEIGHT_OTHER. */
utter_status weight_measure(weight *w, size_t *size);

/* Adds a tensor, and works out its count. */
utter_status table_add(weight_table *table, weight w);

/* Adds another name for a tensor, unless table_find() knows that name. */
utter_status table_alias(weight_table *table, weight w, const char *name);

/* Gives each tensor whose name starts with `from` an alias with `to` in its place, and sorts the
 * table. */
utter_status table_alias_prefix(weight_table *table, const char *from, const char *to);

utter_status table_add_node(weight_table *table, const weight_node *node);

/* Lets table_find() see every tensor so far, and refuses two tensors of one name. */
utter_status table_sort(weight_table *table);

/* NULL for an unknown name. The pointer lasts until the next addition. */
weight *table_find(const weight_table *table, const char *name);

#endif
