/* `rules` has each selector that hides as true, and each ".class" or "#id" that is shown as false.
 */
#include "documents/css.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_SELECTOR = 128 };

typedef enum { DISPLAY_UNSET, DISPLAY_NONE, DISPLAY_SHOWN } display;

/* Passes white space and comments. */
static const char *skip_blanks(const char *p)
{
    for (p += strspn(p, " \t\r\n\f"); p[0] == '/' && p[1] == '*'; p += strspn(p, " \t\r\n\f")) {
        const char *close = strstr(p + 2, "*/");
        p = close ? close + 2 : p + strlen(p);
    }
    return p;
}

/* The first of `signs` outside comments, or the end. */
static const char *find_sign(const char *p, const char *signs)
{
    while (*(p = skip_blanks(p)) && !strchr(signs, *p))
        p++;
    return p;
}

static size_t name_size(const char *p)
{
    size_t size = 0;
    while (isalnum((uint8_t)p[size]) || p[size] == '-' || p[size] == '_' || p[size] & 0x80)
        size++;
    return size;
}

/* Of the declarations up to a brace. */
static display display_of(const char *p)
{
    display last = DISPLAY_UNSET;
    for (;; p++) {
        const char *name = skip_blanks(p), *colon = skip_blanks(name + name_size(name));
        if (*colon == ':' && name_size(name) == 7 && strncasecmp(name, "display", 7) == 0)
            last = strncasecmp(skip_blanks(colon + 1), "none", 4) ? DISPLAY_SHOWN : DISPLAY_NONE;
        if (*(p = find_sign(colon, ";{}")) != ';') return last;
    }
}

static utter_status set_rule(json_t **rules, const char *selector, size_t size, bool hides)
{
    if (size >= LONGEST_SELECTOR) return UTTER_OK;
    if (!*rules && !(*rules = json_object())) return fail_memory();
    if (hides && json_object_getn(*rules, selector, size)) return UTTER_OK;
    return json_object_setn_new_nocheck(*rules, selector, size, json_boolean(hides)) ? fail_memory()
                                                                                     : UTTER_OK;
}

static utter_status add_hiding(json_t **rules, const char *p)
{
    for (;; p++) {
        const char *start = skip_blanks(p), *sign = start + name_size(start);
        const char *end = *sign == '.' || *sign == '#' ? sign + 1 + name_size(sign + 1) : start;
        p = find_sign(end, ",{");
        if (end > start && skip_blanks(end) == p)
            TRY(set_rule(rules, start, (size_t)(end - start), true));
        if (*p != ',') return UTTER_OK;
    }
}

static utter_status add_showing(json_t **rules, const char *p)
{
    for (; *(p = find_sign(p, ".#{")) && *p != '{'; p++)
        TRY(set_rule(rules, p, 1 + name_size(p + 1), false));
    return UTTER_OK;
}

utter_status css_add_sheet(json_t **rules, const char *sheet)
{
    size_t depth = 0;
    for (const char *p = sheet, *sign; *(sign = find_sign(p, "{};")); p = sign + 1) {
        const display value = *sign == '{' ? display_of(sign + 1) : DISPLAY_UNSET;
        if (value == DISPLAY_NONE && depth == 0) TRY(add_hiding(rules, p));
        if (value == DISPLAY_SHOWN) TRY(add_showing(rules, p));
        depth += *sign == '{';
        depth -= *sign == '}' && depth;
    }
    return UTTER_OK;
}

utter_status css_add_style_elements(json_t **rules, const xmlNode *top)
{
    for (const xmlNode *e = top; (e = next_element(top, e, "style"));) {
        const char *media = attribute(e, "media");
        if (e->children && (!media || has_word("all screen", media)))
            TRY(css_add_sheet(rules, text_of(e->children)));
    }
    return UTTER_OK;
}

/* Writes the selector, such as ".a", if a rule for one of the attribute's words hides the element.
 */
static bool find_selector(const json_t *rules, const xmlNode *e, const char *name, char sign,
                          char selector[LONGEST_SELECTOR])
{
    const char *p = attribute(e, name);
    for (size_t size; p && *(p += strspn(p, " \t\r\n")); p += size) {
        size = strcspn(p, " \t\r\n");
        if (size + (size_t)xmlStrlen(e->name) + 2 > LONGEST_SELECTOR) continue;
        snprintf(selector, LONGEST_SELECTOR, "%c%.*s", sign, (int)size, p);
        const json_t *rule = json_object_get(rules, selector);
        if (!rule) {
            snprintf(selector, LONGEST_SELECTOR, "%s%c%.*s", e->name, sign, (int)size, p);
            rule = json_object_get(rules, selector);
        }
        if (json_is_true(rule)) return true;
    }
    return false;
}

static bool find_hiding(const json_t *rules, const xmlNode *e, char selector[LONGEST_SELECTOR])
{
    return rules && (find_selector(rules, e, "class", '.', selector) ||
                     find_selector(rules, e, "id", '#', selector));
}

/* A page that hides its whole body shows it later, from a script. */
bool css_hides(const json_t *rules, const xmlNode *element)
{
    const char *style = attribute(element, "style");
    const display own = style ? display_of(style) : DISPLAY_UNSET;
    char selector[LONGEST_SELECTOR];
    return (own ? own == DISPLAY_NONE : find_hiding(rules, element, selector)) &&
           !node_is(element, "html body");
}

utter_status css_append_used_rules(const json_t *rules, const xmlNode *top, buffer *out)
{
    json_t *used = NULL;
    utter_status status = UTTER_OK;
    char selector[LONGEST_SELECTOR];
    for (const xmlNode *e = top; rules && status == UTTER_OK && (e = next_element(top, e, NULL));) {
        if (!find_hiding(rules, e, selector) || json_object_get(used, selector)) continue;
        status = buffer_printf(out, "%s%s", used ? "," : "<style>", selector);
        if (status == UTTER_OK) status = set_rule(&used, selector, strlen(selector), true);
    }
    if (status == UTTER_OK && used) status = buffer_printf(out, "{display:none}</style>");
    json_decref(used);
    return status;
}
