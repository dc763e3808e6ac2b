#include "load/near_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "family/catalogue.h"
#include "family/voice_names.h"
#include "load/families.h"

/* The family whose published voices have this name or make this mix, or NULL. Any model may take
 * a number. */
static const family *family_of_voice(const char *voice)
{
    if (!voice[strspn(voice, "#0123456789")] || strpbrk(voice, "/.")) return NULL;
    for (const family *const *f = FAMILIES; *f; f++) {
        if (!(*f)->speech || !(*f)->speech->list_voice_files) continue;
        buffer files = { 0 };
        const utter_status status = (*f)->speech->list_voice_files(NULL, voice, &files);
        buffer_free(&files);
        if (status == UTTER_OK) return *f;
    }
    return NULL;
}

static bool is_short_name(const char *name)
{
    char *repo = NULL, *main_file = NULL;
    for (const family *const *f = FAMILIES; *f && !repo && !strchr(name, '/'); f++)
        if (family_find_name(*f, name, &repo, &main_file) != UTTER_OK) break;
    const bool is_found = repo;
    free(repo);
    free(main_file);
    return is_found;
}

utter_status refuse_foreign_voice(const family *f, const char *voice)
{
    const family *owner = family_of_voice(voice);
    if (owner && owner != f)
        return fail(UTTER_ENOTFOUND, "%s is a voice of %s, and not of this model; give -m %s",
                    voice, owner->name, owner->name);
    if (!is_short_name(voice)) return UTTER_OK;
    return fail(UTTER_ENOTFOUND, "%s is a model, and not a voice of this one; give -m %s", voice,
                voice);
}

typedef struct {
    const char *wanted;
    char name[128];
    int edits;
    bool is_listed; /* `wanted` itself */
} nearest;

/* Of two names that are as near, the shorter wins: "pythia-1b" for "pythia-1". */
static void consider(void *user, const utter_model_entry *entry)
{
    nearest *n = user;
    const int edits = name_distance(n->wanted, entry->name);
    n->is_listed |= strcmp(n->wanted, entry->name) == 0;
    if (edits > n->edits ||
        (edits == n->edits && *n->name && strlen(entry->name) >= strlen(n->name)))
        return;
    n->edits = edits;
    snprintf(n->name, sizeof n->name, "%s", entry->name);
}

/* Without its index, Piper lists only the downloaded voices. An unlisted name may then be right. */
static nearest find_nearest(const location *at, bool is_absent)
{
    nearest n = { at->name, .edits = MIN((int)strlen(at->name) / 3, is_absent ? 4 : 2) };
    consider(&n, &(utter_model_entry){ .name = UTTER_DEFAULT_MODEL });
    const bool has_asked_hub = is_absent && at->repo;
    for (const family *const *f = FAMILIES; *f; f++)
        if (!has_asked_hub || family_list(*f, 0, consider, &n) != UTTER_OK)
            family_list(*f, UTTER_LIST_DOWNLOADED, consider, &n);
    return n;
}

utter_status suggest_model(const location *at, utter_status status)
{
    const bool is_absent = status == UTTER_ENOTFOUND;
    if ((!is_absent && !hub_is_unreachable(status)) || at->is_short_name || strchr(at->name, '/'))
        return status;
    char message[ERROR_MESSAGE_BYTES];
    snprintf(message, sizeof message, "%s", utter_last_error());
    const family *owner = family_of_voice(at->name);
    if (owner)
        return fail(status, "%s is a voice, and not a model; give -m %s --voice %s", at->name,
                    owner->name, at->name);
    const nearest n = find_nearest(at, is_absent);
    if (!*n.name || n.is_listed) return fail(status, "%s", message);
    return fail(status, "%s; the nearest name is %s", message, n.name);
}
