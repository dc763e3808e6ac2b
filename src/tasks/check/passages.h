/* What a voice says in its check, in its own language. */
#ifndef UTTER_CHECK_PASSAGES_H
#define UTTER_CHECK_PASSAGES_H

#include "base/common.h"

typedef struct {
    const char *language; /* Whisper's code; NULL if Whisper cannot spell the language */
    const char *text;     /* as Whisper would write it */
    const char *spoken;   /* as a voice needs it, if that differs */
} passage;

/* For a locale such as "pt_BR". An unknown locale, which is "" or NULL, counts as English. */
const passage *passage_for(const char *locale);

static inline const char *spoken_form(const passage *p)
{
    return p->spoken ? p->spoken : p->text;
}

#endif
