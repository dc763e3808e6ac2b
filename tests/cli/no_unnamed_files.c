/* Preloaded, it acts as a file system without O_TMPFILE, and raises $SIGNAL when a file is about to
 * be completed. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED int open(const char *file, int oflag, ...)
{
    if ((oflag & O_TMPFILE) != O_TMPFILE) return openat(AT_FDCWD, file, oflag, 0666);
    errno = EOPNOTSUPP;
    return -1;
}

EXPORTED int fsync(int fd)
{
    (void)fd;
    const char *number = getenv("SIGNAL");
    return number ? raise((int)strtol(number, NULL, 10)) : 0;
}
