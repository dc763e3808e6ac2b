/* One sentence, as it is written and as it is said. */
#ifndef UTTER_NORMALISE_SENTENCE_H
#define UTTER_NORMALISE_SENTENCE_H

#include "text/phonemes/timeline.h"

#define NO_PLACE SIZE_MAX

/* Starts zeroed, and may be used again. */
typedef struct {
    buffer written, origins; /* UTF-8, and an origin for each byte */
    buffer spoken;
    /* A size_t for each written byte: where its reading starts in `spoken`. NO_PLACE inside what is
     * read as a whole, such as "$3 million". */
    buffer places;
    buffer printed; /* scratch */
} sentence;

void sentence_free(sentence *s);

/* Replaces the text, of which nothing is spoken yet. */
utter_status sentence_set(sentence *s, code_points text, const origin *origins);

/* How many written bytes have been given a reading. */
static inline size_t sentence_done(const sentence *s)
{
    return s->places.size / sizeof(size_t);
}

static inline const origin *sentence_origin(const sentence *s, size_t at)
{
    return (const origin *)s->origins.data + at;
}

/* The written text up to `end` is said as it stands, or as these words. Spaces are added to keep
 * words apart, and dropped where they would be double. */
utter_status sentence_copy(sentence *s, size_t end);
utter_status sentence_replace(sentence *s, size_t end, byte_string words);

/* The whole text is said exactly as it stands. */
utter_status sentence_keep(sentence *s);

/* Replaces s->printed with some of the written text, in the spelling of the source. */
utter_status sentence_print(sentence *s, span range);

/* Lists the sentence and its words. `position` is the length of the spoken text before it. */
utter_status sentence_mark(sentence *s, size_t position, timeline *marks);

#endif
