/* Counts the nodes and copies of each step that a speech model makes on one of ggml's devices.
 *
 *     gpu_steps MODEL TEXT [--part NAME=PATH | --set KEY=VALUE]...
 *
 * The model runs at q8 on $UTTER_DEVICE, or else on ggml's CPU device, which gets the same graphs
 * as a GPU. A node is one that launches a kernel, before the device fuses any. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu_recorder.h"
#include "load/model.h"

enum { MOST_ARGUMENTS = 16 };

static utter_status speak(const utter_model *model, const char *text, const char *const *settings)
{
    utter_speak_options options = UTTER_SPEAK_OPTIONS_INIT;
    options.seed = 1;
    options.flags = UTTER_SPEAK_RAW;
    options.settings = settings;
    utter_stream *stream;
    utter_status status = utter_speak(model, text, &options, &stream);
    static float samples[1 << 16];
    for (size_t count = 1; status == UTTER_OK && count;)
        status = utter_stream_read(stream, samples, COUNT_OF(samples), &count);
    utter_stream_free(stream);
    return status;
}

static void print_record(const graph_record *r)
{
    puts("times  nodes  a layer  uploads  downloads  within  bytes up  bytes down");
    for (const graph_kind *k = r->kinds; k < r->kinds + r->count && k->times > 1; k++)
        printf("%5d %6d %8d %8d %10d %7d %9" PRId64 " %11" PRId64 "\n", k->times, k->nodes,
               k->layer_nodes, k->uploads, k->downloads, k->copies_within, k->bytes_in,
               k->bytes_out);
}

int main(int count, char **words)
{
    const char *parts[MOST_ARGUMENTS] = { 0 }, *settings[MOST_ARGUMENTS] = { 0 };
    const char *name = getenv("UTTER_DEVICE");
    if (!name || !*name) name = "ggml-cpu";
    if (count < 3 || count > MOST_ARGUMENTS || count % 2 == 0 || strcmp(name, "cpu") == 0) {
        fputs("usage: gpu_steps MODEL TEXT [--part NAME=PATH | --set KEY=VALUE]...\n", stderr);
        return 2;
    }
    const char **part = parts, **setting = settings;
    for (int i = 3; i < count; i += 2)
        *(strcmp(words[i], "--part") == 0 ? part++ : setting++) = words[i + 1];

    utter_model_options options = UTTER_MODEL_OPTIONS_INIT;
    options.precision = UTTER_PRECISION_Q8;
    options.device = name;
    options.parts = parts;
    utter_model *model;
    utter_status status = utter_model_open(words[1], &options, &model);
    if (status == UTTER_OK) {
        recorder_start(model->backend);
        status = speak(model, words[2], settings);
        print_record(recorder_stop());
    }
    if (status != UTTER_OK) fprintf(stderr, "gpu_steps: %s\n", utter_last_error());
    utter_model_close(model);
    return status != UTTER_OK;
}
