/* Chooses between the two readings of an English word such as "close", by a linear model over its
 * neighbours. tests/reference/learn_homographs.py learns the weights. */
#ifndef UTTER_PHONEMES_HOMOGRAPHS_H
#define UTTER_PHONEMES_HOMOGRAPHS_H

#include "text/phonemes/words.h"

/* Words of one kind share weights, so a rare verb is known by what surrounds the common ones. In
 * the first three kinds the verb is the second reading. */
typedef enum { NOUN_VERB, ADJECTIVE_VERB, PLURAL_VERB, BY_MEANING } homograph_kind;

typedef struct {
    const char *spelling;
    homograph_kind kind;
    const char *sounds[2];
} homograph;

extern const homograph HOMOGRAPHS[];
extern const size_t HOMOGRAPH_COUNT;

/* NULL if the word has one reading. */
const homograph *homograph_find(const word *w);

/* The reading, 0 or 1, of words[at], which is that homograph. */
int homograph_choose(const homograph *h, const word *words, size_t count, size_t at);

/* What the model sees, as hashes. The low two bits of each are its feature_scope. */
typedef enum { SCOPE_SHARED, SCOPE_WORD, SCOPE_TOPIC } feature_scope;
enum { MOST_FEATURES = 112 };
typedef struct {
    uint32_t at[MOST_FEATURES];
    size_t count;
} feature_list;

feature_list homograph_features(const homograph *h, const word *words, size_t count, size_t at);

#endif
