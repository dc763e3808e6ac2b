/* From a message of the server's to the SSML that the library speaks. */
#ifndef UTTER_SPEECHD_MESSAGE_H
#define UTTER_SPEECHD_MESSAGE_H

#include "symbols.h"

/* A text is SSML, and a key is a name such as "control_kp-enter". */
typedef enum { MESSAGE_TEXT, MESSAGE_CHARACTER, MESSAGE_KEY, MESSAGE_ICON } message_kind;

typedef struct {
    char *name;
    size_t offset; /* in the SSML */
} index_mark;

typedef struct {
    message_kind kind;
    const char *text;
    const speech_settings *settings;
    const symbol_table *symbols;
    bool drops_tags; /* for SSML that the library refuses */
} message_source;

typedef struct {
    char *ssml;
    size_t size;
    index_mark *marks; /* in order */
    size_t mark_count;
    bool is_capital; /* It is one capital letter. */
} message;

void message_make(message *m, const message_source *source);
void message_free(message *m);

#endif
