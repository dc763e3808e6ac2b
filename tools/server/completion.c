/* POST /v1/completions: prompts -> choices, written together and sent in order -> one object, or
 * events. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "server/clock.h"
#include "server/fields.h"
#include "server/handlers.h"
#include "server/streaming.h"

enum { MOST_CHOICES = 128, MOST_STOPS = 64, MOST_OPEN_CHOICES = 8 };

typedef struct {
    utter_completion *completion; /* NULL once it has ended */
    size_t tokens;                /* the most that it adds to the caches */
    bytes text;                   /* yet to be sent */
    const char *finish;           /* OpenAI's finish_reason; NULL until it ends */
} choice;

typedef struct {
    fields fields;
    const char *prompts[MOST_CHOICES + 1], *stops[MOST_STOPS + 1];
    uint32_t each, total; /* choices for a prompt, and for all */
    bool streams, echoes, wants_usage;
    settings settings;
    utter_complete_options options;
    char id[48];
    time_t created;

    job *job;                       /* once it knows of a completion */
    utter_completion *prompt;       /* which the next choice forks, if `each` is over 1 */
    choice open[MOST_OPEN_CHOICES]; /* by index, in a ring */
    uint32_t sent, opened;          /* choices */
    size_t max_tokens, open_tokens;
    json_t *choices; /* that have ended, unless they are streamed */
    json_int_t prompt_tokens, new_tokens;
} writing;

static void close_completion(writing *w, utter_completion **completion)
{
    if (w->job) job_set_work(w->job, NULL, NULL);
    utter_completion_free(*completion);
    *completion = NULL;
}

static void free_writing(void *work)
{
    writing *w = work;
    close_completion(w, &w->prompt);
    for (choice *c = w->open; c < w->open + MOST_OPEN_CHOICES; c++) {
        close_completion(w, &c->completion);
        bytes_free(&c->text);
    }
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
    const json_t *max_tokens = field(f, "max_tokens");
    w->max_tokens = max_tokens ? (size_t)json_number_value(max_tokens) : 16;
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

static choice *choice_at(writing *w, uint32_t index)
{
    return &w->open[index % MOST_OPEN_CHOICES];
}

static bool open_prompt(exchange *x, writing *w, const char *prompt)
{
    if (!succeeds(&x->problem, "stop",
                  utter_completion_open(x->model->model, &w->options, &w->prompt)))
        return false;
    w->options.seed = utter_completion_report(w->prompt)->seed;
    w->options.flags |= UTTER_COMPLETE_SEEDED;
    if (w->opened == 0)
        reply_header(x, "X-Utter-Seed", "%s", seed_text(&w->fields, w->options.seed).text);

    const utter_status status = utter_completion_write(w->prompt, prompt, strlen(prompt));
    if (succeeds(&x->problem, "prompt", status)) return true;
    if (status == UTTER_ELIMIT) x->problem.code = "context_length_exceeded";
    return false;
}

/* Each choice has the seed after the one before it. */
static bool open_choice(exchange *x, writing *w, choice *c)
{
    const char *prompt = w->prompts[w->opened / w->each];
    if (!w->prompt && !open_prompt(x, w, prompt)) return false;
    if (w->echoes) bytes_add(&c->text, prompt, strlen(prompt));
    if (w->each == 1) {
        c->completion = w->prompt;
        w->prompt = NULL;
    } else {
        job_set_work(w->job, interrupt_completion, w->prompt);
        if (!exchange_step_succeeds(
                x, NULL, utter_completion_fork(w->prompt, w->options.seed, &c->completion)))
            return false;
    }
    w->options.seed++;
    if (++w->opened % w->each == 0) close_completion(w, &w->prompt);
    return true;
}

/* Together they take about as much memory as one choice could. A token has at least one byte. */
static bool open_choices(exchange *x, writing *w)
{
    const size_t context = utter_model_context_length(x->model->model);
    while (w->opened < w->total && w->opened - w->sent < MOST_OPEN_CHOICES) {
        choice *c = choice_at(w, w->opened);
        c->tokens = w->max_tokens + (w->prompt ? 0 : strlen(w->prompts[w->opened / w->each]));
        if (w->opened > w->sent && w->open_tokens + c->tokens > context) break;
        w->open_tokens += c->tokens;
        if (!open_choice(x, w, c)) return false;
    }
    return true;
}

static void end_choice(exchange *x, writing *w, uint32_t index)
{
    choice *c = choice_at(w, index);
    const utter_completion_facts facts = *utter_completion_report(c->completion);
    close_completion(w, &c->completion);
    w->open_tokens -= c->tokens;
    const uint32_t prompt_tokens = index % w->each == 0 ? facts.prompt_tokens : 0;
    w->prompt_tokens += prompt_tokens;
    w->new_tokens += facts.new_tokens;
    x->model->metrics.prompt_tokens += prompt_tokens;
    x->model->metrics.new_tokens += facts.new_tokens;
    const bool stopped =
        facts.turn_end == UTTER_TURN_END_TOKEN || facts.turn_end == UTTER_TURN_STOP_TEXT;
    c->finish = stopped ? "stop" : "length";
}

static bool read_choice(exchange *x, writing *w, uint32_t index)
{
    choice *c = choice_at(w, index);
    const char *text;
    size_t size;
    job_set_work(w->job, interrupt_completion, c->completion);
    if (!exchange_step_succeeds(x, NULL, utter_completion_read(c->completion, &text, &size)))
        return false;
    bytes_add(&c->text, text, size);
    if (size == 0) end_choice(x, w, index);
    return bytes_whole(&c->text, &x->problem);
}

/* Adds to the text of each open choice, so that they share their steps. */
static bool write_on(exchange *x, writing *w)
{
    w->job = &x->job;
    if (!job_begin_turn(w->job, &x->problem) || !open_choices(x, w)) return false;
    for (uint32_t i = w->sent; i < w->opened; i++)
        if (choice_at(w, i)->completion && !read_choice(x, w, i)) return false;
    job_end_turn(w->job, (turn_result){ 0 });
    return true;
}

/* ---- The reply ------------------------------------------------------------------------------- */

/* The text so far of the oldest choice. */
static json_t *take_choice(exchange *x, writing *w)
{
    choice *c = choice_at(w, w->sent);
    json_t *taken = json_pack("{ss% si sn ss?}", "text", bytes_text(&c->text), c->text.size,
                              "index", (int)w->sent, "logprobs", "finish_reason", c->finish);
    c->text.size = 0;
    if (c->finish) x->is_whole = ++w->sent == w->total;
    c->finish = NULL;
    return taken;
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
    if (!write_on(x, w)) return false;
    reply_event(x, describe(x, w, json_pack("[o]", take_choice(x, w)), false));
    if (x->is_whole && w->wants_usage) reply_event(x, describe(x, w, json_array(), true));
    if (x->is_whole) bytes_print(&x->out, "data: [DONE]\n\n");
    return true;
}

static bool reply_whole(exchange *x, writing *w)
{
    w->choices = json_array();
    for (bool is_first = true; !x->is_whole; is_first = false) {
        if (!write_on(x, w)) return false;
        if (is_first) metrics_count_wait(&x->model->metrics, clock_now() - x->began);
        if (choice_at(w, w->sent)->finish &&
            json_array_append_new(w->choices, take_choice(x, w)) != 0)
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
