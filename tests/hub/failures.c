/* Each failure names its cause and remedy, and leaves nothing under a final name. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixture.h"
#include "hub/download.h"
#include "hub/files.h"

static void assert_model_fails(utter_status status, const char *words)
{
    assert_fails(fetch(MODEL, NULL), status, words);
    assert_model_absent();
}

static void test_refusals(void **state)
{
    (void)state;
    static const struct {
        int code;
        utter_status status;
        const char *error_code, *token, *words;
    } cases[] = {
        { 401, UTTER_ENOTFOUND, NULL, "", "private or does not exist; check the name" },
        { 401, UTTER_ENETWORK, NULL, "hf_old", "token was refused; correct" },
        { 401, UTTER_ENETWORK, "GatedRepo", "", "gated; accept its terms" },
        { 403, UTTER_ENETWORK, "GatedRepo", "hf_key", "gated; accept its terms" },
        { 403, UTTER_ENETWORK, NULL, "", "denied; set HF_TOKEN" },
        { 404, UTTER_ENOTFOUND, NULL, "", "does not exist; check the name" },
        { 302, UTTER_ENETWORK, NULL, "", "check HF_ENDPOINT" }, /* with no Location */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv("HF_TOKEN", cases[i].token, 1);
        behave(.refusals = 9, .status = cases[i].code, .error_code = cases[i].error_code);
        assert_model_fails(cases[i].status, cases[i].words);
        assert_fails(hub_list(REPO, NULL, &(buffer){ 0 }), cases[i].status, cases[i].words);
        const bool is_tried_without_token = cases[i].code == 401 && *cases[i].token;
        assert_int_equal(mock_hub_count(hub).requests, is_tried_without_token ? 4 : 2);
    }
    behave(.refusals = 9, .status = 429);
    assert_model_fails(UTTER_ENETWORK, "(HTTP 429): too many requests; wait");
    assert_int_equal(mock_hub_count(hub).requests, 4);
    behave(.refusals = 9, .status = 500);
    assert_model_fails(UTTER_ENETWORK, "(HTTP 500): the server has a fault; try again later");
    assert_int_equal(mock_hub_count(hub).requests, 4);
}

static void test_no_network(void **state)
{
    (void)state;
    assert_fetches_model(NULL);
    mock_hub_unplug(hub);
    assert_fetches_model(NULL);
    assert_fails(fetch(MODEL, &(hub_options){ .refresh = true }), UTTER_ENETWORK,
                 "check the network");
    assert_fails(hub_list(REPO, NULL, &(buffer){ 0 }), UTTER_ENETWORK, "check the network");
    use_empty_cache();
    assert_model_fails(UTTER_ENETWORK, "cannot get " REPO "/" MODEL " from http://127.0.0.1:");
}

static int give_up(void *user, const char *file, uint64_t done, uint64_t total)
{
    (void)user, (void)file, (void)done, (void)total;
    return 1;
}

static void test_silent_hub(void **state)
{
    (void)state;
    behave(.silent = true);
    assert_fails(fetch(MODEL, &(hub_options){ .progress = give_up }), UTTER_ECANCELLED, "stopped");
    setenv("HF_HUB_ETAG_TIMEOUT", "1", 1);
    assert_model_fails(UTTER_ENETWORK, "Timeout");
    assert_int_equal(mock_hub_count(hub).requests, 2);
}

static void test_transfer_that_gains_no_ground(void **state)
{
    (void)state;
    behave(.breaks = 99, .break_after = 5000, .ignores_range = true);
    assert_model_fails(UTTER_ENETWORK, "try again to resume");
    assert_int_equal(mock_hub_count(hub).bodies, 4);
    assert_holds(partial_path(), model, 5000);
}

static void test_wrong_hash(void **state)
{
    (void)state;
    mock_hub_add(hub, REPO, "small", "text", 4, false);
    behave(.corrupts = true);
    assert_fails(fetch("small", NULL), UTTER_ENETWORK, "hash is wrong");
    assert_model_fails(UTTER_ENETWORK, "hash is wrong");
    assert_int_equal(mock_hub_count(hub).bodies, 2);

    plant(partial_path(), model, 100);
    behave(.corrupts = true);
    assert_model_fails(UTTER_ENETWORK, "hash is wrong");
    assert_int_equal(mock_hub_count(hub).bodies, 2); /* the rest, then once from the start */
    assert_int_equal(file_size(partial_path()), -1);
}

static void test_wrong_headers(void **state)
{
    (void)state;
    static const struct {
        mock_hub_behaviour behaviour;
        const char *words;
    } cases[] = {
        { { .commit = "" }, "no valid commit" },
        { { .commit = "../1111111111111111111111111111111111111" }, "no valid commit" },
        { { .commit = MOCK_HUB_COMMIT "1" }, "no valid commit" },
        { { .etag = "" }, "no valid hash" },
        { { .etag = "\"../1111111111111111111111111111111111111\"" }, "no valid hash" },
        { { .etag = MOCK_HUB_COMMIT MOCK_HUB_COMMIT }, "no valid hash" },
        { { .size = "1000000000000000" }, "no valid size" },
        { { .size = "99999" }, "than it announced" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mock_hub_behave(hub, cases[i].behaviour);
        assert_model_fails(UTTER_ENETWORK, cases[i].words);
    }
}

static void test_unsafe_redirects(void **state)
{
    (void)state;
    char other_port[PATH_MAX], other_scheme[PATH_MAX], local_file[PATH_MAX], own[PATH_MAX];
    assert_ok(path_printf(own, "%s", getenv("HF_ENDPOINT")));
    mock_hub *other = mock_hub_start();
    assert_ok(path_printf(other_port, "%s/", getenv("HF_ENDPOINT")));
    setenv("HF_ENDPOINT", own, 1);
    use_empty_cache();
    assert_ok(path_printf(other_scheme, "ftp%s/", strchr(other_port, ':')));
    assert_ok(path_printf(local_file, "file://%s", scratch_path("local")));
    const char *const locations[] = { other_port, other_scheme, local_file };
    for (size_t i = 0; i < COUNT_OF(locations); i++) {
        behave(.location = locations[i]);
        assert_model_fails(UTTER_ENETWORK, "not HTTPS");
    }
    assert_int_equal(mock_hub_count(other).requests, 0);
    mock_hub_stop(other);

    behave(.location = "/again");
    assert_model_fails(UTTER_ENETWORK, "redirects");
    assert_int_equal(mock_hub_count(hub).requests, 11);
}

static void test_untrusted_store(void **state)
{
    (void)state;
    unsetenv("SSL_CERT_FILE");
    behave(.redirects = true);
    assert_model_fails(UTTER_ENETWORK, "SSL_CERT_FILE");
    assert_int_equal(mock_hub_count(hub).store_requests, 0);
}

static void test_wrong_endpoint(void **state)
{
    (void)state;
    char bare[PATH_MAX], with_password[PATH_MAX];
    mock_hub_unplug(hub);
    assert_ok(path_printf(bare, "%s", getenv("HF_ENDPOINT") + strlen("http://")));
    setenv("HF_ENDPOINT", bare, 1);
    assert_model_fails(UTTER_EINVAL, "HF_ENDPOINT is not a web address");

    assert_ok(path_printf(with_password, "http://me:secret@%s", bare));
    setenv("HF_ENDPOINT", with_password, 1);
    assert_model_fails(UTTER_ENETWORK, bare);
    assert_null(strstr(utter_last_error(), "secret"));
}

/* SIGXFSZ keeps its default action, so it would end this program if it got through. */
static void test_full_disk(void **state)
{
    (void)state;
    struct rlimit before;
    require(getrlimit(RLIMIT_FSIZE, &before) == 0);
    signal(SIGXFSZ, SIG_DFL);
    require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 40000, before.rlim_max }) == 0);
    const utter_status status = fetch(MODEL, NULL);
    require(setrlimit(RLIMIT_FSIZE, &before) == 0);
    assert_fails(status, UTTER_EIO, "free some space");
    assert_model_absent();

    behave(0);
    assert_fetches_model(NULL);
    assert_int_equal(mock_hub_count(hub).bytes, MODEL_BYTES - 40000);
}

static int raise_sigpipe(void *user, const char *file, uint64_t done, uint64_t total)
{
    (void)user, (void)file, (void)done, (void)total;
    return raise(SIGPIPE);
}

static void test_sigpipe_is_dropped(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_DFL);
    assert_fetches_model(&(hub_options){ .progress = raise_sigpipe });
    sigset_t mask;
    require(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    assert_false(sigismember(&mask, SIGPIPE));
}

/* A file in a folder's place stops even root. */
static void test_unwritable_cache(void **state)
{
    (void)state;
    static const char *const folders[] = { "../.locks", "blobs", "snapshots", "refs" };
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        use_empty_cache();
        plant(repo_path("%s", folders[i]), "", 0);
        assert_fails(fetch(MODEL, NULL), UTTER_EIO, "a folder that you can write to");
        require(unlink(repo_path("%s", folders[i])) == 0);
        assert_fetches_model(NULL);
    }
}

static void test_wrong_lists(void **state)
{
    (void)state;
    static const char *const lists[] = { "",
                                         "<html>",
                                         "[]",
                                         "{}",
                                         "{\"siblings\": 1}",
                                         "{\"siblings\": [{\"rfilename\": \"a\"}, 2]}",
                                         "{\"siblings\": [{\"rfilename\": \"a\\u0000b\"}]}",
                                         "{\"siblings\": [], \"siblings\": []}" };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        buffer names = { 0 };
        behave(.listing = lists[i]);
        assert_fails(hub_list(REPO, NULL, &names), UTTER_ENETWORK, "no valid list");
        assert_names(&names, "");
    }
}

static void test_list_limit(void **state)
{
    (void)state;
    for (int over = 0; over < 2; over++) {
        buffer names = { 0 };
        char *list = string_printf("%*s", HUB_MAX_LISTING_BYTES + over, "{\"siblings\": []}");
        require(list);
        behave(.listing = list);
        const utter_status status = hub_list(REPO, NULL, &names);
        assert_int_equal(status, over ? UTTER_ELIMIT : UTTER_OK);
        behave(0);
        free(list);
    }
    buffer dense = { 0 };
    assert_ok(buffer_printf(&dense, "{\"siblings\": [], \"a\": [0"));
    for (int i = 0; i < HUB_MAX_LISTING_VALUES; i++)
        assert_ok(buffer_append(&dense, ",0", 2));
    assert_ok(buffer_printf(&dense, "]}"));
    behave(.listing = dense.data);
    assert_fails(hub_list(REPO, NULL, &(buffer){ 0 }), UTTER_ELIMIT, "values");
    behave(0);
    buffer_free(&dense);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        mock_test(test_refusals),           mock_test(test_no_network),
        mock_test(test_silent_hub),         mock_test(test_transfer_that_gains_no_ground),
        mock_test(test_wrong_hash),         mock_test(test_wrong_headers),
        mock_test(test_unsafe_redirects),   mock_test(test_untrusted_store),
        mock_test(test_wrong_endpoint),     mock_test(test_full_disk),
        mock_test(test_sigpipe_is_dropped), mock_test(test_unwritable_cache),
        mock_test(test_wrong_lists),        mock_test(test_list_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
