#include "charset.h"

#include <stdlib.h>
#include <unicode/ucnv.h>

#include "terminal.h"

enum { MOST_EXPANSION = 9, PIVOT_UNITS = 256 }; /* A byte of ISCII can be three characters. */

struct charset {
    const char *name;
    UConverter *from, *to;
    UChar pivot[PIVOT_UNITS], *pivot_start, *pivot_end;
    size_t line_breaks;
    char converted[MOST_EXPANSION * (MOST_CHARSET_BYTES + 8)];
};

int charset_open(const char *name, charset **out)
{
    charset *c = *out = calloc(1, sizeof *c);
    if (!c) return out_of_memory();
    c->name = name;
    c->pivot_start = c->pivot_end = c->pivot;

    /* As in browsers: files that claim Latin-1 often have Windows' quotes in its unused places. */
    UErrorCode error = U_ZERO_ERROR;
    c->from = ucnv_open(name, &error);
    if (c->from && ucnv_getType(c->from) == UCNV_LATIN_1) {
        ucnv_close(c->from);
        c->from = ucnv_open("windows-1252", &error);
    }
    c->to = ucnv_open("UTF-8", &error);
    ucnv_setToUCallBack(c->from, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, &error);
    if (U_SUCCESS(error)) return DONE;
    if (error == U_MEMORY_ALLOCATION_ERROR) return out_of_memory();
    return misuse("\"%s\" is not an encoding; give one such as utf-16, windows-1252 or shift_jis",
                  name);
}

void charset_free(charset *c)
{
    if (!c) return;
    ucnv_close(c->from);
    ucnv_close(c->to);
    free(c);
}

int charset_convert(charset *c, const char *source, const char **text, size_t *size)
{
    char *end = c->converted;
    UErrorCode error = U_ZERO_ERROR;
    ucnv_convertEx(c->to, c->from, &end, c->converted + sizeof c->converted, text, *text + *size,
                   c->pivot, &c->pivot_start, &c->pivot_end, c->pivot + PIVOT_UNITS, false,
                   *size == 0, &error);
    *text = c->converted;
    *size = (size_t)(end - c->converted);
    for (size_t i = 0; i < *size; i++)
        c->line_breaks += c->converted[i] == '\n';
    if (U_SUCCESS(error)) return DONE;
    return failure("line %zu of %s is not valid %s; give its real encoding with --encoding",
                   c->line_breaks + 1, source, c->name);
}
