/* Choosing a device through the command, and what it says of the run. */
#include <stdlib.h>
#include <string.h>

#include "cli/codec_models.h"
#include "cli/measures.h"
#include "cli/text_models.h"
#include "cli/voices.h"
#include "dia/tiny_dia.h"

static const char *device; /* as --json names it */

/* The ops are as JSON. */
static void assert_ran_on(const process *p, const char *where, const char *ops_on_cpu)
{
    json_t *measures = parse_measures(p);
    char *ops = json_dumps(json_object_get(measures, "ops_on_cpu"), 0);
    assert_string_equal(string(measures, "device"), where);
    assert_string_equal(ops, ops_on_cpu);
    free(ops);
    json_decref(measures);
}

static void the_version_lists_each_gpu(void **state)
{
    (void)state;
    const process *p = run_ok("utter --version");
    size_t count = 0;
    for (const utter_gpu *gpu; (gpu = utter_gpu_at(count)); count++) {
        assert_contains(&p->output, gpu->name);
        assert_contains(&p->output, gpu->description);
        assert_true(gpu->memory > 0);
    }
    assert_int_equal(count_of_words(p->output.data, "\n"), 1 + count);
}

static void a_missing_device_is_an_error(void **state)
{
    (void)state;
    assert_one_line(run(GREEDY "a --device gpu:99"), 1, "no device \"gpu:99\"");
    assert_one_line(run(GREEDY "a --device gpu:-1"), 1, "use cpu, gpu or gpu:N");
    assert_one_line(run("UTTER_DEVICE=cuda " GREEDY "a"), 1, "no device \"cuda\"");
}

static void the_options_choose_the_device(void **state)
{
    (void)state;
    const char *command = "UTTER_DEVICE=cpu " GREEDY "'" PROMPT "' -n 20 --json";
    const process *p = run_ok("%s --device %s", command, device);
    assert_ran_on(p, device, "[]");
    assert_contains(&p->output, greedy_text("parallel", 20));
    assert_ran_on(run_ok(GREEDY "a -n 1 --json -ngl 0"), "cpu", "[]");
    if (utter_gpu_at(0))
        assert_ran_on(run_ok("%s -ngl 99", command), "gpu:0", "[]");
    else
        assert_one_line(run("%s -ngl 99", command), 1, "ggml finds no GPU");
}

static void only_an_lstm_goes_to_the_cpu(void **state)
{
    (void)state;
#define EXACT " --precision f32 --json -o out.wav 2> log && tail -n 1 log >&2" /* past warnings */
    assert_ran_on(run_ok("utter say Hi. -m \"$MEDIUM\"" EXACT), device, "[]");
    assert_ran_on(run_ok("utter say '%s' --raw -m '%s' --part '%s' --set temperature=0" EXACT,
                         script_text((int)reference_stage("dia", "tiny", "run0").values[0]),
                         tiny_dia("tiny"), dac_part("tiny")),
                  device, "[]");
    save_codes("codes.npy", random_codes(1, 5, 2, 16));
    assert_ran_on(run_ok("utter decode codes.npy -m \"$ENCODEC\"" EXACT), device, "[\"lstm\"]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(the_version_lists_each_gpu),
        shell_test(a_missing_device_is_an_error),
        shell_test(the_options_choose_the_device),
        shell_test(only_an_lstm_goes_to_the_cpu),
    };
    if (!on_ggml()) skip_program("UTTER_DEVICE must be ggml-cpu or a GPU");
    device = getenv("UTTER_DEVICE");
    require(device);
    if (strcmp(device, "gpu") == 0) device = "gpu:0";
    setenv("UTTER_CACHE", "off", 1);
    export_text_models();
    export_voices();
    export_codecs();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
