#include "load/location.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "family/catalogue.h"
#include "load/families.h"
#include "load/near_names.h"

#define SEE_LIST "`utter models --all` lists the names"

/* ---- Choosing the main file ------------------------------------------------------------------ */

/* The files of a folder's top level or of a whole repository, by their relative names. */
typedef struct {
    const char *folder; /* NULL for a repository */
    const buffer *names;
} listing;

static utter_status refuse_shard(const char *file)
{
    const char *name = base_name(file), *extension = strrchr(name, '.');
    const int stem = (int)(extension - name) - (int)strlen("-00001-of-00002");
    if (stem <= 0 || fnmatch("-0[0-9]*-of-0[0-9]*.*", name + stem, 0) != 0 ||
        strstr(name, "-of-00001.") || !is_checkpoint(file))
        return UTTER_OK;
    return fail(UTTER_ENOTFOUND,
                "%s is one of several shards, which are opened by their index; give the folder, "
                "with %.*s%s.index.json in it",
                file, stem, name, extension);
}

/* `folder` may be NULL. */
static utter_status take_file(location *at, const char *folder, const char *file)
{
    at->main_file = folder ? string_printf("%s/%s", folder, file) : strdup(file);
    return at->main_file ? UTTER_OK : fail_memory();
}

static utter_status take_named_file(location *at, const char *file)
{
    if (!pattern_of(file))
        return fail(UTTER_EFORMAT,
                    "%s is not a kind of model file that utter knows; give a model's folder, or "
                    "its .onnx, .gguf or .safetensors file",
                    file);
    TRY(refuse_shard(file));
    return take_file(at, NULL, file);
}

/* This function and the next do nothing once there is a main file. */
static utter_status try_patterns(location *at, listing in, const file_pattern *rows, bool top_only)
{
    const char *place = in.folder ? in.folder : at->repo;
    for (; rows->names[0] && !at->main_file; rows++) {
        const char *first = NULL;
        int matches = 0;
        for (const char *file = NULL; (file = next_name(in.names, file));) {
            if (!pattern_matches(rows, file) || (top_only && strchr(file, '/'))) continue;
            TRY(refuse_shard(file));
            if (matches++ == 0) first = file;
        }
        if (matches > 1)
            return fail(UTTER_EINVAL, "%s holds several models; name one, such as %s/%s", place,
                        place, first);
        if (first) TRY(take_file(at, in.folder, first));
    }
    return UTTER_OK;
}

/* A folder needs only the layout's sign, since it may be a copy of part of a repository. */
static utter_status try_layouts(location *at, listing in)
{
    for (const layout *l = LAYOUTS; l->main_file && !at->main_file; l++) {
        const char *sign = l->sign ? l->sign : l->main_file;
        char *path = in.folder ? string_printf("%s/%s", in.folder, sign) : NULL;
        if (in.folder && !path) return fail_memory();
        const bool fits = path ? access(path, F_OK) == 0
                               : has_name(in.names, sign) && has_name(in.names, l->main_file);
        free(path);
        if (!fits) continue;
        if (l->family) at->family = l->family;
        at->companion = l->companion;
        TRY(take_file(at, in.folder, l->main_file));
    }
    return UTTER_OK;
}

static utter_status try_known_names(location *at, listing in)
{
    TRY(try_patterns(at, in, USUAL_FILES, true));
    TRY(try_layouts(at, in));
    return try_patterns(at, in, USUAL_FILES, false);
}

static utter_status choose_main_file(location *at, listing in)
{
    TRY(try_known_names(at, in));
    TRY(try_patterns(at, in, OTHER_FILES, false));
    if (at->main_file) return UTTER_OK;
    if (in.folder && has_name(in.names, "snapshots"))
        return fail(UTTER_ENOTFOUND,
                    "%s is where the hub's cache keeps a model's versions; give one of the folders "
                    "in %s/snapshots, or the model's name as owner/repo",
                    in.folder, in.folder);
    return fail(UTTER_ENOTFOUND, "%s holds no model that utter knows; " SEE_LIST,
                in.folder ? in.folder : at->repo);
}

/* ---- The forms of a name --------------------------------------------------------------------- */

static utter_status find_in_folder(location *at)
{
    DIR *dir = opendir(at->name);
    if (!dir)
        return fail(UTTER_EIO, "cannot read %s (%s); check the path", at->name, strerror(errno));
    buffer names = { 0 };
    utter_status status = UTTER_OK;
    for (const struct dirent *entry; status == UTTER_OK && (entry = readdir(dir));)
        if (entry->d_name[0] != '.') status = buffer_printf(&names, "%s%c", entry->d_name, 0);
    closedir(dir);
    if (status == UTTER_OK) status = choose_main_file(at, (listing){ at->name, &names });
    buffer_free(&names);
    return status;
}

/* A cached file with a known name needs no network. Another checkpoint in the cache may be only a
 * minor part, so it counts only if the hub cannot be reached. */
static utter_status find_in_repo(location *at)
{
    const listing cached = { NULL, &at->cached };
    if (!at->hub->refresh) TRY(try_known_names(at, cached));
    if (at->main_file) return UTTER_OK;
    if (at->tokenizer_only &&
        (location_holds(at, CONFIG_FILE) || location_holds(at, "tokenizer.json")))
        return take_file(at, NULL, "model.safetensors");

    buffer names = { 0 };
    utter_status status = hub_list(at->repo, at->hub, &names);
    at->listed = status == UTTER_OK;
    if (at->listed) status = choose_main_file(at, (listing){ NULL, &names });
    buffer_free(&names);
    if (!hub_is_unreachable(status) || at->hub->refresh) return status;
    TRY(try_patterns(at, cached, OTHER_FILES, false));
    return at->main_file ? UTTER_OK : status;
}

/* A release's repository stands for its short name. */
static utter_status find_on_hub(location *at, const char *file)
{
    for (const family *const *f = FAMILIES; *f && !file && !at->family; f++) {
        TRY(family_find_name(*f, at->name, &at->repo, &at->main_file));
        if (at->repo) at->family = *f;
    }
    if (!at->repo && !strchr(at->name, '/'))
        return fail(UTTER_ENOTFOUND, "there is no model or file named \"%s\"; " SEE_LIST, at->name);
    if (!at->repo) at->repo = file ? strndup(at->name, file - 1 - at->name) : strdup(at->name);
    if (!at->repo) return fail_memory();
    TRY(hub_list_cached(at->repo, &at->cached));
    if (file) return take_named_file(at, file);
    return at->main_file ? UTTER_OK : find_in_repo(at);
}

static utter_status find(location *at)
{
    const char *name = at->name, *slash = strchr(name, '/');
    struct stat info;
    if (!at->is_short_name && stat(name, &info) == 0)
        return S_ISDIR(info.st_mode) ? find_in_folder(at) : take_named_file(at, name);
    if (!slash) return find_on_hub(at, NULL);

    const int why_not = errno;
    const char *file = strchr(slash + 1, '/');
    char *repo = strndup(name, file ? (size_t)(file - name) : strlen(name));
    if (!repo) return fail_memory();
    const bool is_repo = hub_is_repo_name(repo) && !pattern_of(repo); /* not voices/a.onnx */
    free(repo);
    if (is_repo && (!file || pattern_of(file))) return find_on_hub(at, file ? file + 1 : NULL);
    return fail(why_not == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                "cannot open %s (%s); check the path%s", name, strerror(why_not),
                is_repo ? ", or for the hub give owner/repo or owner/repo/file" : "");
}

/* Rewords a failure of the hub in terms of the name that the user gave, which may be a short name
 * or a mistyped path. */
static utter_status reword(const location *at, utter_status status)
{
    if (!at->repo || status == UTTER_OK) return status;
    const char *message = utter_last_error(), *remedy = strrchr(message, ';');
    const bool is_short = !strchr(at->name, '/');
    if (is_short && status == UTTER_ENOTFOUND)
        return fail(status,
                    "%.*s; check that `utter models --all` lists \"%s\", and if it does, get the "
                    "model elsewhere and give its path",
                    (int)(remedy ? (size_t)(remedy - message) : strlen(message)), message,
                    at->name);
    if (!is_short && !at->listed && !at->fetched && !at->cached.size &&
        (status == UTTER_ENOTFOUND || hub_is_unreachable(status)))
        return fail(status, "there is no file or folder %s, and as for the hub: %s", at->name,
                    message);
    return status;
}

/* A name that has given a file is right. */
static utter_status explain(const location *at, utter_status status)
{
    status = reword(at, status);
    return at->fetched ? status : suggest_model(at, status);
}

utter_status location_find(location *at)
{
    return explain(at, find(at));
}

void location_free(location *at)
{
    free(at->repo);
    free(at->main_file);
    buffer_free(&at->cached);
}

/* ---- Fetching -------------------------------------------------------------------------------- */

bool location_holds(const location *at, const char *file)
{
    return at->repo ? has_name(&at->cached, file) : access(file, F_OK) == 0;
}

bool location_lacks(const location *at, const char *file)
{
    return !at->hub->refresh && location_holds(at, at->main_file) && !location_holds(at, file);
}

static void note_fetched(location *at, const char *file, const char *path)
{
    if (!at->fetched || strcmp(file, at->main_file) == 0) hub_commit_of(file, path, at->commit);
    at->fetched = true;
}

utter_status location_fetch(location *at, const char *file, char **path)
{
    if (!at->repo) return (*path = strdup(file)) ? UTTER_OK : fail_memory();
    TRY(explain(at, hub_fetch(at->repo, file, at->hub, path)));
    note_fetched(at, file, *path);
    return UTTER_OK;
}

utter_status location_fetch_optional(location *at, const char *file, char **path)
{
    if (!at->repo) return location_holds(at, file) ? location_fetch(at, file, path) : UTTER_OK;
    if (strncmp(file, "../", 3) == 0) return UTTER_OK; /* outside the repository */
    TRY(explain(at, hub_fetch_optional(at->repo, file, at->hub, path)));
    if (*path) note_fetched(at, file, *path);
    return UTTER_OK;
}

static utter_status fetch_shards(location *at, const char *index_path)
{
    buffer names = { 0 };
    utter_status status = weights_shard_names(index_path, &names);
    for (const char *shard = NULL; status == UTTER_OK && (shard = next_name(&names, shard));) {
        char *file = path_beside(at->main_file, shard), *path = NULL;
        status = file ? location_fetch(at, file, &path) : fail_memory();
        free(path);
        free(file);
    }
    buffer_free(&names);
    return status;
}

/* A cached model opens without its companion, and lacks the step that the companion does. */
static utter_status fetch_companion(location *at)
{
    char *path = NULL;
    const utter_status status = location_fetch_optional(at, at->companion, &path);
    free(path);
    return hub_is_unreachable(status) && location_holds(at, at->main_file) ? UTTER_OK : status;
}

utter_status location_fetch_main(location *at, char **path)
{
    if (at->repo && at->companion) TRY(fetch_companion(at));
    TRY(location_fetch(at, at->main_file, path));
    const bool has_shards = at->repo && string_ends_with(at->main_file, ".index.json");
    return has_shards ? fetch_shards(at, *path) : UTTER_OK;
}

utter_status location_probe_main(const location *at)
{
    return explain(at, hub_probe(at->repo, at->main_file, at->hub));
}
