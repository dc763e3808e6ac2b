/* What a recording needs to know of readers and streams, beyond utter.h. */
#ifndef UTTER_SPEECH_READER_H
#define UTTER_SPEECH_READER_H

#include "load/model.h"

/* Reads a whole text, and mixes into *hash all that decides its sound. *length is in the units of
 * stream_reach(). The model's hash, and the version, are those of a book's manifest. */
utter_status fingerprint_speech(const utter_model *model, const utter_speak_options *options,
                                uint64_t model_hash, bool as_version_1, byte_string text,
                                uint64_t *hash, uint64_t *length);

/* How much of its spoken text a stream has begun to say. */
uint64_t stream_reach(const utter_stream *stream);

#endif
