#include "audio/files/probe.h"

#include <string.h>

#include "audio/files/tags.h"

enum { FILE_HEADER = 12, CHUNK_HEADER = 8 };
enum { WAVE_MP3 = 0x55, MOST_CHUNKS = 4096, MOST_BOXES = 64, RF64_SIZE_AT = 20, HEAD_BYTES = 28 };
enum { OGG_FLAGS_AT = 5, OGG_STARTS_STREAM = 2, OGG_HEADER = 27, OGG_MOST_SEGMENTS = 255 };
enum { SDS_HEADER = 21, SDS_PACKET = 127 };
#define SDS_MAGIC "\xF0\x7E"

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

/* WAV and AIFF: a header with the size of the whole, then chunks of even length. */
static utter_status probe_chunks(const input_file *file, const uint8_t *header, audio_probe *probe)
{
    const bool big_endian = is_tag(header, "RIFX") || is_tag(header, "FORM");
    const uint64_t stated_end = probe->start + CHUNK_HEADER + size_at(header + 4, big_endian);
    uint64_t at = probe->start + FILE_HEADER;
    bool holds_mp3 = false;

    for (int i = 0; i < MOST_CHUNKS && at + CHUNK_HEADER <= file->size; i++) {
        uint8_t chunk[CHUNK_HEADER + 2];
        TRY(input_file_peek(file, at, chunk, sizeof chunk));
        const uint64_t size = size_at(chunk + 4, big_endian);
        at += CHUNK_HEADER;
        if (is_tag(chunk, "fmt ")) holds_mp3 = chunk[CHUNK_HEADER + big_endian] == WAVE_MP3;
        if (!is_tag(chunk, is_tag(header, "FORM") ? "SSND" : "data")) {
            at += ROUND_UP(size, 2);
            continue;
        }
        const bool overruns = at + size > file->size;
        const bool is_blank = (size == 0 || size >= LEAST_BLANK_SIZE) && stated_end != file->size;
        if (overruns && !is_blank && stated_end > file->size) return input_file_cut_short(file);
        if (holds_mp3)
            *probe = (audio_probe){ .start = at, .is_mpeg = true };
        else if (is_blank && !big_endian)
            probe->blank_size_at = at - 4;
        break;
    }
    return UTTER_OK;
}

/* libsndfile stops without a word at a page that is cut, and at the end of the first stream. */
static utter_status check_ogg_pages(const input_file *file, uint64_t at)
{
    bool is_under_way = false;
    while (at < file->size) {
        uint8_t page[OGG_HEADER + OGG_MOST_SEGMENTS];
        TRY(input_file_peek(file, at, page, sizeof page));
        if (!is_tag(page, "OggS")) break; /* a closing tag */
        const bool starts_stream = page[OGG_FLAGS_AT] & OGG_STARTS_STREAM;
        if (starts_stream && is_under_way)
            return fail(UTTER_EFORMAT, "%s is several Ogg streams in a row; save it again as one",
                        file->name);
        is_under_way = !starts_stream;
        at += OGG_HEADER;
        for (int i = 0; i < page[OGG_HEADER - 1]; i++)
            at += 1 + page[OGG_HEADER + i];
    }
    return at > file->size ? input_file_cut_short(file) : UTTER_OK;
}

/* In a MIDI sample dump, libsndfile prints a line for each packet that starts wrongly. */
static utter_status check_sds_packets(const input_file *file, uint64_t at)
{
    at += SDS_HEADER;
    do {
        uint8_t packet[SDS_PACKET];
        TRY(input_file_read(file, at, packet, sizeof packet));
        if (!is_tag(packet, SDS_MAGIC))
            return fail(UTTER_EFORMAT, "%s is damaged; copy or save it again", file->name);
        at += SDS_PACKET;
    } while (at < file->size);
    return UTTER_OK;
}

/* MP4 is a tree of boxes, each with its size and then its type. A track's description names the
 * scheme of a protected track in place of its codec. */
static utter_status check_boxes(const input_file *file, uint64_t at, uint64_t end, size_t depth)
{
    static const char *const path[] = { "moov", "trak", "mdia", "minf", "stbl", "stsd" };
    for (int i = 0; i < (depth ? MOST_BOXES : MOST_CHUNKS) && at + CHUNK_HEADER <= end; i++) {
        uint8_t box[24];
        TRY(input_file_peek(file, at, box, sizeof box));
        uint64_t size = size_at(box, true);
        if (size == 1) size = size_at(box + 8, true) << 32 | size_at(box + 12, true);
        const bool is_on_path = is_tag(box + 4, path[depth]);
        if (size > end - at && depth == 0 && (is_on_path || is_tag(box + 4, "mdat")))
            return input_file_cut_short(file);
        if (size < CHUNK_HEADER || size > end - at) break; /* the rest of the file, or a trailer */
        if (is_on_path && depth + 1 < COUNT_OF(path))
            TRY(check_boxes(file, at + CHUNK_HEADER, at + size, depth + 1));
        else if (is_on_path &&
                 (is_tag(box + 20, "enca") || is_tag(box + 20, "drms") || is_tag(box + 20, "aavd")))
            return fail(UTTER_EFORMAT, "%s is encrypted (DRM); give a recording that is not",
                        file->name);
        at += size;
    }
    return UTTER_OK;
}

utter_status probe_format(const input_file *file, audio_probe *probe)
{
    *probe = (audio_probe){ 0 };
    uint8_t header[ID3_HEADER];
    do {
        TRY(input_file_peek(file, probe->start, header, sizeof header));
        probe->start += id3_size(header);
    } while (id3_size(header));

    /* Eleven set bits start an MPEG frame. With a layer of 0 it is AAC. */
    probe->is_mpeg = header[0] == 0xFF && header[1] >= 0xE0 && header[1] & 0x06;
    if (header[0] == 0xFF && (header[1] & 0xF6) == 0xF0) probe->demuxer = "aac";
    if (is_tag(header + 4, "ftyp")) probe->demuxer = "mov";
    if (is_tag(header, "\x1A\x45\xDF\xA3")) probe->demuxer = "matroska";
    return UTTER_OK;
}

utter_status probe_audio(const input_file *file, audio_probe *probe)
{
    uint8_t header[HEAD_BYTES];
    TRY(probe_format(file, probe));
    TRY(input_file_peek(file, probe->start, header, sizeof header));
    const bool is_blank_rf64 = is_tag(header, "RF64") &&
                               !memcmp(header + RF64_SIZE_AT, &(uint64_t){ 0 }, sizeof(uint64_t));
    if (is_tag(header + 4, "ftyp")) return check_boxes(file, probe->start, file->size, 0);
    if (is_tag(header, "RIFF") || is_tag(header, "RIFX") || is_tag(header, "FORM") || is_blank_rf64)
        return probe_chunks(file, header, probe);
    if (is_tag(header, "OggS")) return check_ogg_pages(file, probe->start);
    return is_tag(header, SDS_MAGIC) ? check_sds_packets(file, probe->start) : UTTER_OK;
}
