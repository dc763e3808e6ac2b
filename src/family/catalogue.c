#include "family/catalogue.h"

#include <string.h>

utter_status family_find_name(const family *f, const char *name, char **repo, char **main_file)
{
    if (!f->catalogue) return f->find_name(name, repo, main_file);
    const release *r = f->catalogue->releases;
    while (r->name && strcmp(r->name, name) != 0)
        r++;
    if (!r->name) return UTTER_OK;
    if (r->main_file && !(*main_file = strdup(r->main_file))) return fail_memory();
    return (*repo = strdup(r->repo)) ? UTTER_OK : fail_memory();
}

static bool is_main_file(const release *r, const char *file)
{
    if (r->main_file) return strcmp(file, r->main_file) == 0;
    return string_ends_with(file, ".safetensors") || string_ends_with(file, ".pth") ||
           string_ends_with(file, ".bin");
}

static void note_part(void *has_parts, const utter_model_entry *entry)
{
    *(bool *)has_parts &= entry->downloaded;
}

utter_status family_list(const family *f, uint32_t flags, utter_model_entry_fn each, void *user)
{
    const catalogue *c = f->catalogue;
    if (!c) return f->list(flags, each, user);
    bool has_parts = true;
    for (const family *const *part = c->parts; part && *part; part++)
        TRY(family_list(*part, 0, note_part, &has_parts));
    for (const release *r = c->releases; r->name; r++) {
        utter_model_entry entry = { r->name, f->name, c->language, .voices = r->voices,
                                    .bytes = r->bytes };
        buffer files = { 0 };
        const utter_status status = hub_list_cached(r->repo, &files);
        for (const char *file = NULL; (file = next_name(&files, file));)
            entry.downloaded |= has_parts && is_main_file(r, file);
        buffer_free(&files);
        TRY(status);
        if (entry.downloaded || !(flags & UTTER_LIST_DOWNLOADED)) each(user, &entry);
    }
    return UTTER_OK;
}
