/* What ggml says of a failure. CUDA gives its reason only to ggml's log, and Metal reports a failed
 * step nowhere else.
 *
 * The log and the abort callback belong to the whole process, in which the host program may use
 * ggml too. So they are borrowed only while one of our calls runs, and the host's own callbacks
 * still get everything. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "backends/ggml/device.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int listeners;
static struct {
    ggml_log_callback log, default_log; /* The default prints to stderr. */
    void *user;
    ggml_abort_callback_t abort;
} host;

static _Thread_local char errors[ERROR_MESSAGE_BYTES / 2];

/* The lines are joined into one, and the first are kept, since they name the cause. */
static void keep_error(const char *text)
{
    const size_t used = strlen(errors);
    text += strspn(text, " \n");
    if (*text)
        snprintf(errors + used, sizeof errors - used, "%s%.*s", used ? ", " : "",
                 (int)strcspn(text, "\n"), text);
}

static void on_log(enum ggml_log_level level, const char *text, void *user)
{
    if (level == GGML_LOG_LEVEL_ERROR) keep_error(text);
    if (host.log != host.default_log) host.log(level, text, user);
}

/* ggml ends the process after this call, so the reason must come out here. */
static void on_abort(const char *message)
{
    char text[2 * ERROR_MESSAGE_BYTES];
    snprintf(text, sizeof text, "%s%s%s\n", message, *errors ? ": " : "", errors);
    if (host.abort)
        host.abort(text);
    else
        host.log(GGML_LOG_LEVEL_ERROR, text, host.user);
}

void gpu_listen(void)
{
    gpu_clear_errors();
    pthread_mutex_lock(&lock);
    if (listeners++ == 0) {
        ggml_log_get(&host.log, &host.user);
        if (!host.default_log) {
            ggml_log_set(NULL, host.user);
            ggml_log_get(&host.default_log, &host.user);
        }
        ggml_log_set(on_log, host.user);
        host.abort = ggml_set_abort_callback(on_abort);
    }
    pthread_mutex_unlock(&lock);
}

/* A callback that the host has set meanwhile stays. */
void gpu_stop_listening(void)
{
    pthread_mutex_lock(&lock);
    if (--listeners == 0) {
        ggml_log_callback log;
        ggml_log_get(&log, &(void *){ 0 });
        if (log == on_log) ggml_log_set(host.log, host.user);
        const ggml_abort_callback_t last = ggml_set_abort_callback(host.abort);
        if (last != on_abort) ggml_set_abort_callback(last);
    }
    pthread_mutex_unlock(&lock);
}

const char *gpu_errors(void)
{
    return errors;
}

void gpu_clear_errors(void)
{
    *errors = 0;
}
