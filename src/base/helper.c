#include "base/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/process.h"

enum { ENDING_MS = 1000 };

/* Each function of this part returns 0 or an errno. */

/* The path may name a descriptor of the host's, so the program itself closes those. */
static int spawn(const char *path, const char *name, channel input, pid_t *pid)
{
    return spawn_child(path, (const char *[]){ name, NULL }, (int[]){ input, 0, 0 }, 3, false, pid);
}

static int write_image(int fd, const program_image *image)
{
    for (size_t done = 0; done < image->size;) {
        const ssize_t count = write(fd, image->bytes + done, image->size - done);
        if (count < 0 && errno != EINTR) return errno;
        if (count > 0) done += (size_t)count;
    }
    return fchmod(fd, S_IRUSR | S_IXUSR) == 0 ? 0 : errno;
}

static int spawn_from_memory(const program_image *image, channel input, pid_t *pid)
{
#ifdef __linux__
    const unsigned executable = 0x10; /* MFD_EXEC, which Linux before 6.3 refuses */
    int fd = memfd_create(image->name, MFD_CLOEXEC | executable);
    if (fd < 0) fd = memfd_create(image->name, MFD_CLOEXEC);
    if ((fd = descriptor_set_apart(fd)) < 0) return errno;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int error = write_image(fd, image);
    if (!error) error = spawn(path, image->name, input, pid);
    close(fd);
    return error;
#else
    (void)image, (void)input, (void)pid;
    return ENOSYS;
#endif
}

/* For macOS, and for a Linux that has no /proc or forbids programs in memory. */
static int spawn_from_file(const program_image *image, channel input, pid_t *pid)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s-XXXXXX", temporary_folder(), image->name);
    const int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) return errno;
    int error = write_image(fd, image);
    close(fd);
    if (!error) error = spawn(path, image->name, input, pid);
    unlink(path);
    return error;
}

utter_status helper_start(helper *h, const program_image *image)
{
    struct rlimit limit; /* It holds for a file in memory too, and passing it raises SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < image->size)
        return fail(UTTER_EUNSUPPORTED,
                    "cannot start the process %s; raise the limit on a file's size (ulimit -f) to "
                    "%zu bytes",
                    image->name, image->size);
    channel far;
    TRY(channel_pair(&h->listener, &far));
    int error = spawn_from_memory(image, far, &h->pid);
    if (error) error = spawn_from_file(image, far, &h->pid);
    close(far);
    if (!error) return UTTER_OK;

    channel_close(&h->listener);
    h->pid = 0;
    if (error == ENOMEM || error == EAGAIN || error == EMFILE || error == ENFILE)
        return fail(UTTER_ENOMEM,
                    "cannot start the process %s (%s); "
                    "raise the limits on memory, processes and open files",
                    image->name, strerror(error));
    return fail(UTTER_EUNSUPPORTED,
                "cannot start the process %s from memory or from %s (%s); let this program start "
                "others, or set TMPDIR to a folder from which programs may run",
                image->name, temporary_folder(), strerror(error));
}

void helper_stop(helper *h)
{
    if (!h->pid) return;
    /* While its end is open the child lives, so its id cannot have gone to another process, even
     * in a host that reaps all children or ignores SIGCHLD. */
    shutdown(h->listener, SHUT_WR);
    if (!channel_wait(h->listener, ENDING_MS)) kill(h->pid, SIGKILL);
    while (waitpid(h->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    channel_close(&h->listener);
    h->pid = 0;
}
