/* Checkpoints in several files. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/checkpoint_writer.h"
#include "weights/files.h"

static const float six[] = { 1, 2, 3, 4, 5, 6 };
static const checkpoint_tensor tensors[] = {
    { "a", WEIGHT_F32, 2, { 2, 3 }, six },
    { "b", WEIGHT_F16, 1, { 5 }, six + 1 },
    { "mask", WEIGHT_OTHER, 1, { 3 }, six },
    { "c", WEIGHT_BF16, 1, { 4 }, six + 2 },
};
static const char *index_path;

static void assert_whole(const char *path)
{
    weight_file *file = must_open(path);
    assert_string_equal(weights_path(file), path);
    assert_values(file, "a", six, 6);
    assert_values(file, "b", six + 1, 5);
    assert_values(file, "c", six + 2, 4);
    weights_close(file);
}

static utter_status try_map(const char *entries)
{
    char text[1024];
    const int size = snprintf(text, sizeof text, "{\"weight_map\": {%s}}", entries);
    return try_contents(index_path, text, (size_t)size);
}

static void each_name_is_listed_once(void **state)
{
    (void)state;
    static const char want[] =
        "kept\0model-00001-of-00002.safetensors\0model-00002-of-00002.safetensors";
    buffer names = { 0 };
    assert_ok(buffer_append(&names, "kept", 5));
    assert_ok(weights_shard_names(SAMPLE("model.safetensors.index.json"), &names));
    assert_fails(weights_shard_names(scratch_path("absent"), &names), UTTER_ENOTFOUND, "absent: ");
    assert_int_equal(names.size, sizeof want);
    assert_memory_equal(names.data, want, sizeof want);
    buffer_free(&names);
}

static void shards_are_found_beside_a_link(void **state)
{
    (void)state;
    static const char *const names[] = { "M.INDEX.JSON", "M.0", "M.1" };
    require(mkdir(scratch_path("snapshot"), 0700) == 0 && mkdir(scratch_path("blobs"), 0700) == 0);
    const char *path = scratch_path("snapshot/%s", names[0]);
    checkpoint_save_shards(path, checkpoint_save_torch, 2, tensors, COUNT_OF(tensors));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *link = scratch_path("snapshot/%s", names[i]);
        const char *blob = scratch_path("blobs/%zu", i);
        require(rename(link, blob) == 0 && symlink(blob, link) == 0);
    }
    assert_whole(path);
    require(chdir(scratch_path("snapshot")) == 0);
    assert_whole(names[0]);
    require(chdir("/") == 0);
}

static void a_shard_has_a_plain_name(void **state)
{
    (void)state;
    static const char *const names[] = { "../one", "/one", "a/one", "a\\\\one",
                                         "..",     ".",    "",      "one\\n" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char entry[64];
        buffer listed = { 0 };
        snprintf(entry, sizeof entry, "\"a\": \"%s\"", names[i]);
        assert_fails(try_map(entry), UTTER_EFORMAT, "not a plain file name");
        assert_fails(weights_shard_names(index_path, &listed), UTTER_EFORMAT, "not a plain");
    }
    assert_fails(try_map("\"a\": \"one\\u0000\""), UTTER_EFORMAT, "damaged");
}

static void the_shards_must_match_the_index(void **state)
{
    (void)state;
    checkpoint_save_safetensors(scratch_path("one"), tensors, 1);
    checkpoint_save_torch(scratch_path("two"), tensors, 2);
    require(symlink(SAMPLE("keys.gguf"), scratch_path("gguf")) == 0);
    assert_ok(try_map("\"a\": \"one\""));
    assert_fails(try_map("\"b\": \"one\""), UTTER_EFORMAT, "no shard holds tensor \"b\"");
    assert_fails(try_map("\"a\": \"one\", \"b\": \"two\""), UTTER_EFORMAT, "two tensors");
    assert_fails(try_map("\"a\": \"one\", \"b\": \"six\""), UTTER_ENOTFOUND, "shard six: no such");
    assert_fails(try_map("\"a\": \"one\", \"a\": \"one\""), UTTER_EFORMAT, "duplicate");
    assert_fails(try_map("\"a\": \"m.index.json\""), UTTER_EFORMAT, "this is JSON");
    assert_fails(try_map("\"vector\": \"gguf\""), UTTER_EFORMAT, "a shard must be");
    assert_fails(try_map("\"a\": 1"), UTTER_EFORMAT, "\"a\" is in no shard");
    assert_fails(try_map(""), UTTER_EFORMAT, "no tensors");
}

static void a_cut_index_is_refused(void **state)
{
    (void)state;
    checkpoint_save_shards(index_path, checkpoint_save_safetensors, 3, tensors, COUNT_OF(tensors));
    assert_whole(index_path);
    buffer text = read_file(index_path);
    for (size_t size = 0; size < text.size; size++)
        assert_fails(try_contents(index_path, text.data, size), UTTER_EFORMAT, "download it again");
    buffer_free(&text);
}

static utter_status try_listing(int tensor_count, int shard_count)
{
    buffer text = { 0 }, names = { 0 };
    assert_ok(buffer_printf(&text, "{\"weight_map\": {"));
    for (int i = 0; i < tensor_count; i++)
        assert_ok(buffer_printf(&text, "%s\"%d\": \"%d\"", i ? "," : "", i, i % shard_count));
    assert_ok(buffer_printf(&text, "}}"));
    remove(index_path);
    write_file(index_path, text.data, text.size);
    const utter_status status = weights_shard_names(index_path, &names);
    buffer_free(&text);
    buffer_free(&names);
    return status;
}

static utter_status try_shard_count(int count)
{
    return try_listing(2 * count, count);
}

static utter_status try_tensor_count(int count)
{
    return try_listing(count, 2);
}

static void limits_are_exact(void **state)
{
    (void)state;
    check_limit(try_shard_count, 1024, "over 1024 files");
    check_limit(try_tensor_count, 65536, "over 65536 tensors");
}

int main(void)
{
    index_path = scratch_path("m.index.json");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_name_is_listed_once),
        cmocka_unit_test(shards_are_found_beside_a_link),
        cmocka_unit_test(a_shard_has_a_plain_name),
        cmocka_unit_test(the_shards_must_match_the_index),
        cmocka_unit_test(a_cut_index_is_refused),
        cmocka_unit_test(limits_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
