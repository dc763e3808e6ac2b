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

utter_status kokoro_begin(const speech_model *model, const speech_request *request,
                          speech_state **out);
utter_status kokoro_say(speech_state *s, text_piece *piece);
utter_status kokoro_read(speech_state *s, float *samples, size_t wanted, size_t *count);
utter_stream_facts kokoro_report(const speech_state *s);
void kokoro_end(speech_state *s);
utter_status kokoro_hash_voice(const speech_model *model, const speech_request *r, uint64_t *hash);

#endif
