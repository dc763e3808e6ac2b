#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "terminal.h"

bool read_number(const char *text, double min, double max, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return end > text && !*end && *number >= min && *number <= max;
}

static const utter_setting *find(const char *family, const char *key, size_t length)
{
    for (size_t i = 0;; i++) {
        const utter_setting *s = utter_setting_at(family, i);
        if (!s || (strlen(s->name) == length && memcmp(s->name, key, length) == 0)) return s;
    }
}

int settings_check(const command *c, const char *assignment)
{
    const size_t length = strcspn(assignment, "=");
    const char *value = assignment + length + 1;
    const utter_setting *known = NULL;
    for (size_t i = 0; utter_family_at(i); i++) {
        const utter_setting *s = find(utter_family_at(i), assignment, length);
        double number;
        if (s && read_number(value, s->min, s->max, &number)) return DONE;
        if (s) known = s;
    }
    if (known)
        return misuse("%s takes a number from %g to %g, not \"%s\"", known->name, known->min,
                      known->max, value);
    return misuse("no model has the setting \"%.*s\"; `utter %s --help` lists them", (int)length,
                  assignment, c->name);
}

void settings_print(const char *family)
{
    printf("\nSettings of %s models, for --set:\n", family);
    for (size_t i = 0; utter_setting_at(family, i); i++) {
        const utter_setting *s = utter_setting_at(family, i);
        printf("  %s=%g..%g\n      %s\n", s->name, s->min, s->max, s->help);
    }
}
