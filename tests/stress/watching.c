/* What a program that shares the machine among requests is told: utter_watch_work() for every
 * family that speaks, and utter_stream_report() for the one that speaks in bursts. */
#include <stdlib.h>

#include "stress/speakers.h"

typedef struct {
    int64_t held;
    int yields, requests;
    int refused_yield, refused_request; /* counted from 1; 0 is none */
} watch;

static int note_work(void *user, int64_t bytes)
{
    watch *w = user;
    if (bytes == 0) return ++w->yields == w->refused_yield;
    if (bytes > 0 && ++w->requests == w->refused_request) return 1;
    w->held += bytes;
    return 0;
}

static utter_status say_watched(const speaker *s, const utter_model *model, watch *w,
                                sound_digest *sound)
{
    utter_watch_work(note_work, w);
    const utter_status status = try_saying(s, model, "Hi.", SPEAKING(), sound);
    utter_watch_work(NULL, NULL);
    assert_int_equal(w->held, 0);
    return status;
}

TEST(work_is_reported_and_any_of_it_may_be_refused)
{
    for (speaker_id id = 0; id < SPEAKERS; id++) {
        const speaker s = speaker_at(id);
        utter_model *model;
        sound_digest alone = { 0 }, watched = { 0 };
        watch all = { 0 };
        assert_ok(try_open_speaker(&s, &model));
        assert_ok(try_saying(&s, model, "Hi.", SPEAKING(), &alone));
        assert_ok(say_watched(&s, model, &all, &watched));
        require(digests_equal(alone, watched) && all.yields > 2 && all.requests > 2);

        for (int eighth = 0; eighth <= 8; eighth++) {
            watch no_time = { .refused_yield = 1 + (all.yields - 1) * eighth / 8 };
            watch no_memory = { .refused_request = 1 + (all.requests - 1) * eighth / 8 };
            assert_fails(say_watched(&s, model, &no_time, &watched), UTTER_ECANCELLED, "");
            assert_fails(say_watched(&s, model, &no_memory, &watched), UTTER_ENOMEM, "refused");
        }
        utter_model_close(model);
    }
}

/* The first clause is a burst of its own. */
TEST(a_burst_is_read_to_its_end_before_the_next_is_made)
{
    const speaker s = speaker_at(KOKORO);
    utter_model *model;
    assert_ok(try_open_speaker(&s, &model));
    for (int speed = 1; speed <= 2; speed++) {
        static float block[1 << 15];
        utter_stream *stream;
        size_t count;
        watch w = { 0 };
        utter_watch_work(note_work, &w);
        assert_ok(start_saying(&s, model, "When the tide turned, we rowed back over the bay.",
                               SPEAKING(.speed = (float)speed), &stream));
        assert_ok(utter_stream_read(stream, block, 1, &count));
        const utter_stream_facts first = *utter_stream_report(stream);
        require(first.ready > 0 && first.next_burst > 0 && first.longest_burst > first.next_burst);
        assert_int_equal(w.held, 0);

        const int yields = w.yields;
        size_t total = 0;
        for (; utter_stream_report(stream)->ready; total += count)
            assert_ok(utter_stream_read(stream, block, COUNT_OF(block), &count));
        require(w.yields == yields && total >= first.ready);

        assert_ok(utter_stream_read(stream, block, COUNT_OF(block), &count));
        require(w.yields > yields && utter_stream_report(stream)->next_burst == 0);
        utter_stream_free(stream);
        utter_watch_work(NULL, NULL);
    }
    utter_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_is_reported_and_any_of_it_may_be_refused),
        cmocka_unit_test(a_burst_is_read_to_its_end_before_the_next_is_made),
    };
    setenv("UTTER_CACHE", "off", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
