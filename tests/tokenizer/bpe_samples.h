/* What the tokenizer's tests share. tests/reference/bpe_samples.py draws the same strings. */
#ifndef UTTER_TESTS_BPE_SAMPLES_H
#define UTTER_TESTS_BPE_SAMPLES_H

#include "support/support.h"

#include "tokenizer/bpe.h"

#define TINY_TOKENIZER TESTS_DIR "/data/neox/tokenizer.json"

enum { SAMPLE_SEED = 5, SAMPLES_PER_DIGEST = 10 };

/* A digest starts as DIGEST_START, and takes -1 after each sample's numbers. */
#define DIGEST_START 0x811C9DC5u
uint32_t digest_add(uint32_t digest, int32_t number);
bool digest_equals(uint32_t digest, float stored);

/* Encodes 10,000 strings, and compares with the tokenizers package's "tiny" or "pythia". */
void compare_with_package(const bpe *b, const char *name);

/* Frees the tokenizer, and returns the one that its lists give. */
bpe *through_lists(bpe *b, size_t least_count);

/* With special tokens allowed, the text gives these ids, as in "66 0 67". */
void assert_ids(const bpe *b, const char *text, const char *ids);

/* The ids' bytes, end to end, for the caller to free. */
buffer bytes_of(const bpe *b, buffer ids);

#endif
