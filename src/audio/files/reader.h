/* Audio files as flows. */
#ifndef UTTER_AUDIO_READER_H
#define UTTER_AUDIO_READER_H

#include "audio/files/tags.h"
#include "base/flow.h"
#include "base/input_file.h"

/* Starts a chain with the samples of an M4A, AAC or WebM file or of any that libsndfile reads,
 * whatever its name, passed through flow_resample(). The file must outlive the chain.
 * *expected_rows is for showing progress, and is 0 if the file does not tell.
 *
 * No samples give UTTER_EEMPTY. What is not audio, is damaged or encrypted, is shorter than its
 * header says or holds NaN or infinity gives UTTER_EFORMAT. Either may come from this call or from
 * a read. */
utter_status flow_from_audio(flow **chain, const input_file *file, uint32_t rate, int channels,
                             uint64_t *expected_rows);

/* Fails if the file needs FFmpeg and that is missing. *is_audio tells whether the file starts as a
 * common audio format does. Nothing is decoded. */
utter_status audio_check_readable(const input_file *file, bool *is_audio);

/* False if the file is not audio, or has gained other tags with no change of size. */
bool tags_of_file(const char *path, tag_texts *tags);

#endif
