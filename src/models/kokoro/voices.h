/* A voice is a style for each length of text. */
#ifndef UTTER_KOKORO_VOICES_H
#define UTTER_KOKORO_VOICES_H

#include "family/family.h"
#include "models/kokoro/network.h"

#define KOKORO_REPO "onnx-community/Kokoro-82M-v1.0-ONNX"

enum { KOKORO_VOICE_COUNT = 41, KOKORO_MOST_SYMBOLS = KOKORO_MOST_IDS - 2 };

extern const char *const KOKORO_VOICES[KOKORO_VOICE_COUNT]; /* The first is the default. */

typedef struct {
    float styles[KOKORO_MOST_SYMBOLS][KOKORO_STYLE]; /* for 1 symbol, 2 symbols, ... */
} kokoro_voice;

/* The named voices of one model. A name's file is sought in a folder "voices" beside the model's
 * file or its folder, and then on the hub. It is read once, so a voice stays the same while the
 * model is open. Threads may share them. */
typedef struct kokoro_voices kokoro_voices;

kokoro_voices *kokoro_voices_new(const char *model_path); /* NULL when out of memory */
void kokoro_voices_free(kokoro_voices *voices);           /* Accepts NULL. */

/* Reads a mix such as "af_heart:2,af_bella". Paths count only if the request allows them. */
utter_status kokoro_voice_mix(kokoro_voice *voice, const char *mix, const speech_model *model,
                              kokoro_voices *voices, const speech_request *request);

/* The speech_family's list_voice_files(). */
utter_status kokoro_list_voice_files(const char *main_file, const char *mix, buffer *paths);

/* The language of a mix's first voice. */
int kokoro_language_of(const char *mix);

/* That language's letter, as the "b" of "bf_emma"; 0 for a name of another form. */
char kokoro_letter_of(const char *mix);

utter_status kokoro_pull_voices(const hub_options *options);

#endif
