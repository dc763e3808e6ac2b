/* Requests, through the public interface. */
#include <stdlib.h>
#include <string.h>

#include "documents/reading.h"
#include "kokoro/run.h"

#include "base/random.h"

#define IPA "hˈI"
#define RAW (UTTER_SPEAK_RAW | UTTER_SPEAK_PHONEMES)

static utter_model *model;

static rows sound_of(const char *voice)
{
    return speak_whole(model, IPA,
                       SPEAKING(.seed = 1, .voice = voice, .flags = RAW | UTTER_SPEAK_VOICE_FILES))
        .samples;
}

static utter_status status_of(const char *text, const char *voice, uint64_t flags)
{
    utter_stream *stream;
    TRY(utter_speak(model, text, &SPEAKING(.voice = voice, .flags = flags), &stream));
    const utter_status status = utter_stream_read(stream, (float[1]){ 0 }, 1, &(size_t){ 0 });
    utter_stream_free(stream);
    return status;
}

static void a_request_is_one_run_of_the_network(void **state)
{
    (void)state;
    kokoro_run *r = open_run(tiny_kokoro(), ALL_F32);
    plan(r, IPA, drawn_voice(VOICE_SEED, 0.5f), 1);
    assert_true(rows_equal(own_sound(r, random_key(1, 0, 0)), sound_of(NULL)));
    close_run(r);

    utter_speak_options o = SPEAKING(.seed = 1, .flags = RAW);
    assert_true(rows_equal(sound_of(NULL), speak_in_parts(model, "h$ˈI", o, 1, 77).samples));
    o.seed = 2;
    assert_false(rows_equal(sound_of(NULL), speak_whole(model, IPA, o).samples));
    o.settings = LIST("noise_scale=0");
    const rows quiet = speak_whole(model, IPA, o).samples;
    o.seed = 3;
    assert_true(rows_equal(quiet, speak_whole(model, IPA, o).samples));
}

static void voices_mix_by_weight(void **state)
{
    (void)state;
    const rows heart = drawn_voice(VOICE_SEED, 0.5f), bella = drawn_voice(VOICE_SEED + 1, 0.5f);
    float *mixed = kept_rows(heart.count, heart.width);
    for (size_t i = 0; i < heart.count * heart.width; i++)
        mixed[i] = heart.values[i] + 0.25f * (bella.values[i] - heart.values[i]);
    const char *file = save_voice("mixed, 1:3.bin", (rows){ { mixed }, heart.count, heart.width });
    const rows want = sound_of(file);
    assert_false(rows_equal(want, sound_of("af_heart")));
    assert_true(rows_equal(want, sound_of("af_heart:3,af_bella")));
    assert_true(rows_equal(want, sound_of("af_heart(3)+af_bella(1)")));
    assert_true(rows_equal(sound_of("af_heart,af_bella"), sound_of("af_heart+af_bella")));
    assert_true(rows_equal(want, sound_of(" bf_emma:0, af_heart : 0.75, af_bella:0.25 ")));
    assert_true(rows_equal(want, sound_of(KEPT("0:3,%s", save_voice("b.bin", bella)))));

    const char *torch = scratch_path("bella.PTH");
    checkpoint_save_torch(
        torch, &(checkpoint_tensor){ "tensor", WEIGHT_F32, 3, { 510, 1, 256 }, bella.values }, 1);
    assert_true(rows_equal(sound_of("af_bella"), sound_of(torch)));
}

static void a_wrong_voice_is_refused(void **state)
{
    (void)state;
    const uint64_t files = UTTER_SPEAK_VOICE_FILES;
    assert_fails(status_of("a", "af_hart", 0), UTTER_ENOTFOUND, "such as \"af_heart\", \"af_");
    assert_fails(status_of("a", "af_heart,George", 0), UTTER_ENOTFOUND, "such as \"bm_george\"");
    assert_fails(status_of("a", "af_heart,", 0), UTTER_ENOTFOUND, "no voice \"\"");
    assert_fails(status_of("a", "am_adam", 0), UTTER_ENETWORK, "put am_adam.bin there");
    assert_fails(status_of("a", "af_heart:0", 0), UTTER_EINVAL, "no weight");
    static const char *const weights[] = { "-1", "", "nan", "inf", "1x" };
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        assert_fails(status_of("a", KEPT("af_heart:%s", weights[i]), 0), UTTER_EINVAL,
                     "is not a weight");

    const rows voice = drawn_voice(1, 1);
    const char *sound = save_voice("sound.bin", voice);
    assert_ok(status_of("a", sound, files));
    assert_fails(status_of("a", sound, 0), UTTER_ENOTFOUND, "has no voice");
    assert_fails(status_of("a", KEPT("af_heart,%s", sound), 0), UTTER_ENOTFOUND, "has no voice");
    assert_fails(status_of("a", "absent.bin", files), UTTER_ENOTFOUND, "absent.bin");
    assert_fails(status_of("a", save_voice("short.bin", first_rows(voice, 509)), files),
                 UTTER_EFORMAT, "has 521216 bytes, and a Kokoro voice has 522240");
    const char *other = save_tensors(tiny_tensors("vocos", "tiny"), "other.pt");
    assert_fails(status_of("a", other, files), UTTER_EFORMAT, "not one tensor");
    ((float *)voice.values)[9999] = NAN;
    assert_fails(status_of("a", save_voice("nan.bin", voice), files), UTTER_EFORMAT, "NaN");
}

static rows said(const char *text, const char *voice, const char *language)
{
    const utter_speak_options o =
        SPEAKING(.seed = 1, .speed = 4, .voice = voice, .language = language);
    return speak_whole(model, text, o).samples;
}

static void the_voice_chooses_the_language(void **state)
{
    (void)state;
    const rows british = said("Go.", "bf_emma", NULL);
    assert_true(rows_equal(british, said("Go.", "bf_emma", "en-GB")));
    assert_true(rows_equal(british, said("Go.", "bf_emma:1,af_heart:0", NULL)));
    assert_true(rows_equal(british, said("Go.", "21:1", NULL)));
    assert_true(
        rows_equal(british, said("<speak><voice name='bf_emma'>Go.</voice></speak>", NULL, NULL)));
    assert_false(rows_equal(british, said("Go.", "bf_emma", "en-US")));
}

static void a_language_with_no_front_end_needs_phonemes(void **state)
{
    (void)state;
    const uint64_t files = UTTER_SPEAK_VOICE_FILES;
    const char *japanese = save_voice("jf_mine.bin", drawn_voice(1, 0.5f));
    const char *mandarin = save_voice("zm_mine.bin", drawn_voice(1, 0.5f));
    assert_fails(status_of("こんにちは。", japanese, files), UTTER_EUNSUPPORTED, "--phonemes");
    assert_fails(status_of("你好。", mandarin, files), UTTER_EUNSUPPORTED, "--phonemes");
    assert_ok(status_of("Go.", japanese, files));
    assert_ok(status_of("ni↓", mandarin, files | UTTER_SPEAK_PHONEMES));
}

static void ssml_changes_the_voice_and_comes_back_to_a_mix(void **state)
{
    (void)state;
    const char *text = "<speak><voice name='af_bella'>Go.</voice> No.</speak>";
    const rows plain = said(text, "af_heart", NULL), bella = said("Go.", "af_bella", NULL);
    assert_true(rows_equal(first_rows(plain, bella.count), bella));
    assert_false(rows_equal(plain, said(text, "af_bella", NULL)));
    assert_true(rows_equal(plain, said(text, "af_heart:2", NULL)));
}

/* Each word is six symbols with its space, and each of those lasts at least a frame. */
static void long_text_is_split_unless_it_is_raw(void **state)
{
    (void)state;
    assert_true(said(repeated("six ", 90), NULL, NULL).count > 510 * KOKORO_FRAME / 4);
    assert_fails(status_of(repeated("a", 511), NULL, RAW), UTTER_ELIMIT, "at most 510 phonemes");
    assert_fails(status_of("$", NULL, RAW), UTTER_EFORMAT, "none of the text's symbols");
}

static void the_first_clause_is_a_run_of_its_own(void **state)
{
    (void)state;
    const char *clause = "wˈʌn tˈu θɹˈi,";
    const utter_speak_options o = SPEAKING(.seed = 1, .flags = UTTER_SPEAK_PHONEMES);
    const rows alone = speak_whole(model, clause, o).samples;
    const rows whole = speak_whole(model, KEPT("%s fˈɔɹ fˈIv sˈɪks sˈɛvən", clause), o).samples;
    assert_true(rows_equal(alone, first_rows(whole, alone.count)));
}

static void words_are_timed_by_their_durations(void **state)
{
    (void)state;
    utter_stream *stream;
    clip sound = { 0 };
    assert_ok(utter_speak(model, "Go now.", &SPEAKING(.flags = UTTER_SPEAK_MARKS), &stream));
    assert_ok(read_stream(stream, 4096, &sound));
    free(sound.samples);

    kokoro_run *r = open_run(tiny_kokoro(), ALL_F32);
    plan(r, "ɡˌO nˈW.", drawn_voice(VOICE_SEED, 0.5f), 1);
    const int32_t *frames = r->utterance.durations;
    assert_int_equal(utter_stream_mark(stream)->kind, UTTER_MARK_SENTENCE);
    assert_int_equal(utter_stream_mark(stream)->end,
                     (frames[0] + frames[1] + frames[2]) * KOKORO_FRAME);
    assert_int_equal(sound.count - utter_stream_mark(stream)->end,
                     (frames[7] + frames[8] + frames[9]) * KOKORO_FRAME);
    close_run(r);
    utter_stream_free(stream);
}

static void the_first_clause_brings_the_marks_of_its_sentence(void **state)
{
    (void)state;
    const char *text = "wˈʌn tˈu θɹˈi, fˈɔɹ fˈIv sˈɪks sˈɛvən\nˈAt";
    utter_speak_options o = SPEAKING(.seed = 1, .flags = UTTER_SPEAK_PHONEMES);
    const clip plain = speak(model, text, &o);
    const early_marks early = speak_with_early_marks(model, text, o);
    assert_true(clips_equal(plain, early.sound));
    assert_int_equal(early.count, 10);
    require(early.at[0].end <= early.at[8].start);
    free(plain.samples);
    assert_string_equal(utter_model_voice_language(model, 0), "en_US");
    assert_null(utter_model_voice_language(model, 999));
}

int main(void)
{
    setenv("HF_HUB_OFFLINE", "1", 1);
    setenv("HF_HUB_CACHE", scratch_path("hub"), 1);
    model = open_model(tiny_kokoro(), 1, UTTER_PRECISION_F32);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_one_run_of_the_network),
        cmocka_unit_test(voices_mix_by_weight),
        cmocka_unit_test(a_wrong_voice_is_refused),
        cmocka_unit_test(the_voice_chooses_the_language),
        cmocka_unit_test(a_language_with_no_front_end_needs_phonemes),
        cmocka_unit_test(ssml_changes_the_voice_and_comes_back_to_a_mix),
        cmocka_unit_test(long_text_is_split_unless_it_is_raw),
        cmocka_unit_test(the_first_clause_is_a_run_of_its_own),
        cmocka_unit_test(words_are_timed_by_their_durations),
        cmocka_unit_test(the_first_clause_brings_the_marks_of_its_sentence),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failures;
}
