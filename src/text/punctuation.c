#include "text/punctuation.h"

/* Latin first, then Greek, Armenian, Arabic, Indic, Tibetan, Georgian, Myanmar, Ethiopic and CJK.
 * Dashes count as semicolons, as they do in espeak-ng and so in the voices trained on it. */
static const struct {
    char mark;
    const uint_least32_t *forms;
} marks[] = {
    { '.', U".\u0589\u06D4\u0964\u0965\u0DF4\u0F0D\u0F0E\u10FB\u104B\u1362\u1368。．｡︒﹒" },
    { ',', U",\u055D\u060C\u0F14\u104A\u1363、，､︐︑﹐﹑" },
    { '?', U"?⁇\u037E\u061F\u1367？︖﹖" },
    { '!', U"!‼！︕﹗" },
    { ':', U":\u1365\u1366：︓﹕" },
    { ';', U";–—⸺⸻\u0387\u061B\u1364；︔﹔︱︲" },
    { PUNCTUATION_ELLIPSIS, U"…⋯︙" },
    { PUNCTUATION_INVERTED, U"¿¡" },
};

char punctuation_of(UChar32 c)
{
    if (!unicode_is(c, U_GC_P_MASK | U_GC_SM_MASK)) return 0;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (unicode_among(c, marks[i].forms)) return marks[i].mark;
    return 0;
}

bool is_unspaced_script(UChar32 c)
{
    const int32_t width = u_getIntPropertyValue(c, UCHAR_EAST_ASIAN_WIDTH);
    return (width == U_EA_WIDE || width == U_EA_FULLWIDTH) &&
           u_getIntPropertyValue(c, UCHAR_HANGUL_SYLLABLE_TYPE) == U_HST_NOT_APPLICABLE;
}
