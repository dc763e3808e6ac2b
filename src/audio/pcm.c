/* WAV and raw PCM. */
#include <string.h>

#include "audio/encoder.h"

#define UNKNOWN_SIZE UINT32_MAX

/* Float samples need two more bytes of "fmt " and a "fact" chunk. */
enum { S16_HEADER = 44, F32_HEADER = 58, WAVE_PCM = 1, WAVE_FLOAT = 3 };

static uint8_t *put_number(uint8_t *at, uint32_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        at[i] = (uint8_t)(value >> 8 * i);
    return at + bytes;
}

static uint8_t *put_tag(uint8_t *at, const char tag[4])
{
    memcpy(at, tag, 4);
    return at + 4;
}

static uint32_t sample_bytes(const encoding *e)
{
    return e->sample_format == UTTER_SAMPLE_F32 ? 4 : 2;
}

static utter_status put_header(encoding *e, uint32_t file_size, uint32_t tags_size)
{
    const bool known = file_size != UNKNOWN_SIZE, floats = e->sample_format == UTTER_SAMPLE_F32;
    const uint32_t header_size = floats ? F32_HEADER : S16_HEADER;
    const uint32_t frame_size = e->channels * sample_bytes(e);
    const uint32_t data_size = known ? file_size - header_size - tags_size : UNKNOWN_SIZE;

    uint8_t header[F32_HEADER];
    uint8_t *at = put_number(put_tag(header, "RIFF"), known ? file_size - 8 : UNKNOWN_SIZE, 4);
    at = put_tag(at, "WAVE");
    at = put_number(put_tag(at, "fmt "), floats ? 18 : 16, 4);
    at = put_number(at, floats ? WAVE_FLOAT : WAVE_PCM, 2);
    at = put_number(at, e->channels, 2);
    at = put_number(at, e->rate, 4);
    at = put_number(at, e->rate * frame_size, 4);
    at = put_number(at, frame_size, 2);
    at = put_number(at, 8 * sample_bytes(e), 2);
    if (floats) {
        at = put_number(at, 0, 2); /* no extension */
        at = put_number(put_tag(at, "fact"), 4, 4);
        at = put_number(at, known ? data_size / frame_size : UNKNOWN_SIZE, 4);
    }
    put_number(put_tag(at, "data"), data_size, 4);
    return destination_put(&e->to, 0, header, header_size);
}

static utter_status make_room_in_wav(encoding *e, size_t size)
{
    if (e->to.size == 0) return put_header(e, UNKNOWN_SIZE, 0);
    if (e->to.size + size >= UNKNOWN_SIZE && !destination_is_stream(&e->to))
        return fail(UTTER_ELIMIT, "a WAV file cannot reach 4 GiB; write FLAC, Opus or MP3 instead");
    return UTTER_OK;
}

utter_status pcm_write(encoding *e, const float *samples, size_t count)
{
    const size_t size = count * sample_bytes(e);
    if (e->format == UTTER_FORMAT_WAV) TRY(make_room_in_wav(e, size));

    _Alignas(float) uint8_t bytes[4 * ENCODER_BLOCK]; /* A sink may read them as samples. */
    for (size_t i = 0; i < count; i++) {
        if (e->sample_format == UTTER_SAMPLE_F32) {
            uint32_t bits;
            memcpy(&bits, &samples[i], sizeof bits);
            put_number(bytes + 4 * i, bits, 4);
        } else {
            put_number(bytes + 2 * i, (uint16_t)sample_to_s16(samples[i]), 2);
        }
    }
    return destination_put(&e->to, e->to.size, bytes, size);
}

/* The tags follow the samples, so a stream, whose samples have no known end, has none. */
static utter_status finish_file(encoding *e, buffer *tags)
{
    TRY(tags_as_riff_chunk(&e->tags, tags));
    TRY(make_room_in_wav(e, tags->size));
    if (tags->size) TRY(destination_put(&e->to, e->to.size, tags->data, tags->size));
    return put_header(e, (uint32_t)e->to.size, (uint32_t)tags->size);
}

utter_status pcm_finish(encoding *e)
{
    if (e->format != UTTER_FORMAT_WAV) return UTTER_OK;
    TRY(make_room_in_wav(e, 0));
    if (destination_is_stream(&e->to)) return UTTER_OK;
    buffer tags = { 0 };
    const utter_status status = finish_file(e, &tags);
    buffer_free(&tags);
    return status;
}
