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
        pairs->at[i].input = is_stdin ? STDIN_PATH : word;
        pairs->at[i].output = folder ? name_in_folder(folder, word, extension) : strdup(only);
        if (!pairs->at[i].output) return out_of_memory();
        pairs->inputs[i] = pairs->at[i].input;
        pairs->outputs[i] = pairs->at[i].output;
    }
    return DONE;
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
    pairs->inputs = calloc(count + 1, sizeof *pairs->inputs);
    pairs->outputs = calloc(count + 1, sizeof *pairs->outputs);
    if (!pairs->at || !pairs->inputs || !pairs->outputs) return out_of_memory();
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
    free(pairs->inputs);
    free(pairs->outputs);
}
