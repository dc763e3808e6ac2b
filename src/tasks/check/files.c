/* The check of a model's files against the hub's hashes, and the folders that findings hide. */
#include "tasks/check/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hub/environment.h"
#include "tasks/open/plan.h"

/* ---- Private folders ------------------------------------------------------------------------- */

static utter_status hide_folder(utter_checker *c, const char *folder, size_t length)
{
    while (length && folder[length - 1] == '/')
        length--;
    if (length == 0) return UTTER_OK;
    return buffer_printf(&c->private_folders, "%.*s/%c", (int)length, folder, 0);
}

static utter_status hide_parent(utter_checker *c, const char *path)
{
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    while (length && path[length - 1] != '/')
        length--;
    return hide_folder(c, path, length);
}

/* A name on the hub is no path, and stays whole. */
static utter_status hide_path(utter_checker *c, const char *path)
{
    char real[PATH_MAX];
    if (!path || !realpath(path, real)) return UTTER_OK;
    TRY(hide_parent(c, path));
    return hide_parent(c, real);
}

utter_status hide_given_folders(utter_checker *c)
{
    const utter_checker_options *o = &c->options;
    const char *const paths[] = { c->name, o->voice, o->listener, o->speaker, o->codec };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        TRY(hide_path(c, paths[i]));
    for (const char *const *part = c->model_options.parts; part && *part; part++)
        if (strchr(*part, '=')) TRY(hide_path(c, strchr(*part, '=') + 1));

    char cache[PATH_MAX];
    if (hub_cache_folder(cache) == UTTER_OK) TRY(hide_folder(c, cache, strlen(cache)));
    if (own_cache_folder(cache) == UTTER_OK) TRY(hide_folder(c, cache, strlen(cache)));
    const char *home = getenv("HOME");
    return home ? hide_folder(c, home, strlen(home)) : UTTER_OK;
}

/* The length of the longest private folder that starts the text. */
static size_t private_length(const char *text, const buffer *private_folders)
{
    size_t longest = 0;
    for (const char *folder = NULL; (folder = next_name(private_folders, folder));)
        if (strncmp(text, folder, strlen(folder)) == 0) longest = MAX(longest, strlen(folder));
    return longest;
}

utter_status append_public(buffer *out, const char *text, const buffer *private_folders)
{
    for (bool starts_word = true; *text; text++) {
        if (starts_word) text += private_length(text, private_folders);
        if (!*text) break;
        TRY(buffer_append(out, (uint8_t)*text < ' ' ? " " : text, 1));
        starts_word = strchr(" \"(=", *text);
    }
    return UTTER_OK;
}

/* ---- Hashes ---------------------------------------------------------------------------------- */

typedef struct {
    int counts[HUB_DAMAGED + 1]; /* by hub_integrity */
    int files;
    int64_t bytes;
    const char *first_damaged;
} tally;

static utter_status tally_file(utter_checker *c, const char *path, tally *t)
{
    hub_integrity integrity;
    TRY(hide_path(c, path));
    TRY(hub_verify(path, &integrity));
    t->counts[integrity]++;
    t->files++;
    t->bytes += MAX(0, file_size(path));
    if (integrity == HUB_DAMAGED && !t->first_damaged) t->first_damaged = path;
    return UTTER_OK;
}

static utter_status describe_hashes(buffer *out, const tally *t)
{
    const int intact = t->counts[HUB_INTACT], damaged = t->counts[HUB_DAMAGED];
    if (damaged) {
        TRY(buffer_printf(out, "the hash of %s is not the hub's", base_name(t->first_damaged)));
        if (damaged > 1) TRY(buffer_printf(out, ", nor are those of %d more", damaged - 1));
        return buffer_printf(out, "; delete the model's folder in the Hugging Face cache, and "
                                  "pull the model again");
    }
    if (intact == t->files) return buffer_printf(out, "every hash is the hub's");
    if (intact == 0) return buffer_printf(out, "no hash is known to compare with");
    return buffer_printf(out, "the hub's hash is known for %d, and matches", intact);
}

static utter_status check_paths(utter_checker *c, const family *f, const buffer *paths)
{
    tally t = { 0 };
    for (const char *path = NULL; (path = next_name(paths, path));)
        TRY(tally_file(c, path, &t));
    if (t.counts[HUB_HASH_UNKNOWN] < t.files) judge(c, t.counts[HUB_DAMAGED], 0);

    const bool is_path = access(c->name, F_OK) == 0;
    TRY(buffer_printf(&c->draft, "%s (%s), %d file%s, %.1f MB: ",
                      is_path ? base_name(buffer_text(paths)) : c->name, f->name, t.files,
                      t.files == 1 ? "" : "s", (double)t.bytes / 1e6));
    return describe_hashes(&c->draft, &t);
}

static utter_status list_files_of(const utter_checker *c, const model_files *files, buffer *paths)
{
    const speech_family *speech = files->family->speech;
    TRY(model_files_list_as_found(files, paths));
    if (!speech || !speech->list_voice_files) return UTTER_OK;
    return speech->list_voice_files(files->paths[0], c->options.voice, paths);
}

utter_status check_files(utter_checker *c)
{
    model_files files;
    buffer paths = { 0 };
    utter_status status =
        model_files_locate(&files, c->name, &c->model_options, LOCATE_TO_OPEN, &PLAN_CHECKS);
    if (status == UTTER_OK) status = list_files_of(c, &files, &paths);
    if (status == UTTER_OK) status = check_paths(c, files.family, &paths);
    buffer_free(&paths);
    model_files_free(&files);
    return status;
}
