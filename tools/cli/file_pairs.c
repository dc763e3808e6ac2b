#include "file_pairs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output.h"
#include "terminal.h"

static const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static char *name_in_folder(const char *folder, const char *input, const char *extension)
{
    const char *name = last_component(input), *dot = strrchr(name, '.');
    const int stem = (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name));
    const char *slash = *last_component(folder) ? "/" : "";
    char *path;
    return asprintf(&path, "%s%s%.*s.%s", folder, slash, stem, name, extension) < 0 ? NULL : path;
}

/* ---- Clashes, found by sorting, since a data set has many files ------------------------------ */

typedef struct {
    const file_pair *pair;
    dev_t device; /* of the input, if that is a regular file */
    ino_t inode;
} entry;

static int by_output(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->pair->output, ((const entry *)b)->pair->output);
}

static int by_identity(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    if (x->device != y->device) return x->device < y->device ? -1 : 1;
    return (x->inode > y->inode) - (x->inode < y->inode);
}

static entry entry_of(const file_pair *pair, const char *path)
{
    struct stat info;
    const bool is_file = stat(path, &info) == 0 && S_ISREG(info.st_mode);
    return (entry){ pair, is_file ? info.st_dev : 0, is_file ? info.st_ino : 0 };
}

static int refuse_clashes(const file_pairs *pairs, entry *inputs)
{
    const size_t count = pairs->count;
    for (size_t i = 0; i < count; i++)
        inputs[i] = entry_of(&pairs->at[i], pairs->at[i].input);
    qsort(inputs, count, sizeof *inputs, by_output);
    for (size_t i = 1; i < count; i++)
        if (by_output(&inputs[i - 1], &inputs[i]) == 0)
            return misuse("%s and %s would both be written to %s; rename one, or use two folders",
                          inputs[i - 1].pair->input, inputs[i].pair->input, inputs[i].pair->output);

    qsort(inputs, count, sizeof *inputs, by_identity);
    for (const file_pair *pair = pairs->at; pair < pairs->at + count; pair++) {
        const entry output = entry_of(pair, pair->output);
        const entry *same = bsearch(&output, inputs, count, sizeof *inputs, by_identity);
        if (output.inode && same)
            return misuse("the output %s would replace the input %s; write it somewhere else",
                          pair->output, same->pair->input);
    }
    return DONE;
}

/* ---- Pairing --------------------------------------------------------------------------------- */

/* A name with an extension is more likely a slip than a folder to make. */
static int choose_folder(const request *r, size_t inputs, const char **folder)
{
    const char *output = r->output && strcmp(r->output, "-") != 0 ? r->output : NULL;
    const bool is_new = output && inputs > 1 && !strchr(last_component(output), '.');
    *folder = output && (is_new || !*last_component(output) || is_folder(output)) ? output : NULL;
    if (*folder || inputs == 1) return DONE;
    return misuse("%zu inputs need a folder for their outputs; give -o FOLDER/", inputs);
}

static int fill(file_pairs *pairs, const request *r, const char *folder, const char *extension)
{
    const char *only = r->output && strcmp(r->output, "-") != 0 ? r->output : STDOUT_PATH;
    for (size_t i = 0; i < pairs->count; i++) {
        const char *word = r->words[i];
        const bool is_stdin = strcmp(word, "-") == 0;
        if (is_stdin && folder)
            return misuse("the standard input has no name to give its output; give -o FILE");
        pairs->at[i].input = is_stdin ? "/dev/stdin" : word;
        pairs->at[i].output = folder ? name_in_folder(folder, word, extension) : strdup(only);
        if (!pairs->at[i].output) return out_of_memory();
    }
    entry *inputs = calloc(pairs->count, sizeof *inputs);
    const int status = inputs ? refuse_clashes(pairs, inputs) : out_of_memory();
    free(inputs);
    return status;
}

int file_pairs_make(file_pairs *pairs, const request *r, const char *extension)
{
    size_t count = 0;
    while (r->words[count])
        count++;
    if (count == 0) return misuse("there is no input; give a file, or - for the standard input");
    const char *folder;
    TRY(choose_folder(r, count, &folder));
    pairs->at = calloc(count, sizeof *pairs->at);
    if (!pairs->at) return out_of_memory();
    pairs->count = count;
    TRY(fill(pairs, r, folder, extension));

    if (!folder || is_folder(folder)) return DONE;
    if (mkdir(folder, 0777) != 0)
        return failure("cannot make the folder %s (%s); check the path", folder, strerror(errno));
    pairs->new_folder = folder;
    return DONE;
}

void file_pairs_free(file_pairs *pairs)
{
    if (pairs->new_folder) rmdir(pairs->new_folder);
    for (size_t i = 0; i < pairs->count; i++)
        free(pairs->at[i].output);
    free(pairs->at);
}
