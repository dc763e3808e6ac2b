/* What the files of the speech-dispatcher module share. */
#ifndef UTTER_SPEECHD_MODULE_H
#define UTTER_SPEECHD_MODULE_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "utter.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { NAME_BYTES = 256 };

/* The levels of the symbol dictionaries. Each includes those before it. */
typedef enum { LEVEL_NONE, LEVEL_SOME, LEVEL_MOST, LEVEL_ALL, LEVEL_CHARACTER } symbol_level;

typedef enum { CAPITALS_PLAIN, CAPITALS_SPOKEN, CAPITALS_ICON } capital_style;

/* What the server sets before each message. */
typedef struct {
    int rate, pitch, volume; /* -100 to 100 */
    symbol_level punctuation;
    capital_style capitals;
    bool spells;
    char language[NAME_BYTES], voice_type[NAME_BYTES], voice_name[NAME_BYTES]; /* may be "" */
} speech_settings;

/* The server keeps stderr as the module's log. */
#define log_line(format, ...) fprintf(stderr, "sd_utter: " format "\n", __VA_ARGS__)

/* The server starts a module again once it has ended, so a lack of memory ends this one. */
static inline void *allocated(void *memory)
{
    if (memory) return memory;
    log_line("%s", "out of memory");
    exit(EXIT_FAILURE);
}

/* Adds a zeroed item to an array from malloc(), and gives its address. */
#define APPEND(items, count)                                                                       \
    ((items) = allocated(reallocarray(items, (count) + 1, sizeof *(items))),                       \
     memset(&(items)[(count)++], 0, sizeof *(items)))

#endif
