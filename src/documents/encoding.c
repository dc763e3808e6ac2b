#include "documents/encoding.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unicode/ucnv.h>

enum { DECLARATION_BYTES = 4096, NAME_BYTES = 40 };

/* The bytes before the first that is a NUL or not UTF-8. */
static size_t valid_size(const buffer *text)
{
    int32_t at = 0;
    for (int32_t next = 0, size = (int32_t)text->size; at < size; at = next) {
        UChar32 c;
        U8_NEXT((const uint8_t *)text->data, next, size, c);
        if (c <= 0) break;
    }
    return (size_t)at;
}

static utter_status refuse(const buffer *text, size_t at, const char *encoding, const char *name)
{
    size_t line = 1;
    for (const char *p = buffer_text(text), *end = p + at; p < end; p++)
        line += *p == '\n' || (*p == '\r' && p[1] != '\n');
    if (at < text->size && text->data[at] == '\0')
        return fail(UTTER_EFORMAT,
                    "line %zu of %s has a NUL byte, as UTF-16 and binary files do; save it as "
                    "UTF-8, or give its encoding",
                    line, name);
    return fail(UTTER_EFORMAT,
                "line %zu of %s is not valid %s; save it as UTF-8, or give its encoding", line,
                name, encoding);
}

/* Of <?xml encoding="NAME"?>, <meta charset=NAME> or <meta content="...; charset=NAME">. */
static bool find_declaration(const buffer *text, char encoding[NAME_BYTES])
{
    char head[DECLARATION_BYTES];
    snprintf(head, sizeof head, "%.*s", (int)sizeof head - 1, text->data);
    for (char *tag = head, *end; (tag = strchr(tag, '<')) && (end = strchr(tag, '>'));
         tag = end + 1) {
        *end = '\0';
        const char *key = strncmp(tag, "<?xml", 5) == 0       ? strstr(tag, "encoding")
                          : strncasecmp(tag, "<meta", 5) == 0 ? strcasestr(tag, "charset")
                                                              : NULL;
        if (key && sscanf(key, "%*[A-Za-z]%*[ =\"']%39[-_.:A-Za-z0-9]", encoding) == 1) return true;
    }
    return false;
}

static UConverter *open_converter(const char *encoding, UErrorCode *error)
{
    /* As in browsers: files that claim Latin-1 or ASCII often have Windows' quotes. */
    UConverter *from = ucnv_open(encoding, error);
    if (from && (ucnv_getType(from) == UCNV_LATIN_1 || ucnv_getType(from) == UCNV_US_ASCII)) {
        ucnv_close(from);
        from = ucnv_open("windows-1252", error);
    }
    ucnv_setToUCallBack(from, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, error);
    return from;
}

/* On failure the text is what came before the fault. */
static utter_status convert(buffer *text, const char *encoding, const char *name)
{
    UErrorCode error = U_ZERO_ERROR;
    UConverter *from = open_converter(encoding, &error);
    if (!from && error == U_MEMORY_ALLOCATION_ERROR) return fail_memory();
    if (!from)
        return fail(UTTER_EUNSUPPORTED,
                    "the encoding of %s, \"%.40s\", is unknown; save it as UTF-8, or give one such "
                    "as utf-16, windows-1252 or shift_jis",
                    name, encoding);
    buffer out = { 0 };
    utter_status status = UTTER_OK;
    for (const char *p = text->data, *end = p + text->size; status == UTTER_OK && p < end;) {
        const UChar32 c = ucnv_getNextUChar(from, &p, end, &error);
        if (U_FAILURE(error)) break;
        status = unicode_append(&out, c);
    }
    ucnv_close(from);
    buffer_free(text);
    *text = out;
    const bool is_whole = U_SUCCESS(error) || error == U_INDEX_OUTOFBOUNDS_ERROR;
    return status != UTTER_OK || is_whole ? status : refuse(text, text->size, encoding, name);
}

utter_status decode_text(buffer *text, const char *given, const char *name)
{
    char declared[NAME_BYTES];
    UErrorCode error = U_ZERO_ERROR;
    if (!given && text->size && starts_wide_text(*text->data))
        given = ucnv_detectUnicodeSignature(text->data, (int32_t)text->size, NULL, &error);
    if (!given && valid_size(text) == text->size) return UTTER_OK;
    if (!given && find_declaration(text, declared) && strncasecmp(declared, "utf", 3) != 0)
        given = declared;
    if (given) TRY(convert(text, given, name));
    const size_t valid = valid_size(text);
    return valid == text->size ? UTTER_OK : refuse(text, valid, "UTF-8", name);
}
