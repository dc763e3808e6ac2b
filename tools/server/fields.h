/* The fields of a JSON request. One that is absent or null leaves its result as it was. */
#ifndef UTTER_SERVER_FIELDS_H
#define UTTER_SERVER_FIELDS_H

#include "server/bytes.h"

/* A parsed value takes up to 200 bytes, however short it is in the body. */
enum { MOST_JSON_VALUES = 4096 };

typedef struct {
    json_t *object; /* Texts that are read from it last as long as it does. */
    problem *problem;
    bool has_large_seed; /* of 2^63 or more */
} fields;

/* The words for a utter_markup. */
extern const utter_setting MARKUP_FIELD;

/* Frees the body. Release f->object even after a failure. */
bool fields_parse(fields *f, bytes *body, problem *p);

json_t *field(const fields *f, const char *name); /* NULL if it is absent or null */

bool field_text(const fields *f, const char *name, const char **text);
bool field_flag(const fields *f, const char *name, bool *flag);
bool field_number(const fields *f, const char *name, double min, double max, double *number);
bool field_count(const fields *f, const char *name, uint32_t min, uint32_t max, uint32_t *count);
bool field_markup(const fields *f, uint64_t *markup);
bool field_seed(const fields *f, uint64_t *seed, bool *is_given);

bool field_set_text(const fields *f, const char *name, const char *text);

/* A seed in digits, negative only if the request's was. */
typedef struct {
    char text[24];
} seed_digits;
seed_digits seed_text(const fields *f, uint64_t seed);

/* A string, or an array of at most `most`. `texts` has room for those, and ends with NULL. */
bool field_texts(const fields *f, const char *name, size_t most, const char **texts);

enum { MOST_SETTINGS = 64 };

typedef struct {
    const char *list[MOST_SETTINGS + 1]; /* as the library takes them */
    char text[MOST_SETTINGS][96];
    size_t count;
} settings;

/* Of two with one name, the later counts. */
void settings_add(settings *s, const char *format, ...) PRINTF_AT(2);

/* Adds every field that has the name of one of the family's settings. */
bool field_settings(const fields *f, const char *family, settings *s);

#endif
