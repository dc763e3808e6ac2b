/* Cloning a voice from recordings. */
#include "tasks/speech/voice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "audio/conform.h"
#include "audio/reader.h"

enum { LONGEST_TEXT = 1 << 16, BLOCK = 8192 };

#define SILENCE 1e-4f /* a peak of -80 dB */

utter_status voice_set_text(utter_voice *voice, const char *text)
{
    splitter *checker;
    TRY(splitter_new(SPLIT_NONE, "", LONGEST_TEXT, &checker));
    utter_status status = splitter_write(checker, text, strlen(text));
    if (status == UTTER_OK) status = splitter_end(checker);
    splitter_free(checker);
    if (status == UTTER_EEMPTY) return UTTER_OK; /* Not every model needs one. */
    if (status != UTTER_OK) return fail(status, "in the voice's text, %s", utter_last_error());
    return buffer_printf(&voice->text, "%s", text);
}

/* ---- Recordings ------------------------------------------------------------------------------ */

typedef struct {
    const speech_model *model;
    buffer samples; /* up to the model's limit */
    uint64_t count; /* all of them */
} recording;

static uint32_t rate_of(const recording *r)
{
    return r->model->clip_rate ? r->model->clip_rate : r->model->sample_rate;
}

/* Sound past the limit is only counted, and not even read if its length is known. */
static utter_status add_sound(recording *r, flow *chain, uint64_t expected)
{
    if (r->count + expected > r->model->longest_clip + BLOCK) {
        r->count += expected;
        return UTTER_OK;
    }
    float block[BLOCK];
    for (size_t count = BLOCK; count == BLOCK;) {
        TRY(chain->read(chain, block, BLOCK, &count));
        r->count += count;
        if (r->count <= r->model->longest_clip)
            TRY(buffer_append(&r->samples, block, count * sizeof *block));
    }
    return UTTER_OK;
}

static utter_status add_file(recording *r, const input_file *file)
{
    flow *chain = NULL;
    uint64_t expected;
    utter_status status = flow_from_audio(&chain, file, rate_of(r), 1, &expected);
    if (status == UTTER_OK) status = add_sound(r, chain, expected);
    flow_free(chain);
    return status;
}

static utter_status fail_length(double seconds, double most)
{
    return fail(UTTER_ELIMIT,
                "the recording is %.1f s long, and this model takes at most %.1f s; cut it, "
                "ideally to 5 to 10 s",
                ceil(10 * seconds) / 10, floor(10 * most) / 10);
}

static utter_status clone(const utter_model *model, const recording *r, const char *text,
                          utter_voice *voice)
{
    const double rate = rate_of(r);
    if (r->count > r->model->longest_clip)
        return fail_length((double)r->count / rate, (double)r->model->longest_clip / rate);
    const float *samples = (const float *)r->samples.data;
    float peak = 0;
    for (size_t i = 0; i < r->samples.size / sizeof *samples; i++)
        peak = MAX(peak, fabsf(samples[i]));
    if (peak < SILENCE)
        return fail(UTTER_EEMPTY, "the recording is silent; give one with speech in it");
    if (text) TRY(voice_set_text(voice, text));
    return model->family->speech->clone(model->speech, samples, r->count, voice);
}

/* ---- The interface --------------------------------------------------------------------------- */

static utter_status new_voice(const utter_model *model, utter_voice **out)
{
    TRY(model_require(model, UTTER_CAN_CLONE));
    if (!(*out = calloc(1, sizeof **out))) return fail_memory();
    (*out)->family = model->family;
    return UTTER_OK;
}

static utter_status finish(utter_status status, recording *r, utter_voice **out)
{
    buffer_free(&r->samples);
    if (status == UTTER_OK) return UTTER_OK;
    utter_voice_free(*out);
    *out = NULL;
    return status;
}

typedef enum { RECORDING, SAVED_VOICE, MAKERS_VOICE } voice_kind;

/* A maker's voice is a PyTorch file of either age, or bare numbers. */
static voice_kind kind_of(const family *f, const char *path, const char start[4])
{
    if (memcmp(start, "GGUF", 4) == 0) return SAVED_VOICE;
    const bool is_torch = memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "\x80\2", 2) == 0;
    const bool is_bare = string_ends_with(path, ".bin") && memcmp(start, "RIFF", 4) != 0;
    return f->speech->import_voice && (is_torch || is_bare) ? MAKERS_VOICE : RECORDING;
}

static utter_status add_path(const family *f, recording *r, const char *path, voice_kind *kind)
{
    input_file *file;
    TRY(input_file_open(path, NULL, &file));
    char start[4] = { 0 };
    utter_status status = input_file_peek(file, 0, start, sizeof start);
    *kind = kind_of(f, path, start);
    if (status == UTTER_OK && *kind == RECORDING) status = add_file(r, file);
    input_file_free(file);
    return status;
}

static utter_status read_saved(utter_voice *voice, const char *path, bool is_alone)
{
    if (is_alone) return voice_read(voice, path);
    return fail(UTTER_EINVAL,
                "%s is a saved voice, which has its own text and sound; give it alone", path);
}

static utter_status check_file(const family *f, const char *path, const char *text, bool is_alone,
                               double most_seconds)
{
    /* With no room for samples, little more than a recording's header is read. */
    recording r = { .model = &(speech_model){ .sample_rate = 16000 } };
    voice_kind kind;
    TRY(add_path(f, &r, path, &kind));
    if (kind == RECORDING && f->speech->needs_voice_text && !(text && *text))
        return fail(UTTER_EINVAL,
                    "%s models need the words that are spoken in the recording; give them as the "
                    "voice's text (--voice-text)",
                    f->name);
    const double seconds = (double)r.count / rate_of(&r);
    if (seconds > most_seconds) return fail_length(seconds, most_seconds);
    if (kind != SAVED_VOICE) return UTTER_OK;
    utter_voice *voice = calloc(1, sizeof *voice);
    if (!voice) return fail_memory();
    voice->family = f;
    const utter_status status = read_saved(voice, path, is_alone);
    utter_voice_free(voice);
    return status;
}

utter_status voice_check_files(const family *f, const char *const *paths, const char *text,
                               double most_seconds)
{
    struct stat info;
    for (const char *const *path = paths; *path; path++) {
        const bool is_alone = paths[1] ? f->speech->import_voice != NULL : !text;
        if (stat(*path, &info) != 0 || S_ISREG(info.st_mode) ||
            (S_ISDIR(info.st_mode) && !f->speech->import_voice))
            TRY(check_file(f, *path, text, is_alone, most_seconds));
    }
    return UTTER_OK;
}

static utter_status from_paths(const utter_model *model, recording *r, const char *const *paths,
                               const char *text, utter_voice *voice)
{
    const speech_family *f = model->family->speech;
    if (f->import_voice && (paths[1] || is_folder(*paths))) return voice_blend(voice, model, paths);
    for (const char *const *path = paths; *path; path++) {
        voice_kind kind;
        TRY(add_path(model->family, r, *path, &kind));
        if (kind == MAKERS_VOICE) return f->import_voice(model->speech, *path, voice);
        if (kind == SAVED_VOICE) return read_saved(voice, *path, !text && !paths[1]);
    }
    return clone(model, r, text, voice);
}

utter_status utter_voice_open(const utter_model *model, const char *const *paths, const char *text,
                              utter_voice **out)
{
    if (out) *out = NULL;
    if (!model || !paths || !*paths || !out) return fail_null("utter_voice_open");
    TRY(new_voice(model, out));
    recording r = { .model = model->speech };
    return finish(from_paths(model, &r, paths, text, *out), &r, out);
}

static utter_status add_samples(recording *r, const float *samples, size_t count, uint32_t rate)
{
    if (!is_input_rate(rate))
        return fail(UTTER_EINVAL, "the sample rate is %u Hz; give %d to %d", rate,
                    LOWEST_INPUT_RATE, HIGHEST_INPUT_RATE);
    for (size_t i = 0; i < count; i++)
        if (!isfinite(samples[i]))
            return fail(UTTER_EFORMAT, "sample %zu is NaN or infinite; give samples from -1 to 1",
                        i);
    flow *chain = NULL;
    const uint32_t wanted = rate_of(r);
    utter_status status = flow_from_array(&chain, samples, count, 1);
    if (status == UTTER_OK) status = flow_conform(&chain, rate, wanted, 1);
    if (status == UTTER_OK) status = add_sound(r, chain, conformed_rows(count, rate, wanted));
    flow_free(chain);
    return status;
}

utter_status utter_voice_from_samples(const utter_model *model, const float *samples, size_t count,
                                      uint32_t sample_rate, const char *text, utter_voice **out)
{
    if (out) *out = NULL;
    if (!model || !samples || !out) return fail_null("utter_voice_from_samples");
    TRY(new_voice(model, out));
    recording r = { .model = model->speech };
    const utter_status status = add_samples(&r, samples, count, sample_rate);
    return finish(status == UTTER_OK ? clone(model, &r, text, *out) : status, &r, out);
}

void utter_voice_free(utter_voice *voice)
{
    if (!voice) return;
    voice_clear(voice);
    free(voice);
}
