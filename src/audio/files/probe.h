/* What must be known of an audio file before a decoder sees it. */
#ifndef UTTER_AUDIO_PROBE_H
#define UTTER_AUDIO_PROBE_H

#include "base/input_file.h"

typedef struct {
    uint64_t start; /* past any ID3 tags, and for MPEG in a WAV file past its header too */
    bool is_mpeg;
    uint64_t blank_size_at; /* of the "data" size of a WAV file that runs to its end; else 0 */
} audio_probe;

/* Fails for faults that libsndfile would pass over, or would print. */
utter_status probe_audio(const input_file *file, audio_probe *probe);

#endif
