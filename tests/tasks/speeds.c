/* A speed divides the length of the sound, and the times in it, for every family. */
#include <math.h>
#include <stdlib.h>

#include "family/durations.h"
#include "stress/speakers.h"
#include "support/speech.h"

enum { MOST_MARKS = 32 };

typedef struct {
    double length, ends[MOST_MARKS]; /* in samples, times the speed */
    int marks;
} timing;

static timing time_speech(const utter_model *model, const char *text, utter_speak_options options,
                          float speed)
{
    options.speed = speed;
    options.flags |= UTTER_SPEAK_MARKS;
    utter_stream *stream;
    sound_digest sound;
    assert_ok(utter_speak(model, text, &options, &stream));
    assert_ok(digest_stream(stream, &sound));
    timing t = { .length = (double)sound.count * speed };
    for (const utter_mark *mark; (mark = utter_stream_mark(stream)); t.marks++) {
        require(t.marks < MOST_MARKS);
        t.ends[t.marks] = (double)mark->end * speed;
    }
    utter_stream_free(stream);
    return t;
}

static void check_speeds(const utter_model *model, const char *text, utter_speak_options options)
{
    static const float speeds[] = { 0.25f, 0.6f, 0.9f, 1.1f, 1.4f, 2, 4 };
    const timing usual = time_speech(model, text, options, 1);
    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        const timing got = time_speech(model, text, options, speeds[i]);
        if (fabs(got.length / usual.length - 1) > 0.05)
            fail_test("\"%s\" at %g is %g times as fast", text, speeds[i],
                      speeds[i] * usual.length / got.length);
        assert_int_equal(got.marks, usual.marks);
        for (int m = 0; m < got.marks; m++)
            require(fabs(got.ends[m] - usual.ends[m]) <= 0.1 * usual.length);
    }
}

static void check_speaker(speaker_id id, const char *const *settings, bool at_length)
{
    const speaker s = speaker_at(id);
    utter_model *model;
    assert_ok(try_open_speaker(&s, &model));
    for (uint64_t flags = 0; flags <= UTTER_SPEAK_RAW; flags += UTTER_SPEAK_RAW) {
        const utter_speak_options o = SPEAKING(.seed = 1, .settings = settings, .flags = flags);
        check_speeds(model, "Go on.", o);
        if (at_length) check_speeds(model, "Take the long road home, and rest. Then write.", o);
    }
    utter_model_close(model);
}

TEST(models_with_durations)
{
    check_speaker(PIPER, NULL, true);
    check_speaker(PIPER, LIST("length_scale=0.1"), false); /* No symbol can be shorter. */
    check_speaker(KOKORO, NULL, true);
}

TEST(models_with_one_pace)
{
    check_speaker(DIA, LIST("max_tokens=100"), false);
    check_speaker(VALLE, LIST("max_duration=12"), false);
    check_speaker(TORTOISE, LIST("max_mel_tokens=4"), false);
}

TEST(durations_reach_any_total_and_keep_their_order)
{
    static const float lengths[] = { 0.2f, 0.9f, 1.5f, 1.5f, 1.5f, 3.3f, 7 };
    enum { COUNT = COUNT_OF(lengths) };
    for (int total = 0; total < 2000; total++) {
        int32_t frames[COUNT], sum = 0;
        durations_fit(lengths, COUNT, total % 2 ? ceilf : rintf, total, frames);
        for (int i = 0; i < COUNT; sum += frames[i++]) {
            require(frames[i] >= (total >= COUNT));
            require(i == 0 || frames[i] >= frames[i - 1] - 1);
        }
        assert_int_equal(sum, total);
    }
    int32_t frames[COUNT];
    durations_fit(lengths, COUNT, ceilf, 33, frames);
    assert_memory_equal(frames, ((int32_t[]){ 1, 2, 3, 3, 3, 7, 14 }), sizeof frames);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(models_with_durations),
        cmocka_unit_test(models_with_one_pace),
        cmocka_unit_test(durations_reach_any_total_and_keep_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
