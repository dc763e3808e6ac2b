#include "generate/scheduler.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/work.h"

enum {
    LEAD = 16,       /* steps that a generation may run after its reader last came */
    MOST_ROWS = 64,  /* in a shared step, which no one request can cancel or be charged for */
    SHORT_PROMPT = 4 /* rows. A longer prompt waits for arithmetic, so sharing gains little. */
};

struct scheduler {
    /* The lock guards the queue, and each generation's state, credit, steps and output. The rest of
     * a generation is the stepping thread's while it is queued or running, and else its reader's.
     */
    pthread_mutex_t lock;
    pthread_cond_t stepped;
    generation *queue;
    bool is_stepping, is_forking;
    uint64_t steps;
    decoder_pass pass; /* the stepping thread's */
    scheduler *next;   /* in the process */
};

/* ---- Schedulers, and the host's fork() ------------------------------------------------------- */

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static scheduler *schedulers;

/* A fork waits for each running step, which its child could never finish. This handler is the later
 * registered, so it runs before the pool's, whose lock a step needs. */
static void before_fork(void)
{
    pthread_mutex_lock(&list_lock);
    for (scheduler *s = schedulers; s; s = s->next) {
        pthread_mutex_lock(&s->lock);
        s->is_forking = true;
        while (s->is_stepping)
            pthread_cond_wait(&s->stepped, &s->lock);
    }
}

static void after_fork(void)
{
    for (scheduler *s = schedulers; s; s = s->next) {
        s->is_forking = false;
        pthread_cond_broadcast(&s->stepped);
        pthread_mutex_unlock(&s->lock);
    }
    pthread_mutex_unlock(&list_lock);
}

/* The child lacks the other threads, so their generations must stay out of its steps. */
static void after_fork_in_child(void)
{
    for (scheduler *s = schedulers; s; s = s->next) {
        for (; s->queue; s->queue = s->queue->next_queued)
            s->queue->state = GENERATION_PARKED;
        s->stepped = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    }
    after_fork();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

utter_status scheduler_new(const decoder *d, scheduler **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    scheduler *s = *out = malloc(sizeof *s);
    if (!s) return fail_memory();
    pthread_mutex_lock(&list_lock);
    *s = (scheduler){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .pass.model = d,
                      .next = schedulers };
    schedulers = s;
    pthread_mutex_unlock(&list_lock);
    return UTTER_OK;
}

void scheduler_free(scheduler *s)
{
    if (!s) return;
    pthread_mutex_lock(&list_lock);
    scheduler **link = &schedulers;
    while (*link != s)
        link = &(*link)->next;
    *link = s->next;
    pthread_mutex_unlock(&list_lock);

    const work_watcher own = work_swap_watcher((work_watcher){ 0 });
    decoder_pass_free(&s->pass);
    work_swap_watcher(own);
    pthread_cond_destroy(&s->stepped);
    pthread_mutex_destroy(&s->lock);
    free(s);
}

uint64_t scheduler_steps(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    const uint64_t steps = s->steps;
    pthread_mutex_unlock(&s->lock);
    return steps;
}

generator generator_of(scheduler *s, const atomic_bool *cancel, int most_running)
{
    return (generator){
        s, { s->pass.model, .cancel = cancel }, most_running, .prefill_chunk = USUAL_PREFILL_CHUNK
    };
}

void generator_free(generator *r)
{
    decoder_pass_free(&r->pass);
}

/* ---- A step ---------------------------------------------------------------------------------- */

/* Generations with one head, and their branches in the same order. */
typedef struct {
    decoder_pass *pass;
    generation *generations[MOST_ROWS];
    int first_branch[MOST_ROWS];
    branch *branches[MOST_ROWS];
    int count, branch_count, rows, head;
} batch;

static int waiting_rows(const generation *g)
{
    int rows = 0;
    for (int i = 0; i < g->branch_count; i++)
        rows += g->branches[i].sequence.rows;
    return rows;
}

static void batch_add(batch *b, generation *g)
{
    b->first_branch[b->count] = b->branch_count;
    b->generations[b->count++] = g;
    b->rows += waiting_rows(g);
    b->head = g->head;
    for (int i = 0; i < g->branch_count; i++)
        b->branches[b->branch_count++] = &g->branches[i];
}

static void advance_one(void *context, int index, int thread)
{
    (void)thread;
    const batch *b = context;
    const decoder *d = b->pass->model;
    generation *g = b->generations[index];
    const size_t row = b->first_branch[index];
    const float *states = (const float *)b->pass->states.data + row * d->body.shape.width;
    float *logits = (float *)b->pass->logits.data + row * decoder_outputs(d, g->head);
    keep_failure(&g->failure, g->advance(g, states, logits));
}

static void advance_all(batch *b)
{
    if (b->count == 1) {
        advance_one(b, 0, 0);
        return;
    }
    thread_team *team = b->pass->model->body.backend->team;
    const int solo = team_enter(team);
    parallel_for(solo == WHOLE_TEAM ? team : NULL, b->count, advance_one, b);
    team_leave(team, solo);
}

/* NULL if the batch serves several requests. */
static generator *sole_owner(const batch *b)
{
    for (int i = 1; i < b->count; i++)
        if (b->generations[i]->owner != b->generations[0]->owner) return NULL;
    return b->generations[0]->owner;
}

/* False if the pass failed, and one generation of several may be the cause. */
static bool try_step(batch *b)
{
    const generator *owner = sole_owner(b);
    b->pass->cancel = owner ? owner->pass.cancel : NULL;
    const utter_status status = decoder_run(b->pass, b->branches, b->branch_count, 1, b->head);
    if (status == UTTER_OK) {
        advance_all(b);
        return true;
    }
    const bool fails_all = owner && (status == UTTER_ECANCELLED || status == UTTER_ENOMEM);
    if (b->count > 1 && !fails_all) return false;
    for (int i = 0; i < b->count; i++)
        keep_failure(&b->generations[i]->failure, status);
    return true;
}

static void step_alone(decoder_pass *pass, generation *g)
{
    batch alone = { .pass = pass };
    batch_add(&alone, g);
    try_step(&alone);
}

/* One sequence can fail a pass, as when its keys overflow the cache. Each then runs alone. */
static void step_together(batch *b)
{
    const work_watcher own = work_swap_watcher((work_watcher){ 0 });
    if (!try_step(b))
        for (int i = 0; i < b->count; i++)
            step_alone(b->pass, b->generations[i]);
    work_swap_watcher(own);
}

/* ---- The queue, under the lock --------------------------------------------------------------- */

static generation **queue_link(scheduler *s, const generation *g)
{
    generation **link = &s->queue;
    while (*link != g)
        link = &(*link)->next_queued;
    return link;
}

static bool has_room(const generation *g)
{
    for (int i = 0; i < g->branch_count; i++) {
        const sequence *s = &g->branches[i].sequence;
        if (s->past + s->rows > g->reserved[i]) return false;
    }
    return true;
}

static bool has_ended(const generation *g)
{
    return g->failure.status != UTTER_OK || waiting_rows(g) == 0;
}

/* Ends, parks or queues a generation that is in no step. */
static void settle(scheduler *s, generation *g)
{
    g->state = has_ended(g)                   ? GENERATION_ENDED
               : g->credit > 0 && has_room(g) ? GENERATION_QUEUED
                                              : GENERATION_PARKED;
    if (g->state != GENERATION_QUEUED) return;
    g->next_queued = NULL;
    *queue_link(s, NULL) = g;
}

/* A request with more generations than the leader's would slow the leader much and gain little. So
 * it joins only while its own reader waits, which a server allows when its listeners have time. */
static bool may_join(const generation *g, const generation *leader)
{
    return g->head == leader->head &&
           (g->owner->is_waiting || g->owner->running <= leader->owner->running);
}

/* Generations that find no room stay at the front, and so come first in the next step. */
static void take_batch(scheduler *s, const generation *leader, batch *b)
{
    for (generation **link = &s->queue, *g; (g = *link);) {
        if (!may_join(g, leader) || b->rows + waiting_rows(g) > MOST_ROWS) {
            link = &g->next_queued;
            continue;
        }
        *link = g->next_queued;
        g->state = GENERATION_RUNNING;
        batch_add(b, g);
    }
}

/* For a leader that is in the queue. Lets go of the lock while it computes. */
static void step_queue(scheduler *s, const generation *leader)
{
    batch b = { .pass = &s->pass };
    take_batch(s, leader, &b);
    s->is_stepping = true;
    pthread_mutex_unlock(&s->lock);
    step_together(&b);
    pthread_mutex_lock(&s->lock);
    s->is_stepping = false;
    s->steps++;
    for (int i = 0; i < b.count; i++) {
        b.generations[i]->steps++;
        b.generations[i]->credit--;
        settle(s, b.generations[i]);
    }
    pthread_cond_broadcast(&s->stepped);
}

/* ---- The reader's side ----------------------------------------------------------------------- */

static size_t row_bytes(const generation *g)
{
    return g->output_width * sizeof(int32_t);
}

utter_status generation_emit(generation *g, const void *row)
{
    pthread_mutex_t *lock = &g->owner->scheduler->lock;
    pthread_mutex_lock(lock);
    const utter_status status = buffer_append(&g->output, row, row_bytes(g));
    pthread_mutex_unlock(lock);
    return status;
}

/* What the reader may know of a generation that others may be stepping. */
typedef struct {
    generation_state state;
    uint64_t steps;
    size_t unread_rows;
} snapshot;

static snapshot look_at(generation *g, bool renews_credit)
{
    pthread_mutex_t *lock = &g->owner->scheduler->lock;
    pthread_mutex_lock(lock);
    if (renews_credit) g->credit = LEAD;
    const snapshot seen = { g->state, g->steps, g->output.size / row_bytes(g) - g->rows_read };
    pthread_mutex_unlock(lock);
    return seen;
}

static generation **owner_link(generator *r, const generation *g)
{
    generation **link = &r->first;
    while (*link && *link != g)
        link = &(*link)->next;
    return link;
}

static void leave_owner(generation *g)
{
    generation **link = owner_link(g->owner, g);
    if (*link) *link = g->next;
}

void generation_add(generation *g)
{
    g->next = NULL;
    *owner_link(g->owner, NULL) = g;
}

static utter_status reserve_caches(generation *g)
{
    for (int i = 0; i < g->branch_count; i++) {
        branch *b = &g->branches[i];
        g->reserved[i] = ROUND_UP(b->sequence.past + b->sequence.rows, CACHE_STEP);
        TRY(branch_reserve(b, g->owner->pass.model, g->reserved[i]));
    }
    return UTTER_OK;
}

/* The prompt's last chunk is the first step. */
static utter_status read_prompt(generation *g)
{
    generator *r = g->owner;
    for (int i = 0; i < g->branch_count; i++)
        TRY(decoder_prefill(&r->pass, &g->branches[i], r->prefill_chunk, r->prefill_chunk));
    step_alone(&r->pass, g);
    g->steps++;
    return kept_failure(&g->failure);
}

/* Queues a generation that is new or parked. */
static utter_status enqueue(generation *g, bool is_new)
{
    if (is_new && g->start) TRY(g->start(g));
    if (waiting_rows(g) > SHORT_PROMPT) TRY(read_prompt(g));
    if (!has_ended(g)) TRY(reserve_caches(g));
    scheduler *s = g->owner->scheduler;
    pthread_mutex_lock(&s->lock);
    settle(s, g);
    pthread_mutex_unlock(&s->lock);
    return UTTER_OK;
}

static void free_caches(generation *g)
{
    for (int i = 0; i < MOST_BRANCHES; i++)
        branch_free(&g->branches[i], g->owner->pass.model);
}

/* Keeps the generator's first generations in the queue, and retires those that have ended. */
static utter_status renew(generator *r)
{
    int running = 0;
    for (generation **link = &r->first, *g; running < r->most_running && (g = *link);) {
        const generation_state state = look_at(g, true).state;
        if (state != GENERATION_ENDED) {
            if (state <= GENERATION_PARKED) TRY(enqueue(g, state == GENERATION_NEW));
            link = &g->next;
            running++;
            continue;
        }
        *link = g->next;
        g->is_over = true;
        if (!g->keeps_caches) free_caches(g);
    }
    r->running = running;
    return UTTER_OK;
}

/* The generation that the reader wants goes first, so that it is sure of a place. */
utter_status generation_resume(generation *g)
{
    generator *r = g->owner;
    if (!g->is_over && r->first != g) {
        leave_owner(g);
        g->next = r->first;
        r->first = g;
    }
    return renew(r);
}

/* Returns once the generation has made a step, has left the queue or is over. */
static utter_status await_step(generation *g)
{
    const uint64_t steps = look_at(g, false).steps;
    const atomic_bool *cancel = g->owner->pass.cancel;
    TRY(generation_resume(g));
    if (g->is_over) return UTTER_OK;
    TRY(work_yield());
    if (cancel && *cancel) return fail(UTTER_ECANCELLED, "cancelled");

    scheduler *s = g->owner->scheduler;
    pthread_mutex_lock(&s->lock);
    g->owner->is_waiting = true;
    while (g->steps == steps && (g->state == GENERATION_QUEUED || g->state == GENERATION_RUNNING)) {
        if (s->is_stepping || s->is_forking)
            pthread_cond_wait(&s->stepped, &s->lock);
        else
            step_queue(s, g);
    }
    g->owner->is_waiting = false;
    pthread_mutex_unlock(&s->lock);
    return UTTER_OK;
}

utter_status generation_wait(generation *g)
{
    TRY(await_step(g));
    return g->is_over ? kept_failure(&g->failure) : UTTER_OK;
}

utter_status generation_read(generation *g, void *rows, size_t wanted, size_t *count)
{
    *count = 0;
    snapshot seen = look_at(g, false);
    if (seen.unread_rows >= wanted && seen.unread_rows - wanted < LEAD) TRY(generation_resume(g));
    for (; seen.unread_rows < wanted && !g->is_over; seen = look_at(g, false))
        TRY(await_step(g));
    if (seen.unread_rows < wanted) TRY(kept_failure(&g->failure));

    *count = MIN(wanted, seen.unread_rows);
    pthread_mutex_t *lock = &g->owner->scheduler->lock;
    pthread_mutex_lock(lock);
    if (*count) memcpy(rows, g->output.data + g->rows_read * row_bytes(g), *count * row_bytes(g));
    pthread_mutex_unlock(lock);
    g->rows_read += *count;
    return UTTER_OK;
}

typedef struct {
    flow flow;
    generation *generation;
} generation_flow;

static utter_status read_output(flow *f, void *rows, size_t wanted, size_t *count)
{
    return generation_read(((generation_flow *)f)->generation, rows, wanted, count);
}

utter_status flow_from_generation(flow **chain, generation *g)
{
    generation_flow *f =
        flow_append(chain, sizeof *f, (flow){ g->output_width, .read = read_output });
    if (!f) return fail_memory();
    f->generation = g;
    return UTTER_OK;
}

void generation_stop(generation *g)
{
    scheduler *s = g->owner->scheduler;
    pthread_mutex_lock(&s->lock);
    g->credit = 0;
    while (g->state == GENERATION_RUNNING)
        pthread_cond_wait(&s->stepped, &s->lock);
    if (g->state == GENERATION_QUEUED) *queue_link(s, g) = g->next_queued;
    g->state = GENERATION_NEW;
    pthread_mutex_unlock(&s->lock);

    leave_owner(g);
    g->is_over = false;
    g->failure.status = UTTER_OK;
    g->rows_read = 0;
    buffer_set_size(&g->output, 0);
    if (!g->keeps_caches) free_caches(g);
}

void generation_free(generation *g)
{
    if (!g->owner) return;
    generation_stop(g);
    free_caches(g);
    buffer_free(&g->output);
}
