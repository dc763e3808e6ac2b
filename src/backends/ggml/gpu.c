#include "backends/ggml/gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/cpu/cpu.h"
#include "backends/ggml/cache.h"

/* One lock for all models, since ggml shares state among the streams of a device. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static device *enter(backend *b)
{
    pthread_mutex_lock(&lock);
    return (device *)b;
}

static utter_status leave(utter_status status)
{
    pthread_mutex_unlock(&lock);
    return status;
}

/* ---- The interface --------------------------------------------------------------------------- */

static utter_status load_conv(backend *b, conv_layer *layer, type_set allowed, const float *weight,
                              const float *bias)
{
    return leave(gpu_load_conv(enter(b), layer, allowed, weight, bias));
}

static utter_status load_linear(backend *b, conv_layer *layer, type_set allowed,
                                const row_source *weight, const float *bias)
{
    return leave(gpu_load_linear(enter(b), layer, allowed, weight, bias));
}

static utter_status load_values(backend *b, const float *values, size_t count, const float **out)
{
    return leave(gpu_load_values(enter(b), values, count, out));
}

static void *alloc(backend *b, size_t bytes, lifetime life)
{
    void *memory = gpu_alloc(enter(b), bytes, life);
    leave(UTTER_OK);
    return memory;
}

static void release(backend *b, void *memory)
{
    if (!memory) return;
    device *d = enter(b);
    gpu_forget(d, gpu_region_of(d, memory));
    gpu_release(d, memory);
    leave(UTTER_OK);
}

static void copy(backend *b, void *to, const void *from, size_t bytes, copy_direction direction)
{
    gpu_copy(enter(b), to, from, bytes, direction);
    leave(UTTER_OK);
}

static utter_status new_cache(backend *b, cache_shape shape, kv_cache **out)
{
    return leave(gpu_cache_new(enter(b), shape, out));
}

static utter_status reserve_cache(backend *b, kv_cache *cache, int positions)
{
    return leave(gpu_cache_reserve(enter(b), cache, positions));
}

static void copy_cache(backend *b, kv_cache *to, const kv_cache *from, int positions)
{
    gpu_cache_copy(enter(b), to, from, positions);
    leave(UTTER_OK);
}

static void free_cache(backend *b, kv_cache *cache)
{
    if (!cache) return;
    gpu_cache_free(enter(b), cache);
    leave(UTTER_OK);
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
    for (int done; count > 0; jobs += done, count -= done) {
        if (cancel && *cancel) return fail(UTTER_ECANCELLED, "cancelled");
        int supported = done = 0;
        while (supported < count && gpu_supports(&jobs[supported]) &&
               !(d->lacking >> jobs[supported].op->op & 1))
            supported++;
        if (supported) TRY(gpu_run_supported(d, jobs, supported, count, &done));
        if (!done) TRY(gpu_run_on_cpu(d, &jobs[done++]));
    }
    return UTTER_OK;
}

static utter_status run(backend *b, const op_job *jobs, int count, const atomic_bool *cancel)
{
    return leave(run_jobs(enter(b), jobs, count, cancel));
}

/* ---- Opening and closing --------------------------------------------------------------------- */

static void close_backend(backend *b)
{
    device *d = enter(b);
    gpu_forget(d, NULL);
    ggml_gallocr_free(d->scratch);
    ggml_backend_free(d->stream);
    for (int i = 0; i < COUNT_IN(void *, d->chunks); i++)
        gpu_buffer_free(d, ITEMS(ggml_backend_buffer_t, d->chunks)[i]);
    leave(UTTER_OK);

    if (d->cpu) d->cpu->close(d->cpu);
    arena_free(&d->host_weights);
    buffer_free(&d->chunks);
    buffer_free(&d->key);
    buffer_free(&d->staging);
    free(d);
}

/* ggml aborts if it cannot get the working memory of its own kernels, so some is left to it. */
static int64_t memory_to_use(const device *d)
{
    enum { MOST_LEFT = 512 << 20 };
    size_t unused, total;
    ggml_backend_dev_memory(d->handle, &unused, &total);
    return (int64_t)(unused - MIN(unused, MIN(MOST_LEFT, total / 8)));
}

static void set_threads(const device *d)
{
    union {
        void *address;
        ggml_backend_set_n_threads_t call;
    } set = { ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(d->handle),
                                                "ggml_backend_set_n_threads") };
    if (set.address) set.call(d->stream, d->threads);
}

static utter_status start(device *d)
{
    TRY(cpu_backend_open(d->threads, &d->cpu));
    d->interface.team = d->cpu->team;
    d->cpu->is_metered = false; /* The CPU back end works under the device's lock. */
    if (!(d->interface.memory = memory_to_use(d))) return gpu_fail_memory(d, 1 << 20);
    if (!(d->stream = ggml_backend_dev_init(d->handle, NULL)))
        return fail(UTTER_EUNSUPPORTED, "%s does not start; check its driver, or use cpu",
                    d->interface.name);
    set_threads(d);
    d->memory_type = ggml_backend_dev_buffer_type(d->handle);
    d->alignment = ggml_backend_buft_get_alignment(d->memory_type);
    d->scratch = ggml_gallocr_new(d->memory_type);
    return gpu_load_values(d, &(float){ 0 }, 1, &d->zero);
}

utter_status gpu_backend_open(int index, int threads, backend **out)
{
    device *d = calloc(1, sizeof *d);
    if (!d) return fail_memory();
    d->handle = gpu_handle(index);
    d->is_gpu = index != GGML_CPU_DEVICE;
    d->threads = threads;
    d->interface = (backend){ .load_conv = load_conv,
                              .load_linear = load_linear,
                              .load_values = load_values,
                              .alloc = alloc,
                              .release = release,
                              .copy = copy,
                              .cache_new = new_cache,
                              .cache_reserve = reserve_cache,
                              .cache_copy = copy_cache,
                              .cache_free = free_cache,
                              .tile_rows = tile_rows,
                              .run = run,
                              .close = close_backend };
    snprintf(d->interface.name, sizeof d->interface.name, "%s",
             index == GGML_CPU_DEVICE ? "ggml-cpu" : utter_gpu_at(index)->name);

    const utter_status status = leave(start(enter(&d->interface)));
    if (status == UTTER_OK)
        *out = &d->interface;
    else
        close_backend(&d->interface);
    return status;
}
