/* A family's settings. One row of its table has a setting's name, range, default and help:
 *
 *     { "top_k", WHOLE(0, 1 << 16), DEFAULT(50, "choose among this many codes") }
 *
 * A model's files may replace a default, and a request may give a value of its own. */
#ifndef UTTER_FAMILY_SETTINGS_H
#define UTTER_FAMILY_SETTINGS_H

#include <math.h>
#include <stdbool.h>

#include "base/buffer.h"

enum { MAX_SETTINGS = 32 };

/* The range. The value of a choice is the index of its word. */
#define NUMBER(least, most) .min = (least), .max = (most)
#define WHOLE(least, most) NUMBER(least, most), .whole = true
#define CHOICE(count, words) WHOLE(0, (count)-1), .choices = (words)

/* The default and the help. `value` is a literal, or a macro for one. A choice's default is its
 * first word. VARYING is for a default that depends on the rest of the request. */
#define DEFAULT(value, text) .default_value = (value), .help = text DEFAULT_TEXT(value)
#define DEFAULT_WORD(word, text) .default_value = 0, .help = text DEFAULT_OPENING " " word ")"
#define VARYING(rule, text) .default_value = NAN, .help = text DEFAULT_OPENING ": " rule ")"
#define DEFAULT_TEXT(value) DEFAULT_OPENING " " #value ")"
#define DEFAULT_OPENING " (default"

typedef struct {
    double at[MAX_SETTINGS]; /* by the family's table */
    uint32_t given;          /* a bit for each value that is not a default */
} setting_values;

static inline void setting_give(setting_values *values, int index, double value)
{
    values->at[index] = value;
    values->given |= 1u << index;
}

static inline bool setting_is_given(const setting_values *values, int index)
{
    return values->given >> index & 1;
}

/* For a setting whose default depends on the request. */
static inline double setting_or(const setting_values *values, int index, double fallback)
{
    return setting_is_given(values, index) ? values->at[index] : fallback;
}

/* Fills `values` from a list of "KEY=VALUE", and the other settings from the defaults that a
 * model's files give, or else from the table. `model_defaults` and `assignments` may be NULL. */
utter_status settings_read(setting_values *values, const char *family, const utter_setting *table,
                           const setting_values *model_defaults, const char *const *assignments);

/* A family's table with one model's defaults, for utter_model_setting_at(). */
typedef struct {
    utter_setting rows[MAX_SETTINGS + 1]; /* ends with a NULL name */
    char *help[MAX_SETTINGS];             /* of each row whose default was replaced */
} model_settings;

/* `model_defaults` may be NULL. The caller frees `out` in any case. */
utter_status model_settings_init(model_settings *out, const utter_setting *table,
                                 const setting_values *model_defaults);
void model_settings_free(model_settings *settings);

#endif
