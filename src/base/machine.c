#include "base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/common.h"
#include "base/error.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

/* The two numbers that start a small file; 0 for each missing number, as for the word "max". */
typedef struct {
    long first, second;
} numbers;

PRINTF_LIKE(1, 2) static numbers read_numbers(const char *format, ...)
{
    char path[PATH_MAX], line[64] = "", *rest;
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);

    FILE *file = fopen(path, "re");
    if (!file) return (numbers){ 0 };
    if (!fgets(line, sizeof line, file)) line[0] = '\0';
    fclose(file);
    const long first = strtol(line, &rest, 10);
    return (numbers){ first, strtol(rest, NULL, 10) };
}

/* One group's limit, which is not positive if there is none. `controllers` is empty for version 2,
 * and also names the mount point for version 1. */
typedef long group_limit(const char *root, const char *controllers, const char *group);

static long group_cores(const char *root, const char *controllers, const char *group)
{
    numbers limit; /* microseconds: quota, period */
    if (*controllers) {
        const char *form = "%s/sys/fs/cgroup/%s%s/cpu.cfs_%s_us";
        limit.first = read_numbers(form, root, controllers, group, "quota").first;
        limit.second = read_numbers(form, root, controllers, group, "period").first;
    } else {
        limit = read_numbers("%s/sys/fs/cgroup%s/cpu.max", root, group);
    }
    return limit.first > 0 && limit.second > 0 ? DIV_UP(limit.first, limit.second) : 0;
}

static long group_memory(const char *root, const char *controllers, const char *group)
{
    const char *file = *controllers ? "limit_in_bytes" : "max";
    return read_numbers("%s/sys/fs/cgroup/%s%s/memory.%s", root, controllers, group, file).first;
}

static int64_t tightest(const char *root, const char *controller, group_limit *limit_of)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file) return INT64_MAX;

    int64_t least = INT64_MAX;
    while (fgets(line, sizeof line, file)) { /* id:controllers:/path/of/group */
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (!group || (*controllers && !strstr(controllers, controller))) continue;
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            *end = '\0';
            const long limit = limit_of(root, controllers, group);
            if (limit > 0) least = MIN(least, limit);
        }
    }
    fclose(file);
    return least;
}

int cores_in_quota(const char *root)
{
    const int64_t cores = tightest(root, "cpu", group_cores);
    return (int)MIN(cores, INT_MAX);
}

int64_t memory_in_quota(const char *root)
{
    return tightest(root, "memory", group_memory);
}

/* Hardware threads of one core share its multipliers, so they count once. */
static int cores_in_affinity(void)
{
#ifdef __linux__
    cpu_set_t allowed, cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        CPU_ZERO(&cores);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            if (!CPU_ISSET(cpu, &allowed)) continue;
            char path[96];
            snprintf(path, sizeof path,
                     "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
            const long first_sibling = access(path, R_OK) ? cpu : read_numbers("%s", path).first;
            CPU_SET(first_sibling, &cores);
        }
        return CPU_COUNT(&cores);
    }
#endif
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int cores_available(void)
{
    const int affinity = cores_in_affinity(), quota = cores_in_quota("");
    return MAX(1, MIN(affinity, quota));
}

uint64_t utter_memory_limit(void)
{
    const int64_t physical = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    const int64_t quota = memory_in_quota("");
    return (uint64_t)MIN(physical, quota);
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

struct timespec file_mtime(const struct stat *info)
{
    return info->st_mtim;
}

struct timespec file_ctime(const struct stat *info)
{
    return info->st_ctim;
}

void trim_heap(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
