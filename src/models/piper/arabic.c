#include "models/piper/arabic.h"

#include <string.h>
#include <unicode/uscript.h>

#include "text/unicode.h"

#define VOWEL_MARKS U"\u064B\u064C\u064D\u064E\u064F\u0650\u0652" /* with sukun, for no vowel */
#define LONG_VOWELS U"\u0622\u0627\u0648\u0649\u064A\u0671"       /* which need no mark */

/* In marked text nine consonants in ten have a mark, or six if sukun and the endings are left out.
 * In plain text one in fifty has. */
#define LEAST_MARKED 0.4

typedef struct {
    size_t consonants, marks;
} tally;

static tally take_word(const char **text)
{
    tally word = { 0 };
    for (UChar32 c; **text && unicode_is(c = unicode_next(text), U_GC_L_MASK | U_GC_M_MASK);) {
        const bool is_arabic = unicode_is(c, U_GC_LO_MASK) && uscript_hasScript(c, USCRIPT_ARABIC);
        word.consonants += is_arabic && !unicode_among(c, LONG_VOWELS);
        word.marks += unicode_among(c, VOWEL_MARKS);
    }
    return word;
}

utter_status piper_require_vowel_marks(const char *espeak_voice, const char *text)
{
    if (strcmp(espeak_voice, "ar") != 0) return UTTER_OK;
    tally all = { 0 };
    for (const char *rest = text; *rest;) {
        const tally word = take_word(&rest);
        if (word.consonants < 2) continue; /* espeak-ng knows those, and writers leave them bare. */
        all.consonants += word.consonants;
        all.marks += word.marks;
    }
    if ((double)all.marks >= LEAST_MARKED * (double)all.consonants) return UTTER_OK;
    return fail(UTTER_EUNSUPPORTED,
                "this voice needs Arabic with its vowel marks (tashkeel), and \"%s\" lacks them; "
                "add them first, with a diacritiser such as libtashkeel",
                quotation(text).text);
}
