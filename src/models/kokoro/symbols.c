/* The model was trained on the symbols of its maker's package misaki, which has one letter for each
 * diphthong and affricate. The rules are those by which misaki takes words from espeak-ng,
 * and some that give what its dictionaries have instead: those for "ɹɹ", "e^ə", "i^ə" and "ɐ". */
#include "models/kokoro/symbols.h"

#include <string.h>
#include <unicode/uscript.h>

#include "text/phonemes/punctuated.h"
#include "text/unicode.h"

/* clang-format off */
#define SYLLABIC "\u0329"
#define NASAL "\u0303"

#define JOINED \
    { "a^ɪ", "I" }, { "a^ʊ", "W" }, { "e^ɪ", "A" }, { "ɔ^ɪ", "Y" }, { "d^ʒ", "ʤ" }, { "t^ʃ", "ʧ" }

/* misaki keeps "ɐ" only in "a", "an" and "am". "@" holds its place meanwhile. */
#define ENGLISH_FIRST \
    { " ɐ ", "@" }, { " ɐn ", "@n" }, { " ɐm ", "@m" }, \
    { "ʔˌn" SYLLABIC, "ʔn" }, { "ʔn" SYLLABIC, "ʔn" }, JOINED, { "ə^l", "ᵊl" }, \
    { "ʲo", "jo" }, { "ʲə", "jə" }, { "ʲ", "" }, { "e", "A" }, { "ɚ", "əɹ" }, { "r", "ɹ" }, \
    { "x", "k" }, { "ç", "k" }, { "ɐ", "ə" }, { "@", "ɐ" }, \
    { "ɬ", "l" }, { NASAL, "" }, \
    { "l" SYLLABIC, "ᵊl" }, { "m" SYLLABIC, "ᵊm" }, { "n" SYLLABIC, "ᵊn" }, \
    { "ŋ" SYLLABIC, "ᵊŋ" }, { "ɹ" SYLLABIC, "ᵊɹ" }, { SYLLABIC, "" }

#define ENGLISH_LAST { "o", "ɔ" }, { "ɾ", "T" }, { "ʔ", "t" }, { "^", "" }, { 0 }

static const respelling AMERICAN[] = {
    ENGLISH_FIRST, { "o^ʊ", "O" }, { "ɜːɹ", "ɜɹ" }, { "ɜː", "ɜɹ" }, { "ɪə", "iə" }, { "ː", "" },
    { "ɹɹ", "ɹ" }, ENGLISH_LAST,
};

static const respelling BRITISH[] = {
    { "e^ə", "ɛː" }, { "i^ə", "ɪə" }, ENGLISH_FIRST, { "iə", "ɪə" }, { "ə^ʊ", "Q" }, ENGLISH_LAST,
};

static const respelling OTHERS[] = {
    JOINED, { "d^z", "ʣ" }, { "o^ʊ", "O" }, { "ə^ʊ", "Q" }, { "s^s", "S" }, { "t^s", "ʦ" },
    { "^", "" }, { "-", "" }, { 0 },
};

/* By id. A "$" is unused. */
static const uint_least32_t SYMBOLS[] =
    U"$;:,.!?$$—…\"()“” \u0303ʣʥʦʨᵝꭧAI$$$$$O$Q$ST$$W$Yᵊabcdef$hijklmnopq"
    U"rstuvwxyzɑɐɒæ$$βɔɕç$ɖðʤə$ɚɛɜ$$ɟ$ɡ$$$$$$ɥ$ɨɪʝ$$$$$$ɯɰŋɳɲɴø$ɸθ"
    U"œ$$ɹ$ɾɻ$ʁɽʂʃʈʧ$ʊʋ$ʌɣɤ$χʎ$$$ʒʔ$$$$$$$ˈˌː$$$ʰ$ʲ$$$$↓$→↗↘$$$ᵻ";
/* clang-format on */

const char *const KOKORO_LANGUAGES[] = { "en_US", "en_GB", "es", "fr", "hi", "it", "pt_BR", NULL };
static const char LETTERS[] = "abefhip";
static const char *const ESPEAK_VOICES[] = { "en-us", "en-gb", "es", "fr-fr", "hi", "it", "pt-br" };

int kokoro_language_by_letter(char first)
{
    const char *letter = first ? strchr(LETTERS, first) : NULL;
    return letter ? (int)(letter - LETTERS) : 0;
}

const char *kokoro_espeak_voice(int language)
{
    return ESPEAK_VOICES[language];
}

utter_status kokoro_check_script(char voice_letter, const char *text)
{
    for (const char *p = text; *p && (voice_letter == 'j' || voice_letter == 'z');) {
        const UChar32 c = unicode_next(&p);
        if (u_isalpha(c) &&
            (uscript_hasScript(c, USCRIPT_HAN) || uscript_hasScript(c, USCRIPT_HIRAGANA) ||
             uscript_hasScript(c, USCRIPT_KATAKANA)))
            return fail(UTTER_EUNSUPPORTED,
                        "utter cannot read Japanese or Mandarin for Kokoro, as in \"%s\"; give the "
                        "phonemes that the maker's misaki makes of it (--phonemes)",
                        quotation(text).text);
    }
    return UTTER_OK;
}

utter_status kokoro_phonemes(int language, const char *text, buffer *symbols)
{
    const respelling *rules = language == 0 ? AMERICAN : language == 1 ? BRITISH : OTHERS;
    return respelled_phonemes(ESPEAK_VOICES[language], rules, text, symbols);
}

int32_t kokoro_id(int32_t c)
{
    if (c == U'«') c = U'“';
    if (c == U'»') c = U'”';
    for (int32_t id = 1; c != '$' && SYMBOLS[id]; id++)
        if (SYMBOLS[id] == (uint_least32_t)c) return id;
    return 0;
}
