/* Audio files as flows. */
#ifndef UTTER_AUDIO_READER_H
#define UTTER_AUDIO_READER_H

#include "base/flow.h"
#include "base/input_file.h"

/* Starts a chain with the samples of any file that libsndfile reads, whatever its name, passed
 * through flow_resample(). The file must outlive the chain. *expected_rows is for showing progress,
 * and is 0 if the file does not tell.
 *
 * No samples give UTTER_EEMPTY. What is not audio, is damaged, is shorter than its header says (in
 * WAV, AIFF, FLAC, Ogg or MP3) or holds NaN or infinity gives UTTER_EFORMAT. Either may come from
 * this call or from a read. */
utter_status flow_from_audio(flow **chain, const input_file *file, uint32_t rate, int channels,
                             uint64_t *expected_rows);

#endif
