#include "server/budget.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GIBIBYTE (INT64_C(1) << 30)
enum { LEAST_ROOM = 16 * MEBIBYTE };

int64_t resident_memory(void)
{
    FILE *file = fopen("/proc/self/statm", "re"); /* pages: all, resident, ... */
    if (!file) return 0;
    char line[128] = "";
    const bool has_line = fgets(line, sizeof line, file);
    fclose(file);
    return has_line ? strtoll(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

/* A gibibyte holds Kokoro's longest piece. A transformer's full cache is smaller than its weights,
 * unless those are under 2 GiB. A tenth of the machine is left for sockets and for espeak-ng. */
bool budget_init(budget *b, int64_t asked, int64_t loaded, int64_t machine, bool has_large_model,
                 problem *p)
{
    const int64_t caches = loaded > 2 * GIBIBYTE ? loaded : 2 * GIBIBYTE;
    const int64_t wanted = asked ? asked : loaded + (has_large_model ? caches : GIBIBYTE);
    const int64_t allowed = machine - machine / 10;
    *b = (budget){ wanted < allowed ? wanted : allowed, loaded, 0, loaded };
    return b->limit - loaded >= LEAST_ROOM ||
           refuse(p, wanted < allowed ? BAD_REQUEST : SERVER_FAULT, NULL, NULL,
                  "the models take %" PRId64 " MiB of the %" PRId64 " that the server may use, "
                  "which leaves too little for requests; %s",
                  loaded / MEBIBYTE, b->limit / MEBIBYTE,
                  wanted < allowed ? "raise the limit memory_mb" : "give it more memory");
}

void budget_observe(budget *b, int64_t resident, bool is_computing)
{
    enum { FASTEST_FALL = 64 << 10 }; /* for each observation */
    const bool falls_slowly = is_computing && b->other - FASTEST_FALL > b->loaded;
    const int64_t least = falls_slowly ? b->other - FASTEST_FALL : b->loaded;
    b->other = resident - b->granted > least ? resident - b->granted : least;
}

/* What is kept back covers what requests take unasked between two observations. */
int64_t budget_room(const budget *b)
{
    return (b->limit - b->loaded - LEAST_ROOM / 2) / 16 * 15;
}

int64_t budget_free(const budget *b)
{
    return budget_room(b) - (b->other - b->loaded) - b->granted;
}
