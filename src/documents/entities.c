#include "documents/entities.h"

#include <ctype.h>
#include <md4c-html.h>
#include <string.h>

enum { LONGEST_ENTITY = 34, LONGEST_CONDITION = 64, LONGEST_BULLET = 2048 };

/* The bytes of "&name;" or "&#number;", or 0. */
static size_t entity_size(const char *source)
{
    if (*source != '&') return 0;
    size_t size = 1 + (source[1] == '#');
    while (size < LONGEST_ENTITY && isalnum((uint8_t)source[size]))
        size++;
    return size > 2 && source[size] == ';' ? size + 1 : 0;
}

static void keep_output(const MD_CHAR *text, MD_SIZE size, void *user)
{
    char *html = user;
    strncat(html, text, MIN(size, LONGEST_ENTITY - strlen(html)));
}

/* libxml2 knows only HTML4's names, and md4c has HTML5's: it gives "<p>TEXT</p>". */
entity entity_at(const char *source)
{
    static const char *const escaped[][2] = {
        { "&amp;", "&" }, { "&lt;", "<" }, { "&gt;", ">" }, { "&quot;", "\"" }
    };
    entity found = { .size = entity_size(source) };
    if (!found.size) return found;
    char html[LONGEST_ENTITY + 1] = "", *text = html + strlen("<p>");
    if (md_html(source, (MD_SIZE)found.size, keep_output, html, 0, 0) != 0) return (entity){ 0 };
    text[strcspn(text, "<")] = '\0';
    for (size_t i = 0; i < COUNT_OF(escaped); i++)
        if (strcmp(text, escaped[i][0]) == 0) memcpy(text, escaped[i][1], 2);
    if ((*text == '&' && text[1]) || strlen(text) >= sizeof found.text) return (entity){ 0 };
    memcpy(found.text, text, strlen(text));
    return found;
}

utter_status append_escaped(buffer *out, byte_string text)
{
    size_t start = 0;
    for (size_t at = 0; at < text.size; at++) {
        const char c = text.data[at];
        if (c != '&' && c != '<') continue;
        TRY(buffer_append(out, text.data + start, at - start));
        TRY(buffer_printf(out, c == '&' ? "&amp;" : "&lt;"));
        start = at + 1;
    }
    return buffer_append(out, text.data + start, text.size - start);
}

static bool starts_xml_entity(const char *p)
{
    const size_t size = entity_size(p);
    for (const char *known = "&amp;&lt;&gt;&quot;&apos;"; *known; known += entity_size(known))
        if (size && strncmp(p, known, size) == 0) return true;
    return size && p[1] == '#';
}

utter_status append_mended_xml(buffer *out, byte_string xml)
{
    const char *p = xml.data, *end = p + xml.size;
    for (const char *sign; (sign = memchr(p, '&', (size_t)(end - p))); p = sign + 1) {
        TRY(buffer_append(out, p, (size_t)(sign + 1 - p)));
        if (!starts_xml_entity(sign)) TRY(buffer_append(out, "amp;", 4));
    }
    return buffer_append(out, p, (size_t)(end - p));
}

/* ---- Marked sections ------------------------------------------------------------------------- */

static const char *find(const char *p, const char *end, size_t within, const char *wanted)
{
    return memmem(p, MIN((size_t)(end - p), within), wanted, strlen(wanted));
}

/* Word writes an item's number, such as "2." or "b)", or a letter of a font of symbols. */
static bool has_item_number(const char *p, const char *end)
{
    for (bool in_markup = false; p < end; p++) {
        if (!in_markup && (isdigit((uint8_t)*p) || *p == '.' || *p == ')')) return true;
        const size_t size = in_markup ? 0 : entity_size(p);
        p += size ? size - 1 : 0;
        in_markup = *p == '<' || (in_markup && *p != '>');
    }
    return false;
}

/* Gives the end of the section or condition at `p`, or `p` if there is none. */
static const char *past_condition(const char *p, const char *end)
{
    const char *close = find(p, end, LONGEST_CONDITION, "]>");
    if (!close || find(p, close, LONGEST_CONDITION, "--")) return p; /* It ends a comment. */
    const char *endif = find(close, end, LONGEST_BULLET, "<![");
    const bool is_bullet = endif && find(p, close, LONGEST_CONDITION, "supportLists") &&
                           !has_item_number(close + 2, endif);
    return is_bullet ? endif : close + 2;
}

utter_status append_without_marked_sections(buffer *out, byte_string html)
{
    static const char opening[] = "<![CDATA[";
    const char *p = html.data, *end = p + html.size;
    for (const char *section; (section = find(p, end, SIZE_MAX, "<!["));) {
        TRY(buffer_append(out, p, (size_t)(section - p)));
        if (find(section, end, strlen(opening), opening)) {
            const char *text = section + strlen(opening), *close = find(text, end, SIZE_MAX, "]]>");
            TRY(append_escaped(out, (byte_string){ text, (size_t)((close ? close : end) - text) }));
            p = close ? close + 3 : end;
        } else if ((p = past_condition(section, end)) == section) {
            TRY(buffer_append(out, p++, 1));
        }
    }
    return buffer_append(out, p, (size_t)(end - p));
}
