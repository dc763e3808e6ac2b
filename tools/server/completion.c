/* POST /v1/completions: prompts -> choices, one after the other -> one object, or events. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "server/clock.h"
#include "server/fields.h"
#include "server/handlers.h"
#include "server/streaming.h"

enum { MOST_CHOICES = 128, MOST_STOPS = 64 };

typedef struct {
    fields fields;
    const char *prompts[MOST_CHOICES + 1], *stops[MOST_STOPS + 1];
    uint32_t each, total; /* choices for a prompt, and for all */
    bool streams, echoes, wants_usage;
    settings settings;
    utter_complete_options options;
    char id[48];
    time_t created;

    job *job; /* once it knows of a completion */
    utter_completion *completion;
    uint32_t index;  /* of the choice in hand */
    bytes text;      /* of that choice, and yet to be sent */
    json_t *choices; /* that have ended, unless they are streamed */
    json_int_t prompt_tokens, new_tokens;
} writing;

static void close_choice(writing *w)
{
    if (w->job) job_set_work(w->job, NULL, NULL);
    utter_completion_free(w->completion);
    w->completion = NULL;
}

static void free_writing(void *work)
{
    writing *w = work;
    close_choice(w);
    bytes_free(&w->text);
    json_decref(w->choices);
    json_decref(w->fields.object);
}

/* ---- The request ----------------------------------------------------------------------------- */

static bool read_prompts(writing *w, problem *p)
{
    w->each = 1;
    if (!field_texts(&w->fields, "prompt", MOST_CHOICES, w->prompts) ||
        !field_count(&w->fields, "n", 1, MOST_CHOICES, &w->each))
        return false;
    for (const char **prompt = w->prompts; *prompt || prompt == w->prompts; prompt++) {
        if (!*prompt || !**prompt)
            return invalid(p, "prompt", "there is no prompt; give some text to continue");
        w->total += w->each;
    }
    return w->total <= MOST_CHOICES ||
           invalid(p, "n", "that makes %u choices; ask for at most %d", w->total, MOST_CHOICES);
}

/* To pass over these would give another result than was asked for. */
static bool refuse_unsupported(const writing *w, problem *p)
{
    const fields *f = &w->fields;
    const json_t *logprobs = field(f, "logprobs");
    const char *name = logprobs && !json_is_false(logprobs)               ? "logprobs"
                       : json_object_size(field(f, "logit_bias"))         ? "logit_bias"
                       : json_string_length(field(f, "suffix"))           ? "suffix"
                       : json_number_value(field(f, "best_of")) > w->each ? "best_of"
                                                                          : NULL;
    return !name || refuse(p, BAD_REQUEST, name, "unsupported_parameter",
                           "this server does not support %s; leave it out", name);
}

static bool read_options(writing *w, const served_model *m)
{
    const fields *f = &w->fields;
    utter_complete_options *o = &w->options;
    /* OpenAI's defaults, where they are not the library's. */
    settings_add(&w->settings, "max_tokens=16");
    settings_add(&w->settings, "temperature=1");
    settings_add(&w->settings, "top_k=0");
    bool seeded;
    if (!field_seed(f, &o->seed, &seeded) || !field_texts(f, "stop", MOST_STOPS, w->stops) ||
        !field_flag(f, "stream", &w->streams) || !field_flag(f, "echo", &w->echoes) ||
        !field_settings(f, utter_model_family(m->model), &w->settings))
        return false;
    w->wants_usage = json_is_true(json_object_get(field(f, "stream_options"), "include_usage"));
    o->size = sizeof *o;
    o->flags = seeded ? UTTER_COMPLETE_SEEDED : 0;
    o->settings = w->settings.list;
    o->stops = w->stops;
    return true;
}

/* ---- Choices --------------------------------------------------------------------------------- */

static void interrupt_completion(void *completion)
{
    utter_completion_cancel(completion);
}

/* Each choice has the seed after the one before it. */
static bool open_choice(exchange *x, writing *w)
{
    const char *prompt = w->prompts[w->index / w->each];
    if (!succeeds(&x->problem, "stop",
                  utter_completion_open(x->model->model, &w->options, &w->completion)))
        return false;
    w->job = &x->job;
    job_set_work(w->job, interrupt_completion, w->completion);
    const uint64_t seed = utter_completion_report(w->completion)->seed;
    if (w->index == 0) reply_header(x, "X-Utter-Seed", "%s", seed_text(&w->fields, seed).text);
    w->options.seed = seed + 1;
    w->options.flags |= UTTER_COMPLETE_SEEDED;

    if (w->echoes) bytes_add(&w->text, prompt, strlen(prompt));
    const utter_status status = utter_completion_write(w->completion, prompt, strlen(prompt));
    if (succeeds(&x->problem, "prompt", status)) return true;
    if (status == UTTER_ELIMIT) x->problem.code = "context_length_exceeded";
    return false;
}

/* Returns OpenAI's finish_reason. */
static const char *end_choice(exchange *x, writing *w)
{
    const utter_completion_facts facts = *utter_completion_report(w->completion);
    close_choice(w);
    if (w->index % w->each == 0) w->prompt_tokens += facts.prompt_tokens;
    w->new_tokens += facts.new_tokens;
    x->model->metrics.prompt_tokens += facts.prompt_tokens;
    x->model->metrics.new_tokens += facts.new_tokens;
    x->is_whole = ++w->index == w->total;
    return facts.turn_end == UTTER_TURN_END_TOKEN || facts.turn_end == UTTER_TURN_STOP_TEXT
               ? "stop"
               : "length";
}

/* Adds to w->text. *finish stays NULL until the choice ends. */
static bool write_on(exchange *x, writing *w, const char **finish)
{
    const char *text;
    size_t size;
    if (!job_begin_turn(&x->job, &x->problem) || (!w->completion && !open_choice(x, w)) ||
        !exchange_step_succeeds(x, NULL, utter_completion_read(w->completion, &text, &size)))
        return false;
    job_end_turn(&x->job, (turn_result){ 0 });
    bytes_add(&w->text, text, size);
    if (size == 0) *finish = end_choice(x, w);
    return bytes_whole(&w->text, &x->problem);
}

/* ---- The reply ------------------------------------------------------------------------------- */

static json_t *take_choice(writing *w, uint32_t index, const char *finish)
{
    json_t *choice = json_pack("{ss% si sn ss?}", "text", bytes_text(&w->text), w->text.size,
                               "index", (int)index, "logprobs", "finish_reason", finish);
    w->text.size = 0;
    return choice;
}

/* Takes the choices. */
static json_t *describe(const exchange *x, const writing *w, json_t *choices, bool with_usage)
{
    json_t *usage = !with_usage ? json_null()
                                : json_pack("{sI sI sI}", "prompt_tokens", w->prompt_tokens,
                                            "completion_tokens", w->new_tokens, "total_tokens",
                                            w->prompt_tokens + w->new_tokens);
    return json_pack("{ss ss sI ss so so}", "id", w->id, "object", "text_completion", "created",
                     (json_int_t)w->created, "model", x->model->name, "choices", choices, "usage",
                     usage);
}

static bool produce_events(exchange *x)
{
    writing *w = x->work;
    const uint32_t index = w->index;
    const char *finish = NULL;
    if (!write_on(x, w, &finish)) return false;
    reply_event(x, describe(x, w, json_pack("[o]", take_choice(w, index, finish)), false));
    if (x->is_whole && w->wants_usage) reply_event(x, describe(x, w, json_array(), true));
    if (x->is_whole) bytes_print(&x->out, "data: [DONE]\n\n");
    return true;
}

static bool reply_whole(exchange *x, writing *w)
{
    w->choices = json_array();
    for (bool is_first = true; !x->is_whole; is_first = false) {
        const char *finish = NULL;
        if (!write_on(x, w, &finish)) return false;
        if (is_first) metrics_count_wait(&x->model->metrics, clock_now() - x->began);
        if (finish && json_array_append_new(w->choices, take_choice(w, w->index - 1, finish)) != 0)
            return no_memory(&x->problem);
    }
    return reply_json(x, describe(x, w, json_incref(w->choices), true));
}

bool handle_completion(exchange *x)
{
    problem *p = &x->problem;
    const char *model = NULL;
    writing *w = exchange_new_work(x, sizeof *w, free_writing);
    if (!w || !fields_parse(&w->fields, &x->body, p) || !field_text(&w->fields, "model", &model) ||
        !read_prompts(w, p) || !refuse_unsupported(w, p))
        return false;
    served_model *m = models_choose(&x->service->models, model, UTTER_CAN_COMPLETE, p);
    if (!m || !read_options(w, m) || !exchange_join(x, m, (job_forecast){ 0 })) return false;

    w->created = time(NULL);
    snprintf(w->id, sizeof w->id, "cmpl-%" PRIx64 "-%x", (uint64_t)(1e9 * x->began),
             x->service->replies++);
    return w->streams ? reply_stream(x, NULL, produce_events) : reply_whole(x, w);
}
