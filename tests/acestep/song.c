/* Songs from tiny models, against diffusers' pipeline and the maker's sampler. */
#include <stdlib.h>
#include <string.h>

#include "acestep/song_files.h"
#include "support/tensor_set.h"
#include "support/tiny_checkpoint.h"
#include "tasks/music/compose.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define UNCORRECTED "dcw_scaler=0", "dcw_high_scaler=0" /* as in diffusers */
#define SONG(...) ((utter_song_options){ .size = sizeof(utter_song_options), __VA_ARGS__ })
#define WALTZ(...)                                                                                 \
    SONG(.seconds = 6.12f, .lyrics = SONG_LYRICS, .language = "en_GB", .key = "F# minor",          \
         .settings = LIST("bpm=96", "timesignature=3", __VA_ARGS__))

static const utter_model_options F32 = { sizeof F32, 2, .precision = UTTER_PRECISION_F32 };

static rows stored(const char *model, const char *stage)
{
    return rows_of(reference_stage("song", model, stage));
}

static rows compose_with(const char *model, const utter_model_options *with, utter_song_options o)
{
    o.caption = SONG_CAPTION;
    assert_ok(utter_compose(tiny_song_model(model), with, &o, "song.npy", NULL));
    return load_floats("song.npy");
}

static void assert_song(const char *model, const char *stage, utter_song_options o)
{
    const rows want = stored(model, stage);
    save_floats("noise.npy", song_noise(want.count));
    o.noise = "noise.npy";
    assert_close(stage, want, compose_with(model, &F32, o), F32_LEAST_DB);
}

/* ---- Stages ---------------------------------------------------------------------------------- */

/* Every `stride`th value is stored. */
static void assert_stage(const char *stage, const float *got, size_t count, size_t stride)
{
    const rows want = stored("turbo", stage);
    assert_int_equal(want.count * want.width, DIV_UP(count, stride));
    for (size_t i = 0; i < count; i += stride)
        if (!(fabsf(got[i] - want.values[i / stride]) <= 1e-4f))
            fail_test("%s[%zu] is %g, and not %g", stage, i, got[i], want.values[i / stride]);
}

static void assert_ids(const char *stage, const row_table *ids)
{
    const rows got = { { .codes = (const int32_t *)ids->values.data }, table_length(ids), 1 };
    assert_true(rows_equal(codes_of(reference_stage("song", "turbo", stage)), got));
}

static void run_stage(song *s, utter_status (*stage)(song *s, net *n))
{
    net n = { .allowed = IN_F32, .precision = UTTER_PRECISION_F32 };
    assert_ok(model_backend_open(&F32, &(uint32_t){ 0 }, &n.backend));
    assert_ok(stage(s, &n));
    net_finish(&n);
    n.backend->close(n.backend);
}

static void each_stage_is_diffusers(void **state)
{
    (void)state;
    composer c = { .song.options = WALTZ("inference_steps=1") };
    song *s = &c.song;
    s->options.caption = SONG_CAPTION;
    assert_ok(composer_open(&c, tiny_song_model("turbo"), &F32, NULL));
    assert_ok(song_plan(s, 153));
    assert_ids("prompt", s->prompts);
    assert_ids("lyrics", &s->lyrics);

    run_stage(s, song_encode_text);
    const size_t prompt = table_length(s->prompts);
    assert_stage("text", table_at(s->prompts, 0), prompt * s->prompts->width, 7);

    run_stage(s, song_encode_conditions); /* The maker puts the prompt last. */
    row_table ordered = { .width = s->conditions.width };
    assert_ok(
        table_append(&ordered, table_at(&s->conditions, prompt), table_length(&s->lyrics) + 1));
    assert_ok(table_append(&ordered, table_at(&s->conditions, 0), prompt));
    assert_stage("conditions", table_at(&ordered, 0), table_length(&ordered) * ordered.width, 7);
    buffer_free(&ordered.values);

    s->noise.width = SONG_WIDTH;
    assert_ok(table_append(&s->noise, song_noise(153).values, 153));
    assert_ok(song_pad(s, &s->source, 153));
    run_stage(s, song_denoise);
    assert_stage("one_step", table_at(&s->latents, 0), (size_t)153 * SONG_WIDTH, 1);
    composer_free(&c);
}

/* ---- Whole songs ----------------------------------------------------------------------------- */

static void a_song_is_diffusers(void **state)
{
    (void)state;
    utter_song_options o = WALTZ(UNCORRECTED);
    assert_song("turbo", "song", o);

    o.caption = SONG_CAPTION;
    o.noise = "noise.npy";
    o.audio = &(utter_writer_options){ sizeof *o.audio, .sample_format = UTTER_SAMPLE_F32 };
    utter_song_facts facts = { .size = sizeof facts };
    assert_ok(utter_compose(tiny_song_model("turbo"), &F32, &o, "song.wav", &facts));
    const rows audio = load_audio("song.wav", SONG_RATE), want = stored("turbo", "audio");
    assert_int_equal(audio.count, 153 * SONG_HOP);
    assert_int_equal(facts.samples, audio.count);
    assert_string_equal(facts.precision, "f32");
    float *thinned = kept_rows(want.count, 2);
    for (size_t i = 0; i < want.count; i++)
        memcpy(thinned + 2 * i, audio.values + 2 * 101 * i, 2 * sizeof *thinned);
    assert_close("audio", want, (rows){ { thinned }, want.count, audio.width }, F32_LEAST_DB);
}

/* A reference of 10 s has the same excerpts whatever the seed. */
static void a_cover_is_diffusers(void **state)
{
    (void)state;
    save_audio("source.wav", random_rows(21, (size_t)131 * SONG_HOP, 2, 0.5f), SONG_RATE);
    save_audio("timbre.wav", random_rows(25, (size_t)250 * SONG_HOP, 2, 0.5f), SONG_RATE);
    assert_song(
        "turbo", "cover",
        SONG(.cover = "source.wav", .reference = "timbre.wav", .settings = LIST(UNCORRECTED)));
    save_codes("codes.npy", random_codes(22, 27, 1, 64000));
    assert_song("turbo", "codes", SONG(.cover = "codes.npy", .settings = LIST(UNCORRECTED)));
}

/* 141 tokens pass the published window. */
static void a_base_model_is_guided_by_default(void **state)
{
    (void)state;
    assert_song("xl-base", "guided", SONG(.seconds = 11.24f));
}

static void turbo_s_defaults_are_the_makers(void **state)
{
    (void)state;
    assert_song("turbo", "corrected", SONG(.seconds = 5.16f));
    assert_song("turbo", "shortest", SONG(.seconds = 0.04f, .lyrics = ""));
    assert_song("turbo", "shortest", SONG(.seconds = 0.04f, .lyrics = " \r\n\t"));
}

static const char *saved_source(size_t frames)
{
    save_floats("source.npy", song_latents(frames));
    return "source.npy";
}

static void a_cover_s_strengths_are_the_makers(void **state)
{
    (void)state;
    assert_song("turbo", "strengths",
                SONG(.cover = saved_source(131),
                     .settings = LIST("audio_cover_strength=0.6", "cover_noise_strength=0.15")));
    assert_song("turbo", "short_cover", SONG(.cover = saved_source(13)));
    assert_song("turbo", "from_latents",
                SONG(.cover = saved_source(40),
                     .settings = LIST("cover_from=latents", "inference_steps=3", "shift=2")));
}

static void a_repainting_is_the_makers(void **state)
{
    (void)state;
    assert_song("turbo", "near_ends",
                SONG(.repaint = saved_source(131), .region_start = 0.12, .region_end = 5,
                     .settings = LIST("inference_steps=5")));
    assert_song("turbo", "to_the_end", SONG(.repaint = saved_source(60), .region_start = 1));
    assert_song("turbo", "repainted",
                SONG(.repaint = saved_source(131), .region_start = 1.16, .region_end = 3));
    assert_true(rows_equal(song_latents(17), first_rows(load_floats("song.npy"), 17)));
}

/* The maker puts the source's samples back, with a linear fade of 25 ms outside each edge. The
 * rest is what the same latents give. Each file has a gain of its own. */
static void repainted_audio_keeps_the_source_s_samples(void **state)
{
    (void)state;
    enum { ROWS = 50 * SONG_HOP, FADE = SONG_RATE / 40 };
    const char *model = tiny_song_model("turbo");
    const rows given = random_rows(21, ROWS, 2, 0.5f);
    save_audio("source.wav", given, SONG_RATE);
    static const double regions[][2] = { { 0.5, 1.25 }, { 0.015625, 0 }, { 0, 1.984375 } };
    for (size_t i = 0; i < COUNT_OF(regions); i++) {
        utter_song_options o =
            SONG(.caption = "a", .repaint = "source.wav", .region_start = regions[i][0],
                 .region_end = regions[i][1], .settings = LIST("inference_steps=1"));
        assert_ok(utter_compose(model, &F32, &o, "song.npy", NULL));
        run_ok("utter decode -m '%s' --precision f32 --sample-format f32 song.npy -o all.wav",
               model);
        o.audio = &(utter_writer_options){ sizeof *o.audio, .sample_format = UTTER_SAMPLE_F32 };
        assert_ok(utter_compose(model, &F32, &o, "song.wav", NULL));

        const float *decoded = load_audio("all.wav", SONG_RATE).values;
        const int first = (int)(o.region_start * SONG_RATE);
        const int end = o.region_end ? (int)(o.region_end * SONG_RATE) : ROWS;
        float *want = kept_rows(ROWS, 2), peak = 0;
        for (int k = 0; k < 2 * ROWS; k++) {
            const int row = k / 2, before = MIN(FADE, first), after = MIN(FADE, ROWS - end);
            const float rising = (float)(row - (first - before) + 1) / (float)(before + 1);
            const float falling = (float)(end + after - row) / (float)(after + 1);
            const float made = fmaxf(0, row < first ? rising : row < end ? 1 : falling);
            want[k] = made * decoded[k] + (1 - made) * given.values[k];
            peak = fmaxf(peak, fabsf(want[k]));
        }
        for (int k = 0; k < 2 * ROWS; k++)
            want[k] *= powf(10, -1 / 20.0f) / peak;
        assert_close("audio", (rows){ { want }, ROWS, 2 }, load_audio("song.wav", SONG_RATE),
                     F32_LEAST_DB);
    }
}

/* ---- The cache ------------------------------------------------------------------------------- */

typedef struct {
    const char *stage, *command;
} change;

static int change_once(void *user, const char *stage, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    change *c = user;
    if (c->command && strcmp(stage, c->stage) == 0) {
        run_ok("%s", c->command);
        c->command = NULL;
    }
    return 0;
}

static rows compose_from(const char *model, change during)
{
    const utter_song_options o = SONG(.caption = "a", .seconds = 1, .progress = change_once,
                                      .user = &during, .settings = LIST("inference_steps=1"));
    assert_ok(utter_compose(model, &F32, &o, "song.npy", NULL));
    return load_floats("song.npy");
}

/* A song keeps the files that it opened, and later songs get the new ones. */
static void a_file_replaced_during_a_song_spoils_no_song(void **state)
{
    (void)state;
    const tensor_set dit = tiny_tensors("song", "turbo");
    checkpoint_tensor *down = tensor_named(dit, "decoder.layers.0.mlp.down_proj.weight");
    down->values = kept_rows(checkpoint_values(down), 1);
    run_ok("cp -R '%s' old && cp -R old new && mv '%s' new/" ACE_MAIN, tiny_song_model("turbo"),
           save_tensors(dit, "tuned.safetensors"));
    const rows old = compose_from("old", (change){ 0 }), new = compose_from("new", (change){ 0 });
    assert_false(rows_equal(old, new));
    for (const char *const *stage = LIST("conditions", "diffusion"); *stage; stage++) {
        run_ok("rm -rf ace && cp -R old ace && cp new/" ACE_MAIN " next");
        compose_from("ace", (change){ 0 });
        assert_true(
            rows_equal(old, compose_from("ace", (change){ *stage, "mv next ace/" ACE_MAIN })));
        assert_true(rows_equal(new, compose_from("ace", (change){ 0 })));
    }
}

/* ---- Seeds and precisions -------------------------------------------------------------------- */

static void the_seed_alone_decides_a_song(void **state)
{
    (void)state;
    const utter_model_options one = { sizeof one, .threads = 1 },
                              three = { sizeof three, .threads = 3 };
    const utter_song_options o = SONG(.seconds = 2, .reference = saved_source(900));
    const rows first = compose_with("turbo", &one, o), again = compose_with("turbo", &three, o);
    assert_true(
        results_agree(first.values, again.values, first.count * first.width, GGML_ROUNDED_DB));

    /* With the noise given, another seed still takes other excerpts of the reference. */
    save_floats("noise.npy", song_noise(50));
    utter_song_options fixed = o;
    fixed.noise = "noise.npy";
    const rows unseeded = compose_with("turbo", &one, fixed);
    fixed.seed = 1;
    assert_false(rows_equal(unseeded, compose_with("turbo", &one, fixed)));
    assert_false(rows_equal(compose_with("turbo", &one, SONG(.seconds = 2)),
                            compose_with("turbo", &one, SONG(.seconds = 2, .seed = 1))));
}

static void a_silent_reference_is_none(void **state)
{
    (void)state;
    save_audio("quiet.wav", (rows){ { kept_rows(SONG_RATE, 2) }, SONG_RATE, 2 }, SONG_RATE);
    assert_song("turbo", "corrected", SONG(.seconds = 5.16f, .reference = "quiet.wav"));
}

static void each_precision_stays_close(void **state)
{
    (void)state;
    static const double least_db[] = {
        [UTTER_PRECISION_AUTO] = AUTO_LEAST_DB,
        [UTTER_PRECISION_F32] = F32_LEAST_DB,
        [UTTER_PRECISION_BF16] = 30,
        [UTTER_PRECISION_Q16] = 45,
        [UTTER_PRECISION_Q8] = 20,
        [UTTER_PRECISION_Q4] = 10,
    };
    save_floats("noise.npy", song_noise(129));
    for (uint32_t precision = 0; precision < COUNT_OF(least_db); precision++) {
        const utter_model_options with = { sizeof with, .precision = precision };
        assert_close("latents", stored("turbo", "corrected"),
                     compose_with("turbo", &with, SONG(.seconds = 5.16f, .noise = "noise.npy")),
                     least_db[precision]);
    }
}

/* ---- Progress -------------------------------------------------------------------------------- */

typedef struct {
    buffer stages; /* each once for a run of reports */
    int calls, stop_at;
} diary;

static int note_progress(void *user, const char *stage, uint64_t done, uint64_t total)
{
    diary *d = user;
    assert_true(done <= total);
    if (!string_ends_with(buffer_text(&d->stages), stage))
        assert_ok(buffer_printf(&d->stages, " %s", stage));
    return ++d->calls == d->stop_at;
}

static void every_report_can_stop_a_song(void **state)
{
    (void)state;
    diary d = { 0 };
    const utter_song_options o =
        SONG(.caption = "a", .cover = saved_source(3), .progress = note_progress, .user = &d,
             .settings = LIST("inference_steps=2"));
    assert_ok(utter_compose(tiny_song_model("turbo"), &F32, &o, "song.wav", NULL));
    assert_string_equal(d.stages.data,
                        " loading encoding loading encoding loading conditions loading conditions "
                        "loading conditions loading diffusion loading decoding");
    for (int stop_at = d.calls; stop_at > 0; stop_at--) {
        d = (diary){ d.stages, .stop_at = stop_at };
        assert_fails(utter_compose(tiny_song_model("turbo"), &F32, &o, "stopped.wav", NULL),
                     UTTER_ECANCELLED, "callback");
    }
    run_ok("test ! -e stopped.wav");
    buffer_free(&d.stages);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(each_stage_is_diffusers),
        shell_test(a_song_is_diffusers),
        shell_test(a_cover_is_diffusers),
        shell_test(a_base_model_is_guided_by_default),
        shell_test(turbo_s_defaults_are_the_makers),
        shell_test(a_cover_s_strengths_are_the_makers),
        shell_test(a_repainting_is_the_makers),
        shell_test(repainted_audio_keeps_the_source_s_samples),
        shell_test(a_file_replaced_during_a_song_spoils_no_song),
        shell_test(the_seed_alone_decides_a_song),
        shell_test(a_silent_reference_is_none),
        shell_test(each_precision_stays_close),
        shell_test(every_report_can_stop_a_song),
    };
    cmocka_set_test_filter(getenv("SONG_TESTS")); /* see scripts/test-ggml */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
