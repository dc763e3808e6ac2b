#include "base/work.h"

#include "base/error.h"

static _Thread_local work_watcher watcher;

work_watcher work_swap_watcher(work_watcher next)
{
    const work_watcher before = watcher;
    watcher = next;
    return before;
}

void utter_watch_work(utter_work_fn report, void *user)
{
    watcher = (work_watcher){ report, user };
}

static int report(int64_t bytes)
{
    return watcher.report ? watcher.report(watcher.user, bytes) : 0;
}

utter_status work_yield(void)
{
    return report(0) ? fail(UTTER_ECANCELLED, "cancelled") : UTTER_OK;
}

utter_status work_take_memory(size_t bytes)
{
    if (bytes == 0 || report((int64_t)bytes) == 0) return UTTER_OK;
    return fail(UTTER_ENOMEM, "the request was refused %zu bytes of memory; shorten it", bytes);
}

void work_return_memory(size_t bytes)
{
    if (bytes) report(-(int64_t)bytes);
}
