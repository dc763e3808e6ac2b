#include "cli/shell.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "support/mock_hub.h"

enum { PATIENCE_MS = 120000 }; /* Only a hang takes this long. */

static void isolate_from_the_hub(void)
{
    mock_hub_clear_environment();
    setenv("HF_HOME", fresh_folder(), 1);
    setenv("HF_HUB_OFFLINE", "1", 1);
    setenv("no_proxy", "*", 1);
}

int enter_fresh_folder(void **state)
{
    (void)state;
    isolate_from_the_hub();
    return chdir(fresh_folder());
}

int open_terminal(void)
{
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    require(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    fcntl(terminal, F_SETFL, O_NONBLOCK);
    return terminal;
}

void read_screen(int terminal, buffer *screen)
{
    char block[4096];
    for (ssize_t size; (size = read(terminal, block, sizeof block)) > 0;)
        assert_ok(buffer_append(screen, block, (size_t)size));
}

void await_screen(int terminal, buffer *screen, const char *words)
{
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += 5) {
        read_screen(terminal, screen);
        if (strstr(buffer_text(screen), words)) return;
        usleep(5000);
    }
    assert_contains(screen, words);
}

void type_text(int fd, const char *text)
{
    require(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
}

static void open_pipe(int ends[2])
{
    require(pipe(ends) == 0);
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
}

static _Noreturn void become_shell(const char *command, int in, int out, int errors)
{
    static const int signals[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ };
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], SIG_DFL); /* Whatever started the tests may have ignored them. */
    dup2(in, STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    const char *path = getenv("PATH");
    setenv("PATH", string_printf(COMMAND_DIR ":%s", path ? path : "/usr/bin:/bin"), 1);
    execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(127);
}

process *start(const char *format, ...)
{
    static char command[8192];
    va_list args;
    va_start(args, format);
    vsnprintf(command, sizeof command, format, args);
    va_end(args);

    int in[2], out[2];
    open_pipe(in);
    open_pipe(out);
    const int errors = open(scratch_path("stderr"), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    require(errors >= 0);
    const pid_t pid = fork();
    require(pid >= 0);
    if (pid == 0) become_shell(command, in[0], out[1], errors);
    close(in[0]), close(out[1]), close(errors);

    static process p;
    buffer_free(&p.output), buffer_free(&p.errors);
    p = (process){ .command = command, .pid = pid, .in = in[1], .out = out[0] };
    assert_ok(buffer_reserve(&p.output, 0));
    return &p;
}

void close_pipe(int *fd)
{
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

static void read_output(process *p)
{
    if (poll(&(struct pollfd){ .fd = p->out, .events = POLLIN }, 1, PATIENCE_MS) <= 0) {
        kill(p->pid, SIGKILL);
        fail_test("no output from: %s", p->command);
    }
    char block[4096];
    const ssize_t size = read(p->out, block, sizeof block);
    if (size > 0)
        assert_ok(buffer_append(&p->output, block, (size_t)size));
    else
        close_pipe(&p->out);
}

void await_output(process *p, size_t size)
{
    while (p->out >= 0 && p->output.size < size)
        read_output(p);
    if (p->output.size < size)
        fail_test("%s\nended early: %s", p->command, buffer_text(&finish(p)->errors));
}

process *finish(process *p)
{
    while (p->out >= 0)
        read_output(p);
    int status;
    require(waitpid(p->pid, &status, 0) == p->pid);
    close_pipe(&p->in);
    p->status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    p->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    p->errors = read_file(scratch_path("stderr"));
    return p;
}

process *without_input(process *p)
{
    close_pipe(&p->in);
    return p;
}

process *succeeded(process *p)
{
    /* A pipeline has only the status of its last command. */
    const char *errors = buffer_text(&p->errors);
    if (p->status != 0 || strstr(errors, "Sanitizer") || strstr(errors, "runtime error"))
        fail_test("%s\nended with %d: %.500s", p->command, p->status, errors);
    return p;
}

void assert_one_line(const process *p, int status, const char *words)
{
    const char *line = buffer_text(&p->errors);
    if (p->status != status || strncmp(line, "utter: ", 7) != 0 || !strstr(line, words) ||
        strchr(line, '\n') != line + p->errors.size - 1)
        fail_test("%s\nwanted status %d and one line with \"%s\", got %d and: %s", p->command,
                  status, words, p->status, line);
}

void assert_contains(const buffer *text, const char *words)
{
    if (!strstr(buffer_text(text), words)) fail_test("no \"%s\" in: %s", words, buffer_text(text));
}

const char *repeated(const char *text, size_t times)
{
    buffer all = { 0 };
    assert_ok(buffer_reserve(&all, 0));
    while (times--)
        assert_ok(buffer_append(&all, text, strlen(text)));
    return keep_until_exit(all.data);
}
