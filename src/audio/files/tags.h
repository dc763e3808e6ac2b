/* Titles and names in audio files. libsndfile writes those of FLAC and Opus. It would write an
 * MP3's in Latin-1, and does not write our WAV. */
#ifndef UTTER_AUDIO_TAGS_H
#define UTTER_AUDIO_TAGS_H

#include "base/buffer.h"
#include "base/output_file.h"

enum { TAG_TITLE, TAG_ARTIST, TAG_ALBUM, TAG_TRACK, TAG_COUNT };
enum { LONGEST_TAG = 255 };
enum { EDGE_BYTES = 4096 }; /* Our tags lie within this of a file's start or end. */
enum { OGG_HEADER = 27 };
enum { SECOND_PAGE = OGG_HEADER + 1 + 19 }; /* has Opus's tags, after 19 bytes of its header */

typedef struct {
    char values[TAG_COUNT][LONGEST_TAG + 1]; /* UTF-8; empty if not given */
} audio_tags;

/* From NULL, or a list of "KEY=VALUE". */
utter_status tags_read(audio_tags *tags, const char *const *assignments);

/* False if the file is not audio, or has gained other tags with no change of size. */
bool tags_of_file(const char *path, audio_tags *tags);

/* Each appends nothing if there are no tags. */
utter_status tags_as_id3(const audio_tags *tags, buffer *out);
utter_status tags_as_riff_chunk(const audio_tags *tags, buffer *out);

/* Copies a file. If `track` is not NULL, it is one of ours with a track tag of that length, which
 * the copy has in its place. */
utter_status copy_with_track(const char *from, output_file *to, const char *track);

#endif
