#include "load/location.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "family/catalogue.h"
#include "load/families.h"
#include "load/file_names.h"

#define SEE_LIST "`utter models` lists the names"

/* ---- Choosing among files -------------------------------------------------------------------- */

static utter_status take_file(location *at, const char *file)
{
    if (file_kind_of(file) == FILE_UNKNOWN)
        return fail(UTTER_EFORMAT,
                    "%s is not a kind of model file that utter knows; give a model's folder, or "
                    "its .onnx, .gguf or .safetensors file",
                    file);
    const int stem = shard_stem_length(file);
    if (stem)
        return fail(UTTER_ENOTFOUND,
                    "%s is one of several shards, which are opened by their index; give the "
                    "folder, with %.*s%s.index.json in it",
                    file, stem, base_name(file), strrchr(file, '.'));
    at->main_file = strdup(file);
    return at->main_file ? UTTER_OK : fail_memory();
}

static file_rank best_rank(const buffer *names)
{
    file_rank best = RANK_NONE;
    for (const char *file = NULL; (file = next_name(names, file));)
        best = MAX(best, file_rank_of(file));
    return best;
}

static utter_status take_only_model(location *at, const char *place, const buffer *names)
{
    const file_rank best = best_rank(names);
    const char *found = NULL;
    for (const char *file = NULL; (file = next_name(names, file));) {
        if (best == RANK_NONE || file_rank_of(file) != best) continue;
        if (found && best != RANK_SHARD)
            return fail(UTTER_EINVAL, "%s holds several models; name one, such as %s%s%s", place,
                        at->repo ? place : "", at->repo ? "/" : "", found);
        found = file;
    }
    if (found) return take_file(at, found);
    return fail(UTTER_ENOTFOUND, "%s holds no model that utter knows; " SEE_LIST, place);
}

/* ---- Makers' layouts ------------------------------------------------------------------------- */

static utter_status holds_any_part(const family *f, const char *main_file, bool *holds)
{
    *holds = access(main_file, F_OK) == 0;
    for (int i = 1; f->parts[i] && !*holds; i++) {
        if (part_is_model(f, i)) continue;
        char *file = f->part_file(main_file, i);
        if (!file) return fail_memory();
        *holds = access(file, F_OK) == 0;
        free(file);
    }
    return UTTER_OK;
}

/* Takes `file` if this is the maker's repository, or else if the folder is a copy of some of it. */
static utter_status try_layout(location *at, const char *folder, const family *f, const char *repo,
                               const char *file)
{
    char *main_file = folder ? string_printf("%s/%s", folder, file) : strdup(file);
    if (!main_file) return fail_memory();
    bool fits = !folder && strcmp(at->repo, repo) == 0;
    const utter_status status = folder ? holds_any_part(f, main_file, &fits) : UTTER_OK;
    if (fits) {
        at->family = f;
        at->main_file = main_file;
    } else {
        free(main_file);
    }
    return status;
}

/* A repository with several networks in subfolders does not show which is the main one, but the
 * short name that a family shares with its model does. `folder` is NULL on the hub. */
static utter_status try_layouts(location *at, const char *folder)
{
    utter_status status = UTTER_OK;
    for (const family *const *f = FAMILIES; *f && status == UTTER_OK && !at->main_file; f++) {
        char *repo = NULL, *file = NULL;
        status = family_find_name(*f, (*f)->name, &repo, &file);
        if (status == UTTER_OK && file && strchr(file, '/'))
            status = try_layout(at, folder, *f, repo, file);
        free(repo);
        free(file);
    }
    return status;
}

/* The name that has this last component, or NULL. */
static const char *find_base_name(const buffer *names, const char *wanted)
{
    const char *name = NULL;
    while ((name = next_name(names, name)) && strcmp(base_name(name), wanted) != 0)
        continue;
    return name;
}

/* `names` are the files of a folder, or if that is NULL of a repository. */
static utter_status try_other_layouts(location *at, const char *folder, const buffer *names)
{
    for (const other_layout *l = OTHER_LAYOUTS; l->family && !at->main_file; l++) {
        if (l->sign && !find_base_name(names, l->sign)) continue;
        char *file = folder ? string_printf("%s/%s", folder, l->main_file) : strdup(l->main_file);
        if (!file) return fail_memory();
        if (folder ? access(file, F_OK) == 0 : has_name(names, file)) {
            at->family = l->family;
            at->main_file = file;
            at->companion = l->companion;
        } else {
            free(file);
        }
    }
    return UTTER_OK;
}

/* ---- Folders and repositories ---------------------------------------------------------------- */

static utter_status list_folder(const char *folder, buffer *names)
{
    DIR *dir = opendir(folder);
    if (!dir)
        return fail(UTTER_EIO, "cannot read %s (%s); check the path", folder, strerror(errno));
    utter_status status = UTTER_OK;
    for (const struct dirent *entry; status == UTTER_OK && (entry = readdir(dir));)
        if (entry->d_name[0] != '.')
            status = buffer_printf(names, "%s/%s%c", folder, entry->d_name, 0);
    closedir(dir);
    return status;
}

static utter_status choose_in_folder(location *at, const char *folder, const buffer *names)
{
    const file_rank best = best_rank(names);
    if (best < RANK_GGUF) TRY(try_other_layouts(at, folder, names));
    if (best < RANK_GGUF) TRY(try_layouts(at, folder));
    if (at->main_file) return UTTER_OK;
    const char *snapshots = find_base_name(names, "snapshots");
    if (best == RANK_NONE && snapshots)
        return fail(UTTER_ENOTFOUND,
                    "%s is where the hub's cache keeps a model's versions; give one of the folders "
                    "in %s, or the model's name as owner/repo",
                    folder, snapshots);
    return take_only_model(at, folder, names);
}

static utter_status find_in_folder(location *at, const char *folder)
{
    buffer names = { 0 };
    utter_status status = list_folder(folder, &names);
    if (status == UTTER_OK) status = choose_in_folder(at, folder, &names);
    buffer_free(&names);
    return status;
}

/* A repository that has what is needed in the cache needs no network. But a cached checkpoint with
 * an unusual name may be a minor part, so then the hub is asked if it can be. */
static utter_status find_in_repo(location *at)
{
    TRY(try_layouts(at, NULL));
    TRY(try_other_layouts(at, NULL, &at->cached));
    if (at->main_file) return UTTER_OK;
    const file_rank cached = at->hub->refresh ? RANK_NONE : best_rank(&at->cached);
    if (cached >= RANK_GGUF) return take_only_model(at, at->repo, &at->cached);
    if (at->config_is_enough &&
        (location_holds(at, CONFIG_FILE) || location_holds(at, "tokenizer.json")))
        return take_file(at, "model.safetensors");

    buffer names = { 0 };
    utter_status status = hub_list(at->repo, at->hub, &names);
    at->listed = status == UTTER_OK;
    if (at->listed) status = try_other_layouts(at, NULL, &names);
    if (at->listed ? status == UTTER_OK && !at->main_file
                   : hub_is_unreachable(status) && cached != RANK_NONE)
        status = take_only_model(at, at->repo, at->listed ? &names : &at->cached);
    buffer_free(&names);
    return status;
}

static utter_status find_short_name(location *at, const char *name)
{
    for (const family *const *f = FAMILIES; *f; f++) {
        TRY(family_find_name(*f, name, &at->repo, &at->main_file));
        if (!at->repo) continue;
        at->family = *f;
        TRY(hub_list_cached(at->repo, &at->cached));
        return at->main_file ? UTTER_OK : find_in_repo(at);
    }
    return fail(UTTER_ENOTFOUND, "there is no model or file named \"%s\"; " SEE_LIST, name);
}

utter_status location_find(location *at, const char *name)
{
    if (at->is_short_name) return find_short_name(at, name);
    struct stat info;
    if (stat(name, &info) == 0)
        return S_ISDIR(info.st_mode) ? find_in_folder(at, name) : take_file(at, name);
    const int why_not = errno;

    const char *slash = strchr(name, '/');
    if (!slash) return find_short_name(at, name);

    const char *file = strchr(slash + 1, '/');
    char *repo = strndup(name, file ? (size_t)(file - name) : strlen(name));
    if (!repo) return fail_memory();
    const bool is_repo = hub_is_repo_name(repo) && !file_kind_of(repo); /* not voices/a.onnx */
    if (!is_repo || (file && !file_kind_of(file))) {
        free(repo);
        return fail(why_not == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                    "cannot open %s (%s); check the path%s", name, strerror(why_not),
                    is_repo ? ", or for the hub give owner/repo or owner/repo/file" : "");
    }
    at->repo = repo;
    TRY(hub_list_cached(repo, &at->cached));
    return file ? take_file(at, file + 1) : find_in_repo(at);
}

void location_free(location *at)
{
    free(at->repo);
    free(at->main_file);
    buffer_free(&at->cached);
}

/* ---- Files ----------------------------------------------------------------------------------- */

bool location_holds(const location *at, const char *file)
{
    return at->repo ? has_name(&at->cached, file) : access(file, F_OK) == 0;
}

/* The model does without it, and loses what it is for. */
static utter_status fetch_companion(const location *at)
{
    char *path = NULL;
    const utter_status status = hub_fetch(at->repo, at->companion, at->hub, &path);
    free(path);
    const bool can_go_on = hub_is_unreachable(status) && location_holds(at, at->main_file);
    return status == UTTER_ENOTFOUND || can_go_on ? UTTER_OK : status;
}

static void note_fetched(location *at, const char *file, const char *path)
{
    if (!at->fetched || strcmp(file, at->main_file) == 0) hub_commit_of(file, path, at->commit);
    at->fetched = true;
}

utter_status location_fetch(location *at, const char *file, char **path)
{
    if (!at->repo) return (*path = strdup(file)) ? UTTER_OK : fail_memory();
    if (at->companion && strcmp(file, at->main_file) == 0) TRY(fetch_companion(at));
    TRY(hub_fetch(at->repo, file, at->hub, path));
    note_fetched(at, file, *path);
    return UTTER_OK;
}

utter_status location_fetch_optional(location *at, const char *file, char **path)
{
    if (!at->repo) return location_holds(at, file) ? location_fetch(at, file, path) : UTTER_OK;
    TRY(hub_fetch_optional(at->repo, file, at->hub, path));
    if (*path) note_fetched(at, file, *path);
    return UTTER_OK;
}

/* The hub's own remedy is to check a name that the user never typed. */
static utter_status fail_short_name(const char *name)
{
    const char *message = utter_last_error(), *remedy = strrchr(message, ';');
    return fail(UTTER_ENOTFOUND,
                "%.*s; check that `utter models` lists \"%s\", and if it does, get the model "
                "elsewhere and give its path",
                (int)(remedy ? (size_t)(remedy - message) : strlen(message)), message, name);
}

utter_status location_explain(const location *at, const char *name, utter_status status)
{
    if (!at->repo) return status;
    if (!strchr(name, '/')) return status == UTTER_ENOTFOUND ? fail_short_name(name) : status;
    if (!at->listed && !at->fetched && !at->cached.size &&
        (status == UTTER_ENOTFOUND || hub_is_unreachable(status)))
        return fail(status, "there is no file or folder %s, and as for the hub: %s", name,
                    utter_last_error());
    return status;
}
