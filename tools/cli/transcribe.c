/* utter transcribe: recordings -> their words, or with VALL-E one recording -> its phonemes. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "measures.h"
#include "output.h"
#include "terminal.h"
#include "voice.h"

/* ---- Phonemes -------------------------------------------------------------------------------- */

static int print_phonemes(const request *r, const utter_model *model, const utter_voice *recording)
{
    char phonemes[UTTER_TRANSCRIPT_BYTES];
    utter_speak_options options = r->speak_options;
    options.cloned = recording;
    TRY(check(utter_transcribe(model, &options, phonemes)));
    progress_clear();
    puts(phonemes);
    return DONE;
}

static int transcribe_phonemes(const request *r, const utter_model *model)
{
    TRY(recording_check(r));
    if (r->translate || r->initial_prompt || r->subtitles || r->json)
        return misuse("%s gives only phonemes; for --translate, --prompt, --subtitles and --json, "
                      "choose a model such as " UTTER_DEFAULT_LISTENING_MODEL,
                      utter_model_family(model));
    utter_voice *recording = NULL;
    int status = recording_open(r, model, &recording);
    if (status == DONE) status = print_phonemes(r, model, recording);
    utter_voice_free(recording);
    return status;
}

/* ---- Words ----------------------------------------------------------------------------------- */

typedef struct {
    const request *request;
    const utter_model *model;
    utter_subtitles *subtitles; /* may be NULL */
    measures measures;
    const char *language; /* of the latest recording */
} transcription;

static int show_progress(void *user, const char *stage, uint64_t done, uint64_t total)
{
    const transcription *t = user;
    const uint64_t seconds = done / utter_model_sample_rate(t->model);
    progress_show("%s %" PRIu64 ":%02u %s", stage, seconds / 60, (unsigned)(seconds % 60),
                  total ? progress_bar((double)done / (double)total).text : "");
    return 0;
}

static int print_segment(const transcription *t, utter_listener *listener)
{
    const utter_mark *mark = utter_listener_mark(listener);
    progress_clear();
    TRY(output_line(mark->text));
    for (; mark && t->subtitles; mark = utter_listener_mark(listener))
        TRY(check(utter_subtitles_add(t->subtitles, mark)));
    return DONE;
}

/* The MP3 decoder prints about odd files. */
static int print_segments(transcription *t, utter_listener *listener)
{
    for (;;) {
        const utter_segment *segment;
        hide_stderr(true);
        const utter_status status = utter_listener_read(listener, &segment);
        hide_stderr(false);
        TRY(check(status));
        if (!segment) break;
        TRY(print_segment(t, listener));
    }
    progress_clear();
    t->measures.samples += utter_listener_report(listener)->samples;
    t->language = utter_listener_report(listener)->language;
    return DONE;
}

static int print_words(transcription *t, const char *path)
{
    const request *r = t->request;
    const utter_listen_options options = {
        .size = sizeof options,
        .flags =
            (r->translate ? UTTER_LISTEN_TRANSLATE : 0) | (r->subtitles ? UTTER_LISTEN_WORDS : 0),
        .seed = r->seed.value,
        .language = r->speak_options.language,
        .prompt = r->initial_prompt,
        .settings = r->settings,
        .progress = show_progress,
        .user = t,
    };
    utter_listener *listener;
    hide_stderr(true);
    const utter_status opened = utter_listener_open(t->model, path, &options, &listener);
    hide_stderr(false);
    TRY(check(opened));
    const int status = print_segments(t, listener);
    utter_listener_free(listener);
    return status;
}

static int transcribe_words(transcription *t)
{
    const request *r = t->request;
    const double start = now();
    if (r->subtitles)
        TRY(check(
            utter_subtitles_open(r->subtitles, utter_model_sample_rate(t->model), &t->subtitles)));
    for (char *const *path = r->words; *path; path++) {
        if (path > r->words) TRY(output_line(""));
        TRY(print_words(t, *path));
    }
    if (t->subtitles) TRY(check(utter_subtitles_finish(t->subtitles)));
    if (!r->json) return DONE;
    return print_json(r, t->model, &t->measures,
                      "\"language\":\"%s\",\"audio_seconds\":%.6f,\"seconds\":%.6f", t->language,
                      audio_seconds(t->model, &t->measures), now() - start);
}

static int transcribe(const request *given)
{
    request r = *given;
    if (!r.words[0]) return misuse("there is no recording; give one or more audio files");
    if (r.subtitles && r.words[1])
        return misuse("--subtitles is for one recording; run the command for each");
    if (!r.model) r.model = UTTER_DEFAULT_LISTENING_MODEL;
    r.plan.subtitles_file = r.subtitles;
    r.model_options.plan = &r.plan;

    utter_model *model = NULL;
    transcription t = { .request = &r };
    TRY(load_model(&r, &model, &t.measures));
    t.model = model;
    const int status = utter_model_abilities(model) & UTTER_CAN_LISTEN
                           ? transcribe_words(&t)
                           : transcribe_phonemes(&r, model);
    utter_subtitles_free(t.subtitles);
    utter_model_close(model);
    return status;
}

const command transcribe_command = {
    .name = "transcribe",
    .arguments = "CLIP... [OPTION]...",
    .summary = "print the words of recordings",
    .details =
        "Prints what is said in each recording, a segment a line, with an empty line between\n"
        "recordings. A CLIP may be /dev/stdin. The default model is " UTTER_DEFAULT_LISTENING_MODEL
        ".\nWith -m vall-e it prints one recording's phonemes, as `utter say --phonemes` takes\n"
        "them.\n",
    .takes = TAKES_MODEL | TAKES_LISTENING | TAKES_TRANSCRIPT,
    .needs = UTTER_CAN_LISTEN | UTTER_CAN_TRANSCRIBE,
    .settings_of = UTTER_CAN_LISTEN,
    .run = transcribe,
};
