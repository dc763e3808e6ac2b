/* Which models the cache has, and bringing one into it. */
#include "family/catalogue.h"
#include "load/families.h"
#include "load/model_files.h"

static utter_status gather(const char *name, utter_progress_fn progress, void *user, unsigned how)
{
    model_files files;
    const utter_model_options o = { .progress = progress, .user = user };
    utter_status status = model_files_locate(&files, name, &o, how, NULL);
    if (status == UTTER_OK && how & LOCATE_ALL_PARTS && files.family->pull_rest) {
        const hub_options hub = locate_hub_options(&o, how);
        status = files.family->pull_rest(&hub);
    }
    model_files_free(&files);
    return status;
}

utter_status utter_pull(const char *name, utter_progress_fn progress, void *user)
{
    return gather(name ? name : UTTER_DEFAULT_MODEL, progress, user,
                  LOCATE_ALL_PARTS | LOCATE_NEWEST);
}

typedef struct {
    uint32_t flags;
    utter_model_entry_fn each;
    void *user;
    bool out_of_memory;
} model_listing;

/* The answer comes from the code that opens or pulls the model, so the two cannot disagree. */
static bool is_cached(model_listing *l, const char *name, unsigned how)
{
    const utter_status status = gather(name, NULL, NULL, how | LOCATE_IN_CACHE);
    l->out_of_memory |= status == UTTER_ENOMEM;
    return status == UTTER_OK;
}

static void check_entry(void *user, const utter_model_entry *listed)
{
    model_listing *l = user;
    utter_model_entry entry = *listed;
    entry.downloaded = entry.downloaded && is_cached(l, entry.name, LOCATE_TO_OPEN);
    entry.complete = entry.downloaded && is_cached(l, entry.name, LOCATE_ALL_PARTS);
    if (!l->out_of_memory && (entry.downloaded || !(l->flags & UTTER_LIST_DOWNLOADED)))
        l->each(l->user, &entry);
}

utter_status utter_list_models(uint32_t flags, utter_model_entry_fn each, void *user)
{
    if (!each || flags & ~(uint32_t)UTTER_LIST_DOWNLOADED)
        return fail(UTTER_EINVAL,
                    "utter_list_models() got no callback or an unknown flag; see utter.h");
    model_listing l = { flags, each, user, .out_of_memory = false };
    for (const family *const *f = FAMILIES; *f; f++)
        TRY(family_list(*f, flags, check_entry, &l));
    return l.out_of_memory ? fail_memory() : UTTER_OK;
}
