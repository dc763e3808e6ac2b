/* The audio formats: their extensions, and the rates and samples that each can hold. */
#ifndef UTTER_AUDIO_FORMAT_H
#define UTTER_AUDIO_FORMAT_H

#include "audio/encoder.h"

enum { LOWEST_RATE = 8000, HIGHEST_RATE = 192000 };

/* Settles the format, sample format, channels and rate of an encoding whose destination is set. The
 * path is
 * "" for a sink. */
utter_status format_choose(encoding *e, const char *path, uint32_t input_rate,
                           const utter_writer_options *options);

bool format_is_compressed(utter_format format);
const char *format_extension(utter_format format); /* such as ".wav" */

/* Fails in a build without UTTER_AUDIO_FILES, saying that it cannot `verb` the `object`. */
utter_status audio_files_require(const char *verb, const char *object);

#endif
