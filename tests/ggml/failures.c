/* A device that fails, and a process that uses ggml itself or ends with a device open. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "graph/twin.h"

#include "backends/ggml/device.h"
#include "backends/ggml/gpu.h"

static void say(enum ggml_log_level level, const char *text)
{
    ggml_log_callback log;
    void *user;
    ggml_log_get(&log, &user);
    log(level, text, user);
}

static utter_status run_small_graph(rig *r)
{
    if (graph_outputs(r->graph).count == 0)
        graph_output(r->graph, twin_tanh(r, twin_input(r, 1, 4)).tensor);
    return run_once(r->graph, r->backend, NULL, r->inputs, (float[4]){ 0 }, 1);
}

/* ---- Failed steps ---------------------------------------------------------------------------- */

static int failures_left;

/* As Metal does: the status is a success, and only the log tells. */
static enum ggml_status fail_quietly(ggml_backend_t stream, struct ggml_cgraph *g)
{
    if (failures_left == 0) return ggml_backend_graph_compute(stream, g);
    failures_left--;
    say(GGML_LOG_LEVEL_ERROR, "command buffer 0 failed with status 5\n");
    say(GGML_LOG_LEVEL_ERROR, "  Insufficient Memory\n");
    return GGML_STATUS_SUCCESS;
}

static enum ggml_status fail_openly(ggml_backend_t stream, struct ggml_cgraph *g)
{
    (void)stream, (void)g;
    return GGML_STATUS_FAILED;
}

static void a_failed_step_gives_its_reason_and_the_device_recovers(void **state)
{
    (void)state;
    rig r = rig_open(1, 1, TYPE_F32);
    backend *b = r.backend;
    device *d = (device *)b;
    d->compute = fail_quietly;
    failures_left = 2;
    assert_ok(b->check(b));
    assert_fails(run_small_graph(&r), UTTER_ENOMEM, "with status 5, Insufficient Memory");
    assert_fails(b->check(b), UTTER_ENOMEM, "Insufficient Memory");
    assert_ok(b->check(b));
    assert_ok(run_small_graph(&r));
    assert_int_equal(d->streams_made, 3);

    d->compute = fail_openly;
    assert_fails(run_small_graph(&r), UTTER_ENOMEM, "operation failed");
    rig_close(&r);
}

/* ---- The host's own use of ggml -------------------------------------------------------------- */

static void count_lines(enum ggml_log_level level, const char *text, void *user)
{
    (void)level;
    *(int *)user += strstr(text, "Insufficient") != NULL;
}

static void the_hosts_log_stays_its_own(void **state)
{
    (void)state;
    static int lines;
    ggml_log_set(count_lines, &lines);
    rig r = rig_open(1, 1, TYPE_F32);
    ((device *)r.backend)->compute = fail_quietly;
    failures_left = 1;
    assert_fails(run_small_graph(&r), UTTER_ENOMEM, "Insufficient Memory");
    say(GGML_LOG_LEVEL_INFO, "Insufficient, says the host\n");
    assert_int_equal(lines, 2);
    rig_close(&r);
    ggml_log_set(NULL, NULL);
}

/* ---- The end of the process ------------------------------------------------------------------ */

enum { AS_EXPECTED = 42 };
static const char *program;

/* A driver does not survive a fork, so the child is this program again. */
static void assert_child_ends_as_expected(const char *role)
{
    const pid_t child = fork();
    if (child == 0) _exit(execl(program, program, role, (char *)NULL));
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), AS_EXPECTED);
}

/* As CUDA does. */
static enum ggml_status log_and_abort(ggml_backend_t stream, struct ggml_cgraph *g)
{
    (void)stream, (void)g;
    say(GGML_LOG_LEVEL_ERROR, "CUDA error: an illegal memory access\n");
    GGML_ABORT("CUDA error");
}

static void end_at_reason(enum ggml_log_level level, const char *text, void *user)
{
    (void)level, (void)user;
    if (strstr(text, "failures.c") && strstr(text, "illegal memory access")) _exit(AS_EXPECTED);
}

static void end_at_abort(const char *text)
{
    end_at_reason(GGML_LOG_LEVEL_ERROR, text, NULL);
}

static void an_abort_tells_its_reason(void **state)
{
    (void)state;
    assert_child_ends_as_expected("log");
    assert_child_ends_as_expected("callback");
}

static rig left_open;
static kv_cache *caches[2];

/* Runs after the back end's exit handler, as Metal's destructor and a host's handler may. */
static void check_after_exit(void)
{
    backend *b = left_open.backend;
    const device *d = (device *)b;
    if (d->buffers.size || d->plans || run_small_graph(&left_open) == UTTER_OK) _exit(1);
    for (size_t i = 0; i < COUNT_OF(caches); i++)
        b->cache_free(b, caches[i]);
    rig_close(&left_open);
    _exit(AS_EXPECTED);
}

static void exit_frees_an_open_device(void **state)
{
    (void)state;
    assert_child_ends_as_expected("exit");
}

static int play(const char *role)
{
    if (strcmp(role, "exit") == 0) require(atexit(check_after_exit) == 0);
    if (strcmp(role, "log") == 0) ggml_log_set(end_at_reason, NULL);
    if (strcmp(role, "callback") == 0) ggml_set_abort_callback(end_at_abort);
    left_open = rig_open(1, 1, TYPE_F32);
    backend *b = left_open.backend;
    if (strcmp(role, "exit") != 0) ((device *)b)->compute = log_and_abort;
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        assert_ok(b->cache_new(b, (cache_shape){ 1, 1, 8, false }, &caches[i]));
        assert_ok(b->cache_reserve(b, caches[i], 1));
    }
    assert_ok(run_small_graph(&left_open));
    return 0;
}

/* ---- Two devices ----------------------------------------------------------------------------- */

static backend *other_device;

static void *allocate(void *result)
{
    other_device->release(other_device, other_device->alloc(other_device, 4, UNTIL_RELEASED));
    return result;
}

static enum ggml_status use_other_device(ggml_backend_t stream, struct ggml_cgraph *g)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, allocate, NULL) || pthread_join(thread, NULL))
        return GGML_STATUS_FAILED;
    return ggml_backend_graph_compute(stream, g);
}

/* With one lock for both, this never ends. */
static void a_step_holds_up_no_other_device(void **state)
{
    (void)state;
    rig r = rig_open(1, 1, TYPE_F32);
    if (!((device *)r.backend)->is_gpu) {
        rig_close(&r);
        print_message("skipped: it needs a GPU beside ggml's CPU device\n");
        skip();
    }
    assert_ok(gpu_backend_open(GGML_CPU_DEVICE, 1, &other_device));
    ((device *)r.backend)->compute = use_other_device;
    assert_ok(run_small_graph(&r));
    other_device->close(other_device);
    rig_close(&r);
}

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_step_gives_its_reason_and_the_device_recovers),
        cmocka_unit_test(the_hosts_log_stays_its_own),
        cmocka_unit_test(an_abort_tells_its_reason),
        cmocka_unit_test(exit_frees_an_open_device),
        cmocka_unit_test(a_step_holds_up_no_other_device),
    };
    if (!on_ggml()) skip_program("UTTER_DEVICE must be ggml-cpu or a GPU");
    program = words[0];
    return count > 1 ? play(words[1]) : cmocka_run_group_tests(tests, NULL, NULL);
}
