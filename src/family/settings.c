#include "family/settings.h"

#include <stdlib.h>
#include <string.h>

/* The word of this index in "a|b|c", which ends at a bar or with the text. */
static const char *choice_at(const char *choices, int index)
{
    while (index-- > 0)
        choices = strchr(choices, '|') + 1;
    return choices;
}

static bool is_word(const char *word, const char *text, size_t length)
{
    return strlen(word) == length && strncasecmp(word, text, length) == 0;
}

utter_status utter_setting_parse(const utter_setting *s, const char *text, double *value)
{
    if (!s || !text || !value) return fail_null("utter_setting_parse");
    if (s->choices) {
        const char *choice = s->choices;
        for (*value = 0; *choice; ++*value) {
            const size_t length = strcspn(choice, "|");
            if (is_word(text, choice, length)) return UTTER_OK;
            choice += length + (choice[length] == '|');
        }
        return fail(UTTER_EINVAL, "%s must be one of %s", s->name, s->choices);
    }
    TRY(parse_number(text, value));
    if (*value >= s->min && *value <= s->max && (!s->whole || *value == floor(*value)))
        return UTTER_OK;
    return fail(UTTER_EINVAL, "%s must be a %snumber from %.10g to %.10g", s->name,
                s->whole ? "whole " : "", s->min, s->max);
}

/* ---- A request's values ---------------------------------------------------------------------- */

static utter_status refuse_key(const char *family, const utter_setting *table, const char *key,
                               size_t length)
{
    buffer known = { 0 };
    for (const utter_setting *s = table; s->name; s++)
        buffer_printf(&known, "%s%s", known.size ? ", " : "use one of ", s->name);
    error_set("%s models have no setting \"%.*s\"; %s", family, (int)MIN(length, 64), key,
              known.size ? buffer_text(&known) : "leave it out");
    buffer_free(&known);
    return UTTER_EINVAL;
}

static utter_status assign(setting_values *values, const char *family, const utter_setting *table,
                           const char *assignment)
{
    const size_t length = strcspn(assignment, "=");
    const utter_setting *s = table;
    while (s->name && (strlen(s->name) != length || memcmp(s->name, assignment, length) != 0))
        s++;
    if (!s->name) return refuse_key(family, table, assignment, length);

    double value;
    TRY(utter_setting_parse(s, assignment + length + (assignment[length] == '='), &value));
    setting_give(values, (int)(s - table), value);
    return UTTER_OK;
}

utter_status settings_read(setting_values *values, const char *family, const utter_setting *table,
                           const setting_values *model_defaults, const char *const *assignments)
{
    *values = (setting_values){ 0 };
    for (int i = 0; table[i].name; i++)
        values->at[i] = model_defaults ? setting_or(model_defaults, i, table[i].default_value)
                                       : table[i].default_value;
    for (; assignments && *assignments; assignments++)
        TRY(assign(values, family, table, *assignments));
    return UTTER_OK;
}

/* ---- A model's table ------------------------------------------------------------------------- */

static char *help_with_default(const utter_setting *s)
{
    const int kept = (int)(strstr(s->help, DEFAULT_OPENING) - s->help);
    if (!s->choices)
        return string_printf("%.*s" DEFAULT_OPENING " %.10g)", kept, s->help, s->default_value);
    const char *word = choice_at(s->choices, (int)s->default_value);
    return string_printf("%.*s" DEFAULT_OPENING " %.*s)", kept, s->help, (int)strcspn(word, "|"),
                         word);
}

utter_status model_settings_init(model_settings *out, const utter_setting *table,
                                 const setting_values *model_defaults)
{
    *out = (model_settings){ 0 };
    for (int i = 0; table[i].name; i++) {
        utter_setting *row = &out->rows[i];
        *row = table[i];
        if (!model_defaults || !setting_is_given(model_defaults, i)) continue;
        /* Configs are read as floats, and 0.667f should not show as 0.6669999957. */
        const double rounded = round(model_defaults->at[i] * 1e6) / 1e6;
        row->default_value =
            (float)rounded == model_defaults->at[i] ? rounded : model_defaults->at[i];
        if (!(row->help = out->help[i] = help_with_default(row))) return fail_memory();
    }
    return UTTER_OK;
}

void model_settings_free(model_settings *settings)
{
    for (int i = 0; i < MAX_SETTINGS; i++)
        free(settings->help[i]);
}
