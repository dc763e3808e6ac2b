#include "server/metrics.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "server/handlers.h"

static const double wait_bounds[WAIT_BUCKETS] = { 0.025, 0.05, 0.1, 0.25, 0.5,     1,
                                                  2.5,   10,   30,  120,  INFINITY };

void metrics_count_wait(model_metrics *m, double seconds)
{
    size_t bucket = 0;
    while (seconds > wait_bounds[bucket])
        bucket++;
    m->waits[bucket]++;
    m->waited_microseconds += (uint64_t)(1e6 * seconds);
}

void metrics_count_request(request_metrics *m, const char *route, unsigned status)
{
    pthread_mutex_lock(&m->lock);
    for (struct outcome *o = m->rows; o < m->rows + MOST_OUTCOMES; o++) {
        if (o->route && (o->status != status || strcmp(o->route, route) != 0)) continue;
        *o = (struct outcome){ route, status, o->count + 1 };
        break;
    }
    pthread_mutex_unlock(&m->lock);
}

/* ---- The report ------------------------------------------------------------------------------ */

/* The name tells the type, by Prometheus's custom. */
static void print_heading(bytes *out, const char *name, const char *help)
{
    bytes_print(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                strstr(name, "_total") ? "counter" : "gauge");
}

static void print_value(bytes *out, const char *name, const char *help, double value)
{
    print_heading(out, name, help);
    bytes_print(out, "%s %.15g\n", name, value);
}

static void print_requests(bytes *out, request_metrics *m)
{
    print_heading(out, "utter_requests_total",
                  "Requests that have ended. A broken stream has its failure's status.");
    pthread_mutex_lock(&m->lock);
    for (const struct outcome *o = m->rows; o < m->rows + MOST_OUTCOMES && o->route; o++)
        bytes_print(out, "utter_requests_total{route=\"%s\",status=\"%u\"} %" PRIu64 "\n", o->route,
                    o->status, o->count);
    pthread_mutex_unlock(&m->lock);
}

static model_load load_of(service *s, const served_model *m)
{
    return scheduler_count(&s->scheduler, &m->profile);
}

/* X(name, help, value), of the model m */
#define MODEL_METRICS(X)                                                                           \
    X("utter_requests_active", "Requests under way.", load_of(s, m).placed)                        \
    X("utter_requests_paused", "Those of them that wait for their client.", load_of(s, m).paused)  \
    X("utter_requests_queued", "Requests that wait for a place.", load_of(s, m).queued)            \
    X("utter_speed", "Measured speed of speech, in times real time.", load_of(s, m).speed)         \
    X("utter_audio_seconds_total", "Speech made or heard.",                                        \
      (double)m->metrics.samples / fmax(1, utter_model_sample_rate(m->model)))                     \
    X("utter_prompt_tokens_total", "Tokens read.", m->metrics.prompt_tokens)                       \
    X("utter_completion_tokens_total", "Tokens written.", m->metrics.new_tokens)                   \
    X("utter_warnings_total", "Pieces of speech that may be faulty.", m->metrics.warnings)

static void print_models(bytes *out, service *s)
{
    const model_list *list = &s->models;
#define X(metric, help, value)                                                                     \
    print_heading(out, metric, help);                                                              \
    for (served_model *m = list->items; m < list->items + list->count; m++)                        \
        bytes_print(out, metric "{model=\"%s\"} %.15g\n", m->name, (double)(value));
    MODEL_METRICS(X)
#undef X
}

#define WAIT "utter_first_output_seconds"

static void print_waits(bytes *out, const model_list *list)
{
    bytes_print(out, "# HELP " WAIT " From a request's headers to its first sound or token.\n"
                     "# TYPE " WAIT " histogram\n");
    for (const served_model *m = list->items; m < list->items + list->count; m++) {
        uint64_t count = 0;
        for (size_t i = 0; i < WAIT_BUCKETS; i++) {
            char bound[16] = "+Inf";
            if (isfinite(wait_bounds[i])) snprintf(bound, sizeof bound, "%g", wait_bounds[i]);
            count += m->metrics.waits[i];
            bytes_print(out, WAIT "_bucket{model=\"%s\",le=\"%s\"} %" PRIu64 "\n", m->name, bound,
                        count);
        }
        bytes_print(out, WAIT "_sum{model=\"%s\"} %.6f\n", m->name,
                    1e-6 * (double)m->metrics.waited_microseconds);
        bytes_print(out, WAIT "_count{model=\"%s\"} %" PRIu64 "\n", m->name, count);
    }
}

static void print_process(bytes *out)
{
    print_value(out, "process_cpu_seconds_total", "Time on the CPU.",
                (double)clock() / CLOCKS_PER_SEC);
    const int64_t resident = resident_memory();
    if (resident)
        print_value(out, "process_resident_memory_bytes", "Resident memory.", (double)resident);
}

bool handle_metrics(exchange *x)
{
    service *s = x->service;
    print_requests(&x->out, &s->requests);
    print_value(&x->out, "utter_connections", "Open connections.", s->connection_count);
    print_value(&x->out, "utter_memory_budget_bytes", "The most memory that the server will use.",
                (double)s->scheduler.budget.limit);
    print_models(&x->out, s);
    print_waits(&x->out, &s->models);
    print_process(&x->out);
    return reply(x, OK, "text/plain; version=0.0.4; charset=utf-8");
}
