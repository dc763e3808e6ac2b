#include "tasks/common/settings.h"

#include <math.h>
#include <string.h>

#include "base/buffer.h"

static utter_status refuse_setting(const family *f, const char *key, size_t length)
{
    buffer known = { 0 };
    for (const utter_setting *s = f->settings; s->name; s++)
        buffer_printf(&known, "%s%s", known.size ? ", " : "", s->name);
    error_set("%s models have no setting \"%.*s\"; use one of %s", f->name, (int)MIN(length, 64),
              key, buffer_text(&known));
    buffer_free(&known);
    return UTTER_EINVAL;
}

static utter_status apply_choice(double *value, const utter_setting *s, const char *word)
{
    int index = 0;
    for (const char *choice = s->choices; *choice; index++) {
        const size_t length = strcspn(choice, "|");
        if (strlen(word) == length && strncasecmp(word, choice, length) == 0) {
            *value = index;
            return UTTER_OK;
        }
        choice += length + (choice[length] == '|');
    }
    return fail(UTTER_EINVAL, "\"%.64s\" is not a valid %s; give one of %s", word, s->name,
                s->choices);
}

static utter_status apply_setting(setting_values *values, const family *f, const char *assignment)
{
    const size_t length = strcspn(assignment, "=");
    const utter_setting *s = f->settings;
    while (s->name && (strlen(s->name) != length || memcmp(s->name, assignment, length) != 0))
        s++;
    if (!s->name) return refuse_setting(f, assignment, length);

    double *value = &values->at[s - f->settings];
    const char *text = assignment[length] ? assignment + length + 1 : "";
    if (s->choices) return apply_choice(value, s, text);
    TRY(parse_number(text, value));
    if (*value >= s->min && *value <= s->max && (!s->whole || *value == floor(*value)))
        return UTTER_OK;
    return fail(UTTER_EINVAL,
                "\"%.64s\" is not a valid setting; give %s=X, with X %sfrom %.10g to %.10g",
                assignment, s->name, s->whole ? "a whole number " : "", s->min, s->max);
}

utter_status settings_read(setting_values *values, const family *f, const char *const *assignments)
{
    for (int i = 0; i < MAX_SETTINGS; i++)
        values->at[i] = NAN;
    for (; assignments && *assignments; assignments++)
        TRY(apply_setting(values, f, *assignments));
    return UTTER_OK;
}
