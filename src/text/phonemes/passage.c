#include "text/phonemes/passage.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unicode/uscript.h>
#include <unicode/utrans.h>

#include "text/punctuation.h"

/* ---- Legible characters ---------------------------------------------------------------------- */

enum {
    FIRST_OTHER_SCRIPT = 0x370, /* Greek */
    LAST_OTHER_SCRIPT = 0x1CFF, /* Vedic */
    FIRST_PICTURE = 0x2300,     /* From here on, "other symbols" are drawings, Braille and emoji. */
    FIRST_ARABIC_VOWEL = 0x64B,
    SHADDA = 0x651, /* It follows the vowels, and doubles a consonant. */
    RUN_UNITS = 64, /* of UTF-16, put into Latin letters at once */
    MAX_EXPANSION = 32,
    LOOK_BACK = 5, /* code points, for the letter under some accents and hyphens */
};

/* A voice's scripts besides Latin. */
typedef struct {
    UScriptCode codes[4];
    int32_t count;
} scripts;

/* Languages of espeak-ng whose usual script ICU does not know by that name. */
static const char *const same_script[][2] = {
    { "cmn", "zh" }, { "hak", "zh" }, { "grc", "el" }, { "hyw", "hy" }, { "nog", "ru" },
};

static scripts scripts_of(const char *voice)
{
    char language[8];
    snprintf(language, sizeof language, "%.*s", (int)strcspn(voice, "-"), voice);
    const char *name = language;
    for (size_t i = 0; i < COUNT_OF(same_script); i++)
        if (strcasecmp(language, same_script[i][0]) == 0) name = same_script[i][1];

    scripts own = { 0 };
    UErrorCode error = U_ZERO_ERROR;
    own.count = uscript_getCode(name, own.codes, COUNT_OF(own.codes), &error);
    if (U_FAILURE(error) || own.codes[0] == USCRIPT_LATIN) own.count = 0;
    return own;
}

static bool is_foreign(const scripts *own, UChar32 c)
{
    if (c < FIRST_OTHER_SCRIPT) return false;
    for (int32_t i = 0; i < own->count; i++)
        if (uscript_hasScript(c, own->codes[i])) return false;
    if (c <= LAST_OTHER_SCRIPT) return true; /* even the accents that they share with Latin */
    return !uscript_hasScript(c, USCRIPT_LATIN) && !uscript_hasScript(c, USCRIPT_COMMON) &&
           !uscript_hasScript(c, USCRIPT_INHERITED);
}

/* Among the controls is U+0001, which starts a command; private characters are its own codes. */
static bool is_blank(UChar32 c)
{
    if (c >= FIRST_PICTURE && unicode_is(c, U_GC_SO_MASK)) return !unicode_among(c, U"♭♮");
    return c != '\n' && unicode_is(c, U_GC_Z_MASK | U_GC_CC_MASK | U_GC_CO_MASK | U_GC_CN_MASK);
}

/* As in "5 μm" or "2π": every voice has names for these. */
static bool is_lone_greek(UChar32 c, const char *next, const char *end)
{
    return unicode_among(c, U"αβγδεζηθικλμνξοπρστυφχψωΓΔΘΛΞΠΣΦΨΩ") &&
           (next == end || !uscript_hasScript(unicode_next(&next), USCRIPT_GREEK));
}

/* A hyphen joins two words, and 1.51 crashes if the first was a symbol that it left unsaid. */
static bool is_stray_hyphen(UChar32 c, const buffer *out, const char *next, const char *end)
{
    if (c != '-' || next == end || unicode_among(unicode_next(&next), U" \n-0123456789"))
        return false;
    const char *p = buffer_text(out) + out->size;
    for (int i = 0; i < LOOK_BACK && p > buffer_text(out); i++) {
        const UChar32 before = unicode_previous(&p);
        if (before != '-' && !unicode_is(before, U_GC_M_MASK)) return !u_isalnum(before);
    }
    return true;
}

/* Outside the Latin voices, 1.51 can crash on a word that is all marks and symbols, such as ",$".
 */
static bool needs_space_before(const scripts *own, UChar32 c, const buffer *out)
{
    const uint32_t signs = U_GC_P_MASK | U_GC_S_MASK;
    if (own->count == 0 || out->size == 0 || !unicode_is(c, signs)) return false;
    const char *p = out->data + out->size;
    const UChar32 before = unicode_previous(&p);
    return unicode_is(before, signs) && (is_spoken_symbol(before) || is_spoken_symbol(c));
}

/* All brackets sound alike, and a square one overruns a buffer in the Sinhala voice. */
static UChar32 rounded(UChar32 c)
{
    return c == '[' ? '(' : c == ']' ? ')' : c;
}

/* Unicode's normal forms put a shadda after its letter's vowel, which espeak-ng then loses. */
static utter_status append_shadda(buffer *out)
{
    const char *p = buffer_text(out) + out->size;
    const UChar32 before = out->size ? unicode_previous(&p) : 0;
    if (before < FIRST_ARABIC_VOWEL || before >= SHADDA) return unicode_append(out, SHADDA);
    buffer_set_size(out, p - out->data);
    TRY(unicode_append(out, SHADDA));
    return unicode_append(out, before);
}

static utter_status transliterate(UChar *units, int32_t *length, int32_t room)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static UTransliterator *to_latin;
    UErrorCode error = U_ZERO_ERROR;
    int32_t limit = *length;
    pthread_mutex_lock(&lock);
    if (!to_latin)
        to_latin =
            utrans_openU(u"Any-Latin; Latin-ASCII", -1, UTRANS_FORWARD, NULL, 0, NULL, &error);
    if (to_latin) utrans_transUChars(to_latin, units, length, room, 0, &limit, &error);
    pthread_mutex_unlock(&lock);
    return U_FAILURE(error) ? unicode_fail(error) : UTTER_OK;
}

/* Takes a run of foreign characters, and leaves out those with no Latin form. */
static utter_status append_in_latin(const scripts *own, const char **text, const char *end,
                                    buffer *out)
{
    UChar units[RUN_UNITS * MAX_EXPANSION];
    int32_t length = 0;
    for (const char *next = *text; next < end && length < RUN_UNITS; *text = next) {
        const UChar32 c = unicode_next(&next);
        if (!is_foreign(own, c) || is_blank(c) || punctuation_of(c)) break;
        U16_APPEND_UNSAFE(units, length, c);
    }
    TRY(transliterate(units, &length, COUNT_OF(units)));
    for (int32_t i = 0; i < length; i++)
        if (units[i] >= ' ' && units[i] <= '~') TRY(unicode_append(out, units[i]));
    return UTTER_OK;
}

/* Takes one character, or a run of foreign ones. */
static utter_status append_next(const scripts *own, const char **text, const char *end, buffer *out)
{
    const char *start = *text;
    const UChar32 c = unicode_next(text);
    if (is_blank(c) || is_stray_hyphen(c, out, *text, end)) return unicode_append(out, ' ');
    if (needs_space_before(own, c, out)) TRY(unicode_append(out, ' '));
    if (!is_foreign(own, c))
        return c == SHADDA ? append_shadda(out) : unicode_append(out, rounded(c));
    if (punctuation_of(c)) return buffer_printf(out, "%c ", punctuation_of(c));
    if (is_lone_greek(c, *text, end)) return buffer_printf(out, " %.2s ", start);
    *text = start;
    return append_in_latin(own, text, end, out);
}

utter_status legible_append(const char *voice, const char *text, const char *end, buffer *out)
{
    const scripts own = scripts_of(voice);
    while (text < end)
        TRY(append_next(&own, &text, end, out));
    return UTTER_OK;
}

/* ---- Passages -------------------------------------------------------------------------------- */

/* espeak-ng holds 725 bytes or 1,000 phonemes of a clause, and 160 bytes or 200 phonemes of a word.
 * It gathers "a.b.c." in 80 bytes, and misjudges the length of a word with a dot or an apostrophe.
 * A cost stands for both bytes and phonemes. */
enum { PASSAGE_COST = 700, WORD_COST = 140, NAME_COST = 8, MOST_DOTS = 16 };

/* Digits and symbols are read as words, and a Hangul syllable becomes three letters. */
static int cost_of(UChar32 c)
{
    if (unicode_is(c, U_GC_N_MASK) || is_spoken_symbol(c)) return NAME_COST;
    const bool syllable = u_getIntPropertyValue(c, UCHAR_SCRIPT) == USCRIPT_HANGUL;
    return U8_LENGTH(c) * (syllable ? 3 : 1);
}

/* A place at which the passage could end. */
typedef struct {
    const char *text;
    size_t size;
} ending;

static bool starts_word(UChar32 previous, UChar32 c)
{
    return c > ' ' &&
           (previous <= ' ' || (punctuation_of(previous) && is_unspaced_script(previous)));
}

/* Between two words, given the characters on both sides of the space. */
static bool starts_clause(UChar32 before, UChar32 c)
{
    return punctuation_of(before) && !punctuation_of(c) && !(before == '.' && u_islower(c));
}

utter_status passage_next(const char **text, const char *end, buffer *passage)
{
    ending clause = { 0 }, word = { 0 };
    int cost = 0, word_cost = 0, dots = 0;
    UChar32 previous = ' ', visible = ' ';
    buffer_set_size(passage, 0);
    while (*text < end && cost < PASSAGE_COST && word_cost < WORD_COST && dots < MOST_DOTS) {
        const ending here = { *text, passage->size };
        const UChar32 c = unicode_next(text);
        if (starts_word(previous, c)) {
            word = here;
            if (starts_clause(visible, c)) clause = here;
        }
        TRY(unicode_append(passage, c));
        cost += cost_of(c);
        word_cost = c <= ' ' || word.text == here.text ? cost_of(c) : word_cost + cost_of(c);
        if (c == '.' || c == '\'') word_cost = MAX(word_cost, WORD_COST / 2);
        dots += c == '.';
        previous = c;
        if (c > ' ') visible = c;
    }
    const ending best = clause.size ? clause : word;
    if (*text < end && best.size) {
        *text = best.text;
        buffer_set_size(passage, best.size);
    }
    /* At the very end of a text, espeak-ng can keep a mark for the next one. */
    return buffer_append(passage, " ", 1);
}
