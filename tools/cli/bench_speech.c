/* How fast a model speaks. */
#include <stdio.h>

#include "bench.h"
#include "terminal.h"
#include "voice.h"

static utter_status speak_to_nothing(utter_stream *stream, const text *t, measures *m)
{
    utter_status status = utter_stream_write(stream, t->bytes, t->size);
    if (status == UTTER_OK) status = utter_stream_end(stream);
    for (size_t count = 1; status == UTTER_OK && count > 0;) {
        float samples[4096];
        status = utter_stream_read(stream, samples, COUNT_OF(samples), &count);
        if (status == UTTER_OK) count_samples(m, count);
    }
    return status;
}

static int time_one_run(utter_speak_options options, const utter_model *model, const text *t,
                        measures *m)
{
    options.flags |= UTTER_SPEAK_SEEDED; /* Every run then makes the same sound. */
    m->seed = options.seed;
    m->samples = 0;
    m->text_given_at = now();

    utter_stream *stream;
    TRY(check(utter_stream_open(model, &options, &stream)));
    const int status = check(speak_to_nothing(stream, t, m));
    m->seconds = now() - m->text_given_at;
    utter_stream_free(stream);
    return status;
}

int bench_speech(const request *r, const utter_model *model, const text *t, measures *m)
{
    double first_audio[BENCH_RUNS], seconds[BENCH_RUNS];
    utter_speak_options options;
    utter_voice *cloned = NULL;
    int status = voice_choose(r, model, &options, &cloned);
    for (int i = 0; i < BENCH_RUNS && status == DONE; i++) {
        progress_show("run %d of %d", i + 1, BENCH_RUNS);
        status = time_one_run(options, model, t, m);
        first_audio[i] = m->first_audio_seconds;
        seconds[i] = m->seconds;
    }
    utter_voice_free(cloned);
    TRY(status);
    m->first_audio_seconds = median(first_audio, BENCH_RUNS);
    m->seconds = median(seconds, BENCH_RUNS);

    bench_print_setup(r, model, m);
    printf("first audio  %.1f ms\n", 1e3 * m->first_audio_seconds);
    printf("speed        %.1f times real time (%.1f s of speech in %.3f s, median of %d)\n",
           audio_seconds(model, m) / m->seconds, audio_seconds(model, m), m->seconds, BENCH_RUNS);
    return r->json ? print_speech_json(r, model, m) : DONE;
}
