/* Cuts and extreme numbers in safetensors, GGUF, PyTorch and encodec.cpp files.
 *
 * The sweeps hand each reader bytes in memory that end at an unreadable page, and then read every
 * tensor that it finds. */
#include <ctype.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "weights/files.h"
#include "weights/formats.h"
#include "weights/gguf.h"
#include "weights/values.h"

enum { ROOM = 1 << 16 }; /* a multiple of any page size */

static const char *const samples[] = {
    SAMPLE("plain.safetensors"), SAMPLE("keys.gguf"),    SAMPLE("bare.pt"),
    SAMPLE("zip64.pth"),         SAMPLE("encodec.ggml"),
};
static uint8_t *guard;
static long loads, refusals;

static void read_everything(const weight_table *table, const metadata *keys)
{
    static float values[ROOM];
    static byte_string texts[ROOM];
    static int32_t integers[ROOM];
    const weight *tensors = (const weight *)table->tensors.data;
    for (const weight *w = tensors; w < tensors + table->sorted; w++)
        for (size_t done = 0; w->type != WEIGHT_OTHER && done < w->count; done += ROOM)
            values_to_f32(w->type, w->data.at + values_bytes(w->type, done),
                          MIN(ROOM, w->count - done), values);
    metadata_strings(keys, "strings", texts);
    metadata_integers(keys, "integers", integers);
    metadata_floats(keys, "floats", values);
}

static void try_reader(const char *sample, const void *bytes, size_t size)
{
    require(size <= ROOM);
    const cursor file = { .at = memcpy(guard - size, bytes, size), .left = size };
    weight_table table = { .file_bytes = size };
    metadata keys = { 0 };
    error_set("%s", "");
    utter_status status;
    if (string_ends_with(sample, ".gguf"))
        status = gguf_read(file, &table, &keys);
    else if (string_ends_with(sample, ".safetensors"))
        status = safetensors_read(file, &table, NULL);
    else if (string_ends_with(sample, ".ggml"))
        status = ggml_file_read(file, &table);
    else
        status = torch_read(file, &table, NULL);
    if (status == UTTER_OK) status = table_sort(&table);

    if (status == UTTER_OK) read_everything(&table, &keys);
    if (status != UTTER_OK && (status == UTTER_ENOMEM || !strstr(utter_last_error(), "; ")))
        fail_test("%s: status %d with \"%s\"", sample, status, utter_last_error());
    ++*(status == UTTER_OK ? &loads : &refusals);
    metadata_free(&keys);
    table_free(&table);
}

/* A sweep that only ever loads, or never does, is not reaching far. */
static void assert_both_outcomes(void)
{
    require(loads > 0 && refusals > 0);
    loads = refusals = 0;
}

static void a_cut_at_any_byte_is_called_a_cut(void **state)
{
    (void)state;
    for (size_t i = 0; i < 4; i++) {
        buffer file = read_file(samples[i]);
        const char *path = scratch_path("cut%s", strrchr(samples[i], '.'));
        /* The last tensor of the GGUF file has 68 bytes, padded to 128. */
        const size_t needed = file.size - (string_ends_with(path, ".gguf") ? 60 : 0);
        for (size_t size = 1; size < needed; size++) {
            assert_fails(try_contents(path, file.data, size), UTTER_EFORMAT, "cut off; download");
            try_reader(samples[i], file.data, size);
        }
        assert_ok(try_contents(path, file.data, needed));
        try_reader(samples[i], file.data, needed);
        assert_both_outcomes();
        buffer_free(&file);
    }
}

/* That format has no count of its tensors, so a cut between two of them only loses the later. */
static void a_cut_inside_a_ggml_tensor_is_called_a_cut(void **state)
{
    (void)state;
    buffer file = read_file(samples[4]);
    int whole_tensors = 0;
    for (size_t size = 1; size <= file.size; size++) {
        const utter_status status = try_contents(scratch_path("cut.bin"), file.data, size);
        if (status == UTTER_OK)
            whole_tensors++;
        else
            assert_fails(status, UTTER_EFORMAT, "cut off; download");
        try_reader(samples[4], file.data, size);
    }
    assert_int_equal(whole_tensors, 4);
    assert_both_outcomes();
    buffer_free(&file);
}

/* Takes every run of 1, 2, 4 and 8 bytes for a number, which is sure to include each field. */
static void binary_numbers_at_their_extremes_are_safe(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        buffer file = read_file(samples[i]);
        for (size_t width = 1; width <= 8; width *= 2) {
            const uint64_t top = 1ull << (8 * width - 1);
            const uint64_t extremes[] = { 0, top - 1, top, UINT64_MAX };
            for (char *at = file.data, kept[8]; at + width <= file.data + file.size; at++) {
                memcpy(kept, at, width);
                for (size_t e = 0; e < COUNT_OF(extremes); e++) {
                    memcpy(at, &extremes[e], width);
                    try_reader(samples[i], file.data, file.size);
                }
                memcpy(at, kept, width);
            }
        }
        assert_both_outcomes();
        buffer_free(&file);
    }
}

/* Replaces `length` bytes of a safetensors header. */
static buffer splice(const buffer *file, size_t at, size_t length, const char *text)
{
    buffer changed = { 0 };
    assert_ok(buffer_append(&changed, file->data, at));
    assert_ok(buffer_append(&changed, text, strlen(text)));
    assert_ok(buffer_append(&changed, file->data + at + length, file->size - at - length));
    uint64_t header;
    memcpy(&header, file->data, sizeof header);
    header += changed.size - file->size;
    memcpy(changed.data, &header, sizeof header);
    return changed;
}

static void written_numbers_at_their_extremes_are_safe(void **state)
{
    (void)state;
    static const char *const extremes[] = {
        "0",     "-1",   "2147483647", "4294967297",           "9223372036854775807",
        "1e400", "null", "1.5",        "-9223372036854775808", "18446744073709551616",
    };
    buffer file = read_file(samples[0]);
    for (size_t at = 9; file.data[at]; at++) {
        if (!isdigit((uint8_t)file.data[at]) || !strchr("[,", file.data[at - 1])) continue;
        for (size_t e = 0; e < COUNT_OF(extremes); e++) {
            buffer changed = splice(&file, at, strspn(file.data + at, "0123456789"), extremes[e]);
            try_reader(samples[0], changed.data, changed.size);
            buffer_free(&changed);
        }
    }
    assert_both_outcomes();
    buffer_free(&file);
}

int main(void)
{
    uint8_t *room =
        mmap(NULL, 2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(room != MAP_FAILED);
    guard = room + ROOM;
    require(mprotect(guard, ROOM, PROT_NONE) == 0);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_at_any_byte_is_called_a_cut),
        cmocka_unit_test(a_cut_inside_a_ggml_tensor_is_called_a_cut),
        cmocka_unit_test(binary_numbers_at_their_extremes_are_safe),
        cmocka_unit_test(written_numbers_at_their_extremes_are_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
