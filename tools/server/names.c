#include "server/names.h"

#include <string.h>
#include <strings.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

static spelling normalised(const char *name, const UNormalizer2 *(*form)(UErrorCode *))
{
    enum { UNITS = sizeof(spelling) };
    UChar given[UNITS], normal[UNITS];
    spelling s;
    int32_t length = 0;
    UErrorCode error = U_ZERO_ERROR;
    u_strFromUTF8(given, UNITS, &length, name, -1, &error);
    const UNormalizer2 *normaliser = form(&error);
    length = unorm2_normalize(normaliser, given, length, normal, UNITS, &error);
    u_strToUTF8(s.text, sizeof s.text - 1, &length, normal, length, &error);
    s.text[U_SUCCESS(error) ? length : 0] = '\0';
    return s;
}

spelling composed(const char *name)
{
    return normalised(name, unorm2_getNFCInstance);
}

spelling decomposed(const char *name)
{
    return normalised(name, unorm2_getNFDInstance);
}

static bool is_ascii(const char *name)
{
    while (*name && !(*name & 0x80))
        name++;
    return !*name;
}

/* A request compares its voice with each of a model's, which may be a thousand. */
bool is_same_name(const char *a, const char *b)
{
    if (strcmp(a, b) == 0) return true;
    if (is_ascii(a) && is_ascii(b)) return false;
    const spelling first = composed(a), second = composed(b);
    return *first.text && strcmp(first.text, second.text) == 0;
}

spelling trimmed(const char *name)
{
    static const char space[] = " \t\r\n";
    spelling s = composed(name + strspn(name, space));
    for (size_t end = strlen(s.text); end > 0 && strchr(space, s.text[end - 1]);)
        s.text[--end] = '\0';
    return s;
}

bool is_like_name(const char *own, const char *given)
{
    const spelling bare = trimmed(given);
    return is_same_name(own, given) || is_same_name(own, bare.text) ||
           (*own && strcasecmp(own, bare.text) == 0);
}
