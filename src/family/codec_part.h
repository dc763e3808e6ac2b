/* A codec as a part of a speech model: it turns recordings into codes, and codes into sound. */
#ifndef UTTER_FAMILY_CODEC_PART_H
#define UTTER_FAMILY_CODEC_PART_H

#include "family/family.h"

typedef struct {
    const char *owner, *name; /* for messages, as in "Dia's codec" */
    int part;
    const family *kinds[3]; /* the codecs that fit, usual first; ends with NULL */
    step_set steps;
} codec_role;

/* Starts zeroed. */
typedef struct {
    const family *family;
    codec *codec;
    backend *backend;
    int codebooks;    /* in use */
    const char *path; /* of the codec's weights; valid while the owner opens */
} codec_part;

/* Opens the role's part, or else the codec inside `file`, which is the owner's. Checks that the
 * codec is mono and has `codebooks` codebooks of `entries` entries. A converted file gets all of
 * the codec's steps. Call codec_part_close() in any case. */
utter_status codec_part_open(codec_part *c, const model_source *from, const weight_file *file,
                             const codec_role *role, int codebooks, int entries);
void codec_part_close(codec_part *c);

/* Sets a voice's codes. */
utter_status codec_part_encode(const codec_part *c, const float *samples, size_t count,
                               utter_voice *voice);

/* Whether a voice, which may have come from a file, could be this codec's. */
utter_status codec_part_check(const codec_part *c, const utter_voice *voice, size_t most_frames);

codec_request codec_part_request(const codec_part *c, const speech_request *request);

/* Turns a chain of codes into a chain of samples, none of them NaN. The request must outlive the
 * chain. */
utter_status codec_part_decode(const codec_part *c, const codec_request *request, flow **chain);

#endif
