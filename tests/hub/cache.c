/* Names, settings and caches written by hand. No test here has a hub to talk to. */
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"
#include "hub/cache.h"
#include "hub/environment.h"

#define COMMIT_1 MOCK_HUB_COMMIT

static int go_offline(void **state)
{
    (void)state;
    mock_hub_clear_environment();
    use_empty_cache();
    setenv("HF_ENDPOINT", "nowhere", 1);
    return setenv("HF_HUB_OFFLINE", "1", 1);
}

/* A file at the top of a snapshot, linked at `time`. Its blob holds, and is named, `text`. */
static void plant_link(const char *commit, const char *file, const char *text, time_t time)
{
    const char *link = repo_path("snapshots/%s/%s", commit, file);
    char target[PATH_MAX];
    plant(repo_path("blobs/%s", text), text, strlen(text));
    assert_ok(path_printf(target, "../../blobs/%s", text));
    assert_ok(make_parent_folders(link));
    require(symlink(target, link) == 0);
    const struct timespec times[2] = { { time, 0 }, { time, 0 } };
    require(utimensat(AT_FDCWD, link, times, AT_SYMLINK_NOFOLLOW) == 0);
}

static void plant_ref(const char *ref, const char *text)
{
    plant(repo_path("refs/%s", ref), text, strlen(text));
}

static void assert_cached(const char *file, const char *text)
{
    assert_fetches(file, NULL, text, strlen(text));
}

static void test_cached_file_starts_no_library(void **state)
{
    (void)state;
    unsetenv("HF_HUB_OFFLINE");
    plant_link(COMMIT_1, "a", "one", 1);
    assert_cached("a", "one");

    /* OpenSSL refuses this once it has allocated anything, and curl starts OpenSSL. */
    CRYPTO_malloc_fn allocate;
    CRYPTO_realloc_fn reallocate;
    CRYPTO_free_fn release;
    CRYPTO_get_mem_functions(&allocate, &reallocate, &release);
    assert_true(CRYPTO_set_mem_functions(allocate, reallocate, release));
    assert_fails(fetch("b", NULL), UTTER_EINVAL, "HF_ENDPOINT");
    assert_false(CRYPTO_set_mem_functions(allocate, reallocate, release));
}

static void test_main_comes_first_then_the_newest(void **state)
{
    (void)state;
    plant_ref("main", COMMIT_1);
    plant_link(COMMIT_1, "a", "main", 1);
    plant_link(COMMIT_2, "a", "later", 2);
    plant_link(COMMIT_2, "b", "new-b", 9);
    plant_link(COMMIT_3, "b", "old-b", 3);
    plant_link(COMMIT_2, "c", "old-c", 3);
    plant_link(COMMIT_3, "c", "new-c", 9);
    assert_cached("a", "main");
    assert_cached("b", "new-b");
    assert_cached("c", "new-c");

    require(unlink(repo_path("blobs/main")) == 0);
    assert_cached("a", "later");
    plant_ref("main", "../../../somewhere");
    assert_cached("a", "later");
}

static void test_other_branches_are_left_out(void **state)
{
    (void)state;
    plant_ref("main", COMMIT_1);
    plant_ref("v1.0", COMMIT_1);
    plant_ref("refs/pr/7", COMMIT_2);
    plant_link(COMMIT_1, "tagged", "both", 1);
    plant_link(COMMIT_2, "a", "proposed", 9);
    plant_link(COMMIT_2, "only-proposed", "proposed", 9);
    plant_link(COMMIT_3, "a", "earlier", 2);
    assert_cached("a", "earlier");
    assert_cached("tagged", "both");
    assert_fails(fetch("only-proposed", NULL), UTTER_ENETWORK, "not in the cache");

    buffer names = { 0 };
    assert_ok(hub_list_cached(REPO, &names));
    assert_names(&names, "a\ntagged\n");
}

static void test_shared_blobs_and_copies_are_found(void **state)
{
    (void)state;
    plant_link(COMMIT_1, "shared", "etag", 1);
    plant(repo_path("../blobs/ab/abcd"), "stored", 6);
    require(unlink(repo_path("blobs/etag")) == 0);
    require(symlink("../../blobs/ab/abcd", repo_path("blobs/etag")) == 0);
    plant(repo_path("snapshots/" COMMIT_1 "/deep/er/copy"), "copied", 6);
    assert_cached("shared", "stored");
    assert_cached("deep/er/copy", "copied");
    assert_fails(fetch("deep/er", NULL), UTTER_ENETWORK, "not in the cache");
}

static void test_cached_list(void **state)
{
    (void)state;
    buffer names = { 0 };
    assert_ok(hub_list_cached(REPO, &names));
    assert_names(&names, "");

    plant_link(COMMIT_1, "z", "one", 1);
    plant_link(COMMIT_2, "z", "two", 2);
    plant_link(COMMIT_2, "dangling", "gone", 2);
    require(unlink(repo_path("blobs/gone")) == 0);
    require(symlink(".", repo_path("snapshots/" COMMIT_2 "/loop")) == 0);
    plant(repo_path("snapshots/" COMMIT_1 "/pt/tugão"), "", 0);
    plant(repo_path("snapshots/not-a-commit/stray"), "", 0);
    assert_ok(buffer_append(&names, "~kept", 6));
    assert_ok(hub_list_cached(REPO, &names));
    assert_names(&names, "~kept\npt/tugão\nz\n");
}

static void test_offline(void **state)
{
    (void)state;
    plant_link(COMMIT_1, "a", "one", 1);
    assert_fetches("a", &(hub_options){ .refresh = true }, "one", 3);
    static const char *const yes[] = { "1", "ON", "yes", "True" }, *const no[] = { "0", "", "off" };
    for (size_t i = 0; i < COUNT_OF(yes); i++) {
        setenv("HF_HUB_OFFLINE", yes[i], 1);
        assert_fails(fetch("b", NULL), UTTER_ENETWORK, "HF_HUB_OFFLINE is set; unset it");
        assert_fails(hub_list(REPO, NULL, &(buffer){ 0 }), UTTER_ENETWORK, "HF_HUB_OFFLINE is set");
    }
    for (size_t i = 0; i < COUNT_OF(no); i++) {
        setenv("HF_HUB_OFFLINE", no[i], 1);
        assert_null(hub_offline_variable());
    }
    unsetenv("HF_HUB_OFFLINE");
    setenv("TRANSFORMERS_OFFLINE", "1", 1);
    assert_fails(fetch("b", NULL), UTTER_ENETWORK, "TRANSFORMERS_OFFLINE is set");
}

static void test_cache_folder(void **state)
{
    (void)state;
    static const struct {
        const char *variable, *value, *folder;
    } steps[] = {
        { "HOME", "/me", "/me/.cache/huggingface/hub" },
        { "XDG_CACHE_HOME", "/x", "/x/huggingface/hub" },
        { "HF_HOME", "", "/x/huggingface/hub" },
        { "HF_HOME", "~/voix été", "/me/voix été/hub" },
        { "HUGGINGFACE_HUB_CACHE", "/older", "/older" },
        { "HF_HUB_CACHE", "~", "/me" },
        { "HF_HUB_CACHE", "near/by", "near/by" },
    };
    mock_hub_clear_environment();
    char folder[PATH_MAX], long_name[PATH_MAX + 1] = "";
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        setenv(steps[i].variable, steps[i].value, 1);
        assert_ok(hub_cache_folder(folder));
        assert_string_equal(folder, steps[i].folder);
    }
    setenv("HF_HUB_CACHE", memset(long_name, 'a', PATH_MAX), 1);
    assert_fails(fetch("a", NULL), UTTER_ELIMIT, "shorter");
}

static void assert_token(const char *want)
{
    char token[HUB_TOKEN_BYTES];
    assert_ok(hub_token(token));
    assert_string_equal(token, want);
}

static void test_token(void **state)
{
    (void)state;
    assert_token("");
    setenv("HF_HOME", scratch_path("tokens"), 1);
    static const char saved[] = "\xEF\xBB\xBF\r\n hf_saved\r\n\r\n";
    plant(scratch_path("tokens/token"), saved, strlen(saved));
    assert_token("hf_saved");
    plant(scratch_path("elsewhere"), "hf_moved", 8);
    setenv("HF_TOKEN_PATH", scratch_path("elsewhere"), 1);
    assert_token("hf_moved");
    setenv("HUGGING_FACE_HUB_TOKEN", "hf_older", 1);
    assert_token("hf_older");
    setenv("HF_TOKEN", " hf_given\n", 1);
    assert_token("hf_given");

    char token[HUB_TOKEN_BYTES], longest[HUB_TOKEN_BYTES + 1] = "";
    setenv("HF_TOKEN", memset(longest, 'a', HUB_TOKEN_BYTES - 1), 1);
    assert_token(longest);
    setenv("HF_TOKEN", memset(longest, 'a', HUB_TOKEN_BYTES), 1);
    assert_fails(hub_token(token), UTTER_EINVAL, "HF_TOKEN is not an access token");
    setenv("HF_TOKEN", "hf_secret\r\nRange: 1", 1);
    assert_fails(hub_token(token), UTTER_EINVAL, "HF_TOKEN is not an access token");
    assert_null(strstr(utter_last_error(), "secret"));
    setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", 1);
    assert_token("");
}

static void test_repo_names(void **state)
{
    (void)state;
    assert_true(hub_is_repo_name("a/b") && hub_is_repo_name("Some_one/Kokoro-82M-v1.0"));
    static const char *const bad[] = { "",     "a",       "/",     "a/",     "/b",     "a/b/c",
                                       "../b", "./b",     "a/..",  "a/b..c", "a--b/c", "a/-b",
                                       "a/b.", "a/b.git", "a b/c", "a/b?x",  "a/é",    "a/b\n" };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        char *path;
        assert_fails(hub_fetch(bad[i], "a", NULL, &path), UTTER_EINVAL, "owner/repo");
        assert_fails(hub_list(bad[i], NULL, &(buffer){ 0 }), UTTER_EINVAL, "owner/repo");
        assert_fails(hub_list_cached(bad[i], &(buffer){ 0 }), UTTER_EINVAL, "owner/repo");
    }
    char name[128] = "a/";
    memset(name + 2, 'b', 96);
    assert_true(hub_is_repo_name(name));
    name[98] = 'b';
    assert_false(hub_is_repo_name(name));
}

static void test_file_names(void **state)
{
    (void)state;
    assert_true(hub_is_file_name(".gitattributes") && hub_is_file_name("a/..b/.../tugão x"));
    static const char *const bad[] = { "",     "/a",     "a/",    "a//b", ".",    "..",
                                       "../a", "a/../b", "a/./b", "a/..", "a\\b", "a\nb" };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(fetch(bad[i], NULL), UTTER_EINVAL, "relative path");

    char name[HUB_MAX_FILE_NAME + 2] = "";
    assert_true(hub_is_file_name(memset(name, 'a', 255)));
    assert_false(hub_is_file_name(memset(name, 'a', 256)));
    memset(name, 'a', HUB_MAX_FILE_NAME);
    name[200] = name[400] = '/';
    assert_true(hub_is_file_name(name));
    name[HUB_MAX_FILE_NAME] = 'a';
    assert_false(hub_is_file_name(name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_cached_file_starts_no_library, go_offline), /* must be first */
        cmocka_unit_test_setup(test_main_comes_first_then_the_newest, go_offline),
        cmocka_unit_test_setup(test_other_branches_are_left_out, go_offline),
        cmocka_unit_test_setup(test_shared_blobs_and_copies_are_found, go_offline),
        cmocka_unit_test_setup(test_cached_list, go_offline),
        cmocka_unit_test_setup(test_offline, go_offline),
        cmocka_unit_test_setup(test_cache_folder, go_offline),
        cmocka_unit_test_setup(test_token, go_offline),
        cmocka_unit_test_setup(test_repo_names, go_offline),
        cmocka_unit_test_setup(test_file_names, go_offline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
