#include "measures.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdarg.h>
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
#ifdef __linux__ /* ru_maxrss survives exec there, so it could be the parent's peak. */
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
    hide_stderr(r->plan.voice || r->plan.recordings); /* The MP3 decoder may print. */
    const utter_status status = utter_model_open(r->model, &r->model_options, model);
    hide_stderr(false);
    if (status == UTTER_ECANCELLED) return FAILED; /* The callback has said why. */
    TRY(check(status));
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

double per_second(uint32_t count, double seconds)
{
    return seconds > 0 ? count / seconds : NAN;
}

static int compare_values(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return values[count / 2];
}

json_figure figure(double value)
{
    json_figure f = { "null" };
    if (isfinite(value)) snprintf(f.text, sizeof f.text, "%.9g", value);
    return f;
}

/* A JSON string to free, or null for a path that is not UTF-8. */
static char *quote(const char *text)
{
    json_t *string = json_string(text);
    char *quoted = json_dumps(string ? string : json_null(), JSON_ENCODE_ANY);
    json_decref(string);
    return quoted;
}

typedef struct {
    char text[512];
} json_items;

static json_items ops_on_cpu(const utter_model *model)
{
    json_items list = { "" };
    const char *op;
    for (size_t i = 0, size = 0; size < sizeof list && (op = utter_model_cpu_op_at(model, i)); i++)
        size += snprintf(list.text + size, sizeof list - size, "%s\"%s\"", i ? "," : "", op);
    return list;
}

/* Printed directly, since Jansson's integers cannot hold every seed. */
int print_json(const request *r, const utter_model *model, const measures *m, const char *members,
               ...)
{
    char *name = quote(r->model ? r->model : UTTER_DEFAULT_MODEL);
    if (!name) return out_of_memory();
    char *own, machine[1024] = "";
    va_list args;
    va_start(args, members);
    const int length = vasprintf(&own, members, args);
    va_end(args);
    if (length < 0) return free(name), out_of_memory();
    if (model)
        snprintf(machine, sizeof machine,
                 "\"precision\":\"%s\",\"cpu\":\"%s\",\"threads\":%u,"
                 "\"device\":\"%s\",\"ops_on_cpu\":[%s],",
                 utter_model_precision(model), utter_cpu_level(), utter_model_threads(model),
                 utter_model_device(model), ops_on_cpu(model).text);
    progress_clear();
    fflush(stdout); /* On a shared descriptor, the result comes first. */
    fprintf(stderr, "{\"model\":%s,%s\"load_seconds\":%.6f,%s,\"peak_memory_bytes\":%" PRIu64 "}\n",
            name, machine, m->load_seconds, own, peak_memory_bytes());
    free(own);
    free(name);
    return DONE;
}

int print_speech_json(const request *r, const utter_model *model, const measures *m)
{
    return print_json(r, model, m,
                      "\"seed\":%" PRIu64 ",\"sample_rate\":%u,\"samples\":%" PRIu64 ","
                      "\"audio_seconds\":%.6f,\"first_audio_seconds\":%.6f,\"seconds\":%.6f,"
                      "\"remade\":%u,\"warnings\":%u",
                      m->seed, utter_model_sample_rate(model), m->samples, audio_seconds(model, m),
                      m->first_audio_seconds, m->seconds, m->remade, m->warnings);
}

static const char *turn_end_name(uint32_t end)
{
    switch (end) {
    case UTTER_TURN_END_TOKEN: return "end_token";
    case UTTER_TURN_STOP_TEXT: return "stop_text";
    case UTTER_TURN_MAX_TOKENS: return "max_tokens";
    case UTTER_TURN_CONTEXT_FULL: return "context_full";
    default: return "interrupted";
    }
}

int print_completion_json(const request *r, const utter_model *model, const measures *m,
                          const utter_completion_facts *facts)
{
    return print_json(
        r, model, m,
        "\"seed\":%" PRIu64 ",\"turn_end\":\"%s\","
        "\"prompt_tokens\":%u,\"prompt_seconds\":%.6f,\"prompt_tokens_per_second\":%s,"
        "\"new_tokens\":%u,\"new_seconds\":%.6f,\"new_tokens_per_second\":%s",
        facts->seed, turn_end_name(facts->turn_end), facts->prompt_tokens, facts->prompt_seconds,
        figure(per_second(facts->prompt_tokens, facts->prompt_seconds)).text, facts->new_tokens,
        facts->new_seconds, figure(per_second(facts->new_steps, facts->new_seconds)).text);
}
