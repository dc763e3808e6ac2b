#include "backends/ggml/gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/cpu/cpu.h"
#include "backends/ggml/cache.h"

static _Thread_local bool is_inside; /* This thread holds a device's lock. */

/* Fails once the process's exit has freed the device, but takes the lock even then. */
static utter_status enter(device *d)
{
    pthread_mutex_lock(&d->hardware->lock);
    is_inside = true;
    gpu_listen();
    return d->has_exited ? fail(UTTER_ECANCELLED, "the process is exiting") : UTTER_OK;
}

static utter_status leave(device *d, utter_status status)
{
    gpu_stop_listening();
    is_inside = false;
    pthread_mutex_unlock(&d->hardware->lock);
    return status;
}

#define LOCKED(d, call) leave(d, enter(d) == UTTER_OK ? (call) : UTTER_ECANCELLED)

/* ---- The interface --------------------------------------------------------------------------- */

static utter_status load_conv(backend *b, conv_layer *layer, type_set allowed, const float *weight,
                              const float *bias)
{
    device *d = (device *)b;
    return LOCKED(d, gpu_load_conv(d, layer, allowed, weight, bias));
}

static utter_status load_linear(backend *b, conv_layer *layer, type_set allowed,
                                const row_source *weight, const float *bias)
{
    device *d = (device *)b;
    return LOCKED(d, gpu_load_linear(d, layer, allowed, weight, bias));
}

static utter_status load_values(backend *b, const float *values, size_t count, const float **out)
{
    device *d = (device *)b;
    return LOCKED(d, gpu_load_values(d, values, count, out));
}

static utter_status offer(backend *b, const conv_layer *layer, weight_store *store)
{
    device *d = (device *)b;
    return LOCKED(d, gpu_offer(layer, store));
}

static void unload(backend *b, int group)
{
    device *d = (device *)b;
    if (enter(d) == UTTER_OK) {
        gpu_forget(d, NULL);
        gpu_unload(d, group);
    }
    leave(d, UTTER_OK);
}

static void *alloc(backend *b, size_t bytes, lifetime life)
{
    device *d = (device *)b;
    void *memory = enter(d) == UTTER_OK ? gpu_alloc(d, bytes, life) : NULL;
    leave(d, UTTER_OK);
    return memory;
}

static void release(backend *b, void *memory)
{
    if (!memory) return;
    device *d = (device *)b;
    enter(d);
    gpu_forget(d, gpu_region_of(d, memory));
    gpu_release(d, memory);
    leave(d, UTTER_OK);
}

static void copy(backend *b, void *to, const void *from, size_t bytes, copy_direction direction)
{
    device *d = (device *)b;
    if (enter(d) == UTTER_OK) gpu_copy(d, to, from, bytes, direction);
    leave(d, UTTER_OK);
}

static utter_status new_cache(backend *b, cache_shape shape, kv_cache **out)
{
    device *d = (device *)b;
    *out = NULL;
    return LOCKED(d, gpu_cache_new(d, shape, out));
}

static utter_status reserve_cache(backend *b, kv_cache *cache, int positions)
{
    device *d = (device *)b;
    return LOCKED(d, gpu_cache_reserve(d, cache, positions));
}

static void copy_cache(backend *b, kv_cache *to, const kv_cache *from, int positions)
{
    device *d = (device *)b;
    if (enter(d) == UTTER_OK) gpu_cache_copy(d, to, from, positions);
    leave(d, UTTER_OK);
}

static void free_cache(backend *b, kv_cache *cache)
{
    if (!cache) return;
    device *d = (device *)b;
    enter(d);
    gpu_cache_free(d, cache);
    leave(d, UTTER_OK);
}

/* A tile is long enough that a launch is cheap beside its work, and short enough that a
 * convolution's windows fit the smallest limit on one of Vulkan's buffers, 128 MB. */
static int tile_rows(const backend *b, int channels)
{
    enum { TENSOR_VALUES = 1 << 20, FEWEST_ROWS = 256, MOST_ROWS = 1 << 15 };
    (void)b;
    return MAX(FEWEST_ROWS, MIN(MOST_ROWS, TENSOR_VALUES / channels));
}

static utter_status run_jobs(device *d, const op_job *jobs, int count, const atomic_bool *cancel)
{
    if (count == 0) return UTTER_OK;
    TRY(gpu_prepare_caches(d, jobs->sequences));
    TRY(gpu_arrange_lanes(d, jobs->sequences));
    for (int done; count > 0; jobs += done, count -= done) {
        if (cancel && *cancel) return fail(UTTER_ECANCELLED, "cancelled");
        int supported = done = 0;
        while (supported < count && gpu_supports(d, &jobs[supported]))
            supported++;
        if (supported) TRY(gpu_run_supported(d, jobs, supported, count, &done));
        if (!done) TRY(gpu_run_on_cpu(d, &jobs[done++]));
    }
    return UTTER_OK;
}

static utter_status run(backend *b, const op_job *jobs, int count, const atomic_bool *cancel)
{
    device *d = (device *)b;
    return LOCKED(d, run_jobs(d, jobs, count, cancel));
}

static utter_status try_a_graph(device *d)
{
    builder b = { .device = d, .plan = &(plan){ 0 } };
    gpu_root(&b, gpu_zeros(&b, SPAN_CELLS, 1, 1));
    return gpu_run_once(&b);
}

static utter_status check(backend *b)
{
    device *d = (device *)b;
    return d->has_failed ? LOCKED(d, try_a_graph(d)) : UTTER_OK;
}

/* ---- Closing, and the process's exit --------------------------------------------------------- */

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER; /* taken before a device's */
static device *devices;
static pid_t lister; /* A fork's child must leave its parent's devices alone. */

static void free_ggml_objects(device *d)
{
    if (enter(d) == UTTER_OK) {
        gpu_forget(d, NULL);
        ggml_gallocr_free(d->scratch);
        ggml_backend_free(d->stream);
        for (int group = 0; group < COUNT_IN(weight_group, d->groups); group++)
            gpu_unload(d, group);
        while (d->buffers.size)
            gpu_buffer_free(
                d, ITEMS(ggml_backend_buffer_t, d->buffers)[COUNT_IN(void *, d->buffers) - 1]);
        d->has_exited = true;
    }
    leave(d, UTTER_OK);
}

/* Metal's static destructor aborts if a buffer is left, as when a program exits with a model open.
 * Such a model may still be closed afterwards, and its requests fail. */
static void free_at_exit(void)
{
    if (is_inside || lister != getpid()) return;
    pthread_mutex_lock(&list_lock);
    for (device *d = devices; d; d = d->next)
        free_ggml_objects(d);
    pthread_mutex_unlock(&list_lock);
}

/* Exit handlers run last to first, so this one is registered after the device's first stream has
 * made ggml's static objects. */
static void watch_exit(device *d)
{
    pthread_mutex_lock(&list_lock);
    if (!d->hardware->is_watched) d->hardware->is_watched = atexit(free_at_exit) == 0;
    if (lister != getpid()) devices = NULL;
    lister = getpid();
    d->next = devices;
    devices = d;
    pthread_mutex_unlock(&list_lock);
}

static void close_backend(backend *b)
{
    device *d = (device *)b;
    pthread_mutex_lock(&list_lock);
    device **link = &devices;
    while (*link && *link != d)
        link = &(*link)->next;
    if (*link) *link = d->next;
    free_ggml_objects(d);
    pthread_mutex_unlock(&list_lock);

    if (d->cpu) d->cpu->close(d->cpu);
    arena_free(&d->host_weights);
    buffer *const buffers[] = { &d->buffers,          &d->key,
                                &d->staging,          &d->lanes[0].groups,
                                &d->lanes[0].queries, &d->lanes[1].groups,
                                &d->lanes[1].queries, &d->groups };
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    free(d);
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* ggml aborts if it cannot get the working memory of its own kernels, so some is left to it. */
static int64_t memory_to_use(const device *d)
{
    enum { MOST_LEFT = 512 << 20 };
    size_t unused, total;
    ggml_backend_dev_memory(d->hardware->handle, &unused, &total);
    return (int64_t)(unused - MIN(unused, MIN(MOST_LEFT, total / 8)));
}

static utter_status start(device *d)
{
    ggml_backend_dev_t handle = d->hardware->handle;
    TRY(cpu_backend_open(d->threads, &d->cpu));
    d->interface.team = d->cpu->team;
    d->cpu->is_metered = false; /* The CPU back end works under the device's lock. */
    if (!(d->interface.memory = memory_to_use(d))) return gpu_fail_memory(d, 1 << 20);
    TRY(gpu_restart(d));
    d->is_cuda = strcmp(ggml_backend_reg_name(ggml_backend_dev_backend_reg(handle)), "CUDA") == 0;
    d->memory_type = ggml_backend_dev_buffer_type(handle);
    d->alignment = ggml_backend_buft_get_alignment(d->memory_type);
    d->scratch = ggml_gallocr_new(d->memory_type);
    return gpu_load_values(d, &(float){ 0 }, 1, &d->zero);
}

utter_status gpu_backend_open(int index, int threads, backend **out)
{
    device *d = calloc(1, sizeof *d);
    if (!d) return fail_memory();
    d->hardware = gpu_hardware(index);
    d->compute = ggml_backend_graph_compute;
    d->is_gpu = index != GGML_CPU_DEVICE;
    d->threads = threads;
    d->interface = (backend){ .fastest_type = gpu_fastest_type,
                              .load_conv = load_conv,
                              .load_linear = load_linear,
                              .load_values = load_values,
                              .offer = offer,
                              .unload = unload,
                              .alloc = alloc,
                              .release = release,
                              .copy = copy,
                              .cache_new = new_cache,
                              .cache_reserve = reserve_cache,
                              .cache_copy = copy_cache,
                              .cache_free = free_cache,
                              .tile_rows = tile_rows,
                              .run = run,
                              .check = check,
                              .close = close_backend };
    snprintf(d->interface.name, sizeof d->interface.name, "%s",
             index == GGML_CPU_DEVICE ? "ggml-cpu" : utter_gpu_at(index)->name);

    const utter_status status = LOCKED(d, start(d));
    watch_exit(d);
    if (status == UTTER_OK)
        *out = &d->interface;
    else
        close_backend(&d->interface);
    return status;
}
