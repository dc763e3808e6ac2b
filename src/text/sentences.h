/* Cuts text into sentences as it arrives. The cuts depend on the text alone, never on how it was
 * divided among writes. */
#ifndef UTTER_TEXT_SENTENCES_H
#define UTTER_TEXT_SENTENCES_H

#include "base/buffer.h"

typedef enum {
    SPLIT_PROSE, /* cleaned, unwrapped and cut at sentences; an over-long one at clauses or words */
    SPLIT_LINES, /* a piece a line, for phonemes; an over-long line is cut at words */
    SPLIT_NONE,  /* one piece, unchanged but for a BOM, line ends and white space at its ends */
} split_mode;

/* What came between a piece and the one before it, from weakest to strongest. */
typedef enum { GAP_START, GAP_WORD, GAP_CLAUSE, GAP_SENTENCE, GAP_PARAGRAPH, GAP_SECTION } text_gap;

typedef struct {
    const char *text; /* valid UTF-8 until the next call; NULL if no piece is ready */
    text_gap gap;
} text_piece;

typedef struct splitter splitter;

/* locale is such as "en_US", or "" if unknown. A piece has at most max_length code points;
 * SPLIT_NONE refuses more with UTTER_ELIMIT, in the write that passes the limit. */
utter_status splitter_new(split_mode mode, const char *locale, size_t max_length, splitter **out);
void splitter_free(splitter *s); /* Accepts NULL. */

/* Refuses what is not UTF-8 with UTTER_EFORMAT, naming the line. */
utter_status splitter_write(splitter *s, const char *bytes, size_t size);

/* Marks the end of the text. Fails with UTTER_EEMPTY if it was empty or only white space. */
utter_status splitter_end(splitter *s);

bool splitter_has_ended(const splitter *s);

/* Takes the next complete piece. Text with nothing to pronounce ("?!", "* * *") gives no piece.
 * Fails with UTTER_ELIMIT on phonemes between "[[" and "]]" that no piece can hold. */
utter_status splitter_next(splitter *s, text_piece *piece);

#endif
