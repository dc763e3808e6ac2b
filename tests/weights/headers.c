/* Each fault in a safetensors or GGUF header is refused under its own name. */
#include <string.h>

#include "weights/files.h"
#include "weights/gguf.h"

static const char *path;

/* Single quotes stand for double ones. */
static utter_status try_safetensors(const char *header, size_t data_size)
{
    char file[512] = "";
    const uint64_t length = strlen(header);
    memcpy(file, &length, sizeof length);
    for (size_t i = 0; i < length; i++)
        file[8 + i] = header[i] == '\'' ? '"' : header[i];
    return try_contents(path, file, 8 + length + data_size);
}

#define PAIR(name, offsets) "'" name "':{'dtype':'F32','shape':[2],'data_offsets':[" offsets "]}"

static void safetensors_bytes_have_one_owner_each(void **state)
{
    (void)state;
    static const struct {
        const char *header;
        size_t size;
        const char *words;
    } faults[] = {
        { "{" PAIR("a", "0,8") "," PAIR("b", "4,12") "}", 12, "tensors overlap" },
        { "{" PAIR("a", "0,8") "," PAIR("b", "9,17") "}", 17, "belong to no tensor" },
        { "{" PAIR("a", "0,8") "}", 9, "belong to no tensor" },
        { "{" PAIR("a", "0,8") "," PAIR("a", "8,16") "}", 16, "duplicate" },
        { "{" PAIR("a", "0,7") "}", 7, "7 bytes where its shape needs 8" },
        { "{" PAIR("a", "8,0") "}", 8, "no valid type, shape or offsets" },
        { "{" PAIR("", "0,8") "}", 8, "no name" },
        { "{'a':3}", 0, "no valid type" },
    };
    assert_ok(try_safetensors("{" PAIR("a", "8,16") "," PAIR("b", "0,8") "}  ", 16));
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_fails(try_safetensors(faults[i].header, faults[i].size), UTTER_EFORMAT,
                     faults[i].words);

    assert_fails(try_contents(path, "\x00\xE1\xF5\x05\0\0\0\0{", 9), UTTER_EFORMAT, "cut off");
    assert_fails(try_contents(path, "\x01\xE1\xF5\x05\0\0\0\0{", 9), UTTER_ELIMIT,
                 "over 100000000 bytes");
}

/* Writes a number into the sample, `offset` bytes from the start of a text in it. */
static utter_status try_gguf(const char *text, int offset, uint64_t value, size_t size)
{
    buffer file = read_file(SAMPLE("keys.gguf"));
    char *at = memmem(file.data, file.size, text, strlen(text));
    require(at);
    memcpy(at + offset, &value, size);
    const utter_status status = try_contents(path, file.data, file.size);
    buffer_free(&file);
    return status;
}

/* From the start of the name "blocks". */
enum { RANK = 6, COLUMNS = RANK + 4, ROWS = COLUMNS + 8, TYPE = ROWS + 8, OFFSET = TYPE + 4 };

static void gguf_fields_are_checked(void **state)
{
    (void)state;
    assert_fails(try_gguf("GGUF", 4, 1, 4), UTTER_EUNSUPPORTED, "version 1; convert the model");
    assert_fails(try_gguf("GGUF", 4, 4, 4), UTTER_EUNSUPPORTED, "version 4");
    assert_fails(try_gguf("GGUF", 4, 3 << 24, 4), UTTER_EUNSUPPORTED, "big-endian");
    assert_fails(try_gguf("GGUF", 8, 65537, 8), UTTER_ELIMIT, "over 65536 tensors");
    assert_fails(try_gguf("GGUF", 16, 65537, 8), UTTER_ELIMIT, "over 65536 keys");
    assert_fails(try_gguf("alignment", 13, 0, 4), UTTER_EFORMAT, "alignment is 0");
    assert_fails(try_gguf("alignment", 13, 48, 4), UTTER_EFORMAT, "alignment is 48");
    assert_fails(try_gguf("u16", 0, 'i', 1), UTTER_EFORMAT, "two keys are named \"i16\"");
    assert_fails(try_gguf("u16", 3, 13, 4), UTTER_EFORMAT, "a value has type 13");
    assert_fails(try_gguf("blocks", COLUMNS, 31, 8), UTTER_EFORMAT, "not whole blocks");
    assert_fails(try_gguf("blocks", ROWS, 1ull << 31, 8), UTTER_EFORMAT, "impossible shape");
    assert_fails(try_gguf("blocks", ROWS, 4, 8), UTTER_EFORMAT, "cut off");
    assert_fails(try_gguf("blocks", OFFSET, 32, 8), UTTER_EFORMAT, "not aligned");
    assert_fails(try_gguf("blocks", OFFSET, 0, 8), UTTER_EFORMAT, "overlaps");
    assert_fails(try_gguf("blocks", OFFSET, -64, 8), UTTER_EFORMAT, "cut off");
}

static void assert_read_fails(const char *name, utter_status status, const char *words)
{
    float values[64];
    weight_file *file = must_open(path);
    assert_fails(weights_read(file, must_find(file, name), values), status, words);
    weights_close(file);
}

static void unknown_types_and_bad_steps_fail_when_read(void **state)
{
    (void)state;
    assert_ok(try_gguf("blocks", TYPE, UINT32_MAX, 4));
    assert_read_fails("blocks", UTTER_EUNSUPPORTED, "stored as type 4294967295");
    assert_ok(try_gguf("blocks", TYPE, 4, 4)); /* withdrawn */
    assert_read_fails("blocks", UTTER_EUNSUPPORTED, "stored as type 4,");
    assert_ok(try_safetensors("{'a':{'dtype':'F8_E4M3','shape':[2],'data_offsets':[0,2]}}", 2));
    assert_read_fails("a", UTTER_EUNSUPPORTED, "stored as F8_E4M3");

    assert_ok(try_gguf("GGUF", 768, 0x7C00, 2)); /* the first step of "blocks" */
    assert_read_fails("blocks", UTTER_EFORMAT, "NaN or infinity");
}

static utter_status try_nesting(int depth)
{
    static const char start[] =
        "GGUF\3\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0k\x09\0\0";
    buffer file = { 0 };
    assert_ok(buffer_append(&file, start, sizeof start));
    for (int left = depth - 1; left >= 0; left--)
        assert_ok(
            buffer_append(&file, (uint32_t[]){ left ? META_ARRAY : META_U8, left > 0, 0 }, 12));
    const utter_status status = try_contents(path, file.data, file.size);
    buffer_free(&file);
    return status;
}

static void gguf_nesting_is_bounded(void **state)
{
    (void)state;
    check_limit(try_nesting, 64, "nested over 64 deep");
}

int main(void)
{
    path = scratch_path("model");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(safetensors_bytes_have_one_owner_each),
        cmocka_unit_test(gguf_fields_are_checked),
        cmocka_unit_test(unknown_types_and_bad_steps_fail_when_read),
        cmocka_unit_test(gguf_nesting_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
