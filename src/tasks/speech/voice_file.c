/* A saved voice of any family is a GGUF file. docs/voices.md lists its keys. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/output_file.h"
#include "tasks/speech/voice.h"

#define KEY_VERSION "utter.voice_version"
#define KEY_FAMILY "voice.family"
#define KEY_TEXT "voice.text"
#define KEY_CODEBOOKS "voice.codebooks"
#define KEY_CODES "voice.codes"
#define KEY_MELS "voice.mels"
#define KEY_MEL_WEIGHTS "voice.mel_weights"

/* Version 2 adds the mels. A voice without them is written as version 1. */
enum { VERSION = 2, MOST_CODEBOOKS = 1024, LONGEST_TEXT = 1 << 16 };

static const char *const LATENT_KEYS[VOICE_LATENTS] = { "voice.latents.0", "voice.latents.1" };

#define fail_damaged_voice(file)                                                                   \
    fail(UTTER_EFORMAT, "%s is damaged; make the voice again from its recording",                  \
         weights_path(file))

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

static utter_status read_codes(utter_voice *voice, const weight_file *file)
{
    double codebooks = 0;
    weights_number(file, KEY_CODEBOOKS, &codebooks);
    voice->codebooks = codebooks >= 1 && codebooks <= MOST_CODEBOOKS ? (int)codebooks : 0;
    const size_t count = weights_array_length(file, KEY_CODES);
    if (!voice->codebooks || !count || count % voice->codebooks) return fail_damaged_voice(file);

    TRY(buffer_reserve(&voice->codes, count * sizeof(int32_t)));
    buffer_set_size(&voice->codes, count * sizeof(int32_t));
    return weights_integers(file, KEY_CODES, (int32_t *)voice->codes.data);
}

static utter_status read_floats(const weight_file *file, const char *key, buffer *out)
{
    const size_t bytes = weights_array_length(file, key) * sizeof(float);
    if (bytes == 0) return UTTER_OK;
    TRY(buffer_reserve(out, bytes));
    buffer_set_size(out, bytes);
    return weights_floats(file, key, (float *)out->data);
}

static utter_status read_latents(utter_voice *voice, const weight_file *file)
{
    for (int i = 0; i < VOICE_LATENTS; i++)
        TRY(read_floats(file, LATENT_KEYS[i], &voice->latents[i]));
    TRY(read_floats(file, KEY_MELS, &voice->mels));
    TRY(read_floats(file, KEY_MEL_WEIGHTS, &voice->mel_weights));
    const bool is_whole = voice->latents[0].size && !voice->mels.size == !voice->mel_weights.size;
    return is_whole ? UTTER_OK : fail_damaged_voice(file);
}

static utter_status read_keys(utter_voice *voice, const weight_file *file)
{
    const char *path = weights_path(file);
    double version;
    if (!weights_number(file, KEY_VERSION, &version))
        return fail(UTTER_EFORMAT,
                    "%s is not a saved voice; give a recording, or a file from `utter voice`",
                    path);
    if (version > VERSION)
        return fail(UTTER_EUNSUPPORTED,
                    "%s is from a later utter (format %g); upgrade, or make the voice again", path,
                    version);

    const char *made_for = weights_string(file, KEY_FAMILY), *text = weights_string(file, KEY_TEXT);
    if (made_for && strcmp(made_for, voice->family->name) != 0)
        return fail(UTTER_EUNSUPPORTED,
                    "%s is a voice for %.32s models; make one for %s from its recording", path,
                    made_for, voice->family->name);
    if (!made_for || !text) return fail_damaged_voice(file);
    TRY(voice->family->speech->import_voice ? read_latents(voice, file) : read_codes(voice, file));
    return voice_set_text(voice, text);
}

utter_status voice_read(utter_voice *voice, const char *path)
{
    weight_file *file;
    TRY(weights_open(path, &file));
    const utter_status status = read_keys(voice, file);
    weights_close(file);
    return status;
}

static void put_floats(gguf_writer *out, const char *key, const buffer *floats)
{
    if (floats->size)
        gguf_put_floats(out, key, (const float *)floats->data, floats->size / sizeof(float));
}

static utter_status write_keys(const utter_voice *voice, output_file *file)
{
    gguf_writer *out = gguf_writer_new(output_file_sink, file);
    if (!out) return fail_memory();
    gguf_put_string(out, "general.architecture", "voice");
    gguf_put_u32(out, KEY_VERSION, voice->mels.size ? VERSION : 1);
    gguf_put_string(out, KEY_FAMILY, voice->family->name);
    gguf_put_string(out, KEY_TEXT, buffer_text(&voice->text));
    if (voice->codebooks) {
        gguf_put_u32(out, KEY_CODEBOOKS, voice->codebooks);
        gguf_put_integers(out, KEY_CODES, (const int32_t *)voice->codes.data,
                          voice->codes.size / sizeof(int32_t));
    }
    for (int i = 0; i < VOICE_LATENTS; i++)
        put_floats(out, LATENT_KEYS[i], &voice->latents[i]);
    put_floats(out, KEY_MELS, &voice->mels);
    put_floats(out, KEY_MEL_WEIGHTS, &voice->mel_weights);
    const utter_status status = gguf_writer_finish(out);
    gguf_writer_free(out);
    return status == UTTER_OK ? output_file_commit(file) : status;
}

/* By its first key, so that a voice that was cut short counts, and a model is not parsed. */
static bool holds_something_else(const char *path)
{
    enum { GGUF_HEADER = 24 };
    static const char first_key[] = "\x14\0\0\0\0\0\0\0general.architecture\x08\0\0\0"
                                    "\x05\0\0\0\0\0\0\0voice";
    char start[GGUF_HEADER + sizeof first_key - 1];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return access(path, F_OK) == 0;
    const ssize_t size = read(fd, start, sizeof start);
    close(fd);
    return size != 0 && (size != sizeof start || memcmp(start, "GGUF", 4) != 0 ||
                         memcmp(start + GGUF_HEADER, first_key, sizeof first_key - 1) != 0);
}

/* The caller frees *file in any case. */
static utter_status open_output(const char *path, output_file **file)
{
    TRY(output_file_open(path, file));
    if (output_file_is_stream(*file) || !holds_something_else(path)) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "%s is not a saved voice, and would be replaced; delete it, or choose another name",
                path);
}

utter_status voice_try_output(const char *path)
{
    output_file *file;
    const utter_status status = open_output(output_file_path_to_try(path), &file);
    output_file_free(file);
    return status;
}

utter_status utter_voice_save(const utter_voice *voice, const char *path)
{
    if (!voice || !path) return fail_null("utter_voice_save");
    output_file *file;
    utter_status status = open_output(path, &file);
    if (status == UTTER_OK) status = write_keys(voice, file);
    output_file_free(file);
    return status;
}
