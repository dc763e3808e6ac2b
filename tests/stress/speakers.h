/* A tiny model of each family that speaks, with a request for each of its ways to make sound. */
#ifndef UTTER_TESTS_STRESS_SPEAKERS_H
#define UTTER_TESTS_STRESS_SPEAKERS_H

#include "documents/reading.h"
#include "support/tensor_set.h"

typedef enum {
    PIPER,
    KOKORO,
    DIA,
    VALLE,
    VALLE_DEMASKING,
    TORTOISE,
    TORTOISE_DIFFUSING,
    SPEAKERS
} speaker_id;

typedef struct {
    const char *name, *path;
    const char *parts[3], *settings[5]; /* The settings make a piece last a few frames. */
} speaker;

/* Its files are written at the first call. */
speaker speaker_at(speaker_id id);

/* These two allocate nothing of their own. The model has one thread, and f32 weights. */
utter_status try_open_speaker(const speaker *s, utter_model **out);

typedef struct {
    size_t count;
    uint64_t hash;
} sound_digest;

/* With the speaker's settings and a fixed seed. Fails the test on a sample that is not finite. */
utter_status try_saying(const speaker *s, const utter_model *model, const char *text,
                        utter_speak_options options, sound_digest *sound);

/* The two halves of that. */
utter_status start_saying(const speaker *s, const utter_model *model, const char *text,
                          utter_speak_options options, utter_stream **out);
utter_status digest_stream(utter_stream *stream, sound_digest *sound);

static inline bool digests_equal(sound_digest a, sound_digest b)
{
    return a.count == b.count && a.hash == b.hash;
}

#endif
