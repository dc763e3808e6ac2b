#include "limits/checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

bool cap_memory(int mebibytes)
{
    char line[256] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file) return false;
    require(fgets(line, sizeof line, file) && fclose(file) == 0);
    const rlim_t used = strtoull(line, NULL, 10) * sysconf(_SC_PAGESIZE);
    if (used >> 40) return false;

    struct rlimit cap;
    require(getrlimit(RLIMIT_AS, &cap) == 0);
    cap.rlim_cur = mebibytes ? MIN(used + ((rlim_t)mebibytes << 20), cap.rlim_max) : cap.rlim_max;
    return setrlimit(RLIMIT_AS, &cap) == 0;
}

const char *text_of_size(const char *start, const char *unit, const char *end, size_t size)
{
    static buffer text;
    const size_t step = strlen(unit), last = size - strlen(end);
    buffer_set_size(&text, 0);
    assert_ok(buffer_reserve(&text, size));
    char *first = stpcpy(text.data, start);
    const size_t room = last - strlen(start), filled = room - room % step;
    memcpy(first, unit, MIN(step, filled));
    for (size_t done = step; done < filled; done *= 2)
        memcpy(first + done, first, MIN(done, filled - done));
    memset(first + filled, ' ', room - filled);
    memcpy(text.data + last, end, strlen(end) + 1);
    return text.data;
}
