/* What the files of the CPU back end share. */
#ifndef UTTER_CPU_OPS_H
#define UTTER_CPU_OPS_H

#include "backends/cpu/division.h"
#include "backends/cpu/levels.h"
#include "base/arena.h"
#include "base/pool.h"
#include "graph/backend.h"

typedef struct cpu_backend {
    backend interface; /* first, so that the two pointers convert */
    const cpu_level *level;
    kernels kernels;
    arena weights;
    buffer groups; /* an arena for each group of matrices */
    thread_team *team;
    int most_threads;
    struct cpu_backend *solos; /* One for each solo caller: one thread, no team and no weights. */

    /* These fields belong to the caller that has entered the team. */
    int threads;               /* among which the current job is divided */
    const atomic_bool *cancel; /* never NULL during a run */
    char *scratch;
    size_t scratch_capacity;
} cpu_backend;

/* Allocates whole cache lines, for free(). On failure, sets the error and returns NULL. */
void *cpu_alloc(size_t bytes);

/* Memory for one op: a region that all its tasks share, and a region for each thread. */
typedef struct {
    char *shared, *private;
    size_t private_bytes;
} scratch;

utter_status cpu_scratch(cpu_backend *cpu, size_t shared_bytes, size_t private_bytes, scratch *out);

static inline char *scratch_of(const scratch *s, int thread)
{
    return s->private + thread * s->private_bytes;
}

/* parallel_for() for a job's last loop, which also does its transfers. */
void cpu_finish_job(cpu_backend *cpu, const op_job *j, int tasks, parallel_task run, void *context);

utter_status cpu_conv(cpu_backend *cpu, const op_job *j);
utter_status cpu_frame_conv(cpu_backend *cpu, const op_job *j);
utter_status cpu_time_norm(cpu_backend *cpu, const op_job *j);
utter_status cpu_lstm(cpu_backend *cpu, const op_job *j);
utter_status cpu_attention(cpu_backend *cpu, const op_job *j);
void cpu_row_op(cpu_backend *cpu, const op_job *j);

#endif
