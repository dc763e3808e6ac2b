/* A dictionary is in NVDA's format. After "symbols:", a line is SIGN, NAME, LEVEL and PRESERVE with
 * tabs between them. A field that is absent or "-" stays as the English dictionary has it. */
#include "symbols.h"

#include <string.h>
#include <unicode/utf8.h>

#include "config.h"

symbol_level symbol_level_named(const char *name)
{
    static const char *const names[] = { "none", "some", "most", "all" };
    symbol_level level = LEVEL_NONE;
    while (level < LEVEL_CHARACTER && strcmp(names[level], name) != 0)
        level++;
    return level;
}

symbol *symbols_find(const symbol_table *t, UChar32 c)
{
    for (size_t i = 0; i < t->count; i++)
        if (t->items[i].character == c) return &t->items[i];
    return NULL;
}

/* Negative if the field is a pattern's name, or several signs. */
static UChar32 character_of(const char *field)
{
    static const char escapes[] = "tnfr#\\", escaped[] = "\t\n\f\r#\\";
    const char *escape = field[0] == '\\' && field[1] ? strchr(escapes, field[1]) : NULL;
    if (escape) return field[2] ? -1 : escaped[escape - escapes];
    int32_t at = 0;
    UChar32 c;
    U8_NEXT((const uint8_t *)field, at, -1, c);
    return c <= 0 || field[at] ? -1 : c;
}

static bool is_given(const char *field)
{
    return field && *field && *field != '#' && strcmp(field, "-") != 0;
}

static void read_entry(symbol_table *t, char *line)
{
    const UChar32 c = character_of(strsep(&line, "\t"));
    const char *name = strsep(&line, "\t"), *level = strsep(&line, "\t"),
               *preserve = strsep(&line, "\t");
    if (c < 0 || !is_given(name)) return;
    symbol *s = symbols_find(t, c);
    if (!s) {
        s = APPEND(t->items, t->count);
        *s = (symbol){ c, .level = LEVEL_ALL };
    }
    if (strlen(name) < sizeof s->name) snprintf(s->name, sizeof s->name, "%s", name);
    if (is_given(level)) s->level = symbol_level_named(level);
    if (is_given(preserve)) s->is_kept = strcmp(preserve, "always") == 0;
}

static void read_dictionary(symbol_table *t, const char *folder, const char *name, size_t length)
{
    char path[PATH_BYTES + 2 * NAME_BYTES], *line = NULL;
    snprintf(path, sizeof path, "%s/%.*s/symbols.dic", folder, (int)length, name);
    FILE *file = fopen(path, "re");
    if (!file) return;
    bool is_in_symbols = false;
    for (size_t capacity; getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\r\n")] = '\0';
        if (!strchr(line, '\t') && strstr(line, "ymbols:"))
            is_in_symbols = !strstr(line, "complex");
        if (is_in_symbols && *line != '#') read_entry(t, line);
    }
    free(line);
    fclose(file);
}

void symbols_load(symbol_table *t, const char *folder, const char *language)
{
    if (t->count && strcmp(t->language, language) == 0) return;
    snprintf(t->language, sizeof t->language, "%s", language);
    t->count = 0;
    read_dictionary(t, folder, "base", strlen("base"));
    read_dictionary(t, folder, language, strcspn(language, "_"));
    if (strchr(language, '_')) read_dictionary(t, folder, language, strlen(language));
}

void symbols_free(symbol_table *t)
{
    free(t->items);
}
