/* utter_writer: samples -> resampler -> leveller -> encoder -> destination. */
#include "audio/files/writer.h"

#include <soxr.h>
#include <stdlib.h>

#include "audio/dsp/loudness.h"
#include "audio/files/encoder.h"
#include "base/error.h"

struct utter_writer {
    encoding encoding;
    leveller *leveller;     /* NULL unless a loudness is wanted */
    soxr_t resampler;       /* NULL if the rates agree */
    compressor *compressor; /* NULL for WAV and PCM */
    tag_texts tag_texts;
    bool has_samples, finished;
    first_failure failure; /* Once bytes are lost, no later call may succeed. */
};

static utter_status check_resampler(soxr_error_t error)
{
    if (!error) return UTTER_OK;
    return fail(UTTER_ENOMEM, "resampling failed (%s); close other programs and try again", error);
}

/* FLAC costs too little to repay a thread. */
static utter_status open_compressor(encoding *e, compressor **out)
{
    if (!format_is_compressed(e->format)) return UTTER_OK;
    TRY(format_needs_ffmpeg(e->format)   ? ffmpeg_compressor_open(e, out)
        : e->format == UTTER_FORMAT_OPUS ? opus_compressor_open(e, out)
                                         : sndfile_compressor_open(e, out));
    if (e->format == UTTER_FORMAT_FLAC || destination_is_stream(&e->to)) return UTTER_OK;
    return compressor_move_to_thread(out);
}

static utter_status start(utter_writer *w, const char *path, uint32_t rate,
                          const utter_writer_options *given, const audio_tags *tags)
{
    utter_writer_options options;
    TRY(options_read(&options, sizeof options, given, "utter_writer_options"));
    if (!w->encoding.to.sink) TRY(output_file_open(path, &w->encoding.to.file));
    TRY(format_choose(&w->encoding, path, rate, &options));
    TRY(tags_parse(options.tags, &w->tag_texts, &w->encoding.tags));
    if (tags) w->encoding.tags = *tags;
    if (options.loudness != 0)
        TRY(leveller_open(w->encoding.rate, w->encoding.channels, options.loudness, &w->leveller));

    if (w->encoding.rate != rate) { /* The defaults: floats, high quality, one thread. */
        soxr_error_t error;
        w->resampler =
            soxr_create(rate, w->encoding.rate, w->encoding.channels, &error, NULL, NULL, NULL);
        TRY(check_resampler(error));
    }
    return open_compressor(&w->encoding, &w->compressor);
}

static utter_status open_writer(destination to, const char *path, uint32_t rate,
                                const utter_writer_options *options, const audio_tags *tags,
                                utter_writer **out)
{
    if (out) *out = NULL;
    if (!out || !path)
        return fail(UTTER_EINVAL, "a writer's path, sink or result is NULL; pass a valid pointer");
    utter_writer *w = calloc(1, sizeof *w);
    if (!w) return fail_memory();
    w->encoding.to = to;

    const utter_status status = start(w, path, rate, options, tags);
    if (status == UTTER_OK)
        *out = w;
    else
        utter_writer_free(w);
    return status;
}

utter_status utter_writer_open_file(const char *path, uint32_t sample_rate,
                                    const utter_writer_options *options, utter_writer **out)
{
    return open_writer((destination){ 0 }, path, sample_rate, options, NULL, out);
}

utter_status writer_open_tagged(const char *path, uint32_t sample_rate,
                                const utter_writer_options *options, const audio_tags *tags,
                                utter_writer **out)
{
    return open_writer((destination){ 0 }, path, sample_rate, options, tags, out);
}

utter_status utter_writer_open_sink(utter_sink_fn sink, void *user, uint32_t sample_rate,
                                    const utter_writer_options *options, utter_writer **out)
{
    const destination to = { .sink = sink, .user = user };
    return open_writer(to, sink ? "" : NULL, sample_rate, options, NULL, out);
}

const encoding *writer_encoding(const utter_writer *writer)
{
    return &writer->encoding;
}

static utter_status encode(utter_writer *w, const float *samples, size_t frames)
{
    if (frames == 0) return UTTER_OK;
    const size_t count = frames * w->encoding.channels;
    w->has_samples = true;
    return w->compressor ? w->compressor->write(w->compressor, samples, count)
                         : pcm_write(&w->encoding, samples, count);
}

static utter_status pass_on(utter_writer *w, const float *samples, size_t frames)
{
    if (!w->leveller) return encode(w, samples, frames);
    return frames ? leveller_write(w->leveller, samples, frames) : UTTER_OK;
}

/* NULL samples end the input, and bring out what the resampler holds. */
static utter_status resample(utter_writer *w, const float *samples, size_t frames)
{
    float block[ENCODER_BLOCK];
    const size_t channels = w->encoding.channels, room = COUNT_OF(block) / channels;
    size_t used, made;
    do {
        TRY(check_resampler(
            soxr_process(w->resampler, samples, frames, &used, block, room, &made)));
        TRY(pass_on(w, block, made));
        if (samples) samples += used * channels;
        frames -= used;
    } while (frames > 0 || made > 0);
    return UTTER_OK;
}

static utter_status write_samples(utter_writer *w, const float *samples, size_t frames)
{
    const size_t channels = w->encoding.channels, room = ENCODER_BLOCK / channels;
    if (!samples && frames) return fail(UTTER_EINVAL, "the samples are NULL; pass a valid pointer");
    for (size_t i = 0; i < frames * channels; i++)
        if (!isfinite(samples[i]))
            return fail(UTTER_EINVAL, "a sample is infinite or not a number; write -1 to 1");

    for (size_t done = 0; done < frames; done += room) {
        const float *next = samples + done * channels;
        const size_t part = MIN(frames - done, room);
        TRY(w->resampler ? resample(w, next, part) : pass_on(w, next, part));
    }
    return UTTER_OK;
}

static utter_status encode_levelled(utter_writer *w)
{
    float block[LEVELLER_BLOCK * MOST_OUTPUT_CHANNELS];
    _Static_assert(COUNT_OF(block) <= ENCODER_BLOCK, "An encoder takes the block whole.");
    for (size_t frames = LEVELLER_BLOCK; frames;) {
        TRY(leveller_read(w->leveller, block, &frames));
        TRY(encode(w, block, frames));
    }
    return UTTER_OK;
}

static const float silence[ENCODER_BLOCK];

static utter_status finish(utter_writer *w)
{
    w->finished = true;
    if (w->resampler) TRY(resample(w, NULL, 0));
    if (w->leveller) TRY(encode_levelled(w));
    if (!w->compressor) return pcm_finish(&w->encoding, LONGEST_RIFF);
    /* Without a sample an encoder writes no header, or a file that it cannot read itself. */
    if (!w->has_samples) TRY(encode(w, silence, 1));
    return w->compressor->finish(w->compressor);
}

static utter_status check_usable(const utter_writer *w)
{
    if (!w) return fail(UTTER_EINVAL, "the writer is NULL; open one first");
    TRY(kept_failure(&w->failure));
    if (w->finished) return fail(UTTER_EINVAL, "the writer is already finished; open another");
    return UTTER_OK;
}

utter_status utter_writer_write(utter_writer *writer, const float *samples, size_t count)
{
    TRY(check_usable(writer));
    return keep_failure(&writer->failure, write_samples(writer, samples, count));
}

utter_status writer_write_silence(utter_writer *writer, size_t frames)
{
    const size_t room = COUNT_OF(silence) / MOST_OUTPUT_CHANNELS;
    for (size_t done = 0; done < frames; done += room)
        TRY(utter_writer_write(writer, silence, MIN(frames - done, room)));
    return UTTER_OK;
}

utter_status writer_end(utter_writer *writer, output_file **file)
{
    TRY(check_usable(writer));
    *file = writer->encoding.to.file;
    return keep_failure(&writer->failure, finish(writer));
}

utter_status utter_writer_finish(utter_writer *writer)
{
    output_file *file;
    TRY(writer_end(writer, &file));
    return file ? keep_failure(&writer->failure, output_file_commit(file)) : UTTER_OK;
}

void utter_writer_free(utter_writer *writer)
{
    if (!writer) return;
    if (writer->compressor) writer->compressor->free(writer->compressor);
    leveller_free(writer->leveller);
    if (writer->resampler) soxr_delete(writer->resampler);
    output_file_free(writer->encoding.to.file);
    free(writer);
}

static utter_status copy_sound(encoding *e, const input_file *from)
{
    switch (e->format) {
    case UTTER_FORMAT_WAV: return wav_copy(e, from);
    case UTTER_FORMAT_M4A: return m4a_copy(e, from);
    default: return compressed_copy(e, from);
    }
}

utter_status audio_copy_with_tags(const char *from, utter_format format, const audio_tags *tags,
                                  output_file *to)
{
    encoding e = { .to = { .file = to }, .format = format, .tags = *tags };
    input_file *in;
    TRY(input_file_open(from, NULL, &in));
    const utter_status status = copy_sound(&e, in);
    input_file_free(in);
    return status;
}
