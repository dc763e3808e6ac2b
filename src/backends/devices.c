#include "backends/devices.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/levels.h"
#include "backends/ggml/gpu.h"

enum { OWN_CPU = GGML_CPU_DEVICE - 1 };

static bool read_gpu_name(const char *name, int *index)
{
    enum { MOST_DIGITS = 4 };
    *index = 0;
    if (strcmp(name, "gpu") == 0) return true;
    if (strncmp(name, "gpu:", 4) != 0) return false;
    const size_t digits = strspn(name + 4, "0123456789");
    if (digits == 0 || digits > MOST_DIGITS || name[4 + digits]) return false;
    *index = (int)strtol(name + 4, NULL, 10);
    return true;
}

static utter_status find_device(const char *name, int *index)
{
    if (!name) name = getenv("UTTER_DEVICE");
    *index = OWN_CPU;
    if (!name || !*name || strcmp(name, "cpu") == 0) return UTTER_OK;
    if (strcmp(name, "ggml-cpu") == 0)
        *index = GGML_CPU_DEVICE;
    else if (!read_gpu_name(name, index))
        return fail(UTTER_EUNSUPPORTED, "there is no device \"%s\"; use cpu, gpu or gpu:N", name);
    return gpu_check(name, *index);
}

utter_status device_check(const char *name)
{
    return find_device(name, &(int){ 0 });
}

utter_status backend_open(const char *name, int threads, backend **out)
{
    int index;
    *out = NULL;
    TRY(find_device(name, &index));
    return index == OWN_CPU ? cpu_backend_open(threads, out)
                            : gpu_backend_open(index, threads, out);
}

const char *device_variant(const char *name)
{
    return strcmp(name, "cpu") == 0 ? cpu_level_in_use()->variant : name;
}
