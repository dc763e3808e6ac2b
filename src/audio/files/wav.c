/* WAV and raw PCM. A WAV file too long for sizes of 32 bits becomes RF64 (EBU Tech 3306). */
#include <string.h>

#include "audio/files/encoder.h"

#define UNKNOWN_SIZE UINT32_MAX

/* Float samples need two more bytes of "fmt " and a "fact" chunk. */
enum { S16_HEADER = 44, F32_HEADER = 58, DS64_CHUNK = 36, WAVE_PCM = 1, WAVE_FLOAT = 3 };

static uint8_t *put_number(uint8_t *at, uint64_t value, int bytes)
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

/* Starts the file with a `file_size` of 0, which is unknown, and corrects the header with another.
 */
static utter_status put_header(encoding *e, uint64_t file_size, size_t tags_size, bool is_rf64)
{
    const bool known = file_size && !is_rf64, floats = e->sample_format == UTTER_SAMPLE_F32;
    const uint32_t header_size = (floats ? F32_HEADER : S16_HEADER) + is_rf64 * DS64_CHUNK;
    const uint64_t frame_size = (uint64_t)e->channels * sample_bytes(e);
    const uint64_t data_size = file_size - header_size - tags_size;

    uint8_t header[F32_HEADER + DS64_CHUNK];
    uint8_t *at = put_tag(header, is_rf64 ? "RF64" : "RIFF");
    at = put_tag(put_number(at, known ? file_size - 8 : UNKNOWN_SIZE, 4), "WAVE");
    if (is_rf64) {
        at = put_number(put_tag(at, "ds64"), DS64_CHUNK - 8, 4);
        at = put_number(at, file_size - 8, 8);
        at = put_number(at, data_size, 8);
        at = put_number(at, data_size / frame_size, 8);
        at = put_number(at, 0, 4); /* no sizes of other chunks */
    }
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
    put_number(put_tag(at, "data"), known ? data_size : UNKNOWN_SIZE, 4);
    return file_size ? output_file_rewrite(e->to.file, 0, header, header_size)
                     : destination_append(&e->to, header, header_size);
}

utter_status pcm_write(encoding *e, const float *samples, size_t count)
{
    const size_t size = count * sample_bytes(e);
    if (e->format == UTTER_FORMAT_WAV && e->to.size == 0) TRY(put_header(e, 0, 0, false));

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
    return destination_append(&e->to, bytes, size);
}

/* The tags follow the samples, so a stream, whose samples have no known end, has none. */
static utter_status finish_file(encoding *e, uint64_t longest_riff, buffer *tags)
{
    TRY(tags_as_riff_chunks(&e->tags, tags));
    if (tags->size) TRY(destination_append(&e->to, tags->data, tags->size));
    const bool is_rf64 = e->to.size > longest_riff;
    if (is_rf64) { /* Room is not kept for this, since many programs expect 44 bytes of header. */
        TRY(output_file_make_room(e->to.file, e->to.size, DS64_CHUNK));
        e->to.size += DS64_CHUNK;
    }
    return put_header(e, e->to.size, tags->size, is_rf64);
}

utter_status pcm_finish(encoding *e, uint64_t longest_riff)
{
    if (e->format != UTTER_FORMAT_WAV) return UTTER_OK;
    if (e->to.size == 0) TRY(put_header(e, 0, 0, false));
    if (destination_is_stream(&e->to)) return UTTER_OK;
    buffer tags = { 0 };
    const utter_status status = finish_file(e, longest_riff, &tags);
    buffer_free(&tags);
    return status;
}

static uint64_t number_at(const uint8_t *at, int bytes)
{
    uint64_t value = 0;
    for (int i = 0; i < bytes; i++)
        value |= (uint64_t)at[i] << 8 * i;
    return value;
}

utter_status wav_copy(encoding *e, const input_file *from)
{
    uint8_t header[F32_HEADER + DS64_CHUNK];
    TRY(input_file_peek(from, 0, header, sizeof header));
    const bool is_rf64 = memcmp(header, "RF64", 4) == 0;
    const uint8_t *format = header + 20 + (is_rf64 ? DS64_CHUNK : 0); /* the body of "fmt " */
    e->sample_format = number_at(format, 2) == WAVE_FLOAT ? UTTER_SAMPLE_F32 : UTTER_SAMPLE_S16;
    e->channels = MAX((uint32_t)number_at(format + 2, 2), 1);
    e->rate = (uint32_t)number_at(format + 4, 4);
    TRY(put_header(e, 0, 0, false));

    const uint64_t start = e->to.size + (is_rf64 ? DS64_CHUNK : 0);
    const uint64_t size = is_rf64 ? number_at(header + 28, 8) : number_at(header + start - 4, 4);
    TRY(input_file_pour(from, start, size, output_file_sink, e->to.file));
    e->to.size += size;
    return pcm_finish(e, LONGEST_RIFF);
}
