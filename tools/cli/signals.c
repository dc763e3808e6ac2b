#include "signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "terminal.h"

static atomic_bool catching_interrupt, caught_interrupt, is_stopping;

/* The signals that end a program, and that a person, a timer or a limit sends. */
#define X(name)                                                                                    \
    {                                                                                              \
        name, "stopped by " #name                                                                  \
    }
static const struct {
    int number;
    const char *message;
} stops[] = { X(SIGINT),  X(SIGTERM), X(SIGHUP),  X(SIGQUIT),
              X(SIGALRM), X(SIGXCPU), X(SIGUSR1), X(SIGUSR2) };

static void on_signal(int number)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (number == SIGINT && catching_interrupt && !atomic_exchange(&caught_interrupt, true)) return;
    is_stopping = true;
    utter_remove_unfinished_files();
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        if (stops[i].number == number && !atomic_flag_test_and_set(&said))
            note_from_signal(stops[i].message);
    signal(number, SIG_DFL);
    raise(number);
    _exit(128 + number); /* Process 1, as in a container, survives its own signal. */
}

void signals_start(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_NODEFER }, before;
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        if (sigaction(stops[i].number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(stops[i].number, &action, NULL); /* not under nohup */
}

void signals_finish(void)
{
    while (is_stopping)
        pause();
}

void signals_catch_interrupt(bool on)
{
    catching_interrupt = on;
    caught_interrupt = false;
}

bool interrupt_was_caught(void)
{
    return caught_interrupt;
}
