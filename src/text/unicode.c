#include "text/unicode.h"

#include <string.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

enum {
    MAX_ACCENTS = 30,  /* on one letter, as in Unicode's stream-safe text */
    MAX_EXPANSION = 4, /* UTF-16 units of NFD for each unit of any text */
    FIRST_ACCENT = 0x300,
};

utter_status unicode_fail(UErrorCode error)
{
    if (error == U_MEMORY_ALLOCATION_ERROR) return fail_memory();
    if (error == U_INVALID_CHAR_FOUND)
        return fail(UTTER_EFORMAT, "the text is not valid UTF-8; save it as UTF-8");
    return fail(UTTER_EUNSUPPORTED, "the ICU library failed with %s; reinstall it",
                u_errorName(error));
}

utter_status unicode_append(buffer *out, UChar32 c)
{
    uint8_t bytes[U8_MAX_LENGTH];
    size_t size = 0;
    U8_APPEND_UNSAFE(bytes, size, c);
    return buffer_append(out, bytes, size);
}

UChar32 unicode_next(const char **text)
{
    UChar32 c;
    size_t size = 0;
    U8_NEXT_UNSAFE(*text, size, c);
    *text += size;
    return c;
}

UChar32 unicode_previous(const char **text)
{
    do
        --*text;
    while (U8_IS_TRAIL(**text));
    const char *start = *text;
    return unicode_next(&start);
}

utter_status unicode_decompose(const char *text, buffer *out)
{
    const size_t size = strlen(text);
    if (size > INT32_MAX / (3 * MAX_EXPANSION))
        return fail(UTTER_ELIMIT, "a text of %zu bytes is too long for one piece; split it", size);

    const int32_t room = (int32_t)size * MAX_EXPANSION;
    buffer scratch = { 0 };
    TRY(buffer_reserve(out, 3 * (size_t)room));
    TRY(buffer_reserve(&scratch, (size + (size_t)room) * sizeof(UChar)));
    UChar *given = (UChar *)scratch.data, *decomposed = given + size;

    UErrorCode error = U_ZERO_ERROR;
    int32_t length = 0, bytes = 0;
    const UNormalizer2 *nfd = unorm2_getNFDInstance(&error);
    u_strFromUTF8(given, (int32_t)size, &length, text, (int32_t)size, &error);
    if (length) length = unorm2_normalize(nfd, given, length, decomposed, room, &error);
    u_strToUTF8(out->data + out->size, 3 * room, &bytes, decomposed, length, &error);
    buffer_free(&scratch);
    if (U_FAILURE(error)) return unicode_fail(error);
    buffer_set_size(out, out->size + (size_t)bytes);
    return UTTER_OK;
}

/* Composes the last `count` code points again. */
static utter_status compose_tail(const UNormalizer2 *nfc, buffer *points, size_t count)
{
    enum { ROOM = 2 * MAX_EXPANSION * (MAX_ACCENTS + 1) };
    UChar given[ROOM], composed[ROOM];
    UChar32 result[ROOM];
    const size_t kept = points->size - count * sizeof(UChar32);

    UErrorCode error = U_ZERO_ERROR;
    int32_t length = 0;
    u_strFromUTF32(given, ROOM, &length, (UChar32 *)(points->data + kept), (int32_t)count, &error);
    length = unorm2_normalize(nfc, given, length, composed, ROOM, &error);
    u_strToUTF32(result, ROOM, &length, composed, length, &error);
    if (U_FAILURE(error)) return unicode_fail(error);
    buffer_set_size(points, kept);
    return buffer_append(points, result, (size_t)length * sizeof(UChar32));
}

utter_status unicode_append_composed(buffer *points, UChar32 c)
{
    TRY(buffer_append(points, &c, sizeof c));
    if (c < FIRST_ACCENT) return UTTER_OK;

    UErrorCode error = U_ZERO_ERROR;
    const UNormalizer2 *nfc = unorm2_getNFCInstance(&error);
    if (U_FAILURE(error)) return unicode_fail(error);

    const UChar32 *text = (const UChar32 *)points->data;
    const size_t length = points->size / sizeof c;
    size_t count = 1;
    while (count < length && !unorm2_hasBoundaryBefore(nfc, text[length - count])) {
        if (count++ <= MAX_ACCENTS) continue;
        buffer_set_size(points, points->size - sizeof c);
        return UTTER_OK;
    }
    return compose_tail(nfc, points, count);
}

utter_status unicode_compose(const char *text, buffer *out)
{
    buffer points = { 0 };
    utter_status status = UTTER_OK;
    while (status == UTTER_OK && *text)
        status = unicode_append_composed(&points, unicode_next(&text));
    for (size_t i = 0; status == UTTER_OK && i < points.size / sizeof(UChar32); i++)
        status = unicode_append(out, ((const UChar32 *)points.data)[i]);
    buffer_free(&points);
    return status;
}

bool unicode_spells(const char *bytes, const char *text)
{
    buffer nfc = { 0 }, nfd = { 0 };
    const bool is_same =
        strcmp(bytes, text) == 0 ||
        (unicode_compose(text, &nfc) == UTTER_OK && strcmp(bytes, buffer_text(&nfc)) == 0) ||
        (unicode_decompose(text, &nfd) == UTTER_OK && strcmp(bytes, buffer_text(&nfd)) == 0);
    buffer_free(&nfc);
    buffer_free(&nfd);
    return is_same;
}

size_t unicode_lower(const char *text, char lower[4])
{
    const UChar32 c = u_tolower(unicode_next(&text));
    size_t size = 0;
    U8_APPEND_UNSAFE(lower, size, c);
    return size;
}

bool has_ipa_symbol(byte_string text)
{
    for (const char *p = text.data; p < text.data + text.size;) {
        const UChar32 c = unicode_next(&p);
        const UBlockCode block = ublock_getCode(c);
        if (unicode_among(c, U"æðŋθβχᵊᵻ") || block == UBLOCK_IPA_EXTENSIONS ||
            block == UBLOCK_SPACING_MODIFIER_LETTERS || block == UBLOCK_COMBINING_DIACRITICAL_MARKS)
            return true;
    }
    return false;
}
