/* Samples to bytes. WAV and raw PCM are written here, since libsndfile cannot send WAV down a
 * pipe. FLAC and MP3 are libsndfile's, Opus is libopus's, and AAC is FFmpeg's. */
#ifndef UTTER_AUDIO_ENCODER_H
#define UTTER_AUDIO_ENCODER_H

#include <math.h>

#include "audio/files/encoding.h"
#include "base/input_file.h"

enum { ENCODER_BLOCK = 4096 };

/* Each write takes whole frames, `count` samples in all and at most ENCODER_BLOCK. Nothing is sent
 * before the first. */
utter_status pcm_write(encoding *e, const float *samples, size_t count);

/* A WAV file of more bytes than `longest_riff` becomes RF64. */
#define LONGEST_RIFF (UINT32_MAX - 1)
utter_status pcm_finish(encoding *e, uint64_t longest_riff);

/* The start of each kind's own struct. */
typedef struct compressor compressor;
struct compressor {
    utter_status (*write)(compressor *c, const float *samples, size_t count);
    utter_status (*finish)(compressor *c); /* after at least one write */
    void (*free)(compressor *c);           /* sends nothing */
};

/* The encoding must outlive the compressor. Free *out, if it is set, even on failure. */
utter_status sndfile_compressor_open(encoding *e, compressor **out);
utter_status opus_compressor_open(encoding *e, compressor **out);
utter_status ffmpeg_compressor_open(encoding *e, compressor **out);

/* Wraps a compressor in one that runs it on another thread. A failure then comes from a later call.
 * Not for a stream, whose bytes are due by the end of each write. */
utter_status compressor_move_to_thread(compressor **inner);

/* Each gives an encoding the sound of a file that a writer made in the same format. */
utter_status wav_copy(encoding *e, const input_file *from);
utter_status m4a_copy(encoding *e, const input_file *from);
utter_status compressed_copy(encoding *e, const input_file *from); /* FLAC, MP3 and Opus */

static inline int16_t sample_to_s16(float sample)
{
    const float scaled = sample * 32768;
    return (int16_t)lrintf(scaled > 32767 ? 32767 : scaled > -32768 ? scaled : -32768);
}

#endif
