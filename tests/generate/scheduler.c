/* Requests share their steps, and none can tell. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dia/logits.h"
#include "generate/language_model.h"
#include "generate/sampler.h"
#include "neox/run.h"

enum { CLIENTS = 8, TOKENS = 70 }; /* past a page of the cache */

#define PROMPT "The ferry left before the light had gone"
static const char *const SETTINGS[] = { "temperature=3",         "max_tokens=70",
                                        "min_tokens=70",         "repetition_penalty=1.5",
                                        "frequency_penalty=0.5", NULL };

static utter_model *model;

typedef struct {
    utter_completion *completion;
    buffer text;
    utter_status status;
    int yields_left, grants_left; /* before its utter_work_fn refuses; negative for never */
    bool cancels;                 /* after its first text */
} client;

static uint64_t steps_so_far(void)
{
    return scheduler_steps(lm_of(model->text)->scheduler);
}

static client client_of(uint64_t seed, const char *prompt)
{
    client c = { .yields_left = -1, .grants_left = -1 };
    assert_ok(utter_completion_open(model, COMPLETING(.seed = seed, .settings = SETTINGS),
                                    &c.completion));
    assert_ok(utter_completion_write(c.completion, prompt, strlen(prompt)));
    return c;
}

static client fork_of(const client *from, uint64_t seed)
{
    client c = { .yields_left = -1, .grants_left = -1 };
    assert_ok(utter_completion_fork(from->completion, seed, &c.completion));
    return c;
}

static void free_client(client *c)
{
    utter_completion_free(c->completion);
    buffer_free(&c->text);
}

/* False at the end of the turn, or on a failure. */
static bool read_once(client *c)
{
    const char *text;
    size_t size;
    c->status = utter_completion_read(c->completion, &text, &size);
    require(buffer_append(&c->text, text, size) == UTTER_OK);
    return size > 0;
}

static void read_turn(client *c)
{
    while (read_once(c))
        if (c->cancels) utter_completion_cancel(c->completion);
}

/* Frees both. */
static void assert_same_text(client *got, client *want)
{
    read_turn(want);
    assert_ok(got->status);
    assert_true(want->text.size > 0);
    assert_string_equal(buffer_text(&got->text), buffer_text(&want->text));
    free_client(got);
    free_client(want);
}

static void assert_as_alone(client *got, uint64_t seed, const char *prompt)
{
    client alone = client_of(seed, prompt);
    assert_same_text(got, &alone);
}

static void read_by_turns(client *clients, int count)
{
    for (bool goes_on = true; goes_on;) {
        goes_on = false;
        for (int i = 0; i < count; i++)
            goes_on |= read_once(&clients[i]);
    }
}

static void completions_read_by_turns_share_their_steps(void **state)
{
    (void)state;
    client clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = client_of(1 + i, &PROMPT[5 * i]);
    const uint64_t before = steps_so_far();
    read_by_turns(clients, CLIENTS);
    assert_in_range(steps_so_far() - before, TOKENS - 1, 2 * TOKENS);
    for (int i = 0; i < CLIENTS; i++)
        assert_as_alone(&clients[i], 1 + i, &PROMPT[5 * i]);
}

static void a_paused_reader_soon_leaves_the_steps(void **state)
{
    (void)state;
    client paused = client_of(1, "A"), busy = client_of(2, "B");
    require(read_once(&paused));
    read_turn(&busy);
    const uint64_t before = steps_so_far();
    read_turn(&paused);
    assert_in_range(steps_so_far() - before, TOKENS / 2, TOKENS - 8);
    assert_as_alone(&paused, 1, "A");
    assert_as_alone(&busy, 2, "B");
}

/* Tokens that were made ahead of the reader are not part of the context. */
static void a_write_within_a_turn_follows_only_what_was_read(void **state)
{
    (void)state;
    client clients[2];
    for (int has_company = 0; has_company < 2; has_company++) {
        client *c = &clients[has_company], other = client_of(9, "B");
        *c = client_of(1, PROMPT);
        require(read_once(c) && read_once(c));
        if (has_company) read_turn(&other);
        assert_ok(utter_completion_write(c->completion, " and", 4));
        free_client(&other);
    }
    read_turn(&clients[1]);
    assert_same_text(&clients[1], &clients[0]);
}

/* The lengths lie around one page of the cache, which is the least that forks share. */
static void a_fork_gives_what_its_seed_gives_alone(void **state)
{
    (void)state;
    static const size_t lengths[] = { 1, 2, CACHE_STEP, CACHE_STEP + 1, CACHE_STEP + 2, 85 };
    for (size_t l = 0; l < COUNT_OF(lengths); l++) {
        char prompt[100] = { 0 };
        for (size_t i = 0; i < lengths[l]; i++)
            prompt[i] = "\x01\x02\x03\x04\x05"[i * i % 5];
        client parent = client_of(1, prompt), forks[3];
        assert_int_equal(utter_completion_report(parent.completion)->prompt_tokens, lengths[l]);
        forks[0] = fork_of(&parent, 2);
        forks[1] = fork_of(&parent, 3);
        forks[2] = fork_of(&forks[0], 4);
        if (l % 2) read_turn(&parent);
        if (l % 2)
            assert_as_alone(&parent, 1, prompt);
        else
            free_client(&parent);

        const uint64_t before = steps_so_far();
        read_by_turns(forks, 3);
        assert_in_range(steps_so_far() - before, 1, TOKENS + 8);
        for (int i = 0; i < 3; i++)
            assert_as_alone(&forks[i], 2 + i, prompt);
    }
}

static void a_fork_within_a_turn_goes_on_as_its_parent(void **state)
{
    (void)state;
    client parent = client_of(1, PROMPT);
    for (int i = 0; i < 5; i++)
        require(read_once(&parent));
    client copy = fork_of(&parent, 1);
    buffer_set_size(&parent.text, 0);
    read_turn(&copy);
    assert_same_text(&copy, &parent);

    utter_completion *empty, *none;
    assert_ok(utter_completion_open(model, NULL, &empty));
    assert_fails(utter_completion_fork(empty, 1, &none), UTTER_EINVAL, "no prompt yet");
    assert_null(none);
    utter_completion_free(empty);
}

static int watch(void *user, int64_t bytes)
{
    client *c = user;
    return bytes == 0 ? c->yields_left-- == 0 : bytes > 0 && c->grants_left-- == 0;
}

static void *serve(void *user)
{
    utter_watch_work(watch, user);
    read_turn(user);
    return NULL;
}

static void a_client_that_stops_leaves_the_others_untouched(void **state)
{
    (void)state;
    enum { CANCELS, IS_STOPPED, LACKS_MEMORY, SOUND };
    for (int round = 0; round < 6; round++) {
        client clients[CLIENTS];
        pthread_t threads[CLIENTS];
        for (int i = 0; i < CLIENTS; i++)
            clients[i] = client_of(1 + i, i == LACKS_MEMORY ? "A" : &PROMPT[5 * i]);
        clients[CANCELS].cancels = true;
        clients[IS_STOPPED].yields_left = round % 2;
        clients[LACKS_MEMORY].grants_left = round % 2; /* its first page, or its second */
        for (int i = 0; i < CLIENTS; i++)
            require(pthread_create(&threads[i], NULL, serve, &clients[i]) == 0);
        for (int i = 0; i < CLIENTS; i++)
            pthread_join(threads[i], NULL);

        assert_int_equal(clients[CANCELS].status, UTTER_ECANCELLED);
        assert_int_equal(clients[IS_STOPPED].status, UTTER_ECANCELLED);
        assert_int_equal(clients[LACKS_MEMORY].status, UTTER_ENOMEM);
        for (int i = 0; i < SOUND; i++)
            free_client(&clients[i]);
        for (int i = SOUND; i < CLIENTS; i++)
            assert_as_alone(&clients[i], 1 + i, &PROMPT[5 * i]);
    }
}

static atomic_bool has_forked;

static void *complete_until_forked(void *user)
{
    (void)user;
    while (!has_forked) {
        client c = client_of(3, "C");
        read_turn(&c);
        free_client(&c);
    }
    return NULL;
}

/* The other thread is nearly always within a step, and `own` rides along in those. */
static void a_child_process_goes_on_whatever_its_parent_was_doing(void **state)
{
    (void)state;
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    print_message("a sanitizer's allocator may be locked at a fork of several threads\n");
    skip();
#endif
    client want = client_of(1, PROMPT);
    read_turn(&want);
    pthread_t other;
    require(pthread_create(&other, NULL, complete_until_forked, NULL) == 0);
    int failures = 0;
    for (int round = 0; round < 8; round++) {
        client own = client_of(1, PROMPT);
        require(read_once(&own));
        const pid_t child = fork();
        if (child == 0) {
            alarm(60);
            read_turn(&own);
            _exit(strcmp(buffer_text(&own.text), buffer_text(&want.text)) != 0);
        }
        int status;
        failures += waitpid(child, &status, 0) != child || status != 0;
        free_client(&own);
    }
    has_forked = true;
    pthread_join(other, NULL);
    free_client(&want);
    assert_int_equal(failures, 0);
}

/* ---- A failure within a shared step ---------------------------------------------------------- */

enum { GREEDY_STEPS = 12, BREAKING_STEP = 5 };

typedef enum { WORKS, FAILS_THE_PASS, FAILS_TO_ADVANCE } fault;

typedef struct {
    generation generation;
    const dia_network *network;
    fault fault;
    int steps;
} greedy;

static utter_status take_likeliest(generation *g, const float *states, float *logits)
{
    (void)states;
    greedy *run = (greedy *)g;
    int32_t ids[DIA_MAX_CHANNELS] = { likeliest_id(logits, run->network->checkpoint.config.eos) };
    TRY(generation_emit(g, logits));
    if (++run->steps == BREAKING_STEP && run->fault == FAILS_TO_ADVANCE)
        return fail(UTTER_EFORMAT, "a fault of this test");
    if (run->steps == BREAKING_STEP && run->fault == FAILS_THE_PASS)
        g->branches->sequence.context = NULL;
    return run->steps < GREEDY_STEPS ? dia_add_row(run->network, g->branches, ids) : UTTER_OK;
}

static void queue_run(greedy *run, generator *owner, const dia_network *n, fault kind)
{
    *run = (greedy){ { owner, NULL, take_likeliest, 1, .output_width = 1 }, n, .fault = kind };
    generation *g = &run->generation;
    g->branches->sequence = n->unguided.sequence;
    assert_ok(dia_add_row(n, g->branches, (int32_t[DIA_MAX_CHANNELS]){ 3 }));
    generation_add(g);
    assert_ok(generation_resume(g));
}

static void read_run(greedy *run, float *output, size_t steps)
{
    size_t count;
    assert_ok(generation_read(&run->generation, output, steps, &count));
    assert_int_equal(count, steps);
}

/* Among other requests, and among its own request's other generations. */
static void a_sequence_that_fails_a_step_fails_alone(void **state)
{
    (void)state;
    enum { RUNS = 4 };
    static const fault faults[RUNS] = { WORKS, FAILS_THE_PASS, FAILS_TO_ADVANCE, WORKS };
    utter_model *small = open_dia("small", 2, UTTER_PRECISION_F32);
    const dia_network *n = network_of(small);
    for (int requests = 1; requests <= RUNS; requests *= RUNS) {
        generator owners[RUNS];
        greedy runs[RUNS];
        float want[GREEDY_STEPS], got[GREEDY_STEPS];
        const uint64_t before = scheduler_steps(n->scheduler);
        for (int i = 0; i < RUNS; i++) {
            owners[i] = generator_of(n->scheduler, NULL, RUNS);
            queue_run(&runs[i], &owners[i % requests], n, faults[i]);
            if (i == 0) read_run(&runs[0], want, GREEDY_STEPS);
        }
        read_run(&runs[3], got, GREEDY_STEPS);
        assert_int_equal(scheduler_steps(n->scheduler) - before, 2 * GREEDY_STEPS);
        assert_true(results_agree(want, got, GREEDY_STEPS, GGML_F32_DB));

        for (int i = 1; i <= 2; i++) {
            read_run(&runs[i], got, BREAKING_STEP);
            assert_true(results_agree(want, got, BREAKING_STEP, GGML_F32_DB));
            assert_fails(generation_read(&runs[i].generation, got, 1, &(size_t){ 0 }),
                         i == 1 ? UTTER_EINVAL : UTTER_EFORMAT,
                         i == 1 ? "no context" : "this test");
        }
        for (int i = 0; i < RUNS; i++)
            generation_free(&runs[i].generation);
        for (int i = 0; i < RUNS; i++)
            generator_free(&owners[i]);
    }
    utter_model_close(small);
}

static void a_light_request_does_not_carry_an_absent_heavy_one(void **state)
{
    (void)state;
    utter_model *small = open_dia("small", 2, UTTER_PRECISION_F32);
    const dia_network *n = network_of(small);
    for (int heavy_leads = 0; heavy_leads < 2; heavy_leads++) {
        generator light = generator_of(n->scheduler, NULL, 1);
        generator heavy = generator_of(n->scheduler, NULL, 2);
        greedy runs[3];
        float output[GREEDY_STEPS];
        for (int i = 0; i < 3; i++)
            queue_run(&runs[i], i ? &heavy : &light, n, WORKS);
        read_run(&runs[heavy_leads], output, GREEDY_STEPS);
        for (int i = 0; i < 3; i++) {
            generation_free(&runs[i].generation);
            assert_int_equal(runs[i].steps, heavy_leads || i == 0 ? GREEDY_STEPS : 0);
        }
        generator_free(&light);
        generator_free(&heavy);
    }
    utter_model_close(small);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(completions_read_by_turns_share_their_steps),
        cmocka_unit_test(a_paused_reader_soon_leaves_the_steps),
        cmocka_unit_test(a_write_within_a_turn_follows_only_what_was_read),
        cmocka_unit_test(a_fork_gives_what_its_seed_gives_alone),
        cmocka_unit_test(a_fork_within_a_turn_goes_on_as_its_parent),
        cmocka_unit_test(a_client_that_stops_leaves_the_others_untouched),
        cmocka_unit_test(a_child_process_goes_on_whatever_its_parent_was_doing),
        cmocka_unit_test(a_sequence_that_fails_a_step_fails_alone),
        cmocka_unit_test(a_light_request_does_not_carry_an_absent_heavy_one),
    };
    model = open_text_model(tiny_checkpoint("neox", "parallel"), UTTER_PRECISION_F32);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failed;
}
