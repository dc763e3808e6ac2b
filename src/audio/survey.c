#include "audio/survey.h"

#include <string.h>

enum { ID3_HEADER = 10, ID3_HAS_FOOTER = 0x10, FILE_HEADER = 12, CHUNK_HEADER = 8 };
enum { WAVE_MP3 = 0x55, MOST_CHUNKS = 4096 };

/* A program that writes to a pipe cannot know the size, and puts 0 or one from here up. */
enum { LEAST_BLANK_SIZE = 0x7F000000 };

static bool is_tag(const uint8_t *bytes, const char *tag)
{
    return memcmp(bytes, tag, strlen(tag)) == 0;
}

static uint64_t size_at(const uint8_t *bytes, bool big_endian)
{
    uint64_t size = 0;
    for (int i = 0; i < 4; i++)
        size = size << 8 | bytes[big_endian ? i : 3 - i];
    return size;
}

static uint64_t id3_size(const uint8_t header[ID3_HEADER])
{
    uint64_t size = 0;
    for (int i = 6; i < ID3_HEADER; i++)
        size = size << 7 | (header[i] & 0x7F);
    return ID3_HEADER + size + (header[5] & ID3_HAS_FOOTER ? ID3_HEADER : 0);
}

/* WAV and AIFF: a header with the size of the whole, then chunks of even length. */
static utter_status survey_chunks(const input_file *file, const uint8_t header[FILE_HEADER],
                                  audio_survey *survey)
{
    const bool is_wav = is_tag(header + 8, "WAVE"), big_endian = !is_tag(header, "RIFF");
    const uint64_t stated_end = survey->start + CHUNK_HEADER + size_at(header + 4, big_endian);
    uint64_t at = survey->start + FILE_HEADER;
    bool holds_mp3 = false;

    for (int i = 0; i < MOST_CHUNKS && at + CHUNK_HEADER <= file->size; i++) {
        uint8_t chunk[CHUNK_HEADER + 2];
        TRY(input_file_peek(file, at, chunk, sizeof chunk));
        const uint64_t size = size_at(chunk + 4, big_endian);
        at += CHUNK_HEADER;
        if (is_tag(chunk, "fmt ")) holds_mp3 = chunk[CHUNK_HEADER + big_endian] == WAVE_MP3;
        if (!is_tag(chunk, is_wav ? "data" : "SSND")) {
            at += ROUND_UP(size, 2);
            continue;
        }
        const bool overruns = at + size > file->size;
        const bool is_blank = (size == 0 || size >= LEAST_BLANK_SIZE) && stated_end != file->size;
        if (overruns && !is_blank && stated_end > file->size) return input_file_cut_short(file);
        if (holds_mp3)
            *survey = (audio_survey){ .start = at, .is_mpeg = true };
        else if (is_wav && is_blank)
            survey->blank_size_at = at - 4;
        break;
    }
    return UTTER_OK;
}

utter_status survey_audio(const input_file *file, audio_survey *survey)
{
    *survey = (audio_survey){ 0 };
    uint8_t header[FILE_HEADER];
    for (;; survey->start += id3_size(header)) {
        TRY(input_file_peek(file, survey->start, header, sizeof header));
        if (!is_tag(header, "ID3")) break;
    }
    if (is_tag(header, "RIFF") || is_tag(header, "RIFX") || is_tag(header, "FORM"))
        return survey_chunks(file, header, survey);

    /* Eleven set bits start a frame. With a layer of 0 it is AAC. */
    survey->is_mpeg = header[0] == 0xFF && header[1] >= 0xE0 && header[1] & 0x06;
    return UTTER_OK;
}
