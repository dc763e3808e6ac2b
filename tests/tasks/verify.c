/* Verified speech of every family, with a recogniser that hears what each test tells it to. */
#include <string.h>

#include "dia/tiny_dia.h"
#include "family/listening.h"
#include "load/model.h"
#include "stress/speakers.h"
#include "tortoise/tiny_tortoise.h"

#define RIGHT "Put the kettle on."
#define NEARLY "Put the on."
#define WRONG "Something else altogether."

enum { RATE = 16000 };

static const char *const *script; /* what is heard next */
static size_t heard_samples;

static utter_status begin(const listening_model *model, const listening_request *request,
                          listening_state **out)
{
    (void)model, (void)request;
    *out = NULL;
    return UTTER_OK;
}

/* The words fill even shares of the sound after the quarter second of silence that leads it. */
static utter_status hear_script(listening_state *state, flow *sound, transcript *out)
{
    (void)state;
    float block[1024];
    heard_samples = 0;
    for (size_t count = 1; count; heard_samples += count)
        TRY(sound->read(sound, block, COUNT_OF(block), &count));

    require(*script);
    const char *text = *script++;
    heard_segment segment = { .facts.end = heard_samples };
    TRY(buffer_printf(&segment.text, "%s", text));
    const size_t share = (heard_samples - RATE / 4) / (1 + count_of_words(text, " "));
    for (size_t at = 0, start = RATE / 4; at < strlen(text); start += share) {
        const heard_word word = { start, start + share, at, strcspn(text + at, " ") };
        TRY(buffer_append(&segment.words, &word, sizeof word));
        at += word.bytes + 1;
    }
    out->is_over = true;
    return buffer_append(&out->segments, &segment, sizeof segment);
}

static void end(listening_state *state)
{
    (void)state;
}

static const utter_model RECOGNISER = {
    &(const family){ "scripted", (const utter_setting[]){ { 0 } },
                     .listening = &(const listening_family){ .begin = begin, hear_script, end } },
    .listening = &(listening_model){ RATE, .languages = (const char *const[]){ "en", NULL } },
};

/* The whole script must be heard. */
static spoken say_hearing(const speaker *s, const utter_model *model, const char *text,
                          const char *const *heard)
{
    script = heard;
    const spoken made =
        speak_whole(model, text,
                    SPEAKING(.seed = 1, .settings = s->settings, .flags = UTTER_SPEAK_PATIENT,
                             .verifier = heard ? &RECOGNISER : NULL));
    require(!heard || !*script);
    return made;
}

static bool is_same(spoken a, spoken b)
{
    return rows_equal(a.samples, b.samples) && (!a.codes.count || rows_equal(a.codes, b.codes));
}

static void a_wrong_piece_is_sampled_again_and_the_best_is_kept(void **state)
{
    (void)state;
    for (speaker_id id = 0; id < SPEAKERS; id++) {
        const speaker s = speaker_at(id);
        utter_model *model;
        assert_ok(try_open_speaker(&s, &model));
        const spoken plain = say_hearing(&s, model, RIGHT, NULL);
        const spoken first = say_hearing(&s, model, RIGHT, LIST(RIGHT));
        const spoken second = say_hearing(&s, model, RIGHT, LIST(WRONG, RIGHT));
        require(is_same(plain, first));
        assert_string_equal(first.warnings, plain.warnings);
        if (is_same(first, second)) fail_test("%s said the same again", s.name);
        assert_null(strstr(second.warnings, "may be wrong"));

        /* The second is made once more, after the last. */
        const spoken best =
            say_hearing(&s, model, RIGHT, LIST(WRONG, NEARLY, WRONG, WRONG, NEARLY));
        require(is_same(best, second));
        assert_int_equal(count_of_words(best.warnings, "sounded like \"" NEARLY), 1);
        assert_int_equal(count_of_words(best.warnings, "\n"),
                         count_of_words(second.warnings, "\n") + 1);
        utter_model_close(model);
    }
}

/* Tortoise's later pieces are sampled while the first is made again. */
static void other_pieces_keep_their_sound(void **state)
{
    (void)state;
    const speaker s = speaker_at(TORTOISE);
    utter_model *model;
    assert_ok(try_open_speaker(&s, &model));
    const rows plain = say_hearing(&s, model, RIGHT " " RIGHT, NULL).codes;
    const rows redone = say_hearing(&s, model, RIGHT " " RIGHT, LIST(WRONG, RIGHT, RIGHT)).codes;
    const size_t half = plain.count / 2 * sizeof(int32_t);
    assert_int_equal(plain.count, redone.count);
    assert_memory_not_equal(plain.codes, redone.codes, half);
    assert_memory_equal((char *)plain.codes + half, (char *)redone.codes + half, half);
    utter_model_close(model);
}

static double squared_distance(rows a, rows b)
{
    assert_int_equal(a.count, b.count);
    double sum = 0;
    for (size_t i = 0; i < a.count; i++)
        sum += (a.values[i] - b.values[i]) * (a.values[i] - b.values[i]);
    return sum;
}

static void piper_s_excess_noise_falls_with_each_attempt(void **state)
{
    (void)state;
    speaker s = speaker_at(PIPER);
    utter_model *model;
    assert_ok(try_open_speaker(&s, &model));
    s.settings[0] = "noise_w=0", s.settings[1] = "noise_scale=0";
    const rows calm = say_hearing(&s, model, RIGHT, NULL).samples;
    s.settings[1] = "noise_scale=2";
    const rows first = say_hearing(&s, model, RIGHT, LIST(RIGHT)).samples;
    const rows last = say_hearing(&s, model, RIGHT, LIST(WRONG, WRONG, WRONG, RIGHT)).samples;
    require(2 * squared_distance(last, calm) < squared_distance(first, calm));
    utter_model_close(model);
}

static void greedy_speech_is_tried_only_twice(void **state)
{
    (void)state;
    speaker s = speaker_at(TORTOISE);
    s.settings[0] = "temperature=0";
    utter_model *model;
    assert_ok(try_open_speaker(&s, &model));
    assert_non_null(
        strstr(say_hearing(&s, model, RIGHT, LIST(WRONG, WRONG)).warnings, "may be wrong"));
    utter_model_close(model);
}

static void words_get_the_times_at_which_they_were_heard(void **state)
{
    (void)state;
    static const speaker_id untimed[] = { DIA, VALLE, TORTOISE };
    for (size_t i = 0; i < COUNT_OF(untimed); i++) {
        const speaker s = speaker_at(untimed[i]);
        utter_model *model;
        utter_stream *stream;
        sound_digest sound;
        assert_ok(try_open_speaker(&s, &model));
        script = LIST("put the cattle on");
        assert_ok(utter_speak(model, RIGHT,
                              &SPEAKING(.seed = 1, .settings = s.settings,
                                        .flags = UTTER_SPEAK_MARKS, .verifier = &RECOGNISER),
                              &stream));
        assert_ok(digest_stream(stream, &sound));
        size_t words = 0;
        for (const utter_mark *mark; (mark = utter_stream_mark(stream));) {
            if (mark->kind != UTTER_MARK_WORD) continue;
            const size_t want = words++ * sound.count / 4, slack = sound.count / 16;
            assert_false(mark->is_estimate);
            assert_in_range(mark->start + slack, want, want + 2 * slack);
        }
        assert_int_equal(words, 4);
        utter_stream_free(stream);
        utter_model_close(model);
    }
}

static void tortoise_s_brackets_are_cut_from_the_sound(void **state)
{
    (void)state;
    static const struct {
        const char *text, *heard;
        int first_kept, kept; /* of the four words */
    } cases[] = { { "[So sad,] feed me.", "So sad, feed me.", 2, 2 },
                  { "Feed me now [sadly].", "Feed me now, Sadie.", 0, 3 },
                  { "[Sadly] please feed me now.", "Please feed me now.", 0, 4 } };
    const speaker s = speaker_at(TORTOISE);
    utter_model *model;
    assert_ok(try_open_speaker(&s, &model));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const rows all = say_hearing(&s, model, cases[i].text, NULL).samples;
        const spoken cut = say_hearing(&s, model, cases[i].text, LIST(cases[i].heard));
        assert_in_range(cut.samples.count + 16, cases[i].kept * all.count / 4,
                        cases[i].kept * all.count / 4 + 32);
        const size_t from = cases[i].first_kept ? all.count - cut.samples.count : 0;
        assert_memory_equal(cut.samples.values, all.values + from,
                            cut.samples.count * sizeof(float));
        assert_string_equal(cut.warnings, "");
    }
    utter_model_close(model);
}

static utter_status lend(void *user, const utter_model **out)
{
    *out = user;
    return user ? UTTER_OK : fail(UTTER_ENETWORK, "it is offline");
}

static void dia_s_voice_gets_its_text_by_ear(void **state)
{
    (void)state;
    const char *const *paths = LIST(scratch_path("me.wav"));
    save_audio(*paths, random_rows(1, 400, 1, 0.5f), RATE);
    for (speaker_id id = DIA; id <= VALLE; id++) {
        const speaker s = speaker_at(id);
        utter_model *model;
        utter_voice *voice;
        assert_ok(try_open_speaker(&s, &model));
        script = LIST(RIGHT, "");
        assert_ok(utter_voice_open_and_listen(model, paths, lend, (void *)&RECOGNISER, &voice));
        assert_string_equal(utter_voice_text(voice), id == DIA ? RIGHT : "");
        utter_voice_free(voice);
        if (id == DIA) {
            assert_fails(
                utter_voice_open_and_listen(model, paths, lend, (void *)&RECOGNISER, &voice),
                UTTER_EEMPTY, "no words were heard");
            assert_fails(utter_voice_open_and_listen(model, paths, lend, NULL, &voice),
                         UTTER_ENETWORK, "(it is offline); give its words");
        }
        utter_model_close(model);
    }
}

static void what_cannot_be_verified_is_refused(void **state)
{
    (void)state;
    const speaker s = speaker_at(VALLE);
    utter_model *model;
    utter_stream *stream;
    assert_ok(try_open_speaker(&s, &model));
    assert_fails(utter_speak(model, "a", &SPEAKING(.verifier = model), &stream), UTTER_EUNSUPPORTED,
                 "whisper-base");
    assert_fails(utter_speak(model, "a",
                             &SPEAKING(.verifier = &RECOGNISER, .flags = UTTER_SPEAK_PHONEMES),
                             &stream),
                 UTTER_EINVAL, "only the speech of a text");
    assert_fails(
        utter_speak(model, "a", &SPEAKING(.verifier = &RECOGNISER, .language = "de"), &stream),
        UTTER_EUNSUPPORTED, "does not know the voice's language");
    utter_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_piece_is_sampled_again_and_the_best_is_kept),
        cmocka_unit_test(other_pieces_keep_their_sound),
        cmocka_unit_test(piper_s_excess_noise_falls_with_each_attempt),
        cmocka_unit_test(greedy_speech_is_tried_only_twice),
        cmocka_unit_test(words_get_the_times_at_which_they_were_heard),
        cmocka_unit_test(tortoise_s_brackets_are_cut_from_the_sound),
        cmocka_unit_test(dia_s_voice_gets_its_text_by_ear),
        cmocka_unit_test(what_cannot_be_verified_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
