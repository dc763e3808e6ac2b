/* From one window's audio to its tokens, by the rules of Radford et al. 2022, section 4.5. */
#ifndef UTTER_WHISPER_DECODING_H
#define UTTER_WHISPER_DECODING_H

#include "generate/sampler.h"
#include "models/whisper/network.h"

enum {
    WHISPER_TEMPERATURE,
    WHISPER_TEMPERATURE_STEP,
    WHISPER_MOST_COMPRESSION,
    WHISPER_LEAST_LOGPROB,
    WHISPER_MOST_NO_SPEECH,
    WHISPER_USES_PREVIOUS_TEXT,
};

enum { MOST_TASK_TOKENS = 3 };

/* One request's decoder. It may not move. */
typedef struct {
    generation generation; /* first, so that the two pointers convert */
    generator generator;
    const whisper *model;
    const listening_request *request;
    sampler *sampler; /* NULL at the temperature 0 */
    uint64_t key;     /* of the sampler's draws */
    buffer scratch;

    /* The results of whisper_decode(). */
    int language;
    buffer tokens; /* int32_t: text and timestamps, without the end token */
    double log_probability, temperature, compression_ratio, no_speech_probability;
    bool is_speech;
} window_decoder;

void window_decoder_init(window_decoder *d, const whisper *m, const listening_request *request);
void window_decoder_free(window_decoder *d);

/* `audio` is from whisper_encode(), and `previous` holds the int32_t tokens of earlier text. The
 * language may be LANGUAGE_UNKNOWN. `window` keeps the draws of different windows apart. */
utter_status whisper_decode(window_decoder *d, const float *audio, const buffer *previous,
                            int language, uint64_t window);

/* Writes the tokens that start a transcript in d->language, and returns their number. */
int whisper_task_tokens(const window_decoder *d, int32_t ids[MOST_TASK_TOKENS]);

/* Appends the bytes of the tokens that are text. */
utter_status whisper_append_text(const whisper *m, const int32_t *ids, size_t count, buffer *text);

/* Sets to -INFINITY the logit of each token that may not follow these. */
void whisper_ban_tokens(const whisper_config *c, const int32_t *ids, int count, float *logits);

#endif
