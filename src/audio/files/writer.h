/* What a book's recording needs of utter_writer, beyond utter.h. */
#ifndef UTTER_AUDIO_WRITER_H
#define UTTER_AUDIO_WRITER_H

#include "audio/files/encoding.h"

/* As utter_writer_open_file(), with these tags in place of the options'. All that they point to
 * must outlive the writer. */
utter_status writer_open_tagged(const char *path, uint32_t sample_rate,
                                const utter_writer_options *options, const audio_tags *tags,
                                utter_writer **out);

/* The format and the rate that the writer has chosen. */
const encoding *writer_encoding(const utter_writer *writer);

utter_status writer_write_silence(utter_writer *writer, size_t frames);

/* As utter_writer_finish(), but leaves the file, which stays the writer's, uncommitted. */
utter_status writer_end(utter_writer *writer, output_file **file);

/* Copies a WAV, FLAC, MP3, Opus or M4A file that a writer made, with other tags and the same sound.
 */
utter_status audio_copy_with_tags(const char *from, utter_format format, const audio_tags *tags,
                                  output_file *to);

#endif
