#include "family/catalogue.h"

#include <string.h>

utter_status family_find_name(const family *f, const char *name, char **repo, char **main_file)
{
    if (!f->catalogue) return strchr(name, '/') ? UTTER_OK : f->find_name(name, repo, main_file);
    const release *r = f->catalogue->releases;
    while (r->name && strcmp(r->name, name) != 0 && strcmp(r->repo, name) != 0)
        r++;
    if (!r->name) return UTTER_OK;
    if (r->main_file && !(*main_file = strdup(r->main_file))) return fail_memory();
    return (*repo = strdup(r->repo)) ? UTTER_OK : fail_memory();
}

utter_status family_list(const family *f, uint32_t flags, utter_model_entry_fn each, void *user)
{
    const catalogue *c = f->catalogue;
    if (!c) return f->list(flags, each, user);
    for (const release *r = c->releases; r->name; r++)
        each(user, &(utter_model_entry){ r->name, f->name, c->language, r->bytes, r->voices,
                                         .downloaded = 1 });
    return UTTER_OK;
}
