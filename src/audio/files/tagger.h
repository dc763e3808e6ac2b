/* Passes the bytes of a FLAC, MP3 or Opus file on to an encoding's destination, with the encoding's
 * tags in place of those at the file's start. The sound is not touched. */
#ifndef UTTER_AUDIO_TAGGER_H
#define UTTER_AUDIO_TAGGER_H

#include <ogg/ogg.h>

#include "audio/files/encoding.h"

/* Starts zeroed but for its encoding, which must outlive it. */
typedef struct {
    encoding *encoding;
    bool is_past_head;
    buffer head;                 /* FLAC and MP3: the first bytes, until the old tags have ended */
    uint64_t old_head, new_head; /* their sizes */
    ogg_sync_state sync;         /* Opus */
    uint32_t serial, pages;
} tagger;

utter_status tagger_append(tagger *t, const void *bytes, size_t size);

/* Replaces earlier bytes, by their place in the input. Not for streams. */
utter_status tagger_rewrite(tagger *t, uint64_t offset, const void *bytes, size_t size);

void tagger_free(tagger *t);

#endif
