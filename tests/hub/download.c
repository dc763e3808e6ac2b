/* Downloads that succeed: the layout, redirects, progress, resuming, refreshing and lists. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fixture.h"
#include "hub/cache.h"
#include "hub/files.h"

static const hub_options refresh = { .refresh = true };

typedef struct {
    uint64_t stop_at; /* 0: never */
    uint64_t first, last;
    int calls, finished;
    bool disordered;
} watcher;

static int watch(void *user, const char *file, uint64_t done, uint64_t total)
{
    watcher *w = user;
    if (total == 0) return 0;
    w->disordered |= strcmp(file, MODEL) != 0 || total != MODEL_BYTES || done < w->last;
    if (w->calls++ == 0) w->first = done;
    w->last = done;
    w->finished += done == total;
    return w->stop_at && done >= w->stop_at;
}

static void assert_link(const char *path, const char *want)
{
    char target[PATH_MAX] = "";
    require(readlink(path, target, sizeof target - 1) > 0);
    assert_string_equal(target, want);
}

/* git's name for "hello\n", and the SHA-256 of "abc" from FIPS 180-2. */
#define HELLO_ETAG "ce013625030ba8dba906f756967f9e9ca394464a"
#define ABC_ETAG "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static void test_layout(void **state)
{
    (void)state;
    mock_hub_add(hub, REPO, "top.txt", "hello\n", 6, false);
    mock_hub_add(hub, REPO, "a/b/deep.bin", "abc", 3, true);
    char *path;
    assert_ok(hub_fetch(REPO, "top.txt", NULL, &path));
    assert_string_equal(path, repo_path("snapshots/" MOCK_HUB_COMMIT "/top.txt"));
    assert_link(path, "../../blobs/" HELLO_ETAG);
    free(path);
    assert_fetches("a/b/deep.bin", NULL, "abc", 3);
    assert_link(repo_path("snapshots/" MOCK_HUB_COMMIT "/a/b/deep.bin"),
                "../../../../blobs/" ABC_ETAG);
    assert_holds(repo_path("refs/main"), MOCK_HUB_COMMIT, 40);
    assert_holds(repo_path("../CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n", 44);
    assert_holds(repo_path("../.locks/models--maker--voices/" ABC_ETAG ".lock"), "", 0);

    buffer all = { 0 };
    assert_ok(list_files(repo_path("."), &all));
    int count = 0;
    for (const char *name = NULL; (name = next_name(&all, name));)
        count++;
    assert_int_equal(count, 5); /* two blobs, two links and the ref */
    buffer_free(&all);
}

static void test_awkward_files(void **state)
{
    (void)state;
    char deepest[HUB_MAX_FILE_NAME + 1] = "";
    for (int i = 0; i < HUB_MAX_FILE_NAME; i++)
        deepest[i] = i % 2 && i < HUB_MAX_FILE_NAME - 1 ? '/' : 'a';
    const char *const names[] = { "pt/pt_PT-tugão-medium.onnx", "a b#c?d%41+&.txt", deepest };
    for (int redirects = 0; redirects < 2; redirects++) {
        behave(.redirects = redirects);
        use_empty_cache();
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            mock_hub_add(hub, REPO, names[i], model, i + 1, i == 0);
            assert_fetches(names[i], NULL, model, i + 1);
        }
        mock_hub_add(hub, REPO, "empty", "", 0, false);
        assert_fetches("empty", NULL, "", 0);
    }
}

static void test_token_stays_with_the_hub(void **state)
{
    (void)state;
    mock_hub_add(hub, REPO, "config.json", "{}", 2, false);
    setenv("HF_TOKEN", "hf_key", 1);
    behave(.redirects = true, .token = "hf_key");
    assert_fetches("config.json", NULL, "{}", 2);
    assert_fetches_model(NULL);
    const mock_hub_counts counts = mock_hub_count(hub);
    assert_int_equal(counts.tokens, counts.requests);
    assert_int_equal(counts.store_requests, 1);
    assert_int_equal(counts.store_tokens, 0);
}

static void test_endpoint_and_etag_as_mirrors_write_them(void **state)
{
    (void)state;
    char text[PATH_MAX];
    assert_ok(path_printf(text, "%s/kept//", getenv("HF_ENDPOINT")));
    setenv("HF_ENDPOINT", text, 1);
    assert_ok(path_printf(text, "W/\"%s\"", model_etag));
    behave(.etag = text);
    assert_fetches_model(NULL);
}

static void test_progress(void **state)
{
    (void)state;
    watcher w = { 0 };
    assert_fetches_model(&(hub_options){ .progress = watch, .user = &w });
    assert_true(w.calls > 3 && !w.disordered);
    assert_true(w.first == 0 && w.last == MODEL_BYTES && w.finished == 1);

    behave(0);
    w = (watcher){ 0 };
    assert_fetches_model(&(hub_options){ .progress = watch, .user = &w });
    assert_int_equal(w.calls, 0);
    assert_int_equal(mock_hub_count(hub).requests, 0);
}

static void test_cancel_and_resume(void **state)
{
    (void)state;
    watcher w = { .stop_at = MODEL_BYTES / 3 };
    const hub_options options = { .progress = watch, .user = &w };
    assert_fails(fetch(MODEL, &options), UTTER_ECANCELLED, "resume");
    assert_model_absent();
    const uint64_t kept = w.last;
    assert_holds(partial_path(), model, kept);

    behave(.redirects = true);
    w = (watcher){ 0 };
    assert_fetches_model(&options);
    assert_int_equal(w.first, kept);
    assert_int_equal(mock_hub_count(hub).bytes, MODEL_BYTES - kept);
}

static void test_partial_files(void **state)
{
    (void)state;
    enum { ALL = MODEL_BYTES, PART = 30000 };
    static const struct {
        int size;
        bool stale;
        mock_hub_behaviour behaviour;
        int bodies, bytes;
    } cases[] = {
        { 1, false, { 0 }, 1, ALL - 1 },
        { ALL - 1, false, { 0 }, 1, 1 },
        { ALL, false, { 0 }, 0, 0 },
        { ALL + 1, false, { 0 }, 1, ALL },
        { PART, true, { 0 }, 2, 2 * ALL - PART },
        { ALL, true, { 0 }, 1, ALL },
        { PART, true, { .ignores_range = true }, 1, ALL },
        { PART, false, { .refuses_range = true }, 1, ALL },
        { PART, false, { .misplaces_range = true }, 2, 2 * ALL - PART / 2 },
    };
    static char partial[ALL + 1];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        use_empty_cache();
        memcpy(partial, model, ALL);
        partial[0] ^= cases[i].stale;
        plant(partial_path(), partial, cases[i].size);
        mock_hub_behave(hub, cases[i].behaviour);
        assert_fetches_model(NULL);
        assert_int_equal(mock_hub_count(hub).bodies, cases[i].bodies);
        assert_int_equal(mock_hub_count(hub).bytes, cases[i].bytes);
    }
}

static void test_broken_transfers_resume(void **state)
{
    (void)state;
    static const mock_hub_behaviour cases[] = {
        { .breaks = 5, .break_after = 9000 }, /* more than the retries, but each gains ground */
        { .breaks = 1, .break_after = 9000, .redirects = true },
        { .breaks = 1, .break_after = 9000, .omits_length = true },
        { .breaks = 1, .break_after = 9000, .stalls = true },
        { .refusals = 1, .status = 503 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        use_empty_cache();
        setenv("HF_HUB_DOWNLOAD_TIMEOUT", cases[i].stalls ? "1" : "", 1);
        mock_hub_behave(hub, cases[i]);
        assert_fetches_model(NULL);
        assert_int_equal(mock_hub_count(hub).bodies, cases[i].breaks + 1);
        assert_int_equal(mock_hub_count(hub).bytes, MODEL_BYTES);
    }
}

static void test_refresh(void **state)
{
    (void)state;
    mock_hub_add(hub, REPO, "config.json", "old", 3, false);
    assert_fetches("config.json", NULL, "old", 3);
    assert_fetches_model(NULL);

    mock_hub_add(hub, REPO, "config.json", "new", 3, false);
    behave(.commit = COMMIT_2);
    assert_fetches("config.json", NULL, "old", 3);
    assert_fetches("config.json", &refresh, "new", 3);
    assert_holds(repo_path("refs/main"), COMMIT_2, 40);

    behave(.commit = COMMIT_2);
    assert_fetches_model(NULL); /* from the earlier snapshot */
    assert_int_equal(mock_hub_count(hub).requests, 0);
    assert_fetches_model(&refresh);
    assert_holds(repo_path("snapshots/" COMMIT_2 "/" MODEL), model, MODEL_BYTES);
    assert_int_equal(mock_hub_count(hub).bodies, 0);
}

static void test_pinned_commit(void **state)
{
    (void)state;
    mock_hub_add(hub, REPO, "part", "old", 3, true);
    char *path, commit[HUB_COMMIT_BYTES];
    assert_ok(hub_fetch(REPO, MODEL, NULL, &path));
    hub_commit_of(MODEL, path, commit);
    free(path);
    mock_hub_add(hub, REPO, "part", "new", 3, true);
    behave(.commit = COMMIT_2);
    assert_fetches("part", NULL, "new", 3);
    assert_fetches("part", &(hub_options){ .commit = commit }, "old", 3);
    assert_holds(repo_path("refs/main"), COMMIT_2, 40);
}

static bool has_optional(const char *file, const hub_options *options)
{
    char *path;
    assert_ok(hub_fetch_optional(REPO, file, options, &path));
    const bool has = path;
    free(path);
    return has;
}

static void test_absence_is_kept(void **state)
{
    (void)state;
    assert_true(has_optional(MODEL, NULL));
    behave(.refusals = 1, .status = 404, .error_code = "RevisionNotFound");
    assert_fails(hub_fetch_optional(REPO, "a/b", NULL, &(char *){ NULL }), UTTER_ENOTFOUND, "404");
    assert_false(has_optional("a/b", NULL));
    assert_holds(repo_path(".no_exist/" MOCK_HUB_COMMIT "/a/b"), "", 0);

    mock_hub_add(hub, REPO, "a/b", "b", 1, false);
    assert_false(has_optional("a/b", NULL));
    assert_int_equal(mock_hub_count(hub).requests, 2);
    assert_true(has_optional("a/b", &refresh));
    assert_int_equal(file_size(repo_path(".no_exist/" MOCK_HUB_COMMIT "/a/b")), -1);
}

static void test_damaged_cache_is_mended(void **state)
{
    (void)state;
    assert_fetches_model(NULL);
    require(unlink(blob_path()) == 0);
    plant(repo_path("blobs/%s.draft", model_etag), "left by a crash", 15);
    assert_fetches_model(NULL);
    require(truncate(blob_path(), 10) == 0);
    assert_fetches_model(&refresh);
}

static void test_list(void **state)
{
    (void)state;
    mock_hub_add(hub, REPO, "pt/tugão", "", 0, false);
    mock_hub_add(hub, REPO, "README.md", "", 0, false);
    mock_hub_add(hub, REPO, "../outside", "", 0, false);
    mock_hub_add(hub, "maker/other", "other", "", 0, false);
    behave(.breaks = 1, .break_after = 20);
    buffer names = { 0 };
    assert_ok(hub_list(REPO, NULL, &names));
    assert_names(&names, "README.md\n" MODEL "\npt/tugão\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        mock_test(test_layout),
        mock_test(test_awkward_files),
        mock_test(test_token_stays_with_the_hub),
        mock_test(test_endpoint_and_etag_as_mirrors_write_them),
        mock_test(test_progress),
        mock_test(test_cancel_and_resume),
        mock_test(test_partial_files),
        mock_test(test_broken_transfers_resume),
        mock_test(test_refresh),
        mock_test(test_pinned_commit),
        mock_test(test_absence_is_kept),
        mock_test(test_damaged_cache_is_mended),
        mock_test(test_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
