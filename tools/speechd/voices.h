/* The voices on offer, the choice among them, and the models that stay loaded. */
#ifndef UTTER_SPEECHD_VOICES_H
#define UTTER_SPEECHD_VOICES_H

#include "config.h"

/* A model's default voice goes by the model's name, and any other by "MODEL:VOICE". */
typedef struct {
    char name[NAME_BYTES], own_name[NAME_BYTES]; /* The second is the library's, or "". */
    char language[NAME_BYTES];                   /* such as "en_US" */
    size_t model;                                /* an index */
} voice;

typedef struct {
    config_value source;
    utter_model *loaded; /* may be NULL */
    uint64_t last_use;
} voice_model;

/* Starts zeroed. */
typedef struct {
    const config *config;
    voice_model *models;
    size_t model_count;
    voice *voices; /* The first is the default. */
    size_t voice_count;
    bool is_expanded;
    uint64_t uses;
} voice_list;

/* Loads the models of the configuration, and lists the downloaded ones of Piper and Kokoro. */
void voices_open(voice_list *l, const config *c);
void voices_close(voice_list *l);

/* Adds each model's other voices, for which it has to load the model. */
void voices_expand(voice_list *l);

/* There must be a voice. If none suits, it is the default, since a screen reader must speak. */
voice voices_choose(voice_list *l, const speech_settings *settings);

/* NULL if it cannot be loaded. It lasts until the next call. */
const utter_model *voices_load(voice_list *l, size_t model);

/* Each of Kokoro's voices is a file, which may not have been downloaded. NULL is the default. */
bool voice_is_at_hand(const utter_model *model, const char *name);

/* 2 for the same locale in any spelling, 1 for the same language, or else 0. */
int language_likeness(const char *a, const char *b);

#endif
