#include "server/scheduler.h"

#include <inttypes.h>
#include <math.h>

#include "server/clock.h"

/* In seconds of time. */
#define SAFE_SLACK 0.2    /* covers the wait for another job to give way */
#define QUANTUM 0.05      /* between live jobs and the others */
#define REVIEW_TIME 0.01  /* Slack takes n^2 steps to find. */
#define PAUSE_GRACE 0.25  /* A client that keeps a job resting for less has not paused. */
#define EVICTION_WAIT 1.0 /* of a starved job, and of the paused one that gives way to it */

/* In seconds of sound. */
#define STREAMED_BURST 1.0   /* a read, and the tiles under it */
#define WIDE_BURST 2.0       /* A longer one would be late on a share of the threads. */
#define PRIOR_WEIGHT 10.0    /* of the model's cost, beside a job's own */
#define PROFILE_MEMORY 120.0 /* over which a model's cost is averaged */

#define CATCH_UP_SPEED 2.0 /* in times real time */
/* Of the work on one long piece: what a model that streams does before its first sound. */
#define ENCODER_SHARE 0.4
#define FORECAST_MARGIN 1.2 /* for slow voices */

/* A short request, or an early start, soon ends. So it may use some of the time that is kept spare.
 */
#define BRIEF_OVERLOAD 1.15

void scheduler_init(scheduler *s, const server_limits *limits, uint32_t turns)
{
    *s = (scheduler){ PTHREAD_MUTEX_INITIALIZER, limits, turns, .clock = clock_now,
                      .resident = resident_memory };
}

static uint32_t count_computing(const scheduler *s)
{
    uint32_t count = 0;
    for (job *j = s->jobs; j; j = j->next)
        count += j->state == JOB_COMPUTING;
    return count;
}

/* Also divides the time since the last lock among the jobs that have been computing. */
static void lock(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    const double now = s->clock(), share = (now - s->now) / fmax(1, count_computing(s));
    s->now = now;
    for (job *j = s->jobs; j; j = j->next) {
        if (j->state != JOB_COMPUTING) continue;
        j->spent += share;
        j->turn_spent += share;
        s->live_excess =
            fmax(-QUANTUM, fmin(QUANTUM, s->live_excess + (j->is_live ? share : -share)));
    }
}

static bool is_alone(const job *j)
{
    return j->scheduler->jobs == j && !j->next;
}

static void set_state(job *j, job_state state)
{
    j->state = state;
    j->is_in_turn = state == JOB_COMPUTING || (j->is_in_turn && state != JOB_RESTING);
    j->seen = j->scheduler->now;
    pthread_cond_signal(&j->wake);
}

static void cancel(job *j, cancel_reason reason)
{
    if (!j->cancelled) j->cancelled = reason;
    if (j->interrupt) j->interrupt(j->work);
    pthread_cond_signal(&j->wake);
}

/* ---- What jobs need -------------------------------------------------------------------------- */

static double capacity_of(const scheduler *s)
{
    return s->limits->load_percent / 100.0;
}

double job_reserve(const job *j)
{
    return j->profile->burst ? j->profile->burst / j->forecast.speed : 0;
}

/* A job that has outrun its forecast is taken to go on for as much again. */
static double sound_left(const job *j, double made)
{
    const double forecast = j->forecast.seconds;
    const double left = fmax(FORECAST_MARGIN * forecast - made, made - forecast);
    return fmax(left, fmax(j->next_burst, STREAMED_BURST));
}

/* The first reads of a stream are short, and double. */
static double longest_burst(const job *j, double made)
{
    if (j->forecast.is_one_piece && j->profile->burst) return sound_left(j, made);
    if (j->forecast.is_one_piece && !made) return ENCODER_SHARE * sound_left(j, made);
    const double read = made ? fmin(made, STREAMED_BURST) : STREAMED_BURST;
    return fmax(read, fmax(j->next_burst, job_reserve(j)));
}

/* The model's, corrected by the job's own. Work in this turn counts only once it is more than the
 * burst should take. */
static double cost_of(const job *j, double made, double burst)
{
    const double prior = j->profile->work / j->profile->made * fmax(1, j->forecast.speed);
    const double all = prior * PRIOR_WEIGHT + j->spent;
    return fmax((all - j->turn_spent) / (PRIOR_WEIGHT + made), all / (PRIOR_WEIGHT + made + burst));
}

/* A burst keeps its margin to the end, since its size is a guess too. */
static demand demand_of(const job *j)
{
    const double made = j->made + j->ready, burst = longest_burst(j, made);
    const double cost = cost_of(j, made, burst);
    return (demand){ .cost = cost,
                     .lead = j->due - j->scheduler->now,
                     .left = sound_left(j, made),
                     .burst = fmax(burst, j->longest_turn / cost),
                     .next = j->next_burst,
                     .spent = j->turn_spent * fmin(1, capacity_of(j->scheduler)) };
}

static bool can_be_live(const job *j)
{
    return j->forecast.seconds > 0 && j->profile->made > 0 &&
           demand_of(j).cost <= capacity_of(j->scheduler);
}

/* Its client has had time to hear all that it was sent, and still takes no more; or has yet to
 * write the first sentence. */
static bool is_paused(const job *j)
{
    if (j->state != JOB_RESTING) return false;
    const double heard = j->is_live ? j->due - j->ready - job_reserve(j) : j->seen;
    return j->has_started ? j->scheduler->now > fmax(heard, j->seen) + PAUSE_GRACE : j->awaits_text;
}

/* Those of the live jobs that have places and clients, but for one. */
static const demand *list_demands(scheduler *s, const job *except)
{
    const demand *list = NULL;
    for (job *j = s->jobs; j; j = j->next) {
        if (j == except || !j->is_live || j->state == JOB_QUEUED || is_paused(j)) continue;
        j->demand = demand_of(j);
        j->demand.link = list;
        list = &j->demand;
    }
    return list;
}

/* Adds what a job would need if its deadline were `lead` seconds away. */
static demand demand_among(const job *j, const demand *others, double lead)
{
    demand d = demand_of(j);
    d.lead = lead;
    d.link = others;
    return d;
}

/* ---- Places ---------------------------------------------------------------------------------- */

static bool takes_large_place(const job *j)
{
    return j->profile->is_large || !j->is_live;
}

/* On a GPU, places are all that bounds the memory of caches, so a paused job keeps its own. */
static bool has_place_for(const scheduler *s, const job *asker)
{
    uint32_t streams = 0, large_streams = 0;
    for (job *j = s->jobs; j; j = j->next) {
        if (j->profile != asker->profile || j->state == JOB_QUEUED) continue;
        streams++;
        large_streams += takes_large_place(j) && (j->profile->is_on_gpu || !is_paused(j));
    }
    return streams < s->limits->streams &&
           (!takes_large_place(asker) || large_streams < s->limits->large_streams);
}

static bool has_time_for(scheduler *s, const job *j)
{
    const demand *others = j->is_live ? list_demands(s, j) : NULL;
    if (!others) return true;
    const double wait = s->limits->start_seconds;
    const double share = j->forecast.seconds <= wait ? BRIEF_OVERLOAD : 1;
    const demand all = demand_among(j, others, wait);
    return demand_slack(&all, share * capacity_of(s), wait, INFINITY) >= 0;
}

static void give_place(scheduler *s, job *j)
{
    j->due = s->now + s->limits->start_seconds;
    set_state(j, JOB_RESTING);
}

static model_load count_load(const scheduler *s, const model_profile *profile)
{
    model_load load = { .speed = profile->made > 0 ? profile->made / profile->work : 0 };
    for (const job *j = s->jobs; j; j = j->next) {
        if (j->profile != profile) continue;
        load.placed += j->state != JOB_QUEUED;
        load.queued += j->state == JOB_QUEUED;
        load.paused += is_paused(j);
    }
    return load;
}

static void give_places(scheduler *s)
{
    for (job *j = s->jobs; j; j = j->next)
        if (j->state == JOB_QUEUED && has_place_for(s, j) && has_time_for(s, j)) give_place(s, j);
}

/* Bursts that took turns slice by slice would all hold their memory at once, and all end late. */
static bool awaits_other_bursts(const scheduler *s, const job *asker)
{
    if (asker->is_live || !asker->profile->burst || asker->is_in_turn) return false;
    uint32_t begun = 0;
    for (const job *j = s->jobs; j; j = j->next) {
        if (j->profile != asker->profile || j->is_live || !j->is_in_turn) continue;
        begun += j->state == JOB_STARVED ? s->turns : 1;
    }
    return begun >= s->turns;
}

/* ---- Starting -------------------------------------------------------------------------------- */

static bool may_start(scheduler *s, const job *j)
{
    const double lead = j->made + j->ready;
    if (!j->is_live || s->now >= j->due - lead) return true;
    const demand all = demand_among(j, list_demands(s, j), lead);
    const double capacity = capacity_of(s), later = lead + 2.0 * s->limits->start_seconds;
    return demand_slack(&all, capacity, lead, later) >= (is_alone(j) ? 0 : SAFE_SLACK) &&
           demand_slack(&all, BRIEF_OVERLOAD * capacity, later, INFINITY) >= 0;
}

static void start_job(scheduler *s, job *j)
{
    j->has_started = true;
    j->due = s->now + j->made + j->ready;
    j->start(j->listener);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* A job that has started cannot be refused cleanly. So the others leave room for each such job to
 * take as much again as it ever has, and take nothing while one waits. */
static int64_t free_for_newcomers(const scheduler *s)
{
    const int64_t most_kept = budget_room(&s->budget) / 4;
    int64_t kept = 0;
    for (job *j = s->jobs; j; j = j->next) {
        if (j->has_started && j->state == JOB_STARVED) return 0;
        if (j->has_started && !is_paused(j)) kept += j->most_held;
    }
    return budget_free(&s->budget) - (kept < most_kept ? kept : most_kept);
}

static void add_memory(job *j, int64_t bytes)
{
    j->scheduler->budget.granted += bytes;
    j->held += bytes;
    if (j->held > j->most_held) j->most_held = j->held;
}

static int64_t free_for(const scheduler *s, const job *j)
{
    return j->has_started ? budget_free(&s->budget) : free_for_newcomers(s);
}

static bool grant_memory(scheduler *s, job *j)
{
    if (j->wanted > free_for(s, j)) return false;
    add_memory(j, j->wanted);
    return true;
}

static void give_memory(scheduler *s)
{
    for (job *j = s->jobs; j; j = j->next)
        if (j->state == JOB_STARVED && !j->cancelled && grant_memory(s, j))
            set_state(j, JOB_WAITING);
}

/* If every job waits for memory, none would ever give any back. The newest is given up, and one
 * that has not started before any that has. */
static void end_hopeless_waits(scheduler *s)
{
    job *last = NULL;
    bool some_go_on = false;
    for (job *j = s->jobs; j; j = j->next) {
        const bool is_starved = j->state == JOB_STARVED && !j->cancelled;
        if (is_starved && j->is_live && !j->has_started && s->now > j->due)
            cancel(j, CANCEL_NO_MEMORY);
        const bool awaits_others = j->state == JOB_QUEUED || j->state == JOB_STARVED ||
                                   (j->state == JOB_WAITING && awaits_other_bursts(s, j));
        some_go_on |= !awaits_others || j->cancelled;
        if (is_starved && (!last || last->has_started || !j->has_started)) last = j;
    }
    if (!last || some_go_on) return;
    const int64_t free_if_alone = budget_free(&s->budget) + s->budget.granted - last->held;
    cancel(last,
           is_alone(last) && last->wanted > free_if_alone ? CANCEL_TOO_LARGE : CANCEL_NO_MEMORY);
}

/* Readers that have paused may not keep memory from a request that needs it. They lose their
 * streams, one at a time and the longest pause first, if that would make room. */
static void evict_paused(scheduler *s, int64_t lacking)
{
    job *longest = NULL;
    for (job *j = s->jobs; j && lacking > 0; j = j->next) {
        if (j->cancelled) return; /* Its memory is on its way back. */
        if (!is_paused(j) || s->now - j->seen < EVICTION_WAIT) continue;
        if (j->held && (!longest || j->seen < longest->seen)) longest = j;
    }
    for (const job *j = s->jobs; j; j = j->next)
        lacking -= is_paused(j) ? j->held : 0;
    if (longest && lacking <= 0) cancel(longest, CANCEL_EVICTED);
}

/* What the first job to wait lacks, once it has waited long; or else, what a new request would. */
static int64_t memory_lacking(const scheduler *s)
{
    for (const job *j = s->jobs; j; j = j->next)
        if (j->state == JOB_STARVED)
            return s->now - j->seen > EVICTION_WAIT ? j->wanted - free_for(s, j) : 0;
    return MEBIBYTE - free_for_newcomers(s);
}

static bool refuse_memory(const scheduler *s, problem *p)
{
    return refuse(p, UNAVAILABLE, NULL, "server_busy",
                  "the server has used its %" PRId64
                  " MiB of memory; try again shortly, or raise its limit memory_mb",
                  s->budget.limit / MEBIBYTE);
}

/* ---- Turns ----------------------------------------------------------------------------------- */

static void review(scheduler *s)
{
    if (s->now - s->reviewed < REVIEW_TIME) return;
    s->reviewed = s->now;
    double last_start = 0;
    for (job *j = s->jobs; j; j = j->next) {
        j->is_live = j->is_live && can_be_live(j); /* Its settings may cost more than is usual. */
        if (j->is_live && !j->has_started && j->state != JOB_QUEUED && !is_paused(j))
            last_start = fmax(last_start, j->due - s->now);
    }
    const demand *list = list_demands(s, NULL);
    s->start_slack = demand_slack(list, capacity_of(s), -INFINITY, last_start);
    s->slack = fmin(s->start_slack, demand_slack(list, capacity_of(s), last_start, INFINITY));
}

/* The lowest goes first. Within one, live jobs go by their deadlines and others take turns. */
static int rank_of(const scheduler *s, const job *j)
{
    if (!j->is_live) return s->live_excess > 0 && s->slack > SAFE_SLACK ? 1 : 3;
    return !j->has_started && s->start_slack > SAFE_SLACK ? 0 : 2;
}

static job *first_waiting(const scheduler *s)
{
    job *first = NULL;
    for (job *j = s->jobs; j; j = j->next) {
        if (j->state != JOB_WAITING || awaits_other_bursts(s, j)) continue;
        const int order = first ? rank_of(s, j) - rank_of(s, first) : -1;
        if (order < 0 || (order == 0 && (j->is_live ? j->due < first->due : j->seen < first->seen)))
            first = j;
    }
    return first;
}

/* The most jobs that may compute at once, when this is one of them. A thread each gets the most
 * done. But a job that is awaited must gain on its listener, and a long burst takes all threads. */
static double concurrency_for(const scheduler *s, const job *j)
{
    if (!j->is_live || (j->has_started && s->slack > SAFE_SLACK)) return s->turns;
    if (j->demand.burst > WIDE_BURST) return 1;
    return fmax(1, fmin(s->turns, 1 / (CATCH_UP_SPEED * j->demand.cost)));
}

/* Handing over sound that is ready takes no turn. */
static void give_turns(scheduler *s)
{
    review(s);
    double taken = 0, turns = s->turns;
    for (job *j = s->jobs; j; j = j->next) {
        if (j->state == JOB_WAITING && j->ready > 0) set_state(j, JOB_COMPUTING);
        if (j->state != JOB_COMPUTING || j->ready > 0 || s->now - j->seen > LONG_SILENCE) continue;
        taken++;
        turns = fmin(turns, concurrency_for(s, j));
    }
    for (job *j; (j = first_waiting(s)); taken++) {
        turns = fmin(turns, concurrency_for(s, j));
        if (taken + 1 > turns) break;
        set_state(j, JOB_COMPUTING);
    }
}

/* Ends any call that may have freed a place, memory or a turn. */
static void settle_and_unlock(scheduler *s)
{
    give_places(s);
    give_memory(s);
    give_turns(s);
    pthread_mutex_unlock(&s->lock);
}

/* ---- The whole ------------------------------------------------------------------------------- */

void scheduler_tick(scheduler *s)
{
    lock(s);
    budget_observe(&s->budget, s->resident(), count_computing(s));
    give_memory(s);
    end_hopeless_waits(s);
    evict_paused(s, memory_lacking(s));
    for (job *j = s->jobs; j; j = j->next)
        if (j->start && !j->has_started && !j->cancelled && may_start(s, j)) start_job(s, j);
    settle_and_unlock(s);
}

bool scheduler_take_memory(scheduler *s, int64_t bytes, problem *p)
{
    lock(s);
    const bool fits = bytes <= free_for_newcomers(s) || refuse_memory(s, p);
    if (fits) s->budget.granted += bytes;
    pthread_mutex_unlock(&s->lock);
    return fits;
}

void scheduler_return_memory(scheduler *s, int64_t bytes)
{
    lock(s);
    s->budget.granted -= bytes;
    settle_and_unlock(s);
}

model_load scheduler_count(scheduler *s, const model_profile *profile)
{
    lock(s);
    const model_load load = count_load(s, profile);
    pthread_mutex_unlock(&s->lock);
    return load;
}

/* ---- Jobs ------------------------------------------------------------------------------------ */

static job **link_to(scheduler *s, const job *j)
{
    job **link = &s->jobs;
    while (*link && *link != j)
        link = &(*link)->next;
    return link;
}

static bool admit(scheduler *s, job *j, problem *p)
{
    give_places(s);
    const model_load load = count_load(s, j->profile);
    if (!has_place_for(s, j))
        return load.queued < s->limits->queue ||
               refuse(p, UNAVAILABLE, NULL, "server_busy",
                      "this model has %u requests under way and %u waiting; try again shortly",
                      load.placed, load.queued);
    if (!has_time_for(s, j))
        return refuse(p, UNAVAILABLE, NULL, "server_busy",
                      "the server is making all the speech that it can in real time; try again "
                      "shortly, or raise its limit start_seconds");
    give_place(s, j);
    return true;
}

bool job_join(job *j, scheduler *s, model_profile *profile, job_forecast forecast, problem *p)
{
    lock(s);
    *j = (job){ s, profile, .wake = PTHREAD_COND_INITIALIZER, .state = JOB_QUEUED,
                .forecast = forecast };
    j->is_live = can_be_live(j);
    if (j->is_live) j->demand = demand_of(j);
    const bool is_admitted = admit(s, j, p);
    if (is_admitted)
        *link_to(s, NULL) = j;
    else
        j->scheduler = NULL;
    pthread_mutex_unlock(&s->lock);
    return is_admitted;
}

static cancel_reason cancel_reason_of(job *j)
{
    pthread_mutex_lock(&j->scheduler->lock);
    const cancel_reason reason = j->cancelled;
    pthread_mutex_unlock(&j->scheduler->lock);
    return reason;
}

bool job_goes_on(job *j, problem *p)
{
    const scheduler *s = j->scheduler;
    switch (cancel_reason_of(j)) {
    case NOT_CANCELLED: return true;
    case CANCEL_CLIENT_LEFT:
        return refuse(p, CLIENT_LEFT, NULL, NULL, "the client closed the connection");
    case CANCEL_EVICTED:
        return refuse(p, CLIENT_LEFT, NULL, NULL,
                      "the client stopped reading, and another needed its memory");
    case CANCEL_NO_MEMORY: return refuse_memory(s, p);
    case CANCEL_TOO_LARGE:
        return refuse(p, BAD_REQUEST, NULL, "request_too_large",
                      "this request needs more than the server's %" PRId64
                      " MiB of memory; shorten it, or raise the server's limit memory_mb",
                      s->budget.limit / MEBIBYTE);
    default:
        return refuse(p, UNAVAILABLE, NULL, "server_stopping", "the server is stopping; try again");
    }
}

void job_ask(job *j, int64_t bytes)
{
    scheduler *s = j->scheduler;
    lock(s);
    j->wanted = bytes;
    if (bytes < 0) {
        add_memory(j, bytes);
    } else if (bytes == 0) {
        /* A listener who comes back to find its share given away gets only what is spare. */
        if (j->is_live && is_paused(j)) j->is_live = has_time_for(s, j);
        if (j->awaits_text) /* The wait for text was not the server's delay. */
            j->due = fmax(j->due, s->now + (j->has_started ? 0 : s->limits->start_seconds));
        j->awaits_text = false;
        set_state(j, JOB_WAITING);
    } else if (j->held + bytes > budget_room(&s->budget)) {
        cancel(j, CANCEL_TOO_LARGE);
    } else if (!j->cancelled && !grant_memory(s, j)) {
        set_state(j, JOB_STARVED);
    }
    settle_and_unlock(s);
}

/* Waits for the place, turn or memory that the job wants. False if it is cancelled. */
static bool await_grant(job *j)
{
    pthread_mutex_lock(&j->scheduler->lock);
    while (j->state != JOB_RESTING && j->state != JOB_COMPUTING && !j->cancelled)
        pthread_cond_wait(&j->wake, &j->scheduler->lock);
    const bool goes_on = !j->cancelled;
    pthread_mutex_unlock(&j->scheduler->lock);
    return goes_on;
}

static int report_work(void *user, int64_t bytes)
{
    job_ask(user, bytes);
    return bytes >= 0 && !await_grant(user);
}

bool job_begin_turn(job *j, problem *p)
{
    utter_watch_work(report_work, j);
    if (await_grant(j)) report_work(j, 0);
    return job_goes_on(j, p);
}

static void discount_turn(job *j)
{
    j->spent -= j->turn_spent;
    j->turn_spent = 0;
}

/* A listener who has run out starts again from now, and so builds up no debt. */
void job_end_turn(job *j, turn_result result)
{
    scheduler *s = j->scheduler;
    lock(s);
    if (j->forecast.is_one_piece && !j->profile->burst && !j->made) discount_turn(j);
    const double gain = result.made + result.ready - j->ready;
    j->due = (j->has_started ? fmax(j->due, s->now) : j->due) + gain;
    j->made += result.made;
    j->ready = result.ready;
    j->next_burst = result.next_burst;
    j->forecast.seconds = fmax(j->forecast.seconds, result.forecast);
    j->awaits_text = result.awaits_text;
    j->speech_made += result.is_pause ? 0 : gain;
    j->speech_spent += result.is_pause ? 0 : j->turn_spent;
    j->longest_turn = j->profile->burst ? 0 : fmax(j->longest_turn, j->turn_spent);
    j->turn_spent = 0;
    set_state(j, JOB_RESTING);
    settle_and_unlock(s);
}

void job_discount_turn(job *j)
{
    lock(j->scheduler);
    discount_turn(j);
    pthread_mutex_unlock(&j->scheduler->lock);
}

bool job_is_evicted(job *j)
{
    return cancel_reason_of(j) == CANCEL_EVICTED;
}

void job_offer(job *j, bool is_forced, void (*start)(void *user), void *user)
{
    scheduler *s = j->scheduler;
    lock(s);
    j->start = start;
    j->listener = user;
    if (!j->has_started && (is_forced || may_start(s, j))) start_job(s, j);
    pthread_mutex_unlock(&s->lock);
}

uint64_t job_memory_share(job *j)
{
    scheduler *s = j->scheduler;
    pthread_mutex_lock(&s->lock);
    const int64_t share = budget_room(&s->budget) / s->limits->large_streams;
    pthread_mutex_unlock(&s->lock);
    return (uint64_t)share;
}

void job_set_work(job *j, void (*interrupt)(void *work), void *work)
{
    pthread_mutex_lock(&j->scheduler->lock);
    j->interrupt = interrupt;
    j->work = work;
    if (j->cancelled && interrupt) interrupt(work);
    pthread_mutex_unlock(&j->scheduler->lock);
}

void job_cancel(job *j, cancel_reason reason)
{
    pthread_mutex_lock(&j->scheduler->lock);
    cancel(j, reason);
    pthread_mutex_unlock(&j->scheduler->lock);
}

static void learn_cost(model_profile *profile, const job *j)
{
    if (!j->forecast.is_typical) return;
    const double made = profile->made + j->speech_made, kept = fmin(1, PROFILE_MEMORY / made);
    profile->work = kept * (profile->work + j->speech_spent);
    profile->made = kept * made;
}

void job_leave(job *j)
{
    scheduler *s = j->scheduler;
    if (!s) return;
    utter_watch_work(NULL, NULL);
    lock(s);
    *link_to(s, j) = j->next;
    add_memory(j, -j->held);
    learn_cost(j->profile, j);
    settle_and_unlock(s);
    pthread_cond_destroy(&j->wake);
    j->scheduler = NULL;
}
