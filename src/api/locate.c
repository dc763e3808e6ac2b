#include "api/locate.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "api/families.h"

/* A model's main file: a path on this machine, or in a repository of the hub. */
typedef struct {
    const family *family;
    char *repo, *file;
} location;

#define SEE_LIST "`utter models` lists the names"

static const family *family_of_file(const char *file)
{
    const family *const *f = FAMILIES;
    while (*f && !(*f)->is_main_file(file))
        f++;
    return *f;
}

static utter_status take_file(location *at, const char *file)
{
    at->family = family_of_file(file);
    if (!at->family)
        return fail(
            UTTER_EFORMAT,
            "%s is not a kind of model file that utter knows; give a Piper voice's .onnx file",
            file);
    at->file = strdup(file);
    return at->file ? UTTER_OK : fail_memory();
}

/* `names` has the files of a folder or repository, each ended by a zero byte. */
static const family *family_of_files(const buffer *names)
{
    for (const family *const *f = FAMILIES; *f; f++)
        for (size_t i = 0; i < names->size; i += strlen(names->data + i) + 1)
            if ((*f)->is_main_file(names->data + i)) return *f;
    return NULL;
}

static utter_status take_only_model(location *at, const char *place, const buffer *names)
{
    const family *f = family_of_files(names);
    const char *found = NULL;
    for (size_t i = 0; f && i < names->size; i += strlen(names->data + i) + 1) {
        const char *file = names->data + i;
        if (!f->is_main_file(file)) continue;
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
static utter_status locate_in_repo(location *at, const hub_options *hub)
{
    buffer names = { 0 };
    utter_status status = hub->refresh ? UTTER_OK : hub_list_cached(at->repo, &names);
    if (status == UTTER_OK && !family_of_files(&names)) {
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
        const char *repo;
        TRY((*f)->find_name(name, &repo, &at->file));
        if (!at->file) continue;
        at->family = *f;
        at->repo = strdup(repo);
        return at->repo ? UTTER_OK : fail_memory();
    }
    return fail(UTTER_ENOTFOUND, "there is no model or file named \"%s\"; " SEE_LIST, name);
}

static utter_status locate(location *at, const char *name, const hub_options *hub)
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
    if (!hub_is_repo_name(at->repo) || family_of_file(at->repo)) /* such as voices/a.onnx */
        return fail(why_not == ENOENT ? UTTER_ENOTFOUND : UTTER_EIO,
                    "cannot open %s (%s); check the path", name, strerror(why_not));
    return file ? take_file(at, file + 1) : locate_in_repo(at, hub);
}

static utter_status replace_part(model_files *files, const char *replacement)
{
    const char *const *parts = files->family->parts;
    const size_t length = strcspn(replacement, "=");
    buffer known = { 0 };
    for (int i = 0; parts[i]; i++) {
        if (replacement[length] && strlen(parts[i]) == length &&
            memcmp(parts[i], replacement, length) == 0) {
            buffer_free(&known);
            free(files->paths[i]);
            files->paths[i] = strdup(replacement + length + 1);
            return files->paths[i] ? UTTER_OK : fail_memory();
        }
        buffer_printf(&known, "%s%s=PATH", i ? " or " : "", parts[i]);
    }
    error_set("\"%s\" names no part of a %s model; use %s", replacement, files->family->name,
              buffer_text(&known));
    buffer_free(&known);
    return UTTER_EINVAL;
}

static utter_status fetch_part(const location *at, int part, const hub_options *hub, char **path)
{
    char *file = part == 0 ? strdup(at->file) : at->family->part_file(at->file, part);
    if (!file) return fail_memory();
    if (!at->repo) {
        *path = file;
        return UTTER_OK;
    }
    const utter_status status = hub_fetch(at->repo, file, hub, path);
    free(file);
    return status;
}

utter_status model_files_locate(model_files *files, const char *name,
                                const char *const *replacements, const hub_options *hub)
{
    location at = { 0 };
    utter_status status = locate(&at, name, hub);
    *files = (model_files){ .family = at.family };
    for (; status == UTTER_OK && replacements && *replacements; replacements++)
        status = replace_part(files, *replacements);
    for (int i = 0; status == UTTER_OK && at.family->parts[i]; i++)
        if (!files->paths[i]) status = fetch_part(&at, i, hub, &files->paths[i]);

    if (status == UTTER_ENOTFOUND && at.repo && at.file && !strchr(name, '/'))
        error_set("the hub has no model named \"%s\"; " SEE_LIST, name);
    free(at.repo);
    free(at.file);
    return status;
}

void model_files_free(model_files *files)
{
    for (int i = 0; i < MAX_PARTS; i++)
        free(files->paths[i]);
}
