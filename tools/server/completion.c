/* POST /v1/completions: prompts -> choices, written together and sent in order -> one object, or
 * events. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/clock.h"
#include "server/fields.h"
#include "server/handlers.h"
#include "server/logprobs.h"
#include "server/streaming.h"

enum { MOST_CHOICES = 128, MOST_STOPS = 64, MOST_OPEN_CHOICES = 8 };

/* The first limit is OpenAI's. The second keeps a reply's JSON to some tens of megabytes. */
enum { MOST_LOGPROBS = 5, MOST_SCORED_TOKENS = 32768 };

typedef struct {
    utter_completion *completion; /* NULL once it has ended */
    uint64_t cache_bytes;         /* the most that it adds */
    bytes text;                   /* yet to be sent */
    logprobs logprobs;
    const char *finish; /* OpenAI's finish_reason; NULL until it ends */
} choice;

typedef struct {
    fields fields;
    const json_t *prompts[MOST_CHOICES]; /* each a string, or an array of ids */
    const char *stops[MOST_STOPS + 1];
    bytes logit_bias;     /* utter_token_value */
    uint32_t each, total; /* choices for a prompt, and for all */
    bool streams, echoes, wants_usage;
    settings settings;
    utter_complete_options options;
    char id[48];
    time_t created;

    job *job;                 /* once it knows of a completion */
    utter_completion *prompt; /* which the next choice forks, if `each` is over 1 */
    bytes prompt_text;
    choice open[MOST_OPEN_CHOICES]; /* by index, in a ring */
    uint32_t sent, opened;          /* choices */
    size_t max_tokens, scored_tokens;
    uint64_t cache_bytes; /* of the open choices */
    json_t *choices;      /* that have ended, unless they are streamed */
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
        json_decref(c->logprobs.object);
    }
    bytes_free(&w->logit_bias);
    bytes_free(&w->prompt_text);
    json_decref(w->choices);
    json_decref(w->fields.object);
}

/* ---- The request ----------------------------------------------------------------------------- */

static size_t prompt_size(const json_t *prompt)
{
    return json_is_array(prompt) ? json_array_size(prompt) : json_string_length(prompt);
}

static bool is_token(json_int_t id, const served_model *m)
{
    return id >= 0 && id < utter_model_vocabulary_size(m->model);
}

static bool check_prompt(const json_t *prompt, const served_model *m, problem *p)
{
    if (prompt && !json_is_string(prompt) && !json_is_array(prompt))
        return invalid(p, "prompt",
                       "prompt must be a string, an array of token ids, or an array of either");
    for (size_t i = 0; i < json_array_size(prompt); i++) {
        const json_t *id = json_array_get(prompt, i);
        if (!json_is_integer(id) || !is_token(json_integer_value(id), m))
            return invalid(p, "prompt", "a prompt's token ids must be whole numbers from 0 to %u",
                           utter_model_vocabulary_size(m->model) - 1);
    }
    return prompt_size(prompt) ||
           invalid(p, "prompt", "there is no prompt; give some text to continue");
}

static bool read_prompts(writing *w, const served_model *m, problem *p)
{
    const json_t *given = field(&w->fields, "prompt"), *first = json_array_get(given, 0);
    const bool is_list = first && !json_is_number(first);
    const size_t count = is_list ? json_array_size(given) : 1;
    if (count > MOST_CHOICES)
        return invalid(p, "prompt", "prompt may hold at most %d texts", MOST_CHOICES);
    for (size_t i = 0; i < count; i++) {
        w->prompts[i] = is_list ? json_array_get(given, i) : given;
        if (!check_prompt(w->prompts[i], m, p)) return false;
    }
    w->each = 1;
    if (!field_count(&w->fields, "n", 1, MOST_CHOICES, &w->each)) return false;
    w->total = (uint32_t)count * w->each;
    return w->total <= MOST_CHOICES ||
           invalid(p, "n", "that makes %u choices; ask for at most %d", w->total, MOST_CHOICES);
}

/* The first field of llama.cpp's server or of vLLM that asks for what this server lacks. Clients
 * also send them with the values that turn them off. */
static const char *find_foreign_field(const fields *f)
{
    static const struct {
        const char *name;
        double off;
    } foreign[] = {
        { "grammar", 0 },           { "guided_choice", 0 },   { "guided_grammar", 0 },
        { "guided_json", 0 },       { "guided_regex", 0 },    { "structured_outputs", 0 },
        { "allowed_token_ids", 0 }, { "bad_words", 0 },       { "stop_token_ids", 0 },
        { "ignore_eos", 0 },        { "use_beam_search", 0 }, { "mirostat", 0 },
        { "dry_multiplier", 0 },    { "dynatemp_range", 0 },  { "xtc_probability", 0 },
        { "repeat_penalty", 1 },    { "tfs_z", 1 },           { "typical_p", 1 },
    };
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        const json_t *v = field(f, foreign[i].name);
        if (json_is_number(v) ? json_number_value(v) != foreign[i].off
                              : json_is_true(v) || json_object_size(v) || prompt_size(v))
            return foreign[i].name;
    }
    return NULL;
}

/* To pass over these would give another result than was asked for. */
static bool refuse_unsupported(const writing *w, problem *p)
{
    const fields *f = &w->fields;
    const char *format = json_string_value(json_object_get(field(f, "response_format"), "type"));
    const char *name = json_string_length(field(f, "suffix"))             ? "suffix"
                       : json_number_value(field(f, "best_of")) > w->each ? "best_of"
                       : field(f, "json_schema")                          ? "json_schema"
                       : format && strcmp(format, "text") != 0            ? "response_format"
                                                                          : find_foreign_field(f);
    return !name || refuse(p, BAD_REQUEST, name, "unsupported_parameter",
                           "this server does not support %s; leave it out", name);
}

static bool read_logit_bias(writing *w, const served_model *m, problem *p)
{
    json_t *biases = field(&w->fields, "logit_bias"), *value;
    bool is_valid = !biases || json_is_object(biases);
    const char *key;
    json_object_foreach(biases, key, value) {
        char *end;
        const long long id = strtoll(key, &end, 10);
        const double bias = json_number_value(value);
        is_valid &= end != key && !*end && is_token(id, m) && json_is_number(value) &&
                    bias >= -100 && bias <= 100;
        if (!is_valid) break;
        bytes_add(&w->logit_bias, &(utter_token_value){ (int32_t)id, (float)bias },
                  sizeof(utter_token_value));
    }
    w->options.logit_bias = (const utter_token_value *)w->logit_bias.data;
    w->options.logit_bias_count = (uint32_t)(w->logit_bias.size / sizeof(utter_token_value));
    if (is_valid) return bytes_whole(&w->logit_bias, p);
    return invalid(p, "logit_bias",
                   "logit_bias must map token ids, from 0 to %u, to numbers from -100 to 100",
                   utter_model_vocabulary_size(m->model) - 1);
}

static bool read_logprobs(writing *w)
{
    const json_t *given = field(&w->fields, "logprobs");
    if (!given || json_is_false(given)) return true;
    w->options.flags |= UTTER_COMPLETE_SCORES | (w->echoes ? UTTER_COMPLETE_PROMPT_SCORES : 0);
    return field_count(&w->fields, "logprobs", 0, MOST_LOGPROBS, &w->options.top_tokens);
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
    return read_logprobs(w) && read_logit_bias(w, m, f->problem);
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

static bool wants_logprobs(const writing *w)
{
    return w->options.flags & UTTER_COMPLETE_SCORES;
}

/* Also sets w->prompt_text. */
static utter_status write_prompt(writing *w, const utter_model *model, const json_t *prompt)
{
    const size_t size = prompt_size(prompt);
    w->prompt_text.size = 0;
    if (json_is_string(prompt)) {
        bytes_add(&w->prompt_text, json_string_value(prompt), size);
        return utter_completion_write(w->prompt, json_string_value(prompt), size);
    }
    int32_t ids[MOST_JSON_VALUES];
    for (size_t i = 0; i < size; i++)
        ids[i] = (int32_t)json_integer_value(json_array_get(prompt, i));
    size_t length;
    utter_status status = utter_detokenize(model, ids, size, NULL, 0, &length);
    char *text = bytes_extend(&w->prompt_text, length);
    if (status == UTTER_OK && text)
        status = utter_detokenize(model, ids, size, text, length, &length);
    return status == UTTER_OK ? utter_completion_write_tokens(w->prompt, ids, size) : status;
}

/* For each choice of the prompt in hand. */
static uint32_t most_new_tokens(const exchange *x, const writing *w)
{
    const uint32_t room = utter_model_context_length(x->model->model) -
                          utter_completion_report(w->prompt)->prompt_tokens;
    return w->max_tokens < room ? (uint32_t)w->max_tokens : room;
}

static bool count_scored_tokens(exchange *x, writing *w)
{
    const size_t echoed = w->echoes ? utter_completion_report(w->prompt)->prompt_tokens : 0;
    w->scored_tokens += w->each * (echoed + most_new_tokens(x, w));
    return w->scored_tokens <= MOST_SCORED_TOKENS ||
           invalid(&x->problem, "logprobs",
                   "a reply has logprobs for at most %d tokens; ask for fewer choices or tokens",
                   MOST_SCORED_TOKENS);
}

static bool open_prompt(exchange *x, writing *w, const json_t *prompt)
{
    if (!succeeds(&x->problem, "stop",
                  utter_completion_open(x->model->model, &w->options, &w->prompt)))
        return false;
    w->options.seed = utter_completion_report(w->prompt)->seed;
    w->options.flags |= UTTER_COMPLETE_SEEDED;
    if (w->opened == 0)
        reply_header(x, "X-Utter-Seed", "%s", seed_text(&w->fields, w->options.seed).text);

    const utter_status status = write_prompt(w, x->model->model, prompt);
    if (succeeds(&x->problem, "prompt", status))
        return bytes_whole(&w->prompt_text, &x->problem) &&
               (!wants_logprobs(w) || count_scored_tokens(x, w));
    if (status == UTTER_ELIMIT) x->problem.code = "context_length_exceeded";
    return false;
}

/* Each choice has the seed after the one before it. */
static bool open_choice(exchange *x, writing *w, choice *c)
{
    c->logprobs.offset = 0;
    if (w->echoes)
        bytes_add(&c->text, bytes_text(&w->prompt_text), w->prompt_text.size);
    else
        logprobs_skip(&c->logprobs, w->prompt_text.data, w->prompt_text.size);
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

/* A fork shares all of its prompt's cache but a last page, which the extra token stands for. */
static uint64_t next_cache_bytes(const exchange *x, const writing *w)
{
    const utter_model *model = x->model->model;
    const uint32_t prompt = utter_completion_report(w->prompt)->prompt_tokens;
    const uint32_t written = most_new_tokens(x, w);
    if (w->opened % w->each == 0) return utter_model_cache_bytes(model, prompt + written);
    return utter_model_cache_bytes(model, written) + utter_model_cache_bytes(model, 1);
}

/* One choice may take all the server's memory, but several only one request's share of it. */
static bool open_choices(exchange *x, writing *w)
{
    while (w->opened < w->total && w->opened - w->sent < MOST_OPEN_CHOICES) {
        if (!w->prompt && !open_prompt(x, w, w->prompts[w->opened / w->each])) return false;
        choice *c = choice_at(w, w->opened);
        c->cache_bytes = next_cache_bytes(x, w);
        if (w->opened > w->sent && w->cache_bytes + c->cache_bytes > job_memory_share(w->job))
            break;
        w->cache_bytes += c->cache_bytes;
        if (!open_choice(x, w, c)) return false;
    }
    return true;
}

static void end_choice(exchange *x, writing *w, uint32_t index)
{
    choice *c = choice_at(w, index);
    const utter_completion_facts facts = *utter_completion_report(c->completion);
    close_completion(w, &c->completion);
    w->cache_bytes -= c->cache_bytes;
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
    if (!logprobs_add(&c->logprobs, x->model->model, c->completion)) return no_memory(&x->problem);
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
    json_t *scores = wants_logprobs(w) ? logprobs_take(&c->logprobs) : json_null();
    json_t *taken =
        json_pack("{ss% si so ss?}", "text", bytes_text(&c->text), c->text.size, "index",
                  (int)w->sent, "logprobs", scores, "finish_reason", c->finish);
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
    if (!w || !fields_parse(&w->fields, &x->body, p) || !field_text(&w->fields, "model", &model))
        return false;
    served_model *m = models_choose(&x->service->models, model, UTTER_CAN_COMPLETE, p);
    if (!m || !read_prompts(w, m, p) || !refuse_unsupported(w, p) || !read_options(w, m) ||
        !exchange_join(x, m, (job_forecast){ 0 }))
        return false;

    w->created = time(NULL);
    snprintf(w->id, sizeof w->id, "cmpl-%" PRIx64 "-%x", (uint64_t)(1e9 * x->began),
             x->service->replies++);
    return w->streams ? reply_stream(x, NULL, produce_events) : reply_whole(x, w);
}
