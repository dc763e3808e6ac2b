/* The published whisper-tiny and whisper-base against transformers in f32. Clips 0 and 1 are 2 s
 * and 42 s of Piper, and clip 2 is espeak-ng in German. The stages are:
 *
 *   melN                   every 97th row of the first window's features
 *   tokensN                those of all segments, greedily; "translated" are of clip 2
 *   idsN                   the task's tokens and the first of those, ...
 *   top_idsN, top_logitsN  ... and the 8 highest logits after each */
#include <stdlib.h>
#include <string.h>

#include "cli/shell.h"
#include "neox/run.h"
#include "whisper/listening.h"

#define MEL_TOLERANCE 2e-3 /* Piper's samples differ by rounding among CPUs. */
#define REAL_LOGIT_TOLERANCE 2e-2
#define AUTO_MOST_KL 0.01

enum { SHORT, LONG, GERMAN, CLIP_COUNT };
enum { RATE = WHISPER_RATE, PAUSE = RATE / 2, MOST_LINES = 16 };

static const char *const SIZES[] = { "tiny", "base" };
static sound clips[CLIP_COUNT];
static size_t line_starts[MOST_LINES + 1], line_count; /* of the long clip, in samples */

/* Each line of phonemes, and a pause. */
static sound spoken(const char *file)
{
    buffer lines = read_file(file), all = { 0 };
    line_count = 0;
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        const process *p =
            run_ok("utter say -q --raw --phonemes --precision=f32 --set=noise_scale=0 "
                   "--set=noise_w=0 --format=pcm --sample-format=f32 --rate=16000 -o - '%s'",
                   line);
        static const float pause[PAUSE];
        assert_ok(buffer_append(&all, p->output.data, p->output.size));
        assert_ok(buffer_append(&all, pause, sizeof pause));
        line_starts[++line_count] = all.size / sizeof(float);
    }
    buffer_free(&lines);
    return (sound){ keep_until_exit(all.data), all.size / sizeof(float) };
}

/* No samples, unless the version is the one that transformers heard. */
static sound german(void)
{
    enum { HEADER = 44, OWN_RATE = 22050 };
    if (run("espeak-ng --version | grep -q ' 1.51 '")->status != 0) return (sound){ 0 };
    const buffer wav =
        run_ok("espeak-ng -v de -s 140 --stdout -f '" TESTS_DIR "/data/whisper/german.txt'")
            ->output;
    const int16_t *own = (const int16_t *)(wav.data + HEADER);
    const sound s = bursts((wav.size - HEADER) / sizeof *own * RATE / OWN_RATE);
    for (size_t i = 0, nearest; i < s.count; i++) {
        nearest = i * OWN_RATE / RATE;
        s.samples[i] = (float)own[nearest] / 32768;
    }
    return s;
}

static utter_model *open_size(const char *size, utter_precision precision)
{
    return open_whisper(keep_until_exit(string_printf("whisper-%s", size)), precision, 0);
}

/* Returns the mean KL of `auto` from f32. */
static double compare_first_window(const char *size, int clip, const utter_model *exact,
                                   const utter_model *fast)
{
    const reference ids = case_stage("whisper", size, "ids", clip);
    const reference top_ids = case_stage("whisper", size, "top_ids", clip);
    const reference top = case_stage("whisper", size, "top_logits", clip);
    first_window w, w_fast;
    first_window_open(&w, exact, clips[clip]);
    first_window_open(&w_fast, fast, clips[clip]);
    const size_t vocabulary = w.model->config.vocabulary;
    const float *logits = logits_after(&w, ids), *fast_logits = logits_after(&w_fast, ids);

    const double mel =
        worst_error(case_stage("whisper", size, "mel", clip), (float *)w.window.mel.data, 97);
    double worst = 0, kl = 0;
    for (size_t i = 0; i < top.count; i++) {
        const float got = logits[i / top.columns * vocabulary + (size_t)top_ids.values[i]];
        require(isfinite(got));
        worst = MAX(worst, fabsf(got - top.values[i]));
    }
    for (size_t t = 0; t < ids.count; t++)
        kl += divergence(logits + t * vocabulary, fast_logits + t * vocabulary, (int)vocabulary);
    kl /= (double)ids.count;
    print_message(
        "%s, clip %d: mel within %.1e, logits within %.1e; auto (%s) has a mean KL of %.1e\n", size,
        clip, mel, worst, utter_model_precision(fast), kl);
    first_window_close(&w);
    first_window_close(&w_fast);
    require(mel < MEL_TOLERANCE && worst < REAL_LOGIT_TOLERANCE);
    return kl;
}

static void compare_clips(int first, int end)
{
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        utter_model *exact = open_size(SIZES[i], UTTER_PRECISION_F32);
        utter_model *fast = open_size(SIZES[i], UTTER_PRECISION_AUTO);
        for (int clip = first; clip < end; clip++) {
            require(compare_first_window(SIZES[i], clip, exact, fast) < AUTO_MOST_KL);
            const heard h = hear(exact, clips[clip], LISTENING(GREEDY));
            require(has_tokens(h, case_stage("whisper", SIZES[i], "tokens", clip)));
            assert_string_equal(h.language, clip == GERMAN ? "de" : "en");
        }
        if (first == GERMAN)
            require(has_tokens(
                hear(exact, clips[GERMAN], LISTENING(GREEDY, .flags = UTTER_LISTEN_TRANSLATE)),
                reference_stage("whisper", SIZES[i], "translated")));
        utter_model_close(exact);
        utter_model_close(fast);
    }
}

static void english_matches_and_auto_keeps_the_rule(void **state)
{
    (void)state;
    compare_clips(SHORT, GERMAN);
}

static void german_and_its_translation_match(void **state)
{
    (void)state;
    if (!clips[GERMAN].count) {
        print_message("This needs the program espeak-ng, in version 1.51.\n");
        skip();
    }
    compare_clips(GERMAN, CLIP_COUNT);
}

/* Each line's first word starts where the line does, and its last ends before the pause. */
static void words_have_their_times(void **state)
{
    (void)state;
    utter_model *model = open_size("base", UTTER_PRECISION_AUTO);
    const heard h = hear(model, clips[LONG], LISTENING(.flags = UTTER_LISTEN_WORDS));
    utter_model_close(model);
    const utter_mark *marks = (const utter_mark *)h.marks.data;
    double worst = 0;
    for (size_t line = 0; line < line_count; line++) {
        double to_start = INFINITY, to_end = INFINITY;
        for (const utter_mark *m = marks; m < marks + COUNT_IN(h.marks, utter_mark); m++) {
            if (m->kind != UTTER_MARK_WORD) continue;
            to_start = MIN(to_start, fabs((double)m->start - (double)line_starts[line]));
            to_end = MIN(to_end, fabs((double)m->end - (double)(line_starts[line + 1] - PAUSE)));
        }
        worst = MAX(worst, MAX(to_start, to_end) / RATE);
    }
    print_message("the ends of %zu lines are within %.2f s\n", line_count, worst);
    require(worst < 0.3);
}

/* Hiss and silence around the speech, each of them for whole windows, add no word. The speech lies
 * in the middle of a window, or across its end. */
static void only_speech_gives_words(void **state)
{
    (void)state;
    utter_model *model = open_size("base", UTTER_PRECISION_AUTO);
    const sound s = bursts(140 * (size_t)RATE);
    for (int is_hiss = 0; is_hiss < 2; is_hiss++) {
        const size_t speech_at = (size_t)(is_hiss ? 70 : 29) * RATE;
        uint64_t seed = 1;
        for (size_t i = 0; i < s.count; i++)
            s.samples[i] = is_hiss ? 0.003f * test_random_float(&seed) : 0;
        for (size_t i = 0; i < clips[SHORT].count; i++)
            s.samples[speech_at + i] += clips[SHORT].samples[i];
        const heard h = hear(model, s, LISTENING(.flags = UTTER_LISTEN_WORDS));
        assert_string_equal(buffer_text(&h.text), "Please turn on the light in the kitchen.");
        const utter_mark *sentence = (const utter_mark *)h.marks.data;
        require(fabs((double)sentence->start - (double)speech_at) < 0.5 * RATE);
    }
    utter_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(english_matches_and_auto_keeps_the_rule),
        cmocka_unit_test(german_and_its_translation_match),
        cmocka_unit_test(words_have_their_times),
        cmocka_unit_test(only_speech_gives_words),
    };
    setenv("UTTER_CACHE", "off", 1);
    for (const char *const *needed = LIST(UTTER_DEFAULT_MODEL, "whisper-tiny", "whisper-base");
         *needed; needed++) {
        utter_model *model;
        if (utter_model_open(*needed, NULL, &model) == UTTER_ENETWORK)
            skip_program(utter_last_error());
        utter_model_close(model);
    }
    clips[SHORT] = spoken(TESTS_DIR "/data/whisper/short.ipa");
    clips[LONG] = spoken(TESTS_DIR "/data/whisper/long.ipa");
    clips[GERMAN] = german();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
