/* The pipeline that every voice shares: text, pieces, the model, pauses and level. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arrays/arrays.h"
#include "audio/dsp/loudness.h"
#include "audio/dsp/tempo.h"
#include "base/error.h"
#include "tasks/common/outputs.h"
#include "tasks/speech/phrases.h"
#include "tasks/speech/reader.h"
#include "tasks/speech/request.h"
#include "tasks/speech/text_input.h"

/* A read returns no more than this, so that sound starts early whatever its capacity. */
enum { FIRST_READ = 2048, LONGEST_READ = 32768 };

struct utter_stream {
    const utter_model *model;
    speech_request request;
    text_input input;
    phrase_queue phrases;
    atomic_bool cancelled;

    bool had_piece;
    size_t silence;   /* samples owed before the piece */
    prosody prosody;  /* of the piece */
    flow *piece;      /* its sound; NULL between pieces */
    uint64_t samples; /* so far */
    utter_stream_facts facts;

    timeline marks;
    size_t piece_reach;
    uint64_t piece_start, foretold_end;

    output_file *codes_file;
    buffer codes, warnings;
    size_t warnings_given; /* in bytes */
    missing_symbols missing;
    first_failure failure;
};

/* ---- Opening, and text ----------------------------------------------------------------------- */

static utter_status open_codes_file(utter_stream *s, const char *path)
{
    if (!s->model->speech->codebooks)
        return fail(UTTER_EUNSUPPORTED, "%s models make no codes; do not ask to save them",
                    s->model->family->name);
    TRY(output_check(path, &s->model->files, NULL));
    TRY(codes_file_open(path, &s->codes_file));
    s->request.codes = &s->codes;
    return UTTER_OK;
}

static utter_status prepare(utter_stream *s, const utter_speak_options *options, bool denoises)
{
    const speech_model *m = s->model->speech;
    speech_request *r = &s->request;
    utter_speak_options o;
    TRY(options_read(&o, sizeof o, options, "utter_speak_options"));
    TRY(request_from_options(r, s->model, &o));
    r->cancel = &s->cancelled;
    r->warnings = &s->warnings;
    r->missing = &s->missing;
    if (o.codes_file) TRY(open_codes_file(s, o.codes_file));
    if (o.flags & (UTTER_SPEAK_MARKS | UTTER_SPEAK_EARLY_MARKS)) r->marks = &s->marks;
    s->phrases.forecasts = o.flags & UTTER_SPEAK_EARLY_MARKS;
    TRY(text_input_open(&s->input, m, r, &o));
    if (denoises) {
        TRY(request_require_recording(r));
        r->denoises = true;
        splitter_end(r->text); /* It is meant to be empty. */
        s->input.has_ended = true;
    }
    TRY(verifier_init(&s->phrases.verifier, o.verifier, m, r));
    return phrases_init(&s->phrases, s->model->family->speech->synthesis, m, r);
}

static utter_status open_stream(const utter_model *model, const utter_speak_options *options,
                                uint32_t ability, utter_stream **out)
{
    TRY(model_require(model, ability));
    utter_stream *s = calloc(1, sizeof *s);
    if (!s) return fail_memory();
    s->model = model;
    s->prosody = (prosody){ 1, 1 };
    const utter_status status = prepare(s, options, ability == UTTER_CAN_DENOISE);
    if (status == UTTER_OK)
        *out = s;
    else
        utter_stream_free(s);
    return status;
}

utter_status utter_stream_open(const utter_model *model, const utter_speak_options *options,
                               utter_stream **out)
{
    if (out) *out = NULL;
    if (!model || !out) return fail_null("utter_stream_open");
    return open_stream(model, options, UTTER_CAN_SPEAK, out);
}

utter_status utter_denoise(const utter_model *model, const utter_speak_options *options,
                           utter_stream **out)
{
    if (out) *out = NULL;
    if (!model || !out) return fail_null("utter_denoise");
    return open_stream(model, options, UTTER_CAN_DENOISE, out);
}

utter_status utter_stream_write(utter_stream *stream, const char *text, size_t bytes)
{
    if (!stream || (!text && bytes)) return fail_null("utter_stream_write");
    TRY(kept_failure(&stream->failure));
    if (stream->input.has_ended)
        return fail(UTTER_EINVAL, "this stream's text has ended; open another for more");
    return bytes ? keep_failure(&stream->failure, text_input_write(&stream->input, text, bytes))
                 : UTTER_OK;
}

utter_status utter_stream_flush(utter_stream *stream, uint32_t flags)
{
    if (!stream) return fail_null("utter_stream_flush");
    if (flags & ~(uint32_t)UTTER_FLUSH_IF_FINISHED) return fail_flag();
    TRY(kept_failure(&stream->failure));
    if (stream->input.has_ended) return UTTER_OK;
    return keep_failure(&stream->failure, text_input_flush(&stream->input, flags != 0));
}

utter_status utter_stream_end(utter_stream *stream)
{
    if (!stream) return fail_null("utter_stream_end");
    TRY(kept_failure(&stream->failure));
    if (stream->input.has_ended) return UTTER_OK;
    return keep_failure(&stream->failure, text_input_end(&stream->input));
}

utter_status utter_speak(const utter_model *model, const char *text,
                         const utter_speak_options *options, utter_stream **out)
{
    if (out) *out = NULL;
    if (!model || !text || !out) return fail_null("utter_speak");
    TRY(utter_stream_open(model, options, out));
    utter_status status = utter_stream_write(*out, text, strlen(text));
    if (status == UTTER_OK) status = utter_stream_end(*out);
    if (status != UTTER_OK) {
        utter_stream_free(*out);
        *out = NULL;
    }
    return status;
}

/* ---- Sound ----------------------------------------------------------------------------------- */

/* A pause goes before a piece, when its strength is known. Models leave a little silence at both
 * ends of a piece themselves. */
static size_t pause_before(const utter_stream *s, text_gap gap)
{
    static const float times[] = { [GAP_SENTENCE] = 1, [GAP_PARAGRAPH] = 3, [GAP_SECTION] = 7 };
    const float sentence = request_sentence_silence(&s->request);
    return (size_t)lrintf(times[gap] * sentence * (float)s->model->speech->sample_rate);
}

/* SSML's own pause is the whole of it, and counts at both ends of the text too. */
static bool take_timed_pause(utter_stream *s, size_t reach)
{
    const float seconds = splitter_take_pause(s->request.text, reach);
    if (seconds >= 0) s->silence = (size_t)llrint((double)seconds * s->model->speech->sample_rate);
    return seconds >= 0;
}

/* The model speaks at its pace, and its sound is stretched for the rest. */
static float tempo_of(const utter_stream *s)
{
    return MAX(0.25f, MIN(s->request.speed * s->prosody.rate, 4)) / s->request.pace;
}

static utter_status start_piece(utter_stream *s, text_piece piece)
{
    const speech_model *m = s->model->speech;
    s->piece_reach = piece.reach;
    splitter_take_prosody(s->request.text, s->piece_reach, &s->prosody, &piece.gap);
    if (!take_timed_pause(s, s->piece_reach))
        s->silence = s->samples ? pause_before(s, piece.gap) : 0;
    s->piece_start = MAX(s->samples + s->silence, s->foretold_end);
    s->had_piece = true;
    const float tempo = tempo_of(s);
    return tempo != 1 ? flow_tempo(&s->piece, m->sample_rate, tempo) : UTTER_OK;
}

const utter_stream_facts *utter_stream_report(utter_stream *stream)
{
    utter_stream_facts own = phrases_report(&stream->phrases);
    const double tempo = tempo_of(stream);
    if (tempo != 1 && own.next_burst) own.ready -= MIN(own.ready, TEMPO_LOOKAHEAD);
    stream->facts = (utter_stream_facts){ (uint64_t)((double)own.ready / tempo),
                                          (uint64_t)((double)own.next_burst / tempo),
                                          (uint64_t)((double)own.longest_burst / tempo),
                                          stream->phrases.verifier.remade };
    return &stream->facts;
}

/* Gives the piece's marks their times before its end. That end may then be a forecast. */
static utter_status foretell_marks(utter_stream *s)
{
    if (!s->phrases.forecasts || !s->phrases.is_timed) return UTTER_OK;
    const uint64_t length = (uint64_t)llrint((double)s->phrases.timed_samples / tempo_of(s));
    s->foretold_end = s->piece_start + length;
    return timeline_end_piece(&s->marks, s->piece_reach, s->piece_start, s->foretold_end);
}

/* The end of one burst does not wait for the next to be made, which would cut a word in two. */
static utter_status read_piece(utter_stream *s, float *samples, size_t wanted, size_t *count)
{
    const utter_stream_facts *facts = utter_stream_report(s);
    if (facts->ready && facts->next_burst) wanted = MIN(wanted, facts->ready);
    TRY(s->piece->read(s->piece, samples, wanted, count));
    const float volume = (float)s->request.settings.at[SETTING_VOLUME] * s->prosody.volume;
    if (!s->request.raw || volume != 1)
        apply_gain(samples, *count, (s->request.raw ? 1 : s->model->speech->gain) * volume);
    TRY(foretell_marks(s));
    if (*count == wanted) return UTTER_OK;
    flow_free(s->piece);
    s->piece = NULL;
    return timeline_end_piece(&s->marks, s->piece_reach, s->piece_start, s->samples + *count);
}

static utter_status save_codes(utter_stream *s)
{
    if (!s->codes_file) return UTTER_OK;
    if (!s->codes.size)
        return fail(UTTER_EEMPTY, "no speech was made, so there are no codes to save; give a text "
                                  "with words in it, or try another seed");
    const int width = s->model->speech->codebooks;
    flow *frames = NULL;
    utter_status status =
        flow_from_array(&frames, s->codes.data, s->codes.size / sizeof(int32_t) / width, width);
    if (status == UTTER_OK) status = array_write(s->codes_file, ARRAY_NPY, ARRAY_CODES, frames);
    flow_free(frames);
    output_file_free(s->codes_file);
    s->codes_file = NULL;
    return status;
}

static const char NO_WORDS[] = "the text has no words to speak, so the sound is a short silence; "
                               "emoji, marks and code are not read";

static utter_status warn_of_lost_end(utter_stream *s)
{
    static const char line[] = "the text ends within fenced code or <think>, which was left out; "
                               "close that, or ask for code to be read (--read-code)";
    const bool is_due = splitter_lost_its_end(s->request.text) && !has_name(&s->warnings, line);
    return is_due ? speech_warn(&s->request, "%s", line) : UTTER_OK;
}

static utter_status read_some(utter_stream *s, float *samples, size_t wanted, size_t *count)
{
    while (*count == 0) {
        if (s->cancelled) return fail(UTTER_ECANCELLED, "cancelled");
        if (s->silence) {
            *count = MIN(wanted, s->silence);
            s->silence -= *count;
            memset(samples, 0, *count * sizeof *samples);
        } else if (s->piece) {
            TRY(read_piece(s, samples, wanted, count));
        } else {
            text_piece piece;
            TRY(phrases_next_piece(&s->phrases, &piece, &s->piece));
            if (piece.text) {
                TRY(start_piece(s, piece));
            } else if (!splitter_has_ended(s->request.text)) {
                return UTTER_NEED_TEXT;
            } else if (take_timed_pause(s, SIZE_MAX)) {
                continue;
            } else if (s->samples == 0 && s->had_piece && (s->missing.count || !s->warnings.size)) {
                return fail(
                    UTTER_EFORMAT,
                    "this voice has none of the text's symbols; choose a voice for its language");
            } else if (s->samples == 0) { /* Nothing to pronounce: still make a valid sound file. */
                s->silence = s->model->speech->sample_rate / 10;
                if (!s->warnings.size && !s->request.denoises)
                    TRY(speech_warn(&s->request, "%s", NO_WORDS));
            } else {
                const uint64_t end = MAX(s->samples, s->foretold_end);
                TRY(warn_of_lost_end(s));
                TRY(timeline_end_piece(&s->marks, SIZE_MAX, end, end));
                return save_codes(s);
            }
        }
    }
    return UTTER_OK;
}

utter_status utter_stream_read(utter_stream *stream, float *samples, size_t capacity, size_t *count)
{
    if (count) *count = 0;
    if (!stream || !samples || !count) return fail_null("utter_stream_read");
    if (capacity == 0)
        return fail(UTTER_EINVAL, "there is no room for samples; give a capacity above 0");
    TRY(kept_failure(&stream->failure));

    const size_t most = MIN(MAX(FIRST_READ, stream->samples), LONGEST_READ);
    size_t made = 0;
    TRY(keep_failure(&stream->failure, read_some(stream, samples, MIN(capacity, most), &made)));
    stream->samples += made;
    *count = made;
    return UTTER_OK;
}

const char *utter_stream_warning(utter_stream *stream)
{
    if (stream->warnings_given == stream->warnings.size) return NULL;
    const char *warning = stream->warnings.data + stream->warnings_given;
    stream->warnings_given += strlen(warning) + 1;
    return warning;
}

const utter_mark *utter_stream_mark(utter_stream *stream)
{
    return stream ? timeline_next(&stream->marks) : NULL;
}

uint64_t stream_reach(const utter_stream *stream)
{
    return stream->piece_reach;
}

uint64_t utter_stream_seed(const utter_stream *stream)
{
    return stream->request.seed;
}

void utter_stream_cancel(utter_stream *stream)
{
    if (stream) stream->cancelled = true;
}

void utter_stream_free(utter_stream *stream)
{
    if (!stream) return;
    flow_free(stream->piece);
    phrases_free(&stream->phrases);
    splitter_free(stream->request.text);
    text_input_free(&stream->input);
    timeline_free(&stream->marks);
    output_file_free(stream->codes_file);
    buffer_free(&stream->codes);
    buffer_free(&stream->warnings);
    free(stream);
}
