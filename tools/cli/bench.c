/* utter bench: how fast a model runs on this machine. */
#include "bench.h"

#include <stdio.h>

#include "terminal.h"
#include "voice.h"

enum { MOST_BENCH_BYTES = 100000 };

static const char paragraph[] =
    "The ferry left the harbor a little after dawn, while the gulls were still asleep on the roofs "
    "of town. Nobody on deck said much. A woman in a yellow coat poured coffee from a dented "
    "flask, and two boys counted the buoys as they slid past. Would the fog lift before noon? The "
    "captain thought so, though he had been wrong twice that week. By the time the island came "
    "into view, the sun had dried the benches and everyone was talking at once.";

void bench_print_setup(const request *r, const utter_model *model, const measures *m)
{
    progress_clear();
    printf("model        %s\n", r->model ? r->model : UTTER_DEFAULT_MODEL);
    printf("device       %s\n", utter_model_device(model));
    printf("cpu          %s\n", utter_cpu_level());
    printf("threads      %u\n", utter_model_threads(model));
    printf("precision    %s\n", utter_model_precision(model));
    printf("load         %.0f ms\n", 1e3 * m->load_seconds);
    printf("peak memory  %.0f MB\n", (double)peak_memory_bytes() / 1e6);
}

static int choose_text(const request *r, text *t)
{
    if (text_is_given(r)) return text_read(r, MOST_BENCH_BYTES, t);
    if (r->phonemes) return misuse("the built-in text is not IPA; give a text for --phonemes");
    return text_append(t, paragraph, sizeof paragraph - 1);
}

static int time_model(const request *r, const utter_model *model, text *t, measures *m)
{
    if (utter_model_abilities(model) & UTTER_CAN_SPEAK) return bench_speech(r, model, t, m);
    if (r->speak_options.voice || r->speak_options.speed != 0 || r->raw || r->phonemes)
        return misuse("--voice, --speed, --raw and --phonemes are for speech; leave them out");
    return utter_model_codec(model) ? bench_codec(r, model, m) : bench_text(r, model, t, m);
}

static int bench(const request *r)
{
    text t = { 0 };
    utter_model *model = NULL;
    measures m = { 0 };
    TRY(voice_check(r));
    int status = choose_text(r, &t);
    if (status == DONE) status = load_model(r, &model, &m);
    if (status == DONE) status = time_model(r, model, &t, &m);
    utter_model_close(model);
    text_free(&t);
    return status;
}

const command bench_command = {
    .name = "bench",
    .arguments = "[TEXT... | -f FILE] [OPTION]...",
    .summary = "measure how fast a model runs on this machine",
    .details = "Runs a model five times, and prints the load time, peak memory and median speed.\n"
               "A speech model speaks a built-in paragraph, or the text, without playing it. A\n"
               "text model reads a prompt of 512 tokens, or the text, and then writes 128. A\n"
               "codec encodes and decodes five seconds of noise.\n",
    .takes = TAKES_MODEL | TAKES_TEXT_MODEL | TAKES_TEXT | TAKES_SPEECH,
    .settings_of = UTTER_CAN_SPEAK | UTTER_CAN_COMPLETE | UTTER_CAN_ENCODE | UTTER_CAN_DECODE,
    .run = bench,
};
