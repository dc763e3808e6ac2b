/* safetensors files. An input that starts with a brace gets its header's length put in front, so
 * that the header can grow and shrink. Its data follows a zero byte. */
#include "fuzz/tables.h"
#include "weights/formats.h"

const int FUZZ_ROUNDS = 10000;

void fuzz_start(void)
{
    static const char bare[] =
        "{\"__metadata__\":{\"config\":\"{}\"},"
        "\"a\":{\"dtype\":\"F32\",\"shape\":[2,1],\"data_offsets\":[0,8]},"
        "\"b\":{\"dtype\":\"BF16\",\"shape\":[],\"data_offsets\":[8,10]},"
        "\"c\":{\"dtype\":\"I64\",\"shape\":[0,2147483647],\"data_offsets\":[10,10]}}"
        "\0abcdefghij";
    fuzz_seed((byte_string){ bare, sizeof bare - 1 });
    fuzz_seed_files(SAMPLES "*.safetensors");
}

static utter_status read_with_notes(cursor file, weight_table *table)
{
    json_t *notes = NULL;
    safetensors_recognise(file, "model.bin");
    const utter_status status = safetensors_read(file, table, &notes);
    json_decref(notes);
    return status;
}

bool fuzz_try(byte_string input)
{
    if (!fuzz_starts_with(input, "{\"")) return fuzz_table(input, read_with_notes);
    const uint64_t header = strnlen(input.data, input.size), data = MIN(header + 1, input.size);
    buffer file = { 0 };
    assert_ok(buffer_append(&file, &header, sizeof header));
    assert_ok(buffer_append(&file, input.data, header));
    assert_ok(buffer_append(&file, input.data + data, input.size - data));
    const bool taken = fuzz_table((byte_string){ file.data, file.size }, read_with_notes);
    buffer_free(&file);
    return taken;
}
