/* A family's short names. */
#ifndef UTTER_FAMILY_CATALOGUE_H
#define UTTER_FAMILY_CATALOGUE_H

#include "family/family.h"

typedef struct {
    const char *name, *repo;
    const char *main_file; /* NULL if the repository holds one model */
    uint64_t bytes;        /* with all parts */
    uint32_t voices;       /* the number of named voices */
} release;

struct catalogue {
    const char *language;
    const release *releases; /* ends with a NULL name */
};

/* find_name() and list() of family.h, for any family. A release is also found by its repository. */
utter_status family_find_name(const family *f, const char *name, char **repo, char **main_file);
utter_status family_list(const family *f, uint32_t flags, utter_model_entry_fn each, void *user);

#endif
