/* Requests, through the public interface. */
#include <stdlib.h>
#include <string.h>

#include "codecs/encodec/encodec.h"
#include "codecs/vocos/vocos.h"
#include "models/valle/prompt.h"
#include "support/codec_run.h"
#include "support/speech.h"
#include "valle/tiny_valle.h"

static utter_model *tiny, *old;

#define SHORT "max_duration=6"

static void a_seed_gives_one_result_at_any_thread_count(void **state)
{
    (void)state;
    utter_model *threaded;
    assert_ok(try_open_valle(tiny_valle("tiny"), NULL, 3, UTTER_PRECISION_AUTO, &threaded));
    const char *const *modes[] = { LIST(SHORT, "nar_temperature=1", "cfg_strength=2"),
                                   LIST(SHORT, "modality=NAR-LEN", "max_steps=3") };
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        const char *text = "Good morning. Good night.";
        utter_speak_options o =
            SPEAKING(.seed = 7, .settings = modes[i], .cloned = voice_of(random_frames(1, 9)));
        const spoken want = speak_whole(tiny, text, o);
        assert_int_equal(want.codes.count, 12);
        assert_int_equal(count_of_words(want.warnings, "length limit, at 0.1 s"), 2);
        assert_true(rows_equal(want.samples, speak_in_parts(threaded, text, o, 3, 77).samples));
        o.seed = 8;
        assert_false(rows_equal(want.codes, speak_whole(tiny, text, o).codes));
    }
    utter_model_close(threaded);
}

/* One frame too, for each vocoder. */
static void the_sound_is_the_vocoder_s_of_the_codes(void **state)
{
    (void)state;
    const codec_files vocoders[] = { { &VOCOS_FAMILY, .paths = { valle_vocos() } },
                                     { &ENCODEC_FAMILY, .paths = { valle_encodec() } } };
    for (size_t v = 0; v < COUNT_OF(vocoders); v++) {
        utter_model *model;
        assert_ok(try_open_valle(
            tiny_valle("old"),
            LIST(KEPT("codec=%s", valle_encodec()), KEPT("vocoder=%s", vocoders[v].paths[0])), 1,
            UTTER_PRECISION_AUTO, &model));
        for (int frames = 1; frames < 20; frames += 9) {
            const spoken got =
                speak_whole(model, "Hello.",
                            SPEAKING(.seed = 1, .flags = UTTER_SPEAK_RAW,
                                     .settings = LIST(KEPT("max_duration=%d", frames))));
            assert_int_equal(got.samples.count, 320 * frames);
            assert_true(
                rows_equal(got.samples,
                           run_files(vocoders[v], STEPS(STEP_DEQUANTISE, STEP_DECODE), got.codes)));
        }
        utter_model_close(model);
    }
}

static void a_prompt_is_encodec_s_first_levels(void **state)
{
    (void)state;
    const rows sound = random_rows(5, 24000 / 4, 1, 0.5f);
    const rows all = run_files((codec_files){ &ENCODEC_FAMILY, .paths = { valle_encodec() } },
                               STEPS(STEP_ENCODE, STEP_QUANTISE), sound);
    utter_voice *voice;
    assert_ok(utter_voice_from_samples(old, sound.values, sound.count, 24000, NULL, &voice));
    const rows want = first_columns(all, VALLE_LEVELS);
    assert_int_equal(voice->codes.size, want.count * VALLE_LEVELS * sizeof(int32_t));
    assert_memory_equal(voice->codes.data, want.codes, voice->codes.size);
    utter_voice_free(voice);

    const rows unfit[] = { random_codes(1, 4, 9, 1024), random_codes(1, 9, 8, 4096),
                           random_frames(1, VALLE_MOST_FRAMES + 1) };
    for (size_t i = 0; i < COUNT_OF(unfit); i++) {
        const utter_speak_options o = SPEAKING(.cloned = voice_of(unfit[i]));
        assert_fails(utter_speak(tiny, "Hi.", &o, &(utter_stream *){ NULL }), UTTER_EFORMAT,
                     "do not fit");
        assert_fails(utter_transcribe(tiny, &o, (char[UTTER_TRANSCRIPT_BYTES]){ 0 }), UTTER_EFORMAT,
                     "do not fit");
    }
}

/* A letter lasts 0.2 s: "#" is speech, "+" is 15 dB below it, and "." is 45 dB below. Gives the
 * same picture of the part that is chosen. */
static const char *part_of(const char *picture)
{
    enum { LETTER = VALLE_FRAME_RATE / 5, HOP = 4 };
    const int frames = (int)strlen(picture) * LETTER;
    float *samples = (float *)random_rows(1, (size_t)frames * HOP, 1, 0.5f).values;
    for (int i = 0; i < frames * HOP; i++) {
        const char letter = picture[i / HOP / LETTER];
        samples[i] *= letter == '#' ? 1 : letter == '+' ? 0.18f : 0.0056f;
    }
    const int32_t *codes = random_frames(1, frames).codes;
    valle_frames part = { codes, frames };
    flow *sound = NULL;
    assert_ok(flow_from_array(&sound, samples, (size_t)frames * HOP, 1));
    assert_ok(valle_cut_prompt(&part, sound, HOP));
    flow_free(sound);
    assert_in_range(part.count, 3 * VALLE_FRAME_RATE, 6 * VALLE_FRAME_RATE);
    const int start = (int)(part.codes - codes) / VALLE_LEVELS;
    require(start + part.count <= frames);
    return KEPT("%.*s", DIV_UP(start + part.count, LETTER) - start / LETTER,
                picture + start / LETTER);
}

static void a_prompt_runs_from_the_first_speech_to_the_last_pause_that_fits(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "#####.###########.######.####+#######.####", "#####.###########.######." },
        { "..........#################.###############", ".#################." },
        { "#####.##############+#####################", "#####.##############+" },
        { "....................###############", ".###############" },
        { "................................###", "............###" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(part_of(cases[i][0]), cases[i][1]);
    part_of("###############################");
}

static rows prompted_by(rows frames, const char *length)
{
    const utter_speak_options o =
        SPEAKING(.seed = 1, .cloned = voice_of(frames), .settings = LIST(SHORT, length));
    return speak_whole(old, "Hi.", o).codes;
}

static void a_long_voice_is_cut_for_speaking_only(void **state)
{
    (void)state;
    const rows voice = random_frames(2, 7 * VALLE_FRAME_RATE);
    const rows samples = run_files((codec_files){ &VOCOS_FAMILY, .paths = { valle_vocos() } },
                                   STEPS(STEP_DEQUANTISE, STEP_DECODE), voice);
    valle_frames part = { voice.codes, (int)voice.count };
    flow *sound = NULL;
    assert_ok(flow_from_array(&sound, samples.values, samples.count, 1));
    assert_ok(valle_cut_prompt(&part, sound, 320));
    flow_free(sound);

    const rows usual = prompted_by(voice, NULL),
               whole = prompted_by(voice, "input_prompt_length=0");
    const rows cut = { .codes = part.codes, part.count, VALLE_LEVELS };
    assert_true(rows_equal(usual, prompted_by(cut, "input_prompt_length=0")));
    assert_true(rows_equal(whole, prompted_by(voice, "input_prompt_length=7")));
    assert_false(rows_equal(usual, whole));

    utter_stream *stream;
    clip denoised = { 0 };
    const utter_speak_options o =
        SPEAKING(.cloned = voice_of(voice), .settings = LIST("max_steps=1", "max_duration=50"));
    assert_ok(utter_denoise(tiny, &o, &stream));
    assert_ok(read_stream(stream, 4096, &denoised));
    assert_int_equal(denoised.count, samples.count);
    utter_stream_free(stream);
    free(denoised.samples);
}

/* No level depends on a later one. */
static void a_model_makes_only_the_levels_of_its_range(void **state)
{
    (void)state;
    const utter_speak_options o =
        SPEAKING(.seed = 1, .flags = UTTER_SPEAK_RAW, .settings = LIST(SHORT));
    const rows all = speak_whole(old, "Hi.", o).codes;
    for (int levels = 1; levels < VALLE_LEVELS; levels += 3) {
        const char *settings =
            KEPT("{\"size\": {\"heads\": 2}, \"experimental\": {\"split_classifiers\": true, "
                 "\"rvq_level_range\": [0, %d]}}",
                 levels);
        const char *file =
            save_sft(tiny_tensors("valle", "old"), KEPT("%d.sft", levels), "config", settings);
        utter_model *model = open_valle(file, UTTER_PRECISION_AUTO);
        const spoken got = speak_whole(model, "Hi.", o);
        assert_true(rows_equal(got.codes, first_columns(all, levels)));
        assert_int_equal(got.samples.count, all.count * 320);
        if (levels == 4)
            assert_true(rows_equal(
                got.samples, run_files((codec_files){ &VOCOS_FAMILY, .paths = { valle_vocos() } },
                                       STEPS(STEP_DEQUANTISE, STEP_DECODE), got.codes)));
        utter_model_close(model);

        const char *converted = scratch_path("%d.gguf", levels);
        const utter_model_options how = { sizeof how, .precision = UTTER_PRECISION_F32,
                                          .parts = LIST(KEPT("codec=%s", valle_encodec()),
                                                        KEPT("vocoder=%s", valle_vocos())) };
        assert_ok(utter_convert(file, &how, converted));
        model = open_valle(converted, UTTER_PRECISION_AUTO);
        assert_int_equal(speak_whole(model, "Hi.", o).codes.width, levels);
        utter_model_close(model);
    }
}

static void without_a_voice_the_first_piece_gives_one(void **state)
{
    (void)state;
    utter_speak_options o =
        SPEAKING(.flags = UTTER_SPEAK_PHONEMES, .language = "de",
                 .settings = LIST(AR_GREEDY, "modality=nar-len", "max_steps=1", "max_duration=80"));
    /* The length that it predicts depends on the text. */
    for (const char *first = EXCELLENT; *first; first += strcspn(first, "ns") + 1) {
        const spoken alone = speak_whole(tiny, first, o);
        if (*alone.warnings) continue;
        const rows both = speak_whole(tiny, KEPT("%s\n" HELLO, first), o).codes;
        o.cloned = voice_of(alone.codes);
        const rows second = speak_whole(tiny, HELLO, o).codes;
        assert_int_equal(both.count, alone.codes.count + second.count);
        assert_memory_equal(both.codes + alone.codes.count * VALLE_LEVELS, second.codes,
                            second.count * VALLE_LEVELS * sizeof(int32_t));
        return;
    }
    fail_test("every text reached the limit");
}

static void long_phonemes_and_recordings_go_in_parts(void **state)
{
    (void)state;
    /* One piece of text, and several of IPA. */
    const char *numbers = "7777 7777 7777 7777 7777 7777 7777 7777 7777 7777 7777 7777 7777 7777.";
    const spoken got = speak_whole(
        old, numbers, SPEAKING(.seed = 1, .language = "ja", .settings = LIST("max_duration=1")));
    assert_in_range(got.codes.count, 2, 9);

    utter_stream *stream;
    clip sound = { 0 };
    const utter_speak_options o =
        SPEAKING(.cloned = voice_of(random_frames(1, 14)), .settings = LIST(SHORT, "max_steps=1"));
    assert_ok(utter_denoise(tiny, &o, &stream));
    assert_fails(utter_stream_write(stream, "a", 1), UTTER_EINVAL, "ended");
    assert_ok(read_stream(stream, 999, &sound));
    assert_int_equal(sound.count, 14 * 320);
    utter_stream_free(stream);
    free(sound.samples);
}

static void a_piece_with_no_frame_is_reported(void **state)
{
    (void)state;
    const tensor_set all = tiny_tensors("valle", "old");
    static float bias[VALLE_CODES + 1] = { [VALLE_STOP] = 100 };
    const checkpoint_tensor stops = {
        "classifiers.proj.0.bias", WEIGHT_F32, 1, { COUNT_OF(bias) }, bias
    };
    utter_model *model =
        open_valle(save_sft(tensors_joined(tensors_without(all, stops.name), one_tensor(stops)),
                            "mute.sft", "config", valle_settings("old")),
                   UTTER_PRECISION_AUTO);
    const spoken got = speak_whole(model, "Hello there.", SPEAKING(.seed = 1));
    assert_int_equal(got.codes.count, 0);
    assert_int_equal(count_of_words(got.warnings, "no sound for \"Hello there.\""), 1);
    utter_model_close(model);
}

static utter_status status_of(const utter_model *model, utter_speak_options o, bool denoises)
{
    utter_stream *stream;
    const utter_status status =
        denoises ? utter_denoise(model, &o, &stream) : utter_stream_open(model, &o, &stream);
    utter_stream_free(stream);
    return status;
}

static void what_a_model_or_mode_lacks_is_refused(void **state)
{
    (void)state;
    const utter_voice *voice = voice_of(random_frames(1, 2));
#define WITH(...) SPEAKING(.cloned = voice, .settings = LIST(__VA_ARGS__))
    assert_fails(status_of(tiny, WITH("modality=1"), false), UTTER_EINVAL, "ar+nar|nar-len");
    assert_fails(status_of(tiny, WITH("max_steps=3"), false), UTTER_EINVAL,
                 "max_steps is only for the modality nar-len");
    assert_fails(status_of(tiny, WITH("modality=nar-len", "length_penalty=1"), false), UTTER_EINVAL,
                 "length_penalty is only");
    assert_fails(status_of(tiny, WITH("task=ns"), false), UTTER_EINVAL,
                 "task is only for denoising");
    assert_fails(status_of(tiny, WITH("modality=ar+nar"), true), UTTER_EINVAL,
                 "needs the modality");
    assert_fails(status_of(tiny, WITH("input_prompt_length=1"), true), UTTER_EINVAL,
                 "only for speaking");
    assert_fails(status_of(tiny, SPEAKING(.seed = 1), true), UTTER_EINVAL, "no recording");
    assert_fails(status_of(old, WITH("modality=nar-len"), false), UTTER_EUNSUPPORTED,
                 "cannot predict a length");
    assert_fails(status_of(old, WITH(SHORT), true), UTTER_EUNSUPPORTED, "not taught to denoise");

    assert_ok(status_of(tiny, SPEAKING(.language = "DE-at"), false));
    assert_fails(status_of(old, SPEAKING(.language = "de"), false), UTTER_EUNSUPPORTED,
                 "one of en, ja");
    assert_string_equal(utter_model_language_at(tiny, 5), "ko");
    assert_null(utter_model_language_at(old, 2));
}

static int stop_at_the_levels(void *stages, const char *stage, uint64_t done, uint64_t total)
{
    assert_ok(buffer_printf(stages, "%s %d/%d, ", stage, (int)done, (int)total));
    return strcmp(stage, "levels") == 0;
}

static void progress_is_told_and_can_stop_it(void **state)
{
    (void)state;
    buffer stages = { 0 };
    const utter_speak_options o = SPEAKING(.seed = 1, .settings = LIST("max_duration=2"),
                                           .progress = stop_at_the_levels, .user = &stages);
    utter_stream *stream;
    assert_ok(utter_speak(old, "Hello.", &o, &stream));
    assert_fails(utter_stream_read(stream, (float[1]){ 0 }, 1, &(size_t){ 0 }), UTTER_ECANCELLED,
                 "cancelled");
    assert_string_equal(stages.data, "frames 0/0, frames 1/0, levels 1/8, ");
    utter_stream_free(stream);
    buffer_free(&stages);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_seed_gives_one_result_at_any_thread_count),
        cmocka_unit_test(the_sound_is_the_vocoder_s_of_the_codes),
        cmocka_unit_test(a_prompt_is_encodec_s_first_levels),
        cmocka_unit_test(a_prompt_runs_from_the_first_speech_to_the_last_pause_that_fits),
        cmocka_unit_test(a_long_voice_is_cut_for_speaking_only),
        cmocka_unit_test(a_model_makes_only_the_levels_of_its_range),
        cmocka_unit_test(without_a_voice_the_first_piece_gives_one),
        cmocka_unit_test(long_phonemes_and_recordings_go_in_parts),
        cmocka_unit_test(a_piece_with_no_frame_is_reported),
        cmocka_unit_test(what_a_model_or_mode_lacks_is_refused),
        cmocka_unit_test(progress_is_told_and_can_stop_it),
    };
    tiny = open_valle(tiny_valle("tiny"), UTTER_PRECISION_AUTO);
    old = open_valle(tiny_valle("old"), UTTER_PRECISION_AUTO);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(tiny);
    utter_model_close(old);
    return failed;
}
