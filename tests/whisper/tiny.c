/* Tiny random models against transformers. Their window is 2 s, and they hear bursts(80000).
 * "mel80" has three languages and a generation_config.json; "mel128" has only English.
 *
 *   mel, audio   every 11th row of the first window's features, and of the encoder's output
 *   ids, logits  the task's tokens and a text; every 4th row of their logits
 *   times        the positions of that text's tokens, if 70 positions hold sound
 *   tokens       those of all segments, greedily; "prompted" follow a prompt, and "translated" are
 *                from German */
#include <stdlib.h>

#include "cli/shell.h"
#include "whisper/listening.h"

#define TOLERANCE 2e-4

static const char *const NAMES[] = { "mel80", "mel128" };
enum { SAMPLES = 80000 };

static reference stage(const char *model, const char *which)
{
    return reference_stage("whisper", model, which);
}

static utter_model *open_tiny(const char *model)
{
    return open_whisper(tiny_checkpoint("whisper", model), UTTER_PRECISION_F32, 2);
}

static void each_stage_matches(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        utter_model *model = open_tiny(NAMES[i]);
        first_window w;
        first_window_open(&w, model, bursts(SAMPLES));
        const double mel = worst_error(stage(NAMES[i], "mel"), (float *)w.window.mel.data, 11);
        const double audio = worst_error(stage(NAMES[i], "audio"), (float *)w.audio.data, 11);
        const double logits =
            worst_error(stage(NAMES[i], "logits"), logits_after(&w, stage(NAMES[i], "ids")), 4);
        print_message("%s: mel %.1e, audio %.1e, logits %.1e\n", NAMES[i], mel, audio, logits);
        require(mel < TOLERANCE && audio < TOLERANCE && logits < 10 * TOLERANCE);
        first_window_close(&w);
        utter_model_close(model);
    }
}

static void the_times_of_tokens_match(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        utter_model *model = open_tiny(NAMES[i]);
        const reference ids = stage(NAMES[i], "ids"), want = stage(NAMES[i], "times");
        first_window w;
        first_window_open(&w, model, bursts(SAMPLES));
        const whisper_config *c = &w.model->config;
        if (c->is_multilingual) w.decoder.language = (int)ids.values[1] - c->tokens.start - 1;
        int32_t text[64];
        int times[COUNT_OF(text) + 1];
        const size_t count = want.count - 1;
        for (size_t k = 0; k < count; k++)
            text[k] = (int32_t)ids.values[ids.count - count + k];
        assert_ok(whisper_align(&w.decoder, (float *)w.audio.data, 70, text, (int)count, times));
        for (size_t k = 0; k <= count; k++)
            assert_int_equal(times[k], (int)want.values[k]);
        first_window_close(&w);
        utter_model_close(model);
    }
}

static void greedy_tokens_match_over_several_windows(void **state)
{
    (void)state;
    const sound s = bursts(SAMPLES);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        utter_model *model = open_tiny(NAMES[i]);
        require(has_tokens(hear(model, s, LISTENING(GREEDY)), stage(NAMES[i], "tokens")));
        require(has_tokens(hear(model, s, LISTENING(GREEDY, .prompt = " the cat\n")),
                           stage(NAMES[i], "prompted")));
        const utter_listen_options *from_german =
            LISTENING(GREEDY, .language = "de", .flags = UTTER_LISTEN_TRANSLATE);
        if (i == 0) require(has_tokens(hear(model, s, from_german), stage(NAMES[i], "translated")));
        utter_model_close(model);
    }
}

/* A copy of mel80 in which sed has changed one file. */
static const char *edited(const char *file, const char *script)
{
    static int copies;
    const char *folder = scratch_path("copy-%d", ++copies),
               *from = tiny_checkpoint("whisper", "mel80");
    run_ok("cp -r '%s' '%s' && sed '%s' '%s/%s' > '%s/%s'", from, folder, script, from, file,
           folder, file);
    return folder;
}

static void a_wrong_detail_fails(void **state)
{
    (void)state;
    static const char *const edits[][2] = {
        { "config.json", "s/\"encoder_attention_heads\": 2/\"encoder_attention_heads\": 3/" },
        { "config.json", "s/\"suppress_tokens\"/\"other\"/" },
        { "generation_config.json", "s/_index\": 10/_index\": 0/" },
    };
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        utter_model *model = open_whisper(edited(edits[i][0], edits[i][1]), UTTER_PRECISION_F32, 1);
        require(
            !has_tokens(hear(model, bursts(SAMPLES), LISTENING(GREEDY)), stage("mel80", "tokens")));
        utter_model_close(model);
    }
}

static void files_that_do_not_fit_are_refused(void **state)
{
    (void)state;
    static const char *const edits[][3] = {
        { "config.json", "s/\"decoder_layers\": 3/\"decoder_layers\": 2/", "more layers" },
        { "config.json", "s/\"decoder_layers\": 3/\"decoder_layers\": 4/", "layers.3" },
        { "config.json", "s/\"num_mel_bins\": 80/\"num_mel_bins\": 128/", "conv1" },
        { "config.json", "s/_attention_heads\": 3/_attention_heads\": 5/",
          "decoder_attention_heads" },
        { "config.json", "s/_source_positions\": 100/_source_positions\": 99/", "special tokens" },
        { "generation_config.json", "s/{/{\"suppress_tokens\": [9999],/", "suppress_tokens" },
        { "tokenizer.json", "s/notimestamps/other/", "special tokens" },
    };
    utter_model *model;
    for (size_t i = 0; i < COUNT_OF(edits); i++)
        assert_fails(utter_model_open(edited(edits[i][0], edits[i][1]), NULL, &model),
                     UTTER_EFORMAT, edits[i][2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stage_matches),
        cmocka_unit_test(the_times_of_tokens_match),
        cmocka_unit_test(greedy_tokens_match_over_several_windows),
        cmocka_unit_test(a_wrong_detail_fails),
        cmocka_unit_test(files_that_do_not_fit_are_refused),
    };
    setenv("UTTER_CACHE", "off", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
