/* What a file holds beside its tensors: metadata, and the nodes of a computation. */
#include <string.h>

#include "weights/open_file.h"

bool weights_drop_axes(const weight_file *file)
{
    return file->is_gguf || file->is_ggml;
}

bool weights_is_gguf(const weight_file *file)
{
    return file->is_gguf;
}

bool weights_number(const weight_file *file, const char *key, double *value)
{
    const json_t *noted = json_object_get(file->notes, key);
    if (json_is_integer(noted)) *value = json_number_value(noted);
    return json_is_integer(noted) || metadata_number(&file->metadata, key, value);
}

const char *weights_string(const weight_file *file, const char *key)
{
    return file->notes ? json_string_value(json_object_get(file->notes, key))
                       : metadata_string(&file->metadata, key);
}

size_t weights_array_length(const weight_file *file, const char *key)
{
    return metadata_length(&file->metadata, key);
}

static utter_status fail_list(const weight_file *file, const char *key, const char *items)
{
    return fail(UTTER_EFORMAT,
                "%s: \"%s\" is missing or is not a list of %s; convert the model again", file->path,
                key, items);
}

utter_status weights_strings(const weight_file *file, const char *key, byte_string *items)
{
    return metadata_strings(&file->metadata, key, items) ? UTTER_OK
                                                         : fail_list(file, key, "strings");
}

utter_status weights_integers(const weight_file *file, const char *key, int32_t *items)
{
    return metadata_integers(&file->metadata, key, items) ? UTTER_OK
                                                          : fail_list(file, key, "32-bit integers");
}

utter_status weights_floats(const weight_file *file, const char *key, float *items)
{
    return metadata_floats(&file->metadata, key, items) ? UTTER_OK
                                                        : fail_list(file, key, "finite floats");
}

static bool reads(const weight_node *node, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(node->inputs); i++)
        if (strcmp(node->inputs[i], name) == 0) return true;
    return false;
}

static bool writes(const weight_node *node, const char *name)
{
    return strcmp(node->output, name) == 0;
}

static const weight_node *find_node(const weight_file *file, const char *op, const char *name,
                                    bool (*uses)(const weight_node *, const char *))
{
    if (!*name) return NULL; /* "" stands for an input that is absent. */
    const weight_node *nodes = (const weight_node *)file->table.nodes.data;
    for (size_t i = 0; i < file->table.nodes.size / sizeof *nodes; i++)
        if (strcmp(nodes[i].op, op) == 0 && uses(&nodes[i], name)) return &nodes[i];
    return NULL;
}

const weight_node *weights_consumer(const weight_file *file, const char *op, const char *name)
{
    return find_node(file, op, name, reads);
}

const weight_node *weights_producer(const weight_file *file, const char *op, const char *name)
{
    return find_node(file, op, name, writes);
}
