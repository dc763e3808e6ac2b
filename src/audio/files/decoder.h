/* Bytes to samples, at the file's own rate and with its own channels. */
#ifndef UTTER_AUDIO_DECODER_H
#define UTTER_AUDIO_DECODER_H

#include "audio/files/probe.h"
#include "base/flow.h"

typedef struct {
    uint32_t rate; /* 0 if the decoder does not recognise the file */
    uint64_t rows; /* as the file states them; 0 if it does not */
} audio_facts;

/* Fails if FFmpeg is missing, and names the file. */
utter_status ffmpeg_require_for(const input_file *file);

/* Each starts an empty chain. */
utter_status flow_from_ffmpeg(flow **chain, const input_file *file, const char *demuxer,
                              audio_facts *facts);
utter_status flow_from_sndfile(flow **chain, const input_file *file, const audio_probe *probe,
                               audio_facts *facts);
utter_status flow_from_mpeg(flow **chain, const input_file *file, uint64_t start,
                            audio_facts *facts);

#endif
