/* utter say and bench, when all goes well. */
#include <math.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "cli/measures.h"
#include "cli/shell.h"
#include "cli/voices.h"

#define SAY "utter say -m \"$MEDIUM\" --seed 7 "
#define TEXT "'Up. Marmalade.' "

static double seconds_in(const char *path)
{
    const decoded audio = decode_file(path);
    free(audio.samples);
    return (double)audio.count / audio.rate;
}

static void every_format_reaches_a_file_and_a_pipe(void **state)
{
    (void)state;
    static const struct {
        const char *name, *magic;
    } formats[] = { { "wav", "RIFF" }, { "flac", "fLaC" }, { "mp3", "\xFF" }, { "opus", "OggS" } };
    const process *p = run_ok(SAY TEXT "-o want.wav");
    assert_int_equal(p->output.size + p->errors.size, 0);
    const double want = seconds_in("want.wav");
    assert_true(want > 0.3);

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *name = formats[i].name, *file = scratch_path("file.%s", name);
        run_ok(SAY TEXT "-o '%s'", file);
        assert_true(fabs(seconds_in(file) - want) < 0.001);

        p = run_ok(SAY TEXT "--format %s", name);
        assert_memory_equal(p->output.data, formats[i].magic, strlen(formats[i].magic));
        write_file("piped", p->output.data, p->output.size);
        assert_true(fabs(seconds_in("piped") - want) < 0.1);
    }
}

static void wav_and_pcm_hold_the_same_samples_everywhere(void **state)
{
    (void)state;
    run_ok(SAY TEXT "-o a.PCM && test -s a.PCM");
    run_ok(SAY TEXT "-o a.wav && tail -c +45 a.wav | cmp - a.PCM");
    run_ok(SAY TEXT "--format pcm -o - | cmp - a.PCM");
    run_ok(SAY TEXT "-o /dev/stdout > b.wav && tail -c +45 b.wav | cmp - a.PCM");
    run_ok("mkfifo fifo.raw && { " SAY TEXT "-o fifo.raw & cmp fifo.raw a.PCM; } && wait $!");
    const process *p = run_ok(SAY TEXT);
    assert_memory_equal(p->output.data + 4, "\xFF\xFF\xFF\xFF", 4);
    assert_memory_equal(p->output.data + 36, "data\xFF\xFF\xFF\xFF", 8);
}

static void rate_and_sample_format_are_obeyed(void **state)
{
    (void)state;
    run_ok(SAY TEXT "-o a.wav && " SAY TEXT "--rate 44100 --sample-format f32 -o b.wav");
    const decoded floats = decode_file("b.wav");
    assert_int_equal(floats.rate, 44100);
    assert_int_equal(floats.format, SF_FORMAT_WAV | SF_FORMAT_FLOAT);
    assert_true(fabs(seconds_in("a.wav") - seconds_in("b.wav")) < 0.001);
    free(floats.samples);
}

static void text_is_the_same_from_every_source(void **state)
{
    (void)state;
    static const char saved[] = "\xEF\xBB\xBFLeft. Right.\r\n";
    write_file("saved.txt", saved, sizeof saved - 1);
    run_ok(SAY "'Left. Right.' > want");
    run_ok(SAY "Left. '' Right. | cmp - want");
    run_ok(SAY "-f saved.txt | cmp - want");
    run_ok(SAY "-f - < saved.txt | cmp - want");
    run_ok("echo 'Left. Right.' | " SAY "| cmp - want");

    /* The first block of 4096 bytes ends inside a word. */
    run_ok("printf '%%4094sLeft. Right.' '' > long.txt && " SAY "-f long.txt | cmp - want");
}

static void stdin_is_spoken_as_it_arrives(void **state)
{
    (void)state;
    const size_t first = run_ok(SAY "--format pcm 'The kettle is on.'")->output.size;
    run_ok(SAY "--format pcm 'The kettle is on. Fetch the cups.' > want");

    process *p = start("exec " SAY "--format pcm");
    require(write(p->in, "The kettle is on.\n", 18) == 18);
    await_output(p, first); /* All of it, while stdin is still open. */
    require(write(p->in, "Fetch the cups.", 15) == 15);
    succeeded(finish(without_input(p)));
    write_file("got", p->output.data, p->output.size);
    run_ok("cmp got want");
}

static void a_finished_sentence_is_spoken_in_a_lull(void **state)
{
    (void)state;
    const size_t first = run_ok(SAY "--format pcm 'Let me check.'")->output.size;
    run_ok(SAY "--format pcm 'Let me check. Done.' > want");

    process *p = start("exec " SAY "--format pcm");
    type_text(p->in, "Let me check. ");
    await_output(p, first);
    type_text(p->in, "Done.");
    succeeded(finish(without_input(p)));
    write_file("got", p->output.data, p->output.size);
    run_ok("cmp got want");
}

static void a_seed_gives_the_same_bytes_on_any_threads(void **state)
{
    (void)state;
    for (int threads = 1; threads <= 3; threads++)
        run_ok("utter say -m \"$HIGH\" --seed 0 --sample-format f32 --threads %d -o %d.wav " TEXT,
               threads, threads);
    run_ok("cmp 1.wav 2.wav && cmp 1.wav 3.wav");
}

static void each_speech_option_changes_the_sound(void **state)
{
    (void)state;
    static const char *const options[] = {
        "--seed 8", "--speed 2", "--raw", "--phonemes", "--voice 1", "--set noise_scale=0",
    };
#define SPEAKERS "utter say -m \"$SPEAKERS\" --seed 7 'oh! no.' "
    run_ok(SPEAKERS "-o plain.wav && " SPEAKERS "--device cpu -q -o a.wav && cmp a.wav plain.wav");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        run_ok(SPEAKERS "%s -o a.wav && ! cmp a.wav plain.wav", options[i]);
}

static void paths_need_not_be_ascii(void **state)
{
    (void)state;
    run_ok("mkdir -p 'voix été/音声' && " SAY "Hello. -o want.wav && cd 'voix été' && "
           "cp \"$MEDIUM\" 声.onnx && cp \"$MEDIUM.json\" 設定 && echo Hello. > 文.txt");
    run_ok("utter say -m 'voix été/声.onnx' --part 'config=voix été/設定' --seed 7 "
           "-f 'voix été/文.txt' -o 'voix été/音声/ö.wav' && cmp want.wav 'voix été/音声/ö.wav'");
    assert_one_line(run(SAY "Hello. -o 'voix été/無/a.wav'"), 1, "voix été/無/a.wav");
}

static void json_describes_the_run(void **state)
{
    (void)state;
    run_ok("cp \"$MEDIUM\" 'a\"\\é.onnx' && cp \"$MEDIUM.json\" 'a\"\\é.onnx.json'");
    const process *p = run_ok("UTTER_CPU=generic utter say -m 'a\"\\é.onnx' Hello. -o a.wav --json "
                              "--threads 3 --precision f32 --seed 18446744073709551615");
    assert_contains(&p->errors, "\"seed\":18446744073709551615,");
    json_t *m = parse_measures(p);
    assert_int_equal(json_object_size(m), 16);
    assert_true(number(m, "warnings") == 0);
    assert_true(number(m, "remade") == 0);
    assert_string_equal(string(m, "model"), "a\"\\é.onnx");
    assert_string_equal(string(m, "precision"), "f32");
    assert_string_equal(string(m, "cpu"), "generic");
    assert_int_equal(number(m, "threads"), 3);

    const decoded audio = decode_file("a.wav");
    assert_int_equal(number(m, "sample_rate"), audio.rate);
    assert_int_equal(number(m, "samples"), audio.count);
    assert_true(fabs(number(m, "audio_seconds") - seconds_in("a.wav")) < 1e-6);
    assert_true(number(m, "load_seconds") > 0 && number(m, "first_audio_seconds") > 0);
    assert_true(number(m, "seconds") > number(m, "first_audio_seconds"));
    assert_true(number(m, "peak_memory_bytes") > 1e6);
    free(audio.samples);
    json_decref(m);
}

static void a_reported_seed_repeats_the_run(void **state)
{
    (void)state;
    const process *p = run_ok("utter say -m \"$MEDIUM\" Hello. --json -o a.wav");
    const char *key = strstr(p->errors.data, "\"seed\":");
    require(key);
    const unsigned long long seed = strtoull(key + 7, NULL, 10);
    run_ok("utter say -m \"$MEDIUM\" Hello. --seed %llu -o b.wav && cmp a.wav b.wav", seed);
}

static void bench_measures_the_text_that_say_speaks(void **state)
{
    (void)state;
    const size_t samples = run_ok(SAY TEXT "--format pcm")->output.size / 2;
    json_t *m = parse_measures(run_ok("utter bench -m \"$MEDIUM\" --seed 7 --json " TEXT));
    assert_int_equal(number(m, "samples"), samples);
    json_decref(m);

    const process *p = run_ok("utter bench -m \"$MEDIUM\" --speed 4 --set length_scale=0.1");
    static const char *const words[] = { "load", "first audio", "times real time", "peak memory" };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_contains(&p->output, words[i]);
}

int main(void)
{
    export_voices();
    const struct CMUnitTest tests[] = {
        shell_test(every_format_reaches_a_file_and_a_pipe),
        shell_test(wav_and_pcm_hold_the_same_samples_everywhere),
        shell_test(rate_and_sample_format_are_obeyed),
        shell_test(text_is_the_same_from_every_source),
        shell_test(stdin_is_spoken_as_it_arrives),
        shell_test(a_finished_sentence_is_spoken_in_a_lull),
        shell_test(a_seed_gives_the_same_bytes_on_any_threads),
        shell_test(each_speech_option_changes_the_sound),
        shell_test(paths_need_not_be_ascii),
        shell_test(json_describes_the_run),
        shell_test(a_reported_seed_repeats_the_run),
        shell_test(bench_measures_the_text_that_say_speaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
