/* Tiny voices with random weights, stage by stage against the maker's own classes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "piper/run.h"
#include "support/tiny_voice.h"

#include "backends/cpu/levels.h"

/* f32 rounding through some hundred layers leaves about 110 dB. */
#define LEAST_DB 90

static const char *const VOICES[] = { "medium", "high", "speakers" };

static bool is_close(reference want, const float *got, size_t stride)
{
    float rows[4096];
    require(want.count <= COUNT_OF(rows));
    for (size_t t = 0; t < want.rows; t++)
        memcpy(rows + t * want.columns, got + t * stride, want.columns * sizeof *got);
    return snr_db(want.values, rows, want.count) >= LEAST_DB;
}

/* The name of the first stage that differs from the reference, or "none". */
static const char *first_difference(const vits *v, const char *voice, const char *run)
{
    const utterance_options options = {
        .speaker = (int32_t)piper_stage(voice, run, "speaker").values[0],
        .draw = draw_stored,
        .user = (void *)voice,
    };
    utterance u;
    const clip got = run_like_reference(&u, v, voice, run, options);
    const reference audio = piper_stage(voice, run, "audio");
    const size_t latent = v->latent_channels;

    const char *stage = "none";
    if (!is_close(piper_stage(voice, run, "m"), u.prior, 2 * latent))
        stage = "m";
    else if (!is_close(piper_stage(voice, run, "logs"), u.prior + latent, 2 * latent))
        stage = "logs";
    else if (!is_close(piper_stage(voice, run, "logw"), u.log_frames, 1))
        stage = "logw";
    else if (!durations_equal(&u, voice, run))
        stage = "durations";
    else if (got.count != audio.count ||
             !(snr_db(audio.values, got.samples, got.count) >= LEAST_DB))
        stage = "audio";
    free(got.samples);
    utterance_free(&u);
    return stage;
}

static void every_stage_matches_at_every_level(void **state)
{
    (void)state;
    const cpu_level *level;
    for (int i = 0; (level = cpu_level_at(i)); i++) {
        setenv("UTTER_CPU", level->name, 1);
        for (size_t k = 0; k < COUNT_OF(VOICES); k++) {
            vits v = load_vits(tiny_voice(VOICES[k]), ALL_F32);
            assert_string_equal(first_difference(&v, VOICES[k], "quiet"), "none");
            assert_string_equal(first_difference(&v, VOICES[k], "noisy"), "none");
            close_vits(&v);
        }
    }
    unsetenv("UTTER_CPU");
}

static tensor *last_op(const graph *g, op_kind kind)
{
    const tensor_list all = graph_tensors(g);
    for (int i = all.count - 1; i >= 0; i--)
        if (all.items[i]->op == kind) return (tensor *)all.items[i];
    fail_test("no such op");
}

/* The comparison has teeth: a slip in one op of any stage is caught at that stage. */
static void slips_are_caught(void **state)
{
    (void)state;
    vits v = load_vits(tiny_voice("medium"), ALL_F32);

    last_op(v.synthesis, OP_CONV)->conv.slope = 0.1f;
    assert_string_equal(first_difference(&v, "medium", "noisy"), "audio");

    last_op(v.splines[0], OP_ACTIVATE)->activation = LEAKY(0);
    assert_string_equal(first_difference(&v, "medium", "noisy"), "logw");

    /* Every relative position is one off. */
    last_op(v.encoder, OP_ATTENTION)->attention.relative_window--;
    assert_string_equal(first_difference(&v, "medium", "noisy"), "m");
    close_vits(&v);
}

/* From phonemes, through the symbol table and the speaker's name. */
static void public_interface_matches(void **state)
{
    (void)state;
    static const char *const phonemes[] = { "tˈɛst", "hˈaɪ", "ɡˈoʊ!" };
    for (size_t k = 0; k < COUNT_OF(VOICES); k++) {
        utter_model *model = open_model(tiny_voice(VOICES[k]), 2, UTTER_PRECISION_F32);
        const size_t speaker = (size_t)piper_stage(VOICES[k], "quiet", "speaker").values[0];
        utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
        options.flags = UTTER_SPEAK_RAW | UTTER_SPEAK_PHONEMES;
        char length_scale[64];
        snprintf(length_scale, sizeof length_scale, "length_scale=%.9g",
                 piper_stage(VOICES[k], "quiet", "scales").values[1]);
        options.settings = (const char *[]){ "noise_scale=0", "noise_w=0", length_scale, NULL };
        options.voice = utter_model_voice_at(model, speaker);

        const clip got = speak(model, phonemes[k], &options);
        const reference want = piper_stage(VOICES[k], "quiet", "audio");
        assert_int_equal(got.count, want.count);
        require(snr_db(want.values, got.samples, got.count) >= LEAST_DB);
        free(got.samples);
        utter_model_close(model);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stage_matches_at_every_level),
        cmocka_unit_test(slips_are_caught),
        cmocka_unit_test(public_interface_matches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
