/* GGUF files as llama.cpp's converters wrote them, from a Hugging Face folder. */
#ifndef UTTER_TESTS_NEOX_FOREIGN_H
#define UTTER_TESTS_NEOX_FOREIGN_H

#include <stdbool.h>

/* Zeroed, it is the first converter's: version 2, the maker's interleaved rows, and raw bytes for
 * tokens, with no types and without the runs of spaces. */
typedef struct {
    const char *architecture; /* NULL is "gptneox". */
    const char *key, *value;  /* a string to add */
    bool grouped;
} foreign_form;

/* Each call replaces the file of the last. */
const char *foreign_gguf(const char *folder, foreign_form form);

#endif
