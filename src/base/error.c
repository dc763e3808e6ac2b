#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/common.h"

static _Thread_local char message[ERROR_MESSAGE_BYTES];

void error_set(const char *format, ...)
{
    char line[ERROR_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    const int wanted = vsnprintf(line, sizeof line, format, args);
    va_end(args);

    size_t length = strlen(line);
    if (wanted >= (int)sizeof line) { /* Cut short: drop what may be part of a character. */
        while (length > 0 && (line[length - 1] & 0xC0) == 0x80)
            length--;
        if (length > 0) length--;
    }
    char *to = message;
    for (size_t i = 0; i < length; i++) {
        const unsigned char c = (unsigned char)line[i];
        const bool is_c1 = c == 0xC2 && (line[i + 1] & 0xE0) == 0x80; /* U+0080 to U+009F */
        *to++ = c < 0x20 || c == 0x7F || is_c1 ? '?' : line[i];
        i += is_c1;
    }
    *to = '\0';
}

const char *utter_last_error(void)
{
    return message;
}

utter_status keep_failure(first_failure *f, utter_status status)
{
    if (f->status != UTTER_OK || status == UTTER_OK || status == UTTER_NEED_TEXT) return status;
    snprintf(f->message, sizeof f->message, "%s", utter_last_error());
    return f->status = status;
}

utter_status kept_failure(const first_failure *f)
{
    return f->status == UTTER_OK ? UTTER_OK : fail(f->status, "%s", f->message);
}

utter_status options_read(void *ours, size_t our_size, const void *theirs, const char *type_name)
{
    enum { LARGEST_OPTIONS = 4096 }; /* A larger size is uninitialised, not a later version. */
    memset(ours, 0, our_size);
    if (!theirs) return UTTER_OK;

    uint32_t size;
    memcpy(&size, theirs, sizeof size);
    if (size < sizeof size || size > LARGEST_OPTIONS || size % sizeof size != 0)
        return fail(UTTER_EINVAL, "%s.size is %u; start from the struct's _INIT macro", type_name,
                    size);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return fail(UTTER_EINVAL, "%s sets a field that utter %s lacks; update the library",
                        type_name, UTTER_VERSION);
    memcpy(ours, theirs, MIN(our_size, size));
    return UTTER_OK;
}
