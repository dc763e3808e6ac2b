/* The list of devices, made once and only when it is asked for: drivers are slow to start.
 * And the starting of a stream on a device. */
#include <pthread.h>
#include <stdio.h>

#include "backends/ggml/device.h"
#include "backends/ggml/gpu.h"

enum { MOST_GPUS = 32 };

static struct {
    utter_gpu facts;
    hardware hardware;
    char name[16], description[256];
} gpus[MOST_GPUS];
static int gpu_count;
static hardware cpu_device = { .lock = PTHREAD_MUTEX_INITIALIZER };
static char reason[ERROR_MESSAGE_BYTES / 2]; /* why a driver did not start, if ggml says */

static void add_gpus(enum ggml_backend_dev_type type)
{
    for (size_t i = 0; i < ggml_backend_dev_count() && gpu_count < MOST_GPUS; i++) {
        ggml_backend_dev_t handle = ggml_backend_dev_get(i);
        if (ggml_backend_dev_type(handle) != type) continue;
        size_t unused, total;
        ggml_backend_dev_memory(handle, &unused, &total);
        char *name = gpus[gpu_count].name, *description = gpus[gpu_count].description;
        snprintf(name, sizeof gpus->name, "gpu:%d", gpu_count);
        snprintf(description, sizeof gpus->description, "%s by %s",
                 ggml_backend_dev_description(handle),
                 ggml_backend_reg_name(ggml_backend_dev_backend_reg(handle)));
        gpus[gpu_count].facts = (utter_gpu){ name, description, total };
        gpus[gpu_count++].hardware = (hardware){ handle, PTHREAD_MUTEX_INITIALIZER, false };
    }
}

static void find_gpus(void)
{
    gpu_listen();
#ifdef GGML_MODULE_FOLDER
    ggml_backend_load_all_from_path(GGML_MODULE_FOLDER);
#endif
    add_gpus(GGML_BACKEND_DEVICE_TYPE_GPU);
    add_gpus(GGML_BACKEND_DEVICE_TYPE_IGPU); /* after the GPUs with memory of their own */
    cpu_device.handle = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    snprintf(reason, sizeof reason, "%s", gpu_errors());
    gpu_stop_listening();
}

static int count_gpus(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_gpus);
    return gpu_count;
}

const utter_gpu *utter_gpu_at(size_t index)
{
    return index < (size_t)count_gpus() ? &gpus[index].facts : NULL;
}

hardware *gpu_hardware(int index)
{
    if (index >= count_gpus()) return NULL;
    if (index == GGML_CPU_DEVICE) return cpu_device.handle ? &cpu_device : NULL;
    return &gpus[index].hardware;
}

utter_status gpu_check(const char *name, int index)
{
    if (gpu_hardware(index)) return UTTER_OK;
    if (gpu_count)
        return fail(UTTER_EUNSUPPORTED,
                    "there is no device \"%s\"; use cpu, or one that `utter --version` lists",
                    name);
    return fail(UTTER_EUNSUPPORTED,
                "there is no device \"%s\", since ggml finds no GPU%s%s%s; use cpu, or check the "
                "driver and that ggml was built for it",
                name, *reason ? " (" : "", reason, *reason ? ")" : "");
}

static void set_threads(const device *d)
{
    union {
        void *address;
        ggml_backend_set_n_threads_t call;
    } set = { ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(d->hardware->handle),
                                                "ggml_backend_set_n_threads") };
    if (set.address) set.call(d->stream, d->threads);
}

utter_status gpu_restart(device *d)
{
    ggml_backend_free(d->stream);
    gpu_clear_errors();
    if (!(d->stream = ggml_backend_dev_init(d->hardware->handle, NULL)))
        return fail(UTTER_EUNSUPPORTED, "%s does not start (%s); check its driver, or use cpu",
                    d->interface.name, *gpu_errors() ? gpu_errors() : "ggml gives no reason");
    d->streams_made++;
    set_threads(d);
    return UTTER_OK;
}
