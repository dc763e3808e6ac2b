#include "server/warm_up.h"

#include <string.h>

#include "server/clock.h"

#define SENTENCE "The last 2 ferries leave the harbour at dusk."
enum { SENTENCE_SECONDS = 3, MOST_TRIALS = 6, BLOCK = 4096 };

/* In seconds. A model that needs longer for the sentence has no listeners in real time anyway. */
#define LONGEST_TRIAL 2.5
#define ENOUGH_TIME 0.3

static int stop_when_late(void *end, int64_t bytes)
{
    return bytes == 0 && clock_now() > *(const double *)end;
}

static int discard(void *user, const void *data, size_t size)
{
    (void)user, (void)data, (void)size;
    return 0;
}

/* As MP3, which is what a request gets by default; as WAV in a build without MP3. */
static model_profile time_speech(const utter_model *model)
{
    const utter_writer_options mp3 = { sizeof mp3, .format = UTTER_FORMAT_MP3 };
    const utter_speak_options seeded = { sizeof seeded, .seed = 1 };
    const uint32_t rate = utter_model_sample_rate(model);
    const double start = clock_now();
    utter_writer *writer;
    utter_stream *stream = NULL;
    model_profile trial = { 0 };
    float block[BLOCK];
    size_t count;
    utter_status opened = utter_writer_open_sink(discard, NULL, rate, &mp3, &writer);
    if (opened == UTTER_EUNSUPPORTED)
        opened = utter_writer_open_sink(discard, NULL, rate, NULL, &writer);
    bool ok = opened == UTTER_OK && utter_speak(model, SENTENCE, &seeded, &stream) == UTTER_OK;
    while (ok && trial.made < SENTENCE_SECONDS &&
           utter_stream_read(stream, block, BLOCK, &count) == UTTER_OK && count) {
        ok = utter_writer_write(writer, block, count) == UTTER_OK;
        trial.made += (double)count / rate;
    }
    trial.work = clock_now() - start;
    if (stream) {
        const utter_stream_facts *facts = utter_stream_report(stream);
        trial.made += (double)facts->ready / rate;
        trial.burst = (double)facts->longest_burst / rate;
    }
    utter_stream_free(stream);
    utter_writer_free(writer);
    return trial;
}

/* Other programs only ever slow a trial down, so the best one counts. */
static model_profile measure_speech(const utter_model *model)
{
    const double enough = clock_now() + ENOUGH_TIME;
    model_profile best = time_speech(model);
    for (int i = 1; i < MOST_TRIALS && best.made > 0 && clock_now() < enough; i++) {
        const model_profile trial = time_speech(model);
        if (trial.made / trial.work > best.made / best.work) best = trial;
    }
    return best;
}

static void write_a_token(const utter_model *model)
{
    const char *const settings[] = { "max_tokens=1", NULL }, *text;
    const utter_complete_options options = { sizeof options, .settings = settings };
    utter_completion *completion;
    if (utter_completion_open(model, &options, &completion) == UTTER_OK &&
        utter_completion_write(completion, "A", 1) == UTTER_OK)
        utter_completion_read(completion, &text, &(size_t){ 0 });
    utter_completion_free(completion);
}

model_profile warm_up(const utter_model *model)
{
    const uint32_t abilities = utter_model_abilities(model);
    model_profile measured = { 0 };
    double end = clock_now() + LONGEST_TRIAL;
    utter_watch_work(stop_when_late, &end);
    if (abilities & UTTER_CAN_SPEAK)
        measured = measure_speech(model);
    else if (abilities & UTTER_CAN_COMPLETE)
        write_a_token(model);
    utter_watch_work(NULL, NULL);
    measured.is_large = abilities & (UTTER_CAN_CLONE | UTTER_CAN_COMPLETE | UTTER_CAN_LISTEN);
    measured.is_on_gpu = strcmp(utter_model_device(model), "cpu") != 0;
    return measured;
}
