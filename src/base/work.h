/* Reports to the calling thread's utter_work_fn, if it has one. That function may wait, so none of
 * these may be called with a lock held or from within the thread pool. */
#ifndef UTTER_BASE_WORK_H
#define UTTER_BASE_WORK_H

#include "utter.h"

typedef struct {
    utter_work_fn report; /* may be NULL */
    void *user;
} work_watcher;

/* Returns the thread's earlier watcher. Work that several requests share is done under none. */
work_watcher work_swap_watcher(work_watcher next);

/* Comes between two slices of computing. Fails with UTTER_ECANCELLED if the work is to stop. */
utter_status work_yield(void);

/* Working memory: what a request holds beside the model, and which can be large. */
utter_status work_take_memory(size_t bytes);
void work_return_memory(size_t bytes);

#endif
