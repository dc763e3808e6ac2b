#include "settings.h"

#include <stdio.h>
#include <string.h>

#include "terminal.h"

bool read_number(const char *text, double min, double max, double *number)
{
    const utter_setting range = { "", .min = min, .max = max };
    return utter_setting_parse(&range, text, number) == UTTER_OK;
}

int choice_index(const char *choices, const char *word)
{
    double index;
    const utter_setting choice = { "", .choices = choices };
    return utter_setting_parse(&choice, word, &index) == UTTER_OK ? (int)index : -1;
}

static const utter_setting *find(const char *family, const char *key, size_t length)
{
    for (size_t i = 0;; i++) {
        const utter_setting *s = utter_setting_at(family, i);
        if (!s || (strlen(s->name) == length && memcmp(s->name, key, length) == 0)) return s;
    }
}

const utter_setting *settings_find(uint32_t abilities, const char *name)
{
    for (size_t i = 0; utter_family_at(i); i++) {
        const utter_setting *s = find(utter_family_at(i), name, strlen(name));
        if (s && (utter_family_abilities(utter_family_at(i)) & abilities)) return s;
    }
    return NULL;
}

int setting_read(const utter_setting *s, const char *text, double *value)
{
    if (utter_setting_parse(s, text, value) == UTTER_OK) return DONE;
    return misuse("%s, not \"%s\"", utter_last_error(), text);
}

bool settings_apply(const command *c, const char *family)
{
    const uint32_t abilities = utter_family_abilities(family);
    return c->settings_of & (abilities & UTTER_CAN_COMPOSE ? UTTER_CAN_COMPOSE : abilities);
}

int settings_check(const command *c, const char *assignment)
{
    const size_t length = strcspn(assignment, "=");
    const char *value = assignment + length + 1;
    const utter_setting *known = NULL;
    double number;
    for (size_t i = 0; utter_family_at(i); i++) {
        if (!settings_apply(c, utter_family_at(i))) continue;
        const utter_setting *s = find(utter_family_at(i), assignment, length);
        if (s && utter_setting_parse(s, value, &number) == UTTER_OK) return DONE;
        if (s) known = s;
    }
    if (known) return setting_read(known, value, &number);
    return misuse("%s has no setting \"%.*s\"; `utter %s --help -m MODEL` lists them", c->name,
                  (int)length, assignment, c->name);
}

void settings_print(const char *family, const utter_model *model)
{
    if (!utter_setting_at(family, 0)) return;
    printf("\nSettings of %s models, for --set:\n", family);
    for (size_t i = 0; utter_setting_at(family, i); i++) {
        const utter_setting *s =
            model ? utter_model_setting_at(model, i) : utter_setting_at(family, i);
        if (s->choices)
            printf("  %s=%s\n      %s\n", s->name, s->choices, s->help);
        else
            printf("  %s=%.10g..%.10g\n      %s\n", s->name, s->min, s->max, s->help);
    }
}
