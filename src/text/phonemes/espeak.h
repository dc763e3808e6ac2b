/* espeak-ng, which runs in other processes because some texts crash it. Any thread may call these,
 * and no text waits for another. docs/architecture.md has the reasons for this shape. */
#ifndef UTTER_PHONEMES_ESPEAK_H
#define UTTER_PHONEMES_ESPEAK_H

#include "base/channel.h"
#include "text/phonemes/espeak_protocol.h"

/* Starts the program, unless it runs, and does not wait for it. */
void espeak_prepare(void);

utter_status espeak_check_voice(const char *voice);

/* Reads the passages of one text, in a process that has read no other. Set the first two fields. */
typedef struct {
    const char *voice;
    uint32_t flags; /* ESPEAK_TIED, ESPEAK_RUNS_ON */
    channel process;
    unsigned generation; /* of the program from which that process came */
    buffer clauses;
    size_t taken; /* bytes of them */
} espeak_reader;

typedef struct {
    const char *ipa; /* valid UTF-8, until the next passage */
    size_t end; /* in the passage: one code point past the white space that follows; 0 if last */
} espeak_clause;

/* A passage on which espeak-ng crashes or hangs fails with UTTER_EUNSUPPORTED. */
utter_status espeak_read(espeak_reader *r, const buffer *passage);
bool espeak_next_clause(espeak_reader *r, espeak_clause *clause);
void espeak_reader_close(espeak_reader *r);

#endif
