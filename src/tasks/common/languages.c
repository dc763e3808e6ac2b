#include "tasks/common/languages.h"

#include <string.h>
#include <strings.h>

bool is_same_language(const char *a, const char *b, bool exactly)
{
    const size_t length = strcspn(a, "-_");
    if (strcspn(b, "-_") != length || strncasecmp(a, b, length) != 0) return false;
    return !exactly || strcasecmp(a + length + !!a[length], b + length + !!b[length]) == 0;
}

utter_status language_find(const char *const *languages, const char *language, int *index)
{
    for (int exactly = 1; exactly >= 0; exactly--)
        for (*index = 0; languages[*index]; ++*index)
            if (is_same_language(languages[*index], language, exactly)) return UTTER_OK;

    buffer known = { 0 };
    for (size_t i = 0; languages[i]; i++)
        buffer_printf(&known, "%s%s", i ? ", " : "choose another model, or one of ", languages[i]);
    error_set("this model has no language \"%.32s\"; %s", language,
              known.size ? buffer_text(&known) : "leave the language out");
    buffer_free(&known);
    return UTTER_EUNSUPPORTED;
}
