#include "tasks/complete/stops.h"

#include <string.h>
#include <unicode/ustring.h>

/* Whole characters only, so that cutting the text before a stop never splits one. */
static bool is_utf8(const char *text)
{
    UErrorCode error = U_ZERO_ERROR;
    u_strFromUTF8(NULL, 0, NULL, text, -1, &error);
    return error != U_INVALID_CHAR_FOUND;
}

utter_status stops_read(buffer *stops, const char *const *list)
{
    for (int i = 0; list && list[i]; i++) {
        const size_t size = strnlen(list[i], MAX_STOP_BYTES + 1);
        if (i == MAX_STOPS || size > MAX_STOP_BYTES)
            return fail(
                UTTER_ELIMIT,
                "the stop texts are too many or too long; give at most %d, of up to %d bytes",
                MAX_STOPS, MAX_STOP_BYTES);
        if (size == 0 || !is_utf8(list[i]))
            return fail(UTTER_EINVAL,
                        "stop text %d is empty or is not UTF-8; correct it or leave it out", i + 1);
        TRY(buffer_append(stops, list[i], size + 1));
    }
    return UTTER_OK;
}

size_t stops_clear_length(const buffer *stops, const buffer *text, size_t *found)
{
    size_t clear = text->size;
    for (size_t at = 0; at < text->size; at++) {
        for (const char *stop = NULL; (stop = next_name(stops, stop));) {
            const size_t size = strlen(stop), left = text->size - at;
            if (memcmp(text->data + at, stop, MIN(size, left)) != 0) continue;
            *found = size;
            if (size <= left) return at;
            clear = MIN(clear, at);
        }
    }
    *found = 0;
    return clear;
}
