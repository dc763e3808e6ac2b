/* What a recording needs to know of readers and streams, beyond utter.h. */
#ifndef UTTER_API_READER_H
#define UTTER_API_READER_H

#include "api/model.h"

/* Reads a whole text, and mixes into *hash all that decides its sound. *length is in the units of
 * stream_reach(). With no checksum of the model, the hash is that of version 1 of a manifest. */
utter_status fingerprint_speech(const utter_model *model, const utter_speak_options *options,
                                const uint64_t *model_checksum, byte_string text, uint64_t *hash,
                                uint64_t *length);

/* How much of its spoken text a stream has begun to say. */
uint64_t stream_reach(const utter_stream *stream);

#endif
