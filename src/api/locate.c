#include "api/locate.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "api/families.h"
#include "api/identify.h"

/* A model's main file: a path on this machine, or in a repository of the hub. */
typedef struct {
    char *repo, *file;
    const hub_options *hub;
    bool light;
} location;

#define SEE_LIST "`utter models` lists the names"

/* ---- Finding the main file ------------------------------------------------------------------- */

static utter_status take_file(location *at, const char *file)
{
    if (file_kind_of(file) == FILE_UNKNOWN)
        return fail(UTTER_EFORMAT,
                    "%s is not a kind of model file that utter knows; give a model's folder, or "
                    "its .onnx, .gguf or .safetensors file",
                    file);
    at->file = strdup(file);
    return at->file ? UTTER_OK : fail_memory();
}

static int best_preference(const buffer *names)
{
    int best = 0;
    for (const char *file = NULL; (file = next_name(names, file));)
        best = MAX(best, file_preference(file));
    return best;
}

static utter_status take_only_model(location *at, const char *place, const buffer *names)
{
    const int best = best_preference(names);
    const char *found = NULL;
    for (const char *file = NULL; (file = next_name(names, file));) {
        if (!best || file_preference(file) != best) continue;
        if (found)
            return fail(UTTER_EINVAL, "%s holds several models; name one, such as %s%s%s", place,
                        at->repo ? place : "", at->repo ? "/" : "", found);
        found = file;
    }
    if (found) return take_file(at, found);
    return fail(UTTER_ENOTFOUND, "%s holds no model that utter knows; " SEE_LIST, place);
}

static utter_status locate_in_folder(location *at, const char *folder)
{
    DIR *dir = opendir(folder);
    if (!dir)
        return fail(UTTER_EIO, "cannot read %s (%s); check the path", folder, strerror(errno));
    buffer names = { 0 };
    utter_status status = UTTER_OK;
    for (const struct dirent *entry; status == UTTER_OK && (entry = readdir(dir));)
        if (entry->d_name[0] != '.')
            status = buffer_printf(&names, "%s/%s%c", folder, entry->d_name, 0);
    closedir(dir);
    if (status == UTTER_OK) status = take_only_model(at, folder, &names);
    buffer_free(&names);
    return status;
}

/* A repository that has a model in the cache needs no network. */
static utter_status locate_in_repo(location *at)
{
    buffer names = { 0 };
    utter_status status = at->hub->refresh ? UTTER_OK : hub_list_cached(at->repo, &names);
    if (status == UTTER_OK && !best_preference(&names)) {
        buffer_set_size(&names, 0);
        status = hub_list(at->repo, &names);
    }
    if (status == UTTER_OK) status = take_only_model(at, at->repo, &names);
    buffer_free(&names);
    return status;
}

static utter_status locate_short_name(location *at, const char *name)
{
    for (const family *const *f = FAMILIES; *f; f++) {
        TRY((*f)->find_name(name, &at->repo, &at->file));
        if (at->repo) return at->file ? UTTER_OK : locate_in_repo(at);
    }
    return fail(UTTER_ENOTFOUND, "there is no model or file named \"%s\"; " SEE_LIST, name);
}

static utter_status locate(location *at, const char *name)
{
    struct stat info;
    if (stat(name, &info) == 0)
        return S_ISDIR(info.st_mode) ? locate_in_folder(at, name) : take_file(at, name);
    const int why_not = errno;

    const char *slash = strchr(name, '/');
    if (!slash) return locate_short_name(at, name);

    const char *file = strchr(slash + 1, '/');
    at->repo = strndup(name, file ? (size_t)(file - name) : strlen(name));
    if (!at->repo) return fail_memory();
    if (!hub_is_repo_name(at->repo) || file_kind_of(at->repo)) /* such as voices/a.onnx */
        return fail(why_not == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                    "cannot open %s (%s); check the path", name, strerror(why_not));
    return file ? take_file(at, file + 1) : locate_in_repo(at);
}

/* ---- Getting the parts ----------------------------------------------------------------------- */

/* Takes over `file`, which is NULL after a failed allocation. */
static utter_status fetch(const location *at, char *file, char **path)
{
    if (!file) return fail_memory();
    if (!at->repo) {
        *path = file;
        return UTTER_OK;
    }
    const utter_status status = hub_fetch(at->repo, file, at->hub, path);
    free(file);
    return status;
}

static utter_status fetch_shards(const location *at, const char *index_path)
{
    buffer names = { 0 };
    utter_status status = weights_shard_names(index_path, &names);
    for (const char *shard = NULL; status == UTTER_OK && (shard = next_name(&names, shard));) {
        char *path = NULL;
        status = fetch(at, path_beside(at->file, shard), &path);
        free(path);
    }
    buffer_free(&names);
    return status;
}

static utter_status fetch_main_file(const location *at, char **path)
{
    TRY(fetch(at, strdup(at->file), path));
    return at->repo && string_ends_with(at->file, ".index.json") ? fetch_shards(at, *path)
                                                                 : UTTER_OK;
}

/* The PATH of a replacement that is "part=PATH", or else NULL. */
static const char *replaces(const char *replacement, const char *part)
{
    const size_t length = strlen(part);
    return strncmp(replacement, part, length) == 0 && replacement[length] == '='
               ? replacement + length + 1
               : NULL;
}

/* A checkpoint is known by its config.json, before any weights are downloaded. */
static utter_status identify(model_files *files, const location *at,
                             const char *const *replacements)
{
    const file_kind kind = file_kind_of(at->file);
    if (kind == FILE_OF_FAMILY) {
        files->family = family_of_extension(at->file);
        return UTTER_OK;
    }
    if (kind == FILE_GGUF) {
        TRY(fetch_main_file(at, &files->paths[0]));
        return family_of_gguf(files->paths[0], &files->family);
    }
    for (; replacements && *replacements; replacements++)
        if (replaces(*replacements, "config"))
            return family_of_config(replaces(*replacements, "config"), &files->family);
    char *config = NULL;
    TRY(fetch(at, path_beside(at->file, "config.json"), &config));
    const utter_status status = family_of_config(config, &files->family);
    free(config);
    return status;
}

static utter_status replace_part(model_files *files, const char *replacement)
{
    const char *const *parts = files->family->parts;
    for (int i = 0; parts[i]; i++) {
        const char *path = replaces(replacement, parts[i]);
        if (!path) continue;
        free(files->paths[i]);
        files->paths[i] = strdup(path);
        return files->paths[i] ? UTTER_OK : fail_memory();
    }
    buffer known = { 0 };
    for (int i = 0; parts[i]; i++)
        buffer_printf(&known, "%s%s=PATH", i ? " or " : "", parts[i]);
    error_set("\"%s\" names no part of a %s model; use %s", replacement, files->family->name,
              buffer_text(&known));
    buffer_free(&known);
    return UTTER_EINVAL;
}

static utter_status gather(model_files *files, const location *at, const char *const *replacements)
{
    TRY(identify(files, at, replacements));
    for (; replacements && *replacements; replacements++)
        TRY(replace_part(files, *replacements));
    const file_kind kind = file_kind_of(at->file);
    if (kind == FILE_GGUF) return UTTER_OK;
    if (!files->paths[0] && !(at->light && kind == FILE_CHECKPOINT))
        TRY(fetch_main_file(at, &files->paths[0]));

    const family *f = files->family;
    for (int i = 1; f->parts[i]; i++)
        if (!files->paths[i]) TRY(fetch(at, f->part_file(at->file, i), &files->paths[i]));
    return UTTER_OK;
}

static utter_status find_files(model_files *files, const char *name,
                               const char *const *replacements, location at)
{
    *files = (model_files){ 0 };
    utter_status status = locate(&at, name);
    if (status == UTTER_OK) status = gather(files, &at, replacements);
    if (status == UTTER_ENOTFOUND && at.repo && !strchr(name, '/'))
        error_set("the hub has no model named \"%s\"; " SEE_LIST, name);
    free(at.repo);
    free(at.file);
    return status;
}

utter_status model_files_locate(model_files *files, const char *name,
                                const char *const *replacements, const hub_options *hub)
{
    return find_files(files, name, replacements, (location){ .hub = hub });
}

utter_status model_files_locate_light(model_files *files, const char *name,
                                      const char *const *replacements, const hub_options *hub)
{
    return find_files(files, name, replacements, (location){ .hub = hub, .light = true });
}

void model_files_free(model_files *files)
{
    for (int i = 0; i < MAX_PARTS; i++)
        free(files->paths[i]);
}
