#include "documents/walk.h"

#include <string.h>
#include <strings.h>

#include "documents/entities.h"

enum { LONGEST_ENTITY = 32, LONGEST_LANGUAGE = 35 };

static bool is_at(const walk *w, const char *text)
{
    return w->source.size - w->at >= strlen(text) &&
           strncasecmp(w->source.data + w->at, text, strlen(text)) == 0;
}

static void skip_through(walk *w, const char *ending)
{
    while (w->at < w->source.size && !is_at(w, ending))
        w->at++;
    w->at = MIN(w->at + strlen(ending), w->source.size);
}

static void skip_tag(walk *w)
{
    const char *content_end = is_at(w, "<script")  ? "</script>"
                              : is_at(w, "<style") ? "</style>"
                                                   : NULL;
    const char *text = w->source.data;
    while (++w->at < w->source.size && text[w->at] != '>')
        if (is_at(w, "=\"") || is_at(w, "='")) {
            w->at += 2;
            skip_through(w, text[w->at - 1] == '"' ? "\"" : "'");
            w->at--;
        }
    skip_through(w, ">");
    if (content_end && text[w->at - 2] != '/') skip_through(w, content_end);
}

static void enter_cdata(walk *w)
{
    const size_t start = w->at + strlen("<![CDATA[");
    skip_through(w, "]]>");
    w->cdata_end = w->at;
    w->at = start;
}

bool walk_skip_markup(walk *w)
{
    const char *p = w->source.data + w->at;
    if (*p != '<' || w->at + 1 == w->source.size || w->at < w->cdata_end) return false;
    if (is_at(w, "<!--"))
        skip_through(w, "-->");
    else if (is_at(w, "<![CDATA["))
        enter_cdata(w);
    else if (u_isalpha((uint8_t)p[1]) || strchr("/!?", p[1]))
        skip_tag(w);
    else
        return false;
    return true;
}

/* 0 if no entity starts here, or only one that libxml2 left as it is written. */
static size_t entity_size(const walk *w, byte_string character)
{
    if (w->at < w->cdata_end || !is_at(w, "&") ||
        (*character.data == '&' && !is_at(w, "&amp;") && !is_at(w, "&#")))
        return 0;
    const char *p = w->source.data + w->at;
    const char *end = memchr(p, ';', MIN(w->source.size - w->at, LONGEST_ENTITY));
    return end ? (size_t)(end + 1 - p) : 1;
}

static span locate(walk *w, byte_string character)
{
    size_t size = 0;
    while (w->at < w->source.size && !w->is_out_of_order) {
        if (walk_skip_markup(w)) continue;
        if ((size = entity_size(w, character))) break;
        if (w->source.size - w->at >= character.size &&
            memcmp(w->source.data + w->at, character.data, character.size) == 0)
            size = character.size;
        if (size || (uint8_t)*character.data <= ' ') break; /* Parsers make up white space. */
        w->at++;
    }
    w->at += size;
    return (span){ w->offset + w->at - size, w->offset + w->at };
}

/* As in browsers, "&#146;" and its neighbours are Windows' punctuation and not controls. */
static byte_string as_meant(byte_string character)
{
    static const char *const marks[] = { "‘", "’", "“", "”", "•", "–", "—" };
    const size_t index = character.size == 2 && *character.data == '\xC2'
                             ? (uint8_t)character.data[1] - 145u
                             : SIZE_MAX;
    return index < COUNT_OF(marks) ? (byte_string){ marks[index], strlen(marks[index]) }
                                   : character;
}

static utter_status walk_text(walk *w, const char *text)
{
    for (const char *end = text + strlen(text); text < end; text += utf8_length(*text)) {
        byte_string character = { text, utf8_length(*text) };
        if (character.size > (size_t)(end - text)) break;
        span source = locate(w, character);

        /* An entity that libxml2 does not know has a bare "&" in the source, and not "&amp;". */
        const bool is_bare = source.end - source.start == 1 && w->at > w->cdata_end;
        const entity known = is_bare || w->is_out_of_order ? entity_at(text) : (entity){ 0 };
        if (known.size) {
            character = (byte_string){ known.text, strlen(known.text) };
            text += known.size - 1;
            if (is_bare) w->at = MIN(w->at + known.size - 1, w->source.size);
            source.end = w->offset + w->at;
        }
        if (w->is_muted) continue;
        TRY(w->keeps_lines && (*text == '\n' || *text == '\r')
                ? script_end_block(w->out, GAP_SENTENCE)
                : script_add_text(w->out, as_meant(character), source));
    }
    return UTTER_OK;
}

utter_status walk_children(walk *w, const xmlNode *parent)
{
    if (node_is(parent, "script style")) return UTTER_OK; /* skip_tag() passes over their text. */
    for (const xmlNode *n = parent->children; n; n = n->next) {
        if (n->type == XML_ENTITY_REF_NODE)
            return fail(UTTER_EFORMAT, "the entity &%.32s; is not expanded; write its text instead",
                        (const char *)n->name);
        if (n->type != XML_ELEMENT_NODE)
            TRY(walk_text(w, text_of(n)));
        else
            TRY(w->is_muted ? walk_children(w, n) : w->read_element(w, n));
    }
    return UTTER_OK;
}

utter_status walk_past(walk *w, const xmlNode *parent)
{
    w->is_muted = true;
    const utter_status status = walk_children(w, parent);
    w->is_muted = false;
    return status;
}

utter_status walk_insert(walk *w, const char *text)
{
    const size_t at = w->offset + w->at;
    return script_add_text(w->out, (byte_string){ text, strlen(text) }, (span){ at, at });
}

utter_status walk_annotated(walk *w, const xmlNode *e, int kind, const char *value)
{
    if (w->out->annotation) return walk_children(w, e);
    TRY(script_set_annotation(w->out, kind, value));
    TRY(e->children || kind == SAY_AS ? walk_children(w, e) : walk_insert(w, value));
    w->out->annotation = NULL;
    return UTTER_OK;
}

utter_status walk_note_language(walk *w, const xmlNode *e)
{
    const char *tag = attribute(e, attribute(e, "xml:lang") ? "xml:lang" : "lang");
    if (!tag) return UTTER_OK;
    buffer_set_size(&w->out->language, 0);
    return buffer_printf(&w->out->language, "%.*s", LONGEST_LANGUAGE, tag);
}
