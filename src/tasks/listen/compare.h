/* Compares a text with what a recogniser heard of it.
 *
 * The two are aligned letter by letter, after numbers and signs are spelled out. So "twenty-one"
 * equals "21" and "any one" equals "anyone", and a word that is spelled another way costs little.
 */
#ifndef UTTER_LISTEN_COMPARE_H
#define UTTER_LISTEN_COMPARE_H

#include "base/buffer.h"

typedef struct {
    int32_t code_point; /* in lower case, without accents */
    float weight;       /* of an error: less in a name, and next to nothing in an aside */
    bool in_square_brackets;
} letter;

typedef struct {
    const letter *at;
    size_t count;
} letter_list;

static inline letter_list letters_in(const buffer *letters)
{
    return (letter_list){ (const letter *)letters->data, letters->size / sizeof(letter) };
}

/* Appends the letters and digits of valid UTF-8. With a locale, such as "en_US", they are those of
 * its spoken form. */
utter_status letters_append(buffer *letters, const char *text, const char *locale);

typedef struct {
    size_t letters;       /* of the text, that the comparison covers */
    double errors;        /* in letters that are missing, extra or changed */
    double worst_stretch; /* the most errors in one place, less half of its right letters */
    double worst_gap; /* the most letters in a row that are missing or extra, with none changed */
    bool is_unheard;  /* The text has words, and none were heard. */
} comparison;

/* If `is_opening`, what was heard need only be the start of what was said. Unless it is NULL,
 * `places` gets the index in `heard` of each covered letter, or of the next that was heard. */
utter_status compare_letters(letter_list said, letter_list heard, bool is_opening, comparison *out,
                             size_t *places);

utter_status compare_texts(const char *said, const char *heard, const char *locale,
                           comparison *out);

/* Whether no word is missing, repeated or invented, as far as a recogniser can tell. */
bool comparison_passes(comparison c);

#endif
