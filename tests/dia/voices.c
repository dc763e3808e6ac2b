/* Cloned voices, and their files. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dia/tiny_dia.h"
#include "load/model.h"
#include "support/ggml_writer.h"
#include "support/tiny_voice.h"

#define SAMPLE TESTS_DIR "/data/dia/hello.v1.voice"

static utter_model *model;

static void assert_is_the_reference_voice(const char *const *paths, const char *text)
{
    utter_voice *voice;
    assert_ok(utter_voice_open(model, paths, text, &voice));
    assert_string_equal(voice->text.data, TRANSCRIPT);
    const rows got = { { (float *)voice->codes.data }, voice->codes.size / sizeof(int32_t[9]), 9 };
    assert_true(rows_equal(codes_of(reference_stage("dac", "tiny", "codes4")), got));
    utter_voice_free(voice);
}

static utter_status status_of(const char *path, const char *text)
{
    utter_voice *voice;
    const utter_status status = utter_voice_open(model, LIST(path), text, &voice);
    assert_true((status == UTTER_OK) == (voice != NULL));
    utter_voice_free(voice);
    return status;
}

static rows tone(double seconds, int rate, int channels)
{
    const size_t count = (size_t)(seconds * rate);
    float *samples = kept_rows(count, channels);
    for (size_t i = 0; i < count; i++) /* in the last channel only */
        samples[(i + 1) * channels - 1] = (float)(0.5 * sin(2 * M_PI * 440 * (double)i / rate));
    return (rows){ { samples }, count, channels };
}

static void recordings_are_joined_and_saved(void **state)
{
    (void)state;
    const rows all = dia_clip(model, 12);
    save_audio("whole.wav", all, 44100);
    save_audio("début.WAV", first_rows(all, 1000), 44100);
    save_audio("end.wav", (rows){ { all.values + 1000 }, all.count - 1000, 1 }, 44100);
    assert_is_the_reference_voice(LIST("whole.wav"), TRANSCRIPT);
    assert_is_the_reference_voice(LIST("début.WAV", "end.wav"), TRANSCRIPT);

    utter_voice *voice = dia_voice(model, 12);
    assert_ok(utter_voice_save(voice, "saved.wav"));
    assert_fails(utter_voice_save(voice, "no/folder.voice"), UTTER_EIO, "no/folder.voice");
    utter_voice_free(voice);
    assert_is_the_reference_voice(LIST("saved.wav"), NULL);
}

static void format_version_1_still_opens(void **state)
{
    (void)state;
    assert_is_the_reference_voice(LIST(SAMPLE), NULL);
}

static void a_stereo_clip_at_another_rate_is_conformed(void **state)
{
    (void)state;
    save_audio("stereo.wav", tone(1, 48000, 2), 48000);
    utter_voice *voice;
    assert_ok(utter_voice_open(model, LIST("stereo.wav"), "Ah.", &voice));
    assert_int_equal(voice->codes.size / sizeof(int32_t[9]), DIV_UP(44100, 512));
    utter_voice_free(voice);
}

static void the_longest_clip_leaves_room_to_speak(void **state)
{
    (void)state;
    const size_t most = model->speech->longest_clip;
    const rows sound = tone(50, 44100, 1);
    save_audio("long.wav", sound, 44100);
    assert_fails(status_of("long.wav", "Ah."), UTTER_ELIMIT,
                 "is 50.0 s long, and this model takes at most 25.0 s");
    utter_voice *voice;
    assert_fails(utter_voice_from_samples(model, sound.values, most + 1, 44100, "Ah.", &voice),
                 UTTER_ELIMIT, "25.1 s long");

    char text[1000] = "[S1] ";
    memset(text + 5, 'a', 985);
    assert_ok(utter_voice_from_samples(model, sound.values, most, 44100, text, &voice));
    const char *script = "[S1] This is more than the room that the transcript leaves.";
    assert_true(
        speak_whole(model, script,
                    SPEAKING(.seed = 1, .cloned = voice, .settings = LIST("max_tokens=2180")))
            .codes.count > 0);
    utter_voice_free(voice);
    text[990] = 'a';
    assert_fails(utter_voice_from_samples(model, sound.values, 99, 44100, text, &voice),
                 UTTER_ELIMIT, "988 bytes");
}

static void useless_recordings_and_texts_are_refused(void **state)
{
    (void)state;
    const rows sound = tone(0.1, 44100, 1);
    save_audio("tone.wav", sound, 44100);
    for (const char *const *blank = LIST("", " \n", "[S1]"); *blank; blank++)
        assert_fails(status_of("tone.wav", *blank), UTTER_EINVAL, "--voice-text");
    assert_fails(status_of("tone.wav", NULL), UTTER_EINVAL, "--voice-text");
    assert_fails(status_of("tone.wav", "caf\xE9"), UTTER_EFORMAT, "in the voice's text");
    assert_fails(status_of("absent.wav", "Ah."), UTTER_ENOTFOUND, "absent.wav");
    assert_fails(status_of(SAMPLE, "Ah."), UTTER_EINVAL, "saved voice");
    assert_fails(status_of(TESTS_DIR "/data/dia/small.v1.gguf", NULL), UTTER_EFORMAT,
                 "not a saved voice");
    save_audio("silent.wav", (rows){ { kept_rows(999, 1) }, 999, 1 }, 44100);
    assert_fails(status_of("silent.wav", "Ah."), UTTER_EEMPTY, "silent");

    utter_voice *voice;
    assert_fails(utter_voice_from_samples(model, with_float(sound, 5, 0, NAN).values, 99, 44100,
                                          "Ah.", &voice),
                 UTTER_EFORMAT, "NaN");
    assert_fails(utter_voice_from_samples(model, sound.values, 0, 44100, "Ah.", &voice),
                 UTTER_EEMPTY, "");
    assert_fails(utter_voice_from_samples(model, sound.values, 99, 0, "Ah.", &voice), UTTER_EINVAL,
                 "rate");
}

static void a_voice_suits_only_its_own_kind_of_model(void **state)
{
    (void)state;
    utter_voice *voice = dia_voice(model, 12), *other;
    utter_stream *stream;
    utter_model *small = open_dia("small", 1, UTTER_PRECISION_F32);
    assert_fails(utter_stream_open(small, &SPEAKING(.cloned = voice), &stream), UTTER_EFORMAT,
                 "do not fit");
    utter_model *piper = open_model(tiny_voice("medium"), 1, UTTER_PRECISION_F32);
    assert_fails(utter_stream_open(piper, &SPEAKING(.cloned = voice), &stream), UTTER_EUNSUPPORTED,
                 "do not clone");
    assert_fails(utter_voice_open(piper, LIST(SAMPLE), NULL, &other), UTTER_EUNSUPPORTED,
                 "do not clone");
    assert_fails(utter_stream_open(piper, &SPEAKING(.codes_file = "a.npy"), &stream),
                 UTTER_EUNSUPPORTED, "no codes");
    utter_model_close(piper);
    utter_model_close(small);
    utter_voice_free(voice);

    ggml_key keys[] = { { "utter.voice_version", .number = 1 },
                        { "voice.family", .text = "tortoise" } };
    ggml_save("other.voice", keys, COUNT_OF(keys), NULL, 0, false);
    assert_fails(status_of("other.voice", NULL), UTTER_EUNSUPPORTED, "for tortoise models");
    keys[0].number = 3;
    ggml_save("other.voice", keys, COUNT_OF(keys), NULL, 0, false);
    assert_fails(status_of("other.voice", NULL), UTTER_EUNSUPPORTED, "later utter");
}

static void damage_gives_an_error_or_a_voice_that_speaks(void **state)
{
    (void)state;
    buffer bytes = read_file(SAMPLE);
    for (size_t at = 0; at < bytes.size; at++) {
        write_file("damaged.voice", bytes.data, at);
        if (at + 32 < bytes.size) assert_int_not_equal(status_of("damaged.voice", NULL), UTTER_OK);

        bytes.data[at] ^= (char)0x84;
        write_file("damaged.voice", bytes.data, bytes.size);
        bytes.data[at] ^= (char)0x84;
        utter_voice *voice;
        utter_stream *stream = NULL;
        const char *const *settings = LIST("max_tokens=30");
        if (utter_voice_open(model, LIST("damaged.voice"), NULL, &voice) == UTTER_OK &&
            utter_speak(model, "Hi.", &SPEAKING(.cloned = voice, .settings = settings), &stream) ==
                UTTER_OK)
            assert_ok(utter_stream_read(stream, &(float){ 0 }, 1, &(size_t){ 0 }));
        else
            assert_non_null(strstr(utter_last_error(), "; "));
        utter_stream_free(stream);
        utter_voice_free(voice);
    }
    buffer_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recordings_are_joined_and_saved),
        cmocka_unit_test(format_version_1_still_opens),
        cmocka_unit_test(a_stereo_clip_at_another_rate_is_conformed),
        cmocka_unit_test(the_longest_clip_leaves_room_to_speak),
        cmocka_unit_test(useless_recordings_and_texts_are_refused),
        cmocka_unit_test(a_voice_suits_only_its_own_kind_of_model),
        cmocka_unit_test(damage_gives_an_error_or_a_voice_that_speaks),
    };
    model = open_dia("tiny", 2, UTTER_PRECISION_AUTO);
    const int failures = cmocka_run_group_tests(tests, enter_fresh_folder, NULL);
    utter_model_close(model);
    return failures;
}
