/* The W3C's Speech Synthesis Markup Language. An element that is not listed here is read as if it
 * were not there. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "documents/walk.h"

enum { LONGEST_BREAK_MS = 60000, LONGEST_VALUE = 400 };

typedef struct {
    walk walk;
    const voice_list *voices;
    int voice;
} speech;

#define refuse(e, format, ...)                                                                     \
    fail(UTTER_EFORMAT, "<%s> on line %ld of the SSML " format, (const char *)(e)->name,           \
         xmlGetLineNo(e), __VA_ARGS__)

static utter_status require(const xmlNode *e, const char *name, const char **value)
{
    *value = attribute(e, name);
    if (!*value) return refuse(e, "has no %s; add that attribute", name);
    if (strlen(*value) <= LONGEST_VALUE) return UTTER_OK;
    return refuse(e, "has more than %d bytes in its %s; shorten it", LONGEST_VALUE, name);
}

/* Of "250ms" or "1.5s"; negative if it is neither. strtod() would follow the host's locale. */
static double milliseconds_in(const char *time)
{
    double value = 0, unit = 1;
    const char *p = time, *point = NULL;
    for (; (*p >= '0' && *p <= '9') || (*p == '.' && !point); p++) {
        if (point) unit *= 10;
        if (*p == '.')
            point = p;
        else
            value = 10 * value + (*p - '0');
    }
    if (p == time) return -1;
    return strcasecmp(p, "ms") == 0  ? value / unit
           : strcasecmp(p, "s") == 0 ? 1000 * value / unit
                                     : -1;
}

static utter_status read_break(walk *w, const xmlNode *e)
{
    static const struct {
        const char *strength, *time;
    } strengths[] = { { "x-weak", "50ms" },
                      { "weak", "150ms" },
                      { "medium", "300ms" },
                      { "strong", "600ms" },
                      { "x-strong", "1200ms" } };
    const char *time = attribute(e, "time"), *strength = attribute(e, "strength");
    if (!time && has_word(strength, "none")) return UTTER_OK;
    for (size_t i = 0; !time && i < COUNT_OF(strengths); i++)
        if (has_word(strength ? strength : "medium", strengths[i].strength))
            time = strengths[i].time;
    if (!time)
        return refuse(e, "has the strength \"%.32s\"; give one from x-weak to x-strong", strength);
    const double length = milliseconds_in(time);
    if (length >= 0 && length <= LONGEST_BREAK_MS)
        return script_add(w->out, CUE_PAUSE, (int)(length + 0.5));
    return refuse(e, "has the time \"%.32s\"; give one such as 250ms or 1.5s, up to 60s", time);
}

/* An element with no text stands for its value. */
static utter_status read_in_annotation(walk *w, const xmlNode *e, int kind, const char *value)
{
    if (w->out->annotation) return walk_children(w, e);
    TRY(script_set_annotation(w->out, kind, value));
    TRY(e->children || kind == SAY_AS ? walk_children(w, e) : walk_insert(w, value));
    w->out->annotation = NULL;
    return UTTER_OK;
}

static utter_status read_sub(walk *w, const xmlNode *e)
{
    const char *alias;
    TRY(require(e, "alias", &alias));
    return read_in_annotation(w, e, SAY_ALIAS, alias);
}

static utter_status read_phoneme(walk *w, const xmlNode *e)
{
    const char *alphabet = attribute(e, "alphabet"), *ipa;
    if (alphabet && strcasecmp(alphabet, "ipa") != 0)
        return refuse(e, "has the alphabet \"%.32s\"; write its phonemes in ipa", alphabet);
    TRY(require(e, "ph", &ipa));
    return read_in_annotation(w, e, SAY_PHONEMES, ipa);
}

static utter_status read_say_as(walk *w, const xmlNode *e)
{
    const char *kind, *format = attribute(e, "format");
    TRY(require(e, "interpret-as", &kind));
    char both[32];
    const bool has_format = format && strcmp(kind, "date") == 0;
    if (has_format) snprintf(both, sizeof both, "date %s", format);
    return read_in_annotation(w, e, SAY_AS, has_format ? both : kind);
}

static utter_status read_voice(walk *w, const xmlNode *e)
{
    speech *s = (speech *)w;
    const int outer = s->voice;
    const char *name;
    TRY(require(e, "name", &name));
    TRY(s->voices->find(s->voices->user, name, &s->voice));
    TRY(script_add(w->out, CUE_VOICE, s->voice));
    TRY(walk_children(w, e));
    s->voice = outer;
    return script_add(w->out, CUE_VOICE, outer);
}

static utter_status read_unit(walk *w, const xmlNode *e)
{
    const text_gap gap = node_is(e, "p") ? GAP_PARAGRAPH : GAP_SENTENCE;
    TRY(script_end_block(w->out, gap));
    TRY(walk_children(w, e));
    return script_end_block(w->out, gap);
}

static utter_status read_element(walk *w, const xmlNode *e)
{
    static const struct {
        const char *names;
        utter_status (*read)(walk *w, const xmlNode *e);
    } readers[] = {
        { "break", read_break },
        { "sub", read_sub },
        { "phoneme", read_phoneme },
        { "say-as", read_say_as },
        { "voice", read_voice },
        { "p s", read_unit },
        { "desc meta metadata", walk_past },
    };
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (node_is(e, readers[i].names)) return readers[i].read(w, e);
    return walk_children(w, e);
}

utter_status ssml_read(byte_string text, const voice_list *voices, script *out)
{
    size_t blank = byte_order_mark_size(text); /* XML allows none before its declaration. */
    while (blank < text.size && (uint8_t)text.data[blank] <= ' ')
        blank++;
    const bool declares = text.size - blank > 1 && text.data[blank + 1] == '?';
    xmlDoc *document;
    TRY(parse_xml(declares ? (byte_string){ text.data + blank, text.size - blank } : text, false,
                  "the SSML", &document));
    const xmlNode *root = xmlDocGetRootElement(document);
    speech s = { { read_element, out, .source = text }, voices, voices->first };
    const utter_status status =
        node_is(root, "speak")
            ? walk_children(&s.walk, root)
            : fail(UTTER_EFORMAT, "the SSML is not within <speak> and </speak>; add them");
    xmlFreeDoc(document);
    return status;
}
