/* Requests, through the public interface. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "support/speech.h"
#include "tortoise/tiny_tortoise.h"

enum { CODES = 4 };

static utter_model *model;

typedef struct {
    buffer lines; /* "STAGE DONE/TOTAL", each once */
    const char *stop_at;
} progress_log;

static int note(void *user, const char *stage, uint64_t done, uint64_t total)
{
    progress_log *log = user;
    const char *line = KEPT("%s %d/%d\n", stage, (int)done, (int)total);
    if (!string_ends_with(buffer_text(&log->lines), line))
        assert_ok(buffer_printf(&log->lines, "%s", line));
    return log->stop_at && strcmp(stage, log->stop_at) == 0;
}

static spoken say(const utter_model *by, const char *text, const char *const *settings)
{
    return speak_whole(by, text, SPEAKING(.seed = 1, .settings = settings));
}

static utter_status first_read(utter_stream *stream)
{
    float sample;
    return utter_stream_read(stream, &sample, 1, &(size_t){ 0 });
}

/* With these settings, each draw of the model below is as likely to stop as not. */
#define COIN_TOSS "temperature=100", "top_k=0", "top_p=1"

static utter_model *open_tossing(uint32_t threads)
{
    static const char *part;
    if (!part) {
        const tensor_set all = part_tensors(PART_GPT);
        own_values(all, "mel_head.bias")[STOP_CODE] = 100 * logf(START_CODE);
        part = replacement(PART_GPT, all);
    }
    utter_model *opened;
    assert_ok(try_open_tortoise(tiny_tortoise(CODES), LIST(part), threads, 0, &opened));
    return opened;
}

static void threads_batches_and_reads_change_no_bit(void **state)
{
    (void)state;
    rows first[2];
    for (uint32_t threads = 1; threads <= 3; threads++) {
        utter_model *m = open_tossing(threads);
        const char *const *paths[] = {
            LIST(COIN_TOSS),
            LIST(COIN_TOSS, TWO_STEPS, "sampler=ddpm", "num_autoregressive_samples=6",
                 "max_mel_tokens=14", KEPT("autoregressive_batch_size=%d", 3 * threads - 2)),
        };
        for (int i = 0; i < 2; i++) {
            const utter_speak_options options = SPEAKING(.seed = 3, .settings = paths[i]);
            const rows got = speak_in_parts(m, "Yes. No.", options, threads, 700 * threads).samples;
            if (threads == 1) first[i] = got;
            assert_true(rows_equal(first[i], got));
        }
        utter_model_close(m);
    }
}

static void *diffuse_alone(void *opened)
{
    clip *sound = malloc(sizeof *sound);
    if (sound) *sound = speak(opened, "Hi.", &SPEAKING(.seed = 1, .settings = LIST(TWO_STEPS)));
    return sound;
}

static void requests_may_race_to_load_a_network(void **state)
{
    (void)state;
    utter_model *fresh;
    assert_ok(try_open_tortoise(tiny_tortoise(CODES), NULL, 2, 0, &fresh));
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        require(pthread_create(&threads[i], NULL, diffuse_alone, fresh) == 0);
    const rows want = say(model, "Hi.", LIST(TWO_STEPS)).samples;
    assert_true(rows_equal(say(model, "Hi.", NULL).samples, say(fresh, "Hi.", NULL).samples));
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        clip *got;
        require(pthread_join(threads[i], (void **)&got) == 0 && got);
        assert_true(rows_equal(want, (rows){ { got->samples }, got->count, 1 }));
        free(got->samples);
        free(got);
    }
    utter_model_close(fresh);
}

/* Sampling fails at the position of code 60, and so shows what had come by then. */
static void sound_comes_before_the_take_has_ended(void **state)
{
    (void)state;
    const tensor_set all = part_tensors(PART_GPT);
    own_values(all, "mel_pos_embedding.emb.weight")[60 * TINY_WIDTH] = NAN;
    utter_model *m = open_tortoise(tiny_tortoise(CODES), LIST(replacement(PART_GPT, all)), 0);
    utter_stream *stream;
    assert_ok(utter_speak(m, "Hi.", &SPEAKING(.seed = 1), &stream));
    clip sound = { 0 };
    assert_fails(read_stream(stream, 1024, &sound), UTTER_EFORMAT, "mel_pos_embedding");
    assert_true(sound.count > TORTOISE_RATE);
    free(sound.samples);
    utter_stream_free(stream);
    utter_model_close(m);
}

static void long_text_is_split_and_raw_text_is_refused(void **state)
{
    (void)state;
    assert_int_equal(say(model, "One. Two! Three?", NULL).codes.count, 3 * CODES);

    /* The cleaners double this letter, so that each piece of 200 needs two parts. */
    buffer text = { 0 };
    for (int i = 0; i < 76; i++)
        assert_ok(buffer_printf(&text, "ßßßß "));
    assert_int_equal(say(model, keep_until_exit(text.data), NULL).codes.count, 4 * CODES);

    utter_stream *stream;
    assert_ok(utter_speak(model, text.data, &SPEAKING(.flags = UTTER_SPEAK_RAW), &stream));
    assert_fails(first_read(stream), UTTER_ELIMIT, "takes 398 at once");
    utter_stream_free(stream);
}

static void a_take_with_no_stop_is_retried_once_and_then_reported(void **state)
{
    (void)state;
    utter_model *m = open_tossing(1);
    int outcomes[3] = { 0 };
    for (uint64_t seed = 1; seed <= 12; seed++) {
        progress_log log = { 0 };
        const spoken got =
            speak_whole(m, "Hi.",
                        SPEAKING(.seed = seed, .settings = LIST(COIN_TOSS, "max_mel_tokens=1"),
                                 .flags = UTTER_SPEAK_PATIENT, .progress = note, .user = &log));
        const int retries = count_of_words(log.lines.data, "sampling again 0/1");
        const int reports = count_of_words(got.warnings, "\"hi.\" reached its length limit");
        assert_true(retries <= 1 && reports <= retries);
        assert_int_equal(got.codes.count, reports);
        outcomes[retries + reports]++;
        buffer_free(&log.lines);
    }
    assert_true(outcomes[0] && outcomes[1] && outcomes[2]);
    utter_model_close(m);

    assert_non_null(strstr(say(model, "Hi.", LIST("max_mel_tokens=2")).warnings, "no stop token"));
    assert_non_null(
        strstr(say(model, "Hi.", LIST("max_mel_tokens=1", TWO_STEPS)).warnings, "no stop token"));
}

static void brackets_are_reported_once(void **state)
{
    (void)state;
    const char *warnings = say(model, "[I am sad,] feed me. [Now] go.", NULL).warnings;
    assert_int_equal(count_of_words(warnings, "\n"), 1);
    assert_non_null(strstr(warnings, "such as \"[I am sad,]"));
    assert_string_equal(say(model, "(I am sad,) feed me.", NULL).warnings, "");
}

static void a_letter_with_no_latin_form_is_reported(void **state)
{
    (void)state;
    const char *warnings = say(model, "Zoë, Ωμέγα, ꦲ.", NULL).warnings;
    assert_int_equal(count_of_words(warnings, "\n"), 1);
    assert_non_null(strstr(warnings, "(U+A9B2)"));
}

static void each_stage_counts_its_steps_and_can_be_stopped(void **state)
{
    (void)state;
    progress_log log = { 0 };
    const utter_speak_options options =
        SPEAKING(.settings = LIST(TWO_STEPS, "num_autoregressive_samples=2", "max_mel_tokens=20"),
                 .progress = note, .user = &log);
    speak_whole(model, "Hi.", options);
    assert_string_equal(log.lines.data,
                        "sampling 0/2\nsampling 2/2\nranking 0/2\nranking 1/2\nranking 2/2\n"
                        "latents 0/1\nlatents 1/1\ndiffusion 0/2\ndiffusion 1/2\ndiffusion 2/2\n");

    for (const char *const *stage = LIST("sampling", "ranking", "diffusion"); *stage; stage++) {
        log.stop_at = *stage;
        utter_stream *stream;
        assert_ok(utter_speak(model, "Hi.", &options, &stream));
        assert_fails(first_read(stream), UTTER_ECANCELLED, "cancelled");
        utter_stream_free(stream);
    }
    buffer_free(&log.lines);
}

/* It is stopped at the first step of diffusion. */
static const char *totals_of(const char *preset)
{
    progress_log log = { .stop_at = "diffusion" };
    utter_stream *stream;
    assert_ok(utter_speak(
        model, "Hi.",
        &SPEAKING(.settings = LIST(KEPT("preset=%s", preset), "max_mel_tokens=1", "temperature=0"),
                  .progress = note, .user = &log),
        &stream));
    assert_int_equal(first_read(stream), UTTER_ECANCELLED);
    utter_stream_free(stream);
    const char *lines = keep_until_exit(log.lines.data);
    return KEPT("%ld %ld", strtol(strchr(lines, '/') + 1, NULL, 10),
                strtol(strrchr(lines, '/') + 1, NULL, 10));
}

static void presets_have_the_makers_takes_and_steps(void **state)
{
    (void)state;
    assert_string_equal(totals_of("short"), "1 16");
    assert_string_equal(totals_of("ultra_fast"), "16 30");
    assert_string_equal(totals_of("fast"), "96 80");
    assert_string_equal(totals_of("standard"), "256 200");
    assert_string_equal(totals_of("high_quality"), "256 400");
}

static utter_status try_options(utter_speak_options options)
{
    utter_stream *stream;
    const utter_status status = utter_stream_open(model, &options, &stream);
    utter_stream_free(stream);
    return status;
}

#define try_settings(...) try_options(SPEAKING(.settings = LIST(__VA_ARGS__)))

static void a_setting_that_would_do_nothing_is_an_error(void **state)
{
    (void)state;
    int refused = 0;
    const utter_setting *s;
    for (size_t i = 0; (s = utter_setting_at("tortoise", i)); i++) {
        if (strncmp(s->help, "diffusion:", strlen("diffusion:")) != 0) continue;
        const char *given = KEPT("%s=%s", s->name, s->choices ? "ddim" : s->max > 1 ? "2" : "1");
        assert_fails(try_settings(given), UTTER_EINVAL, KEPT("%s is for diffusion", s->name));
        assert_ok(try_settings("preset=short", given));
        refused++;
    }
    assert_int_equal(refused, 7);
    assert_fails(try_settings("preset=ultra_fast", "cond_free_k=1"), UTTER_EINVAL, "cond_free=1");
    assert_fails(try_settings("max_mel_tokens=601"), UTTER_EINVAL, "room for 600 codes");
    assert_fails(try_options(SPEAKING(.flags = UTTER_SPEAK_PHONEMES)), UTTER_EUNSUPPORTED,
                 "not phonemes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_batches_and_reads_change_no_bit),
        cmocka_unit_test(requests_may_race_to_load_a_network),
        cmocka_unit_test(sound_comes_before_the_take_has_ended),
        cmocka_unit_test(long_text_is_split_and_raw_text_is_refused),
        cmocka_unit_test(a_take_with_no_stop_is_retried_once_and_then_reported),
        cmocka_unit_test(brackets_are_reported_once),
        cmocka_unit_test(a_letter_with_no_latin_form_is_reported),
        cmocka_unit_test(each_stage_counts_its_steps_and_can_be_stopped),
        cmocka_unit_test(presets_have_the_makers_takes_and_steps),
        cmocka_unit_test(a_setting_that_would_do_nothing_is_an_error),
    };
    model = open_tortoise(tiny_tortoise(CODES), NULL, UTTER_PRECISION_AUTO);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failed;
}
