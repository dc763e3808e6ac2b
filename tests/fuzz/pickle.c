/* PyTorch checkpoints. An input that is no zip file is taken for a pickle and put in one, beside
 * the storages of a sample, so that it can grow and shrink. */
#include <stdio.h>
#include <zip.h>

#include "fuzz/tables.h"
#include "weights/formats.h"

const int FUZZ_ROUNDS = 5000;

typedef struct {
    buffer members, directory;
    uint16_t count;
} zip_parts;

static zip_parts storages;
static char pickle_name[64];

static void put(buffer *to, uint64_t number, size_t size)
{
    assert_ok(buffer_append(to, &number, size));
}

/* The fields that a member's two headers share. It is stored, so its checksum is never tested. */
static void put_facts(buffer *to, const char *name, uint32_t size)
{
    put(to, 20, 6); /* version, flags, method */
    put(to, 0, 8);  /* time, date, checksum */
    put(to, (uint64_t)size << 32 | size, 8);
    put(to, strlen(name), 4);
}

static void add_member(zip_parts *zip, const char *name, byte_string content)
{
    put(&zip->directory, 0x001402014B50, 6);
    put_facts(&zip->directory, name, content.size);
    put(&zip->directory, 0, 6); /* comment, disk, attributes */
    put(&zip->directory, (uint64_t)zip->members.size << 32, 8);
    assert_ok(buffer_append(&zip->directory, name, strlen(name)));

    put(&zip->members, 0x04034B50, 4);
    put_facts(&zip->members, name, content.size);
    assert_ok(buffer_append(&zip->members, name, strlen(name)));
    assert_ok(buffer_append(&zip->members, content.data, content.size));
    zip->count++;
}

static buffer zipped(byte_string pickle)
{
    zip_parts zip = { .count = storages.count };
    assert_ok(buffer_append(&zip.members, storages.members.data, storages.members.size));
    assert_ok(buffer_append(&zip.directory, storages.directory.data, storages.directory.size));
    add_member(&zip, pickle_name, pickle);

    buffer file = zip.members;
    assert_ok(buffer_append(&file, zip.directory.data, zip.directory.size));
    put(&file, 0x06054B50, 8);
    put(&file, (uint32_t)zip.count << 16 | zip.count, 4);
    put(&file, (uint64_t)zip.members.size << 32 | zip.directory.size, 8);
    put(&file, 0, 2);
    buffer_free(&zip.directory);
    return file;
}

/* Its pickle becomes a seed. Those of the first sample find their storages. */
static void take_apart(const char *sample)
{
    const bool is_first = storages.count == 0;
    zip_t *zip = zip_open(sample, ZIP_RDONLY, NULL);
    require(zip);
    for (zip_int64_t i = 0; i < zip_get_num_entries(zip, 0); i++) {
        char bytes[FUZZ_MOST_BYTES];
        const char *name = zip_get_name(zip, i, 0);
        zip_file_t *member = zip_fopen_index(zip, i, 0);
        const byte_string content = { bytes, zip_fread(member, bytes, sizeof bytes) };
        zip_fclose(member);
        const bool is_pickle = string_ends_with(name, "/data.pkl");
        if (is_pickle) fuzz_seed(content);
        if (is_first && is_pickle) snprintf(pickle_name, sizeof pickle_name, "%s", name);
        if (is_first && strstr(name, "/data/")) add_member(&storages, name, content);
    }
    zip_discard(zip);
}

void fuzz_start(void)
{
    take_apart(SAMPLES "nested.pth");
    take_apart(SAMPLES "protocol4.pth");
    take_apart(SAMPLES "bare.pt");
    fuzz_seed_files(SAMPLES "*.pt*");
}

static utter_status read_with_notes(cursor file, weight_table *table)
{
    json_t *notes = NULL;
    const utter_status status = torch_read(file, table, &notes);
    json_decref(notes);
    return status;
}

bool fuzz_try(byte_string input)
{
    if (fuzz_starts_with(input, "PK")) return fuzz_table(input, read_with_notes);
    buffer file = zipped(input);
    const bool taken = fuzz_table((byte_string){ file.data, file.size }, read_with_notes);
    buffer_free(&file);
    return taken;
}
