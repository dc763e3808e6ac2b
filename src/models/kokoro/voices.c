#include "models/kokoro/voices.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "family/voice_names.h"
#include "models/kokoro/symbols.h"
#include "weights/checked_file.h"

/* The voices of the languages that espeak-ng serves. */
const char *const KOKORO_VOICES[] = {
    "af_heart",  "af_alloy",    "af_aoede",   "af_bella",  "af_jessica", "af_kore",   "af_nicole",
    "af_nova",   "af_river",    "af_sarah",   "af_sky",    "am_adam",    "am_echo",   "am_eric",
    "am_fenrir", "am_liam",     "am_michael", "am_onyx",   "am_puck",    "am_santa",  "bf_alice",
    "bf_emma",   "bf_isabella", "bf_lily",    "bm_daniel", "bm_fable",   "bm_george", "bm_lewis",
    "ef_dora",   "em_alex",     "em_santa",   "ff_siwis",  "hf_alpha",   "hf_beta",   "hm_omega",
    "hm_psi",    "if_sara",     "im_nicola",  "pf_dora",   "pm_alex",    "pm_santa",
};

enum { VALUES = KOKORO_MOST_SYMBOLS * KOKORO_STYLE, MOST_MIXED = 64 };
#define HEAVIEST 1e6

/* ---- Files ----------------------------------------------------------------------------------- */

static utter_status read_bare(const char *path, float *values)
{
    checked_file *file;
    utter_status status = checked_file_open(path, &file);
    const size_t size = file ? file->size : 0;
    if (size == sizeof(kokoro_voice)) status = checked_file_read(file, 0, values, size);
    checked_file_close(file);
    if (status != UTTER_OK) return fail(status, "%s: %s", path, utter_last_error());
    if (size != sizeof(kokoro_voice))
        return fail(UTTER_EFORMAT,
                    "%s has %zu bytes, and a Kokoro voice has %zu; check the path, or download it "
                    "again",
                    path, size, sizeof(kokoro_voice));
    bool is_finite = true;
    for (size_t i = 0; i < VALUES; i++)
        is_finite &= isfinite(values[i]) != 0;
    if (is_finite) return UTTER_OK;
    return fail(UTTER_EFORMAT, "%s holds NaN or infinity; download it again", path);
}

static utter_status read_torch(const char *path, float *values)
{
    weight_file *file;
    TRY(weights_open(path, &file));
    const weight *w = weights_find(file, "tensor");
    const utter_status status =
        w && w->count == VALUES && w->shape[0] == KOKORO_MOST_SYMBOLS
            ? weights_read(file, w, values)
            : fail(UTTER_EFORMAT,
                   "%s is not one tensor of %d by %d values; give the file of a Kokoro voice", path,
                   KOKORO_MOST_SYMBOLS, KOKORO_STYLE);
    weights_close(file);
    return status;
}

static utter_status read_file(const char *path, float *values)
{
    const bool is_torch = string_ends_with(path, ".pt") || string_ends_with(path, ".pth");
    return is_torch ? read_torch(path, values) : read_bare(path, values);
}

static utter_status find_beside(const char *model_path, const char *voice, char **path)
{
    for (int form = 0; form < 4; form++) {
        const name file =
            named("%svoices/%s.%s", form / 2 ? "../" : "", voice, form % 2 ? "pt" : "bin");
        if (!(*path = path_beside(model_path, file.text))) return fail_memory();
        if (access(*path, F_OK) == 0) return UTTER_OK;
        free(*path);
    }
    *path = NULL;
    return UTTER_OK;
}

static utter_status fetch(const char *voice, const hub_options *options, char **path)
{
    return hub_fetch(KOKORO_REPO, named("voices/%s.bin", voice).text, options, path);
}

/* A mirror may lack some, which then fail only those who ask for them. */
utter_status kokoro_pull_voices(const hub_options *options)
{
    for (int i = 0; i < KOKORO_VOICE_COUNT; i++) {
        char *path;
        const utter_status status = fetch(KOKORO_VOICES[i], options, &path);
        free(path);
        if (status != UTTER_ENOTFOUND) TRY(status);
    }
    return UTTER_OK;
}

/* While a stream opens, only its progress function could end a long wait. */
static utter_status download(const char *voice, const speech_request *request, char **path)
{
    hub_options options = speech_hub_options(request);
    options.impatient = !options.progress;
    const utter_status status = fetch(voice, &options, path);
    if (status == UTTER_OK || status == UTTER_ECANCELLED) return status;
    return fail(status,
                "the voice %s is not in a folder \"voices\" beside the model; put %s.bin there, "
                "since it cannot be downloaded: %s",
                voice, voice, utter_last_error());
}

struct kokoro_voices {
    float *_Atomic read[KOKORO_VOICE_COUNT]; /* each [VALUES], or NULL until it is first used */
    char model_path[];
};

kokoro_voices *kokoro_voices_new(const char *model_path)
{
    const size_t size = strlen(model_path) + 1;
    kokoro_voices *voices = calloc(1, sizeof *voices + size);
    if (voices) memcpy(voices->model_path, model_path, size);
    return voices;
}

void kokoro_voices_free(kokoro_voices *voices)
{
    for (int i = 0; voices && i < KOKORO_VOICE_COUNT; i++)
        free(voices->read[i]);
    free(voices);
}

/* Of two threads that read one voice, the first to finish counts. */
static utter_status read_named(kokoro_voices *voices, int index, const speech_request *request)
{
    if (voices->read[index]) return UTTER_OK;
    char *path;
    TRY(find_beside(voices->model_path, KOKORO_VOICES[index], &path));
    if (!path) TRY(download(KOKORO_VOICES[index], request, &path));
    float *values = malloc(VALUES * sizeof *values), *none = NULL;
    const utter_status status = values ? read_file(path, values) : fail_memory();
    if (status != UTTER_OK || !atomic_compare_exchange_strong(&voices->read[index], &none, values))
        free(values);
    free(path);
    return status;
}

/* ---- Mixing ---------------------------------------------------------------------------------- */

typedef struct {
    const speech_model *model;
    kokoro_voices *voices;
    bool takes_files;
    const speech_request *request; /* NULL while paths are only listed */
    float *sum;
    buffer from_path; /* the last voice that was given as a file */
    double total;
    buffer *paths; /* With no `voices`, the files are listed here and not read. */
} mixer;

static utter_status read_voice(mixer *m, const char *voice, const float **values)
{
    if (m->takes_files && strpbrk(voice, "./")) {
        TRY(buffer_reserve(&m->from_path, sizeof(kokoro_voice)));
        *values = (const float *)m->from_path.data;
        return read_file(voice, (float *)m->from_path.data);
    }
    int index;
    TRY(speech_find_voice(m->model, voice, &index));
    TRY(read_named(m->voices, index, m->request));
    *values = m->voices->read[index];
    return UTTER_OK;
}

static utter_status list_voice(const mixer *m, const char *voice)
{
    if (!strpbrk(voice, "./")) return speech_find_voice(m->model, voice, &(int){ 0 });
    if (access(voice, R_OK) == 0) return buffer_append(m->paths, voice, strlen(voice) + 1);
    return fail(UTTER_ENOTFOUND, "cannot read %s (%s); check the path", voice, strerror(errno));
}

static utter_status add_voice(mixer *m, const char *voice, double share)
{
    m->total += share;
    if (!m->voices) return list_voice(m, voice);
    const float *values;
    TRY(read_voice(m, voice, &values));
    const float part = (float)(share / m->total);
    for (size_t i = 0; share > 0 && i < VALUES; i++)
        m->sum[i] += part * (values[i] - m->sum[i]);
    return UTTER_OK;
}

static char *trimmed(char *text)
{
    for (char *end = text + strlen(text); end > text && end[-1] == ' ';)
        *--end = '\0';
    return text + strspn(text, " ");
}

/* "name", "name:2" or "name(2)". */
static utter_status add_term(mixer *m, char *term)
{
    double share = 1;
    term = trimmed(term);
    const bool is_bracketed = string_ends_with(term, ")") && strchr(term, '(');
    char *colon = strrchr(term, is_bracketed ? '(' : ':');
    if (is_bracketed) term[strlen(term) - 1] = '\0';
    if (colon) {
        *colon = '\0';
        TRY(parse_number(trimmed(colon + 1), &share));
    }
    if (share >= 0 && share <= HEAVIEST) return add_voice(m, trimmed(term), share);
    return fail(UTTER_EINVAL,
                "\"%.32s\" is not a weight from 0 to %.0f; write a mix as in af_heart:2,af_bella:1",
                colon + 1, HEAVIEST);
}

/* A comma or a "+" ends a term, but for a "+" in a path or in a weight such as 1e+3. */
static char *take_term(char **mix)
{
    const size_t size = strcspn(*mix, "+,"), up_to_comma = strcspn(*mix, ",");
    const bool is_path = memchr(*mix, '/', up_to_comma) != NULL;
    const bool is_exponent =
        size > 1 && strchr("eE", (*mix)[size - 1]) && isdigit((uint8_t)(*mix)[size - 2]);
    return strsep(mix, is_path || is_exponent ? "," : "+,");
}

static utter_status add_terms(mixer *m, char *mix)
{
    if (m->takes_files && strpbrk(mix, "./") && access(mix, F_OK) == 0) return add_voice(m, mix, 1);
    for (int count = 0; mix; count++) {
        if (count == MOST_MIXED)
            return fail(UTTER_ELIMIT, "the mix has over %d voices; give fewer", MOST_MIXED);
        TRY(add_term(m, take_term(&mix)));
    }
    return m->total > 0 ? UTTER_OK
                        : fail(UTTER_EINVAL, "the mix has no weight; give one voice more than 0");
}

utter_status kokoro_voice_mix(kokoro_voice *voice, const char *mix, const speech_model *model,
                              kokoro_voices *voices, const speech_request *request)
{
    mixer m = { model, voices, request->takes_voice_files, request,
                .sum = memset(voice, 0, sizeof *voice) };
    char *terms = strdup(mix);
    const utter_status status = terms ? add_terms(&m, terms) : fail_memory();
    free(terms);
    buffer_free(&m.from_path);
    return status;
}

char kokoro_letter_of(const char *mix)
{
    const char *voice = mix + strspn(mix, " #");
    char *end;
    const unsigned long index = strtoul(voice, &end, 10);
    if (end > voice && strchr(" ,:+(", *end) && index < KOKORO_VOICE_COUNT)
        voice = KOKORO_VOICES[index];
    for (const char *c = voice; *c && *c != ','; c++)
        if (*c == '/') voice = c + 1;
    return *voice && voice[1] && voice[2] == '_' ? *voice : '\0';
}

utter_status kokoro_list_voice_files(const char *main_file, const char *mix, buffer *paths)
{
    for (int i = 0; main_file && i < KOKORO_VOICE_COUNT; i++) {
        char *path;
        TRY(find_beside(main_file, KOKORO_VOICES[i], &path));
        const utter_status status = path ? buffer_append(paths, path, strlen(path) + 1) : UTTER_OK;
        free(path);
        TRY(status);
    }
    if (!mix) return UTTER_OK;
    const speech_model any = { .voices = (char **)KOKORO_VOICES,
                               .voice_count = KOKORO_VOICE_COUNT };
    mixer m = { &any, .takes_files = true, .paths = paths };
    char *terms = strdup(mix);
    const utter_status status = terms ? add_terms(&m, terms) : fail_memory();
    free(terms);
    return status;
}

int kokoro_language_of(const char *mix)
{
    return kokoro_language_by_letter(kokoro_letter_of(mix));
}
