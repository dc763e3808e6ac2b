#include "audio/files/encoding.h"

#include "base/buffer.h"

/* ---- The destination ------------------------------------------------------------------------- */

bool destination_is_stream(const destination *to)
{
    return !to->file || output_file_is_stream(to->file);
}

utter_status destination_append(destination *to, const void *bytes, size_t size)
{
    to->size += size;
    if (to->file) return output_file_append(to->file, bytes, size);
    const int error = to->sink(to->user, bytes, size);
    return error ? output_failure("the audio", error) : UTTER_OK;
}

/* ---- The format ------------------------------------------------------------------------------ */

typedef struct {
    const char *name;
    const char *extensions[2];
    bool compressed;
    uint32_t rates[10]; /* rising, up to a 0; none if any will do */
} format_facts;

#define MPEG_RATES 8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000

static const format_facts formats[] = {
    [UTTER_FORMAT_WAV] = { "WAV", { ".wav" }, false, { 0 } },
    [UTTER_FORMAT_FLAC] = { "FLAC", { ".flac" }, true, { 0 } },
    [UTTER_FORMAT_MP3] = { "MP3", { ".mp3" }, true, { MPEG_RATES } },
    [UTTER_FORMAT_OPUS] = { "Opus",
                            { ".opus", ".ogg" },
                            true,
                            { 8000, 12000, 16000, 24000, 48000 } },
    [UTTER_FORMAT_PCM] = { "PCM", { ".pcm", ".raw" }, false, { 0 } },
    [UTTER_FORMAT_AAC] = { "AAC", { ".aac" }, true, { MPEG_RATES } },
    [UTTER_FORMAT_M4A] = { "M4A", { ".m4a", ".m4b" }, true, { MPEG_RATES } },
};

static utter_status choose_by_extension(encoding *e, const char *path)
{
    for (e->format = UTTER_FORMAT_WAV; e->format < COUNT_OF(formats); e->format++)
        for (size_t i = 0; i < COUNT_OF(formats->extensions); i++) {
            const char *extension = formats[e->format].extensions[i];
            if (extension && string_ends_with(path, extension)) return UTTER_OK;
        }
    e->format = UTTER_FORMAT_WAV;
    if (destination_is_stream(&e->to)) return UTTER_OK;
    return fail(UTTER_EINVAL,
                "%s names no audio format; end it with .wav, .flac, .mp3, .opus, .ogg, .m4a, .m4b, "
                ".aac, .pcm or .raw",
                path);
}

/* The first rate from `wanted` up that the format allows, or else its highest. */
static uint32_t nearest_rate(utter_format format, uint32_t wanted)
{
    /* A FLAC frame counts higher rates in tens. */
    if (format == UTTER_FORMAT_FLAC && wanted > UINT16_MAX) return ROUND_UP(wanted, 10);
    const uint32_t *rate = formats[format].rates;
    if (!*rate) return wanted;
    while (*rate < wanted && rate[1])
        rate++;
    return *rate;
}

static utter_status check_rate(uint32_t rate)
{
    if (rate >= LOWEST_RATE && rate <= HIGHEST_RATE) return UTTER_OK;
    return fail(UTTER_EINVAL, "a sample rate of %u Hz is out of range; use %d to %d", rate,
                LOWEST_RATE, HIGHEST_RATE);
}

static utter_status choose_rate(encoding *e, uint32_t input_rate, uint32_t output_rate)
{
    const uint32_t wanted = output_rate ? output_rate : input_rate;
    TRY(check_rate(input_rate));
    TRY(check_rate(wanted));
    e->rate = nearest_rate(e->format, wanted);
    if (output_rate && e->rate != output_rate)
        return fail(UTTER_EINVAL, "%s has no rate of %u Hz; use %u", formats[e->format].name,
                    output_rate, e->rate);
    return UTTER_OK;
}

utter_status format_choose(encoding *e, const char *path, uint32_t input_rate,
                           const utter_writer_options *options)
{
    if (options->format >= COUNT_OF(formats))
        return fail(UTTER_EINVAL, "format %u is unknown; use a utter_format", options->format);
    if (options->sample_format > UTTER_SAMPLE_F32)
        return fail(UTTER_EINVAL, "sample format %u is unknown; use a utter_sample_format",
                    options->sample_format);
    if (options->channels > MOST_OUTPUT_CHANNELS)
        return fail(UTTER_EINVAL, "%u channels cannot be written; use 1 or 2", options->channels);
    e->channels = MAX(options->channels, 1);
    e->format = options->format;
    e->sample_format = options->sample_format;
    e->seed = options->seed;

    if (e->format == UTTER_FORMAT_AUTO) TRY(choose_by_extension(e, path));
    if (format_is_compressed(e->format)) TRY(audio_files_require("write", formats[e->format].name));
    if (e->sample_format == UTTER_SAMPLE_F32 && format_is_compressed(e->format))
        return fail(UTTER_EINVAL, "%s cannot hold f32 samples; write WAV or PCM",
                    formats[e->format].name);
    return choose_rate(e, input_rate, options->output_rate);
}

bool format_is_compressed(utter_format format)
{
    return formats[format].compressed;
}

bool format_needs_ffmpeg(utter_format format)
{
    return format == UTTER_FORMAT_AAC || format == UTTER_FORMAT_M4A;
}

const char *format_extension(utter_format format)
{
    return formats[format].extensions[0];
}

bool has_recording_extension(const char *name)
{
    static const char *const endings[] = { ".wav",  ".mp3", ".flac", ".ogg",
                                           ".opus", ".m4a", ".aac",  ".webm" };
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (string_ends_with(name, endings[i])) return true;
    return false;
}
