/* How many cores this process may really use. */
#ifndef UTTER_BASE_CORES_H
#define UTTER_BASE_CORES_H

/* The physical cores in the affinity mask, within the cgroup's CPU quota. At least 1. */
int cores_available(void);

/* The tightest quota, in whole cores rounded up, of the process's cgroups (version 1 or 2) and
 * their ancestors; INT_MAX if there is none. `root` goes before /proc and /sys. */
int cores_in_quota(const char *root);

#endif
