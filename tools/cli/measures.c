#include "measures.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "terminal.h"

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

uint64_t peak_memory_bytes(void)
{
#ifdef __linux__ /* Its ru_maxrss survives exec, so it could be the parent's peak. */
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return 0;
    char line[256];
    uint64_t kib = 0;
    while (!kib && fgets(line, sizeof line, status))
        sscanf(line, "VmHWM: %" SCNu64, &kib);
    fclose(status);
    return kib * 1024;
#else
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (uint64_t)usage.ru_maxrss : 0;
#endif
}

int load_model(const request *r, utter_model **model, measures *m)
{
    const double start = now();
    TRY(check(utter_model_open(r->model, &r->model_options, model)));
    m->load_seconds = now() - start;
    progress_clear();
    return DONE;
}

void count_samples(measures *m, size_t count)
{
    if (m->samples == 0) m->first_audio_seconds = now() - m->text_given_at;
    m->samples += count;
}

double audio_seconds(const utter_model *model, const measures *m)
{
    return (double)m->samples / utter_model_sample_rate(model);
}

/* A JSON string to free, or null for a path that is not UTF-8. */
static char *quote(const char *text)
{
    json_t *string = json_string(text);
    char *quoted = json_dumps(string ? string : json_null(), JSON_ENCODE_ANY);
    json_decref(string);
    return quoted;
}

/* Printed directly, since Jansson's integers cannot hold every seed. */
int print_json(const request *r, const utter_model *model, const measures *m)
{
    char *name = quote(r->model ? r->model : UTTER_DEFAULT_MODEL);
    if (!name) return failure("out of memory; close other programs and try again");
    progress_clear();
    fprintf(stderr,
            "{\"model\":%s,\"precision\":\"%s\",\"cpu\":\"%s\",\"threads\":%u,"
            "\"seed\":%" PRIu64 ",\"sample_rate\":%u,\"samples\":%" PRIu64 ","
            "\"audio_seconds\":%.6f,\"load_seconds\":%.6f,\"first_audio_seconds\":%.6f,"
            "\"seconds\":%.6f,\"peak_memory_bytes\":%" PRIu64 "}\n",
            name, utter_model_precision(model), utter_cpu_level(), utter_model_threads(model),
            m->seed, utter_model_sample_rate(model), m->samples, audio_seconds(model, m),
            m->load_seconds, m->first_audio_seconds, m->seconds, peak_memory_bytes());
    free(name);
    return DONE;
}
