/* utter.conf, which docs/desktop.md describes. */
#ifndef UTTER_SPEECHD_CONFIG_H
#define UTTER_SPEECHD_CONFIG_H

#include "module.h"

enum { PATH_BYTES = 1024 };

typedef struct {
    char text[PATH_BYTES];
} config_value;

/* The voice for a language and one of SSIP's types, such as "male1". */
typedef struct {
    config_value language, type, name;
} voice_choice;

typedef struct {
    config_value *models;
    size_t model_count;
    voice_choice *choices;
    size_t choice_count;
    config_value lexicon, symbol_folder, icon_folder;
} config;

/* With no such file, or a NULL path, it gives the defaults. A wrong line is logged and skipped. */
void config_read(config *c, const char *path);
void config_free(config *c);

#endif
