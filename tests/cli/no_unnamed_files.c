/* Preloaded, it acts as a file system without O_TMPFILE. It raises $SIGNAL when a file is about to
 * be completed or has just got its name, once $AFTER such moments have passed. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static int pass_moment(void)
{
    static int moments;
    return moments++ == number_in("AFTER") ? raise(number_in("SIGNAL")) : 0;
}

EXPORTED int open(const char *file, int oflag, ...)
{
    if ((oflag & O_TMPFILE) != O_TMPFILE) return openat(AT_FDCWD, file, oflag, 0666);
    errno = EOPNOTSUPP;
    return -1;
}

EXPORTED int fsync(int fd)
{
    (void)fd;
    return pass_moment();
}

EXPORTED int rename(const char *old, const char *new)
{
    return renameat(AT_FDCWD, old, AT_FDCWD, new) == 0 ? pass_moment() : -1;
}
