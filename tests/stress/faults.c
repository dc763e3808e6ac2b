#include "stress/faults.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"

enum { CALLERS = 4, OWN_FRAMES = 4, MOST_PLACES = 4096, WATCHED_DESCRIPTORS = 64 };

static utter_status armed; /* the kind of call that is to fail */
static long calls, last_failed;
static int one_place_in;
static uint64_t places[MOST_PLACES];
static size_t place_count, largest_request;

static bool is_due_place(const void *caller)
{
    void *frames[OWN_FRAMES + CALLERS] = { 0 };
    backtrace(frames, COUNT_OF(frames));
    int first = 0; /* Inlining and sanitizers change how many frames are ours. */
    while (first < OWN_FRAMES && frames[first] != caller)
        first++;
    uint64_t place = HASH_START;
    hash_bytes(&place, frames + first, CALLERS * sizeof *frames);
    for (size_t i = 0; i < place_count; i++)
        if (places[i] == place) return false;
    if (place_count == MOST_PLACES) return true;
    places[place_count++] = place;
    return place_count % one_place_in == 0;
}

static bool refuses(utter_status kind, int error, size_t size, const void *caller)
{
    largest_request = MAX(largest_request, size);
    if (kind != armed || ++calls <= last_failed || (one_place_in && !is_due_place(caller)))
        return false;
    armed = UTTER_OK;
    last_failed = calls;
    errno = error;
    return true;
}

#define WRAP(type, name, fails, failure, parameters, arguments)                                    \
    type __real_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                        \
    type __wrap_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                        \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return (fails) ? (failure) : __real_##name arguments;                                      \
    }
#define MEMORY(size) refuses(UTTER_ENOMEM, ENOMEM, size, __builtin_return_address(0))
#define FILES(error) refuses(UTTER_EIO, error, 0, __builtin_return_address(0))

WRAP(void *, malloc, MEMORY(size), NULL, (size_t size), (size))
WRAP(void *, calloc, MEMORY((n * size)), NULL, (size_t n, size_t size), (n, size))
WRAP(void *, realloc, MEMORY(size), NULL, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, MEMORY(size), NULL, (size_t unit, size_t size), (unit, size))
WRAP(char *, strdup, MEMORY(0), NULL, (const char *text), (text))
WRAP(char *, strndup, MEMORY(0), NULL, (const char *text, size_t size), (text, size))
WRAP(void *, mmap64, MEMORY(size), MAP_FAILED,
     (void *at, size_t size, int use, int flags, int fd, off_t from),
     (at, size, use, flags, fd, from))
WRAP(int, pthread_create, MEMORY(0), EAGAIN,
     (pthread_t * id, const pthread_attr_t *how, void *(*run)(void *), void *with),
     (id, how, run, with))

WRAP(int, open64, FILES(EMFILE), -1, (const char *path, int flags, mode_t mode),
     (path, flags, mode))
WRAP(ssize_t, pread64, FILES(EIO), -1, (int fd, void *to, size_t size, off_t at),
     (fd, to, size, at))
WRAP(ssize_t, write, FILES(ENOSPC), -1, (int fd, const void *from, size_t size), (fd, from, size))
WRAP(ssize_t, pwrite64, FILES(ENOSPC), -1, (int fd, const void *from, size_t size, off_t at),
     (fd, from, size, at))
WRAP(int, fsync, FILES(ENOSPC), -1, (int fd), (fd))
WRAP(int, linkat, FILES(ENOSPC), -1, (int a, const char *from, int b, const char *to, int flags),
     (a, from, b, to, flags))
WRAP(int, rename, FILES(ENOSPC), -1, (const char *from, const char *to), (from, to))
WRAP(int, mkdir, FILES(ENOSPC), -1, (const char *path, mode_t mode), (path, mode))

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int sweep_faults(fault_sweep sweep)
{
    const int descriptors = open_descriptors();
    one_place_in = getenv("UTTER_EVERY_FAILURE") ? 0 : sweep.one_place_in;
    last_failed = 0;
    place_count = 0;
    for (int failures = 0;; failures++) {
        calls = 0;
        armed = sweep.failure;
        const utter_status status = sweep.attempt(sweep.user);
        const bool has_failed = !armed;
        armed = UTTER_OK;
        const bool is_right = status == UTTER_OK ? !has_failed || sweep.may_cope
                                                 : has_failed && status == sweep.failure;
        if (!is_right) fail_test("call %ld: status %d, %s", calls, status, utter_last_error());
        if (sweep.check) sweep.check(sweep.user, status);
        assert_int_equal(open_descriptors(), descriptors);
        if (!has_failed) return failures;
    }
}

size_t take_largest_request(void)
{
    const size_t size = largest_request;
    largest_request = 0;
    return size;
}
