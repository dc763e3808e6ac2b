/* Whisper's encoder and decoder, from mel frames and tokens to logits. */
#ifndef UTTER_WHISPER_NETWORK_H
#define UTTER_WHISPER_NETWORK_H

#include "family/listening.h"
#include "generate/scheduler.h"
#include "models/whisper/config.h"

enum { FRAMES_PER_POSITION = 2 };

/* An open Whisper, as the files of its folder share it. */
typedef struct {
    listening_model shared; /* first, so that the two pointers convert */
    whisper_config config;
    bpe *tokenizer;
    weight_file *file;
    matrix embeddings, text_positions, audio_positions;

    graph *stem;
    transformer encoder;
    decoder decoder;
    scheduler *scheduler;

    /* For the times of words. Each graph has an output for each alignment head. */
    transformer queries; /* the decoder again, on the same weights */
    graph *keys;         /* from the encoder's output */
} whisper;

/* The model has its config. Call whisper_network_free() in any case. */
utter_status whisper_network_load(whisper *m, const model_source *from);
void whisper_network_free(whisper *m);

/* From mel [2 P][bands] to the floats [P][width] of `audio`, for the P audio positions. */
utter_status whisper_encode(const whisper *m, const float *mel, const atomic_bool *cancel,
                            buffer *audio);

/* Adds rows of the decoder's input. */
utter_status whisper_add_tokens(const whisper *m, branch *b, const int32_t *ids, int count);

#endif
