#include "arrays/formats.h"

#include <jansson.h>

#include "weights/json.h"

enum { LONGEST_TEXT_MIB = 16 }; /* two days of ACE-Step's tokens */

static bool scan_code(const char **at, bool is_token, int64_t *code)
{
    if (is_token && !skip_word(at, TOKEN_START)) return false;
    const bool negative = skip_word(at, "-");
    uint64_t size;
    if (!scan_number(at, &size)) return false;
    size = MIN(size, UINT32_MAX);
    *code = negative ? -(int64_t)size : (int64_t)size;
    return is_token ? skip_word(at, TOKEN_END) : !**at || strchr(", \t\r\n", **at);
}

static utter_status fail_code(const char *name, const char *text, size_t index, const char *fault)
{
    int length = 0; /* Only ASCII is quoted, so that no character is split. */
    while (length < 32 && text[length] >= ' ' && text[length] <= '~')
        length++;
    return fail(UTTER_EFORMAT,
                "code %zu of %s %s, at \"%.*s\"; write codes as 12,345 or as " TOKEN_START
                "12" TOKEN_END,
                index + 1, name, fault, length, text);
}

/* Commas or white space separate the codes of a list. Lines of several codes each, with no comma to
 * join them, could be codebooks or frames or just wrapped, so they are refused. */
static utter_status parse_codes(const char *name, const char *at, const char *end, buffer *codes)
{
    skip_space(&at);
    const bool tokens = *at == '<';
    bool goes_down = false, goes_across = false;
    while (at < end) {
        const char *start = at;
        const size_t index = codes->size / sizeof(int32_t);
        int64_t code;
        if (!scan_code(&at, tokens, &code)) return fail_code(name, start, index, "is malformed");
        if (code < INT32_MIN || code > INT32_MAX)
            return fail_code(name, start, index, "does not fit 32 bits");
        TRY(buffer_append(codes, &(int32_t){ (int32_t)code }, sizeof(int32_t)));

        at += strspn(at, " \t");
        const bool line_ends = *at == '\r' || *at == '\n';
        skip_space(&at);
        const bool comma = skip_word(&at, ",");
        skip_space(&at);
        goes_down |= at < end && line_ends && !comma;
        goes_across |= at < end && (comma || !line_ends);
    }
    if (!tokens && goes_down && goes_across)
        return fail(UTTER_EFORMAT,
                    "%s is a table, not one list; join its lines with commas, or save it as .npy",
                    name);
    return codes->size ? UTTER_OK : fail_no_frames(name);
}

static utter_status parse_request(const char *name, const char *at, const char *end, buffer *codes)
{
    json_error_t error;
    TRY(json_check_values((byte_string){ at, (size_t)(end - at) }, name));
    json_t *request = json_loadb(at, (size_t)(end - at), JSON_REJECT_DUPLICATES, &error);
    if (!request)
        return fail(UTTER_EFORMAT, "%s is not valid JSON (%s); correct line %d", name, error.text,
                    error.line);
    const char *text = json_string_value(json_object_get(request, "audio_codes"));
    const utter_status status =
        text ? parse_codes(name, text, text + strlen(text), codes)
             : fail(UTTER_EFORMAT,
                    "%s has no \"audio_codes\" string; give a request that holds codes", name);
    json_decref(request);
    return status;
}

static utter_status read_text(const input_file *file, bool is_json, buffer *text, buffer *codes)
{
    const size_t size = (size_t)file->size;
    TRY(buffer_reserve(text, size));
    TRY(input_file_read(file, 0, text->data, size));
    buffer_set_size(text, size);

    const char *at = text->data, *end = at + size;
    if (skip_word(&at, "\xFF\xFE") || skip_word(&at, "\xFE\xFF"))
        return fail(UTTER_EFORMAT, "%s is in UTF-16; save it as UTF-8", file->name);
    skip_word(&at, UTF8_MARK);
    return (is_json ? parse_request : parse_codes)(file->name, at, end, codes);
}

utter_status code_text_read(const input_file *file, bool is_json, buffer *codes)
{
    if (file->size > LONGEST_TEXT_MIB << 20)
        return fail(UTTER_ELIMIT, "%s is more than %d MiB of text; save the codes as .npy",
                    file->name, LONGEST_TEXT_MIB);
    buffer text = { 0 };
    const utter_status status = read_text(file, is_json, &text, codes);
    buffer_free(&text);
    return status;
}
