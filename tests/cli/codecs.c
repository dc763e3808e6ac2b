/* utter encode and decode, against what the makers' code gave. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audio/decoded.h"
#include "cli/codec_commands.h"
#include "cli/codec_models.h"
#include "cli/measures.h"

#define F32 " --sample-format f32"
#define LEAST_DB 70

static void assert_codes(const char *path, reference want)
{
    if (!rows_equal(codes_of(want), load_codes(path))) fail_test("%s has other codes", path);
}

static void dac_gives_the_makers_results(void **state)
{
    (void)state;
    save_audio("in.wav", dac_audio(), 44100);
    run_ok(ENCODE("DAC") "in.wav -o codes.npy && " DECODE("DAC") "codes.npy -o a.wav" F32);
    assert_codes("codes.npy", reference_stage("dac", "tiny", "codes4"));
    assert_close("audio", rows_of(reference_stage("dac", "tiny", "audio4")),
                 load_audio("a.wav", 44100), LEAST_DB);

    run_ok(ENCODE("DAC") "in.wav --to latents -o z.npy && " DECODE("DAC") "codes.npy -o q.npy");
    assert_close("latents", rows_of(reference_stage("dac", "tiny", "latents4")),
                 load_floats("z.npy"), LEAST_DB);
    assert_close("restored", rows_of(reference_stage("dac", "tiny", "restored4")),
                 load_floats("q.npy"), LEAST_DB);
    run_ok(ENCODE("DAC") "z.npy -o again.npy && cmp again.npy codes.npy");
    run_ok(DECODE("DAC") "q.npy -o b.wav" F32 " && cmp a.wav b.wav");
}

static void encodec_gives_the_makers_codes_at_every_bandwidth(void **state)
{
    (void)state;
    save_audio("in.wav", encodec_audio(), 24000);
    static const char *const stages[] = { "codes1.5", "codes3", "codes6", "codes12", "codes24" };
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        run_ok(ENCODE("ENCODEC") "in.wav -o a.npy --set bandwidth=%s", stages[i] + strlen("codes"));
        assert_codes("a.npy", reference_stage("encodec", "tiny", stages[i]));
    }
    save_codes("few.npy", first_columns(first_rows(load_codes("a.npy"), 12), 3));
    run_ok(DECODE("ENCODEC") "few.npy -o a.wav" F32);
    assert_close("audio", rows_of(reference_stage("encodec", "tiny", "audio")),
                 load_audio("a.wav", 24000), LEAST_DB);
}

static void a_setting_decodes_the_first_codebooks(void **state)
{
    (void)state;
    static const struct {
        const char *model, *setting;
        int given, kept;
    } cases[] = {
        { "ENCODEC", "bandwidth=3", 32, 4 },     { "ENCODEC", "bandwidth=1.5", 2, 2 },
        { "VOCOS", "bandwidth=1.5", 3, 2 },      { "VOCOS", "bandwidth=12", 32, 16 },
        { "SMALL_DAC", "n_quantizers=1", 2, 1 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const rows codes = random_codes(1, 300, cases[i].given, 32);
        save_codes("all.npy", codes);
        save_codes("first.npy", first_columns(codes, cases[i].kept));
        run_ok(DECODE("%s") "first.npy -o a.pcm", cases[i].model);
        run_ok(DECODE("%s") "all.npy --set %s --format pcm | cmp - a.pcm", cases[i].model,
               cases[i].setting);
    }
}

static void ace_step_gives_the_makers_results(void **state)
{
    (void)state;
    save_audio("in.wav", ace_audio(), 48000);
    run_ok(ENCODE("ACE") "in.wav --to latents -o a.npy");
    assert_close("latents", rows_of(reference_stage("acestep", "vae", "latents4")),
                 load_floats("a.npy"), LEAST_DB);
    run_ok(ENCODE("ACE") "in.wav -o a.txt && " ENCODE("ACE") "a.npy -o b.txt && cmp a.txt b.txt");

    save_floats("z.npy", random_rows(22, 7, 8, 1));
    run_ok(DECODE("ACE") "z.npy -o a.wav" F32);
    assert_close("audio", rows_of(reference_stage("acestep", "vae", "audio1")),
                 load_audio("a.wav", 48000), LEAST_DB);

    save_floats("z.npy", ace_latents());
    run_ok(ENCODE("ACE") "z.npy -o codes.npy && " DECODE("ACE") "codes.npy -o hints.npy");
    assert_codes("codes.npy", reference_stage("acestep", "tiny", "codes4"));
    assert_close("hints", rows_of(reference_stage("acestep", "tiny", "hints4")),
                 load_floats("hints.npy"), LEAST_DB);
}

static void codes_come_and_go_as_text(void **state)
{
    (void)state;
    const rows want = codes_of(reference_stage("acestep", "tiny", "codes4"));
    char *list = string_printf("%d,%d,", want.codes[0], want.codes[1]);
    char *tokens =
        string_printf("<|audio_code_%d|><|audio_code_%d|>", want.codes[0], want.codes[1]);
    save_floats("z.npy", ace_latents());
    assert_contains(&run_ok(ENCODE("ACE") "z.npy -o list.TXT && cat list.TXT")->output, list);
    assert_contains(&run_ok(ENCODE("ACE") "z.npy --format tokens | tee tokens")->output, tokens);
    free(list), free(tokens);

    run_ok(DECODE("ACE") "list.TXT -o a.npy && cat tokens | " DECODE("ACE") "- --to hints > b.npy");
    run_ok("cmp a.npy b.npy");
    assert_close("hints", rows_of(reference_stage("acestep", "tiny", "hints4")),
                 load_floats("a.npy"), LEAST_DB);
}

static void pipes_give_what_files_do(void **state)
{
    (void)state;
    save_audio("in.wav", first_rows(dac_audio(), 1500), 44100);
    run_ok(ENCODE("DAC") "in.wav -o a.npy && cat in.wav | " ENCODE("DAC") "- | cmp - a.npy");
    run_ok(ENCODE("DAC") "- -o - < in.wav > b.npy && cmp a.npy b.npy");
    run_ok(DECODE("DAC") "a.npy -o a.pcm && cat a.npy | " DECODE("DAC") "- --format pcm | "
                                                                        "cmp - a.pcm");
    run_ok(ENCODE("DAC") "in.wav -o a.vae && " ENCODE("DAC") "in.wav --format vae | cmp - a.vae");
    run_ok("cat a.vae | " ENCODE("DAC") "- --from latents | cmp - a.npy");
    run_ok("test $(wc -c < a.vae) = %d", 3 * 64 * 4);

    save_audio("long.wav", random_rows(1, 40000, 1, 1), 8000); /* Its latents are several blocks. */
    run_ok(ENCODE("SMALL_DAC") "long.wav --to latents -o z.npy");
    run_ok(ENCODE("SMALL_DAC") "long.wav --to latents | cmp - z.npy");

    run_ok(ENCODE("ENCODEC") "in.wav | " DECODE("VOCOS") "- -o a.flac --rate 48000");
    assert_int_equal(load_audio("a.flac", 48000).count, 2 * 3 * 320);
}

static void audio_is_brought_to_the_codec(void **state)
{
    (void)state;
    save_audio("stereo.wav", random_rows(1, 4800, 2, 0.5f), 48000);
    run_ok(ENCODE("SMALL_DAC") "stereo.wav -o a.npy");
    assert_int_equal(load_codes("a.npy").count, DIV_UP(800, 12));
    save_audio("mono.wav", random_rows(1, 800, 1, 0.5f), 8000);
    run_ok(ENCODE("ACE") "mono.wav --to latents -o a.npy");
    assert_int_equal(load_floats("a.npy").count, 10);
}

static void many_files_go_to_a_folder(void **state)
{
    (void)state;
    run_ok("mkdir 'voix été'");
    save_audio("a.wav", random_rows(1, 800, 1, 1), 8000);
    save_audio("voix été/b.1.WAV", random_rows(2, 1600, 1, 1), 8000);
    json_t *measures =
        parse_measures(run_ok(ENCODE("SMALL_DAC") "a.wav voix*/* -o codes -t 3 --json"));
    require(number(measures, "files") == 2 && number(measures, "failed_files") == 0);
    require(number(measures, "audio_seconds") == 0.3 && number(measures, "seconds") > 0);
    assert_string_equal(string(measures, "precision"), "f32");
    json_decref(measures);
    run_ok(ENCODE("SMALL_DAC") "voix*/* -t 1 | cmp - codes/b.1.npy");
    run_ok(ENCODE("SMALL_DAC") "a.wav -o . && cmp a.npy codes/a.npy");

    run_ok(DECODE("SMALL_DAC") "codes/* -o sound/ --format flac");
    assert_int_equal(load_audio("sound/b.1.flac", 8000).count, ROUND_UP(1600, 12));
    assert_int_equal(count_entries("sound"), 2);
}

static void only_a_terminal_gets_progress(void **state)
{
    (void)state;
    const int terminal = open_terminal(), held = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    buffer screen = { 0 };
    save_audio("a.wav", random_rows(1, 800, 1, 1), 8000);
    assert_int_equal(run_ok("cp a.wav b.wav && " ENCODE("SMALL_DAC") "?.wav -o .")->errors.size, 0);
    run_ok(ENCODE("SMALL_DAC") "?.wav -o . -q 2> %s", ptsname(terminal));
    read_screen(terminal, &screen);
    assert_int_equal(screen.size, 0);

    run_ok(ENCODE("SMALL_DAC") "?.wav -o . 2> %s", ptsname(terminal));
    await_screen(terminal, &screen, "]  0%  1 of 2  a.wav");
    assert_one_line(run(ENCODE("SMALL_DAC") "a.wav > %s", ptsname(terminal)), 2, "a terminal");
    close(held), close(terminal), buffer_free(&screen);
}

static void converted_codecs_give_the_same_results(void **state)
{
    (void)state;
    save_audio("in.wav", first_rows(encodec_audio(), 1500), 24000);
    run_ok("for m in \"$DAC\" \"$ACE\" \"$ENCODEC\"; do utter convert \"$m\" -o m.gguf && "
           "utter encode -m \"$m\" in.wav -o a.npy && utter encode -m m.gguf in.wav | cmp - a.npy "
           "|| exit 1; done");
    run_ok(
        "utter convert \"$VOCOS\" --precision f32 -o m.gguf && " DECODE("VOCOS") "a.npy > a.wav");
    run_ok("utter decode -m m.gguf --precision f32 a.npy | cmp - a.wav");
}

static void codecs_are_described_and_timed(void **state)
{
    (void)state;
    const process *p = run_ok("utter models -m \"$DAC\"");
    assert_contains(&p->output, "codebooks    9 of 1024 entries");
    assert_contains(&p->output, "n_quantizers");
    p = run_ok("utter encode --help-all");
    assert_contains(&p->output, "bandwidth");
    assert_null(strstr(p->output.data, "temperature"));

    p = run_ok("utter bench -m \"$SMALL_DAC\" --json");
    assert_contains(&p->output, "times real time (audio to codes, 5.0 s");
    assert_contains(&p->output, "times real time (codes to audio, 5.0 s");
    assert_contains(&p->output, "peak memory");
    json_t *measures = parse_measures(p);
    require(number(measures, "encoding_speed") > 0 && number(measures, "decoding_speed") > 0);
    json_decref(measures);

    p = run_ok("utter bench -m \"$VOCOS\" --json");
    assert_contains(&p->errors, "\"encoding_speed\":null");
    assert_contains(&p->output, "codes to audio");
    assert_contains(&run_ok("utter bench -m \"$SMALL_VAE\"")->output, "latents to audio");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(dac_gives_the_makers_results),
        shell_test(encodec_gives_the_makers_codes_at_every_bandwidth),
        shell_test(a_setting_decodes_the_first_codebooks),
        shell_test(ace_step_gives_the_makers_results),
        shell_test(codes_come_and_go_as_text),
        shell_test(pipes_give_what_files_do),
        shell_test(audio_is_brought_to_the_codec),
        shell_test(many_files_go_to_a_folder),
        shell_test(only_a_terminal_gets_progress),
        shell_test(converted_codecs_give_the_same_results),
        shell_test(codecs_are_described_and_timed),
    };
    export_codecs();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
