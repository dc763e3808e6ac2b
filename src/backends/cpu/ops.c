/* What every op needs: scratch memory, and a last loop that moves the job's history. */
#include "backends/cpu/ops.h"

#include <stdlib.h>
#include <string.h>

void *cpu_alloc(size_t bytes)
{
    enum { WORTH_HUGE_PAGES = 8 * HUGE_PAGE }; /* Faulting in small pages takes 5% of Kokoro. */
    const size_t unit = bytes < WORTH_HUGE_PAGES ? CACHE_LINE : HUGE_PAGE;
    void *memory = aligned_alloc(unit, ROUND_UP(MAX(bytes, 1), unit));
    if (!memory) (void)fail_memory();
    if (memory && unit == HUGE_PAGE) prefer_huge_pages(memory, ROUND_UP(bytes, unit));
    return memory;
}

utter_status cpu_scratch(cpu_backend *cpu, size_t shared_bytes, size_t private_bytes, scratch *out)
{
    shared_bytes = ROUND_UP(shared_bytes, CACHE_LINE);
    private_bytes = ROUND_UP(private_bytes, CACHE_LINE);
    const size_t bytes = shared_bytes + cpu->most_threads * private_bytes;
    if (bytes > cpu->scratch_capacity) {
        char *larger = cpu_alloc(bytes + bytes / 4);
        if (!larger) return UTTER_ENOMEM;
        free(cpu->scratch);
        cpu->scratch = larger;
        cpu->scratch_capacity = bytes + bytes / 4;
    }
    /* Spread to the full capacity, so that a thread's region stays where its cache has it. */
    const size_t share = (cpu->scratch_capacity - shared_bytes) / cpu->most_threads;
    *out = (scratch){ cpu->scratch, cpu->scratch + shared_bytes, share / CACHE_LINE * CACHE_LINE };
    return UTTER_OK;
}

typedef struct {
    const op_job *job;
    int tasks;
    parallel_task run;
    void *context;
    const atomic_bool *cancel; /* A matmul over a long prompt can take a second. */
} last_loop;

static void move(const transfer *t)
{
    if (t->bytes) memcpy(t->to, t->from, t->bytes);
}

/* History is restored by the first task and saved by the last, whose threads have those rows in
 * cache. */
static void run_with_transfers(void *context, int task, int thread)
{
    const last_loop *loop = context;
    if (*loop->cancel) return;
    if (task == 0) move(&loop->job->restore);
    if (loop->run) loop->run(loop->context, task, thread);
    for (int i = 0; task == loop->tasks - 1 && i < OP_MAX_INPUTS; i++)
        move(&loop->job->save[i]);
}

void cpu_finish_job(cpu_backend *cpu, const op_job *j, int tasks, parallel_task run, void *context)
{
    parallel_for(cpu->team, tasks, run_with_transfers,
                 &(last_loop){ j, tasks, run, context, cpu->cancel });
}
