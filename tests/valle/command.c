/* VALL-E from the shell. */
#include <stdlib.h>
#include <string.h>

#include "cli/shell.h"
#include "valle/tiny_valle.h"

#define SAY "utter say $OLD --seed 1 --set max_duration=5 "

/* A tone, the same in each channel. */
static void record(const char *path, uint32_t rate, uint32_t channels, double seconds)
{
    const size_t count = (size_t)(rate * seconds);
    float *samples = kept_rows(count, (int)channels);
    for (size_t i = 0; i < count * channels; i++) {
        const size_t frame = i / channels;
        samples[i] = 0.5f * (float)sin(2 * M_PI * 220 * (double)frame / rate);
    }
    const utter_writer_options options = { sizeof options, .channels = channels };
    utter_writer *writer;
    assert_ok(utter_writer_open_file(path, rate, &options, &writer));
    assert_ok(utter_writer_write(writer, samples, count));
    assert_ok(utter_writer_finish(writer));
    utter_writer_free(writer);
}

static void any_recording_or_none_gives_a_voice(void **state)
{
    (void)state;
    record("mono.wav", 48000, 1, 0.2);
    record("stereo.WAV", 48000, 2, 0.2);
    run_ok(SAY "Hello. -o none.wav && " SAY
               "--voice mono.wav Hello. -o a.wav --codes a.npy && ! cmp none.wav a.wav");
    assert_int_equal(load_codes("a.npy").width, VALLE_LEVELS);
    run_ok(SAY "--voice stereo.WAV Hello. -o b.wav && cmp a.wav b.wav");
    run_ok("utter voice $OLD mono.wav -o me.voice && " SAY
           "--voice me.voice Hello. -o c.wav && cmp a.wav c.wav");
    run_ok(SAY "--voice me.voice -l ja こんにちは -o d.wav");

    record("long.wav", 8000, 1, 31);
    assert_one_line(run(SAY "--voice long.wav Hello. -o e.wav"), 1, "at most 30.0 s");
    assert_one_line(run(SAY "--language xx Hello. -o e.wav"), 1, "one of en, ja");
    assert_one_line(run(SAY "--set modality=fast Hello. -o e.wav"), 2, "ar+nar|nar-len");
    run_ok("test ! -e e.wav");
}

/* The hub is offline, so each run that wants Whisper says so, and goes on. */
static void only_prose_for_a_file_is_verified_unasked(void **state)
{
    (void)state;
    static const struct {
        const char *options;
        bool wants_whisper;
    } cases[] = { { "-o a.wav", true },
                  { "--verify > a.wav --format wav", true },
                  { "-o a.wav --raw --verify", true },
                  { "-o a.wav --no-verify", false },
                  { "-o a.wav --raw", false },
                  { "-o a.wav --phonemes", false },
                  { "| cat > a.wav", false } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const process *p = run_ok(SAY "Hello. %s && test -s a.wav && rm a.wav", cases[i].options);
        assert_int_equal(strstr(buffer_text(&p->errors), "not be checked by ear") != NULL,
                         cases[i].wants_whisper);
    }
    assert_one_line(run(SAY "Hello. -o a.wav --listen-with absent.gguf"), 1, "absent.gguf");
    assert_one_line(run(SAY "Hello. -o a.wav --verify --phonemes"), 2, "leave one out");
}

static void it_transcribes_and_denoises(void **state)
{
    (void)state;
    record("clip.wav", 24000, 1, 0.2);
    const process *p = run_ok("utter transcribe $OLD clip.wav");
    assert_true(p->output.size > 1 && p->output.data[p->output.size - 1] == '\n');
    run_ok("utter denoise $TINY clip.wav --set max_steps=2 -o clean.wav");
    assert_int_equal(bytes_in_file("clean.wav"), bytes_in_file("clip.wav"));

    assert_one_line(run("utter denoise $OLD clip.wav -o b.wav"), 1, "not taught to denoise");
    assert_one_line(run("utter denoise $OLD clip.wav -o clip.wav"), 2, "would replace");
    assert_one_line(run("utter transcribe $OLD clip.wav clip.wav"), 2, "one recording");
    assert_one_line(run("utter transcribe $OLD clip.wav --translate"), 2, "only phonemes");
}

static void it_is_found_by_name_and_in_a_copy_of_its_repository(void **state)
{
    (void)state;
    assert_one_line(run("utter say -m vall-e Hello. -o a.wav"), 1, "HF_HUB_OFFLINE");
    const process *p = run_ok(
        "f=copy/models/ckpt/ar+nar-len-llama-8/ckpt && mkdir -p $f && cp '%s' $f/fp32.sft && "
        "utter models $OLD -m copy",
        tiny_valle("old"));
    assert_contains(&p->output, "language     en, ja\n");
    assert_contains(&p->output, "modality=ar+nar|nar-len");
    assert_one_line(run("mkdir empty && utter say -m empty Hello. -o a.wav"), 1, "holds no model");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(any_recording_or_none_gives_a_voice),
        shell_test(only_prose_for_a_file_is_verified_unasked),
        shell_test(it_transcribes_and_denoises),
        shell_test(it_is_found_by_name_and_in_a_copy_of_its_repository),
    };
    const char *parts = KEPT("--part codec=%s --part vocoder=%s", valle_encodec(), valle_vocos());
    setenv("OLD", KEPT("-m %s %s", tiny_valle("old"), parts), 1);
    setenv("TINY", KEPT("-m %s %s", tiny_valle("tiny"), parts), 1);
    setenv("UTTER_CACHE", "off", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
