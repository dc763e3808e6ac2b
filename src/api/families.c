#include "api/families.h"

#include <string.h>

#include "models/neox/neox.h"
#include "models/piper/piper.h"

const family *const FAMILIES[] = {
    &NEOX_FAMILY,
    &PIPER_FAMILY,
    NULL,
};

const char *utter_family_at(size_t index)
{
    return index < COUNT_OF(FAMILIES) - 1 ? FAMILIES[index]->name : NULL;
}

const utter_setting *utter_setting_at(const char *family_name, size_t index)
{
    for (const family *const *f = FAMILIES; family_name && *f; f++) {
        if (strcmp((*f)->name, family_name) != 0) continue;
        for (const utter_setting *s = (*f)->settings; s->name; s++)
            if (index-- == 0) return s;
    }
    return NULL;
}

utter_status utter_list_models(uint32_t flags, utter_model_entry_fn each, void *user)
{
    if (!each || flags & ~(uint32_t)UTTER_LIST_DOWNLOADED)
        return fail(UTTER_EINVAL,
                    "utter_list_models() got no callback or an unknown flag; see utter.h");
    for (const family *const *f = FAMILIES; *f; f++)
        TRY((*f)->list(flags, each, user));
    return UTTER_OK;
}
