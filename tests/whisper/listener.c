/* utter_listener, on the tiny models of tiny.c. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "whisper/listening.h"

enum { RATE = WHISPER_RATE, SAMPLES = 5 * RATE };

static utter_model *model;

static bool same_bytes(buffer a, buffer b)
{
    return a.size == b.size && memcmp(buffer_text(&a), buffer_text(&b), a.size) == 0;
}

static bool same_result(heard a, heard b)
{
    return a.tokens.size && same_bytes(a.tokens, b.tokens) && same_bytes(a.marks, b.marks) &&
           a.samples == b.samples;
}

static void a_file_and_any_writes_give_one_result(void **state)
{
    (void)state;
    static const uint32_t rates[] = { RATE, 44100, 8000 };
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        const sound s = bursts(5 * (size_t)rates[i] + 77), usual = bursts(SAMPLES + RATE);
        for (size_t k = 0; k < s.count; k++)
            s.samples[k] = usual.samples[k * RATE / rates[i]];
        const utter_listen_options *o =
            LISTENING(GREEDY, .sample_rate = rates[i], .flags = UTTER_LISTEN_WORDS);
        utter_listener *listener;
        save_sound(scratch_path("clip.wav"), s, rates[i]);
        assert_ok(utter_listener_open(model, scratch_path("clip.wav"), o, &listener));
        assert_fails(utter_listener_write(listener, s.samples, 1), UTTER_EINVAL, "is a file");
        const heard want = hear_all(listener);
        require(want.samples >= SAMPLES && want.samples < SAMPLES + 200);

        heard *got = keep_until_exit(calloc(1, sizeof *got));
        uint64_t seed = i;
        assert_ok(utter_listener_open(model, NULL, o, &listener));
        for (size_t at = 0, count; at < s.count; at += count) {
            count = test_random_between(&seed, 0, 3000);
            count = MIN(count, s.count - at);
            assert_ok(utter_listener_write(listener, s.samples + at, count));
            assert_int_equal(read_listener(listener, got), UTTER_NEED_AUDIO);
        }
        require(got->tokens.size > 0); /* before the end */
        assert_ok(utter_listener_end(listener));
        assert_ok(read_listener(listener, got));
        utter_listener_free(listener);
        require(same_result(want, *got));
    }
}

static void words_lie_in_order_within_their_segments(void **state)
{
    (void)state;
    const sound s = bursts(SAMPLES);
    for (const char *const *language = (const char *const[]){ "en", "ja", NULL }; *language;
         language++) {
        const heard plain = hear(model, s, LISTENING(GREEDY, .language = *language));
        const heard timed =
            hear(model, s, LISTENING(GREEDY, .language = *language, .flags = UTTER_LISTEN_WORDS));
        require(same_bytes(plain.text, timed.text) && strcmp(timed.language, *language) == 0);
        assert_int_equal(COUNT_IN(plain.marks, utter_mark),
                         COUNT_IN(plain.segments, utter_segment));

        const utter_mark *marks = (const utter_mark *)timed.marks.data, *sentence = marks;
        size_t letters = 0, in_words = 0;
        for (size_t i = 1; i < COUNT_IN(timed.marks, utter_mark); i++) {
            const utter_mark *m = marks + i;
            if (m->kind == UTTER_MARK_SENTENCE) sentence = m;
            require(sentence->start <= m->start && m->start <= m->end && m->end <= sentence->end);
            require(m->end <= SAMPLES &&
                    (m - 1 == sentence || m == sentence || m[-1].end <= m->start));
            in_words += m->kind == UTTER_MARK_WORD ? m->bytes : 0;
        }
        for (const char *c = timed.text.data; *c; c++)
            letters += *c != ' ';
        require(letters > 10 && in_words == letters);
    }
}

static utter_segment first_segment(heard h)
{
    require(h.segments.size > 0);
    return *(const utter_segment *)h.segments.data;
}

static void a_doubtful_window_is_tried_again_or_dropped(void **state)
{
    (void)state;
    const sound s = bursts(3 * RATE / 2);
#define HEAR(seeded, ...) hear(model, s, LISTENING(SETTINGS(__VA_ARGS__), .seed = (seeded)))
#define LENIENT "logprob_threshold=-1000", "compression_ratio_threshold=1000"
    require(first_segment(HEAR(0, LENIENT)).temperature == 0);
    require(first_segment(HEAR(0, LENIENT, "temperature=0.3")).temperature == 0.3);

    const heard unlikely = HEAR(0, LENIENT, "logprob_threshold=0");
    require(first_segment(unlikely).temperature == 1 &&
            first_segment(unlikely).log_probability < 0);
    require(same_result(unlikely, HEAR(0, LENIENT, "logprob_threshold=0")));
    require(first_segment(unlikely).log_probability !=
            first_segment(HEAR(1, LENIENT, "logprob_threshold=0")).log_probability);
    require(first_segment(HEAR(0, LENIENT, "compression_ratio_threshold=0",
                               "temperature_increment_on_fallback=0.4"))
                .temperature == 0.8);

    require(HEAR(0, LENIENT, "no_speech_threshold=0").text.size > 0);
    require(HEAR(0, LENIENT, "no_speech_threshold=0", "logprob_threshold=0").text.size == 0);
}

static void earlier_text_can_be_left_out(void **state)
{
    (void)state;
    const sound s = bursts(SAMPLES);
    const heard alone = hear(
        model, s,
        LISTENING(SETTINGS("temperature_increment_on_fallback=0", "condition_on_previous_text=0")));
    require(alone.tokens.size &&
            !same_bytes(alone.tokens, hear(model, s, LISTENING(GREEDY)).tokens));
}

/* The random model writes words for whatever it is given. */
static void silence_hiss_and_hum_give_no_words(void **state)
{
    (void)state;
    const sound s = bursts(SAMPLES);
    for (int kind = 0; kind < 3; kind++) {
        uint64_t seed = 5;
        for (size_t i = 0; i < s.count; i++)
            s.samples[i] = kind == 0   ? 0
                           : kind == 1 ? 0.01f * test_random_float(&seed)
                                       : 0.1f * (float)sin(2 * M_PI * 50 * (double)i / RATE);
        const heard h = hear(model, s, LISTENING(GREEDY));
        require(h.text.size == 0 && h.samples == s.count && !*h.language);
    }
    for (size_t count = 0; count < 700; count += 53)
        assert_int_equal(hear(model, bursts(count), LISTENING(.flags = UTTER_LISTEN_WORDS)).samples,
                         count);
}

static int keep_position(void *positions, const char *stage, uint64_t done, uint64_t total)
{
    (void)stage, (void)total;
    return buffer_append(positions, &done, sizeof done) != UTTER_OK;
}

/* The silence ends in the first window, at its very end, or in a later one. */
static void a_window_starts_shortly_before_speech_that_follows_silence(void **state)
{
    (void)state;
    static const size_t silences[] = { 14 * RATE / 10, 2 * RATE - 300, 2 * RATE, 56 * RATE / 10 };
    for (size_t i = 0; i < 2 * COUNT_OF(silences); i++) {
        const size_t onset = silences[i / 2];
        const sound s = bursts(onset + RATE);
        memmove(s.samples + onset, s.samples, RATE * sizeof(float));
        uint64_t seed = 5;
        for (size_t k = 0; k < onset; k++)
            s.samples[k] = i % 2 ? 0.003f * test_random_float(&seed) : 0;

        buffer positions = { 0 };
        const heard h =
            hear(model, s, LISTENING(GREEDY, .progress = keep_position, .user = &positions));
        const uint64_t earliest = onset - 11 * RATE / 10, *at = (const uint64_t *)positions.data;
        while (*at < earliest)
            at++;
        assert_in_range(*at, earliest, onset - RATE / 4);
        require(first_segment(h).start >= *at && h.samples == s.count);
        buffer_free(&positions);
    }
}

/* The damage lies in the first window, which the model reads whole. */
static void words_before_damage_come_before_the_failure(void **state)
{
    (void)state;
    static const char *const cases[][2] = { { "a.mp3", "cut short" }, { "a.flac", "a.flac" } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = scratch_path("%s", cases[i][0]);
        const sound s = bursts(2 * (size_t)RATE);
        utter_writer *writer;
        assert_ok(utter_writer_open_file(path, RATE, NULL, &writer));
        assert_ok(utter_writer_write(writer, s.samples, s.count));
        assert_ok(utter_writer_finish(writer));
        utter_writer_free(writer);
        require(truncate(path, (off_t)bytes_in_file(path) * 3 / 4) == 0);

        utter_listener *listener;
        heard *h = keep_until_exit(calloc(1, sizeof *h));
        assert_ok(utter_listener_open(model, path, LISTENING(GREEDY), &listener));
        for (int reads = 0; reads < 2; reads++)
            assert_fails(read_listener(listener, h), UTTER_EFORMAT, cases[i][1]);
        require(h->text.size > 0 && h->samples > RATE);
        utter_listener_free(listener);
    }
}

static int64_t memory_held, most_memory;

static int watch_memory(void *user, int64_t bytes)
{
    (void)user;
    memory_held += bytes;
    most_memory = MAX(most_memory, memory_held);
    return 0;
}

static void memory_does_not_grow_with_the_length(void **state)
{
    (void)state;
    const sound s = bursts(SAMPLES);
    int64_t early = 0;
    utter_listener *listener;
    heard *h = keep_until_exit(calloc(1, sizeof *h));
    utter_watch_work(watch_memory, NULL);
    assert_ok(utter_listener_open(model, NULL, LISTENING(GREEDY), &listener));
    for (int i = 0; i < 12; i++) {
        assert_ok(utter_listener_write(listener, s.samples, s.count));
        assert_int_equal(read_listener(listener, h), UTTER_NEED_AUDIO);
        if (i == 2) early = most_memory;
    }
    utter_listener_free(listener);
    utter_watch_work(NULL, NULL);
    require(early > 0 && most_memory < early * 5 / 4 && memory_held == 0);
}

typedef struct {
    utter_listener *listener;
    heard heard;
    utter_status status;
} worker;

static void *read_on_thread(void *user)
{
    worker *w = user;
    w->status = read_listener(w->listener, &w->heard);
    return NULL;
}

static void listeners_that_share_a_model_do_not_change_each_other(void **state)
{
    (void)state;
    static worker workers[3];
    pthread_t threads[COUNT_OF(workers)];
    const utter_listen_options *o = LISTENING(GREEDY, .flags = UTTER_LISTEN_WORDS);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        const sound s = bursts(SAMPLES - i * 9000);
        assert_ok(utter_listener_open(model, NULL, o, &workers[i].listener));
        assert_ok(utter_listener_write(workers[i].listener, s.samples, s.count));
        assert_ok(utter_listener_end(workers[i].listener));
        require(pthread_create(&threads[i], NULL, read_on_thread, &workers[i]) == 0);
    }
    utter_model *alone = open_whisper(tiny_checkpoint("whisper", "mel80"), UTTER_PRECISION_AUTO, 1);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        pthread_join(threads[i], NULL);
        assert_ok(workers[i].status);
        utter_listener_free(workers[i].listener);
        require(same_result(workers[i].heard, hear(alone, bursts(SAMPLES - i * 9000), o)));
    }
    utter_model_close(alone);
}

static int stop_at_once(void *calls, const char *stage, uint64_t done, uint64_t total)
{
    (void)total;
    *(int *)calls += strcmp(stage, "listening") == 0 && done > 0;
    return 1;
}

static void it_can_be_stopped(void **state)
{
    (void)state;
    const sound s = bursts(SAMPLES);
    const utter_segment *segment;
    for (int calls = 0, by_progress = 0; by_progress < 2; by_progress++) {
        utter_listener *listener;
        const utter_listen_options *o = LISTENING(GREEDY, .progress = stop_at_once, .user = &calls);
        assert_ok(utter_listener_open(model, NULL, o, &listener));
        assert_ok(utter_listener_write(listener, s.samples, s.count));
        if (!by_progress) utter_listener_cancel(listener);
        for (int i = 0; i < 2; i++)
            assert_fails(utter_listener_read(listener, &segment), UTTER_ECANCELLED, "cancelled");
        assert_int_equal(calls, by_progress);
        utter_listener_free(listener);
    }
}

static void mistakes_are_refused(void **state)
{
    (void)state;
    utter_listener *l;
#define OPEN(m, ...) utter_listener_open(m, NULL, LISTENING(__VA_ARGS__), &l)
    assert_fails(OPEN(model, .language = "fr"), UTTER_EUNSUPPORTED, "one of en, de, ja");
    assert_fails(OPEN(model, .flags = 64), UTTER_EINVAL, "flag");
    assert_fails(OPEN(model, .sample_rate = 7), UTTER_EINVAL, "7 Hz");
    assert_fails(OPEN(model, SETTINGS("top_k=3")), UTTER_EINVAL, "top_k");
    utter_model *english =
        open_whisper(tiny_checkpoint("whisper", "mel128"), UTTER_PRECISION_Q8, 1);
    assert_fails(OPEN(english, .flags = UTTER_LISTEN_TRANSLATE), UTTER_EUNSUPPORTED,
                 "only English");
    utter_model_close(english);
    assert_fails(utter_speak(model, "Hi.", NULL, &(utter_stream *){ NULL }), UTTER_EUNSUPPORTED,
                 "do not speak");

    const sound loud = bursts(RATE);
    loud.samples[900] = 3e38f;
    assert_ok(OPEN(model, .language = "de-AT"));
    assert_fails(utter_listener_write(l, &(float){ NAN }, 1), UTTER_EFORMAT, "NaN");
    assert_ok(utter_listener_write(l, loud.samples, loud.count));
    assert_ok(utter_listener_end(l));
    assert_fails(utter_listener_write(l, loud.samples, 1), UTTER_EINVAL, "has ended");
    assert_fails(utter_listener_read(l, &(const utter_segment *){ NULL }), UTTER_EFORMAT,
                 "too loud");
    utter_listener_free(l);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_and_any_writes_give_one_result),
        cmocka_unit_test(words_lie_in_order_within_their_segments),
        cmocka_unit_test(a_doubtful_window_is_tried_again_or_dropped),
        cmocka_unit_test(earlier_text_can_be_left_out),
        cmocka_unit_test(silence_hiss_and_hum_give_no_words),
        cmocka_unit_test(a_window_starts_shortly_before_speech_that_follows_silence),
        cmocka_unit_test(words_before_damage_come_before_the_failure),
        cmocka_unit_test(memory_does_not_grow_with_the_length),
        cmocka_unit_test(listeners_that_share_a_model_do_not_change_each_other),
        cmocka_unit_test(it_can_be_stopped),
        cmocka_unit_test(mistakes_are_refused),
    };
    setenv("UTTER_CACHE", "off", 1);
    model = open_whisper(tiny_checkpoint("whisper", "mel80"), UTTER_PRECISION_AUTO, 2);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failed;
}
