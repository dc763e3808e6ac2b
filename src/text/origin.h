/* What goes with each character on its way from a document to speech. */
#ifndef UTTER_TEXT_ORIGIN_H
#define UTTER_TEXT_ORIGIN_H

#include "text/unicode.h"

typedef struct {
    size_t start, end; /* in bytes */
} span;

/* What came between a piece and the one before it, from weakest to strongest. */
typedef enum { GAP_START, GAP_WORD, GAP_CLAUSE, GAP_SENTENCE, GAP_PARAGRAPH, GAP_SECTION } text_gap;

/* Factors on the speed and the amplitude, as SSML's prosody sets them. */
typedef struct {
    float rate, volume;
} prosody;

/* A document's instruction on how to say some of its text, as SSML's sub, phoneme and say-as. */
typedef struct {
    enum { SAY_ALIAS, SAY_PHONEMES, SAY_AS, SAY_TEX } kind;
    char value[]; /* the words; the IPA; a kind of text, such as "ordinal" or "date dmy" */
} annotation;

/* For text that is a formula in TeX. */
extern const annotation TEX_ANNOTATION;

/* Makes an annotation that lasts until annotations_free(). `owner` starts zeroed. */
utter_status annotation_new(buffer *owner, int kind, const char *value, const annotation **out);
void annotations_free(buffer *owner);

/* Makes one if a link's target gives its label's sound, as in "[Siobhan](/ʃɪvˈɔn/)". */
utter_status annotation_of_link(buffer *owner, byte_string target, const annotation **out);

/* Makes one if inline code is only signs, as in "the `?` operator", so that they are named. */
utter_status annotation_of_code(buffer *owner, byte_string code, const annotation **out);

typedef struct {
    span source;
    const annotation *annotation; /* usually NULL */
    UChar32 printed;              /* if not 0, the curly form of a mark that was straightened */
    bool is_added;                /* for the ear only, as the full stop after a heading is */
} origin;

#endif
