/* For the find_name() and list() of a family with a few published models. */
#ifndef UTTER_FAMILY_CATALOGUE_H
#define UTTER_FAMILY_CATALOGUE_H

#include "family/family.h"

typedef struct {
    const char *name, *repo;
    const char *main_file; /* NULL if the repository holds one model */
    uint64_t bytes;        /* with its parts */
    uint32_t voices;       /* that have names */
} release;

typedef struct {
    const char *family, *language;
    const release *releases;    /* ends with a NULL name */
    const family *const *parts; /* whose first models it needs too; ends with NULL, or is NULL */
} catalogue;

utter_status catalogue_find(const catalogue *c, const char *name, char **repo, char **main_file);
utter_status catalogue_list(const catalogue *c, uint32_t flags, utter_model_entry_fn each,
                            void *user);

#endif
