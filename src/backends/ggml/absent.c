/* The build without ggml. */
#include "backends/ggml/gpu.h"

const utter_gpu *utter_gpu_at(size_t index)
{
    (void)index;
    return NULL;
}

utter_status gpu_check(const char *name, int index)
{
    (void)index;
    return fail(UTTER_EUNSUPPORTED,
                "this build has no device \"%s\"; use cpu, or build utter with ggml as docs/gpu.md "
                "describes",
                name);
}

utter_status gpu_backend_open(int index, int threads, backend **out)
{
    (void)threads, (void)out;
    return gpu_check("gpu", index);
}
