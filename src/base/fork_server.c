#include "base/fork_server.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

static void close_inherited(void)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0) return;
#endif
    enum { MOST_DESCRIPTORS = 1 << 16 }; /* Containers allow a billion, too many to try. */
    const long count = sysconf(_SC_OPEN_MAX);
    for (int fd = STDERR_FILENO + 1; fd < MIN(count, MOST_DESCRIPTORS); fd++)
        close(fd);
}

static void do_nothing(int number)
{
    (void)number;
}

/* The handler covers any thread that a library has started. The mask keeps a signal for a new child
 * pending until that child can die of it. */
static void set_alarm_fatal(bool is_fatal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = is_fatal ? SIG_DFL : do_nothing }, NULL);
    pthread_sigmask(is_fatal ? SIG_UNBLOCK : SIG_BLOCK, &set, NULL);
}

void fork_server_enter(const char *name)
{
    close_inherited();
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
#ifdef __linux__
    prctl(PR_SET_DUMPABLE, 0); /* A crash reporter gets cores whatever the limit. */
    prctl(PR_SET_NAME, name);
#else
    (void)name;
#endif
    signal(SIGCHLD, SIG_IGN); /* The system reaps children as they end. */
    set_alarm_fatal(true);
}

/* The child takes the next channel, and then closes `news`. A byte there says that no channel will
 * come. */
static void accept_in_child(int news)
{
    const channel accepted = channel_accept(STDIN_FILENO);
    if (!accepted) _exit(write(news, "", 1) != 1);
    dup2(accepted, STDIN_FILENO);
    close(accepted);
    close(news);
    set_alarm_fatal(true);
}

/* Refuses the next channel, for which no child could be forked. */
static bool turn_away(int error)
{
    const channel accepted = channel_accept(STDIN_FILENO);
    if (accepted) channel_refuse(accepted, error);
    return accepted != 0;
}

void fork_server_accept(void)
{
    alarm(0);
    set_alarm_fatal(false);
    setpgid(0, 0);
    for (bool is_open = true; is_open;) {
        int news[2] = { -1, -1 };
        const pid_t child = pipe(news) == 0 ? fork() : -1;
        const int error = errno;
        close(news[child != 0]);
        if (child == 0) {
            accept_in_child(news[1]);
            return;
        }
        is_open = child > 0 ? read(news[0], &(char){ 0 }, 1) != 1 : turn_away(error);
        close(news[0]);
    }
    kill(0, SIGALRM);
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}
