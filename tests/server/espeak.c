/* A crash or a hang in espeak-ng fails one request, and the others are as they would have been. */
#include <string.h>

#include "cli/spoken.h"
#include "server/client.h"
#include "text/faulty.h"

#define PLAIN "{'input':'All is well.','seed':1}"

static void a_fault_fails_one_request(void **state)
{
    (void)state;
    const process *server = serve("-m \"$MEDIUM\" --limit streams=2");
    const buffer alone = body_of(post(SPEECH, PLAIN));
    const int stalled = begin_post(SPEECH, "{'input':'stall'}");
    await_stall();
    for (const char *const *fault = LIST("crash", "hang", "abort"); *fault; fault++) {
        assert_refused(post(SPEECH, "{'input':'Now %s.'}", *fault), 400, "input",
                       KEPT("espeak-ng crashed or hung on \"Now %s.\"", *fault));
        assert_same_bytes(body_of(post(SPEECH, PLAIN)), alone);
    }
    body_of(post(SPEECH, "{'input':'spoil'}"));
    assert_same_bytes(body_of(post(SPEECH, PLAIN)), alone);
    end_stall();
    require(body_of(end_call(stalled)).size > 0);
    stop_server();
    require(!strstr(buffer_text(&server->errors), "noise"));
}

int main(void)
{
    export_models();
    use_faulty_espeak();
    const struct CMUnitTest tests[] = { server_test(a_fault_fails_one_request) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
