#include "audio/files/tagger.h"

#include <string.h>

#include "audio/files/encoder.h"

static utter_status send_on(tagger *t, const void *bytes, size_t size)
{
    return size ? destination_append(&t->encoding->to, bytes, size) : UTTER_OK;
}

static utter_status refuse_damage(void)
{
    return fail(UTTER_EFORMAT,
                "an audio file to be tagged is damaged; delete it and make it again");
}

/* ---- FLAC and MP3 ---------------------------------------------------------------------------- */

enum { FLAC_MAGIC = 4, FLAC_BLOCK_HEADER = 4, FLAC_STREAMINFO_END = 42, FLAC_LAST = 0x80 };

/* Where the sound starts. That is past the bytes so far until they hold all of the old tags. */
static uint64_t find_sound(utter_format format, const uint8_t *bytes, size_t size)
{
    if (format == UTTER_FORMAT_MP3) return size < ID3_HEADER ? UINT64_MAX : id3_size(bytes);
    for (size_t at = FLAC_MAGIC; at + FLAC_BLOCK_HEADER <= size;) {
        const uint8_t *block = bytes + at;
        at += FLAC_BLOCK_HEADER + (size_t)(block[1] << 16 | block[2] << 8 | block[3]);
        if (block[0] & FLAC_LAST) return MAX(at, FLAC_STREAMINFO_END);
    }
    return UINT64_MAX;
}

static utter_status build_head(const tagger *t, buffer *head)
{
    if (t->encoding->format == UTTER_FORMAT_MP3) return tags_as_id3(&t->encoding->tags, head);
    TRY(buffer_append(head, t->head.data, FLAC_STREAMINFO_END));
    head->data[FLAC_MAGIC] = 0; /* no longer the last block */
    return tags_as_flac_blocks(&t->encoding->tags, head);
}

static utter_status append_to_head(tagger *t, const void *bytes, size_t size)
{
    TRY(buffer_append(&t->head, bytes, size));
    t->old_head = find_sound(t->encoding->format, (const uint8_t *)t->head.data, t->head.size);
    if (t->old_head > t->head.size) return UTTER_OK;

    buffer head = { 0 };
    utter_status status = build_head(t, &head);
    if (status == UTTER_OK) status = send_on(t, head.data, head.size);
    if (status == UTTER_OK)
        status = send_on(t, t->head.data + t->old_head, t->head.size - (size_t)t->old_head);
    t->new_head = head.size;
    t->is_past_head = true;
    buffer_free(&head);
    buffer_free(&t->head);
    return status;
}

utter_status tagger_rewrite(tagger *t, uint64_t offset, const void *bytes, size_t size)
{
    if (offset >= t->old_head) offset += t->new_head - t->old_head;
    return output_file_rewrite(t->encoding->to.file, offset, bytes, size);
}

/* ---- Opus in Ogg ----------------------------------------------------------------------------- */

enum { OGG_SERIAL_AT = 14, OGG_SEQUENCE_AT = 18 }; /* in a page's header; RFC 3533, section 6 */

static utter_status send_page(tagger *t, ogg_page *page)
{
    for (int i = 0; i < 4; i++) {
        page->header[OGG_SERIAL_AT + i] = (uint8_t)(t->serial >> 8 * i);
        page->header[OGG_SEQUENCE_AT + i] = (uint8_t)(t->pages >> 8 * i);
    }
    t->pages++;
    ogg_page_checksum_set(page);
    TRY(send_on(t, page->header, (size_t)page->header_len));
    return send_on(t, page->body, (size_t)page->body_len);
}

/* Each of the two header packets ends its page. */
static utter_status send_header(tagger *t, ogg_stream_state *stream, void *bytes, size_t size)
{
    if (ogg_stream_packetin(stream, &(ogg_packet){ .packet = bytes, .bytes = (long)size }) != 0)
        return fail_memory();
    for (ogg_page page; ogg_stream_flush_fill(stream, &page, UINT16_MAX);)
        TRY(send_page(t, &page));
    return UTTER_OK;
}

static utter_status send_headers(tagger *t, const ogg_page *first)
{
    t->serial = (uint32_t)(t->encoding->seed ^ t->encoding->seed >> 32);
    if (!t->encoding->seed) t->serial = (uint32_t)ogg_page_serialno(first);
    ogg_stream_state stream;
    if (ogg_stream_init(&stream, 0) != 0) return fail_memory();
    buffer tags = { 0 };
    utter_status status = tags_as_opus_packet(&t->encoding->tags, &tags);
    if (status == UTTER_OK) status = send_header(t, &stream, first->body, (size_t)first->body_len);
    if (status == UTTER_OK) status = send_header(t, &stream, tags.data, tags.size);
    buffer_free(&tags);
    ogg_stream_clear(&stream);
    return status;
}

static utter_status append_to_ogg(tagger *t, const void *bytes, size_t size)
{
    char *room = ogg_sync_buffer(&t->sync, (long)size);
    if (!room) return fail_memory();
    memcpy(room, bytes, size);
    ogg_sync_wrote(&t->sync, (long)size);
    ogg_page page;
    for (int result; (result = ogg_sync_pageout(&t->sync, &page));) {
        if (result < 0) return refuse_damage();
        if (t->is_past_head)
            TRY(send_page(t, &page));
        else if (t->pages == 0)
            TRY(send_headers(t, &page));
        else /* a page of the old tags */
            t->is_past_head = ogg_page_packets(&page) > 0;
    }
    return UTTER_OK;
}

/* ---- Any format ------------------------------------------------------------------------------ */

utter_status tagger_append(tagger *t, const void *bytes, size_t size)
{
    if (size == 0) return UTTER_OK;
    if (t->encoding->format == UTTER_FORMAT_OPUS) return append_to_ogg(t, bytes, size);
    return t->is_past_head ? send_on(t, bytes, size) : append_to_head(t, bytes, size);
}

void tagger_free(tagger *t)
{
    buffer_free(&t->head);
    ogg_sync_clear(&t->sync);
}

static utter_status tagger_sink(void *t, const void *bytes, size_t size)
{
    return tagger_append(t, bytes, size);
}

utter_status compressed_copy(encoding *e, const input_file *from)
{
    tagger t = { .encoding = e };
    utter_status status = input_file_pour(from, 0, from->size, tagger_sink, &t);
    if (status == UTTER_OK && !t.is_past_head) status = refuse_damage();
    tagger_free(&t);
    return status;
}
