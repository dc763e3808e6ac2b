/* utter say and utter denoise: text or a recording -> stream -> writer. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "book.h"
#include "measures.h"
#include "output.h"
#include "recogniser.h"
#include "speaker.h"
#include "terminal.h"
#include "voice.h"

typedef struct {
    const request *request;
    const char *path; /* NULL for the speaker */
    document document;
    utter_model *model;
    utter_voice *cloned;
    utter_speak_options options;
    utter_stream *stream; /* of the document's current part */
    uint64_t part_start;  /* in samples */
    bool is_in_lull;      /* The stream has been flushed since its last text. */
    utter_writer *writer;
    utter_subtitles *subtitles;
    measures measures;
} say_run;

/* Finds a wrong extension, folder or format now, rather than after a download. */
static int try_outputs(const say_run *j)
{
    const request *r = j->request;
    const utter_plan plan = { sizeof plan, .audio_file = j->path, .audio = &r->writer_options,
                              .subtitles_file = r->subtitles };
    return check(
        utter_check_plan(&(utter_model_options){ sizeof(utter_model_options), .plan = &plan }));
}

static int choose_output(say_run *j)
{
    const request *r = j->request;
    const bool to_stdout = !r->output || strcmp(r->output, "-") == 0;
    if (!to_stdout || !isatty(STDOUT_FILENO)) {
        j->path = to_stdout ? STDOUT_PATH : r->output;
        return try_outputs(j);
    }
    if (r->output || r->writer_options.format || r->writer_options.sample_format ||
        r->writer_options.loudness != 0)
        return misuse("a terminal cannot show audio; write a file with -o, or use a pipe");
    TRY(speaker_find());
    return try_outputs(j);
}

static bool writes_a_file(const say_run *j)
{
    struct stat info;
    return j->path && (stat(j->path, &info) != 0 || S_ISREG(info.st_mode));
}

static int choose_options(say_run *j)
{
    TRY(voice_choose(j->request, j->model, &j->options, &j->cloned));
    document_describe(&j->document, &j->options);
    j->measures.warnings += document_check_language(&j->document, j->model, &j->options);
    if (writes_a_file(j)) j->options.flags |= UTTER_SPEAK_PATIENT;
    if (j->request->subtitles) j->options.flags |= UTTER_SPEAK_MARKS;
    return recogniser_choose(j->request, j->model, writes_a_file(j), &j->options);
}

/* Chapters share the first one's seed, and have a second of silence between them. */
static int open_next_stream(say_run *j)
{
    static const float silence[1024];
    utter_stream *next;
    j->options.seed = utter_stream_seed(j->stream);
    j->options.flags |= UTTER_SPEAK_SEEDED;
    TRY(check(utter_stream_open(j->model, &j->options, &next)));
    utter_stream_free(j->stream);
    j->stream = next;
    for (size_t done = 0; done < utter_model_sample_rate(j->model); done += COUNT_OF(silence)) {
        TRY(check(utter_writer_write(j->writer, silence, COUNT_OF(silence))));
        count_samples(&j->measures, COUNT_OF(silence));
    }
    j->part_start = j->measures.samples;
    return DONE;
}

static int open_output(say_run *j)
{
    const utter_writer_options *options = &j->request->writer_options;
    const uint32_t rate = utter_model_sample_rate(j->model);
    if (j->request->subtitles)
        TRY(check(utter_subtitles_open(j->request->subtitles, rate, &j->subtitles)));
    if (!j->path) return speaker_open(rate, options->output_rate, &j->writer);
    return check(utter_writer_open_file(j->path, rate, options, &j->writer));
}

/* A listener should not wait for the word after a finished sentence. A file can. */
static int give_text(say_run *j)
{
    enum { LULL_MS = 300 };
    j->is_in_lull = !j->is_in_lull && !j->document.book && !writes_a_file(j) &&
                    input_stays_silent(&j->document.input, LULL_MS);
    if (j->is_in_lull) return check(utter_stream_flush(j->stream, UTTER_FLUSH_IF_FINISHED));

    const char *text;
    size_t size;
    TRY(document_read(&j->document, &text, &size));
    if (j->measures.text_given_at == 0) j->measures.text_given_at = now();
    return check(size ? utter_stream_write(j->stream, text, size) : utter_stream_end(j->stream));
}

static void show_progress(const say_run *j)
{
    const input *in = &j->document.input;
    if (in->is_typed || now() - j->measures.text_given_at < 0.25) return;
    const long seconds = (long)audio_seconds(j->model, &j->measures);
    const uint64_t behind = sizeof in->block / 2; /* The last block is still being spoken. */
    if (j->document.book)
        progress_show("%ld:%02ld of speech, in chapter %zu", seconds / 60, seconds % 60,
                      j->document.part);
    else if (in->size > 4 * sizeof in->block && in->done > behind && in->done < in->size)
        progress_show("%ld:%02ld of speech, %d%% of the text", seconds / 60, seconds % 60,
                      (int)(100 * (in->done - behind) / in->size));
    else
        progress_show("%ld:%02ld of speech", seconds / 60, seconds % 60);
}

static int take_marks(say_run *j)
{
    for (const utter_mark *mark; (mark = utter_stream_mark(j->stream));) {
        utter_mark moved = *mark;
        moved.start += j->part_start;
        moved.end += j->part_start;
        TRY(check(utter_subtitles_add(j->subtitles, &moved)));
    }
    return DONE;
}

static int speak(say_run *j)
{
    if (j->document.input.is_typed && !j->request->quiet)
        note("type the text, and Ctrl-D to end it");
    for (;;) {
        float samples[4096];
        size_t count;
        const utter_status status =
            utter_stream_read(j->stream, samples, COUNT_OF(samples), &count);
        for (const char *line; (line = utter_stream_warning(j->stream));) {
            if (document_has_warned(&j->document, line)) continue;
            note("warning: %s", line);
            j->measures.warnings++;
        }
        if (status == UTTER_NEED_TEXT) {
            TRY(give_text(j));
            continue;
        }
        TRY(check(status));
        if (j->subtitles) TRY(take_marks(j));
        if (count == 0) break;
        count_samples(&j->measures, count);
        TRY(check(utter_writer_write(j->writer, samples, count)));
        show_progress(j);
    }
    j->measures.remade += (unsigned)utter_stream_report(j->stream)->remade;
    return DONE;
}

static int speak_parts(say_run *j)
{
    document_next_part(&j->document);
    TRY(check(utter_stream_open(j->model, &j->options, &j->stream)));
    TRY(open_output(j));
    TRY(speak(j));
    while (document_next_part(&j->document)) {
        TRY(open_next_stream(j));
        TRY(speak(j));
    }
    TRY(check(utter_writer_finish(j->writer)));
    return j->subtitles ? check(utter_subtitles_finish(j->subtitles)) : DONE;
}

static int run_speech(say_run *j)
{
    const request *r = j->request;
    TRY(document_open(&j->document, r));
    if (chapters_are_asked_for(r)) return document_list_chapters(&j->document);
    TRY(voice_check(r));
    if (j->document.book && r->speak_options.codes_file)
        return misuse("--codes saves those of one text, not of a book; leave it out");
    if (j->document.book && book_can_be_recorded(r)) return book_record(r, &j->document);
    TRY(choose_output(j));
    TRY(document_load_model(&j->document, r, &j->model, &j->measures));
    TRY(choose_options(j));
    TRY(speak_parts(j));
    j->measures.seconds = now() - j->measures.text_given_at;
    j->measures.seed = utter_stream_seed(j->stream);
    return r->json ? print_speech_json(r, j->model, &j->measures) : DONE;
}

static int run_denoising(say_run *j)
{
    const request *r = j->request;
    TRY(recording_check(r));
    TRY(choose_output(j));
    TRY(load_model(r, &j->model, &j->measures));

    utter_speak_options options = r->speak_options;
    utter_voice *recording;
    TRY(recording_open(r, j->model, &recording));
    options.cloned = recording;
    const int status = check(utter_denoise(j->model, &options, &j->stream));
    utter_voice_free(recording);
    TRY(status);
    TRY(open_output(j));
    TRY(speak(j));
    return check(utter_writer_finish(j->writer));
}

static int run_job(const request *r, int (*run)(say_run *j))
{
    say_run j = { .request = r };
    const int status = run(&j);
    utter_writer_free(j.writer);
    utter_subtitles_free(j.subtitles);
    speaker_close();
    utter_stream_free(j.stream);
    utter_voice_free(j.cloned);
    utter_model_close(j.model);
    recogniser_close();
    document_close(&j.document);
    return status;
}

static int say(const request *r)
{
    return run_job(r, run_speech);
}

static int denoise(const request *r)
{
    return run_job(r, run_denoising);
}

const command denoise_command = {
    .name = "denoise",
    .arguments = "CLIP -m MODEL [-o FILE] [OPTION]...",
    .summary = "say a recording again without its noise",
    .details = "The model makes the speech anew, at the same length. The output is as for say.\n",
    .takes = TAKES_MODEL | TAKES_LISTENING | TAKES_DENOISING | TAKES_AUDIO_OUTPUT,
    .needs = UTTER_CAN_DENOISE,
    .settings_of = UTTER_CAN_DENOISE,
    .run = denoise,
};

const command say_command = {
    .name = "say",
    .arguments = "[TEXT... | -f FILE] [OPTION]...",
    .summary = "speak a text to a file, a pipe or the speaker",
    .details = "Speaks the text, a file, or stdin as it arrives. With no -o, a terminal plays\n"
               "the sound and a pipe gets WAV. The default model is " UTTER_DEFAULT_MODEL ";\n"
               "a model is downloaded the first time that it is used.\n"
               "With -f BOOK, -o FOLDER makes a file for each chapter, and -o BOOK.m4b one file\n"
               "with chapter marks. Run it again to resume, or to bring a folder up to date.\n",
    .takes = TAKES_MODEL | TAKES_TEXT | TAKES_DOCUMENT | TAKES_SPEECH | TAKES_AUDIO_OUTPUT |
             TAKES_SUBTITLES,
    .needs = UTTER_CAN_SPEAK,
    .settings_of = UTTER_CAN_SPEAK,
    .run = say,
};
