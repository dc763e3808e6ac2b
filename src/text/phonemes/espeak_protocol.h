/* What espeak.c and the program in espeak_program.c say to each other, over base/channel.h.
 *
 *   Dialling      gives a           which takes        and answers
 *   the program   voice process     a voice's name     a utter_status and its message
 *   a voice       reader process    flags, a passage   UTTER_OK and the clauses; and so on
 *
 * A clause is a clause_end, then its IPA and a zero byte. */
#ifndef UTTER_PHONEMES_ESPEAK_PROTOCOL_H
#define UTTER_PHONEMES_ESPEAK_PROTOCOL_H

#include <stdint.h>

enum {
    ESPEAK_TIED = 1,    /* "^" stands between the letters of one sound, as in "t^ʃ". */
    ESPEAK_RUNS_ON = 2, /* The last passage may colour this one, which saves time. */
};

/* A process that takes longer ends itself. A passage needs about a millisecond. */
enum { ESPEAK_STARTING_SECONDS = 20, ESPEAK_READING_SECONDS = 3 };

enum { ESPEAK_VOICE_BYTES = 40 };

/* Bytes of the passage that have been read after a clause; 0 after the last. */
typedef uint32_t clause_end;

#endif
