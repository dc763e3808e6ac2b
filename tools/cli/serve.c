/* utter serve: the command line -> a server. */
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "server/server.h"
#include "settings.h"
#include "terminal.h"

/* The configuration, and what it points to. */
typedef struct {
    server_config config;
    model_source models[MOST_REPEATS];
    value_list parts[MOST_REPEATS];
    char names[MOST_REPEATS][128];
    char voices[PATH_MAX];
} plan;

static const struct {
    const char *name;
    size_t offset;
    uint32_t least;
} limit_rows[] = {
#define X(name, initial, least, meaning) { #name, offsetof(server_limits, name), least },
    SERVER_LIMITS(X)
#undef X
};

static const server_limits default_limits = {
#define X(name, initial, least, meaning) initial,
    SERVER_LIMITS(X)
#undef X
};

static int set_limit(server_limits *limits, const char *assignment)
{
    const int length = (int)strcspn(assignment, "=");
    const char *value = assignment + length + 1;
    for (size_t i = 0; i < COUNT_OF(limit_rows); i++) {
        const char *name = limit_rows[i].name;
        if (strncmp(name, assignment, length) != 0 || name[length]) continue;
        double number;
        if (!read_number(value, limit_rows[i].least, INT32_MAX, &number) || number != floor(number))
            return misuse("the limit %s takes a whole number from %u to %d, not \"%s\"", name,
                          limit_rows[i].least, INT32_MAX, value);
        *(uint32_t *)((char *)limits + limit_rows[i].offset) = (uint32_t)number;
        return DONE;
    }
    return misuse("there is no limit \"%.*s\"; `utter serve --help` lists them", length,
                  assignment);
}

/* An equals sign after a slash is part of a path. */
static int add_model(plan *p, const request *r, const char *argument)
{
    const size_t index = p->config.model_count++, length = strcspn(argument, "=/");
    model_source *m = &p->models[index];
    *m = (model_source){ argument, NULL, r->model_options };
    if (argument[length] == '=') {
        if (length == 0 || length >= sizeof p->names[0] || !argument[length + 1])
            return misuse(
                "--model takes MODEL or NAME=MODEL, with a name of under %zu bytes, not \"%s\"",
                sizeof p->names[0], argument);
        m->name = memcpy(p->names[index], argument, length);
        m->source += length + 1;
    }

    const serving *s = &r->serving;
    const size_t first = s->first_part[index];
    const size_t end = s->models[index + 1] ? s->first_part[index + 1] : MOST_REPEATS;
    memcpy(p->parts[index], r->parts + first, (end - first) * sizeof *r->parts);
    m->options.parts = p->parts[index];
    return DONE;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *default_voices(plan *p)
{
    const char *data = variable("XDG_DATA_HOME"), *home = variable("HOME");
    if (!data && !home) return NULL;
    snprintf(p->voices, sizeof p->voices, "%s%s/utter/voices", data ? data : home,
             data ? "" : "/.local/share");
    return p->voices;
}

/* Only such a key can be sent in a header. */
static bool is_token(const char *key)
{
    for (const char *c = key; *c; c++)
        if (*c <= ' ' || *c > '~') return false;
    return *key;
}

static int make_plan(plan *p, const request *r)
{
    const serving *s = &r->serving;
    if (r->words[0]) return misuse("serve takes no \"%s\"; name a model with -m", r->words[0]);
    p->config = (server_config){
        .models = p->models,
        .host = s->host ? s->host : "127.0.0.1",
        .port = s->port ? s->port : "8080",
        .wyoming = s->wyoming,
        .api_key = s->api_key ? s->api_key : variable("UTTER_API_KEY"),
        .no_auth = s->no_auth,
        .hosts = s->hosts,
        .origins = s->origins,
        .voices = s->voices ? s->voices : default_voices(p),
        .aliases = s->aliases,
        .limits = default_limits,
        .quiet = r->quiet,
        .log = note,
    };
    if (p->config.api_key && !is_token(p->config.api_key))
        return misuse("an API key must be visible ASCII characters, with no space or line break");
    if (s->no_auth && p->config.api_key)
        return misuse("there is both an API key and --no-auth; give one");
    for (const char *const *limit = s->limits; *limit; limit++)
        TRY(set_limit(&p->config.limits, *limit));
    for (const char *const *model = s->models; *model; model++)
        TRY(add_model(p, r, *model));
    return s->models[0] ? DONE : add_model(p, r, UTTER_DEFAULT_MODEL);
}

static atomic_int stops;

static void count_stop(int number)
{
    (void)number;
    stops++;
}

/* A signal that was ignored at the start, as under nohup, stays ignored. */
static void catch_stops(void)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
    struct sigaction action = { .sa_handler = count_stop, .sa_flags = SA_RESTART }, before;
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

/* By default glibc raises its mmap threshold as large blocks are freed, and each of its heaps then
 * keeps the most memory that its threads ever used. */
static void give_back_large_blocks(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
}

static int serve(const request *r)
{
    static plan p;
    TRY(make_plan(&p, r));
    utter_lexicon *lexicon = NULL;
    if (r->lexicon) TRY(check(utter_lexicon_open(r->lexicon, &lexicon)));
    p.config.lexicon = lexicon;
    give_back_large_blocks();
    server *s;
    problem why;
    bool ok = server_open(&p.config, &s, &why);
    if (ok) {
        catch_stops();
        progress_clear();
        printf("Listening on %s\n", server_url(s));
        if (p.config.wyoming) printf("Wyoming on %s\n", server_wyoming_url(s));
        fflush(stdout);
        ok = server_run(s, &stops, &why);
    }
    server_close(s);
    utter_lexicon_free(lexicon);
    if (ok) return DONE;
    note("%s", why.message);
    return why.status == BAD_REQUEST ? MISUSED : FAILED;
}

#define X(name, initial, least, meaning) "  " #name "=" #initial "\n      " meaning "\n"

const command serve_command = {
    .name = "serve",
    .arguments = "[-m MODEL]... [--host ADDRESS] [--port PORT] [OPTION]...",
    .summary = "answer OpenAI's clients and assistants, and serve a page",
    .details = "Serves speech at /v1/audio/speech, the words of recordings at\n"
               "/v1/audio/transcriptions, text at /v1/completions and a page at /.\n"
               "The WebSocket /v1/speak, and --wyoming for Home Assistant, take text as it\n"
               "is written. Wyoming listens on 127.0.0.1 unless it is given an address.\n"
               "The default model is " UTTER_DEFAULT_MODEL ". A --part belongs to the model\n"
               "before it. SIGTERM or Ctrl-C lets the requests in hand finish.\n"
               "\nLimits, with their defaults:\n" SERVER_LIMITS(X),
    .takes = TAKES_SERVING,
    .run = serve,
};
