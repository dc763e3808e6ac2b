#include "signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "terminal.h"

/* The handler may run in any thread. It sets `waiting` before it reads the others, and
 * signals_resume() does the reverse, so one of them always acts and the stream is never stale. */
static atomic_int waiting;
static atomic_bool deferred;
static _Atomic(utter_stream *) stream_to_cancel;

static atomic_bool catching_interrupt, caught_interrupt;

static void stop(int number)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        note_from_signal(number == SIGINT    ? "stopped by SIGINT"
                         : number == SIGTERM ? "stopped by SIGTERM"
                                             : "stopped by SIGHUP");
    signal(number, SIG_DFL);
    raise(number);
    _exit(128 + number); /* Process 1, as in a container, survives its own signal. */
}

static void on_signal(int number)
{
    if (number == SIGINT && catching_interrupt && !atomic_exchange(&caught_interrupt, true)) return;
    waiting = number;
    if (!deferred) stop(number);
    utter_stream *stream = stream_to_cancel;
    if (stream) utter_stream_cancel(stream);
}

void signals_start(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
    struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_NODEFER }, before;
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* nohup */
            sigaction(numbers[i], &action, NULL);
}

void signals_defer(utter_stream *stream)
{
    stream_to_cancel = stream;
    deferred = true;
}

bool signal_is_waiting(void)
{
    return waiting != 0;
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

void signals_resume(void)
{
    stream_to_cancel = NULL;
    deferred = false;
    if (waiting) stop(waiting);
}
