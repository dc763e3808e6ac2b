/* How much of the machine this process may really use. It defines utter_memory_limit(). */
#ifndef UTTER_BASE_MACHINE_H
#define UTTER_BASE_MACHINE_H

#include <stdint.h>

/* The physical cores in the affinity mask, within the cgroup's CPU quota. At least 1. */
int cores_available(void);

/* The tightest limits of the process's cgroups (version 1 or 2) and their ancestors: whole cores
 * rounded up, or INT_MAX; and bytes, or INT64_MAX. `root` goes before /proc and /sys. */
int cores_in_quota(const char *root);
int64_t memory_in_quota(const char *root);

/* $TMPDIR, or /tmp. */
const char *temporary_folder(void);

#endif
