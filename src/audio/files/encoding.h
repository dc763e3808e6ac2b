/* What a writer makes: the format, with the rates and samples that it can hold, and where the bytes
 * go. */
#ifndef UTTER_AUDIO_ENCODING_H
#define UTTER_AUDIO_ENCODING_H

#include "audio/files/tags.h"
#include "base/output_file.h"

enum { LOWEST_RATE = 8000, HIGHEST_RATE = 192000, MOST_OUTPUT_CHANNELS = 2 };

/* A file, or the caller's sink. */
typedef struct {
    output_file *file; /* or NULL, and then: */
    utter_sink_fn sink;
    void *user;
    uint64_t size; /* bytes so far */
} destination;

/* A stream cannot take back what it has sent. */
bool destination_is_stream(const destination *to);

utter_status destination_append(destination *to, const void *bytes, size_t size);

typedef struct {
    destination to;
    utter_format format;
    utter_sample_format sample_format;
    uint32_t rate, channels;
    audio_tags tags;
    uint64_t seed; /* as in utter_writer_options */
} encoding;

/* Settles the format, sample format, channels and rate of an encoding whose destination is set. The
 * path is "" for a sink. */
utter_status format_choose(encoding *e, const char *path, uint32_t input_rate,
                           const utter_writer_options *options);

bool format_is_compressed(utter_format format);
bool format_needs_ffmpeg(utter_format format);
const char *format_extension(utter_format format); /* such as ".wav" */

/* Whether a name ends as a recording's usually does. */
bool has_recording_extension(const char *name);

/* Fails in a build without UTTER_AUDIO_FILES, saying that it cannot `verb` the `object`. */
utter_status audio_files_require(const char *verb, const char *object);

#endif
