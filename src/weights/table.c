#include "weights/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "weights/values.h"

/* Blocks never move, so names can be handed out while more arrive. */
struct name_block {
    name_block *previous;
    size_t used;
    char text[32768];
};

void table_free(weight_table *table)
{
    while (table->names) {
        name_block *block = table->names;
        table->names = block->previous;
        free(block);
    }
    uint8_t **copies = (uint8_t **)table->copies.data;
    for (size_t i = 0; i < table->copies.size / sizeof *copies; i++)
        free(copies[i]);
    buffer_free(&table->copies);
    buffer_free(&table->tensors);
    buffer_free(&table->nodes);
}

utter_status table_name(weight_table *table, cursor bytes, const char **name)
{
    const size_t length = bytes.left;
    if (length > WEIGHT_MAX_NAME) return fail_limit("a name has over %d bytes", WEIGHT_MAX_NAME);
    const uint8_t *text = cursor_peek(bytes, length);
    if (memchr(text, 0, length)) return fail_damaged("%s", "a name holds a zero byte");

    name_block *block = table->names;
    if (!block || length >= sizeof block->text - block->used) {
        block = calloc(1, sizeof *block);
        if (!block) return fail_memory();
        block->previous = table->names;
        table->names = block;
    }
    *name = memcpy(block->text + block->used, text, length);
    block->used += length + 1;
    return UTTER_OK;
}

utter_status table_copy(weight_table *table, uint64_t size, uint8_t **room)
{
    if (size > WEIGHT_MAX_GROWTH * table->file_bytes + WEIGHT_SPARE_BYTES - table->copy_bytes)
        return fail(UTTER_ELIMIT,
                    "the checkpoint expands to over %d times its size; convert it to safetensors",
                    WEIGHT_MAX_GROWTH);
    TRY(buffer_reserve(&table->copies, sizeof *room));
    *room = malloc(size);
    if (!*room) return fail_memory();
    table->copy_bytes += size;
    return buffer_append(&table->copies, room, sizeof *room);
}

utter_status weight_add_axis(weight *w, uint64_t length)
{
    if (w->rank == WEIGHT_MAX_RANK) return fail_limit("a tensor has over %d axes", WEIGHT_MAX_RANK);
    if (length > INT32_MAX) return fail_damaged("%s", "a tensor has an impossible shape");
    w->shape[w->rank++] = (int64_t)length;
    return UTTER_OK;
}

utter_status weight_measure(weight *w, size_t *size)
{
    bool overflow = false;
    w->count = 1;
    for (int i = 0; i < w->rank; i++)
        overflow |= __builtin_mul_overflow(w->count, w->shape[i], &w->count);
    if (overflow || w->count > SIZE_MAX / sizeof(float))
        return fail_damaged("tensor \"%s\" has an impossible shape", w->name);

    const size_t last = w->rank ? (size_t)w->shape[w->rank - 1] : 1;
    if (last % values_per_block(w->type) != 0)
        return fail_damaged("the rows of tensor \"%s\" are not whole blocks", w->name);
    *size = values_bytes(w->type, w->count);
    return UTTER_OK;
}

static size_t tensor_count(const weight_table *table)
{
    return table->tensors.size / sizeof(weight);
}

utter_status table_add(weight_table *table, weight w)
{
    if (tensor_count(table) >= WEIGHT_MAX_TENSORS)
        return fail_limit("the file has over %d tensors", WEIGHT_MAX_TENSORS);
    if (!*w.name) return fail_damaged("%s", "a tensor has no name");

    size_t needed;
    TRY(weight_measure(&w, &needed));
    if (w.type != WEIGHT_OTHER && w.data.left != needed)
        return fail_damaged("tensor \"%s\" has %zu bytes where its shape needs %zu", w.name,
                            w.data.left, needed);
    return buffer_append(&table->tensors, &w, sizeof w);
}

utter_status table_alias(weight_table *table, weight w, const char *name)
{
    if (!*name || table_find(table, name)) return UTTER_OK;
    w.name = name;
    return buffer_append(&table->tensors, &w, sizeof w);
}

utter_status table_alias_prefix(weight_table *table, const char *from, const char *to)
{
    for (size_t i = 0; i < table->sorted; i++) {
        const weight w = ((const weight *)table->tensors.data)[i];
        if (strncmp(w.name, from, strlen(from)) != 0) continue;
        char text[2 * WEIGHT_MAX_NAME];
        snprintf(text, sizeof text, "%s%s", to, w.name + strlen(from));
        const char *name;
        TRY(table_name(table, cursor_of(text), &name));
        TRY(table_alias(table, w, name));
    }
    return table_sort(table);
}

utter_status table_add_node(weight_table *table, const weight_node *node)
{
    if (table->nodes.size / sizeof *node >= WEIGHT_MAX_NODES)
        return fail_limit("the file has over %d nodes", WEIGHT_MAX_NODES);
    return buffer_append(&table->nodes, node, sizeof *node);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const weight *)a)->name, ((const weight *)b)->name);
}

/* A layer that runs twice gives its weight the same alias twice. */
static bool same_tensor(const weight *a, const weight *b)
{
    return cursor_exists(a->data) && a->data.at == b->data.at && a->data.file == b->data.file &&
           a->data.offset == b->data.offset && a->stride == b->stride && a->dilation == b->dilation;
}

utter_status table_sort(weight_table *table)
{
    weight *tensors = (weight *)table->tensors.data;
    const size_t count = tensor_count(table);
    if (count == table->sorted) return UTTER_OK;

    qsort(tensors, count, sizeof *tensors, compare_names);
    for (size_t i = 1; i < count; i++) {
        const weight *a = &tensors[i - 1], *b = &tensors[i];
        if (compare_names(a, b) == 0 && !same_tensor(a, b))
            return fail_damaged("two tensors are named \"%s\"", a->name);
    }
    table->sorted = count;
    return UTTER_OK;
}

weight *table_find(const weight_table *table, const char *name)
{
    if (table->sorted == 0) return NULL;
    const weight key = { .name = name };
    return bsearch(&key, table->tensors.data, table->sorted, sizeof key, compare_names);
}
