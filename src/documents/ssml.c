/* The W3C's Speech Synthesis Markup Language. An element that is not listed here is read as if it
 * were not there. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "documents/walk.h"

enum { LONGEST_BREAK_MS = 60000, LONGEST_VALUE = 400 };

typedef struct {
    walk walk;
    const voice_list *voices;
    int voice;
    prosody prosody;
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

/* Reads a number such as "1.5" and gives its unit, or NULL if there is no number. strtod() would
 * follow the host's locale. */
static const char *read_number(const char *text, double *value)
{
    double scale = 1;
    const char *p = text, *point = NULL;
    for (*value = 0; (*p >= '0' && *p <= '9') || (*p == '.' && !point); p++) {
        if (point) scale *= 10;
        if (*p == '.')
            point = p;
        else
            *value = 10 * *value + (*p - '0');
    }
    *value /= scale;
    return p > text && isfinite(*value) ? p : NULL;
}

/* Of "250ms" or "1.5s"; negative for other text. */
static double milliseconds_in(const char *time)
{
    double value;
    const char *unit = read_number(time, &value);
    if (!unit) return -1;
    return strcasecmp(unit, "ms") == 0 ? value : strcasecmp(unit, "s") == 0 ? 1000 * value : -1;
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

static utter_status read_sub(walk *w, const xmlNode *e)
{
    const char *alias;
    TRY(require(e, "alias", &alias));
    return walk_annotated(w, e, SAY_ALIAS, alias);
}

static utter_status read_phoneme(walk *w, const xmlNode *e)
{
    const char *alphabet = attribute(e, "alphabet"), *ipa;
    if (alphabet && strcasecmp(alphabet, "ipa") != 0)
        return refuse(e, "has the alphabet \"%.32s\"; write its phonemes in ipa", alphabet);
    TRY(require(e, "ph", &ipa));
    return walk_annotated(w, e, SAY_PHONEMES, ipa);
}

static utter_status read_say_as(walk *w, const xmlNode *e)
{
    const char *kind, *format = attribute(e, "format");
    TRY(require(e, "interpret-as", &kind));
    char both[32];
    const bool has_format = format && strcmp(kind, "date") == 0;
    if (has_format) snprintf(both, sizeof both, "date %s", format);
    return walk_annotated(w, e, SAY_AS, has_format ? both : kind);
}

/* A change of voice or prosody cuts the text, and between sentences their pause must stay. */
static utter_status keep_sentence_pause(script *out)
{
    const bool is_due = script_ends_sentence(out) && !script_ends_block(out);
    return is_due ? script_add(out, CUE_BREAK, GAP_SENTENCE) : UTTER_OK;
}

/* SSML leaves the choice to the processor when no voice fits. */
static utter_status keep_voice(walk *w, const xmlNode *e, const char *cause)
{
    TRY(script_warn(w->out, "<voice> on line %ld of the SSML keeps the voice: %s", xmlGetLineNo(e),
                    cause));
    return walk_children(w, e);
}

static utter_status read_voice(walk *w, const xmlNode *e)
{
    speech *s = (speech *)w;
    const int outer = s->voice;
    const char *name;
    if (!attribute(e, "name"))
        return keep_voice(w, e, "voices are chosen by name alone; give a name");
    TRY(require(e, "name", &name));
    if (s->voices->find(s->voices->user, name, &s->voice) != UTTER_OK) {
        s->voice = outer;
        return keep_voice(w, e, utter_last_error());
    }
    TRY(keep_sentence_pause(w->out));
    TRY(script_add(w->out, CUE_VOICE, s->voice));
    TRY(walk_children(w, e));
    s->voice = outer;
    TRY(keep_sentence_pause(w->out));
    return script_add(w->out, CUE_VOICE, outer);
}

typedef struct {
    const char *attribute, *examples;
    float least, most;
    float levels[7]; /* for each of `names` */
    const char *names[8];
} prosody_scale;

static const prosody_scale RATE = {
    "rate",
    "slow, 80% or +10%",
    0.25f,
    4,
    { 0.5f, 0.75f, 1, 1.25f, 1.6f, 1 },
    { "x-slow", "slow", "medium", "fast", "x-fast", "default" },
};
static const prosody_scale VOLUME = {
    "volume",
    "silent, soft or -6dB",
    0,
    4,
    { 0, 0.25f, 0.5f, 1, 1.41f, 2, 1 },
    { "silent", "x-soft", "soft", "medium", "loud", "x-loud", "default" },
};

/* Of "80%", "+10%", "-6dB" or SSML 1.0's bare numbers; negative for other text. */
static double factor_in(const char *text, const prosody_scale *scale)
{
    const int sign = (*text == '+') - (*text == '-');
    double value;
    const char *unit = read_number(text + (sign != 0), &value);
    if (!unit) return -1;
    if (strcasecmp(unit, "dB") == 0) return pow(10, fmin((sign ? sign : 1) * value, 100) / 20);
    if (*unit && strcmp(unit, "%") != 0) return -1;
    if (*unit || scale == &VOLUME) value /= 100;
    return sign ? fmax(0, 1 + sign * value) : value;
}

/* A name sets the level, and a number scales the level outside the element. */
static utter_status read_level(const xmlNode *e, const prosody_scale *scale, float *level)
{
    const char *text = attribute(e, scale->attribute);
    if (!text) return UTTER_OK;
    for (size_t i = 0; scale->names[i]; i++) {
        if (strcmp(text, scale->names[i]) != 0) continue;
        *level = scale->levels[i];
        return UTTER_OK;
    }
    const double factor = factor_in(text, scale);
    if (factor < 0)
        return refuse(e, "has the %s \"%.32s\"; give one such as %s", scale->attribute, text,
                      scale->examples);
    *level = (float)fmin(fmax(*level * factor, scale->least), scale->most);
    return UTTER_OK;
}

static utter_status read_prosody(walk *w, const xmlNode *e)
{
    speech *s = (speech *)w;
    const prosody outer = s->prosody;
    TRY(read_level(e, &RATE, &s->prosody.rate));
    TRY(read_level(e, &VOLUME, &s->prosody.volume));
    if (s->prosody.rate == outer.rate && s->prosody.volume == outer.volume)
        return walk_children(w, e);
    TRY(keep_sentence_pause(w->out));
    TRY(script_set_prosody(w->out, s->prosody));
    TRY(walk_children(w, e));
    s->prosody = outer;
    TRY(keep_sentence_pause(w->out));
    return script_set_prosody(w->out, outer);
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
        { "break", read_break },     { "sub", read_sub },
        { "phoneme", read_phoneme }, { "say-as", read_say_as },
        { "voice", read_voice },     { "prosody", read_prosody },
        { "p s", read_unit },        { "desc meta metadata", walk_past },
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
    TRY(parse_xml(declares ? (byte_string){ text.data + blank, text.size - blank } : text,
                  "the SSML", &document));
    const xmlNode *root = xmlDocGetRootElement(document);
    speech s = { { read_element, out, .source = text }, voices, voices->first, { 1, 1 } };
    utter_status status =
        node_is(root, "speak")
            ? walk_note_language(&s.walk, root)
            : fail(UTTER_EFORMAT, "the SSML is not within <speak> and </speak>; add them");
    if (status == UTTER_OK) status = walk_children(&s.walk, root);
    xmlFreeDoc(document);
    return status;
}
