#include "models/valle/script.h"

#include <string.h>

#include "text/phonemes/phonemes.h"
#include "text/phonemes/punctuated.h"
#include "text/unicode.h"

enum { JAPANESE = 1, MANDARIN = 4 };

const char *const VALLE_LANGUAGES[] = { "en", "ja", "de", "fr", "zh", "ko", NULL };
static const char *const VOICES[] = { "en-us", "ja", "de", "fr-fr", "cmn-latn-pinyin", "ko" };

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
