/* What an open file holds, for the files that implement weights.h. */
#ifndef UTTER_WEIGHTS_OPEN_FILE_H
#define UTTER_WEIGHTS_OPEN_FILE_H

#include <jansson.h>

#include "weights/metadata.h"
#include "weights/table.h"

struct weight_file {
    char *path;
    buffer files; /* of pointers to checked_file */
    weight_table table;
    bool is_gguf, is_ggml;
    metadata metadata;
    json_t *notes; /* of a safetensors or PyTorch file; may be NULL */
};

#endif
