/* Making a voice: from recordings, from a saved or a maker's voice, or as a blend of several. */
#include "tasks/speech/voice.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "audio/dsp/resample.h"
#include "audio/files/encoding.h"
#include "audio/files/reader.h"
#include "tasks/listen/hearing.h"

enum { BLOCK = 8192 };

#define SILENCE 1e-4f /* a peak of -80 dB */

/* Past the limit. A small file can hold days of silence, and need not state its length. */
enum { MOST_COUNTED_SECONDS = 600 };

/* ---- Recordings ------------------------------------------------------------------------------ */

typedef struct {
    const speech_model *model;
    buffer samples;                 /* up to the model's limit */
    uint64_t count;                 /* all of them */
    bool is_uncounted;              /* There are more still. */
    utter_recogniser_fn recogniser; /* may be NULL */
    void *user;
} recording;

static uint32_t rate_of(const recording *r)
{
    return r->model->clip_rate ? r->model->clip_rate : r->model->sample_rate;
}

static bool is_past_counting(const recording *r)
{
    return r->count > r->model->longest_clip + (uint64_t)MOST_COUNTED_SECONDS * rate_of(r);
}

/* Sound past the limit is only counted, and not even read if its length is known. */
static utter_status add_sound(recording *r, flow *chain, uint64_t expected)
{
    if (r->count + expected > r->model->longest_clip + BLOCK) {
        r->count += expected;
        return UTTER_OK;
    }
    float block[BLOCK];
    for (size_t count = BLOCK; count == BLOCK && !is_past_counting(r);) {
        TRY(chain->read(chain, block, BLOCK, &count));
        r->count += count;
        if (r->count <= r->model->longest_clip)
            TRY(buffer_append(&r->samples, block, count * sizeof *block));
    }
    r->is_uncounted = is_past_counting(r);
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

static utter_status fail_length(const recording *r, double most)
{
    const double seconds = (double)r->count / rate_of(r);
    return fail(UTTER_ELIMIT,
                "the recording is %s%.1f s long, and this model takes at most %.1f s; cut it, "
                "ideally to 5 to 10 s",
                r->is_uncounted ? "over " : "", ceil(10 * seconds) / 10, floor(10 * most) / 10);
}

static utter_status transcribe(const recording *r, utter_voice *voice)
{
    hearing_request ears = { .language = r->model->locale, .sample_rate = rate_of(r) };
    const utter_status found = r->recogniser(r->user, &ears.model);
    if (found != UTTER_OK)
        return fail(found,
                    "no model could listen to the recording (%s); give its words as the voice's "
                    "text (--voice-text)",
                    utter_last_error());
    hearing heard = { 0 };
    utter_status status = hear_samples(&ears, (const float *)r->samples.data, r->count, &heard);
    const char *text = buffer_text(&heard.text) + strspn(buffer_text(&heard.text), " ");
    if (status == UTTER_OK)
        status = *text ? voice_set_text(voice, text)
                       : fail(UTTER_EEMPTY,
                              "no words were heard in the recording; give one with "
                              "speech in it, or its words as the voice's text (--voice-text)");
    hearing_free(&heard);
    return status;
}

static utter_status clone(const utter_model *model, const recording *r, const char *text,
                          utter_voice *voice)
{
    const double rate = rate_of(r);
    if (r->count > r->model->longest_clip)
        return fail_length(r, (double)r->model->longest_clip / rate);
    const float *samples = (const float *)r->samples.data;
    float peak = 0;
    for (size_t i = 0; i < r->samples.size / sizeof *samples; i++)
        peak = MAX(peak, fabsf(samples[i]));
    if (peak < SILENCE)
        return fail(UTTER_EEMPTY, "the recording is silent; give one with speech in it");
    if (text) TRY(voice_set_text(voice, text));
    if (r->recogniser && model->family->speech->needs_voice_text) TRY(transcribe(r, voice));
    return model->family->speech->clone(model->speech, samples, r->count, voice);
}

/* ---- Files ----------------------------------------------------------------------------------- */

static utter_status new_voice(const utter_model *model, utter_voice **out)
{
    TRY(model_require(model, UTTER_CAN_CLONE));
    if (!(*out = calloc(1, sizeof **out))) return fail_memory();
    (*out)->family = model->family;
    return UTTER_OK;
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

static utter_status check_file(const family *f, const char *path, bool has_text, bool is_alone,
                               double most_seconds)
{
    /* With no room for samples, little more than a recording's header is read. */
    recording r = { .model = &(speech_model){ .sample_rate = 16000 } };
    voice_kind kind;
    TRY(add_path(f, &r, path, &kind));
    if (kind == RECORDING && f->speech->needs_voice_text && !has_text)
        return fail(UTTER_EINVAL,
                    "%s models need the words that are spoken in the recording; give them as the "
                    "voice's text (--voice-text)",
                    f->name);
    if ((double)r.count / rate_of(&r) > most_seconds) return fail_length(&r, most_seconds);
    if (kind != SAVED_VOICE) return UTTER_OK;
    utter_voice *voice = calloc(1, sizeof *voice);
    if (!voice) return fail_memory();
    voice->family = f;
    const utter_status status = read_saved(voice, path, is_alone);
    utter_voice_free(voice);
    return status;
}

utter_status voice_check_files(const family *f, const char *const *paths, const utter_plan *plan,
                               double most_seconds)
{
    const char *text = plan->voice_text;
    const bool has_text = text ? *text != 0 : plan->listens_to_voice;
    struct stat info;
    for (const char *const *path = paths; *path; path++) {
        const bool is_alone = paths[1] ? f->speech->import_voice != NULL : !text;
        if (stat(*path, &info) != 0 || S_ISREG(info.st_mode) ||
            (S_ISDIR(info.st_mode) && !f->speech->import_voice))
            TRY(check_file(f, *path, has_text, is_alone, most_seconds));
    }
    return UTTER_OK;
}

static utter_status read_files(const utter_model *model, recording *r, const char *const *paths,
                               const char *text, utter_voice *voice)
{
    const speech_family *f = model->family->speech;
    for (const char *const *path = paths; *path; path++) {
        voice_kind kind;
        TRY(add_path(model->family, r, *path, &kind));
        if (kind == MAKERS_VOICE) return f->import_voice(model->speech, *path, voice);
        if (kind == SAVED_VOICE) return read_saved(voice, *path, !text && !paths[1]);
    }
    return clone(model, r, text, voice);
}

/* Fills an empty voice from one voice file, or from recordings laid end to end. `r` is empty but
 * for its recogniser. */
static utter_status from_files(const utter_model *model, recording r, const char *const *paths,
                               const char *text, utter_voice *voice)
{
    r.model = model->speech;
    const utter_status status = read_files(model, &r, paths, text, voice);
    buffer_free(&r.samples);
    return status;
}

/* ---- Blends ---------------------------------------------------------------------------------- */

/* A voice of latents is the mean of those of its recordings, or of other such voices. */
typedef struct {
    const utter_model *model;
    utter_voice *mean;
    int count;
} blend;

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Mels stand for a share of the last latent, and go with it. */
static utter_status add_mels(blend *b, const utter_voice *voice)
{
    utter_voice *mean = b->mean;
    if (!mean->latents[VOICE_LATENTS - 1].size) {
        buffer_free(&mean->mels);
        buffer_free(&mean->mel_weights);
        return UTTER_OK;
    }
    const size_t earlier = mean->mel_weights.size / sizeof(float);
    if (voice->mels.size) {
        TRY(buffer_append(&mean->mels, voice->mels.data, voice->mels.size));
        TRY(buffer_append(&mean->mel_weights, voice->mel_weights.data, voice->mel_weights.size));
    }
    float *weights = (float *)mean->mel_weights.data;
    for (size_t i = 0; i < mean->mel_weights.size / sizeof *weights; i++)
        weights[i] *= (float)(i < earlier ? b->count - 1 : 1) / (float)b->count;
    return UTTER_OK;
}

/* A latent that some of the voices lack is left out. */
static utter_status add_voice(blend *b, const utter_voice *voice)
{
    b->count++;
    for (int i = 0; i < VOICE_LATENTS; i++) {
        const buffer *from = &voice->latents[i];
        buffer *to = &b->mean->latents[i];
        if (b->count == 1 && from->size) TRY(buffer_append(to, from->data, from->size));
        if (to->size && from->size && to->size != from->size)
            return fail(UTTER_EFORMAT, "it has another size than those before it; leave it out");
        if (to->size != from->size) buffer_free(to);
        float *mean = (float *)to->data;
        for (size_t k = 0; k < to->size / sizeof *mean; k++)
            mean[k] += (((const float *)from->data)[k] - mean[k]) / (float)b->count;
    }
    return add_mels(b, voice);
}

static utter_status blend_file(blend *b, const char *path)
{
    utter_voice *voice = NULL;
    utter_status status = new_voice(b->model, &voice);
    if (status == UTTER_OK)
        status = from_files(b->model, (recording){ 0 }, (const char *const[]){ path, NULL }, NULL,
                            voice);
    if (status == UTTER_OK) status = add_voice(b, voice);
    utter_voice_free(voice);
    if (status == UTTER_OK || strstr(utter_last_error(), path)) return status;
    return fail(status, "%s: %s", path, utter_last_error());
}

static int is_recording(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && has_recording_extension(entry->d_name);
}

static int is_latent_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && string_ends_with(entry->d_name, ".pth");
}

utter_status voice_list_files(const char *path, buffer *names)
{
    DIR *folder = opendir(path);
    if (!folder) return buffer_append(names, path, strlen(path) + 1);
    utter_status status = UTTER_OK;
    for (const struct dirent *entry; status == UTTER_OK && (entry = readdir(folder));)
        if (is_recording(entry) || is_latent_file(entry))
            status = buffer_printf(names, "%s/%s%c", path, entry->d_name, 0);
    closedir(folder);
    return status;
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static utter_status add_entries(blend *b, const char *folder, int (*wanted)(const struct dirent *))
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, wanted, by_bytes);
    if (count < 0)
        return fail(UTTER_EIO, "cannot read %s (%s); check the path", folder, strerror(errno));
    utter_status status = UTTER_OK;
    for (int i = 0; i < count; i++) {
        char *path = string_printf("%s/%s", folder, entries[i]->d_name);
        if (status == UTTER_OK && !path) status = fail_memory();
        if (status == UTTER_OK && !is_folder(path)) status = blend_file(b, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* Tortoise's own code leaves a copy of the recordings beside them, in a .pth file. */
static utter_status add_folder(blend *b, const char *folder)
{
    const int before = b->count;
    TRY(add_entries(b, folder, is_recording));
    if (b->count == before) TRY(add_entries(b, folder, is_latent_file));
    if (b->count > before) return UTTER_OK;
    return fail(UTTER_ENOTFOUND, "%s holds no recording or .pth voice; give a folder that does",
                folder);
}

static utter_status blend_paths(utter_voice *voice, const utter_model *model,
                                const char *const *paths)
{
    blend b = { model, voice, 0 };
    for (; *paths; paths++)
        TRY(is_folder(*paths) ? add_folder(&b, *paths) : blend_file(&b, *paths));
    return UTTER_OK;
}

/* ---- The interface --------------------------------------------------------------------------- */

static utter_status finish(utter_status status, utter_voice **out)
{
    if (status == UTTER_OK) return UTTER_OK;
    utter_voice_free(*out);
    *out = NULL;
    return status;
}

static utter_status open_voice(const utter_model *model, recording r, const char *const *paths,
                               const char *text, utter_voice **out)
{
    if (out) *out = NULL;
    if (!model || !paths || !*paths || !out) return fail_null("utter_voice_open");
    TRY(new_voice(model, out));
    if (model->family->speech->import_voice && (paths[1] || is_folder(*paths)))
        return finish(blend_paths(*out, model, paths), out);
    return finish(from_files(model, r, paths, text, *out), out);
}

utter_status utter_voice_open(const utter_model *model, const char *const *paths, const char *text,
                              utter_voice **out)
{
    return open_voice(model, (recording){ 0 }, paths, text, out);
}

utter_status utter_voice_open_and_listen(const utter_model *model, const char *const *paths,
                                         utter_recogniser_fn recogniser, void *user,
                                         utter_voice **out)
{
    return open_voice(model, (recording){ .recogniser = recogniser, .user = user }, paths, NULL,
                      out);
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
    if (status == UTTER_OK) status = flow_resample(&chain, rate, wanted, 1);
    if (status == UTTER_OK) status = add_sound(r, chain, resampled_rows(count, rate, wanted));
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
    utter_status status = add_samples(&r, samples, count, sample_rate);
    if (status == UTTER_OK) status = clone(model, &r, text, *out);
    buffer_free(&r.samples);
    return finish(status, out);
}

const char *utter_voice_text(const utter_voice *voice)
{
    return buffer_text(&voice->text);
}

void utter_voice_free(utter_voice *voice)
{
    if (!voice) return;
    voice_clear(voice);
    free(voice);
}
