#include "tasks/codec/file_forms.h"

#include <string.h>
#include <sys/stat.h>

#include "audio/files/reader.h"
#include "load/route.h"
#include "tasks/common/outputs.h"

enum { FRAME_FORMS = UTTER_LATENTS | UTTER_HINTS };
enum { AUDIO_BLOCK = 8192 }; /* values */

static const struct {
    array_format format;
    uint32_t holds;
} ARRAYS[] = {
    [UTTER_ARRAY_AUTO] = { ARRAY_UNKNOWN, UTTER_AUDIO },
    [UTTER_ARRAY_NPY] = { ARRAY_NPY, FRAME_FORMS | UTTER_CODES },
    [UTTER_ARRAY_VAE] = { ARRAY_VAE, FRAME_FORMS },
    [UTTER_ARRAY_LIST] = { ARRAY_LIST, UTTER_CODES },
    [UTTER_ARRAY_TOKENS] = { ARRAY_TOKENS, UTTER_CODES },
};

/* ---- The output ------------------------------------------------------------------------------ */

static utter_status try_audio(const char *path, const utter_writer_options *options)
{
    utter_writer *writer;
    TRY(utter_writer_open_file(output_file_path_to_try(path), 48000, options, &writer));
    utter_writer_free(writer);
    return UTTER_OK;
}

static utter_status try_array(const char *path, utter_array_format *format)
{
    output_file *file;
    TRY(output_file_open(output_file_path_to_try(path), &file));
    if (!*format && output_file_is_stream(file)) *format = UTTER_ARRAY_NPY;
    output_file_free(file);
    if (*format) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "%s names no format for codes or latents; end it with .npy, .vae or .txt", path);
}

static utter_array_format format_of_extension(const char *path)
{
    switch (array_format_of_path(path)) {
    case ARRAY_NPY: return UTTER_ARRAY_NPY;
    case ARRAY_VAE: return UTTER_ARRAY_VAE;
    case ARRAY_LIST:
    case ARRAY_TOKENS: return UTTER_ARRAY_LIST;
    default: return UTTER_ARRAY_AUTO;
    }
}

utter_status forms_of_output(file_forms *forms, const char *path, const utter_file_options *options)
{
    const utter_file_options *o = &forms->options;
    TRY(options_read(&forms->options, sizeof *o, options, "utter_file_options"));
    TRY(options_read(&forms->audio, sizeof forms->audio, o->audio, "utter_writer_options"));
    forms->audio.size = sizeof forms->audio;
    TRY(forms_check(o->from | o->to));
    if (o->array_format >= COUNT_OF(ARRAYS))
        return fail(UTTER_EINVAL, "format %u is unknown; use a utter_array_format",
                    o->array_format);

    utter_array_format format = o->array_format;
    if (!format && !forms->audio.format) format = format_of_extension(path);
    const bool is_audio = !format && forms_or_all(o->to) & UTTER_AUDIO;
    TRY(is_audio ? try_audio(path, &forms->audio) : try_array(path, &format));
    if (!is_audio &&
        (forms->audio.format || forms->audio.sample_format || forms->audio.output_rate))
        return fail(UTTER_EINVAL,
                    "%s will not be audio; leave out the audio's format, sample format and rate",
                    path);

    forms->format = ARRAYS[format].format;
    forms->from = forms_or_all(o->from);
    forms->to = forms_or_all(o->to) & ARRAYS[format].holds;
    if (forms->to) return UTTER_OK;
    return fail(UTTER_EINVAL, "the format of %s holds %s, and not %s; choose another, such as %s",
                path, forms_named(ARRAYS[format].holds).text, forms_named(o->to).text,
                o->to == UTTER_AUDIO ? ".wav" : ".npy");
}

static utter_status pour(flow *chain, utter_writer *writer)
{
    float samples[AUDIO_BLOCK];
    const size_t block = AUDIO_BLOCK / chain->width;
    for (size_t count = block; count == block;) {
        TRY(chain->read(chain, samples, block, &count));
        TRY(utter_writer_write(writer, samples, count));
    }
    return utter_writer_finish(writer);
}

utter_status forms_write(file_forms *forms, const char *path, uint32_t form, uint32_t sample_rate,
                         flow *chain)
{
    utter_writer *writer = NULL;
    output_file *file = NULL;
    const array_kind kind = form == UTTER_CODES ? ARRAY_CODES : ARRAY_LATENTS;
    forms->audio.channels = chain->width;
    TRY(form == UTTER_AUDIO ? utter_writer_open_file(path, sample_rate, &forms->audio, &writer)
                            : output_file_open(path, &file));
    const utter_status status =
        writer ? pour(chain, writer) : array_write(file, forms->format, kind, chain);
    utter_writer_free(writer);
    output_file_free(file);
    return status;
}

/* ---- The input ------------------------------------------------------------------------------- */

/* The furthest form in `to` that a form in `from` leads to. */
static uint32_t furthest(uint32_t from, uint32_t to)
{
    if (from & (UTTER_AUDIO | UTTER_LATENTS) && to & UTTER_CODES) return UTTER_CODES;
    if (from & (UTTER_LATENTS | UTTER_CODES) && to & UTTER_AUDIO) return UTTER_AUDIO;
    return to & ((from & UTTER_AUDIO ? UTTER_LATENTS : 0) | (from & UTTER_CODES ? FRAME_FORMS : 0));
}

/* Looks at the first bytes of a file that is no array, only to choose a remedy. Trying to decode
 * other bytes than audio would make the MP3 decoder print. */
static utter_status look_at_start(const input_file *input, bool *is_audio)
{
    char start[4];
    TRY(input_file_peek(input, 0, start, sizeof start));
    TRY(audio_check_readable(input, is_audio));
    if (memcmp(start, "ECDC", sizeof start) != 0) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "%s is in Meta's .ecdc format, which utter does not read; decompress it with the "
                "encodec command, or save its codes as .npy",
                input->name);
}

static const char *remedy_for(uint32_t holds, uint32_t wanted)
{
    if (holds == UTTER_AUDIO) return "encode it instead";
    return holds == UTTER_CODES && wanted & UTTER_AUDIO ? "decode it instead" : "give another file";
}

utter_status forms_of_input(file_forms *forms, const input_file *input, int latent_width,
                            flow **chain, uint64_t *rows)
{
    array_format format;
    TRY(array_recognise(input, &format));
    /* Any bytes could be latents with no header, so the caller must say that they are. */
    const bool is_bare = format == ARRAY_UNKNOWN && forms->from == UTTER_LATENTS;
    bool is_audio = false;
    if (format == ARRAY_UNKNOWN && !is_bare) TRY(look_at_start(input, &is_audio));
    uint32_t holds = UTTER_AUDIO;
    if (format != ARRAY_UNKNOWN || !(is_audio || forms->from & UTTER_AUDIO)) {
        array_shape shape;
        TRY(flow_from_array_file(chain, input, is_bare ? ARRAY_VAE : format, latent_width, &shape));
        holds = shape.kind == ARRAY_CODES ? UTTER_CODES : UTTER_LATENTS;
        *rows = shape.rows;
    }
    if (!(holds & forms->from))
        return fail(UTTER_EFORMAT, "%s holds %s, and not %s; %s", input->name,
                    forms_named(holds).text, forms_named(forms->from).text,
                    remedy_for(holds, forms->from));
    const uint32_t to = furthest(holds, forms->to);
    if (!to)
        return fail(UTTER_EFORMAT, "%s holds %s, from which no %s are made; choose another output",
                    input->name, forms_named(holds).text, forms_named(forms->to).text);
    forms->from = holds;
    forms->to = to;
    return UTTER_OK;
}

/* ---- Checking ahead -------------------------------------------------------------------------- */

static utter_status look_at_input(file_forms *forms, const char *path)
{
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode)) {
        const uint32_t to = furthest(forms->from, forms->to);
        if (to) forms->to = to;
        return UTTER_OK;
    }
    input_file *input;
    TRY(input_file_open(path, NULL, &input));
    flow *chain = NULL;
    const utter_status status = forms_of_input(forms, input, 0, &chain, &(uint64_t){ 0 });
    flow_free(chain);
    input_file_free(input);
    return status;
}

utter_status utter_check_file(const char *input, const char *output,
                              const utter_file_options *options, uint32_t *from, uint32_t *to)
{
    if (!input || !output || !from || !to) return fail_null("utter_check_file");
    file_forms forms = { 0 };
    TRY(output_check(output, &(buffer){ 0 }, input));
    TRY(forms_of_output(&forms, output, options));
    TRY(look_at_input(&forms, input));
    *from |= forms.from;
    *to |= forms.to;
    return UTTER_OK;
}
