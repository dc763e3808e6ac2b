/* Admission, turns and memory. The clock is the test's and nothing waits, so no test needs a thread
 * or depends on the machine. */
#include <math.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/random.h"
#include "support/support.h"

#undef COUNT_OF /* The server has its own. */
#include "server/clock.h"
#include "server/connections.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define MB(n) ((int64_t)(n)*MEBIBYTE)

enum { JOBS = 60 };

static server_limits limits;
static scheduler s;
static job jobs[JOBS];
static problem why;
static double now;
static int64_t resident;

static double read_now(void)
{
    return now;
}

static int64_t read_resident(void)
{
    return resident;
}

/* With the default limits, and room for 150 MiB of requests. */
static void reset(uint32_t turns)
{
#define X(name, initial, least, meaning) initial,
    limits = (server_limits){ SERVER_LIMITS(X) };
#undef X
    scheduler_init(&s, &limits, turns);
    s.clock = read_now;
    s.resident = read_resident;
    now = 1000;
    resident = MB(100);
    require(budget_init(&s.budget, MB(268), resident, INT64_MAX, false, &why));
}

static model_profile voice_of(double speed, double burst)
{
    return (model_profile){ .work = 10 / speed, .made = 10, .burst = burst };
}

static bool join(size_t index, model_profile *l, double seconds)
{
    return job_join(&jobs[index], &s, l, (job_forecast){ seconds, 1, .is_typical = true }, &why);
}

static void pass(double seconds)
{
    now += seconds;
    scheduler_tick(&s);
}

static void ignore_start(void *unused)
{
    (void)unused;
}

static bool starts(job *j, bool is_forced)
{
    job_offer(j, is_forced, ignore_start, NULL);
    return j->has_started;
}

/* It has just been sent this much sound, at its model's usual cost. */
static void start_listener(size_t index, model_profile *l, double seconds, double lead)
{
    require(join(index, l, seconds));
    jobs[index].spent = lead ? lead * l->work / l->made : 0;
    job_end_turn(&jobs[index], (turn_result){ .made = lead, .is_pause = true });
    require(starts(&jobs[index], true));
}

/* ---- A crowd --------------------------------------------------------------------------------- */

#define SLICE 0.08       /* seconds of sound that the machine makes in a step */
#define SOCKET_SECONDS 3 /* of sound, between the server and a client that plays as it reads */

typedef struct {
    double arrival, length;
    bool reads_as_it_plays;
    bool is_in;
    double made, burst, work; /* `work` has gone into the burst. */
    double start;             /* of playing; 0 until then */
} listener;

typedef struct {
    int served, refused, most_at_once;
    double longest_wait, longest_gap;
} outcome;

static uint64_t draws;

static double uniform(double low, double high)
{
    return low + (high - low) * (double)(random_key(1, draws++, 0) >> 11) * 0x1p-53;
}

static void draw_burst(listener *c, const model_profile *l)
{
    c->burst = fmin(c->length - c->made, l->burst ? uniform(0.5, l->burst) : 0.75);
    c->work = 0;
}

static void start_playing(void *user)
{
    ((listener *)user)->start = now;
}

static void end_burst(listener *c, job *j, outcome *o)
{
    if (c->start) o->longest_gap = fmax(o->longest_gap, now - c->start - c->made);
    turn_result result = { .made = c->burst };
    c->made += c->burst;
    draw_burst(c, j->profile);
    if (j->profile->burst && uniform(0, 1) < 0.5) result.next_burst = c->burst;
    job_end_turn(j, result);
    const bool is_whole = c->burst < 1e-9;
    job_offer(j, is_whole, start_playing, c);
    if (!is_whole) return;
    job_leave(j);
    c->is_in = false;
    o->served++;
    o->longest_wait = fmax(o->longest_wait, c->start - c->arrival);
}

static bool wants_more(const listener *c, const job *j)
{
    return !c->start || !c->reads_as_it_plays ||
           c->start + c->made - now < SOCKET_SECONDS + job_reserve(j);
}

/* The machine makes `speed` seconds of sound in a second, divided among the jobs that compute. */
static void run_step(listener *crowd, double speed, outcome *o)
{
    int computing = 0, present = 0;
    bool computes[JOBS];
    for (int i = 0; i < JOBS; i++) {
        computing += computes[i] = crowd[i].is_in && jobs[i].state == JOB_COMPUTING;
        present += crowd[i].is_in;
    }
    o->most_at_once = MAX(o->most_at_once, present);
    pass(SLICE / speed);
    for (int i = 0; i < JOBS; i++) {
        listener *c = &crowd[i];
        if (computes[i]) c->work += SLICE / computing;
        if (computes[i] && c->work >= c->burst) end_burst(c, &jobs[i], o);
        if (c->is_in && (jobs[i].state == JOB_RESTING ? wants_more(c, &jobs[i]) : computes[i]))
            job_ask(&jobs[i], 0);
    }
}

static outcome run_crowd(double speed, double burst, uint32_t turns, double spread, double longest)
{
    reset(turns);
    model_profile l = voice_of(speed, burst);
    listener crowd[JOBS];
    for (int i = 0; i < JOBS; i++)
        crowd[i] =
            (listener){ now + spread * i / JOBS, uniform(1, longest), .reads_as_it_plays = i % 2 };
    outcome o = { 0 };
    for (int next = 0; o.served + o.refused < JOBS; run_step(crowd, speed, &o)) {
        for (; next < JOBS && crowd[next].arrival <= now; next++) {
            draw_burst(&crowd[next], &l);
            crowd[next].is_in = join(next, &l, crowd[next].length * uniform(0.9, 1.1));
            o.refused += !crowd[next].is_in;
        }
        require(now < 2000);
    }
    assert_float_equal(l.made / l.work, speed, 0.15 * speed);
    return o;
}

TEST(whoever_is_let_in_starts_in_time_and_hears_no_gap)
{
    static const double voices[][2] = { { 2, 13 }, { 5, 13 }, { 10, 13 }, { 4, 0 }, { 16, 0 } };
    for (size_t i = 0; i < 4 * COUNT_OF(voices); i++) {
        const double speed = voices[i / 4][0], burst = voices[i / 4][1];
        const outcome o = run_crowd(speed, burst, i & 1 ? 8 : 2, i & 2 ? 20 : 0, 60);
        if (o.longest_gap > 0 || o.longest_wait > limits.start_seconds + 2 * SLICE / speed ||
            !o.refused || o.most_at_once < speed / 2)
            fail_test("crowd %zu: a gap of %g s, a wait of %g s, %d refused and %d at once", i,
                      o.longest_gap, o.longest_wait, o.refused, o.most_at_once);
    }
}

TEST(a_crowd_that_the_machine_can_serve_is_not_refused_or_kept_waiting)
{
    const outcome o = run_crowd(25, 0, 2, 60, 10);
    require(o.refused == 0 && o.longest_gap <= 0 && o.longest_wait < 0.1);
}

/* ---- Places and turns ------------------------------------------------------------------------ */

TEST(listeners_that_pause_give_up_their_share)
{
    reset(2);
    model_profile l = voice_of(10, 0);
    for (size_t i = 0; i < 8; i++)
        start_listener(i, &l, 3600, 3);
    require(!join(8, &l, 3600) && why.status == UNAVAILABLE);
    require(join(8, &l, 2)); /* A short one fits beside them. */
    job_leave(&jobs[8]);
    pass(4);
    assert_int_equal(scheduler_count(&s, &l).paused, 8);
    require(join(8, &l, 3600) && jobs[8].state == JOB_RESTING);

    /* The last to come back finds no share left, and takes none from the others. */
    for (size_t i = 0; i < 8; i++) {
        job_ask(&jobs[i], 0);
        require(jobs[i].is_live == (i < 7));
    }
}

TEST(the_encoder_of_a_long_piece_counts_before_its_start)
{
    reset(2);
    model_profile l = voice_of(30, 0);
    const job_forecast raw = { 200, 1, .is_one_piece = true };
    for (size_t i = 0; i < 3; i++)
        require(job_join(&jobs[i], &s, &l, raw, &why) == (i < 2));
    job_ask(&jobs[0], 0);
    pass(2);
    job_end_turn(&jobs[0], (turn_result){ .made = 1 });
    require(starts(&jobs[0], false));
}

TEST(models_share_one_machine)
{
    reset(2);
    model_profile slow = voice_of(2, 0), fast = voice_of(10, 0);
    require(join(0, &slow, 3600) && !join(1, &slow, 3600));
    for (size_t i = 1; i <= 4; i++)
        require(join(i, &fast, 3600) == (i <= 3));
}

TEST(jobs_without_deadlines_wait_for_places_in_order)
{
    model_profile too_slow = voice_of(1, 0), unmeasured = { 0 }, text = { .is_large = true };
    for (int kind = 0; kind < 3; kind++) {
        model_profile *l = kind == 0 ? &too_slow : kind == 1 ? &unmeasured : &text;
        reset(2);
        limits.large_streams = 1, limits.queue = 2;
        start_listener(0, l, l == &text ? 0 : 60, 0);
        for (size_t i = 1; i < 4; i++)
            require(join(i, l, l == &text ? 0 : 60) == (i < 3));
        require(why.status == UNAVAILABLE && jobs[1].state == JOB_QUEUED);
        pass(1); /* The first has stopped reading. */
        require(jobs[1].state == JOB_RESTING && jobs[2].state == JOB_QUEUED);
        job_leave(&jobs[1]);
        require(jobs[2].state == JOB_RESTING);
    }
}

TEST(a_live_job_does_not_queue_behind_slow_ones)
{
    reset(2);
    limits.large_streams = 1;
    model_profile l = voice_of(3, 0);
    for (size_t i = 0; i < 2; i++)
        require(job_join(&jobs[i], &s, &l, (job_forecast){ 60, .speed = 4 }, &why));
    require(join(2, &l, 60) && jobs[1].state == JOB_QUEUED && jobs[2].state == JOB_RESTING);
}

TEST(bursts_without_deadlines_are_made_one_after_another)
{
    reset(1);
    model_profile l = voice_of(1, 13);
    require(join(0, &l, 60) && join(1, &l, 60));
    job_ask(&jobs[0], 0);
    job_ask(&jobs[1], 0);
    pass(0.1);
    job_ask(&jobs[0], 0);
    require(jobs[0].state == JOB_COMPUTING && jobs[1].state == JOB_WAITING);

    /* The one that waits for it will give no memory back. */
    resident += MB(100);
    pass(0.1);
    job_ask(&jobs[0], MB(100));
    pass(0.1);
    require(!job_goes_on(&jobs[0], &why));
    job_leave(&jobs[0]);
    require(jobs[1].state == JOB_COMPUTING);
}

TEST(a_paused_job_keeps_its_place_on_a_gpu)
{
    reset(2);
    limits.large_streams = 1;
    model_profile text = { .is_large = true, .is_on_gpu = true };
    start_listener(0, &text, 0, 0);
    pass(1);
    require(join(1, &text, 0) && jobs[1].state == JOB_QUEUED);
}

TEST(a_download_is_not_taken_for_slow_speech)
{
    reset(1);
    model_profile l = voice_of(5, 0);
    require(join(0, &l, 1));
    job_ask(&jobs[0], 0);
    pass(3);
    job_discount_turn(&jobs[0]);
    pass(0.2);
    job_end_turn(&jobs[0], (turn_result){ .made = 1 });
    job_leave(&jobs[0]);
    assert_float_equal(scheduler_count(&s, &l).speed, 5, 1e-3);
}

TEST(a_new_request_goes_first_unless_a_listener_is_about_to_run_out)
{
    for (int is_urgent = 0; is_urgent < 2; is_urgent++) {
        reset(1);
        model_profile l = voice_of(50, 0);
        start_listener(0, &l, 100, 30);
        start_listener(1, &l, 100, is_urgent ? 0.1 : 10);
        require(join(2, &l, 100));
        for (size_t i = 0; i < 3; i++)
            job_ask(&jobs[i], 0);
        require(jobs[0].state == JOB_COMPUTING);
        pass(0.02);
        job_ask(&jobs[0], 0); /* between two slices of its turn */
        require(jobs[is_urgent ? 1 : 2].state == JOB_COMPUTING && jobs[0].state == JOB_WAITING);
    }
}

TEST(spare_time_is_shared_with_jobs_that_have_no_deadline)
{
    reset(1);
    model_profile voice = voice_of(50, 0), text = { .is_large = true };
    start_listener(0, &voice, 1000, 500);
    require(join(1, &text, 0) && join(2, &text, 0));
    for (size_t i = 0; i < 3; i++)
        job_ask(&jobs[i], 0);
    for (int step = 0; step < 200; step++) {
        size_t i = 0;
        while (jobs[i].state != JOB_COMPUTING)
            i++;
        pass(0.01);
        job_ask(&jobs[i], 0);
    }
    require(fabs(jobs[0].turn_spent - 1) < 0.1 && fabs(jobs[1].spent - jobs[2].spent) < 0.15);
}

TEST(a_request_that_costs_more_than_its_model_loses_its_deadline)
{
    reset(1);
    model_profile l = voice_of(2, 0);
    require(job_join(&jobs[0], &s, &l, (job_forecast){ 3600, .speed = 1 }, &why));
    job_ask(&jobs[0], 0);
    require(!join(1, &l, 3600));
    pass(30);
    require(!jobs[0].is_live && starts(&jobs[0], false) && join(1, &l, 3600));
    job_end_turn(&jobs[0], (turn_result){ .made = 1 });
    job_leave(&jobs[0]);
    assert_float_equal(scheduler_count(&s, &l).speed, 2, 1e-6);
}

TEST(a_job_that_is_stuck_keeps_nobody_waiting)
{
    reset(1);
    model_profile text = { .is_large = true };
    require(join(0, &text, 0) && join(1, &text, 0));
    job_ask(&jobs[0], 0);
    job_ask(&jobs[1], 0);
    pass(LONG_SILENCE / 2);
    require(jobs[1].state == JOB_WAITING);
    pass(LONG_SILENCE);
    require(jobs[1].state == JOB_COMPUTING);
}

static void count_interrupt(void *count)
{
    ++*(int *)count;
}

TEST(cancelling_reaches_work_that_starts_later)
{
    reset(1);
    int interrupts = 0;
    model_profile text = { .is_large = true };
    require(join(0, &text, 0));
    job_cancel(&jobs[0], CANCEL_CLIENT_LEFT);
    job_set_work(&jobs[0], count_interrupt, &interrupts);
    job_set_work(&jobs[0], NULL, NULL);
    job_cancel(&jobs[0], CANCEL_SERVER_STOPS);
    require(interrupts == 1 && !job_begin_turn(&jobs[0], &why) && why.status == CLIENT_LEFT);
    job_leave(&jobs[0]);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static int64_t limit_for(int64_t asked, int64_t loaded, int64_t machine, bool has_large_model)
{
    budget b;
    const bool ok = budget_init(&b, MB(asked), MB(loaded), MB(machine), has_large_model, &why);
    return ok ? b.limit / MEBIBYTE : 0;
}

TEST(the_budget_follows_the_models_and_the_machine)
{
    assert_int_equal(limit_for(0, 100, 20000, false), 100 + 1024);
    assert_int_equal(limit_for(0, 500, 20000, true), 500 + 2048);
    assert_int_equal(limit_for(0, 5000, 20000, true), 10000);
    assert_int_equal(limit_for(0, 100, 1000, false), 900);
    assert_int_equal(limit_for(300, 100, 1000, false), 300);
    assert_int_equal(limit_for(3000, 100, 1000, false), 900);
    require(!limit_for(100, 100, 1000, false) && strstr(why.message, "raise the limit memory_mb"));
    require(!limit_for(0, 900, 1000, false) && strstr(why.message, "give it more memory"));
}

static void start_holding(size_t count, model_profile *l, int64_t bytes)
{
    reset(8);
    for (size_t i = 0; i < count; i++) {
        require(join(i, l, l->made ? 60 : 0));
        job_ask(&jobs[i], 0);
        job_ask(&jobs[i], bytes);
        require(jobs[i].held == bytes);
    }
}

static unsigned failure_of(job *j)
{
    return job_goes_on(j, &why) ? 0 : why.status;
}

TEST(a_job_waits_for_memory_that_another_will_give_back)
{
    model_profile text = { .is_large = true };
    start_holding(2, &text, MB(60));
    job_ask(&jobs[1], MB(60));
    pass(100);
    require(jobs[1].state == JOB_STARVED && !failure_of(&jobs[1]));
    require(!scheduler_take_memory(&s, MB(31), &why) && why.status == UNAVAILABLE);
    job_ask(&jobs[0], -MB(30));
    require(jobs[1].state == JOB_COMPUTING && s.budget.granted == MB(150));

    job_ask(&jobs[1], MB(31));
    require(failure_of(&jobs[1]) == BAD_REQUEST && strstr(why.message, "268 MiB"));
    job_leave(&jobs[0]);
    job_leave(&jobs[1]);
    assert_int_equal(s.budget.granted, 0);
}

TEST(when_all_wait_for_memory_one_that_has_not_started_is_refused)
{
    model_profile text = { .is_large = true };
    start_holding(3, &text, MB(45));
    require(starts(&jobs[2], false));
    for (size_t i = 0; i < 3; i++)
        job_ask(&jobs[i], MB(20));
    pass(1);
    pass(1);
    require(!failure_of(&jobs[0]) && failure_of(&jobs[1]) == UNAVAILABLE && !failure_of(&jobs[2]));
    job_leave(&jobs[1]);
    require(jobs[2].state == JOB_COMPUTING);
}

TEST(newcomers_leave_room_for_listeners_and_do_not_wait_past_their_start)
{
    model_profile l = voice_of(50, 0);
    start_holding(2, &l, MB(30));
    require(starts(&jobs[0], true));
    job_ask(&jobs[1], MB(70));
    job_ask(&jobs[0], MB(30));
    require(jobs[1].state == JOB_STARVED && jobs[0].held == MB(60));
    pass(limits.start_seconds + 1);
    require(!failure_of(&jobs[0]) && failure_of(&jobs[1]) == UNAVAILABLE);
}

TEST(the_longest_pause_gives_its_memory_to_a_job_that_waits)
{
    model_profile text = { .is_large = true };
    start_holding(3, &text, MB(45));
    for (size_t i = 2; i > 0; i--, pass(5)) {
        job_end_turn(&jobs[i], (turn_result){ 0 });
        require(starts(&jobs[i], false));
    }
    job_ask(&jobs[0], MB(40));
    pass(0.5);
    require(!job_is_evicted(&jobs[2]));
    pass(1);
    pass(1);
    require(job_is_evicted(&jobs[2]) && !job_is_evicted(&jobs[1]));
    job_leave(&jobs[2]);
    pass(5);
    require(jobs[0].state == JOB_COMPUTING && !job_is_evicted(&jobs[1]));
}

TEST(memory_that_nobody_asked_for_counts_too)
{
    reset(1);
    resident += MB(140);
    pass(0);
    require(!scheduler_take_memory(&s, MB(11), &why));
    resident -= MB(140);
    pass(0);
    require(scheduler_take_memory(&s, MB(150), &why));
}

/* ---- Slow readers ---------------------------------------------------------------------------- */

static bool is_kept(size_t sent, double silence, bool is_full)
{
    reset(1);
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    connection_list list = { PTHREAD_MUTEX_INITIALIZER, &limits, NULL };
    connection *c = connection_add(&list, ends[0]);
    const double before = clock_now();
    connection_await_client(c, sent);
    connections_watch(&list, (silence > 0 ? clock_now() + silence : before - silence), is_full,
                      false);
    const bool is_open = connection_begin_request(c);
    connection_remove(c);
    close(ends[0]);
    close(ends[1]);
    return is_open;
}

/* A negative silence is at most that long, and a positive one at least. */
TEST(a_reader_has_a_second_for_each_kilobyte_that_it_was_sent)
{
    require(is_kept(0, -29, false) && !is_kept(0, 31, false));
    require(is_kept(128000, -157, false) && !is_kept(128000, 159, false));
    require(is_kept(1 << 24, -239, false) && !is_kept(1 << 24, 241, false));
    require(is_kept(128000, -29, true) && !is_kept(128000, 31, true));
}

/* Its deadline would otherwise pass, and then leave no time for anyone. */
TEST(a_job_that_awaits_text_takes_no_share_and_is_not_late)
{
    reset(1);
    model_profile voice = voice_of(2, 0);
    require(join(0, &voice, 1000));
    require(!join(1, &voice, 1000));
    job_ask(&jobs[0], 0);
    job_end_turn(&jobs[0], (turn_result){ .awaits_text = true });
    now += 60;
    require(join(1, &voice, 1000));
    job_leave(&jobs[1]);
    job_ask(&jobs[0], 0);
    require(jobs[0].is_live && jobs[0].due == now + limits.start_seconds);
    job_leave(&jobs[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_awaits_text_takes_no_share_and_is_not_late),
        cmocka_unit_test(whoever_is_let_in_starts_in_time_and_hears_no_gap),
        cmocka_unit_test(a_crowd_that_the_machine_can_serve_is_not_refused_or_kept_waiting),
        cmocka_unit_test(listeners_that_pause_give_up_their_share),
        cmocka_unit_test(the_encoder_of_a_long_piece_counts_before_its_start),
        cmocka_unit_test(models_share_one_machine),
        cmocka_unit_test(jobs_without_deadlines_wait_for_places_in_order),
        cmocka_unit_test(a_live_job_does_not_queue_behind_slow_ones),
        cmocka_unit_test(bursts_without_deadlines_are_made_one_after_another),
        cmocka_unit_test(a_paused_job_keeps_its_place_on_a_gpu),
        cmocka_unit_test(a_download_is_not_taken_for_slow_speech),
        cmocka_unit_test(a_new_request_goes_first_unless_a_listener_is_about_to_run_out),
        cmocka_unit_test(spare_time_is_shared_with_jobs_that_have_no_deadline),
        cmocka_unit_test(a_request_that_costs_more_than_its_model_loses_its_deadline),
        cmocka_unit_test(a_job_that_is_stuck_keeps_nobody_waiting),
        cmocka_unit_test(cancelling_reaches_work_that_starts_later),
        cmocka_unit_test(the_budget_follows_the_models_and_the_machine),
        cmocka_unit_test(a_job_waits_for_memory_that_another_will_give_back),
        cmocka_unit_test(when_all_wait_for_memory_one_that_has_not_started_is_refused),
        cmocka_unit_test(newcomers_leave_room_for_listeners_and_do_not_wait_past_their_start),
        cmocka_unit_test(the_longest_pause_gives_its_memory_to_a_job_that_waits),
        cmocka_unit_test(memory_that_nobody_asked_for_counts_too),
        cmocka_unit_test(a_reader_has_a_second_for_each_kilobyte_that_it_was_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
