#include "models/valle/script.h"

#include <string.h>

#include "text/phonemes/phonemes.h"
#include "text/phonemes/punctuated.h"
#include "text/unicode.h"

enum { JAPANESE = 1, MANDARIN = 4 };

const char *const VALLE_LANGUAGES[] = { "en", "ja", "de", "fr", "zh", "ko", NULL };
static const char *const VOICES[] = { "en-us", "ja", "de", "fr-fr", "cmn-latn-pinyin", "ko" };

const char *valle_espeak_voice(int language)
{
    return VOICES[language];
}

utter_status valle_check_language(int language)
{
    return phonemes_check_voice(VOICES[language]);
}

/* espeak-ng would say "Chinese letter" for each. */
static utter_status refuse_kanji(const char *text)
{
    while (*text) {
        const char *start = text;
        if (u_hasBinaryProperty(unicode_next(&text), UCHAR_UNIFIED_IDEOGRAPH))
            return fail(UTTER_EUNSUPPORTED,
                        "utter cannot read kanji such as \"%.*s\"; write the Japanese text in kana",
                        (int)(text - start), start);
    }
    return UTTER_OK;
}

static utter_status append_with_tones(const char *numbered, buffer *ipa)
{
    static const char *const tones[] = { "ˇ", "ˉ", "ˊ", "ˋ", "_" };
    for (const char *c = numbered; *c; c++)
        TRY(*c >= '1' && *c <= '5' ? buffer_printf(ipa, "%s", tones[*c - '1'])
                                   : buffer_append(ipa, c, 1));
    return UTTER_OK;
}

utter_status valle_phonemes(int language, const char *text, buffer *ipa)
{
    if (language == JAPANESE) TRY(refuse_kanji(text));
    if (language != MANDARIN) return punctuated_phonemes(VOICES[language], text, ipa);
    buffer numbered = { 0 };
    utter_status status = punctuated_phonemes(VOICES[language], text, &numbered);
    if (status == UTTER_OK) status = append_with_tones(buffer_text(&numbered), ipa);
    buffer_free(&numbered);
    return status;
}

/* ---- Symbols --------------------------------------------------------------------------------- */

enum { FIRST_SINGLE = 4, FIRST_MERGED = 83, ID_OF_ONE = 211, LONGEST_MERGED = 16 };

/* clang-format off */
/* Several code points may share an id. The first stands for it. */
static const uint_least32_t *const SINGLES[FIRST_MERGED - FIRST_SINGLE] = {
    U" ᵝ", U"!", U"\"“ˇ", U"({[", U")}]", U",", U"-—", U".", U"ˉ", U":", U";", U"?", U"aäɒ",
    U"b", U"c", U"d", U"e", U"f", U"h", U"iĩ", U"j", U"k", U"l", U"m", U"nɴɲ", U"o\u031E",
    U"pɸ", U"q", U"rɽʁ", U"s", U"t", U"uøœyɣũ", U"v", U"wʍ", U"x", U"z", U"¡", U"«", U"»", U"¿",
    U"æ", U"ç", U"ð", U"ŋ", U"ɐ", U"ɑ", U"ɔ", U"ɕ", U"ə", U"ɚ", U"ɛ", U"ɜ", U"ɟ", U"ɡ", U"ɪ",
    U"ɬ", U"ɯ", U"ɹ", U"ɾ", U"ʃ", U"ʈ", U"ʊ", U"ʋ", U"ʌ", U"ʑ", U"ʒ", U"ʔ", U"ʲ", U"ˈ", U"ˌ",
    U"ː", U"\u0303", U"\u0329", U"θ", U"ᵻ", U"ˊ", U"ˋ", U"”_", U"…",
};

/* The halves of each later id. Ids are in the order of merging. */
static const uint8_t MERGES[256 - FIRST_MERGED][2] = {
    {72, 54}, {23, 74}, {16, 58}, {28, 19}, {72, 58}, {20, 58}, {72, 44}, {46, 52}, {29, 65},
    {49, 74}, {72, 88}, {52, 28}, {35, 74}, {72, 67}, {72, 85}, {33, 34}, {72, 50}, {72, 91},
    {72, 84}, {72, 92}, {44, 86}, {74, 61}, {58, 47}, {55, 74}, {58, 28}, {34, 52}, {67, 36},
    {16, 65}, {52, 26}, {72, 95}, {34, 63}, {58, 39}, {72, 106}, {73, 67}, {44, 34}, {19, 69},
    {99, 74}, {58, 34}, {72, 110}, {53, 61}, {83, 28}, {37, 67}, {26, 23}, {22, 84}, {73, 54},
    {37, 58}, {124, 39}, {46, 117}, {24, 95}, {29, 104}, {46, 58}, {33, 83}, {73, 58},
    {102, 61}, {28, 34}, {72, 65}, {94, 34}, {22, 114}, {73, 92}, {22, 44}, {50, 104}, {83, 61},
    {128, 46}, {78, 19}, {72, 132}, {30, 61}, {119, 26}, {27, 73}, {63, 94}, {25, 34}, {73, 91},
    {99, 104}, {21, 61}, {44, 39}, {116, 34}, {63, 84}, {83, 26}, {73, 110}, {96, 28}, {52, 33},
    {22, 106}, {26, 97}, {89, 28}, {87, 61}, {65, 19}, {61, 78}, {26, 19}, {17, 157}, {25, 33},
    {28, 100}, {142, 19}, {62, 53}, {54, 61}, {87, 47}, {57, 61}, {28, 141}, {50, 28}, {36, 53},
    {27, 85}, {21, 143}, {46, 53}, {34, 65}, {46, 175}, {178, 34}, {96, 27}, {34, 61},
    {33, 101}, {109, 90}, {27, 87}, {22, 89}, {135, 27}, {26, 93}, {58, 25}, {33, 30},
    {22, 193}, {48, 28}, {46, 88}, {26, 87}, {62, 23}, {26, 83}, {17, 61}, {25, 61}, {26, 89},
    {87, 26}, {24, 112}, {67, 27}, {150, 84}, {17, 78}, {37, 161}, {73, 107}, {87, 28},
    {100, 28}, {134, 19}, {17, 84}, {83, 19}, {97, 34}, {17, 85}, {155, 208}, {58, 33},
    {53, 39}, {133, 33}, {94, 33}, {17, 111}, {58, 21}, {107, 90}, {52, 27}, {78, 39}, {73, 95},
    {37, 93}, {21, 34}, {37, 84}, {98, 61}, {26, 101}, {84, 39}, {30, 34}, {24, 65}, {53, 19},
    {73, 85}, {25, 37}, {73, 179}, {97, 19}, {58, 27}, {96, 98}, {100, 169}, {34, 33},
    {135, 113}, {33, 153}, {19, 87}, {92, 61}, {22, 48}, {33, 93}, {62, 146}, {37, 248},
};
/* clang-format on */

static int32_t id_of(UChar32 c)
{
    for (size_t i = 0; i < COUNT_OF(SINGLES); i++)
        if (unicode_among(c, SINGLES[i])) return FIRST_SINGLE + (int32_t)i;
    return c == '1' ? ID_OF_ONE : VALLE_UNKNOWN;
}

bool valle_has_symbol(int32_t c)
{
    return id_of(c) != VALLE_UNKNOWN;
}

/* Each merge goes over the text once. That is the order by rank, since its halves rank before it.
 */
static size_t merge(int32_t *ids, size_t count)
{
    for (size_t m = 0; m < COUNT_OF(MERGES); m++) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            const bool joins =
                i + 1 < count && ids[i] == MERGES[m][0] && ids[i + 1] == MERGES[m][1];
            ids[kept++] = joins ? FIRST_MERGED + (int32_t)m : ids[i];
            i += joins;
        }
        count = kept;
    }
    return count;
}

utter_status valle_tokenize(const char *ipa, size_t bytes, buffer *ids)
{
    buffer_set_size(ids, 0);
    TRY(buffer_reserve(ids, (bytes + 2) * sizeof(int32_t)));
    int32_t *at = (int32_t *)ids->data;
    size_t count = 0;
    at[count++] = VALLE_BEGIN;
    for (const char *end = ipa + bytes; ipa < end;)
        at[count++] = id_of(unicode_next(&ipa));
    at[count++] = VALLE_END;
    buffer_set_size(ids, merge(at, count) * sizeof *at);
    return UTTER_OK;
}

utter_status valle_spell(int32_t id, buffer *ipa)
{
    int32_t pending[LONGEST_MERGED] = { id };
    for (int count = 1; count > 0;) {
        id = pending[--count];
        if (id >= FIRST_MERGED) {
            pending[count++] = MERGES[id - FIRST_MERGED][1];
            pending[count++] = MERGES[id - FIRST_MERGED][0];
        } else if (id >= FIRST_SINGLE) {
            TRY(unicode_append(ipa, (UChar32)*SINGLES[id - FIRST_SINGLE]));
        }
    }
    return UTTER_OK;
}
