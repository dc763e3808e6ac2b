/* Stands in for espeak-ng's library. Its phonemes are the text itself, but for these words:
 *
 *   crash, abort, quit   print, and end the process
 *   hang                 never returns, and makes the process's timer run out at once
 *   stall                stops that timer, makes the file "stalled", and waits for it to go
 *   spoil                turns all later answers into "spoilt"
 *   garble, overrun      give bytes that are no UTF-8; a place past the end of the text
 *   report               gives the ids of the parent and of the session, and what is amiss
 *
 * $ESPEAK_DATA_PATH must hold en_dict and de_dict. */
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#define EXPORT(declaration)                                                                        \
    __attribute__((visibility("default"))) declaration; /* NOLINT(bugprone-macro-parentheses) */   \
    declaration

static int selections;
static bool is_spoilt;

EXPORT(void espeak_ng_InitializePath(const char *path))
{
    (void)path;
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* The real one starts a thread too, which signals may reach. */
EXPORT(int espeak_ng_Initialize(void *context))
{
    (void)context;
    if (getenv("CRASH_AT_START")) abort();
    return pthread_create(&(pthread_t){ 0 }, NULL, idle, NULL);
}

EXPORT(const char *espeak_Info(const char **path))
{
    *path = getenv("ESPEAK_DATA_PATH");
    return "0";
}

EXPORT(const void *espeak_ListVoices(const void *filter))
{
    static const char *const english[] = { "", "\1en-us", "en-us" }, *const german[] = { "", "\1de",
                                                                                         "de" };
    static const void *const list[] = { english, german, NULL };
    (void)filter;
    return list;
}

EXPORT(int espeak_ng_SetVoiceByName(const char *name))
{
    (void)name;
    selections++;
    return 0;
}

static void hang(void)
{
    struct itimerval timer;
    getitimer(ITIMER_REAL, &timer);
    if (timerisset(&timer.it_value))
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1 }, NULL);
    for (;;)
        pause();
}

static void stall(void)
{
    char path[4096];
    alarm(0);
    snprintf(path, sizeof path, "%s/stalled", getenv("ESPEAK_DATA_PATH"));
    close(open(path, O_WRONLY | O_CREAT, 0600));
    while (access(path, F_OK) == 0)
        usleep(1000);
}

static const char *report(void)
{
    static char line[128];
    struct rlimit core;
    getrlimit(RLIMIT_CORE, &core);
    int descriptors = 0;
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        descriptors += fcntl(fd, F_GETFD) >= 0;
    snprintf(line, sizeof line, "%d %d%s%s%s", getppid(), getsid(0),
             descriptors ? " descriptors" : "", core.rlim_cur ? " cores" : "",
             selections > 1 ? " selections" : "");
    return line;
}

EXPORT(const char *espeak_TextToPhonemes(const char **next, int text_mode, int phoneme_mode))
{
    (void)text_mode, (void)phoneme_mode;
    const char *text = *next;
    *next = NULL;
    if (strstr(text, "crash") || strstr(text, "abort") || strstr(text, "quit")) {
        dprintf(STDOUT_FILENO, "noise\n");
        dprintf(STDERR_FILENO, "noise\n");
    }
    if (strstr(text, "crash")) *(volatile char *)(size_t)text_mode = 0; /* NOLINT */
    if (strstr(text, "abort")) abort();
    if (strstr(text, "quit")) exit(0);
    if (strstr(text, "hang")) hang();
    if (strstr(text, "stall")) stall();
    if (strstr(text, "spoil")) is_spoilt = true;
    if (strstr(text, "overrun")) *next = strchr(text, '\0') + 1;
    if (strstr(text, "garble")) return "\xF0";
    return strstr(text, "report") ? report() : is_spoilt ? "spoilt" : text;
}
