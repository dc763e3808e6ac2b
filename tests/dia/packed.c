/* The cache of packed weights never changes a result. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "dia/tiny_dia.h"
#include "load/model.h"

typedef struct {
    rows samples;
    bool was_read;
    const char *file;
} opening;

static opening speak_from(const char *path, const char *part, utter_precision precision)
{
    utter_model *model;
    assert_ok(try_open_dia(path, part, 2, precision, &model));
    const opening result = { greedy_run(model, "small", 3).samples,
                             model->packed.was_read && !model->packed.was_damaged,
                             keep_until_exit(string_printf("%s", model->packed.path)) };
    utter_model_close(model);
    return result;
}

static const char *fresh_model(void)
{
    return save_dia(dia_tensors("small"), "model.safetensors", "small");
}

static void a_second_start_reads_the_same_weights(void **state)
{
    (void)state;
    const char *path = fresh_model(), *part = dac_part("small");
    for (int level = 0; use_cpu_level(level); level++) {
        for (utter_precision p = UTTER_PRECISION_AUTO; p <= UTTER_PRECISION_Q4; p++) {
            const opening first = speak_from(path, part, p), second = speak_from(path, part, p);
            assert_true(!first.was_read && second.was_read);
            assert_true(rows_equal(first.samples, second.samples));
        }
    }
}

static void changed_weights_are_packed_again(void **state)
{
    (void)state;
    tensor_set all = dia_tensors("small");
    const char *folder = fresh_model(), *part = dac_part("small");
    const char *index = path_in(folder, "model.safetensors.index.json");
    checkpoint_save_shards(index, checkpoint_save_safetensors, 2, all.items, all.count);
    const opening before = speak_from(index, part, UTTER_PRECISION_F32);

    /* Only a shard changes, and it keeps its size and its time. */
    const char *changed = fresh_folder();
    all = tensors_resized(all, "model.decoder.layers.0.mlp.down_proj.weight", 1, 32);
    checkpoint_save_shards(path_in(changed, base_name(index)), checkpoint_save_safetensors, 2,
                           all.items, all.count);
    run_ok("cd '%s' && for s in *.[0-9]; do touch -r '%s'/$s $s && cp -p $s '%s'; done", changed,
           folder, folder);
    const opening after = speak_from(index, part, UTTER_PRECISION_F32);
    assert_false(after.was_read);
    assert_false(rows_equal(before.samples, after.samples));
    assert_string_equal(before.file, after.file);

    run_ok("touch '%s/model.safetensors'", part + sizeof "codec");
    assert_false(speak_from(index, part, UTTER_PRECISION_F32).was_read);
}

static void a_cut_or_deleted_file_is_replaced(void **state)
{
    (void)state;
    const char *path = fresh_model(), *part = dac_part("small");
    const opening want = speak_from(path, part, UTTER_PRECISION_Q8);
    struct stat info;
    require(stat(want.file, &info) == 0);
    for (off_t size = info.st_size - 1; size >= 0; size = size ? size / 3 : -1) {
        require(truncate(want.file, size) == 0);
        for (int start = 0; start < 3; start++) {
            const opening got = speak_from(path, part, UTTER_PRECISION_Q8);
            assert_true(rows_equal(want.samples, got.samples));
            if (start != 1) assert_int_equal(got.was_read, start == 2);
        }
    }
}

/* A bad sector, or a write that the power cut short, leaves the size and the headings. */
static void a_damaged_bit_anywhere_is_noticed(void **state)
{
    (void)state;
    enum { PLACES = 12 };
    const char *path = fresh_model(), *part = dac_part("small");
    const opening want = speak_from(path, part, UTTER_PRECISION_F32);
    buffer bytes = read_file(want.file);
    int noticed = 0;
    for (size_t i = 1; i <= PLACES; i++) {
        char *byte = bytes.data + bytes.size / (PLACES + 1) * i / 4 * 4 + 2;
        *byte ^= 0x40;
        write_file(want.file, bytes.data, bytes.size);
        *byte ^= 0x40;
        const opening got = speak_from(path, part, UTTER_PRECISION_F32);
        assert_true(rows_equal(want.samples, got.samples));
        noticed += !got.was_read;
    }
    assert_in_range(noticed, PLACES - 1, PLACES); /* One may be in a heading's padding. */
    buffer_free(&bytes);
}

static void files_unused_for_a_month_are_removed(void **state)
{
    (void)state;
    const char *part = dac_part("small"), *used = fresh_model();
    const opening kept = speak_from(used, part, UTTER_PRECISION_F32);
    const opening left = speak_from(fresh_model(), part, UTTER_PRECISION_F32);
    const char *other = scratch_path("packed/notes.packed");
    run_ok("touch -t 200001010000 '%s' '%s' '%s'", kept.file, left.file, other);
    speak_from(used, part, UTTER_PRECISION_F32);
    speak_from(fresh_model(), part, UTTER_PRECISION_F32);
    run_ok("test -f '%s' && test ! -e '%s' && test -f '%s'", kept.file, left.file, other);
}

static struct statvfs disk;

/* Replaces the C library's function in this program, since a test cannot mount a small disk. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fstatvfs(int fd, struct statvfs *out)
{
    (void)fd;
    *out = disk;
    return 0;
}

static void weights_never_take_the_last_of_a_disk(void **state)
{
    (void)state;
    static const struct {
        unsigned total, free; /* MB; some file systems report no size */
        bool is_kept;
    } cases[] = { { 500000, 900, false },
                  { 500000, 1100, true },
                  { 200, 19, false },
                  { 200, 30, true },
                  { 0, 0, true } };
    const char *part = dac_part("small");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        disk = (struct statvfs){ .f_frsize = 1000000,
                                 .f_blocks = cases[i].total,
                                 .f_bavail = cases[i].free };
        const opening first = speak_from(fresh_model(), part, UTTER_PRECISION_F32);
        assert_int_equal(access(first.file, F_OK) == 0, cases[i].is_kept);
    }
}

static void it_can_be_off_or_unwritable(void **state)
{
    (void)state;
#define SAY "utter say Hi. --seed 1 -m '%s' --part '%s' --set max_tokens=40 2> log"
    run_ok("touch file");
    for (const char *const *cache = LIST("off", "file/folder", "folder"); *cache; cache++) {
        setenv("UTTER_CACHE", *cache, 1);
        assert_true(run_ok(SAY, tiny_dia("small"), dac_part("small"))->output.size > 44);
    }
    unsetenv("UTTER_CACHE");
    setenv("XDG_CACHE_HOME", "caches", 1);
    run_ok(SAY, tiny_dia("small"), dac_part("small"));
    assert_string_equal(run_ok("find . -name 'dia-*.packed' | sed 's/-.*//' | sort")->output.data,
                        "./caches/utter/dia\n./folder/dia\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_start_reads_the_same_weights),
        cmocka_unit_test(changed_weights_are_packed_again),
        cmocka_unit_test(a_cut_or_deleted_file_is_replaced),
        cmocka_unit_test(a_damaged_bit_anywhere_is_noticed),
        cmocka_unit_test(files_unused_for_a_month_are_removed),
        cmocka_unit_test(weights_never_take_the_last_of_a_disk),
        cmocka_unit_test(it_can_be_off_or_unwritable),
    };
    unsetenv("UTTER_CACHE");
    return cmocka_run_group_tests(tests, enter_fresh_folder, NULL);
}
