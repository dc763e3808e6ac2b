/* The machine and its system: how much this process may use, and what Linux and macOS spell
 * differently. machine.c also defines utter_memory_limit(). */
#ifndef UTTER_BASE_MACHINE_H
#define UTTER_BASE_MACHINE_H

#include <locale.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

/* LIBRARY_PATHS lists the names under which dlopen() may find a shared library. */
#ifdef __APPLE__
#include <xlocale.h>
#define LIBRARY_PATHS(name, version)                                                               \
    name "." version ".dylib", "/opt/homebrew/lib/" name "." version ".dylib",                     \
        "/usr/local/lib/" name "." version ".dylib", "/opt/local/lib/" name "." version ".dylib"
#define INSTALL_ADVICE(package) "install it with 'brew install " package "'"
#else
#define LIBRARY_PATHS(name, version) name ".so." version
#define INSTALL_ADVICE(package) "install the " package " package"
#endif

/* The time on a clock that only goes forward. */
static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The fast cores in the affinity mask, within the cgroup's CPU quota. At least 1. */
int cores_available(void);

/* How many cores some of Linux's CPUs make, less those that are much slower than the best of them.
 * Hardware threads of one core share its multipliers, so they count once. `root` goes before /sys.
 */
int fast_cores_among(const char *root, const int *cpus, int count);

/* The tightest limits of the process's cgroups (version 1 or 2) and their ancestors: whole cores
 * rounded up, or INT_MAX; and bytes, or INT64_MAX. `root` goes before /proc and /sys. */
int cores_in_quota(const char *root);
int64_t memory_in_quota(const char *root);

/* $TMPDIR, or /tmp. */
const char *temporary_folder(void);

/* When a file's data last changed, and when its data or its metadata did. */
struct timespec file_mtime(const struct stat *info);
struct timespec file_ctime(const struct stat *info);

/* Hands the heap's free pages back to the system, where the allocator would keep them. */
void trim_heap(void);

#endif
