/* What a step of each kind of model costs on a device, in graphs, nodes and copies. */
#include <stdlib.h>
#include <string.h>

#include "dia/tiny_dia.h"
#include "gpu_recorder.h"
#include "load/model.h"
#include "tortoise/tiny_tortoise.h"
#undef GREEDY /* Whisper's tests have their own. */
#include "whisper/listening.h"

#define SENTENCE "The kettle had boiled, and nobody came to pour it out into the waiting cups. "
#define PARAGRAPH SENTENCE SENTENCE "\n\n"

/* A head with a graph of its own would be as frequent as the body. */
static const graph_kind *assert_steps_are_single_graphs(const graph_record *r, int least_steps)
{
    const graph_kind *step = r->kinds;
    require(r->count > 1 && step->times >= least_steps && step[1].times < step->times / 2);
    require(step->layer_nodes > 0);
    assert_int_equal(step->uploads, 1);
    assert_int_equal(step->downloads, 1);
    assert_int_equal(step->copies_within, 0);
    return step;
}

static spoken say(const utter_model *model, const char *text, uint32_t flags)
{
    return speak_whole(
        model, text,
        SPEAKING(.seed = 1, .flags = flags, .settings = LIST("temperature=0", "max_tokens=40")));
}

static void a_step_of_dia_is_one_graph_of_few_nodes(void **state)
{
    (void)state;
    enum { MOST_LAYER_NODES = 27 };
    for (const char *const *each = LIST("tiny", "april"); *each; each++) {
        utter_model *model = open_dia(*each, 1, UTTER_PRECISION_Q8);
        recorder_start(model->backend);
        say(model, script_text(0), UTTER_SPEAK_RAW | UTTER_SPEAK_PATIENT);
        const graph_kind *step = assert_steps_are_single_graphs(recorder_stop(), 15);
        print_message("%s: %d nodes a layer\n", *each, step->layer_nodes);
        /* A GPU may have no fused attention for heads as small as these. */
        require(step->layer_nodes <= MOST_LAYER_NODES ||
                (!step->is_fused && strcmp(utter_model_device(model), "ggml-cpu") != 0));
        utter_model_close(model);
    }
}

static void pieces_that_share_steps_give_the_same_codes(void **state)
{
    (void)state;
    utter_model *model = open_dia("tiny", 1, UTTER_PRECISION_F32);
    int64_t step_bytes[2];
    spoken results[2];
    for (int patient = 0; patient < 2; patient++) {
        recorder_start(model->backend);
        results[patient] =
            say(model, PARAGRAPH PARAGRAPH PARAGRAPH PARAGRAPH, patient ? UTTER_SPEAK_PATIENT : 0);
        const graph_record *r = recorder_stop();
        step_bytes[patient] = 0;
        for (const graph_kind *k = r->kinds; k < r->kinds + r->count; k++) {
            if (k->layer_nodes == 0 || k->times < 5) continue;
            require(k->uploads == 1 && k->downloads == 1);
            step_bytes[patient] = MAX(step_bytes[patient], k->bytes_out);
        }
    }
    require(step_bytes[1] > step_bytes[0] * 3 / 2);
    const rows in_turn = results[0].codes, together = results[1].codes;
    require(in_turn.count > 0 && in_turn.count == together.count);
    assert_memory_equal(in_turn.codes, together.codes,
                        in_turn.count * in_turn.width * sizeof(int32_t));
    utter_model_close(model);
}

static void a_step_of_whisper_is_one_graph(void **state)
{
    (void)state;
    utter_model *model = open_whisper(tiny_checkpoint("whisper", "mel80"), UTTER_PRECISION_Q8, 1);
    recorder_start(model->backend);
    hear(model, bursts(16000), LISTENING(GREEDY));
    assert_steps_are_single_graphs(recorder_stop(), 8);
    utter_model_close(model);
}

static graph_kind totals_of(const graph_record *r)
{
    graph_kind all = { 0 };
    for (const graph_kind *k = r->kinds; k < r->kinds + r->count; k++) {
        all.times += k->times;
        all.uploads += k->times * k->uploads;
        all.downloads += k->times * k->downloads;
    }
    return all;
}

static graph_kind diffuse_in(const utter_model *model, int steps)
{
    recorder_start(model->backend);
    speak_whole(model, TEXT,
                SPEAKING(.seed = 1, .settings = LIST("preset=short", "num_autoregressive_samples=1",
                                                     KEPT("diffusion_iterations=%d", steps))));
    return totals_of(recorder_stop());
}

/* The network and the sampler's update are a graph each. */
static void a_step_of_diffusion_leaves_the_host_alone(void **state)
{
    (void)state;
    utter_model *model = open_tortoise(tiny_tortoise(2), NULL, UTTER_PRECISION_F32);
    diffuse_in(model, 2); /* loads the networks */
    const graph_kind few = diffuse_in(model, 2), more = diffuse_in(model, 7);
    assert_int_equal(more.times - few.times, 2 * 5);
    assert_int_equal(more.uploads, few.uploads);
    assert_int_equal(more.downloads, few.downloads);
    utter_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_of_dia_is_one_graph_of_few_nodes),
        cmocka_unit_test(pieces_that_share_steps_give_the_same_codes),
        cmocka_unit_test(a_step_of_whisper_is_one_graph),
        cmocka_unit_test(a_step_of_diffusion_leaves_the_host_alone),
    };
    if (!on_ggml()) skip_program("UTTER_DEVICE must be ggml-cpu or a GPU");
    setenv("UTTER_CACHE", "off", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
