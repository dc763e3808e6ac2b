#include "hub/signals.h"

#include <pthread.h>

#include "base/common.h"

static const int write_signals[] = { SIGPIPE, SIGXFSZ };

sigset_t hold_write_signals(void)
{
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(write_signals); i++)
        sigaddset(&held, write_signals[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

void drop_write_signals(const sigset_t *before)
{
    sigset_t pending, one;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(write_signals); i++) {
        int number = write_signals[i];
        if (!sigismember(&pending, number) || sigismember(before, number)) continue;
        sigemptyset(&one);
        sigaddset(&one, number);
        sigwait(&one, &number);
    }
    pthread_sigmask(SIG_SETMASK, before, NULL);
}
