/* Kokoro's side of a request. */
#ifndef UTTER_KOKORO_SPEECH_H
#define UTTER_KOKORO_SPEECH_H

#include "models/kokoro/voices.h"

enum { KOKORO_NOISE_SCALE = SPEECH_SETTING_COUNT };

typedef struct {
    speech_model shared; /* first, so that the two pointers convert */
    kokoro_network network;
    kokoro_voices *voices;
} kokoro;

extern const synthesis KOKORO_SYNTHESIS;

utter_status kokoro_phonemise(const speech_model *model, const speech_request *r, const char *text,
                              buffer *symbols);
utter_status kokoro_hash_voice(const speech_model *model, const speech_request *r, uint64_t *hash);

#endif
