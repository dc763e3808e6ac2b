#include "text/phonemes/homographs.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "text/phonemes/homograph_table.h"

enum { TOPIC_REACH = 14, STEM_BYTES = 6, MOST_SKIPPED = 2 };

const size_t HOMOGRAPH_COUNT = COUNT_OF(HOMOGRAPHS);

/* Sorted by feature. A positive sum means the second reading. */
typedef struct {
    uint32_t feature;
    int8_t weight;
} weighted_feature;

static const weighted_feature WEIGHTS[] = {
#include "text/phonemes/homograph_weights.inc"
};

static int compare_spelling(const void *spelling, const void *h)
{
    return strcmp(spelling, ((const homograph *)h)->spelling);
}

const homograph *homograph_find(const word *w)
{
    return bsearch(w->lower, HOMOGRAPHS, HOMOGRAPH_COUNT, sizeof *HOMOGRAPHS, compare_spelling);
}

/* ---- Features -------------------------------------------------------------------------------- */

typedef struct {
    const homograph *homograph;
    const word *words;
    size_t count, at;
    feature_list features;
} context;

static const word *neighbour(const context *c, int offset)
{
    const size_t i = c->at + (size_t)offset;
    return i < c->count ? &c->words[i] : NULL;
}

static const char *text_at(const context *c, int offset)
{
    const word *w = neighbour(c, offset);
    return w ? w->lower : ".";
}

static const char *class_at(const context *c, int offset)
{
    const word *w = neighbour(c, offset);
    return w ? word_class(w) : "stop";
}

static void add(context *c, feature_scope scope, const char *owner, const char *name, const char *a,
                const char *b)
{
    uint64_t hash = HASH_START;
    const char *const texts[] = { owner, name, a, b };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash_text(&hash, texts[i]);
    const uint32_t feature = ((uint32_t)(hash ^ hash >> 32) & ~3u) | scope;
    for (size_t i = 0; i < c->features.count; i++)
        if (c->features.at[i] == feature) return;
    if (c->features.count < MOST_FEATURES) c->features.at[c->features.count++] = feature;
}

/* A sign of the part of speech counts for the word, for its kind, and for all verbs. */
static void add_syntax(context *c, const char *name, const char *a, const char *b)
{
    static const char *const kinds[] = { "NOUN", "ADJECTIVE", "PLURAL" };
    const homograph_kind kind = c->homograph->kind;
    add(c, SCOPE_WORD, c->homograph->spelling, name, a, b);
    if (kind != BY_MEANING) add(c, SCOPE_SHARED, kinds[kind], name, a, b);
    if (kind != BY_MEANING) add(c, SCOPE_SHARED, "VERB", name, a, b);
}

static void add_topic(context *c)
{
    for (int offset = -TOPIC_REACH; offset <= TOPIC_REACH; offset++) {
        const word *w = neighbour(c, offset);
        if (!offset || !w || !w->is_word || strlen(w->lower) < 3) continue;
        const char *class = word_class(w);
        if (strstr("past was is modal have", class))
            add(c, SCOPE_WORD, c->homograph->spelling, offset < 0 ? "tense<" : "tense>", class, "");
        if (strstr("article preposition and possessive that", class)) continue;
        char stem[STEM_BYTES + 1];
        snprintf(stem, sizeof stem, "%.*s",
                 (int)MIN(STEM_BYTES, strlen(w->lower) - string_ends_with(w->lower, "s")),
                 w->lower);
        add(c, SCOPE_TOPIC, c->homograph->spelling, "topic", stem, "");
    }
}

/* The offset of the last word before the homograph that is no adverb. */
static int governor_of(const context *c)
{
    int offset = -1;
    while (offset >= -MOST_SKIPPED && strstr("adverb -ly not", class_at(c, offset)) &&
           strcmp(class_at(c, offset), "-") != 0)
        offset--;
    return offset;
}

feature_list homograph_features(const homograph *h, const word *words, size_t count, size_t at)
{
    context c = { h, words, count, at, .features.count = 0 };
    const char *before = class_at(&c, -1), *after = class_at(&c, 1);
    const bool is_first = strcmp(before, "stop") == 0 || strcmp(before, "\"") == 0;
    const bool has_capital = words[at].letter_case == CASE_CAPITALISED;
    const int governor = governor_of(&c);
    add_syntax(&c, "bias", "", "");
    add_syntax(&c, "case", is_first ? "first" : has_capital ? "capital" : "small", "");
    add_syntax(&c, "word-1", text_at(&c, -1), "");
    add_syntax(&c, "word+1", text_at(&c, 1), "");
    add_syntax(&c, "word-2", text_at(&c, -2), before);
    add_syntax(&c, "word+2", after, text_at(&c, 2));
    add_syntax(&c, "class-1", before, "");
    add_syntax(&c, "class+1", after, "");
    add_syntax(&c, "classes-2-1", class_at(&c, -2), before);
    add_syntax(&c, "classes-1+1", is_first ? "stop" : before, after);
    add_syntax(&c, "classes+1+2", after, class_at(&c, 2));
    add_syntax(&c, "governor", class_at(&c, governor), "");
    add_syntax(&c, "governors", class_at(&c, governor - 1), class_at(&c, governor));
    if (strstr("and ,", before)) add_syntax(&c, "conjunct", class_at(&c, -3), "");
    add_topic(&c);
    return c.features;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

static int compare_feature(const void *key, const void *entry)
{
    const uint32_t a = *(const uint32_t *)key, b = ((const weighted_feature *)entry)->feature;
    return (a > b) - (a < b);
}

int homograph_choose(const homograph *h, const word *words, size_t count, size_t at)
{
    const feature_list features = homograph_features(h, words, count, at);
    int sum = 0;
    for (size_t i = 0; i < features.count; i++) {
        const weighted_feature *found =
            bsearch(&features.at[i], WEIGHTS, COUNT_OF(WEIGHTS), sizeof *WEIGHTS, compare_feature);
        sum += found ? found->weight : 0;
    }
    return sum > 0;
}
