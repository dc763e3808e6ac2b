#include "audio/files/tags.h"

#include <string.h>
#include <strings.h>

#include "base/input_file.h"

enum { ID3_HEADER = 10, ID3_UTF8 = 3, OGG_CHECKSUM = 22 };

static const struct {
    const char *key, *id3, *riff;
} names[TAG_COUNT] = {
    { "title=", "TIT2", "INAM" },
    { "artist=", "TPE1", "IART" },
    { "album=", "TALB", "IPRD" },
    { "track=", "TRCK", "ITRK" },
};

utter_status tags_read(audio_tags *tags, const char *const *assignments)
{
    for (; assignments && *assignments; assignments++) {
        int tag = 0;
        while (tag < TAG_COUNT &&
               strncmp(*assignments, names[tag].key, strlen(names[tag].key)) != 0)
            tag++;
        const char *value = tag < TAG_COUNT ? *assignments + strlen(names[tag].key) : NULL;
        if (!value || strlen(value) > LONGEST_TAG)
            return fail(UTTER_EINVAL,
                        "\"%.40s\" is not a tag; give title=, artist=, album= or track=, with at "
                        "most %d bytes",
                        *assignments, LONGEST_TAG);
        memcpy(tags->values[tag], value, strlen(value) + 1);
    }
    return UTTER_OK;
}

/* ID3's sizes have seven bits in each byte. */
static void put_id3_size(char *at, size_t size)
{
    for (int i = 0; i < 4; i++)
        at[i] = (char)(size >> 7 * (3 - i) & 0x7F);
}

static void put_little_endian(char *at, size_t value)
{
    for (int i = 0; i < 4; i++)
        at[i] = (char)(value >> 8 * i);
}

utter_status tags_as_id3(const audio_tags *tags, buffer *out)
{
    const size_t start = out->size;
    for (int tag = 0; tag < TAG_COUNT; tag++) {
        const size_t size = strlen(tags->values[tag]);
        if (size == 0) continue;
        if (out->size == start)
            TRY(buffer_append(out, (char[ID3_HEADER]){ 'I', 'D', '3', 4 }, ID3_HEADER));
        char frame[ID3_HEADER + 1] = { [ID3_HEADER] = ID3_UTF8 };
        memcpy(frame, names[tag].id3, 4);
        put_id3_size(frame + 4, size + 1);
        TRY(buffer_append(out, frame, sizeof frame));
        TRY(buffer_append(out, tags->values[tag], size));
        put_id3_size(out->data + start + 6, out->size - start - ID3_HEADER);
    }
    return UTTER_OK;
}

utter_status tags_as_riff_chunk(const audio_tags *tags, buffer *out)
{
    const size_t start = out->size;
    for (int tag = 0; tag < TAG_COUNT; tag++) {
        const size_t size = strlen(tags->values[tag]) + 1;
        if (size == 1) continue;
        if (out->size == start) TRY(buffer_printf(out, "LISTsizeINFO"));
        TRY(buffer_printf(out, "%ssize", names[tag].riff));
        put_little_endian(out->data + out->size - 4, size);
        TRY(buffer_append(out, tags->values[tag], size));
        TRY(buffer_append(out, "", size % 2));
        put_little_endian(out->data + start + 4, out->size - start - 8);
    }
    return UTTER_OK;
}

/* ---- Changing the track ---------------------------------------------------------------------- */

static void mend_ogg_checksum(char *bytes, size_t size)
{
    uint8_t *page = (uint8_t *)bytes + SECOND_PAGE;
    size_t length = OGG_HEADER + page[OGG_HEADER - 1];
    for (int i = 0; i < page[OGG_HEADER - 1]; i++)
        length += page[OGG_HEADER + i];
    memset(page + OGG_CHECKSUM, 0, 4);
    uint32_t sum = 0;
    for (size_t i = 0; i < length && SECOND_PAGE + i < size; i++) {
        sum ^= (uint32_t)page[i] << 24;
        for (int bit = 0; bit < 8; bit++)
            sum = sum << 1 ^ (sum >> 31 ? 0x04C11DB7 : 0);
    }
    put_little_endian((char *)page + OGG_CHECKSUM, sum);
}

/* The last place at which a key starts, since the track is the last tag and a title could be
 * anything. */
static char *find_last(char *bytes, size_t size, const char *key)
{
    for (size_t at = size - MIN(size, strlen(key)); at > 0; at--)
        if (strncasecmp(bytes + at, key, strlen(key)) == 0) return bytes + at;
    return NULL;
}

static utter_status change_track(const input_file *from, output_file *to, const char *track)
{
    static const struct {
        const char *magic, *key;
        size_t to_value;
    } formats[] = { { "R", "ITRK", 8 }, /* RIFF or RF64 */
                    { "ID3", "TRCK", ID3_HEADER + 1 },
                    { "", "tracknumber=", 12 } };
    char edge[EDGE_BYTES + 1] = "";
    TRY(input_file_peek(from, 0, edge, EDGE_BYTES));
    size_t format = 0;
    while (strncmp(edge, formats[format].magic, strlen(formats[format].magic)) != 0)
        format++;
    const bool is_ogg = strncmp(edge, "OggS", 4) == 0;
    const uint64_t offset = format == 0 ? from->size - MIN(from->size, EDGE_BYTES) : 0;
    size_t size = input_file_part(from, offset, EDGE_BYTES);
    if (format == 1)
        size = MIN(size, (size_t)(ID3_HEADER + (edge[8] & 0x7F) * 128 + (edge[9] & 0x7F)));
    TRY(input_file_read(from, offset, edge, size));

    char *value = find_last(edge, size, formats[format].key);
    if (!value || value + formats[format].to_value + strlen(track) > edge + size)
        return fail(UTTER_EFORMAT, "%s has lost its tags; delete it to have it made again",
                    from->name);
    for (size_t i = 0; track[i]; i++)
        value[formats[format].to_value + i] = track[i];
    if (is_ogg) mend_ogg_checksum(edge, size);
    return output_file_rewrite(to, offset, edge, size);
}

static utter_status copy(const input_file *from, output_file *to, const char *track)
{
    char block[1 << 14];
    for (uint64_t at = 0; at < from->size; at += sizeof block) {
        const size_t size = input_file_part(from, at, sizeof block);
        TRY(input_file_read(from, at, block, size));
        TRY(output_file_append(to, block, size));
    }
    return track ? change_track(from, to, track) : UTTER_OK;
}

utter_status copy_with_track(const char *from, output_file *to, const char *track)
{
    input_file *in;
    TRY(input_file_open(from, NULL, &in));
    const utter_status status = copy(in, to, track);
    input_file_free(in);
    return status;
}
