/* The file is a length, that much JSON, and data of which every byte belongs to one tensor. */
#include <stdlib.h>

#include "weights/formats.h"
#include "weights/json.h"

typedef struct {
    json_int_t begin, end;
} extent;

static weight_type type_from(const char *name)
{
    if (strcmp(name, "F32") == 0) return WEIGHT_F32;
    if (strcmp(name, "F16") == 0) return WEIGHT_F16;
    return strcmp(name, "BF16") == 0 ? WEIGHT_BF16 : WEIGHT_OTHER;
}

/* Negative if the item is missing or is no integer. */
static json_int_t integer_at(const json_t *array, size_t index)
{
    const json_t *item = json_array_get(array, index);
    return json_is_integer(item) ? json_integer_value(item) : -1;
}

static utter_status read_tensor(weight_table *table, const char *name, const json_t *fields,
                                cursor data, extent *place)
{
    const char *type = json_string_value(json_object_get(fields, "dtype"));
    const json_t *shape = json_object_get(fields, "shape");
    const json_t *offsets = json_object_get(fields, "data_offsets");
    *place = (extent){ integer_at(offsets, 0), integer_at(offsets, 1) };

    weight w = { 0 };
    TRY(table_name(table, cursor_of(name), &w.name));
    if (!type || !json_is_array(shape) || json_array_size(offsets) != 2 || place->begin < 0 ||
        place->end < place->begin)
        return fail_damaged("tensor \"%s\" has no valid type, shape or offsets", name);
    w.type = type_from(type);
    TRY(table_name(table, cursor_of(type), &w.stored_as));
    for (size_t i = 0; i < json_array_size(shape); i++)
        TRY(weight_add_axis(&w, (uint64_t)integer_at(shape, i)));

    w.data = cursor_slice(data, (uint64_t)place->begin, (uint64_t)(place->end - place->begin));
    return w.data.fault ? fail_cut_off() : table_add(table, w);
}

static int compare_extents(const void *left, const void *right)
{
    const extent *a = left, *b = right;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* `places` has room for every key of the header, and one more. */
static utter_status read_tensors(weight_table *table, json_t *header, cursor data, extent *places)
{
    size_t count = 0;
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        const char *name = json_object_iter_key(at);
        if (strcmp(name, "__metadata__") == 0) continue;
        TRY(read_tensor(table, name, json_object_iter_value(at), data, &places[count++]));
    }
    qsort(places, count, sizeof *places, compare_extents);

    places[count].begin = (json_int_t)data.left;
    for (size_t i = 0; i <= count; i++) {
        const json_int_t gap = places[i].begin - (i ? places[i - 1].end : 0);
        if (gap)
            return fail_damaged("%s",
                                gap < 0 ? "tensors overlap" : "some bytes belong to no tensor");
    }
    return UTTER_OK;
}

bool safetensors_recognise(cursor file, const char *path)
{
    const uint64_t length = cursor_number(&file, 8);
    if (file.left == 0) return string_ends_with(path, ".safetensors");
    return length <= UINT32_MAX && cursor_byte(&file) == '{';
}

utter_status safetensors_read(cursor file, weight_table *table, json_t **json_metadata)
{
    const uint64_t length = cursor_number(&file, 8);
    if (length > WEIGHT_MAX_HEADER)
        return fail_limit("the header has over %d bytes", WEIGHT_MAX_HEADER);
    const cursor text = cursor_take(&file, length);
    if (file.fault) return fail_cut_off();

    json_t *header;
    TRY(json_text_read(text, WEIGHT_MAX_JSON_VALUES, &header));
    extent *places = calloc(json_object_size(header) + 1, sizeof *places);
    const utter_status status = places ? read_tensors(table, header, file, places) : fail_memory();
    free(places);
    if (json_metadata) *json_metadata = json_incref(json_object_get(header, "__metadata__"));
    json_decref(header);
    return status;
}
