#include "book.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "measures.h"
#include "recogniser.h"
#include "settings.h"
#include "terminal.h"
#include "voice.h"

typedef struct {
    const request *request;
    document *document;
    utter_model *model;
    utter_voice *cloned;
    utter_speak_options speech;
    utter_recording *recording;
    measures measures;
} book_run;

bool book_goes_to_folder(const request *r)
{
    static const char *const sounds[] = { ".wav", ".flac", ".mp3", ".opus", ".ogg",
                                          ".pcm", ".raw",  ".m4a", ".m4b",  ".aac" };
    struct stat info;
    if (!r->output || strcmp(r->output, "-") == 0) return false;
    if (stat(r->output, &info) == 0) return S_ISDIR(info.st_mode);
    for (size_t i = 0; i < COUNT_OF(sounds); i++)
        if (has_extension(r->output, sounds[i])) return false;
    return true;
}

bool book_can_be_recorded(const request *r)
{
    static const char *const descriptors[] = { "/dev/std", "/dev/fd/", "/proc/self/fd/" };
    if (!r->output || strcmp(r->output, "-") == 0) return false;
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (strncmp(r->output, descriptors[i], strlen(descriptors[i])) == 0) return false;
    struct stat info;
    return stat(r->output, &info) != 0 || S_ISREG(info.st_mode) || S_ISDIR(info.st_mode);
}

static int choose_layout(const request *r, utter_recording_options *options)
{
    if (!book_goes_to_folder(r)) {
        options->flags = UTTER_RECORD_ONE_FILE;
        options->subtitles_file = r->subtitles;
        return DONE;
    }
    const char *kind = r->subtitles;
    if (kind)
        options->subtitles = (uint32_t)(choice_index("srt|vtt|json", kind + (*kind == '.')) + 1);
    if (options->subtitles || !kind) return DONE;
    return misuse("each chapter gets subtitles of its own name; give --subtitles srt, vtt or json");
}

static void show_progress(const book_run *j, const utter_recording_facts *facts)
{
    const utter_chapter *c = facts->chapter;
    if (c && facts->is_joining) progress_show("joining the chapters  %u: %s", c->number, c->title);
    if (!c || facts->is_joining || facts->done > facts->total || !facts->total) return;
    const double share = (double)facts->done / (double)facts->total;
    const double seconds = now() - j->measures.text_given_at;
    if (seconds < 1 || share == 0) { /* too early to tell */
        progress_show("%s  %u: %s", progress_bar(share).text, c->number, c->title);
        return;
    }
    const long left = (long)(seconds * (1 - share) / share);
    progress_show("%s  %ld:%02ld:%02ld left  %u: %s", progress_bar(share).text, left / 3600,
                  left / 60 % 60, left % 60, c->number, c->title);
}

static int report(book_run *j, const utter_recording_facts *facts)
{
    measures *m = &j->measures;
    hint("chapters in %s: %u made, %u kept", j->request->output, facts->made, facts->kept);
    if (!j->request->json) return DONE;
    return print_json(j->request, j->model, m,
                      "\"seed\":%" PRIu64 ",\"chapters_made\":%u,\"chapters_kept\":%u,"
                      "\"sample_rate\":%u,\"samples\":%" PRIu64 ",\"audio_seconds\":%.6f,"
                      "\"first_audio_seconds\":%.6f,\"seconds\":%.6f,\"warnings\":%u",
                      j->speech.seed, facts->made, facts->kept, utter_model_sample_rate(j->model),
                      m->samples, audio_seconds(j->model, m), m->first_audio_seconds,
                      now() - m->text_given_at, m->warnings);
}

/* A signal may end this anywhere: the output is always fit to resume. */
static int record(book_run *j)
{
    const request *r = j->request;
    j->speech = r->speak_options;
    utter_recording_options options = { sizeof options, .speech = &j->speech,
                                        .audio = &r->writer_options };
    TRY(choose_layout(r, &options));
    TRY(check(utter_check_recording(j->document->book, r->output, &options)));
    TRY(load_model(r, &j->model, &j->measures));
    TRY(voice_choose(r, j->model, &j->speech, &j->cloned));
    document_describe(j->document, &j->speech);
    TRY(recogniser_choose(r, j->model, true, &j->speech));
    j->measures.warnings += document_check_language(j->document, j->model, &j->speech);
    j->speech.progress = progress_of_download_only; /* Stages would hide the book's bar. */

    j->measures.text_given_at = now();
    TRY(check(
        utter_recording_open(j->model, j->document->book, r->output, &options, &j->recording)));
    for (;;) {
        const utter_recording_facts *facts;
        TRY(check(utter_recording_step(j->recording, &facts)));
        const bool warns = facts->warning && !document_has_warned(j->document, facts->warning);
        if (warns && facts->chapter && facts->samples)
            note("warning: chapter %u: %s", facts->chapter->number, facts->warning);
        else if (warns) /* about the book or the folder */
            note("warning: %s", facts->warning);
        if (facts->samples) count_samples(&j->measures, facts->samples - j->measures.samples);
        j->measures.warnings += warns;
        if (facts->is_complete) return report(j, facts);
        show_progress(j, facts);
    }
}

int book_record(const request *r, document *d)
{
    book_run j = { r, .document = d };
    const int status = record(&j);
    utter_recording_free(j.recording);
    utter_voice_free(j.cloned);
    utter_model_close(j.model);
    return status;
}
