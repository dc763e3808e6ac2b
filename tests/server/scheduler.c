/* The order of turns. Jobs are set waiting by hand, so that no test needs a thread or a pause. */
#include "support/support.h"

#undef COUNT_OF /* The server has its own. */
#include "server/clock.h"
#include "server/scheduler.h"

static scheduler s;
static job jobs[4];
static problem why;

/* Each has made this much sound, and they have one turn between them. */
static void join_with(const double *seconds, size_t count)
{
    scheduler_init(&s, 4, 0, 1);
    for (size_t i = 0; i < count; i++) {
        require(job_join(&jobs[i], &s, &why) && job_begin_turn(&jobs[i], &why));
        job_end_turn(&jobs[i], seconds[i]);
    }
}

static void the_listener_who_runs_out_first_goes_first(void **state)
{
    (void)state;
    join_with((double[]){ 3000, 1000, 2000 }, 3);
    require(job_join(&jobs[3], &s, &why));
    for (size_t i = 0; i < 4; i++)
        jobs[i].state = JOB_WAITING;
    scheduler_tick(&s, clock_now());
    static const int order[] = { 3, 1, 2, 0 };
    for (size_t i = 0; i < 4; i++) {
        require(jobs[order[i]].state == JOB_COMPUTING && scheduler_count(&s).waiting == 3 - i);
        job_leave(&jobs[order[i]]);
    }
}

static void a_model_that_is_behind_does_not_go_before_new_requests(void **state)
{
    (void)state;
    join_with((double[]){ 0 }, 1);
    jobs[0].due -= 1000;
    require(job_begin_turn(&jobs[0], &why) && job_join(&jobs[1], &s, &why));
    job_end_turn(&jobs[0], 0.1);
    require(jobs[1].due < jobs[0].due);
}

static void a_long_turn_lets_in_only_those_who_are_due(void **state)
{
    (void)state;
    join_with((double[]){ 0, 1000 }, 2);
    require(job_begin_turn(&jobs[0], &why) && job_join(&jobs[2], &s, &why));
    jobs[1].state = jobs[2].state = JOB_WAITING;
    scheduler_tick(&s, jobs[0].began + LONG_TURN / 2);
    require(scheduler_count(&s).waiting == 2);
    scheduler_tick(&s, jobs[0].began + 10);
    scheduler_tick(&s, jobs[0].began + 20);
    require(jobs[1].state == JOB_WAITING && jobs[2].state == JOB_COMPUTING);
}

static void places_go_in_order_of_arrival(void **state)
{
    (void)state;
    scheduler_init(&s, 1, 2, 1);
    for (size_t i = 0; i < 4; i++)
        require(job_join(&jobs[i], &s, &why) == (i < 3));
    assert_int_equal(why.status, UNAVAILABLE);
    job_leave(&jobs[0]);
    require(jobs[1].state == JOB_RESTING && jobs[2].state == JOB_QUEUED);
}

static void count_interrupt(void *count)
{
    ++*(int *)count;
}

static void cancelling_reaches_work_that_starts_later(void **state)
{
    (void)state;
    int interrupts = 0;
    join_with((double[]){ 0 }, 1);
    job_cancel(&jobs[0], CANCEL_CLIENT_LEFT);
    job_set_work(&jobs[0], count_interrupt, &interrupts);
    job_set_work(&jobs[0], NULL, NULL);
    job_cancel(&jobs[0], CANCEL_SERVER_STOPS);
    require(interrupts == 1 && !job_begin_turn(&jobs[0], &why) && why.status == CLIENT_LEFT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_listener_who_runs_out_first_goes_first),
        cmocka_unit_test(a_model_that_is_behind_does_not_go_before_new_requests),
        cmocka_unit_test(a_long_turn_lets_in_only_those_who_are_due),
        cmocka_unit_test(places_go_in_order_of_arrival),
        cmocka_unit_test(cancelling_reaches_work_that_starts_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
