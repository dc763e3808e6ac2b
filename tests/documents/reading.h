/* What the front end makes of a text, through the public interface. */
#ifndef UTTER_TESTS_DOCUMENTS_READING_H
#define UTTER_TESTS_DOCUMENTS_READING_H

#include "cli/spoken.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Appends the sentences, with " | " between them. The text is written so many bytes at a time. */
utter_status try_reading(byte_string text, utter_speak_options options, size_t write_size,
                         buffer *words);

/* It must succeed, and come out the same a byte at a time. The result lasts. */
const char *words_of(const char *text, utter_speak_options options);

/* It must fail. */
utter_status failure_of(const char *text, utter_speak_options options);

/* A book as "Title: words / " for each chosen chapter, "(Title: why) " for each other that is left
 * out, and "!" before each warning. `chosen` may be NULL, and `flags` are UTTER_SPEAK_*. */
const char *chapters_of(const char *path, const char *chosen, uint64_t flags);

/* Copies stretches of a text over others, and puts in signs. */
void garble(uint64_t *seed, char *text, int size);

#endif
