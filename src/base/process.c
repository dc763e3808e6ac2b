#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

enum { STREAMS = 3, MOST_DESCRIPTORS = STREAMS + MOST_PROCESS_FILES, MOST_ARGUMENTS = 96 };
enum { CANCEL_CHECK_MS = 50, OUTPUT_BLOCK = 16384 };

/* ---- Starting -------------------------------------------------------------------------------- */

/* Each descriptor is first copied above all their new places, so that none overwrites another. */
static int place_descriptors(posix_spawn_file_actions_t *actions, const int *descriptors, int count,
                             int *copies)
{
    int error = 0;
    for (int i = 0; !error && i < count; i++) {
        if (!descriptors[i])
            error = posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
        else if ((copies[i] = fcntl(descriptors[i], F_DUPFD_CLOEXEC, count)) < 0)
            error = errno;
        else
            error = posix_spawn_file_actions_adddup2(actions, copies[i], i);
    }
    return error;
}

/* Unlike fork(), posix_spawn() copies nothing of the host, and runs none of its code. */
int spawn_child(const char *path, const char *const *argv, const int *descriptors, int count,
                bool closes_others, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int copies[MOST_DESCRIPTORS] = { 0 }, error = posix_spawn_file_actions_init(&actions);
    if (error) return error;
    error = place_descriptors(&actions, descriptors, count, copies);
    int flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK;
#ifdef __APPLE__
    if (closes_others) flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
#elif defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234
    if (closes_others && !error) error = posix_spawn_file_actions_addclosefrom_np(&actions, count);
#else
    (void)closes_others;
#endif
    if (!error && (error = posix_spawnattr_init(&attributes)) == 0) {
        sigset_t all;
        sigfillset(&all);
        posix_spawnattr_setsigmask(&attributes, &all);
        posix_spawnattr_setflags(&attributes, (short)flags);
        error = posix_spawn(pid, path, &actions, &attributes, (char *const *)argv, environ);
        posix_spawnattr_destroy(&attributes);
    }
    for (int i = 0; i < count; i++)
        if (copies[i] > 0) close(copies[i]);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Relative entries of $PATH are passed over: they would run a file from beside a download. */
static bool find_program(const char *name, char path[PATH_MAX])
{
    const char *folder = getenv("PATH");
    if (!folder) folder = "/usr/local/bin:/usr/bin:/bin";
    for (size_t length; *folder; folder += length + (folder[length] == ':')) {
        length = strcspn(folder, ":");
        struct stat info;
        if (*folder == '/' &&
            snprintf(path, PATH_MAX, "%.*s/%s", (int)length, folder, name) < PATH_MAX &&
            stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0)
            return true;
    }
    return false;
}

utter_status program_require(const installed_program *program, const char *verb, const char *object)
{
    char path[PATH_MAX];
    if (find_program(program->name, path)) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "cannot %s %s without the program %s, which is not in PATH; install it with "
                "`sudo apt install %s` or `brew install %s`",
                verb, object, program->name, program->deb, program->brew_formula);
}

static utter_status spawn_program(process *p, const char *path, const process_options *options,
                                  int *descriptors)
{
    const char *argv[MOST_ARGUMENTS + 2] = { p->name };
    for (int i = 0; options->arguments[i]; i++) {
        if (i == MOST_ARGUMENTS) return fail(UTTER_ELIMIT, "%s got too many arguments", p->name);
        argv[1 + i] = options->arguments[i];
    }
    int count = STREAMS;
    for (; count < MOST_DESCRIPTORS && options->files[count - STREAMS]; count++)
        descriptors[count] = options->files[count - STREAMS];
    const int error = spawn_child(path, argv, descriptors, count, true, &p->pid);
    if (!error) return UTTER_OK;

    p->pid = 0;
    if (error == ENOMEM || error == EAGAIN || error == EMFILE || error == ENFILE)
        return fail(UTTER_ENOMEM,
                    "cannot start %s (%s); raise the limits on memory, processes and open files",
                    path, strerror(error));
    return fail(UTTER_EUNSUPPORTED, "cannot start %s (%s); install it again", path,
                strerror(error));
}

utter_status process_start(process *p, const installed_program *program,
                           const process_options *options)
{
    *p = (process){ .name = program->name,
                    .most_silent_ms = options->most_silent_ms,
                    .cancel = options->cancel };
    char path[PATH_MAX];
    if (!find_program(program->name, path)) return program_require(program, "go", "on");

    channel *near[STREAMS] = { &p->input, &p->output, &p->errors };
    int descriptors[MOST_DESCRIPTORS] = { 0 };
    utter_status status = UTTER_OK;
    for (int i = 0; status == UTTER_OK && i < STREAMS; i++)
        status = channel_pair(near[i], &descriptors[i]);
    if (status == UTTER_OK) status = spawn_program(p, path, options, descriptors);
    for (int i = 0; i < STREAMS; i++)
        if (descriptors[i]) close(descriptors[i]);
    return status;
}

/* ---- The streams ----------------------------------------------------------------------------- */

static bool must_retry(void)
{
    return errno == EINTR || errno == EAGAIN;
}

/* Takes the bytes that have come, and closes the channel at their end. */
static size_t receive(channel *from, void *bytes, size_t size)
{
    const ssize_t count = *from ? recv(*from, bytes, size, MSG_DONTWAIT) : 0;
    if (count == 0 || (count < 0 && !must_retry())) channel_close(from);
    return (size_t)MAX(count, 0);
}

static void receive_complaint(process *p)
{
    char block[4096];
    const size_t count = receive(&p->errors, block, sizeof block), kept = strlen(p->complaint);
    snprintf(p->complaint + kept, sizeof p->complaint - kept, "%.*s", (int)count, block);
}

/* Waits until one of the open streams is ready, and takes what came on the standard error. */
static utter_status await_streams(process *p)
{
    struct pollfd streams[STREAMS] = { { .fd = p->input ? p->input : -1, .events = POLLOUT },
                                       { .fd = p->output ? p->output : -1, .events = POLLIN },
                                       { .fd = p->errors ? p->errors : -1, .events = POLLIN } };
    for (int64_t silent_ms = 0; !p->most_silent_ms || silent_ms < p->most_silent_ms;) {
        if (p->cancel && *p->cancel) return fail(UTTER_ECANCELLED, "cancelled");
        const int ready = poll(streams, STREAMS, CANCEL_CHECK_MS);
        if (ready == 0) silent_ms += CANCEL_CHECK_MS;
        if (ready <= 0) continue;
        if (streams[STDERR_FILENO].revents) receive_complaint(p);
        return UTTER_OK;
    }
    return fail(UTTER_ELIMIT, "%s gave nothing for %g s; check that its input is not damaged",
                p->name, p->most_silent_ms / 1000.0);
}

utter_status process_collect(process *p, int most_ms, buffer *output)
{
    if (!p->output || !channel_wait(p->output, most_ms)) return UTTER_OK;
    TRY(buffer_reserve(output, OUTPUT_BLOCK));
    const size_t count = receive(&p->output, output->data + output->size, OUTPUT_BLOCK);
    buffer_set_size(output, output->size + count);
    return UTTER_OK;
}

utter_status process_write(process *p, const void *bytes, size_t size, buffer *output)
{
    for (size_t done = 0; done < size && p->input;) {
        TRY(await_streams(p));
        const ssize_t count =
            send(p->input, (const char *)bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0 && !must_retry()) channel_close(&p->input);
        done += (size_t)MAX(count, 0);
        TRY(process_collect(p, 0, output));
    }
    return UTTER_OK;
}

utter_status process_read(process *p, void *bytes, size_t size, size_t *count)
{
    channel_close(&p->input);
    for (*count = 0; *count < size && p->output;) {
        TRY(await_streams(p));
        *count += receive(&p->output, (char *)bytes + *count, size - *count);
    }
    return UTTER_OK;
}

/* ---- Ending ---------------------------------------------------------------------------------- */

/* A host that reaps all children, or ignores SIGCHLD, loses the status. A complaint then counts as
 * a failure. */
static int reap(process *p)
{
    int status;
    pid_t reaped;
    while ((reaped = waitpid(p->pid, &status, 0)) < 0 && errno == EINTR)
        continue;
    p->pid = 0;
    if (reaped < 0) return p->complaint[0] != '\0';
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

utter_status process_wait(process *p, int *exit_status)
{
    char dropped[4096];
    for (size_t count = sizeof dropped; count == sizeof dropped;)
        TRY(process_read(p, dropped, sizeof dropped, &count));
    while (p->errors)
        TRY(await_streams(p));
    *exit_status = p->pid ? reap(p) : 1;
    return UTTER_OK;
}

void process_stop(process *p)
{
    /* While the child is ours to wait for, its id cannot have gone to another process. */
    if (p->pid && waitpid(p->pid, NULL, WNOHANG) == 0) {
        kill(p->pid, SIGKILL);
        reap(p);
    }
    p->pid = 0;
    channel_close(&p->input);
    channel_close(&p->output);
    channel_close(&p->errors);
}
