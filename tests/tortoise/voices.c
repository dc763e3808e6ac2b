/* Every kind of voice, from the library and from the shell. */
#include <stdlib.h>
#include <string.h>

#include "cli/shell.h"
#include "tortoise/tiny_tortoise.h"

#define SAY "utter say -m $MODEL --seed 1 Hi. "

static utter_model *model;

/* Of both latents together, which are the three rows from the seed. */
static void save_pair(const char *path, uint64_t seed, size_t count)
{
    const float *values = random_rows(seed, 3, TINY_WIDTH, 1).values;
    const checkpoint_tensor pair[] = {
        { "0", WEIGHT_F32, 2, { 1, TINY_WIDTH }, values },
        { "1", WEIGHT_F32, 2, { 1, 2 * TINY_WIDTH }, values + TINY_WIDTH },
        { "2", WEIGHT_F32, 3, { 1, 2, 3 }, values }, /* mels */
    };
    checkpoint_save_torch(path, pair, count);
}

static rows latents_of(const char *const *paths)
{
    utter_voice *voice;
    assert_ok(utter_voice_open(model, paths, NULL, &voice));
    buffer both = { 0 };
    for (int i = 0; i < VOICE_LATENTS && voice->latents[i].size; i++)
        assert_ok(buffer_append(&both, voice->latents[i].data, voice->latents[i].size));
    utter_voice_free(voice);
    keep_until_exit(both.data);
    return floats_of(&both);
}

static rows mean_of(rows a, rows b)
{
    float *mean = kept_rows(a.count, 1);
    for (size_t i = 0; i < a.count; i++)
        mean[i] = (a.values[i] + b.values[i]) / 2;
    return (rows){ { mean }, a.count, 1 };
}

/* The sample was saved from this pair. */
static void the_makers_pair_and_a_voice_of_version_1_open(void **state)
{
    (void)state;
    const rows want = random_rows(1, 3 * TINY_WIDTH, 1, 1);
    save_pair("pair.PTH", 1, 2);
    save_pair("mels.pth", 1, 3);
    assert_true(rows_equal(want, latents_of(LIST("pair.PTH"))));
    assert_true(rows_equal(want, latents_of(LIST("mels.pth"))));
    assert_true(rows_equal(want, latents_of(LIST(TESTS_DIR "/data/tortoise/pair.v1.voice"))));
}

static void voices_mix_and_a_folder_is_its_recordings(void **state)
{
    (void)state;
    save_pair("a.pth", 1, 2);
    save_pair("b.pth", 2, 2);
    save_pair("half.pth", 2, 1);
    const rows mean = mean_of(latents_of(LIST("a.pth")), latents_of(LIST("b.pth")));
    assert_close("two pairs", mean, latents_of(LIST("a.pth", "b.pth")), 120);
    assert_close("a pair and a half", first_rows(mean, TINY_WIDTH),
                 latents_of(LIST("half.pth", "a.pth")), 120);
    run_ok("mkdir me && cp a.pth b.pth me");
    assert_close("a folder of pairs", mean, latents_of(LIST("me")), 120);

    const char *path = save_clip("clip.wav", random_rows(3, 8000, 1, 0.5f), 16000);
    run_ok("cp '%s' me/1.WAV && touch me/._1.wav me/notes.txt", path);
    assert_true(rows_equal(latents_of(LIST(path)), latents_of(LIST("me"))));
}

static void a_long_recording_is_heard_in_windows(void **state)
{
    (void)state;
    enum { WINDOW = 6 * CLIP_RATE };
    const rows all = random_rows(4, 2 * WINDOW + 4, 1, 0.5f);
    const char *halves[3] = { 0 };
    for (int i = 0; i < 2; i++)
        halves[i] =
            save_clip(KEPT("half%d.wav", i),
                      (rows){ { all.values + 1 + i * (WINDOW + 2) }, WINDOW, 1 }, CLIP_RATE);
    assert_close("the GPT's latent", first_rows(latents_of(halves), TINY_WIDTH),
                 first_rows(latents_of(LIST(save_clip("all.wav", all, CLIP_RATE))), TINY_WIDTH),
                 120);
}

static void the_command_clones_saves_and_draws(void **state)
{
    (void)state;
    const char *path = save_clip("me.wav", random_rows(5, 9000, 1, 0.5f), 44100);
    run_ok(SAY "--voice '%s' -o a.wav && utter voice -m $MODEL '%s' -o me.voice && " SAY
               "--voice me.voice -o b.wav && cmp a.wav b.wav && " SAY
               "-o random.wav && ! cmp a.wav random.wav",
           path, path);
    assert_one_line(run(SAY "--set cond_free=0 -o c.wav"), 2, "add preset=short");
    assert_contains(&run_ok("utter say -m $MODEL '[Sad] Hi.' -o c.wav")->errors, "is spoken");
}

static void a_file_that_is_no_voice_is_refused(void **state)
{
    (void)state;
    const checkpoint_tensor waveform = { "0", WEIGHT_F32, 2, { 1, 999 }, kept_rows(999, 1) };
    checkpoint_save_torch("waveforms.pth", &waveform, 1);
    save_pair("half.pth", 1, 1);
    run_ok("head -c 100 half.pth > cut.pth && head -c 100 /dev/zero > short.bin && mkdir empty && "
           "head -c 512 /dev/zero | tr '\\0' '\\377' > nan.bin");
    static const char *const cases[][2] = {
        { "waveforms.pth", "waveforms.pth is not a voice's pair of latents" },
        { "cut.pth", "cut.pth: the file is cut off" },
        { "short.bin", "short.bin is not a voice of tortoise.cpp" },
        { "nan.bin", "nan.bin is not a voice of tortoise.cpp" },
        { "empty", "empty holds no recording" },
        { "half.pth --set preset=short", "no latent for diffusion" },
        { "'" TESTS_DIR "/data/dia/hello.v1.voice'", "a voice for dia models" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_one_line(run(SAY "-o a.wav --voice %s", cases[i][0]), 1, cases[i][1]);
    run_ok("test ! -e a.wav");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(the_makers_pair_and_a_voice_of_version_1_open),
        shell_test(voices_mix_and_a_folder_is_its_recordings),
        shell_test(a_long_recording_is_heard_in_windows),
        shell_test(the_command_clones_saves_and_draws),
        shell_test(a_file_that_is_no_voice_is_refused),
    };
    setenv("MODEL", tiny_tortoise(3), 1);
    model = open_tortoise(tiny_tortoise(3), NULL, UTTER_PRECISION_AUTO);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    utter_model_close(model);
    return failed;
}
