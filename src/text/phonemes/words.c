#include "text/phonemes/words.h"

#include <string.h>

/* clang-format off */
static const char *const CLASSES[][2] = {
    { "article", " a an the another every each no " },
    { "possessive", " my your his its our their whose thy " },
    { "her", " her " },
    { "that", " this that " },
    { "quantifier", " these those some any all both many much more most few several such other either enough less " },
    { "to", " to " },
    { "of", " of " },
    { "preposition", " in on at by for with from into onto upon about over under after before between through"
      " during without within against among across behind near around towards toward despite via per"
      " beside beyond along like as than until " },
    { "particle", " up down out off away back aside apart together aloud open " },
    { "modal", " will would can could shall should may might must cannot can't won't wouldn't couldn't"
      " shouldn't mustn't shan't do does did don't doesn't didn't please let's i'll you'll we'll he'll"
      " she'll they'll it'll gonna " },
    { "not", " not never " },
    { "subject", " i you we they " },
    { "he", " he she " },
    { "it", " it " },
    { "object", " me him us them myself yourself himself herself itself ourselves themselves something"
      " anything everything nothing someone anyone everyone nobody somebody everybody " },
    { "is", " am is are be isn't aren't i'm you're we're they're it's he's she's that's there's what's " },
    { "was", " was were been being wasn't weren't " },
    { "have", " have has had having haven't hasn't hadn't i've you've we've they've " },
    { "and", " and or nor " },
    { "conjunction", " but if when while because although though unless whether since so where how why what " },
    { "who", " who which " },
    { "adverb", " also often always sometimes usually just still then now even only ever already again"
      " once soon later here there first thus therefore rather seldom today yesterday tomorrow well " },
    { "degree", " very too quite fairly pretty " },
    { "number", " one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty"
      " fifty sixty seventy eighty ninety hundred thousand million nineteen " },
    { "adjective", " new old good bad great big small large little long short high low major minor main own"
      " same last next best better worst full early late strong common public recent current free real"
      " second third whole single wide heavy cold hot warm deep poor rich young fresh sharp slight"
      " simple false true prime key huge black white red green blue dark fine due direct modern " },
    { "past", " said made took gave went came saw got became began found left held won lost wrote told"
      " brought built kept led met paid sent sat stood felt knew thought ran fell broke drew grew threw"
      " blew wore bought caught heard spoke slept wept rose taken given seen known shown done " },
    { "verb", " make take give get go come see keep find need want try help let provide include become"
      " seem feel look cause allow makes takes gives gets includes provides remains seems contains " },
};

static const char *const ENDINGS[][2] = {
    { "possessive", "'s" }, { "-ly", "ly" }, { "-ing", "ing" }, { "past", "ed" },
    { "adjective", "al" }, { "adjective", "ive" }, { "adjective", "ous" }, { "adjective", "ic" },
    { "adjective", "ful" }, { "adjective", "ble" }, { "adjective", "ary" }, { "adjective", "less" },
    { "adjective", "est" }, { "adjective", "ant" }, { "noun", "ion" }, { "noun", "ment" },
    { "noun", "ty" }, { "noun", "nce" }, { "noun", "ss" }, { "noun", "ure" }, { "noun", "us" },
    { "-s", "s" }, { "-s", "people" }, { "-s", "men" }, { "-s", "children" },
};
/* clang-format on */

static bool continues_word(const char *p)
{
    p += *p == '\'';
    return unicode_is(unicode_next(&p), U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK);
}

static word take_word(const char *text, const char **p)
{
    const char *start = *p;
    word w = { .is_word = **p != '\'' && continues_word(*p) };
    size_t capitals = 0, length = 0;
    do {
        capitals += u_isupper(unicode_next(p)) && capitals == length;
        length++;
    } while (w.is_word && continues_word(*p));
    w.place = (span){ (size_t)(start - text), (size_t)(*p - text) };
    w.letter_case = capitals > 1 ? CASE_UPPER : capitals ? CASE_CAPITALISED : CASE_LOWER;
    for (size_t i = 0; i < LONGEST_WORD && start + i < *p; i++)
        w.lower[i] = (char)(start[i] >= 'A' && start[i] <= 'Z' ? start[i] - 'A' + 'a' : start[i]);
    return w;
}

utter_status words_split(const char *text, buffer *words)
{
    bool may_close = true; /* so that many a "[[" with no end costs one search */
    for (const char *p = text; *(p += strspn(p, " \t\n"));) {
        const bool opens = may_close && strncmp(p, "[[", 2) == 0;
        const char *close = opens ? strstr(p, "]]") : NULL;
        may_close &= !opens || close;
        const word w = close ? (word){ { (size_t)(p - text), (size_t)(close + 2 - text) },
                                       "",
                                       true,
                                       CASE_CAPITALISED }
                             : take_word(text, &p);
        p = text + w.place.end;
        TRY(buffer_append(words, &w, sizeof w));
    }
    return UTTER_OK;
}

bool word_is(const word *w, const char *list)
{
    const size_t size = strlen(w->lower);
    for (const char *p = list; size && (p = strstr(p + 1, w->lower));)
        if (p[-1] == ' ' && p[size] == ' ') return true;
    return false;
}

const char *word_class(const word *w)
{
    if (!w->is_word && strchr(",-\"", *w->lower)) return w->lower;
    if (!w->is_word) return strchr(".!?;:(", *w->lower) ? "stop" : "sign";
    if (u_isdigit((uint8_t)*w->lower)) return "number";
    for (size_t i = 0; i < COUNT_OF(CLASSES); i++)
        if (word_is(w, CLASSES[i][1])) return CLASSES[i][0];
    if (w->letter_case == CASE_CAPITALISED && w->place.start && !string_ends_with(w->lower, "'s"))
        return "name";
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (strlen(w->lower) > 3 && string_ends_with(w->lower, ENDINGS[i][1])) return ENDINGS[i][0];
    return "other";
}
