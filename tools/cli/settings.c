#include "settings.h"

#include <math.h>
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

const utter_setting *settings_find(uint32_t abilities, const char *name)
{
    for (size_t i = 0; utter_family_at(i); i++) {
        const utter_setting *s = find(utter_family_at(i), name, strlen(name));
        if (s && (utter_family_abilities(utter_family_at(i)) & abilities)) return s;
    }
    return NULL;
}

int choice_index(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        const size_t length = strcspn(choices, "|");
        if (strlen(word) == length && strncasecmp(word, choices, length) == 0) return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

bool setting_read(const utter_setting *s, const char *text, double *number)
{
    if (s->choices) return (*number = choice_index(s->choices, text)) >= 0;
    return read_number(text, s->min, s->max, number) && (!s->whole || *number == floor(*number));
}

int setting_refuse(const utter_setting *s, const char *dashes, const char *name, const char *text)
{
    if (s->choices) return misuse("%s%s takes %s, not \"%s\"", dashes, name, s->choices, text);
    return misuse("%s%s takes a %snumber from %.10g to %.10g, not \"%s\"", dashes, name,
                  s->whole ? "whole " : "", s->min, s->max, text);
}

int settings_check(const command *c, const char *assignment)
{
    const size_t length = strcspn(assignment, "=");
    const char *value = assignment + length + 1;
    const utter_setting *known = NULL;
    for (size_t i = 0; utter_family_at(i); i++) {
        if (!(utter_family_abilities(utter_family_at(i)) & c->settings_of)) continue;
        const utter_setting *s = find(utter_family_at(i), assignment, length);
        double number;
        if (s && setting_read(s, value, &number)) return DONE;
        if (s) known = s;
    }
    if (known) return setting_refuse(known, "", known->name, value);
    return misuse("%s has no setting \"%.*s\"; `utter %s --help` lists them", c->name, (int)length,
                  assignment, c->name);
}

void settings_print(const char *family)
{
    if (!utter_setting_at(family, 0)) return;
    printf("\nSettings of %s models, for --set:\n", family);
    for (size_t i = 0; utter_setting_at(family, i); i++) {
        const utter_setting *s = utter_setting_at(family, i);
        if (s->choices)
            printf("  %s=%s\n      %s\n", s->name, s->choices, s->help);
        else
            printf("  %s=%.10g..%.10g\n      %s\n", s->name, s->min, s->max, s->help);
    }
}
