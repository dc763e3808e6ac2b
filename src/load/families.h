/* The table of model families. */
#ifndef UTTER_LOAD_FAMILIES_H
#define UTTER_LOAD_FAMILIES_H

#include "family/family.h"

extern const family *const FAMILIES[]; /* ends with NULL */

/* Another program's layout of a model, which is known by the path of its main file. */
typedef struct {
    const family *family;
    const char *main_file;
    const char *companion; /* a file that the family looks for by the main one; may be NULL */
    const char *sign;      /* If not NULL, this file must be there too. */
} other_layout;
extern const other_layout OTHER_LAYOUTS[]; /* ends with a NULL family */

/* Says that the family's models lack this UTTER_CAN_* bit, and names a model that has it. */
utter_status fail_ability(const family *f, uint32_t ability);

static inline bool part_is_model(const family *f, int part)
{
    return f->part_models && f->part_models[part];
}

#endif
