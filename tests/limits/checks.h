/* Tries a limit from both sides. */
#ifndef UTTER_TESTS_LIMITS_CHECKS_H
#define UTTER_TESTS_LIMITS_CHECKS_H

#include <string.h>

#include "stress/speakers.h"
#include "support/codec_damage.h"

/* The attempt passes at the limit. Just above, it is refused with these words and a remedy. */
#define assert_limit(attempt, limit, status, words)                                                \
    (assert_ok(attempt(limit)), assert_fails(attempt((limit) + 1), status, words),                 \
     require(strstr(utter_last_error(), "; ")))

/* Lets the process take only so much more address space; 0 lifts the cap. False where there can be
 * none: a sanitizer reserves terabytes, and only Linux tells what is in use. */
bool cap_memory(int mebibytes);

/* `start`, then `unit` as often as it fits, then spaces and `end`: `size` bytes in all. It lasts
 * until the next call. */
const char *text_of_size(const char *start, const char *unit, const char *end, size_t size);

/* Parses a document, and reads none of its words. */
utter_status take_document(utter_markup markup, const char *text);

/* Opens a book of one chapter, with changes as in book_members(). */
utter_status open_book(const char *const *changes);

/* A safetensors file whose data is a hole. Returns its path. */
const char *save_header(const char *file, const char *json, int64_t data_bytes);

/* Copies the tensors that have BEFORE0AFTER in their names, until there are so many layers. */
tensor_set with_layers(tensor_set all, const char *before, const char *after, int count);

utter_status open_codec_of(const family *f, tensor_set all);

/* For an attempt that must fail later anyway: any refusal without these words counts as a pass. */
utter_status passed_unless(const char *words, utter_status status);

#endif
