/* Clashes are found by sorting, since a data set has many files. */
#include "tasks/common/outputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arrays/arrays.h"
#include "documents/book_folder.h"
#include "hub/environment.h"

typedef struct {
    dev_t device;
    ino_t inode;    /* of the file, or of the folder of a new file */
    char *new_name; /* a new file's name in that folder */
    const char *path;
    bool is_output;
} place;

static int by_file(const place *a, const place *b)
{
    if (a->device != b->device) return a->device < b->device ? -1 : 1;
    if (a->inode != b->inode) return a->inode < b->inode ? -1 : 1;
    return strcmp(a->new_name ? a->new_name : "", b->new_name ? b->new_name : "");
}

static int by_file_with_inputs_first(const void *a, const void *b)
{
    const place *x = a, *y = b;
    const int order = by_file(x, y);
    return order ? order : x->is_output - y->is_output;
}

/* A new file in a missing folder is known by its whole path. */
static utter_status add_new_output(buffer *places, const char *path, const char *target)
{
    struct stat folder = { 0 };
    char *dot = path_beside(target, ".");
    if (!dot) return fail_memory();
    const bool has_folder = stat(dot, &folder) == 0;
    free(dot);
    TRY(buffer_reserve(places, sizeof(place)));
    const place p = { folder.st_dev, folder.st_ino, strdup(has_folder ? base_name(target) : target),
                      path, true };
    return p.new_name ? buffer_append(places, &p, sizeof p) : fail_memory();
}

/* Any streams may share a terminal or /dev/null, and an input and an output may share a pipe. */
static utter_status add_place(buffer *places, const char *path, bool is_output)
{
    char target[PATH_MAX];
    struct stat info;
    const int fd = output_file_resolve(path, target);
    if ((fd >= 0 ? fstat(fd, &info) : stat(path, &info)) != 0)
        return is_output && fd < 0 && *target ? add_new_output(places, path, target) : UTTER_OK;
    if (!S_ISREG(info.st_mode) && !(is_output && S_ISFIFO(info.st_mode))) return UTTER_OK;
    if (fd == STDIN_FILENO) path = "/dev/stdin";
    if (fd == STDOUT_FILENO) path = "/dev/stdout";
    const place p = { info.st_dev, info.st_ino, NULL, path, is_output };
    return buffer_append(places, &p, sizeof p);
}

static utter_status refuse_clashes(place *places, size_t count)
{
    if (count) qsort(places, count, sizeof *places, by_file_with_inputs_first);
    for (size_t i = 1; i < count; i++) {
        const place *first = &places[i - 1], *second = &places[i];
        if (!second->is_output || by_file(first, second) != 0) continue;
        if (!first->is_output)
            return fail(UTTER_EINVAL,
                        "the output %s would replace the input %s; write it somewhere else",
                        second->path, first->path);
        return fail(UTTER_EINVAL,
                    "two outputs would both be written to %s; rename one, or use two folders",
                    second->path);
    }
    return UTTER_OK;
}

/* No output may lie in the hub's cache: a request may fetch more of a model than opening did, and
 * other programs share the cache. */
static utter_status refuse_download(const char *output)
{
    char real[PATH_MAX], cache[PATH_MAX], real_cache[PATH_MAX];
    if (!realpath(output, real) || !strstr(real, "/blobs/") ||
        hub_cache_folder(cache) != UTTER_OK || !realpath(cache, real_cache))
        return UTTER_OK;
    const size_t length = strlen(real_cache);
    if (strncmp(real, real_cache, length) != 0 || real[length] != '/') return UTTER_OK;
    return fail(UTTER_EINVAL,
                "the output %s would replace a file of a downloaded model; write it somewhere else",
                output);
}

/* Failures to list a book's folder are left for the recording to report. */
static utter_status list_outputs(const char *const *outputs, buffer *names)
{
    for (struct stat info; outputs && *outputs; outputs++) {
        TRY(refuse_download(*outputs));
        if (stat(*outputs, &info) != 0 || !S_ISDIR(info.st_mode))
            TRY(buffer_append(names, *outputs, strlen(*outputs) + 1));
        else if (book_folder_list(*outputs, names) == UTTER_ENOMEM)
            return UTTER_ENOMEM;
    }
    return UTTER_OK;
}

static utter_status check(const char *const *outputs, const buffer *inputs, const char *input)
{
    buffer names = { 0 }, places = { 0 };
    utter_status status = list_outputs(outputs, &names);
    for (const char *name = NULL; status == UTTER_OK && (name = next_name(&names, name));)
        status = add_place(&places, name, true);
    if (status == UTTER_OK && input) status = add_place(&places, input, false);
    for (const char *name = NULL; status == UTTER_OK && (name = next_name(inputs, name));)
        status = add_place(&places, name, false);

    place *all = (place *)places.data;
    const size_t count = places.size / sizeof *all;
    if (status == UTTER_OK) status = refuse_clashes(all, count);
    for (size_t i = 0; i < count; i++)
        free(all[i].new_name);
    buffer_free(&places);
    buffer_free(&names);
    return status;
}

utter_status outputs_check(const char *const *outputs, const buffer *inputs)
{
    return check(outputs, inputs, NULL);
}

utter_status output_check(const char *output, const buffer *inputs, const char *input)
{
    return check((const char *const[]){ output, NULL }, inputs, input);
}

utter_status codes_file_open(const char *path, output_file **out)
{
    TRY(output_file_open(path, out));
    if (array_format_of_path(path) == ARRAY_NPY || output_file_is_stream(*out)) return UTTER_OK;
    return fail(UTTER_EINVAL, "%s names no format for codes; end it with .npy", path);
}
