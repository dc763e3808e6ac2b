/* What config.json, generation_config.json and the tokenizer say of a Whisper model. */
#ifndef UTTER_WHISPER_CONFIG_H
#define UTTER_WHISPER_CONFIG_H

#include "family/family.h"
#include "nn/transformer.h"

enum {
    MOST_LANGUAGES = 128,
    LANGUAGE_BYTES = 8,
    MOST_SUPPRESSED = 1024,
    MOST_ALIGNMENT_HEADS = 512
};

/* Ids below `end` are text. The languages follow `start`, and the timestamps come last, one for
 * each position of the encoder and one for its end. */
typedef struct {
    int32_t end, start, translate, transcribe, previous, no_speech, no_timestamps, first_time;
} special_tokens;

typedef struct {
    int32_t ids[MOST_SUPPRESSED];
    int count;
} token_list;

/* A head of cross-attention that follows the sound as the words go by. */
typedef struct {
    int layer, head;
} alignment_head;

typedef struct {
    transformer_shape encoder, decoder;
    int bands, vocabulary;
    int audio_positions, text_positions; /* 1,500 and 448 in all published models */
    int latest_first_time;               /* in positions */
    bool is_multilingual;

    special_tokens tokens;
    token_list suppressed, suppressed_first;
    alignment_head alignment_heads[MOST_ALIGNMENT_HEADS]; /* in order of layer */
    int alignment_head_count;
    char language_codes[MOST_LANGUAGES][LANGUAGE_BYTES];
    const char *languages[MOST_LANGUAGES + 1]; /* ends with NULL */
    int language_count;
} whisper_config;

/* `c` starts zeroed, and may not move afterwards. */
utter_status whisper_config_read(whisper_config *c, const model_source *from, const bpe *tokenizer);

#endif
