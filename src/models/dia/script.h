/* Gathers sentences into pieces of the length that Dia speaks well. The cuts depend on the text and
 * the limits alone, never on how the text arrived.
 *
 * Tokens are bytes of UTF-8, with "[S1]" as 1 and "[S2]" as 2. */
#ifndef UTTER_DIA_SCRIPT_H
#define UTTER_DIA_SCRIPT_H

#include "text/sentences/sentences.h"

enum { BYTES_PER_SECOND = 15, SHORTEST_PIECE = 5 * BYTES_PER_SECOND, LONGEST_PIECE = 260 };
enum { PIECE_EXTRAS = 5 }; /* tokens around a piece: a tag at each end, and spaces */

/* A bit for each tag, which is its token. */
typedef unsigned speaker_set;
enum { ALL_SPEAKERS = 1 | 2 };

/* Appends a text's tokens, with no other change. */
utter_status dia_tokens(const char *text, buffer *tokens);

/* Replaces `tokens` with those of a whole text, cleaned and with a first tag. */
utter_status dia_prose_tokens(const char *text, buffer *tokens);

/* Those whose tags are followed by any text. */
speaker_set dia_speakers(const buffer *tokens);

/* Those who say at least so many bytes, apart from spaces and cues such as "(laughs)". */
speaker_set dia_speakers_saying(const buffer *tokens, size_t least);

char dia_last_tag(const buffer *tokens);

/* Starts zeroed. */
typedef struct {
    buffer tokens; /* that are in no piece yet */
    buffer gaps;   /* a text_gap before each */
    char speaker;  /* of the first of them; 0 at the start */
    size_t reach;  /* of the last sentence */
} dia_script;

void dia_script_free(dia_script *s);

/* Replaces `piece` with the next, which starts with a tag and has at most `longest` other tokens.
 * It is empty if the splitter must have more text first, or at the end. A piece with one of the
 * speakers in `brief` is kept short. */
utter_status dia_script_next(dia_script *s, splitter *text, size_t longest, speaker_set brief,
                             buffer *piece, text_gap *gap);

/* That of the last piece, as in text_piece. */
size_t dia_script_reach(const dia_script *s);

#endif
