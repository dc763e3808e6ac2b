/* Refusals that pass: a stale token, a rate limit, and an address in the store that has expired.
 * No test measures a wait. The failure that refuses a long one tells how its header was read. */
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

#define DATE "Date: Sun, 06 Nov 1994 08:49:37 GMT\r\n"

static void test_stale_token(void **state)
{
    (void)state;
    setenv("HF_TOKEN", "hf_old", 1);
    behave(.stale_token = "hf_old", .redirects = true);
    assert_fetches_model(NULL);
    assert_int_equal(mock_hub_count(hub).tokens, 1);
    buffer names = { 0 };
    assert_ok(hub_list(REPO, NULL, &names));
    assert_names(&names, MODEL "\n");
    assert_fails(fetch("nothing", NULL), UTTER_ENOTFOUND, "HTTP 404");

    use_empty_cache();
    behave(.token = "hf_new");
    assert_fails(fetch(MODEL, NULL), UTTER_ENETWORK, "the token was refused");
    assert_int_equal(mock_hub_count(hub).requests, 2);
}

static void test_rate_limit_passes(void **state)
{
    (void)state;
    static const char *const headers[] = {
        "Retry-After: 0\r\n",
        "Retry-After: Sun, 06 Nov 1994 08:49:37 GMT\r\n",
        "RateLimit: \"resolvers\";r=0;t=0\r\n",
        "Retry-After: soon\r\nRateLimit: t\r\n",
    };
    static const char *const paths[] = { "/main/", MOCK_HUB_COMMIT, "/api/", "/kept/" };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        use_empty_cache();
        behave(.refusals = 1, .status = 429, .headers = headers[i], .refused_path = paths[i],
               .redirects = true);
        assert_fetches_model(NULL);
        buffer names = { 0 };
        assert_ok(hub_list(REPO, NULL, &names));
        buffer_free(&names);
        assert_int_equal(mock_hub_count(hub).requests, 4);
    }
}

static void test_long_wait_is_refused(void **state)
{
    (void)state;
    static const struct {
        int status;
        const char *headers, *words;
    } cases[] = {
        { 429, "Retry-After: 331\r\n", "try again in 331 s" },
        { 503, "retry-after: 4000\r\n", "try again in 4000 s" },
        { 429, DATE "Retry-After: Sun, 06 Nov 1994 09:49:37 GMT\r\n", "try again in 3600 s" },
        { 429, "Retry-After: Thu, 01 Jan 2150 00:00:00 GMT\r\n", "try again in" },
        { 429, "RateLimit: \"t=1\";r=0; t=900\r\n", "try again in 900 s" },
        { 429, "Retry-After: 99999999999999999999999\r\n", "try again in" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        behave(.refusals = 1, .status = cases[i].status, .headers = cases[i].headers);
        assert_fails(fetch(MODEL, NULL), UTTER_ENETWORK, cases[i].words);
        assert_int_equal(mock_hub_count(hub).requests, 1);
    }
    behave(.refusals = 1, .status = 429, .headers = "Retry-After: 200\r\n");
    assert_fails(fetch(MODEL, &(hub_options){ .impatient = true }), UTTER_ENETWORK, "in 200 s");
}

/* Calls come at least 100 ms apart, so the usual pause of 200 ms has room for three. More with no
 * second request show that the header's wait is being kept. */
static int stop_at_eighth_call_after_reply(void *calls, const char *file, uint64_t done,
                                           uint64_t total)
{
    (void)file, (void)done, (void)total;
    return mock_hub_count(hub).requests > 0 && ++*(int *)calls == 8;
}

static void test_wait_is_kept_until_cancelled(void **state)
{
    (void)state;
    for (int lists = 0; lists < 2; lists++) {
        const hub_options options = { .progress = stop_at_eighth_call_after_reply,
                                      .user = &(int){ 0 } };
        behave(.refusals = 1, .status = 429, .headers = "Retry-After: 300\r\n");
        assert_fails(lists ? hub_list(REPO, &options, &(buffer){ 0 }) : fetch(MODEL, &options),
                     UTTER_ECANCELLED, "stopped");
        assert_int_equal(mock_hub_count(hub).requests, 1);
    }
    behave(.refusals = 1, .status = 429, .headers = "Retry-After: 300\r\n");
    static const atomic_bool cancelled = true;
    assert_fails(fetch(MODEL, &(hub_options){ .cancel = &cancelled }), UTTER_ECANCELLED, "stopped");
}

static void test_expired_address(void **state)
{
    (void)state;
    setenv("HF_TOKEN", "hf_key", 1);
    plant(partial_path(), model, 1000);
    behave(.redirects = true, .expired = 1);
    assert_fetches_model(NULL);
    assert_int_equal(mock_hub_count(hub).store_requests, 2);
    assert_int_equal(mock_hub_count(hub).bytes, MODEL_BYTES - 1000);

    use_empty_cache();
    behave(.redirects = true, .expired = 99);
    assert_fails(fetch(MODEL, NULL), UTTER_ENETWORK, "(HTTP 403): the hub's file store");
    assert_null(strcasestr(utter_last_error(), "token"));
    assert_int_equal(mock_hub_count(hub).store_requests, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        mock_test(test_stale_token),          mock_test(test_rate_limit_passes),
        mock_test(test_long_wait_is_refused), mock_test(test_wait_is_kept_until_cancelled),
        mock_test(test_expired_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
