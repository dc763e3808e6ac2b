#include "text/script.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text/punctuation.h"

enum { MOST_CUES = 2000000 }; /* about 100 MB */
enum { MOST_WARNING_BYTES = 1024, MOST_CLOSING_MARKS = 64 };

const annotation TEX_ANNOTATION = { SAY_TEX };

utter_status annotation_new(buffer *owner, int kind, const char *value, const annotation **out)
{
    TRY(buffer_reserve(owner, sizeof(annotation *)));
    annotation *made = malloc(sizeof *made + strlen(value) + 1);
    if (!made) return fail_memory();
    made->kind = kind;
    memcpy(made->value, value, strlen(value) + 1);
    *out = made;
    return buffer_append(owner, &made, sizeof(annotation *));
}

utter_status annotation_of_link(buffer *owner, byte_string target, const annotation **out)
{
    if (target.size < 3 || *target.data != '/' || target.data[target.size - 1] != '/')
        return UTTER_OK;
    const byte_string inside = { target.data + 1, target.size - 2 };
    if (memchr(inside.data, '/', inside.size) || !has_ipa_symbol(inside)) return UTTER_OK;
    char *ipa = strndup(inside.data, inside.size);
    const utter_status status = ipa ? annotation_new(owner, SAY_PHONEMES, ipa, out) : fail_memory();
    free(ipa);
    return status;
}

utter_status annotation_of_code(buffer *owner, byte_string code, const annotation **out)
{
    for (size_t i = 0; i < code.size; i++)
        if (code.data[i] <= ' ' || code.data[i] > '~' || u_isalnum(code.data[i])) return UTTER_OK;
    return code.size ? annotation_new(owner, SAY_AS, "signs", out) : UTTER_OK;
}

void annotations_free(buffer *owner)
{
    for (size_t i = 0; i < owner->size / sizeof(annotation *); i++)
        free(((annotation **)owner->data)[i]);
    buffer_free(owner);
}

void script_free(script *s)
{
    annotations_free(&s->annotations);
    buffer_free(&s->prosodies);
    buffer_free(&s->language);
    buffer_free(&s->warnings);
    buffer_free(&s->cues);
    buffer_free(&s->text);
}

static bool is_verbatim(const cue *c)
{
    return c->text.end - c->text.start == c->source.end - c->source.start;
}

static cue *last_cue(const script *s)
{
    return s->cues.size ? (cue *)(s->cues.data + s->cues.size) - 1 : NULL;
}

static utter_status add_cue(script *s, const cue *added)
{
    if (s->cues.size < MOST_CUES * sizeof *added)
        return buffer_append(&s->cues, added, sizeof *added);
    return fail(UTTER_ELIMIT, "the document has more than %d runs of text and breaks; split it",
                MOST_CUES);
}

static utter_status add_item_number(script *s, size_t place)
{
    char number[16];
    const int size = snprintf(number, sizeof number, "%d: ", s->item);
    s->item = 0;
    return script_add_text(s, (byte_string){ number, (size_t)size }, (span){ place, place });
}

utter_status script_add_text(script *s, byte_string text, span source)
{
    const bool is_blank = text.size == 0 || (text.size == 1 && (uint8_t)*text.data <= ' ');
    if (text.size == 0 || (is_blank && last_cue(s) && last_cue(s)->kind == CUE_BREAK))
        return UTTER_OK;
    if (s->item && !is_blank) TRY(add_item_number(s, source.start));
    const cue added = {
        CUE_TEXT, 0, { s->text.size, s->text.size + text.size }, source, s->annotation
    };
    TRY(buffer_append(&s->text, text.data, text.size));
    for (const char *p = text.data; !s->has_sound && p < text.data + text.size;)
        s->has_sound = u_isalnum(unicode_next(&p)) || s->annotation;

    cue *last = last_cue(s);
    if (!last || last->kind != CUE_TEXT || last->annotation != s->annotation ||
        last->source.end != source.start || !is_verbatim(last) || !is_verbatim(&added))
        return add_cue(s, &added);
    last->text.end = added.text.end;
    last->source.end = source.end;
    return UTTER_OK;
}

utter_status script_add(script *s, int kind, int value)
{
    return add_cue(s, &(cue){ .kind = kind, .value = value });
}

utter_status script_end_block(script *s, text_gap gap)
{
    cue *last = last_cue(s);
    if (last && last->kind == CUE_BREAK) {
        last->value = MAX(last->value, (int)gap);
        return UTTER_OK;
    }
    TRY(script_add(s, CUE_MARK, '.'));
    return script_add(s, CUE_BREAK, gap);
}

bool script_ends_block(const script *s)
{
    return !last_cue(s) || last_cue(s)->kind == CUE_BREAK;
}

bool script_ends_sentence(const script *s)
{
    const char *start = buffer_text(&s->text), *p = start + s->text.size;
    for (int i = 0; i < MOST_CLOSING_MARKS && p > start; i++) {
        const UChar32 c = unicode_previous(&p);
        if (!u_isUWhiteSpace(c) && !is_quote_or_bracket(c))
            return unicode_among(punctuation_of(c), U".?!");
    }
    return false;
}

utter_status script_set_prosody(script *s, prosody p)
{
    TRY(script_add(s, CUE_PROSODY, (int)(s->prosodies.size / sizeof p)));
    return buffer_append(&s->prosodies, &p, sizeof p);
}

utter_status script_warn(script *s, const char *format, ...)
{
    char line[MOST_WARNING_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (s->warnings.size >= MOST_WARNING_BYTES || has_name(&s->warnings, line)) return UTTER_OK;
    return buffer_append(&s->warnings, line, strlen(line) + 1);
}

utter_status script_set_annotation(script *s, int kind, const char *value)
{
    return annotation_new(&s->annotations, kind, value, &s->annotation);
}

const cue *script_next(const script *s, script_cursor *at, UChar32 *c, origin *from)
{
    if (at->cue == s->cues.size / sizeof(cue)) return NULL;
    const cue *now = (const cue *)s->cues.data + at->cue;
    if (now->kind == CUE_TEXT) {
        const char *p = s->text.data + now->text.start + at->done;
        const size_t start = now->source.start + at->done, size = utf8_length(*p);
        *c = unicode_next(&p);
        if (*c == '\n') *c = ' ';
        *from = (origin){ is_verbatim(now) ? (span){ start, start + size } : now->source,
                          .annotation = now->annotation };
        at->done += size;
    }
    if (at->done == now->text.end - now->text.start) *at = (script_cursor){ at->cue + 1, 0 };
    return now;
}
