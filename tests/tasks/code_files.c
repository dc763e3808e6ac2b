/* utter_code_file() and utter_check_file(): the forms that they choose, and their progress. */
#include "audio/decoded.h"
#include "cli/codec_models.h"
#include "support/tiny_checkpoint.h"

#define OPTIONS(...) (&(utter_file_options){ .size = sizeof(utter_file_options), __VA_ARGS__ })

enum { SAMPLES = 120000 };

static void save_inputs(void)
{
    save_audio("audio", random_rows(1, SAMPLES, 1, 1), 8000);
    save_codes("codes", random_codes(2, SAMPLES / 12, 2, 32));
    save_floats("latents", random_rows(3, 60, 12, 1));
}

static void the_content_and_the_output_choose_the_forms(void **state)
{
    (void)state;
    static const struct {
        const char *input, *output;
        uint32_t allowed, from, to;
    } cases[] = {
        { "audio", "a.npy", 0, UTTER_AUDIO, UTTER_CODES },
        { "audio", "a.NPY", UTTER_LATENTS, UTTER_AUDIO, UTTER_LATENTS },
        { "audio", "a.vae", 0, UTTER_AUDIO, UTTER_LATENTS },
        { "audio", "a.csv", 0, UTTER_AUDIO, UTTER_CODES },
        { "latents", "a.npy", 0, UTTER_LATENTS, UTTER_CODES },
        { "latents", "a.opus", 0, UTTER_LATENTS, UTTER_AUDIO },
        { "codes", "a.wav", 0, UTTER_CODES, UTTER_AUDIO },
        { "codes", "a.npy", 0, UTTER_CODES, UTTER_LATENTS | UTTER_HINTS },
    };
    save_inputs();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t from = 0, to = 0;
        assert_ok(utter_check_file(cases[i].input, cases[i].output, OPTIONS(.to = cases[i].allowed),
                                   &from, &to));
        if (from != cases[i].from || to != cases[i].to) fail_test("case %zu: %u, %u", i, from, to);
    }
    uint32_t from = 0, to = 0;
    assert_fails(utter_check_file("audio", "a.wav", NULL, &from, &to), UTTER_EFORMAT,
                 "holds audio");
    assert_fails(utter_check_file("audio", "a.npy", OPTIONS(.from = 16), &from, &to), UTTER_EINVAL,
                 "form");
    assert_fails(utter_check_file("audio", "a.npy", OPTIONS(.array_format = 5), &from, &to),
                 UTTER_EINVAL, "format");
    require(from == 0 && to == 0 && count_entries(".") == 3);
}

typedef struct {
    int calls, last_call;
    uint64_t done, total;
} watcher;

static int watch(void *user, const char *file, uint64_t done, uint64_t total)
{
    (void)file;
    watcher *w = user;
    require(done >= w->done && done <= total && (w->calls == 0 || w->done < w->total));
    w->done = done;
    w->total = total;
    return ++w->calls == w->last_call;
}

static void progress_rises_to_the_length_and_can_stop_the_work(void **state)
{
    (void)state;
    static const char *const pairs[][2] = { { "audio", "a.npy" }, { "codes", "a.wav" } };
    save_inputs();
    utter_model *model = open_model(tiny_checkpoint("dac", "small"), 2, UTTER_PRECISION_AUTO);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        watcher w = { 0 };
        const utter_file_options *options = OPTIONS(.progress = watch, .user = &w);
        assert_ok(utter_code_file(model, pairs[i][0], pairs[i][1], options));
        require(w.calls > 4 && w.done == SAMPLES && w.total == SAMPLES);
        run_ok("rm %s", pairs[i][1]);

        const int stops[] = { 1, 2, w.calls - 1 };
        for (size_t stop = 0; stop < COUNT_OF(stops); stop++) {
            w = (watcher){ .last_call = stops[stop] };
            assert_fails(utter_code_file(model, pairs[i][0], pairs[i][1], options),
                         UTTER_ECANCELLED, "callback");
            assert_int_equal(count_entries("."), 3);
        }
    }
    utter_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(the_content_and_the_output_choose_the_forms),
        shell_test(progress_rises_to_the_length_and_can_stop_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
