/* Every number is a little-endian int32. After the magic number come nine settings in encodec.cpp's
 * file, and then tensors until the end, with no alignment: rank, length of the name, type, lengths
 * of the axes (last first), name and data. */
#include "weights/formats.h"

enum { SETTINGS = 9, SETTING_RATE = 7, RATE = 24000 };

/* tortoise.cpp's tensors are F32, whose type is 0. Other files have a size in that place. */
static bool starts_with_tensor(cursor file)
{
    const uint64_t rank = cursor_number(&file, 4), name_length = cursor_number(&file, 4);
    return rank <= 4 && name_length > 0 && name_length < WEIGHT_MAX_NAME &&
           cursor_number(&file, 4) == 0 && !file.fault;
}

/* The first setting is the one channel of audio. A language model has its vocabulary there. */
bool ggml_file_recognise(cursor file)
{
    if (!cursor_has_magic(file, "lmgg")) return false;
    cursor_take(&file, 4);
    return starts_with_tensor(file) || cursor_number(&file, 4) == 1 || file.fault;
}

/* The converter squeezes a vector of one value to no axes. */
static utter_status read_shape(cursor lengths, weight *w)
{
    if (!lengths.left) return weight_add_axis(w, 1);
    for (; lengths.left; lengths.left -= 4) {
        cursor last = cursor_slice(lengths, lengths.left - 4, 4);
        TRY(weight_add_axis(w, cursor_number(&last, 4)));
    }
    return UTTER_OK;
}

static utter_status read_tensor(cursor *file, weight_table *table)
{
    const uint64_t rank = cursor_number(file, 4), name_length = cursor_number(file, 4);
    const uint64_t type = cursor_number(file, 4);
    const cursor lengths = cursor_take(file, 4 * rank), name = cursor_take(file, name_length);
    if (file->fault) return fail_cut_off();

    weight w = { .type = type ? WEIGHT_F16 : WEIGHT_F32 };
    size_t size;
    TRY(table_name(table, name, &w.name));
    if (type > 1) return fail_damaged("tensor \"%s\" is neither F32 nor F16", w.name);
    TRY(read_shape(lengths, &w));
    TRY(weight_measure(&w, &size));
    w.data = cursor_take(file, size);
    return file->fault ? fail_cut_off() : table_add(table, w);
}

static utter_status skip_settings(cursor *file)
{
    uint64_t settings[SETTINGS];
    for (int i = 0; i < SETTINGS; i++)
        settings[i] = cursor_number(file, 4);
    if (!file->left) return fail_cut_off();
    if (settings[SETTING_RATE] != RATE)
        return fail(UTTER_EUNSUPPORTED, "this GGML file is not encodec.cpp's 24 kHz model, or is "
                                        "from before November 2023; convert the model again");
    return UTTER_OK;
}

utter_status ggml_file_read(cursor file, weight_table *table)
{
    cursor_take(&file, 4);
    if (!starts_with_tensor(file)) TRY(skip_settings(&file));
    while (file.left)
        TRY(read_tensor(&file, table));
    return UTTER_OK;
}
