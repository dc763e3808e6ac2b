/* All that a model gives for a text. */
#ifndef UTTER_TESTS_SPOKEN_H
#define UTTER_TESTS_SPOKEN_H

#include "cli/codec_models.h"

#define KEPT(...) ((const char *)keep_until_exit(string_printf(__VA_ARGS__)))
#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define SPEAKING(...) ((utter_speak_options){ .size = sizeof(utter_speak_options), __VA_ARGS__ })

/* Lasts until the program exits. */
typedef struct {
    rows samples, codes;  /* There may be no codes. */
    const char *warnings; /* a line for each */
} spoken;

/* Gives the text, and takes the sound, in parts of these sizes. */
spoken speak_in_parts(const utter_model *model, const char *text, utter_speak_options options,
                      size_t write_size, size_t read_size);
spoken speak_whole(const utter_model *model, const char *text, utter_speak_options options);

int count_of_words(const char *text, const char *words);

#endif
