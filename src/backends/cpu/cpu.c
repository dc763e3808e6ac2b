/* The CPU back end's interface: it hands each job to the file of its op. */
#include "backends/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/cache.h"
#include "backends/cpu/pack.h"
#include "backends/cpu/winograd.h"
#include "base/machine.h"
#include "base/work.h"

static void *alloc(backend *b, size_t bytes, lifetime life)
{
    (void)b, (void)life;
    return cpu_alloc(bytes);
}

static void release(backend *b, void *memory)
{
    (void)b;
    free(memory);
}

static void copy(backend *b, void *to, const void *from, size_t bytes, copy_direction direction)
{
    (void)b, (void)direction;
    memmove(to, from, bytes);
}

static number_type fastest_type(const backend *b, type_set allowed, const conv_shape *shape)
{
    return pack_type((const cpu_backend *)b, allowed, shape);
}

static arena *group_at(const cpu_backend *cpu, int group)
{
    return group * sizeof(arena) <= cpu->groups.size ? (arena *)cpu->groups.data + group - 1 : NULL;
}

/* Exchanges the arena into which matrices are packed with that of the present group. */
static void swap_group(cpu_backend *cpu)
{
    if (!cpu->interface.group) return;
    arena *group = group_at(cpu, cpu->interface.group), other = *group;
    *group = cpu->weights;
    cpu->weights = other;
}

/* A model may load a network when it is first needed, so packing queues among the requests. Even
 * solo it may use the back end's own scratch, since the other solo callers have theirs. */
static utter_status load(cpu_backend *cpu, conv_layer *layer, type_set allowed,
                         const row_source *rows, const float *weight, const float *bias)
{
    while (cpu->interface.group && !group_at(cpu, cpu->interface.group))
        TRY(buffer_append(&cpu->groups, &(arena){ 0 }, sizeof(arena)));
    const int solo = team_enter(cpu->team);
    swap_group(cpu);
    const utter_status status = rows ? pack_linear(cpu, layer, allowed, rows, bias)
                                     : pack_conv(cpu, layer, allowed, weight, bias);
    swap_group(cpu);
    team_leave(cpu->team, solo);
    return status;
}

static utter_status load_conv(backend *b, conv_layer *layer, type_set allowed, const float *weight,
                              const float *bias)
{
    return load((cpu_backend *)b, layer, allowed, NULL, weight, bias);
}

static utter_status load_linear(backend *b, conv_layer *layer, type_set allowed,
                                const row_source *weight, const float *bias)
{
    return load((cpu_backend *)b, layer, allowed, weight, NULL, bias);
}

static void unload(backend *b, int group)
{
    arena *matrices = group_at((cpu_backend *)b, group);
    if (matrices) arena_free(matrices);
}

static utter_status load_values(backend *b, const float *values, size_t count, const float **out)
{
    float *held = arena_alloc(&((cpu_backend *)b)->weights, count * sizeof *values);
    if (!held) return fail_memory();
    *out = memcpy(held, values, count * sizeof *values);
    return UTTER_OK;
}

/* A thread's share of the few tensors that are alive at once should stay near its L2. Wide layers
 * have large weights, and need enough rows to repay fetching them. Past 16 shares a tile grows no
 * more, since each stream of a crowd has its own. */
static int tile_rows(const backend *b, int channels)
{
    enum { TENSOR_BYTES = 256 << 10, FEWEST_ROWS = 8 * ROW_UNIT, MOST_SHARES = 16 };
    const int fitting = TENSOR_BYTES / (int)sizeof(float) / channels / ROW_UNIT * ROW_UNIT;
    return MIN(((const cpu_backend *)b)->most_threads, MOST_SHARES) * MAX(fitting, FEWEST_ROWS);
}

static utter_status run_job(cpu_backend *cpu, const op_job *j)
{
    if (j->rows == 0)
        cpu_finish_job(cpu, j, 1, NULL, NULL);
    else if (j->op->op == OP_CONV)
        return ((const packed_conv *)j->op->conv.layer.packed)->winograd ? cpu_winograd(cpu, j)
                                                                         : cpu_conv(cpu, j);
    else if (j->op->op == OP_FRAME_CONV)
        return cpu_frame_conv(cpu, j);
    else if (j->op->op == OP_TIME_NORM)
        return cpu_time_norm(cpu, j);
    else if (j->op->op == OP_LSTM)
        return cpu_lstm(cpu, j);
    else if (j->op->op == OP_ATTENTION || j->op->op == OP_STORE_KV)
        return cpu_attention(cpu, j);
    else
        cpu_row_op(cpu, j);
    return UTTER_OK;
}

static bool has_unread_rows(const op_job *j)
{
    for (int i = 0; j->op->final && i < j->sequences.count; i++)
        if (j->sequences.items[i].unread) return true;
    return false;
}

static utter_status run_as_pieces(cpu_backend *cpu, const op_job *j)
{
    op_job piece = *j;
    for (int i = 0; i < j->sequences.count; i++) {
        piece_start(&piece, j->sequences.items[i].rows);
        TRY(run_job(cpu, &piece));
        piece_end(&piece);
    }
    return UTTER_OK;
}

static utter_status run_sequences(cpu_backend *cpu, const op_job *j)
{
    if (j->sequences.count > 1 && mixes_rows(j->op)) return run_as_pieces(cpu, j);
    /* Attention goes by sequences anyway, and needs the keys of all rows. */
    if (j->op->op == OP_ATTENTION || !has_unread_rows(j)) return run_job(cpu, j);
    op_job read = *j;
    for (int i = 0; i < j->sequences.count; i++, read.first += read.rows) {
        const sequence *s = &j->sequences.items[i];
        read.first += s->unread;
        read.rows = s->rows - s->unread;
        TRY(run_job(cpu, &read));
    }
    return UTTER_OK;
}

static utter_status run(backend *b, const op_job *jobs, int count, const atomic_bool *cancel)
{
    static const atomic_bool never;
    cpu_backend *cpu = (cpu_backend *)b;
    utter_status status = UTTER_OK;
    const int solo = team_enter(cpu->team);
    cpu_backend *own = solo == WHOLE_TEAM ? cpu : &cpu->solos[solo];
    own->cancel = cancel = cancel ? cancel : &never;
    for (int i = 0; i < count && status == UTTER_OK && !*cancel; i++) {
        if (solo == WHOLE_TEAM) own->threads = team_width(cpu->team);
        status = run_sequences(own, &jobs[i]);
    }
    team_leave(cpu->team, solo);
    return *cancel ? fail(UTTER_ECANCELLED, "cancelled") : status;
}

static void close_backend(backend *b)
{
    cpu_backend *cpu = (cpu_backend *)b;
    team_free(cpu->team);
    arena_free(&cpu->weights);
    for (int group = 1; group_at(cpu, group); group++)
        unload(b, group);
    buffer_free(&cpu->groups);
    for (int i = 0; cpu->solos && i < cpu->most_threads; i++)
        free(cpu->solos[i].scratch);
    free(cpu->solos);
    free(cpu->scratch);
    free(cpu);
}

static utter_status add_solos(cpu_backend *cpu)
{
    cpu->solos = calloc(cpu->most_threads, sizeof *cpu->solos);
    if (!cpu->solos) return fail_memory();
    for (int i = 0; i < cpu->most_threads; i++)
        cpu->solos[i] = (cpu_backend){ cpu->interface, cpu->level, cpu->kernels, .most_threads = 1,
                                       .threads = 1 };
    return UTTER_OK;
}

/* A step over a whole piece may take seconds, which another request should not wait for. The step
 * leaves the team after each million values, or some tens of milliseconds. */
static utter_status run_yielding(backend *b, const op_job *jobs, int count,
                                 const atomic_bool *cancel)
{
    enum { VALUES_PER_YIELD = 1 << 20 };
    int first = 0;
    int64_t values = 0;
    for (int i = 0; i < count; i++) {
        if (values >= VALUES_PER_YIELD) {
            TRY(run(b, jobs + first, i - first, cancel));
            TRY(work_yield());
            first = i;
            values = 0;
        }
        values += (int64_t)jobs[i].rows * jobs[i].op->channels;
    }
    return run(b, jobs + first, count - first, cancel);
}

utter_status cpu_backend_open(int threads, backend **out)
{
    *out = NULL;
    cpu_backend *cpu = calloc(1, sizeof *cpu);
    if (!cpu) return fail_memory();
    cpu->most_threads = threads;
    cpu->interface = (backend){ .memory = (int64_t)utter_memory_limit(),
                                .is_metered = true,
                                .name = "cpu",
                                .fastest_type = fastest_type,
                                .load_conv = load_conv,
                                .load_linear = load_linear,
                                .load_values = load_values,
                                .offer = pack_offer,
                                .unload = unload,
                                .alloc = alloc,
                                .release = release,
                                .copy = copy,
                                .cache_new = cache_new,
                                .cache_reserve = cache_reserve,
                                .cache_copy = cache_copy,
                                .cache_free = cache_free,
                                .tile_rows = tile_rows,
                                .run = run_yielding,
                                .close = close_backend };

    utter_status status = cpu_level_choose(&cpu->level, &cpu->kernels);
    if (status == UTTER_OK) status = add_solos(cpu);
    if (status == UTTER_OK) status = team_new(threads, cores_available(), &cpu->team);
    cpu->interface.team = cpu->team;
    if (status == UTTER_OK)
        *out = &cpu->interface;
    else
        close_backend(&cpu->interface);
    return status;
}
