/* One run of the network, from ids to samples, in steps that tests can come between. */
#ifndef UTTER_KOKORO_UTTERANCE_H
#define UTTER_KOKORO_UTTERANCE_H

#include "graph/runner.h"
#include "models/kokoro/network.h"

/* Memory grows with the frames of a run, so they are limited: this is 205 s. */
enum { KOKORO_MOST_FRAMES = 8192 };

typedef struct {
    const kokoro_network *network;
    runner *text, *prosody, *sound;
    const float *style;

    int ids;
    int32_t durations[KOKORO_MOST_IDS]; /* in frames */
    size_t frames;
    buffer encoded[TEXT_OUTPUTS], repeated;
    buffer curves;  /* [2 frames][pitch, energy] */
    buffer signal;  /* of the source: [600 frames] */
    buffer source;  /* its spectra */
    buffer spectra; /* of the sound */
    buffer samples; /* [600 frames] */
    size_t metered; /* bytes that work_take_memory() has granted for those */
} kokoro_utterance;

/* Free it in any case. */
utter_status kokoro_utterance_init(kokoro_utterance *u, const kokoro_network *network,
                                   const atomic_bool *cancel);
void kokoro_utterance_free(kokoro_utterance *u);

/* Finds the durations and the curves. The style must last until the piece has been generated. The
 * pace divides the whole length: without most of the opening silence, if the caller `trims` that.
 */
utter_status kokoro_plan(kokoro_utterance *u, const int32_t *ids, int count, const float *style,
                         float pace, bool trims);
utter_status kokoro_make_source(kokoro_utterance *u, uint64_t key, float noise_scale);
utter_status kokoro_generate(kokoro_utterance *u);

/* Frees all but the durations and the samples. A run takes 15 MB for each second of its sound. */
void kokoro_utterance_trim(kokoro_utterance *u);

/* Counts the silent frames before the first symbol's sound. */
int kokoro_silent_frames(const kokoro_utterance *u);

#endif
