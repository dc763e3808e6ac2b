#include "config.h"

#include <string.h>
#include <strings.h>

#define SPACE " \t\r\n"

/* Takes the next word, or text in quotes. False at the line's end, or at a comment. */
static bool take_value(const char **line, config_value *value)
{
    const char *start = *line + strspn(*line, SPACE);
    if (!*start || *start == '#') return false;
    const bool is_quoted = *start == '"';
    start += is_quoted;
    const size_t length = strcspn(start, is_quoted ? "\"\r\n" : SPACE);
    snprintf(value->text, sizeof value->text, "%.*s", (int)length, start);
    *line = start + length + (start[length] == '"');
    return true;
}

static bool read_line(config *c, const char *line)
{
    config_value key, values[4];
    size_t count = 0;
    if (!take_value(&line, &key)) return true;
    while (count < COUNT_OF(values) && take_value(&line, &values[count]))
        count++;
    if (count == 3 && strcasecmp(key.text, "AddVoice") == 0) {
        voice_choice *choice = APPEND(c->choices, c->choice_count);
        *choice = (voice_choice){ values[0], values[1], values[2] };
        return true;
    }
    if (count != 1) return false;
    config_value *field = strcasecmp(key.text, "UtterModel") == 0
                              ? APPEND(c->models, c->model_count)
                          : strcasecmp(key.text, "UtterLexicon") == 0         ? &c->lexicon
                          : strcasecmp(key.text, "UtterSymbolFolder") == 0    ? &c->symbol_folder
                          : strcasecmp(key.text, "UtterSoundIconFolder") == 0 ? &c->icon_folder
                                                                              : NULL;
    if (field) *field = values[0];
    return field;
}

void config_read(config *c, const char *path)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    *c = (config){ .symbol_folder = { "/usr/share/speech-dispatcher/locale" },
                   .icon_folder = { "/usr/share/sounds/sound-icons" } };
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file) return;
    char *line = NULL;
    for (size_t capacity, number = 1; getline(&line, &capacity, file) > 0; number++)
        if (!read_line(c, line + (strncmp(line, byte_order_mark, 3) == 0 ? 3 : 0)))
            log_line("line %zu of %s is no option of this module; see desktop.md", number, path);
    free(line);
    fclose(file);
}

void config_free(config *c)
{
    free(c->models);
    free(c->choices);
}
