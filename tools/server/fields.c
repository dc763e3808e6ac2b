#include "server/fields.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/utf16.h>

static const char *skip_string(const char *quote, const char *end)
{
    const char *c = quote + 1;
    while (c < end && *c != '"')
        c += *c == '\\' ? 2 : 1;
    return c < end ? c + 1 : end;
}

/* Counts a body's values, and finds the text of its seed's. */
static size_t count_values(const bytes *body, const char **seed)
{
    static const char key[] = "\"seed\"", space[] = " \t\r\n";
    size_t count = 0;
    const char *end = bytes_text(body) + body->size;
    for (const char *c = bytes_text(body); c < end; c = *c == '"' ? skip_string(c, end) : c + 1) {
        count += *c == ',' || *c == '[' || *c == '{';
        if (strncmp(c, key, strlen(key)) != 0) continue;
        const char *colon = c + strlen(key) + strspn(c + strlen(key), space);
        if (*colon == ':') *seed = colon + 1 + strspn(colon + 1, space);
    }
    return count;
}

/* Jansson's integers are signed, so a seed of 2^63 or more becomes the one with the same bits. */
static bool sign_seed(bytes *body, const char *seed)
{
    if (*seed < '1' || *seed > '9') return false;
    char *rest;
    errno = 0;
    const uint64_t value = strtoull(seed, &rest, 10);
    if (errno || value <= INT64_MAX) return false;
    bytes changed = { 0 };
    bytes_add(&changed, body->data, (size_t)(seed - body->data));
    bytes_print(&changed, "%" PRId64, (int64_t)value);
    bytes_add(&changed, rest, (size_t)(body->data + body->size - rest));
    bytes_free(body);
    *body = changed;
    return true;
}

/* The UTF-16 unit of a JSON escape such as \ud83c, or 0. */
static unsigned long escaped_unit(const char *at)
{
    char digits[5] = "";
    if (at[0] == '\\' && at[1] == 'u') strncpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtoul(digits, NULL, 16) : 0;
}

/* JavaScript that cuts a text within an emoji sends half of it, which is no character. */
static void drop_lone_surrogates(bytes *body)
{
    enum { ESCAPE = 6 };
    size_t kept = 0;
    for (size_t at = 0, size; at < body->size; at += size) {
        const char *c = body->data + at;
        const unsigned long unit = escaped_unit(c);
        const bool is_pair = U16_IS_LEAD(unit) && U16_IS_TRAIL(escaped_unit(c + ESCAPE));
        size = is_pair ? 2 * ESCAPE : unit ? ESCAPE : c[0] == '\\' && c[1] ? 2 : 1;
        if (U16_IS_SURROGATE(unit) && !is_pair) continue;
        if (kept < at) memmove(body->data + kept, c, size);
        kept += size;
    }
    if (body->data) body->data[body->size = kept] = '\0';
}

bool fields_parse(fields *f, bytes *body, problem *p)
{
    drop_lone_surrogates(body);
    const char *seed = NULL;
    if (count_values(body, &seed) > MOST_JSON_VALUES)
        return invalid(p, NULL, "the body has over %d values; send fewer", MOST_JSON_VALUES);
    f->has_large_seed = seed && sign_seed(body, seed);
    if (!bytes_whole(body, p)) return false;

    const size_t mark = strncmp(bytes_text(body), "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_error_t error;
    f->problem = p;
    f->object = json_loadb(bytes_text(body) + mark, body->size - mark,
                           JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    bytes_free(body);
    if (f->object)
        return json_is_object(f->object) || invalid(p, NULL, "the body must be a JSON object");
    if (json_error_code(&error) == json_error_out_of_memory) return no_memory(p);
    const bool has_null = json_error_code(&error) == json_error_null_character;
    return invalid(
        p, NULL, "the body is not JSON that can be used (%s, at byte %d); send an object, in UTF-8",
        has_null ? "a string holds \\u0000" : error.text, error.position);
}

json_t *field(const fields *f, const char *name)
{
    json_t *value = json_object_get(f->object, name);
    return json_is_null(value) ? NULL : value;
}

bool field_text(const fields *f, const char *name, const char **text)
{
    const json_t *value = field(f, name);
    if (!value) return true;
    if (!json_is_string(value)) return invalid(f->problem, name, "%s must be a string", name);
    *text = json_string_value(value);
    return true;
}

bool field_set_text(const fields *f, const char *name, const char *text)
{
    return json_object_set_new(f->object, name, json_string(text)) == 0 || no_memory(f->problem);
}

bool field_flag(const fields *f, const char *name, bool *flag)
{
    const json_t *value = field(f, name);
    if (!value) return true;
    *flag = json_is_true(value);
    return json_is_boolean(value) || invalid(f->problem, name, "%s must be true or false", name);
}

/* A field of the wrong type is passed as "", which no setting takes. */
static bool read_value(const fields *f, const utter_setting *rule, double *number)
{
    const json_t *value = field(f, rule->name);
    if (!value) return true;
    char digits[32] = "";
    if (json_is_number(value)) snprintf(digits, sizeof digits, "%.17g", json_number_value(value));
    const char *text = rule->choices && json_is_string(value) ? json_string_value(value) : digits;
    double parsed;
    if (utter_setting_parse(rule, text, &parsed) != UTTER_OK)
        return invalid(f->problem, rule->name, "%s", utter_last_error());
    *number = parsed;
    return true;
}

bool field_number(const fields *f, const char *name, double min, double max, double *number)
{
    return read_value(f, &(utter_setting){ name, .min = min, .max = max }, number);
}

bool field_count(const fields *f, const char *name, uint32_t min, uint32_t max, uint32_t *count)
{
    double number = *count;
    const bool ok =
        read_value(f, &(utter_setting){ name, .min = min, .max = max, .whole = 1 }, &number);
    *count = (uint32_t)number;
    return ok;
}

const utter_setting MARKUP_FIELD = { "markup",
                                     .choices = "auto|none|markdown|html|ssml|subtitles" };

bool field_markup(const fields *f, uint64_t *markup)
{
    double index = (double)*markup;
    const bool ok = read_value(f, &MARKUP_FIELD, &index);
    *markup = (uint64_t)index;
    return ok;
}

/* A negative seed is one like any other, as it is for OpenAI. */
bool field_seed(const fields *f, uint64_t *seed, bool *is_given)
{
    const json_t *value = field(f, "seed");
    *is_given = value;
    *seed = (uint64_t)json_integer_value(value);
    return !value || json_is_integer(value) ||
           invalid(f->problem, "seed", "seed must be a whole number");
}

seed_digits seed_text(const fields *f, uint64_t seed)
{
    seed_digits digits;
    const bool is_negative = seed > INT64_MAX && !f->has_large_seed;
    snprintf(digits.text, sizeof digits.text, "%s%" PRIu64, is_negative ? "-" : "",
             is_negative ? -seed : seed);
    return digits;
}

bool field_texts(const fields *f, const char *name, size_t most, const char **texts)
{
    const json_t *value = field(f, name);
    const size_t count = json_is_array(value) ? json_array_size(value) : value != NULL;
    if (count > most) return invalid(f->problem, name, "%s may hold at most %zu texts", name, most);
    texts[count] = NULL;
    for (size_t i = 0; i < count; i++) {
        texts[i] = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        if (!texts[i])
            return invalid(f->problem, name, "%s must be a string or an array of strings", name);
    }
    return true;
}

/* ---- A family's settings --------------------------------------------------------------------- */

void settings_add(settings *s, const char *format, ...)
{
    if (s->count == MOST_SETTINGS) return; /* No family has half as many. */
    va_list args;
    va_start(args, format);
    vsnprintf(s->text[s->count], sizeof s->text[0], format, args);
    va_end(args);
    s->list[s->count] = s->text[s->count];
    s->count++;
}

bool field_settings(const fields *f, const char *family, settings *s)
{
    const utter_setting *rule;
    for (size_t i = 0; (rule = utter_setting_at(family, i)); i++) {
        const json_t *value = field(f, rule->name);
        double number = 0;
        if (!value) continue;
        if (!read_value(f, rule, &number)) return false;
        if (rule->choices)
            settings_add(s, "%s=%s", rule->name, json_string_value(value));
        else
            settings_add(s, "%s=%.17g", rule->name, number);
    }
    return true;
}
