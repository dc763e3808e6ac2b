/* utter compose, and the files that it takes. song.c checks the songs themselves. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "acestep/song_files.h"
#include "support/ggml_writer.h"
#include "support/mock_hub.h"
#include "support/tensor_set.h"
#include "support/tiny_checkpoint.h"
#include "tasks/check/checker.h"
#include "weights/json.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define COMPOSE "utter compose --precision f32 --seed 1 '" SONG_CAPTION "' "
#define TURBO COMPOSE "-m \"$TURBO\" "
#define WALTZ                                                                                      \
    "--duration 6.12 --lyrics lyrics.txt -l en --bpm 96 --key 'F# minor' --time-signature 3 "      \
    "--set dcw_scaler=0 --set dcw_high_scaler=0 --noise noise.npy -o song.npy "

static void save_waltz(void)
{
    write_file("lyrics.txt", SONG_LYRICS "\n", strlen(SONG_LYRICS "\n"));
    save_floats("noise.npy", song_noise(153));
}

static void assert_waltz(double least_db)
{
    assert_close("the song", rows_of(reference_stage("song", "turbo", "song")),
                 load_floats("song.npy"), least_db);
}

static void the_options_reach_the_prompt(void **state)
{
    (void)state;
    save_waltz();
    run_ok(TURBO WALTZ);
    assert_waltz(F32_LEAST_DB);

    run_ok("mv song.npy clean.npy && mv lyrics.txt clean.txt");
    run_ok("(printf '\\357\\273\\277'; sed 's/$/\\r/' clean.txt; echo) > lyrics.txt && " TURBO WALTZ
           "&& cmp clean.npy song.npy");
    run_ok("iconv -t UTF-16 clean.txt | " TURBO WALTZ "--lyrics - && cmp clean.npy song.npy");
}

static void a_song_is_stereo_with_its_peak_at_minus_1_db(void **state)
{
    (void)state;
    const process *p = run_ok(TURBO "--duration 2 --sample-format f32 --json > song.wav");
    assert_contains(&p->errors, "\"seed\":1,\"sample_rate\":8000,\"samples\":16000,"
                                "\"audio_seconds\":2.000000,\"seconds\":");
    run_ok(TURBO "--duration 2 --sample-format f32 -o song.wav");
    const rows song = load_audio("song.wav", SONG_RATE);
    assert_int_equal(song.width, 2);
    float peak = 0;
    for (size_t i = 0; i < 2 * song.count; i++)
        peak = fmaxf(peak, fabsf(song.values[i]));
    assert_float_equal(20 * log10f(peak), -1, 1e-4);
    run_ok(TURBO "--repaint song.wav --region 0.5- --reference song.wav -o again.flac");
}

static void a_wrong_window_shows(void **state)
{
    (void)state;
    save_waltz();
    run_ok("sed 's/window\": 6/window\": 7/' \"$TURBO\"/" ACE_CONFIG " > c.json && " TURBO WALTZ
           "--part config=c.json");
    const reference want = reference_stage("song", "turbo", "song");
    assert_true(snr_db(want.values, load_floats("song.npy").values, want.count) < 50);
}

/* The first request measures the precision, and fills the cache for all later ones. */
static void a_song_does_not_depend_on_earlier_ones(void **state)
{
    (void)state;
    save_floats("a.npy", song_latents(140));
#define AT_AUTO "utter compose -m \"$TURBO\" --seed 1 "
    run_ok("export UTTER_CACHE=\"$PWD\"/cache && " AT_AUTO "other --repaint a.npy --region 1-2 "
           "--reference a.npy --set shift=1 -o b.npy && ls cache/*.packed && " AT_AUTO
           "one --duration 1 -o b.npy");
    run_ok("UTTER_CACHE=off " AT_AUTO "one --duration 1 -o c.npy && cmp b.npy c.npy");

    /* Another precision shares the encoders' files, and adds one for the DiT. */
    run_ok("export UTTER_CACHE=\"$PWD\"/cache && n=$(ls cache | wc -l) && " AT_AUTO
           "one --duration 1 --precision q8 -o b.npy && test $(ls cache | wc -l) -eq $((n + 1))");
    run_ok("UTTER_CACHE=off " AT_AUTO
           "one --duration 1 --precision q8 -o c.npy && cmp b.npy c.npy");
}

/* ---- Refusals -------------------------------------------------------------------------------- */

static void each_mistake_is_named_and_leaves_no_file(void **state)
{
    (void)state;
    save_floats("a.npy", song_latents(50));
    save_floats("nan.npy", with_float(song_latents(128), 7, 3, NAN));
    save_floats("huge.npy", random_rows(1, 128, SONG_WIDTH, 3e38f));
    save_floats("wide.npy", random_rows(1, 50, 9, 1));
    save_floats("long.npy", song_latents(15001));
    save_audio("short.wav", random_rows(1, SONG_HOP - 1, 2, 1), SONG_RATE);
    run_ok("yes 'la la' | head -n 600 > long.txt && echo 5,64000 > codes.txt && "
           "yes 1 | head -n 3001 | paste -sd, > many.txt && printf 'caf\\351' > latin.txt");
    static const struct {
        const char *options;
        int status;
        const char *words;
    } cases[] = {
        { "--lyrics long.txt", 1, "tokens over ACE-Step's limit of 2048" },
        { "$(head -n 60 long.txt)", 1, "tokens over ACE-Step's limit of 256" },
        { "--lyrics latin.txt", 1, "not valid UTF-8" },
        { "--lyrics missing.txt", 1, "missing.txt" },
        { "-l klingon", 1, "no language \"klingon\"" },
        { "--duration 601", 2, "from 0.04 to 600" },
        { "--bpm 10", 2, "--bpm" },
        { "--set guidance_scale=7", 2, "guidance built in" },
        { "--set cover_noise_strength=0.5", 2, "need a song to cover" },
        { "--cover a.npy --duration 3", 2, "only one of" },
        { "--cover a.npy --repaint a.npy --region 0-1", 2, "only one of" },
        { "--repaint a.npy", 2, "go together" },
        { "--repaint a.npy --region 1-2.5", 2, "from 0 to 2 s" },
        { "--repaint a.npy --region 2-", 2, "not a part of the song" },
        { "--repaint a.npy --region 1-0.5", 2, "not a part of the song" },
        { "--repaint a.npy --region=-1-1", 2, "not a part of the song" },
        { "--repaint a.npy --region nan-1", 2, "not a part of the song" },
        { "--repaint a.npy --region 0:01-0:02", 2, "takes seconds" },
        { "--repaint codes.txt --region 0-0.1", 1, "holds codes, and not audio or latents" },
        { "--cover codes.txt", 1, "codes.txt has the code 64000" },
        { "--cover many.txt", 1, "longer than 600 s" },
        { "--cover long.npy", 1, "longer than 600 s" },
        { "--cover short.wav", 1, "shorter than a frame" },
        { "--cover wide.npy", 1, "wide.npy" },
        { "--cover missing.wav", 1, "missing.wav" },
        { "--cover nan.npy", 1, "NaN" },
        { "--reference nan.npy", 1, "NaN" },
        { "--duration 1 --noise nan.npy", 1, "NaN" },
        { "--duration 1 --noise huge.npy", 1, "overflowed" },
        { "--duration 1 --noise a.npy", 1, "has 50 frames of noise; give 128" },
        { "--part vae=\"$SMALL_VAE\"/model.safetensors --duration 1", 1,
          "not the VAE of this DiT" },
        { "--part text_encoder=\"$TURBO\"/" ACE_VAE, 1, "lacks the embeddings" },
        { "-m \"$ACE\"", 1, "needs ACE-Step's DiT" },
        { "-m dac", 1, "make no music" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_one_line(run(TURBO "-o song.wav %s", cases[i].options), cases[i].status,
                        cases[i].words);
    assert_one_line(run("utter compose -o song.wav"), 2, "no caption");
    assert_one_line(run("utter compose ' ' -o song.wav"), 1, "caption is empty");
    assert_one_line(run(TURBO "--cover a.npy -o a.npy"), 2, "a.npy");
    assert_one_line(run(TURBO "--lyrics long.txt -o long.txt"), 2, "long.txt");
    assert_one_line(run(TURBO "-o song.txt"), 2, "holds codes");
    assert_one_line(run("utter encode -m \"$TURBO\" a.npy -o b.txt --set shift=2"), 2,
                    "no setting");
    run_ok("test ! -e song.wav");
}

static void a_missing_part_is_named(void **state)
{
    (void)state;
    const char *const *parts =
        LIST(ACE_VAE, "vae=", SONG_TOKENIZER, "tokenizer=", SONG_TEXT, "text_encoder=", ACE_SILENCE,
             "silence=", ACE_CONFIG, "config=");
    run_ok("cp -R \"$TURBO\" ace");
    for (; *parts; parts += 2)
        assert_one_line(run("mv ace/%s aside; " COMPOSE "-m ace -o song.wav; s=$?; "
                            "mv aside ace/%s; exit $s",
                            parts[0], parts[0]),
                        1, parts[1]);
}

/* ---- Changed weights ------------------------------------------------------------------------- */

static float *zeroed(tensor_set all, const char *name)
{
    checkpoint_tensor *t = tensor_named(all, name);
    float *values = kept_rows(checkpoint_values(t), 1);
    t->values = values;
    return values;
}

static void silence_and_nan_are_no_song(void **state)
{
    (void)state;
    const tensor_set vae = tiny_tensors("song", "vae");
    zeroed(vae, "decoder.conv2.weight_g");
    assert_one_line(
        run(TURBO "--duration 1 -o song.wav --part vae=%s", save_tensors(vae, "mute.safetensors")),
        1, "the song is silent");

    const tensor_set dit = tiny_tensors("song", "turbo");
    float *bias = zeroed(dit, "decoder.proj_in.1.bias");
    bias[0] = zeroed(dit, "decoder.layers.0.scale_shift_table")[0] = 3e38f;
    assert_one_line(run(TURBO "--duration 1 -o song.npy --part model=%s",
                        save_tensors(dit, "wild.safetensors")),
                    1, "not numbers");
    run_ok("test ! -e song.wav && test ! -e song.npy");
}

/* A DiT whose layers do nothing, and whose velocity is (x - source) / 0.3. One large channel makes
 * its last norm a constant. */
static const char *save_denoiser(void)
{
    enum { WIDTH = 32, PATCH = 2 * SONG_WIDTH, LARGE = 1000 };
    const tensor_set all = tiny_tensors("song", "turbo");
    for (const checkpoint_tensor *t = all.items; t < all.items + all.count; t++)
        if (strstr(t->name, "decoder.") == t->name) zeroed(all, t->name);
    float *in = zeroed(all, "decoder.proj_in.1.weight"),
          *gain = zeroed(all, "decoder.norm_out.weight");
    float *out = zeroed(all, "decoder.proj_out.1.weight");
    zeroed(all, "decoder.proj_in.1.bias")[PATCH] = LARGE;
    for (int i = 0; i < PATCH; i++) {
        in[i * 3 * PATCH + i] = -1;
        in[i * 3 * PATCH + 2 * PATCH + i] = 1;
        gain[i] = LARGE / sqrtf(WIDTH);
        out[i * PATCH + i] = 1 / 0.3f;
    }
    return save_tensors(all, "denoiser.safetensors");
}

/* The round trip before it needs a voice and Whisper, so the step runs alone. */
static utter_finding song_finding(const char *const *parts)
{
    utter_checker c = { getenv("TURBO"),
                        .model_options = { sizeof c.model_options, .parts = parts } };
    assert_ok(check_song(&c));
    buffer_free(&c.draft);
    return c.finding;
}

static void the_check_tells_a_denoiser_from_random_weights(void **state)
{
    (void)state;
    const utter_finding random = song_finding(NULL);
    assert_true(random.verdict == UTTER_FAILED && random.value > 1);
    const utter_finding exact =
        song_finding(LIST(keep_until_exit(string_printf("model=%s", save_denoiser()))));
    assert_true(exact.verdict == UTTER_PASSED && exact.value < 0.01);
}

/* ---- acestep.cpp's files --------------------------------------------------------------------- */

/* Its lists of tokens and merges, with no added token and no pattern. */
static void save_text_encoder(const char *path)
{
    json_t *root, *item;
    assert_ok(
        json_tokenizer_read(tiny_file("song", "text", "tokenizer.json"), 1 << 20, 1 << 20, &root));
    const json_t *model = json_object_get(root, "model");
    const char *tokens[400] = { NULL }, *merges[400] = { NULL }, *token;
    json_object_foreach(json_object_get(model, "vocab"), token, item)
        tokens[json_integer_value(item)] = token;
    size_t i;
    json_array_foreach(json_object_get(model, "merges"), i, item)
        merges[i] =
            keep_until_exit(string_printf("%s %s", json_string_value(json_array_get(item, 0)),
                                          json_string_value(json_array_get(item, 1))));
    const ggml_key keys[] = { { "general.architecture", .text = "acestep-text-enc" },
                              { "tokenizer.ggml.model", .text = "gpt2" },
                              { "tokenizer.ggml.tokens", .list = tokens },
                              { "tokenizer.ggml.merges", .list = merges } };
    const tensor_set all = tensors_renamed(tiny_tensors("song", "text"), "", "model.");
    ggml_save(path, keys, COUNT_OF(keys), all.items, all.count, true);
    json_decref(root);
}

/* The matrices are in Q8_0, which costs about 40 dB in each. */
static void a_port_s_three_files_make_the_song(void **state)
{
    (void)state;
    const checkpoint_tensor silence = { "silence_latent",
                                        WEIGHT_F32,
                                        2,
                                        { SONG_SILENCE_FRAMES, SONG_WIDTH },
                                        .values = song_silence().values };
    const tensor_set dit = tensors_joined(tiny_tensors("song", "turbo"), one_tensor(silence));
    const char *config = keep_until_exit(read_file(tiny_file("song", "turbo", "config.json")).data);
    run_ok("mv %s acestep-v15-turbo-Q8_0.gguf", save_as_ggml(dit, "dit.gguf", config, true));
    run_ok("mv %s vae-BF16.gguf",
           save_as_ggml(tiny_tensors("song", "vae"), "vae.gguf", NULL, false));
    save_waltz();
    assert_one_line(run(COMPOSE "-m acestep*.gguf " WALTZ), 1, "text_encoder=PATH");
    for (const char *const *type = LIST("Q8_0", "BF16"); *type; type++) {
        run_ok("rm -f Qwen*");
        save_text_encoder(keep_until_exit(string_printf("Qwen3-Embedding-0.6B-%s.gguf", *type)));
        run_ok(COMPOSE "-m acestep*.gguf " WALTZ);
        assert_waltz(30);
    }
    run_ok(COMPOSE "-m acestep*.gguf --duration 1 -o song.wav");

    /* The maker's tokenizer gives the same ids, and so the same bits. */
    run_ok("mv song.npy lists.npy && " COMPOSE "-m acestep*.gguf " WALTZ
           "--part tokenizer=\"$TURBO\"/" SONG_TOKENIZER " && cmp lists.npy song.npy");
}

/* ---- The hub --------------------------------------------------------------------------------- */

#define CACHED "cd \"$HF_HOME\"/hub && ls models--ACE-Step--Ace-Step1.5/snapshots/* | xargs"

static void parts_are_fetched_by_need(void **state)
{
    (void)state;
    mock_hub *hub = mock_hub_start();
    mock_hub_publish(hub, "ACE-Step/Ace-Step1.5", getenv("TURBO"),
                     LIST(ACE_MAIN, ACE_CONFIG, ACE_SILENCE, ACE_VAE, SONG_TEXT, SONG_TOKENIZER));
    save_floats("a.npy", song_latents(5));
    assert_string_equal(run_ok("utter encode -m ace-step a.npy -o a.txt && " CACHED)->output.data,
                        "acestep-v15-turbo\n");
    assert_null(strstr(run_ok(COMPOSE "--cover a.txt -o b.npy && " CACHED)->output.data, "vae"));

    /* The base model's repository has only the DiT. */
    const char *base =
        keep_until_exit(string_printf("%s/acestep-v15-turbo", tiny_song_model("xl-base")));
    mock_hub_publish(hub, "ACE-Step/acestep-v15-base", base,
                     LIST("model.safetensors", "config.json", "silence_latent.pt"));
#define BRIEFLY "--duration 1 --set inference_steps=2 "
    run_ok(COMPOSE BRIEFLY "-m ACE-Step/acestep-v15-base -o a.wav");
    run_ok(COMPOSE BRIEFLY "-m %s -o b.wav && cmp a.wav b.wav", base);
    mock_hub_stop(hub);
    run_ok("export HF_HUB_OFFLINE=1 && " COMPOSE BRIEFLY "-o c.wav && " COMPOSE BRIEFLY
           "-m ACE-Step/acestep-v15-base -o b.wav && cmp a.wav b.wav");
}

int main(void)
{
    export_codecs();
    setenv("TURBO", tiny_song_model("turbo"), 1);
    const struct CMUnitTest tests[] = {
        shell_test(the_options_reach_the_prompt),
        shell_test(a_song_is_stereo_with_its_peak_at_minus_1_db),
        shell_test(a_wrong_window_shows),
        shell_test(a_song_does_not_depend_on_earlier_ones),
        shell_test(each_mistake_is_named_and_leaves_no_file),
        shell_test(a_missing_part_is_named),
        shell_test(silence_and_nan_are_no_song),
        shell_test(the_check_tells_a_denoiser_from_random_weights),
        shell_test(a_port_s_three_files_make_the_song),
        shell_test(parts_are_fetched_by_need),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
