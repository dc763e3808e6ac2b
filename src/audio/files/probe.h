/* What must be known of an audio file before a decoder sees it. */
#ifndef UTTER_AUDIO_PROBE_H
#define UTTER_AUDIO_PROBE_H

#include "base/input_file.h"

typedef struct {
    uint64_t start; /* past any ID3 tags, and for MPEG in a WAV file past its header too */
    bool is_mpeg;
    const char *demuxer;    /* FFmpeg's name for the format, if the file needs FFmpeg */
    uint64_t blank_size_at; /* of the "data" size of a WAV file that runs to its end; else 0 */
} audio_probe;

/* Looks at the first bytes alone. */
utter_status probe_format(const input_file *file, audio_probe *probe);

/* Also fails for faults that a decoder would pass over, print, or give no plain cause for. */
utter_status probe_audio(const input_file *file, audio_probe *probe);

#endif
