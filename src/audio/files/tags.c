#include "audio/files/tags.h"

#include <stdio.h>
#include <string.h>

enum { FRONT_COVER = 3 }; /* a picture's type, in ID3 and FLAC alike */

static const struct {
    const char *key, *id3, *riff, *vorbis;
} names[TAG_COUNT] = {
    [TAG_TITLE] = { "title=", "TIT2", "INAM", "TITLE" },
    [TAG_ARTIST] = { "artist=", "TPE1", "IART", "ARTIST" },
    [TAG_ALBUM] = { "album=", "TALB", "IPRD", "ALBUM" },
    [TAG_TRACK] = { "track=", "TRCK", "ITRK", "TRACKNUMBER" },
    [TAG_GENRE] = { NULL, "TCON", "IGNR", "GENRE" },
    [TAG_DATE] = { NULL, "TDRC", "ICRD", "DATE" },
    [TAG_PUBLISHER] = { NULL, "TPUB", NULL, "PUBLISHER" },
    [TAG_COMMENT] = { NULL, "COMM", "ICMT", "COMMENT" },
};

utter_status tags_parse(const char *const *assignments, tag_texts *texts, audio_tags *tags)
{
    for (; assignments && *assignments; assignments++) {
        int tag = 0;
        while (tag < PUBLIC_TAGS &&
               strncmp(*assignments, names[tag].key, strlen(names[tag].key)) != 0)
            tag++;
        const char *value = tag < PUBLIC_TAGS ? *assignments + strlen(names[tag].key) : NULL;
        if (!value || strlen(value) > LONGEST_TAG)
            return fail(UTTER_EINVAL,
                        "\"%.40s\" is not a tag; give title=, artist=, album= or track=, with at "
                        "most %d bytes",
                        *assignments, LONGEST_TAG);
        tags->values[tag] = memcpy(texts->values[tag], value, strlen(value) + 1);
    }
    return UTTER_OK;
}

static bool has_value(const audio_tags *tags, int tag)
{
    return tags->values[tag] && *tags->values[tag];
}

/* ---- Numbers --------------------------------------------------------------------------------- */

/* Each has four bytes. ID3's sizes are big-endian with seven bits in a byte. */
typedef enum { LITTLE, BIG, SYNCHSAFE } number_form;

static void set_number(char *at, size_t value, number_form form)
{
    const int bits = form == SYNCHSAFE ? 7 : 8;
    for (int i = 0; i < 4; i++)
        at[form == LITTLE ? i : 3 - i] = (char)(value >> bits * i & ((1U << bits) - 1));
}

static utter_status put_number(buffer *out, size_t value, number_form form)
{
    char bytes[4];
    set_number(bytes, value, form);
    return buffer_append(out, bytes, sizeof bytes);
}

static utter_status put_counted(buffer *out, const char *bytes, size_t size, number_form form)
{
    TRY(put_number(out, size, form));
    return buffer_append(out, bytes, size);
}

/* ---- ID3v2.4, with its chapter addendum ------------------------------------------------------ */

enum { ID3_UTF8 = 3, ID3_HAS_FOOTER = 0x10, TOC_ORDERED = 1, TOC_TOP = 2, MOST_TOC_ENTRIES = 255 };

/* FFmpeg takes the sizes inside a chapter for plain numbers, and the two forms agree up to 127. */
enum { LONGEST_CHAPTER_TITLE = 126 };

uint64_t id3_size(const uint8_t header[ID3_HEADER])
{
    if (memcmp(header, "ID3", 3) != 0) return 0;
    uint64_t size = 0;
    for (int i = 6; i < ID3_HEADER; i++)
        size = size << 7 | (header[i] & 0x7F);
    return ID3_HEADER + size + (header[5] & ID3_HAS_FOOTER ? ID3_HEADER : 0);
}

static utter_status start_frame(buffer *out, const char *name, size_t *start)
{
    *start = out->size;
    return buffer_printf(out, "%ssize%c%c", name, 0, 0);
}

static utter_status end_frame(buffer *out, size_t start)
{
    set_number(out->data + start + 4, out->size - start - ID3_HEADER, SYNCHSAFE);
    return UTTER_OK;
}

static utter_status put_text_frame(buffer *out, const char *name, const char *text, size_t size)
{
    size_t start;
    TRY(start_frame(out, name, &start));
    TRY(buffer_printf(out, "%c", ID3_UTF8));
    if (strcmp(name, "COMM") == 0) TRY(buffer_append(out, "XXX", 4)); /* no language or heading */
    TRY(buffer_append(out, text, size));
    return end_frame(out, start);
}

static utter_status put_cover_frame(buffer *out, const audio_tags *tags)
{
    size_t start;
    TRY(start_frame(out, "APIC", &start));
    TRY(buffer_printf(out, "%c%s%c%c%c", ID3_UTF8, tags->cover_type, 0, FRONT_COVER, 0));
    TRY(buffer_append(out, tags->cover.data, tags->cover.size));
    return end_frame(out, start);
}

static utter_status put_chapter_frame(buffer *out, const chapter_mark *chapter, size_t index)
{
    size_t start, size = strnlen(chapter->title, LONGEST_CHAPTER_TITLE);
    while (size && (chapter->title[size] & 0xC0) == 0x80)
        size--;
    TRY(start_frame(out, "CHAP", &start));
    TRY(buffer_printf(out, "ch%zu%c", index, 0));
    const uint32_t numbers[] = { chapter->start_ms, chapter->end_ms, UINT32_MAX, UINT32_MAX };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) /* The last two say "no byte offsets". */
        TRY(put_number(out, numbers[i], BIG));
    TRY(put_text_frame(out, "TIT2", chapter->title, size));
    return end_frame(out, start);
}

/* Lists the elements `child` + first, and so on. The top list has an `index` of -1. */
static utter_status put_toc_frame(buffer *out, long index, const char *child, size_t first,
                                  size_t count)
{
    size_t start;
    TRY(start_frame(out, "CTOC", &start));
    TRY(index < 0 ? buffer_printf(out, "toc") : buffer_printf(out, "toc%ld", index));
    count = MIN(count, MOST_TOC_ENTRIES);
    TRY(buffer_printf(out, "%c%c%c", 0, TOC_ORDERED | (index < 0 ? TOC_TOP : 0), (int)count));
    for (size_t i = 0; i < count; i++)
        TRY(buffer_printf(out, "%s%zu%c", child, first + i, 0));
    return end_frame(out, start);
}

static utter_status put_chapter_frames(buffer *out, const audio_tags *tags)
{
    const size_t count = tags->chapter_count, lists = DIV_UP(count, MOST_TOC_ENTRIES);
    TRY(put_toc_frame(out, -1, lists > 1 ? "toc" : "ch", 0, lists > 1 ? lists : count));
    for (size_t i = 0; lists > 1 && i < lists; i++)
        TRY(put_toc_frame(out, (long)i, "ch", i * MOST_TOC_ENTRIES, count - i * MOST_TOC_ENTRIES));
    for (size_t i = 0; i < count; i++)
        TRY(put_chapter_frame(out, &tags->chapters[i], i));
    return UTTER_OK;
}

utter_status tags_as_id3(const audio_tags *tags, buffer *out)
{
    const size_t start = out->size;
    TRY(buffer_append(out, (char[ID3_HEADER]){ 'I', 'D', '3', 4 }, ID3_HEADER));
    for (int tag = 0; tag < TAG_COUNT; tag++)
        if (has_value(tags, tag))
            TRY(put_text_frame(out, names[tag].id3, tags->values[tag], strlen(tags->values[tag])));
    if (tags->chapter_count) TRY(put_chapter_frames(out, tags));
    if (tags->cover.size) TRY(put_cover_frame(out, tags));
    const size_t size = out->size - start - ID3_HEADER;
    set_number(out->data + start + 6, size, SYNCHSAFE);
    if (size == 0) buffer_set_size(out, start);
    return UTTER_OK;
}

/* ---- RIFF ------------------------------------------------------------------------------------ */

static utter_status end_chunk(buffer *out, size_t start)
{
    const size_t size = out->size - start - 8;
    set_number(out->data + start + 4, size, LITTLE);
    return buffer_append(out, "", size % 2);
}

utter_status tags_as_riff_chunks(const audio_tags *tags, buffer *out)
{
    const size_t list = out->size;
    for (int tag = 0; tag < TAG_COUNT; tag++) {
        if (!has_value(tags, tag) || !names[tag].riff) continue;
        if (out->size == list) TRY(buffer_printf(out, "LISTsizeINFO"));
        const size_t start = out->size;
        TRY(buffer_printf(out, "%ssize%s%c", names[tag].riff, tags->values[tag], 0));
        TRY(end_chunk(out, start));
    }
    if (out->size > list) TRY(end_chunk(out, list));
    if (!tags->cover.size && !tags->chapter_count) return UTTER_OK;

    const size_t id3 = out->size;
    TRY(buffer_printf(out, "id3 size"));
    TRY(tags_as_id3(tags, out));
    return end_chunk(out, id3);
}

/* ---- Vorbis comments, for Opus (RFC 7845) and FLAC (RFC 9639) -------------------------------- */

enum { FLAC_COMMENTS = 4, FLAC_PICTURE = 6, FLAC_LAST = 0x80, MOST_FLAC_BLOCK = (1 << 24) - 1 };

static utter_status put_picture(buffer *out, const audio_tags *tags)
{
    TRY(put_number(out, FRONT_COVER, BIG));
    TRY(put_counted(out, tags->cover_type, strlen(tags->cover_type), BIG));
    TRY(buffer_append(out, (char[20]){ 0 }, 20)); /* no description, dimensions or colours */
    return put_counted(out, tags->cover.data, tags->cover.size, BIG);
}

static utter_status put_base64(buffer *out, const buffer *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes->size; at += 3) {
        const size_t count = MIN(bytes->size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(uint8_t)bytes->data[at + i] << (16 - 8 * i);
        char text[4] = { '=', '=', '=', '=' };
        for (size_t i = 0; i <= count; i++)
            text[i] = digits[group >> (18 - 6 * i) & 63];
        TRY(buffer_append(out, text, sizeof text));
    }
    return UTTER_OK;
}

static utter_status put_comment(buffer *out, const char *key, const char *value)
{
    TRY(put_number(out, strlen(key) + 1 + strlen(value), LITTLE));
    return buffer_printf(out, "%s=%s", key, value);
}

static utter_status put_chapter_comments(buffer *out, const chapter_mark *chapter, size_t index)
{
    char key[40], time[24];
    const unsigned ms = chapter->start_ms;
    snprintf(key, sizeof key, "CHAPTER%03zu", index);
    snprintf(time, sizeof time, "%02u:%02u:%02u.%03u", ms / 3600000, ms / 60000 % 60,
             ms / 1000 % 60, ms % 1000);
    TRY(put_comment(out, key, time));
    snprintf(key, sizeof key, "CHAPTER%03zuNAME", index);
    return put_comment(out, key, chapter->title);
}

/* `picture` is in base64, or NULL. */
static utter_status put_comments(buffer *out, const audio_tags *tags, const char *picture)
{
    size_t count = 2 * tags->chapter_count + (picture != NULL);
    for (int tag = 0; tag < TAG_COUNT; tag++)
        count += has_value(tags, tag);
    TRY(put_counted(out, "utter", strlen("utter"), LITTLE)); /* the vendor */
    TRY(put_number(out, count, LITTLE));
    for (int tag = 0; tag < TAG_COUNT; tag++)
        if (has_value(tags, tag)) TRY(put_comment(out, names[tag].vorbis, tags->values[tag]));
    for (size_t i = 0; i < tags->chapter_count; i++)
        TRY(put_chapter_comments(out, &tags->chapters[i], i));
    return picture ? put_comment(out, "METADATA_BLOCK_PICTURE", picture) : UTTER_OK;
}

utter_status tags_as_opus_packet(const audio_tags *tags, buffer *out)
{
    buffer picture = { 0 }, text = { 0 };
    utter_status status = buffer_printf(out, "OpusTags");
    if (status == UTTER_OK && tags->cover.size) status = put_picture(&picture, tags);
    if (status == UTTER_OK) status = put_base64(&text, &picture);
    if (status == UTTER_OK) status = put_comments(out, tags, text.data);
    buffer_free(&picture);
    buffer_free(&text);
    return status;
}

static utter_status put_flac_block(buffer *out, const audio_tags *tags, size_t type, bool is_last)
{
    const size_t start = out->size;
    TRY(put_number(out, 0, BIG));
    TRY(type == FLAC_PICTURE ? put_picture(out, tags) : put_comments(out, tags, NULL));
    const size_t size = out->size - start - 4;
    if (size > MOST_FLAC_BLOCK)
        return fail(UTTER_ELIMIT, "the tags pass FLAC's limit of 16 MiB; write another format");
    set_number(out->data + start, (type | (is_last ? FLAC_LAST : 0)) << 24 | size, BIG);
    return UTTER_OK;
}

utter_status tags_as_flac_blocks(const audio_tags *tags, buffer *out)
{
    TRY(put_flac_block(out, tags, FLAC_COMMENTS, !tags->cover.size));
    return tags->cover.size ? put_flac_block(out, tags, FLAC_PICTURE, true) : UTTER_OK;
}
