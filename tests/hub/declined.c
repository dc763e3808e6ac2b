/* The body of a redirect or an error page is declined, which each libcurl reports in its own way.
 * scripts/test-curl runs this with the one that macOS 15 has. */
#include <curl/curl.h>
#include <dlfcn.h>

#include "fixture.h"

static CURLcode write_error = CURLE_WRITE_ERROR;

/* Takes the place of libcurl's own in this program. */
CURLcode curl_easy_perform(CURL *curl)
{
    CURLcode (*perform)(CURL *);
    *(void **)&perform = dlsym(RTLD_NEXT, "curl_easy_perform");
    const CURLcode result = perform(curl);
    return result == CURLE_WRITE_ERROR ? write_error : result;
}

static void assert_statuses_are_heard(void)
{
    use_empty_cache();
    mock_hub_add(hub, REPO, "config.json", "{}", 2, false);
    behave(.redirects = true);
    assert_fetches("config.json", NULL, "{}", 2);
    assert_fetches_model(NULL);
    assert_fails(hub_list("maker/nothing", NULL, &(buffer){ 0 }), UTTER_ENOTFOUND, "HTTP 404");
}

static void test_any_code(void **state)
{
    (void)state;
    static const CURLcode codes[] = { CURLE_RECV_ERROR, CURLE_HTTP2_STREAM, CURLE_WRITE_ERROR };
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        write_error = codes[i];
        assert_statuses_are_heard();
    }
}

static void test_http2(void **state)
{
    (void)state;
    write_error = CURLE_WRITE_ERROR;
    if (!mock_hub_use_http2(hub)) {
        print_message("HTTP/2 needs the program nghttpx, which scripts/test-curl installs\n");
        skip();
    }
    print_message("%s\n", curl_version());
    assert_statuses_are_heard();
}

int main(void)
{
    const struct CMUnitTest tests[] = { mock_test(test_any_code), mock_test(test_http2) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
