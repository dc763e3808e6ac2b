#include "base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif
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

enum { MOST_CPUS = 1024 };

#define CPU_FOLDER "%s/sys/devices/system/cpu/cpu%d/"
#define SIBLINGS CPU_FOLDER "topology/thread_siblings_list"

PRINTF_LIKE(1, 2) static bool exists(const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    return access(path, F_OK) == 0;
}

typedef struct {
    long id;       /* its first hardware thread */
    long capacity; /* 1024 for the machine's fastest core, or 0 if Linux does not say */
    bool has_l3;
} core;

static core core_of(const char *root, int cpu)
{
    const bool lists_siblings = exists(SIBLINGS, root, cpu); /* A sandbox may not. */
    return (core){
        lists_siblings ? read_numbers(SIBLINGS, root, cpu).first : cpu,
        read_numbers(CPU_FOLDER "cpu_capacity", root, cpu).first,
        exists(CPU_FOLDER "cache/index3", root, cpu),
    };
}

/* Every op waits for its slowest thread's last task. Intel's E-cores and Arm's middle cores gain
 * more than that costs. Arm's little cores do not, nor do Intel's low-power ones, which lie outside
 * the L3 that the others share. */
static bool is_slow(core c, core best)
{
    return 5 * c.capacity < 3 * best.capacity || c.has_l3 < best.has_l3;
}

int fast_cores_among(const char *root, const int *cpus, int count)
{
    core cores[MOST_CPUS], best = { 0 };
    int found = 0;
    for (int i = 0; i < MIN(count, MOST_CPUS); i++) {
        const core c = cores[found] = core_of(root, cpus[i]);
        int same = 0;
        while (cores[same].id != c.id)
            same++;
        found += same == found;
        if (c.capacity > best.capacity || (c.capacity == best.capacity && c.has_l3)) best = c;
    }
    int fast = 0;
    for (int i = 0; i < found; i++)
        fast += !is_slow(cores[i], best);
    return fast;
}

#if defined(__APPLE__)
static int system_number(const char *name)
{
    int value = 0;
    return sysctlbyname(name, &value, &(size_t){ sizeof value }, NULL, 0) == 0 ? value : 0;
}

/* macOS lists the kinds of core from the fastest. Only "Efficiency" cores are slow. */
static int fast_cores(void)
{
    char second[32] = "";
    sysctlbyname("hw.perflevel1.name", second, &(size_t){ sizeof second - 1 }, NULL, 0);
    int cores = system_number("hw.perflevel0.physicalcpu");
    if (*second && strcmp(second, "Efficiency") != 0)
        cores += system_number("hw.perflevel1.physicalcpu");
    return cores ? cores : system_number("hw.physicalcpu");
}
#else
static int fast_cores(void)
{
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        int cpus[MOST_CPUS], count = 0;
        for (int cpu = 0; cpu < MIN(CPU_SETSIZE, MOST_CPUS); cpu++)
            if (CPU_ISSET(cpu, &allowed)) cpus[count++] = cpu;
        return fast_cores_among("", cpus, count);
    }
#endif
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}
#endif

int cores_available(void)
{
    const int fast = fast_cores(), quota = cores_in_quota("");
    return MAX(1, MIN(fast, quota));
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
