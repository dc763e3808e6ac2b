/* The inputs of encode and decode, each with the path of its output. */
#ifndef UTTER_CLI_FILE_PAIRS_H
#define UTTER_CLI_FILE_PAIRS_H

#include "command.h"

typedef struct {
    const char *input;
    char *output;
    bool failed;
} file_pair;

/* Starts zeroed. Free the pairs even after a failure. */
typedef struct {
    file_pair *at;
    size_t count;
    const char **inputs, **outputs; /* the same paths, as lists for a utter_plan */
    const char *new_folder;         /* NULL unless a folder was made */
} file_pairs;

/* Pairs the words with -o, which may be a folder: then each output has its input's name with this
 * extension. */
int file_pairs_make(file_pairs *pairs, const request *r, const char *extension);

/* Also removes a new folder that is still empty. */
void file_pairs_free(file_pairs *pairs);

#endif
