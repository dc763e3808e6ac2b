/* Random numbers with no state: each is a function of a key and an index, so results do not depend
 * on the order or the grouping in which they are drawn. */
#ifndef UTTER_BASE_RANDOM_H
#define UTTER_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* One key for each use of randomness (`stage`) in each piece of a request. */
uint64_t random_key(uint64_t seed, uint64_t piece, uint64_t stage);

/* Values `first` to `first + count - 1` of the key's standard normal sequence. */
void random_normal(uint64_t key, uint64_t first, size_t count, float *values);

/* A fresh seed: not 0, and short enough to retype or to pass through JSON. */
uint64_t random_seed(void);

#endif
