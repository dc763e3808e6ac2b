/* utter bench: how fast a model speaks on this machine. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "input.h"
#include "measures.h"
#include "terminal.h"

enum { RUNS = 5, MOST_TEXT_BYTES = 100000 };

static const char paragraph[] =
    "The ferry left the harbor a little after dawn, while the gulls were still asleep on the roofs "
    "of town. Nobody on deck said much. A woman in a yellow coat poured coffee from a dented "
    "flask, "
    "and two boys counted the buoys as they slid past. Would the fog lift before noon? The captain "
    "thought so, though he had been wrong twice that week. By the time the island came into view, "
    "the sun had dried the benches and everyone was talking at once.";

typedef struct {
    char bytes[MOST_TEXT_BYTES];
    size_t size;
} whole_text;

static int read_all(input *in, whole_text *text)
{
    for (;;) {
        const char *part;
        size_t size;
        TRY(input_read(in, &part, &size));
        if (size == 0) return DONE;
        if (size > sizeof text->bytes - text->size)
            return failure("bench takes at most %d bytes of text; give less", MOST_TEXT_BYTES);
        memcpy(text->bytes + text->size, part, size);
        text->size += size;
    }
}

static int choose_text(const request *r, whole_text *text)
{
    if (!r->words[0] && !r->text_file) {
        if (r->phonemes) return misuse("the built-in text is not IPA; give a text for --phonemes");
        text->size = sizeof paragraph - 1;
        memcpy(text->bytes, paragraph, text->size);
        return DONE;
    }
    input in;
    int status = input_open(&in, r);
    if (status == DONE) status = read_all(&in, text);
    input_close(&in);
    return status;
}

static utter_status speak_to_nothing(utter_stream *stream, const whole_text *text, measures *m)
{
    utter_status status = utter_stream_write(stream, text->bytes, text->size);
    if (status == UTTER_OK) status = utter_stream_end(stream);
    for (size_t count = 1; status == UTTER_OK && count > 0;) {
        float samples[4096];
        status = utter_stream_read(stream, samples, COUNT_OF(samples), &count);
        if (status == UTTER_OK) count_samples(m, count);
    }
    return status;
}

static int time_one_run(const request *r, const utter_model *model, const whole_text *text,
                        measures *m)
{
    utter_speak_options options = r->speak_options;
    options.flags |= UTTER_SPEAK_SEEDED; /* Every run then makes the same sound. */
    m->seed = options.seed;
    m->samples = 0;
    m->text_given_at = now();

    utter_stream *stream;
    TRY(check(utter_stream_open(model, &options, &stream)));
    const int status = check(speak_to_nothing(stream, text, m));
    m->seconds = now() - m->text_given_at;
    utter_stream_free(stream);
    return status;
}

static int compare_times(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double times[RUNS])
{
    qsort(times, RUNS, sizeof *times, compare_times);
    return times[RUNS / 2];
}

static void print_results(const request *r, const utter_model *model, const measures *m)
{
    progress_clear();
    printf("model        %s\n", r->model ? r->model : UTTER_DEFAULT_MODEL);
    printf("cpu          %s\n", utter_cpu_level());
    printf("threads      %u\n", utter_model_threads(model));
    printf("precision    %s\n", utter_model_precision(model));
    printf("load         %.0f ms\n", 1e3 * m->load_seconds);
    printf("first audio  %.1f ms\n", 1e3 * m->first_audio_seconds);
    printf("speed        %.1f times real time (%.1f s of speech in %.3f s, median of %d)\n",
           audio_seconds(model, m) / m->seconds, audio_seconds(model, m), m->seconds, RUNS);
    printf("peak memory  %.0f MB\n", (double)peak_memory_bytes() / 1e6);
}

static int time_runs(const request *r, const utter_model *model, const whole_text *text,
                     measures *m)
{
    double first_audio[RUNS], seconds[RUNS];
    for (int i = 0; i < RUNS; i++) {
        progress_show("run %d of %d", i + 1, RUNS);
        TRY(time_one_run(r, model, text, m));
        first_audio[i] = m->first_audio_seconds;
        seconds[i] = m->seconds;
    }
    m->first_audio_seconds = median(first_audio);
    m->seconds = median(seconds);
    print_results(r, model, m);
    return r->json ? print_json(r, model, m) : DONE;
}

static int bench(const request *r)
{
    static whole_text text;
    TRY(choose_text(r, &text));

    utter_model *model;
    measures m = { 0 };
    TRY(load_model(r, &model, &m));
    const int status = time_runs(r, model, &text, &m);
    utter_model_close(model);
    return status;
}

const command bench_command = {
    .name = "bench",
    .arguments = "[TEXT... | -f FILE] [OPTION]...",
    .summary = "measure how fast a model speaks on this machine",
    .details = "Speaks a built-in paragraph, or the text, five times without playing it. Prints\n"
               "the load time, the median time to first audio and speed, and the peak memory.\n",
    .takes = TAKES_MODEL | TAKES_SPEECH,
    .run = bench,
};
