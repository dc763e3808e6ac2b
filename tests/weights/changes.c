/* A file of any format that changes while it is read gives its old values or an error. The linker
 * sends our calls of pread() here, so a change can come before each of them. */
#include <stdlib.h>
#include <unistd.h>

#include "support/checkpoint_writer.h"
#include "support/file_changes.h"
#include "support/tiny_voice.h"
#include "weights/files.h"

#include "base/hash.h"
#include "weights/formats.h"

static const char *victim;
static file_change change;
static long reads, changing_read;

ssize_t __real_pread64(int fd, void *to, size_t size, off_t at);
ssize_t __wrap_pread64(int fd, void *to, size_t size, off_t at);
ssize_t __wrap_pread64(int fd, void *to, size_t size, off_t at)
{
    if (++reads == changing_read) change_files(victim, change);
    return __real_pread64(fd, to, size, at);
}

static utter_status hash_tensors(const weight_file *file, uint64_t *hash)
{
    const weight *tensors = (const weight *)file->table.tensors.data;
    for (const weight *w = tensors; w < tensors + file->table.sorted; w++) {
        if (w->type == WEIGHT_OTHER) continue;
        float *values = calloc(w->count + 1, sizeof *values);
        require(values);
        const utter_status status = weights_read(file, w, values);
        hash_text(hash, w->name);
        *hash = checksum(*hash, values, w->count * sizeof *values);
        free(values);
        TRY(status);
    }
    return UTTER_OK;
}

static utter_status hash_file(const char *path, uint64_t *hash)
{
    weight_file *file;
    *hash = HASH_START;
    TRY(weights_open(path, &file));
    const utter_status status = hash_tensors(file, hash);
    weights_close(file);
    return status;
}

/* The sweep starts after the reads that take the sample, until which the file is not yet open. */
static void sweep(const char *original)
{
    enum { MOST_PLACES = 24 };
    uint64_t want, got;
    checked_file *file;
    reads = changing_read = 0;
    assert_ok(checked_file_open(original, &file));
    checked_file_close(file);
    const long first = reads + 1;
    reads = 0;
    assert_ok(hash_file(original, &want));
    const long last = reads;
    require(last >= first);

    for (change = 0; change < FILE_CHANGES; change++) {
        for (long place = last; place >= first; place -= 1 + (last - first) / MOST_PLACES) {
            victim = copy_to_change(original);
            reads = 0, changing_read = place;
            const utter_status status = hash_file(victim, &got);
            if (change < FIRST_WRITE) {
                assert_ok(status);
                assert_int_equal(got, want);
            } else {
                assert_fails(status, UTTER_EIO, ": the file was changed");
                require(strstr(utter_last_error(), victim));
            }
        }
    }
}

static void every_format_notices_a_write_before_any_read(void **state)
{
    (void)state;
    static const char *const samples[] = {
        SAMPLE("plain.safetensors"), SAMPLE("keys.gguf"),    SAMPLE("types.gguf"),
        SAMPLE("nested.pth"),        SAMPLE("deflated.pth"), SAMPLE("encodec.ggml"),
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        sweep(samples[i]);
    sweep(tiny_voice("speakers"));
}

static void the_message_names_the_shard(void **state)
{
    (void)state;
    static const float two[] = { 1, 2 };
    static const checkpoint_tensor tensors[] = { { "a", WEIGHT_F32, 1, { 2 }, two },
                                                 { "b", WEIGHT_F32, 1, { 2 }, two } };
    const char *index = scratch_path("m.index.json"), *shard = scratch_path("m.1");
    changing_read = 0;
    checkpoint_save_shards(index, checkpoint_save_safetensors, 2, tensors, 2);
    weight_file *file = must_open(index);
    change_files(shard, CUT_IN_HALF);
    assert_values(file, "a", two, 2);
    assert_fails(weights_read(file, must_find(file, "b"), (float[2]){ 0 }), UTTER_EIO, shard);
    weights_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_notices_a_write_before_any_read),
        cmocka_unit_test(the_message_names_the_shard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
