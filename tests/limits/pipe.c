/* The limit on what a pipe may send. */
#include <stdio.h>
#include <stdlib.h>

#include "base/input_file.h"
#include "limits/checks.h"

static utter_status piped(long long bytes)
{
    FILE *pipe = popen(KEPT("head -c %lld /dev/zero", bytes), "r"); /* NOLINT(cert-env33-c) */
    require(pipe);
    input_file *file;
    const utter_status status = input_file_open(KEPT("/dev/fd/%d", fileno(pipe)), NULL, &file);
    require(!file || file->size == (uint64_t)bytes);
    input_file_free(file);
    pclose(pipe);
    return status;
}

TEST(a_pipe)
{
    cap_memory(16);
    assert_limit(piped, 8LL << 30, UTTER_ELIMIT, "8 GiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(a_pipe) };
    if (!getenv("UTTER_FILL_DISK")) skip_program("it writes 8 GiB twice; set UTTER_FILL_DISK=1");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
