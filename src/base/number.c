#include "base/number.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

utter_status parse_number(const char *text, double *value)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return fail_memory();
    char *end;
    *value = strtod_l(text, &end, plain);
    if (end == text || *end) *value = NAN;
    freelocale(plain);
    return UTTER_OK;
}
