/* Dia through the public interface: long scripts, batches, seeds and limits. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dia/tiny_dia.h"
#include "load/model.h"
#include "models/dia/model.h"

#define KETTLE "[S1] The kettle is on."
#define SHORT LIST("max_tokens=50")

#define EAGER_EOS 1.3f /* Pieces then end by themselves within seconds. */

static utter_model *model;

/* With a gain of 0, EOS never wins. */
static utter_model *open_with_eos(float gain, uint32_t threads)
{
    const tensor_set all = dia_tensors("tiny");
    float *eos = (float *)tensor_named(all, "logits_dense.weight")->values + 1024 * 64;
    for (int i = 0; i < 64; i++)
        eos[i] *= gain;
    utter_model *edited;
    assert_ok(try_open_dia(save_dia(all, "model.safetensors", "tiny"), dac_part("tiny"), threads,
                           UTTER_PRECISION_AUTO, &edited));
    return edited;
}

enum { PIECE_STEPS = 60, STEPS_AFTER_EOS = 14, STEP_LOGITS = 2 * 9 * 1028 };
static void (*real_copy)(backend *, void *, const void *, size_t, copy_direction);
static int steps;

static void copy_with_ends(backend *b, void *to, const void *from, size_t bytes, copy_direction way)
{
    real_copy(b, to, from, bytes, way);
    if (way == COPY_OUT && bytes == STEP_LOGITS * sizeof(float) &&
        ++steps % PIECE_STEPS == PIECE_STEPS - STEPS_AFTER_EOS)
        ((float *)to)[1024] = 1000;
}

/* Where random weights end a piece hangs on rounding, so here EOS wins at a fixed step of each. */
static utter_model *open_for_ends(void)
{
    utter_model *m = open_with_eos(0, 2);
    real_copy = m->backend->copy;
    m->backend->copy = copy_with_ends;
    steps = 0;
    return m;
}

static const char *dialogue(int turns)
{
    buffer text = { 0 };
    for (int i = 0; i < turns; i++)
        assert_ok(buffer_printf(&text, "[S1] Count the crates twice. [S2] I did. "));
    assert_ok(buffer_printf(&text, "[S1] Now fetch the lantern."));
    return keep_until_exit(text.data);
}

static void assert_same(spoken a, spoken b)
{
    assert_true(a.codes.count > 0);
    assert_true(rows_equal(a.codes, b.codes));
    assert_true(rows_equal(a.samples, b.samples));
    assert_string_equal(a.warnings, b.warnings);
}

static void batches_threads_and_parts_change_no_bit(void **state)
{
    (void)state;
    const char *text = dialogue(30);
    utter_voice *voice = dia_voice(model, 70);
    for (int cloned = 0; cloned < 2; cloned++) {
        const char *limit = cloned ? "max_tokens=130" : "max_tokens=70";
        utter_speak_options options =
            SPEAKING(.seed = 3, .cloned = cloned ? voice : NULL, .settings = LIST(limit));
        const spoken alone = speak_whole(model, text, options);
        assert_true(alone.codes.count > 100);
        assert_same(alone, speak_in_parts(model, text, options, 7, 333));

        options.flags = UTTER_SPEAK_PATIENT;
        assert_same(alone, speak_in_parts(model, text, options, 100, 50000));
        utter_model *other = open_with_eos(EAGER_EOS, cloned ? 1 : 3);
        options.settings = LIST(limit, cloned ? "batch_size=8" : "batch_size=2");
        assert_same(alone, speak_whole(other, text, options));
        utter_model_close(other);
    }
    utter_voice_free(voice);
}

static void a_seed_holds_after_and_beside_other_requests(void **state)
{
    (void)state;
    const utter_speak_options options = SPEAKING(.seed = 7, .settings = SHORT);
    const spoken first = speak_whole(model, KETTLE, options);
    speak_whole(model, dialogue(3), options);
    assert_same(first, speak_whole(model, KETTLE, options));

    utter_stream *beside;
    assert_ok(utter_speak(model, dialogue(20), &options, &beside));
    assert_ok(utter_stream_read(beside, &(float){ 0 }, 1, &(size_t){ 0 }));
    assert_same(first, speak_whole(model, KETTLE, options));
    utter_stream_free(beside);

    const spoken other = speak_whole(model, KETTLE, SPEAKING(.seed = 8, .settings = SHORT));
    assert_false(rows_equal(first.codes, other.codes));
}

enum { FRAME = 9 * sizeof(int32_t) };

/* Speaks one raw piece after a prompt, and appends its codes. It must end by itself. */
static void speak_sequel(const utter_model *m, const char *spoken_text, buffer prompt,
                         const char *text, buffer *codes)
{
    const utter_voice voice = {
        model->family,
        { (char *)spoken_text, strlen(spoken_text), 0 },
        prompt,
        .codebooks = 9,
    };
    const spoken more =
        speak_whole(m, text,
                    SPEAKING(.flags = UTTER_SPEAK_RAW, .cloned = prompt.size ? &voice : NULL,
                             .settings = LIST("temperature=0")));
    assert_null(strstr(more.warnings, "limit"));
    assert_ok(buffer_append(codes, more.codes.codes, more.codes.count * FRAME));
}

#define RULE "\n\n* * *\n\n"
#define TITLE "Chapter the first"
#define FIRST "The ferry left the harbor a little after sunrise."
#define CUE "Nobody on the deck spoke. [S2] (laughs)"
#define SECOND "[S2] A woman in a yellow coat poured some coffee from a flask."

/* A title is too little of a voice, and a laugh is none. No tag repeats the one before it. */
static void pieces_join_the_prompt_until_it_has_both_speakers(void **state)
{
    (void)state;
    utter_model *m = open_for_ends();
    const spoken got =
        speak_whole(m, TITLE RULE FIRST RULE CUE RULE SECOND RULE "[S1] Then fog." RULE "Or not.",
                    SPEAKING(.settings = LIST("temperature=0", "max_tokens=3072")));
    buffer want = { 0 }, prompt = { 0 };
    speak_sequel(m, "", prompt, "[S1] " TITLE " [S2]", &prompt);
    speak_sequel(m, "[S1] " TITLE " ", prompt, FIRST " [S2]", &prompt);
    const size_t first = prompt.size;
    assert_ok(buffer_append(&want, prompt.data, first));
    speak_sequel(m, "[S1] " TITLE " " FIRST " ", prompt, CUE " [S1]", &want);
    speak_sequel(m, "[S1] " TITLE " " FIRST " ", prompt, SECOND " [S1]", &prompt);
    assert_ok(buffer_append(&want, prompt.data + first, prompt.size - first));
    speak_sequel(m, "[S1] " TITLE " " FIRST " " SECOND " ", prompt, "[S1] Then fog. [S2]", &want);
    speak_sequel(m, "[S1] " TITLE " " FIRST " " SECOND " ", prompt, "[S1] Or not. [S2]", &want);
    assert_true(rows_equal((rows){ { (float *)want.data }, want.size / FRAME, 9 }, got.codes));
    assert_string_equal(got.warnings, "");
    buffer_free(&want);
    buffer_free(&prompt);
    utter_model_close(m);
}

/* However few its words are, so that its pieces can all run at once. */
static void a_cloned_voice_prompts_its_speaker_unchanged(void **state)
{
    (void)state;
    utter_voice *voice = dia_voice(model, 12);
    const utter_speak_options options =
        SPEAKING(.cloned = voice, .settings = LIST("temperature=0"));
    utter_model *m = open_for_ends();
    const spoken got = speak_whole(m, TITLE RULE TITLE, options);
    utter_model_close(m);
    assert_string_equal(got.warnings, "");
    const size_t half = got.codes.count / 2 * FRAME;
    assert_int_equal(got.codes.count % 2, 0);
    assert_memory_equal(got.codes.codes, (const char *)got.codes.codes + half, half);
    utter_voice_free(voice);
}

static void missing_tags_are_added_unless_raw(void **state)
{
    (void)state;
    utter_speak_options options = SPEAKING(.seed = 1, .settings = SHORT);
    const rows added = speak_whole(model, "Un café, 音声.", options).codes;
    assert_true(rows_equal(added, speak_whole(model, "Un café, 音声. [S2]", options).codes));
    const rows answered = speak_whole(model, "[S1] Tea? [S2] Yes.", options).codes;
    options.flags = UTTER_SPEAK_RAW;
    assert_true(
        rows_equal(answered, speak_whole(model, "[S1] Tea? [S2] Yes. [S1]", options).codes));
    assert_true(rows_equal(added, speak_whole(model, "[S1] Un café, 音声. [S2]", options).codes));
    assert_false(rows_equal(added, speak_whole(model, "[S1] Un café, 音声.", options).codes));
    assert_false(rows_equal(added, speak_whole(model, "Un café, 音声.", options).codes));
    assert_false(rows_equal(added, speak_whole(model, "[S1] Un cafè, 音声. [S2]", options).codes));
}

static int warnings_of_shortness(const char *text, utter_speak_options options)
{
    options.settings = LIST("max_tokens=30");
    return count_of_words(speak_in_parts(model, text, options, 5, 4096).warnings, "under 5 s");
}

static void a_short_script_with_no_voice_gets_a_warning(void **state)
{
    (void)state;
    utter_voice *voice = dia_voice(model, 12);
    assert_int_equal(warnings_of_shortness(KETTLE, SPEAKING()), 1);
    assert_int_equal(warnings_of_shortness(KETTLE, SPEAKING(.flags = UTTER_SPEAK_RAW)), 1);
    assert_int_equal(warnings_of_shortness(TITLE RULE FIRST, SPEAKING()), 1);
    assert_int_equal(warnings_of_shortness(KETTLE, SPEAKING(.cloned = voice)), 0);
    assert_int_equal(warnings_of_shortness(FIRST " " SECOND, SPEAKING()), 0);
    assert_int_equal(warnings_of_shortness(TITLE RULE FIRST RULE SECOND RULE TITLE, SPEAKING()), 0);
    utter_voice_free(voice);
}

static void every_piece_that_reaches_its_limit_is_reported(void **state)
{
    (void)state;
    utter_model *endless = open_with_eos(0, 2);
    const spoken cut = speak_whole(endless, dialogue(12), SPEAKING(.seed = 1, .settings = SHORT));
    const int pieces = count_of_words(cut.warnings, "reached its length limit");
    assert_in_range(pieces, 2, 5);
    assert_int_equal(cut.codes.count, pieces * (50 - 16));
    assert_non_null(strstr(cut.warnings, "\"Count the crates twice....\""));

    /* What was cut short cannot be a prompt. */
    assert_int_equal(count_of_words(cut.warnings, "the voice of [S1] could not be kept"), 1);
    assert_int_equal(count_of_words(cut.warnings, "the voice of [S2] could not be kept"), 1);

    /* With no max_tokens the text sets the limit, and for raw text the model. */
    const spoken paced = speak_whole(endless, "Hi.", SPEAKING(.seed = 1));
    assert_in_range(paced.samples.count, 3 * 44100, 5 * 44100);
    assert_int_equal(count_of_words(paced.warnings, "\"Hi.\" reached"), 1);
    const spoken raw = speak_whole(endless, "Hi.", SPEAKING(.seed = 1, .flags = UTTER_SPEAK_RAW));
    assert_int_equal(raw.codes.count, 3056);
    assert_int_equal(count_of_words(raw.warnings, "at 35.5 s"), 1);
    assert_null(strstr(raw.warnings, "max_tokens"));
    utter_model_close(endless);
}

static void a_piece_with_no_sound_is_reported(void **state)
{
    (void)state;
    int mute = 0;
    for (int sign = -1; sign <= 1; sign += 2) { /* One of the two makes EOS win at once. */
        utter_model *hasty = open_with_eos(1000.0f * (float)sign, 2);
        const spoken got = speak_whole(hasty, KETTLE, SPEAKING(.seed = 1, .settings = SHORT));
        assert_int_equal(count_of_words(got.warnings, "made no sound for \"The kettle is on.\""),
                         got.codes.count == 0);
        assert_true(got.samples.count > 0);
        mute += got.codes.count == 0;
        utter_model_close(hasty);
    }
    assert_int_equal(mute, 1);
    const spoken only_tags = speak_whole(model, "[S1] [S2]", SPEAKING(.seed = 1));
    assert_int_equal(only_tags.samples.count, 4410);
    assert_int_equal(count_of_words(only_tags.warnings, "no words to speak"), 1);
    assert_null(strstr(only_tags.warnings, "made no sound"));
}

/* A frame's samples need the 10 frames after it. */
static void sound_starts_before_the_piece_is_made(void **state)
{
    (void)state;
    utter_model *endless = open_with_eos(0, 2);
    utter_stream *stream;
    assert_ok(utter_speak(endless, KETTLE, &SPEAKING(.seed = 1), &stream));
    assert_ok(utter_stream_read(stream, (float[512]){ 0 }, 512, &(size_t){ 0 }));
    const dia_network *n = &((const dia *)endless->speech)->network;
    assert_in_range(scheduler_steps(n->scheduler) - n->checkpoint.config.longest_delay, 10, 16);
    utter_stream_free(stream);
    utter_model_close(endless);
}

static void a_cancelled_stream_saves_no_codes(void **state)
{
    (void)state;
    const utter_speak_options options =
        SPEAKING(.seed = 1, .codes_file = scratch_path("early.npy"));
    utter_stream *stream;
    assert_ok(utter_speak(model, dialogue(20), &options, &stream));
    assert_ok(utter_stream_read(stream, &(float){ 0 }, 1, &(size_t){ 0 }));
    utter_stream_cancel(stream);
    assert_fails(utter_stream_read(stream, &(float){ 0 }, 1, &(size_t){ 0 }), UTTER_ECANCELLED, "");
    utter_stream_free(stream);
    assert_int_not_equal(access(options.codes_file, F_OK), 0);
}

static void speed_changes_the_length_and_not_the_codes(void **state)
{
    (void)state;
    utter_model *endless = open_with_eos(0, 2);
    utter_speak_options options = SPEAKING(.seed = 1, .settings = LIST("max_tokens=200"));
    const spoken usual = speak_whole(endless, KETTLE, options);
    for (int octave = -1; octave <= 1; octave += 2) {
        options.speed = ldexpf(1, octave);
        const spoken changed = speak_whole(endless, KETTLE, options);
        assert_true(rows_equal(usual.codes, changed.codes));
        const double ratio = (double)usual.samples.count / (double)changed.samples.count;
        assert_true(fabs(ratio / options.speed - 1) < 0.03);
        assert_same(changed, speak_in_parts(endless, KETTLE, options, 5, 77));
    }
    utter_model_close(endless);
}

static void without_guidance_one_row_gives_the_same(void **state)
{
    (void)state;
    utter_voice *voice = dia_voice(model, 12);
    utter_speak_options options =
        SPEAKING(.seed = 2, .cloned = voice, .settings = LIST("max_tokens=60", "cfg_scale=0"));
    const spoken one_row = speak_whole(model, KETTLE, options);
    options.settings = LIST("max_tokens=60", "cfg_scale=1e-30");
    assert_same(one_row, speak_whole(model, KETTLE, options));
    utter_voice_free(voice);
}

static utter_status try_speaking(const char *text, utter_speak_options options)
{
    utter_stream *stream;
    TRY(utter_speak(model, text, &options, &stream));
    const utter_status status = utter_stream_read(stream, &(float){ 0 }, 1, &(size_t){ 0 });
    utter_stream_free(stream);
    return status;
}

static void wrong_requests_are_refused(void **state)
{
    (void)state;
    char text[1030] = "[S1]";
    memset(text + 4, 'a', 1023);
    const utter_speak_options raw = SPEAKING(.flags = UTTER_SPEAK_RAW, .settings = SHORT);
    assert_ok(try_speaking(text, raw));
    text[1027] = 'a';
    assert_fails(try_speaking(text, raw), UTTER_ELIMIT, "at most 1024 bytes");

    utter_voice *voice = dia_voice(model, 40);
    assert_ok(try_speaking(KETTLE, SPEAKING(.cloned = voice, .settings = LIST("max_tokens=57"))));
    assert_fails(try_speaking(KETTLE, SPEAKING(.cloned = voice, .settings = LIST("max_tokens=56"))),
                 UTTER_EINVAL, "at least 57");
    assert_fails(try_speaking(KETTLE, SPEAKING(.cloned = voice, .voice = "0")), UTTER_EINVAL,
                 "give one");
    utter_voice_free(voice);

    assert_fails(try_speaking(" \n", SPEAKING(.seed = 1)), UTTER_EEMPTY, "");
    assert_fails(try_speaking("həlˈoʊ", SPEAKING(.flags = UTTER_SPEAK_PHONEMES)),
                 UTTER_EUNSUPPORTED, "phonemes");
    assert_fails(try_speaking(KETTLE, SPEAKING(.codes_file = scratch_path("codes.wav"))),
                 UTTER_EINVAL, ".npy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_threads_and_parts_change_no_bit),
        cmocka_unit_test(a_seed_holds_after_and_beside_other_requests),
        cmocka_unit_test(pieces_join_the_prompt_until_it_has_both_speakers),
        cmocka_unit_test(a_cloned_voice_prompts_its_speaker_unchanged),
        cmocka_unit_test(missing_tags_are_added_unless_raw),
        cmocka_unit_test(a_short_script_with_no_voice_gets_a_warning),
        cmocka_unit_test(every_piece_that_reaches_its_limit_is_reported),
        cmocka_unit_test(a_piece_with_no_sound_is_reported),
        cmocka_unit_test(sound_starts_before_the_piece_is_made),
        cmocka_unit_test(a_cancelled_stream_saves_no_codes),
        cmocka_unit_test(speed_changes_the_length_and_not_the_codes),
        cmocka_unit_test(without_guidance_one_row_gives_the_same),
        cmocka_unit_test(wrong_requests_are_refused),
    };
    model = open_with_eos(EAGER_EOS, 2);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failures;
}
