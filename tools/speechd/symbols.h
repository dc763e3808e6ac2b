/* The names of punctuation and other signs, from speech-dispatcher's dictionaries. */
#ifndef UTTER_SPEECHD_SYMBOLS_H
#define UTTER_SPEECHD_SYMBOLS_H

#include <unicode/uchar.h>

#include "module.h"

typedef struct {
    UChar32 character;
    char name[128];
    symbol_level level;
    bool is_kept; /* The sign stays after its name, for its pause. */
} symbol;

/* Starts zeroed. */
typedef struct {
    char language[NAME_BYTES];
    symbol *items;
    size_t count;
} symbol_table;

/* Reads the English names, and over them those of a language such as "pt_BR", unless the table has
 * those already. */
void symbols_load(symbol_table *t, const char *folder, const char *language);
void symbols_free(symbol_table *t);

symbol *symbols_find(const symbol_table *t, UChar32 c); /* NULL if it has no name */

/* The level for "none", "some", "most" or "all"; LEVEL_CHARACTER for any other word. */
symbol_level symbol_level_named(const char *name);

#endif
