/* What a family that turns speech into words provides. tasks/listen calls it. */
#ifndef UTTER_FAMILY_LISTENING_H
#define UTTER_FAMILY_LISTENING_H

#include "family/family.h"

/* The start of every listening family's own model struct, which is read-only once open. */
typedef struct listening_model {
    uint32_t sample_rate;
    const char *const *languages; /* ends with NULL */
    bool translates;
    type_set types;
} listening_model;

enum { LANGUAGE_UNKNOWN = -1 };

typedef struct {
    int language;       /* an index of the model's languages, or LANGUAGE_UNKNOWN */
    const char *prompt; /* may be NULL; valid during begin() only */
    bool translates, times_words;
    uint64_t seed;
    setting_values settings;
    const atomic_bool *cancel;
} listening_request;

/* Times are in samples from the start of the sound. */
typedef struct {
    uint64_t start, end;
    size_t offset, bytes; /* in its segment's text */
} heard_word;

typedef struct {
    utter_segment facts;        /* without its pointers */
    buffer text, tokens, words; /* UTF-8, int32_t and heard_word */
} heard_segment;

typedef struct {
    buffer segments;   /* of heard_segment; the caller takes them after each hear() */
    uint64_t position; /* samples that are done with */
    int language;      /* the request's, until the model has detected one */
    bool is_over;
} transcript;

typedef struct listening_state listening_state; /* of one request; each family has its own */

typedef struct listening_family {
    utter_status (*open)(const model_source *from, listening_model **out);
    void (*close)(listening_model *model);

    utter_status (*begin)(const listening_model *model, const listening_request *request,
                          listening_state **out);
    /* Reads the next stretch of mono sound at the model's rate, and appends its segments, of which
     * there may be none. If the sound gives UTTER_NEED_AUDIO, so does this, and may be repeated. */
    utter_status (*hear)(listening_state *state, flow *sound, transcript *out);
    void (*end)(listening_state *state);
} listening_family;

#endif
