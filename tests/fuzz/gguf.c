/* GGUF files, and the older form that encodec.cpp writes. */
#include "weights/gguf.h"
#include "fuzz/tables.h"
#include "weights/formats.h"

const int FUZZ_ROUNDS = 20000;

void fuzz_start(void)
{
    fuzz_seed_files(SAMPLES "*.gguf");
    fuzz_seed_files(SAMPLES "*.ggml");
}

static void read_as_every_type(const metadata *keys, const char *key)
{
    static byte_string strings[FUZZ_MOST_BYTES];
    static int32_t integers[FUZZ_MOST_BYTES];
    static float floats[FUZZ_MOST_BYTES];
    const char *text = metadata_string(keys, key);
    require(metadata_length(keys, key) < FUZZ_MOST_BYTES);
    require(!text || strlen(text) < FUZZ_MOST_BYTES);
    const int types = (text != NULL) + metadata_number(keys, key, &(double){ 0 }) +
                      metadata_strings(keys, key, strings) +
                      metadata_integers(keys, key, integers) + metadata_floats(keys, key, floats);
    require(types <= 1);
}

static utter_status read_either(cursor whole, weight_table *table)
{
    static const char *const names[] = { "strings", "integers", "floats", "general.architecture" };
    if (ggml_file_recognise(whole)) return ggml_file_read(whole, table);
    metadata keys = { 0 };
    const utter_status status = gguf_read(whole, table, &keys);
    for (size_t i = 0; status == UTTER_OK && i < COUNT_OF(names); i++)
        read_as_every_type(&keys, names[i]);
    metadata_free(&keys);
    return status;
}

bool fuzz_try(byte_string input)
{
    return fuzz_table(input, read_either);
}
