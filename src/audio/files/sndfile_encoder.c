/* FLAC and MP3, through libsndfile.
 *
 * libsndfile sees every destination as a file that can seek. On a stream the headers that it goes
 * back to complete keep their first form, in which the length is unknown. */
#include <stdio.h>
#include <stdlib.h>

#include "audio/files/encoder.h"
#include "audio/files/sndfile_open.h"
#include "audio/files/tagger.h"

typedef struct {
    compressor compressor;
    encoding *encoding;
    tagger tagger;
    SNDFILE *file;
    sf_count_t position, size; /* among libsndfile's bytes */
    utter_status status;       /* of the destination; libsndfile loses some of its failures */
} encoder;

static sf_count_t on_length(void *user)
{
    const encoder *c = user;
    return c->size;
}

static sf_count_t on_tell(void *user)
{
    const encoder *c = user;
    return c->position;
}

static sf_count_t on_seek(sf_count_t offset, int whence, void *user)
{
    encoder *c = user;
    offset += whence == SEEK_CUR ? c->position : whence == SEEK_END ? on_length(c) : 0;
    if (offset < 0 || offset > on_length(c)) return -1;
    return c->position = offset;
}

/* An MP3 starts with four bytes of header and then zeros, kept for its length. A stream never
 * fills that frame in, and players would hear it as silence, so it counts as sent. */
static sf_count_t blank_frame_size(const uint8_t *bytes, sf_count_t size)
{
    sf_count_t end = 4;
    while (end < size && bytes[end] == 0)
        end++;
    return end > 64 ? end : 0; /* A frame with sound in it has no such run. */
}

static sf_count_t on_write(const void *bytes, sf_count_t size, void *user)
{
    encoder *c = user;
    const bool is_stream = destination_is_stream(&c->encoding->to);
    if (c->encoding->format == UTTER_FORMAT_MP3 && c->size == 0 && is_stream)
        c->size = blank_frame_size(bytes, size);
    const sf_count_t replaced = MIN(size, c->size - c->position);
    if (c->status == UTTER_OK && replaced && !is_stream)
        c->status = tagger_rewrite(&c->tagger, (uint64_t)c->position, bytes, (size_t)replaced);
    if (c->status == UTTER_OK)
        c->status =
            tagger_append(&c->tagger, (const char *)bytes + replaced, (size_t)(size - replaced));
    c->position += size;
    c->size = MAX(c->size, c->position);
    return size;
}

static utter_status open_file(encoder *c)
{
    static const int formats[] = {
        [UTTER_FORMAT_FLAC] = SF_FORMAT_FLAC | SF_FORMAT_PCM_16,
        [UTTER_FORMAT_MP3] = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III,
    };
    SF_INFO info = {
        .samplerate = (int)c->encoding->rate,
        .channels = (int)c->encoding->channels,
        .format = formats[c->encoding->format],
    };
    SF_VIRTUAL_IO io = { on_length, on_seek, NULL, on_write, on_tell };
    const int error = sndfile_open(&io, SFM_WRITE, &info, c, &c->file);
    if (!error) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED, "libsndfile cannot encode this format (%s); write WAV instead",
                sf_error_number(error));
}

static void tune_mp3(encoder *c)
{
    /* A stream has no index, so only a constant rate lets a player work out times. */
    int mode = SF_BITRATE_MODE_CONSTANT;
    sf_command(c->file, SFC_SET_BITRATE_MODE, &mode, sizeof mode);
    /* Mono has 64 kbit/s from 16 to 24 kHz, and stereo 192 kbit/s from 32 kHz up. */
    double level = c->encoding->channels == 1 ? 0.63 : 0.44;
    sf_command(c->file, SFC_SET_COMPRESSION_LEVEL, &level, sizeof level);
}

static utter_status outcome(const encoder *c, int error)
{
    TRY(c->status);
    if (!error) return UTTER_OK;
    return fail(UTTER_EIO, "the encoder failed (%s); write WAV instead", sf_error_number(error));
}

static utter_status write_encoder(compressor *base, const float *samples, size_t count)
{
    encoder *c = (encoder *)base;
    /* In 16 bits, so that FLAC holds the very samples that WAV would. Not as shorts, of which
     * libsndfile 1.2 loses half in stereo MP3. */
    int clipped[ENCODER_BLOCK];
    for (size_t i = 0; i < count; i++)
        clipped[i] = sample_to_s16(samples[i]) * 65536;
    if (sf_write_int(c->file, clipped, (sf_count_t)count) == (sf_count_t)count) return c->status;
    return outcome(c, sf_error(c->file) ? sf_error(c->file) : SF_ERR_SYSTEM);
}

static utter_status finish_encoder(compressor *base)
{
    encoder *c = (encoder *)base;
    const int error = sf_close(c->file);
    c->file = NULL;
    return outcome(c, error);
}

static void free_encoder(compressor *base)
{
    encoder *c = (encoder *)base;
    c->status = UTTER_ECANCELLED; /* An ending would make a broken stream look whole. */
    if (c->file) sf_close(c->file);
    tagger_free(&c->tagger);
    free(c);
}

utter_status sndfile_compressor_open(encoding *e, compressor **out)
{
    encoder *c = calloc(1, sizeof *c);
    if (!c) return fail_memory();
    c->compressor = (compressor){ write_encoder, finish_encoder, free_encoder };
    c->encoding = c->tagger.encoding = e;
    *out = &c->compressor;
    TRY(open_file(c));
    if (e->format == UTTER_FORMAT_MP3) tune_mp3(c);
    return c->status;
}
