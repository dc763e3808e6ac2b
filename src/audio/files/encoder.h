/* Samples to bytes. WAV and raw PCM are written here, since libsndfile cannot send WAV down a
 * pipe; the compressed formats are libsndfile's. */
#ifndef UTTER_AUDIO_ENCODER_H
#define UTTER_AUDIO_ENCODER_H

#include <math.h>

#include "audio/files/encoding.h"

enum { ENCODER_BLOCK = 4096 };

/* Each takes whole frames, `count` samples in all and at most ENCODER_BLOCK, and sends nothing
 * before the first. */
utter_status pcm_write(encoding *e, const float *samples, size_t count);

/* A WAV file of more bytes than `longest_riff` becomes RF64. */
#define LONGEST_RIFF (UINT32_MAX - 1)
utter_status pcm_finish(encoding *e, uint64_t longest_riff);

typedef struct compressor compressor;

/* The encoding must outlive the compressor. Free *out even on failure. */
utter_status compressor_open(encoding *e, compressor **out);
utter_status compressor_write(compressor *c, const float *samples, size_t count);
utter_status compressor_finish(compressor *c);

/* Accepts NULL, and sends nothing. */
void compressor_free(compressor *c);

static inline int16_t sample_to_s16(float sample)
{
    const float scaled = sample * 32768;
    return (int16_t)lrintf(scaled > 32767 ? 32767 : scaled > -32768 ? scaled : -32768);
}

#endif
