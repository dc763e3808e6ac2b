/* Tags, a cover and chapter marks, in the forms that audio files hold. libsndfile has no covers or
 * chapters, and would write an MP3's text in Latin-1. */
#ifndef UTTER_AUDIO_TAGS_H
#define UTTER_AUDIO_TAGS_H

#include "base/buffer.h"

enum { TAG_TITLE, TAG_ARTIST, TAG_ALBUM, TAG_TRACK, PUBLIC_TAGS }; /* those that utter.h offers */
enum { TAG_GENRE = PUBLIC_TAGS, TAG_DATE, TAG_PUBLISHER, TAG_COMMENT, TAG_COUNT };
enum { LONGEST_TAG = 255 };           /* bytes, of the public ones */
enum { MOST_COVER_BYTES = 15 << 20 }; /* A FLAC block has under 16 MiB. */

typedef struct {
    const char *title;
    uint32_t start_ms, end_ms;
} chapter_mark;

/* Owns nothing. Each part may be zero. */
typedef struct {
    const char *values[TAG_COUNT]; /* UTF-8 */
    byte_string cover;
    const char *cover_type; /* "image/jpeg" or "image/png" */
    const chapter_mark *chapters;
    size_t chapter_count;
} audio_tags;

typedef struct {
    char values[PUBLIC_TAGS][LONGEST_TAG + 1];
} tag_texts;

/* Reads NULL or a list of "KEY=VALUE" into `texts`, and points the tags at those. */
utter_status tags_parse(const char *const *assignments, tag_texts *texts, audio_tags *tags);

/* Each appends to `out`. The first two append nothing if there are no tags. */
utter_status tags_as_id3(const audio_tags *tags, buffer *out);
utter_status tags_as_riff_chunks(const audio_tags *tags, buffer *out);
utter_status tags_as_opus_packet(const audio_tags *tags, buffer *out);
utter_status tags_as_flac_blocks(const audio_tags *tags, buffer *out); /* the file's last ones */

enum { ID3_HEADER = 10 };

/* The bytes of the whole ID3 tag that starts with this header; 0 if it starts none. */
uint64_t id3_size(const uint8_t header[ID3_HEADER]);

#endif
